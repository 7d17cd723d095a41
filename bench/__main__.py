"""Prints each speed target beside what is measured. docs/performance.md has the method."""

import argparse
import importlib.util
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import leaks, machine, params, readers
from .machine import BUILD, STAND_IN
from .turns import Tally, take_turns
from .workers import Setup, Worker, side_by_side, team, under_culens

CALLS = [str(BUILD / "bench/calls")]
TRAIN = [sys.executable, str(Path(__file__).with_name("train.py"))]
BARE, CONTROL = Setup("bare"), Setup("bare again (control)")
RUN, ALL_CALLS = under_culens("culens run"), under_culens("culens run --all-calls", "--all-calls")
HOST = under_culens("culens run --host", "--host")
SNAPSHOT = Setup("PyTorch's memory snapshot", environment={"RECORD_MEMORY_HISTORY": "1"})
SYNC = under_culens("culens run --sync", "--sync")
BLOCKING = Setup("CUDA_LAUNCH_BLOCKING=1", environment={"CUDA_LAUNCH_BLOCKING": "1"})
PROFILE = under_culens("culens profile", command="profile")
GPU_TIMES = under_culens("culens run --gpu-times", "--gpu-times")
TORCH_PROFILERS = [
    Setup("torch.profiler", environment={"TORCH_PROFILER": "CPU CUDA"}),
    Setup("torch.profiler, CUDA alone", environment={"TORCH_PROFILER": "CUDA"}),
]
CUPTI = "CUPTI, empty callback"
# Of bare and culens; peers get one. Training needs more than fit at once, so it has sittings.
SQUADS = 6
SITTINGS = 3
# In a sitting of training. With two controls, that is a process for each of 16 cores to start.
TRAINING_SQUADS, CONTROLS = 7, 2
TRAINING_TURNS = ("steps", 5, 30)
# A turn is longer than the period of culens's flushes, so that the median has them in it.
PROFILE_TURNS = ("steps", 20, 10)
FILE_STEPS = 100
MIX_CALLS = 2_000_000
# A peak depends a little on how the recorder's marks fell.
SAME_MEMORY = 1.1

missed: list[str] = []
# Other builds, which run beside this one in `calls`, `training` and `libraries`.
rivals: list[Setup] = []


def verdict(
    what: str, value: float, unit: str, *, most: float = 0, least: float = 0, error: float = 0
) -> None:
    met = value <= most if most else value >= least
    target = f"at most {most:g}" if most else f"at least {least:g}"
    doubt = ", by less than two errors" if abs(value - (most or least)) < 2 * error else ""
    print(f"  => {what}: {value:.3f}{unit} (target: {target}) {'met' if met else 'MISSED'}{doubt}")
    if not met:
        missed.append(what)


def show(
    title: str, times: dict[str, float], tally: Tally | None = None, reference: str = BARE.name
) -> None:
    errors, totals = (tally.errors(), tally.totals()) if tally else ({}, {})
    print(f"\n{title}")
    for name, ns in times.items():
        bare = times[reference]
        more = f" +- {errors[name]:.3f}; {totals[name]:.3f}x in total" if name in errors else ""
        print(f"  {name:28}{ns:17,.1f} ns {ns - bare:+17,.1f} ns {ns / bare:8.3f}x{more}")


def judge_run(title: str, tally: Tally, what: str, *, most: float) -> None:
    times = tally.times()
    show(title, times, tally)
    ratio = times[RUN.name] / times[BARE.name]
    verdict(what, ratio, "x", most=most, error=tally.errors()[RUN.name])


def under_nsys() -> list[Setup]:
    nsys, options = machine.nsys(), ["-t", "cuda", "--sample=none", "--cpuctxsw=none", "-o", "{}"]
    return [Setup("nsys -t cuda", [nsys, "profile", *options])] if nsys else []


def peers() -> list[Setup]:
    cupti = machine.cupti()
    found = ([Setup(CUPTI, environment=cupti)] if cupti else []) + under_nsys()
    if len(found) < 2:
        print("CUPTI or nsys was not found, so it is left out")
    return found


def bytes_per_call(worker: Worker) -> float:
    calls: int = sum(worker.finish()["calls"].values())
    return worker.output.stat().st_size / calls


def check_nothing_lost(squads: list[list[Worker]]) -> None:
    side_by_side(Worker.finish, (x for x in itertools.chain(*squads) if x.records))


def stand_in() -> None:
    with team([[BARE, RUN, ALL_CALLS]] * SQUADS, CALLS, STAND_IN) as squads:
        tally = take_turns(squads, "call", 200_000, 20)
        floor = take_turns([squads[0][:1]], "floor", 200_000, 50).times()[BARE.name]
        check_nothing_lost(squads)
    times = tally.times() | {"the floor": floor}
    show("cuCtxGetDevice on the stand-in driver", times, tally)
    verdict("a recorded call over the floor", times[ALL_CALLS.name] / floor, "x", most=1.6)


def recorder() -> None:
    with team([[ALL_CALLS]], CALLS, STAND_IN) as [[worker]]:
        ns = take_turns([[worker]], "mix", MIX_CALLS, 9).times()[ALL_CALLS.name]
        size = bytes_per_call(worker)
    print("\nPyTorch's mix of calls on the stand-in driver, all recorded, none dropped")
    verdict("the recorder on one core", 1e3 / ns, " million/s", least=3)
    verdict("a call on disk", size, " bytes", most=16)


def reading() -> None:
    counts = (MIX_CALLS, 10 * MIX_CALLS)
    print("\n`culens report` on that mix")
    with team([[ALL_CALLS, ALL_CALLS]], CALLS, STAND_IN) as [squad]:
        for worker, count in zip(squad, counts, strict=True):
            worker.ask("mix", count)
        check_nothing_lost([squad])
        peaks = [readers.peak_mib(worker.output) for worker in squad]
        seconds = readers.seconds(squad[1].output)
    for count, peak in zip(counts, peaks, strict=True):
        print(f"  {count:12,} calls {peak:8.1f} MiB")
    verdict("report", counts[1] / seconds / 1e6, " million/s", least=5)
    verdict("memory for ten times the calls", peaks[1] / peaks[0], "x", most=SAME_MEMORY)


def calls() -> None:
    setups = [[BARE, CONTROL, RUN, ALL_CALLS, *rivals]] * SQUADS + [[BARE, *peers()]]
    with team(setups, CALLS) as squads:
        queries = take_turns(squads, "call", 100_000, 15)
        launches = take_turns(squads, "launch", 2000, 40)
        check_nothing_lost(squads)
    times = queries.times()
    show("cuCtxGetDevice on the GPU", times, queries)
    if CUPTI in times:
        share = {
            name: (ns - times[BARE.name]) / (times[CUPTI] - times[BARE.name])
            for name, ns in times.items()
        }
        verdict("added to a recorded call", share[ALL_CALLS.name], " of CUPTI's", most=0.5)
        verdict("added to a counted query", share[RUN.name], " of CUPTI's", most=0.1)
    judge_run("An empty launch with four parameters", launches, "a launch", most=1.08)


def has_torchvision(group: str) -> bool:
    found = importlib.util.find_spec("torchvision")
    if not found:
        print(f"\n{group} is left out: it needs torch and torchvision")
    return bool(found)


def train_in_sittings(environment: dict[str, str]) -> Tally:
    tally = Tally()
    setups = [[BARE, RUN, *rivals, *[CONTROL] * (n < CONTROLS)] for n in range(TRAINING_SQUADS)]
    for _ in range(SITTINGS):
        with team(setups, TRAIN, environment) as squads:
            tally.play(squads, *TRAINING_TURNS)
            check_nothing_lost(squads)
    return tally


def training() -> None:
    if has_torchvision("training"):
        tally = train_in_sittings({})
        judge_run("A launch-bound ResNet-18 training step", tally, "a training step", most=1.05)


def training_peers() -> None:
    if not has_torchvision("peers"):
        return
    with team([[BARE, ALL_CALLS, HOST, SNAPSHOT, *peers()]], TRAIN) as [squad]:
        tally = take_turns([squad], *TRAINING_TURNS)
        size = bytes_per_call(squad[1])
        check_nothing_lost([squad[2:]])
    show("That step with more recorded, and under the peers", tally.times(), tally)
    verdict("a call of that training on disk, all recorded", size, " bytes", most=16)


def libraries() -> None:
    if not has_torchvision("libraries"):
        return
    tally = train_in_sittings({"SEARCH_AND_REDUCE": "1", "NCCL_SOCKET_IFNAME": "lo"})
    title = "The same with cudnn.benchmark=True, in a one-rank NCCL group"
    judge_run(title, tally, "such a step", most=1.05)


def check_all_timed(worker: Worker) -> dict[str, Any]:
    found = worker.read("profile")
    lost = found["unlinked"] + sum(x["dropped"] + x["untimed"] for x in found["processes"])
    if lost or not found["kernel_count"]:
        raise RuntimeError(f"{worker.name} lacks GPU times, so its time means nothing")
    return found


def profilers() -> list[Setup]:
    return [*under_nsys(), *TORCH_PROFILERS]


def files() -> None:
    if not has_torchvision("files"):
        return
    ours = [PROFILE, GPU_TIMES] if machine.cupti() else []
    with team([ours + profilers()], TRAIN, {"FIRST_STEPS": "1"}) as [squad]:
        for worker in squad:
            worker.ask("steps", FILE_STEPS)
            worker.dismiss()
        print(f"\nThe files of {FILE_STEPS} steps, and of the start")
        for worker in squad:
            print(f"  {worker.name:28}{worker.bytes_written():17,} bytes")


def profile() -> None:
    cupti = machine.cupti()
    if not cupti:
        print("\nprofile is left out: it needs CUPTI")
    if not cupti or not has_torchvision("profile"):
        return
    timing = Setup("CUPTI, kernel timing", environment=cupti | {"CUPTI_TOOL_KERNELS": "1"})
    tally, estimates = Tally(), []
    pairs = [[timing, PROFILE]] * (TRAINING_SQUADS + 1)
    with_peers = [*pairs[:5], [timing, PROFILE, BARE, GPU_TIMES, *profilers()]]
    for squads in [with_peers, *[pairs] * (SITTINGS - 1)]:
        with team(squads, TRAIN, {"TOOLS_APART": "1"}) as workers:
            tally.play(workers, *PROFILE_TURNS)
            check_nothing_lost(workers)
            found = side_by_side(check_all_timed, (squad[1] for squad in workers))
            estimates += [each["own_cost"] for each in found]
    times = tally.times()
    show("A launch-bound ResNet-18 step, with GPU times", times, tally, timing.name)
    ours, error = times[PROFILE.name], tally.errors()[PROFILE.name]
    verdict("profile over kernel timing", ours / times[timing.name], "x", most=1.05, error=error)
    for peer in profilers():
        verdict(f"profile over {peer.name}", ours / times[peer.name], "x", most=1)
    steps = 20 + PROFILE_TURNS[1] * (PROFILE_TURNS[2] + 1)
    least, most = (estimates[0][x] / steps for x in ("least_ns", "most_ns"))
    added = ours - times[BARE.name]
    print(f"  It adds {added:,.0f} ns to a step, and estimates {least:,.0f} to {most:,.0f}")


def heap() -> None:
    times = leaks.engine_times()
    show("The engine, from start to report", times)
    for peer, most in (("heaptrack", 1), ("valgrind", 0.2)):
        if peer in times:
            verdict(f"--host over {peer}", times[HOST.name] / times[peer], "x", most=most)
        else:
            print(f"  {peer} is not installed, so it is left out")


def sanitizer() -> None:
    if times := leaks.sanitizer_times():
        show("A program that leaks device memory, from start to report", times)
    else:
        print("\nsanitizer is left out: it needs nvcc and compute-sanitizer")


def under_sanitizer(program: list[str], job: str, count: int, seconds: int) -> float | str:
    """The time of one turn, or why there is none. It has that many seconds in all."""
    tool = machine.toolkit_program("compute-sanitizer")
    if not tool:
        return "is not installed"
    deadline = time.monotonic() + seconds
    setup = Setup("compute-sanitizer", [tool], {"FIRST_STEPS": "1"}, patience=seconds)
    try:
        with team([[setup]], program) as [[worker]]:
            for _ in ("to warm up", "to measure"):
                worker.patience = round(deadline - time.monotonic())
                ns = worker.ask(job, count)
            return ns
    except TimeoutError:
        return f"did not finish in {seconds} s"
    except RuntimeError as error:
        return f"failed: {error}"


def compare_waiting(title: str, program: list[str], job: str, count: int, seconds: int) -> None:
    with team([[BARE, SYNC, BLOCKING]] * 3, program) as squads:
        tally = take_turns(squads, job, count, 10)
        check_nothing_lost(squads)
    # Alone, since it would keep the device from the others for seconds at a time.
    checked = under_sanitizer(program, job, max(count // 5, 1), seconds)
    sanitized = {} if isinstance(checked, str) else {"compute-sanitizer": checked}
    show(title, tally.times() | sanitized, tally)
    if not sanitized:
        print(f"  compute-sanitizer {checked}")
    sys.stdout.flush()


def sync() -> None:
    compare_waiting("An empty launch, waited for", CALLS, "launch", 1000, 10)
    if has_torchvision("sync's training"):
        compare_waiting("A ResNet-18 step, with each launch waited for", TRAIN, "steps", 5, 45)


def parameters() -> None:
    cuobjdump, library = machine.cuobjdump(), machine.nvidia_library(params.LIBRARY)
    if not cuobjdump or not library:
        lacking = params.LIBRARY if cuobjdump else "cuobjdump (scripts/install-cuobjdump)"
        print(f"\nparams is left out: it needs {lacking}")
        return
    costs = params.costs(cuobjdump, library)
    ours, rival = costs[params.TABLE], costs[params.RES_USAGE]
    print(f"\nEvery kernel of {params.LIBRARY}")
    for name, cost in costs.items():
        times = f"{cost.seconds:8.2f} s {cost.cpu_seconds:8.2f} s of CPU"
        share = f"{cost.seconds / rival.seconds:8.2f}x -res-usage's time"
        print(f"  {name:28}{times} {cost.peak_mib:8,.0f} MiB {share}")
    verdict("as fast as -res-usage", rival.seconds / ours.seconds, "x", least=2)
    verdict("memory", ours.peak_mib / rival.peak_mib, " of -res-usage's", most=0.25)
    verdict("as fast as -elf", costs[params.ELF].seconds / ours.seconds, "x", least=50)


ANYWHERE: dict[str, Callable[[], None]] = {
    "stand-in": stand_in,
    "recorder": recorder,
    "reading": reading,
    "heap": heap,
    "params": parameters,
}
ON_A_GPU: dict[str, Callable[[], None]] = {
    "calls": calls,
    "training": training,
    "peers": training_peers,
    "libraries": libraries,
    "profile": profile,
    "files": files,
    "sanitizer": sanitizer,
    "sync": sync,
}


def main() -> int:
    groups = ANYWHERE | ON_A_GPU
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(groups))
    parser.add_argument(
        "--against", type=Path, metavar="CULENS", help="another build to run beside"
    )
    arguments = parser.parse_args()
    chosen = arguments.groups or list(groups)
    if arguments.against and not arguments.against.is_file():
        parser.error(f"no such program: {arguments.against}")
    if arguments.against:
        rivals.append(under_culens("the other build", culens=arguments.against.resolve()))
    if unknown := set(chosen) - set(groups):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    gpu = machine.gpu()
    print(f"{machine.processor()}; {gpu or 'no GPU'}")
    for name in chosen:
        if name in ON_A_GPU and not gpu:
            print(f"\n{name} is left out: it needs a GPU")
        else:
            start = time.monotonic()
            groups[name]()
            print(f"  ({name} took {time.monotonic() - start:.0f} s)")
        sys.stdout.flush()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
