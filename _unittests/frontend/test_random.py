"""Random draws under `jit` give NumPy's stream, and in a model its distributions."""

import random
import threading

import numpy as np
import pytest
import scipy.stats
from support.paths import assert_same, model_runner

import onnx_array as ox

X = np.linspace(1, 2, 6)


def shuffled(rng, x):
    rng.shuffle(y := x.reshape(3, 2).copy())
    return y


def shared_draws(rng, x):
    return [
        rng.random(3),
        rng.normal(x, 2),
        rng.standard_normal((2, 3)),
        rng.normal(),
        rng.uniform(-1, x, (2, 6)),
        rng.exponential(x[0]),
        rng.lognormal(size=len(x)),
        rng.gamma(x),
        rng.poisson(x[0], 4),
        rng.beta(2, 3),
        rng.binomial(9, x / 3),
        rng.choice(x),
        rng.choice(9, (2, 2), replace=False),
        rng.choice(x, 4, p=x / x.sum()),
        rng.permutation(5),
        rng.permutation(x),
        shuffled(rng, x),
        rng.dirichlet(x, 2),
        rng.multinomial(5, x / x.sum()),
        rng.multivariate_normal(x[:2], np.eye(2), 3),
        x.astype("f4") * rng.random(),
    ]


def new_draws(rng, x):
    return [
        rng.integers(7),
        rng.integers(-3, 2**40, 5),
        rng.integers(1, 6, 3, endpoint=True),
        rng.integers(9, size=3, dtype="u1"),
        rng.integers([2, 50]),
        rng.random(3, "f4"),
        rng.standard_normal(out=np.empty(2)),
        rng.permuted(x.reshape(2, 3), axis=1),
        rng.choice(x.reshape(2, 3), axis=1),
        rng.integers(2**64, dtype="u8"),
        *shared_draws(rng, x),
    ]


def legacy_draws(rng, x):
    integers = rng.randint(5), rng.randint(2, 9, (2, 2)), rng.tomaxint(2), rng.choice(9)
    return [rng.rand(), rng.randn(3), *integers, *shared_draws(rng, x)]


@pytest.mark.parametrize(
    ("make", "draws"),
    [
        (np.random.default_rng, new_draws),
        (lambda seed: np.random.Generator(np.random.Philox(seed)), new_draws),
        (np.random.RandomState, legacy_draws),
    ],
    ids=["PCG64", "Philox", "RandomState"],
)
def test_an_argument_gives_numpys_stream_and_is_left_where_numpy_leaves_it(make, draws):
    jitted = ox.jit(draws)
    for seed in 0, 1:
        ours, theirs = make(seed), make(seed)
        for _ in range(2):
            got, expected = jitted(ours, X), draws(theirs, X)
            assert list(map(type, got)) == list(map(type, expected))
            assert_same(got, expected)
        assert_same(ours.standard_normal(700), theirs.standard_normal(700), ulps=0)
    assert jitted.cache_info().misses == 1


def test_the_global_state():
    def function(x):
        first = np.random.rand(700) + np.random.ranf(), np.random.randn(3) * x[0]
        np.random.seed(5)
        return *first, np.random.normal(x)

    jitted = ox.jit(function)
    for seed in 0, 1:
        results = []
        for call in jitted, function:
            np.random.seed(seed)
            results.append([call(X), np.random.randn(2)])
        assert_same(*results)


class Walker:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def walk(self, steps):
        def step(i, position):
            return ox.cond(self.rng.random() < 0.5, lambda: position + self.rng.normal(), lambda: position)

        return ox.fori_loop(0, steps, step, np.float64(0))


def test_a_captured_generator_in_a_loop_and_rebound():
    ours, theirs = Walker(0), Walker(0)
    jitted = ox.jit(ours.walk)
    for seed in range(3):
        ours.rng, theirs.rng = np.random.default_rng(seed), np.random.default_rng(seed)
        assert_same(jitted(np.int64(50)), theirs.walk(50))
        assert ours.rng.bit_generator.state == theirs.rng.bit_generator.state
    assert jitted.cache_info().misses == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: np.random.default_rng(seed),
        lambda seed: np.random.default_rng([7, seed]),
        lambda seed: np.random.Generator(np.random.MT19937(np.random.SeedSequence(seed))),
        lambda seed: np.random.RandomState(seed),
    ],
)
def test_a_traced_seed(make):
    def function(seed):
        rng = make(seed)
        return rng.normal(size=3), rng

    jitted = ox.jit(function)
    for seed in np.arange(3):
        (got, ours), (expected, theirs) = jitted(seed), function(seed)
        assert_same([got, ours.random()], [expected, theirs.random()])
    assert jitted.cache_info().misses == 1


def test_a_fixed_seed_gives_constants_until_a_loop_draws():
    def function(x):
        rng = np.random.default_rng(3)
        x = rng.normal(x)[: rng.integers(2, 5)]
        return ox.fori_loop(0, 4, lambda i, total: total + rng.random(), x), rng.gamma(x[0] ** 2)

    assert_same(ox.jit(function)(X), function(X))


def test_no_seed_gives_new_numbers_at_every_call_and_step():
    jitted = ox.jit(lambda x: ox.scan(lambda c, _: (c, np.random.default_rng().random()), 0, x)[1])
    assert len(np.unique([jitted(X), jitted(X)])) == 12


def test_one_generator_twice_and_then_two():
    jitted = ox.jit(lambda a, b: (a.random(), b.random()))
    first, second = np.random.default_rng(0).random(2)
    assert jitted(rng := np.random.default_rng(0), rng) == (first, second)
    assert jitted(np.random.default_rng(0), np.random.default_rng(0)) == (first, first)
    assert jitted(rng := np.random.default_rng(0), rng) == (first, second)


def test_threads_never_get_the_same_numbers():
    rng, found = np.random.default_rng(0), []
    jitted = ox.jit(lambda: rng.random(2000)[0])
    threads = [threading.Thread(target=lambda: found.extend(jitted() for _ in range(30))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(found) == sorted(np.random.default_rng(0).random((90, 2000))[:, 0])


def test_without_fusion():
    with ox.config(fusion=False):
        assert_same(*(f(np.random.default_rng(0), X) for f in (ox.jit(new_draws), new_draws)))


def test_a_host_call_draws_in_its_turn():
    def function(rng):
        return rng.random(), ox.callback(lambda generator: generator.bytes(1)[0], rng), rng.random()

    jitted = ox.jit(function)
    for seed in 0, 1:
        assert jitted(np.random.default_rng(seed)) == function(np.random.default_rng(seed))
    with pytest.raises(ox.TracingError, match="not traced"):
        ox.jit(lambda: (np.random.rand(), ox.callback(lambda: np.random.rand())))()


def test_scipys_samplers_draw_through_it():
    def function(rng):
        return scipy.stats.norm.rvs(1, 2, size=4, random_state=rng)

    assert_same(ox.jit(function)(np.random.default_rng(1)), function(np.random.default_rng(1)))


@pytest.mark.parametrize(
    ("error", "draw"),
    [
        (ValueError, lambda rng, x: rng.normal(0, -x)),
        (ValueError, lambda rng, x: rng.integers(x[0].astype(int), 1)),
        (ValueError, lambda rng, x: rng.gamma(-x)),
        (ValueError, lambda rng, x: rng.choice(6, p=x)),
        (ValueError, lambda rng, x: rng.normal(x, size=2)),
        (ox.TracingError, lambda rng, x: rng.bytes(3)),
        (ox.TracingError, lambda rng, x: (rng.random(), rng.bit_generator.state)),
        (ox.TracingError, lambda rng, x: x + random.random()),
    ],
)
def test_a_failed_call_leaves_the_generator_as_it_was(error, draw):
    rng = np.random.default_rng(0)
    with pytest.raises(error, match=r"test_random\.py"):
        ox.jit(draw)(rng, X)
    assert rng.random() == np.random.default_rng(0).random()


def test_a_model_draws_the_same_distributions_from_its_seed():
    def function(rng, p):
        n = 4000
        orders = ox.scan(lambda c, _: (c, rng.permutation(3)[0]), 0, length=300)[1]
        return (
            rng.uniform(2, 5, n),
            np.random.normal(1, 3, n),
            rng.integers(-2, 3, n),
            rng.choice(3, n, p=p),
            rng.integers(3 * 2**61, size=n),
            rng.choice(50, 50, replace=False),
            orders,
        )

    chances = np.array([0.2, 0, 0.8])
    model = ox.export(function, np.random.default_rng(0), chances)
    assert [value.name for value in model.graph.input] == ["p", "seed"]
    run = model_runner(model)
    uniform, normal, integers, chosen, large, distinct, orders = results = run([chances, np.int64(1)])
    for values, cdf in (uniform, (2, 3)), (large, (0, 3 * 2.0**61)):
        assert scipy.stats.kstest(values, "uniform", cdf).pvalue > 1e-3
    assert scipy.stats.kstest(normal, scipy.stats.norm(1, 3).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(uniform, normal)[0, 1]) < 0.06
    for counts in np.bincount(integers + 2), np.bincount(orders):
        assert scipy.stats.chisquare(counts).pvalue > 1e-3
    assert set(integers) == {-2, -1, 0, 1, 2} and set(chosen) == {0, 2} and abs(chosen.mean() - 1.6) < 0.05
    assert sorted(distinct) == list(range(50))
    assert_same(run([chances, np.int64(1)]), results, ulps=0)
    assert not np.isin(run([chances, np.int64(2)])[0], uniform).any()


def test_a_traced_seed_is_the_models_own():
    jitted = ox.jit(lambda seed: np.random.default_rng(seed).random(3))
    jitted(np.int64(0))
    run = model_runner(jitted.get_onnx())
    assert not np.isin(run([np.int64(0)]), run([np.int64(1)])).any()


def test_a_model_refuses_other_distributions_by_name():
    with pytest.raises(ox.TracingError, match="cannot draw from zipf"):
        ox.export(lambda x: np.random.zipf(x), X)


def test_vmap_draws_for_one_example_after_another():
    jitted = ox.jit(lambda rng, x: ox.vmap(lambda value: value + rng.random())(x))
    assert (jitted(np.random.default_rng(0), np.zeros(3)) == np.random.default_rng(0).random(3)).all()
