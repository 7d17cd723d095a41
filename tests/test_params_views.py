"""The table, the tree, the options and the status of `culens params`."""

import contextlib
import json
import os
import pty
import random
import re
import subprocess
from pathlib import Path

import pytest
from harness import CULENS, ROOT, culens, environment
from layouts import array, judged, kernel, number, place, random_kernel, scalar, show, struct, trees


def tree(given, *options):
    (rows,) = trees(show(given, options=options).stdout)
    return rows


def names(rows):
    return [row.name for row in rows]


def check_sums(rows, depth, bits, is_union):
    """In all their copies, the rows of one level make up their parent."""
    level = [i for i, row in enumerate(rows) if row.depth == depth]
    sizes = [rows[i].copies * rows[i].bits for i in level]
    if is_union:
        members = [size for size, i in zip(sizes, level, strict=True) if rows[i].name[0] != "("]
        assert max(members, default=0) + sum(sizes) - sum(members) == bits
    else:
        assert sum(sizes) == bits
    for start, end, size in zip(level, [*level[1:], len(rows)], sizes, strict=True):
        if end > start + 1:
            check_sums(rows[start + 1 : end], depth + 1, size, "union" in rows[start].type)


@pytest.mark.parametrize(
    "options", ["--tree", "--depth 0", "--depth 2", "--min-size 9", "--min-size 100 --sort size"]
)
def test_the_rows_of_a_tree_add_up(options):
    rng = random.Random(9)
    kernels = {f"k{i}": random_kernel(rng, f"k{i}", True, quirks=i % 2) for i in range(200)}
    text = show(*kernels.values(), options=["--top", "0", *options.split()]).stdout
    for name, rows in zip(re.findall(r"^k\d+$", text, re.M), trees(text), strict=True):
        check_sums(rows, 0, 8 * place(kernels.pop(name)["params"])[1], False)
    assert not kernels


def test_a_tree_has_arrays_bases_unions_bitfields_holes_and_padding():
    tracer = struct(None, "Tracer", scalar("id", 1), array("mix", 18))
    base = struct(None, "Clock", scalar("step", 4)) | {"base": True}
    either = struct(None, None, scalar("seed", 4), scalar("tiny", 1), kind="union")
    bits = [scalar("wet", 4, bit_size=1), scalar("level", 4, bit_size=12)]
    model = struct("model", "Model", base, either, array("tracers", 10, tracer), *bits)
    assert show(kernel("step", scalar("n", 2), model, arch="sm_90")).stdout == (
        """step
  for sm_90
  1,544 B (1.508 KiB) is 4.7% of the limit of 32,764 B (31.996 KiB): the most that any target allows

   offset      size  share  name         type
        0         2   0.1%  n            int16
        2         6   0.4%  (hole)
        8     1,536  99.5%  model        Model
        8         4   0.3%    (base)     Clock
        8         4   0.3%      step     int32
       12         4   0.3%    (unnamed)  union
       12         4   0.3%      seed     int32
       12         1   0.1%      tiny     int8
       16     1,520  98.4%    tracers    Tracer[10], 10 x 152 B
       16    10 x 1   0.6%      id       int8
       17    10 x 7   4.5%      (hole)
       24  10 x 144  93.3%      mix      double[18], 18 x 8 B
  1,536:0     1 bit   0.0%    wet        int32
  1,536:1   12 bits   0.1%    level      int32
  1,537:5   51 bits   0.4%    (padding)

  It fits, with 31,220 B to spare.
"""
    )


def test_members_that_overlap_say_by_how_much():
    base = struct(None, "Base", scalar("x", 8), scalar("y", 4)) | {"base": True, "offset": 0}
    derived = {"name": "d", "size": 16, "align": 8, "fields": [base, scalar("z", 4, offset=12)]}
    assert tree(kernel("k", derived))[-1].type == "int32, overlaps by 4 B"


@pytest.mark.parametrize("as_array", [True, False])
def test_a_long_tuple_takes_a_few_lines_and_has_the_total_of_cuda_jl(as_array):
    word = {"type": "UInt64", "size": 8, "align": 8}
    words = [word | {"name": str(i + 1)} for i in range(8192)]
    big = array("x", 8192, word) if as_array else struct("x", "NTuple{8192, UInt64}", *words)
    done = show(kernel("k", array("out", 4), big), status=1)
    assert "64.031 KiB" in done.stdout and "8,192 x 8 B" in done.stdout
    assert as_array or "1 .. 8192" in done.stdout
    assert len(done.stdout.splitlines()) <= 12


def test_like_neighbours_are_folded_and_a_few_scalars_keep_their_lines():
    def field(name, inner="data"):
        return struct(name, "Field", array(inner, 4))

    given = kernel("k", *map(field, "uvw"), field("t", "other"), *(scalar(n, 4) for n in "ijkl"))
    rows = tree(given)
    assert names(rows) == ["u, v, w", "data", "t", "other", *"ijkl"]
    assert rows[0].type == "Field, 3 x 32 B"


NESTED = kernel("k", scalar("n", 8), struct("s", "S", scalar("a", 8), array("b", 9), array("c", 2)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--depth 1", ["n", "s"]),
        ("--depth 2", ["n", "s", "a", "b", "c"]),
        ("--sort size", ["s", "b", "c", "a", "n"]),
        ("--min-size 16", ["n", "s", "a", "b", "c"]),
        ("--min-size 17", ["n", "s", "b", "(2 more fields)"]),
        ("--min-size 1K", ["(2 more fields)"]),
    ],
)
def test_what_shapes_a_tree(options, expected):
    assert names(tree(NESTED, *options.split())) == expected


def test_a_field_that_is_too_small_keeps_its_line_if_it_is_alone_but_is_not_opened():
    small = struct("small", "Small", struct("inner", "Inner", scalar("x", 4)))
    assert names(tree(kernel("k", small, array("big", 9)), "--min-size", "9")) == [
        "small",
        "(hole)",
        "big",
    ]


def test_a_librarys_own_member_takes_no_row():
    half = struct("h", "__half", scalar("__x", 2))
    tracer = struct(None, "Tr", half, array("hs", 3, half))
    tracers = struct("tr", "std::array<Tr, 9>", array("_M_elems", 9, tracer))
    given = kernel("k", tracers, struct("own", "Own", scalar("x", 2)))
    assert [(row.name, row.copies, row.type) for row in tree(given)] == [
        ("tr", 1, "std::array<Tr, 9>, 9 x 8 B"),
        ("h", 9, "__half"),
        ("hs", 9, "__half[3], 3 x 2 B"),
        ("own", 1, "Own"),
        ("x", 1, "int16"),
    ]
    assert "_M_elems" not in show(tracers, key="types").stdout
    assert judged(given)["k"]["params"][0]["fields"][0]["name"] == "_M_elems"


def test_a_long_tree_keeps_its_largest_fields_and_says_how_to_see_all():
    given = kernel("k", struct("s", "S", *(array(f"f{i}", i + 1) for i in range(300))))
    text = show(given).stdout
    assert 20 < len(trees(text)[0]) <= 100 and "f299" in text and "--min-size 0 shows all" in text
    assert len(tree(given, "--min-size", "0")) == 301


def test_of_many_equal_fields_the_first_are_shown():
    fields = [scalar(f"f{i}", 8, type=f"T{i}") for i in range(400)]
    for rows in tree(kernel("k", *fields)), tree(kernel("k", struct("s", "S", *fields)))[1:]:
        assert names(rows) == [f"f{i}" for i in range(51)] + ["(349 more fields)"]
        assert rows[-1].bits == 349 * 64


@pytest.mark.parametrize(("left", "right", "dot"), [("<", ">", "::"), ("{", "}", ".")])
def test_huge_names_are_shortened_and_stay_apart(left, right, dot):
    def huge(name, last):
        inner = ", ".join(f"ocean{dot}Part{i}{left}double, {i}{right}" for i in range(40))
        return f"{name}{left}ocean{dot}Grid{left}{inner}, {last}{right}{right}"

    params = [scalar(name, 8, type=huge("Field", name == "b")) for name in "abc"]
    first, second, third = (row.type for row in tree(kernel("k", *params)))
    assert first.startswith(f"Field{left}Grid{left}Part0{left}") and len(first) <= 60
    assert (second, third) == (first + " #2", first)
    assert tree(kernel("k", *params), "--full-names")[1].type == huge("Field", True)

    kernels = [kernel(huge("step", i), scalar(f"n{i}", 4)) for i in range(2)]
    shown = re.findall(r"step.*", show(*kernels).stdout)
    assert len(set(shown)) == 2 and max(map(len, shown)) < 100
    for i, name in enumerate(shown):
        for pattern in name, name.split()[-1]:
            assert names(trees(show(*kernels, options=["-k", pattern]).stdout)[0]) == [f"n{i}"]
    assert huge("step", 1) in show(*kernels, options=["--full-names"]).stdout


def test_text_from_a_file_cannot_steer_the_terminal():
    bad = "\x1b[2J\n\u202e"
    inner = struct(bad, bad * 40, scalar("c", 1), array(bad, 5000), scalar("d", 1))
    given = kernel(bad, inner, form="source", origin=bad, file=bad, caveat=bad)
    text = show(given, kernel("other")).stdout
    assert "\x1b" not in text and "\u202e" not in text and "\\x1b[2J\\n" in text
    assert judged(given)[bad]["params"][0]["name"] == bad


def ptx(target, version, **kernels):
    entries = "".join(
        f".visible .entry {name}({', '.join(f'.param {x}' for x in params)}) {{ ret; }}\n"
        for name, params in kernels.items()
    )
    return f".version {version}\n.target {target}\n.address_size 64\n{entries}"


def test_without_debug_information_the_symbol_names_the_types():
    params = [".align 8 .b8 k_param_0[2176]", ".f32 k_param_1", ".u64 k_param_2"]
    kernels = {"_Z4step4PairIifEfPd": params, "_Z5wrongi": params}
    Path("a.ptx").write_text(ptx("sm_90", "8.5", **kernels))
    text = culens("params", "a.ptx", "-k", "step").stdout
    assert text.startswith("step(Pair<int, float>, float, double*)\n  for compute_90, in a.ptx\n")
    assert [(row.name, row.type) for row in trees(text)[0] if row.type] == [
        ("arg0", "Pair<int, float>"),
        ("arg1", "float"),
        ("arg2", "double*"),
    ]
    assert "built with -g" in text and "-g" not in show(NESTED | {"typed": False}).stdout
    assert trees(culens("params", "a.ptx", "-k", "wrong").stdout)[0][1].type == "f32"
    written = culens("params", "--json", "a.ptx", "-k", "step").stdout
    assert json.loads(written)["kernels"][0]["params"][0]["type"] == "Pair<int, float>"
    assert culens("params", "--layout", "-", input=written).stdout == text


def table(text):
    return [re.split(r"  +", line.strip()) for line in text.split("\n\n")[0].splitlines()[1:]]


def sized(name, size, **more):
    return kernel(name, {"name": "blob", "size": size, "align": 1}, **more)


def test_the_table_has_the_fullest_first_and_folds_targets():
    targets = ["sm_90a", "sm_80", "sm_100", "sm_80"]
    kernels = [sized("wide", 16382, arch=arch) for arch in targets]
    kernels += [sized("wide", 16382, arch="sm_90", form="ptx"), sized("wide", 8, arch="sm_75")]
    kernels += [sized("old", 4000, arch=f"sm_{sm}") for sm in (50, 52, 53, 60, 61)]
    text = show(*kernels, status=0).stdout
    assert table(text) == [
        ["4,000", "4,096 [1]", "97.7%", "sm_50..61 (5)", "old"],
        ["16,382", "32,764 [2]", "50.0%", "sm_80,90a,100 compute_90", "wide"],
        ["8", "32,764 [2]", "0.0%", "sm_75", "wide"],
    ]
    assert "[1] 4,096 B: sm_50 is older than sm_70\n[2] 32,764 B: the most that" in text
    assert "2 kernels, none over" in text and not trees(text)
    assert len(json.loads(show(*kernels, options=["--json"]).stdout)["kernels"]) == len(kernels)


def test_kernels_of_one_name_and_size_are_not_folded_unless_their_types_agree():
    kernels = [kernel("k", struct("s", "S", scalar(inner, 8))) for inner in "aab"]
    assert [rows[1].name for rows in trees(show(*kernels).stdout)] == ["a", "b"]


MANY = [sized(f"k{i}", i) for i in range(1, 31)]


@pytest.mark.parametrize(("options", "rows"), [([], 20), (["--top", "3"], 3), (["--top=0"], 30)])
def test_top(options, rows):
    text = show(*MANY, options=options).stdout
    assert [number(row[0]) for row in table(text)] == list(range(30, 30 - rows, -1))
    assert (f"{30 - rows} more rows with --top 0" in text) == (rows < 30)
    assert len(judged(*MANY, options=options)) == (rows if options else 30)


def test_a_limit_of_ones_own_sets_the_status_and_brings_the_trees():
    assert not trees(show(*MANY, options=["--limit", "30"], status=0).stdout)
    text = show(*MANY, options=["--limit", "28"], status=1).stdout
    assert len(trees(text)) == 2 and "2 over their limits" in text and "set by --limit" in text
    show(*MANY, options=["--limit", "28", "--kernel", "k2"], status=0)
    done = show(*MANY, options=["--limit", "10", "--top", "1", "--json"], status=1)
    assert json.loads(done.stdout)["over"] == 20
    show(sized("k", 32765), options=["--limit", "1M"], status=1)


SYMBOLS = [
    "_ZN2ns5scaleIfLi2EEEvPT_",
    "_ZN2ns5scaleIdLi5EEEvPT_",
    "_ZN12_GLOBAL__N_16hiddenEs",
    "c",
]
NAMED = [sized(None, 8, symbol=symbol) for symbol in SYMBOLS]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["scale"], [0, 1]),
        (["ns::scale"], [0, 1]),
        (["scale<float, 2>"], [0]),
        (["ns::scale<double, 5>(double*)"], [1]),
        (["*<double*"], [1]),
        (["_ZN2ns*If*"], [0]),
        (["hidden", "c"], [2, 3]),
        (["hid?en(short)"], [2]),
    ],
)
def test_a_kernel_goes_by_many_names(patterns, expected):
    found = judged(*NAMED, options=[f"--kernel={pattern}" for pattern in patterns])
    assert {x["symbol"] for x in found.values()} == {SYMBOLS[i] for i in expected}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k scael", "no kernel matches 'scael'; did you mean 'scale'?"),
        ("-k double", "did you mean '*double*'?"),
        ("-k c -k absent", "no kernel matches 'absent'"),
        ("--type Absent", "found no type 'Absent'"),
        ("--arch ampere", "--arch needs a target such as sm_90"),
        ("--sort name", "--sort needs size or offset"),
        ("--limit 0", "--limit needs a size above 0"),
        ("--kernal c", "did you mean '--kernel'?"),
        ("a.o -- -DX", "no file is CUDA source"),
    ],
)
def test_a_guard_cannot_pass_by_a_mistake(options, message):
    assert message in show(*NAMED, options=options.split(), status=2).stderr


def test_to_find_no_kernel_is_a_failure():
    assert "found no kernel" in show(status=2).stderr
    assert json.loads(show(options=["--json"], status=2).stdout)["kernels"] == []
    assert "found no kernel" in culens("params", "/bin/sh", status=2).stderr
    assert "needs a file" in culens("params", status=2).stderr
    done = show(sized("k", 8, arch="sm_80"), options=["--arch", "sm_90"], status=2)
    assert "found no kernel for sm_90" in done.stderr


def test_arch_chooses_targets_and_gives_one_to_a_layout_that_has_none():
    kernels = [sized(str(arch), 5000, arch=arch) for arch in ("sm_61", "sm_90", "sm_90a", None)]
    old = judged(*kernels, options=["--arch", "61"])
    assert {name: x["limit"] for name, x in old.items()} == {"sm_61": 4096, "None": 4096}
    assert judged(*kernels, options=["--arch", "sm_90"]).keys() == {"sm_90", "sm_90a", "None"}
    assert judged(*kernels, options=["--arch", "SM_90A"]).keys() == {"sm_90a", "None"}


def test_a_type_is_shown_by_its_fields():
    inner = NESTED["params"][1]
    text = show(NESTED, options=["--type", "S"]).stdout
    assert text.startswith("S\n") and names(trees(text)[0]) == ["a", "b", "c"]
    types = [inner | {"name": None}, scalar(None, 4)]
    assert len(trees(show(*types, key="types").stdout)) == 2
    assert show(*types, key="types", options=["--type", "S"]).stdout == text
    (found,) = json.loads(show(NESTED, options=["--type=S", "--json"]).stdout)["types"]
    assert (found["type"], found["size"], len(found["fields"])) == ("S", 96, 3)


def test_one_bad_file_does_not_lose_the_others():
    Path("a.ptx").write_text(ptx("sm_90", "8.0", big=[".align 4 .b8 x[4356]"]))
    Path("b.ptx").write_text(ptx("sm_90", "8.5", small=[".u32 n"]))
    done = culens("params", "-j", "2", "a.ptx", "absent.o", "b.ptx", status=2)
    assert "absent.o" in done.stderr and "PTX 8.0 is older than 8.1" in done.stdout
    assert [row[-2:] for row in table(done.stdout)] == [["a.ptx", "big"], ["b.ptx", "small"]]
    culens("params", "--", "a.ptx", "b.ptx", status=1)


def test_output_that_cannot_be_written_is_a_failure():
    Path("a.json").write_text(json.dumps({"kernels": MANY}))
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([CULENS, "params", "a.json"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"cannot write" in done.stderr


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_a_terminal(no_colour):
    Path("a.json").write_text(json.dumps({"kernels": [sized("k", 40000), NESTED | {"name": "j"}]}))
    main, side = pty.openpty()
    env = environment({"TERM": "xterm", "NO_COLOR": no_colour})
    subprocess.run([CULENS, "params", "a.json"], stdout=side, stderr=side, env=env)
    os.close(side)
    seen = b""
    with contextlib.suppress(OSError):
        while piece := os.read(main, 4096):
            seen += piece
    os.close(main)
    assert (b"\x1b[" in seen) != bool(no_colour)
    plain = re.sub(r"\x1b\[[\d;]+m", "", seen.decode()).replace("\r\n", "\n")
    assert plain == culens("params", "a.json", status=1).stdout


@pytest.mark.parametrize("page", ["culens.1", "params.md"])
def test_the_manuals_have_every_option(page):
    manual = (ROOT / "docs" / page).read_text().replace("\\-", "-")
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", culens("params", "--help").stdout, re.M)
    assert len(options) > 10 and [option for option in options if option not in manual] == []
