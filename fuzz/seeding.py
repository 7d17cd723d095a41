"""Makes each target's first inputs, from the tests' fixtures and from the samples here."""

import json
import struct
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "tests/fixtures"

LONG_SYMBOL = (
    "_Z4stepIN3sea" + "".join(f"30Grid{n:026}I" for n in range(40)) + "f" + "E" * 42 + "vT_"
)
NUMBER = {"name": "nz", "type": "Int32", "kind": "signed", "size": 4, "align": 4}
ARRAY = {"name": "dz", "size": 40000, "count": 5000, "element": {"type": "Float64", "size": 8}}
BITS = {"name": "wet", "size": 1, "offset": 40008, "bit_offset": 1, "bit_size": 3}
GRID = {"name": "grid", "type": "Grid{T}", "size": 40016, "fields": [NUMBER, ARRAY, BITS]}
KERNEL = {"name": "step!", "arch": "sm_80", "ptx": "8.0", "params": [NUMBER, GRID]}
SUPPRESSIONS = "# Known.\r\nleak: cuMemAlloc; a.py:f # why\n*: lib*.so+0x10\ngrowth\t[a-z]?\n"

SAMPLES: dict[str, list[str | bytes]] = {
    "answer": ['{"findings": [{"a": [1]}, 2], "held": [], "text": "a\\n\\u00e9\\"b"}'],
    "compiled": [
        "Entry function '_Z1k' uses too much parameter space (0x9c40 bytes, 0x1100 max)\n"
        "Formal parameter space overflowed (5000 bytes required, max 4096 bytes allowed) "
        "in function _Z1k",
        "struct _ZZ2goEUliE_ {\n# 3\nfloat *out; struct T __T1[2] __attribute__((aligned(8)));};\n"
        "__global__ extern void _Z4eachiUl(int, struct _ZZ2goEUliE_);\n",
        "void __device_stub__Z4eachiUl(int a, F b){__cudaSetupArgSimple(a, 0UL);"
        "__cudaSetupArg(b, 8UL);__cudaLaunch(k);}",
        "#pragma pack(1)\nstruct S { long double x;\n# 2\n};\ntypedef int T;\n"
        "__global__ __var_used__ extern void _Z1k1S(struct S, void (*)(int, T));\n",
        'template <class F> __global__ void each(int n /* "x" */ = 1\'0,\n#if A\nF f\n#else\n'
        "V<F, 2> (&g)[2]\n#endif\n) {}",
    ],
    "filter": ["trace=cu*,%memory !cuMem[A-F]*\n!%launch", "all,!nccl?", "cudaMalloc"],
    "inject": ["cuMemAlloc:error=OUT_OF_MEMORY:when=3..9+2", "%memory,!cuMemFree:error=0x2"],
    "kernel_files": [
        "4:cpu,memory:/a b/c\n0::/\n\0"
        "31 25 0:27 /a\\040b /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,cpu,memory\n",
        "0::/job/step\n\0 30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
        "x) Z 1 (y\nactive_file 4096\n",
    ],
    "layout": [
        json.dumps({"schema": 1, "kernels": [KERNEL, {"symbol": "_Z1ki", "params": [NUMBER]}]}),
        json.dumps({"types": [GRID | {"name": "Model", "kind": "union", "limit": 64}]}),
    ],
    "library_logs": [
        "\x09CuDNN function f() called:\0  Warning: a\0  Error: b\0Time: 1\0Process=2\0",
        "\x02" + "a.cu(1): warning: unused\n" * 60 + "\na.cu(2): error: expected a ;\n",
    ],
    "names": [
        "_ZN3sea4stepIfLi3EEEvNS_4GridIT_EEPKd\nstep*",
        "__nv_static_3_abc__ZZN12_GLOBAL__N_11fB5cxx11EvENKUliE_clEi.cold\n#3fa9c1",
        "step!(Grid{Float32, Tuple{Sea.Low, 2}})\n*[!a]",
        LONG_SYMBOL,
    ],
    "options": [
        "--size=1.5GiB\n-t\n20ms\n1e3\n-an5\n--pid\n1, 2\n-o%h.%p.%q{NAME}%%\n--arch=sm_90a\nfile",
        "--on=yes\n--level=warn\n--fail-on=leak,growth\n--status=3",
        "--\nccache\nnvcc\n-x\ncu\na.cpp\nb.cu\n-o\na.o\n-Xcompiler=-O2,-g\n-ccbin\nclang++\n-Ia",
    ],
    "python_code": [
        struct.pack("<BBHi", version, version, 6, 10) + table
        for version, table in enumerate([b"\4\1\6\xfe", b"\4\x80\6\2", b"\xd8\4\5\xe8\x42\1\xf9"])
    ],
    "suppressions": [SUPPRESSIONS, SUPPRESSIONS.encode("utf-16")],
}


def run(*words: str | Path, folder: Path) -> None:
    subprocess.run(words, cwd=folder, check=True)


def host_files(scratch: Path) -> Iterator[bytes]:
    """An object that holds a fatbin, in two versions of DWARF; a library; and two archives."""
    fatbin = FIXTURES / "params/13.0-bulky.fatbin"
    for version in (4, 5):
        flags = [f"-gdwarf-{version}", "-fPIC", f"-ffile-prefix-map={HERE}=."]
        flags += [f"-ffile-prefix-map={scratch}=.", "-fstandalone-debug"]
        run("clang", *flags, "-c", HERE / "seeds/host.cc", "-o", "host.o", folder=scratch)
        yield (scratch / "host.o").read_bytes()
    run("clang", "-shared", "-nostdlib", "host.o", "-o", "host.so", folder=scratch)
    yield (scratch / "host.so").read_bytes()
    member = "an_object_with_a_long_name.o"
    run("objcopy", f"--add-section=.nv_fatbin={fatbin}", "host.o", member, folder=scratch)
    for name, flags in (("whole.a", ["rcSD"]), ("thin.a", ["rcSDT"])):
        run("ar", *flags, name, member, folder=scratch)
        yield (scratch / name).read_bytes()


def scripts(build: Path, scratch: Path) -> Iterator[bytes]:
    recordings = sorted(FIXTURES.glob("v*/*.culens"))
    for path in sorted(FIXTURES.glob("v*/failures/*.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                contents = archive.extractfile(member)
                if contents and member.name.endswith(".culens"):
                    recordings.append(scratch / member.name.replace("/", "-"))
                    recordings[-1].write_bytes(contents.read())
    run(build / "fuzz/fuzzing_thin", scratch, *recordings, folder=scratch)
    return (path.read_bytes() for path in sorted(scratch.glob("*.script")))


def chunk(kind: int, body: bytes, times: bytes) -> bytes:
    """In zstd's stored form, which mutation can reach. The target mends the check."""
    packed = b"".join(
        b"\x28\xb5\x2f\xfd\x00\x38" + (len(part) << 3 | 1).to_bytes(3, "little") + part
        for part in (body, times)
    )
    return struct.pack("<4s5I", b"\x89CHK", kind, len(packed), len(body), len(times), 0) + packed


def least_recording() -> bytes:
    """One call of the one function that its tables have."""
    rows = [[[0] * 6], [[0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0]], [[0, 6, 4, 0, 0, 1, 0]]]
    rows += [[[0] * 9], [[0, 0]], [[0]]]
    tables = b"".join(struct.pack(f"<2I{len(row)}I", 1, 4 * len(row), *row) for (row,) in rows)
    tables += struct.pack("<2I8s", 8, 1, b"cuInit")
    records = struct.pack("<BBHHHiI", 1, 0, 0, 0, 0, 1, 0)
    records += struct.pack("<BBHHHiIQ", 3, 0, 0, 0, 1, 0, 7, 0)
    header = struct.pack("<8sIIQqII", b"\x89CULENS\n", 1, 40, 0, 1, 0, 0)
    return header + chunk(1, tables, b"") + chunk(2, records, b"\x02\x01")


def fixtures(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def make_seeds(build: Path, folder: Path) -> None:
    """Fills folder/TARGET."""
    with tempfile.TemporaryDirectory() as scratch:
        hosts, played = list(host_files(Path(scratch))), list(scripts(build, Path(scratch)))
    made: dict[str, Iterable[str | bytes]] = {
        **SAMPLES,
        "carried": played[1::2],
        "cubin": fixtures("params/*.cubin"),
        "fatbin": fixtures("params/*.fatbin") + hosts,
        "loaded_code": fixtures("params/12.0*", "params/*.ptx"),
        "ptx": fixtures("params/*.ptx"),
        "recording": [b"\0" + whole for whole in [*fixtures("v1/saxpy.culens"), least_recording()]],
        "records": played,
        "symbols": hosts[:3],
        "tables": played[::4],
    }
    for target, seeds in made.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            data = seed.encode() if isinstance(seed, str) else seed
            (folder / target / str(number)).write_bytes(data)
