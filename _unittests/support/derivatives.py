"""Holding derivatives against finite differences, and `vmap` against a Python loop."""

import os

import numpy as np

import onnx_array as ox

from .paths import PATHS, copies, leaves, run_model

STEP = 1e-6
USUAL_ORDER = 2 if os.environ.get("ONNX_ARRAY_LARGE_TESTS") else 1


def run_unfused(function, *args):
    """It compiles several times faster than the other paths."""
    with ox.config(fusion=False):
        return PATHS["jit"](function, *args)


def run_exported(function, *args):
    """With a name for each first axis, and for each other axis as long."""
    named = {len(x) for x in args if x.ndim}
    specs = [ox.Spec(tuple(f"n{n}" if n in named else n for n in x.shape), x.dtype) for x in args]
    return run_model(ox.export(function, *specs), *args)


RUNNERS = PATHS | {"unfused": run_unfused, "exported": run_exported}


def is_inexact(x):
    return x.dtype.kind in "fc"


def noise(like, seed):
    random = np.random.default_rng(seed)
    real, imag = random.standard_normal((2, *like.shape))
    return np.asarray(real + 1j * imag if like.dtype.kind == "c" else real, like.dtype)


def loss_of(function):
    """A scalar that depends on every part of every result, in a way that has second derivatives."""

    def loss(*args):
        results = function(*(x.copy() for x in args))
        results = results if isinstance(results, tuple) else (results,)
        parts = [y.real + 0.7 * y.imag if y.dtype.kind == "c" else y for y in results if is_inexact(y)]
        return sum(np.sum(np.sin(y.reshape(-1) + np.arange(y.size) % 5)) for y in parts)

    return loss


def close(got, expected, label, tolerance):
    scale = max(1, np.abs(expected).max(initial=0))
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, err_msg=label)


def check_derivatives(function, *args, paths=("unfused",), order=USUAL_ORDER, plain=None, tolerance=2e-6):
    """Check the slope along a random direction in both modes, and with `order=2` the gradient's slope too.

    `plain` gives the values to take differences of; by default Python runs `function` itself.
    """
    loss, varied = loss_of(function), [at for at, x in enumerate(args) if is_inexact(x)]
    directions = [noise(args[at], at) for at in varied]
    gradient = ox.grad(loss, varied)

    def nudged(step):
        moves = dict(zip(varied, directions))
        return [np.asarray(x + step * moves[at]) if at in moves else x for at, x in enumerate(args)]

    def derivatives(*arrays):
        own, moves = arrays[: len(args)], dict(zip(varied, arrays[len(args) :]))
        tangents = [moves.get(at) for at in range(len(own))]

        def along(*xs):
            return sum((g * moves[at]).real.sum() for at, g in zip(varied, gradient(*xs)))

        def forward(*xs):
            return ox.jvp(loss, xs, tangents)[1]

        found = [along(*own), forward(*own)]
        for first in (along, forward) if order == 2 else ():
            found.append(ox.jvp(first, own, tangents)[1])
            found.append(
                sum((g * moves[at]).real.sum() for at, g in zip(varied, ox.grad(first, varied)(*own)))
            )
        return found

    reference = loss_of(plain or function)
    slope = (reference(*nudged(STEP)) - reference(*nudged(-STEP))) / (2 * STEP)
    assert abs(slope) > 1e-4, "the case would pass with a derivative of zero"
    far = [reference(*nudged(k * 2e-4)) for k in (-2, -1, 0, 1, 2)] if order == 2 else np.zeros(5)
    curvature = np.dot(far, [-1, 16, -30, 16, -1]) / (12 * 2e-4**2)
    for path in paths:
        reverse, forward, *second = RUNNERS[path](derivatives, *args, *directions)
        close(reverse, slope, f"reverse, {path}", tolerance)
        close(forward, reverse, f"forward, {path}", 1e-10)
        for mode, value in zip(
            ["forward of reverse", "reverse twice", "forward twice", "reverse of forward"], second
        ):
            close(value, curvature, f"{mode}, {path}", 100 * tolerance)


def check_vmap(function, *examples, in_axes=None, paths=("unfused",), plain=None):
    """`examples` are tuples of arguments. Those not mapped are taken from the first."""
    in_axes = in_axes or (0,) * len(examples[0])
    calls = [
        [x if axis == 0 else first for x, first, axis in zip(args, examples[0], in_axes)] for args in examples
    ]
    expected = [np.stack(ys) for ys in zip(*(leaves((plain or function)(*copies(args))) for args in calls))]
    stacks = [np.stack(xs) if axis == 0 else xs[0] for xs, axis in zip(zip(*calls), in_axes)]
    for path in paths:
        for got, want in zip(RUNNERS[path](ox.vmap(function, in_axes), *stacks), expected, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), path
            np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-9, err_msg=path)
