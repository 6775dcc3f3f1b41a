"""NumPy and plain Python control flow, refusing whatever has more than one right answer.

So what passes through here must be matched to the last bit, NaN's sign aside.
"""

import functools
import re
import types

import numpy as np

_GRID = 16  # sums and products of small multiples of 1/16 round nowhere, in any order
_ROUNDS_IF_COMPLEX = re.compile(r"[*/]|abs|sqrt|sign|square|prod|mean|reciprocal|^e")


class Unsettled(Exception):
    """The answer depends on the order of operations or on the processor."""


REJECTIONS = (Unsettled, ValueError, TypeError, IndexError, OverflowError, NameError, AttributeError)


def _require(condition):
    if not condition:
        raise Unsettled


def _steps(x):
    """Return the magnitudes of the finite parts of `x`, in steps of the grid."""
    x = np.asarray(x)
    parts = np.abs(np.stack([x.real, x.imag]) if x.dtype.kind == "c" else x.astype("f8")).ravel()
    steps = parts[np.isfinite(parts)].astype("f8", copy=False) * _GRID
    _require((steps == np.rint(steps)).all())
    return steps


def _most_steps(dtype):
    return 2.0 ** np.finfo(dtype).nmant


def _adding(function):
    def checked(x, *args, **options):
        result = function(x, *args, **options)
        if result.dtype.kind in "fc":
            _require(_steps(x).sum() <= _most_steps(result.dtype))
        return result

    return checked


def _multiplying(function):
    def checked(a, b):
        result = function(a, b)
        if result.dtype.kind in "fc":
            terms = 2 * (1 if function is np.multiply else a.shape[-1])
            _require(_steps(a).max(initial=0) * _steps(b).max(initial=0) * terms <= _most_steps(result.dtype))
            if function is np.matmul:  # BLAS may skip a zero, though it meets an infinity
                _require(np.isfinite(a).all() and np.isfinite(b).all())
            return result + 0
        return result

    return checked


def _ordering(function, operands):
    def checked(*args, **options):
        values = np.concatenate([np.ravel(x) for x in args[:operands]])
        if values.dtype.kind in "fc":
            parts = values.view(values.real.dtype)
            signs = np.signbit(parts[parts == 0])
            _require(signs.all() or not signs.any())
            _require(values.dtype.kind == "f" or not np.isnan(values).any())
        return function(*args, **options)

    return checked


def _astype(x, dtype):
    if x.dtype.kind in "fc" and np.dtype(dtype).kind in "iu":
        limits, values = np.iinfo(dtype), np.real(x).astype("f8")
        _require(((values >= limits.min) & (values < limits.max)).all())
    return np.astype(x, dtype)


numpy = types.SimpleNamespace(
    **vars(np)
    | {name: _adding(getattr(np, name)) for name in ("sum", "cumsum", "mean", "nansum", "trace")}
    | {name: _multiplying(getattr(np, name)) for name in ("matmul", "multiply")}
    | {name: _ordering(getattr(np, name), 1) for name in ("max", "min", "sort", "unique")}
    | {name: _ordering(getattr(np, name), 2) for name in ("maximum", "minimum", "fmax")}
    | {"clip": _ordering(np.clip, 3), "astype": _astype}
)


def _like(new, old):
    _require((new.shape, new.dtype) == (old.shape, old.dtype))
    return new.copy()


def _cond(holds, if_true, if_false, operand):
    results = if_true(operand.copy()), if_false(operand.copy())
    return _like(*(results if holds else results[::-1]))


def _fori_loop(lower, upper, step, state):
    _like(step(0, state.copy()), state)  # a body is traced even if it never runs
    for index in range(lower, upper):
        state = _like(step(index, state.copy()), state)
    return state.copy()


def _while_loop(proceeds, step, state):
    _like(step((state[0], state[1].copy()))[1], state[1])
    while proceeds(state):
        count, value = step((state[0], state[1].copy()))
        state = count, _like(value, state[1])
    return state[0], state[1].copy()


def _scan(step, state, rows, reverse):
    _require(0 < len(rows) <= 20)
    stacked, order = [], -1 if reverse else 1
    for row in rows[::order]:
        following, emitted = step(state.copy(), row)
        state = _like(following, state)
        stacked.append(emitted.copy())
    return state, np.stack(stacked[::order])


control_flow = types.SimpleNamespace(cond=_cond, fori_loop=_fori_loop, while_loop=_while_loop, scan=_scan)


def names_in(statement):
    return re.findall(r"\b[a-z]\d+\b", statement)


@functools.lru_cache(256)
def _compiled(statement):
    return compile(statement, "<statement>", "exec")


def run(statement, values):
    """Run one statement in the namespace `values`."""
    values.update(np=numpy, ox=control_flow)
    exec(_compiled(statement), values)
    complexes = [values[name] for name in names_in(statement) if np.iscomplexobj(values.get(name, 0))]
    if _ROUNDS_IF_COMPLEX.search(statement):
        _require(not complexes and not re.search(r"'c\d", statement))
    if re.search("[<>]", statement):  # NumPy orders complex scalars with a NaN otherwise than arrays
        _require(not any(isinstance(z, np.generic) and np.isnan(z) for z in complexes))
