"""The agent's reader of Python frames, in a probe that is preloaded into each interpreter."""

import pytest
from harness import BUILD, ROOT, build, run
from pythons import SUPPORTED, UNSUPPORTED, python

PROBE = {"LD_PRELOAD": str(BUILD / "tests/libpython_probe.so")}
HOOKS = PROBE | {"PROBE_HOOKS": "1", "MALLOC_PERTURB_": "165"}
every_version = pytest.mark.parametrize("label", SUPPORTED)


def scenario(label, name, env=PROBE):
    return run(python(label), "-S", ROOT / "tests/programs/python_frames.py", name, env=env).stdout


@every_version
def test_frames_equal_the_traceback(label):
    scenario(label, "tracebacks")


@every_version
def test_identity_follows_the_code_and_not_its_address(label):
    scenario(label, "identities")


@every_version
def test_frames_lie_between_the_right_native_ones(label):
    scenario(label, "places")


@every_version
def test_allocator_hooks_may_look_at_any_moment(label):
    # Free-threaded builds have only their own allocator.
    scenario(label, "life", HOOKS | ({} if "t" in label else {"PYTHONMALLOC": "malloc"}))


def test_an_old_version_is_named_and_has_no_frames():
    assert scenario(UNSUPPORTED, "version", HOOKS) == f"0 False b'{UNSUPPORTED}'\n"
    assert scenario("3.12", "version") == "2 True None\n"


@pytest.mark.parametrize(
    "version, code_size, more, text",
    [
        (0x030C01F0, 192, "", "(null)"),
        (0x030F00F0, 208, "", "3.15.0"),
        (0x030C00B1, 192, "", "3.12.0 preview"),
        (0x030C01F0, 192, "int _Py_NegativeRefcount;", "3.12.1 debug"),
        (0x030C01F0, 200, "", "3.12.1"),
        (0x030D01F0, 200, "", "3.13.1"),
    ],
)
def test_a_build_that_cannot_be_trusted_is_named(version, code_size, more, text):
    source = f"""
        unsigned long Py_Version = {version}, PyCode_Type[8] = {{[4] = {code_size}}};
        long _PyRuntime[99]; {more}
        void _PyEval_EvalFrameDefault(void) {{}}
        void PyGILState_GetThisThreadState(void) {{ abort(); }}
        int main(void) {{
            char *(*unsupported)(void) = dlsym(RTLD_DEFAULT, "python_unsupported");
            printf("%s", unsupported() ?: "(null)");
        }}"""
    assert run(build("imitation", source), env=HOOKS).stdout == text


@pytest.mark.parametrize("symbol, readable", [("PyInit__greenlet", 0), ("PyInit_other", 1)])
def test_hooks_on_release_keep_away_from_greenlet(symbol, readable):
    source = f"""
        void {symbol}(void) {{}}
        int main(void) {{
            return ((_Bool (*)(void))dlsym(RTLD_DEFAULT, "python_is_readable_in_release"))();
        }}"""
    run(build("imitation", source), env=PROBE, status=readable)


EMBEDDER = """
#define CALL(library, name, ...) ((long (*)())dlsym(library, #name))(__VA_ARGS__)
int main(int argc, char **argv)
{
    _Atomic long *stacks = dlsym(RTLD_DEFAULT, "probe_stacks_in_hooks");

    for (int load = 0; load < 2; load++) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);

        CALL(RTLD_DEFAULT, python_find);
        for (int life = 0; life < 2; life++) {
            CALL(library, Py_Initialize);
            *stacks = 0;
            CALL(library, PyRun_SimpleStringFlags, "import posix; posix.listdir()", NULL);
            printf("%d", *stacks > 0);
            CALL(library, Py_Finalize);
        }
        dlclose(library);
        CALL(RTLD_DEFAULT, python_find);
    }
}
"""


@every_version
def test_an_interpreter_may_be_loaded_restarted_and_unloaded(label):
    home = python(label).resolve().parent.parent
    name = f"libpython{label}.so.1.0"
    library = next(
        (f / name for f in (home / "lib", *home.glob("lib/*-gnu")) if (f / name).exists()), None
    )
    if not library:
        pytest.skip(f"this Python {label} has no {name}")
    env = HOOKS | {"PYTHONHOME": str(home)}
    assert run(build("embedder", EMBEDDER), library, env=env).stdout == "1111"
