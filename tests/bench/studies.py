"""Ten JAX programs from learning, physics and economics, for programs.py. They have shaped the back end."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def contrastive_gradient(images: Array, texts: Array, for_images: Array, for_texts: Array) -> Any:
    """The loss of CLIP, on two projections."""
    def loss(for_images: Array, for_texts: Array) -> Array:
        a, b = (x / jnp.linalg.norm(x, axis=1, keepdims=True) for x in (images @ for_images, texts @ for_texts))
        logits = 14 * a @ b.T
        return -(jnp.trace(jax.nn.log_softmax(logits, 0)) + jnp.trace(jax.nn.log_softmax(logits, 1))) / len(a)

    return jax.value_and_grad(loss, (0, 1))(for_images, for_texts)


def dilated_stack(audio: Array, filters: Array, mixers: Array) -> Array:
    """Four gated layers of a WaveNet."""
    for layer, (taps, mix) in enumerate(zip(filters, mixers)):
        y = lax.conv_general_dilated(audio, taps / 8, (1,), [(2**layer, 0)], rhs_dilation=(2**layer,),
                                     dimension_numbers=("NWC", "WIO", "NWC"))
        signal, gate = jnp.split(y, 2, -1)
        audio = audio + (jnp.tanh(signal) * jax.nn.sigmoid(gate)) @ mix / 6
    return audio


def coupling_flow(x: Array, first: Array, second: Array) -> Any:
    """The likelihood of a normalising flow, and its gradient."""
    def loss(first: Array, second: Array) -> Array:
        def layer(halves: Any, weights: Any) -> Any:
            kept, moved = halves
            shift, scale = jnp.split(jax.nn.elu(kept @ weights[0] / 4) @ weights[1] / 16, 2, -1)
            return (moved * jnp.exp(jnp.tanh(scale)) + shift, kept), jnp.tanh(scale).sum(-1)

        halves, volumes = lax.scan(layer, tuple(jnp.split(x, 2, -1)), (first, second))
        return ((jnp.concatenate(halves, -1) ** 2).sum(-1) / 2 - volumes.sum(0)).mean()

    return jax.value_and_grad(loss, (0, 1))(first, second)


def factorisation_machine(fields: Array, labels: Array, table: Array, bias: Array) -> Any:
    rows = (fields * 211 + 97 * jnp.arange(fields.shape[1])) % len(table)

    def loss(table: Array, bias: Array) -> Array:
        vectors = table[rows] / 8
        score = bias[rows].mean(1) + (vectors.sum(1) ** 2 - (vectors**2).sum(1)).sum(1) / 2
        return jax.nn.softplus(-jnp.sign(labels) * score).mean()

    return jax.tree.map(lambda p, g: p - 0.1 * g, (table, bias), jax.grad(loss, (0, 1))(table, bias))


def embedding_step(points: Array, places: Array) -> Array:
    """One step of exact t-SNE."""
    def squares(x: Array) -> Array:
        norms = (x**2).sum(1)
        return norms[:, None] + norms - 2 * x @ x.T

    others = ~jnp.eye(len(points), dtype=bool)
    p = jax.nn.softmax(-squares(points) / 20, where=others)
    kernel = others / (1 + squares(places))
    pull = ((p + p.T) / (2 * len(p)) - kernel / kernel.sum()) * kernel
    return places - 400 * (pull.sum(1, keepdims=True) * places - pull @ places)


def maxwell_steps(field: Array, permittivity: Array) -> Array:
    """Finite differences in the time domain, on a plane."""
    speed = 0.5 / (1 + permittivity**2)

    def step(_: Array, fields: Any) -> Any:
        e, across, down = fields
        across, down = across - 0.5 * jnp.diff(e, axis=1), down + 0.5 * jnp.diff(e, axis=0)
        curl = jnp.diff(down, axis=0)[:, 1:-1] - jnp.diff(across, axis=1)[1:-1]
        return e.at[1:-1, 1:-1].add(speed[1:-1, 1:-1] * curl), across, down

    return lax.fori_loop(0, 30, step, (field, jnp.zeros_like(field[:, 1:]), jnp.zeros_like(field[1:])))[0]


def kepler_velocities(times: Array, orbits: Array, seen: Array) -> Array:
    """How well each of many orbits fits a star's radial velocities."""
    def misfit(orbit: Array) -> Array:
        eccentricity, mean = 0.8 * jax.nn.sigmoid(orbit[0]), times * jnp.exp(orbit[1] / 4) + orbit[2]
        anomaly = mean
        for _ in range(5):
            anomaly -= (anomaly - eccentricity * jnp.sin(anomaly) - mean) / (1 - eccentricity * jnp.cos(anomaly))
        angle = 2 * jnp.arctan2(jnp.sqrt(1 + eccentricity) * jnp.sin(anomaly / 2),
                                jnp.sqrt(1 - eccentricity) * jnp.cos(anomaly / 2))
        return ((jnp.cos(angle + orbit[3]) + eccentricity * jnp.cos(orbit[3]) - seen) ** 2).mean()

    return jax.vmap(misfit)(orbits)


def denoise_by_variation(image: Array) -> Array:
    """Chambolle's projection."""
    def divergence(p: Array) -> Array:
        return p[0] - jnp.roll(p[0], 1, 0) + p[1] - jnp.roll(p[1], 1, 1)

    def step(_: Array, p: Array) -> Array:
        u = divergence(p) - image / 0.3
        slope = jnp.stack([jnp.roll(u, -1, 0) - u, jnp.roll(u, -1, 1) - u])
        return (p + slope / 8) / (1 + jnp.sqrt((slope**2).sum(0)) / 8)

    return image - 0.3 * divergence(lax.fori_loop(0, 20, step, jnp.zeros((2, *image.shape))))


def value_iteration(rewards: Array, moves: Array) -> Array:
    """A household's savings problem, with shocks to its income."""
    grid, shocks = jnp.linspace(0.1, 10, len(rewards)), jax.nn.softmax(moves)
    spent = 1.02 * grid[:, None, None] + jnp.exp(rewards[0] / 4)[:, None] - grid
    utility = jnp.where(spent > 0, jnp.log(jnp.maximum(spent, 1e-9)), -1e6)
    return lax.fori_loop(0, 25, lambda _, v: (utility + 0.95 * shocks @ v.T).max(-1), jnp.zeros_like(rewards))


def range_doppler(echoes: Array, chirp: Array) -> Array:
    """A radar's pulse compression, and each cell against its neighbours' mean power."""
    compressed = jnp.fft.ifft(jnp.fft.fft(echoes) * jnp.fft.fft(chirp, echoes.shape[-1]).conj())
    power = jnp.abs(jnp.fft.fft(compressed * jnp.hanning(echoes.shape[1])[:, None], axis=1)) ** 2
    power = power.mean(0)
    return power / lax.reduce_window(power, 0.0, lax.add, (1, 17), (1, 1), "SAME")


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (contrastive_gradient, [of(F32, 1024, 512), of(F32, 1024, 384), of(F32, 512, 128), of(F32, 384, 128)]),
    (dilated_stack, [of(F32, 4, 8000, 32), of(F32, 4, 2, 32, 64), of(F32, 4, 32, 32)]),
    (coupling_flow, [of(F32, 4096, 16), of(F32, 6, 8, 96), of(F32, 6, 96, 16)]),
    (factorisation_machine, [of(S32, 8192, 26), of(F32, 8192), of(F32, 30_000, 16), of(F32, 30_000)]),
    (embedding_step, [of(F32, 2000, 30), of(F32, 2000, 2)]),
    (maxwell_steps, [of(F64, 500, 500), of(F64, 500, 500)]),
    (kepler_velocities, [of(F64, 200), of(F64, 2000, 4), of(F64, 200)]),
    (denoise_by_variation, [of(F32, 720, 1280)]),
    (value_iteration, [of(F32, 400, 11), of(F32, 11, 11)]),
    (range_doppler, [of(jnp.complex64, 4, 128, 2048), of(jnp.complex64, 200)]),
]
