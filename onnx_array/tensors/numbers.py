"""Python numbers that stay symbolic while tracing: `Dim` for ints and `TracedFloat` for floats.

Both behave as the number that they stand for. Whatever needs the actual value gets it, and leaves a guard.
"""

from __future__ import annotations

import math
import numbers
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import TracingError, located
from ..graph import shape_env, sizes
from ..graph.node import Node
from ..graph.primitives import size_from
from ..graph.shape_env import Condition
from ..graph.sizes import Expr, Size, SizeLike, to_size

_LARGEST_SYMBOLIC_POWER = 8
_DEEPEST_FLOAT_EXPRESSION = 100


def to_dim(size: Size) -> Any:
    """Return the user's form of a size: an int or a Dim."""
    return Dim(size) if isinstance(size, Expr) else size


def dim_from(count: Node) -> Any:
    """Return the int64 scalar `count`, which is at least 0, as a size that is known when the graph runs."""
    return to_dim(size_from(count))


def plain(value: Any) -> Any:
    """Return the Python number that `value` stands for, on which the trace then relies."""
    return value.specialise() if isinstance(value, TracedNumber) else value


class TracedNumber:
    __slots__ = ()
    __array_ufunc__: Any  # NumPy dispatch binds this
    __array_function__: Any

    def specialise(self) -> Any:
        raise NotImplementedError

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        """Return the value for the given symbols, or else in the call being traced."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(int, name) or hasattr(float, name)):
            raise AttributeError(f"a traced Python number has no attribute {name!r}")
        return getattr(self.specialise(), name)

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __int__(self) -> int:
        return int(self.specialise())

    def __float__(self) -> float:
        return float(self.specialise())

    def __complex__(self) -> complex:
        return complex(self.specialise())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.specialise(), dtype)

    def __pos__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    __copy__ = __pos__


class Dim(TracedNumber, SizeLike):
    """A size, or a Python int, whose value may change from call to call."""

    __slots__ = ()

    def __init__(self, expr: Size) -> None:
        self.expr = expr

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # An int argument must keep passing `isinstance(n, int)` once it has become symbolic.
        return int if all(s.bounds[0] == -math.inf for s in sizes.symbols_of([self.expr])) else Dim

    def specialise(self) -> int:
        # Becoming that value keeps it usable after the trace, say as a key in the user's cache.
        self.expr = value = shape_env.specialise(self.expr)
        return value

    __index__ = specialise

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        return sizes.hint(self.expr) if values is None else sizes.substitute(self.expr, values)

    def __hash__(self) -> int:
        return hash(self.specialise())

    def __repr__(self) -> str:
        return repr(self.expr if self.evaluate() is None or not shape_env.current() else self.specialise())

    def __format__(self, spec: str) -> str:
        return format(self.specialise(), spec) if spec else repr(self)

    def __neg__(self) -> Any:
        return to_dim(-self.expr)

    def __abs__(self) -> Any:
        return to_dim(sizes.maximum(self.expr, -self.expr))

    def __invert__(self) -> Any:
        return to_dim(-self.expr - 1)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else round(self.specialise(), digits)

    __floor__ = __ceil__ = __trunc__ = TracedNumber.__pos__

    # `_bind_operators` adds the binary operators; these declarations are for type checkers.
    __add__: Any
    __radd__: Any
    __sub__: Any
    __rsub__: Any
    __mul__: Any
    __rmul__: Any
    __truediv__: Any
    __rtruediv__: Any
    __floordiv__: Any
    __rfloordiv__: Any
    __mod__: Any
    __rmod__: Any
    __lt__: Any
    __le__: Any
    __gt__: Any
    __ge__: Any


class TracedFloat(TracedNumber):
    """A Python float computed from a call's arguments: `op` names a NumPy ufunc, or is "argument"."""

    __slots__ = ("_depth", "_hint", "op", "operands")

    def __init__(self, op: str, operands: tuple[Any, ...], hint: float | None = None) -> None:
        self.op, self.operands, self._hint = op, operands, hint
        self._depth: int = 1 + sum(o._depth for o in operands if type(o) is TracedFloat)
        if op != "argument":
            hints = [_evaluate(operand, None) for operand in operands]
            self._hint = None if None in hints else FLOAT_OPERATIONS[op](*hints)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Any:
        if values is None:
            return self._hint
        if self.op == "argument":
            return values[self.operands[0]]
        return FLOAT_OPERATIONS[self.op](*(_evaluate(operand, values) for operand in self.operands))

    def specialise(self) -> float:
        _decide_floats(lambda value: struct.pack("d", value), TracedFloat(self.op, self.operands, self._hint))
        self.op, self.operands = "multiply", (self._hint, 1.0)  # from here on a constant, as a Dim would be
        return self.evaluate()

    def __hash__(self) -> int:
        return hash(self.specialise())

    def __repr__(self) -> str:
        return "<traced float>" if self._hint is None or not shape_env.current() else repr(self.specialise())

    def __format__(self, spec: str) -> str:
        return format(self.specialise(), spec)

    def __neg__(self) -> Any:
        return apply_float("negative", self)

    def __abs__(self) -> Any:
        return apply_float("absolute", self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.specialise(), digits)

    def __trunc__(self) -> int:
        return int(self)


FLOAT_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "absolute": abs,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh")},
}


def _evaluate(value: Any, values: Mapping[Any, Any] | None) -> Any:
    return value.evaluate(values) if isinstance(value, TracedNumber) else value


def _symbols_behind(value: Any) -> frozenset[sizes.Symbol]:
    if type(value) is TracedFloat:
        return frozenset().union(*map(_symbols_behind, value.operands))
    return sizes.symbols_of([value.expr]) if type(value) is Dim else frozenset()


def _is_constant(value: Any) -> bool:
    if type(value) is TracedFloat:
        return value.op != "argument" and all(map(_is_constant, value.operands))
    return type(value) is not Dim or isinstance(value.expr, int)


def _decide_floats(question: Callable[..., Any], *operands: Any) -> Any:
    """Answer `question(*operands)` for the call being traced, and require that answer of later calls."""
    hints = [_evaluate(operand, None) for operand in operands]
    if None in hints:
        raise located(TracingError("this number depends on a size that is known only when the graph runs"))
    answer = question(*hints)
    if all(map(_is_constant, operands)):
        return answer
    if question is not type:  # that one guards against Python's exceptions, which a model does not raise
        shape_env.active().sizes_in_float_guards.update(*map(_symbols_behind, operands))
    shape_env.active().float_guards.append(
        lambda values: question(*(_evaluate(o, values) for o in operands)) == answer
    )
    return answer


def apply_float(op: str, *operands: Any) -> Any:
    """Apply one of FLOAT_OPERATIONS, keeping the result symbolic."""
    result = TracedFloat(op, operands)
    if result.evaluate() is None:
        return result
    if isinstance(result.evaluate(), complex) or result._depth > _DEEPEST_FLOAT_EXPRESSION:
        return FLOAT_OPERATIONS[op](*map(plain, operands))
    if op not in ("add", "subtract", "multiply", "negative", "absolute"):
        _decide_floats(type, result)  # where Python would raise or turn complex, trace again
    return result


def _compare_ints(name: str, difference: Size) -> bool:
    if name in ("eq", "ne"):
        return shape_env.decide(Condition(difference, "==")) == (name == "eq")
    margin = {"ge": difference, "gt": difference - 1, "le": -difference, "lt": -difference - 1}[name]
    return shape_env.decide(Condition(margin, ">="))


def _combine_ints(name: str, a: Size, b: Size) -> Any:
    """Return the symbolic result of an integer operation, or None if it has none."""
    if name in ("floordiv", "mod"):
        shape_env.assume(Condition(b, "!="), ZeroDivisionError, "integer division or modulo by zero")
    if name in ("add", "sub", "mul", "floordiv", "mod"):
        return to_dim(getattr(operator, name)(a, b))
    if name in _COMPARISONS:
        return _compare_ints(name, a - b)
    if name == "pow" and isinstance(b, int) and 0 <= b <= _LARGEST_SYMBOLIC_POWER:
        return to_dim(sizes.product([a] * b))
    return None


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_FLOAT_NAMES = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}


def _combine(name: str, a: Any, b: Any) -> Any:
    kinds = {type(a), type(b)}
    if any(isinstance(operand, np.integer) for operand in (a, b)) and name in _COMPARISONS:
        return _combine(name, *(int(v) if isinstance(v, np.integer) else v for v in (a, b)))
    if kinds <= {int, bool, Dim}:
        if (result := _combine_ints(name, to_size(a), to_size(b))) is not None:
            return result
        if name == "pow":
            return plain(a) ** plain(b)
    if kinds <= {int, bool, float, Dim, TracedFloat}:
        if name in _COMPARISONS:
            return _decide_floats(getattr(operator, name), a, b)
        if name in _FLOAT_NAMES:
            return apply_float(_FLOAT_NAMES[name], a, b)
    if any(hasattr(kind, "__array_namespace__") for kind in kinds):
        other_is_numpy = isinstance(a, np.ndarray | np.generic) or isinstance(b, np.ndarray | np.generic)
        return getattr(np, _UFUNCS[name])(a, b) if other_is_numpy else NotImplemented
    if name in ("eq", "ne") and not all(issubclass(kind, numbers.Number) for kind in kinds):
        return NotImplemented
    return (divmod if name == "divmod" else getattr(operator, f"__{name}__"))(plain(a), plain(b))


_UFUNCS = _FLOAT_NAMES | {
    "floordiv": "floor_divide",
    "mod": "remainder",
    "divmod": "divmod",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def _bind_operators(name: str) -> None:
    setattr(TracedNumber, f"__{name}__", lambda self, other: _combine(name, self, other))
    if name not in _COMPARISONS:
        setattr(TracedNumber, f"__r{name}__", lambda self, other: _combine(name, other, self))


for _name in _UFUNCS:
    _bind_operators(_name)
numbers.Integral.register(Dim)
numbers.Real.register(TracedFloat)


def smaller(a: Any, b: Any) -> Any:
    """Return the smaller of two sizes without asking which it is."""
    return to_dim(sizes.minimum(to_size(a), to_size(b)))


def larger(a: Any, b: Any) -> Any:
    """Return the larger of two sizes without asking which it is."""
    return to_dim(sizes.maximum(to_size(a), to_size(b)))


def require_equal(a: Any, b: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """State the precondition `a == b` on two sizes."""
    shape_env.assume(Condition(to_size(a) - to_size(b), "=="), kind, message)


def require_at_least(a: Any, b: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """State the precondition `a >= b` on two sizes."""
    shape_env.assume(Condition(to_size(a) - to_size(b), ">="), kind, message)
