"""Serves one order of engine/xla with this Python's jaxlib.

The order is a line of JSON, followed by the inputs of a run as .npy. The answer is a line of JSON, followed by a dump.
The task "track" goes on with further lines; see track.py.
"""

from __future__ import annotations

import ctypes
import importlib.util
import io
import json
import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import compiling
import dump_store
import versions

UNUSABLE, REFUSED = 3, 4


def fail(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    os._exit(code)


def find_version() -> str:
    for package in ("jaxlib", "jax"):
        if importlib.util.find_spec(package) is None:
            fail(UNUSABLE, f"has no {package}; `pip install jax` gets it")
    version = str(importlib.import_module("jaxlib.version").__version__)
    if versions.is_too_old(version):
        fail(UNUSABLE, f"has jaxlib {version}, and {versions.TESTED[0]} or later is needed; `pip install -U jax`")
    return version


def compile_order(order: dict[str, Any], own_options: dict[str, Any]) -> Any:
    devices = compiling.find_devices(order["gpu"], compiling.count_partitions(order["hlo"]))
    return compiling.compile_hlo(order["hlo"], {**order["options"], **own_options}, devices)


def dump(order: dict[str, Any], version: str) -> bytes:
    # XLA:CPU decides by the processor that it runs on.
    processor = re.findall(r"flags.*|Features.*", Path("/proc/cpuinfo").read_text())[:1], len(os.sched_getaffinity(0))
    place = sys.modules["jaxlib"].__file__ or ""
    cached = dump_store.cache_path((order, version, place, os.path.getmtime(place), os.getenv("XLA_FLAGS"), processor))
    files = dump_store.recall(cached)
    if files is None:
        folder = dump_store.temporary_folder()
        own = {"xla_dump_to": str(folder), "xla_dump_hlo_pass_re": ".*", "xla_dump_hlo_module_re": ".*",
               "xla_dump_hlo_as_text": True, "xla_dump_large_constants": True}
        compile_order(order, own)
        files = dump_store.take_files(folder)
        dump_store.remember(cached, files)
    return files


def keep_freed_memory() -> None:
    """XLA allocates its buffers for each run, and would be timed on page faults that our code does not have."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for parameter, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(parameter, value)


def time_runs(order: dict[str, Any]) -> dict[str, Any]:
    if compiling.count_partitions(order["hlo"]) > 1:
        fail(REFUSED, "a program for several devices is not timed")
    keep_freed_memory()
    import jax
    import numpy

    start = time.perf_counter()
    executable = compile_order(order, {})
    compile_seconds = time.perf_counter() - start
    stream = io.BytesIO(sys.stdin.buffer.read())
    inputs = [numpy.load(stream).view(shape.numpy_dtype()) for shape in compiling.parameters_of(executable)]
    arguments: list[Any] = []

    def time_one() -> float:
        if not arguments or any(each.is_deleted() for each in arguments):  # They were donated.
            arguments[:] = jax.block_until_ready([jax.device_put(each).copy() for each in inputs])
        signal.alarm(order["time_limit"])
        begun = time.perf_counter()
        compiling.run(executable, arguments)
        return time.perf_counter() - begun

    warming = time_one() + time_one()
    seconds = [time_one()]
    while len(seconds) < order["repeat"] and warming + sum(seconds) < order["budget"]:
        seconds.append(time_one())
    return {"seconds": seconds, "compile_seconds": compile_seconds}


def serve(order: dict[str, Any]) -> None:
    # Whatever a library prints goes to the log.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    version = find_version()
    untested = f"Fusescope is tested with jaxlib {' and '.join(versions.TESTED)}, and this is {version}"
    notes = [] if version in versions.TESTED else [untested]
    if os.getenv("XLA_FLAGS"):
        notes.append("XLA also obeyed the XLA_FLAGS of the environment")
    try:
        files = dump(order, version) if order["task"] == "dump" else b""
        times = time_runs(order) if order["task"] == "time" else {}
        if order["task"] == "track":
            importlib.import_module("track").serve(order, version, answers)
    except compiling.Unusable as error:
        fail(UNUSABLE, str(error))
    except Exception as error:
        cause = " ".join(str(error).split())
        fail(REFUSED, "\n".join([f"jaxlib {version} says: {cause}", *notes]))
    answers.write(json.dumps({"version": version, "notes": notes, **times}).encode() + b"\n" + files)
    answers.flush()
    os._exit(0)  # Taking XLA down in order would only keep the user waiting.
