"""Calls to a shared CUDA runtime that fail without reaching the driver."""

import sys

import pytest
from harness import (
    AGENT,
    REAL_DRIVER,
    build,
    call_lines,
    calls,
    culens,
    leads_to,
    marked,
    record,
    report,
    run,
)
from runtimes import DRIVER, PROGRAM, build_program, build_runtime

API = '#include "standin/cudart/runtime_api.h"\n'
HERE = "-Wl,-rpath,$ORIGIN"
PRIVATE = "libcudart-1a2b3c4d.so.13"
TWO_DEVICES = {"CULENS_STAND_IN_DEVICES": "2"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("shared"))


def runtime_calls():
    return [x for x in calls("out.culens") if x["api"] == "runtime"]


def refused_devices():
    return [x["args"]["device"] for x in runtime_calls()]


@pytest.mark.any_driver
@pytest.mark.parametrize("scenario", ["work", "poll"])
def test_calls_that_do_not_fail_leave_no_trace(program, scenario):
    found = record(program, scenario, options=["--all-calls"])[1]
    assert not found["findings"] and not runtime_calls()
    assert not [name for name in found["calls"] if name.startswith("cuda")]


@pytest.mark.any_driver
def test_a_failure_is_recorded_once_and_the_error_state_is_the_programs(program):
    (finding,) = record(program, "device", 3)[1]["findings"]
    assert [(x["name"], x["args"], x["result"]) for x in runtime_calls()] == 3 * [
        ("cudaSetDevice", {"device": 99}, "cudaErrorInvalidDevice")
    ]
    assert (finding["rule"], finding["count"]) == ("failed-call", 3)
    line = marked(PROGRAM, "device")[0]
    assert finding["message"].startswith(f"cudaSetDevice at runtime.c:{line} failed with cuda")
    assert "CUDA_VISIBLE_DEVICES" in finding["advice"]
    assert not REAL_DRIVER or "Invalid device number 99" in finding["log"][0]


@pytest.mark.any_driver
def test_arguments_on_the_stack_are_passed_on_and_recorded(program):
    record(program, "pitch")
    (call,) = runtime_calls()
    assert call["result"] == "cudaErrorInvalidPitchValue"
    assert [call["args"][x] for x in ("dpitch", "spitch", "width", "height")] == [32, 48, 64, 2]
    (line,) = call_lines(culens("trace", "-e", "%runtime", "out.culens").stdout)
    assert "kind=cudaMemcpyDefault, cudaStreamPerThread)" in line


@pytest.mark.any_driver
def test_a_failure_of_the_drivers_is_not_recorded_again_and_what_follows_is_folded(program):
    record(program, "too-much")
    assert "cudaMalloc" not in [x["name"] for x in runtime_calls()]
    (finding,) = (x for x in report("--all", "out.culens")["findings"] if "result" in x)
    assert (finding["call"], finding["followers"]) == ("cuMemAlloc_v2", 1)


def test_every_call_after_a_failed_start_follows_from_it(program):
    (finding,) = record(program, "carry-on", env={"CULENS_STAND_IN_NO_START": "1"})[1]["findings"]
    assert (finding["call"], finding["followers"]) == ("cuInit", 2)
    assert leads_to(finding["stack"], PROGRAM, "start")


@pytest.mark.any_driver
def test_a_call_from_a_host_callback_is_explained(program):
    (finding,) = record(program, "callback")[1]["findings"]
    assert finding["severity"] == "error" and finding["message"].startswith("cudaFreeHost at")
    assert "host callback" in finding["message"] and leads_to(finding["stack"], PROGRAM, "callback")


def test_a_filter_takes_a_runtime_function_only_for_its_failures(program):
    record(program, "device", 1)
    assert "--failed-only" in culens("trace", "-e", "cudaSetDevice", "out.culens", status=2).stderr
    assert len(calls("out.culens", "--failed-only", "-e", "cudaSetDevice")) == 1
    assert "cudaSetDevice" not in culens("trace", "-e", "!cudaSetDevice", "out.culens").stdout


def test_without_a_recorder_failures_only_pass_through(program):
    run(program, "device", 2, env={"LD_PRELOAD": str(AGENT)})


USER = """
int set(int device) { return cudaSetDevice(device); }
int get(void) { int device = -1; cudaGetDevice(&device); return device; }
int error(void) { return cudaGetLastError(); }
"""
TWO_USERS = """
import ctypes, sys
a = ctypes.CDLL("./liba.so", int(sys.argv[1]))
print(a.set(1), a.get())
b = ctypes.CDLL("./libb.so")
for turn in range(3):
    print(b.get(), a.get(), b.set(70 + turn), a.error(), b.error(), a.set(80 + turn), b.error())
"""


@pytest.mark.parametrize("mode", [0, 256], ids=["local", "global"])
@pytest.mark.parametrize(("name", "major"), [("libcudart.so.12", 12), (PRIVATE, 13)])
def test_each_library_keeps_the_runtime_that_it_would_have_had(tmp_path, name, major, mode):
    build("liba.so", API + USER, build_runtime(tmp_path / "libcudart.so.13"), HERE, *DRIVER)
    build("libb.so", API + USER, build_runtime(tmp_path / name, major), HERE, *DRIVER)
    command = (sys.executable, "-c", TWO_USERS, mode)
    bare = run(*command, env=TWO_DEVICES).stdout
    shared = major == 13 and mode
    assert bare.splitlines()[1] == ("1 1 101 101 0 101 101" if shared else "0 1 101 0 101 101 0")
    assert record(*command, env=TWO_DEVICES)[0].stdout == bare
    assert refused_devices() == [70, 80, 71, 81, 72, 82]


def test_of_two_copies_that_are_loaded_at_the_start_the_first_serves_all(tmp_path):
    first = build_runtime(tmp_path / "libcudart.so.13")
    user = build("libb.so", API + USER, build_runtime(tmp_path / PRIVATE), HERE, "-Wl,-z,lazy")
    source = """int set(int), error(void);
    int main(void) { REQUIRE(set(9) == 101 && error() == 101); return cudaSetDevice(0); }"""
    program = build("main", API + source, first, user, HERE)
    run(program)
    record(program)
    assert refused_devices() == [9]


LIBRARIES = """from ctypes import CDLL, RTLD_GLOBAL
def load(name, mode=0): return CDLL(f"./lib{name}.so", mode)
runtime = lambda mode=0: CDLL("./libcudart.so.13", mode)
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    first, private = (build_runtime(folder / name) for name in ("libcudart.so.13", PRIVATE))
    setter = API + "int set(int device) { return cudaSetDevice(device); }"
    spy = 'int cudaSetDevice(int device) { return 5; } int other(void) { return puts(""); }'
    (folder / "own.map").write_text("OWN { cuda*; };")
    (folder / "other.map").write_text("OWN { other; };")
    user = build(folder / "liba.so", API + USER, first, HERE)
    front = build(folder / "libspy.so", spy)
    build(folder / "libtop.so", "", "-Wl,--no-as-needed", front, user, HERE)
    for name in "own", "other":
        build(folder / f"lib{name}.so", spy, f"-Wl,--version-script={folder}/{name}.map")
    forwarder = """static int (*real)(int);
    __attribute__((constructor)) static void look(void) {
        real = dlsym(dlopen("libcudart.so.13", RTLD_NOW), "cudaSetDevice");
    }
    int cudaSetDevice(int device) { puts("saw"), fflush(stdout); return real(device); }"""
    build(folder / "libforwarder.so", forwarder, "-O2")
    build(folder / "libsetter.so", setter, private, HERE)
    build(folder / "libtail.so", API + USER, private, HERE, "-O2")
    build(folder / "libfree.so", API + "int drop(void) { return cudaFree(0); }", first, HERE)
    table = """cudaError_t (*table[])(int) = {cudaSetDevice};
    int set(int device) { return table[0](device); }
    int error(void) { return cudaGetLastError(); }"""
    build(folder / "libtable.so", API + table, private, HERE)
    apply = "int use(int (*f)(int)) { return f(9) + cudaGetLastError(); }"
    build(folder / "libapply.so", API + apply, private, HERE)
    return folder


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("load('spy', RTLD_GLOBAL); print(load('a').set(9))", "5"),
        ("load('other', RTLD_GLOBAL); print(load('a').set(9))", "5"),
        ("load('own', RTLD_GLOBAL); print(load('a').set(9))", "101"),
        ("load('spy'); print(load('a').set(9))", "101"),
        ("a = load('a'); load('spy', RTLD_GLOBAL); print(a.set(9))", "101"),
        ("runtime(); load('forwarder', RTLD_GLOBAL); print(load('a').set(9))", "saw\n101"),
        ("print(load('top').set(9))", "5"),
        ("a = load('a'); print(load('top').set(9))", "101"),
        ("r = runtime(RTLD_GLOBAL); print(load('setter').set(9), r.cudaGetLastError())", "101 101"),
        ("r = runtime(); print(load('setter').set(9), r.cudaGetLastError())", "101 0"),
        (
            "s = load('setter'); r = runtime(RTLD_GLOBAL); print(s.set(9), s.cudaGetLastError())",
            "101 101",
        ),
        (
            "runtime(); t = load('table'); runtime(RTLD_GLOBAL); print(t.set(9), t.error())",
            "101 101",
        ),
        ("load('a'); t = load('table'); print(t.set(9), t.error())", "101 101"),
        ("load('free'); t = load('tail'); print(t.set(9), t.error())", "101 101"),
        (
            "r = runtime(); f = r.cudaSetDevice; print(load('apply').use(f), r.cudaGetLastError())",
            "101 101",
        ),
        (
            "r = runtime(); f = r.cudaSetDevice; load('setter'); print(f(9), r.cudaGetLastError())",
            "101 101",
        ),
    ],
)
def test_a_call_reaches_the_definition_that_the_loader_would_have_chosen(
    libraries, script, printed
):
    command = (sys.executable, "-c", f"import os; os.chdir('{libraries}')\n{LIBRARIES}{script}")
    assert run(*command).stdout.strip() == printed
    assert record(*command)[0].stdout.strip() == printed
    assert refused_devices() == [9]


def test_a_function_that_is_looked_up_is_watched_and_an_absent_runtime_stays_absent(tmp_path):
    build_runtime(tmp_path / "libcudart.so.13")
    script = """import ctypes
print(hasattr(ctypes.CDLL(None), "cudaSetDevice"))
runtime = ctypes.CDLL("./libcudart.so.13")
print(hasattr(runtime, "cudaEventCreate"), runtime.cudaSetDevice(7), runtime.cudaGetLastError())
"""
    assert record(sys.executable, "-c", script)[0].stdout == "False\nFalse 101 101\n"
    assert refused_devices() == [7]


def test_a_runtime_that_is_unloaded_and_loaded_elsewhere_is_found_again(tmp_path):
    build("liba.so", API + USER, build_runtime(tmp_path / "libcudart.so.13"), HERE, *DRIVER)
    source = """#include <sys/mman.h>
    int main(void) {
        REQUIRE(dlopen("libcuda.so.1", RTLD_NOW));
        for (int device = 5; device < 8; device++) {
            void *library = dlopen("./liba.so", RTLD_NOW);
            Dl_info runtime;
            REQUIRE(((int (*)(int))dlsym(library, "set"))(device) == 101);
            REQUIRE(dladdr(dlsym(library, "cudaGetLastError"), &runtime));
            dlclose(library);
            REQUIRE(mmap(runtime.dli_fbase, 16384, 0, MAP_PRIVATE | MAP_ANON, -1, 0) != MAP_FAILED);
        }
    }"""
    record(build("main", source))
    assert refused_devices() == [5, 6, 7]


def test_a_child_that_was_forked_while_another_thread_unloaded_a_library(tmp_path):
    build("libgoing.so", "int unused;")
    source = """#include <sys/mman.h>
    #include <sys/wait.h>
    int main(void) {
        int status;
        struct link_map *going = dlopen("./libgoing.so", RTLD_NOW);
        if (!fork()) {
            /* As dlclose leaves it for a moment: unmapped, and still on the loader's list. */
            REQUIRE(!munmap((void *)((uintptr_t)going->l_ld & -4096), 4096));
            _exit(cudaSetDevice(7));
        }
        REQUIRE(wait(&status) > 0 && status == 101 << 8);
    }"""
    runtime = build_runtime(tmp_path / "libcudart.so.13")
    program = build("main", "#include <link.h>\n" + API + source, runtime, HERE, "-Wl,-z,now")
    record(program)
    assert refused_devices() == [7]


def test_another_preload_still_gets_the_calls(program):
    source = """int cudaSetDevice(int device) {
        printf("saw %d\\n", device);
        return ((int (*)(int))dlsym(RTLD_NEXT, "cudaSetDevice"))(device);
    }"""
    done, _ = record(program, "device", 1, env={"LD_PRELOAD": str(build("libspy.so", source))})
    assert done.stdout == "saw 99\n" and refused_devices() == [99]
