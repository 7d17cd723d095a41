"""Seeded random C++ structs, and where the compiler itself says that their fields lie."""

import json
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness import culens, run

PRELUDE = """
enum Plain { plain_value };
enum class Small : unsigned char { value };
struct Other { int member; void method(); };
typedef short Row[3];
typedef int (*Function)(int);
typedef int Other::*Member;
typedef void (Other::*Method)();
"""
HOST_PRELUDE = "typedef float Vector __attribute__((vector_size(16)));\n"
SCALARS = "bool,char,short,int,long,float,double,char *,Plain,Small,Row,Function,Member,Method"
HOST_SCALARS = ",long double,__int128,_Complex float,Vector,decltype(nullptr)"
BIT_TYPES = {"unsigned char": 8, "short": 16, "unsigned": 32, "long": 64}
PROBE = """
#include <cstdio>
#include <cstring>
#define BYTES(x, path) \\
    printf(#x "." #path " %ld %zu\\n", 8 * ((char *)&x.path - (char *)&x), 8 * sizeof x.path);
#define BITS(x, path) { \\
    unsigned char before[sizeof x], *after = (unsigned char *)&x; \\
    size_t first = 0, count = 0; \\
    x.path = 0; memcpy(before, after, sizeof x); x.path = ~x.path; \\
    for (size_t i = 8 * sizeof x; i--;) \\
        if ((before[i / 8] ^ after[i / 8]) >> i % 8 & 1) first = i, count++; \\
    printf(#x "." #path " %zu %zu\\n", first, count); }
"""


@dataclass
class Record:
    name: str
    paths: dict = field(default_factory=dict)  # To whether it is a bitfield.
    ancestors: set = field(default_factory=set)
    is_plain: bool = True  # It may be in a union, or packed.
    is_union: bool = False
    hides_alignment: bool = False


class Records:
    """`code` defines R0, R1 and so on. With `host`, they have what a kernel cannot take."""

    def __init__(self, seed, count, host):
        self.random, self.host = random.Random(seed), host
        self.scalars = (SCALARS + HOST_SCALARS * host).split(",")
        self.all, self.fields, self.code = [], 0, PRELUDE + HOST_PRELUDE * host
        for n in range(count):
            self.add(Record(f"R{n}"))

    def chance(self, probability):
        return self.random.random() < probability

    def member(self, record, plain_only, depth=0):
        self.fields += 1
        name, pick = f"m{self.fields}", self.random.choice
        if self.chance(0.2):
            kind, width = pick(list(BIT_TYPES.items()))
            record.paths[name] = True
            return f"{kind} {name} : {self.random.randint(1, width)};"
        if depth < 2 and self.chance(0.1):
            inner = " ".join(self.member(record, True, depth + 1) for _ in range(pick([1, 2, 3])))
            return f"{pick(['struct', 'union'])} {{ {inner} }};"
        bounds = [self.random.randint(1, 3) for _ in range(pick([0, 0, 0, 1, 2, 3]))]
        last = name + "".join(f"[{n - 1}]" for n in bounds)
        record.paths |= {name: False, last: False}
        parts = [x for x in self.all if len(x.paths) < 25 and (x.is_plain or not plain_only)]
        kind = pick(self.scalars)
        if parts and self.chance(0.3):
            part = pick(parts)
            kind = part.name
            record.paths |= {f"{last}.{path}": bits for path, bits in part.paths.items()}
            record.is_plain &= part.is_plain
            record.hides_alignment |= part.hides_alignment
        aligned = " __attribute__((aligned(32)))" * self.chance(0.03)
        return f"{kind} {name}{''.join(f'[{n}]' for n in bounds)}{aligned};"

    def bases(self, record):
        for base in self.random.sample(self.all, min(len(self.all), 3)):
            family = base.ancestors | {base.name}
            if base.is_union or len(base.paths) > 25 or family & record.ancestors:
                continue
            record.ancestors |= family
            record.paths |= base.paths
            record.is_plain = False
            record.hides_alignment |= base.hides_alignment
            # A virtual base's place follows from its alignment, which packing may hide.
            virtual = self.host and not base.hides_alignment and self.chance(0.3)
            yield "virtual " * virtual + base.name

    def add(self, record):
        record.is_union = self.chance(0.12)
        pack = self.chance(0.15) and self.random.choice([1, 2, 4])
        plain = record.is_union or pack
        bases = ", ".join(self.bases(record)) if not plain and self.chance(0.4) else ""
        body = [self.member(record, plain) for _ in range(self.random.randint(0, 6))]
        extras = ["static double shared;", f"{record.name}() {{}}", "virtual void f() {}"]
        if not plain and self.chance(0.3):
            body.append(self.random.choice(extras if self.host else extras[:2]))
            record.is_plain = False
        record.hides_alignment |= bool(pack)
        aligned = " __attribute__((aligned(64)))" * self.chance(0.05)
        text = f"{'union' if record.is_union else 'struct'}{aligned} {record.name}"
        text += f"{' : ' * bool(bases)}{bases} {{ {' '.join(body)} }};\n"
        self.code += f"#pragma pack(push, {pack})\n{text}#pragma pack(pop)\n" if pack else text
        self.all.append(record)

    def truth(self, compiler):
        """From "x3.m7[1].m2" to its first bit and its bits; from "x3" to its size and alignment."""
        lines = []
        for n, record in enumerate(self.all):
            lines.append(f"static {record.name} x{n};")
            lines.append(f'printf("x{n} %zu %zu\\n", sizeof x{n}, alignof({record.name}));')
            lines += [f"{'BITS' if b else 'BYTES'}(x{n}, {p})" for p, b in record.paths.items()]
        Path("probe.cpp").write_text(PROBE + self.code + "int main() {" + "\n".join(lines) + "}")
        run(compiler, "-w", "probe.cpp", "-o", "probe")
        rows = map(str.split, run("./probe").stdout.splitlines())
        return {path: (int(a), int(b)) for path, a, b in rows}

    def check(self, truth, described, alignments=True):
        """`described` has the JSON of each record, in order."""
        for n, (record, node) in enumerate(zip(self.all, described, strict=True)):
            found = dict(places(node | {"offset": 0}, f"x{n}", 0))
            wanted = {path: truth[path] for path in (f"x{n}.{p}" for p in record.paths)}
            assert {path: found.get(path) for path in wanted} == wanted, record.name
            assert {x for x in found if re.fullmatch(r"x\d+(\.(m\d+|shared))*", x)} <= truth.keys()
            assert node["size"] == truth[f"x{n}"][0], record.name
            if alignments and not record.hides_alignment:
                assert node["align"] == truth[f"x{n}"][1], record.name


def places(node, path, start):
    """Every path that C++ could write into it, with the last element for an array."""
    start += 8 * node["offset"] + node.get("bit_offset", 0)
    yield path, (start, node.get("bit_size", 8 * node["size"]))
    if "element" in node:
        last, element = node["count"] - 1, node["element"]
        yield from places(element, f"{path}[{last}]", start + 8 * last * element["size"])
    for part in node.get("fields", []):
        inner = list(places(part, f"{path}.{part['name']}" if part["name"] else path, start))
        yield from inner if part["name"] else inner[1:]


def described(*words, **options):
    done = culens("params", "--json", *words, status=None, **options)
    assert done.returncode in (0, 1), done.stderr
    found = json.loads(done.stdout)
    assert done.returncode == bool(found["over"])
    return found


def outline(node):
    """Each field as "name: type @offset+size"."""
    parts = node["params"] if "params" in node else node["fields"]
    return [f"{x['name'] or ''}: {x['type']} @{x['offset']}+{x['size']}" for x in parts]
