"""The data of initializers and constants, as arrays."""

from __future__ import annotations

import contextlib
import math

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper


def to_array(tensor: TensorProto | SparseTensorProto) -> np.ndarray:
    if isinstance(tensor, TensorProto):
        return numpy_helper.to_array(tensor)
    values, indices = to_array(tensor.values), to_array(tensor.indices)
    dense = np.full(tuple(tensor.dims), "" if values.dtype == object else 0, values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return dense


def is_external(tensor: TensorProto | SparseTensorProto | None) -> bool:
    return isinstance(tensor, TensorProto) and tensor.data_location == TensorProto.EXTERNAL


def small_array(tensor: TensorProto | SparseTensorProto | None, most: int) -> np.ndarray | None:
    """Return a dense tensor's values if they are few, are in the model itself, and are sound."""
    if isinstance(tensor, TensorProto) and not is_external(tensor) and math.prod(tensor.dims) <= most:
        with contextlib.suppress(ValueError, TypeError, KeyError, IndexError, OverflowError):
            return numpy_helper.to_array(tensor)
    return None
