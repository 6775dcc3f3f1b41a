"""The ways in which a function can run, each to be held against NumPy."""

import functools
import warnings

import numpy as np
import onnx
import onnxruntime as ort

import onnx_array as ox
from support.recordings import record


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in leaves(item)]
    return [np.asarray(result)]


def copies(args):
    return [arg.copy("K") if isinstance(arg, np.ndarray) else arg for arg in args]


def run_eager(function, *args):
    return leaves(function(*(ox.asarray(a) if isinstance(a, np.ndarray) else a for a in copies(args))))


def run_jit(function, *args):
    return leaves(ox.jit(function)(*copies(args)))


def run_symbolic(function, *args):
    """Fused, with a symbol for every size."""
    return leaves(ox.jit(function, dynamic=True)(*copies(args)))


def model_runner(model):
    """Start a session with default optimisations. Complex values cross it as real pairs."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = ox.config.threads
    session = ort.InferenceSession(model.SerializeToString(), options)

    def run(arrays, like=()):
        """Those results are made complex whose counterparts in `like` are."""
        arrays = map(np.asarray, arrays)
        feed = [np.stack([a.real, a.imag], -1) if a.dtype.kind == "c" else a for a in arrays]
        feed = {i.name: a for i, a in zip(model.graph.input, feed, strict=True)}
        results = session.run(None, feed)
        record(model, feed, results)
        for position, (pairs, counterpart) in enumerate(zip(results, like)):
            if np.iscomplexobj(counterpart):
                results[position] = pairs.view(np.result_type(pairs.dtype, "c8"))[..., 0]
        return results

    return run


def run_model(model, *arrays):
    return model_runner(model)(arrays)


def run_onnx(function, *args, dynamic=False):
    """Run `get_onnx()`, which must be valid, standard ONNX."""
    with ox.config(fusion=False):
        jitted = ox.jit(function, dynamic=dynamic)
        results = leaves(jitted(*copies(args)))
    model = jitted.get_onnx()
    assert [opset.domain for opset in model.opset_import] == [""]
    onnx.checker.check_model(model, full_check=True)
    return model_runner(model)([a for a in args if isinstance(a, np.ndarray | np.generic)], like=results)


PATHS = {
    "eager": run_eager,
    "jit": run_jit,
    "symbolic": run_symbolic,
    "onnx": run_onnx,
    "onnx_symbolic": functools.partial(run_onnx, dynamic=True),
}


def assert_same(got, expected, ulps=4, scaled=False, label=""):
    """Require equal shapes and dtypes, and values within `ulps`; with 0, equal signs of zero too.

    `scaled` measures the error against the largest element, as suits sums that cancel.
    """
    for g, e in zip(leaves(got), leaves(expected), strict=True):
        if e.dtype.kind not in "fc" or not ulps:
            np.testing.assert_array_equal(g, e, strict=True, err_msg=label)
            if e.dtype.kind == "f":
                np.testing.assert_array_equal(np.signbit(g[e == 0]), np.signbit(e[e == 0]), err_msg=label)
            continue
        info = np.finfo(e.dtype)
        rtol = ulps * float(info.eps)
        floor = float(np.abs(e[np.isfinite(e)]).max(initial=0)) * rtol if scaled else 0
        atol = max(floor, ulps * float(info.smallest_subnormal))
        np.testing.assert_allclose(g, e, rtol=rtol, atol=atol, strict=True, err_msg=label)


def check(function, *args, paths=tuple(PATHS), **tolerance):
    """Hold `function(ox, *args)` on each path against `function(np, *args)`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = function(np, *copies(args))
        for name in paths:
            assert_same(
                PATHS[name](functools.partial(function, ox), *args), expected, label=name, **tolerance
            )
