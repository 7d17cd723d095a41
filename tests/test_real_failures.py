"""Each rule against what a real driver did. scripts/keep-failures makes the fixtures."""

import os
from pathlib import Path

import pytest
from failing_cases import CASES
from failing_checks import check_case, check_sample, report_for_page, unpack_fixtures
from rule_pages import SAMPLES

# What scripts/record-failures made, to try it before any of it is kept.
FRESH = (
    os.environ.get("CULENS_TEST_RECORDINGS")
    and Path(os.environ["CULENS_TEST_RECORDINGS"]).resolve()
)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return FRESH or unpack_fixtures(tmp_path_factory.mktemp("failures"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, recordings):
    check_case(case, recordings)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_page_shows_the_report_that_its_program_gets(sample, recordings):
    check_sample(sample, recordings)
    shown = report_for_page(sample, recordings)
    assert sample.report == shown, "scripts/keep-failures --pages brings the page up to date"
