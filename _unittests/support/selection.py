"""Cases that take long to compile, and run only with ONNX_ARRAY_LARGE_TESTS=1."""

import os

import pytest

slow = pytest.mark.skipif(not os.environ.get("ONNX_ARRAY_LARGE_TESTS"), reason="set ONNX_ARRAY_LARGE_TESTS=1")


def slow_case(*values):
    return pytest.param(*values, marks=slow)


def with_slow(names, slow_names: str):
    """Return `names` as parameters, of which those in `slow_names` are slow."""
    return [slow_case(name) if name in slow_names.split() else name for name in names]
