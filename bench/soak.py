"""A long run within --max-size: python -m bench.soak [CALLS [MIB]]. It needs no GPU."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .machine import BUILD, CULENS, STAND_IN

MIB = 1 << 20
CALLS_FOR_A_LEAK = 1_000_000
# What may still be added once the first trimming is over, and be called flat.
FLAT = 2 * MIB


@dataclass(frozen=True)
class Reading:
    """In bytes. Memory is what is anonymous and resident: the rest is files and rings."""

    seconds: float
    disk: int
    recorder: int
    program: int


def _open_files(pid: int, folder: Path) -> dict[int, int]:
    links = Path(f"/proc/{pid}/fd").iterdir()
    found = (link.stat() for link in links if link.readlink().parent == folder)
    return {status.st_ino: status.st_size for status in found}


def _memory(pid: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    if not found:
        raise ProcessLookupError(pid)
    return int(found[1]) * 1024


def follow(culens: "subprocess.Popen[bytes]", folder: Path, pause: float) -> list[Reading]:
    """Until it ends. The disk is all that it has open in the folder, with a name or without."""
    pid, began, readings = culens.pid, time.monotonic(), []
    while culens.poll() is None:
        time.sleep(pause)
        try:
            program = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
            files = _open_files(pid, folder)
            reading = Reading(
                time.monotonic() - began, sum(files.values()), _memory(pid), _memory(program)
            )
            # Else one file has replaced another meanwhile, and the sum is of no one moment.
            if files.keys() == _open_files(pid, folder).keys():
                readings.append(reading)
        except (OSError, IndexError):
            continue
    return readings


def rise(readings: list[Reading], whose: str) -> int:
    """From the most in the second quarter of a run to the most after that."""
    values: list[int] = [getattr(reading, whose) for reading in readings]
    half = len(values) // 2
    return max(values[half:]) - max(values[half // 2 : half])


def soak(calls: int, mebibytes: int, folder: Path) -> bool:
    path = folder / "soak.culens"
    options = ["-o", str(path), f"--max-size={mebibytes}M", "--log-file=/dev/null"]
    program = [str(BUILD / "tests/marathon"), "leak-seldom", str(calls)]
    command = [str(CULENS), "run", *options, "--", *program]
    with subprocess.Popen(command, env=os.environ | STAND_IN) as culens:
        readings = follow(culens, folder, 0.02)
    summary = json.loads(subprocess.check_output([CULENS, "report", "--json", path]))
    leaks = [x["count"] for x in summary["findings"] if x["rule"] == "leak"]
    counted, disk = sum(summary["calls"].values()), max(x.disk for x in readings)
    print(f"{counted:,} calls in {readings[-1].seconds:.0f} s; {summary['dropped']} dropped")
    print(f"single calls are kept from {summary['recordings'][0]['calls_from_ns'] / 1e9:.0f} s on")
    print(f"disk: at most {disk / MIB:.2f} MiB; {path.stat().st_size / MIB:.2f} at the end")
    for whose in ("recorder", "program"):
        most = max(getattr(x, whose) for x in readings)
        print(f"{whose}: at most {most / MIB:.2f} MiB; {rise(readings, whose) >> 10} KiB of rise")
    print(f"leaks: {leaks}, of {calls // CALLS_FOR_A_LEAK:,} blocks lost")
    return (
        disk <= mebibytes * MIB
        and counted >= calls
        and not summary["dropped"]
        and leaks == [calls // CALLS_FOR_A_LEAK]
        and max(rise(readings, "recorder"), rise(readings, "program")) <= FLAT
    )


def main(calls: int = 1_000_000_000, mebibytes: int = 256) -> int:
    with tempfile.TemporaryDirectory() as folder:
        held = soak(calls, mebibytes, Path(folder).resolve())
    print("All of it holds." if held else "It does NOT hold.")
    return not held


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
