"""All that this package takes from JAX's private modules, which may move between its versions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jax._src import checkify, config, core, sharding_impls, source_info_util
from jax._src.interpreters import ad, batching, mlir, partial_eval
from jax._src.lib.mlir import ir
from jax.extend.core import primitives

__all__ = ["ad", "batching", "checkify", "core", "mlir", "partial_eval", "source_info_util"]

Jaxpr = Any
Equation = Any
Variable = Any


def lowers_for_one_device(context: Any) -> bool:
    """Whether a lowering rule is making code that will run here, and that XLA will not have to partition."""
    module = context.module_context
    return (isinstance(module.axis_context, sharding_impls.ShardingContext) and module.axis_context.num_devices == 1
            and not module.lowering_parameters.for_export)


def compile_afresh(lowered: Any, options: Mapping[str, Any]) -> Any:
    """Compiles with options that no entry of JAX's persistent cache has, since none is ever written with them.

    jax_enable_compilation_cache will not do. JAX reads it once, so setting it does nothing, or lasts for good.
    """
    with config.persistent_cache_min_compile_time_secs(float("inf")):
        return lowered.compile(dict(options))


def kept_arguments(compiled: Any) -> list[int]:
    """Which of the flattened arguments XLA is given. JAX drops those that nothing reads."""
    return sorted(compiled._executable._kept_var_idx)


def lower_for_engine(traced: Any, aliases: Mapping[int, int]) -> Any:
    """Lowers for the CPU, and lets each of those arguments be overwritten by that result."""
    # For the CPU, JAX writes the hash behind jax.random as a loop, which keeps it out of any fusion.
    unrolled = primitives.threefry2x32_p, mlir._lowerings[primitives.threefry2x32_p].rule
    parameters = mlir.LoweringParameters(override_lowering_rules=(unrolled,), hoist_constants_as_args=False)
    lowered = traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)
    module = lowered.compiler_ir("stablehlo")
    if aliases:
        with module.context:
            main = ir.SymbolTable(module.operation)["main"]
            number = ir.IntegerType.get_signless(32)
            main.arg_attrs = ir.ArrayAttr.get([
                ir.DictAttr.get({"tf.aliasing_output": ir.IntegerAttr.get(number, aliases[i])} if i in aliases else {})
                for i in range(len(main.arguments))])
    return lowered
