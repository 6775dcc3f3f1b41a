"""Holding functions of strings and times against NumPy, on every path."""

import functools
import warnings

import numpy as np
import onnx

import onnx_array as ox

from .paths import copies, leaves, run_eager, run_jit, run_symbolic


def run_exported(function, *args):
    """Every size is named."""
    axes = {f"args_{at}": range(arg.ndim) for at, arg in enumerate(args)}
    model = ox.export(
        lambda *args: function(*args), *args, dynamic_axes={k: list(v)[:1] for k, v in axes.items()}
    )
    onnx.checker.check_model(model, full_check=True)
    return leaves(ox.load_model(model)(*args))


PATHS = {"eager": run_eager, "jit": run_jit, "symbolic": run_symbolic, "exported": run_exported}


def check(function, *args, paths=tuple(PATHS)):
    """Hold `function(ox, *args)` on each path against `function(np, *args)`, exactly."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = leaves(function(np, *copies(args)))
    for name in paths:
        for got, want in zip(PATHS[name](functools.partial(function, ox), *args), expected, strict=True):
            if want.dtype.kind in "UT" and (name == "exported" or not want.ndim):
                got, want = got.astype(object), want.astype(object)
            assert (got.dtype, got.shape, repr(got.tolist())) == (
                want.dtype,
                want.shape,
                repr(want.tolist()),
            ), name
