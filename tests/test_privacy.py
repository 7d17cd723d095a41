"""Another user can neither read a recording nor feed one."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, CULENS, LIVES, TIMEOUT, culens, read_until, record, report, run, start

OTHER = 54321
AS_OTHER = {"user": OTHER, "group": OTHER, "extra_groups": []}


@pytest.fixture
def shared(monkeypatch):
    """Works in a folder like /tmp, which the second user can reach."""
    try:
        subprocess.run(["true"], cwd="/", check=True, **AS_OTHER)
    except OSError:
        pytest.skip("no second user can be had here")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.chdir(folder)
        yield Path(folder)


def as_other(script, **options):
    return run("sh", "-c", script, **AS_OTHER, **options)


def mode(path):
    return stat.S_IMODE(os.lstat(path).st_mode)


def running(**options):
    words = ["--tmpdir", ".", "-o", "out.culens", "--log-file", "log"]
    process = start("run", *words, "--", LIVES, "halves", 1, **options)
    read_until(process.stdout, "half\n")
    (folder,) = Path().glob("culens-channel-*")
    return process, folder


def test_modes_with_no_umask():
    record("true")
    process, folder = running(umask=0)
    sockets = [folder / name for name in ("files", "failures", "questions")]
    assert mode(folder) == 0o700 and {mode(x) for x in [folder / "control", *sockets]} == {0o600}
    process.communicate(b"\n", TIMEOUT)
    culens("report", "--html", "-o", "page", "out.culens", umask=0)
    culens("report", "-o", "text", "out.culens", umask=0)
    for kind in ("perfetto", "sqlite", "folded"):
        culens("export", "--format", kind, "-o", kind, "out.culens", umask=0)
    assert {x.name: mode(x) for x in Path().iterdir()} == dict.fromkeys(
        ["out.culens", "out.culens.old", "log", "page", "text", "perfetto", "sqlite", "folded"],
        0o600,
    )


def test_a_umask_that_allows_nothing(shared):
    for part in ("bin", "lib/culens"):
        shutil.copytree(BUILD / part, part)
    shutil.copy(LIVES, "lives")
    shutil.copy(BUILD / "standin/libcuda.so.1", ".")
    run("chmod", "-R", "a+rX", ".")
    for option in ("", "--tmpdir ."):
        script = f"umask 777; bin/culens run {option} -o out.culens -- ./lives calls 4"
        as_other(script, env={"LD_LIBRARY_PATH": str(shared)})
        summary = report("out.culens")
        assert summary["complete"] and summary["calls"]["cuCtxGetDevice"] == 4


@pytest.mark.usefixtures("shared")
def test_another_user_reaches_nothing_of_a_run():
    process, folder = running(umask=0)
    for attempt in ("cat out.culens", "cat log", "echo >>out.culens", f"ls {folder}"):
        assert "Permission denied" in as_other(attempt, status=None).stderr
    for attempt in (f"cat {folder}/control", f"touch {folder}/image.9", f"mv {folder} mine"):
        assert as_other(attempt, status=None).returncode
    process.communicate(b"\n", TIMEOUT)
    assert report("out.culens")["complete"]


@pytest.mark.usefixtures("shared")
def test_another_users_file_is_not_taken_from_a_folder_that_was_opened_up():
    process, folder = running()
    folder.chmod(0o777)
    as_other(f"truncate -s 16048 {folder}/.new && mv {folder}/.new {folder}/image.9")
    process.communicate(b"\n", TIMEOUT)
    assert len(report("out.culens")["processes"]) == 1 and "wrote over" in Path("log").read_text()


PLANTS = {
    "file": "umask 0; touch name",
    "pipe": "mkfifo -m 666 name",
    "link": "ln -s precious name",
    "link to nothing": "ln -s new name",
}
WRITERS = {
    "recording": ["run", "-o", "name", "--", "true"],
    "log": ["run", "-o", "new.culens", "--log-file", "name", "--", "true"],
    "report": ["report", "-o", "name", "out.culens"],
    "export": ["export", "--format", "perfetto", "-o", "name", "out.culens"],
}


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("plant", PLANTS)
def test_a_name_that_another_user_has_planted_is_refused(plant, writer):
    record(LIVES, "calls", 1)
    Path("precious").write_text("mine")
    as_other(PLANTS[plant])
    done = culens(*WRITERS[writer], status=None)
    assert done.returncode and "'name' is another user's" in done.stderr
    assert Path("precious").read_text() == "mine" and not Path("new").exists()
    assert os.lstat("name").st_uid == OTHER and (plant != "file" or not os.stat("name").st_size)


@pytest.mark.usefixtures("shared")
def test_a_planted_old_file_receives_nothing():
    record("true")
    Path("precious").write_text("mine")
    as_other("ln -s precious out.culens.old")
    record("true")
    assert Path("precious").read_text() == "mine" and mode("out.culens.old") == 0o600


@pytest.mark.usefixtures("shared")
def test_a_users_files_in_their_own_folder_are_not_planted():
    as_other("mkdir -m 775 theirs; touch theirs/log")
    culens("run", "-o", "out.culens", "--log-file", "theirs/log", "--", "true")
    assert "no process used CUDA" in Path("theirs/log").read_text()


@pytest.mark.usefixtures("shared")
def test_standard_output_may_be_another_users_file():
    record(LIVES, "calls", 1)
    as_other("touch theirs")
    with open("theirs", "r+") as theirs:
        subprocess.run(
            [CULENS, "report", "-o", "/dev/stdout", "out.culens"], stdout=theirs, check=True
        )
    assert "cuInit" in Path("theirs").read_text()


@pytest.mark.parametrize("fault", ["owner", "mode"])
def test_a_channel_that_is_not_the_users_alone_is_not_used(fault, request):
    if fault == "owner":
        request.getfixturevalue("shared")
    spoil = f"chown -R {OTHER}" if fault == "owner" else "chmod 777"
    script = f'{spoil} "$CULENS_CHANNEL"; {LIVES} halves 1'
    done, summary = record("sh", "-c", script, options=["--tmpdir", "."])
    assert done.stdout == "half\ndone\n" and "is not this user's alone" in done.stderr
    assert not summary["processes"]


@pytest.mark.usefixtures("shared")
def test_the_sweep_takes_only_this_users_folders_and_follows_no_link():
    as_other("mkdir -m 777 culens-channel-theirs; ln -s kept culens-channel-link")
    folders = ["culens-channel-theirs", "kept", "culens-channel-stale"]
    for folder in map(Path, folders):
        folder.mkdir(exist_ok=True)
        os.mkfifo(folder / "control")
        os.utime(folder, (0, 0))
    record("true", options=["--tmpdir", "."])
    assert [Path(x, "control").exists() for x in folders] == [True, True, False]


def test_another_users_link_to_the_agent_is_not_preloaded(shared):
    for part in ("bin", "lib/culens"):
        shutil.copytree(BUILD / part, f"with space/{part}")
    as_other(f"ln -s '{shared}/with space/lib/culens/libculens-agent.so' .")
    variables = json.loads(run("with space/bin/culens", "env", "--json", "-o", ".").stdout)
    assert os.lstat(variables["LD_PRELOAD"].split(":")[0]).st_uid == os.geteuid()
