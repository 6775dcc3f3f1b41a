"""Calls of a `numpy.vectorize` object while tracing: its function is recorded once, in a loop."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import Node
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import require_at_least, require_equal
from ..tensors.promotion import to_node
from ..tensors.scope import Scope
from .machinery.definition import as_tensor
from .manipulation.shapes import broadcast_shapes, broadcast_to, reshape

_AS_IN_PYTHON = {"i": "i8", "u": "i8", "f": "f8", "c": "c16"}


def _core_names(signature: str | None, count: int) -> list[list[str]]:
    if signature is None:
        return [[]] * count
    names = [re.findall(r"\w+", core) for core in re.findall(r"\((.*?)\)", signature.partition("->")[0])]
    if len(names) != count:
        raise TypeError(f"wrong number of positional arguments: expected {len(names)}, got {count}")
    return names


def _in_rows(arrays: Sequence[Tensor], signature: str | None) -> tuple[list[Node], tuple[Any, ...]]:
    """Broadcast all but the core axes, and merge them into one. Return their shape too."""
    lengths: dict[str, Any] = {}
    splits = []
    for x, names in zip(arrays, _core_names(signature, len(arrays))):
        if x.ndim < len(names):
            raise ValueError(f"{x.ndim}-dimensional argument does not have enough dimensions for {names}")
        splits.append((x.shape[: x.ndim - len(names)], x.shape[x.ndim - len(names) :]))
        for name, size in zip(names, splits[-1][1]):
            require_equal(
                lengths.setdefault(name, size), size, f"inconsistent size for core dimension {name!r}"
            )
    shape = broadcast_shapes(*(outer for outer, _ in splits))
    filled = (broadcast_to(x, (*shape, *core)) for x, (_, core) in zip(arrays, splits))
    return [reshape(x, (math.prod(shape), *x.shape[len(shape) :])).node for x in filled], shape


def _mapped(function: Callable[..., Any], tables: Sequence[Node]) -> list[Node]:
    def step(index: Node) -> list[Node]:
        with Scope(nested=True):
            results = function(*(JitTensor(p.take(table, index, 0), table.ndim == 1) for table in tables))
            return list(map(to_node, results if isinstance(results, tuple) else [results]))

    return p.for_loop(tables[0].shape[0], step, [])


def call_vectorized(model: np.vectorize, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Do what `model(*args, **kwargs)` would, with `function` in place of its own."""
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    keys = [key for key in given if key not in model.excluded]

    def on_items(*items: Any) -> Any:
        values = given | dict(zip(keys, items))
        return function(*(values[i] for i in range(len(args))), **{name: values[name] for name in kwargs})

    if not keys:
        return on_items()
    tables, shape = _in_rows([as_tensor(given[key]) for key in keys], model.signature)
    dtypes: Any = model.otypes
    if dtypes is None:
        require_at_least(
            tables[0].shape[0], 1, "cannot call `vectorize` on size 0 inputs unless `otypes` is set"
        )
        dtypes = [result.dtype for result in _mapped(on_items, tables)]
    if model.signature is None:  # NumPy finds the dtypes from its own scalars, but computes on Python's
        tables = [x if x.dtype in ("?", "u8") else p.cast(x, _AS_IN_PYTHON[x.dtype.kind]) for x in tables]
    results = [
        JitTensor(p.reshape(p.cast(y, dtype), (*shape, *y.shape[1:])), c_order=True)
        for y, dtype in zip(_mapped(on_items, tables), dtypes, strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results)
