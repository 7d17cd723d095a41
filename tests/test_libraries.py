"""Tracing cuDNN, cuBLAS and NCCL: how they are found, how their calls read, and what they leak."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CULENS,
    KIB,
    MIB,
    REAL_DRIVER,
    SANITIZED,
    build,
    call_lines,
    calls,
    culens,
    leads_to,
    record,
    run,
)
from libraries import CONVOLUTIONS, build_versioned, environment_for_cudnn, real_library

LEAKS = "tests/programs/convolutions_leaks.c"
HERE = "-Wl,-rpath,$ORIGIN"


def convolutions(*words, **options):
    return record(CONVOLUTIONS, *words, env=environment_for_cudnn(), **options)[1]


def lines(*filters):
    return call_lines(culens("trace", *filters, "out.culens").stdout)


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--all-calls"]], ids=["default", "all-calls"])
@pytest.mark.parametrize("kind", ["float", "half", "double"])
def test_a_convolution_shows_its_tensors_and_scalars_and_what_it_launched(kind, options):
    convolutions("beta-zero", "forward", kind, options=options)
    first, second = lines("-e", "cudnnConvolutionForward")
    assert f"(cudnn#1, alpha=1.0, x={kind}[16,1,1,16]@0x" in first and "convDesc={pad_h=0," in first
    assert f"beta=0.0, y={kind}[16,1,1,16]@0x" in first and "beta=1.0" in second
    launch = calls("out.culens", "-e", "cuLaunchKernel*")[-1]
    call = calls("out.culens", "-e", "cudnnConvolutionForward")[-1]
    assert call["api"] == "cudnn" and (call["args"]["alpha"], call["args"]["beta"]) == (1, 1)
    shape = {"type": kind, "dims": [16, 1, 1, 16], "strides": [16, 16, 16, 1]}
    assert call["descriptors"]["yDesc"] == shape
    assert launch["depth"] >= 1 and 0 < launch["start_ns"] - call["start_ns"] < call["duration_ns"]


@pytest.mark.any_driver
def test_a_plan_shows_its_graph():
    convolutions("one-plan-repeated")
    graph = (
        "convolution_forward(x=float[4,16,8,8], w=float[16,16,3,3], y=float[4,16,8,8], beta=1.0)"
    )
    assert all(f"executionPlan={graph}" in x for x in lines("-e", "cudnnBackendExecute"))
    held = calls("out.culens", "-e", "cudnnBackendExecute")[0]["descriptors"]
    assert held["variantPack"]["unique_ids"] == [x["uid"] for x in held["executionPlan"]["tensors"]]


DESCRIBE = """
#define F(name) ((int (*)())dlsym(cudnn, "cudnn" #name))
int main(int count, char **words) {
    void *cudnn = dlopen(words[1], RTLD_LAZY | RTLD_DEEPBIND), *tensor;
    int dims[] = {32, 64, 56, 56}, strides[] = {802816, 12544, 224, 2}, got[8], rank, type;
    size_t size;
    F(CreateTensorDescriptor)(&tensor);
    for (int format = 0; format < 2; format++) {
        F(SetTensorNdDescriptorEx)(tensor, format, 2 * format, 4, dims);
        F(GetTensorSizeInBytes)(tensor, &size);
    }
    for (int again = 0; again < 2; again++)
        F(SetTensorNdDescriptor)(tensor, 1, 4, dims, strides);
    F(GetTensorNdDescriptor)(tensor, 4, &type, &rank, got, got + 4);
    F(DestroyTensorDescriptor)(tensor);
    printf("%d", ((size_t (*)(void))dlsym(cudnn, "cudnnGetVersion"))() >= 90000);
}"""


@pytest.mark.any_driver
def test_the_real_cudnn_by_its_path_and_with_deepbind():
    command = [build("program", DESCRIBE), real_library("libcudnn.so.9")]
    done, summary = record(*command, options=["--all-calls"])
    assert done.stdout == "1" and summary["recordings"][0]["not_traced"] == []
    strides = "[802816,12544,224,2]"
    assert [x.split(" = ")[0] for x in lines("-e", "cudnnGet*")] == [
        "cudnnGetTensorSizeInBytes(tensorDesc=float[32,64,56,56], size -> 25088 KiB)",
        "cudnnGetTensorSizeInBytes(tensorDesc=half[32,64,56,56]:NHWC, size -> 12544 KiB)",
        f"cudnnGetTensorNdDescriptor(tensorDesc=double[32,64,56,56]:{strides}, nbDimsRequested=4, "
        "dataType -> CUDNN_DATA_DOUBLE, nbDims -> 4, dimA -> [32, 64, 56, 56], "
        "strideA -> [802816, 12544, 224, 2])",
    ]


SHIM = """int hops;
int cudnnSetStream(long handle, long stream) {
    static int (*found)(long, long);
    if (!found) found = dlsym(dlopen("./libcudnn_graph.so", RTLD_NOW), "cudnnSetStream");
    return hops++, found(handle, stream);
}
int cudnnHops(void) { return hops; }"""


@pytest.mark.parametrize("major, hops", [(9, 1), (8, 10)])
def test_only_a_shim_that_does_nothing_but_forward_is_passed_by(major, hops):
    build("libcudnn_graph.so", "int cudnnSetStream(long a, long b) { return b == 7 ? 3 : 0; }")
    shim = build_versioned(f"libcudnn.so.{major}", SHIM)
    source = f"""int main(void) {{
        for (int load = 0; load < 2; load++) {{
            void *cudnn = dlopen("{shim}", RTLD_NOW);
            for (long stream = 0; stream < 10; stream++)
                printf("%d", ((int (*)())dlsym(cudnn, "cudnnSetStream"))(8L, stream));
            printf(" %d\\n", ((int (*)(void))dlsym(cudnn, "cudnnHops"))());
            dlclose(cudnn);
        }} }}"""
    done, summary = record(build("program", source))
    assert done.stdout == f"0000000300 {hops}\n" * 2
    assert summary["calls"] == {"cudnnSetStream": 20}


def test_the_shortcut_for_setters_records_what_the_general_path_does():
    """The first call of a function always takes the general path."""
    build_versioned("libcudnn.so.9", "int cudnnSetTensorNdDescriptor() { return 0; }")
    source = """int cudnnSetTensorNdDescriptor(long, int, int, int *, int *);
    int main(void) {
        int numbers[80];
        for (int i = 0; i < 80; i++) numbers[i] = i;
        for (int i = 0; i < 70; i++) cudnnSetTensorNdDescriptor(8, 0, i, numbers, numbers + 3);
    }"""
    record(build("program", source, "libcudnn.so.9", HERE))
    for rank, call in enumerate(calls("out.culens")):
        kept = min(rank, 64)
        assert call["args"]["dimA"] == list(range(kept))
        assert call["args"]["strideA"] == list(range(3, 3 + kept))


def versioned(soname, function, result):
    return build_versioned(soname, f"int {function}(void) {{ return {result}; }}")


def plug_in(name, function, library):
    source = f"int {function}(void); int go(void) {{ return {function}() + 100; }}"
    return build(name, source, library, HERE)


PLUG_INS = """#define CALL(pointer) ((int (*)(void))(pointer))()
int main(int count, char **words) {
    for (int i = 1; i < 2 * count - 1; i++)
        printf("%d ", CALL(dlsym(dlopen(words[(i + 1) / 2], RTLD_NOW), "go")) - 100);
}"""


@pytest.mark.parametrize(
    ("function", "older", "newer", "results"),
    [
        (
            "cublasSetMathMode",
            "libcublas.so.12",
            "libcublas.so.13",
            ["NOT_INITIALIZED", "ALLOC_FAILED"],
        ),
        ("cudnnSetStream", "libcudnn.so.8", "libcudnn.so.9", ["NOT_INITIALIZED", "BAD_PARAM"]),
    ],
)
def test_two_major_versions_share_a_process(function, older, newer, results):
    plug_ins = [
        plug_in("old.so", function, versioned(older, function, 1)),
        plug_in("new.so", function, versioned(newer, function, 3)),
    ]
    program = build("program", PLUG_INS)
    assert record(program, *plug_ins[::-1])[0].stdout == "3 3 1 1 "
    assert record(program, *plug_ins)[0].stdout == "1 1 3 3 "
    assert [x["result"].split("STATUS_")[1] for x in calls("out.culens")[::2]] == results


@pytest.mark.parametrize(
    ("function", "soname"), [("ncclGroupEnd", "libnccl.so.2"), ("cudnnSetStream", "libcudnn.so.9")]
)
def test_a_caller_that_asks_for_no_version_reaches_its_own_copy(function, soname):
    def defining(result):
        return f"int {function}(void) {{ return {result}; }}"

    plug_ins = [
        plug_in("a.so", function, build(soname, defining(1))),
        plug_in("b.so", function, build(soname.replace(".so", "-f00d.so"), defining(2))),
        build("c.so", defining(5) + f"int go(void) {{ return {function}() + 100; }}"),
    ]
    program = build("program", PLUG_INS)
    done, summary = record(program, *plug_ins)
    assert done.stdout == run(program, *plug_ins).stdout == "1 1 2 2 5 5 "
    assert summary["calls"] == {function: 6}


SCALARS = """
#include <sys/mman.h>
int cublasSscal_v2(), cublasZscal_v2(), cublasHgemm(), cublasGemmEx(), cublasIsamax_v2();
#define GEMM_EX(alpha, c_type, compute) \\
    cublasGemmEx(8L, 0, 0, 1, 1, 1, alpha, 0L, 0, 1, 0L, 0, 1, alpha, 0L, c_type, 1, compute, -1)
int main(void) {
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    float *last = (float *)(pages + 4096) - 1, *device = last + 1, pair[] = {1.5, -2};
    double pairs[] = {0.1, 3};
    unsigned short half = 0xb600;
    int seven = 7;
    mprotect(device, 4096, PROT_NONE);
    *last = 0.25;
    for (int again = 0; again < 2; again++) {
        cublasSscal_v2(8L, 1, pair, device, 1);
        cublasSscal_v2(8L, 1, device, device, 1);
        cublasZscal_v2(8L, 1, pairs, device, 1);
        cublasHgemm(8L, 0, 0, 1, 1, 1, &half, 0L, 1, 0L, 1, &half, 0L, 1);
        GEMM_EX(last, 0, 77); GEMM_EX(pairs, 1, 70); GEMM_EX(pair, 4, 68);
        GEMM_EX(&half, 2, 64); GEMM_EX(&seven, 10, 72);
        cublasIsamax_v2(8L, 1, device, 1, &seven);
        cublasIsamax_v2(8L, 1, device, 1, device);
    }
    printf("%p", device);
}"""


def test_scalars_are_shown_by_value_where_the_host_can_read_them():
    names = ["Sscal_v2", "Zscal_v2", "Hgemm", "GemmEx", "Isamax_v2"]
    library = build("libcublas.so.13", "".join(f"int cublas{x}() {{ return 0; }}" for x in names))
    device = record(build("program", SCALARS, library, HERE))[0].stdout
    shown = [x["args"].get("alpha", x["args"].get("result")) for x in calls("out.culens")]
    by_type = [0.25, 0.1, [1.5, -2], -0.375, 7]
    assert shown == [1.5, device, {"x": 0.1, "y": 3}, -0.375, *by_type, 7, None] * 2


@pytest.mark.any_driver
@pytest.mark.parametrize("options", [[], ["--host"]], ids=["default", "host"])
def test_leaked_handles_are_charged_with_their_memory(options):
    (finding,) = convolutions("leak-handles", 40, options=options)["findings"]
    print(finding["message"])
    assert (finding["rule"], finding["kind"], finding["count"]) == ("leak", "cudnn_handle", 40)
    assert leads_to(finding["stack"], LEAKS, "handle")
    creations = calls("out.culens", "-e", "cudnnCreate")
    inside = sum(
        x["args"]["bytesize"]
        for x in calls("out.culens", "-e", "cuMemAlloc,cuMemHostAlloc")
        if any(0 < x["start_ns"] - y["start_ns"] < y["duration_ns"] for y in creations)
    )
    assert finding["bytes"] == inside and (REAL_DRIVER or inside == 40 * 256 * KIB)


@pytest.mark.any_driver
def test_leaked_descriptors_are_named_and_tidy_ones_are_not():
    def of_the_program(scenario):
        """Each step makes a handle, and the real cuDNN never unloads the modules of one."""
        found = convolutions(scenario, 100)["findings"]
        cudnns = [x for x in found if "cudnnCreate acquires this itself" in x["advice"]]
        assert [x["kind"] for x in cudnns] == ["module"] * REAL_DRIVER
        return [x for x in found if x not in cudnns]

    assert of_the_program("tidy") == []
    findings = of_the_program("leak-descriptors")
    assert [(x["rule"], x["kind"], x["count"]) for x in findings] == [
        ("leak", "descriptor", 100)
    ] * 4
    for mark in ("tensor", "filter", "convolution", "backend"):
        assert any(leads_to(x["stack"], LEAKS, mark) for x in findings)


PLANS = """
import ctypes, os, signal, sys, time
cudnn, plan = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
for _ in range(400):
    cudnn.cudnnBackendCreateDescriptor(5, ctypes.byref(plan))
    time.sleep(0.001)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_plans_that_pile_up_are_growth_at_the_python_line():
    Path("plans.py").write_text(PLANS)
    command = ["python3", "plans.py", BUILD / "standin/cudnn/libcudnn.so.9"]
    (finding,) = record(*command, status=-9)[1]["findings"]
    assert (finding["rule"], finding["kind"], finding["count"]) == ("growth", "plan", 400)
    assert (finding["stack"][0]["line"], finding["call"]) == (5, "cudnnBackendCreateDescriptor")


FLEETING = """
#include "tests/programs/convolutions.h"
static void *make(int n) {
    cudnnTensorDescriptor_t tensor;
    CHECK(cudnnCreateTensorDescriptor(&tensor));
    CHECK(cudnnSetTensorNdDescriptor(tensor, 0, 4, (int[]){n, 1, 1, 1}, (int[]){1, 1, 1, 1}));
    return tensor;
}
int main(int count, char **words) {
    int leak_from = atoi(words[1]), period = atoi(words[2]);
    cudnnHandle_t handle; CUdeviceptr data; float half = 0.5;
    start_cuda(); CHECK(cudnnCreate(&handle)); OK(cuMemAlloc_v2(&data, 400));
    for (int step = 0; step < 8000; step++) {
        void *used = make(1 + step % 100);
        CHECK(cudnnAddTensor(handle, &half, used, (void *)data, &half, used, (void *)data));
        if (step >= leak_from && step % period == 0) make(1);
        CHECK(cudnnDestroyTensorDescriptor(used));
    }
}"""


def fleeting(leak_from, period):
    libraries = ["-l:libcuda.so.1", BUILD / "standin/cudnn/libcudnn.so.9"]
    command = [build("program", FLEETING, *libraries), leak_from, period]
    return record(*command, env=environment_for_cudnn())[1]


def test_fleeting_descriptors_come_to_be_counted_and_still_show_their_content():
    summary = fleeting(8000, 1)
    assert summary["findings"] == [] and summary["calls"]["cudnnCreateTensorDescriptor"] == 8000
    assert len(calls("out.culens", "-e", "cudnnCreateTensorDescriptor")) < 2000
    uses = calls("out.culens", "-e", "cudnnAddTensor")
    assert [x["descriptors"]["cDesc"]["dims"][0] for x in uses] == [*range(1, 101)] * 80
    assert {(x["args"]["alpha"], x["args"]["beta"]) for x in uses} == {(0.5, 0.5)}


@pytest.mark.parametrize(
    ("leak_from", "period", "unseen"), [(0, 1, 0), (0, 200, 0), (4000, 1, 7), (4000, 20, 7)]
)
def test_a_leak_among_fleeting_descriptors_is_found_even_if_it_starts_late(
    leak_from, period, unseen
):
    (finding,) = fleeting(leak_from, period)["findings"]
    assert finding["rule"] == "leak"
    missing = (8000 - leak_from) // period - finding["count"]
    admitted = re.search(r"up to (\d+) more", finding["message"])
    assert 0 <= missing <= (int(admitted[1]) if admitted else 0) <= unseen


MOVING = """
#include "tests/programs/convolutions.h"
int main(int count, char **words) {
    for (long step = atol(words[1]); step--;) {
        cudnnTensorDescriptor_t tensor;
        CHECK(cudnnCreateTensorDescriptor(&tensor));
        CHECK(cudnnSetTensorNdDescriptor(tensor, 0, 4, (int[]){1, 1, 1, 1}, (int[]){1, 1, 1, 1}));
        CHECK(cudnnDestroyTensorDescriptor(tensor));
    }
}"""
NEVER_AT_THE_SAME_ADDRESS = """
int cudnnCreateTensorDescriptor(long *made) { static long last; *made = last += 64; return 0; }
int cudnnSetTensorNdDescriptor() { return 0; }
int cudnnDestroyTensorDescriptor() { return 0; }
void cudnnGetErrorString() {}
void cudnnGetLastErrorString() {}"""


@pytest.mark.skipif(SANITIZED, reason="the sanitizer keeps freed memory")
@pytest.mark.parametrize("command", ["report", "trace"])
def test_fleeting_descriptors_take_the_reader_no_memory(command):
    library = build_versioned("libcudnn.so.9", NEVER_AT_THE_SAME_ADDRESS)
    program = build("program", MOVING, library, HERE)
    peaks = []
    for steps in (50_000, 500_000):
        record(program, steps)
        reader = subprocess.Popen([CULENS, command, "out.culens"], stdout=subprocess.DEVNULL)
        peaks.append(os.wait4(reader.pid, 0)[2].ru_maxrss * KIB)
    assert peaks[1] < peaks[0] + 32 * MIB
