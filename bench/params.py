"""Whole runs of `culens params` beside cuobjdump, on a real library."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .machine import CULENS

LIBRARY = "libcusparse.so.12"
ROUNDS = 7
TABLE, JSON, ALL_CORES = "culens params -j1", "the same with --json", "the table, on all cores"
RES_USAGE, ELF = "cuobjdump -res-usage", "cuobjdump -elf"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def _cost(command: list[str]) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def costs(cuobjdump: str, library: Path) -> dict[str, Cost]:
    """Each prints every kernel. The first round only warms the caches."""
    params = [str(CULENS), "params", "--top=0", str(library)]
    commands = {
        TABLE: [*params, "-j1"],
        JSON: [*params, "-j1", "--json"],
        ALL_CORES: params,
        RES_USAGE: [cuobjdump, "-res-usage", str(library)],
    }
    rounds = [{name: _cost(x) for name, x in commands.items()} for _ in range(ROUNDS + 1)][1:]
    medians = {
        name: Cost(*map(median, zip(*(each[name] for each in rounds), strict=True)))
        for name in commands
    }
    return medians | {ELF: _cost([cuobjdump, "-elf", str(library)])}
