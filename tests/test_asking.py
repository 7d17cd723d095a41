"""Marks, and questions from inside the program, in C and in Python."""

import errno
import json
import shutil
import sys
from textwrap import dedent

import culens
import harness
import pytest
from harness import BUILD, ROOT, environment, leads_to, record, run
from pythons import python

ASKING, SOURCE = BUILD / "tests/asking", "tests/programs/asking.c"
IMPORTS = {
    "PYTHONPATH": f"{ROOT}/bindings/python:{ROOT}/tests/programs",
    "PYTHONDONTWRITEBYTECODE": "1",
}
HOSTILE = "<img/src=x/onerror=window.taken=1>&amp;$x$"


def with_libculens():
    return {"LD_LIBRARY_PATH": f"{BUILD}/lib:{environment().get('LD_LIBRARY_PATH', '')}"}


def answers(done):
    """The result, the counts of findings and of holders, the text and the JSON of each."""
    fields = done.stdout.split("\f")[:-1]
    groups = (fields[i : i + 5] for i in range(0, len(fields), 5))
    return [(int(rc), int(n), int(held), text, json.loads(x)) for rc, n, held, text, x in groups]


def test_c_gets_the_findings_so_far_and_what_is_held_since_a_mark():
    done, _ = record(ASKING, "epochs", 1, env=with_libculens())
    clean, whole, since, unknown = answers(done)
    assert clean[:3] == (0, 0, 0) and clean[4]["calls"]["cuMemFree_v2"] == 1
    assert whole[:3] == (0, 1, 0) and leads_to(whole[4]["findings"][0]["stack"], SOURCE, "twice")
    assert since[:3] == (0, 0, 1) and leads_to(since[4]["held"][0]["stack"], SOURCE, "kept")
    for *_, text, told in clean, whole, since:
        assert text == told["text"]
    assert unknown[:3] == (-errno.ENOMSG, 0, 0) and "never made" in unknown[3]
    between = harness.culens("memory", "--between", "start", 'époque "2"', "out.culens")
    assert "époque" in between.stdout


def test_c_gets_notes_when_it_asks_for_them():
    plain, everything = answers(record(ASKING, "notes", env=with_libculens())[0])
    assert everything[1] > plain[1] == len(plain[4]["findings"])
    assert "note" in {x["severity"] for x in everything[4]["findings"]}


def test_c_is_told_how_to_start_if_it_is_not_traced():
    seen = answers(run(ASKING, "epochs", 0, env=with_libculens()))
    assert [x[0] for x in seen] == [-errno.ENOTCONN] * 4
    assert "culens run -- " in seen[0][3] and seen[0][4] is None


def test_c_is_refused_bad_arguments():
    assert run(ASKING, "misuse", env=with_libculens()).stdout == "refused\n"


def program(body, interpreter=sys.executable):
    """Its first line is line 2."""
    return [interpreter, "-c", "import culens; from device import *" + dedent(body)]


@pytest.mark.parametrize("label", ["3.9", "3.14"])
def test_python_gets_findings_as_objects(label):
    body = """
    clean = culens.report()
    assert clean.traced and not clean and clean.findings == [] and list(clean) == []
    alloc(out, 64), free(address)
    free(address)
    (finding,) = found = culens.report()
    assert found and found[0] == finding and len({finding, *found.findings}) == 1
    assert (finding.rule, finding.severity, finding.count) == ("bad-free", "error", 1)
    assert finding.stack[0] == culens.Frame("<module>", "<string>", 5), finding.stack
    assert finding.json["first_free_stack"][0]["line"] == 4 and finding.advice
    assert finding.message in str(finding) and str(finding) in repr(found)
    assert not clean, "a report is of one moment"
    print(finding)
    """
    done, _ = record(*program(body, python(label)), env=IMPORTS)
    assert "bad-free" in done.stdout and done.stdout in done.stderr


@pytest.mark.parametrize(("library", "is_cache"), [("xla_cuda_plugin", True), ("libtorch", False)])
def test_only_the_events_of_a_library_that_pools_them_are_a_cache(library, is_cache):
    source = "void make(void) { CUevent event; OK(cuEventCreate(&event, 0)); }"
    path = harness.build(f"{library}.so", source, "-lcuda")
    body = f"""
    import ctypes
    alloc(out, 100)
    culens.mark("test")
    ctypes.CDLL("{path}").make()
    (held,) = culens.report(since="test").held
    assert (held.kind, held.cache) == ("event", {is_cache})
    """
    record(*program(body), env=IMPORTS)


def test_python_sees_what_is_held_since_a_mark():
    body = """
    alloc(out, 100), free(address), free(address), alloc(out, 200)
    culens.mark("epoch 3")
    for _ in range(3): alloc(out, 1024)
    alloc(out, 300), free(address)
    found = culens.report(since="epoch 3")
    (held,) = found.held
    assert not found and culens.report()
    assert (held.call, held.count, held.bytes, held.cache) == ("cuMemAlloc_v2", 3, 3072, False)
    assert held.stack[0].line == 4
    try: culens.report("epoch 4")
    except culens.Error as error: print(type(error).__name__, error)
    """
    done, _ = record(*program(body), env=IMPORTS)
    assert done.stdout.startswith("Error ") and "epoch 4" in done.stdout


def test_an_untraced_report_says_how_to_start_and_cannot_pass_for_a_clean_one():
    assert culens.mark("nothing happens") is None
    found = culens.report()
    assert not found.traced
    for shown in str(found), repr(found), found._repr_html_():
        assert "culens run -- python" in shown and "install-kernel" in shown
    members = [lambda x: x.findings, lambda x: x.held, lambda x: x.json, lambda x: x[0]]
    for check in bool, len, list, *members:
        with pytest.raises(culens.NotTraced, match="culens run"):
            check(found)


def test_under_trace_there_are_no_findings_to_ask_for():
    done = harness.culens("trace", "--", *program("\nculens.report()"), env=IMPORTS, status=1)
    assert "Error: " in done.stderr and "NotTraced" not in done.stderr


def test_on_failure_calls_back_under_culens_env():
    variables = json.loads(harness.culens("env", "--json", "-o", ".").stdout)
    body = """
    from failing_cuda import load
    culens.on_failure(lambda failure: print(failure.call))
    load(5000)
    """
    assert run(*program(body), env=IMPORTS | variables).stdout == "cuModuleLoadData\n"


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no Chromium: run ./setup test")
def test_in_html_the_programs_names_stay_text_in_the_pages_own_colour():
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright
    body = f"""
    exec(compile("alloc(out, 64), free(address), free(address)", {HOSTILE!r}, "exec"))
    print(culens.report()._repr_html_())
    """
    html = record(*program(body), env=IMPORTS)[0].stdout
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(f'<body style="color:rgb(1, 2, 3)">{html}')
        assert f"{HOSTILE}:1" in page.inner_text("body")
        tags = page.eval_on_selector_all("body *", "all => all.map(x => x.localName)")
        assert set(tags) == {"div", "pre", "b"}
        assert page.eval_on_selector("pre", "x => getComputedStyle(x).color") == "rgb(1, 2, 3)"
