"""The real element-wise functions are within 4 ULP on every path, and have NumPy's special values."""

import functools
import math

import numpy as np
import pytest
from support.paths import PATHS, assert_same
from support.ulps import STANDARD, Reference, assert_accurate, edge_operands, mp

import onnx_array as ox
from onnx_array.graph import primitives as p
from onnx_array.graph.decompositions import decompose
from onnx_array.graph.node import PRIMITIVES, evaluate_constant

THREE_PATHS = ("eager", "jit", "onnx")
dtypes = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)
paths = pytest.mark.parametrize("path", THREE_PATHS)


def run_unfused_mul_add(function, *operands):
    """Evaluate a rule for loops with NumPy, which rounds `mul_add` twice, like a processor without FMA."""
    parameters = [p.parameter(x.dtype, x.shape) for x in operands]
    result = decompose(PRIMITIVES[function.__name__], parameters, "loops")
    return [evaluate_constant(result, dict(zip(parameters, operands)))]


def run(path, name, *operands, dtype):
    return PATHS[path](lambda *xs: getattr(ox, name)(*xs), *(np.array(x, dtype) for x in operands))[0]


@dtypes
@pytest.mark.parametrize("function", STANDARD, ids=lambda function: function.name)
def test_within_four_ulp(function, dtype):
    runners = {name: PATHS[name] for name in THREE_PATHS}
    if function.name != "sqrt":  # an instruction
        runners["no FMA"] = lambda _, *operands: run_unfused_mul_add(function.model, *operands)
    assert_accurate(getattr(ox, function.name), Reference(function, dtype, 150), runners, ulps=4)


@dtypes
@paths
def test_nextafter_is_exact(path, dtype):
    limits = np.finfo(dtype)
    powers = np.ldexp(dtype.type(1), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    starts = np.concatenate([powers, np.nextafter(powers, 0), powers * 1.25, powers * 1.75])
    around = (grid.ravel() for grid in np.meshgrid([*starts, *-starts], dtype.type([-np.inf, np.inf])))
    x, towards = map(np.concatenate, zip(around, edge_operands(dtype, 2)))
    with np.errstate(all="ignore"):
        assert_same(run(path, "nextafter", x, towards, dtype=dtype), np.nextafter(x, towards), ulps=0)


@dtypes
@paths
def test_results_that_users_expect_to_be_exact(path, dtype):
    compute, limits = functools.partial(run, path, dtype=dtype), np.finfo(dtype)
    twos = np.arange(limits.minexp - limits.nmant, limits.maxexp, dtype=dtype)
    tens = np.arange(-37, 39, dtype=dtype) if dtype == "f4" else np.arange(-307, 309, dtype=dtype)
    roots = np.arange(-255, 256, dtype=dtype)
    whole = [(b, e, b**e) for b in range(-99, 999) for e in range(54) if abs(b**e) < 2 ** (limits.nmant + 1)]
    bases, exponents, powers = np.array(whole, dtype).T
    for got, expected in [
        (compute("exp2", twos), np.ldexp(dtype.type(1), twos.astype(int))),
        (compute("log2", np.ldexp(1.0, twos.astype(int))), twos),
        (compute("log10", [float(f"1e{k:.0f}") for k in tens]), tens),
        (compute("cbrt", roots * roots * roots), roots),
        (compute("power", bases, exponents), powers),
        (compute("hypot", [3, 5, 8], [4, 12, 15]), [5, 13, 17]),
        (compute("sin", [np.pi / 2, -np.pi / 2]), [1, -1]),
        (compute("cos", [0, 1e-9, np.pi]), [1, 1, -1]),
        (compute("arctan2", [1, 1, 1, 0], [1, 0, -1, -1]), np.pi * np.array([0.25, 0.5, 0.75, 1])),
    ]:
        assert_same(got, np.array(expected, dtype), ulps=0)


@dtypes
@paths
def test_tanh_never_exceeds_one(path, dtype):
    assert run(path, "tanh", np.linspace(4, 25, 30_000), dtype=dtype).max() == 1


@pytest.mark.parametrize("path", ["symbolic", "onnx_symbolic"])
@pytest.mark.parametrize("angles", [1e300, 0.5, [], [[1.0, -1e22], [np.inf, 2.0]], [[1.0], [2.0]]], ids=str)
def test_huge_angles_in_any_shape(path, angles):
    angles = np.array(angles)
    with np.errstate(invalid="ignore"):
        assert_same(PATHS[path](lambda x: ox.sin(x), angles), np.sin(angles))


def test_the_float64_nearest_to_a_multiple_of_half_pi():
    angle = 6381956970095103 * 2.0**797
    exact = float(mp.cos(angle))
    assert_same(run("onnx", "cos", [angle], dtype="f8"), np.array([exact]), ulps=2)
    # Fused loops leave huge angles to the C library, as NumPy does.
    assert run("jit", "cos", [angle], dtype="f8")[0] in (exact, math.cos(angle))
