"""explore, report, profile and advise."""

import gc
import html
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import fusescope
import jax
import jax.numpy as jnp
import pytest
from fusescope import _engine
from support import normal

X = jax.ShapeDtypeStruct((256, 128), jnp.float32)


def shared(x, power=1):
    y = jnp.exp(x) ** power
    return jnp.sort(y @ x.T)[0], y * 2


@pytest.fixture(scope="module")
def report():
    return fusescope.report(shared, X)


def test_a_report_has_xlas_own_figures(report):
    compiled = jax.jit(shared).lower(X).compile()
    assert report.temp_bytes == compiled.memory_analysis().temp_size_in_bytes > 0
    assert report.name == "jit_shared" and report.json["origin"] == "xla" and report.measured_seconds is None
    assert all(f"%{kernel.name} = " in compiled.as_text() for kernel in report.kernels)
    assert any(f"{Path(__file__).name}:" in (kernel.source or "") for kernel in report.kernels)
    text = repr(report)
    assert f"{len(report.kernels)} kernels" in text and "EST. TIME" in text and len(text.splitlines()) < 25


def test_why(report):
    answer = report.why(*report.kernels[:2])
    assert not answer.fused and "not in one kernel" in answer.text
    with pytest.raises(fusescope.FusescopeError, match="--nothing"):
        report.why("--nothing", report.kernels[0])


def test_every_kind_of_subject_gives_the_same_kernels(report):
    lowered = jax.jit(shared).lower(X)
    for other in [fusescope.report(lowered), fusescope.report(lowered.compile()),
                  fusescope.report(fusescope.jit(shared), normal(*X.shape))]:
        assert [each.name for each in other.kernels] == [each.name for each in report.kernels]
        assert other.temp_bytes == report.temp_bytes
    with pytest.raises(TypeError, match="not str"):
        fusescope.report("model.hlo")


def test_the_users_own_jit_options_count():
    def update(x, row):
        return x.at[row].set(1)

    copies = [fusescope.report(jax.jit(update, static_argnums=1, donate_argnums=donated), X, 3).json["copied_bytes"]
              for donated in [(), 0]]
    assert copies == [256 * 128 * 4, 0]
    split = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    kinds = [each.kind for each in fusescope.report(jnp.sum, jax.device_put(normal(8, 4), split)).kernels]
    assert "all-reduce" in kinds


def test_the_persistent_cache_neither_fools_it_nor_changes(tmp_path):
    script = """
        import os, fusescope, jax
        entries = lambda: len(os.listdir(os.environ["JAX_COMPILATION_CACHE_DIR"]))
        f, x = jax.jit(lambda x: x * x + 1), jax.ShapeDtypeStruct((9,), "float32")
        before = dict(jax.config.values)
        first = fusescope.report(f, x)
        assert entries() == 0
        f.lower(x).compile()
        assert entries() > 0
        assert len(first.json["passes"]) == len(fusescope.report(f, x).json["passes"]) > 2
        assert dict(jax.config.values) == before
    """
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env={**os.environ, **settings}, check=True)


def test_a_profile_measures_kernels_and_spares_donated_arguments(tmp_path):
    x = normal(*X.shape)
    f = jax.jit(shared, static_argnames="power", donate_argnums=0)
    profile = fusescope.profile(f, x, power=2)
    assert not x.is_deleted() and "MEASURED" in repr(profile)
    assert 0 < sum(each.measured_seconds or 0 for each in profile.kernels) <= profile.measured_seconds * 1.001
    assert _engine.ask("report", profile.save(tmp_path / "p.fusescope"))["profile"] == profile.json["profile"]
    assert fusescope.profile(f.lower(X, power=2)).measured_seconds > 0
    with pytest.raises(fusescope.FusescopeError, match="might not end"):
        fusescope.profile(lambda x: jax.lax.while_loop(lambda x: x[0, 0] != 0, lambda x: x - 1, x), X)


def test_advice_is_tried_on_this_jaxlib():
    def update(table, row):
        return table.at[row].add(1)

    arguments = jax.ShapeDtypeStruct((4096, 1024), jnp.float32), 3
    report = fusescope.report(update, *arguments)
    assert report.best is None and not any(change.tried for each in report.findings for change in each.changes)
    tried = fusescope.advise(update, *arguments)
    donation = next(change for each in tried.findings for change in each.changes if "donate_arg" in change.code)
    assert donation.tried.agrees and donation.tried.speedup > 0 and tried.best.agrees
    assert donation.code in repr(tried) and html.escape(donation.code) in tried._repr_html_()


def test_advice_is_tried_on_the_arguments_given():
    def update(table, key, unused, weights, power):
        # Only a row that sums to 1 gives a finite result.
        scale = jnp.where(weights.astype(jnp.float32).sum() == 1, 1, jnp.nan) ** power
        return table.at[0].add(jax.random.normal(key)), scale

    f = jax.jit(update, static_argnames="power")
    arguments = normal(1024, 1024), jax.random.key(0), normal(3), jnp.full(64, 1 / 64, jnp.bfloat16)
    assert "on the given inputs" in " ".join(repr(fusescope.report(f, *arguments, power=2).advise(1)).split())
    zeros = jnp.zeros((8, 8))
    assert "seeded inputs" in " ".join(repr(fusescope.report(lambda x: x / x.sum(), zeros).advise(1)).split())


def test_slices_that_an_update_in_place_makes_xla_copy_are_a_finding():
    def step(_, u):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        inner = 0.25 * around - 0.01 * jnp.tanh(around)
        return u.at[1:-1, 1:-1].set(inner)

    report = fusescope.report(lambda u: jax.lax.fori_loop(0, 30, step, u), jnp.zeros((768, 768)))
    assert "first copy out the 4 slices" in " ".join(repr(report).split())


def test_a_printed_report_says_what_is_at_stake_and_what_to_do():
    def spreads(points):
        near = jnp.sin(points @ points.T)
        return near.max(0), near.sum(1), jax.lax.fori_loop(0, 5000, lambda _, x: jnp.sin(x), points)

    report = fusescope.report(spreads, jax.ShapeDtypeStruct((2048, 8), jnp.float32))
    text = repr(report)
    assert "At stake: " in text and all(change.code in text for change in report.findings[0].changes)
    # The loop's kernel is small, but runs 5,000 times.
    rows = [line.split()[0] for line in text.split("SOURCE\n")[1].split("\n\n")[0].splitlines()]
    timed = [each for name in rows for each in report.kernels if each.name == name and each.estimated_seconds]
    assert timed[0].executions == 5000


def test_the_version_is_the_projects():
    build = (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    assert f"project(Fusescope VERSION {fusescope.__version__} " in build


def test_saving(report, tmp_path):
    reopened = _engine.ask("report", report.save(tmp_path / "a.fusescope"))
    assert reopened["kernels"] == report.json["kernels"]
    assert report.kernels[0].name in report.save(tmp_path / "a.html").read_text()
    with pytest.raises(ValueError, match=".fusescope or .html"):
        report.save(tmp_path / "a.txt")
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(fusescope.FusescopeError, match="mine.html"):
        report.save(tmp_path / "mine.html")


def test_a_notebook_gets_the_page_with_names_as_text():
    def hostile(x):
        with jax.named_scope('"><img src=x>'):
            return jnp.exp(x)

    cell = fusescope.report(hostile, X)._repr_html_()
    page = html.unescape(re.fullmatch(r'<iframe [^<>]*srcdoc="([^"]*)"[^<>]*></iframe>', cell)[1])
    assert "<svg" in page and "<img" not in page and not re.search(r"""(src|href)=["']?https?:""", page)


def test_its_files_go_with_it():
    report = fusescope.report(jnp.exp, X)
    dump = Path(report._capture.source[0])
    assert dump.exists()
    del report
    gc.collect()
    assert not dump.exists()


def test_explore_without_a_display_saves_files(report, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    fusescope.explore(shared, X)
    fusescope.explore(report)
    said = capsys.readouterr().out
    assert len(list(tmp_path.iterdir())) == 4 and all(str(path) in said for path in tmp_path.iterdir())


@pytest.mark.parametrize("status", [0, 1])
def test_explore_hands_the_window_a_session(report, tmp_path, monkeypatch, capsys, status):
    monkeypatch.chdir(tmp_path)
    window = tmp_path / "window"
    window.write_text(f'#!/bin/sh\ncat "$1" > given\nexit {status}\n')
    window.chmod(0o700)
    find = _engine.find
    monkeypatch.setattr(_engine, "find", lambda name: window if name == "fusescope" else find(name))
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    fusescope.explore(report)
    assert _engine.ask("report", tmp_path / "given")["temp_bytes"] == report.temp_bytes
    assert ("did not start" in capsys.readouterr().out) == bool(status)
