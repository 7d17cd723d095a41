"""Prints each speed target beside what is measured. docs/performance.md has the method."""

import argparse
import importlib.util
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from . import leaks, machine
from .machine import BUILD, CULENS, STAND_IN
from .workers import Setup, Worker, take_turns, team, under_culens

CALLS = [str(BUILD / "bench/calls")]
TRAIN = [sys.executable, str(Path(__file__).with_name("train.py"))]
BARE, CONTROL = Setup("bare"), Setup("bare again (control)")
RUN, ALL_CALLS = under_culens("culens run"), under_culens("culens run --all-calls", "--all-calls")
HOST = under_culens("culens run --host", "--host")
SNAPSHOT = Setup("PyTorch's memory snapshot", environment={"RECORD_MEMORY_HISTORY": "1"})
CUPTI = "CUPTI, empty callback"
# One process differs from the next, so the setups that decide a target run several times over.
COPIES = 5

missed: list[str] = []
# Other builds, which run beside this one in the groups that train.
rivals: list[Setup] = []


def verdict(what: str, value: float, unit: str, *, most: float = 0, least: float = 0) -> None:
    met = value <= most if most else value >= least
    target = f"at most {most:g}" if most else f"at least {least:g}"
    print(f"  => {what}: {value:.3f}{unit} (target: {target}) {'met' if met else 'MISSED'}")
    if not met:
        missed.append(what)


def show(title: str, times: dict[str, float]) -> None:
    print(f"\n{title}")
    for name, ns in times.items():
        bare = times[BARE.name]
        print(f"  {name:28}{ns:17,.1f} ns {ns - bare:+17,.1f} ns {ns / bare:8.3f}x")


def peers() -> list[Setup]:
    found = []
    if cupti := machine.cupti():
        found.append(Setup(CUPTI, environment=cupti))
    if nsys := machine.nsys():
        options = ["-t", "cuda", "--sample=none", "--cpuctxsw=none", "-o", "{}"]
        found.append(Setup("nsys -t cuda", [nsys, "profile", *options]))
    if len(found) < 2:
        print("CUPTI or nsys was not found, so it is left out")
    return found


def bytes_per_call(worker: Worker) -> float:
    calls: int = sum(worker.finish()["calls"].values())
    return worker.output.stat().st_size / calls


def check_nothing_lost(workers: list[Worker]) -> None:
    for worker in workers:
        if worker.records:
            worker.finish()


def stand_in() -> None:
    with team([BARE, RUN, ALL_CALLS] * COPIES, CALLS, STAND_IN) as workers:
        times = take_turns(workers, "call", 200_000, 20)
        floor = take_turns(workers[:1], "floor", 200_000, 50)[BARE.name]
        check_nothing_lost(workers)
    show("cuCtxGetDevice on the stand-in driver", times | {"the floor": floor})
    verdict("a recorded call over the floor", times[ALL_CALLS.name] / floor, "x", most=1.6)


def recorder() -> None:
    count, rounds = 2_000_000, 9
    with team([ALL_CALLS], CALLS, STAND_IN) as workers:
        ns = take_turns(workers, "mix", count, rounds)[ALL_CALLS.name]
        size = bytes_per_call(workers[0])
        start = time.perf_counter()
        subprocess.run([CULENS, "report", workers[0].output], check=True, capture_output=True)
        seconds = time.perf_counter() - start
    print("\nPyTorch's mix of calls on the stand-in driver, all recorded, none dropped")
    verdict("the recorder on one core", 1e3 / ns, " million/s", least=3)
    verdict("a call on disk", size, " bytes", most=16)
    verdict("report", count * (rounds + 1) / seconds / 1e6, " million/s", least=5)


def calls() -> None:
    with team([BARE, CONTROL, RUN, ALL_CALLS] * COPIES + peers(), CALLS) as workers:
        cheap = take_turns(workers, "call", 100_000, 15)
        launches = take_turns(workers, "launch", 2000, 40)
        check_nothing_lost(workers)
    show("cuCtxGetDevice on the GPU", cheap)
    if CUPTI in cheap:
        share = {
            name: (ns - cheap[BARE.name]) / (cheap[CUPTI] - cheap[BARE.name])
            for name, ns in cheap.items()
        }
        verdict("added to a recorded call", share[ALL_CALLS.name], " of CUPTI's", most=0.5)
        verdict("added to a counted query", share[RUN.name], " of CUPTI's", most=0.1)
    show("An empty launch with four parameters", launches)
    verdict("a launch", launches[RUN.name] / launches[BARE.name], "x", most=1.08)


def has_torchvision(group: str) -> bool:
    found = importlib.util.find_spec("torchvision")
    if not found:
        print(f"\n{group} is left out: it needs torch and torchvision")
    return bool(found)


def training() -> None:
    if not has_torchvision("training"):
        return
    with team(
        [ALL_CALLS, HOST, SNAPSHOT] + [BARE, CONTROL, RUN, *rivals] * COPIES + peers(), TRAIN
    ) as workers:
        times = take_turns(workers, "steps", 5, 40)
        size = bytes_per_call(workers[0])
        check_nothing_lost(workers[1:])
    show("A launch-bound ResNet-18 training step", times)
    verdict("a training step", times[RUN.name] / times[BARE.name], "x", most=1.05)
    verdict("a call of that training on disk, all recorded", size, " bytes", most=16)


def libraries() -> None:
    if not has_torchvision("libraries"):
        return
    environment = {"SEARCH_AND_REDUCE": "1", "NCCL_SOCKET_IFNAME": "lo"}
    with team([BARE, CONTROL, RUN, *rivals] * COPIES, TRAIN, environment) as workers:
        times = take_turns(workers, "steps", 5, 40)
        check_nothing_lost(workers)
    show("The same with cudnn.benchmark=True, in a one-rank NCCL group", times)
    verdict("such a step", times[RUN.name] / times[BARE.name], "x", most=1.05)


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


ANYWHERE: dict[str, Callable[[], None]] = {"stand-in": stand_in, "recorder": recorder, "heap": heap}
ON_A_GPU: dict[str, Callable[[], None]] = {
    "calls": calls,
    "training": training,
    "libraries": libraries,
    "sanitizer": sanitizer,
}


def main() -> int:
    groups = ANYWHERE | ON_A_GPU
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(groups))
    parser.add_argument(
        "--against", type=Path, metavar="CULENS", help="another build to train under"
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
            groups[name]()
        sys.stdout.flush()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
