"""Judges one test by what culens says has come of it since its mark."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import _agent, _pytest_tidy

Held = dict[str, dict[str, Any]]


def _grown(before: Held, after: Held) -> set[str]:
    """A site that lets go of its last for each new one, as a gradient's does, stays level."""
    return {
        key
        for key in before.keys() & after.keys()
        if any(after[key][measure] > before[key][measure] for measure in ("count", "bytes"))
    }


@dataclass
class Verdict:
    used_cuda: bool = False
    was_repeated: bool = False
    complaint: str = ""  # Empty if the test may pass.
    findings: str = ""  # Of any severity, to explain a test that has failed by itself.


@dataclass
class Judge:
    """Its mark is made before the test is set up."""

    mark: str
    # The files and names of fixtures that outlast the test, and were set up for it.
    wider_fixtures: set[tuple[str, str]] = field(default_factory=set)
    dropped: int = 0

    def begin(self) -> None:
        _agent.mark(self.mark)

    def _is_the_tests(self, site: dict[str, Any]) -> bool:
        frames = {(frame.get("file"), frame.get("function")) for frame in site["stack"]}
        return not site["cache"] and not frames & self.wider_fixtures

    def _held_in(self, answer: dict[str, Any]) -> Held:
        self.dropped = answer["dropped"]
        return {site["key"]: site for site in answer["held"] if self._is_the_tests(site)}

    def _held_after_collecting(self) -> Held:
        _pytest_tidy.collect_garbage()
        return self._held_in(_agent.ask(since=self.mark))

    def _leaks(self, repeat: Callable[[], object], verdict: Verdict) -> Held:
        """Warm-up leaves something behind once, and a leak every time. Gives the last time's."""
        first = self._held_after_collecting()
        if not first:
            return {}
        repeat()
        verdict.was_repeated = True
        suspects = _grown(first, self._held_after_collecting())
        if not suspects:
            return {}
        # A compiler may warm up on the first call and record a graph on the second.
        _pytest_tidy.empty_caches()
        second, last_mark = self._held_after_collecting(), f"{self.mark} (third run)"
        _agent.mark(last_mark)
        repeat()
        _pytest_tidy.empty_caches()
        suspects &= _grown(second, self._held_after_collecting())
        last = self._held_in(_agent.ask(since=last_mark))
        return {key: site for key, site in last.items() if key in suspects}

    def _complaint_of_leaks(self, leaks: Held) -> str:
        lines = [f"culens: leak: the test leaves behind {site['text']}" for site in leaks.values()]
        advice = (
            "It was run three times, and left more each time, so this is no warm-up.\n"
            "Release it, or exempt the test with @pytest.mark.culens_exempt."
        )
        if self.dropped:
            advice += f"\nThis is uncertain, since {self.dropped} calls were dropped."
        return "".join(lines) + textwrap.indent(advice, "    ")

    def judge(self, has_passed: bool, repeat: Callable[[], object]) -> Verdict:
        answer = _agent.ask(since=self.mark, notes=True)
        if answer["launches"]:
            _pytest_tidy.wait_for_the_device()
            answer = _agent.ask(since=self.mark, notes=True)
        findings = answer["findings"]
        errors = [finding for finding in findings if finding["severity"] == "error"]
        verdict = Verdict(
            used_cuda=answer["calls"] > 0,
            complaint="".join(f"culens: {finding['text']}" for finding in errors).rstrip(),
            findings="".join(finding["text"] for finding in findings),
        )
        # A failure's traceback keeps the test's variables.
        if errors or not has_passed or not self._held_in(answer):
            return verdict
        if leaks := self._leaks(repeat, verdict):
            verdict.complaint = self._complaint_of_leaks(leaks)
        return verdict
