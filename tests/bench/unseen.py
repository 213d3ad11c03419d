"""Ten programs that were written after the last change to the back end. Never tune to them: write a new round."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def sparse_autoencoder_gradient(activations: Array, encoder: Array, decoder: Array, bias: Array) -> Any:
    """It keeps the 16 strongest features."""
    def loss(encoder: Array, decoder: Array, bias: Array) -> Array:
        features = jax.nn.softplus((activations - bias) @ encoder / 16)
        strengths, chosen = lax.top_k(features, 16)
        rows = decoder / jnp.linalg.norm(decoder, axis=1, keepdims=True)
        return ((jnp.einsum("bk,bkd->bd", strengths, rows[chosen]) + bias - activations) ** 2).mean()

    return jax.value_and_grad(loss, (0, 1, 2))(encoder, decoder, bias)


def segmentation_net(images: Array, first: Array, second: Array, up: Array, head: Array) -> Array:
    """One level of a U-Net."""
    def block(x: Array, weights: Array) -> Array:
        x = lax.conv_general_dilated(x, weights, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        return jax.nn.leaky_relu(jax.nn.standardize(x, (1, 2)))

    skip = block(images, first)
    low = block(lax.reduce_window(skip, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"), second)
    joined = jnp.concatenate([skip, lax.conv_transpose(low, up / 8, (2, 2), "VALID")], -1)
    return jax.nn.softmax(joined @ head / 8)


def linear_attention(queries: Array, keys: Array, values: Array) -> Array:
    """Causal, in chunks."""
    q, k = jax.nn.elu(queries) + 1, jax.nn.elu(keys) + 1
    summaries = jnp.einsum("hctd,hcte->hcde", k, values)
    earlier = jnp.cumsum(summaries, 1) - summaries
    scores = jnp.tril(q @ k.mT)
    totals = scores.sum(-1) + jnp.einsum("hctd,hcd->hct", q, jnp.cumsum(k.sum(2), 1) - k.sum(2))
    return (scores @ values + q @ earlier) / totals[..., None]


def negative_binomial_gradient(counts: Array, design: Array, effects: Array, dispersions: Array) -> Any:
    """A regression for each gene."""
    def log_likelihood(effects: Array, dispersions: Array) -> Array:
        mean, size = jnp.exp(3 + 0.2 * design @ effects), jnp.exp(dispersions)
        ways = jax.scipy.special.gammaln(counts + size) - jax.scipy.special.gammaln(size)
        return (ways - size * jnp.log1p(mean / size) + counts * jnp.log(mean / (mean + size))).mean()

    return jax.value_and_grad(log_likelihood, (0, 1))(effects, dispersions)


def smoothed_particles(positions: Array, velocities: Array) -> Array:
    """The accelerations of smoothed-particle hydrodynamics."""
    arrows = positions[:, None] - positions
    distances = jnp.sqrt((arrows**2).sum(-1) + 1e-9)
    near = jnp.maximum(1 - distances / 0.8, 0)
    density = (near**4 * (1 + 5 * distances)).sum(1)
    pressure = density**1.4 / density**2
    closing = jnp.minimum(((velocities[:, None] - velocities) * arrows).sum(-1), 0) / (distances**2 + 0.01)
    return (((pressure[:, None] + pressure - 0.1 * closing) * near**3)[..., None] * arrows).sum(1)


def seismic_shots(speeds: Array, wavelet: Array) -> Array:
    """Acoustic waves, to fourth order in space."""
    courant = (0.3 + 0.05 * jnp.tanh(speeds)) ** 2

    def step(state: Any, pulse: Array) -> Any:
        before, now = state
        p = jnp.pad(now, 2)
        near = p[1:-3, 2:-2] + p[3:-1, 2:-2] + p[2:-2, 1:-3] + p[2:-2, 3:-1]
        far = p[:-4, 2:-2] + p[4:, 2:-2] + p[2:-2, :-4] + p[2:-2, 4:]
        after = (2 * now - before + courant * (4 / 3 * near - far / 12 - 5 * now)).at[4, len(now) // 2].add(pulse)
        return (now, after), after[2]

    return lax.scan(step, (0.01 * speeds, 0.01 * speeds), wavelet)[1]


def principal_strains(displacements: Array) -> Any:
    """Of a volume, with von Mises's stress."""
    slopes = jnp.stack([jnp.stack(jnp.gradient(part), -1) for part in displacements], -2)
    strains = jnp.linalg.eigvalsh((slopes + slopes.mT) / 2)
    return strains[..., -1], jnp.sqrt(((strains - jnp.roll(strains, 1, -1)) ** 2).sum(-1) / 2)


def phase_retrieval(image: Array, start: Array) -> Array:
    """Fienup's error reduction."""
    support = jnp.pad(jnp.ones((len(image) // 2,) * 2), len(image) // 4)
    measured = jnp.abs(jnp.fft.fft2(support * (2 + image)))

    def step(_: Array, guess: Array) -> Array:
        spectrum = jnp.fft.fft2(guess)
        return support * jnp.fft.ifft2(measured * spectrum / (jnp.abs(spectrum) + 50)).real

    return lax.fori_loop(0, 6, step, support * (2 + image + 0.1 * start))


def regression_monte_carlo(shocks: Array) -> Array:
    """Longstaff and Schwartz's price of an American put."""
    prices = jnp.exp(jnp.cumsum(0.04 * shocks, 0))

    def step(value: Array, price: Array) -> Any:
        payoff = jnp.maximum(1 - price, 0)
        basis = jnp.vander(price - 1, 4) * (payoff > 0)[:, None]
        fitted = basis @ jnp.linalg.solve(basis.T @ basis + 1e-6 * jnp.eye(4), basis.T @ (0.998 * value))
        return jnp.where(payoff > jnp.maximum(fitted, 0), payoff, 0.998 * value), None

    return lax.scan(step, jnp.maximum(1 - prices[-1], 0), prices[:-1], reverse=True)[0].mean()


def skip_gram_step(words: Array, contexts: Array, centres: Array, others: Array) -> Any:
    """The first of the other words is the true context."""
    rows = (centres * 193 + jnp.arange(len(centres))) % len(words)
    columns = (others * 197 + 7 * jnp.arange(len(centres))[:, None]) % len(words)

    def loss(words: Array, contexts: Array) -> Array:
        scores = jnp.einsum("bd,bkd->bk", words[rows], contexts[columns]) / 10
        return -(jax.nn.log_sigmoid(scores[:, 0]).sum() + jax.nn.log_sigmoid(-scores[:, 1:]).sum())

    return [table - 0.05 * slope for table, slope in zip((words, contexts), jax.grad(loss, (0, 1))(words, contexts))]


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (sparse_autoencoder_gradient, [of(F32, 512, 256), of(F32, 256, 4096), of(F32, 4096, 256), of(F32, 256)]),
    (segmentation_net, [of(F32, 4, 128, 128, 3), of(F32, 3, 3, 3, 32), of(F32, 3, 3, 32, 64), of(F32, 2, 2, 64, 32),
                        of(F32, 64, 5)]),
    (linear_attention, [of(F32, 8, 32, 64, 64)] * 3),
    (negative_binomial_gradient, [of(S32, 200, 5000), of(F32, 200, 6), of(F32, 6, 5000), of(F32, 5000)]),
    (smoothed_particles, [of(F64, 1500, 3)] * 2),
    (seismic_shots, [of(F32, 400, 600), of(F32, 100)]),
    (principal_strains, [of(F32, 3, 40, 40, 32)]),
    (phase_retrieval, [of(F32, 384, 384)] * 2),
    (regression_monte_carlo, [of(F64, 40, 30_000)]),
    (skip_gram_step, [*[of(F32, 20_000, 100)] * 2, of(S32, 4096), of(S32, 4096, 6)]),
]
