import numpy as np
from markers import markers

# Numba still imports this, which NumPy has removed.
np.row_stack = np.vstack

from numba import cuda  # noqa: E402


@cuda.jit
def add(x, amount):
    x[cuda.grid(1)] += amount


with markers():
    x = cuda.to_device(np.arange(1024.0))
    for amount in range(500):
        add[4, 256](x, amount)
    print(x.copy_to_host().sum())
