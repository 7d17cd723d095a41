"""Types from DWARF, through `culens params --type`. These need no CUDA toolkit."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import culens, run
from records import Records, described, outline


def compile_cpp(source, *flags, compiler="g++", output="unit.o"):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    name = Path(output).with_suffix(".cpp")
    name.write_text(source)
    run(compiler, "-w", "-g", *flags, "-c", name, "-o", output)
    return output


def only_type(name, *files):
    (found,) = described("--type", name, *files)["types"]
    return found


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("seed, versions", [(1, (2, 5)), (2, (3, 4))])
def test_random_structs_lie_where_the_compiler_puts_them(compiler, seed, versions):
    records = Records(seed, 80, host=True)
    members = " ".join(f"{x.name} x{n};" for n, x in enumerate(records.all))
    source = f"{records.code} struct All {{ {members} }} all;"
    whole = "-fstandalone-debug" if compiler == "clang++" else "-femit-class-debug-always"
    objects = [
        compile_cpp(source, f"-gdwarf-{n}", whole, compiler=compiler, output=f"v{n}.o")
        for n in versions
    ]
    truth = records.truth(compiler)
    for version, path in zip(versions, objects, strict=True):
        # clang states no alignment of a member before DWARF 5.
        records.check(truth, only_type("All", path)["fields"], compiler == "g++" or version == 5)


MODEL = """
#include <cstddef>
#include <cstdint>
namespace ocean {
inline namespace v2 { struct Extent { int nx, ny; }; }
template <class T, unsigned long N> struct Field { using pointer = T *; pointer data; T halo[N]; };
typedef struct { float u, v; } Wind;
struct Model {
    struct Clock;
    Extent extent;
    Field<float, 3> heat;
    Wind wind;
    const std::size_t steps;
    uint8_t mask[2][3];
    const char *const *names;
    float (*rows)[4];
    int (*callback)(double, Model &);
    Clock *clock;
    static int count;
    enum class Mode : short { calm } mode;
};
struct Model::Clock { unsigned long ticks; };
}
int width(ocean::Model model) { return model.extent.nx; }
ocean::Model::Clock clock_;
int main() {}
"""
MODEL_OUTLINE = [
    "extent: ocean::Extent @0+8",
    "heat: ocean::Field<float, 3> @8+24",
    "wind: ocean::Wind @32+8",
    "steps: size_t @40+8",
    "mask: uint8_t[2][3] @48+6",
    "names: const char *const * @56+8",
    "rows: float (*)[4] @64+8",
    "callback: int (*)(double, ocean::Model &) @72+8",
    "clock: ocean::Model::Clock * @80+8",
    "mode: ocean::Model::Mode @88+2",
]


def check_model(path):
    model = only_type("Model", path)
    # Compilers spell these in several ways, and do not always mark an inline namespace.
    assert [re.sub("UL|std::|v2::", "", x) for x in outline(model)] == MODEL_OUTLINE
    assert outline(model["fields"][1]) == ["data: float * @0+8", "halo: float[3] @8+12"]
    assert model["fields"][4]["element"]["type"] == "uint8_t[3]"
    assert (model["name"], model["line"]) == ("ocean::Model", 8)
    assert Path(model["file"]).resolve() == Path("unit.cpp").resolve()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    "flags",
    ["-O2", "-gz", "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4", "-gdwarf64"]
    + ["-fdebug-types-section", "-fdebug-types-section -gdwarf-4"],
)
def test_every_form_of_dwarf_in_objects_archives_and_programs(compiler, flags):
    compile_cpp(MODEL, *flags.split(), compiler=compiler)
    run("ar", "rc", "lib.a", "unit.o")
    run("g++", "unit.o", "-o", "program", *["-gz"] * (flags == "-gz"))
    for path in ("unit.o", "lib.a", "program"):
        check_model(path)


def test_debug_information_in_other_files():
    compile_cpp(MODEL)
    run("g++", "unit.o", "-o", "program")
    run("objcopy", "--only-keep-debug", "program", "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program", "stripped")
    check_model("stripped")
    if not shutil.which("dwz"):
        pytest.skip("dwz is not installed")
    shutil.copy("program", "twin")
    run("dwz", "-m", "common.debug", "program", "twin")
    check_model("program")


@pytest.mark.parametrize(
    "name, found",
    [
        ("::ocean::Model", "ocean::Model"),
        ("struct Model::Clock", "ocean::Model::Clock"),
        ("ocean::Extent", "ocean::Extent"),
        ("ocean::v2::Extent", "ocean::Extent"),
        ("Wind", "ocean::Wind"),
        ("Field", "ocean::Field<float, 3>"),
        (" ocean::Field< float,3ul >", "ocean::Field<float, 3>"),
        ("::Model", None),
        ("cean::Model", None),
        ("Field<float, 4>", None),
    ],
)
def test_a_name_may_be_written_in_several_ways(name, found):
    compile_cpp(MODEL)
    if found:
        assert only_type(name, "unit.o")["name"] == found
    else:
        assert name in culens("params", "--type", name, "unit.o", status=2).stderr


def test_bases():
    source = """
    struct Tag {};
    struct Head { Head(); double time; char phase; };
    struct Tail : Tag, Head { char flag; };
    struct Root { int id; };
    struct Left : virtual Root { int l; };
    struct Right : virtual Root { int r; };
    struct Diamond : Left, Right { int own; };
    Tail tail; Diamond diamond;
    """
    compile_cpp(source, "-femit-class-debug-always")
    assert outline(only_type("Tail", "unit.o")) == [
        ": Tag @0+0",
        ": Head @0+9",
        "flag: char @9+1",
    ]
    diamond = only_type("Diamond", "unit.o")
    assert outline(diamond) == [": Left @0+12", ": Right @16+12", "own: int @28+4", ": Root @32+4"]
    assert [x["name"] for x in diamond["fields"][0]["fields"]] == ["__vptr", "l"]


def test_a_declaration_is_completed_from_another_unit():
    header = "namespace a { struct Shape { virtual void draw(); int sides; }; }\n"
    compile_cpp(header + "struct Scene { a::Shape shapes[2]; int count; } scene; int main() {}")
    rival = "namespace b { struct Shape { char other; } shape; }\n"
    compile_cpp(rival + header + "void a::Shape::draw() {}", output="shape.o")
    alone = only_type("Scene", "unit.o")
    assert outline(alone) == ["shapes: a::Shape[2] @0+32", "count: int @32+4"]
    assert alone["fields"][0]["kind"] == "opaque"
    assert "'a::Shape'" in alone["caveat"] and "-femit-class-debug-always" in alone["caveat"]
    run("g++", "unit.o", "shape.o", "-o", "program")
    linked = only_type("Scene", "program")
    assert outline(linked["fields"][0]["element"])[1] == "sides: int @8+4"
    assert "caveat" not in linked


def test_types_of_one_name_are_shown_once_each():
    for n, member in enumerate(["int", "double", "int"]):
        compile_cpp(f"struct Local {{ {member} x; }}; Local v{n};", output=f"{n}.o")
    run("g++", "-shared", "0.o", "1.o", "2.o", "-o", "lib.so")
    assert sorted(x["size"] for x in described("--type", "Local", "lib.so")["types"]) == [4, 8]


def nested(levels, members="inner"):
    chain = "".join(f"struct N{n + 1} {{ N{n} {members}; }};\n" for n in range(levels))
    return f"struct N0 {{ char leaf; }};\n{chain}N{levels} *outer;"


def refusal(name, path):
    return culens("params", "--type", name, path, status=2).stderr


def test_nesting_past_the_limit():
    compile_cpp(nested(400))
    assert only_type("N199", "unit.o")["size"] == 1
    for name in ("N200", "N400"):
        assert f"'{name}' is nested past the limit of 200 levels" in refusal(name, "unit.o")


def test_a_type_that_unfolds_without_end():
    compile_cpp(nested(22, "left, right"))
    assert "unfolds to more than the limit of 1000000 fields" in refusal("N22", "unit.o")


HAND_MADE = """
.section .debug_abbrev,"",@progbits
.byte 1, 0x11, 1, 0, 0                          # A unit.
.byte 2, 0x13, 1, 0x03, 0x08, 0x0b, 0x0b, 0, 0  # A struct: name, size.
.byte 3, 0x0d, 0, 0x03, 0x08, 0x49, 0x13, 0x38, 0x0b, 0, 0  # A member: name, type, offset.
.byte 4, 0x16, 0, 0x03, 0x08, 0x49, 0x13, 0, 0  # A typedef: name, type.
.byte 5, 0x0f, 0, 0x49, 0x13, 0, 0, 0           # A pointer: type.
.macro record name, type, offset
\\name: .byte 2; .asciz "\\name"; .byte 8, 3; .asciz "part"; .long \\type - unit; .byte \\offset, 0
.endm
.section .debug_info,"",@progbits
unit: .long end - unit - 4; .short 4; .long 0; .byte 8, 1
record Knot, Knot, 0
record Wild, end + 100, 0
record Spill, pointer, 4
record Sound, pointer, 0
Loop: .byte 4; .asciz "Loop"; .long Loop - unit
pointer: .byte 5; .long pointer - unit
.byte 0
end:
"""


def test_types_that_no_compiler_would_make():
    run("cc", "-c", "-xassembler", "-", "-o", "made.o", input=HAND_MADE)
    for name, cause in {
        "Knot": "type 'Knot' contains itself",
        "Loop": "type 'Loop' is defined as itself",
        "Wild": "a part of 'Wild' has no type",
        "Spill": "field 'part' has 8 bytes at offset 4, but 'Spill' has only 8",
    }.items():
        assert re.search(f"'made.o'.*{cause}", refusal(name, "made.o"))
    assert only_type("Sound", "made.o")["fields"][0]["kind"] == "pointer"


def damaged_copies(path, seed, count):
    """Files in which a few bytes of the DWARF, or of its relocations, are wrong."""
    rows = re.findall(r"debug_\w+ +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    sections = [(int(start, 16), int(size, 16)) for start, size in rows if int(size, 16)]
    generator, sound = random.Random(seed), Path(path).read_bytes()
    for n in range(count):
        data = bytearray(sound)
        for _ in range(generator.choice([1, 3, 20])):
            start, size = generator.choice(sections)
            value = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
            data[start + generator.randrange(size)] = value
        Path(f"damaged{n}").write_bytes(data)
        yield f"damaged{n}"


@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-5", "-fdebug-types-section"])
def test_damaged_dwarf_gives_a_result_or_a_message(flags):
    records = Records(3, 25, host=True)
    members = " ".join(f"{x.name} x{n};" for n, x in enumerate(records.all))
    compile_cpp(f"{records.code} struct All {{ {members} }} all;", flags)
    done = culens("params", "--type", "All", *damaged_copies("unit.o", flags, 150), status=2)
    assert "cannot use the debug information of 'damaged" in done.stderr
    assert "All" in done.stdout
