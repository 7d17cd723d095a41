"""python -m api.generator [--check]"""

import argparse
import sys
import sysconfig
from pathlib import Path

from . import emit, exports, headers, resources
from .functions import describe_library
from .overlay import Overlay, OverlayError, Row

API = Path(__file__).resolve().parent.parent
PIP_HEADERS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include"
PACKAGES = Path(sys.prefix) / "headers"


def driver_first(overlay: Path) -> tuple[bool, Path]:
    return overlay.stem != "driver", overlay


def main() -> int:
    parser = argparse.ArgumentParser(description="Generate culens's API tables.")
    parser.add_argument("--include", type=Path, default=PIP_HEADERS, help="NVIDIA's headers")
    parser.add_argument("--packages", type=Path, default=PACKAGES, help="the libraries' headers")
    parser.add_argument("--overlays", type=Path, default=API / "overlay")
    parser.add_argument("--output", type=Path, default=API / "generated")
    parser.add_argument("--check", action="store_true", help="fail if the output is stale")
    options = parser.parse_args()

    functions = []
    kinds: Row = {}
    try:
        for path in sorted(options.overlays.glob("*.toml"), key=driver_first):
            overlay = Overlay(path)
            versions = headers.parse_versions(overlay, options.include, options.packages)
            functions += describe_library(versions, overlay)
            kinds |= overlay.sections.get("kinds", {})
        functions.sort(key=lambda function: function.name.removeprefix("__"))
        files = emit.files(functions) | exports.files(functions) | resources.files(functions, kinds)
    except OverlayError as error:
        print(f"generator: {error}", file=sys.stderr)
        return 2

    for name, text in files.items():
        path = options.output / name
        if not options.check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            print(f"generator: {path} is stale: run `make tables`", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
