"""What a user can do with findings: widen, narrow, suppress, and fail a build."""

import re
import signal
from pathlib import Path

import pytest
from harness import (
    BUILD,
    FIXTURES,
    MIB,
    PATTERNS,
    RESOURCES,
    account,
    build,
    calls,
    culens,
    memory,
    record,
    report,
    start,
)

LEAKY = BUILD / "standin/leaky"


@pytest.fixture
def leaky():
    return record(LEAKY)


def found(*options):
    return [(x["severity"], x["count"]) for x in report(*options, "out.culens")["findings"]]


def test_run_leads_with_the_users_line_and_sums_up_one_off_survivors(leaky):
    done, summary = leaky
    for text in (done.stderr, culens("report", "out.culens").stdout):
        assert re.search(r"warning: leak: 200 blocks .*800 MiB.*\n    at step \(.*leaky.c:", text)
        assert "2 one-off survivors from 2 sites held 64 MiB" in text and "\033" not in text
    assert summary["survivors"] == {"sites": 2, "count": 2, "bytes": 64 * MIB}
    assert found() == [("warning", 200)]
    assert found("--all") == [("warning", 200), ("note", 1), ("note", 1)]
    assert found("--leaks=all") == [("warning", 200), ("warning", 1), ("warning", 1)]


def test_one_site_is_one_finding_across_processes_and_files():
    _, summary = record("sh", "-c", f"{LEAKY}; {LEAKY}")
    (leak,) = summary["findings"]
    assert leak["pids"] == [x["pid"] for x in summary["processes"]] and leak["count"] == 400
    assert leak["bytes_per_iteration"] == 4 * MIB
    assert found("out.culens") == [("warning", 800)]

    narrowed = report("--pid", leak["pids"][1], "out.culens")
    assert narrowed["findings"][0]["count"] == 200 and narrowed["calls"]["cuMemAlloc_v2"] == 201
    assert {x["pid"] for x in memory("--pid", leak["pids"][0], "out.culens")["accounts"]} == {
        leak["pids"][0]
    }
    assert "no process 1 was recorded" in culens("memory", "--pid", 1, "out.culens").stderr


def test_since_leaves_out_what_was_acquired_before(leaky):
    since = f"{calls('out.culens', '-e', 'cuMemAlloc')[-50]['start_ns']}ns"
    assert found("--all", "--since", since) == [("warning", 50)]
    device = account("out.culens", "--since", since)
    assert [x["end"] for x in device["sites"]] == [{"count": 50, "bytes": 200 * MIB}]
    assert device["end"]["other"] == 864 * MIB


def test_memory_shows_the_peak_the_end_and_a_plot():
    record(PATTERNS, "sawtooth", 150)
    (site, _) = account("out.culens")["sites"]
    assert (site["peak"]["count"], site["end"]["count"]) == (150, 99)
    assert max(account("out.culens")["timeline"]["allocated"]) == site["peak"]["bytes"]
    text = culens("memory", "out.culens").stdout
    assert re.search(r"9.38 MiB +150 +6.19 MiB +99 +device +hold \(", text)
    assert re.search(r"the device's use +265 MiB +262 MiB +of 4 GiB", text) and "0 B +---" in text


def test_a_steady_device_is_sampled_ever_less_often_until_the_program_allocates():
    source = """
        static void rest(int times) { while (times--) { usleep(25000); OK(cuCtxSynchronize()); } }
        int main(void) { CUdeviceptr p; start_cuda(); rest(60);
                         OK(cuMemAlloc_v2(&p, 64 * MIB)); rest(45); }
    """
    record(build("program", source, "-lcuda"))
    free = [x["args"]["free"] for x in calls("out.culens", "--own-calls", "-e", "cuMemGetInfo")]
    assert 2 <= free.count(free[0]) <= 15
    assert free[-1] == free[0] - 64 * MIB


def test_the_text_shows_ten_findings_and_counts_the_rest():
    lines = "".join(f"cuMemAlloc_v2(&p, {n + 1});\n" for n in range(13))
    source = (
        f"int main(void) {{ CUdeviceptr p; start_cuda(); for (int i = 0; i < 9; i++) {{{lines}}} }}"
    )
    done, summary = record(build("program", source, "-g", "-lcuda"))
    assert [x["bytes"] for x in summary["findings"]] == [9 * n for n in range(13, 0, -1)]
    assert done.stderr.count("warning: leak") == 10 and "and 3 more findings" in done.stderr


def test_a_recording_from_before_stacks_has_memory_by_function():
    device = account(FIXTURES / "v1/pytorch.culens")
    assert device["sites"][0]["call"] == "cuMemAlloc_v2" and device["sites"][0]["stack"] == []
    assert report(FIXTURES / "v1/pytorch.culens")["findings"] == []


@pytest.mark.parametrize(
    ("options", "command", "status"),
    [
        ("--error-exitcode 7", [LEAKY], 7),
        ("--error-exitcode 7", [LEAKY, "train"], 0),
        ("--error-exitcode 7 --leaks=all", [LEAKY, "train"], 7),
        ("--error-exitcode 7", [RESOURCES, "free-twice"], 7),
        ("--error-exitcode 7 --fail-on growth,Bad_Free", [LEAKY], 0),
        ("--fail-on leak", [LEAKY], 1),
        ("--error-exitcode 7", ["true"], 125),
        ("", [LEAKY], 0),
    ],
)
def test_the_exit_status(options, command, status):
    record(*command, options=options.split(), status=status)
    culens("report", *options.split(), "out.culens", status=status)


def test_the_programs_own_failure_still_shows():
    record("sh", "-c", f"{LEAKY} train; exit 3", options=["--error-exitcode=7"], status=3)
    record(PATTERNS, "growth-then-killed", options=["--error-exitcode=7"], status=-signal.SIGKILL)


def test_with_dropped_calls_findings_are_uncertain_and_the_run_cannot_pass():
    source = """int main(void) {
        CUdeviceptr p; CUcontext context = start_cuda();
        puts("ready"); fflush(stdout); getchar();
        for (int i = 0; i < 100000; i++) i % 100 ? cuCtxSetCurrent(context) : cuMemAlloc_v2(&p, 1);
        puts("full"); }"""
    program = build("program", source, "-lcuda")
    process = start("run", "-o", "out.culens", "--error-exitcode=7", "--", program)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGSTOP)
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"full\n"
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 125 and b"uncertain" in process.stderr.read()
    assert report("out.culens")["findings"][0]["uncertain"]


@pytest.mark.parametrize("option", ["--leaks=some", "--fail-on=leek", "--error-exitcode=256"])
def test_a_bad_value_is_named(option):
    assert option.split("=")[1] in culens("report", option, "x", status=2).stderr
    culens("run", option, "--", "true", status=125)


def suppressed(text, encoding="utf-8"):
    Path("known").write_bytes(text.encode(encoding))
    summary = report("--suppressions", "known", "out.culens")
    assert summary["suppressed"] + len(summary["findings"]) == 1
    return not summary["findings"]


def test_what_a_suppression_matches(leaky):
    line = leaky[1]["findings"][0]["stack"][0]["line"]
    matching = ["step", "st*", "leaky.c", f"examples/leaky.c:{line}", "leaky.c:step", "leaky"]
    matching += ["cuMemAlloc*", "cuMemAlloc", "cuMemAlloc_v2; step; main", "*"]
    for patterns in matching:
        assert suppressed(f"leak: {patterns}") and suppressed(f"*: {patterns}"), patterns
    for patterns in ["ste", "eaky.c", f"leaky.c:{line + 1}", "main; step", "step; step"]:
        assert not suppressed(f"leak: {patterns}"), patterns
    assert not suppressed("growth: step") and not suppressed("# leak: step") and not suppressed("")


def test_a_file_as_people_save_it(leaky):
    untidy = "# Known.\r\n\r\n \tLEAK \t:\u00a0step ;\tmain ; # why\r\ngrowth other\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert suppressed(untidy, encoding)
    assert suppressed(untidy.replace("\n", ""))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("leak: a\r\n\r\nleek: b", "known:3: unknown rule 'leek'; did you mean 'leak'?"),
        ("# Note\nleak:", "known:2: the rule needs a frame pattern"),
        ("\0\1\2", "is not text"),
        ("x" * (5 * MIB), "over the limit"),
        (None, "cannot read 'known'"),
    ],
    ids=["rule", "pattern", "binary", "huge", "missing"],
)
def test_a_bad_file_is_refused_before_the_program_runs(text, complaint):
    if text:
        Path("known").write_text(text, newline="")
    done = culens("run", "--suppressions=known", "--", "echo", "ran", status=125)
    assert complaint in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "command", [[LEAKY], [RESOURCES, "free-wrong-function"], [RESOURCES, "reset", 20]]
)
def test_generated_suppressions_silence_the_next_run(command):
    options = ["--leaks=all", "--gen-suppressions"]
    done, _ = record(*command, options=options)
    culens("report", *options, "-o", "known", "out.culens")
    assert Path("known").read_text() in done.stderr
    options = ["--leaks=all", "--suppressions=known", "--error-exitcode=1"]
    assert "suppressed" in record(*command, options=options)[0].stderr
    record(PATTERNS, "late-leak", 60, options=options, status=1)
