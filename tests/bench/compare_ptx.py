#!/usr/bin/env python3
"""Print what Fusescope's GPU kernels use and move beside XLA's, as a Markdown table.

DUMPS/NAME holds XLA:GPU's --xla_dump_to output for NAME.hlo, compiled for an H100. Launches, bytes and loads are those
of a whole run; a loop that has no trip count counts once. Library calls count in launches and bytes only. Loads are
counted by following sampled threads through the PTX's integer arithmetic. Occupancy is the least that registers and
shared memory allow a launch.
"""

import argparse
import json
import math
import operator
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NUMBER = re.compile(r"-?(0x[\dA-Fa-f]+|\d+)U?")
SAMPLES = 24
MOST_STEPS = 2_000_000
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "mov": int, "cvt": int, "neg": operator.neg, "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c, "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "shl": lambda a, b: a << min(b, 64), "shr": operator.rshift, "min": min, "max": max,
    "div": operator.floordiv, "rem": operator.mod, "not": operator.invert,
    "selp": lambda a, b, chosen: a if chosen else b, "bfe": lambda a, start, bits: (a >> start) % 2**bits,
}


@dataclass
class Launch:
    ptx: str
    entry: str
    blocks: int
    threads: int
    runs: float
    dynamic_shared: int = 0


def fit(value: int, kind: str) -> int:
    """The value as a PTX type such as s32 reads it."""
    size = 2 if kind == "pred" else 1 << int(kind[1:])
    return (value + size // 2) % size - size // 2 if kind[0] == "s" else value % size


def evaluate(parts: list[str], values: list[int]) -> int | None:
    """One integer instruction, given as the words between its dots; None for any other."""
    kinds = [part for part in parts if re.fullmatch(r"[subf]\d+|bf16|pred", part)]
    if not kinds or any("f" in kind for kind in kinds):
        return None
    name, kind = parts[0], kinds[-1]
    values = [fit(value, kind) for value in values[:2]] + values[2:]
    if name == "setp":
        return int(getattr(operator, {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(parts[1], parts[1]))(*values))
    if name not in ARITHMETIC:
        return None
    result = int(ARITHMETIC[name](*values))
    return result if "wide" in parts else fit(result >> int(kind[1:]) if "hi" in parts else result, kinds[0])


def loads_of_thread(lines: list[str], block: int, thread: int) -> int:
    """Where data decide, a forward branch is not taken and a loop ends."""
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    known: dict[str, int | None] = {"%ctaid.x": block, "%tid.x": thread, "%ctaid.y": 0}
    loads = at = 0
    for _ in range(MOST_STEPS):
        words = re.split(r"[\s,;]+", lines[at].rstrip(";"))
        at += 1
        guard = words.pop(0) if words[0].startswith("@") else ""
        holds = known.get(guard.lstrip("@!")) if guard else 1
        parts = words[0].split(".")
        if holds == ("!" in guard) or (holds is None and parts[0] == "bra"):
            continue
        if parts[0] == "ret":
            return loads
        if parts[0] == "bra":
            at = labels[words[1]]
        elif len(words) > 2:
            loads += parts[:2] == ["ld", "global"]
            values = [int(word.rstrip("U"), 0) if NUMBER.fullmatch(word) else known.get(word) for word in words[2:]]
            given = [value for value in values if value is not None]
            known[words[1]] = evaluate(parts, given) if len(given) == len(values) else None
    raise RuntimeError("a thread did not end")


def loads_of(launch: Launch) -> float:
    body = launch.ptx[launch.ptx.index(f".entry {launch.entry}("):]
    lines = [text for line in body[body.index("{"):].splitlines() if (text := line.split("//")[0].strip())]
    chance = random.Random(0)
    counts = [loads_of_thread(lines, chance.randrange(launch.blocks), chance.randrange(launch.threads))
              for _ in range(SAMPLES)]
    return sum(counts) / SAMPLES * launch.blocks * launch.threads * launch.runs


def resources_of(launch: Launch, ptxas: str) -> tuple[int, int, int]:
    """Registers, bytes of shared memory, and bytes spilled."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_text(launch.ptx)
        target = re.findall(r"\.target (\w+)", launch.ptx)[0]
        log = subprocess.run([ptxas, "-v", "--gpu-name", target, "--entry", launch.entry, "in.ptx"], cwd=folder,
                             capture_output=True, text=True, check=True).stderr
    registers, shared, spills = (sum(int(number) for number in re.findall(rf"(\d+) {words}", log))
                                 for words in ("registers", "bytes smem", "bytes spill"))
    return registers, shared + launch.dynamic_shared, spills


def occupancy_of(threads: int, registers: int, shared: int) -> float:
    """An H100's SM has 64 warps, 65,536 registers in units of 256 a warp, and 228 KiB, of which a block costs one."""
    warps = math.ceil(threads / 32)
    by_registers = 65536 // (256 * math.ceil(registers / 8)) // 4 * 4 // warps
    return min(64 // warps, by_registers, 228 * 1024 // (shared + 1024)) * warps / 64


def our_launches(kernel: Any) -> Iterator[Launch]:
    if kernel["shared_bytes"]:
        for entry, launch in zip(re.findall(r"\.entry (\w+)", kernel["assembly"]), kernel["launches"]):
            yield Launch(kernel["assembly"], entry, launch["blocks"], launch["threads_per_block"], kernel["executions"])


def xla_launches(kernel: Any, texts: list[str]) -> Iterator[Launch]:
    for thunk in kernel.get("thunks") or []:
        if ptx := next((text for text in texts if f".entry {thunk.get('kernel')}(" in text), None):
            yield Launch(ptx, thunk["kernel"], math.prod(thunk["grid"]), math.prod(thunk["threads"]),
                         kernel["executions"], thunk["dynamic_shared_bytes"])


def summarise(kernels: list[Any], launches: list[Launch], ptxas: str) -> list[str]:
    used = [resources_of(launch, ptxas) for launch in launches]
    occupancies = [occupancy_of(launch.threads, *each[:2]) for launch, each in zip(launches, used)]
    registers, _, spills = zip((0, 0, 0), *used)
    count = sum(each["executions"] * len(each.get("launches") or each.get("thunks") or [each]) for each in kernels)
    return [f"{count:,.0f}",
            f"{sum(each['executions'] * each['bytes_moved'] for each in kernels) / 2**20:,.0f}",
            f"{sum(map(loads_of, launches)) / 1e6:,.1f}", str(max(registers)),
            f"{100 * min(occupancies, default=1):.0f}", f"{sum(spills):,}"]


def kernels_of(cli: str, source: Path, *options: str) -> list[Any]:
    kernels: list[Any] = json.loads(subprocess.check_output([cli, "report", source, "--json", *options]))["kernels"]
    return kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dumps", type=Path)
    parser.add_argument("modules", type=Path, nargs="+")
    parser.add_argument("--heuristics", default="priority")
    parser.add_argument("--cli", default="build/bin/fusescope-cli")
    parser.add_argument("--ptxas", default="/usr/local/cuda/bin/ptxas")
    arguments = parser.parse_args()
    print("| Module | Launches | MiB moved | Million loads | Most registers | Occupancy, % | Spilled bytes |")
    print("| --- |" + " --- |" * 6)
    for module in arguments.modules:
        dump = arguments.dumps / module.stem
        texts = [path.read_text() for path in sorted(dump.glob("*.ptx"))]
        kernels = kernels_of(arguments.cli, dump)
        sides = [(kernels, [launch for each in kernels for launch in xla_launches(each, texts)])]
        for name in arguments.heuristics.split(","):
            kernels = kernels_of(arguments.cli, module, "--target=h100", f"--heuristic={name}", "--codegen",
                                 "--assembly")
            sides.append((kernels, [launch for each in kernels for launch in our_launches(each)]))
        columns = zip(*(summarise(kernels, launches, arguments.ptxas) for kernels, launches in sides))
        print(f"| {module.stem} |", " | ".join(" / ".join(column) for column in columns), "|", flush=True)


if __name__ == "__main__":
    main()
