"""What fills a CUDA kernel's parameter space, and a callback for launches and loads that fail.

It runs the `culens` command, which it finds by the variable CULENS or on PATH.
"""

from ._command import Error
from ._failure import Failure, Frame
from ._hook import Hook, on_failure
from ._layout import Field, Layout, params
from ._run import run

__all__ = ["Error", "Failure", "Field", "Frame", "Hook", "Layout", "on_failure", "params", "run"]
