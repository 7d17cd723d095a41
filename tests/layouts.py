"""Layouts for `culens params`, and C's rules for them written a second time, plainly."""

import json
import re
from dataclasses import dataclass

from harness import culens

POINTER = {"type": "void *", "size": 8, "align": 8, "kind": "pointer"}


def up(value, step):
    return -(-value // step) * step


def scalar(name, size, **more):
    return {"name": name, "type": f"int{8 * size}", "size": size, "align": size} | more


def array(name, count, element=None):
    element = element or {"type": "double", "size": 8, "align": 8, "kind": "real"}
    return {
        "name": name,
        "type": f"{element['type']}[{count}]",
        "size": count * element["size"],
        "align": element["align"],
        "count": count,
        "element": element,
    }


def place(fields, union=False):
    """The fields with their offsets, and where the last ends."""
    placed, end = [], 0
    for field in fields:
        unit, bits = 8 * field["align"], field.get("bit_size")
        start = 0 if union else end
        if not bits or start % unit + bits > unit:
            start = up(start, unit)
        placed.append(field | {"offset": start // 8} | ({"bit_offset": start % 8} if bits else {}))
        end = max(end, start + (bits or 8 * field["size"]))
    return placed, up(end, 8) // 8


def struct(name, type_name, *fields, kind="struct", alignas=1, pack=None):
    """`pack` is that of #pragma pack."""
    packed = [field | {"align": min(field["align"], pack or field["align"])} for field in fields]
    placed, end = place(packed, kind == "union")
    placed = [at | {"align": field["align"]} for at, field in zip(placed, fields, strict=True)]
    align = max([alignas] + [field["align"] for field in packed])
    shape = {"size": up(end, align), "align": align, "alignas": alignas, "fields": placed}
    return {"name": name, "type": type_name, "kind": kind, "pack": pack} | shape


def rebuilt(field, fields):
    """The same struct, with other members."""
    shape = struct(
        field["name"], field["type"], *fields, alignas=field["alignas"], pack=field["pack"]
    )
    return field | shape


def kernel(name, *params, **more):
    return {"name": name, "params": place(params)[0]} | more


def random_field(rng, name, depth, bitfields, quirks):
    choice = rng.random()
    if depth == 0 or choice < 0.3:
        return scalar(name, rng.choice([1, 1, 2, 4, 8, 16]))
    if choice < 0.55:
        element = random_field(rng, None, rng.choice([0, 0, depth - 1]), bitfields, quirks)
        return array(name, rng.choice([1, 2, 3, 5, 9, 13, 40]), element)
    prefix = rng.choice(["f", "f", "f", "_M_f", "__f"]) if quirks else "f"
    names = [f"{prefix}{depth}{i}" for i in range(rng.randint(1, 4))]
    fields = [random_field(rng, name, depth - 1, bitfields, quirks) for name in names]
    if choice < 0.63:
        return struct(name, f"U{rng.getrandbits(30)}", *fields, kind="union")
    # Only packing that lowers the alignment leaves a trace in a layout.
    if (
        quirks
        and choice < 0.8
        and (pack := rng.choice([1, 1, 2, 4])) < max(f["align"] for f in fields)
    ):
        return struct(name, f"P{rng.getrandbits(30)}", *fields, pack=pack)
    for i in range(rng.randint(0, 3) if bitfields else 0):
        bitfield = scalar(f"b{i}", rng.choice([2, 4, 8]), bit_size=rng.randint(1, 15))
        fields.insert(rng.randint(0, len(fields)), bitfield)
    alignas = 2 * max(field["align"] for field in fields) if rng.random() < 0.05 else 1
    return struct(name, f"S{rng.getrandbits(30)}", *fields, alignas=alignas)


def random_kernel(rng, name, bitfields=False, quirks=False):
    """Its limit is somewhere below its size. Quirks are packed structs and reserved names."""
    params = [random_field(rng, f"p{i}", 3, bitfields, quirks) for i in range(rng.randint(1, 5))]
    size = place(params)[1]
    limit = size - rng.choice([1, rng.randint(1, size), rng.randint(1, size)])
    return kernel(name, *params, limit=max(limit, 1))


def show(*kernels, options=(), key="kernels", **more):
    text = json.dumps({"schema": 1, key: kernels})
    return culens("params", "--layout", "-", *options, input=text, **{"status": None} | more)


def judged(*kernels, options=()):
    """What --json says of each, by name."""
    done = show(*kernels, options=["--json", *options])
    assert done.returncode in (0, 1), done.stderr
    return {found["name"]: found for found in json.loads(done.stdout)["kernels"]}


@dataclass
class Row:
    offset: str
    copies: int
    bits: int
    depth: int
    name: str
    type: str


def number(text):
    return int(text.replace(",", ""))


def trees(text):
    """The rows of each tree."""
    found = []
    for heading, lines in re.findall(
        r"^( +(?:offset +)?size +share  name.*)\n((?:.+\n)*)", text, re.M
    ):
        start, rows = heading.index("name"), []
        for line in lines.splitlines():
            if line.startswith("  The smallest"):
                continue
            numbers = r" +(?:([\d,:]+)  +)?(?:([\d,]+) x )?([\d,]+)( bits?)? +[\d.]+%  "
            offset, copies, size, in_bits = re.fullmatch(numbers, line[:start]).groups()
            indent, name, type_name = re.fullmatch(r"( *)(.+?)(?:  +(.*))?", line[start:]).groups()
            bits = number(size) * (1 if in_bits else 8)
            rows.append(
                Row(offset, number(copies or "1"), bits, len(indent) // 2, name, type_name or "")
            )
        found.append(rows)
    return found
