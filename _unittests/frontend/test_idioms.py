"""The usual ways to write a loop in Python stay rolled, and give Python's answers."""

import cmath
import collections
import copy
import dataclasses
import functools
import itertools
import math
import types

import numpy as np
import pytest
from support.paths import assert_same, run_model
from support.python_programs import assert_equal

import onnx_array as ox

HALVES = {key: key / 2 for key in range(0, 40, 2)}


@dataclasses.dataclass
class Point:
    x: float
    y: float


def least_above_one(x, k):
    best = None
    for i in range(len(x)):
        if x[i] > 1 and (best is None or x[i] < x[best]):
            best = i
    return -1 if best is None else best


def rises_since_a_gap(x, k):
    previous, count = None, 0
    for value in x:
        if previous is not None and value > 0:
            count += value > previous
        previous = None if value < -1 else value
    return count


def default_after_a_search(x, k):
    found = None
    for i, value in enumerate(x):
        if value > 2.2:
            found = i, value
    if found is None:
        found = 0, x[0]
    return found[0] * found[1]


def members(x, k):
    seen, total = [], 0
    for value in k:
        total += (value in (1, 2, "a")) + 2 * (value in {3, 4}) + 4 * (value in range(15, 3, -3))
        total += 8 * (value not in k[:5]) + 16 * (value in HALVES) + 32 * (value in range(k[0]))
        if value not in seen:
            seen.append(value)
    return total * 100 + len(seen) + len(range(0, len(x), 3))


def least_pair(x, k):
    best = 99, 9.0
    for pair in zip(k, x):
        if pair <= best and pair != best:
            best = pair
    return best[0] + best[1]


def looked_up(x, k):
    return sum(HALVES[2 * key] + HALVES.get(key, -1.0) for key in k)


def breadth_first(x, k):
    depths, queue = np.full(len(k), -1), collections.deque([0])
    while queue:
        node = queue.popleft()
        for other in (k[node] % len(k), (2 * node + 1) % len(k)):
            if depths[other] < 0:
                depths[other] = depths[node] + 1
                queue.append(other)
    return depths


def moving_mean(x, k):
    window, means = collections.deque(maxlen=5), [0.0] * len(x)
    for i, value in enumerate(x):
        window.append(value)
        means[i] = sum(window) / len(window)
    return np.array(means)


def path(x, k):
    steps, i = [], len(k) - 1
    while i > 0:
        steps.insert(1, i)
        i -= 1 + k[i]
    steps.reverse()
    return np.array([-1] + steps + steps[:2])  # noqa: RUF005


def functional(x, k):
    squares = np.fromiter(map(lambda a, b: a * b if a > 0 else a, x, k), float)
    total = functools.reduce(lambda a, b: a / 2 + b, squares) + sum(filter(lambda a: a > 1, x))
    return total + next((i for i, value in enumerate(x.tolist()) if value > 2.2), -1)


def folds(x, k):
    return math.fsum(x) + math.prod(1 + value / 9 for value in x) + math.dist(x, k)


def rows_as_lists(x, k):
    table = np.array([[a * b if a > 0 else a for b in k] for a in x])
    found = []
    for i, value in enumerate(x):
        if value > 0:
            found.append([i, value])
    return table.sum(0) + x + np.array(found).sum()


def bits(x, k):
    steps = (
        (-2.0, 1.0)[bool(a > 0)] + {True: 1.0, False: 9.0}[float(b / 2).is_integer()] for a, b in zip(x, k)
    )
    return sum(steps) + sum(int(b).bit_length() * int(b).bit_count() for b in k)


ROLLED = [
    *(least_above_one, rises_since_a_gap, default_after_a_search, members, least_pair, looked_up),
    *(breadth_first, moving_mean, path, functional, folds, rows_as_lists, bits),
]


def arguments(length, seed):
    random = np.random.default_rng(seed)
    return random.normal(size=length), random.integers(0, 20, length)


@pytest.mark.parametrize("function", ROLLED)
def test_one_trace_and_one_model_serve_every_input(function):
    jitted, model = ox.jit(function), ox.export(function, ox.Spec(("n",), "f8"), ox.Spec(("n",), "i8"))
    for seed in range(4):
        assert_equal(jitted(*arguments(60, seed)), function(*arguments(60, seed)), is_strict=False)
        given = arguments(7 + 30 * seed, seed)
        np.testing.assert_allclose(run_model(model, *given)[0], function(*given), 1e-12)
    assert jitted.cache_info().misses == 1


def test_a_variable_that_may_be_none_is_returned_as_python_has_it():
    @ox.jit
    def last_above(x, limit):
        found = None
        for value in x:
            if value > limit:
                found = value
        return found

    x = np.arange(50.0)
    assert [last_above(x, np.float64(limit)) for limit in (3, 99, 3)] == [49, None, 49]


def test_nditer_is_refused_with_a_way_out():
    with pytest.raises(ox.TracingError, match=r"loop over x.flat.*test_idioms.py"):
        ox.jit(lambda x: sum(np.nditer(x)))(np.ones(3))


def test_a_missing_key_raises():
    with pytest.raises(KeyError):
        ox.jit(looked_up)(np.ones(50), np.full(50, 20))


def test_an_object_that_each_step_makes_anew_is_state():
    def walk(x):
        point = Point(0.0, 1.0)
        for value in x:
            point = dataclasses.replace(Point(point.x + point.y * value, point.y), y=point.y * 0.99)
        return point.x

    jitted, x = ox.jit(walk), arguments(300, 0)[0]
    np.testing.assert_allclose(jitted(x), walk(x), 1e-12)
    assert "unrolled" not in jitted.explain()


def test_a_generator_goes_on_after_a_search_in_it():
    def function(x):
        large = (value for value in x if value > 1)
        return any(large), next(large), next(large)

    x = np.arange(-5.0, 35)
    assert_equal(ox.jit(function)(x), function(x))


def series(x):
    total, factorial = 0.0, 1
    for i in range(1, len(x)):
        factorial *= i
        total += x[i] / factorial
    return total


def products(x):
    total = 0.0
    for i in range(len(x)):
        product = 1
        for j in range(1, i + 1):
            product *= j
        total += x[i] / product
    return total


@pytest.mark.parametrize(
    "function",
    [
        series,
        products,
        lambda x: sum(x[i] * 10**-i for i in range(len(x))),
        lambda x: sum(x[i] / (1 << i) for i in range(len(x))),
        lambda x: sum(x[i] / math.factorial(i) + x[i] / math.comb(70, i) for i in range(len(x))),
        lambda x: sum(x[i] * (60.0 - i) ** 0.5 for i in range(len(x))),
    ],
)
def test_a_loop_whose_numbers_outgrow_a_graph_is_unrolled(function):
    jitted, x = ox.jit(function, dynamic=True), arguments(70, 0)[0]
    for length in (12, 70):
        np.testing.assert_allclose(jitted(x[:length]), function(x[:length]), 1e-12)
    if not np.iscomplexobj(function(x)):
        np.testing.assert_allclose(run_model(ox.export(function, x), x)[0], function(x), 1e-12)


def test_a_short_loop_does_not_specialise_on_a_number_beside_a_scalar():
    jitted = ox.jit(lambda x: np.array([value if value > 0 else 0.0 for value in x]))
    for seed in range(4):
        x = arguments(12, seed)[0]
        assert_same(jitted(x), np.maximum(x, 0))
    assert jitted.cache_info().misses == 1


def merged_in_a_loop(x):
    level = 0
    for value in x:
        if value > 5:
            level = value
        if value > 99:
            break
    return type(level + 1).__name__


@pytest.mark.parametrize("function", [merged_in_a_loop, lambda x: isinstance(max(x[0], 2) * 2, np.floating)])
def test_the_type_of_a_merged_number_is_pythons(function):
    jitted = ox.jit(function)
    for x in (np.full(3, 1.0), np.full(3, 9.0)):
        assert jitted(x) == function(x)


def scalar_until_a_step(x):
    level = x.sum()
    while level < 100:
        before = level
        level += 1
        level = np.where(level > 0, level + before, level)
    before = level
    level *= 2
    return before + 0


def array_until_a_branch(x):
    level = np.array(x.sum())
    if level < 100:
        level = level * 2
    before = level
    level += 1
    return before + 0


def clipped_in_each_step(x):
    level = 0.0
    for i in range(40):
        if x[i % 3] > 0:
            level += x[i % 3]
        for value in np.tile(x, 9):
            level -= value / 64
        level = np.where(level > 9, 0.5, level)
    return level + 0


@pytest.mark.parametrize("function", [scalar_until_a_step, array_until_a_branch, clipped_in_each_step])
def test_an_operator_works_in_place_only_on_the_paths_that_have_an_array(function):
    jitted, model = ox.jit(function), ox.export(function, ox.Spec((3,), "f8"))
    for x in (np.arange(3.0), np.arange(3.0) * 90):
        assert_same([jitted(x), *run_model(model, x)], [function(x)] * 2)
    assert jitted.cache_info().misses == 1 and "second name" not in jitted.explain()


def test_an_operator_that_gives_a_scalar_another_dtype_than_an_array_specialises():
    def function(x):
        level = np.where(x[1] > 0, x[0], 1) if x[0] > 0 else x[1]
        level += np.float64(0.1)
        return level

    jitted, x = ox.jit(function), np.ones(2, "f4")
    assert_same([jitted(x), jitted(-x)], [function(x), function(-x)])


@pytest.mark.parametrize("length", [1, 50], ids=["branch", "loop"])
def test_a_path_stores_the_very_array_that_python_does(length):
    first, spare = np.zeros(2), np.ones(2)
    state = types.SimpleNamespace(chosen=first)

    @ox.jit
    def choose(x, given):
        for value in x:
            if value > 0:
                state.chosen = spare if value == 1 else given if value == 2 else given * 2

    given = np.full(2, 5.0)
    for value, expected in ((0, first), (1, spare), (2, given)):
        state.chosen = first
        choose(np.full(length, value), given)
        assert state.chosen is expected
    choose(np.full(length, 3), given)
    assert_same(state.chosen, given * 2)


def test_a_branch_that_is_not_taken_leaves_a_list_that_has_grown():
    history = [1.0]

    @ox.jit
    def function(x):
        history.append(x[0])
        if x[0] > 0:
            history[0] = history[-1] = x[1]

    function(np.array([-1.0, 7.0]))
    assert history == [1.0, -1.0]


FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, -2.675, 0.285, 1e-320, 1e22, 1.7e308, -3.0, math.inf, math.nan]
INTS = [0, 1, 2, -6, 20, 62, 360, 3037000499**2 - 1, 2**63 - 1]
COMPLEXES = [0j, 1 + 2j, -4 + 0j, 800 - 1j, -0.5j]


def outcome(function, *args):
    try:
        result = function(*args)
    except (ValueError, OverflowError) as error:
        return type(error)
    return OverflowError if type(result) is int and result >= 2**63 else result


@pytest.mark.parametrize(
    ("function", "domains"),
    [
        *((f, [FLOATS]) for f in (math.frexp, math.modf, math.ulp, lambda x: (round(x, 2), round(x, 0)))),
        *((f, [FLOATS, FLOATS]) for f in (math.nextafter, math.remainder, math.isclose)),
        (lambda a, b: math.isclose(a, b, abs_tol=1.0), [FLOATS, FLOATS]),
        (math.ldexp, [FLOATS, INTS[:7]]),
        (math.isqrt, [INTS]),
        (math.factorial, [INTS[:7]]),
        *((f, [INTS, INTS]) for f in (math.gcd, math.lcm)),
        *((f, [INTS[:7], [0, 2, -1, 31]]) for f in (math.comb, math.perm)),
    ],
)
def test_math_on_values_is_exact(function, domains):
    jitted = ox.jit(lambda *args: function(*(x.item() for x in args)))
    for args in itertools.product(*domains):
        assert repr(outcome(jitted, *map(np.array, args))) == repr(outcome(function, *args)), args


@pytest.mark.parametrize("function", [cmath.exp, cmath.log, cmath.sqrt, cmath.cos, cmath.polar, cmath.isnan])
def test_cmath_on_values(function):
    jitted = ox.jit(lambda z: function(z.item()))
    for z in COMPLEXES:
        got, expected = outcome(jitted, np.array(z)), outcome(function, z)
        assert got is expected if isinstance(expected, type) else got == pytest.approx(expected, 1e-14), z


def rotating(x, y):
    z = x * 0
    for _ in range(100):
        z[1:-1] = 2 * y[1:-1] - x[1:-1] + 0.1 * (y[2:] + y[:-2] - 2 * y[1:-1])
        x, y, z = y, z, x
    return y


def relaxed(x, y):
    while True:
        y[1:-1] = (x[2:] + x[1:-1] + x[:-2]) / 3
        x, y = y, x
        if abs(x - y)[1:-1].max() < 0.4:
            return x


def shrunk(x, y):
    for step in range(100):
        x -= 0.1 * x
        if abs(x).max() < 0.01:
            return x, step
    raise RuntimeError("it does not converge")


@pytest.mark.parametrize("function", [rotating, relaxed, shrunk])
def test_a_loop_that_writes_its_arguments_stays_rolled(function):
    jitted = ox.jit(function)
    for seed in range(4):
        ours, theirs = ([*np.random.default_rng(seed).normal(size=(2, 9)) / [[1], [9]]] for _ in range(2))
        assert_equal([jitted(*ours), ours], [function(*theirs), theirs])
    assert jitted.cache_info().misses == 1 and "unrolled" not in jitted.explain()


def levels(x):
    level, found = 0, []
    for value in x:
        if value > 1:
            level = value
        found.append(level * 2)
    return np.array(found)


@pytest.mark.parametrize("function", [levels, lambda x: np.array([max(value, 0) for value in x[:9]])])
def test_a_python_number_among_narrow_scalars_widens_their_array(function):
    jitted, x = ox.jit(function), arguments(50, 0)[0].astype("f4")
    for given in (x, abs(x) + 2):
        assert_same(jitted(given), function(given))


def test_a_python_int_does_not_wrap_as_the_scalar_that_it_met():
    jitted = ox.jit(lambda x: sum(int(max(value, 200) + 50) for value in x) + int(max(x[0], 250) + 6))
    assert jitted(np.full(50, 251, "u1")) == 45 * 50 + 1
    with pytest.raises(ox.TracingError, match="a Python number on this path and uint8 on another"):
        jitted(np.full(50, 3, "u1"))


@pytest.mark.parametrize(
    "use",
    [
        lambda items: items * 2,
        lambda items: (items == [], items != [1.0]),
        lambda items: copy.deepcopy(items) + items[:1],
        lambda items: ox.callback(lambda given: np.float64(len(given)), items),
        lambda items: sorted(items, reverse=True),
        lambda items: (items.extend(items), items)[1],
    ],
)
def test_a_grown_list_is_a_list_to_all_code(use):
    def function(x):
        return use([value for value in x if value > 1.5])

    jitted = ox.jit(function)
    for x in (arguments(60, 0)[0], arguments(60, 1)[0], np.zeros(60)):
        assert_equal(jitted(x), function(x))


def test_a_list_that_every_step_grows_has_a_known_length():
    model = ox.export(lambda x: np.array([value * 2 for value in x for _ in x]), ox.Spec((40,), "i4"))
    assert [size.dim_value for size in model.graph.output[0].type.tensor_type.shape.dim] == [1600]


def test_a_row_that_is_changed_after_it_was_appended_is_pythons():
    def function(k):
        runs = []
        for value in k:
            if runs and runs[-1][0] == value:
                runs[-1][1] += 1
            else:
                runs.append([value, 1])
            if value < 0:
                break
        return np.array(runs)

    assert_same(ox.jit(function)(np.array([1, 1, 2, 2])), np.array([[1, 2], [2, 2]]))


def test_state_of_one_element_broadcasts_in_the_first_step():
    def function(rows):
        total = np.zeros(1)
        for row in rows:
            total = total + row
        return total

    assert_same(ox.jit(function)(np.ones((300, 2))), np.full(2, 300.0))
