"""Parses a library's headers with clang, apart from the machine's own headers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit, Type

from .overlay import Overlay, OverlayError

FIXED_WIDTH = """
#pragma once
typedef __SIZE_TYPE__ size_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
"""
SYSTEM_HEADERS = {"stdint.h": FIXED_WIDTH, "stdlib.h": "#include <stdint.h>"}
VIRTUAL = "/virtual"


@dataclass
class Headers:
    functions: dict[str, Cursor] = field(default_factory=dict)
    typedefs: dict[str, Type] = field(default_factory=dict)
    macros: dict[str, int] = field(default_factory=dict)

    def constants(self, enum: str) -> dict[str, int]:
        if enum not in self.typedefs:
            raise OverlayError(f"the headers have no enum {enum}")
        return enum_constants(self.typedefs[enum])


def enum_constants(enum: Type) -> dict[str, int]:
    children = enum.get_canonical().get_declaration().get_children()
    return {c.spelling: c.enum_value for c in children if c.kind == CursorKind.ENUM_CONSTANT_DECL}


def parse(overlay: Overlay, include: Path) -> Headers:
    library = overlay.library
    virtual = SYSTEM_HEADERS | overlay.sections.get("foreign_headers", {})
    virtual["main.c"] = "".join(f"#include <{name}>\n" for name in library["headers"])
    unit = Index.create().parse(
        f"{VIRTUAL}/main.c",
        ["--target=x86_64-linux-gnu", "-nostdinc", f"-I{VIRTUAL}", f"-I{include}"]
        + [f"-D{name}" for name in library["defines"]],
        [(f"{VIRTUAL}/{name}", text) for name, text in virtual.items()],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    for diagnostic in unit.diagnostics:
        if diagnostic.severity >= Diagnostic.Error:
            raise OverlayError(f"cannot parse the headers: {diagnostic}")

    headers = Headers()
    public = re.compile(library["prefix"] + "[A-Z]")
    for cursor in unit.cursor.get_children():
        if cursor.kind == CursorKind.FUNCTION_DECL and public.match(cursor.spelling):
            headers.functions[cursor.spelling] = cursor
        elif cursor.kind == CursorKind.TYPEDEF_DECL:
            headers.typedefs[cursor.spelling] = cursor.type
        elif cursor.kind == CursorKind.MACRO_DEFINITION and cursor.location.file:
            body = [token.spelling for token in cursor.get_tokens()][1:]
            if len(body) == 1 and re.fullmatch(r"0x[0-9a-fA-F]+|0|[1-9][0-9]*", body[0]):
                headers.macros[cursor.spelling] = int(body[0], 0)
    return headers
