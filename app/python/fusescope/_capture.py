"""Has this process's JAX write what the engine reads: a dump of one compile, and a profile."""

from __future__ import annotations

import re
import shutil
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any

import jax
import numpy

from . import _arrays
from ._engine import FusescopeError
from ._internals import compile_afresh, kept_arguments
from ._jit import Jitted

# Constants are written out in every snapshot. Without them a dump explains as much, but cannot be run.
_MOST_CONSTANT_CHARACTERS = 1 << 19
_PROFILE_SECONDS = 1.0
_FEWEST_RUNS, _MOST_RUNS = 3, 20


def _is_for_cpu(compiled: Any) -> bool:
    shardings = jax.tree.leaves((compiled.input_shardings, compiled.output_shardings))
    return bool(shardings) and all(device.platform == "cpu" for device in shardings[0].device_set)


def _is_at_hand(value: Any, wanted: Any) -> bool:
    if isinstance(value, jax.Array) and (value.is_deleted() or not value.is_fully_addressable):
        return False
    is_array = isinstance(value, (jax.Array, numpy.ndarray, numpy.generic, int, float, complex))
    return is_array and bool(numpy.shape(value) == wanted.shape)


class Capture:
    """Its files last as long as it does."""

    def __init__(self, subject: Any, args: Any, kwargs: Any) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="fusescope-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._call: Any = None
        self._arguments = args, kwargs
        dump = self._folder / "dump"
        is_compiled = isinstance(subject, jax.stages.Compiled)
        self.compiled = subject if is_compiled else self._compile(self._lower(subject), dump)
        # A compiler on another machine writes its dump there.
        file = dump if dump.is_dir() else self._folder / "compiled.hlo"
        if file != dump:
            file.write_text(self.compiled.as_text())
        self.source: list[str | Path] = [file]  # As the command line takes it.
        if _is_for_cpu(self.compiled):
            self.source += ["--target", "host"]

    def _lower(self, subject: Any) -> Any:
        if isinstance(subject, jax.stages.Lowered):
            return subject
        if not callable(subject):
            raise TypeError(f"expected a function, or a Lowered or Compiled of JAX's, and not {type(subject).__name__}")
        self._call = subject.plain if isinstance(subject, Jitted) else subject
        self._call = self._call if hasattr(self._call, "lower") else jax.jit(self._call)
        return self._call.lower(*self._arguments[0], **self._arguments[1])

    @staticmethod
    def _compile(lowered: Any, dump: Path) -> Any:
        constants = sum(map(len, re.findall(r'dense<"0x\w+', lowered.as_text())))
        return compile_afresh(lowered, {
            "xla_dump_to": str(dump), "xla_dump_hlo_pass_re": ".*", "xla_dump_hlo_module_re": ".*",
            "xla_dump_hlo_as_text": True, "xla_dump_large_constants": constants < _MOST_CONSTANT_CHARACTERS})

    def record(self) -> None:
        """Runs the program under JAX's profiler. What it would donate is copied first."""
        described = self.compiled.args_info
        given = self._arguments if self._call is not None or any(self._arguments) else described
        given = jax.tree.map(self._concrete, given)
        donated = {(each.shape, each.dtype) for each in jax.tree.leaves(described) if each.donated}

        def spare(value: Any) -> Any:
            is_donated = isinstance(value, jax.Array) and (value.shape, value.dtype) in donated
            return jax.device_put(value, may_alias=False) if is_donated else value

        def run() -> float:
            args, kwargs = jax.block_until_ready(jax.tree.map(spare, given))
            start = time.perf_counter()
            jax.block_until_ready((self._call or self.compiled)(*args, **kwargs))
            return time.perf_counter() - start

        run()
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with jax.profiler.trace(self._folder / "profile", profiler_options=options):
            seconds = [run()]
            while len(seconds) < _FEWEST_RUNS or (len(seconds) < _MOST_RUNS and sum(seconds) < _PROFILE_SECONDS):
                seconds.append(run())
        self.source += ["--times", self._folder / "profile"]

    def save_arguments(self, folder: Path) -> bool:
        """As the command line's --inputs. False if the arrays are not all at hand, as when shapes stood for them."""
        wanted = jax.tree.leaves(self.compiled.args_info)
        given = jax.tree.leaves(self._arguments)
        if len(given) != len(wanted):  # Some are static.
            given = [each for each in given if isinstance(each, (jax.Array, numpy.ndarray))]
        if len(given) != len(wanted) or not all(map(_is_at_hand, given, wanted)):
            return False
        for number, kept in enumerate(kept_arguments(self.compiled)):
            array = _arrays.as_numpy(jax.numpy.asarray(given[kept], wanted[kept].dtype))
            # The types that NumPy lacks are stored as their bits.
            bits = array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")
            numpy.save(folder / f"arg{number}.npy", bits)
        return True

    def scratch(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder)) / name

    def _concrete(self, value: Any) -> Any:
        if not isinstance(value, (jax.ShapeDtypeStruct, jax.stages.ArgInfo)):
            return value
        if re.search(r" while\((?!.*known_trip_count)", self.compiled.as_text()):
            raise FusescopeError("its loop might not end on made-up inputs; give profile() arrays in place of shapes")
        aval = jax.core.ShapedArray(value.shape, value.dtype)
        return jax.device_put(_arrays.seeded(aval, numpy.random.default_rng(0)), getattr(value, "sharding", None))
