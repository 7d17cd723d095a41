"""Runs each test between a mark and a question, and fails it by the answer."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections import Counter
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

from . import _agent
from ._command import Error
from ._pytest_judge import Judge, Verdict


def _forget_last_exception() -> None:
    """pytest keeps it for a debugger, and with it the variables of a repeat that failed."""
    for name in ("last_exc", "last_type", "last_value", "last_traceback"):
        with contextlib.suppress(AttributeError):
            delattr(sys, name)


def _tear_down_the_rest(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.TestReport:
    """Not through the hook for teardown, which other plug-ins expect once for each setup."""
    capture = item.config.pluginmanager.getplugin("capturemanager")

    def tear_down() -> None:
        with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
            item.session._setupstate.teardown_exact(nextitem)

    call = pytest.CallInfo.from_call(
        tear_down, "teardown", reraise=(pytest.exit.Exception, KeyboardInterrupt)
    )
    return pytest.TestReport.from_item_and_call(item, call)


class Runner:
    """In each process that runs tests."""

    def __init__(self) -> None:
        self._judge: Judge | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
        if self._judge and code and fixturedef.scope != "function":
            self._judge.wider_fixtures.add((code.co_filename, code.co_name))

    def _run(self, item: pytest.Item, until: pytest.Item) -> list[pytest.TestReport]:
        def repeat() -> None:
            runtestprotocol(item, log=False, nextitem=until)
            _forget_last_exception()

        self._judge = Judge(item.nodeid)
        self._judge.begin()
        reports = runtestprotocol(item, log=False, nextitem=until)
        main = reports[-2]
        has_passed = main.when == "call" and all(report.passed for report in reports)
        has_passed &= not hasattr(main, "wasxfail")
        try:
            verdict = self._judge.judge(has_passed, repeat)
        except Error as error:
            verdict = Verdict(complaint=f"culens could not judge the test: {error}")
        if has_passed and verdict.complaint:
            main.outcome, main.longrepr = "failed", verdict.complaint
        elif main.failed and verdict.findings:
            main.sections.append(("culens", verdict.findings))
        # It travels with the report, from a worker of xdist's too.
        vars(main)["culens"] = {"used_cuda": verdict.used_cuda, "repeated": verdict.was_repeated}
        return reports

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if item.get_closest_marker("culens_exempt"):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        # Wider fixtures stay until it is judged, or the last test to use one would fare otherwise.
        ends_a_scope = nextitem is None or item.parent not in nextitem.listchain()
        reports = self._run(item, cast(pytest.Item, item.parent if ends_a_scope else nextitem))
        if ends_a_scope:
            rest = _tear_down_the_rest(item, nextitem)
            if rest.failed and not reports[-1].failed:
                reports[-1] = rest
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True


class Summary:
    """In the process that reports."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if facts := getattr(report, "culens", None):
            self._counts.update(["judged", *(name for name in facts if facts[name])])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        counts = self._counts
        if counts["judged"]:
            terminalreporter.write_line(
                f"culens: {counts['judged']} judged, of which {counts['used_cuda']} used CUDA"
                f" and {counts['repeated']} ran again to tell warm-up from a leak"
            )


def register(config: pytest.Config) -> None:
    if not _agent.is_traced():
        raise pytest.UsageError(f"--culens: {_agent.HOW_TO_START}")
    config.pluginmanager.register(Runner(), "culens-runner")
    config.pluginmanager.register(Summary(), "culens-summary")
