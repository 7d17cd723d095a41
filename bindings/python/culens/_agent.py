"""The functions of the agent that `culens run` or `culens env` has preloaded, if there is one."""

from __future__ import annotations

import atexit
import ctypes
import errno
import functools
import json
import os
import posix
from typing import Any

from ._command import Error

JSON, NOTES = 1, 2
HOW_TO_START = (
    "culens does not trace this process, and cannot attach to one that started without it."
    ' Start it with `culens run -- python ...`, or after `eval "$(culens env -o DIR)"`;'
    " for tests use `pytest --culens`, and for a notebook `python -m culens install-kernel`."
)


class NotTraced(Error):
    """There is no culens to ask."""


@functools.cache
def _agent() -> ctypes.CDLL | None:
    process = ctypes.CDLL(None)
    if not hasattr(process, "culens_agent_ask"):
        return None
    process.culens_agent_folder.restype = ctypes.c_char_p
    return process


def _encode(text: str) -> bytes:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace")


def folder() -> str | None:
    """The private folder that has the recorder's sockets."""
    agent = _agent()
    path = agent.culens_agent_folder() if agent else None
    return os.fsdecode(path) if path else None


def is_traced() -> bool:
    return folder() is not None


@functools.cache
def _bid_farewell_at_exit(agent: ctypes.CDLL) -> None:
    atexit.register(agent.culens_agent_farewell)


def mark(name: str) -> None:
    if agent := _agent():
        _bid_farewell_at_exit(agent)
        agent.culens_agent_mark(_encode(name))


def name_file(file: str, label: str) -> None:
    if agent := _agent():
        agent.culens_agent_name_file(_encode(file), _encode(label))


def _read_and_close(descriptor: int) -> bytes:
    """Not with open() or os, which a test may have replaced by fakes."""
    try:
        return b"".join(iter(lambda: posix.read(descriptor, 1 << 16), b""))
    finally:
        posix.close(descriptor)


def ask(*, since: str | None = None, notes: bool = False) -> dict[str, Any]:
    agent = _agent()
    if not agent:
        raise NotTraced(HOW_TO_START)
    descriptor = agent.culens_agent_ask(
        JSON | (NOTES if notes else 0), None if since is None else _encode(since)
    )
    if descriptor == -errno.ENOTCONN:
        raise NotTraced(HOW_TO_START)
    if descriptor < 0:
        raise Error(f"cannot reach culens: {os.strerror(-descriptor)}")
    try:
        status, _, body = _read_and_close(descriptor).partition(b"\n")
        if status == b"ok":
            answer: dict[str, Any] = json.loads(body)
            return answer
    except (OSError, ValueError) as error:
        raise Error(f"culens broke off its answer: {error}") from error
    raise Error(body.decode(errors="replace").strip() or "culens ended before it answered")
