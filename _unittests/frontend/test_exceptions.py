"""A handler hides neither a refusal nor an error that depends on values."""

import contextlib
import traceback

import numpy as np
import pytest
import scipy.linalg
from support.paths import assert_same, run_model
from support.series import X, refused

import onnx_array as ox

SPEC = ox.Spec((2,), "f8")


def by_except(x):
    try:
        return x * len(x.tobytes())
    except Exception:
        return np.inf


def by_suppress(x):
    with contextlib.suppress(TypeError):
        return x * len(x.tobytes())


def by_finally(x):
    try:
        x = x * len(x.tobytes())
    finally:
        return x  # noqa: B012


def by_retrying(x):
    while True:
        try:
            return x.tobytes()
        except BaseException:
            continue


class Quiet:
    def __enter__(self):
        return self

    def __exit__(self, *exception):
        return True


def by_a_context(x):
    with Quiet():
        x = x * len(x.tobytes())
    return x


def of_a_missing_function(x):
    try:
        return np.packbits(x.astype("u1").view("V1"))
    except (NotImplementedError, TypeError):
        return x


@pytest.mark.parametrize(
    "function", [by_except, by_suppress, by_finally, by_retrying, by_a_context, of_a_missing_function]
)
def test_a_refusal_fails_the_trace_even_if_it_is_caught(function):
    for run in (lambda: ox.jit(function)(X), lambda: ox.export(function, SPEC)):
        with refused(""):
            run()


def test_a_librarys_refusal_is_not_taken_for_its_error():
    def function(a):
        try:
            return scipy.linalg.schur(a)[0].sum()
        except Exception:
            return np.inf

    with refused(""):
        ox.export(function, ox.Spec((2, 2), "f8"))


def test_errors_that_numpy_raises_too_are_caught():
    def function(x):
        for attempt in (lambda v: v + np.ones(3), float, lambda v: v[5], lambda v: v.nothing):
            try:
                return attempt(x)
            except (ValueError, TypeError, IndexError, AttributeError):
                x = x + 1
        return x

    assert_same([ox.jit(function)(X), *run_model(ox.export(function, SPEC), X)], [function(X)] * 2)


def is_positive_definite(a):
    try:
        np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return False
    return True


def looked_up(i):
    try:
        return X[i]
    except LookupError:
        return -1.0


def logarithm(x):
    try:
        with np.errstate(all="raise"):
            return np.log(x)
    except FloatingPointError:
        return x


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (is_positive_definite, np.eye(2), -np.eye(2)),
        (looked_up, np.array([1]), np.array([7])),
        (logarithm, X, X - 1),
        (logarithm, X, -X),
    ],
)
def test_an_error_that_a_handler_would_catch_is_a_refusal(function, good, bad):
    jitted = ox.jit(function)
    assert_same(jitted(good), function(good))
    with refused(""):
        jitted(bad)
    with refused("handler would catch"):
        ox.export(function, good)


def test_a_handler_for_another_error_changes_nothing():
    def function(a):
        try:
            return np.linalg.cholesky(a)
        except KeyError:
            return a
        except np.linalg.LinAlgError:
            raise

    with pytest.raises(np.linalg.LinAlgError):
        ox.jit(function)(-np.eye(2))
    assert_same(run_model(ox.export(function, np.eye(2)), np.eye(2) * 4), np.eye(2) * 2)


def test_a_division_by_a_size():
    def function(x):
        try:
            share = 1 / len(x)
        except ZeroDivisionError:
            share = 0.0
        return x.sum() + share

    jitted = ox.jit(function)
    for n in (2, 3, 0, 4):
        assert_same(jitted(np.ones(n)), function(np.ones(n)))
    with refused("ZeroDivisionError"):
        ox.export(function, ox.Spec(("n",), "f8"))


def test_a_traceback_shows_the_users_lines():
    def helper(x):
        return x + np.ones(3)

    def function(x):
        return helper(x) * 2

    with pytest.raises(ValueError) as caught:
        ox.jit(function)(X)
    frames = traceback.extract_tb(caught.value.__traceback__)
    lines = [(frame.name, frame.line) for frame in frames if frame.filename == __file__]
    assert lines[1:] == [("function", "return helper(x) * 2"), ("helper", "return x + np.ones(3)")]
