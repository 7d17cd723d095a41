"""Finds the real cuDNN. Its descriptor calls and its log work without a GPU."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, REAL_DRIVER

SONAME = "libcudnn.so.9"


def _known_to_the_loader():
    ldconfig = shutil.which("ldconfig") or shutil.which("ldconfig", path="/sbin:/usr/sbin")
    if not ldconfig:
        return []
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout
    return [Path(x) for x in re.findall(rf"^\s*{re.escape(SONAME)} .* => (.+)$", listing, re.M)]


@functools.cache
def _installed():
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    # Python's own comes first, since that is the one that its frameworks load.
    wheels = [Path(folder, "nvidia/cudnn/lib", SONAME) for folder in sys.path]
    others = [*_known_to_the_loader(), toolkit / "lib64" / SONAME, toolkit / "lib" / SONAME]
    return next((path.absolute() for path in wheels + others if path.is_file()), None)


def real_cudnn():
    """The path of NVIDIA's libcudnn.so.9. Skips the test if there is none."""
    return _installed() or pytest.skip(f"no {SONAME} from pip, ldconfig or the CUDA toolkit")


def environment_for_cudnn():
    """For a program linked to libcudnn.so.9: the cuDNN that goes with the driver under test."""
    if not REAL_DRIVER:
        return {"LD_LIBRARY_PATH": f"{BUILD}/standin:{BUILD}/standin/cudnn"}
    folders = [str(real_cudnn().parent), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
