"""Namespaces of a test's own, where the machine allows them."""

import os
import subprocess

import pytest
from harness import run

UNSHARE = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]
NEW_PIDS = [*UNSHARE, "--pid", "--fork", "--mount-proc"]


def require(*command):
    try:
        works = not subprocess.run([*command, "true"], capture_output=True).returncode
    except FileNotFoundError:
        works = False
    if not works:
        pytest.skip(f"`{' '.join(command)}` is refused here")


def with_mounts(setup, script, **options):
    """Runs both in a shell whose mounts are its own."""
    require(*UNSHARE, "--mount")
    status = options.pop("status", 0)
    whole = f"{{ {setup}\n}} || exit 77\n{script}"
    done = run(*UNSHARE, "--mount", "sh", "-c", whole, status=None, **options)
    if done.returncode == 77:
        pytest.skip("those mounts cannot be made here: " + done.stderr)
    assert done.returncode == status, done.stderr
    return done


def small_shm(size):
    return f"mount -t tmpfs -o size={size} none /dev/shm"
