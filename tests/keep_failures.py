"""The work of scripts/keep-failures."""

import argparse
import io
import re
import struct
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from failing_cases import CASES
from failing_checks import ARCHIVES, report_for_page, unpack_fixtures, was_recorded
from harness import report
from rule_pages import PAGES, SAMPLES

MOST_BYTES = 5_000_000
# Where the system's files are on any machine, and where record-failures and nvcc work.
NEUTRAL = re.compile(r"/(usr|lib|lib64|bin|dev|proc|sys|tmp/culens-\w+)/|/tmp/tmpxft_")


def decompressed(recording: Path) -> bytes:
    """The contents of all its chunks: see docs/recording-format.md."""
    data, frames = recording.read_bytes(), b""
    (at,) = struct.unpack_from("<I", data, 12)
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames += data[at + 24 : at + 24 + size]
        at += 24 + size
    return subprocess.run(["zstd", "-dc"], input=frames, capture_output=True, check=True).stdout


def private_details(recording: Path) -> set[str]:
    text = decompressed(recording).decode("latin-1")
    paths = re.findall(r"(?<![\w./+-])(?:/[\w.+-]{2,}){2,}", text)
    hosts = {run["host"] for run in report(recording)["recordings"]} - {"gpu-host"}
    return hosts | {path for path in paths if not NEUTRAL.match(path)}


def packed(paths: list[Path]) -> bytes:
    """With no owners or times."""
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:xz") as archive:
        for path in paths:
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))
    return contents.getvalue()


def keep(folder: Path, archive: Path, kept: set[str]) -> None:
    names = [case.name for case in CASES]
    names += [sample.name + ending for sample in SAMPLES for ending in ("", "-fixed")]
    new = [folder / f"{name}.culens" for name in sorted(names) if f"{name}.culens" not in kept]
    if not new:
        sys.exit("keep-failures: every case has a fixture already")
    if missing := [path.name for path in new if not path.exists()]:
        sys.exit(f"keep-failures: {folder} lacks {', '.join(missing)}")
    for path in new:
        if details := sorted(private_details(path)):
            sys.exit(f"keep-failures: {path} names {', '.join(details[:5])}")
    new += [path.with_suffix(".json") for path in new if path.with_suffix(".json").exists()]
    contents = packed(new)
    size = len(contents) + sum(path.stat().st_size for path in ARCHIVES.glob("*"))
    if size > MOST_BYTES:
        sys.exit(f"keep-failures: that would make {size:,} bytes, and the most is {MOST_BYTES:,}")
    ARCHIVES.mkdir(exist_ok=True)
    archive.write_bytes(contents)
    print(f"{archive} has {len(new)} files, which makes {size:,} bytes in all")


def write_reports(folder: Path) -> None:
    for page in PAGES:
        text = page.read_text()
        for sample in SAMPLES:
            command = f"$ {sample.command}\n"
            if command in text and was_recorded(sample, folder):
                shown = command + report_for_page(sample, folder)
                text = text.replace(command + sample.report, shown)
            elif command in text:
                print(f"keep-failures: {sample.name} is not recorded as it is now", file=sys.stderr)
        page.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="keep-failures")
    parser.add_argument("--pages", action="store_true", help="only write the reports of docs/rules")
    parser.add_argument("folder", type=Path, nargs="?", help="what record-failures made")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder.is_dir() if folder else arguments.pages):
        parser.error("it takes a folder that record-failures made")
    with tempfile.TemporaryDirectory() as name:
        kept = unpack_fixtures(Path(name))
        if not arguments.pages:
            archive = ARCHIVES / f"{len(list(ARCHIVES.glob('*'))) + 1:02}.tar.xz"
            keep(folder, archive, {path.name for path in kept.iterdir()})
            unpack_fixtures(kept)
        write_reports(folder if folder and arguments.pages else kept)


if __name__ == "__main__":
    main()
