"""Ten programs of learning, graphs, fluids and images."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def gated_block_gradient(x: Array, gain: Array, gate: Array, up: Array, down: Array) -> Any:
    """RMS norm and SwiGLU, as in Llama."""
    def loss(weights: Any) -> Array:
        gain, gate, up, down = weights
        h = gain * x * lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-6)
        return ((x + (jax.nn.silu(h @ gate / 16) * (h @ up / 16)) @ down / 26) ** 2).mean()

    return jax.value_and_grad(loss)((gain, gate, up, down))


def point_features(clouds: Array, first: Array, second: Array) -> Array:
    """PointNet's encoder, with batch normalisation."""
    h = clouds - clouds.mean(1, keepdims=True)
    for weights in (first, second):
        h = jax.nn.relu(jax.nn.standardize(h @ weights, (0, 1)))
    return h.max(1)


def distillation_gradient(student: Array, teacher: Array, labels: Array) -> Any:
    def loss(student: Array) -> Array:
        soft = jax.nn.log_softmax(teacher / 2)
        divergence = (jnp.exp(soft) * (soft - jax.nn.log_softmax(student / 2))).sum(-1)
        hard = -jnp.take_along_axis(jax.nn.log_softmax(student), labels[..., None], -1)[..., 0]
        return jnp.average(4 * divergence + hard, weights=labels > 4)

    return jax.value_and_grad(loss)(student)


def structural_similarity(first: Array, second: Array) -> Array:
    window = jnp.exp(-(jnp.arange(11.0) - 5) ** 2 / 4.5)
    window = window / window.sum()

    def blur(x: Array) -> Array:
        x = lax.conv(x[:, None], window[None, None, :, None], (1, 1), "VALID")
        return lax.conv(x, window[None, None, None, :], (1, 1), "VALID")[:, 0]

    a, b = blur(first), blur(second)
    spread = blur(first**2) + blur(second**2) - a**2 - b**2
    return ((2 * a * b + 0.1) * (2 * (blur(first * second) - a * b) + 0.3)
            / ((a**2 + b**2 + 0.1) * (spread + 0.3))).mean((1, 2))


def pagerank(hops: Array, weights: Array) -> Array:
    count = len(hops) // 10
    sources = jnp.arange(len(hops)) // 10
    targets, weights = (31 * sources + 977 * hops) % count, jnp.exp(weights)
    shares = weights / jax.ops.segment_sum(weights, sources, count)[sources]

    def step(_: Array, rank: Array) -> Array:
        return 0.15 + 0.85 * jax.ops.segment_sum(shares * rank[sources], targets, count)

    return lax.fori_loop(0, 12, step, jnp.ones(count))


def oscillator_network(phases: Array, rates: Array, couplings: Array) -> Array:
    """Kuramoto's model, by the midpoint rule."""
    def slope(phases: Array) -> Array:
        return rates + (couplings * jnp.sin(phases - phases[:, None])).mean(1)

    return lax.fori_loop(0, 10, lambda _, p: p + 0.05 * slope(p + 0.025 * slope(p)), phases)


def shock_tube(noise: Array) -> Array:
    """Euler's equations for many tubes, by finite volumes with limited slopes."""
    def flux_and_speed(u: Array) -> Any:
        velocity = u[1] / u[0]
        pressure = 0.4 * (u[2] - u[1] * velocity / 2)
        return (jnp.stack([u[1], u[1] * velocity + pressure, (u[2] + pressure) * velocity]),
                jnp.abs(velocity) + jnp.sqrt(1.4 * pressure / u[0]))

    def step(_: Array, u: Array) -> Array:
        edged = jnp.pad(u, ((0, 0), (0, 0), (2, 2)), mode="edge")
        jumps = jnp.diff(edged)
        slopes = jnp.maximum(jumps[..., 1:] * jumps[..., :-1], 0) * (jumps[..., 1:] + jumps[..., :-1]) / (
            jumps[..., 1:] ** 2 + jumps[..., :-1] ** 2 + 1e-12)
        left, right = (edged[..., 1:-1] + slopes / 2)[..., :-1], (edged[..., 1:-1] - slopes / 2)[..., 1:]
        (f, a), (g, b) = flux_and_speed(left), flux_and_speed(right)
        return u - 0.1 * jnp.diff(f + g - jnp.maximum(a, b) * (right - left))

    density = jnp.where(jnp.arange(noise.shape[1]) < noise.shape[1] // 2, 1, 0.3) * (1 + 0.01 * jnp.tanh(noise))
    return lax.fori_loop(0, 20, step, jnp.stack([density, 0 * density, 2.5 * density]))


def least_squares_factors(ratings: Array, rated: Array, items: Array) -> Array:
    """Half a step of alternating least squares."""
    def fit(ratings: Array, rated: Array) -> Array:
        seen = items[(rated * 37 + jnp.arange(len(rated))) % len(items)]
        return jax.scipy.linalg.solve(seen.T @ seen + 5 * jnp.eye(items.shape[1]), seen.T @ ratings, assume_a="pos")

    return jax.vmap(fit)(ratings, rated)


def actor_critic_gradient(states: Array, rewards: Array, actions: Array, hidden: Array, heads: Array) -> Any:
    """With generalised advantages."""
    def loss(hidden: Array, heads: Array) -> Array:
        out = jnp.tanh(states @ hidden / 6) @ heads / 8
        values, scores = out[..., 0], jax.nn.log_softmax(out[..., 1:])
        errors = lax.stop_gradient(rewards[:-1] + 0.99 * values[1:] - values[:-1])
        advantages = lax.scan(lambda later, error: (error + 0.94 * later,) * 2, 0 * errors[0], errors, reverse=True)[1]
        taken = (scores * jax.nn.one_hot(actions % 6, 6)).sum(-1)[:-1]
        targets = advantages + lax.stop_gradient(values[:-1])
        return ((values[:-1] - targets) ** 2 / 2 - advantages * taken).mean() + 0.01 * (jnp.exp(scores) * scores).mean()

    return jax.grad(loss, (0, 1))(hidden, heads)


def structure_factor(positions: Array, waves: Array) -> Array:
    """What a sample of atoms scatters, averaged over its frames."""
    return (jnp.abs(jnp.exp(1j * positions @ waves.T).sum(1)) ** 2).mean(0) / positions.shape[1]


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (gated_block_gradient, [of(F32, 4, 256, 256), of(F32, 256), *[of(F32, 256, 688)] * 2, of(F32, 688, 256)]),
    (point_features, [of(F32, 32, 1024, 3), of(F32, 3, 64), of(F32, 64, 128)]),
    (distillation_gradient, [*[of(F32, 4, 128, 8000)] * 2, of(S32, 4, 128)]),
    (structural_similarity, [of(F32, 4, 384, 512)] * 2),
    (pagerank, [of(S32, 600_000), of(F32, 600_000)]),
    (oscillator_network, [of(F64, 600), of(F64, 600), of(F64, 600, 600)]),
    (shock_tube, [of(F64, 32, 2000)]),
    (least_squares_factors, [of(F32, 2000, 64), of(S32, 2000, 64), of(F32, 5000, 16)]),
    (actor_critic_gradient, [of(F32, 128, 256, 32), of(F32, 128, 256), of(S32, 128, 256), of(F32, 32, 64),
                             of(F32, 64, 7)]),
    (structure_factor, [of(F32, 8, 1000, 3), of(F32, 600, 3)]),
]
