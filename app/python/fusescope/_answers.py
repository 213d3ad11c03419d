"""The engine's answers as plain values. docs/cli.md says what each field of its JSON means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: str
    shape: str
    source: str | None  # file:line
    # Fusescope's estimates for one execution.
    bytes_moved: int | None
    flops: float | None
    estimated_seconds: float | None
    executions: float  # In one run. An unknown number of trips counts as one, and so does each branch.
    measured_seconds: float | None  # By JAX's profiler: all its executions in one run of the program.

    @staticmethod
    def read(json: Json, runs: int) -> Kernel:
        measured = json["profile"]["self_seconds"] / runs if json.get("profile") else None
        return Kernel(json["name"], json["kind"], json["shape"], json.get("source"), json["bytes_moved"], json["flops"],
                      json["estimated_seconds"], json["executions"], measured)


@dataclass(frozen=True)
class Tried:
    """What a change did to XLA's own code, as measured."""

    speedup: float | None
    temp_bytes: int | None
    agrees: bool | None  # None if it could not be checked.
    text: str

    @staticmethod
    def read(json: Json | None) -> Tried | None:
        return None if json is None else Tried(json["speedup"], json["temp_bytes"], json["agrees"], json["text"])


@dataclass(frozen=True)
class Change:
    text: str
    code: str | None
    tried: Tried | None
    in_best: bool
    trial: str  # What trying found, or why it was not tried.


@dataclass(frozen=True)
class Finding:
    kind: str
    source: str | None
    text: str
    seconds: float | None
    bytes: int | None
    origins: Mapping[str, str]  # Of those two figures, such as "estimate" or "xla".
    stake: str | None  # The same in words.
    changes: tuple[Change, ...]

    @staticmethod
    def read(json: Json) -> Finding:
        changes = tuple(Change(each["text"], each["code"], Tried.read(each["tried"]), each["in_best"], each["trial"])
                        for each in json.get("changes", []))
        origins = {name: figure["origin"] for name, figure in json.get("figures", {}).items()}
        return Finding(json["kind"], json["source"], json["text"], json["seconds"], json["bytes"], origins,
                       json["stake"], changes)


@dataclass(frozen=True, repr=False)
class Why:
    fused: bool
    reason: str
    basis: str  # "logged" or "replayed" if a pass decided it, and "reading" if it is our reading of XLA's rules.
    text: str

    def __repr__(self) -> str:
        return self.text
