"""The methods of fitted estimators, which `estimators` computes on traced values."""

from __future__ import annotations

from types import MethodType
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...estimators import Calls, is_estimator
from .. import packages
from ..semantics import exposure, native
from ..tracer import Tracer
from .registry import Function, finder

_MOST_NAMED_ITEMS = 64  # of a list; a forest's trees are merged into tables of their own


@finder
def _estimators_method(tracer: Tracer, method: Any) -> Function | None:
    if (
        type(method) is not MethodType
        or not is_estimator(method.__self__)
        or packages.is_rewritten(method.__func__)
    ):
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        owner: Any = method.__self__
        name = method.__name__
        if (watched := tracer.outside.watched(method)) is not None:
            tracer.outside.guards.pin(watched.source, method)
            tracer.outside.root(owner, watched.source.label.rpartition(".")[0] or "self")
        if exposure.is_known(tracer, [args, kwargs]):
            exposure.freeze(tracer, owner, trusts_tables=True)
            return native.call(tracer, method, False, *args, **kwargs)
        if name == "fit_transform" and not owner.__sklearn_tags__().requires_fit:
            return tracer.call(owner.transform, *args[:1])
        if "fit" in name:
            raise located(TracingError(f"{type(owner).__name__}.{name} cannot be traced; fit it beforehand"))
        exposure.freeze(tracer, owner, trusts_tables=True)  # such as the Index that names its columns
        _name_arrays(owner, tracer.outside.inputs.fitted, set())
        positional, keywords = native.exposed(tracer, args, kwargs)
        calls = Calls(tracer.call, tracer.suspended)
        return calls.from_outside(method, *positional, is_for_a_model=tracer.is_for_a_model, **keywords)

    return call


def _name_arrays(estimator: Any, names: dict[str, np.ndarray], seen: set[int]) -> None:
    """Add the arrays of an estimator and of those inside it. A name that is taken gets the class's too."""

    def add(name: str, value: Any) -> None:
        if type(value) is np.ndarray:
            is_free = names.get(name, value) is value
            names.setdefault(name if is_free else f"{type(estimator).__name__}_{name}", value)
        elif is_estimator(value) and id(value) not in seen:
            _name_arrays(value, names, seen)
        elif type(value) in (list, tuple) and len(value) <= _MOST_NAMED_ITEMS:
            for index, item in enumerate(value):
                add(f"{name.rstrip('_')}_{index}", item)

    seen.add(id(estimator))
    for attribute, content in vars(estimator).items():
        add(attribute, content)
