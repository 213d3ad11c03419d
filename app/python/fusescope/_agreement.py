"""Whether Fusescope's kernels give XLA's results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from . import _jaxprs, _rounding
from ._arrays import as_numpy, is_float
from ._internals import Jaxpr


def disagreement(jaxpr: Jaxpr, inputs: Sequence[Any], actual: Sequence[Any], expected: Sequence[Any],
                 run_xla: Callable[[Sequence[Any]], Sequence[Any]] | None) -> str | None:
    """In words, or None if they agree in two thirds of the digits of the program's narrowest float."""
    # What the program only reads has been rounded already, the same for both.
    types = {getattr(each.aval, "dtype", bool) for equation in _jaxprs.nested(jaxpr.eqns) for each in equation.outvars}
    epsilon = max((float(jnp.finfo(dtype).eps) for dtype in types if is_float(dtype)), default=0)

    def run_nudged(random: numpy.random.Generator) -> list[Any]:
        assert run_xla is not None
        moved = [jax.device_put(_rounding.nudged(as_numpy(each), epsilon, random)) if is_float(each.dtype) else each
                 for each in inputs]
        return list(map(as_numpy, run_xla(moved)))

    found = _rounding.first_difference(list(map(as_numpy, actual)), list(map(as_numpy, expected)), epsilon ** (2 / 3),
                                       run_nudged if run_xla else None)
    if found is None:
        return None
    return f"a result of type {jaxpr.outvars[found[0]].aval.str_short(short_dtypes=True)} differs from XLA's {found[1]}"
