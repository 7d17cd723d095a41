"""Brackets the part of a program in which culens and CUPTI must count alike."""

import contextlib
import ctypes
import time

NO_SUCH_DEVICE = 12345


def mark(driver):
    # Counts reach a recording ten times a second: let those from before the marker get there.
    time.sleep(1)
    width = ctypes.c_size_t()
    # No framework calls this, and since it fails, culens records it in every mode.
    assert driver.cuDeviceGetTexture1DLinearMaxWidth(ctypes.byref(width), 1, 1, NO_SUCH_DEVICE)


@contextlib.contextmanager
def markers():
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == 0
    mark(driver)
    yield
    mark(driver)
