"""What culens tells of a launch, a module load or a compilation that failed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._layout import Layout


@dataclass(frozen=True)
class Frame:
    """A place in a stack. What is not known is None."""

    function: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Failure:
    """The members are those of the JSON that `--on-failure` is given."""

    action: str
    """"launch", "load" or "compile"."""
    call: str
    api: str
    error: str
    pid: int
    tid: int
    start_ns: int
    monotonic_ns: int
    """When the call returned, as `time.monotonic_ns` counts."""
    args: Mapping[str, Any]
    kernel: str | None
    """Of a launch, as are `symbol` and `params`, the values that it passed."""
    symbol: str | None
    params: tuple[Any, ...]
    named_params: tuple[Mapping[str, Any], ...]
    """Those values with their names and types, where the program has debug information."""
    stack: tuple[Frame, ...]
    """From the user's own frame outwards."""
    library_stack: tuple[Frame, ...] = field(repr=False)
    """The frames further in."""
    log: tuple[str, ...]
    """What the driver or the compiler said."""
    kernels: tuple[Layout, ...] = field(repr=False)
    skipped: int
    """The failures that the rate limit left out before this one."""


def parse_frames(entries: list[dict[str, Any]]) -> tuple[Frame, ...]:
    return tuple(Frame(x.get("function"), x.get("file"), x.get("line")) for x in entries)


def parse_failure(line: bytes) -> Failure:
    told = {key: value for key, value in json.loads(line).items() if value is not None}
    return Failure(
        action=told["action"],
        call=told["call"],
        api=told["api"],
        error=str(told["error"]),
        pid=told["pid"],
        tid=told["tid"],
        start_ns=told["start_ns"],
        monotonic_ns=told["monotonic_ns"],
        args=told.get("args", {}),
        kernel=told.get("kernel"),
        symbol=told.get("symbol"),
        params=tuple(told.get("params", ())),
        named_params=tuple(told.get("named_params", ())),
        stack=parse_frames(told.get("stack", [])),
        library_stack=parse_frames(told.get("library_stack", [])),
        log=tuple(told.get("log", ())),
        kernels=tuple(map(Layout, told.get("kernels", ()))),
        skipped=told.get("skipped", 0),
    )
