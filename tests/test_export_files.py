"""`culens export`: its usage, its output file, and recordings that are damaged."""

import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from exporting import database, timeline
from harness import FIXTURES, TIMEOUT, culens, eventually, report, start

SMALL, LARGE = FIXTURES / "v1/saxpy.culens", FIXTURES / "v1/losses.culens"
FORMATS = pytest.mark.parametrize("form", ["perfetto", "sqlite", "folded"])
STREAMABLE = pytest.mark.parametrize("form", ["perfetto", "folded"])


def export(form, output, *words, **options):
    return culens("export", "--format", form, "-o", output, *words, **options)


def folder():
    return {x.name: x.read_bytes() for x in Path().iterdir()}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-o out FILE", "needs --format perfetto, sqlite or folded"),
        ("--format perfeto -o out FILE", "did you mean 'perfetto'?"),
        ("--format sqlite3 -o out FILE", "did you mean 'sqlite'?"),
        ("--format json -o out FILE", "needs perfetto, sqlite or folded, not 'json'\n"),
        ("--format folded --by byte -o out FILE", "did you mean 'bytes'?"),
        ("--format sqlite --by bytes -o out FILE", "--by goes with --format folded"),
        ("--format folded --since 2 --until 1 -o out FILE", "later than --until"),
        ("--format folded -o out", "needs a recording"),
        ("--format folded -o out missing", "No such file"),
        ("--format folded -o no/such/out FILE", "cannot write 'no/such/out': No such file"),
        ("--format sqlite -o . FILE", "Is a directory"),
        ("--format sqlite FILE", "needs a regular file"),
        ("--format sqlite -o /dev/null FILE", "needs a regular file"),
    ],
)
def test_bad_usage_writes_nothing(words, complaint):
    done = culens("export", *(SMALL if x == "FILE" else x for x in words.split()), status=2)
    assert complaint in done.stderr and not done.stdout and not folder()


@FORMATS
def test_a_private_file_takes_the_place_of_the_one_that_a_link_names(form):
    export(form, "first", SMALL)
    Path("file:old?mode=ro").write_text("old")
    Path("link").symlink_to("file:old?mode=ro")
    export(form.upper(), "link", SMALL)
    assert folder().keys() == {"first", "link", "file:old?mode=ro"} and Path("link").is_symlink()
    assert len(set(folder().values())) == 1 and Path("link").stat().st_mode & 0o777 == 0o600


@FORMATS
def test_a_recording_is_never_overwritten(form):
    Path("kept").write_bytes(SMALL.read_bytes())
    assert "is a recording" in export(form, "kept", "kept", status=2).stderr
    assert folder() == {"kept": SMALL.read_bytes()}


@FORMATS
def test_a_failure_to_write_keeps_the_earlier_file(form):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    Path("out").write_text("earlier")
    done = export(form, "out", LARGE, status=2, preexec_fn=limit_files)
    assert "cannot write 'out': File too large" in done.stderr and folder() == {"out": b"earlier"}


@FORMATS
def test_an_interruption_keeps_the_earlier_file(form):
    Path("out").write_text("earlier")
    with start("export", "--format", form, "-o", "out", "-") as process:
        process.stdin.write(LARGE.read_bytes()[:-100])
        eventually(lambda: len(os.listdir()) > 1)
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert folder() == {"out": b"earlier"}


@STREAMABLE
def test_a_full_device_is_an_error(form):
    assert "No space left on device" in export(form, "/dev/full", SMALL, status=2).stderr


@STREAMABLE
@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_pipe_gets_what_a_file_does(form, output):
    export(form, "out", SMALL)
    process = start("export", "--format", form, "-o", output, "-")
    piped, _ = process.communicate(SMALL.read_bytes(), TIMEOUT)
    assert (process.returncode, piped) == (0, Path("out").read_bytes())


@pytest.mark.parametrize(("form", "status"), [("perfetto", 2), ("folded", 0)])
def test_a_terminal_gets_only_text(form, status):
    ours, theirs = pty.openpty()
    process = start("export", "--format", form, SMALL, stdout=theirs, stdin=subprocess.DEVNULL)
    _, errors = process.communicate(timeout=TIMEOUT)
    os.close(ours), os.close(theirs)
    assert process.returncode == status and (b"not for a terminal" in errors) == bool(status)


@pytest.mark.parametrize("cause", ["cut short", "corrupt"])
def test_a_damaged_recording_gives_what_is_readable_and_says_so(cause):
    data = LARGE.read_bytes()
    at = len(data) * 3 // 4
    Path("damaged").write_bytes(data[:at] + (data[at + 9 :] if cause == "corrupt" else b""))
    assert cause in export("folded", "out", "damaged").stderr
    query, counts = database("damaged"), report("damaged")["calls"]
    assert dict(query("SELECT name, calls FROM call_totals")) == counts != report(LARGE)["calls"]
    ((complete, problems),) = query("SELECT complete, problems FROM recordings")
    assert not complete and cause in problems
    assert cause in timeline("damaged").of("gap")[0].details["reason"]


def test_one_bad_file_sets_the_status_and_the_others_are_exported():
    query = database(SMALL, "missing", SMALL, status=2)
    assert dict(query("SELECT name, calls FROM call_totals")) == report(SMALL, SMALL)["calls"]
