"""Runs programs with GPU times: under the stand-in CUPTI, or with the real driver the real one."""

import json
import sys
from pathlib import Path

import pytest
from harness import BUILD, REAL_DRIVER, build, culens

from bench import machine

TIMED = BUILD / "tests/timed"
STAND_IN_CUPTI = BUILD / "standin/cupti/libcupti.so.13"
WITH_CUPTI = {"CULENS_CUPTI": str(machine.libcupti() if REAL_DRIVER else STAND_IN_CUPTI)}


def profile_of(*words):
    return json.loads(culens("profile", "--json", *words).stdout)


def profiled(*command, options=(), path="out.culens", env=None, **more):
    """Runs the command under `culens profile`. Returns the process, and the file's profile."""
    env = WITH_CUPTI | (env or {})
    done = culens("profile", "-o", path, *options, "--", *command, env=env, **more)
    return done, profile_of(path)


def nvidia_headers(header):
    """The folder that has it: of a package of pip's, or of the toolkit."""
    packages = [x for folder in sys.path for x in Path(folder).glob("nvidia/*/include")]
    folders = [*packages, Path("/usr/local/cuda/include")]
    return next((x for x in folders if (x / header).is_file()), None) or pytest.skip(
        f"{header} is not installed"
    )


def build_with_nvtx(body, functions=""):
    """A program around that body, in which RUN(n) launches a kernel of n blocks."""
    source = f"""
        #include <pthread.h>
        #include <nvtx3/nvToolsExt.h>
        static CUfunction kernel;
        #define RUN(n) OK(cuLaunchKernel(kernel, n, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))
        {functions}
        int main(void) {{
            start_cuda();
            kernel = load_function("empty");
            {body}
            OK(cuCtxSynchronize());
        }}"""
    headers = nvidia_headers("nvtx3/nvToolsExt.h")
    return build("ranges", source, "-g", f"-idirafter{headers}", "-lcuda", "-pthread")
