"""What every way of converting an estimator needs from the trace."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .rules import Function


class Context:
    """`call_users` runs the user's own function in the trace, and `untraced` is a block outside it."""

    def __init__(self, call_users: Function, untraced: Callable[[], Any]) -> None:
        self.call_users, self._untraced = call_users, untraced
        self.config = sys.modules["sklearn"].get_config()

    def of_method(self, method: Any, X: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a bound method of an estimator on traced values."""
        raise NotImplementedError

    @contextlib.contextmanager
    def as_configured(self) -> Iterator[None]:
        """Have scikit-learn compute on real data, with the user's own settings."""
        configured = sys.modules["sklearn"].config_context
        quiet = warnings.catch_warnings(action="ignore")
        with self._untraced(), configured(**self.config), np.errstate(all="ignore"), quiet:
            yield

    def probe(self, method: Function, X: Any) -> Any:
        """Return what the real method gives for made-up data, or what it raises."""
        with self.as_configured():
            try:
                return method(X)
            except Exception as error:
                return error
