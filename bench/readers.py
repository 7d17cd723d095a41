"""Whole runs of `culens report`."""

import contextlib
import re
import subprocess
import time
from pathlib import Path
from statistics import median

from .machine import CULENS

ROUNDS = 3


def seconds(recording: Path) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([CULENS, "report", recording], check=True, capture_output=True)
        return time.perf_counter() - start

    return median(once() for _ in range(ROUNDS))


def peak_mib(recording: Path) -> float:
    """Watched as it runs: the peak that wait4 tells is never below that of this process."""
    quiet, peak_kib = subprocess.DEVNULL, 0
    with subprocess.Popen([CULENS, "report", recording], stdout=quiet, stderr=quiet) as child:
        while child.poll() is None:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                if found := re.search(r"VmHWM:\s*(\d+)", status):
                    peak_kib = int(found[1])
            time.sleep(0.001)
    if child.returncode or not peak_kib:
        raise RuntimeError(f"report failed on {recording}, or the kernel does not tell its peak")
    return peak_kib / 1024
