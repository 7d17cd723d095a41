"""capture-broken and capture-missed."""

import random

import pytest
from harness import BUILD, MIB, culens, leads_to, marked, of_rule, record, report
from libraries import CONVOLUTIONS, environment_for_cudnn

SOURCE = "tests/programs/captures.c"
any_driver = pytest.mark.any_driver
# A scenario: its call, its result, the calls that then fail, and words of the cause and the fix.
BREACHES = {
    "allocate": ("cuMemAlloc_v2", "UNSUPPORTED", 3, "may not allocate", "cudaMallocAsync"),
    "pin": ("cuMemHostAlloc", "UNSUPPORTED", 3, "no thread may allocate", "ThreadLocal"),
    "poll": ("cuStreamQuery", "UNSUPPORTED", 3, "no thread may wait", "ThreadLocal"),
    "device": ("cuCtxSynchronize", "UNSUPPORTED", 3, "whole device", "its own stream"),
    "synchronize": ("cuStreamSynchronize", "UNSUPPORTED", 3, "runs nothing", "after the graph"),
    "captured-event": ("cuEventSynchronize", "CAPTURED_EVENT", 3, "recorded in the", "after the"),
    "outside-event": ("cuStreamWaitEvent", "ISOLATION", 3, "recorded outside", "WaitExternal"),
    "legacy": ("cuLaunchKernel", "IMPLICIT", 3, "every blocking stream", "NonBlocking"),
    "legacy-waits": ("cuStreamWaitEvent", "IMPLICIT", 3, "cannot join", "stream of your own"),
    "unmatched": ("cuStreamEndCapture", "UNMATCHED", 3, "the stream that began", "end the capture"),
    "merge": ("cuStreamWaitEvent", "MERGE", 4, "another capture", "both streams as one"),
    "wrong-thread": ("cuStreamEndCapture", "WRONG_THREAD", 1, "thread that began", "Relaxed"),
    "begin-legacy": ("cuStreamBeginCapture_v2", "UNSUPPORTED", 1, "legacy", "create a stream"),
}
ELSEWHERE = {"pin", "poll", "device", "wrong-thread"}


def findings(*words, **options):
    """With the notes, but for those on what is live at the exit."""
    record(BUILD / "tests/captures", *words, **options)
    return [x for x in report("--all", "out.culens")["findings"] if x["rule"] != "leak"]


def related(finding, role):
    (found,) = (x for x in finding["related"] if x["role"] == role)
    return found


def at(mark):
    return f"at captures.c:{marked(SOURCE, mark)[0]}"


@any_driver
@pytest.mark.parametrize("name", BREACHES)
def test_the_call_that_broke_a_capture_is_the_one_finding(name):
    call, result, followers, cause, fix = BREACHES[name]
    (found,) = findings(name)
    assert (found["rule"], found["severity"], found["count"]) == ("capture-broken", "error", 1)
    assert found["message"].startswith(f"{call} {at(name)}") and cause in found["message"]
    assert found["result"].endswith(result) and found["followers"] == followers
    assert fix in found["advice"] and leads_to(found["stack"], SOURCE, name)
    assert ("on another thread" in found["message"]) == (name in ELSEWHERE)
    if name not in ("begin-legacy", "merge"):
        begin = related(found, "begin")
        assert f"that began {at('begin')}" in found["message"]
        assert leads_to(begin["stack"], SOURCE, "begin") and found["figures"] == {"captured": 1}
        assert (begin["tid"] != found["tid"]) == (name in ELSEWHERE)
    assert findings(name, 1) == []


@any_driver
def test_the_first_line_of_the_report():
    findings("pin")
    assert culens("report", "out.culens").stdout.splitlines()[0] == (
        f"error: capture-broken: cuMemHostAlloc {at('pin')}, on another thread, invalidated the "
        f"stream capture that began {at('begin')}: in global mode, no thread may allocate or free "
        "memory meanwhile"
    )


@any_driver
def test_a_second_breach_is_mentioned_and_repeats_are_counted():
    (found,) = findings("twice", 5)
    assert leads_to(found["stack"], SOURCE, "first")
    assert leads_to(related(found, "next")["stack"], SOURCE, "second")
    assert (found["count"], found["followers"]) == (5, 5)


@any_driver
def test_a_launch_that_is_refused_for_its_shape_takes_the_capture_with_it():
    (found,) = findings("refused-launch")
    assert (found["rule"], found["followers"]) == ("launch-config", 3)
    assert leads_to(found["stack"], SOURCE, "refused")


@pytest.mark.parametrize("culprit", ["pin", "poll"])
def test_a_cause_that_returns_after_its_consequences(culprit):
    (found,) = findings("slow-culprit", int(culprit == "poll"))
    assert leads_to(found["stack"], SOURCE, culprit) and found["followers"] == 2
    assert (
        f"on another thread, invalidated the stream capture that began {at('begin')}"
        in (found["message"])
    )


def random_branches(generator):
    """Steps for the scenario, and the streams whose last launch the origin has not waited for."""
    steps, after, last = [], {0: set()}, {}
    for number in range(generator.randint(2, 14)):
        source = generator.choice(sorted(after))
        if generator.random() < 0.35:
            steps.append(f"l {source}\n")
            after[source].add(number)
            last[source] = number
        else:
            waiter = generator.choice([0, *range(4)])
            steps.append(f"w {waiter} {source}\n")
            after[waiter] = after.get(waiter, set()) | after[source]
    return "".join(steps), {stream for stream in last if last[stream] not in after[0]}


@any_driver
def test_the_stream_that_was_not_joined_is_named():
    generator, lines, outcomes = random.Random(6), marked(SOURCE, "branch"), set()
    for _ in range(24):
        steps, unjoined = random_branches(generator)
        found = findings("branches", 904 if unjoined else 0, input=steps)
        assert len(found) == bool(unjoined), steps
        for finding in found:
            line = related(finding, "unjoined")["stack"][0]["line"]
            assert lines.index(line) in unjoined, steps
            assert finding["message"].endswith(f"never joined after store at captures.c:{line}")
        outcomes.add(bool(unjoined))
    assert outcomes == {True, False}


@any_driver
def test_all_that_a_capture_missed_is_one_finding():
    (found,) = findings("missed")
    assert found["message"] == (
        f"store {at('missed')} ran at once on the default stream, during the stream capture that "
        f"began {at('begin')}, so no replay repeats it: the graph has 1 of 6 launches or copies; "
        "3 times"
    )
    assert (found["rule"], found["severity"]) == ("capture-missed", "error")
    assert found["figures"] == {"captured": 1, "missed": 5}
    assert leads_to(found["stack"], SOURCE, "missed")
    assert leads_to(related(found, "missed")["stack"], SOURCE, "missed-first")
    assert findings("missed", 1) == []


@any_driver
@pytest.mark.parametrize(
    ("name", "severity"), [("own", "error"), ("missed-copy", "warning"), ("beside", "warning")]
)
def test_other_ways_to_miss_a_capture(name, severity):
    (found,) = findings(name)
    assert (found["rule"], found["severity"]) == ("capture-missed", severity)
    assert leads_to(found["stack"], SOURCE, name)
    assert findings(name, 1) == []


@any_driver
def test_set_up_and_the_work_of_other_threads_and_streams_are_not_missed():
    assert findings("meant-to-run-once") == []


@any_driver
def test_a_capture_ends_with_its_stream():
    assert findings("abandoned") == []
    live = of_rule("leak", "--all")
    assert [x["bytes"] for x in live if leads_to(x["stack"], SOURCE, "after-abandoned")] == [MIB]


def test_a_librarys_call_is_missed_where_its_handle_has_no_stream():
    _, summary = record(CONVOLUTIONS, "missed", env=environment_for_cudnn())
    (found,) = summary["findings"]
    assert found["rule"] == "capture-missed" and "cudnnSetStream" in found["advice"]
    assert found["message"].startswith("cudnnConvolutionForward at convolutions.c:")
    assert found["figures"] == {"captured": 0, "missed": 1}
