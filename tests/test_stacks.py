"""Stacks: native and Python frames, in `trace -k` and in findings."""

import json
import os
from pathlib import Path

import pytest
import pythons
from harness import ROOT, SAXPY, build, calls, culens, record, run

PYTHON_PROGRAM = ROOT / "tests/programs/python_stacks.py"
LEAK = """
#line 1 "leak.c"
static inline __attribute__((always_inline)) void inner(void) {
    CUdeviceptr p; OK(cuMemAlloc_v2(&p, 64)); }
void leak(void) {
    for (volatile int i = 0; i < 20; i++) inner(); }
"""
MAIN = 'int main(void) { start_cuda(); leak(); puts("done"); }'
INLINED = [("inner", "leak.c", 2), ("leak", "leak.c", 4)]


def places(stack):
    return [(x["function"], x["file"] and Path(x["file"]).name, x["line"]) for x in stack]


def leak_in(*command, **options):
    (leak,) = record(*command, **options)[1]["findings"]
    return leak


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -no-pie", "-O2 -fno-omit-frame-pointer"])
def test_functions_lines_and_inlining(flags):
    stack = leak_in(build("program", LEAK + MAIN, "-g", *flags.split(), "-lcuda"))["stack"]
    assert places(stack)[:2] == INLINED and stack[0]["inlined"]
    assert stack[2]["function"] == "main" and stack[-1]["function"] == "_start"


def test_stripped_code_is_a_module_and_an_offset_until_its_debug_file_is_there():
    program = build("program", LEAK + MAIN, "-g", "-lcuda", "-Wl,--no-export-dynamic")
    run("objcopy", "--only-keep-debug", program, "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    assert places(leak_in(program)["stack"])[:2] == INLINED

    os.rename("program.debug", "elsewhere")
    frame = leak_in(program)["stack"][0]
    assert (frame["function"], frame["module"]) == (None, str(program))
    assert f"program+{frame['offset']}" in culens("report", "out.culens").stdout
    call = hex(int(frame["offset"], 16) - 1)
    assert "leak.c:2" in run("addr2line", "-e", "elsewhere", call).stdout


def test_libraries_that_are_unloaded_and_deleted_and_whose_addresses_others_take():
    for name in ("first", "second"):
        build(f"{name}.so", LEAK.replace("leak.c", f"{name}.c"), "-g", "-lcuda")
    source = """int main(int count, char **words) {
        start_cuda();
        for (int i = 1; i < count; i++) {
            void *library = dlopen(words[i], RTLD_NOW);
            ((void (*)(void))dlsym(library, "leak"))();
            dlclose(library);
            unlink(words[i]);
        } }"""
    _, summary = record(build("program", source, "-lcuda"), "./first.so", "./second.so")
    assert {places(x["stack"])[0] for x in summary["findings"]} == {
        ("inner", "first.c", 2),
        ("inner", "second.c", 2),
    }


def test_a_library_that_is_loaded_anew_for_each_leak_is_one_site():
    build("plugin.so", "void leak(void) { CUevent e; cuEventCreate(&e, 0); }", "-g", "-lcuda")
    source = """int main(void) {
        start_cuda();
        for (int i = 0; i < 30; i++) {
            void *library = dlopen("./plugin.so", RTLD_NOW);
            ((void (*)(void))dlsym(library, "leak"))();
            dlclose(library);
        } }"""
    assert leak_in(build("program", source, "-lcuda"))["count"] == 30


def test_through_a_signal_a_realigned_frame_and_alloca():
    source = f"""#include <alloca.h>\n#include <signal.h>\n{LEAK}
        void handler(int unused) {{ leak(); puts("handled"); }}
        __attribute__((noinline)) void aligned(int n) {{
            _Alignas(64) char wide[64]; char *more = alloca(n);
            printf("%p %p", wide, more); raise(SIGUSR1); puts("raised"); }}
        int main(int n, char **w) {{
            start_cuda(); signal(SIGUSR1, handler); aligned(n * 100); puts("done"); }}"""
    stack = leak_in(build("program", source, "-g", "-O2", "-lcuda"))["stack"]
    own = [x["function"] for x in stack if not x.get("library")]
    assert own == ["inner", "leak", "handler", "aligned", "main"]


def test_many_stacks_that_share_their_outer_frames_each_come_back_whole():
    source = """
        void left(int path), right(int path);
        void step(int path) {
            CUevent e;
            if (path == 1) cuEventCreate(&e, 0); else if (path & 1) left(path); else right(path); }
        void left(int path) { step(path / 2); }
        void right(int path) { step(path / 2); }
        int main(void) { start_cuda(); for (int i = 0; i < 700; i++) step(i * 37 % 700 + 1); }"""
    record(build("program", source, "-g", "-lcuda"))
    for i, call in enumerate(calls("out.culens", "-k", "-e", "cuEventCreate")):
        turns = [x["function"] for x in call["stack"] if x["function"] in ("left", "right")]
        assert int("1" + "".join("01"[x == "left"] for x in turns), 2) == i * 37 % 700 + 1
    assert i == 699


@pytest.mark.any_driver
def test_trace_shows_the_stack_of_what_acquires_releases_launches_or_fails():
    live = culens("trace", "-k", "-o", "out.culens", "--", SAXPY).stderr
    for text in (live, culens("trace", "-k", "out.culens").stdout):
        assert "CUDA_ERROR_INVALID_VALUE" in text and " > main (examples/saxpy.c:" in text
    stacked = {(x["name"], x["result"]) for x in calls("out.culens", "-k") if "stack" in x}
    assert {("cuMemAlloc_v2", "CUDA_SUCCESS"), ("cuMemFree_v2", "CUDA_SUCCESS")} <= stacked
    assert {x[1] for x in stacked if "Launch" in x[0]} == {
        "CUDA_SUCCESS",
        "CUDA_ERROR_INVALID_VALUE",
    }
    assert " > " not in culens("trace", "out.culens").stdout
    assert "from main (examples/saxpy.c:" in culens("report", "out.culens").stdout


def test_names_from_the_program_stay_text():
    source = LEAK.replace("leak.c", "\\033[31mred\\n.c") + MAIN
    done, summary = record(build("program", source, "-g", "-lcuda"))
    assert summary["findings"][0]["stack"][0]["file"].endswith("\033[31mred\n.c")
    texts = [culens(*words.split(), "out.culens").stdout for words in ("trace -k", "memory")]
    assert all("\033" not in x and "red\\n.c" in x for x in (done.stderr, *texts))


def python_stacks(label, *options):
    helper = build("helper.so", "void call(void (*back)(void)) { back(); getpid(); }", "-g")
    done, summary = record(pythons.python(label), PYTHON_PROGRAM, helper, options=options)
    return json.loads(done.stdout), calls("out.culens", "-k", "-e", "cuEventCreate"), summary


@pytest.mark.parametrize("options", [[], ["--host"]], ids=["default", "host"])
@pytest.mark.parametrize("label", pythons.SUPPORTED)
def test_python_frames_are_those_of_its_own_traceback(label, options):
    expected, recorded, summary = python_stacks(label, *options)
    assert len(recorded) == len(expected) > 100 and summary["complete"]
    for call, traceback in zip(recorded, expected, strict=True):
        frames = [[x["function"], x["file"], x["line"]] for x in call["stack"] if x.get("python")]
        assert frames == traceback
    mixed = [x["function"] for x in recorded[-1]["stack"] if not x.get("library")]
    assert mixed == ["note", "called_back", "call", "through_c", "<module>"]


def test_an_unknown_python_has_native_frames_and_the_report_says_so():
    _, recorded, summary = python_stacks(pythons.UNSUPPORTED)
    assert not any(x.get("python") for call in recorded for x in call["stack"])
    assert "_PyEval_EvalFrameDefault" in [x["function"] for x in recorded[0]["stack"]]
    assert "Python 3.8" in summary["recordings"][0]["limits"][0] and summary["complete"]
