"""Marks, and the findings so far, from inside a traced program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _agent
from ._failure import Frame, parse_frames


class _Printable:
    """Shows itself as culens prints it, also at a prompt and in a notebook."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        from ._html import render

        return render(self.text)


@dataclass(frozen=True, repr=False)
class Finding(_Printable):
    """One finding. `json` has the members that only some rules have."""

    rule: str
    severity: str
    """"error", "warning" or "note"."""
    message: str
    advice: str | None
    count: int
    bytes: int
    stack: tuple[Frame, ...]
    """From the user's own frame outwards."""
    library_stack: tuple[Frame, ...]
    """The frames further in."""
    uncertain: bool
    """A gap in the recording could explain it."""
    text: str
    json: Mapping[str, Any] = field(compare=False)


@dataclass(frozen=True, repr=False)
class Held(_Printable):
    """What one place has acquired since a mark, and still holds."""

    kind: str
    call: str | None
    count: int
    bytes: int
    cache: bool
    """A library keeps it for reuse."""
    stack: tuple[Frame, ...]
    text: str


def _finding(told: Mapping[str, Any]) -> Finding:
    return Finding(
        rule=told["rule"],
        severity=told["severity"],
        message=told["message"],
        advice=told.get("advice"),
        count=told.get("count") or 0,
        bytes=told.get("bytes") or 0,
        stack=parse_frames(told.get("stack") or []),
        library_stack=parse_frames(told.get("library_stack") or []),
        uncertain=told.get("uncertain", False),
        text=told["text"].rstrip(),
        json=told,
    )


def _held(told: Mapping[str, Any]) -> Held:
    return Held(
        kind=told["kind"],
        call=told.get("call"),
        count=told["count"],
        bytes=told["bytes"],
        cache=told.get("cache", False),
        stack=parse_frames(told.get("stack") or []),
        text=told["text"].rstrip(),
    )


@dataclass(frozen=True, repr=False)
class Report(_Printable):
    """What `report` returns: a sequence of findings, worst first, and false if there is none.

    If `traced` is false, it prints how to trace the program, and all that would tell of findings
    raises `NotTraced`. So a check for them cannot pass merely because nothing was watching.
    """

    text: str
    _answer: Mapping[str, Any] | None = field(hash=False)

    @property
    def traced(self) -> bool:
        return self._answer is not None

    @property
    def json(self) -> Mapping[str, Any]:
        """The whole answer, as docs/json.md describes it."""
        if self._answer is None:
            raise _agent.NotTraced(self.text)
        return self._answer

    @property
    def findings(self) -> list[Finding]:
        return [_finding(told) for told in self.json["findings"]]

    @property
    def held(self) -> list[Held]:
        """Empty unless the report is `since` a mark."""
        return [_held(told) for told in self.json.get("held", ())]

    def __len__(self) -> int:
        return len(self.json["findings"])

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return _finding(self.json["findings"][index])


def mark(name: str) -> None:
    """Names this moment in the recording. In a process that is not traced, it does nothing."""
    _agent.mark(str(name))


def report(since: str | None = None, *, all: bool = False) -> Report:
    """The findings of the run so far. `all` adds the notes.

    With `since`, the name of a mark that this process has made, it has the failures since then,
    and in `held` what has been acquired since then and is still live.

    Raises `Error` for an unknown mark, and under `culens trace`, which keeps no findings.
    """
    try:
        answer = _agent.ask(since=since, notes=all)
    except _agent.NotTraced as error:
        return Report(str(error), None)
    return Report(answer["text"].rstrip(), answer)
