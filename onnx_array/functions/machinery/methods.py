"""The operators, methods and attributes of tensors, bound from tables."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...errors import is_users_frame, located
from ...tensors import JitTensor, Tensor, layout
from ...tensors.promotion import WEAK_TYPES
from ..creation.arrays import asarray, own_copy
from ..data_types.reinterpreting import view
from ..indexing import subscripting
from ..indexing.selecting import compress
from ..linalg import products
from ..manipulation import shapes
from ..manipulation.resizing import resize
from ..mathematics import elementwise as ew
from ..sorting import partition, sort
from .definition import Function

_ARITHMETIC: dict[str, Function] = {
    "add": ew.add,
    "sub": ew.subtract,
    "mul": ew.multiply,
    "truediv": ew.divide,
    "floordiv": ew.floor_divide,
    "mod": ew.remainder,
    "divmod": ew.divmod,
    "pow": ew.power,
    "matmul": products.matmul,
    "and": ew.bitwise_and,
    "or": ew.bitwise_or,
    "xor": ew.bitwise_xor,
    "lshift": ew.left_shift,
    "rshift": ew.right_shift,
}
_COMPARISONS = {
    "eq": ew.equal,
    "ne": ew.not_equal,
    "lt": ew.less,
    "le": ew.less_equal,
    "gt": ew.greater,
    "ge": ew.greater_equal,
}
_UNARY = {"neg": ew.negative, "pos": ew.positive, "abs": ew.absolute, "invert": ew.invert}

_METHODS = """
    all any argmax argmin argpartition argsort astype choose clip cumprod cumsum diagonal dot
    max mean min nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var
""".split()
"""Functions that are also methods, with the tensor as their first argument."""

_OPERANDS = (Tensor, *WEAK_TYPES, np.ndarray, np.generic, list, tuple, range)


def _binary(function: Function, reflected: bool = False) -> Function:
    def operator(self: Tensor, other: Any, /) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return operator


def _in_place(function: Function) -> Function:
    def operator(self: Tensor, other: Any, /) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return function(self, other) if self._is_scalar else function(self, other, out=self)

    return operator


def _equality(function: Function) -> Function:
    def operator(self: Tensor, other: Any, /) -> Any:
        if other is None or isinstance(other, str):  # NumPy compares each element, and finds no match
            return shapes.broadcast_to(function is ew.not_equal, self.shape).copy()[()]
        return function(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return operator


def _power(self: Tensor, other: Any, /) -> Any:
    if type(other) is int and other == 2 and not self._is_scalar:
        return ew.square(self)  # as NumPy does; for bools that has another dtype than power
    if self.dtype.kind == "c" and not self._is_scalar:  # NumPy's operator takes these shortcuts too
        if isinstance(other, float) and not isinstance(other, np.generic) and other == 0.5:
            return ew.sqrt(self)
        if isinstance(other, int) and other == -1:
            return ew.reciprocal(self)
    return ew.power(self, other) if isinstance(other, _OPERANDS) else NotImplemented


def _method(function: Function) -> Function:
    """Wrap `function`, which may be an object that does not bind to an instance by itself."""

    def method(self: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__doc__ = function.__doc__
    return method


def _variadic(function: Function) -> Function:
    """`x.reshape(2, 3)` means `x.reshape((2, 3))`."""
    return lambda self, *args, **kwargs: function(self, *([args] if len(args) > 1 else args), **kwargs)


def _assignable(get: Function) -> property:
    return property(get, lambda self, value: subscripting.setitem(get(self), ..., value))


def _in_place_method(function: Function) -> Function:
    return lambda self, *args, **kwargs: subscripting.setitem(self, ..., function(self, *args, **kwargs))


class FlatView:
    """`x.flat`."""

    def __init__(self, base: Tensor) -> None:
        self.base = base

    def __getitem__(self, key: Any) -> Tensor:
        return self.base.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        flat = self.base.flatten()
        if isinstance(value, (Tensor, np.ndarray, list, tuple, range)):  # repeated as needed, not broadcast
            value = resize(asarray(value, flat.dtype), flat[key].shape)
        flat[key] = value
        if not self.base._is_scalar:  # as in `_fill`
            self.base[...] = flat.reshape(self.base.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.base.flatten().__array__(dtype)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return int(self.base.size)


def _setitem(self: Tensor, key: Any, value: Any, /) -> None:
    # The Array API standard has no scalars, so libraries may write into one. Traced NumPy code may not.
    if self._is_scalar and type(self) is JitTensor and is_users_frame(sys._getframe(1)):
        raise located(TypeError(f"'numpy.{self.dtype}' object does not support item assignment"))
    subscripting.setitem(self, key, value)


def _conjugate(self: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
    """Unlike the ufunc, the method returns a real array itself."""
    return ew.conjugate(self, *args, **kwargs) if args or kwargs or self.dtype.kind == "c" else self


def _fill(self: Tensor, value: Any) -> None:
    if not self._is_scalar:  # NumPy fills a copy of a scalar
        self[...] = value


def _round(self: Tensor, digits: int | None = None) -> Any:
    return round(self.item()) if digits is None else ew.round(self, digits)


def bind(functions: Mapping[str, Callable[..., Any]]) -> None:
    members: dict[str, Any] = {name: _method(functions[name]) for name in _METHODS if name in functions}
    for name, function in _ARITHMETIC.items():
        members[f"__{name}__"], members[f"__r{name}__"] = _binary(function), _binary(function, reflected=True)
        if name != "divmod":
            members[f"__i{name}__"] = _in_place(function)
    members |= {
        f"__{name}__": (_equality if name in ("eq", "ne") else _binary)(f) for name, f in _COMPARISONS.items()
    }
    members |= {f"__{name}__": _method(function) for name, function in _UNARY.items()}
    members |= {
        "__pow__": _power,
        "__getitem__": subscripting.getitem,
        "__setitem__": _setitem,
        "__contains__": lambda self, value: bool((self == value).any()),
        "__round__": _round,
        "__copy__": lambda self: own_copy(self),
        "__deepcopy__": lambda self, memo: own_copy(self),
        "T": property(shapes.transpose),
        "mT": property(shapes.matrix_transpose),
        "real": _assignable(ew.real),
        "imag": _assignable(ew.imag),
        "flat": property(FlatView, lambda self, value: FlatView(self).__setitem__(..., value)),
        "reshape": _variadic(shapes.reshape),
        "transpose": _variadic(shapes.transpose),
        "copy": lambda self, order="C": own_copy(self, order),
        "flatten": lambda self, order="C": own_copy(shapes.ravel(self, order), "C"),
        "fill": _fill,
        "conj": _conjugate,
        "conjugate": _conjugate,
        "sort": _in_place_method(sort),
        "partition": _in_place_method(partition),
        "compress": lambda self, condition, *args, **kwargs: compress(condition, self, *args, **kwargs),
        "view": view,
        "tobytes": lambda self, order="C": self._concrete("tobytes()").tobytes(order),
        "strides": property(layout.strides),
        "flags": property(layout.flags),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
