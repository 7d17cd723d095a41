"""What keeps rising is a finding, with its rate. What levels off, or comes and goes, is none."""

import signal

import pytest
from harness import KIB, PATTERNS, REAL_DRIVER, account, leads_to, record, report

pytestmark = pytest.mark.any_driver
SOURCE = "tests/programs/patterns.c"
BLOCK, STEPS = 64 * KIB, 400


def findings(*arguments, **options):
    return record(PATTERNS, *arguments, **options)[1]["findings"]


@pytest.mark.parametrize(
    ("scenario", "status"), [("growth", 0), ("growth-then-killed", -signal.SIGKILL)]
)
def test_growth_whether_all_is_freed_or_the_process_is_killed(scenario, status):
    (growth,) = findings(scenario, status=status)
    assert growth["rule"] == "growth" and leads_to(growth["stack"], SOURCE, "hold")
    assert growth["iterations"] == STEPS
    assert growth["bytes_per_iteration"] == pytest.approx(BLOCK, rel=0.01)
    # Each step sleeps for a millisecond.
    assert 0 < growth["bytes_per_second"] < BLOCK * 1010
    room = growth["seconds_left"] * growth["bytes_per_second"]
    assert 0 < room < account("out.culens")["capacity_bytes"]
    for words in ("per iteration", "per second", "would run out of memory in"):
        assert words in growth["message"]


@pytest.mark.parametrize(
    ("scenario", "rule", "mark", "count"),
    [
        ("growth-by-epoch", "growth", "hold", 80),
        ("growing-block", "growth", "larger", 2),
        ("late-leak 60", "leak", "hold", STEPS * 0.4),
        ("leak-beside-pool-and-cache", "leak", "event", STEPS),
        ("leak-under-teeth 100", "leak", "hold", 30),
        ("train-then-evaluate", "leak", "hold", 2 * STEPS),
        ("recursive-leak", "leak", "hold", 60),
        ("leak-without-work 200", "leak", "hold", 200),
        ("leak-without-work 5", "leak", "hold", 5),
    ],
)
def test_one_finding_for(scenario, rule, mark, count):
    (finding,) = findings(*scenario.split())
    assert (finding["rule"], finding["count"]) == (rule, count)
    assert leads_to(finding["stack"], SOURCE, mark)


@pytest.mark.parametrize(
    "scenario",
    [
        *("leak-without-work 4", "pool 8", "pool 64", "pool 256", "weights", "batch"),
        *("launch-a-batch 32", "buffer-for-each-thread"),
        *(f"warm-up {percent}" for percent in (5, 30, 50, 70)),
        *(f"bounded-cache {percent}" for percent in (5, 30, 70)),
        *(f"sawtooth {tooth}" for tooth in (2, 10, 37, 100, 150, 200, 300)),
        *(f"cache {seed}" for seed in range(8)),
    ],
)
def test_no_finding_for(scenario):
    assert findings(*scenario.split()) == []


@pytest.mark.parametrize("percent", [0, 25, 30, 45, 60, 70, 83])
def test_the_rate_of_a_late_leak_leaves_out_the_steps_before_it(percent):
    (leak,) = findings("late-leak", percent)
    assert leak["bytes_per_iteration"] == pytest.approx(BLOCK, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_leak_on_a_rare_path(seed):
    done, summary = record(PATTERNS, "rare-leak", seed)
    assert [(x["rule"], x["count"]) for x in summary["findings"]] == [("leak", int(done.stdout))]


def test_what_is_live_at_a_kill_is_no_leak():
    assert findings("pool-then-killed", 100, status=-signal.SIGKILL) == []
    assert report("--leaks=all", "--all", "out.culens")["findings"] == []


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_threads_that_race_for_the_same_addresses(clock):
    count = 2000 if REAL_DRIVER else 30000
    _, summary = record(PATTERNS, "race", count, env={"CULENS_CLOCK": clock})
    assert summary["complete"] and summary["calls"]["cuMemAlloc_v2"] == 8 * count
    assert report("--leaks=all", "out.culens")["findings"] == []
    assert KIB <= account("out.culens")["peak"]["other"] <= 8 * KIB
