"""NumPy's dtypes. NumPy is never imported: a caller who has a dtype has done that."""

from __future__ import annotations

import sys
from typing import Any

from ._shapes import Shape, array, check_depth, natural_alignment, record, scalar

KINDS = {"b": "bool", "i": "signed", "u": "unsigned", "f": "real", "m": "signed", "M": "signed"}


def numpy_shape(subject: object) -> Shape | None:
    """Of a dtype, a scalar type, a scalar, a record or an array; else None."""
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    if isinstance(subject, numpy.ndarray):
        return array(_shape(subject.dtype, {}, 0), subject.shape if subject.size != 1 else ())
    if isinstance(subject, numpy.generic):
        return _shape(subject.dtype, {}, 0)
    is_scalar_type = isinstance(subject, type) and issubclass(subject, numpy.generic)
    if is_scalar_type or isinstance(subject, numpy.dtype):
        return _shape(numpy.dtype(subject), {}, 0)
    return None


def _shape(dtype: Any, known: dict[int, Shape], depth: int) -> Shape:
    # By identity, since hashing a dtype walks all of it. The outermost keeps the others alive.
    if id(dtype) not in known:
        check_depth("a dtype", depth)
        known[id(dtype)] = _new_shape(dtype, known, depth)
    return known[id(dtype)]


def _new_shape(dtype: Any, known: dict[int, Shape], depth: int) -> Shape:
    if dtype.subdtype:
        return array(_shape(dtype.subdtype[0], known, depth + 1), dtype.subdtype[1])
    if dtype.names is None:
        return _scalar_shape(dtype)
    fields = []
    for name in dtype.names:
        field, offset, *_ = dtype.fields[name]
        fields.append(_shape(field, known, depth + 1).placed(name=name, offset=offset))
    # NumPy gives an alignment of 1 to any dtype that was not made with align=True.
    align = natural_alignment(dtype.itemsize, fields)
    return record("struct", "struct", dtype.itemsize, align, fields)


def _scalar_shape(dtype: Any) -> Shape:
    if dtype.hasobject:
        raise TypeError(f"the dtype {dtype} holds Python objects, which a kernel cannot take")
    # CUDA's complex types are aligned to their whole size, and NumPy's to half of it.
    align = min(dtype.itemsize, 16) if dtype.kind == "c" else dtype.alignment
    name = dtype.str.lstrip("<|") if dtype.kind in "SUV" else dtype.name
    return scalar(name, KINDS.get(dtype.kind, "opaque"), dtype.itemsize, align)
