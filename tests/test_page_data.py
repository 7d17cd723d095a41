"""What `culens report --html` puts into its page. These need no browser."""

import os
import pty
import resource
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    CULENS,
    FIXTURES,
    MIB,
    PATTERNS,
    RESOURCES,
    TIMEOUT,
    calls,
    culens,
    memory,
    record,
    report,
)
from pages import (
    LEAKS,
    LOSSES,
    PARAMS,
    data_in,
    data_of,
    lead_of,
    leak_at,
    levels,
    page_of,
    record_crowd,
    record_program,
)
from profiling import TIMED, profiled


def test_findings_have_the_words_of_the_text_report():
    with tarfile.open(FIXTURES / "v1/failures/01.tar.xz") as archive:
        Path("fault.culens").write_bytes(archive.extractfile("torch-cublas.culens").read())
    files = "fault.culens", PARAMS, LOSSES, LEAKS, FIXTURES / "v1/clobber.culens"
    text = culens("report", "--all", *files).stdout
    findings = data_of("--all", *files)["findings"]["items"]
    assert len(findings) == len(report("--all", *files)["findings"])
    assert {"async-fault", "param-overflow", "growth", "leak"} <= {x["rule"] for x in findings}
    for each in findings:
        fix = each["advice"] and f"    fix: {each['advice'].splitlines()[0]}"
        said = f"{each['severity']}: {each['rule']}: {each['message']}\n{each['evidence']}{fix}"
        assert said in text


@pytest.mark.parametrize("scenario", [None, "sawtooth", "growth", "growing-block"])
def test_sites_add_up_in_each_slice_and_one_slice_is_the_peak(scenario):
    if scenario:
        record(PATTERNS, scenario)
    path = "out.culens" if scenario else LOSSES
    told = next(x for x in memory(path)["accounts"] if x["device"] == 0)
    shown = next(x for x in data_of(path)["accounts"]["items"] if x["device"] == 0)
    holders, slices = shown["holders"]["items"], shown["slices"]

    def added(wanted):
        each = [levels(x["levels"], slices) for x in holders if wanted(x["kind"])]
        return [sum(column) for column in zip([0] * slices, *each, strict=True)]

    assert added(lambda kind: kind == "tensor") == levels(shown["tensors"], slices)
    if scenario:
        assert added(lambda _: True) == levels(shown["allocated"], slices)
    peak = (told["peak"]["time_ns"] - shown["start_ns"]) // shown["slice_ns"]
    assert [levels(x["levels"], slices)[peak] for x in holders] == [x["peak"] for x in holders]
    for when in "peak", "end":
        wanted = [x[when]["bytes"] for x in told["sites"]]
        assert sorted(x[when] for x in holders if x[when]) == sorted(filter(None, wanted))
    assert shown["peak"] == told["peak"]["tensors"] + told["peak"]["other"] > 0


def test_a_site_that_is_gone_before_the_peak_is_still_drawn():
    body = """OK(cuMemAlloc_v2(&block, 1000)); OK(cuMemFree_v2(block)); usleep(20000);
              OK(cuMemAlloc_v2(&block, 5000));"""
    account = data_of(record_program(body))["accounts"]["items"][0]
    lasting, brief = account["holders"]["items"]
    assert (brief["peak"], brief["end"], brief["levels"][1::2]) == (0, 0, [1000, 0])
    assert brief["most_of_a_stack"] == 1000
    assert (lasting["peak"], lasting["end"], lasting["levels"][1::2]) == (5000, 5000, [5000])


def test_launches_are_counted_without_gpu_times():
    path = FIXTURES / "v1/pytorch.culens"
    traced = Counter(x["symbol"] for x in calls(path, "-e", "%launch") if x.get("symbol"))
    kernels = data_of(path)["kernels"]["items"]
    assert {
        x.get("symbol") or x.get("whole_name", x["name"]): x["launches"] for x in kernels
    } == traced
    assert len(traced) > 20 and all(x["layout"]["size"] == x["size"] > 0 for x in kernels)


def test_times_are_those_of_the_profile():
    _, profile = profiled(TIMED, "mixed")
    data = data_of("out.culens")
    for shown, told in zip(data["kernels"]["items"], profile["kernels"], strict=True):
        assert shown["runs"] == told.pop("count") and told.items() <= shown.items()
    assert data["profile"]["devices"] == profile["devices"]
    (usage,), (device,) = data["usage"]["items"], profile["devices"]
    assert sum(usage["working"] + usage["copying_pageable"]) == device["busy_ns"]
    assert [x["host_ns"] for x in data["lines"]["items"]] == [
        x["host_ns"] for x in profile["lines"]
    ]


def quoted(*places):
    """The source that the finding at each (path, line) has, or None."""
    data = data_of("--all", record_program("".join(leak_at(*place) for place in places)))
    leads = [lead_of(data, x["places"][0]["stack"]) for x in data["findings"]["items"]]
    found = {(Path(x["file"]).name, x["line"]): x.get("source") for x in leads}
    return [found[place] for place in places]


def test_source_is_quoted_however_it_was_saved():
    text = "\n".join(f"\tline {n} é" for n in range(1, 10))
    Path("plain.c").write_text(text)
    Path("windows.CU").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    Path("wide.cpp").write_text(text, encoding="utf-16")
    Path("long.py").write_text("x" + "é" * 5000)
    last, windows, wide, long = quoted(
        ("plain.c", 9), ("windows.CU", 2), ("wide.cpp", 5), ("long.py", 1)
    )
    lines = text.splitlines()
    assert last == {"first": 6, "changed": False, "lines": lines[5:]}
    assert (windows["first"], windows["lines"]) == (1, lines[:5])
    assert wide["lines"] == lines[1:8]
    assert long["lines"] == ["x" + "é" * 99 + "..."]


def test_only_what_is_plainly_source_is_quoted():
    for name in "notes.txt", "bare", "short.c", "later.c":
        Path(name).write_text("private\n" if name != "later.c" else "public\n")
    os.utime("later.c", (2**32, 2**32))
    Path("link.c").symlink_to("notes.txt")
    Path("device.c").symlink_to("/dev/zero")
    os.mkfifo("pipe.c")
    Path("folder.c").mkdir()
    Path("binary.c").write_text("private\n\0")
    Path("huge.c").write_text("private\n" * MIB)
    names = [path.name for path in Path().iterdir() if path.stem not in ("short", "later")]
    names.append("missing.c")
    *refused, later = quoted(*((name, 1) for name in names), ("short.c", 2), ("later.c", 1))
    assert refused == [None] * (len(names) + 1) and "private" not in Path("page.html").read_text()
    assert later == {"first": 1, "changed": True, "lines": ["public"]}


def test_source_that_changed_between_recordings_is_marked():
    Path("edited.c").write_text("edited();\n")
    between = data_of(LEAKS)["recordings"]["items"][0]["started"] + 1
    os.utime("edited.c", (between, between))
    later = record_program(leak_at("edited.c", 1))
    for files, changed in ([later], False), ([LEAKS, later], True), ([later, LEAKS], True):
        frames = [x for x in data_of(*files)["frames"] if x["file"].endswith("edited.c")]
        assert {x["source"]["changed"] for x in frames if "source" in x} == {changed}


def test_a_crowd_is_bounded_and_what_is_left_out_is_counted():
    page = page_of(record_crowd(sites=1100, kernels=1200, name_length=3000))
    data = data_in(page)
    lists = data["findings"], data["accounts"]["items"][0]["holders"], data["kernels"]
    assert [len(x["items"]) + x["left_out"] for x in lists] == [1100, 1100, 1201]
    assert all(x["left_out"] for x in lists) and data["warnings"] == 1100
    assert page.stat().st_size < 20_000_000


def test_many_files_are_bounded_too():
    data = data_of(*[FIXTURES / "v1/saxpy.culens"] * 120)
    assert (len(data["recordings"]["items"]), data["recordings"]["left_out"]) == (100, 20)
    assert len(data["accounts"]["items"]) == 64 and data["accounts"]["left_out"] >= 56
    assert data["call_count"] == 120 * sum(report(FIXTURES / "v1/saxpy.culens")["calls"].values())


def test_since_leaves_out_what_came_before():
    body = """OK(cuMemAlloc_v2(&block, 1000)); launch_named("early", 2); OK(cuInit(0));
              usleep(20000); OK(cuMemAlloc_v2(&block, 500)); launch_named("late", 3);"""
    path = record_program(body)
    since = calls(path, "-e", "cuInit")[-1]["start_ns"]
    data = data_of("--since", f"{since / 1e9:.9f}", path)
    assert [(x["name"], x["launches"]) for x in data["kernels"]["items"]] == [("late", 3)]
    account = data["accounts"]["items"][0]
    assert [x["end"] for x in account["holders"]["items"]] == [500]
    assert account["allocated"][1::2] == [1000, 1500]
    assert account["unheld"]["peak"] == {"slack": 0, "other": 1000}
    assert abs(account["start_ns"] - since) <= 1


def test_pid_chooses_processes():
    typed, overflowing, _ = (x["pid"] for x in report(PARAMS)["processes"])
    data = data_of("--pid", overflowing, PARAMS)
    assert [x["pid"] for x in data["recordings"]["items"][0]["processes"]["items"]] == [overflowing]
    assert (data["errors"], data["kernels"]["items"]) == (1, [])
    assert data_of("--pid", typed, PARAMS)["kernels"]["items"]


def test_suppressions_and_the_exit_status_apply():
    record(RESOURCES, "free-twice")
    assert data_of("--error-exitcode", 7, "out.culens", status=7)["errors"] == 1
    Path("known").write_text(culens("report", "--gen-suppressions", "out.culens").stdout)
    data = data_of("--error-exitcode", 7, "--suppressions", "known", "out.culens")
    assert not data["findings"]["items"] and "1 finding was suppressed" in data["footnotes"]


@pytest.mark.parametrize("option", ["--json", "--gen-suppressions"])
def test_other_forms_are_refused(option):
    assert option in culens("report", "--html", option, "-o", "x", LOSSES, status=2).stderr
    assert not Path("x").exists()


def test_it_goes_to_a_pipe_but_not_to_a_terminal():
    assert culens("report", "--html", LEAKS).stdout == page_of(LEAKS).read_text()
    ours, theirs = pty.openpty()
    command = [CULENS, "report", "--html", LEAKS]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, timeout=TIMEOUT)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and b"-o report.html" in done.stderr


def test_a_page_replaces_a_file_privately_and_only_when_whole():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    page = Path("page.html")
    page.write_text("earlier")
    page.chmod(0o644)
    done = culens("report", "--html", "-o", page, LEAKS, status=2, preexec_fn=limit)
    assert "cannot write 'page.html': File too large" in done.stderr
    assert os.listdir() == [page.name] and page.read_text() == "earlier"
    assert data_of(LEAKS)["warnings"] and page.stat().st_mode & 0o777 == 0o600
