"""Has the engine compile a jaxpr, in a child process, so that no fault of the compiler's can end this one."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from . import _cache, _engine, _jaxprs
from ._internals import Jaxpr, core, lower_for_engine, source_info_util

_OPTIONS = ("--step", "input", "--heuristic", "stitch", "--target", "host")
_SECONDS = 600
_OPEN_SIGNS = "the signs of its vectors are LAPACK's choice, and Fusescope's would differ"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    code: bytes
    kernels: int
    scratch_bytes: int
    aliases: Mapping[int, int]  # The result that overwrites each of these arguments.

    def __repr__(self) -> str:
        return f"<{self.kernels} kernels>"


@dataclass(frozen=True)
class Refusal:
    reason: str
    by_equation: Mapping[int, str]  # Empty if no equation is to blame on its own.


def updated_in_place(jaxpr: Jaxpr) -> dict[int, int]:
    """The result that is each of these inputs with a few elements changed. In a loop, XLA would not copy those."""
    origin = {variable: number for number, variable in enumerate(jaxpr.invars)}
    for equation in jaxpr.eqns:
        updates = equation.primitive.name.startswith(("dynamic_update_slice", "scatter"))
        if updates and not isinstance(equation.invars[0], core.Literal) and equation.invars[0] in origin:
            origin[equation.outvars[0]] = origin[equation.invars[0]]
    return {origin[variable]: number for number, variable in enumerate(jaxpr.outvars) if variable in origin}


def pair_donated(jaxpr: Jaxpr, donated: Collection[int]) -> dict[int, int]:
    """As JAX does it: each result takes the first free argument of its shape and type."""
    free: dict[Any, list[int]] = {}
    for number in sorted(donated):
        aval = jaxpr.invars[number].aval
        free.setdefault((aval.shape, aval.dtype), []).append(number)
    wanted = [(variable.aval.shape, variable.aval.dtype) for variable in jaxpr.outvars]
    return {free[kind].pop(0): number for number, kind in enumerate(wanted) if free.get(kind)}


@functools.cache
def _processor() -> list[str]:
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return re.findall(r"^(?:model|cpu family|flags|Features).*", first, re.MULTILINE)


def compile_jaxpr(jaxpr: Jaxpr, donated: Collection[int]) -> Program | Refusal:
    """For a piece without effects. Raises FusescopeError if the engine fails."""
    signed = {number: _OPEN_SIGNS for number, equation in enumerate(jaxpr.eqns)
              if any(each.primitive.name in ("eigh", "svd") for each in _jaxprs.nested([equation]))}
    if signed:
        return Refusal(_OPEN_SIGNS, signed)

    def label(number: int, source: Any) -> Any:
        return source.replace(name_stack=source_info_util.new_name_stack(f"equation{number}"))

    labelled = jaxpr.replace(eqns=[each.replace(source_info=label(number, each.source_info))
                                   for number, each in enumerate(jaxpr.eqns)])
    aliases = pair_donated(jaxpr, donated)
    taken = set(aliases.values())
    aliases = {**{a: r for a, r in updated_in_place(jaxpr).items() if r not in taken}, **aliases}

    def piece(*arguments: Any) -> Any:
        return _jaxprs.as_function(labelled)(*arguments)

    traced = jax.jit(piece, keep_unused=True).trace(*(variable.aval for variable in jaxpr.invars))
    lowered = lower_for_engine(traced, aliases)
    threads = len(os.sched_getaffinity(0))
    build = _engine.command_line().stat()
    identity = (build.st_size, build.st_mtime_ns, jax.__version__, _OPTIONS, _processor(), threads,
                [each.primitive.name for each in jaxpr.eqns], lowered.as_text())
    key = hashlib.sha256(repr(identity).encode()).hexdigest()
    answer = _cache.recall(key)
    if answer is None:
        proto = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
        answer = _engine.run("export", "-", "--callable", "-", *_OPTIONS, given=proto, seconds=_SECONDS)
        _cache.remember(key, answer)

    line, _, code = answer.partition(b"\n")
    header = json.loads(line)
    if "refusal" in header:
        places = [(re.search(r"\bequation(\d+)", each["op_name"]), each["reason"]) for each in header["refused"]]
        return Refusal(header["refusal"], {int(found[1]): reason for found, reason in reversed(places) if found})
    scratch = header["scratch_bytes"] + threads * header["thread_scratch_bytes"]
    return Program(code, header["kernels"], scratch, dict(header["aliases"]))
