"""Installs a Jupyter kernel that culens traces."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path

from . import _kernel_launcher
from ._command import Error, find_command


def install(name: str, display_name: str, prefix: str | None, folder: str | None) -> Path:
    """For the user, or under `prefix`. Returns the folder of the kernel's description."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise Error(f"{name!r} cannot name a kernel: use letters, digits, '.', '_' and '-'")
    try:
        from ipykernel.kernelspec import make_ipkernel_cmd, write_kernel_spec
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError as error:
        raise Error(f"{error}: run `{sys.executable} -m pip install ipykernel`") from error
    kernel = make_ipkernel_cmd(
        # Not `extensions`, which would take the place of those in the user's configuration.
        extra_arguments=["--IPKernelApp.extra_extensions=culens"]
    )
    # As in ipykernel's own kernel: the debugger warns of frozen modules.
    kernel.insert(1, "-Xfrozen_modules=off")
    launcher = [
        sys.executable,
        os.path.abspath(_kernel_launcher.__file__),
        # The server's PATH may not be this one.
        find_command(),
        os.path.abspath(folder) if folder else _kernel_launcher.DEFAULT_FOLDER,
    ]
    with tempfile.TemporaryDirectory(prefix="culens-") as scratch:
        # ipykernel's own description has the logos, and what this version can do.
        staged = write_kernel_spec(
            os.path.join(scratch, name), {"argv": launcher + kernel, "display_name": display_name}
        )
        return Path(
            KernelSpecManager().install_kernel_spec(staged, name, user=not prefix, prefix=prefix)
        )
