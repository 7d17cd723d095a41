"""Compares workers on a host whose speed drifts, and says how far the result can be trusted.

A squad is a few workers, the first of which is the reference. They take their turns back to back,
so that they meet the same host, and only turns of one round in one squad are compared. Each process
also has a speed of its own, which no number of turns averages away: that takes many squads.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from math import exp, log, sqrt
from statistics import fmean, median, stdev
from typing import Protocol


class Player(Protocol):
    @property
    def name(self) -> str: ...

    def warm_up(self, job: str, count: int) -> None: ...

    def ask(self, job: str, count: int) -> float: ...


class Tally:
    def __init__(self) -> None:
        self._shuffler = random.Random(0)
        self._reference_times: list[float] = []
        # For each squad that a setup was in, the log of its median ratio to the reference.
        self._log_ratios: dict[str, list[float]] = defaultdict(list)
        # The same for its total time, which is noisier, but misses no cost that comes in bursts.
        self._log_totals: dict[str, list[float]] = defaultdict(list)

    def play(self, squads: Sequence[Sequence[Player]], job: str, count: int, rounds: int) -> None:
        times: dict[Player, list[float]] = {player: [] for squad in squads for player in squad}
        for player in times:
            player.warm_up(job, count)
        for _ in range(rounds):
            for squad in self._shuffler.sample(squads, len(squads)):
                for player in self._shuffler.sample(squad, len(squad)):
                    times[player].append(player.ask(job, count))
        for squad in squads:
            reference = times[squad[0]]
            self._reference_times += reference
            for player in squad:
                pairs = zip(times[player], reference, strict=True)
                self._log_ratios[player.name].append(median(log(a / b) for a, b in pairs))
                self._log_totals[player.name].append(log(sum(times[player]) / sum(reference)))

    def times(self) -> dict[str, float]:
        """The reference's median turn, and that multiplied by each setup's mean ratio."""
        reference = median(self._reference_times)
        return {name: reference * exp(fmean(logs)) for name, logs in self._log_ratios.items()}

    def totals(self) -> dict[str, float]:
        """Each setup's ratio by total time, in place of the median turn."""
        return {name: exp(fmean(logs)) for name, logs in self._log_totals.items()}

    def errors(self) -> dict[str, float]:
        """The standard error of each ratio that several squads have measured."""
        return {
            name: exp(fmean(logs)) * stdev(logs) / sqrt(len(logs))
            for name, logs in self._log_ratios.items()
            if len(logs) > 1 and any(logs)
        }


def take_turns(squads: Sequence[Sequence[Player]], job: str, count: int, rounds: int) -> Tally:
    tally = Tally()
    tally.play(squads, job, count, rounds)
    return tally
