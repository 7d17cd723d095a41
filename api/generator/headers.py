"""Parses a library's headers with clang, apart from the machine's own headers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, StorageClass, TranslationUnit, Type

from .overlay import Overlay, OverlayError

FIXED_WIDTH = """
#pragma once
typedef __SIZE_TYPE__ size_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
"""
# What the libraries use of the CUDA runtime, whose own headers need a compiler's.
RUNTIME_TYPES = """
#pragma once
#include <library_types.h>
#include <stdint.h>
typedef struct CUstream_st *cudaStream_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct { float x, y; } cuComplex;
typedef struct { double x, y; } cuDoubleComplex;
typedef struct { unsigned short x; } __half, __nv_bfloat16;
"""
SYSTEM_HEADERS = {
    "stdint.h": FIXED_WIDTH,
    "stdio.h": "typedef void FILE;",
    "cuda_runtime.h": RUNTIME_TYPES,
    **dict.fromkeys(["stdlib.h", "stddef.h", "limits.h"], "#include <stdint.h>"),
    **dict.fromkeys(
        ["cuda_runtime_api.h", "driver_types.h", "cuComplex.h", "cuda_fp16.h", "cuda_bf16.h"],
        "#include <cuda_runtime.h>",
    ),
}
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


def _declarations(scope: Cursor) -> Iterator[Cursor]:
    for cursor in scope.get_children():
        yield from _declarations(cursor) if cursor.kind == CursorKind.LINKAGE_SPEC else [cursor]


def _parse(overlay: Overlay, folders: list[Path]) -> Headers:
    library = overlay.library
    virtual = {
        name: text for name, text in SYSTEM_HEADERS.items() if name not in library["headers"]
    }
    virtual |= overlay.sections.get("foreign_headers", {})
    virtual["main.c"] = "".join(f"#include <{name}>\n" for name in library["headers"])
    unit = Index.create().parse(
        f"{VIRTUAL}/main.c",
        ["--target=x86_64-linux-gnu", "-nostdinc", f"-I{VIRTUAL}"]
        + ["-x", library.get("language", "c")]
        + [f"-I{folder}" for folder in folders]
        + [f"-D{name}" for name in library["defines"]],
        [(f"{VIRTUAL}/{name}", text) for name, text in virtual.items()],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    for diagnostic in unit.diagnostics:
        if diagnostic.severity >= Diagnostic.Error:
            raise OverlayError(f"cannot parse the headers: {diagnostic}")

    headers = Headers()
    public = re.compile(library["prefix"] + "[A-Z]")
    for cursor in _declarations(unit.cursor):
        if cursor.kind == CursorKind.FUNCTION_DECL and public.match(cursor.spelling):
            if cursor.storage_class != StorageClass.STATIC:
                headers.functions[cursor.spelling] = cursor
        elif cursor.kind == CursorKind.TYPEDEF_DECL:
            headers.typedefs[cursor.spelling] = cursor.type
        elif cursor.kind == CursorKind.MACRO_DEFINITION and cursor.location.file:
            body = [token.spelling for token in cursor.get_tokens()][1:]
            if len(body) == 1 and re.fullmatch(r"0x[0-9a-fA-F]+|0|[1-9][0-9]*", body[0]):
                headers.macros[cursor.spelling] = int(body[0], 0)
    return headers


def parse_versions(overlay: Overlay, include: Path, packages: Path) -> list[Headers]:
    """The headers of each major version, newest first."""
    folders = [packages / name for name in overlay.library.get("packages", [])]
    if missing := [folder.name for folder in folders if not folder.is_dir()]:
        raise OverlayError(f"the headers of {missing[0]} are missing: run `make headers`")
    return [_parse(overlay, [folder, include]) for folder in folders or [include]]
