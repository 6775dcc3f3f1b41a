"""Calling a method of an estimator on traced values.

The first of these that applies is taken: a conversion of ours; the method's own Python, run on tensors; and a
conversion by skl2onnx that is found to match.
"""

from __future__ import annotations

import inspect
import sys
from types import MethodType
from typing import Any

import numpy as np

from ..functions import isfinite, isinf
from ..functions.machinery.checks import checked
from ..introspection import signature_of
from ..tables.frames import TracedFrame
from ..tables.sparse import TracedSparse, is_sparse
from ..tensors import Tensor
from ..tensors.numbers import require_at_least
from . import data, outputs, own_python, skl2onnx_models
from .context import Context
from .rules import is_scikit_learns, plain_function, rule_for


def is_estimator(value: Any) -> bool:
    base = getattr(sys.modules.get("sklearn.base"), "BaseEstimator", None)
    return base is not None and issubclass(type(value), base)


class Calls(Context):
    def __call__(self, estimator: Any, name: str, X: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(estimator, str) or estimator is None:  # "passthrough"
            return X
        return self.of_method(getattr(estimator, name), X, *args, **kwargs)

    def of_method(self, method: Any, X: Any, /, *args: Any, **kwargs: Any) -> Any:
        estimator, function, X = getattr(method, "__self__", None), plain_function(method), data.as_data(X)
        if not is_estimator(estimator):
            return self.call_users(method, X, *args, **kwargs)
        if is_scikit_learns(function):
            with self.as_configured():
                sys.modules["sklearn.utils.validation"].check_is_fitted(estimator)
            result = self._converted(MethodType(function, estimator), X, args, kwargs)
        else:
            result = self.call_users(MethodType(function, estimator), X, *args, **kwargs)
        return (
            outputs.as_configured(self, estimator, X, result) if function.__name__ == "transform" else result
        )

    def _converted(self, method: Any, X: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        estimator, found = method.__self__, rule_for(method.__func__)
        if found is not None:
            try:
                inspect.signature(found.convert).bind(self, estimator, X, *args, **kwargs)
            except TypeError:
                raise data.unsupported(estimator, f"with these arguments of {method.__name__}") from None
            if found.takes_tables:
                return found.convert(self, estimator, X, *args, **kwargs)
        x = self._checked(method, X)
        if found is not None:
            result = found.convert(self, estimator, x, *args, **kwargs)
        else:
            try:
                result = own_python.run(self, method, x, args, kwargs)
            except own_python.Untraceable as refusal:
                result = skl2onnx_models.convert(self, method, x, refusal, has_options=bool(args or kwargs))
        if isinstance(X, TracedSparse) and isinstance(result, Tensor) and method.__name__ == "transform":
            sample = self.probe(method, X.kind(np.ones((1, x.shape[1]))))
            return TracedSparse(result, type(sample)) if is_sparse(sample) else result
        return result

    def _checked(self, method: Any, X: Any) -> Any:
        """Return the numbers of X, which fail the run wherever the method itself refuses NaN or infinity."""
        estimator, name = method.__self__, type(method.__self__).__name__
        if method.__name__.startswith(("_", "inverse_")) or not hasattr(estimator, "n_features_in_"):
            return data.dense(X)
        data.require_features(estimator, X)
        x = data.numbers(estimator, X)
        require_at_least(x.shape[0], 1, f"{name} needs at least 1 row")
        if x.dtype.kind != "f":
            return x
        rows = (np.full((1, int(x.shape[1])), value, x.dtype) for value in (np.nan, np.inf))
        refuses_nan, refuses_infinity = (_is_about_finite(self.probe(method, row)) for row in rows)
        if not (refuses_nan or refuses_infinity):
            return x
        is_taken = isfinite(x) if refuses_nan and refuses_infinity else x == x if refuses_nan else ~isinf(x)
        refused = " or ".join(["NaN"] * refuses_nan + ["infinity"] * refuses_infinity)
        return checked(x, is_taken, f"the input of {name} contains {refused}")

    def from_outside(self, method: Any, /, *args: Any, is_for_a_model: bool, **kwargs: Any) -> Any:
        """Serve the user's code, which can take neither a mixed array nor a frame without an index."""
        if not args:
            first = next(iter(signature_of(method).parameters), "X")
            args = (kwargs.pop(first),) if first in kwargs else ()
        result = self.of_method(method, *args, **kwargs)
        if isinstance(result, data.Mixed):
            raise data.unsupported(method.__self__, "to an array of both strings and numbers; use set_output")
        if isinstance(result, TracedFrame) and result._rows.source is None:
            if not is_for_a_model:
                raise data.unsupported(method.__self__, "from an array to a DataFrame; give it a DataFrame")
            return data.numbers(method.__self__, result)
        return result


def _is_about_finite(outcome: Any) -> bool:
    return isinstance(outcome, ValueError) and (
        "contains NaN" in str(outcome) or "contains infinity" in str(outcome)
    )
