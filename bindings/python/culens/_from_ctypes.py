"""The types of ctypes."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

from ._command import Error
from ._shapes import Shape, array, check_depth, pointer, record, scalar

RECORDS = (ctypes.Structure, ctypes.Union)
POINTERS = (ctypes._Pointer, ctypes._CFuncPtr)  # type: ignore[attr-defined]
TYPES = (*RECORDS, *POINTERS, ctypes.Array, ctypes._SimpleCData)
BY_REFERENCE = type(ctypes.byref(ctypes.c_int()))
CODES = {"signed": "cbhilq", "unsigned": "BHILQu", "real": "fdg", "bool": "?", "pointer": "PzZO"}


def ctypes_shape(subject: object) -> Shape | None:
    """Of a type of ctypes or an instance of one; else None."""
    if isinstance(subject, BY_REFERENCE):
        return pointer("c_void_p")
    cls = subject if isinstance(subject, type) else type(subject)
    return _shape(cls, {}, 0) if issubclass(cls, TYPES) else None


def _shape(cls: Any, known: dict[type, Shape], depth: int) -> Shape:
    if cls not in known:
        check_depth(cls.__name__, depth)
        known[cls] = _new_shape(cls, known, depth)
    return known[cls]


def _new_shape(cls: Any, known: dict[type, Shape], depth: int) -> Shape:
    size, align = ctypes.sizeof(cls), ctypes.alignment(cls)
    if issubclass(cls, POINTERS):
        return pointer(cls.__name__)
    if issubclass(cls, ctypes.Array):
        return array(_shape(cls._type_, known, depth + 1), [cls._length_])
    if not issubclass(cls, RECORDS):
        kind = next((kind for kind, codes in CODES.items() if cls._type_ in codes), "opaque")
        return scalar(cls.__name__, kind, size, align)
    fields = []
    for owner in reversed(cls.__mro__):
        if issubclass(owner, RECORDS) and "_fields_" in vars(owner):
            for (name, field, *width), descriptor in zip(owner._fields_, _descriptors(owner)):
                place = _bits(cls, field, descriptor) if width else {"offset": descriptor.offset}
                fields.append(_shape(field, known, depth + 1).placed(name=name, **place))
    kind = "union" if issubclass(cls, ctypes.Union) else "struct"
    return record(cls.__name__, kind, size, align, fields)


def _descriptors(owner: Any) -> list[Any]:
    """A name used twice, as for padding, hides a descriptor. A twin class shows them all."""
    names = [name for name, *_ in owner._fields_]
    found = [vars(owner).get(name) for name in names]
    if len(set(names)) == len(names) and all(hasattr(x, "offset") for x in found):
        return found
    fields = [(f"field {i}", *rest) for i, (_, *rest) in enumerate(owner._fields_)]
    settings = {k: v for k, v in vars(owner).items() if k in ("_pack_", "_align_", "_layout_")}
    twin = type(owner)(owner.__name__, owner.__bases__, settings | {"_fields_": fields})
    return [vars(twin)[name] for name, *_ in fields]


def _bits(owner: type, field: Any, descriptor: Any) -> dict[str, int]:
    if sys.version_info >= (3, 14):
        width, low = descriptor.bit_size, descriptor.bit_offset
    else:
        width, low = divmod(descriptor.size, 1 << 16)
    # ctypes counts from the least significant bit, which a big-endian integer has last.
    if hasattr(owner, "_swappedbytes_"):
        low = 8 * ctypes.sizeof(field) - low - width
    first = 8 * descriptor.offset + low
    if not 0 <= first <= 8 * ctypes.sizeof(owner) - width:
        raise Error(
            f"ctypes puts a bitfield of {owner.__name__} outside it, so its layout is not that of "
            "C. It has such bugs with bitfields in unions, and with packed ones of mixed types"
        )
    return {"offset": first // 8, "bit_offset": first % 8, "bit_size": width}
