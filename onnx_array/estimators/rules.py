"""The table of conversions: for a method of scikit-learn's, the same computation on tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

Function = Callable[..., Any]

METHODS = "decision_function predict predict_log_proba predict_proba score_samples transform".split()
PUBLIC_METHODS = [*METHODS, "inverse_transform"]


class Rule(NamedTuple):
    convert: Function
    """`convert(calls, estimator, X, ...)`."""
    takes_tables: bool
    """Whether X comes as it was given, and not as a checked matrix of numbers."""


_RULES: dict[str, Rule] = {}


def rule(methods: str, takes_tables: bool = False) -> Callable[[Function], Function]:
    """Register a conversion for methods, each named by the class that defines it, and no override."""

    def register(convert: Function) -> Function:
        _RULES.update(dict.fromkeys(methods.split(), Rule(convert, takes_tables)))
        return convert

    return register


def plain_function(method: Any) -> Any:
    """Return the function behind a bound method and scikit-learn's decorators, but not behind the user's."""
    function = getattr(method, "__func__", method)
    return inspect.unwrap(function, stop=lambda f: not _package(f).startswith("sklearn."))


def _package(function: Any) -> str:
    return getattr(function, "__globals__", {}).get("__name__", "")


def is_scikit_learns(function: Any) -> bool:
    return _package(function).startswith("sklearn.")


def rule_for(function: Any) -> Rule | None:
    return _RULES.get(function.__qualname__) if is_scikit_learns(function) else None


def converted_names() -> set[str]:
    return {name.partition(".")[2] for name in _RULES}
