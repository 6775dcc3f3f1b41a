"""Recording work that the graph does not look into, with results of the types that it is said to have."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import Failure
from ...functions.coded.strings import StringTensor
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import DTYPES, ArrayType, Node
from ...graph.shape_env import Condition
from ...graph.sizes import to_shape
from ...lowering.fragments import Fragment
from ...runtime.codec import STRING
from ...tensors import JitTensor
from ...tensors.scope import current_scope
from ..unusable import Unusable
from .inference import Inferred
from .result_types import result_types
from .translation import translated
from .transparency import is_looking_inside


def inline(
    fragment: Fragment,
    operands: Mapping[str, Node],
    names: Sequence[str],
    libraries: Sequence[str] = (),
    strict: bool = False,
) -> list[Any]:
    """Record `fragment` on these inputs, and return its results, which errors call `names`."""
    if not is_looking_inside():
        return _kept_whole(fragment, operands, names, libraries, strict)
    results = translated(
        fragment, operands, functools.partial(_kept_whole, libraries=libraries, strict=strict)
    )
    if isinstance(results, str):
        return _kept_whole(dataclasses.replace(fragment, label=results), operands, names, libraries, strict)
    return results


def _kept_whole(
    fragment: Fragment,
    operands: Mapping[str, Node],
    names: Sequence[str],
    libraries: Sequence[str],
    strict: bool,
) -> list[Any]:
    proved, claimed = zip(*result_types(fragment, operands, libraries, strict))
    labels = [f"the output {name!r} of {fragment.label}" for name in names]
    return record(fragment, operands, libraries, proved, claimed, labels)


def record(
    fragment: Fragment,
    operands: Mapping[str, Node],
    libraries: Sequence[str],
    proved: Sequence[Inferred],
    claimed: Sequence[Inferred],
    labels: Sequence[str],
) -> list[Any]:
    """Return results of the `claimed` types. Whatever is not also `proved` is checked when the graph runs."""
    doubted = []
    for index, (dtype, shape) in enumerate(claimed):
        if dtype in DTYPES and shape is not None and proved[index].shape is None:
            failure = Failure(ValueError, f"{labels[index]} was taken to have {len(shape)} axes, but has not")
            unnamed = tuple(sizes.Symbol("size").expr for _ in shape)
            doubted.append((index, ArrayType(dtype, unnamed), failure))
    node = p.foreign(
        *operands.values(),
        fragment=fragment,
        inputs=tuple(operands),
        libraries=tuple(libraries),
        doubted_ranks=tuple(doubted),
    )
    return results_of(node, proved, claimed, labels)


def results_of(
    node: Node, proved: Sequence[Inferred], claimed: Sequence[Inferred], labels: Sequence[str]
) -> list[Any]:
    scope = current_scope()
    assert scope is not None
    scope.count_operation()
    results = [_result(node, index, *parts) for index, parts in enumerate(zip(proved, claimed, labels))]
    if all(type(result) is Unusable for result in results):
        results[0].refuse()
    return results


def _result(node: Node, index: int, proved: Inferred, claimed: Inferred, label: str) -> Any:
    dtype, shape = claimed
    if dtype is None or (dtype not in DTYPES and dtype != STRING) or dtype.kind == "c":
        return Unusable(f"{label} is not an array of bools, real numbers or strings")
    if shape is None:
        return Unusable(f"the number of axes of {label} is not known")
    own = to_shape(
        p.size_from(p.size_of(node, index, axis)) if size is None else size
        for axis, size in enumerate(proved.shape or [None] * len(shape))
    )
    shape = tuple(actual if size is None else size for actual, size in zip(own, shape))
    for axis, (actual, size) in enumerate(zip(own, shape)):
        message = f"axis {axis} of {label} is declared to have the size {size}, but has another"
        shape_env.assume(Condition(actual - size, "=="), ValueError, message)
    if dtype == STRING:
        return StringTensor.of(JitTensor(p.result_of(node, index, ArrayType(dtype, shape))), dtype)
    return JitTensor(p.relabelled(p.result_of(node, index, ArrayType(dtype, own)), shape), c_order=True)
