"""search-clobber, and --guard."""

import pytest
from harness import MIB, REAL_DRIVER, calls, culens, leads_to, of_rule, record, report, run
from libraries import CONVOLUTIONS, environment_for_cudnn

SOURCE, PLANS = "tests/programs/convolutions.c", "tests/programs/convolutions_plans.c"
PASSES = {
    "forward": ("Forward", "cudnnConvolutionForward"),
    "data": ("BackwardData", "cudnnConvolutionBackwardData"),
    "filter": ("BackwardFilter", "cudnnConvolutionBackwardFilter"),
    "fused": ("Forward", "cudnnConvolutionBiasActivationForward"),
}
pytestmark = pytest.mark.any_driver


def bare(*words):
    return run(CONVOLUTIONS, *words, env=environment_for_cudnn()).stdout


def traced(*words, options=()):
    """The output, and the findings of this rule with its notes. There must be no others."""
    done, summary = record(CONVOLUTIONS, *words, options=options, env=environment_for_cudnn())
    assert summary["complete"] and summary["recordings"][0]["not_traced"] == []
    assert {x["rule"] for x in summary["findings"]} <= {"search-clobber"}
    return done.stdout, of_rule("search-clobber", "--all")


@pytest.mark.parametrize(("kind", "size"), [("float", 4), ("half", 2), ("double", 8)])
@pytest.mark.parametrize("direction", PASSES)
def test_the_first_result_is_wrong_and_the_guard_makes_it_right(direction, kind, size):
    search, reader = PASSES[direction]
    # The real search fills a double output with zeros, which this one held anyway.
    wrong = "1 1\n" if REAL_DRIVER and kind == "double" else "2 1\n"
    assert bare("clobber", direction, kind) == wrong
    for options, expected in (([], wrong), (["--guard"], "1 1\n")):
        output, (finding,) = traced("clobber", direction, kind, options=options)
        assert output == expected
        assert (finding["severity"], finding["count"], finding["bytes"]) == ("error", 1, size)
        assert finding["call"] == reader and finding["guarded"] == bool(options)
        assert finding["search_call"] == f"cudnnFindConvolution{search}AlgorithmEx"
        assert leads_to(finding["stack"], SOURCE, "convolution")
        assert leads_to(finding["search_stack"], SOURCE, "search")
        assert report("out.culens")["recordings"][0]["changed_by"] == options


@pytest.mark.parametrize(
    ("command", "right"),
    [
        ("clobber-z", "1 1"),
        ("overlap", "1 1"),
        ("overlap filter half", "1 1"),
        ("rewritten-partly data", "1 1"),
        ("threads", "1 1"),
        ("other-kernel", "1 1"),
        ("strided", "6 6 5"),
        ("stream", "right"),
        ("stream forward double", "right"),
    ],
)
def test_other_forms_of_the_bug(command, right):
    wrong, (finding,) = traced(*command.split())
    assert finding["severity"] == "error" and wrong == bare(*command.split()) != right + "\n"
    guarded, (still,) = traced(*command.split(), options=["--guard"])
    assert guarded == right + "\n" and still["guarded"] and still["bytes"] == finding["bytes"]


@pytest.mark.parametrize("direction", ["forward", "filter", "fused"])
@pytest.mark.parametrize(
    "scenario",
    ["beta-zero", "own-buffer", "memset", "two-halves", "set-tensor", "copy", "adjacent", "freed"],
)
def test_healthy_programs_get_not_even_a_note(scenario, direction):
    assert traced(scenario, direction)[1] == []


@pytest.mark.parametrize("scenario", ["kernel", "kernel-in-pool"])
def test_a_kernel_that_was_handed_the_buffer_makes_it_a_note(scenario):
    _, (finding,) = traced(scenario)
    assert finding["severity"] == "note" and "a kernel was handed" in finding["message"]


def test_a_large_slice_of_channels_is_told_from_its_neighbours():
    _, (finding,) = traced("other-channels")
    assert (finding["severity"], finding["bytes"]) == ("error", 2 * 5000 * 4)
    assert traced("other-channels", options=["--guard"])[0] == "1 1\n"
    assert traced("channel-by-image") == ("1 1\n", [])


def test_a_call_in_a_capture_makes_it_a_note():
    _, (finding,) = traced("captured")
    assert finding["severity"] == "note" and "gone into a graph" in finding["message"]


def own_calls(*names):
    return [x for x in calls("out.culens", "--own-calls", "-e", ",".join(names)) if x.get("own")]


def test_the_guard_frees_its_scratch_and_does_nothing_unasked():
    traced("clobber", options=["--guard"])
    taken, freed = own_calls("cuMemAlloc", "cuMemFree", "cuMemcpy*")
    assert (freed["name"], freed["args"]["dptr"]) == ("cuMemFree_v2", taken["args"]["dptr"])
    traced("clobber")
    assert own_calls("cuMemAlloc", "cuMemcpy*") == []


@pytest.mark.alone
@pytest.mark.parametrize("direction", ["forward", "data", "filter"])
def test_on_a_full_device_the_guard_saves_through_the_host(direction):
    assert bare("full", direction).startswith("2 1\n")
    output, (finding,) = traced("full", direction, options=["--guard"])
    results, free = output.splitlines()
    before, after = map(int, free.split()[1:])
    print(free, finding["bytes"])
    assert results == "1 1" and finding["guarded"]
    assert before == after < min(finding["bytes"], 8 * MIB)
    saved, restored = own_calls("cuMemAlloc", "cuMemFree", "cuMemcpy*")[-2:]
    assert (saved["name"], restored["name"]) == ("cuMemcpyDtoHAsync_v2", "cuMemcpyHtoDAsync_v2")
    assert restored["args"]["ByteCount"] == finding["bytes"]


def test_plans_that_are_tuned_on_an_output_that_they_read():
    output, (finding,) = traced("plans")
    assert output == "4 1\n" and finding["severity"] == "warning"
    assert finding["message"].startswith("3 plans") and "beta = 1.0" in finding["message"]
    assert leads_to(finding["search_stack"], PLANS, "tune")
    assert leads_to(finding["stack"], PLANS, "winner")


@pytest.mark.parametrize(
    "scenario",
    [
        "plans-beta-zero",
        "plans-rewritten",
        "plans-in-rounds",
        "one-plan-repeated",
        "plans-accumulate",
    ],
)
def test_plans_that_do_no_harm(scenario):
    assert traced(scenario)[1] == []


def test_plans_that_are_tuned_on_a_scratch_output_get_a_note_at_most():
    output, (finding,) = traced("plans-on-scratch")
    assert output == "1\n" and finding["severity"] == "note"
    assert "may be a scratch output" in finding["message"]


@pytest.mark.skipif(REAL_DRIVER, reason="the driver makes no difference")
def test_the_text_has_both_stacks_and_the_rule_can_fail_a_run():
    command = ["run", "--fail-on", "search-clobber", "--", CONVOLUTIONS, "overlap"]
    text = culens(*command, env=environment_for_cudnn(), status=1).stderr
    assert "error: search-clobber: cudnnConvolutionForward, with beta = 1.0, adds to" in text
    assert " B of the " in text and "\n    searched at search (" in text and "--guard" in text
