"""A kernel's parameters or a type, as the command lays them out."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, SupportsIndex

from ._arguments import parameters_of, shape_of
from ._command import encode, run_params


@dataclass(frozen=True)
class Field:
    """A parameter or a member. Its offset counts from the start of its parent."""

    name: str | None
    type: str | None
    offset: int
    size: int
    fields: tuple[Field, ...]
    """Of a struct or a union; of an array, those of its first element."""


def _fields_of(entries: list[dict[str, Any]]) -> tuple[Field, ...]:
    fields = []
    for entry in entries:
        inner = entry
        while "element" in inner:
            inner = inner["element"]
        members = _fields_of(inner.get("fields", []))
        fields.append(
            Field(entry.get("name"), entry.get("type"), entry["offset"], entry["size"], members)
        )
    return tuple(fields)


class Layout:
    """What `params` returns, and a Failure has. It prints as a tree, with advice."""

    def __init__(self, kernel: Mapping[str, Any], description: bytes | None = None) -> None:
        self._kernel = kernel
        self._description = description

    @property
    def name(self) -> str:
        return str(self._kernel["name"])

    @property
    def size(self) -> int:
        """The bytes that it takes, with the holes between parameters."""
        return int(self._kernel["size"])

    @property
    def limit(self) -> int:
        return int(self._kernel["limit"])

    @property
    def fits(self) -> bool:
        return not self._kernel["over"]

    @cached_property
    def params(self) -> tuple[Field, ...]:
        """In order. A type is its own single parameter."""
        return _fields_of(self._kernel.get("params", [self._kernel]))

    def tree(
        self,
        *,
        depth: int | None = None,
        min_size: int | None = None,
        sort: Literal["size", "offset"] | None = None,
        full_names: bool = False,
    ) -> str:
        """The text of `culens params`, with the options of the same names."""
        named = {"--depth": depth, "--min-size": min_size, "--sort": sort}
        words = [f"{option}={value}" for option, value in named.items() if value is not None]
        description = self._description or encode({"schema": 1, "kernels": [self._kernel]})
        return run_params(description, words + ["--full-names"] * full_names).rstrip()

    def __repr__(self) -> str:
        return self.tree()


def _target(arch: object, ptx: object, limit: SupportsIndex | None) -> dict[str, object]:
    """In JSON's own types, which NumPy's numbers are not."""
    names = {key: str(x) for key, x in {"arch": arch, "ptx": ptx}.items() if x is not None}
    return {**names} if limit is None else {**names, "limit": operator.index(limit)}


def params(
    subject: object,
    *,
    name: str | None = None,
    arch: str | SupportsIndex | None = None,
    ptx: str | float | None = None,
    limit: SupportsIndex | None = None,
) -> Layout:
    """The layout of a kernel's arguments, or of one type. Nothing is compiled or launched.

    `subject` is a tuple or list of arguments, a mapping from their names to them, or one type or
    value of NumPy or ctypes. `arch` ("sm_60" or 60), `ptx` ("8.0") and `limit` (bytes) say what
    it is to fit.
    """
    target = _target(arch, ptx, limit)
    if isinstance(subject, (tuple, list, Mapping)):
        kernel = {"name": name or "kernel", "params": parameters_of(subject)}
        description = encode({"schema": 1, "kernels": [kernel | target]})
    else:
        shape = shape_of(subject, "the subject")
        entry = shape.placed(name=name or shape.name, **target)
        description = encode({"schema": 1, "types": [entry.members]})
    answer = json.loads(run_params(description, ["--json"]))
    (described,) = answer["kernels"] or answer["types"]
    return Layout(described, description)
