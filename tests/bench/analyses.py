"""Ten JAX programs from statistics, signals and vision, for programs.py. They have shaped the back end."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from programs import floats

Array = Any


def mobile_block_gradient(x: Array, depthwise: Array, pointwise: Array) -> Any:
    def loss(depthwise: Array, pointwise: Array) -> Array:
        y = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"),
                                     feature_group_count=x.shape[-1])
        y = jax.nn.hard_swish(y) @ pointwise
        return lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID").mean()

    return jax.grad(loss, (0, 1))(depthwise, pointwise)


def fir_filter_bank(signal: Array, taps: Array) -> Array:
    bands = jax.vmap(lambda each: jnp.convolve(signal, each, mode="same"))(taps)
    return jnp.log1p((bands.reshape(len(taps), -1, 250) ** 2).mean(-1))


def histogram_equalisation(images: Array) -> Array:
    def equalise(image: Array) -> Array:
        levels = jnp.clip(128 + 32 * image, 0, 255).astype(jnp.int32)
        counts = jnp.bincount(levels.ravel(), length=256)
        return (jnp.cumsum(counts) / image.size)[levels]

    return jax.vmap(equalise)(images)


def cox_regression(x: Array, times: Array, weights: Array) -> Any:
    order = jnp.argsort(-times)

    def loss(weights: Array) -> Array:
        risk = x[order] @ weights / 8
        return (lax.cumlogsumexp(risk) - risk).mean()

    return jax.value_and_grad(loss)(weights)


def table_lookup(knots: Array, values: Array, queries: Array) -> Array:
    return jnp.interp(queries, jnp.linspace(-4, 4, len(knots)) + 1e-4 * jnp.tanh(knots), values)


def topic_model_step(counts: Array, topics: Array) -> Array:
    """Variational inference for latent Dirichlet allocation."""
    def expected(weights: Array) -> Array:
        return jnp.exp(jax.scipy.special.digamma(weights) - jax.scipy.special.digamma(weights.sum(1, keepdims=True)))

    counts, words = jnp.abs(counts), expected(1 + jnp.abs(topics))

    def step(_: Array, mix: Array) -> Array:
        return 0.1 + expected(mix) * ((counts / (expected(mix) @ words + 1e-9)) @ words.T)

    return lax.fori_loop(0, 8, step, jnp.ones((len(counts), len(topics))))


def box_suppression(boxes: Array, scores: Array) -> Array:
    low, high = boxes[:, :2], boxes[:, :2] + 0.1 + jnp.abs(boxes[:, 2:])
    common = jnp.maximum(jnp.minimum(high[:, None], high) - jnp.maximum(low[:, None], low), 0).prod(-1)
    area = (high - low).prod(-1)
    overlap = common / (area[:, None] + area - common)
    return scores * jnp.exp(-2 * jnp.where(scores[:, None] < scores, overlap, 0).max(1) ** 2)


def time_warping(first: Array, second: Array) -> Array:
    """Soft dynamic time warping, along the antidiagonals."""
    def distance(a: Array, b: Array) -> Array:
        cost, rows = ((a[:, None] - b) ** 2).sum(-1), jnp.arange(len(a))

        def step(last: Any, diagonal: Array) -> Any:
            columns = diagonal - rows
            here = jnp.where((columns >= 0) & (columns < len(b)), cost[rows, jnp.clip(columns, 0, len(b) - 1)], 1e4)
            paths = jnp.stack([last[1][1:], last[1][:-1], last[0][:-1]])
            return (last[1], jnp.pad(here - jax.nn.logsumexp(-paths, 0), (1, 0), constant_values=1e4)), None

        far = jnp.full(len(a) + 1, 1e4)
        return lax.scan(step, (far.at[0].set(0), far), jnp.arange(len(a) + len(b) - 1))[0][1][-1]

    return jax.vmap(distance)(first, second)


def tensor_factors(tensor: Array, a: Array, b: Array, c: Array) -> Any:
    def loss(factors: Any) -> Array:
        return ((jnp.einsum("ir,jr,kr->ijk", *factors) - tensor) ** 2).mean()

    return jax.value_and_grad(loss)((a, b, c))


def bootstrap_medians(sample: Array) -> Array:
    picks = jax.random.randint(jax.random.key(0), (256, len(sample)), 0, len(sample))
    return jnp.percentile(jnp.median(sample[picks], axis=1), jnp.array([2.5, 97.5]))


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (mobile_block_gradient, [floats(8, 56, 56, 32), floats(3, 3, 1, 32), floats(32, 64)]),
    (fir_filter_bank, [floats(160_000), floats(12, 129)]),
    (histogram_equalisation, [floats(8, 480, 640)]),
    (cox_regression, [floats(50_000, 40), floats(50_000), floats(40)]),
    (table_lookup, [floats(1000), floats(1000), floats(500_000)]),
    (topic_model_step, [floats(256, 4000), floats(20, 4000)]),
    (box_suppression, [floats(2000, 4), floats(2000)]),
    (time_warping, [floats(32, 150, 3), floats(32, 150, 3)]),
    (tensor_factors, [floats(120, 120, 120), floats(120, 10), floats(120, 10), floats(120, 10)]),
    (bootstrap_medians, [floats(2000)]),
]
