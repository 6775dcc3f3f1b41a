"""How the arrays that ONNX has no type for cross a model's boundary.

===========================  ===========================================================
Complex numbers              Pairs of reals, along a last axis
datetime64 and timedelta64   int64 counts of the unit, of which the least is NaT
Strings                      ONNX strings, with a marker in place of each missing value
===========================  ===========================================================
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import UnsupportedTypeError, located
from ..graph.node import DTYPES, INT64
from ..graph.primitives import real_dtype
from .devices import as_pairs, from_pairs, with_plain_bools

STRING = np.dtype(object)
TIME_KINDS, STRING_KINDS = "mM", "OTU"
NAT = -(2**63)

# U+FFFF is no character: Unicode keeps it for a program's own use.
NONE, NAN, NA = MISSING = ("\uffffNone", "\uffffnan", "\uffff<NA>")
_MARKERS = frozenset(MISSING)
_KEY = "onnx_array.dtype."
_OWN_LABELS = frozenset(dtype.name for dtype in DTYPES if dtype.kind != "c")


def is_coded(dtype: np.dtype) -> bool:
    """Whether no node computes on this dtype, so that tensors of it hold integers in its place."""
    return dtype.kind in TIME_KINDS + STRING_KINDS


def carrier(dtype: np.dtype) -> np.dtype:
    """Return the dtype of the ONNX tensor that stands for an array of `dtype`."""
    return INT64 if dtype.kind in TIME_KINDS else STRING if dtype.kind in STRING_KINDS else real_dtype(dtype)


def label_of(dtype: np.dtype) -> str:
    return "str" if dtype.kind in STRING_KINDS else dtype.name


def labels_in(model: Any) -> dict[str, str]:
    """Return what a model's metadata says that its inputs and outputs stand for, by their names."""
    entries = (entry for entry in model.metadata_props if entry.key.startswith(_KEY))
    return {entry.key.removeprefix(_KEY): entry.value for entry in entries}


def record_labels(model: Any, labels: Mapping[str, str]) -> None:
    """Note in a model's metadata each label that says more than the type of its tensor does."""
    recorded = labels_in(model)
    for name, label in labels.items():
        if label not in _OWN_LABELS and name not in recorded:
            model.metadata_props.add(key=_KEY + name, value=label)


def dtype_labelled(label: str) -> np.dtype | None:
    """Return the dtype that `encode` was given, for a label that `record_labels` kept."""
    if match := re.fullmatch(r"((?:datetime|timedelta)64\[\d{0,9}(?:[YMWDhms]|[munpfa]s))(?:, .+)?\]", label):
        return np.dtype(f"{match[1]}]")
    return STRING if label == "str" else np.dtype(label) if label in ("complex64", "complex128") else None


def encode(array: np.ndarray) -> np.ndarray:
    """Return `array` as onnxruntime takes it. Only strings are always copied."""
    if array.dtype.kind in STRING_KINDS:
        return _encode_strings(array)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.kind in TIME_KINDS:
        return array.view(INT64)
    return np.asarray(as_pairs(array) if array.dtype.kind == "c" else with_plain_bools(array))


def decode(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The inverse of `encode`."""
    if dtype.kind in STRING_KINDS:
        return _decode_strings(array).astype(dtype, copy=False)
    if dtype.kind == "c":
        return np.asarray(from_pairs(np.ascontiguousarray(array), dtype))
    return array.view(dtype)


def _encode_strings(array: np.ndarray) -> np.ndarray:
    items = array.ravel().tolist()
    try:
        text = "".join(items)
    except TypeError:
        is_plain = False
    else:
        is_plain = "\uffff" not in text and (text.isascii() or _is_unicode(text))
    encoded = np.empty(len(items), STRING)
    encoded[:] = items if is_plain else list(map(_encode_string, items))
    return encoded.reshape(array.shape)


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _encode_string(item: Any) -> str:
    if isinstance(item, str):
        if item in _MARKERS:
            raise located(ValueError(f"the string {item!r} is kept to stand for a missing value"))
        if not (item.isascii() or _is_unicode(item)):
            raise located(
                ValueError(f"the string {item[:40]!r} has a lone surrogate, which UTF-8 cannot hold")
            )
        return item
    if item is None:
        return NONE
    if isinstance(item, float | np.floating) and item != item:
        return NAN
    if item is getattr(sys.modules.get("pandas"), "NA", None):
        return NA
    message = f"an array that holds {type(item).__name__} objects is not supported, only one of strings"
    raise located(UnsupportedTypeError(message))


def _decode_strings(array: np.ndarray) -> np.ndarray:
    items = array.ravel().tolist()
    decoded = np.empty(len(items), STRING)
    if not _MARKERS.isdisjoint(items):
        values = {NONE: None, NAN: np.nan, NA: getattr(sys.modules.get("pandas"), "NA", None)}
        items = [values.get(item, item) for item in items]
    decoded[:] = items
    return decoded.reshape(array.shape)
