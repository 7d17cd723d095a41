"""Becomes a kernel, with the variables of `culens env`.

Usage: python _kernel_launcher.py CULENS FOLDER COMMAND...

No process stays between Jupyter and the kernel, so signals and the kernel's watch on its parent
work as they do without culens. This is run by its path and imports nothing of the package: under
`python -m`, a file beside the notebook could stand in for a module of the standard library.
"""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

PROBLEM_VARIABLE = "CULENS_KERNEL_PROBLEM"
DEFAULT_FOLDER = "-"


def default_folder() -> Path:
    """Decided as the kernel starts, since one installation may serve many users."""
    state = os.environ.get("XDG_STATE_HOME", "")
    return Path(state if os.path.isabs(state) else Path.home() / ".local/state") / "culens"


def _tracing_variables(culens: str, folder: Path) -> dict[str, str | None]:
    """None unsets one. On failure the kernel still starts, so that the notebook can show why."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        done = subprocess.run(
            [culens, "env", "--json", "-o", folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        return {PROBLEM_VARIABLE: f"{error}; run `python -m culens install-kernel` again"}
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip()
        return {PROBLEM_VARIABLE: said or f"culens env ended with status {done.returncode}"}
    variables: dict[str, str | None] = json.loads(done.stdout)
    return variables


def _import_variables() -> dict[str, str]:
    """For a package that is used from a checkout, without being installed."""
    if (found := importlib.util.find_spec("culens")) and found.origin:
        return {}
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).resolve().parent.parent)]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def main(culens: str, folder: str, *command: str) -> None:
    recordings = default_folder() if folder == DEFAULT_FOLDER else Path(folder)
    variables = {**os.environ, **_tracing_variables(culens, recordings), **_import_variables()}
    os.execve(command[0], command, {k: v for k, v in variables.items() if v is not None})


if __name__ == "__main__":
    main(*sys.argv[1:])
