#!/usr/bin/env python3
"""How the time of the passes grows when a module of one shape is made ten times as large.

Prints a line for each shape and pipeline, and fails if one grows by more than 13 times.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

MOST_GROWTH = 13
ROW = "f32[64]"
Lines = list[str]


def computation(name: str, lines: Iterable[str]) -> str:
    *body, root = lines
    return "\n  ".join([f"{name} {{", *body, f"ROOT {root}"]) + "\n}\n"


def entry(*lines: str) -> str:
    return computation("ENTRY main", lines)


def names(stem: str, n: int) -> str:
    return ", ".join(f"{stem}{i}" for i in range(n))


def tuple_type(n: int, element: str = ROW) -> str:
    return f"({', '.join([element] * n)})"


def gather(stem: str, n: int, element: str = ROW) -> str:
    return f"all = {tuple_type(n, element)} tuple({names(stem, n)})"


def parameters(n: int) -> Lines:
    return [f"p{i} = {ROW} parameter({i})" for i in range(n)]


def adder(name: str) -> str:
    return computation(name, ["a = f32[] parameter(0)", "b = f32[] parameter(1)", "c = f32[] add(a, b)"])


def scaled(n: int, operand: str = "p0", shape: str = ROW) -> Lines:
    """v0, v1 and so on: different multiples of one value."""
    return [line for i in range(n) for line in (f"c{i} = f32[] constant({i + 2})",
                                                f"b{i} = {shape} broadcast(c{i}), dimensions={{}}",
                                                f"v{i} = {shape} multiply({operand}, b{i})")]


def shared_operand(n: int) -> str:
    return entry(*parameters(1), *scaled(n), gather("v", n))


def shared_producer(n: int) -> str:
    return entry(*parameters(1), f"e = {ROW} exponential(p0)", *scaled(n, "e"), gather("v", n))


def shared_fusions(n: int) -> str:
    bodies = "".join(computation(f"f{i}", [*parameters(1), f"c = f32[] constant({i + 2})",
                                           f"b = {ROW} broadcast(c), dimensions={{}}", f"v = {ROW} multiply(p0, b)"])
                     for i in range(n))
    return bodies + entry(*parameters(1), *(f"v{i} = {ROW} fusion(p0), kind=kLoop, calls=f{i}" for i in range(n)),
                          gather("v", n))


def concatenate(n: int) -> str:
    return entry(*parameters(n), *(f"v{i} = {ROW} negate(p{i})" for i in range(n)),
                 f"all = f32[{64 * n}] concatenate({names('v', n)}), dimensions={{0}}")


def restack(n: int) -> str:
    return entry(f"x = f32[{64 * n}] parameter(0)",
                 *(f"s{i} = {ROW} slice(x), slice={{[{64 * i}:{64 * i + 64}]}}" for i in range(n)),
                 *(f"v{i} = {ROW} tanh(s{i})" for i in range(n)),
                 f"all = f32[{64 * n}] concatenate({names('v', n)}), dimensions={{0}}")


def chain(n: int) -> str:
    steps = ("sine(v{})", "add(v{}, p0)", "tanh(v{})", "multiply(v{}, p0)")
    return entry("p0 = f32[1024] parameter(0)", "v0 = f32[1024] parameter(1)",
                 *(f"v{i + 1} = f32[1024] {steps[i % 4].format(i)}" for i in range(n)))


def summed_parameters(n: int) -> str:
    return entry(*parameters(n), f"v0 = {ROW} negate(p0)", *(f"v{i} = {ROW} add(v{i - 1}, p{i})" for i in range(1, n)))


def wide_tuple(n: int) -> str:
    return entry(f"t = {tuple_type(n)} parameter(0)",
                 *(f"g{i} = {ROW} get-tuple-element(t), index={i}" for i in range(n)),
                 *(f"v{i} = {ROW} negate(g{i})" for i in range(n)), gather("v", n))


def wide_loop(n: int) -> str:
    state = f"t = {tuple_type(n)} parameter(0)"
    condition = [state, f"g = {ROW} get-tuple-element(t), index=0", "s = f32[1] slice(g), slice={[0:1]}",
                 "r = f32[] reshape(s)", "z = f32[] constant(0)", "go = pred[] compare(r, z), direction=LT"]
    body = [state, *(f"g{i} = {ROW} get-tuple-element(t), index={i}" for i in range(n)),
            *(f"v{i} = {ROW} add(g{i}, g{(i + 1) % n})" for i in range(n)), gather("v", n)]
    return computation("test", condition) + computation("step", body) + entry(
        *parameters(n), gather("p", n), f"loop = {tuple_type(n)} while(all), condition=test, body=step")


def sibling_reductions(n: int) -> str:
    return adder("sum") + entry(
        "x = f32[64,256] parameter(0)", "z = f32[] constant(0)", *scaled(n, "x", "f32[64,256]"),
        *(f"r{i} = {ROW} reduce(v{i}, z), dimensions={{1}}, to_apply=sum" for i in range(n)), gather("r", n))


def small_computations(n: int) -> str:
    callees = "".join(adder(f"sum{i}") + computation(f"f{i}", [
        *parameters(1), "z = f32[] constant(0)", f"r = f32[] reduce(p0, z), dimensions={{0}}, to_apply=sum{i}",
        f"b = {ROW} broadcast(r), dimensions={{}}", f"d = {ROW} divide(p0, b)"]) for i in range(n))
    return callees + entry(f"v0 = {ROW} parameter(0)",
                           *(f"v{i + 1} = {ROW} call(v{i}), to_apply=f{i}" for i in range(n)))


def branches(n: int) -> str:
    callees = "".join(computation(f"{opcode}{i}", [*parameters(1), f"r = {ROW} {opcode}(p0)"])
                      for i in range(n) for opcode in ("sine", "cosine"))
    return callees + entry(f"v0 = {ROW} parameter(0)", "c = pred[] parameter(1)", *(
        f"v{i + 1} = {ROW} conditional(c, v{i}, v{i}), true_computation=sine{i}, false_computation=cosine{i}"
        for i in range(n)))


def updates(n: int) -> str:
    return entry(*parameters(1), f"v0 = f32[{64 * n}] parameter(1)", *(line for i in range(n) for line in (
        f"i{i} = s32[] constant({64 * i})", f"v{i + 1} = f32[{64 * n}] dynamic-update-slice(v{i}, p0, i{i})")))


SHAPES: list[Callable[[int], str]] = [
    shared_operand, shared_producer, shared_fusions, concatenate, restack, chain, summed_parameters, wide_tuple,
    wide_loop, sibling_reductions, small_computations, branches, updates]
PIPELINES = {f"{target}/{heuristic}": ["--target", target, "--heuristic", heuristic, "--set", "search_steps=100"]
             for target in ("cpu", "h100") for heuristic in ("none", "classic", "priority", "stitch", "search")}


def measure(cli: str, path: Path, pipeline: str, limit: float) -> tuple[float, str]:
    """The seconds, and what took the most of them."""
    command = ["run"] if pipeline == "run" else ["report", *PIPELINES[pipeline]]
    try:
        output = subprocess.run([cli, *command, path, "--json"], capture_output=True, check=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return math.inf, "over the time limit"
    result = json.loads(output.stdout)
    if pipeline == "run":
        return result["compile_seconds"] + result["run_seconds"], "compiling and running"
    steps: list[tuple[float, str]] = [(step["seconds"], step["name"]) for step in result["passes"]]
    return result["seconds"]["passes"], max(steps)[1]


def one_round(cli: str, paths: list[Path], pipeline: str, limit: float) -> tuple[float, float, float, str]:
    """The small module runs before and after the large one, for as long in all, so both meet the same noise."""
    runs = [measure(cli, path, pipeline, limit) for path in [paths[0]] * 5 + [paths[1]] + [paths[0]] * 5]
    large, slowest = runs.pop(5)
    small = statistics.mean(seconds for seconds, _ in runs)
    return large / small, small, large, slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", default="build/bin/fusescope-cli")
    parser.add_argument("--size", type=int, default=500, help="of the smaller module")
    parser.add_argument("--rounds", type=int, default=5, help="the median counts")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one run")
    parser.add_argument("--shapes", nargs="+", choices=[shape.__name__ for shape in SHAPES])
    parser.add_argument("--pipelines", nargs="+", choices=[*PIPELINES, "run"], help="run goes with the chain only")
    args = parser.parse_args()
    over = 0
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "small.hlo"), Path(folder, "large.hlo")]
        for shape in (shape for shape in SHAPES if not args.shapes or shape.__name__ in args.shapes):
            for path, size in zip(paths, (args.size, 10 * args.size)):
                path.write_text(f"HloModule {shape.__name__}\n{shape(size)}")
            for pipeline in args.pipelines or [*PIPELINES, "run"]:
                if pipeline == "run" and shape is not chain:
                    continue
                rounds = [one_round(args.cli, paths, pipeline, args.limit) for _ in range(args.rounds)]
                growth, small, large, slowest = statistics.median_high(rounds)
                holds = growth <= MOST_GROWTH
                over += not holds
                print(f"{shape.__name__:19}{pipeline:14}{small:7.3f} s{large:7.3f} s{growth:6.1f}x",
                      "    " if holds else "OVER", slowest, flush=True)
    return 1 if over else 0


if __name__ == "__main__":
    sys.exit(main())
