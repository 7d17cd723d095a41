"""Resident memory, and the heap under --host."""

import platform
import re
import shutil
import signal

import pytest
from harness import (
    ENGINE,
    HEAP,
    KIB,
    MIB,
    account,
    build,
    culens,
    leads_to,
    memory,
    record,
    report,
    run,
)

SOURCE, ENGINE_SOURCE = "tests/programs/heap.c", "tests/programs/engine.cpp"
OPERATORS = 3000


def findings(*command, **options):
    _, summary = record(*command, options=["--host"], **options)
    assert summary["complete"]
    return summary["findings"]


@pytest.mark.any_driver
def test_the_engine_leaks_a_record_for_each_operator_when_it_profiles_synchronously():
    (leak,) = findings(ENGINE, "sync", "profile", OPERATORS)
    assert (leak["rule"], leak["kind"], leak["count"]) == ("leak", "heap", OPERATORS)
    assert leads_to(leak["stack"], ENGINE_SOURCE, "record")


def test_valgrind_counts_the_same_blocks_and_bytes():
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    command = [ENGINE, "sync", "profile", OPERATORS]
    (leak,) = findings(*command)
    log = run("valgrind", "--leak-check=full", *command).stderr.replace(",", "")
    lost = re.search(r"definitely lost: (\d+) bytes in (\d+) blocks", log)
    assert (leak["bytes"], leak["count"]) == (int(lost[1]), int(lost[2]))


@pytest.mark.any_driver
@pytest.mark.parametrize("modes", ["sync plain", "threaded plain", "threaded profile"])
def test_the_engine_is_healthy_otherwise(modes):
    assert findings(ENGINE, *modes.split(), OPERATORS) == []


def test_a_diff_shows_what_leaks_only_with_the_profiler_on():
    findings(ENGINE, "sync", "plain", OPERATORS, path="off.culens")
    findings(ENGINE, "sync", "profile", OPERATORS, path="on.culens")
    (more,) = (x for x in memory("--diff", "off.culens", "on.culens")["diff"] if x["count"])
    assert more["count"] == OPERATORS and leads_to(more["stack"], ENGINE_SOURCE, "record")
    assert memory("--diff", "on.culens", "off.culens")["diff"][0]["count"] == -OPERATORS
    assert re.search(
        r"\+3,000 +heap .*\(new\)", culens("memory", "--diff", "off.culens", "on.culens").stdout
    )
    assert "the same in both" in culens("memory", "--diff", "on.culens", "on.culens").stdout


def test_each_function_of_the_family():
    sizes = {"malloc": 1, "calloc": 20, "realloc": 300, "aligned_alloc": 4 * KIB}
    sizes |= {"memalign": 50, "strdup": 8, "posix_memalign": 70}
    found = {x["bytes"] // 100: x for x in findings(HEAP, "family", 100)}
    assert sorted(found) == sorted(sizes.values())
    for name, size in sizes.items():
        assert found[size]["count"] == 100 and leads_to(found[size]["stack"], SOURCE, name)


def test_anonymous_mappings_count_as_far_as_they_are_still_mapped():
    (leak,) = findings(HEAP, "mappings", 100)
    assert (leak["kind"], leak["count"], leak["bytes"]) == ("mmap", 100, 100 * 8 * KIB)
    assert leads_to(leak["stack"], SOURCE, "mmap")


@pytest.mark.any_driver
def test_resident_growth_points_to_host_which_names_the_line():
    (growth,) = record(HEAP, "queue")[1]["findings"]
    assert (growth["rule"], growth["kind"], growth["stack"]) == ("growth", "resident", [])
    assert "--host" in growth["message"]
    assert growth["bytes_per_iteration"] == pytest.approx(256 * KIB, rel=0.2)
    assert account("out.culens", device=None)["peak_resident_bytes"] > 60 * MIB

    (growth,) = findings(HEAP, "queue")
    assert (growth["rule"], growth["count"]) == ("growth", 300)
    assert leads_to(growth["stack"], SOURCE, "message")


@pytest.mark.parametrize("step, expected", [(150, ["resident"]), (240, ["resident"]), (300, [])])
def test_a_pause_does_not_hide_resident_growth_but_a_rise_that_has_ended_is_none(step, expected):
    assert [x["kind"] for x in record(HEAP, "paused-queue", step)[1]["findings"]] == expected


@pytest.mark.parametrize("options", [[], ["--host"]])
def test_a_queue_that_is_drained_is_healthy(options):
    assert record(HEAP, "queue", 90, options=options)[1]["findings"] == []


def test_one_block_that_realloc_keeps_growing():
    (growth,) = findings(HEAP, "vector", 300)
    assert (growth["rule"], growth["bytes"]) == ("growth", 300 * 8 * KIB)
    assert leads_to(growth["stack"], SOURCE, "vector")


def test_growth_by_epoch_in_a_buffer_that_doubles():
    (growth,) = record(HEAP, "epochs", 6)[1]["findings"]
    assert growth["kind"] == "resident"
    (growth,) = findings(HEAP, "epochs", 6)
    assert growth["bytes"] == 128 * MIB and leads_to(growth["stack"], SOURCE, "doubling")


def test_a_realloc_of_what_was_freed():
    (bad,) = findings(HEAP, "realloc-after-free", status=-signal.SIGABRT)
    assert "freed twice" in bad["message"] and leads_to(bad["stack"], SOURCE, "late-realloc")


@pytest.mark.any_driver
def test_memory_that_is_unregistered_twice():
    (bad,) = record(HEAP, "unregister-twice")[1]["findings"]
    assert "freed twice" in bad["message"] and leads_to(bad["stack"], SOURCE, "unregister")


def test_malloc_may_be_called_under_libcs_own_locks():
    source = """#include <pthread.h>
        void nothing(void) {}
        int main(void) {
            for (int i = 0; i < 200; i++) atexit(nothing), pthread_atfork(0, 0, nothing); }"""
    assert findings(build("program", source)) == []
    if tuple(map(int, platform.libc_ver()[1].split("."))) >= (2, 35):
        assert findings(HEAP, "allocate-while-the-loader-waits") == []


def test_a_double_free_explains_the_abort():
    (bad,) = findings(HEAP, "free-twice", status=-signal.SIGABRT)
    assert leads_to(bad["stack"], SOURCE, "twice-second")
    assert leads_to(bad["first_free_stack"], SOURCE, "twice-first")
    assert leads_to(bad["allocation_stack"], SOURCE, "twice-allocation")


def test_so_does_a_free_inside_a_block():
    (bad,) = findings(HEAP, "free-interior", status=-signal.SIGABRT)
    assert "32 bytes inside" in bad["message"] and leads_to(bad["stack"], SOURCE, "interior-free")


@pytest.mark.any_driver
def test_heap_memory_that_is_given_to_the_driver_to_free():
    (bad,) = findings(HEAP, "free-on-the-device")
    assert "wrong function" in bad["message"]
    assert leads_to(bad["allocation_stack"], SOURCE, "wrong-allocation")


@pytest.mark.parametrize("scenario", ["race 50000", "short-threads 3000", "forks 30"])
def test_no_block_is_lost_track_of_in(scenario):
    assert findings(HEAP, *scenario.split()) == []
    notes = report("--all", "out.culens")["findings"]
    assert not [x for x in notes if x["stack"] and x["stack"][0]["function"] == "churn"]


def test_a_helper_that_never_touches_cuda_is_not_judged_beside_one_that_does():
    source = "void *volatile p; int main(void) { for (int i = 0; i < 99; i++) p = malloc(9); }"
    run("cc", "-g", "-xc", "-include", "stdlib.h", "-", "-o", "helper", input=source)
    assert findings("./helper")[0]["count"] == 99
    assert findings("sh", "-c", f"./helper; {HEAP} race 1") == []
