"""Commands for the workloads. Each skips the test if what it needs is not installed."""

import importlib.util
import sys
from pathlib import Path

import pytest
from harness import run

from bench.machine import toolkit_program

WORKLOADS = Path(__file__).parent / "workloads"


def python(workload, package):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    return [sys.executable, WORKLOADS / f"{workload}.py"]


def build_with_nvcc(source, *flags, arch="native"):
    nvcc = toolkit_program("nvcc")
    if not nvcc:
        pytest.skip("nvcc is not installed")
    runpath = f"-Xlinker=-rpath={Path(nvcc).resolve().parent.parent}/lib64"
    run(nvcc, f"-arch={arch}", *flags, runpath, source, "-o", source.stem)
    return f"./{source.stem}"
