"""What this machine has: a build of culens, and perhaps a GPU and the peers."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CULENS_BUILD", ROOT / "build")).resolve()
CULENS = BUILD / "bin/culens"
STAND_IN = {"LD_LIBRARY_PATH": str(BUILD / "standin")}


def gpu() -> str | None:
    """The first GPU and its driver."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.splitlines()[0] if answer.returncode == 0 and answer.stdout else None


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(": ")[1] for line in lines if line.startswith("model name")), "?")


def _newest(patterns: list[tuple[str, str]]) -> str | None:
    found = (max(Path(folder).glob(pattern), default=None) for folder, pattern in patterns)
    return next((str(path) for path in found if path), None)


def libcupti() -> str | None:
    """Python's own comes first."""
    wheels = [(folder, "nvidia/*/lib/libcupti.so.*") for folder in sys.path]
    return _newest([*wheels, ("/usr/local/cuda", "**/libcupti.so.*")])


def cupti() -> dict[str, str] | None:
    """The environment that loads bench/cupti_tool.c."""
    library = libcupti()
    if not library:
        return None
    tool = BUILD / "bench/libcupti_tool.so"
    return {"CUDA_INJECTION64_PATH": str(tool), "CUPTI_TOOL_LIBRARY": library}


def _known_to_the_loader(soname: str) -> list[Path]:
    ldconfig = shutil.which("ldconfig") or shutil.which("ldconfig", path="/sbin:/usr/sbin")
    if not ldconfig:
        return []
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout
    return [Path(x) for x in re.findall(rf"^\s*{re.escape(soname)} .* => (.+)$", listing, re.M)]


@functools.cache
def nvidia_library(soname: str) -> Path | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    # Python's own comes first, since that is the one that its frameworks load.
    wheels = [x for folder in sys.path for x in Path(folder).glob(f"nvidia/*/lib/{soname}")]
    others = _known_to_the_loader(soname)
    others += [toolkit / folder / soname for folder in ("lib64", "lib", "nvvm/lib64")]
    return next((path.absolute() for path in wheels + others if path.is_file()), None)


def toolkit_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")


def cuobjdump() -> str | None:
    """The checkout's own comes first."""
    return shutil.which(f"{ROOT}/.cuobjdump/bin/cuobjdump") or toolkit_program("cuobjdump")


def nsys() -> str | None:
    bundled = [("/opt/nvidia", "nsight-compute/*/host/target-linux-x64/nsys")]
    return shutil.which("nsys") or _newest(bundled)
