"""Prints how many events JAX's own profiler gets from the GPU, and their microseconds."""

import gzip
import json
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

square = jax.jit(lambda x: x @ x)
x = jnp.ones((2048, 2048))
square(x).block_until_ready()
with tempfile.TemporaryDirectory() as folder:
    with jax.profiler.trace(folder):
        for _ in range(50):
            square(x).block_until_ready()
    (trace,) = Path(folder).rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
kernels = [event for event in events if "kernel_details" in event.get("args", {})]
print(len(kernels), round(sum(kernel["dur"] for kernel in kernels)))
