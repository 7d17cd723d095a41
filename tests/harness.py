"""Runs culens as a user would."""

import json
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

from bench.machine import BUILD, CULENS, STAND_IN

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
AGENT = BUILD / "lib/culens/libculens-agent.so"
ARGUMENTS, FAILURES, LIVES, HOT_PATH = (
    BUILD / "tests" / name for name in ("arguments", "failures", "lives", "hot_path")
)
RESOURCES, PATTERNS, HEAP, ENGINE = (
    BUILD / "tests" / name for name in ("resources", "patterns", "heap", "engine")
)
OVERFLOW = BUILD / "tests/overflow"
KIB, MIB = 1 << 10, 1 << 20
SAXPY = BUILD / "standin/saxpy"
REAL_DRIVER = os.environ.get("CULENS_TEST_DRIVER") == "real"
SANITIZED = b"__asan_init" in CULENS.read_bytes()
TIMEOUT = 240 if REAL_DRIVER else 90


def environment(extra=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CULENS_")}
    env = inherited | ({} if REAL_DRIVER else STAND_IN) | (extra or {})
    if SANITIZED and "LD_PRELOAD" in env:
        # What a test preloads for the program also enters culens, ahead of the sanitizer's runtime.
        env["ASAN_OPTIONS"] = "verify_asan_link_order=0:" + env.get("ASAN_OPTIONS", "")
    return env


def run(*command, env=None, status=0, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        list(map(str, command)),
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        **options,
    )
    assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def culens(*words, **options):
    return run(CULENS, *words, **options)


def start(*words, env=None, **options):
    """culens in the background, with pipes for talking to the program."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = list(map(str, [CULENS, *words]))
    return subprocess.Popen(command, env=environment(env), bufsize=0, **pipes | options)


def children_of(process):
    """The pids of the program and then of the witness, as far as they have started."""
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(pid) for pid in listing.read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def read_until(stream, wanted):
    """Byte by byte, so that nothing after it is taken."""
    seen = b""
    while wanted.encode() not in seen:
        assert select.select([stream], [], [], TIMEOUT)[0], f"no {wanted!r} after {seen!r}"
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the stream ended without {wanted!r}, after {seen!r}"
        seen += byte
    return seen.decode()


def run_with_recorder_stalled(count):
    """Stops culens for the second half of a program's calls. Returns its stderr."""
    process = start("run", "--all-calls", "-o", "out.culens", "--", LIVES, "halves", count)
    read_until(process.stdout, "half\n")
    process.send_signal(signal.SIGSTOP)
    process.stdin.write(b"\n")
    read_until(process.stdout, "done\n")
    process.send_signal(signal.SIGCONT)
    return process.communicate(timeout=TIMEOUT)[1]


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def report(*files):
    return json.loads(culens("report", "--json", *files).stdout)


def of_rule(rule, *options):
    return [x for x in report(*options, "out.culens")["findings"] if x["rule"] == rule]


def record(*command, options=(), path="out.culens", **more):
    """Runs the command under `culens run`. Returns the process and the report."""
    return culens("run", "-o", path, *options, "--", *command, **more), report(path)


def memory(*files):
    return json.loads(culens("memory", "--json", *files).stdout)


def account(path, *options, device=0):
    """What `culens memory` says of one device, or with None of the host, in the one process."""
    (found,) = (x for x in memory(*options, path)["accounts"] if x["device"] == device)
    return found


def marked(source, mark):
    """The numbers of the lines that end in the comment `site: MARK`."""
    lines = enumerate((ROOT / source).read_text().splitlines(), 1)
    found = [n for n, line in lines if re.search(rf"site: {mark}( \*/)?$", line)]
    assert found, f"{source} has no site {mark}"
    return found


def leads_to(stack, source, mark):
    file = stack[0]["file"] or ""
    return file.endswith(str(source)) and stack[0]["line"] in marked(source, mark)


def events(path, *filters):
    return [json.loads(x) for x in culens("trace", "--json", *filters, path).stdout.splitlines()]


def calls(path, *filters):
    return [event for event in events(path, *filters) if event["type"] == "call"]


def call_lines(text):
    """The lines for calls that returned, without their times and pids."""
    found = re.findall(r"^\d+\.\d{6} \[[\d/]+\] (?:<... resumed> )?(cu.* = .*)$", text, re.M)
    return [re.sub(r" <[\d.]+ [num]?s>$", "", line) for line in found]


def names(text):
    return [re.match(r"\w+", line)[0] for line in call_lines(text)]


def build(output, source, *flags):
    """Compiles C into the current folder. A name with .so in it makes a library."""
    output = Path(output).resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    prelude = '#include <dlfcn.h>\n#include <unistd.h>\n#include "tests/programs/program.h"\n'
    kind = ["-shared", f"-Wl,-soname,{output.name}"] if ".so" in output.name else ["-rdynamic"]
    run(
        *("cc", "-D_GNU_SOURCE", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/src", "-xc", "-", "-xnone"),
        *("-o", output, f"-L{BUILD}/standin", "-L.", *kind, *flags, "-ldl"),
        input=prelude + source,
    )
    return output
