"""The sparse matrices that some estimators return."""

from __future__ import annotations

import sys
from typing import Any

from ..tensors import Tensor
from .traced import Proxy, refuse


class TracedSparse(Proxy):
    """It is dense in the graph and in a model. A jitted function returns it as an instance of `kind`."""

    __slots__ = ("dense", "kind")
    _stands_for = "scipy.sparse matrix"
    __array_ufunc__ = None
    ndim = 2

    def __init__(self, dense: Tensor, kind: type) -> None:
        self.dense, self.kind = dense, kind

    def _native(self) -> Any:
        return self.kind

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.dense.shape

    @property
    def dtype(self) -> Any:
        return self.dense.dtype

    def toarray(self) -> Tensor:
        return self.dense.copy()

    def __matmul__(self, other: Any) -> Tensor:
        return self.dense @ other

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        refuse("computing on a sparse matrix, but for .toarray() and `@`,")

    __array__ = __bool__ = __eq__ = __ne__ = __lt__ = __gt__ = __getitem__ = __len__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __neg__ = _refuse
    __hash__ = None  # type: ignore[assignment]


def is_sparse(value: Any) -> bool:
    """Whether it is a real sparse matrix. There is none until SciPy's module has been imported."""
    return (sparse := sys.modules.get("scipy.sparse")) is not None and sparse.issparse(value)
