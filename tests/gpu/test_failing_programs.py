"""Real programs that fail are told why, and their twins and the healthy ones are told nothing."""

import fcntl
import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest
from failing_cases import CASES, WORKLOADS
from failing_checks import check_case, check_sample
from harness import BUILD, ROOT, environment
from rule_pages import SAMPLES

from bench.machine import nvidia_library, toolkit_program

pytestmark = pytest.mark.any_driver


def lacking(source):
    """What the program needs and this machine does not have."""
    imported = re.findall(r"^import (\w+)", source, re.M)
    missing = [name for name in imported if not importlib.util.find_spec(name)]
    if not imported and not toolkit_program("nvcc"):
        missing.append("nvcc")
    if "<cudnn.h>" in source and not nvidia_library("libcudnn.so.9"):
        missing.append("cuDNN 9")
    return missing


def row(subject, source, alone=False):
    missing = lacking(source)
    marks = [pytest.mark.skip(f"{missing[0]} is not installed")] if missing else []
    return pytest.param(subject, id=subject.name, marks=marks + [pytest.mark.alone] * alone)


def selected_names(session):
    items = [x for x in session.items if "recordings" in x.fixturenames]
    return [x.callspec.id for x in items if not x.get_closest_marker("skip")]


@pytest.fixture(scope="module")
def recordings(request, tmp_path_factory):
    """All the selected programs run side by side, once, whichever worker comes first."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    work, output = shared / "failing", shared / "failing/output"
    names = selected_names(request.session)
    names += [f"{name}-fixed" for name in names if name.startswith("page-")]
    with (shared / "failing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not work.exists():
            shutil.copytree(WORKLOADS, work)
            output.mkdir()
            (work / "bin").symlink_to(BUILD / "bin")
            path = os.pathsep.join([str(ROOT), *sys.path])
            env = environment({"PYTHONPATH": path, "OMP_NUM_THREADS": "1"})
            command = [sys.executable, ROOT / "tests/record_failures.py", output, *names]
            subprocess.run(command, cwd=work, env=env, check=True)
    return output


def show_output(folder, name):
    for log in (*folder.glob("build-*.txt"), *folder.glob(f"{name}.txt")):
        print(f"{log.name}:\n{log.read_text()[-4000:]}")


@pytest.mark.parametrize(
    "case", [row(x, (WORKLOADS / x.source).read_text(), x.alone) for x in CASES]
)
def test_case(case, recordings):
    show_output(recordings, case.name)
    check_case(case, recordings)


@pytest.mark.parametrize("sample", [row(x, x.source) for x in SAMPLES])
def test_the_sample_of_a_page(sample, recordings):
    show_output(recordings, sample.name)
    show_output(recordings, f"{sample.name}-fixed")
    check_sample(sample, recordings)
