"""--sync: the agent waits after each launch, and breaks no capture and no collective by that."""

import pytest
from harness import BUILD, FIXTURES, build, calls, culens, marked, record

CHANGES = BUILD / "tests/changes"
SOURCE = "tests/programs/changes.c"
LAUNCHES = ["cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchKernel_ptsz", "cuGraphLaunch"]


def awaited(*filters):
    return [x.get("awaited", False) for x in calls("out.culens", "-e", "%launch", *filters)]


def waits():
    found = calls("out.culens", "--own-calls", "-e", "cuStreamSynchronize")
    return [x["args"]["hStream"] for x in found]


@pytest.mark.any_driver
@pytest.mark.parametrize("way", range(8))
def test_the_launch_that_faults_returns_the_fault(way):
    done, summary = record(CHANGES, "fault", way, options=["--sync"])
    assert done.stdout.split() == ["0", "0"] * (way < 4) + ["700", "700"]
    assert "--sync was on" in done.stderr
    assert summary["recordings"][0]["changed_by"] == ["--sync"]

    launch = calls("out.culens", "-Zk")[0]
    assert (launch["name"], launch["awaited"]) == (LAUNCHES[way % 4], True)
    assert launch["result"] == "CUDA_ERROR_ILLEGAL_ADDRESS"
    lines = {x["function"]: x["line"] for x in launch["stack"]}
    assert lines["fault"] in marked(SOURCE, "fault") and "main" in lines
    if launch["name"] != "cuGraphLaunch":
        assert (launch["kernel"], launch["params"]) == ("store", ["0x1000"])


@pytest.mark.any_driver
@pytest.mark.parametrize("way", range(4))
def test_only_the_stream_of_the_launch_is_waited_for(way):
    record(CHANGES, "fault", way, options=["--sync"])
    (made,) = calls("out.culens", "-e", "cuStreamCreate")
    per_thread = "0x2"
    assert set(waits()) == {per_thread if way == 2 else made["args"]["phStream"]}


def test_without_it_nothing_is_waited_for():
    done, summary = record(CHANGES, "fault", 0)
    assert done.stdout.split() == ["0", "0", "0", "700"]
    assert (awaited(), waits()) == ([False] * 3, [])
    assert summary["recordings"][0]["changed_by"] == []


@pytest.mark.any_driver
@pytest.mark.parametrize("non_blocking", [0, 1])
def test_a_capture_survives(non_blocking):
    record(CHANGES, "capture", non_blocking, options=["--sync"])
    assert awaited() == [False, True, True] + [True] * non_blocking
    assert len(waits()) == 2 + non_blocking
    assert not calls("out.culens", "-Z")


COLLECTIVE = """int ncclGroupEnd(void) { return launch_one(load_function("empty"), 0, 0); }"""
COLLECTIVES = r"""int ncclGroupEnd(void);
int main(void) {
    CUfunction linked_in; CUmodule module;
    start_cuda();
    OK(ncclGroupEnd());
    OK(cuModuleLoadData(&module, PTX_HEADER("8.1") ".entry _Z21ncclDevKernel_Genericv() {ret;}"));
    OK(cuModuleGetFunction(&linked_in, module, "_Z21ncclDevKernel_Genericv"));
    OK(launch_one(linked_in, 0, 0));
    OK(launch_one(load_function("empty"), 0, 0));
}"""


def test_collectives_are_not_waited_for():
    library = build("libnccl.so.2", COLLECTIVE)
    program = build("program", COLLECTIVES, library, "-l:libcuda.so.1", "-Wl,-rpath,$ORIGIN")
    done, _ = record(program, options=["--sync"])
    assert (awaited(), len(waits())) == ([False, False, True], 1)
    assert "--sync does not wait for NCCL's kernels" in done.stderr


def test_trace_takes_it_for_a_command_only():
    done = culens("trace", "--sync", "-Z", "--", CHANGES, "fault", 0)
    assert "cuLaunchKernel(" in done.stderr and "--sync was on" in done.stderr
    done = culens("trace", "--sync", FIXTURES / "v1/saxpy.culens", status=2)
    assert "--sync changes a command, not a recording" in done.stderr
