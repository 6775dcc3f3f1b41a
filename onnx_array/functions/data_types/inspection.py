"""The standard's inspection namespace."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime.devices import CPU, available_devices
from ...tensors.tensor import MAX_NDIM, check_device

__all__ = ["__array_namespace_info__"]


class __array_namespace_info__:
    """What this implementation of the Array API standard offers."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_NDIM}

    def default_device(self) -> str:
        return CPU

    def devices(self) -> tuple[str, ...]:
        return available_devices()

    def default_dtypes(self, *, device: Any = None) -> dict[str, np.dtype]:
        check_device(device)
        return np.__array_namespace_info__().default_dtypes()  # type: ignore[return-value]

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, np.dtype]:
        check_device(device)
        return np.__array_namespace_info__().dtypes(kind=kind)
