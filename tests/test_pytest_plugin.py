"""`pytest --culens`, on suites that reach the driver through ctypes."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from harness import ROOT, report, run
from inside import WITH_BINDING, line_of, recording_itself

pytestmark = pytest.mark.any_driver
# The same whichever plug-ins are installed here.
ALONE = WITH_BINDING | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PYTEST = [sys.executable, "-m", "pytest", "-p", "pytest_culens", "-p", "xdist.plugin", "-rA"]
PRELUDE = "import functools, os, pytest, unittest\nfrom plain_cuda import *\nKEPT = []\n"

SUITE = """
    @functools.cache
    def workspace():
        return Buffer()

    @pytest.fixture(scope="module")
    def model():
        return {"weights": [Buffer() for _ in range(20)], "history": []}

    @pytest.fixture
    def batch():
        yield (pointer := allocate())
        free(pointer)

    def test_no_cuda(): pass
    def test_frees(): free(allocate())
    def test_launches(batch): assert launch(batch) == 0
    def test_warms_up(): workspace()
    def test_warms_up_too(): workspace()
    def test_wider_fixture(model): assert model["weights"]
    def test_replaces(model): model["gradient"] = Buffer()

    def test_warms_up_twice(model):
        if len(graphs := model.setdefault("graphs", [])) < 2:
            graphs.append(Buffer())

    def test_cycle():
        cycle = [Buffer()]
        cycle.append(cycle)

    def test_expects_an_exception():
        with pytest.raises(ZeroDivisionError) as caught:
            buffer = Buffer()
            1 / 0

    class TestInstance:
        def test_keeps_an_attribute(self): self.buffer = Buffer()

    class TestCase(unittest.TestCase):
        @classmethod
        def setUpClass(cls): cls.shared = Buffer()
        def setUp(self): self.buffer = Buffer()
        def test_unittest(self): self.assertTrue(self.shared)

    @pytest.mark.culens_exempt
    def test_exempt(): allocate()

    @pytest.mark.xfail
    def test_expected_to_fail():
        buffer = Buffer()
        assert False

    def test_leaks_memory():
        workspace()
        allocate(8192)  # memory

    def test_leaks_a_handle():
        create_event()  # handle

    def test_leaks_into_a_fixture(model):
        model["history"].append(Buffer())  # fixture

    def test_frees_twice():
        free(pointer := allocate())
        free(pointer)  # twice
"""
GUILTY = {
    "test_leaks_memory": ("memory", "leaves behind 1 block of device memory (8 KiB)"),
    "test_leaks_a_handle": ("handle", "leaves behind 1 event"),
    "test_leaks_into_a_fixture": ("fixture", "leaves behind 1 block"),
    "test_frees_twice": ("twice", "error: bad-free"),
}


def run_suite(source, *options, status=1, env=ALONE, command=PYTEST):
    Path("test_it.py").write_text(PRELUDE + textwrap.dedent(source))
    return run(*command, *options, env=env, status=status)


def outcomes(done, outcome):
    return set(re.findall(rf"^{outcome} test_it.py::(?:\w+::)?(\S+)", done.stdout, re.M))


def failure_of(done, name):
    return re.search(rf"_ {name} _+\n(.*?)\n[_=]{{3}}", done.stdout, re.S)[1]


@pytest.mark.parametrize(("seed", "workers"), [(None, 0), (1, 0), (2, 0), (3, 2)])
def test_exactly_the_guilty_fail_in_any_order(seed, workers):
    if seed:
        Path("conftest.py").write_text(
            "import random\n"
            f"def pytest_collection_modifyitems(items): random.Random({seed}).shuffle(items)\n"
        )
    done = run_suite(SUITE, "--culens", "-n", workers)
    assert outcomes(done, "FAILED") == set(GUILTY) and "4 failed, 13 passed, 1 xf" in done.stdout
    for name, (mark, words) in GUILTY.items():
        text = failure_of(done, name)
        assert words in text and f"test_it.py:{line_of(mark, 'test_it.py')})" in text
        assert text.count("culens: ") == 1 and "_pytest_" not in text
    assert "culens: 17 judged, of which" in done.stdout
    assert not list(Path().glob("*.culens")) and "culens:" not in done.stderr


def test_the_last_test_of_a_fixture_is_judged_before_that_is_torn_down():
    done = run_suite(SUITE, "--culens", "-k", "into_a_fixture")
    assert outcomes(done, "FAILED") == {"test_leaks_into_a_fixture"}


def test_only_a_test_that_leaves_something_runs_again_and_wider_fixtures_never_do():
    run_suite(
        """
        def note(word):
            with open("runs", "a") as file: print(word, file=file)

        @pytest.fixture(scope="session")
        def model():
            note("up")
            yield Buffer()
            note("down")

        def test_clean(model): note("clean")
        def test_warm(model): note("warm"); KEPT or KEPT.append(Buffer())
        def test_leaky(model): note("leaky"); KEPT.append(Buffer())
        """,
        "--culens",
    )
    runs = ["up", "clean", "warm", "warm", "leaky", "leaky", "leaky", "down"]
    assert Path("runs").read_text().split() == runs


def test_an_error_in_a_wider_teardown_is_still_reported_with_its_output():
    source = """
        @pytest.fixture(scope="module")
        def broken():
            yield
            print("last words")
            raise RuntimeError("in teardown")
        def test_it(broken): pass
    """
    done = run_suite(source, "--culens")
    assert "1 passed, 1 error" in done.stdout and "RuntimeError: in teardown" in done.stdout
    assert re.search(r"Captured stdout teardown -+\nlast words", done.stdout)


def test_a_test_that_cannot_pass_twice_is_judged_by_what_it_leaves():
    source = """
        def test_warm():
            buffer = Buffer()
            assert not KEPT
            KEPT.append(buffer)
        def test_leaky():
            KEPT.append(Buffer())
            assert len(KEPT) == 2
    """
    done = run_suite(source, "--culens")
    assert outcomes(done, "FAILED") == {"test_leaky"}
    assert re.findall(r"or a leak\? \S+::(\w+) does not pass when", done.stdout) == ["test_warm"]


def test_what_a_second_run_breaks_is_laid_at_its_door():
    source = """
        @pytest.fixture(scope="module")
        def pointer(): return allocate()
        def test_appends(): KEPT.append(KEPT[0] if KEPT else Buffer())
        def test_relies_on_that(): assert len(KEPT) == 1
        def test_frees(pointer): create_event(); free(pointer)
    """
    done = run_suite(source, "--culens")
    assert "ran again:\n  test_it.py::test_appends" in done.stdout
    assert re.search("bad-free.*in the second run", failure_of(done, "test_frees"), re.S)
    done = run_suite(source, "--culens", "--culens-once", status=0)
    assert "::test_appends was not run again, and leaves behind:\n  1 block" in done.stdout


def test_doctests_long_names_and_a_faked_open_are_judged_too():
    source = """
        from unittest import mock

        def documented():
            '>>> _ = allocate()'

        @pytest.mark.parametrize("name", ["x" * 600])
        def test_long(name): allocate()

        class TestFaked(unittest.TestCase):
            @classmethod
            def setUpClass(cls): mock.patch("builtins.open", mock.mock_open()).start()
            @classmethod
            def tearDownClass(cls): mock.patch.stopall()
            def test_faked(self): pass
    """
    done = run_suite(source, "--culens", "--doctest-modules")
    assert "2 failed, 1 passed" in done.stdout and done.stdout.count("\nculens: leak: ") == 2


def test_subtests_are_reported_once():
    source = """
        class Test(unittest.TestCase):
            def test_warm(self):
                with self.subTest(): KEPT or KEPT.append(Buffer())
            def test_failing(self):
                with self.subTest(): self.fail(Buffer())
    """
    bare, traced = (
        run_suite(source, "-v", *flag).stdout.splitlines()[-1] for flag in ([], ["--culens"])
    )
    assert re.findall(r"\d+ [a-z ]+", bare) == re.findall(r"\d+ [a-z ]+", traced)


def test_an_error_counts_before_a_skip_and_in_a_wider_teardown():
    source = """
        def twice(): free(pointer := allocate()); free(pointer)
        @pytest.fixture(scope="module")
        def wide(): yield; twice()
        def test_skips(): twice(); pytest.skip()
        def test_last(wide): pass
    """
    done = run_suite(source, "--culens")
    assert (outcomes(done, "FAILED"), outcomes(done, "ERROR")) == ({"test_skips"}, {"test_last"})


def test_stopping_at_the_first_failure_reports_a_broken_teardown():
    source = """
        @pytest.fixture(scope="session")
        def broken(): yield; raise RuntimeError
        def test_leaks(broken): allocate()
        def test_never_runs(): pass
    """
    assert "1 failed, 1 error" in run_suite(source, "--culens", "-x").stdout


def test_a_fault_fails_the_test_that_launched_the_kernel():
    source = """
        def test_before(): launch(pointer := allocate()); driver().cuCtxSynchronize(); free(pointer)
        def test_faults(): assert launch(ctypes.c_uint64(8)) == 0  # launch
        def test_after(): pass
    """
    done = run_suite(source, "--culens")
    assert outcomes(done, "FAILED") == {"test_faults"}
    text = failure_of(done, "test_faults")
    assert "async-fault" in text and f"test_it.py:{line_of('launch', 'test_it.py')}" in text


def test_an_error_in_a_child_is_the_tests_own():
    source = """
        import subprocess, sys
        def test_child():
            twice = "from plain_cuda import *; free(p := allocate()); free(p)"
            subprocess.run([sys.executable, "-c", twice], check=True)
        def test_after(): pass
    """
    assert outcomes(run_suite(source, "--culens"), "FAILED") == {"test_child"}


def test_a_test_that_fails_by_itself_gets_the_cause_and_no_leak():
    done = run_suite("def test_it(): assert launch(allocate(), 2048) == 0", "--culens")
    assert re.search(r"- culens -+\nerror: launch-config: ", done.stdout)
    assert "leaves behind" not in done.stdout and "assert 1 == 0" in done.stdout


def test_options_reach_culens_and_the_flag_can_be_in_the_configuration():
    Path("pytest.ini").write_text("[pytest]\naddopts = --culens\n")
    Path("my known.supp").write_text("leak: test_known\n")
    source = "def test_known(): allocate()\ndef test_new(): allocate()"
    done = run_suite(source, "--culens-options=-o kept.culens --suppressions 'my known.supp'")
    assert outcomes(done, "FAILED") == {"test_new"}
    assert report("kept.culens")["calls"]["cuMemAlloc_v2"] == 4


def test_it_works_in_a_process_that_is_traced_already():
    done = run_suite("def test_it(): allocate()", "--culens", env=ALONE | recording_itself())
    assert outcomes(done, "FAILED") == {"test_it"}
    assert report("recordings")["calls"]["cuMemAlloc_v2"] == 3


def test_a_copy_of_the_package_anywhere_judges_the_same():
    shutil.copytree(ROOT / "bindings/python", "vendored")
    env = ALONE | {"PYTHONPATH": f"{Path('vendored').resolve()}:{ROOT}/tests/programs"}
    done = run_suite("def test_it(): allocate()", "--culens", "test_it.py", env=env)
    assert outcomes(done, "FAILED") == {"test_it"}


def test_without_the_flag_nothing_is_loaded():
    source = """
        @pytest.mark.culens_exempt
        def test_it():
            import sys
            assert "culens" not in sys.modules
            assert "culens-agent" not in open("/proc/self/maps").read()
    """
    assert "culens:" not in run_suite(source, "--strict-markers", status=0).stdout


def test_a_script_that_calls_pytest_is_not_run_twice():
    Path("main.py").write_text("import pytest, sys; print('once'); sys.exit(pytest.main())")
    command = [sys.executable, "main.py", "-p", "pytest_culens"]
    done = run_suite("def test_it(): pass", "--culens", status=4, command=command)
    assert done.stdout.count("once") == 1 and "culens run -- python" in done.stderr


def test_if_culens_dies_no_later_test_passes():
    source = """
        def test_kills_it(): os.kill(os.getppid(), 9)
        def test_after(): pass
    """
    done = run_suite(source, "--culens", status=-9)
    assert outcomes(done, "FAILED") == {"test_kills_it", "test_after"}
    assert "culens could not judge the test" in done.stdout
