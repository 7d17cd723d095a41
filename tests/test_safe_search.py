"""libculens's search. The program checks each first convolution against its own sum."""

import errno
import json
from collections import Counter

import pytest
from harness import BUILD, REAL_DRIVER, calls, culens, of_rule, record, run
from libraries import environment_for_cudnn

PROGRAM = BUILD / "tests/safe_search"
TIMED, TIMED_LOW_MEMORY, GUESSED_NO_MEMORY, GUESSED_CAPTURING = 1, 2, 3, 4

each_pass = pytest.mark.parametrize("which", [2, 0, 1], ids=["forward", "data", "filter"])


def with_libculens():
    env = environment_for_cudnn()
    return env | {"LD_LIBRARY_PATH": f"{BUILD}/lib:{env['LD_LIBRARY_PATH']}"}


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def searches(*words):
    return lines(run(PROGRAM, *words, env=with_libculens()))


@pytest.mark.any_driver
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_convolutions_are_right_on_the_first_call(seed):
    found = searches("random", seed)
    assert len({(x["pass"], x["type"], x["beta"] == 0) for x in found}) == 18
    assert [x for x in found if x["method"] != TIMED or x["workspace"] > x["limit"]] == []


@pytest.mark.any_driver
def test_it_is_not_taken_for_the_bug_that_it_cures():
    record(PROGRAM, "random", 1, env=with_libculens())
    assert of_rule("search-clobber", "--all") == []


def allocations_between_marks(trace):
    """For each marked stretch, the sizes that were allocated in it. All must be freed in it."""
    live, sizes = set(), Counter()
    for call in trace:
        if call["name"] == "cuProfilerStart":
            live, sizes = set(), Counter()
        elif call["name"] == "cuMemAlloc_v2" and call["result"] == "CUDA_SUCCESS":
            live.add(call["args"]["dptr"])
            sizes[call["args"]["bytesize"]] += 1
        elif call["name"] == "cuMemFree_v2":
            live.discard(call["args"]["dptr"])
        elif call["name"] == "cuProfilerStop":
            assert not live
            yield sizes.copy()


@pytest.mark.any_driver
@each_pass
def test_the_trace_shows_scratch_only_when_beta_is_not_0(which):
    command = ("run", "-o", "out.culens", "--", PROGRAM, "marked", which)
    first, *_ = lines(culens(*command, env=with_libculens()))
    scratch, workspace = first["output"], first["peak"] - first["output"]
    with_0, with_1 = allocations_between_marks(calls("out.culens"))
    assert with_0[workspace] == 1
    assert with_0[scratch] == (workspace == scratch)
    assert with_1[scratch] == with_0[scratch] + 1
    # The real cuDNN may allocate for itself.
    assert REAL_DRIVER or (with_0.total(), with_1.total()) == (1, 2)


@pytest.mark.any_driver
@pytest.mark.alone
def test_free_memory_is_the_same_afterwards():
    searches("returns", 2 if REAL_DRIVER else 1)


@pytest.mark.any_driver
@each_pass
def test_the_limit_holds(which):
    found = searches("limits", which)
    assert len(found) >= 2 and found[-1]["peak"] == 0
    for search in found:
        assert search["workspace"] <= search["peak"] <= search["limit"]
        # The real cuDNN need not have an algorithm that does without workspace.
        none_fits = REAL_DRIVER and search is found[-1] and search["result"] == -errno.ENOTSUP
        assert search["method"] == TIMED or none_fits


@pytest.mark.any_driver
@each_pass
def test_short_memory_gives_smaller_workspaces_and_then_the_heuristic(which):
    ample, *smaller, no_workspace, no_scratch = searches("budgets", which)
    assert ample["method"] == TIMED and smaller
    for search in smaller:
        assert search["method"] == TIMED_LOW_MEMORY
        assert search["output"] + search["workspace"] <= search["peak"] < ample["peak"]
    assert no_workspace["peak"] == no_workspace["output"]
    assert no_workspace["method"] == (
        GUESSED_NO_MEMORY if no_workspace["workspace"] else TIMED_LOW_MEMORY
    )
    assert (no_scratch["method"], no_scratch["peak"]) == (GUESSED_NO_MEMORY, 0)


@pytest.mark.any_driver
@pytest.mark.alone
@pytest.mark.parametrize(("beta", "method"), [(0, TIMED_LOW_MEMORY), (1, GUESSED_NO_MEMORY)])
def test_a_full_device_still_gets_an_answer(beta, method):
    _, search = searches("full", beta)
    # With no byte to spare, the real cuDNN cannot time even what needs no workspace.
    assert (search["method"], search["workspace"]) == (
        GUESSED_NO_MEMORY if REAL_DRIVER else method,
        0,
    )


@pytest.mark.any_driver
@pytest.mark.alone
def test_what_a_search_is_refused_is_called_its_workspace():
    _, summary = record(PROGRAM, "full", 0, env=with_libculens())
    notes = of_rule("out-of-memory", "--all")
    labelled = {
        (x["stack"][0]["function"], x["call"]): "for a search's workspace" in x["message"]
        for x in notes
    }
    expected = {("full_device", "cuMemAlloc_v2"): False, ("search", "cuMemAlloc_v2"): True}
    if REAL_DRIVER:
        # The real cuDNN also makes a stream to time on, which is no workspace.
        expected["search", "cuStreamCreate"] = False
    assert labelled == expected and not summary["findings"]


@pytest.mark.any_driver
@each_pass
def test_nothing_is_run_or_allocated_in_a_capture(which):
    found = searches("capture", which)
    assert [(x["method"], x["peak"]) for x in found] == [(GUESSED_CAPTURING, 0)] * 2
