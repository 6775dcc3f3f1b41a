"""Python's `if` and its kin, on conditions that depend on values."""

import logging
import math
import types
import warnings

import numpy as np
import pytest
from support.paths import assert_same, run_model
from support.python_programs import BranchingWriter, assert_equal, check
from support.series import X, agrees, refused

import onnx_array as ox

INPUTS = [np.array(x) for x in ([1.0, 2.0], [-3.0, 0.5], [0.0, -1.0], [4.0, 4.0])]
SPEC = ox.Spec((2,), "f8")


def ladder(x):
    if x[0] > 2:
        y = x * 2
    elif -1 < x[0] <= 0 or not x[1] > 1:
        y = -x
    else:
        return x + 1
    return y - 1


def writes(x):
    box = types.SimpleNamespace(total=x[0], pair=(x, 1))
    out = np.zeros(2)
    if x[0] > 0 and x[1] > x[0]:
        out[0], box.total, box.pair = 5, x.sum(), (x * 2, 2)
    return out + box.total + box.pair[0] * box.pair[1]


def assigned_on_one_path(x):
    if x[0] > 0:
        y = x * 3
    return y if x[0] > 0 else x


def guarded_index(x):
    i = int(x[0])
    return x[i] if 0 <= i < len(x) else x.sum()


def numbers(x):
    a, n = float(x[0]), round(x[1] * 3)
    c = complex(a, 1) * 2j
    return a / 2, n // 2, math.floor(a / 2), int(a * -1.5), bool(x[0]), abs(c), math.atan2(a, 2), min(a, 0.5)


@pytest.mark.parametrize(
    "function",
    [
        ladder,
        writes,
        assigned_on_one_path,
        guarded_index,
        numbers,
        lambda x: x[:1] if x.sum() > 0 else x,
        lambda x: (x[0] or x[1], x.min().item() and 2.0),
        lambda x: x * (10, 20, 30)[int(x[1] > 0) + 1],
    ],
)
def test_one_trace_serves_every_path(function):
    jitted, model = ox.jit(function), ox.export(function, SPEC)
    for x in INPUTS:
        assert_equal(jitted(x), function(x))
        assert_same(run_model(model, x), function(x))
    assert jitted.cache_info().misses == 1 and "specialised" not in jitted.explain()


def second_name(x):
    y = x.copy()
    z = y if x[0] > 0 else x * 2
    z += 1
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.astype("f4") if x[0] > 0 else x, "float32"),
        (lambda x: x.sum() if x[0] > 0 else 0, "Python int"),
        (lambda x: x if x[0] > 0 else None, "None"),
        (lambda x: (np.sin if x[0] > 0 else np.cos)(x), "ufunc"),
        (lambda x: x.sum(axis=0 if x[0] > 0 else -1), "later code"),
        (second_name, "second name"),
    ],
)
def test_a_branch_that_cannot_be_merged_is_specialised(function, reason):
    jitted = ox.jit(function)
    for x in INPUTS * 2:
        assert_equal(jitted(x), function(x))
    assert jitted.cache_info().misses == 2 and reason in jitted.explain()


def test_an_export_specialises_only_to_examples():
    def function(x):
        return x.astype("f4") if x[0] > 0 else x

    with pytest.warns(RuntimeWarning, match="branches that the examples take"):
        model = ox.export(function, X)
    assert_same(run_model(model, X + 1), function(X + 1))
    with pytest.raises(Exception, match="traced for values"):
        run_model(model, -X)
    with refused("cannot be merged"):
        ox.export(function, SPEC)


def test_an_untaken_branch_has_no_effect(capsys, caplog):
    def function(x):
        if x[0] > 100:
            print("taken")
            logging.getLogger(__name__).error("taken")
            return x + np.ones(3)
        return x

    assert_same(ox.jit(function)(X), X)
    assert not capsys.readouterr().out and not caplog.records


def test_state_is_written_on_the_path_that_writes_it():
    def make():
        state = types.SimpleNamespace(count=0, best=np.zeros(2), seen=np.zeros(2))

        def function(x):
            if x[0] % 2:
                state.count += 1
                state.best = x * 2
                state.seen[0] += 1
            return state.count

        return function, state

    agrees(make, calls=8, compilations=3)


class Invalid(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


def validated(x, i):
    if (x < 0).any():
        raise ValueError("must not be negative")
    assert x.sum() < 8, "too large"
    if i > 1:
        raise Invalid(7, "no such position")
    if x[0] == 0.5:
        raise KeyError(f"bad {x[1]:.1f}")
    return x[i]


@pytest.mark.parametrize(
    ("x", "i", "kind", "message"),
    [
        (-X, 9, ValueError, "must not be negative"),
        (X * 4, 0, AssertionError, "too large"),
        (X, 9, Invalid, "7: no such position"),
        (X / 2, 0, KeyError, "bad 1.0"),
    ],
)
def test_raise_and_assert_are_checks(x, i, kind, message):
    jitted, model = ox.jit(validated), ox.export(validated, X, np.int64(0))
    assert_same([jitted(X, np.int64(1)), *run_model(model, X, np.array(1))], [X[1]] * 2)
    with pytest.raises(kind, match=message):
        jitted(x, np.int64(i))
    with pytest.raises(Exception, match=r"Error|Invalid|out of"):
        run_model(model, x, np.array(i))


def test_an_index_that_is_out_of_bounds_raises_only_on_its_path():
    def function(x):
        return x[5] if x[0] > 2 else x[1]

    jitted, model = ox.jit(function), ox.export(function, SPEC)
    assert_same([jitted(X), *run_model(model, X)], [X[1]] * 2)
    with pytest.raises(IndexError, match=r"^index 5 [^(]* size 2 \(at [^(]*test_branches.py:\d+\)$"):
        jitted(X * 4)
    with pytest.raises(Exception, match="IndexError: index 5"):
        run_model(model, X * 4)


def test_a_handler_takes_what_a_branch_raises():
    def function(x):
        try:
            return validated(x, 0)
        except ValueError:
            return x.max()

    jitted = ox.jit(function)
    assert_same([jitted(X), jitted(-X), jitted(X + 1)], [X[0], -X[0], X[0] + 1])


def test_a_check_comes_before_a_loop_that_would_not_end():
    def function(step):
        if step <= 0:
            raise ValueError("the step must be positive")
        total = 0.0
        while total < 10:
            total += step
        return total

    jitted = ox.jit(function)
    assert jitted(np.float64(3)) == 12
    with pytest.raises(ValueError, match="must be positive"):
        jitted(np.float64(0))


def test_a_variable_that_the_path_has_not_assigned():
    def function(x):
        if x[0] > 0:
            y = x
        return y

    with pytest.raises(UnboundLocalError, match="'y'"):
        ox.jit(function)(-X)


def test_a_warning_is_given_when_it_is_reached():
    @ox.jit
    def function(x):
        for value in x:
            if value < 0:
                warnings.warn("negative", DeprecationWarning, stacklevel=1)
        return x

    with warnings.catch_warnings(action="error"):
        function(np.ones(50))
    with pytest.warns(DeprecationWarning, match="negative"):
        function(-np.ones(50))
    assert function.cache_info().misses == 1


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: math.sqrt(-x[0]), ValueError),
        (lambda x: math.acos(x[1]), ValueError),
        (lambda x: math.cosh(x[1] * 1000), OverflowError),
        (lambda x: 1 / (float(x[0]) - 1), ZeroDivisionError),
        (lambda x: int(np.sqrt(-x[0])), ValueError),
        (lambda x: x if x > 0 else -x, ValueError),
    ],
)
def test_pythons_errors(function, kind):
    for call in (function, ox.jit(function)):
        with pytest.raises(kind), np.errstate(all="ignore"):
            call(X)


def test_a_python_int_does_not_wrap():
    with pytest.raises(OverflowError):
        ox.jit(lambda x: int(x[1] * 2**40) ** 2)(X)


def test_formulas_in_named_sizes():
    def function(x):
        return x[: round(len(x) * 0.5)] * min(4 / len(x), 1.0) + (1 if len(x) > 4 else 2)

    model = ox.export(function, ox.Spec(("n",), "f8"))
    for n in (1, 3, 5, 8):
        assert_same(run_model(model, np.arange(n * 1.0)), function(np.arange(n * 1.0)))


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_with_branches_and_loops(seed):
    assert check(seed, BranchingWriter, calls=3) == "equal"


def test_a_check_stays_in_its_branch_when_that_is_traced_twice():
    def function(x):
        kept = []
        if x[0] > 0:
            if x[1] <= 1:
                raise ValueError("too small")
            kept.append(x[1])
        return len(kept)

    assert [ox.jit(function)(np.array(x)) for x in ([1.0, 2.0], [-1.0, 0.0])] == [1, 0]


def test_a_run_on_the_wrong_path_makes_no_host_call_and_raises_nothing():
    seen = []

    @ox.jit
    def function(x, i):
        if i < len(x):
            ox.callback(seen.append, i)
            return x[i]
        ox.callback(seen.append, -i)
        return x

    results = [function(INPUTS[0], np.int64(i)) for i in (1, 5, 0, 7)]
    assert_equal(results, [INPUTS[0][1], INPUTS[0], INPUTS[0][0], INPUTS[0]])
    assert seen == [1, -5, 0, -7]
