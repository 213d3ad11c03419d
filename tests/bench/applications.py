"""Ten JAX programs from learning and simulation, for programs.py. They have shaped the time model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def mixer_gradient(x: Array, tokens: Array, up: Array, down: Array) -> Any:
    """One block of an MLP-Mixer."""
    def loss(tokens: Array, up: Array, down: Array) -> Array:
        h = x + jnp.einsum("btc,ts->bsc", jax.nn.standardize(x), tokens) / 8
        h = h + jax.nn.gelu(jax.nn.standardize(h) @ up / 12) @ down / 24
        return (h.mean(1) ** 2).mean()

    return jax.grad(loss, (0, 1, 2))(tokens, up, down)


def graph_attention(nodes: Array, weights: Array, attention: Array, hops: Array) -> Array:
    count = len(nodes)
    targets = jnp.arange(len(hops)) % count
    sources = (targets + 53 * hops) % count
    h = (nodes @ weights / 8).reshape(count, 4, -1)
    scores = jax.nn.leaky_relu((h * attention[0]).sum(-1)[sources] + (h * attention[1]).sum(-1)[targets]) / 4
    shares = jnp.exp(scores - jax.ops.segment_max(scores, targets, count)[targets])
    shares = shares / jax.ops.segment_sum(shares, targets, count)[targets]
    return jax.nn.elu(jax.ops.segment_sum(shares[..., None] * h[sources], targets, count)).reshape(count, -1)


def radiance_field(origins: Array, directions: Array, first: Array, second: Array) -> Array:
    points = origins[:, None] + jnp.linspace(0, 1, 48)[:, None] * directions[:, None]
    angles = (points[..., None] * 2.0 ** jnp.arange(5)).reshape(*points.shape[:2], -1)
    out = jax.nn.relu(jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1) @ first / 5) @ second / 8
    opacity = 1 - jnp.exp(-0.1 * jax.nn.softplus(out[..., 3]))
    through = jnp.cumprod(jnp.concatenate([jnp.ones_like(opacity[:, :1]), 1 - opacity[:, :-1]], 1), 1)
    return ((opacity * through)[..., None] * jax.nn.sigmoid(out[..., :3])).sum(1)


def physics_informed_loss(points: Array, first: Array, second: Array, last: Array) -> Any:
    """The residual of Burgers' equation, and its gradient."""
    def loss(weights: Any) -> Array:
        def u(p: Array) -> Array:
            return jnp.tanh(jnp.tanh(p @ weights[0]) @ weights[1] / 7) @ weights[2] / 7

        def residual(p: Array) -> Array:
            slope = jax.grad(u)(p)
            return slope[0] + u(p) * slope[1] - 0.01 * jax.hessian(u)(p)[1, 1]

        return (jax.vmap(residual)(points) ** 2).mean()

    return jax.value_and_grad(loss)((first, second, last))


def fourier_layer(x: Array, modes: Array, mixing: Array) -> Array:
    """Of a neural operator."""
    spectrum = jnp.fft.rfft2(x, axes=(1, 2))
    low = jnp.einsum("bxyi,xyio->bxyo", spectrum[:, :12, :12], modes) / 8
    kept = jnp.zeros_like(spectrum).at[:, :12, :12].set(low)
    return jax.nn.gelu(jnp.fft.irfft2(kept, x.shape[1:3], axes=(1, 2)) + x @ mixing / 6)


def shallow_water(bumps: Array) -> Any:
    def slope(f: Array, axis: int) -> Array:
        return jnp.roll(f, -1, axis) - jnp.roll(f, 1, axis)

    def smooth(f: Array) -> Array:
        return sum(jnp.roll(f, shift, axis) for shift in (1, -1) for axis in (0, 1)) / 4

    def step(state: Any, _: None) -> Any:
        h, hu, hv = state
        dt = 0.2 / (jnp.sqrt(9.8 * h) + jnp.hypot(hu, hv) / h).max()
        pressure = 4.9 * h**2
        return (smooth(h) - dt * (slope(hu, 0) + slope(hv, 1)),
                smooth(hu) - dt * (slope(hu**2 / h + pressure, 0) + slope(hu * hv / h, 1)),
                smooth(hv) - dt * (slope(hu * hv / h, 0) + slope(hv**2 / h + pressure, 1))), dt

    return lax.scan(step, (1 + 0.05 * bumps, 0 * bumps, 0 * bumps), length=12)


def logistic_newton(x: Array, noise: Array) -> Array:
    y = (x[:, 0] + 2 * noise > 0).astype(x.dtype)

    def step(_: Array, w: Array) -> Array:
        p = jax.nn.sigmoid(x @ w)
        hessian = x.T * (p * (1 - p)) @ x + jnp.eye(len(w))
        return w - jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(hessian), x.T @ (p - y) + w)

    return lax.fori_loop(0, 6, step, jnp.zeros(x.shape[1]))


def epidemic_ensemble(key: Array, rates: Array) -> Array:
    """A stochastic SEIR model for each set of rates, and the quantiles of its peak."""
    def run(key: Array, rate: Array) -> Array:
        def day(y: Array, key: Array) -> Any:
            contact = rate[0] * jnp.exp(0.1 * jax.random.normal(key))
            flows = jnp.array([contact * y[0] * y[2], 0.6 * rate[1] * y[1], 0.3 * rate[2] * y[2]])
            y = y + jnp.array([-flows[0], flows[0] - flows[1], flows[1] - flows[2], flows[2]])
            return y, y[2]

        return lax.scan(day, jnp.array([0.99, 0.01, 0.0, 0.0]), jax.random.split(key, 120))[1].max()

    peaks = jax.vmap(run)(jax.random.split(key, len(rates)), 0.4 * jnp.exp(0.1 * rates))
    return jnp.quantile(peaks, jnp.array([0.05, 0.5, 0.95]))


def quantum_circuit(angles: Array) -> Array:
    """Layers of rotations and controlled phases on a state of 16 qubits."""
    qubits = angles.shape[1]
    bits = jnp.arange(2**qubits)[:, None] >> jnp.arange(qubits) & 1
    signs = 1 - 2 * ((bits[:, 1:] & bits[:, :-1]).sum(1) % 2)

    def layer(state: Array, turns: Array) -> Any:
        for qubit in range(qubits):
            c, s = jnp.cos(turns[qubit] / 2), -1j * jnp.sin(turns[qubit] / 2)
            state = jnp.einsum("ij,ajb->aib", jnp.array([[c, s], [s, c]]), state.reshape(2**qubit, 2, -1)).ravel()
        return state * signs, None

    state, _ = lax.scan(layer, jnp.zeros(2**qubits, jnp.complex64).at[0].set(1), angles)
    return jnp.abs(state) ** 2 @ bits


def grouped_attention(q: Array, k: Array, v: Array) -> Array:
    """Four heads of queries share each of keys, within a sliding window."""
    return jax.nn.dot_product_attention(q, k, v, is_causal=True, local_window_size=(128, 0))


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (mixer_gradient, [of(F32, 32, 64, 128), of(F32, 64, 64), of(F32, 128, 512), of(F32, 512, 128)]),
    (graph_attention, [of(F32, 10_000, 64), of(F32, 64, 64), of(F32, 2, 4, 16), of(S32, 80_000)]),
    (radiance_field, [of(F32, 2048, 3), of(F32, 2048, 3), of(F32, 30, 64), of(F32, 64, 4)]),
    (physics_informed_loss, [of(F32, 4096, 2), of(F32, 2, 50), of(F32, 50, 50), of(F32, 50)]),
    (fourier_layer, [of(F32, 8, 64, 64, 32), of(jnp.complex64, 12, 12, 32, 32), of(F32, 32, 32)]),
    (shallow_water, [of(F64, 300, 400)]),
    (logistic_newton, [of(F64, 10_000, 60), of(F64, 10_000)]),
    (epidemic_ensemble, [of(jnp.uint32, 2), of(F32, 4000, 3)]),
    (quantum_circuit, [of(F32, 4, 16)]),
    (grouped_attention, [of(jnp.bfloat16, 2, 512, 8, 64), *[of(jnp.bfloat16, 2, 512, 2, 64)] * 2]),
]
