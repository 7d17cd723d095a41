"""Every kernel of NVIDIA's libraries against cuobjdump. It takes minutes, so it is opt-in."""

import os
import re
import struct
from pathlib import Path

import pytest
from device_code import CONTAINER_START, cubins_only, cuobjdump_kernels, kernels_of
from harness import run
from libraries import real_library

pytestmark = pytest.mark.skipif(
    not os.environ.get("CULENS_TEST_SLOW"), reason="it takes minutes: set CULENS_TEST_SLOW=1"
)


def stray_containers(library):
    """Those outside the usual sections, where cuobjdump does not look."""
    data = bytearray(library.read_bytes())
    sections = run("readelf", "-SW", library).stdout
    for place in re.findall(r"(?:\.nv_|__nv_rel)fatbin +PROGBITS +\w+ (\w+) (\w+)", sections):
        offset, size = (int(x, 16) for x in place)
        data[offset : offset + size] = bytes(size)
    for found in re.finditer(re.escape(CONTAINER_START) + rb"(.{8})..\x01\x01", data, re.S):
        yield data[found.start() : found.start() + 16 + struct.unpack("<Q", found[1])[0]]


def as_object(containers):
    Path("containers").write_bytes(b"".join(containers))
    source = '.section .nv_fatbin,"a"\n.balign 8\n.incbin "containers"\n'
    run("cc", "-c", "-xassembler", "-", "-o", "containers.o", input=source)
    return "containers.o"


@pytest.mark.parametrize("soname", ["libcublas.so.13", "libcusparse.so.12", "libnccl.so.2"])
def test_every_kernel_agrees_with_cuobjdump(soname):
    library = real_library(soname)
    theirs = cuobjdump_kernels(library)
    usual = theirs.total()
    if strays := list(stray_containers(library)):
        theirs += cuobjdump_kernels(as_object(strays))
    ours = cubins_only(kernels_of(library))
    assert usual
    assert (list(ours - theirs)[:3], list(theirs - ours)[:3]) == ([], [])
    params = sum(len(x.params) for x in ours.elements())
    print(f"{soname}: {usual:,} + {ours.total() - usual:,} kernels, {params:,} parameters")
