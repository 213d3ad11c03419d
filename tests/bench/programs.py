#!/usr/bin/env python3
"""Writes a set of JAX programs as HLO, for speed.py. The five in this file are the set `programs`."""

import argparse
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

Array = Any


def k_means_step(points: Array, centres: Array) -> Any:
    distances = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)[None, :]
    members = jax.nn.one_hot(distances.argmin(1), len(centres))
    return members.T @ points / jnp.maximum(members.sum(0), 1)[:, None], distances.min(1).mean()


def option_prices(spot: Array, strike: Array, years: Array) -> Any:
    """Black and Scholes's prices of calls, and their sensitivity to the spot price."""
    def call(spot: Array) -> Array:
        price, target, time = jnp.exp(0.2 * spot), jnp.exp(0.2 * strike), 0.25 + jnp.abs(years)
        spread = 0.3 * jnp.sqrt(time)
        upper = (jnp.log(price / target) + 0.065 * time) / spread
        below = [0.5 + 0.5 * jax.lax.erf(d / 2**0.5) for d in (upper, upper - spread)]
        return price * below[0] - target * jnp.exp(-0.02 * time) * below[1]

    return jax.jvp(call, (spot,), (jnp.ones_like(spot),))


def conv_block(images: Array, weights: Array, gain: Array) -> Array:
    """A convolution, batch normalisation, ReLU and max pooling."""
    x = jax.lax.conv_general_dilated(images, weights, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    x = jax.nn.relu((x - x.mean((0, 1, 2))) * jax.lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * gain)
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def graph_layer(nodes: Array, sources: Array, targets: Array, weights: Array) -> Array:
    """Message passing: gather, gate, sum by target, and mix."""
    edges = jnp.arange(len(sources))
    sources, targets = (sources * 97 + edges) % len(nodes), (targets * 89 + edges // 8) % len(nodes)
    messages = nodes[sources] * jax.nn.sigmoid(nodes[targets])
    return nodes + jnp.tanh(jax.ops.segment_sum(messages, targets, len(nodes)) @ weights / 16)


def edge_detector(image: Array) -> Array:
    """A separable blur, then the size of Sobel's gradient."""
    rows = (image[:-2] + 2 * image[1:-1] + image[2:]) / 4
    blurred = (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 4
    across, down = blurred[:, 2:] - blurred[:, :-2], blurred[2:] - blurred[:-2]
    return jnp.sqrt((across[:-2] + 2 * across[1:-1] + across[2:]) ** 2
                    + (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) ** 2)


def floats(*dims: int) -> Any:
    return jax.ShapeDtypeStruct(dims, jnp.float32)


EDGES = jax.ShapeDtypeStruct((65536,), jnp.int32)
PROGRAMS: list[tuple[Callable[..., Any], list[Any]]] = [
    (k_means_step, [floats(32768, 32), floats(64, 32)]),
    (option_prices, [floats(2_000_000)] * 3),
    (conv_block, [floats(8, 56, 56, 32), floats(3, 3, 32, 64), floats(64)]),
    (graph_layer, [floats(8192, 128), EDGES, EDGES, floats(128, 128)]),
    (edge_detector, [floats(2160, 3840)]),
]
SETS = ["everyday", "sciences", "methods", "applications", "analyses", "studies", "workloads", "exercises",
        "practices", "techniques", "unseen"]
# They iterate until they settle, which on random arguments they never do.
ENDLESS = {"fluid_steps"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("set", nargs="?", default="programs",
                        choices=["programs", *SETS])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for program, arguments, *_ in importlib.import_module(args.set).PROGRAMS:
        if program.__name__ in ENDLESS:
            continue
        with jax.enable_x64(any(leaf.dtype == jnp.float64 for leaf in jax.tree.leaves(arguments))):
            (args.folder / f"{program.__name__}.hlo").write_text(jax.jit(program).lower(*arguments).as_text("hlo"))


if __name__ == "__main__":
    main()
