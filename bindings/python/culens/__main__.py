"""The command line of `python -m culens`."""

from __future__ import annotations

import argparse
import os
import shlex
import sys

from ._command import Error
from ._kernel_launcher import default_folder
from ._kernel_spec import install


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m culens")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "install a Jupyter kernel that runs this Python under culens"
    kernel = commands.add_parser("install-kernel", help=summary, description=summary)
    kernel.add_argument("--name", default="culens", help="Jupyter's name for it (%(default)s)")
    kernel.add_argument(
        "--display-name", default="Python 3 (culens)", help="its name in menus (%(default)s)"
    )
    kernel.add_argument(
        "-o", "--output", metavar="DIR", help="where recordings go (~/.local/state/culens)"
    )
    where = kernel.add_mutually_exclusive_group()
    where.add_argument("--user", action="store_true", help="for this user (the default)")
    where.add_argument("--prefix", help="under PREFIX/share/jupyter")
    where.add_argument(
        "--sys-prefix",
        action="store_const",
        const=sys.prefix,
        dest="prefix",
        help="in this Python's environment",
    )
    return parser


def main() -> int:
    given = _parser().parse_args()
    try:
        installed = install(given.name, given.display_name, given.prefix, given.output)
    except (Error, OSError) as error:
        print(f"culens: {error}", file=sys.stderr)
        return 2
    folder = os.path.abspath(given.output or default_folder())
    print(f'Installed the kernel "{given.display_name}" in {installed}')
    print(f"Each kernel that uses CUDA leaves a recording in {folder}")
    print(f"Read them with: culens report {shlex.quote(folder)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
