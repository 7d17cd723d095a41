"""libculens as the author of a binding meets it: installed, and from Python and Julia."""

import errno
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, MIB, ROOT, build, run
from julias import julia
from libraries import real_cudnn

LIBRARY = BUILD / "lib/libculens.so.1"
HEADER = ROOT / "include/culens.h"
PAGES = ROOT / "docs/man3"
FUNCTIONS = sorted(re.findall(r"^\w+ (culens_\w+)\(", HEADER.read_text(), re.M))
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only")
ERROR, DEBUG = 1, 3


def need(program):
    return shutil.which(program) or pytest.skip(f"no {program}")


def example(page):
    """The code under EXAMPLES, without its escapes."""
    code = re.search(r"^\.SH EXAMPLES\n.*?^\.EX\n(.*?)^\.EE", page.read_text(), re.M | re.S)[1]
    return code.replace(r"\-", "-").replace(r"\e", "\\")


def cudnn_headers():
    folder = real_cudnn().parent.parent / "include"
    if not all((folder / name).exists() for name in ("cudnn.h", "cuda_runtime_api.h")):
        pytest.skip(f"{folder} lacks the headers of cuDNN or the runtime")
    return "-isystem", folder, "-Wno-deprecated-declarations"


@pytest.fixture
def prefix():
    """An installation that has been moved, and beside it the manual's first program."""
    run("cmake", "--install", BUILD / "src/embed", "--prefix", Path("first").resolve())
    Path("user.c").write_text(example(PAGES / "libculens.3"))
    return Path("first").rename("moved").resolve()


def test_a_program_builds_through_pkg_config(prefix):
    env = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    flags = run(need("pkg-config"), "--cflags", "--libs", "culens", env=env).stdout.split()
    run("cc", "user.c", "-o", "user", *flags)
    assert run("./user", env=env).stdout == "hello\n"


def test_a_program_builds_through_find_package(prefix):
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(culens 0.1 REQUIRED)
        add_executable(user user.c)
        target_link_libraries(user PRIVATE culens::culens)
    """)
    run("cmake", "-S.", "-Bout", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    assert run("out/user").stdout == "hello\n"
    assert f"{prefix}/lib/libculens.so.1" in run("ldd", "out/user").stdout


def test_it_exports_the_headers_functions_with_versions_and_needs_only_libc():
    symbols = run("nm", "-D", "--defined-only", LIBRARY).stdout
    exported = re.findall(r"^\w+ [^A] (\S+)$", symbols, re.M)
    assert len(FUNCTIONS) > 10
    first = ("culens_log_", "culens_search_")
    versions = {name: "0.1" if name.startswith(first) else "0.2" for name in FUNCTIONS}
    assert sorted(exported) == [f"{name}@@CULENS_{versions[name]}" for name in FUNCTIONS]
    dynamic = run("readelf", "-d", LIBRARY).stdout
    assert "soname: [libculens.so.1]" in dynamic and "NODELETE" in dynamic
    glibc = {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    assert set(re.findall(r"Shared library: \[(.*)\]", dynamic)) <= glibc


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_an_installed_page(prefix, name):
    manual = prefix / "share/man"
    text = (manual / f"man3/{name}.3").read_text()
    if text.startswith(".so "):
        text = (manual / text.split()[1]).read_text()
    assert name in re.search(r"\.SH NAME\n(.*) \\-", text)[1].split(", ")
    assert re.search(rf'^\.BI "\w+ {name}\(', text, re.M) and ".SH EXAMPLES" in text


@pytest.mark.parametrize(
    "page", [x for x in sorted(PAGES.iterdir()) if ".TH" in x.read_text()], ids=lambda x: x.stem
)
def test_the_example_in_a_page_compiles(page):
    headers, flags = ["culens.h", "poll.h", "stdio.h", "stdlib.h", "string.h"], ()
    if "cudnnHandle_t" in example(page):
        headers, flags = ["cudnn.h", *headers], cudnn_headers()
    source = "".join(f"#include <{name}>\n" for name in headers) + example(page)
    run("cc", *STRICT, *flags, f"-I{HEADER.parent}", "-xc", "-", input=source)


@pytest.mark.parametrize("language", [("-xc", "-std=c99"), ("-xc++", "-std=c++11")], ids=str)
@pytest.mark.parametrize("headers", ["culens", "culens cudnn", "cudnn culens"])
def test_the_header_compiles_and_takes_cudnns_types(language, headers):
    source, flags = "".join(f"#include <{name}.h>\n" for name in headers.split()), ()
    if "cudnn" in headers:
        flags = cudnn_headers()
        source += """
            int f(cudnnHandle_t h, cudnnTensorDescriptor_t t, cudnnFilterDescriptor_t w,
                  cudnnConvolutionDescriptor_t c, float *p, struct culens_search_result *r) {
                return culens_search_forward(h, t, p, w, p, c, p, t, p, 0, NULL, r) +
                       culens_search_backward_data(h, w, p, t, p, c, p, t, p, 0, NULL, r) +
                       culens_search_backward_filter(h, t, p, t, p, c, p, w, p, 0, NULL, r);
            }
        """
    run("cc", *STRICT, *flags, f"-I{HEADER.parent}", *language, "-", input=source)


def in_python(*words, **options):
    done = run(sys.executable, ROOT / "tests/programs/log_consumer.py", LIBRARY, *words, **options)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_asyncio_gets_every_message_or_its_count():
    seen = in_python("asyncio", 4, 20000)
    assert seen["delivered"] + seen["dropped"] == 80000
    assert seen["delivered"] >= 512 and seen["ordered"]


def test_it_uses_the_cudnn_that_is_loaded_and_loads_none():
    source = "int cudnnSetCallback() { return 0; } int cudnnGetCallback() { return 0; }"
    eight, nine = (build(f"{n}/libcudnn.so.{n}", source) for n in (8, 9))
    results = in_python("load", eight, nine, env={"LD_LIBRARY_PATH": str(nine.parent)})
    assert results == [-errno.ENOENT, 0, -errno.ENOTUNIQ, 0]


@pytest.mark.parametrize(
    ("level", "severities"),
    [((), [ERROR]), (["error"], [ERROR]), (["warning"], [ERROR]), (["debug"], [DEBUG, ERROR])],
)
def test_real_cudnn_gives_debug_messages_only_by_name(level, severities):
    seen = in_python("attach", real_cudnn(), *level)
    assert seen["result"] == 0
    assert [severity for severity, _ in seen["messages"]] == severities
    lines = seen["messages"][-1][1].split("\n")
    assert lines[0].endswith("function cudnnSetTensor4dDescriptor() called:")
    assert any("CUDNN_STATUS_BAD_PARAM" in line for line in lines)
    assert lines[-1].startswith("Process=")


@pytest.mark.parametrize("level", ["", "0", "3", "-1", "all", "info", "debugging"])
def test_no_other_level_is_taken(level):
    assert in_python("attach", real_cudnn(), level) == {"result": -errno.EINVAL, "messages": []}


def test_a_log_from_the_environment_stays_out_of_the_queue_and_keeps_what_it_has():
    env = {"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": "cudnn.log"}
    seen = in_python("attach", real_cudnn(), env=env)
    assert [severity for severity, _ in seen["messages"]] == [ERROR]
    assert "cudnnCreateTensorDescriptor" in Path("cudnn.log").read_text()


def in_julia(scenario):
    program = ROOT / "tests/programs/log_consumer.jl"
    done = run(julia(), "--startup-file=no", "-t3", program, LIBRARY, real_cudnn(), scenario)
    return json.loads(done.stdout)


def test_julia_gets_every_message_or_its_count():
    seen = in_julia("busy")
    assert list(map(sum, zip(seen["delivered"], seen["dropped"], strict=True))) == [40000, 0, 40000]
    assert seen["delivered"][0] >= 512


def test_ten_million_messages_with_julia_stalled_leave_memory_flat():
    seen = in_julia("stalled")
    assert seen["growth"] < MIB
    assert seen["delivered"] == [100, 0, 412]
    assert seen["dropped"] == [0, 0, 10_000_102 - 412]
