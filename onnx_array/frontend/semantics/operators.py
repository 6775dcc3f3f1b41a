"""Operators, and the truth of a value."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import Failure
from ...functions.host.classes import is_python_class
from ...graph import primitives as p
from ...graph.node import BOOL
from ...tensors import JitTensor, Tensor
from ...tensors.coded import ArrayLike
from ...tensors.numbers import (
    Dim,
    TracedBool,
    TracedComplex,
    TracedFloat,
    TracedNumber,
    number_from,
    require_equal,
)
from ...tensors.promotion import to_node
from .. import packages
from ..control import lists
from ..control.lists import TracedList
from ..state.guards import ATOMS
from ..state.spaces import CONTAINERS, MISSING
from ..tracer import Tracer
from . import attributes, comparisons, containers, exposure, native, text, types

ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
_IN_PLACE = frozenset(f"i{name}" for name in ARITHMETIC)
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}

PLAIN: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{name}__")
    for name in (*ARITHMETIC, *_IN_PLACE, *MIRRORED, "neg", "pos", "invert", "abs")
} | {
    "divmod": divmod,
    "not": operator.not_,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, owner: item in owner,
    "not in": lambda item, owner: item not in owner,
}
"""What each operator is with no trace."""

_NUMERIC = ATOMS | {JitTensor, Dim, TracedFloat, TracedBool, TracedComplex}
_TESTS = frozenset(["is", "is not", "in", "not in"])


def binary(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    if name in _TESTS:
        a, b = tracer.adopted(a), tracer.adopted(b)
        answer = (
            types.is_same_object(tracer, a, b) if name.startswith("is") else containers.contains(tracer, b, a)
        )
        return unary(tracer, "not", answer) if "not" in name else answer
    if name in ("mod", "imod") and isinstance(a, str | bytes):
        return text.call(tracer, operator.mod, a, b)
    if name in _IN_PLACE and tracer.merges.may_be_a_scalar(a):
        return tracer.merges.augmented(a, binary(tracer, name[1:], a, b))
    if type(a) in _NUMERIC and type(b) in _NUMERIC and tracer.lent is None:
        _note_division(tracer, name, a, b)
        return tracer.merges.computed(name, PLAIN[name], a, b)
    a, b = tracer.adopted(a), tracer.adopted(b)
    if issubclass(type(a), ArrayLike) or issubclass(type(b), ArrayLike):
        return native.array_call(tracer, PLAIN[name], a, b)
    if _has_own_operators(a) or _has_own_operators(b):
        return _by_methods(tracer, name, a, b)
    return _natively(tracer, name, a, b)


def _note_division(tracer: Tracer, name: str, a: Any, b: Any) -> None:
    """A formula in named sizes does not raise by itself, as Python's division does."""
    is_open = issubclass(type(b), TracedNumber) and b.evaluate() is None and not b.is_computed()
    if (
        is_open
        and name.endswith("truediv")
        and not isinstance(a, Tensor)
        and (is_nonzero := b != 0) is not True
    ):
        tracer.decisions.require(to_node(is_nonzero), Failure(ZeroDivisionError, "division by zero"))


def _has_own_operators(value: Any) -> bool:
    kind = type(value)
    return (
        is_python_class(kind)
        and packages.origin_of(kind) is not packages.Origin.NATIVE
        and not isinstance(value, np.ndarray)
    )


def _on_traced_lists(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    """Apply an operator that takes or makes a list whose length only a run can tell, if this is one."""
    if type(a) is TracedList and name == "iadd":
        containers.call_method(tracer, a, "extend", b)
        return a.real
    if name == "add" and {type(a), type(b)} in ({TracedList}, {TracedList, list}):
        return lists.joined(*(_as_seen(tracer, x) for x in (a, b)))
    for items, count in ((a, b), (b, a)) if name == "mul" else ():
        if type(items) is list and type(count) is Dim and count.evaluate() is None and len(items) == 1:
            return lists.repeated(tracer.outside.contents(items)[0], count)
    for items, other in ((a, b), (b, a)):
        if type(items) is TracedList and not isinstance(other, Tensor | np.ndarray | np.generic):
            if name not in ("eq", "ne") or type(other) is not items.kind or containers.length(tracer, other):
                items.refuse()
            return PLAIN[name](items.length, 0)
    return NotImplemented


def _natively(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    function = PLAIN[name]
    if (result := _on_traced_lists(tracer, name, a, b)) is not NotImplemented:
        return result
    if isinstance(a, list) and name == "iadd":
        containers.call_method(tracer, a, "extend", b)
        return a
    if isinstance(a, dict) and name == "ior":
        containers.call_method(tracer, a, "update", b)
        return a
    arrays = (Tensor, np.ndarray, np.generic)
    if (isinstance(a, arrays) or isinstance(b, arrays)) and not any(map(exposure.is_table, (a, b))):
        if type(a) is np.ndarray and isinstance(b, Tensor) and name in _IN_PLACE:
            b = b.numpy()
        return native.array_call(tracer, function, a, b)
    if isinstance(a, CONTAINERS) or isinstance(b, CONTAINERS):
        if name in MIRRORED and type(a) is type(b) and any(comparisons.is_open(tracer, x) for x in (a, b)):
            return comparisons.compare(tracer, name, *map(tracer.outside.contents, (a, b)))
        if name in MIRRORED:
            return function(*(exposure.values(tracer, x, freezes=True) for x in (a, b)))
        if name in _IN_PLACE and not isinstance(a, tuple | frozenset):
            tracer.outside.take_over(a)
            return function(a, _as_seen(tracer, b))
        return function(_as_seen(tracer, a), _as_seen(tracer, b))
    if name in ("eq", "ne") and all(
        inspect.getattr_static(type(x), "__eq__") is object.__eq__ for x in (a, b)
    ):
        return types.is_same_object(tracer, a, b) == (name == "eq")
    if name in _IN_PLACE and tracer.outside.watched(a) and hasattr(a, f"__{name}__"):
        raise attributes.unfollowed_write(a)
    return native.call(tracer, function, False, a, b)


def _as_seen(tracer: Tracer, value: Any) -> Any:
    is_outside = isinstance(value, CONTAINERS) and tracer.outside.watched(value)
    return exposure.with_contents(value, tracer.outside.contents(value)) if is_outside else value


def _by_methods(tracer: Tracer, name: str, a: Any, b: Any) -> Any:
    """Python's protocol for binary operators."""
    plain = name[1:] if name in _IN_PLACE else name
    attempts = [(a, plain, b), (b, MIRRORED.get(plain, f"r{plain}"), a)]
    if type(a) is type(b) and plain not in MIRRORED:
        del attempts[1]
    elif type(a) is not type(b) and issubclass(type(b), type(a)):
        attempts.reverse()
    attempts = [*([(a, name, b)] if plain != name else []), *attempts]
    methods = [attributes.special(tracer, x, f"__{method}__") for x, method, _ in attempts]
    if name == "ne" and not any(methods) and any(attributes.special(tracer, x, "__eq__") for x in (a, b)):
        return unary(tracer, "not", _by_methods(tracer, "eq", a, b))
    if not any(methods):
        return _natively(tracer, name, a, b)
    for method, (x, method_name, y) in zip(methods, attempts):
        if method is not None:
            result = method(y)
        elif (inherited := getattr(type(x), f"__{method_name}__", MISSING)) is MISSING or _defers(x, y):
            continue
        else:
            result = inherited(_as_seen(tracer, x), _as_seen(tracer, y))
        if result is not NotImplemented:
            return result
    if name in ("eq", "ne"):
        return types.is_same_object(tracer, a, b) == (name == "eq")
    kinds = " and ".join(repr(types.type_of(tracer, x).__name__) for x in (a, b))
    raise TypeError(f"unsupported operand type(s) for {name}: {kinds}")


def _defers(value: Any, other: Any) -> bool:
    """A builtin sequence concatenates or repeats only after the other operand has declined."""
    return isinstance(value, str | bytes | list | tuple) and not isinstance(other, type(value) | int)


def unary(tracer: Tracer, name: str, value: Any) -> Any:
    if name == "not":
        answer = condition(tracer, value)
        return not answer if type(answer) is bool else number_from(~answer.as_node())
    if type(value := tracer.adopted(value)) in _NUMERIC:
        return tracer.merges.computed(name, PLAIN[name], value)
    method = attributes.special(tracer, value, f"__{name}__")
    return method() if method else native.call(tracer, PLAIN[name], False, value)


def truth(tracer: Tracer, value: Any) -> bool:
    """For code that needs the answer now. If it depends on values, it is that of the call being traced."""
    answer = condition(tracer, value)
    if type(answer) is bool or not tracer.decisions.can_specialise:
        return bool(value if types.is_traced(value) and type(answer) is not bool else answer)
    return tracer.decisions.specialise(answer.as_node(), "Python itself needs the answer")


def condition(tracer: Tracer, value: Any) -> Any:
    """Return the truth of `value`: a bool, or a traced one if only a run can tell."""
    if type(value) in ATOMS:
        return bool(value)
    value = tracer.taints.observed(tracer.adopted(value))
    kind = type(value)
    if kind is JitTensor:
        return _truth_of_a_tensor(tracer, value)
    if issubclass(kind, TracedNumber):
        return value if kind is TracedBool else value != 0
    if (method := attributes.special(tracer, value, "__bool__")) is not None:
        return condition(tracer, method())
    if hasattr(kind, "__bool__"):
        is_outside = tracer.outside.watched(value) and not isinstance(value, np.ndarray | type)
        return (
            exposure.read_again(tracer, bool, [value], f"bool({kind.__name__})")
            if is_outside
            else bool(value)
        )
    return not hasattr(kind, "__len__") or containers.length(tracer, value) != 0


def _truth_of_a_tensor(tracer: Tracer, tensor: JitTensor) -> Any:
    if tracer.is_constant(tensor):
        return bool(tensor)
    message = "The truth value of an array with other than one element is ambiguous. Use a.any() or a.all()"
    require_equal(tensor.size, 1, message)
    return number_from(p.cast(p.reshape(tensor.node, ()), BOOL))
