"""Whole runs of culens beside other leak checkers, each up to its report."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .machine import BUILD, CULENS, STAND_IN, toolkit_program

OPERATORS = 500_000
ROUNDS = 3


def _median_ns(
    prefixes: dict[str, list[str]], command: list[str], folder: str, environment: dict[str, str]
) -> dict[str, float]:
    times: dict[str, list[int]] = {name: [] for name in prefixes}
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            start = time.perf_counter_ns()
            subprocess.run(
                [*prefix, *command],
                cwd=folder,
                env=os.environ | environment,
                capture_output=True,
                check=True,
            )
            times[name].append(time.perf_counter_ns() - start)
    return {name: median(each) for name, each in times.items()}


def _culens(*options: str) -> list[str]:
    """It fails if anything was dropped, which would make its time mean nothing."""
    return [str(CULENS), "run", "-o", "out.culens", "--fail-on=bad-free", *options, "--"]


def engine_times() -> dict[str, float]:
    peers = {"heaptrack": ["heaptrack"], "valgrind": ["valgrind", "--leak-check=full"]}
    prefixes = {"bare": [], "culens run --host": _culens("--host")}
    prefixes |= {name: prefix for name, prefix in peers.items() if shutil.which(name)}
    engine = [str(BUILD / "tests/engine"), "sync", "profile", str(OPERATORS)]
    with TemporaryDirectory() as folder:
        return _median_ns(prefixes, engine, folder, STAND_IN)


def sanitizer_times() -> dict[str, float]:
    nvcc, sanitizer = toolkit_program("nvcc"), toolkit_program("compute-sanitizer")
    if not nvcc or not sanitizer:
        return {}
    source = Path(__file__).resolve().parent.parent / "tests/gpu/workloads/leaks.cu"
    prefixes = {
        "bare": [],
        "culens run --leaks=all": _culens("--leaks=all"),
        "compute-sanitizer": [sanitizer, "--leak-check", "full"],
    }
    with TemporaryDirectory() as folder:
        build = [nvcc, "-g", "-arch=native", "-lcuda", str(source), "-o", "leaks"]
        subprocess.run(build, cwd=folder, check=True)
        return _median_ns(prefixes, ["./leaks", "buffers", "200"], folder, {})
