"""fork-after-init"""

import sys

import pytest
from harness import build, leads_to, marked, record, report
from runtimes import PROGRAM, build_program

RULE = "fork-after-init"
FORK, INIT, USE = (marked(PROGRAM, mark)[0] for mark in ("fork", "init", "use"))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("static"), static=True)


def findings(*command, **options):
    """With the notes, but for those on what is left at exit."""
    record(*command, **options)
    return [x for x in report("--all", "out.culens")["findings"] if x["rule"] != "leak"]


def related(finding):
    return {x["role"]: x["stack"] for x in finding["related"]}


@pytest.mark.any_driver
@pytest.mark.parametrize("scenario", ["fork-use", "fork-grandchild", "fork-release-use"])
def test_a_childs_use_is_one_error_that_names_the_fork_and_the_start(shared, scenario):
    (finding,) = findings(shared, scenario, 1)
    assert (finding["rule"], finding["severity"], finding["followers"]) == (RULE, "error", 3)
    assert finding["message"] == (
        f"a child forked at runtime.c:{FORK} cannot use CUDA, which the parent had initialised at "
        f"runtime.c:{INIT}: cudaMalloc at runtime.c:{USE} failed with CUDA_ERROR_NOT_INITIALIZED"
    )
    assert leads_to(finding["stack"], PROGRAM, "fork")
    assert leads_to(related(finding)["init"], PROGRAM, "init")
    assert leads_to(related(finding)["use"], PROGRAM, "use")
    assert finding["figures"]["parent_pid"] not in finding["pids"]


@pytest.mark.any_driver
def test_the_children_of_one_fork_are_one_finding(shared):
    (finding,) = findings(shared, "fork-use", 4)
    assert (finding["count"], len(finding["pids"]), finding["followers"]) == (4, 4, 12)
    assert finding["message"].startswith("4 children forked at")


@pytest.mark.any_driver
@pytest.mark.parametrize("scenario", ["fork-idle", "fork-exec", "fork-first", "fork-atexit"])
def test_a_child_that_needs_nothing_of_its_parents_is_healthy(shared, scenario):
    assert not findings(shared, scenario, 2)


def test_a_child_that_leaves_cuda_alone_is_not_recorded(shared):
    assert len(record(shared, "fork-idle", 3)[1]["processes"]) == 1


@pytest.mark.any_driver
@pytest.mark.parametrize(
    ("scenario", "call"), [("fork-release", "cudaFree"), ("fork-probe", "cuCtxGetCurrent")]
)
def test_a_child_that_only_frees_or_asks_gets_a_note(shared, scenario, call):
    (finding,) = findings(shared, scenario, 1)
    assert (finding["rule"], finding["severity"]) == (RULE, "note")
    assert f": {call} at" in finding["message"]


def test_a_child_that_the_runtime_refuses_by_itself_is_seen_only_if_that_is_shared(shared, static):
    (finding,) = findings(shared, "fork-device", 1)
    assert (finding["severity"], finding["result"]) == ("error", "cudaErrorInitializationError")
    (finding,) = findings(static, "fork-device", 1)
    assert (finding["severity"], finding["result"]) == ("note", None)


@pytest.mark.any_driver
def test_a_static_runtime_is_seen_to_fail_where_it_asks_the_driver(static):
    (finding,) = findings(static, "fork-use", 1)
    assert finding["severity"] == "error" and f"cudaMalloc at runtime.c:{USE}" in finding["message"]


@pytest.mark.any_driver
def test_with_a_static_runtime_the_fork_is_a_note(static):
    (finding,) = findings(static, "fork-idle", 3)
    assert (finding["rule"], finding["severity"], finding["count"]) == (RULE, "note", 3)
    assert f"forked at runtime.c:{FORK}" in finding["message"] and "static" in finding["message"]
    assert leads_to(related(finding)["init"], PROGRAM, "init")
    assert not findings(static, "fork-first", 2)


PYTHON = """import ctypes, multiprocessing, subprocess, sys
driver = ctypes.CDLL("libcuda.so.1")
def work():
    sys.exit(driver.cuInit(0))
if __name__ == "__main__":
    driver.cuInit(0)
    subprocess.run("true", preexec_fn=int)
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
"""


@pytest.mark.any_driver
def test_a_worker_of_multiprocessing_is_told_to_spawn(tmp_path):
    (tmp_path / "train.py").write_text(PYTHON)
    (finding,) = findings(sys.executable, "train.py", "fork")
    assert finding["message"] == (
        "a child forked at train.py:9 cannot use CUDA, which the parent had initialised at "
        "train.py:6: cuInit at train.py:4 failed with CUDA_ERROR_NOT_INITIALIZED"
    )
    assert "spawn" in finding["advice"]
    assert not findings(sys.executable, "train.py", "spawn")
    assert not findings(sys.executable, "train.py", "forkserver")


TORCH = """#include <pthread.h>
#include <stdbool.h>
#define IS_BAD _ZN5torch5utils21is_device_in_bad_forkEN3c1010DeviceTypeE
static bool forked;
static void mark(void) { forked = true; }
bool IS_BAD(char type) { return type == 1 && forked; }
int is_in_bad_fork(void) { return IS_BAD(1); }
void start(void) { OK(cuInit(0)); pthread_atfork(NULL, NULL, mark); }
"""
TORCH_CUDA = """import ctypes
library = ctypes.PyDLL("./libtorch_python.so")
def is_available():
    library.start()
def manual_seed():
    return library.is_in_bad_fork()
def _lazy_init():
    return library.is_in_bad_fork()
"""
TORCH_USER = """import os, sys
import torch.cuda
torch.cuda.is_available()
if not os.fork():
    print(getattr(torch.cuda, sys.argv[1])(), flush=True)
    os._exit(0)
os.wait()
"""


def test_pytorchs_refusal_is_seen_though_no_call_is_made(tmp_path):
    build("libtorch_python.so", TORCH, "-lcuda")
    (tmp_path / "site-packages/torch").mkdir(parents=True)
    (tmp_path / "site-packages/torch/cuda.py").write_text(TORCH_CUDA)
    (tmp_path / "train.py").write_text(TORCH_USER)
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    (finding,) = findings(sys.executable, "train.py", "_lazy_init", env=env)
    assert finding["severity"] == "error" and finding["message"] == (
        "a child forked at train.py:4 cannot use CUDA, which the parent had initialised at "
        "train.py:3: PyTorch refused it at train.py:5"
    )
    assert "PYTORCH_NVML_BASED_CUDA_CHECK" in finding["advice"]
    done, found = record(sys.executable, "train.py", "manual_seed", env=env)
    assert done.stdout == "1\n" and not found["findings"] and len(found["processes"]) == 1


def test_a_static_runtime_in_python_is_no_reason_to_note_a_subprocess(static, tmp_path):
    build("libstatic.so", "", static.with_name("runtime.o"), "-lcuda")
    script = """import ctypes, os, subprocess
ctypes.CDLL("./libstatic.so").cudaSetDevice(0)
subprocess.run("true", preexec_fn=int)
os.fork() or os._exit(0)
os.fork() or os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0))
os.wait(), os.wait()
"""
    (tmp_path / "train.py").write_text(script)
    found = findings(sys.executable, "train.py")
    assert [(x["severity"], x["stack"][0]["line"]) for x in found] == [("error", 5), ("note", 4)]
