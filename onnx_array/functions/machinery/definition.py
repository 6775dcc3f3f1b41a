"""How an array function is defined once and serves eager calls, `jit` and export.

The annotations of its parameters say what to convert:

`Array`
    Any array-like; the function sees a `JitTensor` of its own.
`Operand`
    The same, but a Python scalar stays one, and so takes part in promotion weakly.
`Sequence[Array]`, `Sequence[Operand]`, `*args: Array`, and any of these `| None`
    Likewise, item by item.
`Nested`
    Tuples and lists of anything, in which tensors and NumPy arrays are converted.
`Raw`
    Left as it is.
`Out`
    Marks the position of `out`. The function sees its dtype, or None.

In other arguments, an eager tensor becomes a NumPy value. Sizes, there and in `x.shape`, may be `Dim`s.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, overload

import numpy as np

from ...errors import TracingError, UnsupportedTypeError, located
from ...graph.node import Node
from ...tensors import EagerTensor, JitTensor, Tensor
from ...tensors.coded import CodedTensor
from ...tensors.eager import DeviceTensor
from ...tensors.promotion import WEAK_TYPES, to_node
from ...tensors.scope import current_scope
from .eager import map_tensors, run_eagerly
from .overloads import call_overload

Array: TypeAlias = Tensor
Operand: TypeAlias = Any
Nested: TypeAlias = Any
Raw: TypeAlias = Any
Out: TypeAlias = Any
Axes: TypeAlias = "int | tuple[int, ...] | None"
Function: TypeAlias = Callable[..., Any]

_EAGER = (EagerTensor, DeviceTensor)
USER_ERRORS = (ValueError, TypeError, IndexError, OverflowError, NotImplementedError)


def as_tensor(value: Any) -> Tensor:
    """Return `value` as the kind of tensor that functions make at this moment, sharing memory if it can."""
    if current_scope() is None:
        return value if type(value) in _EAGER else EagerTensor(_as_data(value))
    return value if type(value) is JitTensor else _private(value)


def _as_data(value: Any) -> Any:
    if isinstance(value, Node):
        raise located(TracingError("a traced value was used after its trace ended"))
    if isinstance(value, CodedTensor):
        return value.node  # which refuses
    if isinstance(value, Tensor):
        return value.numpy()
    return np.array(value)[()] if type(value) in WEAK_TYPES else value


def _private(value: Any) -> Tensor:
    """Return a tensor that shares nothing with `value` while tracing, and that is only read otherwise."""
    if current_scope() is None:
        return as_tensor(value)
    is_scalar = value._is_scalar if isinstance(value, Tensor) else isinstance(value, np.generic)
    return JitTensor(to_node(value), is_scalar or type(value) in WEAK_TYPES)


def _converter(annotation: Any, convert: Callable[[Any], Tensor]) -> Callable[[Any], Any] | None:
    text = str(annotation)
    if text.endswith(" | None"):
        inner = _converter(text.removesuffix(" | None"), convert)
        return inner and (lambda value: None if value is None else inner(value))
    if text.startswith("Sequence["):
        each = _converter(text[len("Sequence[") : -1], convert)
        return each and (lambda values: [each(value) for value in values])
    if text == "Operand":
        return lambda value: value if type(value) in WEAK_TYPES else convert(value)
    if text == "Raw":
        return lambda value: value
    if text == "Nested":
        return lambda value: map_tensors(convert, value, (Tensor, np.ndarray))
    return convert if text == "Array" else None


def _setting(value: Any) -> Any:
    """An eager tensor given as an axis, a shape or the like is wanted for its values."""
    if isinstance(value, Tensor | tuple | list):
        return map_tensors(lambda tensor: tensor.numpy()[()], value, EagerTensor)
    return value


def _argument_converter(function: Function, convert: Callable[[Any], Tensor]) -> Callable[..., Any]:
    by_name: dict[str, Function] = {}
    by_position: list[Function] = []
    for_rest: Function = _setting
    for name, parameter in inspect.signature(function).parameters.items():
        by_name[name] = _converter(parameter.annotation, convert) or _setting
        if parameter.kind is parameter.VAR_POSITIONAL:
            for_rest = by_name[name]
        elif parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            by_position.append(by_name[name])

    def convert_all(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        converters = by_position + [for_rest] * (len(args) - len(by_position))
        return (
            [converter(value) for converter, value in zip(converters, args)],
            {name: by_name.get(name, _setting)(value) for name, value in kwargs.items()},
        )

    return convert_all


@overload
def array_function(function: Function, /) -> Function: ...
@overload
def array_function(*, scalar: bool = True, c_order: bool = False) -> Callable[[Function], Function]: ...


def array_function(function: Function | None = None, /, *, scalar: bool = True, c_order: bool = False) -> Any:
    """Define a function that computes new arrays. It is always traced; an eager call then runs the graph.

    It may return tensors or nodes, alone or in tuples and lists, and it gains the keyword `out`.
    `scalar` says that NumPy returns a scalar instead of a 0-d array; `c_order` that its results are
    C-ordered whatever the operands' layout.
    """
    if function is None:
        return functools.partial(array_function, scalar=scalar, c_order=c_order)
    convert = _argument_converter(function, _private)
    names = list(inspect.signature(function).parameters)
    out_position = names.index("out") if "out" in names else sys.maxsize

    def fresh(result: Tensor | Node) -> JitTensor:
        node = to_node(result)
        return JitTensor(node, scalar and not node.ndim, c_order)

    def record(*args: Any, **kwargs: Any) -> Any:
        return map_tensors(fresh, function(*args, **kwargs))

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if len(args) > out_position:
            out = args[out_position]
            args = (*args[:out_position], getattr(out, "dtype", None), *args[out_position + 1 :])
        elif out is not None and "out" in names:
            kwargs["out"] = getattr(out, "dtype", None)
        try:
            if (scope := current_scope()) is None:
                result = run_eagerly(record, convert, args, kwargs)
            else:
                scope.count_operation()
                values, keywords = convert(args, kwargs)
                result = record(*values, **keywords)
            return result if out is None else store(out, result)
        except UnsupportedTypeError as refusal:
            if out is not None:
                raise located(refusal) from None
            return call_overload(call, args, kwargs, refusal)
        except USER_ERRORS as error:
            located(error)
            raise

    return call


def view_function(function: Function) -> Function:
    """Define a function that may return its argument or views of it, or that writes into it.

    It runs as it is on either kind of tensor, so it must leave computing to other functions.
    """
    convert = _argument_converter(function, as_tensor)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            values, keywords = convert(args, kwargs)
            return function(*values, **keywords)
        except UnsupportedTypeError as refusal:
            return call_overload(call, args, kwargs, refusal)
        except USER_ERRORS as error:
            located(error)
            raise

    return call


def takes_device(function: Function) -> Function:
    """Move the result to the `device` argument, or else to the device of the first argument.

    `function` lists that keyword for its signature's sake, and never gets it.
    """

    @functools.wraps(function)
    def call(*args: Any, device: Any = None, **kwargs: Any) -> Any:
        if device is None and args and type(args[0]) is DeviceTensor:
            device = args[0].device
        result = function(*args, **kwargs)
        if device is None:
            return result
        if (
            kwargs.get("copy") is False
            and isinstance(args[0], np.ndarray | Tensor)
            and args[0].device != str(device)
        ):
            raise located(ValueError(f"cannot move an array to {device!r} without a copy"))
        return map_tensors(lambda tensor: tensor.to_device(device), result)

    return call


def identity_at_zero(name: str) -> Callable[[Function], Function]:
    """Return the first argument itself, and no copy, if the second one, which is called `name`, is 0."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            result, order = function(*args, **kwargs), args[1] if len(args) > 1 else kwargs.get(name)
            is_identity = isinstance(order, int | np.integer) and order == 0 and "out" not in kwargs
            return args[0] if is_identity and isinstance(args[0], Tensor) else result

        return call

    return decorate


def destination(out: Any) -> Tensor:
    """Return the tensor through which to write into `out`."""
    if isinstance(out, np.ndarray):
        if current_scope() is not None:
            raise located(
                TracingError(
                    "cannot write a traced value into a NumPy array; pass that array as an argument, "
                    "or make it inside the traced function"
                )
            )
        if out.dtype.isnative:
            return EagerTensor(out)
    if not isinstance(out, Tensor) or out._is_scalar:
        raise located(
            UnsupportedTypeError(f"out must be a tensor or a native-endian array, not {type(out).__name__}")
        )
    return out


def store(out: Any, result: Tensor, casting: Any = "same_kind") -> Any:
    """Write `result` into the array that the user passed as `out`, and return that."""
    target = destination(out)
    if not np.can_cast(result.dtype, target.dtype, casting):
        raise TypeError(
            f"Cannot cast output from {result.dtype!r} to {target.dtype!r} with casting rule {casting!r}"
        )
    if result.ndim != target.ndim or not all(a == b for a, b in zip(result.shape, target.shape)):
        raise ValueError(f"out has shape {target.shape}, but the result has shape {result.shape}")
    target[...] = result
    return out
