"""search-clobber's note on an autotuner that leaves its buffers unreset."""

import pytest
from harness import BUILD, leads_to, marked, of_rule, record

pytestmark = pytest.mark.any_driver

SOURCE = "tests/programs/autotuner.c"


def notes(*words):
    _, summary = record(BUILD / "tests/autotuner", *words)
    assert summary["complete"] and summary["findings"] == []
    return of_rule("search-clobber", "--all")


@pytest.mark.parametrize("later_launches", [0, 1000])
def test_the_real_launch_gets_what_the_timing_left(later_launches):
    (note,) = notes("unreset", later_launches)
    assert note["message"] == (
        f"store at autotuner.c:{marked(SOURCE, 'real')[0]} got, unreset, the buffer on which an "
        "autotuner seems to have timed 3 variants of it, in at least 260 runs; if it adds to its "
        "output, or updates it in place, that result is wrong"
    )
    assert (note["severity"], note["count"]) == ("note", 1)
    assert "reset_to_zero" in note["advice"] and "restore_value" in note["advice"]
    assert note["figures"] == {"variants": 3, "runs": 20 + 2 * 120}
    (search,) = note["related"]
    assert leads_to(note["stack"], SOURCE, "real") and leads_to(search["stack"], SOURCE, "timed")


@pytest.mark.parametrize("words", ["reset-only-for-timing", "in-rounds 1"])
def test_only_the_last_timed_run_and_the_launch_after_it_count(words):
    (note,) = notes(*words.split())
    assert leads_to(note["stack"], SOURCE, "real") and note["count"] == 1


@pytest.mark.parametrize(
    "words",
    [
        *(f"reset {how}" for how in range(4)),
        "on-scratch",
        "in-rounds 0",
        "benchmark",
        "benchmark 1",
    ],
)
def test_no_note(words):
    assert notes(*words.split()) == []
