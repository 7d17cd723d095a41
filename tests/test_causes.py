"""Which failure is put down to which cause, where a program gives more than one candidate."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import CULENS, KIB, MIB, SANITIZED, build, calls, culens, record, report

PRELUDE = """#include <sys/mman.h>
    #include <sys/wait.h>
    #define GIB (1024 * MIB)
    #define STORE(kernel, pointer) launch_one(kernel, NULL, (void *[]){&(CUdeviceptr){pointer}})
    static CUdeviceptr a, b;
    static CUfunction f;
    static CUmodule m;
    static char host[64];
"""


def findings(*options):
    found = report("--all", *options, "out.culens")["findings"]
    return [x for x in found if x["rule"] not in ("leak", "growth")]


def outline(*options):
    return [(x["rule"], x["severity"], x["count"], x["followers"]) for x in findings(*options)]


def judge(body, *flags, helpers="", status=0, env=None):
    source = f"{PRELUDE}{helpers}\nint main(void) {{\n{body}\nreturn {status}; }}"
    record(build("program", source, "-g", *flags, "-lcuda"), status=status, env=env)
    return outline()


def test_a_fault_outlasts_a_reset_that_has_not_cured_it():
    assert judge("""start_cuda();
        STORE(load_function("store"), 0);
        REQUIRE(cuCtxSynchronize());
        OK(cuDevicePrimaryCtxReset_v2(0));
        start_cuda();
        REQUIRE(cuMemAlloc_v2(&a, 64) == CUDA_ERROR_ILLEGAL_ADDRESS);""") == [
        ("async-fault", "error", 1, 1)
    ]


def test_a_fault_with_no_launch_to_blame():
    judge("""CUcontext other;
        start_cuda();
        OK(cuCtxCreate_v4(&other, NULL, 0, 0));
        STORE(load_function("store"), 0);
        OK(cuCtxDestroy_v2(other));
        REQUIRE(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);""")
    (fault,) = findings()
    assert fault["message"].endswith("no recorded launch was still running")


def test_a_stream_does_not_block_because_its_handle_once_did():
    judge("""CUstream streams[64];
        start_cuda();
        for (int i = 0; i < 64; i++) OK(cuStreamCreate(&streams[i], 0));
        OK(cuDevicePrimaryCtxReset_v2(0));
        start_cuda();
        CUstream again = NULL, made;
        for (int n = 0; n < 100000 && !again; n++) {
            OK(cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
            for (int i = 0; i < 64; i++) if (made == streams[i]) again = made;
            if (!again) OK(cuStreamDestroy_v2(made)); }
        REQUIRE(again);
        OK(launch_one(load_function("empty"), again, NULL));
        OK(cuStreamSynchronize(NULL));
        STORE(load_function("store"), 0);
        REQUIRE(cuCtxSynchronize());""")
    assert findings()[0]["figures"] == {"unfinished_launches": 2}


HEAP_AT = """static void *heap_at(CUdeviceptr address) {
    return mmap((void *)address, MIB, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0); }"""
POOL = """CUmemoryPool pool;
    start_cuda();
    OK(cuMemAlloc_v2(&b, MIB));
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE}}));
    OK(cuMemAllocFromPoolAsync(&a, MIB, pool, NULL));"""
FREE, DESTROY = "OK(cuMemFreeAsync(a, NULL));", "OK(cuMemPoolDestroy(pool));"


@pytest.mark.parametrize("end", [FREE + DESTROY, DESTROY + FREE])
def test_the_heap_may_come_to_lie_where_a_pool_was(end):
    copy = "OK(cuMemcpy(b, (uintptr_t)heap_at(a), 64));"
    assert judge(POOL + end + copy, helpers=HEAP_AT) == []


def test_a_pool_that_lives_on_keeps_its_addresses():
    assert judge(POOL + FREE + "OK(cuMemcpy(b, a, 64));") == [("stale-pointer", "error", 1, 0)]


HEAP_FOR_BLOCK = """start_cuda();
    OK(cuMemAlloc_v2(&b, 16));
    OK(cuMemAlloc_v2(&a, MIB));
    OK(cuMemFree_v2(a));
    void *heap = heap_at(a);"""


def test_a_refused_copy_is_not_put_down_to_where_the_heap_lies():
    judge(HEAP_FOR_BLOCK + "REQUIRE(cuMemcpy(b, (uintptr_t)heap, 64));", helpers=HEAP_AT)
    assert "writes 48 bytes past the end" in findings()[0]["message"]
    assert judge(HEAP_FOR_BLOCK + "REQUIRE(cuMemcpyHtoD_v2(0, heap, 64));", helpers=HEAP_AT) == [
        ("failed-call", "warning", 1, 0)
    ]


def test_a_null_is_put_down_only_to_a_call_that_would_have_given_its_like():
    assert (
        judge("""start_cuda();
        OK(cuModuleLoadData(&m, PTX));
        REQUIRE(cuModuleGetFunction(&f, m, "optional"));
        REQUIRE(cuMemcpyHtoD_v2(0, host, 64));""")
        == [("failed-call", "warning", 1, 0)] * 2
    )


def test_each_null_goes_to_its_own_cause():
    assert judge("""start_cuda();
        REQUIRE(cuMemAlloc_v2(&a, 5 * GIB));
        REQUIRE(cuModuleLoad(&m, "missing.cubin"));
        REQUIRE(cuModuleGetFunction(&f, m, "first"));
        REQUIRE(cuModuleGetFunction(&f, m, "second"));
        REQUIRE(cuMemcpyHtoD_v2(a, host, 64));
        REQUIRE(launch_one(f, NULL, NULL));""") == [
        ("out-of-memory", "error", 1, 1),
        ("failed-call", "warning", 1, 3),
    ]


def test_memory_that_was_got_at_the_second_try_left_no_null():
    assert judge("""start_cuda();
        OK(cuMemAlloc_v2(&b, 2 * GIB));
        REQUIRE(cuMemAlloc_v2(&a, 2 * GIB));
        OK(cuMemFree_v2(b));
        OK(cuMemAlloc_v2(&a, 2 * GIB));
        REQUIRE(cuMemcpyHtoD_v2(0, host, 64));""") == [
        ("failed-call", "warning", 1, 0),
        ("out-of-memory", "note", 1, 0),
    ]


TAKE = """static CUdeviceptr take(size_t bytes) {
    CUdeviceptr block = 0;
    cuMemAlloc_v2(&block, bytes);
    return block; }"""


def test_another_buffer_from_the_same_helper_is_no_recovery():
    body = """start_cuda();
        a = take(5 * GIB);
        b = take(MIB);
        STORE(load_function("store"), a);
        REQUIRE(cuCtxSynchronize());"""
    assert judge(body, helpers=TAKE) == [
        ("out-of-memory", "error", 1, 0),
        ("async-fault", "error", 1, 0),
    ]


def test_a_librarys_failure_is_folded_though_its_tidying_fails_too():
    source = """int cublasCreate_v2(void **handle) {
        CUdeviceptr workspace;
        REQUIRE(cuMemAlloc_v2(&workspace, 5UL << 30));
        REQUIRE(cuDeviceGet(NULL, 0));
        return 3; }"""
    library = build("libcublas.so.13", source, "-lcuda")
    body = "int cublasCreate_v2(void *); start_cuda(); REQUIRE(cublasCreate_v2(host));"
    assert judge(body, library, f"-Wl,-rpath,{Path.cwd()}", status=1) == [
        ("out-of-memory", "error", 1, 0)
    ]
    assert "failed with CUBLAS_STATUS_ALLOC_FAILED, since" in findings()[0]["message"]


FORGIVING_LIBRARY = """int cublasCreate_v2(long *request) {
    CUdeviceptr workspace;
    REQUIRE(request[2] ? cuLaunchKernel((CUfunction)request[2], 1, 1, 1, 2048 * request[0], 1, 1,
                                        0, NULL, NULL, NULL)
                       : cuMemAlloc_v2(&workspace, request[0] << 33));
    return request[1]; }"""


@pytest.mark.parametrize("results", [(3, 0, 0), (0, 3, 0), (0, 0, 3), (0, 3, 14)], ids=str)
@pytest.mark.parametrize("kernel", ["0", '(long)load_function("empty")'], ids=["memory", "launch"])
def test_the_figures_are_of_the_time_that_made_a_librarys_call_fail(kernel, results):
    library = build("libcublas.so.13", FORGIVING_LIBRARY, "-lcuda")
    body = f"""int cublasCreate_v2(long *), results[] = {{{str(results)[1:-1]}}};
        start_cuda();
        long kernel = {kernel};
        for (int i = 0; i < 3; i++)
            cublasCreate_v2((long[]){{i + 1, results[i], kernel}});"""
    judge(body, library, f"-Wl,-rpath,{Path.cwd()}")
    (finding,) = findings()
    size = results.index(3) + 1
    figure = f"could not get {8 * size} GiB" if kernel == "0" else f"has {2048 * size:,} threads"
    assert figure in finding["message"] and "CUBLAS_STATUS_ALLOC_FAILED" in finding["message"]
    assert finding["count"] == 3


OPT_IN = """start_cuda();
    f = load_function("empty");
    int limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    REQUIRE(cuFuncSetAttribute(f, limit, 256 * KIB));"""
LAUNCH_LESS = "REQUIRE(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 100 * KIB, NULL, NULL, NULL));"


def test_a_refused_opt_in_is_the_cause_of_a_launch_that_needs_less():
    assert judge(OPT_IN + LAUNCH_LESS) == [("launch-config", "error", 1, 1)]
    assert judge(OPT_IN + "OK(cuFuncSetAttribute(f, limit, 64 * KIB));" + LAUNCH_LESS) == [
        ("launch-config", "error", 1, 0),
        ("launch-config", "warning", 1, 0),
    ]


def test_since_keeps_a_failure_that_had_begun_before():
    judge("""start_cuda();
        for (int i = 0; i < 3; i++) {
            OK(cuCtxSynchronize());
            usleep(2000);
            REQUIRE(cuMemcpyHtoD_v2(0, host, 64)); }""")
    second = [x for x in calls("out.culens") if x["name"] == "cuCtxSynchronize"][1]
    since = f"{second['start_ns'] // 1000 + 1000}us"
    assert outline("--since", since) == [("failed-call", "warning", 2, 0)]


def test_a_finding_of_several_processes_is_told_of_the_worst():
    body = """for (int device = 0; device < 2; device++) {
            if (fork()) { wait(NULL); continue; }
            CUcontext context;
            OK(cuInit(0));
            OK(cuCtxCreate_v4(&context, NULL, 0, device));
            REQUIRE(cuMemAlloc_v2(&a, 5 * GIB));
            exit(device); }"""
    assert judge(body, env={"CULENS_STAND_IN_DEVICES": "2"}) == [("out-of-memory", "error", 2, 0)]
    (finding,) = findings()
    assert "device 1 had" in finding["message"] and finding["device"] == 1


@pytest.mark.skipif(SANITIZED, reason="the sanitizer keeps what is freed")
def test_code_that_is_loaded_again_and_again_takes_no_more_memory():
    names = [letter * 1000 for letter in "abc"]
    entries = "".join(f".entry {name}(.param .u64 to) {{ ret; }}" for name in names)
    peaks = []
    for loads in (100, 40_000):
        judge(f"""const char *names[] = {{"{names[0]}", "{names[1]}", "{names[2]}"}};
            CUevent event;
            start_cuda();
            OK(cuMemAlloc_v2(&a, 64));
            OK(cuEventCreate(&event, 0));
            for (int i = 0; i < {loads}; i++) {{
                OK(cuModuleLoadData(&m, PTX_HEADER("8.1") "{entries}"));
                OK(cuModuleGetFunction(&f, m, names[random() % 3]));
                OK(cuEventRecord(event, NULL));
                OK(STORE(f, a));
                OK(cuEventRecord(event, NULL));
                OK(cuModuleUnload(m)); }}""")
        reader = subprocess.Popen([CULENS, "report", "out.culens"], stdout=subprocess.DEVNULL)
        peaks.append(os.wait4(reader.pid, 0)[2].ru_maxrss * KIB)
    assert peaks[1] < peaks[0] + 8 * MIB


def test_the_programs_names_are_escaped_in_every_rule():
    judge(r"""
        #line 1 "a\033[2Jb.c"
        CUstream stream;
        CUgraph graph;
        start_cuda();
        OK(cuModuleLoadData(&m, PTX_HEADER("8.1") ".entry k\033c(.param .u64 to) {"
                                " .reg .b64 p; ld.param.u64 p, [to]; st.global.u32 [p], 1; }"));
        OK(cuModuleGetFunction(&f, m, "k\033c"));
        OK(cuMemAlloc_v2(&a, MIB));
        OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        REQUIRE(cuModuleLoad(&m, "\033c"));
        REQUIRE(cuMemAlloc_v2(&b, 5 * GIB));
        REQUIRE(cuLaunchKernel(f, 0, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&a}, NULL));
        for (int broken = 0; broken < 2; broken++) {
            OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
            broken ? cuStreamSynchronize(stream) : STORE(f, a);
            cuStreamEndCapture(stream, &graph); }
        OK(cuMemFree_v2(a));
        STORE(f, a);
        REQUIRE(cuCtxSynchronize());""")
    assert len({x["rule"] for x in findings()}) == 7
    text = culens("report", "--all", "out.culens").stdout
    assert "[2Jb.c" in text and "\033" not in text
