"""Kernels from every kind of file that holds device code, whole or damaged."""

import json
import os
import random
import resource
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from device_code import (
    BUILT,
    CONTAINER_START,
    CUBIN,
    LTO,
    LZ4,
    OBFUSCATED,
    PTX,
    ZSTD,
    Kernel,
    cubins_only,
    cuobjdump_kernels,
    entry,
    fatbin,
    kernels_in,
    kernels_of,
)
from harness import CULENS, MIB, SANITIZED, culens, run

from bench.machine import toolkit_program

OLD, NEW, BULKY = (BUILT / f"{x}.fatbin" for x in ("12.0-lz4", "13.0-zstd", "13.0-bulky"))
ONE_CUBIN = (BUILT / "13.0-sm_90a.cubin").read_bytes()
ONE_PTX = (BUILT / "13.0.ptx").read_bytes()
# The constant bank's address is what gets aligned, and parameters start elsewhere on each target.
TILE_OFFSETS = {"sm_75": 32, "sm_80": 32, "sm_86": 32, "sm_90": 48, "sm_90a": 48}


def expected(*arches, without=()):
    """The kernels of fixtures/params/kernels.cu."""
    kernels = Counter()
    for arch in arches:
        layouts = {
            "mixed": ((0, 1), (8, 8), (16, 2), (24, 16), (40, 8)),
            "aligned": ((0, 1), (TILE_OFFSETS.get(arch, 64), 128)),
            "full": ((0, 4096),),
            "large": ((0, 4), (8, 32752), (32760, 4)),
            "bare": (),
        }
        for name in layouts.keys() - set(without):
            params = layouts[name]
            kernels[Kernel(arch, name, sum(params[-1]) if params else 0, params)] += 1
    return kernels


IN_OLD = expected("sm_52", "sm_80", "sm_90a", "compute_80", without=["large"])
IN_NEW = expected("sm_75", "sm_90a", "sm_100f", "compute_80")
IN_BULKY = expected("sm_80", "sm_120", without=["bare"])


def write(name, data):
    Path(name).write_bytes(data)
    return name


def embed(output, *sections, flags=("-c",)):
    """An ELF file for the host, with each file in the section named beside it."""
    lines = [f'.section {name},"a"\n.incbin "{path}"\n' for name, path in sections]
    source = "".join(lines) + '.section .note.GNU-stack,""\n'
    run("cc", *flags, "-xassembler", "-", "-o", output, input=source)
    return output


def library(output, *sections):
    return embed(output, *sections, flags=("-shared", "-nostdlib"))


def refusal(data):
    """The complaint about a file, and the kernels that were read all the same."""

    def limit_memory():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))

    done = culens("params", "--json", "-j1", write("bad", data), status=2, preexec_fn=limit_memory)
    assert "cannot read 'bad" in done.stderr
    return done.stderr, kernels_in(done.stdout)


def patched(data, offset, form, value):
    data = bytearray(data)
    struct.pack_into(form, data, offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        (OLD.name, IN_OLD),
        (NEW.name, IN_NEW),
        (BULKY.name, IN_BULKY),
        ("12.0-sm_90a.cubin", expected("sm_90a", without=["large"])),
        ("13.0-sm_90a.cubin", expected("sm_90a")),
        ("13.0.ptx", expected("compute_80")),
    ],
)
def test_a_file_is_known_by_its_contents(name, kernels):
    assert kernels_of(shutil.copy(BUILT / name, "no.clue")) == kernels


def test_a_cubin_tells_its_toolkit_and_takes_the_ptx_version_beside_it():
    kernels = json.loads(culens("params", "--json", "--arch=80", "-k", "full", OLD).stdout)
    cubin = next(x for x in kernels["kernels"] if x["arch"] == "sm_80")
    assert (cubin["toolkit"], cubin["ptx"]) == ("12.0", "8.0")
    assert cubin["limit"] <= 4352


def test_old_ptx_does_not_condemn_a_cubin_that_was_not_made_from_it():
    ptx = entry(PTX, b".version 7.0\n.target sm_80\n\0", version=(7, 0))
    both = write("both", fatbin(ptx, entry(CUBIN, ONE_CUBIN, sm=90)))
    assert kernels_of(both) == expected("sm_90a")


def test_standard_input_may_be_a_pipe_or_a_file():
    host = library("lib.so", (".nv_fatbin", NEW))
    for name in ("-", "/dev/stdin"):
        piped = run("sh", "-c", f'cat {host} | "$0" params --json {name}', CULENS)
        with open(host) as file:
            assert kernels_in(piped.stdout) == kernels_of(name, stdin=file) == IN_NEW


def test_containers_are_found_among_other_data():
    noise = random.Random(1).randbytes(300_001)
    decoy = write("noise", noise + CONTAINER_START + noise + CONTAINER_START + bytes(8))
    sections = [(".rodata", decoy), (".rodata", OLD), (".rodata", decoy), (".ldata", BULKY)]
    assert (
        kernels_of(library("lib.so", (".nv_fatbin", NEW), *sections)) == IN_OLD + IN_NEW + IN_BULKY
    )
    run("tar", "cf", "all.tar", decoy, "-C", BUILT, OLD.name, NEW.name)
    assert kernels_of("all.tar") == IN_OLD + IN_NEW


def test_a_linked_file_prefers_its_linked_code():
    sections = [(".nv_fatbin", NEW), ("__nv_relfatbin", OLD)]
    assert kernels_of(library("linked.so", *sections)) == IN_NEW
    assert kernels_of(embed("unlinked.o", *sections)) == IN_NEW + IN_OLD
    nothing = (".nv_fatbin", write("empty", fatbin()))
    assert kernels_of(library("all-dropped.so", nothing, sections[1])) == IN_OLD


@pytest.mark.parametrize("flags", ["rc", "rcS", "rcT"])
def test_archives(flags):
    os.makedirs("deep/objects")
    members = [
        embed("deep/objects/a-name-of-more-than-sixteen-letters.o", (".nv_fatbin", OLD)),
        write("deep/odd.txt", b"/* Text that is no PTX, of an odd length." + b" " * 5000),
        embed("deep/b.o", ("__nv_relfatbin", NEW)),
        write("deep/c.cubin", ONE_CUBIN),
    ]
    run("ar", flags, "deep/lib.a", *members)
    output = culens("params", "--json", "deep/lib.a").stdout
    assert kernels_in(output) == IN_OLD + IN_NEW + expected("sm_90a")
    origins = {x["origin"].replace("objects/", "") for x in json.loads(output)["kernels"]}
    assert origins == {f"deep/lib.a({Path(x).name})" for x in members if "odd" not in x}


def member(name, data):
    return f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data


def test_an_archive_with_bsd_names():
    write("bsd.a", b"!<arch>\n" + member("#1/12", b"long.fatbin\0" + OLD.read_bytes()))
    output = culens("params", "--json", "bsd.a").stdout
    assert kernels_in(output) == IN_OLD and '"bsd.a(long.fatbin)"' in output


def test_a_thin_archive_may_hold_a_whole_one():
    run("ar", "rc", "inner.a", embed("a.o", (".nv_fatbin", OLD)), embed("b.o", (".data", NEW)))
    run("ar", "rcT", "thin.a", "inner.a")
    output = culens("params", "--json", "thin.a").stdout
    assert kernels_in(output) == IN_OLD + IN_NEW and '"thin.a(inner.a)(b.o)"' in output


def test_a_thin_archive_names_the_members_that_are_gone():
    run("ar", "rcT", "thin.a", *(embed(f"{x}.o", (".nv_fatbin", OLD)) for x in "abc"))
    os.remove("a.o")
    os.remove("b.o")
    os.mkfifo("b.o")
    done = culens("params", "--json", "thin.a", status=2)
    assert "'thin.a(a.o)': No such file" in done.stderr and "2 faults" in done.stderr
    assert kernels_in(done.stdout) == IN_OLD


def test_the_output_is_the_same_with_any_number_of_threads():
    files = [OLD, NEW, BULKY] * 300
    members = (member(f"{n}/", path.read_bytes()) for n, path in enumerate(files))
    write("many.a", b"!<arch>\n" + b"".join(members))
    outputs = {culens("params", "--json", "-k", "mixed", "-j", n, "many.a").stdout for n in (1, 7)}
    assert len(outputs) == 1 and kernels_in(outputs.pop()).total() == 300 * (4 + 4 + 2)


def test_a_target_is_chosen_and_a_missing_one_lists_the_others():
    assert kernels_of("--arch", "sm_90", NEW) == expected("sm_90a")
    assert kernels_of("--arch", "sm_80", OLD) == expected("sm_80", "compute_80", without=["large"])
    done = culens("params", "--arch", "sm_100a", NEW, status=None)
    assert "no kernel for sm_100a: its targets are sm_75, sm_80, sm_90a, sm_100f" in done.stderr
    done = culens("params", "--arch", "sm_80", BUILT / "13.0-sm_90a.cubin", status=None)
    assert "its targets are sm_90a" in done.stderr and not done.stdout


def test_entries_that_cannot_be_read_are_counted():
    unread = [
        entry(LTO, b"x"),
        entry(LTO, b"y"),
        entry(PTX, b"z", flags=OBFUSCATED),
        entry(64, b""),
    ]
    done = culens("params", "--json", write("some", fatbin(*unread, entry(PTX, ONE_PTX))))
    assert kernels_in(done.stdout) == expected("compute_80")
    for note in ("2 entries of LTO IR", "1 entry of obfuscated code", "1 entry of an unknown kind"):
        assert note in done.stderr


def test_a_guard_does_not_pass_on_a_file_that_was_all_passed_over():
    sound = write("sound", ONE_PTX)
    no_kernel = entry(PTX, b".version 8.0\n.target sm_80\n")
    culens("params", sound, write("both", fatbin(entry(LTO, b"x"), no_kernel)))
    for unread in (entry(LTO, b"x"), entry(PTX, b"z", flags=OBFUSCATED), entry(64, b"")):
        done = culens(
            "params", sound, write("unread", fatbin(unread) + fatbin(no_kernel)), status=2
        )
        assert "cannot read 'unread': passed over 1 entry" in done.stderr and done.stdout
        assert "-g" not in done.stderr


def test_a_file_with_several_names_is_read_once():
    Path("libk.so").symlink_to(write("libk.so.1", ONE_PTX))
    Path("copy.so").write_bytes(ONE_PTX)
    found = json.loads(culens("params", "--json", "libk.so", "libk.so.1", "copy.so").stdout)
    assert {x["origin"] for x in found["kernels"]} == {"libk.so", "copy.so"}


def test_a_debug_file_says_where_the_code_is():
    run("objcopy", "--only-keep-debug", library("lib.so", (".nv_fatbin", NEW)), "lib.debug")
    assert "is a debug file" in culens("params", "lib.debug", write("k", ONE_PTX), status=2).stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"int main() {}\n", "not a program, library, object, archive, fatbin, cubin or PTX"),
        (b"\x7fELF\2\1", "cut short"),
        (ONE_CUBIN[:5000], "cut short or damaged: its section table"),
        (CONTAINER_START + b"\1", "the fatbin at 0 is cut short"),
        (CONTAINER_START + b"\xff" * 80, "its entry at 0x10 has a bad header"),
        (fatbin(entry(CUBIN, b"x" * 99)), "the cubin at 0x50, for sm_80: it is not a 64-bit ELF"),
        (fatbin(entry(CUBIN, b"x" * 99, flags=ZSTD, size=500)), "zstd data is damaged"),
        (fatbin(entry(CUBIN, b"\xff" * 99, flags=LZ4, size=500)), "LZ4 data is damaged"),
        (fatbin(entry(PTX, b"\x30abc", flags=LZ4, size=9)), "unpacks to 3 bytes, not the 9 stated"),
        (fatbin(entry(PTX, b"\x30abc", flags=LZ4, size=2**63)), "may unpack to only 256 times"),
        (fatbin(entry(PTX, bytes(5 * MIB), flags=LZ4, size=2**30 + 1)), "the limit of 1 GiB"),
        (b"!<arch>\n" + b"x" * 60, "the header at 0x8 is bad"),
        (b"!<arch>\n" + member("/99", b""), "the header at 0x8 is bad"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(data, cause):
    message, kernels = refusal(data)
    assert cause in message and not kernels


@pytest.mark.parametrize(
    ("path", "cause"), [("/dev/zero", "a device"), (".", "as in ./*.so"), ("no", "No such file")]
)
def test_what_is_no_file(path, cause):
    assert cause in culens("params", path, status=2).stderr


def test_a_bomb_is_refused_before_it_is_unpacked():
    def zeros(size):
        """A zstd frame of blocks that each repeat one byte 128 Ki times."""
        blocks = b"\x02\x00\x10\x00" * (size // 2**17 - 1) + b"\x03\x00\x10\x00"
        return entry(CUBIN, b"\x28\xb5\x2f\xfd\x00\x38" + blocks, flags=ZSTD, size=size)

    message, kernels = refusal(fatbin(zeros(1000 * MIB)) + NEW.read_bytes())
    assert "may unpack to only" in message and kernels == IN_NEW
    # The first is unpacked, which uses up the allowance of the rest.
    message, _ = refusal(fatbin(*[zeros(100 * MIB)] * 20))
    assert "may unpack to only" in message and "20 faults" in message


@pytest.mark.parametrize(
    ("offset", "form", "value", "cause"),
    [
        (8, "<H", 3, "parameter 3 is described twice"),
        (8, "<H", 9, "it has a parameter 9, but records of only 5"),
        (10, "<H", 8, "parameter 4 overlaps the one before"),
        (12, "<I", 4000 << 18, "its parameters end at 4040, but it states 48 bytes"),
        (1, "<B", 0x7F, "its parameters end at 40, but it states 48 bytes"),
        (2, "<H", 60000, "its last record is cut short"),
    ],
)
def test_records_that_lie_cost_only_their_kernel(offset, form, value, cause):
    last_of_mixed = ONE_CUBIN.index(struct.pack("<BBHIHH", 4, 0x17, 12, 0, 4, 40))
    message, kernels = refusal(patched(ONE_CUBIN, last_of_mixed + offset, form, value))
    assert f"kernel 'mixed': {cause}" in message
    assert kernels == expected("sm_90a", without=["mixed"])


def test_what_comes_before_a_cut_is_kept():
    both = OLD.read_bytes() + NEW.read_bytes()
    host = Path(library("lib.so", (".nv_fatbin", write("both", both)))).read_bytes()
    for whole in (both, host, b"!<arch>\n" + member("lib.so/", host)):
        message, kernels = refusal(whole[: whole.index(both) + len(both) - 100])
        assert "cut short" in message
        assert kernels == IN_OLD + expected("sm_75", "sm_90a", "sm_100f")


def test_a_section_that_covers_the_device_code_does_not_hide_it():
    data = Path(embed("a.o", (".debug_x", OLD), (".nv_fatbin", NEW))).read_bytes()
    size_field = data.rindex(struct.pack("<Q", OLD.stat().st_size))
    message, _ = refusal(patched(data, size_field, "<Q", OLD.stat().st_size + 100))
    assert "its device code overlaps another section" in message


def test_what_comes_after_damage_is_kept():
    old = OLD.read_bytes()
    for damaged in (patched(old, 18, "<H", 7), old[:16] + bytes(len(old) - 16), fatbin() + b"junk"):
        message, kernels = refusal(damaged + NEW.read_bytes())
        assert "damaged" in message and "faults" not in message and kernels == IN_NEW


def nvcc(*words):
    program = toolkit_program("nvcc") or pytest.skip("no nvcc")
    if "compute_120" not in run(program, "--list-gpu-arch").stdout or (
        "release 12" in run(program, "--version").stdout
    ):
        pytest.skip("nvcc is older than 13.0")
    run(program, *words)


def gencode(*arches):
    return [f"-gencode=arch=compute_{x.partition('_')[2]},code={x}" for x in arches]


EVERY_KIND = ["sm_75", "sm_86", "sm_90", "sm_90a", "sm_100a", "sm_100f", "sm_120", "compute_90a"]


@pytest.mark.parametrize(
    ("flags", "arches"),
    [
        ("-c", EVERY_KIND),
        ("-fatbin -Xfatbin -compress-all --compress-mode=speed", ["sm_80", "compute_80"]),
        ("-fatbin --compress-mode=size -lineinfo", ["sm_120"]),
        ("-fatbin --compress-mode=none -G", ["sm_90", "compute_90"]),
        ("-lib -rdc=true", ["sm_80", "sm_100"]),
        ("-shared -Xcompiler -fPIC -cudart=none", ["sm_90"]),
    ],
)
def test_what_nvcc_builds_agrees_with_cuobjdump(flags, arches):
    nvcc(BUILT / "kernels.cu", "-o", "built", *flags.split(), *gencode(*arches))
    kernels = kernels_of("built")
    assert kernels == expected(*arches)
    assert cubins_only(kernels) == cuobjdump_kernels("built")


def test_a_program_has_only_the_kernels_that_its_device_link_kept():
    source = "__global__ void used(int) {} __global__ void dropped(char) {}"
    Path("main.cu").write_text(source + "int main() { used<<<1, 1>>>(1); }")
    nvcc("main.cu", "-rdc=true", "-c", *gencode("sm_80"))
    nvcc("main.o", "-o", "program", *gencode("sm_80"))
    assert {x.symbol for x in kernels_of("main.o")} == {"_Z4usedi", "_Z7droppedc"}
    assert kernels_of("program") == {Kernel("sm_80", "_Z4usedi", 4, ((0, 4),)): 1}


@pytest.mark.parametrize(
    ("flags", "note", "found"),
    [
        ("-Xcompiler -flto -arch=sm_80", "compiled with -flto", False),
        ("-Xcompiler -flto,-ffat-lto-objects -arch=sm_80", "", True),
        ("-dc -gencode=arch=compute_80,code=lto_80", "1 entry of LTO IR", False),
        ("-dc -gencode=arch=compute_80,code=lto_80 -g", "1 entry of LTO IR", True),
    ],
)
def test_code_that_waits_for_the_link(flags, note, found):
    Path("one.cu").write_text("__global__ void one(int) {}")
    nvcc("one.cu", "-c", *flags.split())
    done = culens("params", "--json", "one.o", write("other", ONE_PTX), status=0 if found else 2)
    assert ("build with -g" in done.stderr) == ("lto_80" in flags and not found)
    assert note in done.stderr and "-flto" not in done.stderr.replace(note, "")
    assert (Kernel("sm_80", "_Z3onei", 4, ((0, 4),)) in kernels_in(done.stdout)) == found


def test_members_get_their_types_from_the_host_or_the_device():
    for name, flag in (("host", "-g"), ("device", "-G")):
        source = f"struct Pair {{ int a; double b; }}; __global__ void on_{name}(Pair pair) {{}}"
        Path(f"{name}.cu").write_text(source)
        nvcc(f"{name}.cu", "-c", flag, *gencode("sm_80", "sm_90"))
    run("ar", "rc", "lib.a", "host.o", "device.o")
    kernels = json.loads(culens("params", "--json", "lib.a").stdout)["kernels"]
    assert [[x["name"] for x in k["params"][0]["fields"]] for k in kernels] == [["a", "b"]] * 4
    assert len(json.loads(culens("params", "--json", "--type=Pair", "lib.a").stdout)["types"]) == 1
