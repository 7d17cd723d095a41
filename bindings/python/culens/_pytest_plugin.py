"""Runs each test between a mark and a question, and fails it by the answer."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

from . import _agent
from ._command import Error
from ._pytest_judge import EXEMPT, Judge, Verdict, errors_during
from ._pytest_repeat import Repeater
from ._pytest_summary import Summary

# The last two belong to plug-ins that run the test themselves.
NOT_JUDGED = ("culens_exempt", "flaky", "forked")
MOST_NAMED = 5


def _tear_down_the_rest(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.TestReport:
    """Not through the hook for teardown, which other plug-ins expect once for each setup."""
    capture = item.config.pluginmanager.getplugin("capturemanager")

    def tear_down() -> None:
        with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
            item.session._setupstate.teardown_exact(nextitem)

    def tear_down_and_judge() -> None:
        if errors := errors_during(f"teardown after {item.nodeid}", tear_down):
            pytest.fail(errors, pytrace=False)

    call = pytest.CallInfo.from_call(
        tear_down_and_judge, "teardown", reraise=(pytest.exit.Exception, KeyboardInterrupt)
    )
    return pytest.TestReport.from_item_and_call(item, call)


class Runner:
    """In each process that runs tests."""

    def __init__(self, may_repeat: bool) -> None:
        self._may_repeat = may_repeat
        self._judge: Judge | None = None
        self._subtest_failed = False
        self._timeout: object | None = None
        self._repeated: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
        if self._judge and code and fixturedef.scope != "function":
            self._judge.wider_fixtures.add((code.co_filename, code.co_name))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """While a test runs, only its subtests are logged."""
        self._subtest_failed |= report.failed

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: object) -> None:
        self._timeout = settings

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self._timeout = None

    def _explain(self, failure: pytest.TestReport, verdict: Verdict) -> None:
        """A failure of the test's own."""
        lines = [verdict.findings] if verdict.findings else []
        if self._repeated:
            lines.append(
                "If this passes without --culens, a second run of an earlier test may have changed"
                f" what they share: {EXEMPT}.\nThe latest that ran again:\n  "
                + "\n  ".join(self._repeated[-MOST_NAMED:])
            )
        if lines:
            failure.sections.append(("culens", "".join(lines)))

    def _run(self, item: pytest.Item, until: pytest.Item) -> list[pytest.TestReport]:
        repeat = Repeater(item, until, self._timeout) if self._may_repeat else None
        self._judge, self._subtest_failed = Judge(item.nodeid), False
        self._judge.begin()
        reports = runtestprotocol(item, log=False, nextitem=until)
        main = reports[-2]
        is_expected = hasattr(main, "wasxfail")
        has_passed = main.when == "call" and all(report.passed for report in reports)
        try:
            verdict = self._judge.judge(
                has_passed and not is_expected and not self._subtest_failed, repeat
            )
        except Error as error:
            verdict = Verdict(complaint=f"culens could not judge the test: {error}")
        if main.failed:
            self._explain(main, verdict)
        elif verdict.complaint and not is_expected:
            main.outcome, main.longrepr = "failed", verdict.complaint
        if verdict.was_repeated:
            self._repeated.append(item.nodeid)
        Summary.attach(main, verdict)
        return reports

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if any(item.get_closest_marker(name) for name in NOT_JUDGED):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        # Wider fixtures stay until it is judged, or the last test to use one would fare otherwise.
        ends_a_scope = nextitem is None or item.parent not in nextitem.listchain()
        until = cast(pytest.Item, item.parent if ends_a_scope else nextitem)
        *reports, teardown = self._run(item, until)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        is_the_last = item.session.shouldfail or item.session.shouldstop
        if ends_a_scope or is_the_last:
            rest = _tear_down_the_rest(item, None if is_the_last else nextitem)
            teardown = rest if rest.failed and not teardown.failed else teardown
        item.ihook.pytest_runtest_logreport(report=teardown)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True


def register(config: pytest.Config) -> None:
    if not hasattr(pytest, "version_tuple"):
        raise pytest.UsageError("--culens needs pytest 7 or later")
    if not _agent.is_traced():
        raise pytest.UsageError(f"--culens: {_agent.HOW_TO_START}")
    if config.getoption("reruns", None):
        warning = "--culens runs the tests itself, so --reruns applies only to those marked flaky"
        config.issue_config_time_warning(pytest.PytestConfigWarning(warning), stacklevel=2)
    config.pluginmanager.register(Runner(not config.getoption("culens_once")), "culens-runner")
    config.pluginmanager.register(Summary(), "culens-summary")
