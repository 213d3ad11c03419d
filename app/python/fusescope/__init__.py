"""See what XLA made of a JAX function and why, and run it with faster kernels on the CPU.

explore, report, profile and advise take a function, jitted or not, and its arguments, as arrays or ShapeDtypeStructs.
They also take a Lowered or a Compiled. This process's JAX compiles it, so its devices and options are the ones meant.
"""

from __future__ import annotations

from typing import Any

from . import _engine, _window
from ._answers import Change, Finding, Kernel, Tried, Why
from ._capture import Capture
from ._engine import FusescopeError, FusescopeWarning
from ._explanation import Decision, Explanation, LeftToXla
from ._jit import Jitted, jit
from ._report import Report

__all__ = ["Change", "Decision", "Explanation", "Finding", "FusescopeError", "FusescopeWarning", "Jitted", "Kernel",
           "LeftToXla", "Report", "Tried", "Why", "advise", "explore", "jit", "profile", "report"]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module 'fusescope' has no attribute '{name}'")
    return _engine.run("--version").decode().split()[-1]


def report(function: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Compiles the function, and does not run it."""
    return Report(Capture(function, args, kwargs))


def profile(function: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Also runs it up to 21 times under JAX's profiler, side effects included. No argument is donated."""
    capture = Capture(function, args, kwargs)
    capture.record()
    return Report(capture)


def advise(function: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Also tries each change that it suggests, in a child process: on the arrays given, or else on seeded ones."""
    return report(function, *args, **kwargs).advise()


def explore(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Opens the window and returns. If there is none, it saves a session and a page in the current folder."""
    _window.show(function if isinstance(function, Report) else report(function, *args, **kwargs))
