"""The generator, on a small second library beside the driver."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, run

pytest.importorskip("tomllib", reason="the generator needs Python 3.11")
headers = pytest.importorskip("api.generator.__main__", reason="libclang is not installed")

HEADER = """
#define TOY_VERSION 9
typedef enum { TOY_OK, TOY_MISSING = 5 } toyStatus;
typedef struct toyContext *toyHandle;
toyStatus toyCreate(toyHandle *handle);
toyStatus toyScale(toyHandle handle, const int *sizes, int count, double by);
"""
OVERLAY = """
[library]
name = "toy"
soname = "libtoy.so"
prefix = "toy"
result = "toyStatus"
missing_result = "TOY_MISSING"
version = "TOY_VERSION"
defines = []
headers = ["toy.h"]
symbol_versions = ["libtoy.so.9"]

[members]
"toyCreate.handle" = { role = "acquires" }
"toyScale.sizes" = { length = "count" }
"""


def generate(*options, overlay=OVERLAY, status=0, encoding="utf-8"):
    for folder in ("overlays", "out"):
        Path(folder).mkdir(exist_ok=True)
    if not Path("include").exists():
        shutil.copytree(headers.PIP_HEADERS, "include")
    Path("include/toy.h").write_text(HEADER)
    shutil.copy(ROOT / "api/overlay/driver.toml", "overlays")
    Path("overlays/toy.toml").write_text(overlay, encoding)
    folders = ["--include", "include", "--overlays", "overlays", "--output", "out"]
    command = [sys.executable, "-m", "api.generator", *folders, *options]
    return run(*command, env={"PYTHONPATH": str(ROOT)}, status=status)


def test_a_second_library_joins_the_same_tables():
    generate()
    functions, tables = Path("out/functions.h").read_text(), Path("out/tables.c").read_text()
    assert re.findall(r"X\(\d+, (toy.*)\)", functions) == [
        "toyCreate, wide",
        "toyScale, wide",
        'toyCreate, narrow, "libtoy.so.9"',
        'toyScale, wide, "libtoy.so.9"',
    ]
    assert ".library_count = 2" in tables and "cuMemAlloc_v2" in functions
    run("cc", "-c", f"-I{ROOT}", "out/tables.c")


def test_stale_output_fails_the_check_and_a_windows_editor_changes_nothing():
    generate()
    generate("--check", overlay=OVERLAY.replace("\n", "\r\n"), encoding="utf-8-sig")
    changed = OVERLAY.replace("acquires", "releases")
    assert "stale" in generate("--check", overlay=changed, status=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("toyScale.sizes", "toyScale.size", "toyScale.size"),
        ('"count"', '"cont"', "no sibling cont"),
        ("[members]", "[members", "toy.toml"),
    ],
)
def test_a_wrong_overlay_is_refused(old, new, message):
    assert message in generate(overlay=OVERLAY.replace(old, new), status=2).stderr
