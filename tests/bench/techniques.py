"""Programs with recurrences, samplers, meshes and mixed precision."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from sciences import F32, F64, S32, of

Array = Any


def ising_sweeps(start: Array, seed: Array) -> Array:
    board = (jnp.arange(len(start))[:, None] + jnp.arange(len(start))) % 2

    def half_sweep(spins: Array, step: Any) -> Any:
        around = sum(jnp.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
        flips = jax.random.randint(step[0], spins.shape, 0, 1000) < jnp.array([1000, 170, 29])[(spins * around) // 2]
        return jnp.where(flips & (board == step[1] % 2), -spins, spins), None

    keys = jax.random.split(jax.random.key(seed), 10)
    return lax.scan(half_sweep, jnp.where(start > 0, 1, -1).astype(jnp.int8), (keys, jnp.arange(10)))[0]


def cart_pole_rollouts(states: Array, first: Array, second: Array) -> Array:
    """Each member of a population has a policy of its own."""
    def roll_out(state: Array, first: Array, second: Array) -> Array:
        def step(s: Array, _: None) -> Any:
            push = jnp.tanh(jnp.tanh(s @ first) @ second / 8)
            turn = (9.8 * jnp.sin(s[2]) - jnp.cos(s[2]) * push) / (0.67 - 0.05 * jnp.cos(s[2]) ** 2)
            return s + 0.004 * jnp.stack([s[1], push - 0.05 * turn * jnp.cos(s[2]), s[3], turn]), jnp.cos(s[2])

        return lax.scan(step, 0.1 * state, length=100)[1].sum()

    return jax.vmap(roll_out)(states, first, second)


def hash_grid_gradient(points: Array, tables: Array, head: Array) -> Any:
    """Instant NGP's encoding."""
    corners = (jnp.arange(8)[:, None] >> jnp.arange(3)) & 1

    def level(table: Array, cells: Array) -> Array:
        scaled = jnp.abs(points) * cells
        low = jnp.floor(scaled)
        index = (low.astype(jnp.uint32)[:, None] + corners.astype(jnp.uint32)) * jnp.uint32([1, 2654435761, 805459861])
        weights = jnp.where(corners, (scaled - low)[:, None], 1 - (scaled - low)[:, None]).prod(-1)
        return (weights[..., None] * table[(index[..., 0] ^ index[..., 1] ^ index[..., 2]) % len(table)]).sum(1)

    def loss(tables: Array) -> Array:
        features = jax.vmap(level, out_axes=1)(tables, 2.0 ** jnp.arange(4, 4 + len(tables)))
        return (jax.nn.relu(features.reshape(len(points), -1) @ head) ** 2).mean()

    return jax.grad(loss)(tables)


def multigrid_cycle(source: Array) -> Array:
    def smooth(u: Array, f: Array) -> Array:
        for _ in range(2):
            p = jnp.pad(u, 1)
            u = 0.2 * (u + p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] + f)
        return u

    def cycle(f: Array) -> Array:
        u = smooth(jnp.zeros_like(f), f)
        if len(f) <= 8:
            return u
        p = jnp.pad(u, 1)
        rest = f - 4 * u + p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]
        coarse = cycle(rest.reshape(len(f) // 2, 2, -1, 2).sum((1, 3)))
        return smooth(u + jnp.kron(coarse, jnp.ones((2, 2))), f)

    return cycle(source)


def chunked_attention(queries: Array, keys: Array, values: Array) -> Array:
    """With a running softmax."""
    def step(state: Any, chunk: Any) -> Any:
        top, total, out = state
        scores = jnp.einsum("hqd,hkd->hqk", queries, chunk[0]) / 8
        higher = jnp.maximum(top, scores.max(-1, keepdims=True))
        weights, fade = jnp.exp(scores - higher), jnp.exp(top - higher)
        return (higher, fade * total + weights.sum(-1, keepdims=True), fade * out + weights @ chunk[1]), None

    none = jnp.zeros_like(queries[..., :1])
    _, total, out = lax.scan(step, (none - 1e30, none, jnp.zeros_like(queries)), (keys, values))[0]
    return out / total


def alignment_loss_gradient(logits: Array, labels: Array) -> Array:
    """Connectionist temporal classification."""
    def loss(logits: Array, labels: Array) -> Array:
        padded = jnp.zeros(2 * len(labels) + 1, S32).at[1::2].set(labels % 28 + 1)
        emitted = jax.nn.log_softmax(logits)[:, padded]
        skips = jnp.where((padded != 0) & (padded != jnp.roll(padded, 2)), 0, -1e4)

        def step(alpha: Array, row: Array) -> Any:
            p = jnp.pad(alpha, (2, 0), constant_values=-1e4)
            return jnp.logaddexp(jnp.logaddexp(alpha, p[1:-1]), p[:-2] + skips) + row, None

        first = jnp.where(jnp.arange(len(padded)) < 2, emitted[0], -1e4)
        return -jax.nn.logsumexp(lax.scan(step, first, emitted[1:])[0][-2:])

    return jax.vmap(jax.grad(loss))(logits, labels)


def ensemble_filter(members: Array, observed: Array, noise: Array) -> Array:
    """Lorenz's 1996 model, with every fourth variable observed."""
    def rate(x: Array) -> Array:
        return (jnp.roll(x, -1, 1) - jnp.roll(x, 2, 1)) * jnp.roll(x, 1, 1) - x + 8

    def cycle(x: Array, seen: Any) -> Any:
        x = x + 0.02 * rate(x + 0.01 * rate(x))
        spread = (x - x.mean(0)) / len(x) ** 0.5
        gain = jnp.linalg.solve(spread[:, ::4].T @ spread[:, ::4] + jnp.eye(len(seen[0])), spread[:, ::4].T @ spread)
        return x + (seen[0] + seen[1] - x[:, ::4]) @ gain, None

    return lax.scan(cycle, members, (observed, noise))[0]


def bundle_normal_equations(cameras: Array, points: Array, pairs: Array, pixels: Array) -> Any:
    def error(camera: Array, point: Array, pixel: Array) -> Array:
        moved = point + jnp.cross(0.1 * camera[:3], point) + camera[3:] + jnp.array([0, 0, 20])
        return moved[:2] / moved[2] * (1 + 0.01 * (moved[:2] ** 2).sum()) - pixel

    seen = (cameras[pairs % len(cameras)], points[(pairs * 31 + jnp.arange(len(pairs))) % len(points)], pixels)
    slopes, errors = jax.vmap(jax.jacfwd(error))(*seen), jax.vmap(error)(*seen)
    return [jax.ops.segment_sum(each, pairs % len(cameras), len(cameras))
            for each in (slopes.mT @ slopes, jnp.einsum("nij,ni->nj", slopes, errors))]


def equivariant_messages(positions: Array, features: Array, offsets: Array, radial: Array) -> Array:
    neighbours = (jnp.arange(len(positions))[:, None] + offsets + 1) % len(positions)
    arrows = positions[neighbours] - positions[:, None]
    lengths = jnp.linalg.norm(arrows, axis=-1, keepdims=True)
    filters = (jnp.sin(lengths * jnp.arange(1, 9)) / lengths) @ radial
    return jnp.einsum("nkc,nkc,nkx->ncx", filters, features[neighbours], arrows / lengths)


def mixed_precision_step(x: Array, first: Array, second: Array, third: Array) -> Any:
    def loss(weights: Any) -> Array:
        h = x.astype(jnp.bfloat16)
        for each in weights:
            h = jax.nn.relu(h @ (each / 16).astype(jnp.bfloat16))
        return (h.astype(F32) ** 2).mean()

    weights = (first, second, third)
    return jax.tree.map(lambda w, g: w - 0.01 * g, weights, jax.grad(loss)(weights))


def escape_times(centre: Array) -> Array:
    line = jnp.linspace(-1.5, 1.5, 500)
    c = 0.3 * (line + 1j * line[:, None]) + 0.01 * centre

    def step(_: Array, state: Any) -> Any:
        z, count = state
        inside = jnp.abs(z) < 2
        return jnp.where(inside, z * z + c, z), count + inside

    return lax.fori_loop(0, 30, step, (c, jnp.zeros(c.shape, S32)))[1].mean(1)


def sparse_regression(matrix: Array, targets: Array) -> Array:
    """FISTA."""
    def step(state: Any, number: Array) -> Any:
        x, ahead = state
        moved = ahead - matrix.T @ (matrix @ ahead - targets) / 7000
        shrunk = jnp.sign(moved) * jnp.maximum(jnp.abs(moved) - 0.002, 0)
        return (shrunk, shrunk + number / (number + 3) * (shrunk - x)), None

    return lax.scan(step, (jnp.zeros(matrix.shape[1]),) * 2, jnp.arange(50.0))[0][0]


def quantise_vectors(latents: Array, codebooks: Array) -> Array:
    """Each codebook takes what the last has left."""
    def stage(rest: Array, book: Array) -> Any:
        return rest - book[((book**2).sum(1) - 2 * rest @ book.T).argmin(1)], None

    return (lax.scan(stage, latents, codebooks)[0] ** 2).mean()


def smoothing_gradient(series: Array, rates: Array) -> Array:
    """Holt and Winters's, with twelve seasons."""
    def loss(rates: Array) -> Array:
        alpha, beta, gamma = 0.1 * jax.nn.sigmoid(rates)

        def step(state: Any, value: Array) -> Any:
            level, trend, seasons = state
            error = value - level - trend - seasons[0]
            seasons = jnp.roll(seasons, -1).at[-1].add(gamma * error)
            return (level + trend + alpha * error, trend + alpha * beta * error, seasons), error**2

        return lax.scan(step, (series[0], 0.0, jnp.zeros(12)), series)[1].mean()

    return jax.grad(loss)(rates)


PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (ising_sweeps, [of(F32, 512, 512), of(S32)]),
    (cart_pole_rollouts, [of(F32, 512, 4), of(F32, 512, 4, 32), of(F32, 512, 32)]),
    (hash_grid_gradient, [of(F32, 16384, 3), of(F32, 8, 16384, 2), of(F32, 16, 64)]),
    (multigrid_cycle, [of(F64, 1024, 1024)]),
    (chunked_attention, [of(F32, 8, 512, 64), *[of(F32, 8, 8, 128, 64)] * 2]),
    (alignment_loss_gradient, [of(F32, 16, 300, 29), of(S32, 16, 60)]),
    (ensemble_filter, [of(F64, 64, 400), of(F64, 10, 100), of(F64, 10, 64, 100)]),
    (bundle_normal_equations, [of(F64, 50, 6), of(F64, 5000, 3), of(S32, 60_000), of(F64, 60_000, 2)]),
    (equivariant_messages, [of(F32, 2000, 3), of(F32, 2000, 64), of(S32, 2000, 32), of(F32, 8, 64)]),
    (mixed_precision_step, [of(F32, 1024, 512), *[of(F32, 512, 512)] * 3]),
    (escape_times, [of(F64)]),
    (sparse_regression, [of(F32, 800, 2500), of(F32, 800)]),
    (quantise_vectors, [of(F32, 4096, 64), of(F32, 4, 1024, 64)]),
    (smoothing_gradient, [of(F64, 50_000), of(F64, 3)]),
]
