"""What a body may do: count as Python does, write into outer arrays, and change the sizes of its state."""

import numpy as np
import pytest
from support.paths import PATHS, assert_same, run_model

import onnx_array as ox
from onnx_array.frontend.bodies import record_range

X = np.random.default_rng(0).integers(-8, 9, (5, 4)) / 4


def check(function, *args):
    expected = function(*(arg.copy() for arg in args))
    for name in ("jit", "symbolic", "onnx", "onnx_symbolic"):
        assert_same(PATHS[name](function, *args), expected, label=name)


@pytest.mark.parametrize(
    "term",
    [
        lambda i: i / 2 + 1 / (i + 1),
        lambda i: (i & 1) + (i >> 1) + (1 << i) + (i ^ 3),
        lambda i: (-1) ** i + 2.0**-i + i**0.5 + 10 ** (-1 - i),
        lambda i: (i > 1) + ((i > 0) & (i < 3)) * 2 - (i * 0.5 <= 1),
        lambda i: divmod(i - 2, 3)[1] + (i - 2) // 2 + i // 1.5 + abs(i - 3),
        lambda i: abs(1j * i + 1) + (2j * i).imag,
        lambda i: max(i, 2) + min(i - 1, 1),
    ],
)
def test_the_counter_is_a_python_int(term):
    def function(x):
        return ox.fori_loop(0, len(x), lambda i, total: total + x[i] * term(i), np.zeros(4, "f4"))

    check(function, X.astype("f4"))


def test_the_counter_still_has_the_methods_of_a_scalar():
    assert ox.jit(lambda: ox.fori_loop(0, 4, lambda i, s: s + i.astype("f4"), 0.0))() == np.float32(6)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (lambda i, s: s * (i + 2), OverflowError),
        (lambda i, s: s + s, OverflowError),
        (lambda i, s: s + 6 // (3 - i), ZeroDivisionError),
        (lambda i, s: s + 1 / (3 - i), ZeroDivisionError),
    ],
)
def test_python_numbers_raise_and_never_wrap(step, error):
    with pytest.raises(error, match=r"test_bodies\.py"):
        ox.jit(lambda: ox.fori_loop(0, 70, step, 1))()


def test_a_hash_may_overflow_where_only_its_low_bits_count():
    def function():
        return ox.fori_loop(0, 50, lambda i, h: (h * 6364136223846793005 + i) & 0xFFFFFFFF, 1)

    assert ox.jit(function)() == function()


def test_python_numbers_stay_python_numbers():
    def function(x):
        step = lambda s: (s[0] + 1, s[1] / 2, s[2] * 1j, s[0] > 1)  # noqa: E731
        count, *others = ox.while_loop(lambda s: s[0] < x[0], step, (0, 1, 1.0, False))
        return x * count, count, *others

    x = np.array([3], "i1")
    got, expected = ox.jit(function)(x), function(x)
    assert_same(got, expected)
    assert list(map(type, got)) == list(map(type, expected))


@pytest.mark.parametrize("bounds", [(4, -1, -1), (1, 5, 3), (4, 0, -3), (2, 2, 1), (0, 3, -1), (-5, 0, 2)])
@pytest.mark.parametrize("kind", [int, np.array])
def test_any_range(bounds, kind):
    def function(x, *bounds):
        return record_range(bounds, lambda i, total: (total * 2 + x[i], i), np.zeros(4))

    total = np.zeros(4)
    for i in range(*bounds):
        total = total * 2 + X[i]
    got = ox.jit(function, dynamic=True)(X, *map(kind, bounds))
    assert_same(got, (total, np.array(range(*bounds), int)))


@pytest.mark.parametrize("limit", [-9.0, 1.0, 99.0])
def test_a_range_may_end_early(limit):
    def function(x):
        step = lambda i, s: ((i, s[1] + abs(x[i]).sum()), None)  # noqa: E731
        return record_range((0, len(x), 1), step, (-1, 0.0), lambda s: s[1] < limit)[0][0]

    assert ox.jit(function)(X) == {-9: -1, 1: 0, 99: 4}[limit]


def fills_outer_arrays(x):
    out, counts, table = np.zeros_like(x), np.zeros(2, int), np.array([1.0, 2.0, 4.0, 8.0])
    before, last = table.copy(), out[-1]

    def row(i, total):
        def element(j, _):
            def positive():
                out[i, j] = x[i, j] * table[j] + before[j]
                counts[0] += 1

            def other():
                table[j] += counts[0]
                counts[1] += 1

            ox.cond(x[i, j] > 0, positive, other)

        ox.fori_loop(0, x.shape[1], element, None)
        return total + last.sum() + out[counts[1] % 2, 0]

    return ox.fori_loop(0, len(x), row, 0.0), out, counts, table, last


def test_a_body_may_write_into_outer_arrays():
    check(fills_outer_arrays, X)


def test_a_body_may_write_into_an_argument():
    def function(x):
        ox.fori_loop(1, len(x), lambda i, _: x.__setitem__(i, x[i] + x[i - 1]), None)

    x = X.copy()
    ox.jit(function)(x)
    assert_same(x, X.cumsum(0))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_tracing_does_not_double_with_each_level(dtype):
    calls = []

    def nest(x, depth):
        if not depth:
            calls.append(depth)
            return x[0]
        return ox.fori_loop(0, 2, lambda i, total: total + nest(x, depth - 1), 0.0)

    assert_same(ox.jit(nest, static_argnames="depth")(np.ones(1, dtype), 6), np.dtype(dtype).type(64))
    assert len(calls) == 7


def test_a_body_whose_state_keeps_its_types_is_traced_once():
    calls = []

    def function(x):
        out = np.zeros(5)

        def inner(j, count):
            calls.append("traced")
            out[j] += x[j, 0]
            return count + 1

        return ox.fori_loop(0, 3, lambda i, count: ox.fori_loop(0, 5, inner, count), 0), out

    assert_same(ox.jit(function)(X), (15, 3 * X[:, 0]))
    assert len(calls) == 1


def tokens(x):
    def step(found):
        return np.append(found, (found[-1] * 3 + len(found)) % 7)

    return ox.while_loop(lambda found: len(found) < len(x) + 3, step, np.array([1]))


def cache(x):
    def step(i, state):
        keys, total = state
        keys = np.concatenate([keys, x[i].reshape(2, 1, 2)], axis=1)
        return keys, total + (keys @ x[i, :2]).max(1)

    return ox.fori_loop(0, len(x), step, (np.zeros((2, 0, 2)), np.zeros(2)))


def candidates(x):
    def step(state):
        left, kept = state
        return left[1:][abs(left[1:] - left[0]) > 0.3], np.append(kept, left[0])

    return ox.while_loop(lambda s: len(s[0]) > 0, step, (x.ravel(), np.zeros(0)))[1]


def appends_in_a_nest(x):
    def row(i, found):
        def element(j, found):
            return ox.cond(x[i, j] > 0, lambda: np.append(found, x[i, j] * 1j), lambda: found)

        return ox.fori_loop(0, x.shape[1], element, found)

    return ox.fori_loop(0, len(x), row, np.zeros(0, complex))


@pytest.mark.parametrize("function", [tokens, cache, candidates, appends_in_a_nest])
def test_state_may_change_size(function):
    check(function, X)
    model = ox.export(function, ox.Spec(("n", 4), "f8"))
    if function is not appends_in_a_nest:
        assert_same(run_model(model, X[:3]), function(X[:3]))


def test_a_comparison_of_sizes_is_a_condition():
    def function(x):
        head = ox.cond(len(x) > 3, lambda: x[:3] * x[3], lambda: -x)
        count = ox.while_loop(lambda n: n * n < len(x), lambda n: n + 1, 0)
        return head, ox.where(len(x) == 2, x, 0), count, len(x) != 5

    model = ox.export(function, ox.Spec(("n", 4), "f8"))
    for x in (X, X[:2]):
        assert_same(run_model(model, x), function(x))
