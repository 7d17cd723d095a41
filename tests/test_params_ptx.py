"""PTX as compilers write it and as people do."""

import json
import random
import re
from pathlib import Path

import pytest
from device_code import cuobjdump_kernels, kernels_in, kernels_of
from harness import culens, run

from bench.machine import toolkit_program

HEADER = ".version 8.1\n.target sm_80\n.address_size 64\n"
WRITTEN = (
    HEADER
    + """
.file 1 "src//not/*a comment/.entry in_string() {}"
.extern .entry elsewhere(.param .u32 n);
.visible .entry saxpy(.param .u32 n);
.func (.param .u32 result) helper(.param .u64 p) { ret; }
.visible .entry saxpy(
    .param .u32 count,
    .param .f64 saxpy_param_1,
    .param .u64 .ptr.global.align 64 x,
    .param .s8 sign,
    .param .align 16 .b8 grid[0x18],
    .param .f32 weights[010]
) .maxntid 256, 1, 1 .pragma "nounroll"; {
    { ret; }
}
.weak .entry $empty() { ret; }
.entry no_list { ret; }
"""
)


def save(text, encoding="utf-8"):
    Path("k.ptx").write_bytes(text.encode(encoding))
    return "k.ptx"


def output(text, encoding="utf-8"):
    return culens("params", "--json", save(text, encoding)).stdout


def test_parameters_have_their_types_and_the_names_that_say_something():
    kernels = {x["symbol"]: x for x in json.loads(output(WRITTEN))["kernels"]}
    assert {name: x["size"] for name, x in kernels.items()} == {
        "saxpy": 88,
        "$empty": 0,
        "no_list": 0,
    }
    keys = "name", "type", "kind", "offset", "size", "align"
    assert [tuple(x[key] for key in keys) for x in kernels["saxpy"]["params"]] == [
        ("count", "u32", "unsigned", 0, 4, 4),
        (None, "f64", "real", 8, 8, 8),
        ("x", "u64", "pointer", 16, 8, 8),
        ("sign", "s8", "signed", 24, 1, 1),
        ("grid", "b8[24]", "opaque", 32, 24, 16),
        ("weights", "f32[8]", "array", 56, 32, 4),
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (("// A comment\n" + WRITTEN).replace("\n", "\r\n"), "utf-8-sig"),
        (("// A comment\n" + WRITTEN).replace("\n", "\r"), "utf-8"),
        ("// Größe\n" + WRITTEN, "utf-16"),
        ("// Größe\n" + WRITTEN, "latin-1"),
        ("\ufeff" + WRITTEN, "utf-16-be"),
        (WRITTEN, "utf-16-le"),
        (WRITTEN.replace("    ", "\t\u00a0"), "utf-8"),
        (WRITTEN.replace("\n", " "), "utf-8"),
        (WRITTEN + "\0\0", "utf-8"),
        (WRITTEN + "// No end of line", "utf-8"),
        ("/*" + " A long licence.\n" * 1000 + "*/" + WRITTEN, "utf-16"),
        (WRITTEN.replace("sm_80", "texmode_unified, sm_80, debug"), "utf-8"),
    ],
    ids=range(12),
)
def test_however_it_is_saved(text, encoding):
    assert output(text, encoding) == output(WRITTEN)


def test_comments_anywhere():
    comments = [" ", "/**/", "/*/ .entry no() {} */", '// " .entry no( /*\n', '/* " // \n } */']
    tokens = re.findall(r'".*?"|\d\.\d|[.$]?\w+|\S', WRITTEN)
    clean, choice = output(WRITTEN), random.Random(2).choice
    for _ in range(20):
        assert output("".join(choice(comments) + token for token in tokens)) == clean


@pytest.mark.parametrize(
    ("version", "size", "limit"),
    [("8.0", 4356, 4352), ("8.1", 32765, 32764), ("8.1", 2**35, 32764)],
)
def test_over_the_limit_reads_well(version, size, limit):
    text = HEADER.replace("8.1", version) + f".entry big(.param .b8 all[{size}]) {{ ret; }}"
    [kernel] = json.loads(culens("params", "--json", save(text), status=1).stdout)["kernels"]
    assert (kernel["size"], kernel["limit"]) == (size, limit)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (".entry k(.param .pred p) {}", "line 5: expected a parameter's type, not '.pred'"),
        (".entry k(.param .b8 x[]) {}", "expected an array's length"),
        (".entry k(.param .b64 x[0xffffffffffffffffff]) {}", "the limit of 1 TiB"),
        (".entry k(.param .align 3 .b8 x[2]) {}", "expected a power of two, not '3'"),
        (".entry k(.param .u8 a .param .u8 b) {}", "expected ',' or ')', not '.param'"),
        (".entry k(.param .u8 a,", "cut short: expected .param at line 5"),
        (".entry k() { { ret; }", "cut short: expected '}'"),
        (".visible .ent", "cut short: expected the rest of a declaration"),
        ("/* .entry k() {}", "cut short: expected the end of a comment"),
        ("\0.entry k() {}", "line 5 has a NUL"),
    ],
)
def test_a_fault_names_its_line_and_spares_the_other_kernels(text, cause):
    path = save((HEADER + ".entry good() { ret; }\n" + text).replace("\n", "\r\n"))
    done = culens("params", "--json", path, status=2)
    assert "cannot read 'k.ptx'" in done.stderr and cause in done.stderr
    assert "good" in {x.symbol for x in kernels_in(done.stdout)}


def test_the_number_of_kernels_is_limited():
    path = save(HEADER + ".entry k{}" * 2_000_001)
    done = culens("params", "--arch=sm_90", path, status=2)
    assert "limited to 2 million kernels" in done.stderr


def random_param(generator, name):
    kind = generator.choice(["f32", "f64", *(f"{x}{8 << n}" for x in "bus" for n in range(4))])
    align = generator.choice(["", "", ".align 1", ".align 4", ".align 16"])
    count = generator.choice(["", "", f"[{generator.randint(1, 150)}]"])
    return f".param {align} .{kind} {name}{count}"


def test_random_parameters_lie_where_ptxas_puts_them():
    nvcc = toolkit_program("nvcc") or pytest.skip("no nvcc")
    generator, text = random.Random(3), HEADER
    for n in range(60):
        params = (random_param(generator, f"p{i}") for i in range(generator.randrange(20)))
        text += f".visible .entry k{n}({', '.join(params)}) {{ ret; }}\n"
    run(nvcc, "-fatbin", "-gencode=arch=compute_80,code=sm_80", save(text))
    compiled = kernels_of("k.fatbin")
    assert {x._replace(arch="sm_80") for x in kernels_of("k.ptx")} == set(compiled)
    assert len(compiled) == 60 and compiled == cuobjdump_kernels("k.fatbin")
