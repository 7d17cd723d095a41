"""Every kind of resource: what leaks is named with its line, count and bytes, and nothing else."""

import pytest
from harness import KIB, MIB, REAL_DRIVER, RESOURCES, account, leads_to, memory, record, report

pytestmark = pytest.mark.any_driver
SOURCE = "tests/programs/resources.c"
COUNT = 40
# The scenario: its kind, the bytes of each, and the mark of its line where that has another name.
LEAKS = {
    "device": ("device", MIB),
    "managed": ("managed", MIB),
    "pitched": ("device", 64 * KIB),
    "async": ("stream_ordered", MIB),
    "from-pool": ("stream_ordered", MIB),
    "pinned": ("pinned", 64 * KIB),
    "registered": ("registered", 64 * KIB),
    "array": ("array", 262144),
    "array-3d": ("array", 524288),
    "mipmap": ("mipmapped_array", 344064),
    "virtual-unmapped": ("virtual", 2 * MIB, "virtual"),
    "virtual-released": ("virtual", 2 * MIB, "virtual"),
    "virtual-retained": ("virtual", 2 * MIB, "virtual"),
    "graph-memory": ("graph_memory", MIB),
    "graph-auto-free": ("graph_memory", MIB),
    "graph-joined": ("graph_memory", MIB),
    "graph-node": ("graph_memory", MIB),
    "ipc": ("ipc", 0),
    "pool": ("pool", 0),
    "texture": ("texture", 0),
    "surface": ("surface", 0),
    "stream": ("stream", 0),
    "event": ("event", 0),
    "module": ("module", 0),
    "library": ("library", 0),
    "graph": ("graph", 0),
    "captured-graph": ("graph", 0),
    "executable": ("graph_exec", 0),
}


def findings(*arguments, **options):
    return record(RESOURCES, *arguments, **options)[1]["findings"]


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_of(name):
    kind, size, mark = (*LEAKS[name], name)[:3]
    (leak,) = findings(f"leak-{name}", COUNT)
    assert (leak["rule"], leak["severity"], leak["kind"]) == ("leak", "warning", kind)
    assert (leak["count"], leak["bytes"]) == (COUNT, COUNT * size)
    assert leads_to(leak["stack"], SOURCE, mark) and not leak["uncertain"]
    assert leak["bytes_per_iteration" if size else "count_per_iteration"] == (size or 1)


def test_virtual_memory_counts_once_however_it_is_mapped():
    (leak,) = {(x["kind"], x["stack"][0]["line"]) for x in findings("leak-virtual", COUNT)}
    assert leak[0] == "virtual"
    assert account("out.culens")["end"]["other"] == 2 * COUNT * 2 * MIB


def test_contexts_leak_too():
    (leak,) = findings("leak-context", 6)
    assert (leak["kind"], leak["count"]) == ("context", 6)


@pytest.mark.parametrize("scenario", ["tidy", "ipc", "leak-reservation"])
def test_nothing_is_left_by(scenario):
    record(RESOURCES, scenario, COUNT)
    assert report("--leaks=all", "out.culens")["findings"] == []
    assert all(x["end"]["other"] == 0 for x in memory("out.culens")["accounts"])


@pytest.mark.parametrize("scenario", ["reset", "destroy", "release"])
def test_what_goes_with_its_context_is_gone_but_was_never_released(scenario):
    found = {x["kind"]: (x["rule"], x["count"]) for x in findings(scenario, COUNT)}
    assert found == dict.fromkeys(["device", "pinned", "stream", "event"], ("leak", COUNT))
    device = account("out.culens")
    assert (device["peak"]["other"], device["end"]["other"]) == (COUNT * MIB, 0)


@pytest.mark.skipif(REAL_DRIVER, reason="it needs two devices")
def test_each_device_has_its_own_account():
    found = findings("two-devices", 50, env={"CULENS_STAND_IN_DEVICES": "2"})
    assert {x["device"]: x["bytes"] for x in found} == {0: 50 * MIB, 1: 100 * MIB}
    assert [account("out.culens", device=n)["end"]["other"] for n in (0, 1)] == [
        50 * MIB,
        100 * MIB,
    ]


def test_a_double_free_has_three_stacks():
    (bad,) = findings("free-twice")
    assert (bad["rule"], bad["severity"], bad["count"]) == ("bad-free", "error", 1)
    assert "freed twice" in bad["message"]
    assert leads_to(bad["stack"], SOURCE, "twice-second")
    assert leads_to(bad["first_free_stack"], SOURCE, "twice-first")
    assert leads_to(bad["allocation_stack"], SOURCE, "twice-allocation")


def test_a_free_by_the_wrong_function():
    found = {x["kind"]: x for x in findings("free-wrong-function")}
    assert set(found) == {"device", "pinned"}
    for kind, bad in found.items():
        assert "wrong function" in bad["message"]
        assert leads_to(bad["stack"], SOURCE, f"wrong-{kind}-free")
        assert leads_to(bad["allocation_stack"], SOURCE, f"wrong-{kind}-allocation")


def test_a_free_inside_a_block():
    (bad,) = findings("free-interior")
    assert "4,096 bytes inside" in bad["message"]
    assert leads_to(bad["stack"], SOURCE, "interior-free")
    assert leads_to(bad["allocation_stack"], SOURCE, "interior-allocation")
