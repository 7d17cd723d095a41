"""The plug-in's lines at the end of a run, in the process that reports."""

from __future__ import annotations

from typing import Any

import pytest

from ._pytest_judge import Verdict


class Summary:
    def __init__(self) -> None:
        self._judged = self._used_cuda = self._repeated = 0
        self._doubts: list[str] = []

    @staticmethod
    def attach(report: pytest.TestReport, verdict: Verdict) -> None:
        """It then travels with the report, from a worker of xdist's too."""
        vars(report)["culens"] = [verdict.used_cuda, verdict.was_repeated, verdict.doubt]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, "culens"):
            return
        used_cuda, was_repeated, doubt = report.culens
        self._judged += 1
        self._used_cuda += used_cuda
        self._repeated += was_repeated
        if doubt and not report.failed:
            self._doubts.append(f"culens: warm-up or a leak? {report.nodeid} {doubt}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for doubt in self._doubts:
            terminalreporter.write_line(doubt.rstrip())
        if self._judged:
            terminalreporter.write_line(
                f"culens: {self._judged} judged, of which {self._used_cuda} used CUDA"
                f" and {self._repeated} ran again to tell warm-up from a leak"
            )
