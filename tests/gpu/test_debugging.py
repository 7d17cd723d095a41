"""A kernel that never ends, a crash under PyTorch, and an error injected beneath it."""

import os
import signal

import pytest
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import (
    TIMEOUT,
    children_of,
    eventually,
    leads_to,
    read_until,
    record,
    report,
    start,
)

pytestmark = pytest.mark.any_driver
ENDLESS, ENDINGS = WORKLOADS / "endless.cu", WORKLOADS / "pytorch_endings.py"


def leads_to_mark(stack, source, mark):
    return leads_to(stack, f"tests/gpu/workloads/{source.name}", mark)


def stuck_thread():
    """After the launch: on a busy device, to make the context also takes seconds."""
    for thread in report("out.culens")["threads"]:
        launched = any("kernel" in call for call in thread["last_calls"] + thread["in_flight"])
        if launched and thread["in_flight"] and thread["elapsed_ns"] > 2e9:
            return thread
    return None


@pytest.mark.parametrize("options", [[], ["--sync"]], ids=["default", "sync"])
def test_a_kernel_that_never_ends(options):
    process = start("run", "-o", "out.culens", *options, "--", build_with_nvcc(ENDLESS, "-g"))
    read_until(process.stdout, "launching\n")
    try:
        thread = eventually(stuck_thread)
    finally:
        os.kill(children_of(process)[0], signal.SIGKILL)
    errors = process.communicate(timeout=TIMEOUT)[1].decode()
    outermost = thread["in_flight"][0]
    launch = outermost if options else thread["last_calls"][-1]
    assert outermost["name"].startswith("cuLaunchKernel" if options else "cuCtxSynchronize")
    assert launch["kernel"] == "wait_for" and leads_to_mark(launch["stack"], ENDLESS, "endless")
    assert f"was in {outermost['name']} for " in errors
    print(errors)


def test_a_crash_in_python_names_the_line_of_the_last_launch():
    done, summary = record(*python(ENDINGS.stem, "torch"), "crash", status=-signal.SIGSEGV)
    (main,) = (x for x in summary["threads"] if x["tid"] == x["pid"])
    launch = [x for x in main["last_calls"] if "kernel" in x][-1]
    assert "elementwise" in launch["kernel"] and leads_to_mark(launch["stack"], ENDINGS, "last")
    assert "killed by SIGSEGV" in done.stderr
    print(done.stderr)


def test_pytorch_takes_an_injected_failure_for_a_real_one():
    options = ["--inject", "cuMemAlloc*:error=OUT_OF_MEMORY:when=4+"]
    done, summary = record(*python(ENDINGS.stem, "torch"), "recover", options=options)
    assert done.stdout.split() == ["kept", "2", "1024"] and not summary["findings"]
    injected = [x for x in report("--all", "out.culens")["findings"] if x.get("injected")]
    assert injected and all(leads_to_mark(x["stack"], ENDINGS, "refused") for x in injected)
    print(done.stderr)


def test_pytorch_gets_the_result_that_is_injected_into_each_library():
    specs = {
        "cudnn": ("cudnnCreate:error=INTERNAL_ERROR", "CUDNN_STATUS_INTERNAL_ERROR"),
        "cublas": ("cublasCreate:error=ALLOC_FAILED", "CUBLAS_STATUS_ALLOC_FAILED"),
        "nccl": ("ncclAllReduce:error=SYSTEM_ERROR", "ncclSystemError"),
    }
    options = [word for spec, _ in specs.values() for word in ("--inject", spec)]
    command = [*python(ENDINGS.stem, "torch"), "libraries"]
    done, _ = record(*command, options=options, env={"NCCL_SOCKET_IFNAME": "lo"})
    print(done.stdout, done.stderr)
    raised = [line for line in done.stdout.splitlines() if "Error(" in line]
    injected = [x for x in report("--all", "out.culens")["findings"] if x.get("injected")]
    for (library, (_, result)), error in zip(specs.items(), raised, strict=True):
        (finding,) = (x for x in injected if x["call"].startswith(library))
        assert result in error and leads_to_mark(finding["stack"], ENDINGS, library)
