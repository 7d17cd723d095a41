"""--inject: the chosen calls fail without being made, and everything says so."""

import json
import random
import re
from pathlib import Path

import pytest
from harness import (
    BUILD,
    FIXTURES,
    MIB,
    build,
    call_lines,
    calls,
    culens,
    leads_to,
    of_rule,
    record,
    report,
)
from libraries import environment_for_cudnn

CHANGES = BUILD / "tests/changes"
SOURCE = "tests/programs/changes.c"
NO_MEMORY = "cuMemAlloc*:error=OUT_OF_MEMORY"


def inject(specs, *words, program=CHANGES, **more):
    options = [word for spec in specs for word in ("--inject", spec)]
    return record(program, *words, options=options, **more)


def results(specs, *words):
    return [int(word) for word in inject(specs, *words)[0].stdout.split()]


def failing(specs, *words):
    return [number for number, result in enumerate(results(specs, *words), 1) if result]


def findings():
    return [(x["rule"], x["severity"]) for x in report("--all", "out.culens")["findings"]]


@pytest.mark.any_driver
@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("", [1, 2, 3, 4, 5, 6, 7]),
        (":when=3", [3]),
        (":when=3..5", [3, 4, 5]),
        (":when=3+", [3, 4, 5, 6, 7]),
        (":when=3+2", [3, 5, 7]),
        (":when=1..5+3", [1, 4]),
        (":when=2..3+", [2, 3]),
    ],
)
def test_when_chooses_the_calls(when, expected):
    assert failing([NO_MEMORY + when], "allocations", 7) == expected


@pytest.mark.parametrize("seed", range(5))
def test_each_option_counts_by_itself_and_the_first_that_is_due_has_the_call(seed):
    pick = random.Random(seed).randint
    plans = [(first := pick(1, 20), first + pick(0, 20), pick(1, 5)) for _ in range(4)]
    specs = [f"cuMemAlloc:error={n}:when={a}..{b}+{c}" for n, (a, b, c) in enumerate(plans, 1)]
    expected = [
        next((n for n, (a, b, c) in enumerate(plans, 1) if call in range(a, b + 1, c)), 0)
        for call in range(1, 41)
    ]
    assert results(specs, "allocations", 40) == expected


@pytest.mark.parametrize(
    "spec",
    [
        "cuMemAlloc_v2:error=CUDA_ERROR_OUT_OF_MEMORY",
        "cumemalloc:ERROR=out_of_memory",
        "cuMemAlloc:when=1:error=OutOfMemory",
        " cuMemAlloc, cuMemAllocAsync : error = 2 :\r\n",
        "%memory,!cuMemFree*:error=0x2",
    ],
)
def test_spellings(spec):
    assert results([spec], "allocations", 1) == [2]


def test_threads_count_together_and_processes_apart():
    assert failing([NO_MEMORY + ":when=3"], "in_two_threads", 2) == [3]
    spec = "cuDriverGetVersion:error=UNKNOWN:when=2"
    assert results([spec], "in_parent_and_child") == [0, 0, 999, 999, 0]
    assert report("out.culens")["recordings"][0]["injections"] == [
        f"--inject '{spec}' failed 2 of 5 matching calls"
    ]


@pytest.mark.any_driver
def test_an_injected_failure_is_marked_everywhere():
    done, summary = inject([NO_MEMORY + ":when=2"], "allocations", 3)
    text = culens("report", "--all", "out.culens").stdout
    for output in done.stderr, text:
        assert "--inject was on" in output and "failed 1 of 3 matching calls" in output
    assert "CUDA_ERROR_OUT_OF_MEMORY, 1 time (1 injected)" in text
    assert summary["recordings"][0]["changed_by"] == ["--inject"]
    assert [x["injected"] for x in summary["failed_calls"]] == [1]

    made = calls("out.culens", "-e", "cuMemAlloc")
    assert [x.get("injected") for x in made] == [None, True, None]
    (line,) = call_lines(culens("trace", "-Z", "out.culens").stdout)
    assert line.endswith(" = CUDA_ERROR_OUT_OF_MEMORY (INJECTED)")

    (finding,) = report("--all", "out.culens")["findings"]
    assert (finding["rule"], finding["severity"]) == ("failed-call", "note")
    assert finding["injected"] and finding["message"].endswith("(injected)")
    assert leads_to(finding["stack"], SOURCE, "allocate")


@pytest.mark.any_driver
@pytest.mark.parametrize("forgets", [0, 1])
def test_leak_finds_what_the_error_path_forgets(forgets):
    record(CHANGES, "error_path", forgets)
    assert findings() == []
    inject([NO_MEMORY + ":when=2+4"], "error_path", forgets)
    leaks = of_rule("leak", "--all")
    assert [(x["severity"], x["count"], x["bytes"]) for x in leaks] == [
        ("warning", 50, 50 * MIB)
    ] * forgets
    assert all(leads_to(x["stack"], SOURCE, "forgotten") for x in leaks)


@pytest.mark.any_driver
@pytest.mark.parametrize(
    ("function", "error", "expected"),
    [
        ("cuLaunchKernel", "INVALID_VALUE", [1, 0, 0, 0, 0]),
        ("cuLaunchKernel", "LAUNCH_OUT_OF_RESOURCES", [701, 0, 0, 0, 0]),
        ("cuStreamSynchronize", "ILLEGAL_ADDRESS", [0, 0, 700, 0, 0]),
        ("cuMemFree", "INVALID_VALUE", [0, 0, 0, 0, 1]),
    ],
)
def test_no_rule_looks_for_the_cause_of_an_injected_failure(function, error, expected):
    printed = results([f"{function}:error={error}"], "careless")
    # Where the wait was not made, the query may find the kernel running.
    assert [0 if result == 600 else result for result in printed] == expected
    assert [x for x in findings() if x[0] != "leak"] == [("failed-call", "note")]


@pytest.mark.any_driver
def test_a_result_that_the_program_ignores_is_a_warning():
    inject(["cuEventCreate:error=OUT_OF_MEMORY"], "careless")
    (finding,) = report("out.culens")["findings"]
    assert (finding["severity"], finding["injected"]) == ("warning", True)
    assert leads_to(finding["stack"], SOURCE, "unchecked") and "check its" in finding["advice"]


def test_a_query_that_would_only_be_counted_is_recorded():
    assert results(["cuStreamQuery:error=not_ready"], "careless")[3] == 600
    (query,) = calls("out.culens", "-e", "cuStreamQuery")
    assert (query["result"], query["injected"]) == ("CUDA_ERROR_NOT_READY", True)


def test_the_launch_is_not_made_and_the_agents_own_calls_are_left_alone():
    options = ["--sync", "--inject", "cuLaunchKernel:error=1:when=3"]
    options += ["--inject", "cuStreamSynchronize,cuMemGetInfo:error=UNKNOWN"]
    done, summary = record(CHANGES, "fault", 0, options=options)
    assert done.stdout.split() == ["0", "0", "1", "0"]
    assert summary["recordings"][0]["changed_by"] == ["--sync", "--inject"]
    assert "UNKNOWN' injected nothing, with 0 matching calls" in done.stderr
    waits = calls("out.culens", "--own-calls", "-e", "cuStreamSynchronize")
    assert [x["result"] for x in waits] == ["CUDA_SUCCESS"] * 2


def test_it_says_when_nothing_was_injected():
    done = culens("trace", "-Z", "--inject", NO_MEMORY + ":when=9", "--", CHANGES, "allocations", 3)
    assert "when=9' injected nothing, with 3 matching calls" in done.stderr


def test_trace_takes_it_for_a_command_only():
    done = culens("trace", "-Z", "--inject", NO_MEMORY, "--", CHANGES, "allocations", 1)
    assert "(INJECTED)" in done.stderr and "--inject was on" in done.stderr
    done = culens("trace", "--inject", NO_MEMORY, FIXTURES / "v1/saxpy.culens", status=2)
    assert "--inject changes a command, not a recording" in done.stderr


def test_the_failure_hook_is_told():
    options = ["--inject", "cuLaunchKernel:error=1", "--on-failure", "cat >told"]
    record(CHANGES, "careless", options=options)
    assert json.loads(Path("told").read_text())["injected"]


LIBRARY = """#define FUNCTION(name) int name(void) { puts(#name); return 0; }
FUNCTION(cublasCreate_v2) FUNCTION(ncclGroupStart)"""
CALLER = """int cublasCreate_v2(void **), ncclGroupStart(void);
int main(void) {
    void *handle = NULL;
    printf("%d\\n", cublasCreate_v2(&handle));
    printf("%d\\n", ncclGroupStart());
}"""


@pytest.mark.parametrize(
    ("spec", "printed"),
    [
        ("cublasCreate:error=alloc_failed", "3 ncclGroupStart 0"),
        ("%cublas:error=CUBLAS_STATUS_NOT_INITIALIZED", "1 ncclGroupStart 0"),
        ("nccl*:error=ncclSystemError", "cublasCreate_v2 0 2"),
        ("all:error=SYSTEM_ERROR", "cublasCreate_v2 0 2"),
        ("ncclGroup[!E]*:error=SYSTEM_ERROR", "cublasCreate_v2 0 2"),
        ("nccl*,cublasCreate,!%cublas:error=SYSTEM_ERROR", "cublasCreate_v2 0 2"),
        ("cublasCreate,ncclGroupStart:error=INTERNAL_ERROR", "14 3"),
    ],
)
def test_each_library_has_its_own_results(spec, printed):
    program = build("program", CALLER, build("libboth.so", LIBRARY), "-Wl,-rpath,$ORIGIN")
    assert inject([spec], program=program)[0].stdout.split() == printed.split()


DESCRIPTORS = """int cudnnCreateTensorDescriptor(void **), cudnnDestroyTensorDescriptor(void *);
int main(void) {
    void *descriptor;
    for (int i = 1; i <= 5000; i++)
        if (cudnnCreateTensorDescriptor(&descriptor))
            printf("%d\\n", i);
        else
            OK(cudnnDestroyTensorDescriptor(descriptor));
}"""


def test_cudnns_descriptors_are_all_recorded_so_that_none_seems_leaked():
    library = BUILD / "standin/cudnn/libcudnn.so.9"
    program = build("program", DESCRIPTORS, library, f"-Wl,-rpath-link,{BUILD}/standin")
    spec = "cudnnCreateTensorDescriptor:error=ALLOC_FAILED:when=4000"
    done, _ = inject([spec], program=program, env=environment_for_cudnn())
    assert done.stdout.split() == ["4000"]
    assert len(calls("out.culens", "-e", "cudnnDestroy*")) == 4999
    assert findings() == [("failed-call", "note")]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "needs functions and then an error"),
        ("cuInit", "needs functions and then an error"),
        ("cuInit:error=", "needs functions and then an error"),
        ("cuInit:when=2", "needs functions and then an error"),
        ("error=2:when=1", "needs functions and then an error"),
        ("cuInit:eror=2", "did you mean 'error='"),
        ("cuInit:retval=2", "takes error= and when=, not 'retval'"),
        ("cuInit:error=1:error=2", "has error= twice"),
        ("cuMemAloc:error=2", "--inject: 'cuMemAloc' matches no function; did you mean cuMemAlloc"),
        ("cuMemAloc*:error=2", "matches no function; did you mean cuMemAlloc"),
        ("%memroy:error=2", "the classes are .*%memory"),
        ("cudaMalloc:error=2", "cannot make .* fail: the runtime .* name the driver call"),
        ("cuMemAlloc,cudaMalloc:error=2", "cannot make 'cudaMalloc' fail: the runtime"),
        ("cudaLaunch* cuInit:error=2", r"cannot make 'cudaLaunch\*' fail: the runtime"),
        ("cuInit,cudnnGetLastErrorString:error=2", "'cudnnGetLastErrorString' fail: it has no"),
        ("cuMemAlloc,%cublas:error=OUT_OF_MEMORY", "cublas has no result .* ALLOC_FAILED"),
        ("cuInit,!cuInit:error=2", "leaves no function"),
        ("cudnnGetLastErrorString:error=2", "it has no result"),
        ("cuInit:error=OUT_OF_MEMROY", "driver has no result .* did you mean OUT_OF_MEMORY"),
        ("cuInit:error=memory", "did you mean OUT_OF_MEMORY"),
        ("cublasCreate:error=OUT_OF_MEMORY", "cublas has no result .* ALLOC_FAILED"),
        ("cuInit:error=99999999999", "has no result"),
        ("cuInit:error=0", "is a success"),
        ("cuInit:error=success", "is a success"),
        *(
            (f"cuInit:error=2:when={when}", "counts calls from 1")
            for when in ["", "0", "-1", "x", "3..", "5..3", "3+0", "3+2+", "3-5", "9" * 30]
        ),
    ],
)
def test_a_bad_spec_is_refused_before_anything_runs(spec, message):
    done = culens("run", "-o", "out.culens", "--inject", spec, "--", "touch", "ran", status=125)
    assert re.search(message, done.stderr), done.stderr
    assert not list(Path().iterdir())


def test_there_is_a_limit_to_their_number():
    assert failing([f"{NO_MEMORY}:when={n}" for n in range(2, 18)], "allocations", 18) == [
        *range(2, 18)
    ]
    done = culens("run", *["--inject", NO_MEMORY] * 17, "--", "true", status=125)
    assert "16 times at most" in done.stderr
