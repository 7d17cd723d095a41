"""The work of scripts/keep-failures."""

import argparse
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from failing_cases import CASES
from failing_checks import report_for_page
from harness import FIXTURES, report
from rule_pages import PAGES, SAMPLES

KEPT = FIXTURES / "v1/failures"
MOST_BYTES = 5_000_000
# Where the system's files are on any machine, and where record-failures works.
NEUTRAL = re.compile(r"/(usr|lib|lib64|bin|dev|proc|sys|tmp/culens-\w+)(/|$)")


def unpacked(recording: Path) -> bytes:
    """The contents of all its chunks: see docs/recording-format.md."""
    data, frames = recording.read_bytes(), b""
    (at,) = struct.unpack_from("<I", data, 12)
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames += data[at + 24 : at + 24 + size]
        at += 24 + size
    return subprocess.run(["zstd", "-dc"], input=frames, capture_output=True, check=True).stdout


def private_details(recording: Path) -> set[str]:
    text = unpacked(recording).decode("latin-1")
    paths = re.findall(r"(?<![\w./+-])(?:/[\w.+-]{2,}){2,}", text)
    hosts = {run["host"] for run in report(recording)["recordings"]} - {"gpu-host"}
    return hosts | {path for path in paths if not NEUTRAL.match(path)}


def keep(folder: Path) -> None:
    names = [case.name for case in CASES]
    names += [sample.name + ending for sample in SAMPLES for ending in ("", "-fixed")]
    new = [folder / f"{name}.culens" for name in names if not (KEPT / f"{name}.culens").exists()]
    if missing := [path.name for path in new if not path.exists()]:
        sys.exit(f"keep-failures: {folder} lacks {', '.join(missing)}")
    for path in new:
        if details := sorted(private_details(path)):
            sys.exit(f"keep-failures: {path} names {', '.join(details[:5])}")
    new += [path.with_suffix(".json") for path in new if path.with_suffix(".json").exists()]
    size = sum(path.stat().st_size for path in [*new, *KEPT.glob("*")])
    if size > MOST_BYTES:
        sys.exit(f"keep-failures: that would make {size:,} bytes, and the most is {MOST_BYTES:,}")
    KEPT.mkdir(exist_ok=True)
    for path in new:
        shutil.copyfile(path, KEPT / path.name)
    print(f"Added {len(new)} files, which makes {size:,} bytes")


def write_reports(folder: Path) -> None:
    for page in PAGES:
        text = page.read_text()
        for sample in SAMPLES:
            if (command := f"$ {sample.command}\n") in text:
                shown = command + report_for_page(sample, folder)
                text = text.replace(command + sample.report, shown)
        page.write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="keep-failures")
    parser.add_argument("--pages", action="store_true", help="only write the reports of docs/rules")
    parser.add_argument("folder", type=Path, nargs="?", default=KEPT)
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    if not arguments.pages:
        keep(arguments.folder)
    write_reports(arguments.folder if arguments.pages else KEPT)
