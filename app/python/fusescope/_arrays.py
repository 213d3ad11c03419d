"""Kinds of arrays, and values for those of which only the shape is known."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy


def is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def is_float(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jnp.inexact))


def as_numpy(value: Any) -> Any:
    return numpy.asarray(jax.random.key_data(value) if is_key(value.dtype) else value)


def seeded(aval: Any, random: numpy.random.Generator, positive: bool = False) -> Any:
    if is_key(aval.dtype):
        data = jax.eval_shape(jax.random.key_data, aval)
        bits = random.integers(1 << 32, size=data.shape, dtype=data.dtype)
        return jax.random.wrap_key_data(bits, impl=aval.dtype._impl)
    if aval.dtype == jax.dtypes.float0:
        return numpy.zeros(aval.shape, aval.dtype)
    if not is_float(aval.dtype):
        return numpy.asarray(random.integers(4, size=aval.shape, dtype=numpy.uint8)).astype(aval.dtype)
    values = random.random(aval.shape, numpy.float32) - numpy.float32(0 if positive else 0.5)
    # Weights of this size keep a deep network from overflowing.
    return numpy.asarray(values / math.sqrt(aval.shape[-2] if aval.ndim > 1 and aval.size else 1)).astype(aval.dtype)
