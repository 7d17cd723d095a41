"""Tells culens which cell each piece of code that IPython compiles comes from.

No event of IPython's has a cell's file, or its number in every version, so this stands in front of
the shell's compiler, which is given both.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import _agent

# What %time and %timeit call their code, in whichever cell they are.
_SHARED_FILES = ("<timed exec>", "<timed eval>", "<magic-timeit>")


class _Place(NamedTuple):
    """Where the code that a magic is about to run stands."""

    cell: str
    lines_before: int
    is_body: bool


class CellNames:
    """Names the files of a shell's cells, and calls `begin` with "In[3]" before that one runs."""

    def __init__(self, compiler: Any, begin: Callable[[str], None]) -> None:
        self._compiler = compiler
        self._original: Any = type(compiler)
        self._begin = begin
        self._cells: dict[str, str] = {}
        self._padding: dict[str, int] = {}
        self._expects_cell = False
        # A class, since the compiler is called; and in place, since others hold on to it.
        methods = {
            "cache": lambda _, *words, **named: self._cache(*words, **named),
            "ast_parse": lambda _, *words, **named: self._parse(*words, **named),
            "__call__": lambda _, *words, **named: self._compile(*words, **named),
        }
        compiler.__class__ = type(self._original.__name__, (self._original,), methods)

    def remove(self) -> None:
        self._compiler.__class__ = self._original

    def expect_cell(self, expected: bool) -> None:
        """Whether the next code is a numbered cell, not a magic's or a front end's own."""
        self._expects_cell = expected

    def _name(self, file: str, cell: str) -> None:
        self._cells[file] = cell
        _agent.name_file(file, f"Cell {cell}")

    def _place_of_magic(self) -> _Place | None:
        frame: FrameType | None = sys._getframe()
        header = 0
        while frame and frame.f_code.co_filename not in self._cells:
            if frame.f_code.co_name == "run_cell_magic" and not header:
                # IPython drops the blank lines with which a body starts.
                blank = re.match(r"\s*", str(frame.f_locals.get("cell", "")))
                header = 1 + (blank[0].count("\n") if blank else 0)
            frame = frame.f_back
        if not frame:
            return None
        return _Place(
            self._cells[frame.f_code.co_filename], frame.f_lineno - 1 + header, header > 0
        )

    def _cache(self, transformed_code: str, number: int = 0, *words: Any, **named: Any) -> str:
        is_cell, self._expects_cell = self._expects_cell, False
        place = None if is_cell else self._place_of_magic()
        padding = place.lines_before if place and place.is_body else 0
        code = "\n" * padding + transformed_code
        file: str = self._original.cache(self._compiler, code, number, *words, **named)
        self._padding = {file: padding}
        if is_cell:
            self._name(file, f"In[{number}]")
            self._begin(f"In[{number}]")
        elif place and place.is_body:
            self._name(file, place.cell)
        return file

    def _parse(self, source: str, filename: str = "<unknown>", *words: Any, **named: Any) -> Any:
        """Blank lines in front give a magic's code the numbers that it has in its cell."""
        padding = self._padding.get(filename, 0)
        if filename == "<unknown>" and (place := self._place_of_magic()):
            padding = place.lines_before
        code = "\n" * padding + source
        return self._original.ast_parse(self._compiler, code, filename, *words, **named)

    def _compile(self, source: Any, filename: str, *words: Any, **named: Any) -> Any:
        if filename in _SHARED_FILES and (place := self._place_of_magic()):
            filename = f"{filename[:-1]} {place.cell}>"
            self._name(filename, place.cell)
        return self._original.__call__(self._compiler, source, filename, *words, **named)
