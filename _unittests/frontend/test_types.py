"""Types and identities are those of NumPy's arrays and scalars, and of Python's numbers."""

import collections.abc
import dataclasses
import functools
import numbers

import numpy as np
import pytest
from support.python_programs import assert_equal
from support.series import X, refused

import onnx_array as ox


@functools.singledispatch
def described(value):
    return "other"


for kind in (np.ndarray, np.floating, int, float):
    described.register(kind, lambda value, name=kind.__name__: name)


class Describer:
    @functools.singledispatchmethod
    def of(self, value):
        return "other"

    @of.register
    def _(self, value: np.ndarray):
        return "array"


@dataclasses.dataclass
class Point:
    x: object
    y: object = 0


def matched(value):
    match value:
        case np.ndarray(ndim=0):
            return "0-d"
        case np.ndarray(shape=(rows, *rest)) if not rest:
            return f"{rows} rows"
        case np.floating() | bool():
            return "scalar"
        case int(n) | float(n) if n > 1:
            return "large"
        case [Point(np.ndarray(), y=0), *_] | {"point": Point()}:
            return "points"
        case _:
            return "other"


KINDS = (np.ndarray, np.generic, np.float64, float, int, numbers.Real, collections.abc.Iterable, int | None)
NAMES = ("__len__", "__iter__", "shape", "numpy", "is_integer", "dtype", "__array_function__", "flags")


@pytest.mark.parametrize(
    "question",
    [
        lambda value: [isinstance(value, kind) for kind in KINDS],
        lambda value: [type(value), value.__class__, type(value).__name__],
        lambda value: [hasattr(value, name) for name in NAMES],
        lambda value: [np.isscalar(value), np.iterable(value), getattr(value, "ndim", None), callable(value)],
        lambda value: [described(value), Describer().of(value)],
        lambda value: [matched(value), matched([Point(value)]), matched({"point": value})],
    ],
)
def test_questions_about_types(question):
    def function(x, scalar, rate):
        values = x, x * 2, x.sum(), x[..., 0], x > 0, scalar, rate, len(x), len(x) / 2, x.shape, np.zeros(2)
        return list(map(question, values))

    jitted = ox.jit(function)
    for n in (2, 3, 4):
        args = np.ones(n), np.float32(n), n / 2
        assert_equal(jitted(*args), function(*args))


def relu(x):
    return np.maximum(x, 0)


GAINS = {relu: 2.0, np.tanh: 3.0, np.mean: 4.0}
DEFAULTS = {"gain": 1}


def test_functions_keep_their_identity():
    def function(x, act):
        return act(x) * GAINS.get(act, 1.0) * (act is np.mean or act in (relu,) or 5)

    for act in (relu, np.tanh, np.mean, np.sin):
        assert_equal(ox.jit(function)(X, act), function(X, act))


def test_whether_two_objects_are_one():
    other = X.copy()

    def function(a, b, options):
        return a is b, a is X, b is not X, options is DEFAULTS, np.asarray(a) is a

    jitted = ox.jit(function)
    for args in [
        (X, other, {"gain": 1}),
        (X, X, DEFAULTS),
        (other, other, DEFAULTS),
        (X, other, {"gain": 1}),
    ]:
        assert jitted(*args) == function(*args)


class Degrees(np.ndarray):
    def __array_ufunc__(self, ufunc, method, x):
        return ufunc(np.deg2rad(np.asarray(x)))


class Tagged(np.ndarray):
    tag = "metres"


def test_a_subclass_that_overrides_behaviour_is_refused():
    angles = X.view(Degrees)
    for run in (
        lambda: ox.jit(np.sin)(angles),
        lambda: ox.export(np.sin, angles),
        lambda: ox.jit(lambda x: x * angles)(X),
    ):
        with refused("Degrees is not supported"):
            run()


def test_another_subclass_is_an_array_until_it_is_asked_about():
    assert_equal(ox.jit(lambda x: x * 2 if isinstance(x, np.ndarray) else x)(X.view(Tagged)), X * 2)
    for question in (lambda x: isinstance(x, Tagged), lambda x: hasattr(x, "tag")):
        jitted = ox.jit(question)
        assert not jitted(X)
        with refused("Tagged"):
            jitted(X.view(Tagged))
