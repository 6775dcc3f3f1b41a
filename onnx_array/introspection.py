"""Reading a user's function in the same way with every version of Python and NumPy."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """`inspect.signature`, which from Python 3.14 on would fail on an annotation that is not yet defined."""
    if isinstance(function, np.ufunc) and not hasattr(function, "__signature__"):  # before NumPy 2.4
        names = ["x"] if function.nin == 1 else [f"x{at + 1}" for at in range(function.nin)]
        return inspect.Signature([inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in names])
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)
    return inspect.signature(function, follow_wrapped=follow_wrapped)
