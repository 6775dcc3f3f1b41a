"""Holding `vmap` of a program against NumPy, and its derivatives against finite differences."""

import contextlib
import dataclasses
import re

import numpy as np
from support.derivatives import STEP, is_inexact, noise
from support.paths import copies, model_runner

import onnx_array as ox
from onnx_array.tensors.numbers import Dim

from .reference import REJECTIONS

_WIDER = {"f2": "f8", "f4": "f8", "c8": "c16", "float16": "f8", "float32": "f8", "complex64": "c16"}


def examples(program, lengths):
    """Return the arguments and NumPy's results for three seeds of the inputs. A Python number stays."""
    found = []
    for shift in range(0, 40, 4):
        inputs = {
            name: x if x.axes is None else dataclasses.replace(x, seed=x.seed + shift)
            for name, x in program.inputs.items()
        }
        other = dataclasses.replace(program, inputs=inputs)
        with contextlib.suppress(*REJECTIONS):
            found.append((other.arguments(lengths), other.expected(lengths)[: len(program.results)]))
    return found[:3]


def mapped(program, lengths):
    """Return the names, the results of `vmap` and those of NumPy."""
    function, (calls, expected) = program.function(np, ox), zip(*examples(program, lengths))
    in_axes = [0 if isinstance(x, np.ndarray) else None for x in calls[0]]
    kept = []

    def of_one(*arguments):
        results = function(*(x if axis is None else np.array(x) for x, axis in zip(arguments, in_axes)))
        kept[:] = [at for at, y in enumerate(results) if not _has_a_computed_size(y)]
        return [results[at] for at in kept]

    stacks = [xs[0] if axis is None else np.stack(xs) for xs, axis in zip(zip(*calls), in_axes)]
    got = ox.jit(ox.vmap(of_one, in_axes, axis_size=len(calls)), dynamic=program.setting.dynamic)(*stacks)
    return [program.results[at] for at in kept], got, [np.stack([ys[at] for ys in expected]) for at in kept]


def _has_a_computed_size(y):
    return any(isinstance(size, Dim) and size.is_computed() for size in np.shape(y))


def _measure(y):
    y = np.reshape(y, -1)
    return np.sum(np.tanh((y.real + 0.7 * y.imag) / 9 + np.arange(y.size) % 3 - 1))


def check_slopes(program, lengths):
    """In double precision, at a random point, and for those results that are smooth there."""
    widened = (
        re.sub(r"'(\w+)'", lambda m: repr(_WIDER.get(m[1], m[1])), text) for text in program.statements
    )
    function = dataclasses.replace(program, statements=tuple(widened)).function(np, ox)
    point, moves = program.arguments(lengths), {}
    for at, x in enumerate(point):
        if isinstance(x, np.ndarray) and is_inexact(x):
            wide = np.empty(x.shape, np.result_type(x.dtype, "f8"))
            point[at], moves[at] = np.asarray(3 * noise(wide, at)), noise(wide, 99 + at)

    def measures(step):
        nudged = [np.asarray(x + step * moves[at]) if at in moves else x for at, x in enumerate(point)]
        return np.array([_measure(y) if is_inexact(y) else 0 for y in function(*copies(nudged))])

    try:
        behind, here, near, ahead = map(measures, (-STEP, 0, STEP / 8, STEP))
    except (*REJECTIONS, ArithmeticError):
        return
    slopes = (ahead - behind) / (2 * STEP)
    # Jumps on both sides may cancel in the second difference, and then still miss the point between.
    bends = np.maximum(abs(ahead - 2 * here + behind), abs(near - here - slopes * STEP / 8))
    smooth = np.flatnonzero(bends < 1e-10 * (1 + abs(slopes)))
    smooth = [at for at in smooth if 1e-6 < abs(slopes[at]) < 1e3]
    if not smooth:
        return

    def loss(*arguments):
        results = function(*arguments)
        return sum(_measure(results[at]) for at in smooth)

    def both_modes(*arguments):
        tangents = list(map(dict(zip(moves, arguments[len(point) :])).get, range(len(point))))
        gradients = ox.grad(loss, list(moves))(*arguments[: len(point)])
        reverse = sum((g * tangents[at]).real.sum() for at, g in zip(moves, gradients))
        return reverse, ox.jvp(loss, arguments[: len(point)], tangents)[1]

    jitted, arguments = ox.jit(both_modes, dynamic=program.setting.dynamic), [*point, *moves.values()]
    expected, tolerance = slopes[smooth].sum(), 1e-5 * (1 + abs(slopes[smooth]).sum())
    np.testing.assert_allclose(jitted(*arguments), expected, atol=tolerance, err_msg="jit")
    arrays = [x for x in arguments if isinstance(x, np.ndarray)]
    np.testing.assert_allclose(
        model_runner(jitted.get_onnx())(arrays), expected, atol=tolerance, err_msg="model"
    )
