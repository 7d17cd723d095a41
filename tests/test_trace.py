"""Which lines there are: levels, filters, tables and the log under `run`."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    LIVES,
    ROOT,
    SAXPY,
    TIMEOUT,
    calls,
    culens,
    events,
    names,
    read_until,
    record,
    report,
    start,
)

PROGRAM = ["sh", "-c", f"{SAXPY} && {LIVES} polls 2"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "all.culens"
    record(*PROGRAM, options=["--all-calls"], path=path)
    return path


def shown(recording, *filters):
    return Counter(names(culens("trace", *filters, recording).stdout))


@pytest.mark.parametrize(
    ("expressions", "expected"),
    [
        (["cuMemAlloc_v2"], {"cuMemAlloc_v2"}),
        (["cuMemAlloc"], {"cuMemAlloc_v2"}),
        (["trace=CUMEMALLOC , cuinit\r"], {"cuMemAlloc_v2", "cuInit"}),
        (["cuMemAlloc", "cuInit"], {"cuMemAlloc_v2", "cuInit"}),
        (["cuMemcpy*"], {"cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2"}),
        (["%memory"], {"cuMemAlloc_v2", "cuMemFree_v2"}),
        (["%Launch"], {"cuLaunchKernel", "cuLaunchHostFunc"}),
        (["%sync,!cuEvent*"], {"cuStreamSynchronize"}),
        (["!cu[C-S]*,cuInit"], set()),
        (["all", "!cu[D-S]*"], {"cuCtxSetCurrent"}),
    ],
)
def test_expressions(recording, expressions, expected):
    assert set(shown(recording, *(f"-e{expression}" for expression in expressions))) == expected


def test_a_negated_expression_is_the_rest(recording):
    wanted, rest = (shown(recording, "-e", x) for x in ("%memory,cuInit", "!%memory,cuInit"))
    assert wanted + rest == shown(recording) == report(recording)["calls"]


def test_levels(recording):
    def at(level):
        text = culens("trace", "--level", level, recording).stdout
        return Counter(names(text)), "--- driver error" in text

    everything = shown(recording)
    assert at("error") == ({"cuLaunchKernel": 1}, False)
    assert at("Warning") == ({"cuLaunchKernel": 1}, True)
    assert at("INFO") == (everything - Counter(cuEventQuery=8), True)
    assert at("debug") == (everything, True)
    assert shown(recording, "-Z") == {"cuLaunchKernel": 1}


def test_no_args(recording):
    line = culens("trace", "--no-args", "-e", "cuInit", recording).stdout.splitlines()[0]
    assert re.fullmatch(r"\d\.\d{6} \[\d+\] cuInit = CUDA_SUCCESS <[\d.]+ [num]?s>", line)


def test_pid_thread_time_and_tail(recording):
    everything = calls(recording)
    first, second = (process["pid"] for process in report(recording)["processes"])
    of_first = [call for call in everything if call["pid"] == first]
    assert calls(recording, "--pid", first) == calls(recording, "--tid", first) == of_first
    assert calls(recording, "--pid", f"{first}, {second}") == everything
    since, until = everything[3]["start_ns"], everything[9]["start_ns"]
    window = [f"--since={since / 1e9:.9f}", "--until", f"{until / 1000} us"]
    assert calls(recording, *window) == everything[3:10]
    for count in (0, 1, 7, 1000):
        assert calls(recording, "--tail", count) == everything[max(len(everything) - count, 0) :]


def test_the_table_has_calls_errors_and_time(recording):
    launches = calls(recording, "-e", "cuLaunchKernel")
    total = sum(call["duration_ns"] for call in launches)
    (row,) = events(recording, "-ce", "cuLaunchKernel")
    assert (row["calls"], row["errors"], row["duration_ns"]) == (2, 1, total)
    lines = culens("trace", "-c", "-e", "cuLaunchKernel", recording).stdout.splitlines()
    share, seconds, _, *rest = lines[2].split()
    assert (share, rest) == ("100.00", ["2", "1", "cuLaunchKernel"])
    assert float(seconds) == pytest.approx(total / 1e9, abs=1e-6)


def test_counted_queries_are_in_the_table_and_their_absence_from_the_lines_is_stated():
    record(LIVES, "calls", 7)
    assert events("out.culens", "-c", "-e", "%query")[0]["calls"] == 7
    assert "only counted, and are not shown here (7)" in culens("trace", "out.culens").stderr


def test_the_live_trace_is_that_of_the_file():
    done = culens("trace", "--json", "--log-file", "log.json", "-o", "out.culens", "--", *PROGRAM)
    live = [json.loads(line) for line in Path("log.json").read_text().splitlines()]
    assert [event for event in live if event["type"] != "blocked"] == events("out.culens")
    assert "cuInit" not in done.stderr and done.stdout == "y[0] = 2\n"


def test_a_call_that_blocks_shows_at_once_and_then_resumes():
    process = start("trace", "-o", "out.culens", "--", LIVES, "block")
    read_until(process.stderr, "] cuStreamSynchronize(stream#0) <unfinished ...>\n")
    _, rest = process.communicate(b"\n", TIMEOUT)
    assert b"] <... resumed> cuStreamSynchronize(stream#0) = CUDA_SUCCESS <" in rest
    later = culens("trace", "-e", "%sync", "out.culens").stdout
    assert later.count("\n") == 1 and "] cuStreamSynchronize(stream#0) = CUDA_SUCCESS" in later
    assert report("out.culens")["unfinished"] == []


@pytest.mark.parametrize(
    ("level", "arguments", "expected"),
    [
        (None, None, None),
        ("CRITICAL", "1", None),
        ("", "1", None),
        ("DEBUG", None, "cuCtxGetDevice = CUDA_SUCCESS"),
        ("debug", "0", "cuCtxGetDevice = CUDA_SUCCESS"),
        (" DeBuG\r", "1", "cuCtxGetDevice(device -> 0) = CUDA_SUCCESS"),
        ("Info", "TRUE", "cuCtxSetCurrent(ctx#1) = CUDA_SUCCESS"),
    ],
)
def test_the_variables_turn_the_log_on_under_run(level, arguments, expected):
    variables = {"CULENS_LOG_LEVEL": level, "CULENS_LOG_API_ARGS": arguments}
    done, _ = record(LIVES, "calls", 1, env={k: v for k, v in variables.items() if v is not None})
    assert expected in done.stderr if expected else not re.search(r"cu[A-Z]", done.stderr)
    assert ("cuCtxGetDevice" in done.stderr) == ("debug" in (level or "").lower())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["trcae"], 2, "did you mean 'trace'"),
        (["trace", "--jsno", "FILE"], 2, "did you mean '--json'"),
        (["trace", "-json", "FILE"], 2, "did you mean '--json'"),
        (["trace", "--levle=info", "--", "true"], 125, "did you mean '--level'"),
        (["trace", "--level", "loud", "FILE"], 2, "not 'loud'"),
        (["trace", "--tail", "-1", "FILE"], 2, "whole number"),
        (["trace", "--since", "nan", "FILE"], 2, "a time"),
        (["trace", "--pid", "1,", "FILE"], 2, "numbers"),
        (["trace", "FILE", "--tail"], 2, "needs a value"),
        (["trace", "--json=1", "FILE"], 2, "takes no value"),
        (["trace", "-e", "cuMemAloc", "FILE"], 2, "did you mean cuMemAlloc"),
        (["trace", "-e", "%memroy", "--", "true"], 125, "%memory"),
        (["trace", "-e", "cudaMalloc", "FILE"], 2, "runtime"),
        (["trace", "-e", "!", "FILE"], 2, "-e needs"),
        (["trace", "python", "train.py"], 2, "after '--'"),
        (["trace", "--log-file", "FILE", "FILE"], 2, "is a recording"),
        (["report", "-o", "FILE", "FILE"], 2, "is a recording"),
        (["report"], 2, "needs a recording"),
        (["report", "\033[2J"], 2, "cannot open '\\x1b[2J'"),
        (["run"], 125, "needs a command"),
        (["run", "--min-free", "lots", "true"], 125, "a size"),
    ],
)
def test_bad_usage(recording, words, status, message):
    done = culens(*(recording if word == "FILE" else word for word in words), status=status)
    assert message in done.stderr and done.stdout == ""
    assert report(recording)["complete"]


@pytest.mark.parametrize("variable", ["CULENS_LOG_LEVEL", "CULENS_LOG_API_ARGS", "CULENS_CLOCK"])
def test_a_bad_variable_is_named(variable):
    assert variable in culens("run", "true", env={variable: "loud"}, status=125).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["run", "trace", "report"])
def test_the_manual_has_every_option(command):
    manual = (ROOT / "docs/culens.1").read_text().replace("\\-", "-")
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", culens(command, "--help").stdout, re.M)
    assert len(options) >= 3
    assert [option for option in options if option not in manual] == []
