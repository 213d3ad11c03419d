"""fusescope.jit in the place of jax.jit."""

import collections
import copy
from concurrent.futures import ThreadPoolExecutor

import flax.linen as nn
import fusescope
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from support import assert_all_ours, assert_same, jit, normal

Pair = collections.namedtuple("Pair", "first second")


def layer(x, w):
    return jax.nn.softmax(jnp.tanh(x @ w))


def test_the_program_is_one_call_of_our_kernels():
    ours, arguments = jit(layer), (normal(300, 40), normal(40, 500))
    assert_same(ours(*arguments), jax.jit(layer)(*arguments))
    assert_all_ours(ours)
    assert ours.explain().decisions[0].checked_on == "arguments"
    compiled = ours.lower(*arguments).compile().as_text()
    assert compiled.count('custom_call_target="fusescope"') == 1 and "tanh(" not in compiled


def test_xla_takes_a_long_program_for_one_to_run_behind_pythons_back():
    def seen_by_xla(rows):
        return jit(layer).lower(normal(rows, 40), normal(40, 500)).compile().cost_analysis()["flops"]

    assert seen_by_xla(2) < 1000 <= seen_by_xla(300)


def test_pytrees_static_arguments_and_new_shapes():
    traces = []
    table = np.arange(6, dtype=np.float32)

    def f(tree, power, *, mode="sum", scale=1.0):
        traces.append(power)
        x = tree["pair"].first ** power * scale + table
        return {"value": getattr(x, mode)(0), "twice": [x.T, x.T], "same": tree["pair"].second, "none": None,
                "weak": scale * 2, "constant": 3, "empty": x[:0] + 1}

    options = dict(static_argnums=1, static_argnames="mode")
    ours, theirs = jit(f, **options), jax.jit(lambda *a, **k: f(*a, **k), **options)
    for rows, power, mode in [(4, 2, "sum"), (4, 3, "max"), (9, 2, "sum"), (4, 2, "sum")]:
        tree = {"pair": Pair(np.asarray(normal(rows, 6)), jnp.arange(3))}
        assert_same(ours(tree, power, mode=mode, scale=0.5), theirs(tree, power, mode=mode, scale=0.5))
    assert len(traces) == 6 and len(ours.explain().decisions) == 3
    assert_all_ours(ours)


def test_it_decorates_functions_and_methods():
    class Model:
        @fusescope.jit(static_argnums=0, race=False)
        def apply(self, x):
            """Its help."""
            return x * 2 + 1

    assert_same(Model().apply(jnp.ones(3)), jnp.full(3, 3, jnp.float32))
    assert (Model.apply.__name__, Model.apply.__doc__) == ("apply", "Its help.")
    assert_same(copy.deepcopy(Model.apply)(None, jnp.ones(3)), jnp.full(3, 3, jnp.float32))
    with jax.disable_jit():
        assert jit(lambda x: 1 if x > 0 else 2)(jnp.ones(())) == 1
    with pytest.raises(TypeError, match="incompatible shapes"):
        jit(jnp.add)(jnp.ones(3), jnp.ones(4))


def test_keys_and_other_types():
    def f(key, half, flags, small):
        key, other = jax.random.split(key)
        return key, jax.random.normal(other, (50,)), half * half, ~flags, (small * small).astype(jnp.uint16)

    arguments = jax.random.key(1), normal(9, dtype=jnp.bfloat16), normal(5) > 0, jnp.arange(20, dtype=jnp.int8)
    ours = jit(f)
    assert_same(ours(*arguments), jax.jit(f)(*arguments))
    assert_all_ours(ours)
    with jax.enable_x64(True):
        x = normal(70, dtype=np.float64)
        ours = jit(lambda x: jnp.exp(x).cumsum())
        assert_same(ours(x), jnp.exp(x).cumsum(), 1e-13)
        assert_all_ours(ours)


def test_a_donated_argument_is_updated_once_and_in_place():
    def f(cache, row, at):
        return cache.at[at].add(row * 2), row.sum()

    ours, cache, row = fusescope.jit(f, donate_argnums=0, race=False), jnp.ones((64, 32)) + 0, normal(32)
    expected = f(f(jnp.ones((64, 32)), row, 3)[0], row, 3)
    address = cache.unsafe_buffer_pointer()
    once, _ = ours(cache, row, 3)
    twice = ours(once, row, 3)
    assert cache.is_deleted() and not row.is_deleted() and twice[0].unsafe_buffer_pointer() == address
    assert_same(twice, expected)
    assert_all_ours(ours)

    kept = jnp.ones((64, 32))
    assert_same(jit(f)(kept, row, 3), f(jnp.ones((64, 32)), row, 3))
    assert_same(kept, jnp.ones((64, 32)))


def test_calls_from_several_threads():
    ours, w = jit(layer), normal(64, 512)
    inputs = [normal(256, 64, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: jax.block_until_ready(ours(x, w)), inputs * 10))
    assert_same(results, [jax.jit(layer)(x, w) for x in inputs] * 10)
    assert_all_ours(ours)


def test_a_solve_and_an_fft_are_ours():
    def f(x, y):
        weights = jnp.linalg.solve(jnp.exp(-((x[:, None] - x) ** 2)) + jnp.eye(len(x)), y)
        return jnp.fft.rfft(jnp.tanh(weights))

    ours, arguments = jit(f), (normal(32), normal(32, seed=1))
    assert_same(ours(*arguments), jax.jit(f)(*arguments))
    assert_all_ours(ours)


def test_eigenvalues_are_cut_around():
    def f(x, y):
        kernel = jnp.exp(-((x[:, None] - x) ** 2)) + jnp.eye(len(x))
        weights = jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(kernel), True), y) + jnp.linalg.eigvalsh(kernel)
        return jnp.abs(jnp.fft.rfft(jnp.tanh(weights))) ** 2 / 3

    ours, arguments = jit(f), (normal(32), normal(32, seed=1))
    assert_same(ours(*arguments), jax.jit(f)(*arguments))
    decision, = ours.explain().decisions
    left = {each.operation: each for each in decision.left_to_xla}
    assert decision.runs_on == "fusescope" and set(left) == {"eigh"}
    assert "test_jit.py" in left["eigh"].source and "Left to XLA: eigh" in repr(ours.explain())


def test_only_what_has_no_code_is_left_to_xla():
    def f(a):
        return jnp.fft.fft(jnp.linalg.eigvals(a).real.sum() * jnp.linalg.qr(a).Q)

    ours = jit(f)
    assert_same(ours(normal(8, 8)), jax.jit(f)(normal(8, 8)))
    assert_all_ours(ours, but=["eig"])


def test_a_loop_with_a_custom_call_gets_kernels_in_its_body():
    def f(a):
        return lax.scan(lambda a, _: (jnp.tanh(a + jnp.linalg.eigvalsh(a @ a.T)), a.sum()), a, length=4)

    ours = jit(f)
    assert_same(ours(normal(6, 6)), jax.jit(f)(normal(6, 6)))
    assert_all_ours(ours, but=["scan", "eigh"])
    assert "tanh(" not in ours.lower(normal(6, 6)).compile().as_text()


def test_sharded_arguments_stay_with_xla():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    x, w = jax.device_put(normal(8, 4), sharding), normal(4, 5)
    ours = jit(layer)
    result = ours(x, w)
    assert_same(result, jax.jit(layer)(x, w))
    assert result.sharding == jax.jit(layer)(x, w).sharding
    assert "several devices" in repr(ours.explain())

    total = jax.shard_map(lambda x: lax.psum(x, "x"), mesh=sharding.mesh, in_specs=jax.P("x"), out_specs=jax.P())
    assert_same(jit(total)(x), jax.jit(total)(x))
    elsewhere = jax.device_put(normal(8, 4), jax.devices()[1])
    ours = jit(layer)
    assert ours(elsewhere, w).devices() == elsewhere.devices()
    assert_all_ours(ours)


def test_on_another_platform_it_is_jax_jit_and_says_so_once():
    with pytest.warns(fusescope.FusescopeWarning, match="only for the CPU") as said:
        texts = [jit(layer).trace(normal(n, 4), normal(4, 5)).lower(lowering_platforms=("tpu",)).as_text()
                 for n in (2, 3)]
    assert len(said) == 1 and all("tanh" in text and "custom_call" not in text for text in texts)


def test_a_flax_model_trains_as_under_jax_jit():
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.gelu(nn.Dense(8)(x))
            x = x + nn.MultiHeadAttention(2)(nn.LayerNorm()(x))
            return nn.Dense(3)(x.mean(1))

    model, optimiser = Model(), optax.adamw(3e-3)
    x = normal(32, 6, 4)
    labels = x.sum(1)[:, :3].argmax(-1)

    def step(params, state):
        def loss(params):
            logits = model.apply(params, x)
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        value, grads = jax.value_and_grad(loss)(params)
        updates, state = optimiser.update(grads, state, params)
        return optax.apply_updates(params, updates), state, value

    shapes = jax.eval_shape(model.init, jax.random.key(0), x)
    start = jax.tree.map(lambda like: np.asarray(normal(*like.shape)) / 4, shapes)

    def train(step):
        params, state, losses = jax.device_put(start), jax.jit(optimiser.init)(start), []
        for _ in range(100):
            params, state, loss = step(params, state)
            losses.append(float(loss))
        return losses

    ours = jit(step, donate_argnums=(0, 1))
    losses = train(ours)
    np.testing.assert_allclose(losses, train(jax.jit(step)), rtol=1e-3)
    assert losses[-1] < losses[0] / 2
    assert_all_ours(ours)
