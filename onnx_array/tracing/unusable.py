"""A model's result that no traced tensor can hold, such as a list of maps."""

from __future__ import annotations

from typing import Any, NoReturn

from ..errors import TracingError, located


class Unusable:
    """It raises only when it is used, so that the model's other results can be."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise located(TracingError(f"{self._reason}, so it cannot be used while tracing"))

    __array__ = __getitem__ = __iter__ = __len__ = __bool__ = __eq__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __lt__ = __gt__ = refuse
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse()

    def __repr__(self) -> str:
        return f"<unusable: {self._reason}>"
