"""The stand-in cuDNN and the program that runs on it, bare, and against the real cuDNN."""

import re
from pathlib import Path

import pytest
from harness import BUILD, MIB, REAL_DRIVER, ROOT, build, run
from libraries import CONVOLUTIONS, all_that_was_written, cudnn_variables

TOOLKIT = Path("/usr/local/cuda")
HEADER = ROOT / "standin/cudnn/cudnn_api.h"
LIBRARY = BUILD / "standin/cudnn/libcudnn.so.9"
STAND_INS = {"LD_LIBRARY_PATH": f"{BUILD}/standin:{LIBRARY.parent}"}
REAL_CUDNN = {"LD_LIBRARY_PATH": f"{BUILD}/standin:{TOOLKIT}/lib64"}
PASSES = ["forward", "data", "filter", "fused"]

RESULTS = {
    "clobber": "2 1\n",
    "overlap": "2 1\n",
    "rewritten-partly": "2 1\n",
    "other-kernel": "2 2\n",
    "threads": "2 1\n",
    "beta-zero": "1 2\n",
    "own-buffer": "1 1\n",
    "memset": "1 1\n",
    "two-halves": "1 1\n",
    "set-tensor": "1 1\n",
    "kernel": "1 1\n",
    "copy": "1 1\n" * 3,
    "adjacent": "1 1\n" * 2,
    "freed": "same address\n",
}


def convolutions(*words, env=None):
    return run(CONVOLUTIONS, *words, env=STAND_INS | (env or {}))


def on_stand_ins(source):
    prelude = '#include "tests/programs/convolutions.h"\n#include "base/clock.h"\n'
    program = build("program", prelude + source, "-l:libcuda.so.1", LIBRARY)
    return run(program, env=STAND_INS).stdout


def needs(path):
    missing = REAL_DRIVER or not (TOOLKIT / path).exists()
    return pytest.mark.skipif(missing, reason="the real cuDNN 9 is not installed")


@pytest.mark.parametrize("scenario", RESULTS)
def test_results_in_each_pass_and_type(scenario):
    for direction in PASSES:
        for kind in ("float", "half", "double"):
            assert convolutions(scenario, direction, kind).stdout == RESULTS[scenario]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("clobber-z", "2 1"),
        ("strided forward", "2 2 5"),
        ("strided data half", "2 2 5"),
        ("stream", "wrong in 2097152 of 2097152"),
        ("plans", "4 1"),
        ("plans-beta-zero", "1 1"),
        ("plans-rewritten", "1 1"),
        ("one-plan-repeated", "4"),
        ("plans-accumulate", "3"),
        ("leak-handles 5", "5"),
        ("leak-descriptors 5", "5"),
        ("tidy 5", "5"),
        ("log-queue 10", "40 messages"),
        ("bad-calls 3", "3 failed"),
    ],
)
def test_other_scenarios(command, output):
    assert convolutions(*command.split()).stdout == output + "\n"


def test_search_on_a_full_device():
    results, free = convolutions("full").stdout.splitlines()
    before, after = map(int, free.split()[1:])
    assert results == "2 1" and before == after < 2 * MIB


def test_work_waits_its_turn_in_a_stream():
    source = """
    static _Atomic int released;
    static void hold(void *unused) { while (!released) clock_sleep(MILLISECOND); }
    int main(void) {
        cudnnTensorDescriptor_t shape; cudnnHandle_t handle; CUstream stream; CUdeviceptr a, b;
        float seven = 7, two = 2, before, after;
        start_cuda();
        OK(cuMemAlloc_v2(&a, 4)); OK(cuMemAlloc_v2(&b, 4)); OK(cuMemsetD8_v2(b, 0, 4));
        OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        CHECK(cudnnCreate(&handle)); CHECK(cudnnSetStream(handle, stream));
        CHECK(cudnnCreateTensorDescriptor(&shape));
        CHECK(cudnnSetTensor4dDescriptor(shape, 0, 0, 1, 1, 1, 1));
        OK(cuLaunchHostFunc(stream, hold, NULL));
        OK(cuMemsetD8Async(a, 0, 4, stream));
        CHECK(cudnnSetTensor(handle, shape, (void *)a, &seven));
        OK(cuMemcpyDtoDAsync_v2(b, a, 4, stream));
        CHECK(cudnnScaleTensor(handle, shape, (void *)b, &two));
        CHECK(cudnnAddTensor(handle, &two, shape, (void *)a, &two, shape, (void *)b));
        OK(cuMemcpyDtoH_v2(&before, b, 4));
        released = 1;
        OK(cuMemcpyDtoHAsync_v2(&after, b, 4, stream));
        printf("%g %g", before, after);
    }"""
    assert on_stand_ins(source) == "0 42"


@pytest.mark.parametrize(("mode", "first"), [("CROSS_CORRELATION", 201), ("CONVOLUTION", 120)])
def test_backward_passes_are_the_adjoints_of_the_forward_one(mode, first):
    """So <y, conv(x, w)> = <x, data(w, y)> = <w, filter(x, y)>, whatever the settings."""
    source = """
    static double *ramp(int count) {
        CUdeviceptr made; OK(cuMemAlloc_v2(&made, count * 8));
        for (int i = 0; i < count; i++) ((double *)made)[i] = i % 11;
        return (double *)made;
    }
    static double dot(double *a, double *b, int n) { return n ? *a * *b + dot(a+1, b+1, n-1) : 0; }
    int main(void) {
        cudnnTensorDescriptor_t xd, yd; cudnnFilterDescriptor_t wd; cudnnHandle_t h;
        cudnnConvolutionDescriptor_t cd; double one = 1, zero = 0; int n, k, p, q;
        start_cuda(); CHECK(cudnnCreate(&h));
        cudnnCreateTensorDescriptor(&xd); cudnnCreateTensorDescriptor(&yd);
        cudnnCreateFilterDescriptor(&wd); cudnnCreateConvolutionDescriptor(&cd);
        CHECK(cudnnSetTensor4dDescriptor(xd, CUDNN_TENSOR_NHWC, 1, 2, 4, 5, 6));
        CHECK(cudnnSetFilter4dDescriptor(wd, 1, CUDNN_TENSOR_NCHW, 6, 2, 3, 2));
        CHECK(cudnnSetConvolution2dDescriptor(cd, 1, 0, 2, 1, 1, 2, CUDNN_MODE, 1));
        CHECK(cudnnSetConvolutionGroupCount(cd, 2));
        CHECK(cudnnGetConvolution2dForwardOutputDim(cd, xd, wd, &n, &k, &p, &q));
        CHECK(cudnnSetTensor4dDescriptor(yd, CUDNN_TENSOR_NCHW, 1, n, k, p, q));
        double *x = ramp(240), *w = ramp(72), *y = ramp(144), *out = ramp(240);
        CHECK(cudnnConvolutionForward(h, &one, xd, x, wd, w, cd, 0, 0, 0, &zero, yd, out));
        printf("%d %d %g %g", p, q, *out, dot(y, out, 144));
        CHECK(cudnnConvolutionBackwardData(h, &one, wd, w, yd, y, cd, 0, 0, 0, &zero, xd, out));
        printf(" %g", dot(x, out, 240));
        CHECK(cudnnConvolutionBackwardFilter(h, &one, xd, x, yd, y, cd, 0, 0, 0, &zero, wd, out));
        printf(" %g", dot(w, out, 72));
    }"""
    rows, columns, corner, *products = map(
        float, on_stand_ins(source.replace("MODE", mode)).split()
    )
    assert (rows, columns, corner) == (3, 4, first)
    assert products == [products[0]] * 3


def test_exports_are_the_header_and_have_versions():
    listing = run("nm", "-D", "--defined-only", LIBRARY).stdout
    declared = set(re.findall(r"\b(cudnn\w+)\(", HEADER.read_text()))
    assert set(re.findall(r"(\w+)@@libcudnn.so.9", listing)) == declared | {"culens_stand_in"}


@needs("include/cudnn_graph.h")
def test_header_agrees_with_the_real_one():
    """Our types and constants are renamed and compared. Our prototypes redeclare the real ones."""
    text = HEADER.read_text().replace('#include "standin/driver_api.h"', "")
    types, prototypes = text.split("#pragma GCC visibility push(default)")
    claims = [f"(int){x} == (int)our_{x}" for x in re.findall(r"(CUDNN_\w+) =", types)]
    claims += [f"sizeof({x}) == sizeof(our_{x})" for x in set(re.findall(r"cudnn\w+_t\b", types))]
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", types, re.S):
        for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
            claims += [f"offsetof({name}, {field}) == offsetof(our_{name}, {field})"]
    source = [
        "#include <cudnn.h>\ntypedef cudaStream_t CUstream;",
        re.sub(r"\b(CUDNN_\w+|cudnn\w+_t)\b", r"our_\1", types),
        prototypes,
        re.search(r"typedef void \(\*cudnnCallback_t\).*?;", types, re.S)[0],
        *(f'_Static_assert({claim}, "{claim}");' for claim in claims),
    ]
    assert len(claims) > 150
    run("cc", "-fsyntax-only", f"-I{TOOLKIT}/include", "-xc", "-", input="\n".join(source))


def log_of(words, env):
    return all_that_was_written(convolutions(*words, env=env))


@needs("lib64/libcudnn.so.9")
@pytest.mark.parametrize(
    "settings",
    [
        "",
        "LOGLEVEL=1",
        "LOGLEVEL=2 LOGDEST=stdout",
        "LOGLEVEL=3 LOGDEST=stderr",
        "LOGLEVEL=3 LOGDEST=cudnn-%i.log",
        "LOGLEVEL=0 LOGINFO=1",
        "LOGINFO=1 LOGERR=1",
        "LOGWARN=1",
        "LOGDEST=cudnn.log",
    ],
)
def test_log_is_like_the_real_one(settings):
    env = cudnn_variables(settings)
    for words in (["log-none"], *(["log-count", mask] for mask in (0, 2, 4, 8))):
        assert log_of(words, env) == log_of(words, env | REAL_CUDNN)
