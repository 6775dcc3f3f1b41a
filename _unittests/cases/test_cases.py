"""Plain NumPy programs, and kinds of reported bugs, on every path."""

import functools

import numpy as np
import pytest
from cases import programs
from cases.edges import EDGES
from support.paths import assert_same, check, copies, run_model

import onnx_array as ox

SIZES = (12, 17, 23)


def inputs_of(name):
    function, make_args = programs.CASES[name]
    return function, [make_args(np.random.default_rng(n), n) for n in SIZES]


close = functools.partial(assert_same, ulps=256, scaled=True)


@pytest.mark.parametrize(("function", "args"), [pytest.param(f, args, id=name) for name, f, args in EDGES])
def test_edge(function, args):
    check(function, *args)


@pytest.mark.parametrize("name", programs.CASES)
def test_program_under_jit(name):
    function, inputs = inputs_of(name)
    jitted = ox.jit(function)
    for args in inputs:
        close(jitted(*copies(args)), function(*copies(args)))
    assert jitted.cache_info().misses == 2


@pytest.mark.parametrize("name", programs.CASES)
def test_program_exported(name):
    function, inputs = inputs_of(name)
    specs = [
        ox.Spec(tuple(a if a == b else f"n{a}" for a, b in zip(first.shape, last.shape)), first.dtype)
        for first, last in zip(inputs[0], inputs[-1])
    ]
    model = ox.export(function, *specs)
    for args in inputs:
        close(run_model(model, *args), function(*copies(args)))
