"""What culens and cuobjdump each say of a file's kernels, in one form, and fatbins made by hand."""

import json
import re
import struct
import subprocess
from collections import Counter
from typing import NamedTuple

import pytest
from harness import FIXTURES, culens

from bench import machine

BUILT = FIXTURES / "params"
CONTAINER_START = bytes.fromhex("50ed55ba01001000")
PTX, CUBIN, LTO = 1, 2, 8
LZ4, ZSTD, OBFUSCATED = 0x2000, 0x8000, 0x10000
# A function with the mark of an entry: its section, and its name.
KERNEL_SYMBOL = re.compile(r" *\w+ +\w+ +\w+ +(?:0x)?[12]?2 +(?:0x)?10 +(\w+) +(\S+)")


class Kernel(NamedTuple):
    arch: str
    symbol: str
    size: int
    params: tuple  # Of (offset, size).


def kernels_in(output):
    kernels = json.loads(output)["kernels"] if output else []
    places = [tuple((p["offset"], p["size"]) for p in x["params"]) for x in kernels]
    return Counter(
        Kernel(x["arch"], x["symbol"], x["size"], params)
        for x, params in zip(kernels, places, strict=True)
    )


def kernels_of(*words, **options):
    return kernels_in(culens("params", "--json", *words, **options).stdout)


def cubins_only(kernels):
    return Counter({x: n for x, n in kernels.items() if x.arch.startswith("sm_")})


def _parse(lines):
    """Yields the kernels of each cubin at its end. Only its symbols tell which are kernels."""
    arch, symbols, records, attribute = None, {}, {}, None
    for line in [*lines, "arch = none"]:
        if line.startswith("arch = "):
            for symbol in symbols:
                total, params = records[symbol]
                assert sorted(params) == list(range(len(params)))
                yield Kernel(arch, symbol, sum(total), tuple(params[n] for n in sorted(params)))
            arch, symbols, records = line.split()[2], {}, {}
        elif line.startswith(".nv.info."):
            total, params = records[line.removeprefix(".nv.info.").strip()] = [], {}
        elif line.startswith(".nv.merc"):
            total, params = [], {}
        elif "EIATTR_CBANK_PARAM_SIZE" in line:
            attribute = total
        elif attribute is not None and line.startswith("\tValue:"):
            attribute.append(int(line.split()[1], 16))
            attribute = None
        elif found := re.search(r"Ordinal : (\w+)\s+Offset\s+: (\w+)\s+Size\s+: (\w+)", line):
            ordinal, offset, size = (int(x, 16) for x in found.groups())
            params[ordinal] = offset, size
        elif (found := KERNEL_SYMBOL.match(line)) and int(found[1], 16):
            symbols[found[2]] = True


def cuobjdump_kernels(path):
    """From `cuobjdump -elf`, on anything that holds fatbins. It prints gigabytes for a library."""
    program = machine.cuobjdump() or pytest.skip("no cuobjdump: run scripts/install-cuobjdump")
    wanted = r"^arch = |^\.nv\.(info|merc)|_PARAM_SIZE|^.Value:.(0x[0-9a-f]+$|Index)| (0x)?10 "
    dump = subprocess.Popen(
        [program, "-elf", path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    grep = ["env", "LC_ALL=C", "grep", "-aE", wanted]
    with dump, subprocess.Popen(grep, stdin=dump.stdout, stdout=subprocess.PIPE, text=True) as kept:
        kernels = Counter(_parse(kept.stdout))
    assert dump.returncode == 0
    return kernels


def entry(kind, payload, *, sm=80, flags=0, size=0, version=(8, 0)):
    """`size` is what a packed payload is said to unpack to."""
    padded = payload + bytes(-len(payload) % 8)
    sizes = len(padded), len(payload) if flags & (LZ4 | ZSTD) else 0
    fields = kind, 0x101, 64, *sizes, 0, version[1], version[0], sm, 0, 0, flags | 0x11, 0, size
    return struct.pack("<HHIQIIHHIIIQQQ", *fields) + padded


def fatbin(*entries):
    return CONTAINER_START + struct.pack("<Q", sum(map(len, entries))) + b"".join(entries)
