"""pytest's entry point. Every run of pytest imports it, so without --culens it imports nothing."""

from __future__ import annotations

from collections.abc import Iterator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("culens", "CUDA leaks and errors")
    group.addoption(
        "--culens",
        action="store_true",
        help="trace the run, and fail each test that leaves GPU memory or handles behind,"
        " or causes a CUDA error",
    )
    group.addoption(
        "--culens-once",
        action="store_true",
        help="run no test again to tell warm-up from a leak: only list what each leaves behind",
    )
    group.addoption(
        "--culens-options",
        default="",
        metavar="WORDS",
        help="for `culens run`, as in --culens-options='-o tests.culens --suppressions known.supp'",
    )


# Outside the other wrappers: output is not captured yet, and no conftest.py has been imported.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    if early_config.known_args_namespace.culens:
        from culens._pytest_start import start_again_traced

        start_again_traced(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "culens_exempt: --culens does not judge this test")
    if config.getoption("culens"):
        from culens._pytest_plugin import register

        register(config)
