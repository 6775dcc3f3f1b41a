"""The functions that only move elements, which do to strings and times what they do to their codes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...tensors import Tensor
from ...tensors.coded import CodedTensor
from ...tensors.scope import current_scope
from ..machinery.definition import Function
from ..machinery.eager import map_tensors
from ..machinery.overloads import overloads
from .conversion import common_codes, operand_like, operand_of
from .string_functions import unless_missing
from .strings import StringTensor


@overloads(
    "array_split atleast_1d atleast_2d broadcast_to copy delete diagonal dsplit expand_dims flip fliplr "
    "flipud getitem hsplit matrix_transpose moveaxis ndim own_copy permute_dims repeat reshape roll rollaxis "
    "ravel rot90 shape size split squeeze swapaxes take take_along_axis tile unstack vsplit"
)
def _of_first(function: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    x = operand_of(x)
    if (
        not isinstance(x, CodedTensor)
        or kwargs.get("out") is not None
        or (args and "atleast" in function.__name__)
    ):
        return NotImplemented
    return map_tensors(
        lambda codes: _element(x.with_codes(codes)), function(x.codes, *args, **kwargs), Tensor
    )


def _element(x: CodedTensor) -> Any:
    """NumPy gives one element of an array of objects as it is, which `is None` could then tell."""
    if not (isinstance(x, StringTensor) and x._is_scalar) or x.dtype.kind == "U":
        return x
    if current_scope() is None:
        return x.numpy()[()]
    return x.with_codes(unless_missing(x.codes, x, "take out")[()])


def _of_all(values: Sequence[Any], apply: Function, options: dict[str, Any]) -> Any:
    if any(options.get(name) is not None for name in ("dtype", "out")) or not (
        common := common_codes(values)
    ):
        return NotImplemented
    codes, meaning = common
    return meaning.with_codes(apply(*codes))


@overloads("column_stack concat dstack hstack stack vstack")
def _joining(function: Function, arrays: Any, *args: Any, **kwargs: Any) -> Any:
    return _of_all(list(arrays), lambda *codes: function(codes, *args, **kwargs), kwargs)


@overloads("append")
def _append(function: Function, arr: Any, values: Any, axis: int | None = None) -> Any:
    return _of_all([arr, values], lambda *codes: function(*codes, axis), {})


@overloads("where")
def _where(function: Function, condition: Any, *branches: Any) -> Any:
    return _of_all(branches, lambda *codes: function(condition, *codes), {})


@overloads("select")
def _select(function: Function, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    return _of_all([default, *choicelist], lambda other, *codes: function(condlist, codes, other), {})


@overloads("choose")
def _choose(function: Function, a: Any, choices: Any, **kwargs: Any) -> Any:
    return _of_all(list(choices), lambda *codes: function(a, codes, **kwargs), kwargs)


@overloads("compress extract")
def _compress(function: Function, condition: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    return _of_all([a], lambda codes: function(condition, codes, *args, **kwargs), kwargs)


def _assign(self: Any, key: Any, value: Any) -> None:
    self.assign(key, operand_like(value, self.dtype))


CodedTensor.__setitem__ = _assign
