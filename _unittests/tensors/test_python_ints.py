"""Arithmetic on sizes is that of Python's ints, which never wrap."""

import numpy as np
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox

LARGE = np.ones(2_200_000, "f4")
FORMULAS = [
    lambda n: n * (n**2 - 1),
    lambda n: n * (n + 1) * (2 * n + 1) // 6,
    lambda n: n**5 // n**3 + max(n**4 - 7, 0),
    lambda n: (n**4 + 3) // (n**3 + 1),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_float_computed_from_a_size_does_not_wrap(formula):
    def function(x):
        return np.float64(x[0]) / formula(len(x))

    jitted, model = ox.jit(function, dynamic=True), ox.export(function, ox.Spec(("n",), "f4"))
    for x in (LARGE[:3], LARGE[:1000], LARGE):
        assert_same([jitted(x), *run_model(model, x)], [function(x)] * 2)
    assert jitted.cache_info().misses == 1


def test_an_int_that_does_not_fit_raises_as_in_numpy():
    def function(x):
        return x[:1].astype("i8") + len(x) ** 3

    jitted, model = ox.jit(function, dynamic=True), ox.export(function, ox.Spec(("n",), "f4"))
    fitting = LARGE[:2_000_000]
    assert_same([jitted(fitting), *run_model(model, fitting)], [function(fitting)] * 2)
    for call in (function, jitted):
        with pytest.raises(OverflowError):
            call(LARGE)
    with pytest.raises(Exception, match="out of bounds"):
        run_model(model, LARGE)


def test_a_size_without_a_value_is_looked_up_when_the_model_runs():
    def function(x):
        return x * (len(x) in {2, 3})

    model = ox.export(function, ox.Spec(("n",), "f8"))
    for x in map(np.ones, range(1, 5)):
        assert_same([*run_model(model, x)], [function(x)])


def test_a_size_without_a_value_has_no_hash():
    with pytest.raises(ox.TracingError, match=r"test_python_ints\.py:\d+"):
        ox.export(lambda x: x * hash(len(x)), ox.Spec(("n",), "f8"))
