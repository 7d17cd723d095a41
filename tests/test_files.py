"""Reports, and recordings that are damaged or are no recordings."""

import json
import random
import struct
from itertools import pairwise
from pathlib import Path

import pytest
from harness import LIVES, SAXPY, calls, culens, record, report

HEADER_SIZE, CHUNK_HEADER_SIZE = 40, 24
COMMANDS = pytest.mark.parametrize("command", ["report", "trace"])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "whole.culens"
    record(LIVES, "calls", 15_000, options=["--all-calls"], path=path)
    return path.read_bytes(), calls(path)


def chunk_offsets(data):
    offsets = [HEADER_SIZE]
    while offsets[-1] < len(data):
        offsets.append(
            offsets[-1] + CHUNK_HEADER_SIZE + struct.unpack_from("<I", data, offsets[-1] + 8)[0]
        )
    return offsets


def middle_chunk(data):
    """One that is full of calls, and neither the first nor the last to be so."""
    offsets = chunk_offsets(data)[1:]
    full = [span for span in pairwise(offsets) if span[1] - span[0] > 1000]
    return full[len(full) // 2]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


def saved(data):
    Path("damaged.culens").write_bytes(data)
    return "damaged.culens"


@COMMANDS
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"#!/bin/sh\n" * 100, "is not a culens recording"),
        (lambda data: b"x", "is not a culens recording"),
        (lambda data: data.replace(b"\n", b"\r\n"), "is not a culens recording"),
        (lambda data: data[:20], "cut short"),
        (lambda data: data[:1000], "cut short"),
        (lambda data: data[:8] + b"\2" + data[9:], "from a newer culens (format version 2"),
    ],
)
def test_files_with_nothing_to_read(whole, command, make, cause):
    done = culens(command, saved(make(whole[0])), status=2)
    assert cause in done.stderr and "damaged.culens" in done.stderr and done.stdout == ""


@COMMANDS
def test_paths_that_are_no_files(command):
    assert "No such file" in culens(command, "missing", status=2).stderr
    of_folder = "trace reads one recording" if command == "trace" else "has no recording in it"
    assert of_folder in culens(command, ".", status=2).stderr
    assert "not a culens recording" in culens(command, "/dev/zero", status=2).stderr


@pytest.mark.parametrize("into_chunk", [0, 5, 100])
def test_a_file_that_is_cut_short_gives_all_before_the_cut(whole, into_chunk):
    data, everything = whole
    start, _ = middle_chunk(data)
    before = calls(saved(data[:start]))
    path = saved(data[: start + into_chunk])
    assert before and calls(path) == before == everything[: len(before)]
    assert "cut short" in culens("trace", path).stderr
    assert "cut short" in report(path)["recordings"][0]["problems"][0]


@pytest.mark.parametrize("into_chunk", [0, 9, 100])
def test_corruption_costs_only_its_chunk(whole, into_chunk):
    data, everything = whole
    start, end = middle_chunk(data)
    without = calls(saved(data[:start] + data[end:]))
    path = saved(flipped(data, start + into_chunk))
    assert calls(path) == without and without[-1] == everything[-1]
    assert f"corrupt: skipped {end - start} bytes at offset {start}" in culens("trace", path).stderr
    assert not report(path)["complete"]


@pytest.mark.parametrize("at", [25, 500], ids=["header", "tables"])
def test_corruption_before_the_records_costs_none(whole, at):
    data, everything = whole
    path = saved(flipped(data, at))
    assert calls(path) == everything
    assert "corrupt" in culens("report", path).stderr


def test_random_damage_is_always_noticed_and_never_invents_a_call(whole):
    data, _ = whole
    full = report(saved(data))["calls"]
    chooser = random.Random(1)
    for _ in range(60):
        at = chooser.randrange(len(data) - 8)
        junk = chooser.randbytes(chooser.choice([0, 1, 8, 5000]))
        damaged = data[:at] + junk + data[at + chooser.choice([1, 3, 7]) :]
        done = culens("report", "--json", saved(damaged), status=None)
        assert done.returncode in (0, 2)
        found = json.loads(done.stdout)["calls"] if done.returncode == 0 else {}
        assert all(count <= full[name] for name, count in found.items())
        assert done.stderr or found == full


def test_a_recording_can_come_through_a_pipe(whole):
    data, everything = whole
    with open(saved(data), "rb") as file:
        summary = json.loads(culens("report", "--json", "-", stdin=file).stdout)
    assert sum(summary["calls"].values()) == len(everything)


def test_the_report_sums_up_a_run():
    _, summary = record(SAXPY)
    assert list(summary)[:4] == ["schema", "calls", "dropped", "findings"]
    assert (summary["schema"], summary["dropped"], summary["findings"]) == (1, 0, [])
    (process,) = summary["processes"]
    assert (process["command"], process["ending"], process["calls"]) == ([str(SAXPY)], "exited", 17)
    (failure,) = summary["failed_calls"]
    assert (failure["name"], failure["result"]) == ("cuLaunchKernel", "CUDA_ERROR_INVALID_VALUE")
    text = culens("report", "out.culens").stdout
    assert "cuLaunchKernel = CUDA_ERROR_INVALID_VALUE, 1 time" in text
    assert "17 calls: 1 failed, 0 dropped" in text and "stand-in driver" in text


def test_one_report_on_several_files_even_if_one_is_bad():
    record(SAXPY, path="a")
    record(LIVES, "calls", 4, path="b")
    culens("report", "a", "missing", "b", "--json", "-o", "sum.json", status=2)
    summary = json.loads(Path("sum.json").read_text())
    assert (summary["calls"]["cuInit"], summary["calls"]["cuCtxSetCurrent"]) == (2, 6)
    assert [process["recording"] for process in summary["processes"]] == [0, 1]


def test_a_command_line_stays_text():
    hostile = "\033]0;title\a\n\u202e"
    _, summary = record(LIVES, "calls", 0, hostile, "x" * 100_000)
    assert summary["recordings"][0]["command"][3] == hostile
    assert not set(hostile) - set("]0;title\n") & set(culens("report", "out.culens").stdout)
