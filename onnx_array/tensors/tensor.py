"""What eager and traced tensors have in common."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..graph.node import Node
from ..runtime.devices import CPU, available_device, device_name
from .views import ViewStep

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
MAX_NDIM = 64  # as in NumPy

Method = Callable[..., Any]


def check_device(device: Any) -> None:
    if device not in (None, CPU):
        available_device(device)


class Tensor:
    """An n-dimensional array with the interface of `numpy.ndarray`.

    `functions/machinery/methods.py` binds the operators and most methods.
    """

    __slots__ = ("__weakref__", "_is_scalar")

    _is_scalar: bool
    """Whether NumPy would have an immutable scalar here, as after `x.sum()` or `x[0]`, not a 0-d array."""

    @property
    def dtype(self) -> np.dtype:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @property
    def node(self) -> Node:
        """The graph node that holds the present value."""
        raise NotImplementedError

    def numpy(self) -> np.ndarray:
        """Return the data as a NumPy array."""
        raise NotImplementedError

    def _as_in_numpy(self) -> Any:
        """Return the data as an array, or as a scalar where NumPy would have one."""
        return self.numpy()[()] if self._is_scalar else self.numpy()

    def _concrete(self, use: str) -> np.ndarray:
        """Return the data for `use`, which names what Python asked for."""
        raise NotImplementedError

    def _view(self, step: ViewStep) -> Self:
        raise NotImplementedError

    def _write(self, value: Tensor) -> None:
        """Replace every element by those of `value`, which has this dtype and shape."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        return CPU

    def to_device(self, device: Any, /, *, stream: Any = None) -> Tensor:
        """Return this tensor if it is on `device`, and else a copy that is. A trace has only one device."""
        check_device(device)
        if stream is not None:
            raise ValueError("streams are not supported")
        return self._moved(self.device if device is None else device_name(device))

    def to(self, device: Any, /) -> Tensor:
        """`to_device`, as PyTorch spells it."""
        return self.to_device(device)

    def _moved(self, device: str) -> Tensor:
        return self

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"version {api_version!r} of the Array API standard is not supported")
        return importlib.import_module("onnx_array")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._concrete("conversion to a NumPy array"), dtype, copy=copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        array = self._concrete("export through DLPack")
        return array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __bool__(self, /) -> bool:
        return bool(self._concrete("bool(), `if` or `while`"))

    def __int__(self, /) -> int:
        return int(self._concrete("int()"))

    def __float__(self, /) -> float:
        return float(self._concrete("float()"))

    def __complex__(self, /) -> complex:
        return complex(self._concrete("complex()"))

    def __index__(self, /) -> int:
        return self._concrete("use as a Python integer").__index__()

    def item(self, *index: Any) -> Any:
        return self._concrete("item()").item(*index)

    def tolist(self) -> Any:
        return self._concrete("tolist()").tolist()

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError(f"unhashable type: {type(self).__name__!r}")
        return hash(self._concrete("hash()").item())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return (self[index] for index in range(len(self)))

    if TYPE_CHECKING:
        __getitem__: Method
        __setitem__: Method
        __neg__: Method
        __abs__: Method
        __invert__: Method
        __add__: Method
        __radd__: Method
        __sub__: Method
        __rsub__: Method
        __mul__: Method
        __rmul__: Method
        __truediv__: Method
        __rtruediv__: Method
        __floordiv__: Method
        __rfloordiv__: Method
        __mod__: Method
        __rmod__: Method
        __pow__: Method
        __rpow__: Method
        __matmul__: Method
        __rmatmul__: Method
        __and__: Method
        __rand__: Method
        __or__: Method
        __ror__: Method
        __xor__: Method
        __rxor__: Method
        __lshift__: Method
        __rlshift__: Method
        __rshift__: Method
        __rrshift__: Method
        __lt__: Method
        __le__: Method
        __gt__: Method
        __ge__: Method

        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...
