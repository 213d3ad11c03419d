"""Figures in words, as the command line writes them."""

from __future__ import annotations


def _digits(value: float) -> str:
    return f"{value:.{(value < 99.95) + (value < 9.995)}f}"


def seconds(value: float) -> str:
    scale, unit = next(((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "us")) if value >= 0.9995 * s), (1e-9, "ns"))
    return f"{_digits(value / scale)} {unit}"


def size(value: float) -> str:
    power = min(max(int(value).bit_length() - 1, 0) // 10, 4)
    return f"{_digits(value / 1024**power)} {' KMGT'[power]}iB" if power else f"{value:.0f} B"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
