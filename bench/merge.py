"""How reading a job's recordings scales with their number: python -m bench.merge [RECORDING]

Without an argument it records 1,024 ranks on the stand-in. With one, it reads links to that.
"""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from .machine import BUILD, CULENS

COUNTS = (64, 256, 1024)
DESCRIPTORS = 32
ROUNDS = 3
COMMANDS = {
    "report": ["report"],
    "memory": ["memory"],
    "profile": ["profile"],
    "export": ["export", "--format", "perfetto", "-o", "/dev/null"],
}


def _record(folder: Path, rank: int) -> Path:
    path = folder / f"{rank}.culens"
    environment = {
        "LD_LIBRARY_PATH": f"{BUILD}/standin:{BUILD}/standin/nccl",
        "PMI_RANK": str(rank),
        "PMI_SIZE": str(COUNTS[-1]),
    }
    command = [str(CULENS), "run", "-o", "%q{PMI_RANK}.culens", "--"]
    command += [str(BUILD / "tests/ranks"), "start", "leak=1000"]
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, check=True
    )
    return path


def _limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


def _measure(words: list[str]) -> tuple[float, float, int]:
    """Processor seconds, peak MiB and lines of output."""
    with subprocess.Popen(
        [str(CULENS), *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=_limit_descriptors,
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output.decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.count(b"\n")


def _folder_of(root: Path, paths: list[Path]) -> str:
    folder = root / f"of{len(paths)}"
    folder.mkdir()
    for number, path in enumerate(paths):
        (folder / f"{number}.culens").symlink_to(path)
    return str(folder)


def main() -> None:
    with TemporaryDirectory() as name, ThreadPoolExecutor(4) as pool:
        root = Path(name)
        if sys.argv[1:]:
            paths = [Path(sys.argv[1]).resolve()] * COUNTS[-1]
        else:
            paths = list(pool.map(lambda rank: _record(root, rank), range(COUNTS[-1])))
        folders = [_folder_of(root, paths[:count]) for count in COUNTS]
        print("| Command | Files | Seconds | Time a file, against the first | Peak MiB | Lines |")
        print("|---|---|---|---|---|---|")
        for command, words in COMMANDS.items():
            first = 0.0
            for count, folder in zip(COUNTS, folders, strict=True):
                seconds, peak, lines = min(_measure([*words, folder]) for _ in range(ROUNDS))
                first = first or seconds / count
                ratio = seconds / count / first
                print(
                    f"| {command} | {count} | {seconds:.2f} | {ratio:.2f}x | {peak:.0f} | {lines} |"
                )


if __name__ == "__main__":
    main()
