"""What traced Series and frames have in common: their rows, NumPy's functions, and refusing the rest."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
import sys
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np

from .. import functions
from ..errors import TracingError, located
from ..functions.machinery import dispatch
from ..functions.machinery.catalogue import counterpart
from ..functions.machinery.eager import map_tensors
from ..tensors import Tensor
from ..tensors.coded import ArrayLike
from .widening import Guesses

Function = Callable[..., Any]

ARITHMETIC = "add sub mul truediv floordiv mod pow".split()
LOGIC = ["and", "or", "xor"]
COMPARISONS = "eq ne lt le gt ge".split()

_OPERATOR_OF_UFUNC = dict(
    zip(
        "add subtract multiply divide floor_divide remainder power bitwise_and bitwise_or bitwise_xor "
        "equal not_equal less less_equal greater greater_equal".split(),
        ARITHMETIC + LOGIC + COMPARISONS,
        strict=True,
    )
)
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_TAKE_ARRAYS = frozenset(
    "array asanyarray asarray ascontiguousarray column_stack concatenate diff digitize dot einsum full_like "
    "hstack inner interp isin median nan_to_num nanmedian ndim norm ones_like outer percentile quantile "
    "nanmean nanstd nansum select shape size stack vstack where zeros_like".split()
)
"""The functions of NumPy that see only a table's array. Many others call a method, which skips NaN."""
_CALL_METHODS = {"amax": "max", "amin": "min", "around": "round"} | {
    name: name for name in "all any clip max mean min round std sum var".split()
}


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """The rows of an argument, which all that is computed from it shares."""

    length: Any
    source: int | None
    """The position of that argument among the call's tables. None for a frame that was made of arrays."""
    guesses: Guesses


def refuse(what: str) -> NoReturn:
    advice = "compute it before the call, or on the arrays of .to_numpy()"
    raise located(TracingError(f"{what} is not supported while tracing; {advice}"))


def python_operator(name: str, is_reflected: bool = False) -> Function:
    function = getattr(operator, f"__{name}__")
    return (lambda a, b: function(b, a)) if is_reflected else function


class Proxy:
    """Offers some of the interface of a library's class, and refuses the rest of it by name."""

    __slots__ = ()
    _stands_for: ClassVar[str]
    """Its dotted name, from that of the library."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _refusing_other_arguments(member))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._native(), name):
            raise AttributeError(f"{self._stands_for} has no attribute {name!r}")
        refuse(f"{self._stands_for}.{name}")

    def _native(self) -> Any:
        """Return something that has the attributes of what this stands for."""
        library, name = self._stands_for.split(".")
        return getattr(sys.modules[library], name)


def _refusing_other_arguments(method: Function) -> Function:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def call(self: Proxy, /, *args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(self, *args, **kwargs)
        except TypeError:
            unknown = [f"{name}=" for name in kwargs if name not in signature.parameters]
            refuse(f"{self._stands_for}.{method.__name__} with {', '.join(unknown) or 'these arguments'}")
        try:
            return method(self, *args, **kwargs)
        except (KeyError, TypeError, ValueError) as error:
            located(error)
            raise

    return call


class TracedTable(Proxy, ArrayLike):
    """A Series or a frame. Its own attributes begin with an underscore, so that they hide no column."""

    __slots__ = ("_rows",)
    __pandas_priority__ = 10_000  # a real table leaves its operators to us, who refuse it
    __hash__ = None  # type: ignore[assignment]

    _rows: Rows

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._native()

    @property
    def _library(self) -> str:
        return self._stands_for.partition(".")[0]

    def _binary(self, name: str, other: Any, is_reflected: bool = False) -> Any:
        raise NotImplementedError

    def _ufunc(self, ufunc: Function, inputs: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def _is_an_operator(self, ufunc_name: str) -> bool:
        """Whether a ufunc that matches one of Python's operators gives what the library's operator does."""
        return True

    def _become(self, other: Any) -> None:
        """Take on the content of `other`, in place."""
        raise NotImplementedError

    def _require_same_rows(self, other: TracedTable) -> None:
        if other._rows is not self._rows:
            refuse("aligning two tables whose indexes or lengths differ")

    def __len__(self) -> int:
        return int(self._rows.length)

    def __bool__(self) -> bool:
        raise located(
            ValueError(f"the truth value of a {self._stands_for} is ambiguous; use .any() or .all()")
        )

    def __repr__(self) -> str:
        return f"<traced {self._stands_for} of {self._rows.length} rows>"

    def __format__(self, spec: str) -> str:
        refuse(f"formatting a {self._stands_for}")

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        refuse(f"pickling a {self._stands_for}, or the copy module on one,")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or kwargs or ufunc.nout > 1 or ufunc.signature:
            refuse(f"this use of {name} on a {self._stands_for}")
        if name not in _OPERATOR_OF_UFUNC or not self._is_an_operator(name):
            return self._ufunc(ufunc, inputs)
        name, is_reflected = _OPERATOR_OF_UFUNC[name], inputs[0] is not self
        if is_reflected and name in _MIRRORED:
            return self._binary(_MIRRORED[name], inputs[0])
        return self._binary(name, inputs[not is_reflected], is_reflected)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return on_tables(function, args, kwargs)

    def __abs__(self) -> Any:
        return self._ufunc(np.absolute, (self,))

    def __neg__(self) -> Any:
        return self._ufunc(operator.neg, (self,))

    def __invert__(self) -> Any:
        return self._ufunc(operator.invert, (self,))

    def _along_rows(self, x: Tensor) -> Tensor:
        return functions.broadcast_to(x, (self._rows.length,))


def on_tables(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a function of NumPy's, among whose arguments is a traced table."""
    name = function.__name__
    is_on_a_series = (
        bool(args) and isinstance(args[0], TracedTable) and args[0]._stands_for == "pandas.Series"
    )
    if name in _CALL_METHODS and is_on_a_series:
        options = {"ddof": 0} if name in ("std", "var") else {}
        return getattr(args[0], _CALL_METHODS[name])(*args[1:], **options | kwargs)
    if name not in _TAKE_ARRAYS:
        refuse(f"numpy.{name} on a Series or a DataFrame")
    args, items = map_tensors(lambda x: x.as_tensor(), [args, list(kwargs.items())], ArrayLike)
    ours = counterpart(function.__module__, name)
    return dispatch.call(f"numpy.{name}", function, ours, *dispatch.by_position(function, args, dict(items)))


def _bind_operators() -> None:
    def binary(name: str, is_reflected: bool = False) -> Function:
        return lambda self, other: self._binary(name, other, is_reflected)

    def in_place(name: str) -> Function:
        def method(self: TracedTable, other: Any) -> Any:
            result = self._binary(name, other)
            if self._library != "pandas":
                return result
            self._become(result)
            return self

        return method

    for name in ARITHMETIC + LOGIC + COMPARISONS:
        setattr(TracedTable, f"__{name}__", binary(name))
    for name in ARITHMETIC + LOGIC:
        setattr(TracedTable, f"__r{name}__", binary(name, is_reflected=True))
        setattr(TracedTable, f"__i{name}__", in_place(name))


_bind_operators()
