"""The benchmark's arithmetic, on a simulated host where the true ratio is known."""

import random
from math import exp
from statistics import fmean, stdev

import pytest

from bench.turns import Tally, take_turns


class Host:
    """Its speed wanders, and now and then one turn is interrupted."""

    def __init__(self, seed, drift=0.05, jitter=0.03, between_processes=0.013):
        self.random = random.Random(seed)
        self.drift, self.jitter, self.between_processes = drift, jitter, between_processes
        self.level = 0.0

    def slowdown(self):
        self.level = 0.95 * self.level + self.random.gauss(0, self.drift)
        interruption = 3 if self.jitter and self.random.random() < 0.02 else 1
        return exp(self.level + self.random.gauss(0, self.jitter)) * interruption

    def squads(self, count, **costs):
        return [[Process(self, *each) for each in costs.items()] for _ in range(count)]


class Process:
    def __init__(self, host, name, cost):
        self.host, self.name = host, name
        self.cost = cost * exp(host.random.gauss(0, host.between_processes))
        self.cold = 10

    def warm_up(self, job, count):
        self.ask(job, count)

    def ask(self, job, count):
        cold, self.cold = self.cold, 1
        return self.cost * cold * self.host.slowdown()


def test_a_quiet_host_gives_the_exact_times():
    squads = Host(0, 0, 0, 0).squads(3, bare=100, traced=106)
    squads += Host(0, 0, 0, 0).squads(1, bare=100, peer=140)
    tally = take_turns(squads, "job", 1, 1)
    assert tally.times() == pytest.approx({"bare": 100, "traced": 106, "peer": 140})
    assert tally.errors() == pytest.approx({"traced": 0})


def test_sittings_on_hosts_of_different_speeds_add_up():
    tally = Tally()
    tally.play(Host(0, 0, 0, 0).squads(1, bare=100, traced=102), "job", 1, 3)
    tally.play(Host(0, 0, 0, 0).squads(1, bare=300, traced=318), "job", 1, 3)
    times = tally.times()
    assert times["traced"] / times["bare"] == pytest.approx((1.02 * 1.06) ** 0.5)
    assert tally.errors()["traced"] == pytest.approx(0.02, rel=0.01)


def test_a_cost_that_comes_in_bursts_shows_in_the_total():
    [[bare, traced]] = Host(0, 0, 0, 0).squads(1, bare=100, traced=100)
    turns = iter([0, 100, 100, 150, 100, 100])
    traced.ask = lambda job, count: next(turns)
    tally = take_turns([[bare, traced]], "job", 1, 5)
    assert (tally.times()["traced"], tally.totals()["traced"]) == pytest.approx((100, 1.1))


@pytest.mark.parametrize("truth", [1.0, 1.04, 1.06, 1.4])
def test_the_ratio_is_unbiased_and_its_error_is_honest(truth):
    ratios, errors = [], []
    for seed in range(100):
        tally = take_turns(Host(seed).squads(18, bare=1, control=1, traced=truth), "job", 1, 30)
        ratios.append(tally.times()["traced"] / tally.times()["bare"])
        errors.append(tally.errors()["traced"])
    assert fmean(ratios) == pytest.approx(truth, rel=0.002)
    assert fmean(errors) == pytest.approx(stdev(ratios), rel=0.2)
    assert stdev(ratios) < 0.007 * truth
