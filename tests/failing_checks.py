"""What the report on each real program must say, given a folder that record_failures filled."""

import json
import re
import tarfile

from failing_cases import FAILING
from harness import FIXTURES, culens, report

# Most of a small recording is the tables that they all have, which an archive holds once.
ARCHIVES = FIXTURES / "v1/failures"
RULE_OF_TWIN = {case.corrected().name: case.rule for case in FAILING if case.twin}


def unpack_fixtures(folder):
    for path in sorted(ARCHIVES.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def findings_text(recording, *options):
    """The text of each finding."""
    text = culens("report", *options, recording).stdout
    return re.findall(r"^(?:error|warning|note): [a-z-]+: .*\n(?: .*\n)*", text, re.M)


def causes(summary):
    """A stale pointer that faults is told by both rules, the cause first."""
    shown = [x for x in summary["findings"] if x["severity"] != "note"]
    if shown and shown[0]["message"].endswith("illegal memory access followed"):
        fault = shown.pop(1)
        assert (fault["rule"], fault["stack"]) == ("async-fault", shown[0]["stack"])
    return [(x["severity"], x["rule"]) for x in shown]


def assert_healthy(recording, corrected_rule=None):
    summary = report("--all", recording)
    (run,) = summary["recordings"]
    assert summary["complete"] and summary["calls"] and not run["stand_in"]
    assert (run["ending"], run["status"]) == ("exited", 0)
    # What lives until the exit is a note of `leak` in any program.
    unwanted_notes = {corrected_rule} - {"leak"}
    found = summary["findings"]
    assert [x["message"] for x in found if x["severity"] != "note"] == []
    assert [x["message"] for x in found if x["rule"] in unwanted_notes] == []


def assert_told(case, recording, marks):
    def names_a_line(text, wanted):
        lines = {int(x) for x in re.findall(rf"\b{re.escape(case.source)}:(\d+)", text)}
        return any(lines.intersection(marks[mark]) for mark in wanted)

    summary = report("--all", recording)
    assert summary["complete"] and not summary["recordings"][0]["stand_in"]
    shown = causes(summary)
    texts = findings_text(recording, "--all")
    if case.severity == "note":
        assert shown == [], texts
        texts = [text for text in texts if text.startswith(f"note: {case.rule}: ")]
    else:
        assert shown == [(case.severity, case.rule)], texts
    assert texts, f"no note of {case.rule}"
    # A leak's first line has its amount and rate, and its line follows.
    first_line = texts[0] if case.rule == "leak" else texts[0].splitlines()[0]
    assert names_a_line(first_line, case.site.split()), texts[0]
    assert [word for word in case.words if not re.search(word, first_line, re.I)] == [], texts[0]
    assert [mark for mark in case.also.split() if not names_a_line(texts[0], [mark])] == [], texts[
        0
    ]


def check_case(case, folder):
    recording = folder / f"{case.name}.culens"
    if case.rule:
        assert_told(case, recording, json.loads(recording.with_suffix(".json").read_text()))
    else:
        assert_healthy(recording, RULE_OF_TWIN.get(case.name))


def was_recorded(sample, folder):
    checksums = folder / f"{sample.name}.json"
    return checksums.exists() and json.loads(checksums.read_text()) == sample.checksums


def check_sample(sample, folder):
    recording = folder / f"{sample.name}.culens"
    assert was_recorded(sample, folder), "the page has changed since"
    assert causes(report(recording)) in ([(x, sample.rule)] for x in ("error", "warning"))
    assert_healthy(folder / f"{sample.name}-fixed.culens", sample.rule)


def report_for_page(sample, folder):
    """As `culens run` prints it, less the folder that the sample ran in."""
    texts = findings_text(folder / f"{sample.name}.culens")
    return re.sub(rf"/[\w/-]+/{sample.name}/", "", "".join(f"culens: {text}" for text in texts))
