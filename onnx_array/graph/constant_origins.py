"""Which array a constant was folded from, so that a model can name it after that."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

_SAMPLE = 64  # elements by which an array is recognised; a wrong guess costs only a name

Fingerprint = tuple[int, np.dtype, bytes]
_origins: weakref.WeakKeyDictionary[Any, Fingerprint] = weakref.WeakKeyDictionary()
origin_of = _origins.get


def fingerprint(array: np.ndarray, dtype: np.dtype | None = None) -> Fingerprint:
    """Identify the elements of an array, or of its cast to `dtype`, whatever its shape."""
    sample = array.flat[:: max(1, array.size // _SAMPLE)]
    with np.errstate(all="ignore"):
        sample = sample if dtype is None else sample.astype(dtype)
    return array.size, sample.dtype, sample.tobytes()


def note_folding(result: Any, operands: Sequence[Any]) -> None:
    """Record that a constant node came from the largest of these. That one need not be kept alive."""
    if result.size > 1 and operands and (source := max(operands, key=lambda x: x.size)).size > 1:
        _origins[result] = _origins.get(source) or fingerprint(source.value)
