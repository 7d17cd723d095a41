"""The JSON that `culens params --layout` reads, and that --json writes."""

import json
import random
import re
from pathlib import Path

import pytest
from harness import ROOT, culens
from layouts import array, judged, kernel, random_kernel, scalar, show, struct


def without(value, *keys):
    if isinstance(value, dict):
        return {key: without(part, *keys) for key, part in value.items() if key not in keys}
    return [without(part, *keys) for part in value] if isinstance(value, list) else value


def some_kernels(seed):
    rng = random.Random(seed)
    return [random_kernel(rng, f"k{i}", bitfields=True) for i in range(100)]


def test_offsets_and_what_else_is_left_out_are_worked_out():
    kernels = some_kernels(5)
    assert judged(*without(kernels, "offset", "bit_offset", "count")) == judged(*kernels)
    bare = [{"size": 1}, {"fields": [{"size": 2}, {"count": 3, "element": {"size": 4}}]}]
    found = judged({"name": "k", "params": [*bare, {"size": 24}]})["k"]
    assert [(x["offset"], x["size"], x["align"], x["kind"]) for x in found["params"]] == [
        (0, 1, 1, "opaque"),
        (4, 16, 4, "struct"),
        (24, 24, 8, "opaque"),
    ]


def test_a_bitfield_may_be_given_within_its_storage_unit():
    bits = {"name": "b", "offset": 0, "size": 4, "bit_offset": 19, "bit_size": 3}
    (found,) = judged(kernel("k", {"size": 4, "align": 4, "fields": [bits]}))["k"]["params"]
    wanted = {"offset": 2, "bit_offset": 3, "bit_size": 3, "size": 1, "type_size": 4}
    assert found["fields"][0].items() >= wanted.items()


@pytest.mark.parametrize("key", ["kernels", "types"])
def test_output_reads_back_as_the_same_text_and_json(key):
    settings = [
        {"form": "cubin", "arch": "sm_90a", "toolkit": "12.0", "limit": None, "typed": False},
        {"form": "ptx", "arch": "compute_61", "ptx": "7.8", "limit": None, "origin": "a.ptx"},
        {"form": "source", "file": "a.cu", "line": 7, "caveat": "Sizes may differ.", "limit": 4096},
        {"name": None, "symbol": "_Z4stepi", "budget": 5},
        {},
    ]
    given = [found | settings[i % 5] for i, found in enumerate(some_kernels(6))]
    if key == "types":
        given = [found["params"][0] | {"name": None, "limit": found["limit"]} for found in given]
    written = show(*given, key=key, options=["--json"], status=1).stdout
    text = show(*given, key=key, options=["--tree", "--top", "0"], status=1).stdout
    assert len(json.loads(written)[key]) == 100
    again = ["params", "--layout", "-"]
    assert culens(*again, "--json", input=written, status=1).stdout == written
    assert culens(*again, "--tree", "--top", "0", input=written, status=1).stdout == text


def test_an_array_is_never_written_out():
    done = show(kernel("k", array("a", 10**11)), options=["--json"], status=1)
    (param,) = json.loads(done.stdout)["kernels"][0]["params"]
    assert param["count"] == 10**11 and param["element"]["size"] == 8 and len(done.stdout) < 1000


def test_unknown_members_are_ignored():
    given = kernel("k", scalar("n", 4, value=[1]), launches=2**70)
    hook = {"call": "cuModuleLoad", "log": 'a\0"]}', "kernels": [given], "args": {"x": 2**64 - 1}}
    done = culens("params", "--layout", "-", "--json", input=json.dumps(hook))
    assert json.loads(done.stdout)["kernels"][0]["size"] == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_however_the_text_was_saved(encoding, newline):
    given = kernel("stép  two", struct("ν", "Grid{Float64}", array("Δz", 64)), arch="SM_90A")
    text = json.dumps({"kernels": [given]}, indent="\t", ensure_ascii=False) + "\n"
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    Path("a.json").write_bytes((mark + text).replace("\n", newline).encode(encoding))
    clean = show(given).stdout
    assert "stép  two" in clean and "sm_90a" in clean
    assert culens("params", "--layout", "a.json").stdout == clean
    assert culens("params", "a.json").stdout == clean
    with Path("a.json").open("rb") as file:
        assert culens("params", "--layout", "-", stdin=file).stdout == clean


def one(field):
    return json.dumps({"kernels": [{"params": [{"size": 1}, field]}]})


def nested(levels):
    return '{"types":[' + '{"size":8,"fields":[' * levels + '{"size":8}' + "]}" * levels + "]}"


BAD = {
    "empty": ("", "line 1: the text ends where a JSON object is expected"),
    "list": ("[]", "line 1: a JSON object expected"),
    "no list": ('{"kernel": []}', 'neither "kernels" nor "types"'),
    "schema": ('{"schema": 2, "kernels": []}', '"schema" must be the number 1'),
    "syntax": ('{"kernels": [\n{"params": [\n{"size": 1,}]}]}', "line 3: string or '}' expected"),
    "cut": ('{"kernels": [{"params": []}\n', "line 2: the text ends where ',' or ']' is expected"),
    "more": ('{"kernels": []}\n{}', "line 2: the end of the text expected"),
    "twice": ('{"types": [{"size": 1, "size": 2}]}', "duplicate object key"),
    "no array": ('{"kernels": {}}', '"kernels" must be an array'),
    "no params": ('{"kernels": [{"name": "k"}]}', 'at kernels[0]: "params" must be given'),
    "arch": ('{"kernels": [{"arch": "ampere", "params": []}]}', '"arch" must be a target'),
    "ptx": ('{"kernels": [{"ptx": "new", "params": []}]}', '"ptx" must be a version'),
    "total": ('{"kernels": [{"size": 3, "params": [{"size": 4}]}]}', "its parameters end at 4"),
    "no object": (one(7), "at kernels[0].params[1]: an object is needed"),
    "no size": (one({"name": "x"}), 'at kernels[0].params[1]: "size" must be given'),
    "negative": (one({"size": -1}), '"size" must be a whole number'),
    "fraction": (one({"size": 1.5}), '"size" must be a whole number'),
    "string": (one({"size": "4"}), '"size" must be a whole number'),
    "huge": (one({"size": 2**64}), "from 0 to 1,099,511,627,776"),
    "align": (one({"size": 6, "align": 3}), '"align" must be a power of two'),
    "kind": (one({"size": 4, "kind": "float"}), '"kind" must be opaque, signed'),
    "no element": (one({"size": 4, "kind": "array"}), '"element" must be given for an array'),
    "overlap": (one({"size": 4, "offset": 0}), "params[1] starts at 0, before"),
    "outside": (
        one({"type": "S", "size": 8, "fields": [{"name": "x", "size": 8, "offset": 4}]}),
        "field 'x' has 8 bytes at offset 4, but 'S' has only 8",
    ),
    "inner": (
        one({"count": 2, "element": {"fields": [{"size": 1, "name": 5}]}}),
        'at kernels[0].params[1].element.fields[0]: "name" must be a string',
    ),
    "too many": (one({"size": 8, "count": 3, "element": {"size": 4}}), "do not fit in the 8"),
    "too few": (one({"size": 80, "count": 3, "element": {"size": 4}}), "do not fill"),
    "overflow": (one({"count": 2**40, "element": {"size": 2**40}}), "over the limit of 1 TiB"),
    "deep": (nested(201), "nested past the limit of 200 levels"),
    "deeper": (nested(100000), "nested past the limit of 200 levels"),
    "wide": ('{"types":[[' + "{}," * 1000001, "more than the limit of 2000000 values"),
    "binary": ("\x7fELF\0\0", "is not text"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_layout_is_refused_with_its_place_and_cause(case):
    text, message = BAD[case]
    Path("a.json").write_text(text)
    done = culens("params", "--layout", "a.json", status=2)
    assert message in done.stderr and "'a.json'" in done.stderr
    assert done.stdout == "" and done.stderr.count("\n") == 1


def test_endless_bytes_are_refused():
    assert "is not text" in culens("params", "--layout", "/dev/zero", status=2).stderr


def test_the_deepest_type_that_is_allowed_is_shown_and_reads_back():
    written = culens("params", "--layout", "-", "--json", input=nested(200)).stdout
    text = culens("params", "--layout", "-", "--depth", "0", input=written).stdout
    assert text.count("100.0%") == 200


def test_damaged_text_is_read_or_refused():
    rng = random.Random(7)
    text = json.dumps({"kernels": some_kernels(8)[:3]})
    numbers = [match.span() for match in re.finditer(r"(?<=: )\d+", text)]
    for i in range(300):
        start, end = rng.choice(numbers)
        value = rng.choice([0, 1, 3, 7, 64, 2**30, 2**40, "null", "[", '"'])
        Path(f"{i}.json").write_text(f"{text[:start]}{value}{text[end:]}")
    files = sorted(Path().iterdir())
    done = culens("params", "--json", *files, status=2)
    refused = done.stderr.count("bad layout in")
    assert refused > 50 and len(json.loads(done.stdout)["kernels"]) == 3 * (300 - refused) > 150
    culens("params", "--tree", "--top", "0", *files, status=2)
    culens("params", "--layout", "-", input=done.stdout, status=1)


def test_the_manual_shows_what_its_layout_gives():
    manual = (ROOT / "docs/layouts.md").read_text()
    layout, shown = re.search(r"```json\n(.*?)```.*?```\n(.*?)```", manual, re.S).groups()
    assert culens("params", "--layout", "-", input=layout, status=1).stdout == shown
