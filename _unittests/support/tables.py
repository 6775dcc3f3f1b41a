"""Tables of expressions, each held against NumPy.

A row is Python source in which `np` is NumPy or onnx_array and the keys of `samples()` are arrays. It may
start with statements, separated by `; `. Set ONNX_ARRAY_ALL_PATHS=1 to run every row on every path.
"""

import ast
import functools
import os
import warnings
import zlib

import numpy as np
import pytest

import onnx_array as ox
from support.paths import PATHS, assert_same, copies, leaves, run_eager, run_model
from support.versions import needs

FIRST_SIZE, SECOND_SIZE = 7, 10
_FUSED_SHARE = 6  # compiling loops is slow, so by default one row in so many is also run fused


@functools.cache
def samples(n):
    """The arrays that rows may name. An axis that grows with `n` is symbolic in the exported model."""
    rng = np.random.default_rng(n)
    holes = rng.standard_normal((n, 4))
    holes[1], holes[2, :3], holes[4, 1] = np.nan, np.nan, np.nan
    return {
        "v": rng.standard_normal(n),
        "w": rng.uniform(0.5, 2, n),
        "f": rng.standard_normal(n).astype("f4"),
        "h": rng.standard_normal(n).astype("f2"),
        "z": rng.standard_normal(n) + 1j * rng.standard_normal(n),
        "rising": np.cumsum(rng.uniform(0.2, 1, n)) - 2,
        "odd": np.resize([1.5, np.nan, -np.inf, 0.0, np.inf, -2.25, np.nan], n),
        "i": rng.integers(0, 5, n),
        "j": rng.integers(-6, 7, n).astype("i4"),
        "u": rng.integers(0, 256, n).astype("u1"),
        "b": np.resize([True, False, False, True, True], n),
        "long": rng.standard_normal(20 * n),
        "m": rng.standard_normal((n, 4)),
        "k": rng.integers(-3, 4, (n, 4)),
        "holes": holes,
        "square": rng.standard_normal((n, n)),
        "t": rng.standard_normal((2, n, 3)),
        "row": rng.uniform(0.5, 2, 4),
        "s": np.array(rng.uniform(0.1, 0.9)),
        "index": np.array(n // 3),
        "e": np.zeros(0),
        "e2": np.zeros((n, 0)),
    }


def rows(table):
    """A row that older releases cannot run ends in a comment, such as `# from NumPy 2.4`."""
    lines = (
        " ".join(line.split()).partition(" # from NumPy ") for line in table.splitlines() if line.strip()
    )
    return [pytest.param(row, marks=needs("numpy", since)) if since else row for row, _, since in lines]


def _compiled(source, library):
    """Return the row as a function whose global `np` is `library`, and the names of its arguments."""
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    names = [name for name in samples(FIRST_SIZE) if name in used]
    if library is np:
        source = source.replace("np.sliding_window_view", "np.lib.stride_tricks.sliding_window_view")
    *statements, result = source.split("; ")
    scope = {"__name__": "row", "np": library, "nan": np.nan, "inf": np.inf}
    exec(f"def row({', '.join(names)}): {'; '.join([*statements, f'return {result}'])}", scope)
    return scope["row"], names


def _arguments(names, n):
    return copies([samples(n)[name] for name in names])


def _spec(name):
    first, second = samples(FIRST_SIZE)[name], samples(SECOND_SIZE)[name]
    sizes = [a if a == b else f"n{a // FIRST_SIZE}" for a, b in zip(first.shape, second.shape)]
    return ox.Spec(tuple(sizes), first.dtype)


def _check_exported(function, names, tolerance):
    """One standard model must serve two sizes."""
    model = ox.export(function, *map(_spec, names))
    assert [opset.domain for opset in model.opset_import] == [""]
    for n in (FIRST_SIZE, SECOND_SIZE):
        expected = function(*_arguments(names, n))
        results = run_model(model, *_arguments(names, n))
        results = [
            result.view(wanted.dtype)[..., 0] if wanted.dtype.kind == "c" else result
            for result, wanted in zip(results, leaves(expected), strict=True)
        ]
        assert_same(results, expected, label=f"exported, at size {n}", **tolerance)


def check_row(source, **tolerance):
    """Eager calls use onnx_array by name. The other paths trace the NumPy code unchanged."""
    (function, names), ported = _compiled(source, np), _compiled(source, ox)[0]
    paths = ["eager"]
    if os.environ.get("ONNX_ARRAY_ALL_PATHS"):
        paths = list(PATHS)
    elif zlib.crc32(source.encode()) % _FUSED_SHARE == 0:
        paths.append("jit")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = function(*_arguments(names, FIRST_SIZE))
        for path in paths:
            got = PATHS[path](ported if path == "eager" else function, *_arguments(names, FIRST_SIZE))
            assert_same(got, expected, label=path, **tolerance)
        _check_exported(function, names, tolerance)


def agrees(table, **tolerance):
    """Return a test that each row gives NumPy's values, dtypes and shapes."""

    def test(source):
        check_row(source, **tolerance)

    return pytest.mark.parametrize("source", rows(table))(test)


def moves_alike(table):
    """`agrees`, bit for bit."""
    return agrees(table, ulps=0)


def sums_alike(table):
    """`agrees`, with the error measured against the largest element, as suits sums that cancel."""
    return agrees(table, ulps=8, scaled=True)


def _raised(call, *args):
    with warnings.catch_warnings(), pytest.raises(Exception) as caught:
        warnings.simplefilter("ignore")
        call(*args)
    return caught.type


def raises_alike(table):
    """Return a test that each row raises the kind of exception that NumPy does."""

    def test(source):
        function, names = _compiled(source, np)
        expected = _raised(function, *_arguments(names, FIRST_SIZE))
        got = _raised(run_eager, _compiled(source, ox)[0], *_arguments(names, FIRST_SIZE))
        assert issubclass(got, expected)

    return pytest.mark.parametrize("source", rows(table))(test)


def refuses(table):
    """Return a test that each row, written `source -> word`, raises an error that names the word."""

    def test(row):
        source, word = row.split(" -> ")
        function, names = _compiled(source, np)
        with pytest.raises((NotImplementedError, TypeError), match=word):
            PATHS["jit"](function, *_arguments(names, FIRST_SIZE))

    return pytest.mark.parametrize("row", rows(table))(test)
