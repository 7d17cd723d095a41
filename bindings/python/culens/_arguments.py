"""What a launch passes for a Python value, as CuPy's RawKernel does."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from ._from_ctypes import ctypes_shape
from ._from_numpy import numpy_shape
from ._shapes import Shape, array, check_depth, check_nodes, pointer, scalar

NUMBERS = {
    bool: scalar("bool", "bool", 1, 1),
    int: scalar("int64", "signed", 8, 8),
    float: scalar("float64", "real", 8, 8),
    complex: scalar("complex128", "opaque", 16, 16),
}
DEVICE_ARRAY_MARKS = ("__cuda_array_interface__", "data_ptr")


def _is_device_array(value: object) -> bool:
    """Without reading the attribute, which may raise or wait for the device."""
    return any(inspect.getattr_static(value, name, None) is not None for name in DEVICE_ARRAY_MARKS)


def shape_of(value: object, label: str) -> Shape:
    # NumPy's float64 is a float too, and a structure may have a field named data_ptr.
    if shape := numpy_shape(value) or ctypes_shape(value):
        return shape
    cls = value if isinstance(value, type) else type(value)
    for number, shape in NUMBERS.items():
        if issubclass(cls, number):
            return shape
    if value is None or _is_device_array(value):
        return pointer("None" if value is None else cls.__name__)
    if isinstance(value, (bytes, bytearray)):
        return array(scalar("uint8", "unsigned", 1, 1), [len(value)])
    raise TypeError(
        f"{label} has the type {cls.__name__}, which a kernel cannot take: give a number, "
        "a device array, or a type or value of NumPy or ctypes"
    )


def _labelled(values: Any, prefix: str) -> Iterator[tuple[str, object]]:
    if hasattr(values, "_asdict"):
        values = values._asdict()
    if isinstance(values, Mapping):
        return ((f"{prefix}.{name}" if prefix else str(name), x) for name, x in values.items())
    return ((f"{prefix}[{i}]", x) for i, x in enumerate(values))


def _walk(arguments: object, prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    check_depth(f"argument {prefix}", depth)
    for label, value in _labelled(arguments, prefix):
        yield label, value
        if isinstance(value, tuple):
            yield from _walk(value, label, depth + 1)


def parameters_of(arguments: object) -> list[dict[str, Any]]:
    """A tuple among the arguments is spread into parameters, as Numba does."""
    parameters, nodes = [], 0
    for label, value in _walk(arguments, "", 0):
        nodes += 1
        if not isinstance(value, tuple):
            shape = shape_of(value, f"argument {label}")
            parameters.append(shape.placed(name=label).members)
            nodes += shape.nodes
        check_nodes("the list of arguments", nodes)
    return parameters
