"""Jobs of tests/programs/ranks.c, with a culens for each rank, as a launcher would start them."""

from harness import BUILD, TIMEOUT, read_until, start

RANKS = BUILD / "tests/ranks"
SOURCE = "tests/programs/ranks.c"
NCCL = {"LD_LIBRARY_PATH": f"{BUILD}/standin:{BUILD}/standin/nccl"}


def of_mpi(rank, size):
    place = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(size)}
    return place | {"PMIX_NAMESPACE": "4242"}


def of_slurm(rank, size, job=77):
    place = {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(size)}
    return place | {"SLURM_JOB_ID": str(job), "SLURM_STEP_ID": "0"}


def of_torchrun(rank, size, job="b1f0", restart=0):
    place = {"RANK": str(rank), "WORLD_SIZE": str(size)}
    return place | {"TORCHELASTIC_RUN_ID": job, "TORCHELASTIC_RESTART_COUNT": str(restart)}


def launch(size, *steps, ranks=None, options=(), variables=of_mpi, job="", **more):
    def one(rank):
        env = NCCL | variables(rank, size) | {"TEST_PLACE": f"{rank} {size}", "TEST_ID": job}
        return start("run", *options, "--", RANKS, *steps, env=env, **more)

    return [one(rank) for rank in ranks or range(size)]


def hear(processes):
    for process in processes:
        read_until(process.stdout, "here\n")


def finish(processes, stop=None, after=()):
    """With `stop`, they get that signal once those at the indexes `after` have said "here"."""
    hear(processes[index] for index in after)
    for process in processes if stop else ():
        process.send_signal(stop)
    for process in processes:
        errors = process.communicate(timeout=TIMEOUT)[1].decode()
        assert not any(x in errors for x in ("Sanitizer", "runtime error", "not so:")), errors


def run_job(size, *steps, **more):
    finish(launch(size, *steps, **more))


def odd(found):
    """Of the one job in a command's JSON: the odd ranks, by kind."""
    (job,) = found["jobs"]
    return {x["kind"]: x["ranks"] for x in job["odd"]}
