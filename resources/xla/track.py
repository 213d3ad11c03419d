"""Keeps several executables of one program, and races them. Each request and each reply is a line of JSON."""

from __future__ import annotations

import base64
import json
import math
import os
import statistics
import sys
import time
from pathlib import Path
from typing import IO, Any

import agreement
import compiling
import numpy

# Each entrant's turn in a round lasts about this long. Its first run finds caches and memory as another left them.
TURN_SECONDS = 0.01
LONGEST_DISCARDED = 0.04


def sizes_of(executable: Any) -> dict[str, int]:
    sizes = executable.get_compiled_memory_stats()
    passed = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return {"temp_bytes": sizes.temp_size_in_bytes, "all_bytes": sizes.temp_size_in_bytes + passed}


class Track:
    def __init__(self, order: dict[str, Any]) -> None:
        self.devices = compiling.find_devices(order["gpu"], 1, order["architecture"])
        self.can_run = compiling.is_present(self.devices[0])
        self.executables: dict[int, Any] = {}
        self.texts: dict[int, str] = {}
        self.donated: dict[int, set[int]] = {}
        self.seconds: dict[int, float] = {}
        self.arguments: list[Any] = []

    def enter(self, entrant: int, hlo: str, options: dict[str, str]) -> dict[str, Any]:
        if compiling.count_partitions(hlo) > 1:
            raise ValueError("a program for several devices is not tried")
        executable = self.executables[entrant] = compiling.compile_hlo(hlo, options, self.devices)
        self.texts[entrant] = hlo
        return {"compiled": executable.hlo_modules()[0].to_string(), **sizes_of(executable)}

    def drop(self, entrant: int) -> dict[str, Any]:
        del self.executables[entrant], self.texts[entrant]
        return {}

    def upload(self, arrays: list[Any]) -> list[Any]:
        import jax

        # Only a copy is XLA's own buffer, which may be donated.
        return list(jax.block_until_ready([jax.device_put(each, self.devices[0]).copy() for each in arrays]))

    def results(self, entrant: int, inputs: list[Any]) -> list[Any]:
        arguments = self.upload(inputs)
        begun = time.perf_counter()
        results = compiling.run(self.executables[entrant], arguments)
        self.seconds[entrant] = time.perf_counter() - begun
        self.donated[entrant] = {number for number, each in enumerate(arguments) if each.is_deleted()}
        return [numpy.asarray(each) for each in results]

    def read_inputs(self, folder: Path, shapes: list[Any]) -> list[Any]:
        inputs = []
        for number, shape in enumerate(shapes):
            array, dtype = numpy.load(folder / f"arg{number}.npy"), shape.numpy_dtype()
            # The types that NumPy lacks are stored as their bits.
            stored = dtype if dtype.isbuiltin == 1 else numpy.dtype(f"u{dtype.itemsize}")
            if (array.dtype, array.shape) != (stored, shape.dimensions()):
                raise ValueError(f"arg{number}.npy is {array.dtype}{list(array.shape)}, but the parameter is {shape}")
            inputs.append(array.view(dtype))
        return inputs

    def choose_inputs(self, entrant: int, folder: str, seed: int, recipe: int, must_settle: bool) -> dict[str, Any]:
        shapes = compiling.parameters_of(self.executables[entrant])
        sizes = sizes_of(self.executables[entrant])
        # The inputs and results are kept twice more, to check against.
        needed = 3 * sizes["all_bytes"] - 2 * sizes["temp_bytes"]
        if self.devices[0].platform == "cpu" and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise ValueError(f"trying it needs {needed / 2**30:.0f} GiB, which this machine lacks; use smaller shapes")

        def reference(number: int) -> agreement.Reference:
            inputs = (self.read_inputs(Path(folder), shapes) if folder
                      else agreement.draw(shapes, agreement.RECIPES[number], seed))
            return agreement.Reference(self.texts[entrant], inputs, lambda given: self.results(entrant, given))

        def merit(each: agreement.Reference) -> tuple[bool, bool, bool]:
            return each.is_telling, each.is_telling and each.is_steady, each.is_finite

        others = range(1, len(agreement.RECIPES)) if recipe < 0 and not folder else range(0)
        if recipe < 0:
            recipe = agreement.SETTLING if must_settle else 0
        self.reference = reference(recipe)
        for number in others:
            # Where the program is chaotic whatever it is given, more inputs would only cost time.
            if self.reference.is_finite and (number > 2 or must_settle or self.reference.is_steady):
                break
            if merit(other := reference(number)) > merit(self.reference):
                self.reference, recipe = other, number
        if not self.reference.is_telling:
            raise ValueError("its results are not finite on " + ("the given inputs" if folder else
                             "any seeded inputs, so no change can be checked; give some with --inputs"))
        self.arguments = self.upload(self.reference.inputs)
        self.seconds[entrant] = min(self.seconds[entrant], self.time_one(entrant, self.donated[entrant]))
        return {"recipe": recipe, "seconds": self.seconds[entrant],
                "words": "the given inputs" if folder else agreement.RECIPES[recipe].words()}

    def check(self, entrant: int) -> dict[str, Any]:
        return {"disagreement": self.reference.disagreement(self.results(entrant, self.arguments))}

    def time_one(self, entrant: int, renewed: set[int]) -> float:
        arguments = [each.copy().block_until_ready() if number in renewed else each
                     for number, each in enumerate(self.arguments)]
        begun = time.perf_counter()
        compiling.run(self.executables[entrant], arguments)
        return time.perf_counter() - begun

    def take_turn(self, entrant: int, renewed: set[int]) -> float:
        expected = self.seconds[entrant]
        discarded = expected < LONGEST_DISCARDED
        runs = [self.time_one(entrant, renewed) for _ in range(discarded + math.ceil(TURN_SECONDS / expected))]
        self.seconds[entrant] = statistics.median(runs[discarded:])
        return self.seconds[entrant]

    def race(self, entrants: list[int], rounds: int) -> dict[str, Any]:
        for entrant in set(entrants) - set(self.donated):
            self.results(entrant, self.arguments)
        # What one donates is new for all, as it is in a loop of steps.
        renewed = set().union(*(self.donated[entrant] for entrant in entrants))
        seconds: dict[int, list[float]] = {entrant: [] for entrant in entrants}
        for number in range(rounds):
            first = number % len(entrants)
            for entrant in entrants[first:] + entrants[:first]:
                seconds[entrant].append(self.take_turn(entrant, renewed))
        return {"seconds": list(seconds.values())}

    def profile(self, entrant: int) -> dict[str, Any]:
        import jax
        from jax._src.lib import _profiler

        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        session = _profiler.ProfilerSession(options)
        for _ in range(3 if self.seconds[entrant] < LONGEST_DISCARDED else 1):
            self.time_one(entrant, self.donated[entrant])
        return {"xspace": base64.b64encode(session.stop()).decode()}


def serve(order: dict[str, Any], version: str, answers: IO[bytes]) -> None:
    def reply(fields: dict[str, Any]) -> None:
        answers.write(json.dumps(fields).encode() + b"\n")
        answers.flush()

    numpy.seterr(all="ignore")
    track = Track(order)
    device = track.devices[0].device_kind if order["gpu"] else "CPU"
    reply({"version": version, "device": f"this machine's {device}" if track.can_run else ""})
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply(getattr(track, request.pop("do"))(**request))
        except Exception as error:
            reply({"error": " ".join(str(error).split())})
