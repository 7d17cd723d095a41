"""Finds NVIDIA's real libraries. Their descriptor calls and their logs work without a GPU."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, REAL_DRIVER, build

from bench.machine import nvidia_library

CONVOLUTIONS = BUILD / "tests/convolutions"


def real_library(soname):
    """Its path. Skips the test if there is none."""
    return nvidia_library(soname) or pytest.skip(
        f"no {soname} from pip, ldconfig or the CUDA toolkit"
    )


def real_cudnn():
    return real_library("libcudnn.so.9")


def environment_for_cudnn():
    """For a program linked to libcudnn.so.9: the cuDNN that goes with the driver under test."""
    if not REAL_DRIVER:
        return {"LD_LIBRARY_PATH": f"{BUILD}/standin:{BUILD}/standin/cudnn"}
    folders = [str(real_cudnn().parent), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def environment_for_real_cudnn():
    """Likewise, but always with the real one."""
    if REAL_DRIVER:
        return environment_for_cudnn()
    return {"LD_LIBRARY_PATH": f"{BUILD}/standin:{real_cudnn().parent}"}


def build_versioned(soname, source):
    """A library whose symbols have its name for their version, as NVIDIA's do."""
    Path("versions").write_text(f"{soname} {{ global: cu*; }};")
    return build(soname, source, "-Wl,--version-script=versions")


def comparable(text):
    """One of cuDNN's logs, less the arguments of calls and what differs between runs."""
    text = re.sub(r"^i!     .*\n", "", text, flags=re.M)
    return re.sub(r"Time: .*|(Process|Thread)=\d+|\(v\d+ \d+\)", "", text)


def all_that_was_written(done):
    """Standard output, standard error without culens's own lines, and each *.log."""
    texts = [done.stdout, re.sub(r"^(culens: |    ).*\n", "", done.stderr, flags=re.M)]
    for path in Path().glob("*.log"):
        texts += [re.sub(r"\d+", "N", path.name), path.read_text()]
        path.unlink()
    return [comparable(text) for text in texts]


def cudnn_variables(settings):
    return {f"CUDNN_{k}_DBG": v for k, v in (pair.split("=") for pair in settings.split())}
