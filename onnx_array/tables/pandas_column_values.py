"""What reducing each column of a traced pandas DataFrame gives."""

from __future__ import annotations

import functools
from typing import Any

from ..errors import located
from ..tensors import Tensor
from .traced import ARITHMETIC, Proxy, python_operator


class ColumnValues(Proxy):
    """A Series with a row for each column of a frame, such as its means."""

    __slots__ = ("_names", "_tensor")
    _stands_for = "pandas.Series"
    __array_ufunc__ = None

    def __init__(self, names: list[Any], tensor: Tensor) -> None:
        self._names, self._tensor = names, tensor

    def keys(self) -> list[Any]:
        return list(self._names)

    def to_numpy(self) -> Tensor:
        return self._tensor.copy()

    def __getitem__(self, name: Any) -> Tensor:
        if name not in self._names:
            raise located(KeyError(name))
        return self._tensor[self._names.index(name)]

    def __eq__(self, other: object) -> Any:
        return self.__getattr__("eq")

    def _binary(self, other: Any, name: str, is_reflected: bool) -> Any:
        if isinstance(other, ColumnValues) and other._names == self._names:
            other = other._tensor
        elif not isinstance(other, int | float):
            return NotImplemented
        return ColumnValues(self._names, python_operator(name, is_reflected)(self._tensor, other))


def _bind() -> None:
    for name in ARITHMETIC[:4]:
        for prefix in ("", "r"):
            method = functools.partialmethod(ColumnValues._binary, name=name, is_reflected=bool(prefix))
            setattr(ColumnValues, f"__{prefix}{name}__", method)


_bind()
