"""A pandas DataFrame that a function makes of a matrix, with the default index."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..tensors import JitTensor, Tensor
from .traced import Proxy, refuse


class MatrixFrame(Proxy):
    """It can only be returned: by a jitted function as a DataFrame, and by a model as the matrix."""

    __slots__ = ("matrix", "names")
    _stands_for = "pandas.DataFrame"
    __array_ufunc__ = None

    def __init__(self, matrix: Tensor, names: tuple[Hashable, ...] | None) -> None:
        self.matrix, self.names = matrix, names

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._native()

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        refuse("computing on a new DataFrame without the index of a traced one")

    __array__ = __bool__ = __eq__ = __ne__ = __getitem__ = __len__ = __iter__ = _refuse
    __hash__ = None  # type: ignore[assignment]


def frame_of(matrix: Any, names: tuple[Hashable, ...] | None) -> Any:
    if type(matrix) is JitTensor:
        return MatrixFrame(matrix, names)
    return sys.modules["pandas"].DataFrame(np.asarray(matrix), columns=None if names is None else list(names))
