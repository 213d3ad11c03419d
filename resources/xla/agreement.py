"""Seeded inputs, and what a program gives on them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy
import rounding
from rounding import Array, is_exact, widened


class Recipe(NamedTuple):
    low: float
    high: float
    integers: int

    def words(self) -> str:
        floats = "standard normal floats" if self.low == self.high else f"floats from {self.low} to {self.high}"
        return f"seeded inputs: {floats}, and integers below {self.integers}"


# Large values overflow or make a deep program chaotic, negative ones have no root, and an index may be out of range.
RECIPES = [Recipe(0, 0, 100), Recipe(-0.1, 0.1, 100), Recipe(-0.1, 0.1, 10), Recipe(0.05, 0.5, 100),
           Recipe(0.001, 0.02, 10), Recipe(0.001, 0.02, 2), Recipe(1, 2, 2), Recipe(1, 100, 2),
           Recipe(-0.0001, 0.0001, 10)]
# For a loop that waits for its values to settle, which on the others it may never do.
SETTLING = len(RECIPES) - 1
# By a type in the program's text, the narrowest first: its epsilon, and room for another order of adding.
PRECISIONS = {"bf16[": (2.0**-7, 4e-2), "f16[": (2.0**-10, 5e-3), "f32[": (2.0**-23, 1e-4), "c64[": (2.0**-23, 1e-4),
              "": (2.0**-52, 1e-10)}


def draw(shapes: list[Any], recipe: Recipe, seed: int) -> list[Array]:
    random = numpy.random.default_rng(seed)

    def floats(dims: Any) -> Array:
        if recipe.low == recipe.high:
            return random.standard_normal(dims, numpy.float32)
        return recipe.low + (recipe.high - recipe.low) * random.random(dims, numpy.float32)

    def values(dims: Any, dtype: Any) -> Array:
        if is_exact(dtype):
            limit = 2 if dtype.name == "bool" else min(recipe.integers, int(ml_dtypes.iinfo(dtype).max) + 1)
            return random.integers(limit, size=dims, dtype=numpy.int8)
        return floats(dims) + 1j * floats(dims) if dtype.kind == "c" else floats(dims)

    return [numpy.asarray(values(each.dimensions(), each.numpy_dtype())).astype(each.numpy_dtype()) for each in shapes]


class Reference:
    def __init__(self, hlo: str, inputs: list[Array], run: Callable[[list[Array]], list[Array]]) -> None:
        self.inputs, self.run = inputs, run
        self.epsilon, self.tolerance = next(each for name, each in PRECISIONS.items() if name in hlo)
        self.results = run(inputs)
        shares = [float(numpy.isfinite(widened(each)).mean()) for each in self.results if each.size]
        # Infinities may be meant, as in a mask.
        self.is_telling = min(shares, default=1) >= 0.25
        self.is_finite = min(shares, default=1) == 1

    def run_nudged(self, random: numpy.random.Generator) -> list[Array]:
        return self.run([rounding.nudged(each, self.epsilon, random) for each in self.inputs])

    @functools.cached_property
    def is_steady(self) -> bool:
        """Results that rounding alone moves by a tenth say nothing about a change."""
        swamped, moved = 0, self.run_nudged(numpy.random.default_rng(1))
        for before, after in zip(map(widened, self.results), map(widened, moved)):
            typical = abs(before[numpy.isfinite(before)]).sum(dtype=float) / max(before.size, 1)
            swamped += int(numpy.count_nonzero(~numpy.isclose(after, before, 0.1, 0.1 * typical, equal_nan=True)))
        return bool(4 * swamped <= sum(each.size for each in self.results))

    def disagreement(self, results: list[Array]) -> str:
        found = rounding.first_difference(results, self.results, self.tolerance, None)
        if found and self.is_steady:
            found = rounding.first_difference(results, self.results, self.tolerance, self.run_nudged)
        return f"result {found[0]} differs {found[1]}" if found else ""
