"""NumPy folds constants where we refuse a call, and never where we fail by mistake."""

import numpy as np
import pytest
import scipy.special

import onnx_array as ox
from onnx_array.functions.manipulation import shapes

REFUSED = {
    "no such function": lambda c: np.lib.scimath.sqrt(c),
    "another dtype": lambda c: np.full(3, "ab").size + np.arange(3, dtype="m8[s]").astype(float) + c,
    "an unknown keyword": lambda c: np.ones(3, like=None) + np.sort(c, None, None, None),
    "a float as a size": lambda c: np.repeat(c, [1.0, 0.0, 2.0]) + np.take(c, [0.0, 2.0, 1.0]),
    "a complex argument": lambda c: abs(scipy.special.erf(c * 1j)),
}


@pytest.mark.parametrize("function", REFUSED.values(), ids=REFUSED)
def test_what_we_refuse_is_folded_if_it_is_constant(function):
    def shifted(x):
        return x + function(np.arange(3.0))

    np.testing.assert_array_equal(ox.jit(shifted)(np.ones(3)), shifted(np.ones(3)))


def test_what_we_refuse_is_raised_for_a_traced_value():
    with pytest.raises(TypeError, match="indices must be integers"):
        ox.jit(lambda x: np.take(x, [0.0]))(np.ones(3))


def test_a_mistake_of_ours_is_not_hidden(monkeypatch):
    monkeypatch.setattr(shapes, "one_axis", lambda: None)
    with pytest.raises(TypeError, match="takes 0 positional arguments"):
        ox.jit(lambda x: x + np.concatenate([np.arange(1.0), np.arange(2.0)]))(np.ones(3))
