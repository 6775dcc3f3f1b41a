"""A traced value answers questions about its type as the NumPy array, scalar or number that it stands for."""

from __future__ import annotations

import typing
from collections.abc import Callable
from types import UnionType
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...tensors import EagerTensor, Tensor
from ...tensors.numbers import Dim, TracedFloat, TracedNumber, plain
from ...tensors.promotion import WEAK_TYPES
from ...tensors.traced import OpenShape
from .. import packages
from ..control.lists import TracedList
from ..state.guards import Source
from ..state.spaces import MISSING
from ..taints import PLAIN_TYPES
from ..tracer import Tracer


def is_traced(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, Tensor | TracedNumber) and not issubclass(kind, EagerTensor)


def example_of(value: Any) -> Any:
    """Return a value of the type that a traced one stands for."""
    if issubclass(type(value), TracedNumber):
        return WEAK_TYPES[type(value)]()
    array = np.zeros((), value.dtype)
    return array[()] if value._is_scalar else array


def _asked(tracer: Tracer, value: Any, question: Callable[[Any], Any]) -> Any:
    answer = question(example_of(value))
    tracer.merges.require_same_answer(value, question, answer)
    return answer


def _require_base_class(tracer: Tracer, value: Any, question: str) -> None:
    if tracer.subclasses and isinstance(value, Tensor) and not value._is_scalar:
        name = min(kind.__name__ for kind in tracer.subclasses)
        raise located(
            TracingError(f"cannot answer {question}: a trace does not follow which arrays are a {name}")
        )


def type_of(tracer: Tracer, value: Any) -> type:
    if type(value) is TracedList:
        return value.kind
    if is_traced(value):
        _require_base_class(tracer, value, "type()")
        return _asked(tracer, value, type)
    if packages.package_of(kind := type(value)) == "onnx_array":
        return value.__class__  # such as a traced table
    return PLAIN_TYPES.get(kind, tuple if kind is OpenShape else kind)


def _classes(kinds: Any) -> list[Any]:
    if isinstance(kinds, tuple | UnionType) or typing.get_origin(kinds) is typing.Union:
        parts = kinds if isinstance(kinds, tuple) else typing.get_args(kinds)
        return [kind for part in parts for kind in _classes(part)]
    return [kinds]


def is_instance(tracer: Tracer, value: Any, kinds: Any) -> bool:
    """A traced value is also an instance of our own class for it."""
    if not is_traced(value):
        return isinstance(value.kind() if type(value) is TracedList else value, kinds)
    if _asked(tracer, value, lambda example: isinstance(example, kinds)):
        return True
    classes = [kind for kind in _classes(kinds) if isinstance(kind, type)]
    if any(issubclass(subclass, kind) for subclass in tracer.subclasses for kind in classes):
        _require_base_class(tracer, value, "isinstance()")
    return any(
        packages.package_of(kind) == "onnx_array" and issubclass(type(value), kind) for kind in classes
    )


def has_attribute(tracer: Tracer, value: Any, name: str) -> bool:
    if _asked(tracer, value, lambda example: hasattr(type(example), name)):
        return True
    if not name.startswith("__"):
        _require_base_class(tracer, value, f"whether there is an attribute {name!r}")
    return False


def traced_attribute(tracer: Tracer, value: Any, name: str) -> Any:
    if name == "__class__":
        return type_of(tracer, value)
    try:
        return getattr(value, name)
    except AttributeError:
        has_attribute(tracer, value, name)
        raise


def _reference(tracer: Tracer, value: Any) -> tuple[int | Source | None, Any]:
    """Return how a later call finds an object that it may or may not share, and the object of this call."""
    for index, given in enumerate(tracer.given):
        if given is value:
            return index, tracer.originals[index] if tracer.originals else MISSING
    if (captured := tracer.outside.inputs.of_tensor(value)) is not None:
        return captured.source, captured.array
    watched = tracer.outside.watched(value)
    return (watched.source if watched else None), value


def is_same_object(tracer: Tracer, a: Any, b: Any) -> bool:
    """`a is b`. Two arguments, or an argument and a global, may be one object in only some calls."""
    if a is b:
        return True
    if type(a) is not type(b):
        is_numbers = {type(a), type(b)} in ({Dim, int}, {TracedFloat, float})
        return is_numbers and plain(a) is plain(b)
    (first, x), (second, y) = sorted(
        (_reference(tracer, v) for v in (a, b)), key=lambda x: type(x[0]) is not int
    )
    if first is None or second is None:
        return False
    if isinstance(first, Source) and isinstance(second, Source):
        if not (first.is_fixed and second.is_fixed):
            tracer.outside.guards.require(
                second if first.is_trusted else first, "{1} is not {2}", first, second
            )
        return False
    answer = tracer.identities[first, second] = x is y and x is not MISSING
    if answer and tracer.is_for_a_model:
        raise located(TracingError("the function asks whether two arrays are one, which a model cannot tell"))
    return answer
