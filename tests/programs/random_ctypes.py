"""Compares culens.params() with ctypes on random types, and prints how much it compared."""

import collections
import ctypes
import random

import culens

INTEGERS = [ctypes.c_int8, ctypes.c_uint16, ctypes.c_int32, ctypes.c_uint64]
OTHERS = [ctypes.c_bool, ctypes.c_float, ctypes.c_longdouble, ctypes.c_wchar, ctypes.c_char_p]
POINTERS = [ctypes.c_void_p, ctypes.POINTER(ctypes.c_int), ctypes.CFUNCTYPE(None)]
rng = random.Random(5)
compared = collections.Counter()


def record(base, fields):
    packing = {"_pack_": rng.choice([1, 2, 4]), "_layout_": "ms"} if rng.random() < 0.3 else {}
    named = [(f"f{rng.getrandbits(40)}", *field) for field in fields]
    return type(base)("Random", (base,), packing | {"_fields_": named})


def random_type(depth):
    choice = rng.random()
    if depth == 0 or choice < 0.2:
        return rng.choice(INTEGERS + OTHERS + POINTERS)
    if choice < 0.35:
        return random_type(depth - 1) * rng.randint(0, 4)
    if choice < 0.5:
        unit = rng.choice(INTEGERS)
        bits = [(unit, rng.randint(1, 8 * ctypes.sizeof(unit))) for _ in range(rng.randint(1, 6))]
        return record(rng.choice([ctypes.Structure, ctypes.BigEndianStructure]), bits)
    base = ctypes.Union if choice < 0.6 else ctypes.Structure
    if choice > 0.85:
        base = record(base, [(random_type(depth - 1),)])
    return record(base, [(random_type(depth - 1),) for _ in range(rng.randint(1, 6))])


def bytes_touched(cls, name):
    value = cls()
    setattr(value, name, -1)
    touched = [i for i, byte in enumerate(bytes(value)) if byte]
    return touched[0], len(touched)


def compare(cls, described):
    assert described.size == ctypes.sizeof(cls)
    while issubclass(cls, ctypes.Array):
        cls = cls._type_
    declared = [x for owner in reversed(cls.__mro__) for x in vars(owner).get("_fields_", ())]
    assert [x.name for x in described.fields] == [x[0] for x in declared]
    for field, (name, inner, *width) in zip(described.fields, declared):  # noqa: B905 (Python 3.9)
        compared["bitfields" if width else "fields"] += 1
        if width:
            assert (field.offset, field.size) == bytes_touched(cls, name)
        else:
            assert field.offset == getattr(cls, name).offset
            compare(inner, field)


types = [random_type(4) for _ in range(200)]
for i, described in enumerate(culens.params(types).params):
    compare(types[i], described)
print(compared["fields"], compared["bitfields"])
