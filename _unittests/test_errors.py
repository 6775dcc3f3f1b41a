"""Errors name the user's line, whichever library lies between it and us."""

import numpy as np
import onnx.numpy_helper
import pytest
import scipy.signal

import onnx_array as ox


def message(function):
    with pytest.raises(ox.TracingError) as caught:
        ox.jit(function, host_calls=False)(np.ones(9))
    return str(caught.value), f"{__file__}:{function.__code__.co_firstlineno}"


def test_directly():
    text, line = message(lambda x: x.numpy())
    assert text.endswith(f"(at {line})")


def test_through_scipy():
    text, line = message(lambda x: scipy.signal.find_peaks(x))
    assert text.startswith("scipy.signal.find_peaks would run") and text.endswith(f"(at {line})")


def test_through_another_package():
    text, line = message(lambda x: onnx.numpy_helper.from_array(x))
    assert "numpy_helper.py" in text and text.endswith(f", called from {line})")
