"""Wherever a recording is cut, what is carried over the cut gives the answers of the whole."""

import json
import random
import signal
from pathlib import Path

import pytest
from failing_checks import unpack_fixtures
from harness import BUILD, FIXTURES, account, culens, memory, report
from inside import WITH_BINDING, script
from libraries import environment_for_cudnn
from ranking import run_job
from trimming import all_about, differences, trimmed

# Between them, they use every subject of a carry.
PROGRAMS = [
    "resources reset",
    "resources destroy",
    "resources two-devices",
    "resources leak-ipc",
    "resources free-twice",
    "resources free-interior",
    "patterns growth-then-killed",
    "patterns leak-beside-pool-and-cache",
    "patterns recursive-leak",
    "patterns race",
    "captures allocate",
    "captures branches",
    "captures missed",
    "faults many",
    "faults replay",
    "limits exhaust",
    "overflow repeated",
    "last_calls crash",
    "last_calls reload",
    "lives die_in_call",
    "lives forks",
    "lives exec",
    "lives polls",
    "convolutions clobber",
    "convolutions plans",
    "convolutions leak-handles",
    "convolutions log-queue",
    "convolutions bad-calls",
    "resources tidy",
    "resources release",
    "--host heap family",
    "--host heap mappings",
    "--host heap queue",
]


def check_cuts(whole, seed, count, settlings=("finally", "always")):
    chance, expected = random.Random(seed), all_about(whole)
    for settling in settlings * count:
        # Most of a short run is its start.
        share = 1 - chance.random() ** 2
        found = differences(expected, all_about(trimmed(whole, share, settling)))
        assert not found, (whole, share, settling, found[:5])


@pytest.mark.parametrize("words", PROGRAMS)
def test_a_program_on_the_stand_in(words):
    *options, program, scenario = words.split()
    command = [BUILD / "tests" / program, scenario, 9]
    env = environment_for_cudnn()
    culens("run", "-o", "whole.culens", *options, "--", *command, env=env, status=None)
    assert sum(report("whole.culens")["calls"].values()) > 1
    check_cuts("whole.culens", words, 3)


def test_a_cut_amid_a_capture_that_allocates():
    culens("run", "-o", "whole.culens", "--", BUILD / "tests/marathon", "slow-capture", 2000)
    expected = all_about("whole.culens")
    assert sum(x["count"] for x in expected["report"]["findings"] if x["kind"] == "graph") == 1
    for share in (0.2, 0.4, 0.6, 0.8):
        assert not differences(expected, all_about(trimmed("whole.culens", share)))


def test_a_bad_free_that_only_the_crash_confirms():
    command = [BUILD / "tests/heap", "free-twice"]
    culens("run", "-o", "whole.culens", "--host", "--", *command, status=-signal.SIGABRT)
    check_cuts("whole.culens", 0, 4, ("finally",))


WHOLE_FIXTURES = [x for x in sorted(FIXTURES.glob("v*/*.culens")) if x.stem != "trimmed"]


@pytest.mark.parametrize("path", WHOLE_FIXTURES, ids=lambda path: path.stem)
def test_a_real_recording(path):
    check_cuts(path, path.stem, 1)


def test_real_failures(tmp_path):
    paths = sorted(unpack_fixtures(tmp_path).glob("*.culens"))
    for path in [x for x in paths if x.stat().st_size < 200_000][::3]:
        check_cuts(path, path.stem, 1, ("finally",))


def test_the_reader_judges_what_the_recorder_had_no_time_to():
    """A block from before the cut is freed twice, and nothing is settled after that."""
    command = [BUILD / "tests/marathon", "last-words", 20_000]
    culens("run", "-o", "whole.culens", "--", *command)
    expected = all_about("whole.culens")
    rules = {(x["rule"], x["count"]) for x in expected["report"]["findings"]}
    assert rules >= {("bad-free", 1), ("stale-pointer", 1), ("failed-call", 2)}
    assert not differences(expected, all_about(trimmed("whole.culens", 0.5, "never")))


def test_a_scope_starts_no_earlier_than_the_calls_do():
    whole = FIXTURES / "v1/losses.culens"
    path = trimmed(whole, 0.8)
    horizon = report(path)["recordings"][0]["calls_from_ns"]
    later = f"--since={horizon + 50_000_000}ns"
    assert account(path, later)["sites"] == account(whole, later)["sites"] != []
    assert report(later, path)["calls"] == report(later, whole)["calls"]
    assert account(path, "--since=1ms") == account(path, f"--since={horizon}ns")
    assert "--since cannot start earlier" in culens("report", "--since=1ms", path).stdout
    assert not memory("--since=1ms", path)["complete"] and memory(later, path)["complete"]
    culens("report", "--since=1ms", "--fail-on=bad-free", path, status=125)
    export = ("export", "--format=sqlite", "-o", "out.db", path)
    assert "is incomplete: --since is among" in culens(*export, "--since=1ms").stderr
    assert "incomplete" not in culens(*export, later).stderr


def test_a_pid_that_leaves_nobody_out_has_all_the_counts():
    whole = report(FIXTURES / "v1/losses.culens")
    part = report(
        "--pid", whole["processes"][0]["pid"], trimmed(FIXTURES / "v1/losses.culens", 0.8)
    )
    assert (part["calls"], part["failed_calls"]) == (whole["calls"], whole["failed_calls"])


def test_a_later_mark_does_not_stand_in_for_one_that_has_gone():
    source = """
        import culens
        for epoch in range(20):
            culens.mark("begin")
            for _ in range(100): launch(allocate())
            culens.mark(f"end {epoch}")
        """
    culens("run", "-o", "whole.culens", "--", *script(source), env=WITH_BINDING)
    path, late = trimmed("whole.culens", 0.5), ("--between", "end 17", "end 19")
    assert memory(*late, path) == memory(*late, "whole.culens")
    for first in ("begin", "end 1"):
        refusal = culens("memory", "--between", first, "end 19", path, status=2).stderr
        assert f"the first mark '{first}' is among the calls that --max-size let go" in refusal


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_rank_that_skips_a_collective(share):
    steps = ["start", "join", "train=100", "compute=250", "train=100", "^1:reduce=1024"]
    run_job(3, *steps, "1:destroy", "^1:watch=200")
    paths = sorted(Path().glob("*.culens"))
    expected = report(*paths)["findings"]
    assert [(x["rule"], x["ranks"]) for x in expected] == [("hang", [1])]
    for path in paths:
        Path(trimmed(path, share)).replace(path)
    assert not differences(expected, report(*paths)["findings"])


def test_a_profile_is_of_the_calls_that_are_left():
    path = trimmed(FIXTURES / "v1/timed.culens", 0.7)
    horizon = report(path)["recordings"][0]["calls_from_ns"]
    part = json.loads(culens("profile", "--json", path).stdout)
    whole = culens("profile", "--json", f"--delay={horizon}ns", FIXTURES / "v1/timed.culens")
    assert part["kernels"] and part["calls"] == json.loads(whole.stdout)["calls"]
