"""Python's `for`, `while` and comprehensions stay rolled."""

import dataclasses
import itertools

import numpy as np
import pytest
from support.paths import assert_same, run_model
from support.python_programs import assert_equal
from support.series import refused

import onnx_array as ox
from onnx_array.frontend.state.bodies import Held
from onnx_array.graph.node import Node

NAMED = ox.Spec(("n",), "f8")


def values(n):
    return np.random.default_rng(n).normal(size=n)


def smoothed(x):
    out, level = np.empty_like(x), 0
    for t, value in enumerate(x):
        level = value if t == 0 else 0.9 * level + 0.1 * value
        out[t] = level
    return out


def insertion_sort(x):
    x = x.copy()
    for i in range(1, len(x)):
        j = i
        while j > 0 and x[j - 1] > x[j]:
            x[j - 1], x[j] = x[j], x[j - 1]
            j -= 1
    return x


def peaks(x):
    found = []
    for i in range(len(x) - 2, 0, -1):
        if x[i] < 0:
            continue
        if x[i - 1] < x[i] > x[i + 1]:
            found.append((i, x[i]))
    return np.array(found)


def first_pair(x, limit):
    for i, a in enumerate(x):
        for b in reversed(x[:i]):
            if a + b > limit:
                return i, b
    return -1, x[0]


def searching(x):
    for a, b in zip(x, x[1:] * 1):
        if a * b > 2:
            break
    else:
        a = x.sum()
    return a, *first_pair(x, 2.5), *first_pair(x, 99)


def path(x):
    points = [x[:2]]
    for step in x:
        points.append(points[-1] * 0.5 + step)
    return np.stack(points, axis=1), np.concatenate(points), len(points)


def stack_machine(x):
    stack = [x[0]]
    for value in x:
        while stack and stack[-1] < value:
            stack.pop()
        stack.append(value)
    return np.array(stack)


@dataclasses.dataclass
class Tally:
    count: int = 0
    best: float = -np.inf

    def add(self, value):
        if value > self.best:
            self.count, self.best = self.count + 1, value


def tallied(x):
    tally, bins = Tally(), [0] * 3
    for value in x:
        tally.add(value)
        bins[int(abs(value)) % 3] += 1
    return tally.count, tally.best, np.array(bins)


def swapping(x):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(len(x)):
        new[1:] = old[:-1] * 0.5
        old, new = new, old
    return old, new


def halving(x):
    size = np.abs(x).sum()
    while True:
        size = size / 2
        if size < 0.1:
            return size


def folds(x):
    squares = [v * v for v in x if v > 0]
    pairs = sum(x[i] * x[j] for i in range(len(x)) for j in range(i))
    tests = any(v > 2 for v in x), all(v > -9 for v in x)
    return np.sum(squares), pairs, max(abs(v) for v in x), min(x, key=abs), sum(x), *tests


ROLLED = [smoothed, insertion_sort, peaks, searching, path, stack_machine, tallied, swapping, halving, folds]


@pytest.mark.parametrize("function", ROLLED)
def test_one_trace_serves_every_length(function):
    jitted, model = ox.jit(function, dynamic=True), ox.export(function, NAMED)
    for x in map(values, (9, 40)):
        assert_same(jitted(x), function(x), 64)
        assert_same(run_model(model, x), function(x), 64)
    assert jitted.cache_info().misses == 1 and "unrolled" not in jitted.explain()


def test_the_graph_does_not_grow_with_the_count():
    few, many = (ox.export(smoothed, ox.Spec((n,), "f8")) for n in (2000, 2_000_000))
    assert len(few.graph.node) == len(many.graph.node)


def test_no_steps():
    for function in (smoothed, peaks, lambda x: [v for v in x if v > 9], lambda x: sum(v for v in x)):
        jitted = ox.jit(function, dynamic=True)
        jitted(values(9))
        assert_equal(jitted(values(0)), function(values(0)))
    assert_equal(ox.jit(peaks)(np.zeros(50)), peaks(np.zeros(50)))


def test_a_list_is_returned_as_one():
    def function(x):
        return [(i, v) for i, v in enumerate(x) if v > 1]

    assert_equal(ox.jit(function)(values(50)), function(values(50)))


def lazily_started(x):
    total = None
    for value in x:
        total = value if total is None else total + value
    return total


def widening(x):
    total = np.float32(1)
    for value in x:
        total = total * 1.1 + value
    return total


@pytest.mark.parametrize("function", [lazily_started, widening])
def test_a_first_step_that_differs_is_taken_apart(function):
    jitted = ox.jit(function)
    assert_equal(jitted(values(300)), function(values(300)))
    assert "unrolled" not in jitted.explain()


def descending(x):
    layers = [{"weight": x[:3] * 1, "steps": 0}, {"weight": x[3:5] * 1, "steps": 0}]
    for value in x:
        layers = [{"weight": 0.9 * old["weight"] + value, "steps": old["steps"] + 1} for old in layers]
    return layers


def keeping_the_first(x):
    state, first = {"total": x[0]}, None
    for value in x:
        state["total"] = state["total"] + 1
        state = {"total": state["total"] + value}
        if first is None:
            first = state
    return first, state


def escape_time(c, limit):
    z = 0j
    for step in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return step
    return 255


def fractal(x):
    image = np.zeros(len(x), np.uint8)
    for i in range(len(x)):
        image[i] = escape_time(complex(i / len(x) - 1, 0.5), 20)
    return image


@pytest.mark.parametrize("function", [descending, keeping_the_first, fractal])
def test_containers_that_a_step_replaces_and_python_numbers_stay_rolled(function):
    jitted = ox.jit(function)
    assert_equal(jitted(values(60)), function(values(60)))
    assert "unrolled" not in jitted.explain()


def test_loops_over_every_position():
    def function(a):
        a, total = a.copy(), 0.0
        for i, j in np.ndindex(a.shape):
            a[i, j] += j * a[i - 1, j] / 8
        for i, j in itertools.product(range(1, len(a)), range(a.shape[1] - 1, 0, -1)):
            a[i, j] -= a[i - 1, j - 1]
        for (i, j), value in np.ndenumerate(a):
            total += i * value - j
        for value in a.T.flat:
            total = total / 2 + value
        return a, np.float64(total)

    model = ox.export(function, ox.Spec(("n", "m"), "f8"))
    for a in (values(12).reshape(3, 4), np.zeros((3, 0))):
        assert_same(run_model(model, a), function(a), 64)

    def constants(x):
        return x, [*np.ndindex(2, 2), *np.ndindex(), *itertools.product(range(2), "ab", repeat=2)]

    assert_equal(ox.jit(constants)(values(1)), constants(values(1)))


def test_assigning_to_a_slice_whose_step_is_the_counter():
    def function(x):
        is_prime, table = np.ones(len(x), bool), np.zeros((3, len(x), 2))
        for i in range(2, len(x)):
            if is_prime[i]:
                is_prime[i * i :: i] = False
                table[i % 3, -40:-1:i] = x[:2] * i
        return is_prime, table

    jitted, model = ox.jit(function), ox.export(function, ox.Spec(("n",), "f8", bounds={"n": (2, None)}))
    for x in map(values, (50, 9)):
        assert_same(jitted(x), function(x))
        assert_same(run_model(model, x), function(x))
    assert "unrolled" not in jitted.explain()


def two_names_from_a_loop(x):
    for value in x:
        first = second = {"last": value}
    first["last"] = x[7]
    return second


def two_names_from_a_branch(x):
    if x[0] > 0:
        first = second = [x[1]]
    else:
        first = second = [x[2]]
    first[0] = x[7]
    return second


def grown_inside_a_dict(x):
    if x[0] < 9:
        found = {"positive": []}
        for value in x:
            if value > 0:
                found["positive"].append(value)
    else:
        found = {"positive": []}
    return len(found["positive"])


@pytest.mark.parametrize("function", [two_names_from_a_loop, two_names_from_a_branch, grown_inside_a_dict])
def test_a_container_that_a_block_made_stays_one_object(function):
    assert_equal(ox.jit(function)(values(40)), function(values(40)))


def test_a_traced_key_is_refused_as_one():
    with refused("key of a dict"):
        ox.jit(lambda x: {}.get(x[0]))(np.arange(3))


def by_name(x):
    totals = {}
    for i in range(40):
        totals[f"k{i % 3}"] = totals.get(f"k{i % 3}", 0) + x[i]
    return totals


def ragged(x):
    return np.concatenate([x[:i] for i in range(40)])


def sorted_afterwards(x):
    pairs = [(i % 7, x[i]) for i in range(40)]
    pairs.sort(key=lambda pair: pair[0])
    return pairs[3][1]


def one_array_many_times(x):
    rows, row = [], np.zeros(2)
    for value in x[:40]:
        row += value
        rows.append(row)
    return np.stack(rows)


def swapping_the_argument(x):
    other = np.zeros_like(x)
    for _ in range(41):
        other[:] = x + 1
        x, other = other, x
    return x


def stepping_until(x):
    names = ""
    while x.sum() < 100:
        x, names = np.abs(x) * 2, names + "."
    return names


@pytest.mark.parametrize(
    "function",
    [by_name, ragged, sorted_afterwards, one_array_many_times, swapping_the_argument, stepping_until],
)
def test_a_loop_is_unrolled_only_if_it_cannot_stay_rolled(function):
    jitted = ox.jit(function)
    for scale in (1, 0.1):
        x, y = values(50) * scale, values(50) * scale
        assert_equal([jitted(x), x], [function(y), y])
    assert ("unrolled" in jitted.explain()) == (function not in (sorted_afterwards, swapping_the_argument))


def test_unrolling_that_is_slow_warns_once_and_a_named_size_is_refused(monkeypatch):
    monkeypatch.setattr("onnx_array.frontend.control.loops._SLOW_OPERATIONS", 50)
    jitted = ox.jit(by_name)
    with pytest.warns(RuntimeWarning, match="unrolled") as caught:
        jitted(values(50)), jitted(values(60))
    assert len(caught) == 1
    with refused("cannot stay rolled"):
        ox.export(lambda x: np.concatenate([x[:i] for i in range(len(x))]), NAMED)


def test_a_short_loop_fuses_and_one_without_arrays_gives_constants():
    def function(x):
        total = 0
        for i in range(100):
            total += i
        for _ in range(total // 1000):
            x = x * 0.5 + 1
        return x

    jitted = ox.jit(function)
    assert_same(jitted(values(9)), function(values(9)))
    assert "nodes: 1 Fused" in jitted.explain() and "it is short" in jitted.explain()


def test_a_check_inside_a_loop():
    def function(x):
        for i, value in enumerate(x):
            if value > 5:
                raise ArithmeticError("too large")
            x[i] = 0

    jitted, x = ox.jit(function), np.r_[np.ones(50), 9]
    with pytest.raises(ArithmeticError, match=r"too large.*test_loops\.py"):
        jitted(x)
    assert x[0] == 1


def test_numba_code():
    numba = pytest.importorskip("numba")

    @numba.njit(parallel=True)
    def total(x):
        result = 0.0
        for i in numba.prange(len(x)):
            result += x[i]
        return result

    assert_same(ox.jit(lambda x: total(x))(values(50)), total.py_func(values(50)))
    assert_same(run_model(ox.export(total, NAMED), values(50)), total.py_func(values(50)))
    assert not total.signatures
    assert_same(ox.jit(lambda x: numba.float32(x[0]))(values(3)), np.float32(values(3)[0]))


def test_a_ufunc_of_numba_runs_on_the_host():
    half = pytest.importorskip("numba").vectorize(["f4(f8)"])(lambda value: value / 2)
    with pytest.warns(ox.HostCallWarning):
        assert_same(ox.jit(lambda x: half(x + 1))(values(5)), half(values(5) + 1))


def test_the_keywords_of_numba_and_jax_say_what_to_do():
    with pytest.raises(TypeError, match="static_argnames"):
        ox.jit(static_argnums=1)
    with pytest.raises(TypeError, match="no signature"):
        ox.jit("f8(f8)")


def test_recording_a_loop_does_not_search_the_graph_behind_its_bounds(monkeypatch):
    def function(x):
        for i in range(x.argmax()):
            x[i] += 1

    searched, by = set(), Held.by
    monkeypatch.setattr(Held, "by", lambda value: searched.add(type(value)) or by(value))
    ox.jit(function)(values(9))
    assert searched and Node not in searched
