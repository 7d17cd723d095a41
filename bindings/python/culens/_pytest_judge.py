"""Judges one test by what culens says has come of it since its mark."""

from __future__ import annotations

import gc
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import _agent, _pytest_tidy

Held = dict[str, dict[str, Any]]
EXEMPT = "exempt the test with @pytest.mark.culens_exempt"


def _grown(before: Held, after: Held) -> set[str]:
    """A site that lets go of its last for each new one, as a gradient's does, stays level."""
    return {
        key
        for key in before.keys() & after.keys()
        if any(after[key][measure] > before[key][measure] for measure in ("count", "bytes"))
    }


def _ask_once_the_device_is_done(mark: str) -> dict[str, Any]:
    answer = _agent.ask(since=mark, notes=True)
    if not answer["launches"]:
        return answer
    _pytest_tidy.wait_for_the_device()
    return _agent.ask(since=mark, notes=True)


def _errors_in(answer: dict[str, Any]) -> str:
    errors = [x["text"] for x in answer["findings"] if x["severity"] == "error"]
    return "".join(f"culens: {text}" for text in errors).rstrip()


def errors_during(mark: str, work: Callable[[], object]) -> str:
    _agent.mark(mark)
    work()
    return _errors_in(_ask_once_the_device_is_done(mark))


@dataclass
class Verdict:
    used_cuda: bool = False
    was_repeated: bool = False
    complaint: str = ""  # Empty if the test may pass.
    doubt: str = ""  # What it left behind, where a leak cannot be told from warm-up.
    findings: str = ""  # Of any severity, to explain a test that has failed by itself.


@dataclass
class Judge:
    """Its mark is made before the test is set up."""

    mark: str
    # The files and names of fixtures that outlast the test, and were set up for it.
    wider_fixtures: set[tuple[str, str]] = field(default_factory=set)
    verdict: Verdict = field(default_factory=Verdict)

    def begin(self) -> None:
        _agent.mark(self.mark)

    def _is_the_tests(self, site: dict[str, Any]) -> bool:
        frames = {(frame["file"], frame["function"]) for frame in site["stack"]}
        return not site["cache"] and not frames & self.wider_fixtures

    def _held_in(self, answer: dict[str, Any]) -> Held:
        return {site["key"]: site for site in answer["held"] if self._is_the_tests(site)}

    def _held(self) -> Held:
        return self._held_in(_agent.ask(since=self.mark))

    def _held_after_tidying(self) -> Held:
        """Twice, since a finalizer can make more garbage."""
        gc.collect()
        gc.collect()
        _pytest_tidy.empty_caches()
        return self._held()

    def _doubt(self, held: Held, reason: str) -> None:
        sites = "".join(site["text"] for site in held.values())
        self.verdict.doubt = f"{reason}, and leaves behind:\n{textwrap.indent(sites, '  ')}"

    def _repeat(self, repeat: Callable[[], bool], which: str, first: Held) -> str:
        """Gives its mark. The name comes last in that, since a long one is cut."""
        mark = f"{which} run of {self.mark}"
        self.verdict.was_repeated = True

        def run() -> None:
            if not repeat():
                self._doubt(first, "does not pass when it is run again")

        if errors := errors_during(mark, run):
            self.verdict.complaint = (
                f"{errors}\n    That was in the {which} run, which tells warm-up from a leak."
                f"\n    If it cannot run twice, {EXEMPT}."
            )
        return mark

    def _complain_of_leaks(self, answer: dict[str, Any], keys: set[str]) -> None:
        sites = [site["text"] for site in answer["held"] if site["key"] in keys]
        if not sites:
            return
        advice = "It was run three times, and left more each time, so this is no warm-up.\n"
        advice += f"Release it, or {EXEMPT}."
        if answer["dropped"]:
            advice += f"\nThis is uncertain, since {answer['dropped']} calls were dropped."
        lines = "".join(f"culens: leak: the test leaves behind {text}" for text in sites)
        self.verdict.complaint = lines + textwrap.indent(advice, "    ")

    def _look_for_leaks(self, repeat: Callable[[], bool] | None) -> None:
        """Warm-up leaves something behind once, and a leak every time."""
        gc.collect()
        first = self._held()
        if not first:
            return
        if not repeat:
            self._doubt(first, "was not run again")
            return
        self._repeat(repeat, "second", first)
        if self.verdict.complaint or not _grown(first, self._held()):
            return
        gc.collect()
        suspects = _grown(first, self._held())
        if not suspects:
            return
        # A compiler may warm up on the first call and record a graph on the second.
        second = self._held_after_tidying()
        mark = self._repeat(repeat, "third", first)
        suspects &= _grown(second, self._held_after_tidying())
        self._complain_of_leaks(_agent.ask(since=mark), suspects)

    def judge(self, has_passed: bool, repeat: Callable[[], bool] | None) -> Verdict:
        answer, verdict = _ask_once_the_device_is_done(self.mark), self.verdict
        verdict.used_cuda = answer["calls"] > 0
        verdict.complaint = _errors_in(answer)
        verdict.findings = "".join(finding["text"] for finding in answer["findings"])
        # A failure's traceback keeps the test's variables.
        if has_passed and not verdict.complaint and self._held_in(answer):
            self._look_for_leaks(repeat)
        return verdict
