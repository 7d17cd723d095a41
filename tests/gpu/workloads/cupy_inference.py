"""Requests of varying length: a cache of masks and CuPy's pool fill, and then level off."""

import functools
import random

import cupy
import numpy

WIDTH = 128


@functools.cache
def causal_mask(length):
    return cupy.asarray(numpy.tri(length, dtype=numpy.float32))


def attend(weights, x):
    query, key, value = x @ weights[0], x @ weights[1], x @ weights[2]
    scores = cupy.exp(query @ key.T / WIDTH**0.5) * causal_mask(len(x))
    return cupy.abs(scores / scores.sum(axis=1, keepdims=True) @ value).mean()


random.seed(0)
numbers = numpy.random.default_rng(0)
weights = cupy.asarray(numbers.standard_normal((3, WIDTH, WIDTH), dtype=numpy.float32) / WIDTH)
total = 0.0
for _ in range(1500):
    request = numbers.standard_normal((random.randrange(16, 116), WIDTH), dtype=numpy.float32)
    total += float(attend(weights, cupy.asarray(request)))
print(causal_mask.cache_info().currsize, "lengths", total)
