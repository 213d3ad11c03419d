"""What the engine makes of JAX's calls to LAPACK, against LAPACK."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fusescope import _engine
from jax import lax
from support import assert_same, normal


def whitened(a):
    values, vectors = jnp.linalg.eigh(a @ a.conj().mT + 9 * jnp.eye(a.shape[1]))
    return values, vectors / values[:, None] @ vectors.conj().mT


def polar(a):
    left, values, right = jnp.linalg.svd(a, full_matrices=False)
    return values, left @ right


def banded(a):
    return [lax.linalg.tridiagonal_solve(a[..., 0].at[:, 0].set(0), a[..., 1], a[..., 2].at[:, -1].set(0), a)]


def solved(a):
    definite = a.conj().mT @ a
    return jnp.linalg.cholesky(definite), jnp.linalg.solve(definite, a.mT)


@pytest.mark.parametrize("heuristic", ["none", "stitch"])
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("function", [jnp.linalg.qr, whitened, polar, banded, solved])
def test_the_results_are_lapacks(function, is_complex, heuristic, tmp_path):
    def f(parts):
        return tuple(each.real + each.imag for each in function(lax.complex(*parts) if is_complex else parts[0]))

    parts = normal(2, 3, 11, 5)
    np.save(tmp_path / "arg0.npy", parts)
    _engine.run("run", "-", "--heuristic", heuristic, "--inputs", str(tmp_path), "--outputs", str(tmp_path / "out"),
                given=jax.jit(f).lower(parts).as_text("hlo").encode())
    expected = f(parts)
    assert_same(tuple(jnp.load(tmp_path / f"out/out{number}.npy") for number in range(len(expected))), expected, 2e-4)
