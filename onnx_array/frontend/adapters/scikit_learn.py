"""The methods of fitted estimators, which `estimators` computes on traced values."""

from __future__ import annotations

from types import MethodType
from typing import Any

from ...errors import TracingError, located
from ...estimators import Calls, is_estimator
from .. import packages
from ..semantics import exposure, native
from ..tracer import Tracer
from .registry import Function, finder


@finder
def _estimators_method(tracer: Tracer, method: Any) -> Function | None:
    if (
        type(method) is not MethodType
        or not is_estimator(method.__self__)
        or packages.is_rewritten(method.__func__)
    ):
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        owner, name = method.__self__, method.__name__
        if (watched := tracer.outside.watched(method)) is not None:
            tracer.outside.guards.pin(watched.source, method)
            tracer.outside.root(owner, watched.source.label.rpartition(".")[0] or "self")
        if exposure.is_known(tracer, [args, kwargs]):
            exposure.freeze(tracer, owner, trusts_tables=True)
            return native.call(tracer, method, False, *args, **kwargs)
        if "fit" in name:
            raise located(TracingError(f"{type(owner).__name__}.{name} cannot be traced; fit it beforehand"))
        exposure.freeze(tracer, owner, trusts_tables=True)  # such as the Index that names its columns
        positional, keywords = native.exposed(tracer, args, kwargs)
        calls = Calls(tracer.call, tracer.suspended)
        return calls.from_outside(method, *positional, is_for_a_model=tracer.is_for_a_model, **keywords)

    return call
