"""Ten JAX programs from learning, imaging and mechanics, for programs.py. They have shaped the time model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def low_rank_gradient(x: Array, frozen: Array, down: Array, up: Array, labels: Array) -> Any:
    """Fine-tuning a classifier's head through a low-rank adapter, with smoothed labels."""
    def loss(down: Array, up: Array) -> Array:
        scores = jax.nn.log_softmax((x @ frozen + x @ down @ up / 4) / 20)
        return -(0.9 * jnp.take_along_axis(scores, labels[:, None], 1).mean() + 0.1 * scores.mean())

    return jax.value_and_grad(loss, (0, 1))(down, up)


def window_attention(image: Array, project: Array, bias: Array) -> Array:
    """Attention within shifted windows, as in a Swin transformer."""
    batch, side, _, width = image.shape
    x = jnp.roll(jax.nn.standardize(image), (3, 3), (1, 2)).reshape(batch, side // 7, 7, side // 7, 7, width)
    x = x.swapaxes(2, 3).reshape(-1, 49, width)
    q, k, v = (x @ project / 10).reshape(-1, 49, 3, 3, 32).transpose(2, 0, 3, 1, 4)
    y = (jax.nn.softmax(q @ k.swapaxes(-1, -2) / 6 + bias) @ v).swapaxes(1, 2)
    y = y.reshape(batch, side // 7, side // 7, 7, 7, width).swapaxes(2, 3).reshape(image.shape)
    return image + jnp.roll(y, (-3, -3), (1, 2))


def item_responses(answers: Array, abilities: Array, items: Array) -> Any:
    """The log posterior of a two-parameter logistic model, and its gradient."""
    def density(abilities: Array, items: Array) -> Array:
        logits = jnp.exp(items[0] / 4) * (abilities[:, None] - items[1])
        return jax.nn.log_sigmoid(jnp.where(answers > 50, logits, -logits)).mean() - (items**2).mean() / 2

    return jax.value_and_grad(density, (0, 1))(abilities, items)


def spiking_layer(currents: Array, weights: Array) -> Array:
    """Leaky integration with soft spikes."""
    def step(state: Any, current: Array) -> Any:
        voltage, spikes = state
        voltage = 0.9 * voltage * (1 - spikes) + current / 4 + spikes @ weights / 64
        spikes = jax.nn.sigmoid(4 * (voltage - 1))
        return (voltage, spikes), spikes.mean(1)

    return lax.scan(step, (jnp.zeros_like(currents[0]),) * 2, currents)[1]


def stein_step(particles: Array, precision: Array) -> Array:
    """Stein variational gradient descent on a Gaussian."""
    offsets = particles[:, None] - particles
    kernel = jnp.exp(-(offsets**2).sum(-1) / 10)
    pull = kernel @ -(particles @ (precision @ precision.T))
    return particles + (pull + (kernel[..., None] * offsets).sum(1) / 5) / len(particles)


def reaction_and_diffusion(seed: Array) -> Array:
    """The model of Gray and Scott."""
    def laplacian(x: Array) -> Array:
        edged = jnp.pad(x, 1, mode="edge")
        return edged[2:, 1:-1] + edged[:-2, 1:-1] + edged[1:-1, 2:] + edged[1:-1, :-2] - 4 * x

    def step(_: Array, state: Any) -> Any:
        u, v = state
        made = u * v * v
        return u + 0.16 * laplacian(u) - made + 0.04 * (1 - u), v + 0.08 * laplacian(v) + made - 0.1 * v

    return lax.fori_loop(0, 60, step, (jnp.ones_like(seed), 0.25 * jax.nn.sigmoid(seed)))[1]


def back_projection(sinogram: Array) -> Array:
    """Filtered back projection, as in a CT scanner."""
    views, cells = sinogram.shape
    filtered = jnp.fft.irfft(jnp.fft.rfft(sinogram) * jnp.fft.rfftfreq(cells), cells)
    angles, axis = jnp.arange(views) * jnp.pi / views, jnp.arange(192) - 96.0

    def smear(angle: Array, row: Array) -> Array:
        place = axis[:, None] * jnp.cos(angle) + axis * jnp.sin(angle) + cells / 2
        return jax.scipy.ndimage.map_coordinates(row, [place], order=1)

    return jax.vmap(smear)(angles, filtered).mean(0)


def neuron_ensemble(drive: Array) -> Array:
    """Hodgkin and Huxley's equations, by exponential Euler steps."""
    def relax(gate: Array, opening: Array, closing: Array) -> Array:
        steady = opening / (opening + closing)
        return steady + (gate - steady) * jnp.exp(-0.02 * (opening + closing))

    def step(state: Any, _: None) -> Any:
        v, m, h, n = state
        m = relax(m, 0.1 * (v + 40) / -jnp.expm1(-(v + 40) / 10), 4 * jnp.exp(-(v + 65) / 18))
        h = relax(h, 0.07 * jnp.exp(-(v + 65) / 20), jax.nn.sigmoid((v + 35) / 10))
        n = relax(n, 0.01 * (v + 55) / -jnp.expm1(-(v + 55) / 10), 0.125 * jnp.exp(-(v + 65) / 80))
        v += 0.02 * (8 + drive - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.4))
        return (v, m, h, n), v.mean()

    return lax.scan(step, tuple(jnp.full_like(drive, x) for x in (-65, 0.05, 0.6, 0.32)), length=200)[1]


def portfolio_risk(returns: Array, weights: Array) -> Any:
    """Drawdown, volatility and expected shortfall of many portfolios."""
    daily = 0.01 * returns @ jax.nn.softmax(weights, 0)
    wealth = jnp.cumsum(jnp.log1p(daily), 0)
    return (lax.cummax(wealth, 0) - wealth).max(0), daily.std(0), lax.top_k(-daily.T, 25)[0].mean(1)


def elastic_energy(nodes: Array, corners: Array, shapes: Array) -> Any:
    """The energy of neo-Hookean tetrahedra, and the forces on their nodes."""
    cells = (corners + jnp.arange(len(corners))[:, None] // 5) % len(nodes)

    def energy(nodes: Array) -> Array:
        edges = nodes[cells[:, 1:]] - nodes[cells[:, :1]]
        strain = jnp.eye(3) + 0.01 * edges @ shapes
        volume = jnp.log(jnp.linalg.det(strain))
        return (((strain**2).sum((1, 2)) - 3) / 2 - volume + 2 * volume**2).sum()

    return jax.value_and_grad(energy)(nodes)


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (low_rank_gradient, [of(F32, 2048, 384), of(F32, 384, 1000), of(F32, 384, 16), of(F32, 16, 1000), of(S32, 2048)]),
    (window_attention, [of(F32, 4, 56, 56, 96), of(F32, 96, 288), of(F32, 3, 49, 49)]),
    (item_responses, [of(S32, 20_000, 150), of(F32, 20_000), of(F32, 2, 150)]),
    (spiking_layer, [of(F32, 100, 64, 256), of(F32, 256, 256)]),
    (stein_step, [of(F32, 1000, 10), of(F32, 10, 10)]),
    (reaction_and_diffusion, [of(F32, 512, 512)]),
    (back_projection, [of(F32, 120, 256)]),
    (neuron_ensemble, [of(F64, 5000)]),
    (portfolio_risk, [of(F32, 1250, 100), of(F32, 100, 1000)]),
    (elastic_energy, [of(F64, 20_000, 3), of(S32, 100_000, 4), of(F64, 100_000, 3, 3)]),
]
