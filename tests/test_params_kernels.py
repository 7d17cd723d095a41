"""Kernels' names and types, from host stubs, from -G and from source."""

import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, culens, eventually, marked, run, start
from records import Records, described, outline
from test_params_dwarf import damaged_copies

from bench.machine import toolkit_program

NVCC = toolkit_program("nvcc")
KERNELS = ROOT / "tests/programs/kernels.cu"
FLAGS = ["--extended-lambda", "-arch=sm_80"]


def nvcc(*words):
    run(NVCC or pytest.skip("nvcc is not installed"), "-w", *words)


def kernels(*words, **options):
    """Those of one form, as a binary has each both as a cubin and as PTX."""
    if any(str(word).endswith((".cu", ".cuh")) for word in words) and not NVCC:
        pytest.skip("nvcc is not installed")
    return [x for x in described(*words, **options)["kernels"] if x["form"] != "ptx"]


def named(found, start):
    return [x for x in found if start in x["name"].replace("(anonymous namespace)::", "")]


def declared(node):
    return ", ".join(x.split(" @")[0] for x in outline(node))


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("builds"), {}
    for name, flags in {"host": "-g -O3", "device": "-G", "rdc": "-g -rdc=true"}.items():
        nvcc(*FLAGS, *flags.split(), "-c", KERNELS, "-o", folder / f"{name}.o")
        found[name] = kernels(folder / f"{name}.o")
    return found | {"source": kernels(KERNELS, "--", *FLAGS), "folder": folder}


@pytest.mark.parametrize("build", ["host", "device", "rdc", "source"])
def test_every_kind_of_kernel_gets_its_names_and_types(builds, build):
    found = builds[build]
    assert len(found) == 20 and all(x["typed"] and x["file"] == str(KERNELS) for x in found)
    lists = {declared(x).replace("Span<double,5>", "Span<double, 5>") for x in found}
    assert lists >= {
        "steps: int, grid: Grid",
        "hours: int, air: Grid",
        "dt: double, out: float *, : int, flags: unsigned int",
        "a: char, sealed: Sealed, pair: Pair",
        "slot: char, tile: Tile",
        "",
        "sheet: Sheet, clear: bool",
        "level: short",
        "count: long, grid: Grid",
        "span: Span<double, 5>, factor: double",
        "first: int, rest[0]: char, rest[1]: Grid",
        "first: int",
    }
    assert not [x["name"] for x in found if "_Z" in x["name"]]
    (unusual,) = named(found, "unusual")
    assert declared(unusual).replace("char,2", "char, 2") == (
        "pick: int (*)(int, int), row: const float (&)[3], span: Span<char, 2>, grids: Grid *, "
        "colour: float4, weight: __half"
    )
    assert [x["align"] for x in unusual["params"]] == [8, 8, 8, 8, 16, 2]
    (advance,) = (x for x in found if x["symbol"] == "_Z7advancei4Grid")
    assert [advance["line"]] == marked(KERNELS, "advance")
    grid = ["nx: int @0+4", "ny: int @4+4", "spacing: double[2] @8+16"]
    assert outline(advance["params"][1]) == grid


def test_a_lambda_is_named_when_its_symbol_follows_other_constants():
    Path("a.cu").write_text("""
        extern const long ones[4] = {-1, -1, -1, -1};
        template <class F> __global__ void each(F f) { f(); }
        void run(int *p) { each<<<1, 1>>>([=] __device__ { *p = 1; }); }""")
    (found,) = kernels("a.cu", "--", *FLAGS)
    assert found["name"].startswith("each<run(int*)::{lambda()#1}>")


@pytest.mark.parametrize("build", ["host", "device", "rdc", "source"])
def test_lambdas_show_their_captures(builds, build):
    has_names = build in ("device", "source")
    found = {x["params"][0]["type"].split("::")[-1]: x for x in named(builds[build], "each<")}
    for name, captures in {
        "{lambda(int)#1}": {"out": "float *", "grid": "Grid", "table": "short[2][3]"},
        "{lambda(int)#2}": {"out": "float *", "whole": "int"},
        "{lambda(int)#3}": {"out": "float *", "part": "float"},
        "{lambda(long)#1}": {"out": "float *", "table": "short[2][3]"},
    }.items():
        fields = found[name]["params"][0]["fields"]
        assert name in found[name]["name"]
        assert [x["type"] for x in fields] == list(captures.values())
        numbers = [f"f{n + 1}" for n in range(len(captures))]
        assert [x["name"] for x in fields] == (list(captures) if has_names else numbers)
        assert ("-G" in found[name].get("caveat", "")) != has_names
    queues = named(builds[build], "queue<")
    assert len(queues) == 2
    for queue in queues:
        job, extra = queue["params"]
        assert queue["name"].endswith(f", {extra['type']})")
        assert "lambda" in job["fields"][-1]["type"] and "__nv" not in str(job)
        assert job["fields"][-1]["fields"][1]["name"] == ("part" if has_names else "f2")


@pytest.mark.skipif(not shutil.which("clang++"), reason="clang++ is not installed")
def test_clang_as_the_host_compiler(builds):
    def parameters(found):
        return {x["symbol"]: (x["line"], [p["name"] for p in x["params"]]) for x in found}

    found = kernels(KERNELS, "--", *FLAGS, "-std=c++17", "-ccbin", "clang++")
    assert parameters(found) == parameters(builds["source"])


def test_source_gives_the_symbols_and_offsets_of_the_real_build(builds):
    def places(found):
        return {
            x["symbol"]: (x["arch"], x["size"], [(p["offset"], p["size"]) for p in x["params"]])
            for x in found
        }

    assert places(builds["source"]) == places(builds["host"])
    assert {(x["form"], x["origin"]) for x in builds["source"]} == {("source", str(KERNELS))}


@pytest.mark.parametrize("build", ["host", "device"])
def test_damaged_dwarf_loses_no_kernel(builds, build):
    path = builds["folder"] / "host.o"
    if build == "device":
        nvcc(*FLAGS, "-G", "-cubin", KERNELS, "-o", path := "device.cubin")
    copies = list(damaged_copies(path, build, 60))
    done = culens("params", "--json", *copies, status=2)
    assert "cannot use the debug information" in done.stderr
    assert done.stdout.count('"form":"cubin"') == 20 * len(copies)


def test_random_structs_as_parameters():
    records = Records(4, 60, host=False)
    kernel = "__global__ void k{0}(char c, {0} x, char *out) {{ *out = *(char *)&x; }}\n"
    definitions = (kernel.format(x.name) for x in records.all)
    Path("random.cu").write_text(records.code + "".join(definitions))
    nvcc("-g", "-c", "random.cu", "-o", "host.o")
    nvcc("-G", "-cubin", "random.cu", "-o", "device.cubin")
    truth, offsets = records.truth("g++"), []
    for path in ("host.o", "device.cubin", "random.cu"):
        found = {x["name"].split("(")[0]: x["params"][1] for x in kernels(path)}
        parameters = [found[f"k{x.name}"] for x in records.all]
        records.check(truth, parameters, alignments=path != "device.cubin")
        offsets.append([x["offset"] for x in parameters])
    assert offsets[0] == offsets[1] == offsets[2]


def test_large_unused_parameters_that_device_dwarf_leaves_out():
    Path("unused.cu").write_text("""
    struct Big { int cells[100]; };
    __global__ void one(int n, Big unused, int *out) {}
    __global__ void two(Big first, Big second, int *out) { *out = second.cells[0]; }
    """)
    nvcc("-G", "-c", "unused.cu", "-o", "device.o")
    nvcc("-G", "-g", "-c", "unused.cu", "-o", "both.o")
    (one,), (two,) = (named(kernels("device.o"), name) for name in ("one", "two"))
    assert [x["kind"] for x in one["params"]] == ["signed", "opaque", "pointer"]
    assert one["params"][2]["name"] == "out" and "-g" in one["caveat"]
    assert not two["typed"]
    assert {declared(x) for x in kernels("both.o")} == {
        "n: int, unused: Big, out: int *",
        "first: Big, second: Big, out: int *",
    }


def test_static_kernels_of_one_name_and_sizes_that_differ():
    common = """
    struct Shape { virtual void draw(); int sides; };
    struct Uneven { int kept;
    #ifndef __CUDA_ARCH__
        char host_only[12];
    #endif
    };
    static __global__ void twin(Own own) {}
    """
    one = "__global__ void odd(Uneven uneven, Shape shape, int n) {}\nint main() {}"
    for name, member, more in (("a", "int whole", one), ("b", "float part", "")):
        use = f"void {name}() {{ twin<<<1, 1>>>(Own{{}}); }}\n"
        Path(f"{name}.cu").write_text(f"struct Own {{ {member}; }};{common}{use}{more}")
    nvcc("-g", "-Xcompiler", "-gsplit-dwarf", "-c", "a.cu", "b.cu")
    nvcc("a.o", "b.o", "-o", "program")
    found = kernels("program")
    twins = {Path(x["file"]).name: declared(x["params"][0]) for x in named(found, "twin")}
    assert twins == {"a.cu": "whole: int", "b.cu": "part: float"}
    (odd,) = named(found, "odd")
    assert outline(odd) == ["uneven: Uneven @0+4", "shape: Shape @8+16", "n: int @24+4"]
    assert [x["kind"] for x in odd["params"]] == ["opaque", "opaque", "signed"]
    assert "'Uneven' has 16 bytes in the debug information but 4 on the device" in odd["caveat"]


def test_names_come_only_from_a_source_that_still_fits():
    source = Path("saxpy.cu")
    text = "struct A {}; struct B {};\n__global__ void saxpy(int n, float *x,\n A a, B b) {}\n"
    source.write_text(text)
    nvcc("-g", "-c", source)

    def names():
        (kernel,) = kernels("saxpy.o")
        return [x["name"] for x in kernel["params"]]

    for same in (text.replace("\n", "\r\n"), "\ufeff" + text, text.replace(" ", "\t ")):
        source.write_text(same)
        assert names() == ["n", "x", "a", "b"]
    for changed in (
        "\n" + text,
        text.replace("int n, float *x", "float *x, int n"),
        text.replace("A a, B b", "B b, A a"),
        text.replace("int n", "int m, int n"),
        text[: text.index("B b")],
        "\0" * 100,
    ):
        source.write_text(changed)
        assert names() == [None] * 4, changed
    generator = random.Random(5)
    for _ in range(60):
        at = generator.randrange(text.index("saxpy"), len(text))
        junk = generator.choices(
            ["(", "<", ",", ")", "'", "/*", "\\", "\n#if", "\n#else", "."], k=3
        )
        source.write_text(text[:at] + "".join(junk) + text[at:] * generator.randrange(2))
        assert len(names()) == 4
    source.unlink()
    os.mkfifo(source)
    assert names() == [None] * 4


CLANG_SOURCE = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaSetupArgument(const void *, unsigned long, unsigned long);
extern "C" int cudaLaunch(const void *);
struct Grid { int nx; double dz[3]; };
namespace v2 { __global__ void step(char stage, Grid grid) {} }
extern "C" __global__ void in_c(float *out) {}
template <class T> __global__ void fill(T value) {}
template __global__ void fill(short);
"""


@pytest.mark.skipif(not shutil.which("clang++"), reason="clang++ is not installed")
def test_stubs_of_clang():
    Path("clang.cuda").write_text(CLANG_SOURCE)
    flags = ["-nocudainc", "-nocudalib", "--cuda-path=none"]
    run("clang++", *flags, "--cuda-host-only", "-g", "-c", "-xcuda", "clang.cuda", "-o", "host.o")
    wanted = {
        "_ZN2v24stepEc4Grid": ["stage: char @0+1", "grid: Grid @8+32"],
        "in_c": ["out: float * @0+8"],
        "_Z4fillIsEvT_": ["value: short @0+2"],
    }
    assert {x["symbol"]: outline(x) for x in kernels("host.o")} == wanted
    os.rename("clang.cuda", "clang.cpp")
    found = kernels("clang.cpp", "--", *flags, env={"CUDACXX": "clang++"})
    assert {x["symbol"]: outline(x) for x in found} == wanted


TOO_LARGE = """
#include "levels.h"
struct Column { double heat[LEVELS]; };
__global__ void holes(char before, Column column, char after) {}
template <class Body> __global__ void each(Body body) { body(); }
#ifdef TWICE
void launch(Column dry, Column wet, double *out)
{
    each<<<1, 1>>>([=] __device__() { *out = dry.heat[0] + wet.heat[0]; });
}
#endif
"""
# It poses as the nvcc of CUDA 12.0.
OLD_NVCC = """#!/bin/sh
case "$*" in *-fdevice-syntax-only*)
    echo "nvcc fatal   : Unknown option '-fdevice-syntax-only'" >&2; exit 1;;
--version) echo "Cuda compilation tools, release 12.0, V12.0.76"; exit
esac
exec {} "$@"
"""


def script(path, text):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return str(Path(path).resolve())


@pytest.mark.parametrize("old", [False, True])
def test_source_that_fails_on_the_limit(old):
    for folder in ("my include", "tmp"):
        os.mkdir(folder)
    Path("my include/levels.h").write_text("#define LEVELS 4095\n")
    Path("big model.cu").write_text(TOO_LARGE)
    env = {"TMPDIR": "tmp"} | ({"CUDACXX": script("old", OLD_NVCC.format(NVCC))} if old else {})
    before = sorted(Path().rglob("*"))
    line = "-forward-unknown-to-host-compiler -DTWICE --extended-lambda -O3 -std=c++17 -Werror"
    line += " all-warnings -Xcompiler=-fPIC,-g0,-flto -gencode arch=compute_80,code=sm_80"
    line += " --generate-code=arch=compute_90a,code=[sm_90a] -MD -MT big.o -MF big.d -x cu -dc"
    pasted = ["nvcc", *line.split(), "-I", "my include", "big model.cu", "-o", "big.o"]
    found = kernels("big model.cu", "--", *pasted, env=env)
    assert sorted((x["arch"], x["size"], x["over"]) for x in found) == [
        (arch, size, True) for arch in ("sm_80", "sm_90a") for size in (32769, 65528)
    ]
    assert {x["limit"] for x in found} == {4096 if old else 32764}
    closure = named(found, "each<")[0]["params"][0]
    assert declared(closure) == "out: double *, dry: Column, wet: Column"
    (holes,) = kernels("--arch", "sm_90", "big model.cu", "--", "-Imy include", env=env)
    assert (holes["arch"], holes["over"], holes["origin"]) == ("sm_90", True, "big model.cu")
    assert outline(holes)[1:] == ["column: Column @8+32760", "after: char @32768+1"]
    assert sorted(Path().rglob("*")) == before


@pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
def test_types_of_a_header():
    text = "struct Shape { virtual void draw(); int sides; };\n"
    Path("shape.cuh").write_text(
        f"#pragma once\n{text}template <int N> struct Row {{ Shape s[N]; }};"
    )
    (shape,) = described("--type", "Shape", "shape.cuh")["types"]
    assert (shape["size"], shape["origin"]) == (16, "shape.cuh")
    (row,) = described("--type", "Row<3>", "shape.cuh")["types"]
    assert outline(row) == ["s: Shape[3] @0+48"]


@pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
def test_a_compile_error_is_the_compilers_own():
    Path("wrong.cu").write_text("\n__global__ void k(Missing m) {}\n")
    said = culens("params", "wrong.cu", status=2).stderr
    assert 'wrong.cu(2): error: identifier "Missing" is undefined' in said


def test_which_compiler_is_run():
    Path("k.cu").touch()
    for name in ("chosen", "path/nvcc", "home/bin/nvcc"):
        script(name, f"#!/bin/sh\necho error: I am {name}; exit 1\n")
    env = {"CUDACXX": "./chosen", "PATH": "path", "CUDA_HOME": "home"}
    for variable, name in zip(list(env), ("chosen", "path/nvcc", "home/bin/nvcc"), strict=True):
        assert f"I am {name}" in culens("params", "k.cu", env=env, status=2).stderr
        env[variable] = ""
    pasted = culens("params", "k.cu", "--", "home/bin/nvcc", "-c", "k.cu", env=env, status=2)
    assert "I am home/bin/nvcc" in pasted.stderr
    said = culens("params", "k.cu", env={"CUDACXX": "./absent"}, status=2).stderr
    assert "cannot run './absent': No such file" in said


def test_interrupted_compilers_leave_nothing():
    sources = [f"k{n}.cu" for n in range(5)]
    for source in sources:
        Path(source).touch()
    os.mkdir("tmp")
    slow = script("slow", '#!/bin/sh\nsleep 600 &\ntouch "$TMPDIR/junk" started.$$\nwait\n')
    with start("params", "-j3", *sources, env={"CUDACXX": slow, "TMPDIR": "tmp"}) as process:
        eventually(lambda: len(list(Path().glob("started.*"))) == 3)
        assert len(list(Path("tmp").glob("*/junk"))) == 3
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM
    assert not os.listdir("tmp") and len(list(Path().glob("started.*"))) == 3
