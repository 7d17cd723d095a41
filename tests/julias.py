"""The Julia that tests use."""

import os
import shutil
from pathlib import Path

INSTALLED = Path(__file__).resolve().parent.parent / ".julia" / "bin" / "julia"


def find():
    """The checkout's own Julia, else the one on PATH. None if there is neither."""
    path = INSTALLED if os.access(INSTALLED, os.X_OK) else shutil.which("julia")
    return Path(path) if path else None


def julia():
    """As find, but skips the test if it is missing."""
    import pytest  # scripts/install-julia runs this file without it.

    return find() or pytest.skip("no Julia: scripts/install-julia installs it")


if __name__ == "__main__":
    print(find() or "")
