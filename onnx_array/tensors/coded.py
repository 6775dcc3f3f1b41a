"""Values that array functions take, although no node computes on them."""

from __future__ import annotations

import dataclasses
from typing import Any, NoReturn, Self

import numpy as np

from ..errors import TracingError, UnsupportedTypeError, located
from ..graph import shape_env
from ..graph.node import Node
from .tensor import Tensor
from .traced import JitTensor


class CodedTensor(Tensor):
    """Strings or times, held as a tensor of int64 codes. It is eager or traced as that one is.

    Array functions reach these through `functions.machinery.overloads`.
    """

    __slots__ = ("_dtype", "codes")

    def __init__(self, codes: Tensor, dtype: np.dtype) -> None:
        self.codes, self._dtype = codes, dtype

    def with_codes(self, codes: Tensor) -> Self:
        """Return the tensor for which these codes, of the same meaning as ours, stand."""
        raise NotImplementedError

    def carrier(self) -> Tensor:
        """Return the tensor that stands for this one at the boundary of a model or a loop."""
        raise NotImplementedError

    def known_value(self) -> np.ndarray | None:
        """Return the data, if it depends on no input of a trace."""
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.codes.shape

    @property
    def _is_scalar(self) -> bool:  # type: ignore[override]
        return self.codes._is_scalar

    @property
    def node(self) -> Node:
        raise located(UnsupportedTypeError(f"this operation is not supported on a tensor of {self.dtype}"))

    def numpy(self) -> np.ndarray:
        return self._concrete(".numpy()")

    def _concrete(self, use: str) -> np.ndarray:
        if (value := self.known_value()) is None:
            traced = f"{self.dtype}{shape_env.describe(self.codes.node.shape)}"
            message = f"{use} needs the value of a traced {traced} tensor, which has none yet"
            raise located(TracingError(f"{message}. Compare it, choose with ox.where, or return it"))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__array_namespace__().asarray, (self.numpy(),)

    def __repr__(self) -> str:
        if type(self.codes) is JitTensor:
            return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"
        prefix = f"{type(self).__name__}("
        return f"{prefix}{np.array2string(self.numpy(), separator=', ', prefix=prefix)}, dtype={self.dtype})"

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        return format(self._concrete("formatting")[()], spec)


def known_codes(codes: Tensor) -> np.ndarray | None:
    return codes.known_value() if isinstance(codes, JitTensor) else codes.numpy()


@dataclasses.dataclass(frozen=True, eq=False)
class Encoded:
    """A NumPy array of strings or times, on its way into a call."""

    array: np.ndarray
    dtype: np.dtype

    def carrier(self) -> np.ndarray:
        return self.array


class ArrayLike:
    """A traced Series or DataFrame: no tensor, but array functions take the tensor that it gives."""

    __slots__ = ()

    def as_tensor(self) -> Tensor:
        """Return the counterpart of what `np.asarray` gives."""
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        message = "a traced Series or DataFrame has no values for NumPy yet; call .to_numpy() on it"
        raise located(UnsupportedTypeError(message))
