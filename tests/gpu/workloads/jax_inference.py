"""Requests of varying length, padded to 8 buckets: each compiles once, and then nothing grows."""

import functools
import random

import jax
import jax.numpy as jnp
import numpy

WIDTH = 128
BUCKET = 16


@functools.cache
def causal_mask(length):
    return jax.device_put(numpy.tri(length, dtype=bool))


@jax.jit
def attend(weights, x, mask):
    query, key, value = x @ weights[0], x @ weights[1], x @ weights[2]
    scores = jnp.where(mask, query @ key.T / WIDTH**0.5, -1e9)
    return jnp.abs(jax.nn.softmax(scores) @ value).mean()


assert jax.default_backend() == "gpu"
random.seed(0)
numbers = numpy.random.default_rng(0)
weights = jax.device_put(numbers.standard_normal((3, WIDTH, WIDTH), dtype=numpy.float32) / WIDTH)
total = 0.0
for _ in range(1500):
    length = random.randint(1, 8 * BUCKET)
    padding = -length % BUCKET
    request = numbers.standard_normal((length, WIDTH), dtype=numpy.float32)
    padded = numpy.pad(request, ((0, padding), (0, 0)))
    total += float(attend(weights, padded, causal_mask(length + padding)))
print(causal_mask.cache_info().currsize, "lengths", total)
