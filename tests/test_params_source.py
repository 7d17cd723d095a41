"""Build lines, several sources at once, and the device's own sizes."""

import os
import pty
from pathlib import Path

import pytest
from harness import culens, start
from records import Records, described, outline
from test_params_kernels import NVCC, kernels, named, nvcc, script

needs_nvcc = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")

UNEVEN = """
struct Grows { int n;
#if __CUDA_ARCH__ >= 900
    double big[COUNT];
#endif
};
struct Shrinks { char c;
#ifndef __CUDA_ARCH__
    double big[5000];
#endif
};
__global__ void last(Grows grows) {}
__global__ void first(Grows grows, int after) {}
"""
ODD = """
struct Long { long double x; char c; };
struct Wide { char c; __int128 i; };
struct Empty {};
template <class T> static __global__ void odd(char, T value, char) {}
template __global__ void odd(char, Shrinks, char);
template __global__ void odd(char, Long, char);
template __global__ void odd(char, Wide, char);
template __global__ void odd(char, Empty, char);
__global__ void built_in(char, dim3, cudaPitchedPtr, int (*)(int, int), cudaError_t) {}
__global__ void none() {}
"""
TARGETS = ["-gencode=arch=compute_80,code=sm_86", "-gencode=arch=compute_90a,code=sm_90a"]


def test_a_type_that_is_too_large_only_on_one_device():
    Path("k.cu").write_text(UNEVEN)
    found = kernels("k.cu", "--", "-DCOUNT=5000", *TARGETS)
    assert {(x["name"], x["arch"], x["size"], x["over"], "caveat" in x) for x in found} == {
        ("last(Grows)", "sm_86", 4, False, False),
        ("last(Grows)", "sm_90a", 40008, True, True),
        ("first(Grows, int)", "sm_86", 8, False, False),
        ("first(Grows, int)", "sm_90a", 40012, True, True),
    }
    assert all((x["params"][0]["kind"] == "opaque") == x["over"] for x in found)


def places(found):
    return {x["name"]: [(p["offset"], p["size"]) for p in x["params"]] for x in found}


def test_source_has_the_sizes_of_the_real_build():
    Path("k.cu").write_text(UNEVEN + ODD)
    nvcc("-DCOUNT=9", "-arch=sm_90", "-cubin", "k.cu")
    found = kernels("k.cu", "--", "-DCOUNT=9", "-arch=sm_90")
    assert len(found) == 8 and places(found) == places(kernels("k.cubin"))
    assert named(found, "odd<Wide>")[0]["params"][1]["kind"] == "struct"


def test_random_structs_that_the_host_and_the_device_pack_differently():
    records = Records(13, 60, host=False)
    uses = (f"__global__ void k{x.name}(char, {x.name}, char) {{}}\n" for x in records.all)
    Path("k.cu").write_text(records.code + "".join(uses))
    nvcc("-cubin", "k.cu")
    found = kernels("k.cu")
    assert places(found) == places(kernels("k.cubin")) and any("caveat" in x for x in found)


@needs_nvcc
def test_the_stubs_offsets_count_where_the_device_cannot_be_measured():
    Path("k.cu").write_text(UNEVEN)
    picky = script("picky", f'#!/bin/sh\ncase "$*" in *probe.c*) exit 1; esac\nexec {NVCC} "$@"')
    words = ["params", "-k", "first", "k.cu", "--", "-DCOUNT=5000", "-arch=sm_90"]
    done = culens(*words, env={"CUDACXX": picky}, status=1)
    assert "40,012 B" in done.stdout and "the device's could not be measured" in done.stderr


def compiled(*words):
    """The words of each run of the compiler, less those that culens adds."""
    for name in ("a.cu", "b.cu", "main.cpp"):
        Path(name).touch()
    echo = script("echo", '#!/bin/sh\nall=$*; echo "error: ${all% *}"; exit 1\n')
    said = culens("params", *words, env={"CUDACXX": echo}, status=2).stderr
    lines = [x.split("error: ")[1].split() for x in said.splitlines()]
    return [" ".join([*x[: x.index("-Xcompiler")], x[-1]]) for x in lines]


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("a.cu -- nvcc ./a.cu b.cu main.cpp x.o -o app", ["a.cu", "b.cu"]),
        ("-- nvcc -O3 -DX -c b.cu -o b.o", ["-DX b.cu"]),
        ("a.cu -- nvcc -c ../elsewhere/a.cu", ["a.cu"]),
        ("-- nvcc -c main.cpp -x cu -include a.cu", ["-include a.cu main.cpp"]),
        ("-- ccache nvcc -c a.cu", ["a.cu"]),
        ("a.cu -- /usr/bin/sccache nvcc -O 3 -O -DX", ["-DX a.cu"]),
        ("-- bin/nvcc_wrapper -c main.cpp", ["-forward-unknown-to-host-compiler main.cpp"]),
        ("a.cu -- -Werror -DX -Werror all-warnings -Werror b.cu", ["-DX a.cu", "-DX b.cu"]),
        ("-- a.cu b.cu", ["a.cu", "b.cu"]),
    ],
)
def test_build_lines(line, runs):
    assert compiled(*line.split()) == runs


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.cu -- mpicxx -c a.cu", "'mpicxx' comes after --, but is neither a flag nor nvcc"),
        ("a.cu -- ccache g++ -c a.cu", "'g++' comes after --"),
        ("-- nvcc a.o -o app", "no file is CUDA source"),
        ("-- nvcc -c gone.cu", "cannot read 'gone.cu'"),
    ],
)
def test_build_lines_that_are_refused(line, cause):
    assert cause in culens("params", *line.split(), status=2).stderr


def test_sources_are_compiled_at_once_and_reported_in_order():
    for name in ("a.cu", "b.cu"):
        Path(name).touch()
    waits = 'case "$*" in *a.cu*) until [ -e b.done ]; do sleep 0.05; done;; *) touch b.done; esac'
    env = {"CUDACXX": script("waits", f"#!/bin/sh\n{waits}\nexit 1\n")}
    ours, theirs = pty.openpty()
    with start("params", "-j2", "a.cu", "gone.o", "b.cu", env=env, stderr=theirs) as process:
        assert process.wait(60) == 2
    said = b""
    while b"'b.cu'" not in said:
        said += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    marks = [b"0 of 2", b"1 of 2", b"2 of 2", b"'a.cu'", b"'gone.o'", b"'b.cu'"]
    assert sorted(marks, key=said.index) == marks


@needs_nvcc
def test_a_whole_line_with_lto_and_two_sources():
    Path("small.cu").write_text("__global__ void small(int) {}")
    Path("over.cu").write_text("struct S { char c[40000]; }; __global__ void over(S) {}")
    line = "nvcc -dc -gencode=arch=compute_80,code=lto_80 small.cu over.cu"
    done = culens("params", "small.cu", "--", *line.split(), status=1)
    assert "2 kernels, 1 over" in done.stdout and not done.stderr


@needs_nvcc
def test_a_type_of_a_source_has_its_targets():
    Path("s.cu").write_text("struct S { int n; };")
    found = described("--type", "S", "s.cu", "--", *TARGETS)["types"]
    assert [(x["arch"], outline(x)) for x in found] == [
        (arch, ["n: int @0+4"]) for arch in ("sm_86", "sm_90a")
    ]
    assert culens("params", "--type", "s", "s.cu", status=2).stderr.endswith("no type 's'\n")
