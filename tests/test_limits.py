"""The limits of docs/limits.md that are not tested beside their parsers."""

import json
import re
import struct
from pathlib import Path

import pytest
from harness import BUILD, KIB, MIB, ROOT, SAXPY, culens, run

from fuzz.seeding import chunk, least_recording

CALL, OPEN, SAMPLE = 3, 4, 22
REPORT_JSON, TRACE_JSON, MEMORY_JSON = 1, 6, 10


def checksum(data):
    total = 2166136261
    for byte in data:
        total = (total ^ byte) * 16777619 % 2**32
    return total


def entry(ns, kind, words, name="", result=0, tid=7):
    """Of a script, as fuzz/support/script.h has it."""
    place = struct.pack("<QQII", ns, 0, 1, checksum(name.encode()))
    header = struct.pack("<BBHHHiI", kind, 0, 0, 0, len(words), result, tid)
    return place + header + struct.pack(f"<{len(words)}Q", *words)


def played(view, entries):
    Path("script").write_bytes(struct.pack("<Q24x", view) + b"".join(entries))
    return run(BUILD / "fuzz/fuzz_records", "script", env={"CULENS_FUZZ_SHOW": "1"}).stdout


def test_later_devices_count_as_the_last():
    samples = [entry(n, SAMPLE, [MIB, MIB, 0, 0], result=n) for n in range(250, 1000)]
    call = entry(0, CALL, [0], "cuInit")
    found = re.findall(r'"device":(\d+)', played(MEMORY_JSON, [call, *samples]))
    assert set(map(int, found)) == set(range(250, 256))


def test_the_oldest_open_call_makes_room():
    calls = [entry(n, OPEN, [0], "cuStreamSynchronize", tid=n) for n in range(1, 8192 + 3)]
    report = json.loads(played(REPORT_JSON, calls).splitlines()[0])
    assert report["calls"] == {"cuStreamSynchronize": 8192}


@pytest.mark.parametrize(("later", "is_captured"), [(1023, True), (1024, False)])
def test_the_oldest_open_capture_makes_room(later, is_captured):
    """An allocation in a capture is not made until its graph is launched."""
    streams = range(0x1000, 0x1000 + 1 + later)
    calls = [entry(n, CALL, [n, 2], "cuStreamBeginCapture_v2") for n in streams]
    calls.append(entry(10**6, CALL, [8, MIB, 0x1000, 8 << 32, 1 << 40], "cuMemAllocAsync"))
    assert ("cuMemAllocAsync" not in played(MEMORY_JSON, calls)) == is_captured


def with_check(header):
    return header[:20] + struct.pack("<I", checksum(header[:20])) + header[24:]


@pytest.mark.parametrize(
    ("packed", "body"), [(16 * MIB, 8), (8, 16 * MIB + 1), (15 * MIB, 8)], ids=str
)
def test_chunks_that_state_too_much_are_skipped(packed, body):
    whole = least_recording()
    start = whole.rindex(b"\x89CHK")
    bad = with_check(struct.pack("<4s5I", b"\x89CHK", 2, packed, body, 0, 0)) * 20000
    parts = whole[:40], with_check(whole[40:start]), bad, with_check(whole[start:])
    Path("a.culens").write_bytes(b"".join(parts) + with_check(chunk(2, b"", b"")))
    done = culens("trace", "a.culens")
    assert f"skipped {len(bad)} bytes at offset {start}" in done.stderr and "cuInit" in done.stdout


def test_a_file_of_suppressions():
    Path("big").write_text("#" * 4 * MIB + "\n")
    done = culens("run", "--suppressions", "big", "--", SAXPY, status=125)
    assert "'big' is over the limit of 4 MiB" in done.stderr


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu"])
def test_sections_that_state_too_much_are_not_unpacked(packing):
    run("g++", "-g", "-c", ROOT / "fuzz/seeds/host.cc", "-o", "a.o")
    run("objcopy", f"--compress-debug-sections={packing}", "a.o")
    assert "Model" in culens("params", "--type", "Model", "a.o").stdout
    data = bytearray(Path("a.o").read_bytes())
    if packing == "zlib-gnu":
        struct.pack_into(">Q", data, data.index(b"ZLIB") + 4, 1 << 40)
    else:
        table, count = struct.unpack_from("<Q12xH", data, 40)
        sections = [struct.unpack_from("<8xQ8xQ", data, table + 64 * n) for n in range(count)]
        offset = next(offset for flags, offset in sections if flags & 0x800)
        struct.pack_into("<Q", data, offset + 8, 1 << 40)
    Path("a.o").write_bytes(data)
    done = culens("params", "--type", "Model", "a.o", status=2)
    assert "more than the limit of 256 times its size and 128 MiB more" in done.stderr


def name_of(symbol):
    layout = json.dumps({"kernels": [{"symbol": symbol, "params": []}]})
    done = culens("params", "--json", "--layout", "-", input=layout)
    return json.loads(done.stdout)["kernels"][0]["name"]


def test_a_long_identifier_is_not_repeated_without_end():
    name = name_of("_Z1fI20000" + "x" * 20000 + "S0_" * 300 + "Evv")
    assert 200 * KIB < len(name) < 257 * KIB and name.endswith("x, ...>")


def test_a_pack_that_could_stall_the_demangler_keeps_its_leading_name():
    assert name_of((ROOT / "fuzz/findings/names/pack-that-doubles").read_text()) == "f"
    assert name_of("_Z1fIJifEEvDp1AIT_S1_E") == "f<int, float>(A<int, int>, A<float, float>)"
