"""What a line says about a call."""

import re

import pytest
from harness import (
    ARGUMENTS,
    FAILURES,
    REAL_DRIVER,
    SAXPY,
    build,
    call_lines,
    calls,
    culens,
    events,
    record,
    run,
)

pytestmark = pytest.mark.any_driver
SCENARIOS = ["scalars", "handles", "structs", "launches", "reloads", "graphs", "bad_pointers"]


def after_the_marker(text):
    lines = call_lines(text)
    return lines[lines.index("cuProfilerStart() = CUDA_SUCCESS") + 1 :]


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_lines_are_what_the_program_expects(scenario, clock):
    live = culens("trace", "-o", "t.culens", "--", ARGUMENTS, scenario, env={"CULENS_CLOCK": clock})
    expected = live.stdout.splitlines()
    assert expected
    assert after_the_marker(live.stderr) == expected
    assert after_the_marker(culens("trace", "t.culens").stdout) == expected


def test_json_has_the_fields_of_the_contract():
    record(SAXPY)
    allocation = calls("out.culens", "-e", "cuMemAlloc")[0]
    assert list(allocation) == [
        *("type", "name", "api", "pid", "tid", "start_ns", "duration_ns", "args", "result")
    ]
    assert (allocation["name"], allocation["api"]) == ("cuMemAlloc_v2", "driver")
    assert allocation["args"]["bytesize"] == 4 << 20
    assert allocation["pid"] == allocation["tid"]
    assert allocation["duration_ns"] > 0

    refused, launch = calls("out.culens", "-e", "%launch")
    assert (refused["result"], launch["result"]) == ("CUDA_ERROR_INVALID_VALUE", "CUDA_SUCCESS")
    assert (launch["kernel"], launch["symbol"]) == ("saxpy", "_Z5saxpyifPKfPf")
    assert launch["params"][:3] == [1 << 20, 2.5, allocation["args"]["dptr"]]
    assert launch["args"]["gridDimX"] == 4096
    stream = calls("out.culens", "-e", "cuStreamCreate")[0]["args"]
    assert stream == {"phStream": launch["args"]["hStream"], "Flags": "CU_STREAM_DEFAULT"}


def test_json_gives_null_for_an_output_that_was_not_written():
    record(ARGUMENTS, "scalars")
    failed = calls("out.culens", "-Z", "-e", "cuMemAlloc")
    assert [call["args"] for call in failed] == [{"dptr": None, "bytesize": 1 << 44}]


def test_json_holds_every_byte_of_the_largest_parameters():
    record(ARGUMENTS, "launches")
    (block,) = calls("out.culens", "-e", "cuLaunchKernel")[-1]["params"]
    words = b"".join(n.to_bytes(8, "little") for n in (1, 2, 0xABC, 4))
    assert bytes.fromhex(block) == words.ljust(32764, b"\0")


def test_json_keeps_hostile_text_a_string():
    record(ARGUMENTS, "bad_pointers")
    lookup = calls("out.culens", "-e", "cuModuleGetFunction")[-1]
    assert lookup["args"]["name"] == '\x1b[2J"\n\ufffd'


def test_the_drivers_log_follows_the_failure_and_omits_the_agents_own_probes():
    record(SAXPY)
    kinds = [event["type"] for event in events("out.culens", "--level", "warning")]
    assert kinds[0] == "call" and set(kinds[1:]) == {"log"}
    logged = [event["message"] for event in events("out.culens") if event["type"] == "log"]
    assert any("2048" in message for message in logged)


@pytest.mark.any_driver
@pytest.mark.parametrize(
    ("filters", "with_call", "by_itself"),
    [
        ([], False, True),
        (["--level=warning"], False, True),
        (["-Z"], True, False),
        (["-e", "%launch", "--tail=9"], True, False),
        (["-Z", "--level=error"], False, False),
    ],
)
def test_the_drivers_log_shows_once_with_its_call_or_by_itself(filters, with_call, by_itself):
    record(SAXPY)
    logged = [event["message"] for event in events("out.culens") if event["type"] == "log"]
    assert logged
    found = events("out.culens", *filters)
    attached = [(x["result"], x["log"]) for x in found if "log" in x]
    assert attached == [("CUDA_ERROR_INVALID_VALUE", logged)] * with_call
    assert [x["message"] for x in found if x["type"] == "log"] == logged * by_itself

    lines = culens("trace", *filters, "out.culens").stdout.splitlines()
    (failed,) = (n for n, line in enumerate(lines) if "= CUDA_ERROR_INVALID_VALUE" in line)
    assert (lines[failed + 1 :][: len(logged)] == [f" | {x}" for x in logged]) == with_call
    assert sum(line.endswith(logged[0]) for line in lines) == with_call + by_itself


@pytest.mark.any_driver
def test_a_live_trace_of_failures_has_the_drivers_log():
    assert re.search(
        r"INVALID_VALUE.*\n( \| .*\n)*? \| .*2048", culens("trace", "-Z", "--", SAXPY).stderr
    )


def test_a_kernel_is_asked_about_once_and_those_calls_are_flagged():
    _, summary = record(SAXPY)
    own = [call for call in calls("out.culens", "--own-calls") if call.get("own")]
    assert [call["name"] for call in own].count("cuFuncGetParamInfo") == 5
    assert summary["own_calls"] == len(own)
    assert not {call["name"] for call in own} & set(summary["calls"])


@pytest.mark.parametrize(
    "scenario",
    [
        *("launch_config", "kernel_queries", "parameter_limits", "fault", "fork_after_init"),
        *("broken_capture", "stale_graph"),
    ],
)
def test_the_driver_fails_as_a_gpu_does_with_and_without_culens(scenario):
    traced, summary = record(FAILURES, scenario)
    assert traced.stdout == run(FAILURES, scenario).stdout
    assert summary["failed_calls"]


CONFIGURED = """
int main(void) {
    CUlaunchAttribute attributes[10] = {0};
    uint64_t a = 1, b = 2, null = 0;
    void *params[] = {&a, &b, &null, &null};
    start_cuda();
    CUkernel kernel = load_kernel(SAXPY);
    for (int i = 0; i < 10; i++) attributes[i] = (CUlaunchAttribute){8, .value.priority = i};
    for (int count = -1; count <= 10; count++)
        cuLaunchKernelEx(&(CUlaunchConfig){2, 1, 1, 1, 1, 1, 0, NULL, attributes, abs(count)},
                         kernel, params, NULL);
}"""


@pytest.mark.skipif(REAL_DRIVER, reason="its kernel is given nonsense")
def test_configured_launches_have_their_attributes_on_either_path():
    """The first launch of a kernel, and one with many attributes, take the general path."""
    record(build("program", CONFIGURED, "-l:libcuda.so.1"))
    launches = calls("out.culens", "-e", "cuLaunchKernelEx")
    assert {(x["result"], str(x["params"])) for x in launches} == {
        ("CUDA_SUCCESS", str(launches[0]["params"]))
    }
    assert [[a["value"]["priority"] for a in x["args"]["config"]["attrs"]] for x in launches] == [
        list(range(abs(count))) for count in range(-1, 11)
    ]
