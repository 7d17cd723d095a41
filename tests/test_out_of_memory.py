"""out-of-memory on the stand-in, which has 4 GiB; tests/failing_cases.py has real programs."""

import sys
from pathlib import Path

import pytest
from harness import BUILD, MIB, build, leads_to, marked, of_rule, record
from libraries import environment_for_cudnn
from test_tensors import DECLARE, allocator

LIMITS, SOURCE = BUILD / "tests/limits", "tests/programs/limits.c"
GIB = 1024 * MIB


def only(*command, **more):
    record(*command, **more)
    (finding,) = of_rule("out-of-memory", "--all")
    assert of_rule("failed-call", "--all") == []
    return finding


def rows(finding):
    return [(x["role"], x["bytes"]) for x in finding["related"]]


def test_the_holders_are_those_of_that_moment_and_add_up():
    finding = only(LIMITS, "exhaust", 1, status=1)
    (scores,), (layers,) = marked(SOURCE, "scores"), marked(SOURCE, "layers")
    assert finding["message"] == (
        f"cuMemAlloc_v2 at limits.c:{scores} could not get 1 GiB: device 0 had 736 MiB free of "
        f"4 GiB; the most, 2 GiB, is in 4 blocks of device memory at limits.c:{layers}"
    )
    assert (finding["severity"], finding["bytes"]) == ("error", GIB)
    assert rows(finding) == [
        ("holder", 2 * GIB),
        ("holder", GIB),
        ("other_holders", 2 * MIB),
        ("pool_slack", 30 * MIB),
        ("rest", 256 * MIB),
    ]
    assert sum(size for _, size in rows(finding)) + finding["figures"]["free"] == 4 * GIB
    assert leads_to(finding["related"][1]["stack"], SOURCE, "weights")
    assert finding["advice"].startswith("free 288 MiB")


def test_a_program_that_only_gives_up_gets_a_warning():
    assert only(LIMITS, "exhaust", 0)["severity"] == "warning"


@pytest.mark.parametrize("status", [0, 1])
def test_to_make_do_with_less_is_a_note_however_the_program_ends(status):
    finding = only(LIMITS, "make_do", status, status=status)
    assert finding["severity"] == "note"
    assert finding["message"].endswith("; the program recovered; 3 times")


def test_the_log_is_of_the_same_time_as_the_figures():
    finding = only(LIMITS, "make_do", 0)
    assert (finding["bytes"], finding["log"]) == (4 * GIB, [f"No room for {4 * GIB} bytes"])


def test_what_fails_for_want_of_the_pointer_is_folded():
    finding = only(LIMITS, "ignore")
    assert (finding["severity"], finding["followers"]) == ("error", 1)
    assert "more than the whole device" in finding["advice"]


@pytest.mark.parametrize("way", range(4), ids=["pool", "virtual", "pitch", "array"])
def test_each_way_to_ask_has_its_size(way):
    finding = only(LIMITS, "ask", way, status=1)
    assert "could not get 8 GiB: device 0 had 3.75 GiB free of 4 GiB" in finding["message"]


def test_pinned_memory_is_the_hosts():
    finding = only(LIMITS, "ask", 4, status=1)
    assert "could not get 1 PiB of pinned memory" in finding["message"]
    assert finding["device"] is None and rows(finding) == [("holder", 3 * MIB)]
    assert leads_to(finding["related"][0]["stack"], SOURCE, "pinned")


def test_a_negative_size_is_called_that():
    finding = only(LIMITS, "ask", 5, status=1)
    assert finding["message"].endswith("asked for a negative size, -4,096 bytes")
    assert "size_t" in finding["advice"] and finding["related"] == []


def test_an_injected_failure_is_a_marked_note_that_blames_no_one():
    options = ["--inject", "cuMemAlloc_v2:error=OUT_OF_MEMORY:when=1"]
    record(LIMITS, "exhaust", options=options, status=99)
    (finding,) = of_rule("failed-call", "--all")
    assert (finding["severity"], finding["injected"]) == ("note", True)
    assert of_rule("out-of-memory", "--all") == []


def test_a_librarys_failure_is_folded_and_its_handles_are_charged():
    finding = only(LIMITS, "hoard_handles", status=1, env=environment_for_cudnn())
    (line,) = marked(SOURCE, "handles")
    assert finding["message"].startswith(
        f"cudnnCreate at limits.c:{line} failed with "
        "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, since it could not get 256 KiB"
    )
    assert finding["related"][1]["detail"].endswith(f" cuDNN handles at limits.c:{line}")


CACHING_ALLOCATOR = """
    static CUdeviceptr cached; static long cached_size;
    void start(void) { start_cuda(); }
    void *take(long size) {
        CUdeviceptr block;
        if (cuMemAlloc_v2(&block, size)) {
            if (cached_size) OK(cuMemFree_v2(cached));
            cached_size = 0;
            if (cuMemAlloc_v2(&block, size)) return NULL; }
        report((void *)block, size, 0, 0, 1);
        return (void *)block; }
    void give(void *block, long size) {
        report(block, -size, 0, 0, 1);
        cached = (CUdeviceptr)block, cached_size = size; }"""
EXPANDING_ALLOCATOR = """
    enum { PAGE = 64 << 20 };
    static CUdeviceptr next;
    static const CUmemAllocationProp here = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {1, 0}};
    void start(void) { start_cuda(); OK(cuMemAddressReserve(&next, 8192 * MIB, 0, 0, 0)); }
    void *take(long size) {
        CUmemGenericAllocationHandle pages[128];
        for (int i = 0; i < size / PAGE; i++)
            if (cuMemCreate(&pages[i], PAGE, &here, 0)) return NULL;
        for (int i = 0; i < size / PAGE; i++, next += PAGE)
            OK(cuMemMap(next, PAGE, 0, pages[i], 0));
        report((void *)(next - size), size, 0, 0, 1);
        return (void *)(next - size); }
    void give(void *block, long size) { report(block, -size, 0, 0, 1); }"""
SCRIPT = """import ctypes, os, sys
pool = ctypes.CDLL(sys.argv[1])
pool.take.restype = ctypes.c_void_p
pool.start()
def size(mib): return ctypes.c_long(mib << 20)
weights = [pool.take(size(512)) for _ in range(3)]
pool.give(ctypes.c_void_p(pool.take(size(1024))), size(1024))
if not pool.take(size(int(sys.argv[2]))): exec(sys.argv[3])
"""


def train(mib, status, otherwise="sys.exit(1)", source=CACHING_ALLOCATOR):
    Path("train.py").write_text(SCRIPT)
    library = allocator(source=DECLARE + source)
    return only(sys.executable, "train.py", library, mib, otherwise, status=status)


def test_a_pool_that_frees_its_cache_and_succeeds_gets_a_note():
    finding = train(2048, 0)
    assert finding["severity"] == "note"
    assert rows(finding) == [("holder", 1536 * MIB), ("pool_slack", GIB), ("rest", 256 * MIB)]


def test_a_pools_two_attempts_are_one_failure():
    assert train(3072, 1)["message"] == (
        "PyTorch's pool at train.py:8 could not get 3 GiB: device 0 had 2.25 GiB free of 4 GiB; "
        "the most, 1.5 GiB, is in 3 tensors at train.py:6"
    )


def test_a_process_that_is_killed_before_it_does_more_has_not_recovered():
    assert train(3072, -9, "os.kill(os.getpid(), 9)")["severity"] == "warning"
    caught = train(3072, 0, "pass")
    assert caught["severity"] == "note" and caught["message"].endswith("went on without it")


def test_pages_that_were_got_for_the_failed_request_are_no_slack():
    finding = train(3072, 1, source=EXPANDING_ALLOCATOR)
    assert "needed more than 1.25 GiB: device 0 had 1.25 GiB free of 4 GiB" in finding["message"]
    assert rows(finding) == [("holder", 1536 * MIB), ("pool_slack", GIB), ("rest", 256 * MIB)]
    assert "expandable_segments" not in finding["advice"]


BACKWARD_PASS = """#include <pthread.h>
    static CUcontext context;
    static CUdeviceptr block;
    void start(void) { context = start_cuda(); }
    static void *backward(void *gib) {
        OK(cuCtxSetCurrent(context));
        REQUIRE(cuMemAlloc_v2(&block, (long)gib << 30));
        return NULL; }
    void step(int gib) {
        pthread_t thread;
        OK(cuMemAlloc_v2(&block, 256));
        pthread_create(&thread, NULL, backward, (void *)(long)gib);
        pthread_join(thread, NULL); }"""
TWO_STEPS = """import ctypes, sys
torch = ctypes.CDLL(sys.argv[1])
torch.start()
torch.step(8)
torch.step(16)
"""


def test_the_line_that_it_was_near_is_of_the_same_time_as_the_figures():
    library = build("site-packages/torch/lib/libtorch_cuda.so", BACKWARD_PASS, "-lcuda")
    Path("train.py").write_text(TWO_STEPS)
    finding = only(sys.executable, "train.py", library)
    assert "near train.py:5 could not get 16 GiB" in finding["message"]
