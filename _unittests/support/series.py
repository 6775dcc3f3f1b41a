"""Holding a jitted function against the plain one over a series of calls."""

import numpy as np
import pytest

import onnx_array as ox

from .python_programs import assert_equal

X = np.array([1.0, 2.0])


def follows(function, *changes, compilations=None):
    """The function keeps no state. Each change between two calls must show in the result."""
    jitted, previous = ox.jit(function), None
    for change in (lambda: None, *changes):
        change()
        assert_equal(jitted(X), expected := function(X))
        assert repr(expected) != previous
        previous = repr(expected)
    assert compilations is None or jitted.cache_info().misses == compilations


def agrees(make, calls=6, compilations=None):
    """`make` returns a function with state, and that state. Both must evolve alike under `jit`."""
    (plain, expected), (function, state) = make(), make()
    jitted = ox.jit(function)
    for step in range(calls):
        assert_equal([jitted(X + step), state], [plain(X + step), expected])
    assert compilations is None or jitted.cache_info().misses <= compilations
    return jitted


def refused(message, line_of=None):
    """A TracingError with this in its message, which names a line of a test."""
    return pytest.raises(ox.TracingError, match=rf"{message}.*test_\w+\.py:{line_of or ''}")
