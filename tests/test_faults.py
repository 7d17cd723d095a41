"""async-fault and stale-pointer."""

import pytest
from harness import BUILD, culens, leads_to, marked, of_rule, record, report

pytestmark = pytest.mark.any_driver

FAULTS = BUILD / "tests/faults"
SOURCE = "tests/programs/faults.c"
RULES = {"async-fault", "stale-pointer", "failed-call"}
SIZE = 64 << 20


def findings(*words, options=()):
    record(FAULTS, *words, options=options)
    return [x for x in report("--all", "out.culens")["findings"] if x["rule"] in RULES]


def related(finding, role):
    return [x for x in finding["related"] if x["role"] == role]


def at(mark):
    return f"at faults.c:{marked(SOURCE, mark)[0]}"


@pytest.mark.parametrize(
    ("which", "handed"),
    [(0, "a null pointer"), (1, "an address that CUDA did not allocate"), (2, "freed memory")],
)
def test_the_launch_with_an_odd_pointer_leads(which, handed):
    *_, fault = findings("odd-pointer", which)
    assert fault["message"] == (
        f"an illegal memory access, likely in store {at('odd')}, "
        f"which was handed {handed} in parameter 1"
    )
    assert leads_to(fault["stack"], SOURCE, "odd")
    assert (fault["severity"], fault["count"], fault["followers"]) == ("error", 1, 2)
    assert fault["figures"] == {"unfinished_launches": 6}
    suspects = related(fault, "suspect")
    assert [(x["kernel"], x["count"]) for x in suspects] == [
        ("store", 1),
        ("look", 1),
        ("store", 3),
        ("at::look", 1),
    ]
    assert leads_to(suspects[2]["stack"], SOURCE, "good") and len(suspects[2]["params"]) == 1
    assert leads_to(related(fault, "report")[0]["stack"], SOURCE, "reported")


def test_a_freed_pointer_is_an_error_once_a_fault_follows():
    stale, _ = findings("odd-pointer", 2)
    assert (stale["rule"], stale["severity"]) == ("stale-pointer", "error")
    assert leads_to(related(stale, "free")[0]["stack"], SOURCE, "free")
    assert leads_to(related(stale, "allocation")[0]["stack"], SOURCE, "allocate")
    assert culens("report", "out.culens").stdout.splitlines()[0] == (
        f"error: stale-pointer: store {at('odd')} was handed, in parameter 1, a block of 64 MiB "
        f"that was freed {at('free')}, and an illegal memory access followed"
    )


def test_with_no_sign_no_launch_is_blamed():
    (fault,) = findings("no-sign", 0)
    assert fault["message"] == (
        "an illegal memory access in one of 2 launches, "
        f"from look {at('first')} to untyped {at('unsigned')}"
    )
    assert leads_to(fault["stack"], SOURCE, "reported") and "--sync" in fault["advice"]


def test_the_users_kernel_comes_before_a_librarys():
    (fault,) = findings("no-sign", 1)
    assert f"likely in untyped {at('unsigned')}" in fault["message"]


def test_sync_names_the_one():
    (fault,) = findings("no-sign", 0, options=["--sync"])
    assert fault["message"] == f"an illegal memory access in untyped {at('unsigned')}"
    assert [x["params"] for x in related(fault, "suspect")] == [["0x1000"]]
    assert "main" in [x["function"] for x in fault["stack"]] and "--sync" not in fault["advice"]


def test_only_the_latest_launches_are_remembered():
    (fault,) = findings("many", 100_000)
    assert "likely in store" in fault["message"]
    assert [x["count"] for x in related(fault, "suspect")] == [1, 2047]


WAYS = {
    "nothing": False,
    "its stream": True,
    "its stream, which is then destroyed": True,
    "the context": True,
    "an event after it": True,
    "an event before it": False,
    "an event after it, by polling": True,
    "a stream that waits for an event after it": True,
    "a stream that waits for an event before it": False,
    "another stream": False,
    "a copy to the host": True,
    "a copy to the host, from a stream that does not block": False,
    "a memset": False,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_launch_is_cleared_by_a_wait_that_covers_it(way):
    (fault,) = findings("waits", list(WAYS).index(way))
    kernels = [x["kernel"] for x in related(fault, "suspect")]
    assert kernels == (["store"] if WAYS[way] else ["store", "look"])


def test_a_leftover_pointer_is_a_note():
    (note,) = findings("leftover", 0)
    assert (note["rule"], note["severity"]) == ("stale-pointer", "note")
    assert leads_to(note["stack"], SOURCE, "leftover")
    assert note["figures"] == {"offset": 256, "block_bytes": SIZE}
    assert of_rule("stale-pointer") == []


def test_a_librarys_leftover_pointer_is_nothing():
    assert findings("leftover", 1) == []


def test_a_fault_after_the_launch_has_finished_proves_nothing():
    found = findings("leftover-then-fault", 0)
    assert [(x["rule"], x["severity"]) for x in found] == [
        ("async-fault", "error"),
        ("stale-pointer", "note"),
    ]


@pytest.mark.parametrize("by_hand", [0, 1])
def test_a_graph_that_outlives_its_memory(by_hand):
    stale, fault = findings("replay", by_hand)
    assert stale["message"] == (
        f"the graph launched {at('replay')} hands store a block of 64 MiB that was freed "
        f"{at('replay-free')}, and an illegal memory access followed"
    )
    assert leads_to(related(stale, "node")[0]["stack"], SOURCE, "node")
    assert stale["count"] == 1 and leads_to(fault["stack"], SOURCE, "replay")


@pytest.mark.parametrize(
    ("which", "words"),
    list(
        enumerate(
            [
                "reads from a block of 64 MiB that was freed",
                "writes to a block of 64 MiB that was freed",
                "writes 4,000 bytes past the end of its block: "
                "offset 67,108,768 + 4,096 bytes > 67,108,864",
                "writes 1 byte past the end of its block: 67,108,865 bytes > 67,108,864",
                "reads 16 bytes past the end of its block: 67,108,880 bytes > 67,108,864",
            ]
        )
    ),
)
def test_a_copy_that_misses_its_block(which, words):
    (stale,) = findings("copies", which)
    assert (stale["rule"], stale["severity"]) == ("stale-pointer", "error")
    assert f"faults.c:{marked(SOURCE, 'copy')[which]} {words}" in stale["message"]
    assert leads_to(related(stale, "allocation")[0]["stack"], SOURCE, "allocate")


def test_memory_that_a_pool_has_taken_back():
    (stale,) = findings("freed-in-order")
    assert stale["severity"] == "error" and "block of 1 KiB that was freed" in stale["message"]


def test_memory_that_went_with_its_context():
    (stale,) = findings("after-reset")
    assert related(stale, "free")[0]["call"] == "cuDevicePrimaryCtxReset_v2"
    assert f"freed {at('reset')}" in stale["message"]


@pytest.mark.parametrize("seed", range(4))
def test_blocks_that_come_and_go_are_never_stale(seed):
    assert findings("healthy", seed) == []
