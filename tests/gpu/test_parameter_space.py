"""Kernels' parameters on a real GPU: the driver's layouts, and frameworks that hit the limit."""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import pytest
from frameworks import WORKLOADS, build_with_nvcc, python
from harness import culens, leads_to, of_rule, record, run
from libraries import real_library

pytestmark = pytest.mark.any_driver
HOOK = ["--on-failure", "cat >> failures.jsonl"]


def by_the_driver(path):
    script = WORKLOADS / "driver_layouts.py"
    done = run(sys.executable, script, path, env={"CUDA_DISABLE_PTX_JIT": "1"})
    print(Counter(done.stderr.splitlines()))
    answer = json.loads(done.stdout)
    kernels = {(symbol, tuple(map(tuple, params))) for symbol, params in answer["kernels"]}
    return f"sm_{answer['sm']}", kernels


def by_culens(path, arch):
    kernels = json.loads(culens("params", "--json", "--arch", arch, path).stdout)["kernels"]
    compiled = [x for x in kernels if x["arch"].startswith("sm_")]
    for kernel in compiled:
        assert kernel["size"] == max((x["offset"] + x["size"] for x in kernel["params"]), default=0)
    return {(x["symbol"], tuple((p["offset"], p["size"]) for p in x["params"])) for x in compiled}


@pytest.mark.parametrize("soname", ["libcublas.so.13", "libcusparse.so.12", "libnccl.so.2"])
def test_every_layout_in_a_library_is_the_drivers(soname):
    arch, theirs = by_the_driver(real_library(soname))
    ours = by_culens(real_library(soname), arch)
    print(f"{soname}, {arch}: {len(theirs)} kernels by the driver, {len(ours)} by culens")
    assert len(theirs) > 50 and (sorted(ours - theirs), sorted(theirs - ours)) == ([], [])


def test_random_kernels_from_a_program_and_from_its_source():
    choose = random.Random(5)
    lines = ["template <int A, int N> struct alignas(A) Block { char bytes[N]; };", "int main() {}"]
    for number in range(60):
        blocks = [
            (1 << choose.randrange(8), choose.choice([1, 3, 24, 700, 3000])) for _ in "123456"
        ]
        types = [f"Block<{a}, {n}>" for a, n in blocks] + ["char", "short", "double", "int *"]
        lines.append(f"__global__ void k{number}({', '.join(choose.sample(types, 5))}) {{}}")
    source = Path("random.cu")
    source.write_text("\n".join(lines))
    program = build_with_nvcc(source)
    arch, theirs = by_the_driver(program)
    assert len(theirs) == 60 and by_culens(program, arch) == by_culens(source, arch) == theirs


def told():
    return [json.loads(x) for x in Path("failures.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("package", "call", "size"),
    [("cupy", "nvrtcCompileProgram", 40008), ("numba", "nvvmCompileProgram", 626 * 56)],
)
def test_a_framework_that_compiles_too_large_a_kernel(package, call, size):
    done, _ = record(*python("too_large", package), package, options=HOOK, status=1)
    print(done.stderr[-1500:])
    (finding,) = of_rule("param-overflow")
    assert (finding["call"], finding["bytes"]) == (call, size) and "radiate" in finding["message"]
    assert leads_to(finding["stack"], "tests/gpu/workloads/too_large.py", package)
    assert [(x["call"], x["kernels"][0]["size"]) for x in told()] == [(call, size)]


def test_a_program_whose_own_ptx_is_over_the_limit():
    program = build_with_nvcc(WORKLOADS / "padded.cu", "-g", arch="compute_80")
    done, summary = record(program, options=HOOK)
    print(done.stderr)
    assert done.stdout == run(program).stdout == "cudaErrorInvalidPtx\n"
    (finding,) = summary["findings"]
    assert finding["message"].startswith("padded has 32,769 bytes of parameters, 5 over")
    assert finding["library_stack"][-1]["function"] == "padded"
    assert leads_to(finding["stack"], "tests/gpu/workloads/padded.cu", "padded")
    assert told()[0]["kernels"] == finding["kernels"]
