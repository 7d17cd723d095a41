"""Runs the cmocka programs of tests/unit."""

import pytest
from harness import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_unit(name):
    assert "PASSED" in run(BUILD / f"tests/unit_{name}").stderr
