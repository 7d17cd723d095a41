"""With debug information, a trace shows a launch's parameters by name and type."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, REAL_DRIVER, ROOT, build, calls, culens, record, run

from bench.machine import toolkit_program

pytestmark = pytest.mark.any_driver
SOURCE = ROOT / "tests/programs/typed.cu"
NAMED = [
    "[n=1024, alpha=2.0, grid={nx=64, ny=32, dz=[0.5, 1.0, 2.0, 4.0, ...], wet=1, level=-3, ...},"
    " scheme=1, last=true]",
    "[out=NULL, value=-7]",
]
needs_a_gpu = pytest.mark.skipif(not REAL_DRIVER, reason="the stand-in loads only PTX")


def nvcc(*words):
    run(toolkit_program("nvcc") or pytest.skip("nvcc is not installed"), *words)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """One that loads its own PTX through the driver."""
    folder = tmp_path_factory.mktemp("typed")
    nvcc("-ptx", "-DTYPED_RUNTIME", SOURCE, "-o", folder / "typed.ptx")
    (folder / "ptx.h").write_text(f'R"({(folder / "typed.ptx").read_text()})"')
    flags = ["-g", f'-DTYPED_PTX="{folder}/ptx.h"', f"-L{BUILD}/standin", "-lcuda"]
    nvcc(*flags, SOURCE, "-o", folder / "typed")
    return folder / "typed"


def launched(text):
    return re.findall(r"cuLaunchKernel\(.* params=(\[.*\])[^][]*\) = CUDA_SUCCESS", text)


def test_live_and_from_a_recording_whose_binary_is_gone(program):
    assert launched(culens("trace", "--", program).stderr) == NAMED
    os.link(program, "copy")
    record("./copy")
    Path("copy").unlink()
    assert launched(culens("trace", "out.culens").stdout) == NAMED


def test_verbose_and_json_have_every_value_and_the_types(program):
    record(program)
    assert launched(culens("trace", "-v", "out.culens").stdout)[0] == (
        "[int n=1024, double alpha=2.0, Grid grid={nx=64, ny=32,"
        " dz=[0.5, 1.0, 2.0, 4.0, 8.0, 16.0], wet=1, level=-3, seed=0, noise=0.0, area=NULL},"
        " Scheme scheme=1, bool last=true]"
    )
    first, _ = calls("out.culens", "-e", "%launch")
    grid = {"nx": 64, "ny": 32, "dz": [0.5, 1, 2, 4, 8, 16], "wet": 1, "level": -3}
    assert [tuple(x.values()) for x in first["named_params"]] == [
        ("n", "int", 1024),
        ("alpha", "double", 2),
        ("grid", "Grid", grid | {"seed": 0, "noise": 0, "area": "0x0"}),
        ("scheme", "Scheme", 1),
        ("last", "bool", True),
    ]
    assert first["params"][:2] == [1024, 2] and isinstance(first["params"][2], str)


def test_without_debug_information_there_are_no_names(program):
    run("strip", "--strip-debug", program, "-o", "stripped")
    record("./stripped")
    assert launched(culens("trace", "out.culens").stdout)[0].startswith("[1024, 2.0, {0x")
    assert not any("named_params" in x for x in calls("out.culens"))


@needs_a_gpu
@pytest.mark.parametrize("flag", ["-g", "-G"])
def test_launches_through_the_runtime(flag):
    nvcc(flag, "-arch=native", "-DTYPED_RUNTIME", SOURCE, "-o", "runtime")
    assert launched(culens("trace", "--", "./runtime").stderr) == NAMED


@needs_a_gpu
def test_a_cubin_with_its_own_debug_information(program):
    nvcc("-G", "-cubin", "-arch=native", "-DTYPED_RUNTIME", SOURCE, "-o", "typed.cubin")
    assert launched(culens("trace", "--", program, "typed.cubin").stderr) == NAMED


NAMESAKES = r"""
int main(int count, char **words) {
    static const char *const built_in = %s;
    int first = 0x40000000, shadow[] = {1, 2, 3};
    start_cuda();
    for (int i = 1; i < count; i++) {
        CUfunction function;
        CUmodule module;
        OK(*words[i] ? cuModuleLoad(&module, words[i]) : cuModuleLoadData(&module, built_in));
        OK(cuModuleGetFunction(&function, module, "kernel"));
        OK(launch_one(function, NULL, (void *[]){&first, shadow}));
        OK(cuModuleUnload(module));
    }
}"""
COUNT, WEIGHT = (f"[{x}, shadow={{nx=1, ny=2, nx=3}}]" for x in ("count=1073741824", "weight=2.0"))


def test_a_namesake_from_other_code_does_not_get_a_binarys_types(program):
    ptx = program.with_suffix(".ptx")
    own = 'PTX_HEADER("8.1") ".entry kernel(.param .u32 a, .param .align 4 .b8 b[12]) { ret; }"'
    Path("other.ptx").write_text(ptx.read_text())
    nvcc("-g", "-c", "-Xcompiler=-fPIC", "-DTYPED_RUNTIME", "-Dmain=unused", SOURCE, "-o", "k.o")
    runtime = Path(toolkit_program("nvcc")).resolve().parent.parent / "lib64/libcudart_static.a"
    both = build("both", NAMESAKES % own, "k.o", runtime, "-lstdc++", "-lcuda")
    record(both, "", "other.ptx", "")
    untyped = "[0x40000000, {0x1 0x2 0x3}]"
    assert launched(culens("trace", "out.culens").stdout) == [COUNT, untyped, COUNT]
    shadow = calls("out.culens", "-e", "%launch")[0]["named_params"][1]["value"]
    assert shadow == {"nx": 1, "ny": 2, "nx#2": 3}


@needs_a_gpu
def test_namesakes_in_two_cubins_keep_their_own_types():
    for name, flags in ("count", []), ("weight", ["-DTYPED_OTHER"]):
        nvcc("-G", "-cubin", "-arch=native", "-DTYPED_RUNTIME", *flags, SOURCE, "-o", name)
    record(build("loader", NAMESAKES % "NULL", "-lcuda"), "count", "weight", "count")
    assert launched(culens("trace", "out.culens").stdout) == [COUNT, WEIGHT, COUNT]
