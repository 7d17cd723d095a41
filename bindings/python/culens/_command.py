"""Finds and runs the culens command."""

from __future__ import annotations

import csv
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

CHANNEL_VARIABLE = "CULENS_CHANNEL"
AGENT_PREFIX = "libculens-agent"
MAX_TEXT = 64 << 20


class Error(Exception):
    """The culens command is missing or refused its input, or a type is past a limit."""


def _preloads() -> list[str]:
    return re.findall(r"[^: ]+", os.environ.get("LD_PRELOAD", ""))


def _is_agent(library: str) -> bool:
    return Path(library).name.startswith(AGENT_PREFIX)


def _installed_with_this_module() -> Iterator[str]:
    """The installer's record says where it put the command, under any scheme of folders."""
    packages = Path(__file__).absolute().parent.parent
    for record in packages.glob("culens-*.dist-info/RECORD"):
        with record.open(newline="", encoding="utf-8") as rows:
            paths = [row[0] for row in csv.reader(rows) if row]
        yield from (os.path.realpath(packages / x) for x in paths if x.endswith("/bin/culens"))


def _candidates() -> Iterator[str]:
    yield from _installed_with_this_module()
    yield "culens"
    # The one that traces this process: P/lib/culens/ has the agent.
    for agent in filter(_is_agent, _preloads()):
        yield os.path.normpath(Path(agent).resolve() / "../../../bin/culens")
    yield os.path.normpath(Path(__file__).resolve() / "../../../../build/bin/culens")


def find_command() -> str:
    named = os.environ.get("CULENS")
    for candidate in [named] if named else _candidates():
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    if named:
        raise Error(f"CULENS is {named!r}, which is not a program")
    raise Error(
        "cannot find the culens command: put it on PATH, or its path in the variable CULENS"
    )


def _untraced_environment() -> dict[str, str]:
    """So that the command does not show up in the recording of the program that runs it."""
    kept = {k: v for k, v in os.environ.items() if k not in (CHANNEL_VARIABLE, "LD_PRELOAD")}
    others = [library for library in _preloads() if not _is_agent(library)]
    return kept | {"LD_PRELOAD": ":".join(others)} if others else kept


def _text_length(value: object, known: dict[int, int]) -> int:
    """The characters in all its strings, where a part that is shared counts for each use."""
    if not isinstance(value, (dict, list)):
        return len(value) if isinstance(value, str) else 0
    if id(value) not in known:
        length = 0
        for part in value.values() if isinstance(value, dict) else value:
            length += _text_length(part, known)
        known[id(value)] = length
    return known[id(value)]


def encode(description: dict[str, object]) -> bytes:
    if _text_length(description, {}) > MAX_TEXT:
        raise Error(f"the layout's names take more than the limit of {MAX_TEXT >> 20} MiB")
    return json.dumps(description, ensure_ascii=False).encode(errors="replace")


def run_params(description: bytes, words: Sequence[str]) -> str:
    """What `culens params` prints. Its status 1, for a kernel over its limit, is no failure."""
    done = subprocess.run(
        [find_command(), "params", "--layout", "-", *words],
        input=description,
        capture_output=True,
        env=_untraced_environment(),
    )
    if done.returncode in (0, 1) and done.stdout:
        return done.stdout.decode(errors="replace")
    message = done.stderr.decode(errors="replace").strip()
    raise Error(message or f"culens params ended with status {done.returncode}")
