"""The Julia package, by its own tests."""

import re
import shutil
from pathlib import Path

from harness import CULENS, ROOT, run
from julias import julia


def test_pkg_test_passes_offline():
    """On a copy and with a depot of its own, since Pkg writes to both. Most of it is compiling."""
    shutil.copytree(ROOT / "bindings/julia", "Culens", ignore=shutil.ignore_patterns("Manifest*"))
    # With no registry at all, Pkg would try to download one.
    registry = Path("depot/registries/Empty/Registry.toml")
    registry.parent.mkdir(parents=True)
    registry.write_text(
        'name = "Empty"\nuuid = "0ccb7017-ea4a-45e6-a7ee-e05cf5581708"\n[packages]\n'
    )
    env = {
        "CULENS": str(CULENS),
        "JULIA_DEPOT_PATH": f"{Path.cwd()}/depot:",
        "JULIA_PKG_OFFLINE": "true",
    }
    words = ["--startup-file=no", "-O0", "--project=Culens", "-e", "using Pkg; Pkg.test()"]
    done = run(julia(), *words, env=env)
    assert "Culens tests passed" in done.stdout + done.stderr
    assert not re.search("WARNING|Warning:", done.stderr), done.stderr
