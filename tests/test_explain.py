"""`culens explain`, and the pages that it prints from."""

import re

import pytest
from harness import FIXTURES, ROOT, culens
from rule_pages import ALL_SAMPLES, SAMPLES, sections

SECTIONS = dict(sections())


def listed():
    return re.findall(r"^([a-z-]+)  ", culens("explain").stdout, re.M)


def test_every_rule_has_one_section_and_is_listed_with_its_first_paragraph():
    assert sorted(listed()) == sorted(sample.rule for sample in ALL_SAMPLES) and len(SECTIONS) == 15
    listing = " ".join(culens("explain").stdout.split())
    for rule, text in SECTIONS.items():
        summary = text.split("\n\n")[0].split()
        assert " ".join([rule, *summary]) in listing


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.rule)
def test_a_rule_is_explained_in_the_words_of_its_page(sample):
    shown = culens("explain", sample.rule).stdout
    assert shown.split() == [sample.rule, *re.sub(r"```\w*", "", SECTIONS[sample.rule]).split()]
    assert re.sub(r"^(?=.)", "    ", sample.source, flags=re.M) in shown
    prose = [line for line in shown.splitlines() if not line.startswith(" ")]
    assert all(len(line) <= 80 and line.count("`") % 2 == 0 for line in prose)
    assert not any("](" in line or line.startswith("|") for line in prose), "Markdown is left over"
    assert sample.corrected() != sample.source


@pytest.mark.parametrize("typed", ["OUT_OF_MEMORY", "Out-of_Memory", "out-of-memory:"])
def test_other_spellings(typed):
    assert culens("explain", typed).stdout == culens("explain", "out-of-memory").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["lanch-config"], "unknown rule 'lanch-config'; did you mean 'launch-config'?"),
        (["leak", "stale"], "unknown rule 'stale'; did you mean 'stale-pointer'?"),
        (["700"], "unknown rule '700'; `culens explain` lists them"),
        ([""], "unknown rule ''"),
        (["\x1b[2J" + "x" * 500], "unknown rule '\\x1b[2Jxxx"),
        (["--json", "leak"], "--json"),
        (["--", "true"], "explain takes rules"),
    ],
)
def test_bad_usage(words, message):
    done = culens("explain", *words, status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1 and done.stdout == ""


def test_a_report_gives_the_command_that_explains_its_findings():
    text = culens("report", FIXTURES / "v1/clobber.culens").stdout
    (command,) = re.findall(r"culens (explain .*)$", text, re.M)
    assert command == "explain search-clobber debug-logging"
    alone = [culens("explain", rule).stdout for rule in command.split()[1:]]
    assert culens(*command.split()).stdout == "\n\n".join(alone)
    assert "explain" not in culens("report", FIXTURES / "v1/distributed.culens").stdout
    survivors = culens("report", "--all", FIXTURES / "v1/losses.culens").stdout
    assert "note: leak" in survivors and re.findall(r"culens explain (.*)", survivors) == ["growth"]


def test_the_table_of_rules_links_to_each_section():
    page = (ROOT / "docs/findings.md").read_text()
    links = re.findall(r"^\| \[`([a-z-]+)`\]\((rules/\w+\.md)#\1\)", page, re.M)
    assert [rule for rule, _ in links] == listed()
    assert all(f"\n## {rule}\n" in (ROOT / "docs" / path).read_text() for rule, path in links)
