"""What XLA made of one program."""

from __future__ import annotations

import html
import os
import re
import sys
import tempfile
import textwrap
from functools import cached_property
from pathlib import Path

from . import _engine, _units
from ._answers import Finding, Json, Kernel, Tried, Why
from ._capture import Capture
from ._cells import with_cell_names

_ROWS, _FINDINGS = 8, 3


class Report:
    """Each attribute asks the engine when it is first read."""

    def __init__(self, capture: Capture, tried: Json | None = None) -> None:
        self._capture = capture
        self._tried = tried

    @cached_property
    def json(self) -> Json:
        """All that `fusescope-cli report --json` gives."""
        return _engine.ask("report", *self._capture.source)

    @property
    def name(self) -> str:
        return re.sub(r"^module_\d+\.", "", self.json["module"])

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        runs = self.json["profile"]["runs"] if self.json.get("profile") else 1
        return tuple(Kernel.read(each, runs) for each in self.json["kernels"])

    @property
    def temp_bytes(self) -> int:
        """XLA's own figure for its temporary buffers."""
        if self.json["figures"].get("temp_bytes", {}).get("origin") == "xla":
            return int(self.json["temp_bytes"])
        return int(self._capture.compiled.memory_analysis().temp_size_in_bytes)

    @property
    def measured_seconds(self) -> float | None:
        """Of one run under JAX's profiler."""
        profile = self.json.get("profile")
        return profile["seconds"] / profile["runs"] if profile else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.json["notes"], *(self._tried["notes"] if self._tried else [])]))

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        advice = self._tried or _engine.ask("advise", *self._capture.source)
        return tuple(map(Finding.read, advice["findings"]))

    @property
    def best(self) -> Tried | None:
        """What the best of the changes gained, if they were tried and any did."""
        return Tried.read(self._tried["best"]) if self._tried else None

    def advise(self, seconds: int | None = None) -> Report:
        """The same report, with the changes tried on this Python's jaxlib in a child process, for about that long."""
        command = ["advise", *self._capture.source, "--try", "--python", sys.executable]
        command += [] if seconds is None else ["--seconds", str(seconds)]
        with tempfile.TemporaryDirectory(prefix="fusescope-") as inputs:
            try:
                if self._capture.save_arguments(Path(inputs)):
                    return Report(self._capture, _engine.ask(*command, "--inputs", inputs))
            except _engine.FusescopeError as error:
                # Zeros or ones often stand in for data.
                if "not finite" not in str(error):
                    raise
        return Report(self._capture, _engine.ask(*command))

    def why(self, a: str | Kernel, b: str | Kernel) -> Why:
        """Why two instructions or kernels are, or are not, one kernel."""
        names = [each.name if isinstance(each, Kernel) else each for each in (a, b)]
        answer = _engine.ask("why", *self._capture.source, "--", *names)
        return Why(answer["fused"], answer["reason"], answer["basis"], answer["text"])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes a session for the window (*.fusescope), or a page that needs no network (*.html)."""
        file = Path(path).expanduser().absolute()
        flag = {".fusescope": "--session", ".html": "--html", ".htm": "--html"}.get(file.suffix.lower())
        if flag is None:
            raise ValueError(f"the name must end in .fusescope or .html, and {file.name!r} does not")
        _engine.run("export", *self._capture.source, flag, file, *(["--overwrite"] if flag == "--session" else []))
        return file

    def __repr__(self) -> str:
        return with_cell_names("\n\n".join(filter(None, [self._headline(), self._table(), self._advice()])))

    def _repr_html_(self) -> str:
        page = with_cell_names(self.save(self._capture.scratch("report.html")).read_text(encoding="utf-8"))
        # Or its links to its own sections would lead to the notebook's address.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        advice = html.escape(with_cell_names(self._advice())) if self._tried else ""
        advice = advice and f'<pre style="white-space: pre-wrap">{advice}</pre>'
        # In a frame, the page's styles and the notebook's leave each other alone.
        return (f'{advice}<iframe sandbox title="Fusescope" srcdoc="{html.escape(page)}" '
                'style="width: 100%; height: 720px; border: 1px solid #8884; resize: vertical"></iframe>')

    def _headline(self) -> str:
        line = (f"{self.name}, as XLA compiled it: {_units.count(len(self.kernels), 'kernel')}, "
                f"{_units.size(self.temp_bytes)} of temporaries")
        if self.measured_seconds is not None:
            return f"{line}, {_units.seconds(self.measured_seconds)} a run under JAX's profiler"
        return f"{line}\nTimes are Fusescope's estimates for one run ({self.json['device']}). profile() measures them."

    def _table(self) -> str:
        is_measured = self.measured_seconds is not None

        def time_of(kernel: Kernel) -> float | None:
            estimate = kernel.estimated_seconds and kernel.estimated_seconds * kernel.executions
            return kernel.measured_seconds if is_measured else estimate

        def moved(kernel: Kernel) -> float:
            return (kernel.bytes_moved or 0) * kernel.executions

        ranked = sorted((each for each in self.kernels if time_of(each) is not None), key=lambda k: -(time_of(k) or 0))
        # A library's kernel has no estimate, and may well be the slowest. It goes before the first that moves less.
        for kernel in sorted((each for each in self.kernels if time_of(each) is None), key=moved):
            lighter = (i for i, each in enumerate(ranked) if not is_measured and moved(each) < moved(kernel))
            ranked.insert(next(lighter, len(ranked)), kernel)
        rows = [("KERNEL", "MEASURED" if is_measured else "EST. TIME", "SHAPE", "SOURCE")]
        for kernel in ranked[:_ROWS]:
            time = time_of(kernel)
            shape = kernel.shape if len(kernel.shape) <= 28 else kernel.shape[:25] + "..."
            rows.append((kernel.name, "unknown" if time is None else _units.seconds(time), shape,
                         os.path.basename(kernel.source or "")))
        names, times, shapes, _ = (max(map(len, column)) for column in zip(*rows))
        lines = [f"{name:{names}}  {time:>{times}}  {shape:{shapes}}  {source}".rstrip()
                 for name, time, shape, source in rows]
        return "\n".join(lines + [f"and {len(ranked) - _ROWS:,} more"] * (len(ranked) > _ROWS)) if ranked else ""

    def _advice(self) -> str:
        def wrapped(text: str, indent: str = "") -> str:
            return textwrap.fill(text, 110, initial_indent=indent, subsequent_indent=" " * len(indent))

        lines = []
        if self._tried:
            lines += [wrapped(self._tried["verdict"]), wrapped(self._tried["method"]), ""]
        # Each change of the best is needed for its gain.
        shown = max(_FINDINGS, sum(any(change.in_best for change in each.changes) for each in self.findings))
        for number, finding in enumerate(self.findings[:shown], 1):
            place = f"{os.path.basename(finding.source)}: " if finding.source else ""
            lines.append(wrapped(place + finding.text, f"{number}. "))
            if finding.stake:
                lines.append(wrapped(f"At stake: {finding.stake}.", " " * 3))
            for change in finding.changes:
                lines += [wrapped(change.text, "   - "), textwrap.indent(change.code or "", " " * 9)]
                if self._tried:
                    lines.append(wrapped(change.trial, " " * 5))
        if len(self.findings) > shown:
            lines.append(f"and {len(self.findings) - shown} more in .findings")
        return "\n".join(lines)
