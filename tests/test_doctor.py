"""culens doctor, on machines that are well and on ones that are not."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import pythons
from harness import BUILD, CULENS, REAL_DRIVER, build, culens, eventually, run

NO_DRIVER = {"LD_LIBRARY_PATH": ""}


def examine(*options, env=None, status=0, command=(CULENS,)):
    """The checks by name."""
    found = json.loads(run(*command, "doctor", "--json", *options, env=env, status=status).stdout)
    assert found["can_trace"] == (status == 0)
    for check in found["checks"]:
        assert (check["status"] == "ok") == (not check["effect"]) == (not check["fix"])
    return {check["name"]: check for check in found["checks"]}


def driver(init, version=13000, name="A GPU"):
    source = f"""#include <signal.h>
        int cuInit(unsigned flags) {{ {init}; }}
        int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}
        int cuDeviceGetCount(int *count) {{ *count = 2; return 0; }}
        int cuDeviceGet(int *device, int ordinal) {{ *device = ordinal; return 0; }}
        int cuDeviceGetName(char *to, int size, int device) {{ strcpy(to, "{name}"); return 0; }}
        int cuGetErrorName(CUresult result, const char **name) {{
            *name = "CUDA_ERROR_NO_DEVICE";
            return 0;
        }}"""
    Path("driver").mkdir()
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "driver/libcuda.so.1"]
    headers = (
        "#include <stdio.h>\n#include <string.h>\n#include <unistd.h>\ntypedef int CUresult;\n"
    )
    run(*command, "-Wl,-soname,libcuda.so.1", input=headers + source)
    return {"LD_LIBRARY_PATH": os.path.abspath("driver")}


def on_path(name, script):
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
    return {"PATH": os.path.abspath("bin")}


@pytest.mark.any_driver
def test_a_machine_that_can_trace():
    first = on_path("python3", f'exec {sys.executable} "$@"')["PATH"]
    checks = examine(env={"PATH": f"{first}:{os.environ['PATH']}"})
    assert ("stand-in" in checks["driver"]["found"]) != REAL_DRIVER
    assert " x " in checks["driver"]["found"] and float(checks["driver"]["version"]) >= 12
    assert checks["culens"]["path"] == str(CULENS)
    assert checks["glibc"]["version"] == os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    assert checks["shared memory"]["path"] == "/dev/shm"
    assert checks["preload"]["found"] == "a test program's call was traced"
    assert "cupti" in checks["CUPTI"]["path"]
    assert checks["Python"]["found"].endswith("its frames were read")
    assert sorted(os.listdir()) == ["bin"]


def test_without_a_driver_the_rest_is_still_tried():
    if run(CULENS.parent / "../lib/culens/cl-probe", "driver", env=NO_DRIVER).stdout.count("path="):
        pytest.skip("this machine has a driver")
    env = NO_DRIVER | {
        "CUDA_HOME": os.path.abspath("toolkit"),
        "VIRTUAL_ENV": "",
        "CONDA_PREFIX": "",
    }
    cupti = build("toolkit/lib64/libcupti.so.13", "int cuptiGetVersion(void) { return 0; }")
    checks = examine(env=env, status=1)
    assert checks["driver"]["status"] == "error" and "libcuda.so.1" in checks["driver"]["found"]
    assert checks["preload"]["status"] == "ok" and checks["CUPTI"]["path"] == str(cupti)
    text = culens("doctor", env=env, status=1).stdout
    assert "fix: go to a machine with a GPU" in text and text.endswith("cannot trace here.\n")


@pytest.mark.parametrize(
    ("init", "found", "fix"),
    [
        ("return raise(SIGSEGV)", "it crashed (Segmentation fault)", "nvidia-smi"),
        ("_exit(3)", "it ended with status 3", "nvidia-smi"),
        ("return 100", "cuInit fails with CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_a_broken_driver(init, found, fix):
    checks = examine(env=driver(init), status=1)
    assert checks["driver"]["found"].endswith(f"for CUDA 13.0; {found}")
    assert fix in checks["driver"]["fix"] and checks["preload"]["status"] == "ok"


def test_a_driver_that_hangs_is_killed():
    env = driver('FILE *f = fopen("pid", "w"); fprintf(f, "%d", getpid()); fclose(f); pause()')
    checks = examine("--timeout", "3", env=env, status=1)
    assert checks["driver"]["found"].endswith("did not answer in 3 s")
    command_line = Path("/proc", Path("pid").read_text(), "cmdline")
    eventually(lambda: not command_line.exists() or not command_line.read_text())


def test_an_old_driver_and_its_devices_names():
    env = driver("return 0", 12020, r"A\033[2J") | {"CULENS_CUPTI": "/nowhere"}
    checks = examine(env=env)
    assert checks["driver"]["version"] == "12.2" and "parameters" in checks["driver"]["effect"]
    assert checks["CUPTI"]["status"] == "warning" and "/nowhere" in checks["CUPTI"]["found"]
    text = culens("doctor", env=env).stdout
    assert r"2 x A\x1b[2J" in text and "\x1b" not in text


@pytest.mark.parametrize("part", ["libculens-agent.so", "cl-witness"])
def test_an_installation_that_lacks_a_part(part):
    shutil.copytree(BUILD / "lib/culens", "lib/culens", ignore=lambda *_: [part])
    shutil.copytree(BUILD / "bin", "bin")
    check = examine(command=["bin/culens"], status=1)["culens"]
    assert part in check["found"] and "install culens again" in check["fix"]


def test_an_agent_that_does_not_load_fails_the_self_test():
    shutil.copytree(BUILD / "lib/culens", "lib/culens")
    shutil.copytree(BUILD / "bin", "bin")
    Path("lib/culens/libculens-agent.so").write_text("damaged")
    check = examine(command=["bin/culens"], status=1)["preload"]
    assert check["status"] == "error" and "ran untraced" in check["found"]


@pytest.mark.parametrize(("size", "status"), [("8m", "warning"), ("128k", "error")])
def test_too_little_shared_memory(size, status):
    script = f'mount -t tmpfs -o size={size} none /dev/shm && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh"]
    if run(*command, "true", status=None).returncode:
        pytest.skip("no mount namespace can be made here")
    check = examine(command=[*command, CULENS])["shared memory"]
    assert check["status"] == "ok" and "kept outside it" in check["found"]

    # It matters only on a kernel that cannot make a file outside a folder.
    old = build("old.so", "int memfd_create(const char *name, unsigned flags) { return -1; }")
    options = {"env": {"LD_PRELOAD": str(old)}, "status": int(status == "error")}
    check = examine(command=[*command, CULENS], **options)["shared memory"]
    assert check["status"] == status and "--shm-size" in check["fix"]


@pytest.mark.parametrize("label", [pythons.UNSUPPORTED, "3.9", "3.14t"])
@pytest.mark.parametrize("has_ctypes", [True, False])
def test_whether_pythons_frames_can_be_read(label, has_ctypes):
    env = on_path("python", f'exec {pythons.python(label)} "$@"')
    Path("modules").mkdir()
    if not has_ctypes:
        Path("modules/ctypes.py").write_text("raise ImportError")
    check = examine(env=env | {"PYTHONPATH": os.path.abspath("modules")})["Python"]
    assert check["version"].startswith(label.rstrip("t") + ".")
    if label == pythons.UNSUPPORTED:
        assert check["status"] == "warning" and "CPython 3.9 to" in check["fix"]
    else:
        assert check["status"] == "ok" and check["found"].endswith("were read") == has_ctypes


def test_the_module_is_looked_for_but_not_in_the_current_folder():
    Path("culens.py").write_text("open('ran', 'w')")
    env = on_path("python3", f'exec {sys.executable} -S "$@"')
    assert examine(env=env | {"PYTHONPATH": ""})["Python module"]["status"] == "note"
    found = examine(env=env | {"PYTHONPATH": os.getcwd()})["Python module"]
    assert found["path"] == os.path.abspath("culens.py") and not Path("ran").exists()


def test_interpreters_that_are_missing_broken_or_unknown():
    checks = examine(env={"PATH": "/nowhere"})
    assert checks["Python"]["status"] == "ok" and "Julia" not in checks
    env = on_path("python3", "echo no such version; exit 9")
    on_path("julia", "echo julia version 1.6.7")
    checks = examine(env=env)
    assert checks["Python"]["found"] == "python3 ended with status 9: no such version"
    assert checks["Julia"]["status"] == "warning" and checks["Julia"]["version"] == "1.6.7"
    assert examine(env=on_path("julia", "echo julia version 1.11.2"))["Julia"]["status"] == "ok"


@pytest.mark.parametrize("name", ["LD_PRELOAD", "CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"])
def test_another_tool_in_the_environment(name):
    tool = str(build("libtool.so", "int tool;"))
    assert examine(env={name: tool})["environment"]["found"] == f"{name}={tool}"


def test_under_culens_env_it_says_so_and_leaves_no_recording():
    done = run("sh", "-c", f'eval "$({CULENS} env -o kept)" && {CULENS} doctor')
    assert "`culens env` is in force" in done.stdout and not os.listdir("kept")


@pytest.mark.parametrize("words", [["file"], ["--", "true"], ["--timeout", "0"], ["--jsn"]])
def test_bad_usage(words):
    done = culens("doctor", *words, status=2)
    assert done.stderr.startswith("culens: ") and not done.stdout
