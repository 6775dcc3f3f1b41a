"""The functions of pandas and Polars that make or test tables, when they are given traced ones."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ...tables import constructors
from ...tables.traced import Proxy
from ...tensors import JitTensor
from ...tensors.promotion import holds_tensor
from .. import packages
from ..semantics import exposure, native
from ..tracer import Tracer
from .registry import Function, finder


@finder
def _table_function(tracer: Tracer, function: Any) -> Function | None:
    library = packages.package_of(function)
    name = getattr(function, "__name__", None) if library in ("pandas", "polars") else None
    if not isinstance(name, str) or vars(sys.modules[library]).get(name) is not function:
        return None
    return functools.partial(_call, tracer, vars(sys.modules[library])[name], f"{library}.{name}")


def _is_unknown_matrix(value: Any) -> bool:
    return type(value) is JitTensor and value.ndim == 2 and value.specialised_value() is None


def _call(tracer: Tracer, function: Function, name: str, /, *args: Any, **kwargs: Any) -> Any:
    operands = [*args, *kwargs.values()]
    operands += [item for x in operands if type(x) is dict for item in x.values()]
    is_of_a_matrix = name == "pandas.DataFrame" and any(_is_unknown_matrix(x) for x in operands)
    if not (is_of_a_matrix or holds_tensor(operands, Proxy)):
        return native.call(tracer, function, False, *args, **kwargs)
    positional = [exposure.mapped(tracer, arg, lambda leaf: leaf) for arg in args]
    keywords = {key: exposure.mapped(tracer, value, lambda leaf: leaf) for key, value in kwargs.items()}
    return constructors.call(name, positional, keywords)
