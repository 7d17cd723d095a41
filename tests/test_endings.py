"""A process's end is recorded when it comes, whatever stays behind and whatever ends first."""

import signal

import pytest
from harness import TIMEOUT, eventually, read_until, report, start
from inside import WITH_BINDING, script, start_recording_itself

pytestmark = pytest.mark.any_driver
# With the real driver, the first keeps its parent's mappings. The second does so with any.
HEIRS = {
    "fork": "os.fork() or os._exit(len(os.read(0, 1)))",
    "shared memory": "stack = ctypes.create_string_buffer(1 << 16); "
    "libc.clone(libc.getchar, ctypes.byref(stack, 1 << 16), 0x100 | 17, None)",
}
ENDINGS = {
    "exited": "os._exit(0)",
    "killed": f"os.kill(os.getpid(), {signal.SIGKILL:d})",
    "exec": "os.execv(sys.executable, [sys.executable, 'next.py'])",
}
# So that `culens run` goes on after the process in question.
SHELL = ["sh", "-c", '"$@"; read line', "sh"]


def started(way, source):
    """The process, which stays until its input is closed, and where it is recorded."""
    command = [*SHELL, *script("libc = ctypes.CDLL(None)\n" + source)]
    if way == "env":
        return start_recording_itself(command), "recordings"
    process = start("run", "-o", "out.culens", "--", *command, env=WITH_BINDING, stderr=None)
    return process, "out.culens"


def first_ending(path):
    return next((x["ending"] for x in report(path)["processes"]), None)


@pytest.mark.parametrize("heir", HEIRS)
@pytest.mark.parametrize(
    ("way", "ending"), [("run", x) for x in ENDINGS] + [("env", "exited"), ("env", "killed")]
)
def test_an_end_is_seen_while_a_child_lives_on(way, ending, heir):
    script("allocate(); os.read(0, 1)", "next.py")
    source = f"allocate(); print('ready', flush=True)\n{HEIRS[heir]}\n{ENDINGS[ending]}"
    process, path = started(way, source)
    with process:
        read_until(process.stdout, "ready\n")
        seen = eventually(lambda: first_ending(path))
    # Only its parent is sure to learn of the signal.
    assert seen == ending or (seen, ending) == ("unknown", "killed")


@pytest.mark.parametrize("way", ["run", "env"])
def test_a_process_outlives_its_first_thread(way):
    source = """
import threading
def work():
    while open("/proc/self/stat").read().rsplit(") ")[1][0] != "Z": time.sleep(0.01)
    allocate(); time.sleep(0.5); allocate(); print("done", flush=True); os._exit(0)
threading.Thread(target=work).start(); libc.syscall(60, 0)
"""
    process, path = started(way, source)
    read_until(process.stdout, "done\n")
    process.communicate(b"\n", TIMEOUT)
    assert report(path)["calls"]["cuMemAlloc_v2"] == 2
