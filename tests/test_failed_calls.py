"""failed-call: what no other rule explains."""

import pytest
from harness import build, record, report

pytestmark = pytest.mark.any_driver

BAD_STREAM = "CUstream stream; REQUIRE(cuStreamCreate(&stream, 99));"
GOOD_STREAM = "OK(cuStreamCreate(&stream, 0)); OK(cuStreamDestroy_v2(stream));"
DRIVER = "-l:libcuda.so.1"


def verdicts(body, status=0, *flags):
    source = f"void probe(void); int main(void) {{ start_cuda(); {body} return {status}; }}"
    record(build("program", source, "-g", *flags, DRIVER), status=status)
    found = report("--all", "out.culens")["findings"]
    return [(x["severity"], x["call"], x["count"]) for x in found if x["rule"] == "failed-call"]


@pytest.mark.parametrize(
    ("then", "status", "severity"),
    [("", 0, "warning"), ("", 1, "error"), (GOOD_STREAM, 1, "warning")],
    ids=["ignored", "fatal", "retried"],
)
def test_it_is_an_error_if_the_program_ended_for_it(then, status, severity):
    assert verdicts(BAD_STREAM + then, status) == [(severity, "cuStreamCreate", 1)]


@pytest.mark.parametrize(
    ("then", "expected"),
    [("", [("note", "cuStreamCreate", 1)]), (GOOD_STREAM, [])],
    ids=["taken", "probed"],
)
def test_a_framework_looks_at_its_results(then, expected):
    library = build("libtorch_probe.so", f"void probe(void) {{ {BAD_STREAM}{then} }}", DRIVER)
    assert verdicts("probe();", 0, library, "-Wl,-rpath,$ORIGIN") == expected


def test_a_lookup_that_fails_is_no_cause_of_a_bad_end():
    body = 'REQUIRE(cuGetProcAddress_v2("cuInit", NULL, 99990, 0, NULL));'
    assert verdicts(body, 1) == []
    assert [x["name"] for x in report("out.culens")["failed_calls"]] == ["cuGetProcAddress_v2"]
