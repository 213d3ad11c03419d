"""Programs that lean on libraries, strides and the functions of f64."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any
NHWC = ("NHWC", "HWIO", "NHWC")


def autoencoder_gradient(images: Array, down: Array, deeper: Array, up: Array, out: Array) -> Any:
    def loss(weights: Any) -> Array:
        h = images
        for each in weights[:2]:
            h = jax.nn.silu(lax.conv_general_dilated(h, each / 12, (2, 2), "SAME", dimension_numbers=NHWC))
        h = jax.nn.silu(lax.conv_transpose(h, weights[2] / 16, (2, 2), "SAME"))
        return ((lax.conv_transpose(h, weights[3] / 12, (2, 2), "SAME") - images) ** 2).mean()

    return jax.grad(loss)((down, deeper, up, out))


def whiten_patches(patches: Array) -> Array:
    """ZCA."""
    centred = patches - patches.mean(0)
    values, vectors = jnp.linalg.eigh(centred.T @ centred / len(patches))
    return centred @ (vectors * lax.rsqrt(values + 0.1) @ vectors.T)


def align_structures(frames: Array, reference: Array) -> Array:
    """Kabsch's rotation, and the distance that is left."""
    def distance(frame: Array) -> Array:
        frame = reference + 0.3 * (frame - frame.mean(0))
        left, _, right = jnp.linalg.svd(frame.T @ reference)
        rotation = left.at[:, 2].multiply(jnp.sign(jnp.linalg.det(left @ right))) @ right
        return jnp.sqrt(((frame @ rotation - reference) ** 2).sum(1).mean())

    return jax.vmap(distance)(frames)


def lyapunov_spectra(starts: Array) -> Array:
    """Of a ring of coupled maps."""
    def advance(x: Array) -> Array:
        return 0.7 * jnp.sin(x) + 0.4 * jnp.tanh(jnp.roll(x, 1))

    def step(state: Any, _: None) -> Any:
        x, basis = state
        basis, stretch = jnp.linalg.qr(jax.jacfwd(advance)(x) @ basis)
        return (advance(x), basis), jnp.log(jnp.abs(jnp.diag(stretch)))

    return jax.vmap(lambda x: lax.scan(step, (x, jnp.eye(len(x))), length=30)[1].mean(0))(starts)


def implicit_diffusion(field: Array, conductivity: Array) -> Array:
    """By alternating directions."""
    def sweep(u: Array, rate: Array) -> Array:
        below, above = (-rate).at[:, 0].set(0), (-rate).at[:, -1].set(0)
        return lax.linalg.tridiagonal_solve(below, 1 + 2 * rate, above, u[..., None])[..., 0].T

    rate = jax.nn.softplus(conductivity)
    return lax.fori_loop(0, 5, lambda _, u: sweep(sweep(u, rate), rate.T), field)


def band_energies(momenta: Array, hoppings: Array) -> Array:
    """A tight-binding model's density of states."""
    half = jnp.einsum("kd,dab->kab", jnp.exp(1j * momenta), hoppings)
    energies = jnp.linalg.eigvalsh(half + half.conj().mT)
    return jnp.exp(-((energies[..., None] - jnp.linspace(-12, 12, 64)) ** 2) * 4).mean((0, 1))


def growth_model(values: Array, shocks: Array) -> Array:
    """Bellman's operator, with a utility of constant relative risk aversion."""
    capital = jnp.linspace(0.1, 8, len(values))
    income = jnp.exp(0.1 * shocks) * capital[:, None] ** 0.36 + 0.9 * capital[:, None]
    spent = jnp.maximum(income[..., None] - capital, 1e-3)
    return (spent**-1.3 / -1.3 + 0.96 * values.mean(1)).max(-1)


def implied_volatilities(moneyness: Array, years: Array, noise: Array) -> Array:
    def price(volatility: Array) -> Array:
        spread = volatility * jnp.sqrt(0.5 + jnp.abs(years))
        upper = 0.1 * moneyness / spread + spread / 2
        return jnp.exp(0.1 * moneyness) * jax.scipy.stats.norm.cdf(upper) - jax.scipy.stats.norm.cdf(upper - spread)

    def newton(_: Array, volatility: Array) -> Array:
        value, vega = jax.jvp(price, (volatility,), (jnp.ones_like(volatility),))
        return volatility - (value - quoted) / vega

    quoted = price(0.4 + 0.05 * jnp.tanh(noise))
    return lax.fori_loop(0, 6, newton, jnp.full_like(quoted, 0.5))


def vote_of_neighbours(queries: Array, points: Array, labels: Array) -> Array:
    nearest = jnp.argsort(jnp.abs(queries[:, None] - points).sum(-1), 1)[:, :9]
    return jax.nn.one_hot(labels[nearest] % 10, 10).mean(1)


def orthogonalised_update(gradients: Array) -> Array:
    """Muon's Newton-Schulz steps."""
    x = gradients / jnp.linalg.norm(gradients, axis=(1, 2), keepdims=True)
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


def sketched_singular_values(matrix: Array, probes: Array) -> Array:
    basis = probes
    for _ in range(2):
        basis = jnp.linalg.qr(matrix.T @ jnp.linalg.qr(matrix @ basis).Q).Q
    return jnp.linalg.svdvals(matrix @ basis)


def beamformer(real: Array, imaginary: Array) -> Array:
    """Capon's spectrum in each frequency bin."""
    signals = real + 1j * imaginary
    covariance = signals @ signals.conj().mT / signals.shape[-1]
    steering = jnp.exp(1j * jnp.pi * jnp.arange(real.shape[1])[:, None] * jnp.sin(jnp.linspace(-1.5, 1.5, 90)))
    return 1 / (steering.conj() * jnp.linalg.solve(covariance, steering[None])).sum(1).real


def tagger_gradient(scores: Array, tags: Array, transitions: Array) -> Any:
    """A conditional random field."""
    def loss(scores: Array, transitions: Array) -> Array:
        def step(sums: Array, row: Array) -> Any:
            return jax.nn.logsumexp(sums[:, :, None] + transitions, 1) + row, None

        path = tags % len(transitions)
        gold = jnp.take_along_axis(scores, path[..., None], -1).sum() + transitions[path[:-1], path[1:]].sum()
        return jax.nn.logsumexp(lax.scan(step, scores[0], scores[1:])[0], 1).sum() - gold

    return jax.grad(loss, (0, 1))(scores, transitions)


def lanczos_coefficients(couplings: Array, start: Array) -> Any:
    """With full reorthogonalisation, on a dense operator."""
    operator = couplings + couplings.T

    def step(basis: Array, number: Array) -> Any:
        image = operator @ basis[number]
        rest = image - (basis @ image) @ basis
        return basis.at[number + 1].set(rest / jnp.linalg.norm(rest)), (image @ basis[number], jnp.linalg.norm(rest))

    return lax.scan(step, jnp.zeros((31, len(start))).at[0].set(start / jnp.linalg.norm(start)), jnp.arange(30))[1]


def softmax_regression(features: Array, labels: Array, weights: Array) -> Array:
    """An epoch of small batches."""
    def step(weights: Array, batch: Any) -> Any:
        errors = jax.nn.softmax(batch[0] @ weights) - jax.nn.one_hot(batch[1] % 10, 10)
        return weights - 0.001 * batch[0].T @ errors, None

    return lax.scan(step, weights / 50, (features, labels))[0]


def splat_gaussians(centres: Array, shapes: Array, colours: Array) -> Array:
    """Blends them front to back."""
    pixels = jnp.stack(jnp.meshgrid(*[jnp.linspace(-2, 2, 96)] * 2), -1).reshape(-1, 2)
    offsets = pixels[:, None] - centres
    opacity = 0.5 * jnp.exp(-jnp.einsum("pgi,gij,pgj->pg", offsets, shapes @ shapes.mT + 4 * jnp.eye(2), offsets))
    return (opacity * jnp.cumprod(1 - opacity, 1) / (1 - opacity)) @ jax.nn.sigmoid(colours)


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (autoencoder_gradient, [of(F32, 16, 64, 64, 3), of(F32, 3, 3, 3, 32), of(F32, 3, 3, 32, 64), of(F32, 4, 4, 64, 32),
                            of(F32, 4, 4, 32, 3)]),
    (whiten_patches, [of(F32, 10_000, 192)]),
    (align_structures, [of(F32, 4000, 60, 3), of(F32, 60, 3)]),
    (lyapunov_spectra, [of(F64, 128, 8)]),
    (implicit_diffusion, [of(F64, 300, 400)] * 2),
    (band_energies, [of(F32, 4096, 3), of(F32, 3, 8, 8)]),
    (growth_model, [of(F64, 400, 9), of(F64, 9)]),
    (implied_volatilities, [of(F64, 100_000)] * 3),
    (vote_of_neighbours, [of(F32, 128, 8), of(F32, 4000, 8), of(S32, 4000)]),
    (orthogonalised_update, [of(F32, 4, 192, 768)]),
    (sketched_singular_values, [of(F32, 3000, 1000), of(F32, 1000, 40)]),
    (beamformer, [of(F32, 257, 8, 200)] * 2),
    (tagger_gradient, [of(F32, 80, 32, 21), of(S32, 80, 32), of(F32, 21, 21)]),
    (lanczos_coefficients, [of(F64, 1000, 1000), of(F64, 1000)]),
    (softmax_regression, [of(F32, 200, 32, 784), of(S32, 200, 32), of(F32, 784, 10)]),
    (splat_gaussians, [of(F32, 400, 2), of(F32, 400, 2, 2), of(F32, 400, 3)]),
]
