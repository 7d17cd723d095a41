"""Marks and findings from inside a traced CUDA program, a callback for launches and loads that
fail, and what fills a kernel's parameter space.

It runs the `culens` command, which it finds by the variable CULENS or on PATH.
"""

from ._agent import NotTraced
from ._command import Error
from ._failure import Failure, Frame
from ._hook import Hook, on_failure
from ._layout import Field, Layout, params
from ._report import Finding, Held, Report, mark, report
from ._run import run

__all__ = [
    "Error",
    "Failure",
    "Field",
    "Finding",
    "Frame",
    "Held",
    "Hook",
    "Layout",
    "NotTraced",
    "Report",
    "mark",
    "on_failure",
    "params",
    "report",
    "run",
]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext culens`."""
    from ._extension import load

    load(shell)


def unload_ipython_extension(shell: object) -> None:
    from ._extension import unload

    unload(shell)
