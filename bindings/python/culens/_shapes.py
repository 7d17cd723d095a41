"""Types, in the terms of `culens params --layout`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._command import Error

MAX_DEPTH = 200
MAX_FIELDS = 200_000
POINTER_SIZE = 8


class Shape(NamedTuple):
    """A field's members in JSON, but for its name and place. Fields of one type share them."""

    members: dict[str, Any]
    nodes: int = 0

    @property
    def name(self) -> str:
        return str(self.members["type"])

    @property
    def size(self) -> int:
        return int(self.members["size"])

    @property
    def align(self) -> int:
        return int(self.members["align"])

    def placed(self, **members: object) -> Shape:
        return Shape(self.members | members, self.nodes)


def check_depth(name: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Error(f"{name:.200} lies past the limit of {MAX_DEPTH} levels of nesting")


def check_nodes(name: str, nodes: int) -> None:
    if nodes > MAX_FIELDS:
        raise Error(f"{name:.200} unfolds to more than the limit of {MAX_FIELDS} fields")


def scalar(name: str, kind: str, size: int, align: int) -> Shape:
    return Shape({"type": name, "kind": kind, "size": size, "align": max(align, 1)})


def pointer(name: str) -> Shape:
    return scalar(name, "pointer", POINTER_SIZE, POINTER_SIZE)


def array(element: Shape, extents: Sequence[int]) -> Shape:
    """Named as in C: float32[2][3] has two elements of float32[3]."""
    base, bracket, inner = element.name.partition("[")
    for i in reversed(range(len(extents))):
        name = base + "".join(f"[{extent}]" for extent in extents[i:]) + bracket + inner
        whole = scalar(name, "array", extents[i] * element.size, element.align)
        members = whole.members | {"count": extents[i], "element": element.members}
        element = Shape(members, element.nodes + 1)
    return element


def record(name: str, kind: str, size: int, align: int, fields: Sequence[Shape]) -> Shape:
    nodes = sum(field.nodes + 1 for field in fields)
    check_nodes(name, nodes)
    whole = scalar(name, kind, size, align)
    return Shape(whole.members | {"fields": [field.members for field in fields]}, nodes)


def natural_alignment(size: int, fields: Sequence[Shape]) -> int:
    """That of the C struct with these offsets: its strictest field's, unless it must be packed."""
    align = max((field.align for field in fields), default=1)
    for field in fields:
        if field.members["offset"] % field.align:
            align = math.gcd(align, field.members["offset"])
    return math.gcd(align, size)
