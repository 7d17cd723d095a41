"""The rule `hang`, on the stand-in NCCL."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    CULENS,
    TIMEOUT,
    culens,
    environment,
    eventually,
    leads_to,
    read_until,
    report,
    run,
    start,
)
from ranking import NCCL, RANKS, SOURCE, finish, hear, launch, odd, of_torchrun, run_job

BEGIN, STAY = ["start", "join", "train=3"], "rest=600000"


def hangs(*options):
    return [x for x in report(*options, ".")["findings"] if x["rule"] == "hang"]


def behind(*paths):
    return [x["ranks"] for x in report(*paths)["jobs"][0]["odd"] if x["kind"] == "behind"]


def stand_still(size, *steps, seconds=3.3, stop=signal.SIGTERM, **more):
    """Stops the ranks once they have said "here" and then waited at least so long."""
    ranks = launch(size, *steps, **more)
    hear(ranks)
    time.sleep(seconds)
    finish(ranks, stop)


def mpirun(*steps):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("Open MPI is not installed")
    options = ["--allow-run-as-root", "--oversubscribe", "-n", "8"]
    return ["mpirun.openmpi", *options, str(CULENS), "run", "--", str(RANKS), *steps]


def test_mpirun_with_a_rank_that_leaks_and_one_that_skips_a_collective():
    steps = [*BEGIN, "2:leak=200", "^5:reduce=1024", "5:destroy", "^5:watch=200"]
    done = run(*mpirun(*steps), env=NCCL)
    assert done.stderr.count("warning: leak") == 1 and "[rank 2] warning: leak" in done.stderr
    found = report(".")
    hang, leak = found["findings"]
    assert (leak["rule"], leak["ranks"], leak["count"]) == ("leak", [2], 200)
    assert leads_to(leak["stack"], SOURCE, "leak")
    assert (hang["rule"], hang["severity"], hang["ranks"]) == ("hang", "error", [5])
    assert hang["waiting_ranks"] == [0, 1, 2, 3, 4, 6, 7]
    assert hang["message"].startswith(
        "rank 5 never arrived at collective 7 of a communicator of 8 ranks "
        "(ncclAllReduce of 1,024 ncclFloat32), which ranks 0-4, 6-7 entered"
    )
    assert [(x["launcher"], x["size"]) for x in found["jobs"]] == [("Open MPI", 8)]
    culens("report", "--fail-on", "hang", ".", status=1)


def test_mpirun_that_hangs_until_it_is_stopped():
    steps = [*BEGIN, "2:leak=200", "^5:reduce=1024", "5:destroy", "say", "sync"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(mpirun(*steps), env=environment(NCCL), bufsize=0, **pipes) as job:
        try:
            for _ in range(8):
                read_until(job.stdout, "here\n")
            eventually(lambda: len(report(".")["unfinished"]) == 7)
            eventually(
                lambda: any(leads_to(x["stack"], SOURCE, "sync") for x in hangs() if x["stack"])
            )
            eventually(lambda: len(report(".")["findings"]) == 2)
            eventually(lambda: hangs()[0]["figures"]["waited_ns"] > 2e9)
        finally:
            job.terminate()
            job.wait(TIMEOUT)
    named = {x["rule"]: x["ranks"] for x in report(".")["findings"]}
    assert named == {"hang": [5], "growth": [2]}


@pytest.mark.parametrize(
    ("instead", "words"),
    [
        ("gather=8", "rank 1 entered ncclAllGather of 8 ncclFloat32 as collective 7"),
        ("reduce=9", "rank 1 entered ncclAllReduce of 9 ncclFloat32 as collective 7"),
    ],
)
def test_a_rank_in_another_collective(instead, words):
    run_job(3, *BEGIN, f"1:{instead}", "^1:reduce=8", "train=2")
    (hang,) = hangs()
    assert hang["message"].startswith(words) and hang["ranks"] == [1]
    assert hang["message"].endswith("where ranks 0, 2 entered ncclAllReduce of 8 ncclFloat32")
    assert hangs("--since", "1000") == [hang]
    Path("quiet").write_text("hang: *\n")
    assert hangs("--suppressions", "quiet") == []


@pytest.mark.parametrize("seed", range(3))
def test_a_collective_that_is_skipped_is_found_where_it_was_skipped(seed):
    chance = random.Random(seed)
    size, before = chance.randint(2, 4), chance.randint(0, 80)
    culprit, after = chance.randrange(size), ["gather=5"] * chance.randint(1, 20)
    steps = [*["reduce=3"] * before, f"^{culprit}:reduce=3", *after, "watch=0"]
    run_job(size, "start", f"join={seed % 2}", *steps)
    (hang,) = hangs()
    assert (hang["ranks"], hang["figures"]["collective"]) == ([culprit], before + 1)


def test_only_the_rank_where_it_began_is_blamed():
    grid = ["start", "join", "rows=2", "columns=2", "say", f"3:{STAY}"]
    stand_still(4, *grid, "use=1", "reduce=1", "sync", "use=2", "reduce=1", "sync", STAY)
    assert hangs() == [] and behind(".") == [[3]]


def test_a_rank_that_waits_for_one_on_another_host():
    grid = ["start", "join", "rows=2", "columns=2", "say", f"3:{STAY}"]
    stand_still(4, *grid, "use=2", "reduce=1", "sync", "use=1", "reduce=1", "sync", STAY)
    assert behind(".") == [[3]]
    first_host = sorted(Path().glob("*.rank[01].*"))
    assert report(*first_host)["findings"] == [] and behind(*first_host) == []


def test_communicators_that_are_used_in_different_orders():
    steps = ["start", "join", "join", "0:use=0", "reduce=1", "say", "sync"]
    stand_still(2, *steps)
    assert sorted(x["ranks"] for x in hangs()) == [[0], [1]]
    assert all("in the same order" in x["advice"] for x in hangs())


def test_a_rank_that_skips_one_and_waits_in_the_next_communicator():
    steps = ["start", "join", "join", "^2:use=0", "reduce=1", "say", "sync"]
    stand_still(3, *steps)
    assert [(x["ranks"], x["waiting_ranks"]) for x in hangs()] == [([2], [0, 1])]


def test_a_rank_that_never_joins_when_culens_is_killed_too():
    ranks = launch(3, "start", "say", f"1:{STAY}", "join", start_new_session=True)
    hear(ranks)
    eventually(lambda: behind("."))
    assert hangs() == [], "while it runs, it may yet come"
    eventually(lambda: all(x["elapsed_ns"] > 4e9 for x in report(".")["threads"]))
    for rank in ranks:
        os.killpg(rank.pid, signal.SIGKILL)
    finish(ranks)
    assert hangs() == [] and behind(".") == [[1]]
    assert (
        "rank 1 had not got to ncclCommInitRank, which ranks 0, 2" in culens("report", ".").stdout
    )


def test_a_rank_that_crashes_before_it_joins():
    ranks = launch(3, "start", "say", "1:die=11", "join")
    hear(ranks)
    eventually(hangs)
    finish(ranks, signal.SIGTERM)
    (hang,) = hangs()
    assert hang["message"].startswith("rank 1 never arrived at ncclCommInitRank, which ranks 0, 2")
    assert leads_to(hang["stack"], SOURCE, "join")


def test_a_rank_that_never_reaches_cuda_under_one_culens():
    rank = [f"{name}={value}" for name, value in of_torchrun(1, 2).items()]
    env = NCCL | {"TEST_PLACE": "1 2"}
    job = start("run", "--", "env", *rank, RANKS, "start", "say", "join", env=env)
    hear([job])
    eventually(lambda: "while rank 1 waited" in culens("report", ".").stdout)
    job.terminate()
    assert b"rank 0 has no recording here" in job.communicate(timeout=TIMEOUT)[1]
    assert odd(report(".")) == {"missing": [0]}


def test_an_interrupt_whose_handler_destroys_the_communicator():
    run_job(2, *BEGIN, "0:destroy", "0:quit=130", "reduce=1", "die=15")
    assert hangs() == []


def test_a_copy_that_was_taken_earlier_than_the_others():
    ranks = launch(2, *BEGIN, "say", *["train=1", "rest=100"] * 25, "watch=0")
    hear(ranks)
    (path,) = Path().glob("*.rank0.*")
    eventually(lambda: report(path)["calls"].get("ncclAllReduce"))
    early = path.read_bytes()
    finish(ranks)
    path.write_bytes(early)
    assert hangs() == [] and odd(report(".")) == {}


def test_a_watchdog_that_aborts():
    ranks = launch(3, *BEGIN, f"0:{STAY}", "reduce=1", "rest=2500", "die=6")
    finish(ranks[1:])
    finish(ranks[:1], signal.SIGTERM)
    (hang,) = hangs()
    assert hang["ranks"] == [0] and hang["message"].endswith("before giving up")


def test_a_healthy_job_that_has_finished():
    kinds = ["0:bcast=1", "^0:broadcast=1", "2:reduce=0", "rows=2", "0:reduce=1", "1:reduce=1"]
    run_job(4, "start", "join", "train=100", *kinds, "sync", "destroy", "use=0", "destroy")
    found = report(".")
    assert found["findings"] == [] and "behind" not in odd(found)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_healthy_job_while_it_runs_and_killed_in_mid_stride(stop):
    ranks = launch(4, *BEGIN, "say", "train=1000000", start_new_session=True)
    hear(ranks)
    for _ in range(5):
        assert hangs() == []
    for rank in ranks:
        os.killpg(rank.pid, stop)
    finish(ranks)
    assert hangs() == []


def test_an_idle_server_whose_workers_wait_for_a_broadcast():
    stand_still(3, *BEGIN, "say", f"0:{STAY}", "broadcast=0", "sync")
    assert hangs() == [] and "behind" not in odd(report("."))


def test_a_recording_that_is_cut_short_blames_nobody():
    run_job(
        3,
        "start",
        "join",
        "train=5",
        "rest=400",
        "train=5",
        "destroy",
    )
    (path,) = Path().glob("*.rank1.*")
    whole = path.read_bytes()
    for end in [at for at in range(len(whole)) if whole.startswith(b"\x89CHK", at)][2:]:
        path.write_bytes(whole[:end])
        assert hangs() == []
