"""culens.params() of the Python package."""

import collections
import ctypes
import random
import shutil
import sys
from pathlib import Path

import culens
import pytest
from harness import CULENS, ROOT, run
from pythons import python

numpy = pytest.importorskip("numpy")
SCALARS = "? i1 u2 >i4 i8 f2 f4 f8 c8 c16 S3 U2 V5 M8[s] g"
PACKAGE = {"PYTHONPATH": str(ROOT / "bindings/python"), "CULENS": str(CULENS)}


@pytest.fixture(autouse=True)
def _with_this_build(monkeypatch):
    monkeypatch.setenv("CULENS", str(CULENS))


def places(fields):
    return [(field.name, field.offset, field.size) for field in fields]


def random_dtype(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return numpy.dtype(rng.choice(SCALARS.split()))
    if rng.random() < 0.25:
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
        return numpy.dtype((random_dtype(rng, depth - 1), tuple(shape)))
    parts = [(f"f{i}", random_dtype(rng, depth - 1)) for i in range(rng.randint(1, 6))]
    dtype = numpy.dtype(parts, align=rng.random() < 0.5)
    # A selection of fields keeps their offsets, so it has holes and is out of order.
    return dtype[rng.sample(dtype.names, rng.randint(1, len(parts)))] if depth == 2 else dtype


def compare_dtype(dtype, described):
    assert described.size == dtype.itemsize
    while dtype.subdtype:
        dtype = dtype.subdtype[0]
    assert [x.name for x in described.fields] == list(dtype.names or ())
    assert all(x.offset == dtype.fields[x.name][1] for x in described.fields)
    return 1 + sum(compare_dtype(dtype[x.name], x) for x in described.fields)


def test_every_offset_of_a_random_dtype_equals_numpys():
    rng = random.Random(5)
    dtypes = [random_dtype(rng, 4) for _ in range(200)]
    assert sum(map(compare_dtype, dtypes, culens.params(dtypes).params)) > 2000


@pytest.mark.parametrize("label", ["3.9", "3.13", "3.14"])
def test_every_offset_of_a_random_structure_equals_ctypes(label):
    """ctypes has described and placed bitfields in three ways. These Pythons have no NumPy."""
    done = run(python(label), "-B", ROOT / "tests/programs/random_ctypes.py", env=PACKAGE)
    fields, bitfields = map(int, done.stdout.split())
    assert fields > 2000 and bitfields > 200


def test_numpy_is_not_imported():
    script = "import culens, sys; culens.params((1, 2.0)); assert 'numpy' not in sys.modules"
    run(sys.executable, "-B", "-c", script, env=PACKAGE)


class Span(ctypes.Structure):
    _fields_ = [("data", ctypes.POINTER(ctypes.c_float)), ("dims", ctypes.c_int64 * 3)]


def test_a_long_array_takes_a_few_lines():
    layout = culens.params({"out": Span, "table": ctypes.c_uint64 * 8192}, name="fill")
    assert (layout.name, layout.size, layout.limit, layout.fits) == ("fill", 65568, 32764, False)
    assert "64.031 KiB" in str(layout) and "c_ulong[8192]" in str(layout)
    assert len(str(layout).splitlines()) < 20


class DeviceArray:
    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("as for a tensor that requires a gradient")


class Tensor:
    def data_ptr(self):
        return 0


def test_arguments_are_placed_as_in_a_launch():
    pair = numpy.dtype([("x", "f4"), ("y", "f4")])
    packed = numpy.dtype([("tag", "u1"), ("x", "f8")])
    expected = [
        (True, 0, 1),
        (numpy.zeros(1, pair)[0], 4, 8),
        (numpy.int16(1), 12, 2),
        (numpy.zeros(1, packed), 14, 9),
        (1, 24, 8),
        (1.0, 32, 8),
        (1j, 48, 16),
        (numpy.float32, 64, 4),
        (numpy.complex64(1), 72, 8),
        (DeviceArray(), 80, 8),
        (Tensor(), 88, 8),
        (None, 96, 8),
        (ctypes.byref(Span()), 104, 8),
        (b"abc", 112, 3),
        (numpy.zeros((2, 3), "f4"), 116, 24),
        (Span(), 144, 32),
    ]
    layout = culens.params([value for value, _, _ in expected])
    assert [(x.offset, x.size) for x in layout.params] == [x[1:] for x in expected]
    assert layout.size == 176 and "float32[2][3]" in str(layout)
    assert culens.params(()).size == 0


def test_arguments_are_named_and_tuples_are_spread():
    Grid = collections.namedtuple("Grid", "nx step")
    layout = culens.params({"grid": Grid(1, numpy.float32(2)), "pair": (True, 2)})
    assert places(layout.params) == [
        ("grid.nx", 0, 8),
        ("grid.step", 8, 4),
        ("pair[0]", 12, 1),
        ("pair[1]", 16, 8),
    ]


def test_inherited_and_repeated_fields():
    class Padded(Span):
        _pack_ = 1
        _layout_ = "ms"
        _fields_ = [("_", ctypes.c_char), ("n", ctypes.c_int), ("_", ctypes.c_char * 2)]

    class Plain(Padded):
        pass

    (whole,) = culens.params(Plain).params
    assert places(whole.fields) == [
        ("data", 0, 8),
        ("dims", 8, 24),
        ("_", 32, 1),
        ("n", 33, 4),
        ("_", 37, 2),
    ]


def test_a_bitfield_that_ctypes_misplaces():
    class Flags(ctypes.Union):
        _fields_ = [("a", ctypes.c_uint8, 3), ("b", ctypes.c_uint8, 4)]

    if Flags.b.offset >= 0:
        pytest.skip("this Python's ctypes places it well")
    with pytest.raises(culens.Error, match="ctypes puts a bitfield of Flags outside"):
        culens.params(Flags)


def test_options():
    inner = numpy.dtype([("narrow", "i4"), ("slim", "i2"), ("wide", "f8", 600)], align=True)
    model = numpy.dtype([("tiny", "i1"), ("inner", inner)], align=True)
    layout = culens.params(model, name="Model")
    assert layout.fits and layout.name == "Model" and repr(layout) == str(layout) == layout.tree()
    for subject in (model, [model]):
        assert culens.params(subject, arch="sm_60").limit == 4096
        assert not culens.params(subject, ptx="8.0").fits
        assert [culens.params(subject, limit=n).fits for n in (4815, 4816)] == [False, True]
    assert "narrow" in layout.tree() and "narrow" not in layout.tree(depth=1)
    assert "narrow" not in layout.tree(min_size=100)
    by_size, by_offset = layout.tree(sort="size"), layout.tree(sort="offset")
    assert by_size.index("wide") < by_size.index("narrow")
    assert by_offset.index("wide") > by_offset.index("narrow")
    long = culens.params([type("L" * 300, (Span,), {})])
    assert "L" * 300 in long.tree(full_names=True) and "L" * 300 not in long.tree()
    with pytest.raises(culens.Error, match="arch"):
        culens.params(model, arch="pascal")


def test_options_may_be_numbers_of_any_kind():
    for subject in (numpy.float64, [0.5]):
        assert culens.params(subject, limit=numpy.int64(4)).limit == 4
        for target in {"arch": 60}, {"arch": numpy.int32(60)}, {"ptx": numpy.float32(7.8)}:
            assert culens.params(subject, **target).limit == 4096
    with pytest.raises(TypeError, match="integer"):
        culens.params([0.5], limit=4.5)


@pytest.mark.parametrize("first", ["i1", "i2", "i4"])
def test_advice_looks_into_a_packed_dtype(first):
    before = numpy.dtype([("nx", first), ("tab", "f8", 5000)])
    after = numpy.dtype([("nx", first), ("tab", "u8")])
    arithmetic = f"{before.itemsize:,} - 40,000 + 8 = {after.itemsize} B."
    assert f"move tab (40,000 B) behind a pointer: {arithmetic}" in str(culens.params(before))


def test_names_stay_text():
    layout = culens.params({"α\x1b[2J\udc80": 1})
    assert "α" in str(layout) and "\x1b" not in str(layout)


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ((1, "f4"), r"argument \[1\] has the type str"),
        ({"rows": [1, 2]}, "argument rows has the type list"),
        (object(), "type object"),
        (numpy.dtype([("a", "O")]), "Python objects"),
    ],
)
def test_what_a_kernel_cannot_take(subject, message):
    with pytest.raises(TypeError, match=message):
        culens.params(subject)


def nested(step, times, start):
    for _ in range(times):
        start = step(start)
    return start


def structure(*types):
    fields = [(f"f{i}", x) for i, x in enumerate(types)]
    return type("Nested", (ctypes.Structure,), {"_fields_": fields})


@pytest.mark.parametrize(
    ("wrap", "start"),
    [(structure, ctypes.c_char), (lambda x: numpy.dtype([("f", x)]), numpy.int8)],
    ids=["ctypes", "numpy"],
)
def test_nesting_is_limited(wrap, start):
    layout = culens.params(nested(wrap, 200, start))
    assert layout.size == layout.params[0].size == 1
    with pytest.raises(culens.Error, match="200 levels"):
        culens.params(nested(wrap, 201, start))


def test_huge_and_self_referring_types():
    class Node(ctypes.Structure):
        pass

    Node._fields_ = [("next", ctypes.POINTER(Node))]
    assert culens.params(Node).size == 8
    assert culens.params(ctypes.c_char * 2**20 * 2**19).size == 2**39
    with pytest.raises(culens.Error, match="1 TiB|whole number"):
        culens.params(ctypes.c_char * 2**50)
    with pytest.raises(culens.Error, match="200000 fields"):
        culens.params(nested(lambda x: numpy.dtype([("a", x), ("b", x)]), 25, numpy.int8))
    with pytest.raises(culens.Error, match="200000 fields"):
        culens.params(nested(lambda x: (x, x), 60, ()))
    with pytest.raises(culens.Error, match="64 MiB"):
        culens.params([numpy.dtype([("n" * 2**20, "i1")])] * 100)
    with pytest.raises(culens.Error, match="200 levels"):
        culens.params(nested(lambda x: (x,), 5000, 1))


def test_finding_the_command():
    shutil.copytree(ROOT / "bindings/python/culens", "checkout/bindings/python/culens")

    def attempt(**env):
        script = "import culens; culens.params(1)"
        env = {"PYTHONPATH": "checkout/bindings/python", "PATH": "/nowhere"} | env
        return run(sys.executable, "-c", script, env=env, status=None).stderr

    assert "cannot find the culens command" in attempt(CULENS="")
    assert "CULENS is '/nowhere/culens'" in attempt(CULENS="/nowhere/culens", PATH=CULENS.parent)
    assert attempt(CULENS="", PATH=CULENS.parent) == ""
    Path("checkout/build").symlink_to(CULENS.parent.parent)
    assert attempt(CULENS="") == ""
