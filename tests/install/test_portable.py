"""The wheel and the tarball need only glibc 2.17, and the source archive is whole."""

import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import HEAP, ROOT, run
from installing import BARE, FILES, check_finds_a_leak, files_under, sdist, tarball, wheel

TOOLS = ROOT / ".portable/tools"
OLD_GLIBC = TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64"
LOADER = "ld-linux-x86-64.so.2"
GLIBC = {LOADER, "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}


@pytest.fixture
def prefix():
    """The tarball, unpacked and moved."""
    run("tar", "-xf", tarball())
    return Path(tarball().name.removesuffix(".tar.gz")).rename("moved here").resolve()


def test_the_wheel_keeps_the_promise_of_its_tag():
    assert wheel().name.endswith("-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl")
    with zipfile.ZipFile(wheel()) as archive:
        archive.extractall()
    binaries = [path for path in files_under(Path()) if path.read_bytes().startswith(b"\x7fELF")]
    assert {"culens", "libculens-agent.so", "libculens.so.1"} <= {path.name for path in binaries}
    for path in binaries:
        tables = run("readelf", "-dSVW", path).stdout
        needs = tables.partition("Version needs section")[2]
        versions = re.findall(r"Name: (\w+?)_(\d+)\.(\d+)", needs)
        assert versions and {name for name, _, _ in versions} == {"GLIBC"}, path
        assert max((int(major), int(minor)) for _, major, minor in versions) <= (2, 17), path
        assert set(re.findall(r"\(NEEDED\).*\[(.*)\]", tables)) <= GLIBC, path
        assert not re.search(r"\((RPATH|RUNPATH)\)|\.debug_info|\.symtab", tables), path
        assert ".eh_frame_hdr" in tables, path
        assert str(ROOT).encode() not in path.read_bytes(), path
    assert wheel().stat().st_size < 4 << 20


def test_the_tarball_can_be_moved_and_has_what_the_wheel_has(prefix):
    check_finds_a_leak(prefix / "bin/culens")
    names = {str(path.relative_to(prefix)) for path in files_under(prefix)}
    with zipfile.ZipFile(wheel()) as archive:
        assert names == {x.split("/data/")[1] for x in archive.namelist() if "/data/" in x}
    assert set(FILES) <= names


def test_each_licence_that_the_notice_names_is_there(prefix):
    folder = prefix / "share/doc/culens"
    named = set(re.findall(r"`([\w.-]+\.txt)`", (folder / "THIRD-PARTY.md").read_text()))
    assert "LGPL-3.0.txt" in named and named == {x.name for x in (folder / "licences").iterdir()}


def test_culens_and_a_traced_program_run_on_glibc_2_17(prefix):
    loader = OLD_GLIBC / LOADER
    compile = [TOOLS / "bin/x86_64-conda-linux-gnu-gcc", "-g", "-D_GNU_SOURCE", "-pthread"]
    compile += [f"-I{ROOT}", f"-I{ROOT}/src", "-include", ROOT / "packaging/old_glibc.h"]
    sources = [*(ROOT / "standin").glob("*.c"), ROOT / "api/generated/tables.c"]
    library = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic,-soname,libcuda.so.1"]
    run(*compile, *library, *sources, "-o", "libcuda.so.1", "-ldl")
    linking = [f"-Wl,--dynamic-linker={loader},-rpath,{OLD_GLIBC}:{Path.cwd()}", "libcuda.so.1"]
    run(*compile, ROOT / "examples/leaky.c", "-o", "leaky", *linking)
    # Run by name, the loader is /proc/self/exe, so it must lie where culens does.
    old = [shutil.copy(loader, prefix / "bin"), "--library-path", OLD_GLIBC, prefix / "bin/culens"]
    env = {"LD_LIBRARY_PATH": ""}
    check_finds_a_leak(*old, program="./leaky", env=env)
    done = run(*old, "run", "--host", "--", "./leaky", env=BARE | env)
    assert "examples/leaky.c:31" in done.stderr
    # This one opens the driver, and dlsym is in another library there.
    sources = [ROOT / "src/probe/main.c", ROOT / "src/agent/cupti_search.c"]
    run(*compile, *sources, "-o", "opener", linking[0], "-ldl")
    assert "cuInit(Flags=0)" in run(*old, "trace", "--", "./opener", "driver", env=env).stderr
    run(*old, "export", "--format", "sqlite", "-o", "out.db", "out.culens")
    assert Path("out.db").read_bytes().startswith(b"SQLite format 3")


def test_on_a_new_glibc_the_agent_takes_no_lock_for_a_stack(prefix):
    command = [prefix / "bin/culens", "run", "--host", "--", HEAP]
    done = run(*command, "allocate-while-the-loader-waits")
    assert "from 1 process" in done.stderr


def test_the_source_archive_has_what_a_build_needs_and_no_more():
    with tarfile.open(sdist()) as archive:
        names = {name.split("/", 1)[1] for name in archive.getnames()}
    assert not [x for x in names if re.match(r"build|dist|tests|\.|.*__pycache__", x)]
    assert "bindings/python/pytest_culens.py" in names and sdist().stat().st_size < 2 << 20
    run("tar", "-xf", sdist(), "--strip-components", 1)
    run("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=None")
    subprocess.run(["cmake", "--build", "build", "-j", "2"], check=True)  # With no time limit.
    run("cmake", "--install", "build", "--prefix", "prefix")
    check_finds_a_leak("prefix/bin/culens")
