"""Calls back inside a traced program, from the socket on which culens tells of failures."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator

from . import _agent
from ._command import CHANNEL_VARIABLE
from ._failure import Failure, parse_failure

DRAIN_SECONDS = 5.0

_hooks: list[Hook] = []


def _folder() -> str | None:
    """Under `culens env` only the agent knows it. Once culens has ended, only the variable does."""
    return _agent.folder() or os.environ.get(CHANNEL_VARIABLE)


def _connect(folder: str) -> socket.socket:
    # The folder's path may be longer than a socket's address can be.
    handle = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    connection = socket.socket(socket.AF_UNIX)
    try:
        if os.fstat(handle).st_uid != os.geteuid():
            raise PermissionError(f"{folder} is another user's")
        connection.settimeout(DRAIN_SECONDS)
        connection.connect(f"/proc/self/fd/{handle}/failures")
        connection.settimeout(None)
    except OSError:
        connection.close()
        raise
    finally:
        os.close(handle)
    return connection


def _lines(connection: socket.socket) -> Iterator[bytes]:
    """Not with makefile(), whose lock a forked child would find taken."""
    pending = bytearray()
    with contextlib.suppress(OSError):
        while received := connection.recv(1 << 16):
            pending += received
            if b"\n" in received:
                *whole, pending = pending.split(b"\n")
                yield from map(bytes, whole)


class Hook:
    """What `on_failure` returns. It can be called as the callback can, and used in `with`."""

    def __init__(self, callback: Callable[[Failure], object]) -> None:
        functools.update_wrapper(self, callback, updated=())
        self._callback: Callable[[Failure], object] = callback
        self._listener: tuple[socket.socket, threading.Thread] | None = None
        self._is_removed = False
        self._since_ns = time.monotonic_ns()

    def __call__(self, failure: Failure) -> object:
        return self._callback(failure)

    def __enter__(self) -> Hook:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Waits up to 5 seconds for the calls for what has failed so far, and makes no more."""
        with contextlib.suppress(ValueError):
            _hooks.remove(self)
        if self._listener:
            connection, thread = self._listener
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
            if thread is not threading.current_thread():
                thread.join(DRAIN_SECONDS)
        self._is_removed = True

    def _start(self, folder: str) -> None:
        connection = _connect(folder)
        thread = threading.Thread(
            target=self._listen, args=[connection], name="culens", daemon=True
        )
        self._listener = connection, thread
        thread.start()

    def _restart_in_child(self) -> None:
        """The connection is the parent's: to read it or shut it down would take its failures."""
        if self._listener:
            self._listener[0].close()
        self._listener = None
        if folder := _folder():
            with contextlib.suppress(OSError):
                self._start(folder)

    def _listen(self, connection: socket.socket) -> None:
        with connection:
            for line in _lines(connection):
                if self._is_removed:
                    break
                self._deliver(line)

    def _deliver(self, line: bytes) -> None:
        try:
            failure = parse_failure(line)
            if failure.pid == os.getpid() and failure.monotonic_ns >= self._since_ns:
                self._callback(failure)
        except BaseException:
            with contextlib.suppress(Exception):
                print("culens: ignoring an error in an on_failure callback:", file=sys.stderr)
                traceback.print_exc()


def _remove_all() -> None:
    for hook in list(_hooks):
        hook.remove()


def _remove_when_worker_ends(hook: Hook) -> None:
    """A forked worker of multiprocessing ends with os._exit(), after finalizers of its own."""
    if (util := sys.modules.get("multiprocessing.util")) is None:
        return

    def arrange(hook: Hook) -> None:
        util.Finalize(None, hook.remove, exitpriority=-100)

    arrange(hook)
    # A worker that has yet to start will forget the finalizers, and then call these.
    util.register_after_fork(hook, arrange)


def _after_fork() -> None:
    for hook in _hooks:
        hook._restart_in_child()
        _remove_when_worker_ends(hook)


@functools.cache
def _prepare_process() -> None:
    atexit.register(_remove_all)
    os.register_at_fork(after_in_child=_after_fork)


@functools.cache
def _warn_once(reason: str) -> None:
    advice = "start the program with `culens run -- python ...`, or with culens.run()"
    warnings.warn(
        f"on_failure will not call back: {reason}; {advice}", RuntimeWarning, stacklevel=3
    )


def on_failure(callback: Callable[[Failure], object]) -> Hook:
    """Calls `callback` when a launch, a module load or a compilation fails in this process.

    The process has to run under `culens run`, `culens trace` or `culens env`. The call comes a
    moment after the failure, on a thread of its own; an exception in it is printed and ignored.
    This is also a decorator.
    """
    if not callable(callback):
        raise TypeError(f"on_failure takes a function, not {type(callback).__name__}")
    hook = Hook(callback)
    if not (folder := _folder()):
        _warn_once("culens does not trace this process")
        return hook
    try:
        hook._start(folder)
    except OSError as error:
        _warn_once(f"culens does not answer ({error.strerror or error})")
        return hook
    _prepare_process()
    _remove_when_worker_ends(hook)
    _hooks.append(hook)
    return hook
