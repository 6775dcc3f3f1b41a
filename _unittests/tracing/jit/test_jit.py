import collections
import dataclasses
import datetime
import decimal
import functools
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox

X = np.arange(6, dtype="f4").reshape(3, 2)
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: np.ndarray
    name: str = "dense"

    @ox.jit
    def apply(self, x):
        return x * self.weight


@ox.jit
def loss(x, y):
    return ox.abs(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def test_kinds_of_result():
    jitted = ox.jit(
        lambda x: (x + 1, x.sum(), x[0, 0], np.where(True, x[0, 0], 1), x.shape[0], x.size / 2, None, "a")
    )
    for x in (X, X[:2], X[:1]):
        assert list(map(type, jitted(x))) == [
            np.ndarray,
            np.float32,
            np.float32,
            np.ndarray,
            int,
            float,
            type(None),
            str,
        ]
        assert jitted(x)[4:6] == (len(x), len(x))
    assert {type(result) for result in jitted(ox.asarray(X))[:4]} == {ox.EagerTensor}


def test_nested_arguments_and_results():
    @ox.jit
    def function(pair, *, options):
        return {"z": [pair.first + options["b"]], "a": Pair(pair.second.name, Layer(pair.second.weight * 2))}

    result = function(Pair(X, Layer(X)), options={"b": 1, "a": None})
    assert list(result) == ["z", "a"] and result["a"].first == "dense"
    assert_same([result["z"], result["a"].second.weight], [X + 1, X * 2])


def test_methods_lambdas_and_partials():
    assert_same(Layer(X).apply(X), X * X)
    assert_same(Layer(X + 1).apply(X), X * (X + 1))
    assert Layer.apply.cache_info().misses == 1
    assert_same(ox.jit(functools.partial(lambda a, b, c: a * b + c, X, c=2))(X), X * X + 2)


def test_position_and_keyword_are_one_signature():
    jitted = ox.jit(lambda a, b: a - b)
    assert_same([jitted(X, 2 * X), jitted(b=2 * X, a=X), jitted(X, b=2 * X)], [-X] * 3)
    assert jitted.cache_info()[:2] == (2, 1)


def test_keyword_order_is_not_mistaken_when_arrays_are_the_same():
    jitted = ox.jit(lambda a, b: a - b)
    jitted(b=X, a=X)
    assert_same(jitted(b=X, a=3 * X), 2 * X)


def test_equal_python_values_of_other_types_are_other_signatures():
    for options in ({}, {"static_argnames": "k"}):
        jitted, flags = ox.jit(lambda x, k: x * k, **options), np.array([True])
        assert [jitted(flags, k).dtype for k in (1, 1.0, True)] == [np.int64, np.float64, np.bool]
        assert [np.signbit(jitted(flags, k))[0] for k in (0.0, -0.0)] == [False, True]


def test_static_arguments_reach_the_function_as_they_are():
    jitted = ox.jit(lambda x, axes, n: [x.sum(axis) for axis in axes] * n, static_argnames=("axes", "n"))
    assert [len(jitted(X, [0, 1], n)) for n in (1, 2, 3)] == [2, 4, 6]
    with pytest.raises(ValueError, match="nope"):
        ox.jit(lambda x: x, static_argnames="nope")


@pytest.mark.parametrize("sizes", [range(1000), range(1000, 0, -1)])
def test_many_batch_sizes_compile_a_few_times(sizes):
    def function(x, y):
        return (x - y.mean(axis=1, keepdims=True))[2:10] / len(x), x.reshape(-1)[::3].sum()

    jitted, data = ox.jit(function), np.ones((1000, 4))
    for n in sizes:
        assert_same(jitted(data[:n], 3 * data[:n]), function(data[:n], 3 * data[:n]))
    assert jitted.cache_info().misses <= 3


def test_many_floats_compile_a_few_times():
    def function(x, rate):
        assert isinstance(rate, float)
        return x * (1 - rate) / math.sqrt(rate + 1) + (x**rate if rate > 0.5 else 0)

    jitted = ox.jit(function)
    for rate in np.linspace(0, 2, 1000).tolist():
        assert_same(jitted(X, rate), function(X, rate))
    assert jitted.cache_info().misses <= 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x + 1 if n == 3 else x - n // 2 % 3,
        lambda x, n: x * {2: 10, 4: 20}.get(n, 0),
        lambda x, n: x * len(f"{n * 3}"),
        lambda x, n: x * (n * 2**62 % 7),
        lambda x, n: x[: n - 3] * [1, 2, 3, 4, 5, 6, 7][n],
        lambda x, n: x * (type(n) is int) * isinstance(n, int) * (n << 1) * n.bit_length(),
        lambda x, n: x * np.sqrt(n) if np.log1p(n) > 1 else x,
        lambda x, n: x.sum(axis=n % 2) * round(n / 4) * (np.float32(2) * n),
    ],
)
def test_a_symbolic_int_behaves_as_an_int(function):
    jitted = ox.jit(function)
    for n in (1, 2, 3, 4, 5, 0, 3, 6):
        assert_same(jitted(X, n), function(X, n))


def test_a_cache_keyed_by_symbolic_numbers_stays_usable():
    @functools.cache
    def window(length, gain):
        return np.hanning(length) * gain

    def function(x, gain):
        return x * window(len(x), gain)

    jitted, calls = ox.jit(function), [(np.ones(n), n / 2) for n in (3, 4, 5, 4)]
    assert_same([jitted(*args) for args in calls], [np.hanning(len(x)) * gain for x, gain in calls])
    assert_same([function(*args) for args in calls], [np.hanning(len(x)) * gain for x, gain in calls])


def test_python_errors_on_symbolic_numbers_still_come():
    jitted = ox.jit(lambda x, a, n: x.astype("u1") + n + 1 / a)
    jitted(X, 1.0, 1), jitted(X, 2.0, 2)
    with pytest.raises(ZeroDivisionError):
        jitted(X, 0.0, 3)
    with pytest.raises(OverflowError):
        jitted(X, 3.0, 300)


def test_symbolic_sizes_still_broadcast_and_still_clash():
    jitted = ox.jit(lambda a, b: a + b)
    for m, n in [(2, 2), (3, 3), (4, 1), (1, 5), (6, 6), (0, 1)]:
        assert_same(jitted(np.arange(m), np.arange(n)), np.arange(m) + np.arange(n))
    with pytest.raises(ValueError, match=r"\(4,\) \(5,\).*test_jit\.py"):
        jitted(np.arange(4), np.arange(5))


def test_the_cache_is_bounded_and_drops_the_least_recent():
    jitted = ox.jit(lambda x: x + 1, dynamic=False)
    with ox.config(cache_size=2):
        for n in (1, 2, 1, 3, 1):
            jitted(np.ones(n))
        assert jitted.cache_info() == (2, 3, 2, 2)
        jitted(np.ones(2))
        assert jitted.cache_info().misses == 4
        jitted.cache_clear()
        assert jitted.cache_info() == (0, 0, 2, 0)


def test_threads_share_one_compilation():
    jitted, barrier = ox.jit(lambda x: np.exp(x).sum(axis=1)), threading.Barrier(8)
    inputs = np.random.default_rng(0).random((8, 300, 300))

    def call(x):
        barrier.wait()
        return [jitted(x) for _ in range(20)][-1]

    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(call, inputs)), list(np.exp(inputs).sum(axis=2)))
    assert jitted.cache_info().misses == 1


def test_a_jitted_function_is_inlined():
    inner = ox.jit(lambda x: x * 2)
    assert_same(ox.jit(lambda x: inner(x) + inner(X))(X), X * 4)
    assert inner.cache_info().misses == 0


def test_results_alias_nothing():
    table = np.ones(3)
    jitted = ox.jit(lambda x: (table, np.zeros(2), x, x, x.reshape(-1), x * 2))
    first, x = jitted(X), X.copy()
    for result in jitted(x):
        result[...] = 7
    assert_same(jitted(X), first)
    assert_same([first[0], first[-1], table, x], [np.ones(3), X * 2, np.ones(3), X])


@pytest.mark.parametrize("use", [bool, float, int, lambda t: sum(range(t)), lambda t: t.item()])
def test_a_traced_scalar_converts_as_in_python(use):
    def function(x):
        return use(x.sum().astype(int))

    result = ox.jit(function)(X)
    assert result == function(X) and type(result) is type(function(X))


def test_a_traced_value_has_no_data():
    def function(x):
        return x.sum().numpy()

    with pytest.raises(ox.TracingError, match=r"static_argnames.*test_jit\.py:\d+"):
        ox.jit(function)(X)
    assert issubclass(ox.TracingError, TypeError)


def test_a_tensor_cannot_outlive_its_trace():
    def leaking(x):
        raise LookupError(x + 1)

    with pytest.raises(LookupError) as caught:
        ox.jit(leaking)(X)
    leaked = caught.value.args
    for use in (
        lambda: leaked[0] * 2,
        lambda: ox.jit(lambda x: x + leaked[0])(X),
        lambda: loss(leaked[0], X),
    ):
        with pytest.raises(ox.TracingError, match=r"after its trace ended.*test_jit\.py:\d+"):
            use()


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x + x.T, ValueError),
        (lambda x: x @ x, ValueError),
        (lambda x: x.reshape(4), ValueError),
        (lambda x: x[:0].max(), ValueError),
        (lambda x: x.sum(axis=2), np.exceptions.AxisError),
        (lambda x: x & x, TypeError),
        (lambda x: -(x > 0), TypeError),
        (lambda x: x + "a", TypeError),
    ],
)
def test_errors_have_numpys_types(function, error):
    for call in (function, ox.jit(function), lambda x: function(ox.asarray(x))):
        with pytest.raises(error):
            call(X)


def test_bad_arguments_are_refused():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="contains itself"):
        loss(cycle, X)
    with pytest.raises(TypeError, match=r"dtype \|S1"):
        loss(np.array([b"a"]), X)
    with pytest.raises(ox.TracingError, match="changed a list, dict or dataclass"):
        ox.export(lambda state: state.update(w=state["w"] + 1), {"w": X})


def test_an_impossible_allocation_raises_memory_error():
    with pytest.raises(MemoryError):
        ox.jit(lambda x: x[:, None, None] + x[:, None] + x)(np.ones(100_000))
    assert loss(X, X) == 0


def test_get_onnx_describes_the_latest_call():
    jitted = ox.jit(lambda x, unused, scale: {"scaled": x * scale})
    with pytest.raises(RuntimeError, match="call the function first"):
        jitted.get_onnx()
    for scale in (1.0, 2.0, 3.0):
        jitted(X, X, scale)
    model = jitted.get_onnx()
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["x", "unused", "scaled"]
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 21)]
    assert_same(run_model(model, X, X), X * 3)


def test_a_model_checks_what_its_trace_relied_on():
    jitted = ox.jit(lambda x: x + 1 if len(x) > 2 else x, dynamic=True)
    jitted(X)
    with pytest.raises(Exception, match="traced for x_0 >= 3"):
        run_model(jitted.get_onnx(), X[:2])


def test_a_long_chain_is_ordinary_input():
    def function(x):
        for _ in range(10_000):
            x = x * 0.5 + 1
        return x

    assert_same(ox.jit(function)(X), function(X))


def test_a_loop_that_unrolls_too_far_is_refused():
    def function(x):
        while True:
            x = x + 1

    with ox.config(max_nodes=500), pytest.raises(ox.TracingError, match=r"500.*stay rolled.*test_jit\.py"):
        ox.jit(function)(X)


def test_jitted_functions_pickle():
    assert pickle.loads(pickle.dumps(loss)) is loss
    assert_same(pickle.loads(pickle.dumps(ox.jit(np.square)))(X), X * X)


@pytest.mark.parametrize("dynamic", [False, True])
def test_large_arguments_in_fortran_order(dynamic):
    def function(x, y, z):
        y += 1
        return x + y, (x * y).sum(0), z.real[z.imag > 90_000], x

    jitted = ox.jit(function, dynamic=dynamic)
    x = np.arange(300 * 320).reshape(300, 320)
    for orders in "FCC", "FFF", "CCC", "FCC":
        ours, theirs = ([a.copy(order) for a, order in zip((x, x % 7, x * 1j + 1), orders)] for _ in range(2))
        results = jitted(*ours)
        np.testing.assert_equal((results, ours), (function(*theirs), theirs))
        assert all(y.flags.c_contiguous and not np.shares_memory(y, ours[0]) for y in results)
    assert jitted.cache_info().misses == 1


NOON = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("first", "second", "read"),
    [
        (range(0, 5, 2), range(0, 6, 2), lambda r: r.stop),
        (NOON, NOON.astimezone(datetime.timezone(datetime.timedelta(hours=1))), lambda t: t.hour),
        (decimal.Decimal("1.0"), decimal.Decimal("1.000"), lambda d: len(str(d))),
        (set([8, 0]), set([0, 8]), lambda s: next(iter(s))),  # noqa: C405
    ],
)
def test_equal_arguments_that_a_function_can_tell_apart(first, second, read):
    assert first == second and read(first) != read(second)
    jitted = ox.jit(lambda x, value: x + read(value))
    for value in first, second:
        assert_same(jitted(X, value), X + read(value))
