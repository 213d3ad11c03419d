"""Whether two sets of results differ by more than rounding. Advice uses it too, by a link in resources/xla."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy

Array = Any

_BLOCK = 1 << 16
_NUDGES = 3
_TIMES_THE_SPREAD = 4
_TIMES_THE_NOISE = 100  # For a result with no true digit, whose size depends only on the order of a sum.


def is_exact(dtype: Any) -> bool:
    return not re.match("b?float|complex", dtype.name)


def widened(array: Array) -> Array:
    """As a row of a type that NumPy computes with."""
    return numpy.ravel(array if array.dtype.kind in "fc" and array.itemsize > 2 else array.astype(numpy.float32))


def distance(actual: Array, expected: Array) -> float:
    """Of floats, the largest error over that element's size plus a typical one's. Else, the share that differ."""
    if expected.size == 0 or expected.itemsize == 0:
        return 0
    if is_exact(expected.dtype):
        return float(numpy.mean(actual != expected))
    actual, expected = numpy.ravel(actual), numpy.ravel(expected)
    sample = numpy.abs(widened(expected[::expected.size // 4096 | 1]))
    sample = sample[numpy.isfinite(sample) & (sample > 0)]
    # The floor is for subnormal numbers, which XLA may flush.
    limits = numpy.finfo(sample.dtype)
    typical = max(numpy.median(sample) if sample.size else 0, limits.tiny / limits.eps ** 2)
    worst = 0.0
    for start in range(0, expected.size, _BLOCK):
        ours, theirs = (widened(each[start:start + _BLOCK]) for each in (actual, expected))
        errors = numpy.abs(ours - theirs) / (numpy.abs(theirs) + typical)
        if not numpy.isfinite(errors.max()):
            same = (ours == theirs) | (numpy.isnan(ours) & numpy.isnan(theirs))
            errors = numpy.where(same, 0, numpy.where(numpy.isnan(errors), numpy.inf, errors))
        worst = max(worst, float(errors.max()))
    return worst


def nudged(array: Array, epsilon: float, random: numpy.random.Generator) -> Array:
    """With other last bits, for a program whose narrowest float has that epsilon."""
    if is_exact(array.dtype):
        return array
    step = epsilon * (16 if epsilon < 1e-6 else 1)
    factors = numpy.array([1 - step, 1 + step])[random.integers(2, size=array.shape, dtype=numpy.uint8)]
    return numpy.asarray(array * factors).astype(array.dtype)


def first_difference(actual: Sequence[Array], expected: Sequence[Array], tolerance: float,
                     run_nudged: Callable[[numpy.random.Generator], Sequence[Array]] | None) -> tuple[int, str] | None:
    """The number of a result that differs and how it does, or None if they agree.

    A sum that cancels, or a choice between two that nearly tie, can miss the tolerance in any code. Such a result may
    differ by a few times what the expected one moves when its inputs are nudged.
    """
    errors = [distance(ours, theirs) for ours, theirs in zip(actual, expected, strict=True)]
    allowed = [0 if is_exact(each.dtype) else tolerance for each in expected]
    random = numpy.random.default_rng(0)
    for attempt in range(_NUDGES + 1):
        doubtful = [number for number, error in enumerate(errors) if error > allowed[number]]
        if not doubtful:
            return None
        if run_nudged is None or attempt == _NUDGES:
            break
        moved = run_nudged(random)
        for number in doubtful:
            spread = distance(moved[number], expected[number])
            is_all_noise = spread > 0.25 and not is_exact(expected[number].dtype)
            if spread < numpy.inf:
                factor = _TIMES_THE_NOISE if is_all_noise else _TIMES_THE_SPREAD
                allowed[number] = max(allowed[number], factor * spread)
    first = doubtful[0]
    if is_exact(expected[first].dtype):
        return first, f"in {100 * errors[first]:.2g}% of its elements"
    if errors[first] == numpy.inf:
        return first, "in which elements are finite"
    return first, f"by {errors[first]:.2g} of its size, where rounding explains {allowed[first]:.2g}"
