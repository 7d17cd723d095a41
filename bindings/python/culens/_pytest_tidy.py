"""What is done after a test, so that only its own doing shows. Nothing here imports a framework."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any


def wait_for_the_device() -> None:
    """A kernel's fault would otherwise surface in some later test."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return
    context = ctypes.c_void_p()
    if driver.cuCtxGetCurrent(ctypes.byref(context)) == 0 and context:
        driver.cuCtxSynchronize()


def _drop_cublas_workspaces(torch: Any) -> None:
    """PyTorch keeps one, as a tensor, for each stream that a product has run on."""
    if torch.cuda.is_initialized():
        torch._C._cuda_clearCublasWorkspaces()


def _free_deferred(driver: Any) -> None:
    """Numba frees in batches of ten: handles from one queue, and memory from another."""
    if not driver.driver.is_initialized:
        return
    with driver.driver.get_active_context() as active:
        if not active:
            return
    context = sys.modules["numba.cuda"].current_context()
    context.deallocations.clear()
    context.memory_manager.deallocations.clear()


CACHES: dict[str, Callable[[Any], None]] = {
    "torch": _drop_cublas_workspaces,
    "numba.cuda.cudadrv.driver": _free_deferred,
}


def empty_caches() -> None:
    """Only for a test that has left more twice. These use what frameworks keep private."""
    for name, empty in CACHES.items():
        if module := sys.modules.get(name):
            with contextlib.suppress(Exception):
                empty(module)
