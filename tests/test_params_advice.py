"""The limits, and the advice of `culens params`, against brute force and by example."""

import itertools
import random
import re

import pytest
from layouts import (
    POINTER,
    array,
    judged,
    kernel,
    place,
    random_kernel,
    rebuilt,
    scalar,
    show,
    struct,
)


def paths_in(fields, prefix="", into_packed=True):
    """Each field that could be moved, with its size."""
    for field in fields:
        if not field.get("bit_size") and not field["name"].startswith("_"):
            yield prefix + field["name"], field["size"]
        if field.get("kind") == "struct" and (into_packed or not field["pack"]):
            yield from paths_in(field["fields"], f"{prefix}{field['name']}.", into_packed)


def moved(fields, paths, prefix=""):
    def after(field):
        path = prefix + field["name"]
        if path in paths:
            return POINTER
        if any(other.startswith(path + ".") for other in paths):
            return rebuilt(field, moved(field["fields"], paths, path + "."))
        return field

    return [after(field) for field in fields]


def size_after(given, paths):
    return place(moved(given["params"], set(paths)))[1]


def chosen(plan):
    return [field["path"] for field in plan["fields"]]


def meant(given, plan):
    """The plan's fields by their whole paths: it leaves out the reserved names on the way."""
    sizes = dict(paths_in(given["params"]))
    options = [
        [p for p in sizes if (re.sub(r"\._\w+", "", p), sizes[p]) == (field["path"], field["size"])]
        for field in plan["fields"]
    ]
    return min(itertools.product(*options), key=lambda x: abs(size_after(given, x) - plan["size"]))


def random_kernels(seed, count, **options):
    rng = random.Random(seed)
    kernels = [random_kernel(rng, f"k{i}", **options) for i in range(count)]
    kernels = [given for given in kernels if size_after(given, []) > given["limit"]]
    found = judged(*kernels)
    return [(given, found[given["name"]]["advice"]) for given in kernels]


@pytest.mark.parametrize("quirks", [False, True])
def test_no_fewer_fields_would_do_and_none_could_be_traded_for_a_smaller_one(quirks):
    counts = set()
    for given, advice in random_kernels(1, 400, quirks=quirks):
        sizes, limit = dict(paths_in(given["params"])), given["limit"]
        enough = [path for path in sizes if size_after(given, [path]) <= limit]
        if "move" not in advice:
            assert not enough
            names = [param["name"] for param in given["params"]]
            subsets = (s for n in range(6) for s in itertools.combinations(names, n))
            assert all(size_after(given, subset) > limit for subset in subsets)
            continue
        paths = meant(given, advice["move"])
        counts.add(len(paths))
        assert advice["move"]["size"] == size_after(given, paths) <= limit
        assert [field["size"] for field in advice["move"]["fields"]] == [sizes[p] for p in paths]
        # Of several moves, the padding that those within packed structs would save is not sought.
        unpacked = dict(paths_in(given["params"], into_packed=False))
        for fewer in itertools.combinations(unpacked, len(paths) - 1):
            assert size_after(given, fewer) > limit
        assert (len(paths) == 1) == bool(enough)
        ranks = {path: (sizes[path], "." not in path, path.count(".")) for path in enough}
        assert not enough or ranks[paths[0]] == min(ranks.values())
    assert counts >= {1, 2, 3}


@pytest.mark.parametrize("quirks", [False, True])
def test_the_other_plans_add_up(quirks):
    seen = set()
    for given, advice in random_kernels(2, 600, quirks=quirks):
        for key in advice.keys() & {"move_largest", "move_members"}:
            size = size_after(given, meant(given, advice[key]))
            assert advice[key]["size"] == size <= given["limit"]
            seen.add(key)
        for path in chosen(advice["move_members"]) if "move_members" in advice else []:
            assert path.startswith(chosen(advice["move"])[0] + ".")
    assert len(seen) == 2


def test_beside_bitfields_a_plan_never_promises_too_much():
    exact = plans = 0
    for given, advice in random_kernels(3, 600, bitfields=True):
        for key in advice.keys() & {"move", "move_largest", "move_members"}:
            size = size_after(given, chosen(advice[key]))
            assert size <= advice[key]["size"] <= given["limit"]
            plans, exact = plans + 1, exact + (size == advice[key]["size"])
    assert exact > 0.95 * plans > 300


def tightest(field):
    if "element" in field:
        return array(field["name"], field["count"], tightest(field["element"]))
    if field.get("kind") != "struct" or any("bit_size" in part for part in field["fields"]):
        return field
    orders = itertools.permutations(map(tightest, field["fields"]))
    return min((rebuilt(field, order) for order in orders), key=lambda found: found["size"])


@pytest.mark.parametrize("options", [{}, {"bitfields": True}, {"quirks": True}])
def test_reordering_saves_what_the_best_of_all_orders_does(options):
    saving = 0
    for given, advice in random_kernels(4, 200, **options):
        orders = itertools.permutations(map(tightest, given["params"]))
        best, size = min(place(order)[1] for order in orders), size_after(given, [])
        found = advice.get("reorder", {"size": size, "saves": 0})
        assert (found["size"], found["saves"]) == (best, size - best)
        saving += best < size
    assert saving > 50


def advice_lines(given, *options):
    return show(given, options=options).stdout.split("\n\n")[-1].replace("  ", "").splitlines()


def test_each_remedy_has_its_arithmetic_and_the_best_comes_first():
    state = struct("state", "State", scalar("a", 1), array("table", 500), scalar("b", 1))
    given = kernel("k", scalar("n", 4), state, array("extra", 12), arch="sm_61", form="source")
    assert advice_lines(given) == [
        "Targeting sm_70 or later (-arch=sm_70) lifts the limit to 32,764 B, which is enough.",
        "To fit, move extra (96 B) behind a pointer: 4,120 - 96 + 8 = 4,032 B.",
        "For more room, move state.table (4,000 B) behind a pointer: 4,120 - 4,000 + 8 = 128 B.",
        "Reordering the parameters and the fields of State (4,016 to 4,008 B) by alignment saves "
        "12 B, leaving 4,108 B: not enough.",
    ]


def test_a_struct_that_must_go_whole_is_also_taken_apart():
    model = struct("model", "Model", array("u", 3000), array("v", 3500), array("w", 2500))
    assert advice_lines(kernel("k", model)) == [
        "To fit, move model (72,000 B) behind a pointer: 72,000 - 72,000 + 8 = 8 B.",
        "To keep model by value, move model.u (24,000 B) and model.w (20,000 B) behind pointers: "
        "72,000 - 44,000 + 2 x 8 = 28,016 B.",
        "No newer target lifts the limit.",
    ]


def test_a_pointer_may_cost_padding():
    text = struct("s", "S", scalar("c", 1), array("text", 99, scalar(None, 1)), scalar("d", 1))
    assert "101 - 99 + 8 + 14 of padding = 24 B." in advice_lines(kernel("k", text, limit=50))[0]


@pytest.mark.parametrize(("pack", "size"), [(1, 10), (2, 12), (4, 16)])
def test_a_pointer_in_a_packed_struct_is_packed_too(pack, size):
    packed = struct("s", "S", scalar("a", 1), array("big", 5000), scalar("b", 1), pack=pack)
    move = judged(kernel("k", packed))["k"]["advice"]["move"]
    assert (chosen(move), move["size"]) == (["s.big"], size)


BIG, SMALL = array("big", 5000), scalar("n", 8)


@pytest.mark.parametrize(
    ("param", "path"),
    [
        (struct("p", "Model", BIG), "p.big"),
        (struct("p", "std::array<double, 5000>", array("_M_elems", 5000)), "p"),
        (struct("p", "SVector{5000, Float64}", array("data", 5000)), "p"),
        (struct("p", "M", struct("a", "Wrapper", BIG), SMALL), "p.a"),
        (struct("p", "M", struct("a", "Fixed", array("__data", 5000), SMALL), SMALL), "p.a"),
        (struct("p", "tuple<M>", struct("__value_", "M", BIG, SMALL)), "p.big"),
        (struct("p", "run::{lambda#1}", BIG), "p.big"),
        (struct("p", "run::{lambda#1}", struct("*this", "M", BIG, SMALL)), "p.this->big"),
        (struct("p", "run::{lambda#1}", struct("*this", "M", BIG), SMALL), "p.(*this)"),
        (struct("__f", "F", BIG, SMALL), "__f.big"),
    ],
)
def test_advice_names_what_the_user_wrote(param, path):
    assert chosen(judged(kernel("k", param))["k"]["advice"]["move"]) == [path]


def test_a_parameter_that_is_not_the_users_is_not_moved():
    hidden = [array("(kernel state)", 2), array("__ctx__", 3)]
    assert "move big (" in advice_lines(kernel("k", *hidden, BIG, limit=40032))[0]
    halves = struct("__f", "F", array("u", 5000), array("v", 5000))
    assert "move __f.u (40,000 B) and __f.v" in advice_lines(kernel("k", halves))[0]
    assert advice_lines(kernel("k", array("(not listed)", 5000)))[0] == (
        "To fit, pass the largest arguments by pointer."
    )


def test_a_struct_is_not_kept_by_moving_its_only_member():
    halves = struct("c", "C", array("u", 5000), array("v", 5000))
    advice = judged(kernel("k", struct("a", "A", struct("b", "B", halves))))["k"]["advice"]
    assert chosen(advice["move"]) == ["a.b"]
    assert chosen(advice["move_members"]) == ["a.b.c.u", "a.b.c.v"]


def test_many_fields_are_listed_by_size_below_their_sentence():
    names = [f"tracer{i}" for i in range(40)]
    given = kernel("k", array("grid", 200), *(array(name, 100) for name in names), limit=400)
    first, second, *others = advice_lines(given)
    assert (
        first == "To fit, move these 41 fields behind pointers: 33,600 - 33,600 + 41 x 8 = 328 B."
    )
    assert second == "1,600 B: grid" and max(map(len, others)) < 100
    assert [name for line in others for name in line.removeprefix("800 B: ").split(", ")] == names


def test_a_path_leads_through_bases_and_a_base_is_never_moved():
    base = struct(None, "Base", array("big", 5000)) | {"base": True}
    empty = {"type": "Tag", "size": 1, "align": 1, "offset": 0, "fields": [], "base": True}
    derived = struct("d", "Derived", base, scalar("n", 4))
    derived["fields"].insert(1, empty)
    move = judged(kernel("k", derived))["k"]["advice"]["move"]
    assert (chosen(move), move["size"]) == (["d.big"], 16)


def test_the_members_of_a_base_keep_its_class_by_value():
    base = struct(None, "Base", array("u", 5000), array("v", 5001)) | {"base": True}
    plan = judged(kernel("k", struct("d", "D", base, scalar("n", 4))))["k"]["advice"][
        "move_members"
    ]
    assert (chosen(plan), plan["size"]) == (["d.v", "d.u"], 24)


def test_a_long_path_keeps_both_its_ends():
    field = array("table", 5000)
    for name in [*["layer"] * 40, "model"]:
        field = struct(name, "S", field, scalar("n", 8))
    line = advice_lines(kernel("k", field))[0]
    assert "move model.layer." in line and "layer.table (" in line and "..." in line


def test_members_are_reordered_after_their_base_and_not_before():
    base = struct(None, "Base", scalar("tag", 1)) | {"base": True}
    derived = struct("d", "D", base, scalar("x", 8), scalar("y", 4), scalar("z", 8))
    reorder = judged(kernel("k", derived))["k"]["advice"]["reorder"]
    assert reorder["types"] == [{"type": "D", "from": 32, "to": 24}]


@pytest.mark.parametrize(
    "shape",
    [
        {"size": 40003, "align": 1, "offsets": [0, 2, 40002]},
        {"size": 40080, "align": 8, "offsets": [0, 64, 40072]},
        {"size": 40000, "align": 8, "offsets": [0, 0, 0], "kind": "union"},
    ],
    ids=["packed with a hole", "unexplained hole", "union"],
)
def test_what_cannot_be_laid_out_again_is_only_moved_whole(shape):
    parts = [scalar("a", 1), array("big", 5000), scalar("b", 1)]
    fields = [part | {"offset": at} for part, at in zip(parts, shape["offsets"], strict=True)]
    advice = judged(kernel("k", shape | {"name": "s", "fields": fields}))["k"]["advice"]
    assert chosen(advice["move"]) == ["s"] and advice.keys() == {"excess", "move"}


def test_a_size_that_rests_on_a_guess_says_so():
    blob = {"offset": 8, "size": 5000, "align": None}
    given = {"name": "k", "limit": 100, "params": [{"offset": 0, "size": 4, "align": None}, blob]}
    assert advice_lines(given)[0].endswith("5,008 - 5,000 + 8 = about 16 B.")
    assert judged(given)["k"]["advice"]["move"]["exact"] is False


def test_many_small_parameters_get_one_struct():
    given = kernel("k", *(array(f"a{i}", 2) for i in range(20000)))
    assert "put the parameters in one struct" in advice_lines(given)[0]


def test_a_kernel_that_fits_gets_one_line():
    assert advice_lines(kernel("k", scalar("a", 1), scalar("b", 8))) == [
        "It fits, with 32,748 B to spare."
    ]
    loose = struct(None, "Loose", scalar("a", 1), scalar("b", 8), scalar("c", 1))
    assert advice_lines(kernel("k", array("all", 10, loose))) == [
        "It fits, with 32,524 B to spare. Reordering the fields of Loose (24 to 16 B) by alignment "
        "saves 80 B, leaving 160 B."
    ]


def blob(size, align=1):
    return {"size": size, "align": align}


MOST = "the most that any target allows"
OLD_PTX, OLD_SM = "PTX 8.0 is older than 8.1", "sm_61 is older than sm_70"


@pytest.mark.parametrize(
    ("setting", "params", "limit", "over", "reason"),
    [
        ({}, [blob(32764)], 32764, False, "assuming sm_70 and CUDA 12.1 or later"),
        ({"arch": "sm_70", "ptx": "8.1"}, [blob(32765)], 32764, True, MOST),
        ({"arch": "sm_90", "ptx": "8.0"}, [blob(4097)], 4096, True, OLD_PTX),
        ({"arch": "sm_90", "toolkit": 12}, [blob(1)], 4096, False, "CUDA 12.0 is older than 12.1"),
        ({"arch": "sm_61", "ptx": 8.0}, [], 4096, False, f"{OLD_SM}, and {OLD_PTX}"),
        ({"arch": "sm_61", "limit": 4096}, [], 4096, False, OLD_SM),
        ({"arch": "sm_61", "limit": 100}, [blob(101)], 100, True, "as stated"),
        ({"form": "ptx", "arch": "sm_90", "ptx": "8.0"}, [blob(4352)], 4352, False, OLD_PTX),
        ({"form": "ptx", "arch": "sm_90", "ptx": "8.0"}, [blob(4356)], 4352, True, OLD_PTX),
        ({"form": "ptx", "ptx": "1.4"}, [blob(257)], 256, True, "PTX 1.4 is older than 8.1"),
        ({"form": "source", "arch": "sm_61"}, [blob(4097)], 4096, True, OLD_SM),
        # The front end leaves the hole out of its sum.
        (
            {"form": "source", "arch": "sm_61"},
            [blob(1), blob(4088, 8), blob(1)],
            4352,
            False,
            OLD_SM,
        ),
        ({"form": "cubin", "arch": "sm_61"}, [blob(4096)], 4096, False, OLD_SM),
        ({"form": "cubin", "arch": "sm_61"}, [blob(4097)], 4352, False, OLD_SM),
    ],
)
def test_the_limit_and_its_reason(setting, params, limit, over, reason):
    found = judged(kernel("k", *params, **setting))["k"]
    assert (found["limit"], found["over"], found["limit_reason"]) == (limit, over, reason)


def test_the_shift_of_an_over_aligned_parameter_is_not_held_against_the_limit():
    params = [blob(32704, 64) | {"offset": 48}, blob(60) | {"offset": 32752}]
    found = judged({"name": "k", "form": "source", "arch": "sm_90", "params": params})["k"]
    assert (found["size"], found["counted"], found["over"]) == (32812, 32764, False)


@pytest.mark.parametrize(
    ("setting", "size", "needs", "words"),
    [
        ({"form": "ptx", "arch": "sm_80", "ptx": "8.0"}, 5000, {"ptx": "8.1"}, "PTX .version 8.1"),
        ({"form": "ptx", "arch": "sm_60", "ptx": "8.4"}, 5000, {"arch": "sm_70"}, ".target sm_70"),
        ({"toolkit": "11.8"}, 40000, {"toolkit": "12.1"}, "32,764 B: not enough"),
        ({"limit": 4096}, 5000, {"arch": "sm_70", "ptx": "8.1"}, "sm_70 or later with CUDA 12.1"),
    ],
)
def test_what_lifts_the_limit(setting, size, needs, words):
    given = kernel("k", blob(size), **setting)
    assert judged(given)["k"]["advice"]["target"] == {"limit": 32764, "fits": size < 32765} | needs
    assert words in "".join(advice_lines(given))


def test_no_target_lifts_the_users_own_limit():
    given = kernel("k", blob(4000), arch="sm_61")
    assert "target" not in judged(given, options=["--limit", "100"])["k"]["advice"]
