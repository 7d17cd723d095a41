"""Ranks: how they are recognised, named, merged and compared."""

import json
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import (
    CULENS,
    FIXTURES,
    ROOT,
    TIMEOUT,
    build,
    culens,
    memory,
    record,
    report,
    run,
    start,
)
from ranking import (
    NCCL,
    RANKS,
    finish,
    launch,
    odd,
    of_mpi,
    of_slurm,
    of_torchrun,
    run_job,
)

LAUNCHED = {
    "Open MPI": of_mpi(3, 8) | {"PMIX_RANK": "3"},
    "PMI": {"PMI_RANK": "3", "PMI_SIZE": "8"},
    "MVAPICH": {"MV2_COMM_WORLD_RANK": "3", "MV2_COMM_WORLD_SIZE": "8"},
    "PMIx": {"PMIX_RANK": "3", "PMIX_NAMESPACE": "prterun-node-7@1"},
    "PALS": {"PALS_RANKID": "3", "PALS_APID": "5e1f"},
    "Flux": {"FLUX_TASK_RANK": "3", "FLUX_JOB_SIZE": "8", "FLUX_JOB_ID": "ƒ2Wq"},
    "Slurm": of_slurm(3, 8) | {"PMIX_RANK": "3", "PMIX_NAMESPACE": "slurm.pmix.77.0"},
    "torchrun": of_torchrun(3, 8),
    "RANK": {"RANK": " 3\r", "WORLD_SIZE": "8"},
}
BATCH = {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "77"}


def words_of(variables):
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


def recordings():
    return sorted(x.name for x in Path().iterdir() if "culens" in x.name)


@pytest.mark.parametrize("launcher", LAUNCHED)
def test_a_launcher_is_recognised_with_no_option(launcher):
    done = culens("run", "--", RANKS, "start", "leak=50", env=NCCL | LAUNCHED[launcher])
    assert "culens: [rank 3] warning: leak" in done.stderr and "    in rank 3\n" in done.stderr
    (name,) = recordings()
    assert re.fullmatch(r"ranks\.(job[\w.+-]+\.)?rank3\..+\.\d+\.culens", name)
    found = report(name)
    assert [(x["launcher"], x["ranks"], x["odd"]) for x in found["jobs"]] == [(launcher, [3], [])]
    assert found["processes"][0]["rank"] == 3 and found["findings"][0]["ranks"] == [3]


@pytest.mark.parametrize(
    ("outer", "inner", "rank"),
    [
        (of_slurm(1, 2), of_torchrun(5, 8), 5),
        (of_slurm(1, 4), of_torchrun(0, 2), 0),
        (of_slurm(1, 2), {"RANK": "5", "WORLD_SIZE": "8"}, 5),
        (of_slurm(1, 2) | {"RANK": "5", "WORLD_SIZE": "8"}, {}, 5),
        (of_slurm(1, 2) | of_mpi(6, 8), {}, 6),
        (BATCH, of_mpi(6, 8), 6),
        (of_torchrun(0, 2), of_mpi(6, 8), 6),
        ({"RANK": "0", "WORLD_SIZE": "2"} | of_mpi(6, 8), {}, 6),
        (of_mpi(6, 8), {"RANK": "0", "WORLD_SIZE": "1"}, 6),
        (BATCH, {}, None),
        (of_slurm(0, 8) | {"SLURM_STEP_ID": "4294967290"}, {}, None),
        (of_slurm(0, 8) | {"SLURM_PTY_PORT": "40000"}, {}, None),
        ({"RANK": "16"}, {}, None),
        ({"RANK": "8", "WORLD_SIZE": "8"}, {}, None),
        ({"PMI_RANK": "-1"}, {"PMIX_RANK": "3x"}, None),
        ({"PMI_RANK": "9" * 500}, {}, None),
    ],
)
def test_the_innermost_launcher_wins_and_nothing_else_misleads(outer, inner, rank):
    culens("run", "--", *words_of(inner), RANKS, "start", env=NCCL | outer)
    found = report(".")
    assert [x["rank"] for x in found["processes"]] == [rank]
    assert [x["ranks"] for x in found["jobs"]] == ([] if rank is None else [[rank]])


def test_a_batch_script_has_the_usual_name_and_prefix():
    done = culens("run", "--", RANKS, "start", env=NCCL | BATCH)
    assert re.fullmatch(rf"ranks\.{os.uname().nodename}\.\d+\.culens", *recordings())
    assert "rank " not in done.stderr


def test_a_rank_that_python_sets_before_cuda_starts():
    script = "import ctypes, os; os.environ.update(RANK='2', WORLD_SIZE='4'); "
    _, found = record("python3", "-c", script + "ctypes.CDLL('libcuda.so.1').cuInit(0)")
    assert [x["rank"] for x in found["processes"]] == [2]


def test_only_listed_variables_are_recorded_and_they_stay_text():
    env = of_torchrun(0, 2, job="\x1b[2J/../x") | {"SLURM_SECRET": "hunter2"}
    culens("run", "--", RANKS, "start", env=NCCL | env)
    (name,) = recordings()
    assert "\x1b" not in name + culens("report", name).stdout
    assert report(name)["jobs"][0]["id"] == "\x1b[2J/../x"
    listed = re.findall(r"[A-Z][A-Z0-9_]+(?=\\0)", (ROOT / "src/format/launch.h").read_text())
    manual = (ROOT / "docs/clusters.md").read_text()
    assert len(listed) > 20 and [x for x in listed if f"`{x}`" not in manual] == []


def spawn(size, *steps, variables=lambda rank: {}):
    """A shell command that starts so many ranks side by side."""
    each = (words_of(variables(x) | {"TEST_PLACE": f"'{x} {size}'"}) for x in range(size))
    return "".join(" ".join([*words, str(RANKS), *steps, "& "]) for words in each) + "wait"


@pytest.mark.parametrize("outer", [{}, of_slurm(0, 1), of_slurm(1, 2)])
@pytest.mark.parametrize("join", ["join", "join=1"])
def test_without_variables_nccl_tells_the_rank(outer, join):
    command = spawn(4, "start", join, "rows=2", "2:helper=50", "reduce=4", "sync")
    done = culens("run", "--", "sh", "-c", command, env=NCCL | outer)
    found = report(".")
    assert [(x["launcher"], x["ranks"]) for x in found["jobs"]] == [("NCCL", [0, 1, 2, 3])]
    assert [x["ranks"] for x in found["findings"]] == [[2]] and "in rank 2\n" in done.stderr
    assert ("culens: [ranks 0-3] " in done.stderr) == (outer == of_slurm(1, 2))


@pytest.mark.parametrize("launcher", ["outside", "inside", "env"])
def test_children_are_no_further_ranks(launcher):
    steps = ["start", "helper=50", "helper=50"]
    command = spawn(3, *steps, variables=lambda rank: of_torchrun(rank, 3))
    if launcher == "outside":
        run_job(3, *steps)
    elif launcher == "inside":
        culens("run", "--", "sh", "-c", command, env=NCCL)
    else:
        run("sh", "-c", f'eval "$({CULENS} env -o .)"; {command}', env=NCCL)
    found = report(".")
    assert [(x["ranks"], x["odd"]) for x in found["jobs"]] == [([0, 1, 2], [])]
    (finding,) = found["findings"]
    assert (finding["ranks"], len(finding["pids"])) == ([0, 1, 2], 6)


def test_ranks_do_not_share_a_file_that_is_named():
    run_job(3, "start", options=["-o", "same.culens"])
    first = report("same.culens")["processes"][0]["rank"]
    others = [f"same.rank{x}" for x in range(3) if x != first]
    assert recordings() == ["same.culens", *(f"{x}.culens" for x in others)]
    run_job(3, "start", options=["-o", "same.culens"])
    assert recordings() == [f"{x}.culens{old}" for x in ("same", *others) for old in ("", ".old")]
    assert sorted(x["rank"] for x in report(".")["processes"]) == [0, 1, 2]


def test_a_rank_0_that_might_be_a_shell_displaces_no_other():
    for rank in (1, 0):
        env = NCCL | of_slurm(rank, 2) | {"SLURM_PTY_PORT": "4000"}
        culens("run", "-o", "same.culens", "--", RANKS, "start", env=env)
    assert recordings() == ["same.culens", "same.rank0.culens"]


def test_a_claim_that_a_killed_run_has_left_is_taken_over():
    Path("out.culens.claim").touch()
    culens("run", "-o", "out.culens", "--", RANKS, "start", env=NCCL | of_mpi(1, 2))
    assert os.listdir() == ["out.culens"]


def test_a_requeued_script_finds_its_latest_run_under_the_name_that_it_gave():
    env = NCCL | {"SLURM_JOB_ID": "5", "SLURM_PROCID": "0", "SLURM_RESTART_COUNT": "1"}
    for steps in (["start", "leak=50"], ["start"]):
        culens("run", "-o", "out.culens", "--", RANKS, *steps, env=env)
    assert recordings() == ["out.culens", "out.culens.old"] and not report(".")["findings"]


def test_ranks_share_a_log_that_is_named():
    Path("log").write_text("of an earlier job\n")
    for rank in range(3):
        culens("run", "--log-file", "log", "--", RANKS, "start", env=NCCL | of_mpi(rank, 3))
    log = Path("log").read_text()
    assert all(f"[rank {x}]" in log for x in range(3)) and "earlier" not in log


def test_names_that_a_script_has_made_for_each_rank_are_kept():
    for rank in (0, 1, 0, 1):
        options = ["-o", f"{'ab'[rank]}.culens", "--log-file", "ab"[rank]]
        culens("run", *options, "--", RANKS, "start", env=NCCL | of_mpi(rank, 2))
    assert recordings() == ["a.culens", "a.culens.old", "b.culens", "b.culens.old"]
    assert Path("b").read_text().count("see `culens report b.culens`") == 1


def test_a_name_with_the_rank_in_it_is_kept_and_earlier_attempts_are_numbered():
    for restart in (0, 0, 1, 2):
        env = NCCL | of_torchrun(1, 2, restart=restart)
        culens("run", "-o", "r%q{RANK}.culens", "--", RANKS, "start", env=env)
    assert recordings() == ["r1.2.culens", "r1.3.culens", "r1.culens", "r1.culens.old"]
    assert report("r1.culens")["jobs"][0]["restart"] == 2


def test_a_device_is_no_name_to_change():
    options = ["-o", "/dev/null", "--log-file", "/dev/stderr"]
    done = culens("run", *options, "--", RANKS, "start", env=NCCL | of_mpi(1, 2))
    assert "[rank 1]" in done.stderr and "`culens report /dev/null`" in done.stderr


@pytest.mark.parametrize("variables", [{}, {"PMI_RANK": "0", "PMI_SIZE": "2"}])
def test_the_same_pid_and_host_never_share_a_default_name(variables):
    same = build("same.so", "int getpid(void) { return 7; }")
    env = NCCL | variables | {"LD_PRELOAD": str(same)}
    for process in [start("run", "--", "true", env=env) for _ in range(6)]:
        process.communicate(timeout=TIMEOUT)
    stem = f"true{'.rank0' * bool(variables)}.{os.uname().nodename}.7"
    assert set(recordings()) == {f"{stem}{x}.culens" for x in ("", ".2", ".3", ".4", ".5", ".6")}


def test_a_finding_appears_once_with_its_ranks_everywhere():
    run_job(10, "start", *(f"{x}:leak=50" for x in (*range(7), 9)))
    assert culens("report", ".").stdout.count("    in ranks 0-6, 9\n") == 1
    (finding,) = report(".")["findings"]
    assert finding["ranks"] == [*range(7), 9] == finding["jobs"][0]["ranks"]
    assert "in ranks 0-6, 9" in culens("report", "--html", ".").stdout
    assert sorted({x["rank"] for x in memory(".")["accounts"]}) == list(range(10))
    culens("export", "-f", "sqlite", "-o", "out.db", ".")
    query = sqlite3.connect("out.db").execute
    assert [x for (x,) in query("SELECT rank FROM finding_ranks")] == finding["ranks"]
    joined = "SELECT rank, path FROM ranks JOIN processes p ON p.id = process_id "
    rows = query(joined + "JOIN recordings r ON r.id = recording_id").fetchall()
    assert len(rows) == 10 and all(f".rank{rank}." in path for rank, path in rows)


def test_perfetto_has_the_rank_of_a_launcher_and_that_of_nccl():
    protos = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    run_job(2, "start")
    culens("run", "--", "sh", "-c", spawn(2, "start", "join"), env=NCCL)
    culens("export", "-f", "perfetto", "-o", "out.trace", ".")
    trace = protos.Trace.FromString(Path("out.trace").read_bytes())
    processes = [x.track_descriptor.process for x in trace.packet]
    assert {"rank 0", "rank 1"} <= {x.process_name.split(":")[0] for x in processes}
    labels = sorted(label for x in processes for label in x.process_labels)
    assert labels == [f"rank {rank} of job {job}" for rank in (0, 1) for job in (1, 2)]


def test_odd_ranks_are_named():
    steps = ["^6:start", "^6:hold=8", "1:leak=50", "2:hold=200", "3:die=11"]
    run_job(8, *steps, ranks=[0, 1, 2, 3, 5, 6])
    assert odd(report(".")).items() >= {
        "finding": [1], "memory": [2], "died-first": [3], "missing": [4, 7], "no-cuda": [6],
    }.items()  # fmt: skip
    text = culens("report", ".").stdout
    for line in (
        "rank 1 alone has a finding of leak",
        "rank 2 held 200 MiB of device memory, against a median of 8 MiB",
        "rank 3 alone failed: killed by SIGSEGV",
        "ranks 4, 7 have no recording here",
    ):
        assert f"\n  {line}" in text
    assert odd(memory("."))["memory"] == [2]
    assert re.search(r"^Process \d+ \(rank 2, ", culens("memory", ".").stdout, re.M)


def test_the_first_to_die_is_told_from_those_that_were_stopped():
    ranks = launch(4, "start", "2:die=6", "say", "rest=600000")
    ranks[2].wait(TIMEOUT)
    finish(ranks, stop=signal.SIGTERM, after=[0, 1, 3])
    assert odd(report("."))["died-first"] == [2]


def test_a_rank_whose_kernels_take_longer():
    run_job(3, "start", "compute=1000", "1:compute=90000", options=["--gpu-times"])
    found = json.loads(culens("profile", "--json", ".").stdout)
    assert odd(found)["slow-gpu"] == [1] and sorted(x["rank"] for x in found["devices"]) == [
        0,
        1,
        2,
    ]
    assert re.search(
        r"rank 1 spent 9.* in kernels other than NCCL's", culens("profile", ".").stdout
    )


def test_the_rank_that_the_others_wait_for_is_the_slow_one():
    run_job(3, "start", "join", "1:rest=2500", "reduce=1", "sync")
    found = report(".")
    assert 1 in odd(found)["slow"] and found["findings"] == []


@pytest.mark.parametrize(
    "variables",
    [
        lambda job, rank: of_slurm(rank, 3, job=job),
        lambda job, rank: of_slurm(rank, 3) | {"SLURM_RESTART_COUNT": str(job)},
        lambda job, rank: of_torchrun(rank, 3, job="none", restart=job),
    ],
)
def test_jobs_and_restarts_in_one_folder_stay_apart_in_any_order(variables):
    places = [(job, rank) for job in range(2) for rank in range(3) if (job, rank) != (0, 1)]
    random.Random(1).shuffle(places)
    for job, rank in places:
        leak = f"leak={50 * (rank == 2 * job)}"
        culens("run", "--", RANKS, "start", leak, env=NCCL | variables(job, rank))
    found = report(".")
    numbers = {len(x["ranks"]): x["job"] for x in found["jobs"]}
    assert sorted(x["ranks"] for x in found["jobs"]) == [[0, 1, 2], [0, 2]]
    (finding,) = found["findings"]
    assert {x["job"]: x["ranks"] for x in finding["jobs"]} == {numbers[2]: [0], numbers[3]: [2]}
    assert f"rank 2 of job {numbers[3]}" in finding["text"]


def test_jobs_with_no_name_are_told_apart_by_their_communicators():
    def of_hydra(rank, size):
        return {"PMI_RANK": str(rank), "PMI_SIZE": str(size)}

    jobs = [(x, rank) for x, rank in ("a0", "b0", "a1", "b1", "b2", "a2")]
    ranks = []
    for name, rank in jobs:
        steps = ["start", "say", "join", f"leak={50 * (name == 'b')}"]
        ranks += launch(3, *steps, ranks=[int(rank)], variables=of_hydra, job=name)
        ranks[-1].stdout.readline()
    finish(ranks)
    found = report(".")
    assert [x["ranks"] for x in found["jobs"]] == [[0, 1, 2]] * 2
    assert [x["jobs"] for x in found["findings"]] == [[{"job": 2, "ranks": [0, 1, 2]}]]


def test_a_real_recording_of_one_rank_has_no_job():
    found = report(FIXTURES / "v1/distributed.culens")
    assert found["jobs"] == [] and found["findings"] == []


def test_many_more_recordings_than_descriptors():
    run_job(8, "start", "leak=50", "3:hold=100")
    Path("all").mkdir()
    for copy in range(128):
        for name in recordings():
            shutil.copy(name, f"all/{copy}.{name}")

    def limited(*words):
        limit = (resource.RLIMIT_NOFILE, (32, 32))
        done = culens(*words, "all", preexec_fn=lambda: resource.setrlimit(*limit))
        assert len(done.stderr.splitlines()) < 5
        return done.stdout

    (finding,) = json.loads(limited("report", "--json"))["findings"]
    assert (finding["count"], finding["ranks"]) == (1024 * 50, list(range(8)))
    for command in ("report", "memory", "profile"):
        assert 10 < len(limited(command).splitlines()) < 150
    limited("export", "-f", "sqlite", "-o", "out.db")
    assert sqlite3.connect("out.db").execute("SELECT count(*) FROM ranks").fetchone() == (1024,)
