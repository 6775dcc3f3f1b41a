"""Python numbers that stay symbolic while tracing: `Dim` for ints and `TracedFloat` for floats.

Both behave as the number that they stand for. Whatever needs the actual value gets it, and leaves a guard.
A number that the call being traced does not tell, such as a loop's counter, is computed when the graph runs;
that may also be a `TracedBool` or a `TracedComplex`.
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
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import FLOAT64, INT64, PRIMITIVES, Node
from ..graph.shape_env import Condition
from ..graph.sizes import Expr, Size, SizeLike, to_size
from . import python_arithmetic
from .python_arithmetic import GREATEST, LEAST
from .python_ints import int_node

_LARGEST_SYMBOLIC_POWER = 8
_DEEPEST_FLOAT_EXPRESSION = 100
_USUAL_INT = 2**31


def to_dim(size: Size) -> Any:
    """Return the user's form of a size: an int or a Dim."""
    return Dim(size) if isinstance(size, Expr) else size


def dim_from(count: Node) -> Any:
    """Return the int64 scalar `count`, which is at least 0, as a size that is known when the graph runs."""
    return to_dim(p.size_from(count))


def number_from(scalar: Node, low: float = LEAST, high: float = GREATEST) -> Any:
    """Return the Python number that a scalar node computes. If it is an int, it lies between these bounds."""
    if scalar.scalar is not None:
        return scalar.scalar.item()
    kind = scalar.dtype.kind
    if kind in "iu":
        limits = np.iinfo(scalar.dtype if scalar.dtype != np.uint64 else INT64)
        return to_dim(p.size_from(p.cast(scalar, INT64), max(low, limits.min), min(high, limits.max)))
    if kind == "f":
        return TracedFloat("argument", (p.cast(scalar, FLOAT64),))
    return TracedBool(scalar) if kind == "b" else TracedComplex(p.cast(scalar, np.complex128))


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

    def as_node(self) -> Node:
        """Return the scalar that computes this number, as a bool, int64, float64 or complex128."""
        raise NotImplementedError

    def is_computed(self) -> bool:
        """Whether it depends on values or on a loop's counter, and not only on a call's sizes and numbers."""
        return True

    def conjugate(self) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag"):
            return self if name == "real" else self.__class__() if type(self) is TracedFloat else 0
        is_method = not name.startswith("_") and callable(getattr(np.ndarray, name, None))
        if is_method and self.is_computed():  # a counter or a loop's state may be used as a NumPy scalar
            return getattr(np.reshape(self, ())[()], name)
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

    def as_node(self) -> Node:
        return int_node(self.expr, INT64)

    def is_computed(self) -> bool:
        return sizes.is_computed(self.expr)

    def __hash__(self) -> int:
        return hash(self.specialise())

    def __repr__(self) -> str:
        return repr(self.expr if self.evaluate() is None or not shape_env.current() else self.specialise())

    def __format__(self, spec: str) -> str:
        return format(self.specialise(), spec) if spec else repr(self)

    def __neg__(self) -> Any:
        return _combine("sub", 0, self)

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

    def as_node(self) -> Node:
        if self.op == "argument":
            return self.operands[0]
        return PRIMITIVES[self.op](*map(_float_node, self.operands))

    def is_computed(self) -> bool:
        return self.op == "argument" and self._hint is None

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


class _Computed(TracedNumber):
    """A Python number that the scalar `node` computes."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def as_node(self) -> Node:
        return self._node

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> None:
        return None

    def specialise(self) -> Any:
        raise _unknown_number()

    def __repr__(self) -> str:
        return f"<traced {self.__class__.__name__}>"


class TracedBool(_Computed):
    """The answer to a comparison. `condition` is that comparison, if it is one of sizes."""

    __slots__ = ("_condition",)

    def __init__(self, node: Node, condition: Condition | None = None) -> None:
        self._node, self._condition = node, condition

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return bool

    def specialise(self) -> bool:
        return super().specialise() if self._condition is None else shape_env.decide(self._condition)

    __bool__ = __index__ = specialise

    def __pos__(self) -> Any:
        return number_from(p.cast(self._node, INT64), 0, 1)

    __abs__ = __pos__

    def __neg__(self) -> Any:
        return -(+self)

    def __invert__(self) -> Any:
        return ~(+self)


class TracedComplex(_Computed):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return complex

    @property
    def real(self) -> Any:
        return number_from(p.real(self._node))

    @property
    def imag(self) -> Any:
        return number_from(p.imag(self._node))

    def conjugate(self) -> Any:
        return number_from(p.complex_(p.real(self._node), -p.imag(self._node)))

    def __neg__(self) -> Any:
        return number_from(-self._node)

    def __abs__(self) -> Any:
        return number_from(abs(self._node))


def _unknown_number() -> TracingError:
    return located(
        TracingError(
            "this number is known only when the graph runs. "
            "Choose with ox.where or ox.cond, and loop with ox.while_loop or ox.fori_loop"
        )
    )


def _float_node(number: Any) -> Node:
    if type(number) is Dim:
        return p.cast(int_node(number.expr, FLOAT64), FLOAT64)
    return (
        p.cast(number.as_node(), FLOAT64) if isinstance(number, TracedNumber) else p.constant(float(number))
    )


def _node_of(number: Any) -> Node:
    if isinstance(number, TracedNumber):
        return number.as_node()
    return p.constant(number, INT64 if type(number) is int else None)


def _magnitude(size: Size) -> float:
    """Return a bound on `abs(size)` and on each step towards it, if no axis has more than 2**31 elements."""

    def of_atom(atom: sizes.Atom) -> float:
        own = max(map(abs, atom.bounds))
        if not isinstance(atom, sizes.Symbol):
            return min(own, _magnitude(atom.operands[0]))
        if atom.limit is not None:
            return min(own, _magnitude(atom.limit))
        if atom.bounds[0] == -math.inf:  # an argument
            margins = (_USUAL_INT - atom.expr, _USUAL_INT + atom.expr)
            return _USUAL_INT if all(shape_env.decide(Condition(x, ">=")) for x in margins) else own
        return _USUAL_INT if own == math.inf else own

    return sum(abs(factor) * math.prod(map(of_atom, atoms)) for atoms, factor in sizes.terms_of(size).items())


def _is_small(size: Size) -> bool:
    """Whether int64 arithmetic surely gives the value of `size`. A call's own sizes are checked by guards."""
    return not sizes.is_computed(size) or _magnitude(size) <= GREATEST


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
        raise _unknown_number()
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
    if any(isinstance(x, TracedNumber) and x.is_computed() for x in operands):
        first, *rest = map(_float_node, operands)
        if rest:
            return number_from(python_arithmetic.apply(_OPERATOR_NAMES[op], first, *rest))
        is_exact = op in ("negative", "absolute")
        return number_from(PRIMITIVES[op](first) if is_exact else python_arithmetic.apply_function(op, first))
    result = TracedFloat(op, operands)
    if result.evaluate() is None:
        return result
    if isinstance(result.evaluate(), complex) or result._depth > _DEEPEST_FLOAT_EXPRESSION:
        return FLOAT_OPERATIONS[op](*map(plain, operands))
    if op not in ("add", "subtract", "multiply", "negative", "absolute"):
        _decide_floats(type, result)  # where Python would raise or turn complex, trace again
    return result


def _compare_ints(name: str, a: Size, b: Size) -> Any:
    difference = a - b
    if name in ("eq", "ne"):
        condition = Condition(difference, "==" if name == "eq" else "!=")
    else:
        margin = {"ge": difference, "gt": difference - 1, "le": -difference, "lt": -difference - 1}[name]
        condition = Condition(margin, ">=")
    if sizes.hint(difference) is not None or shape_env.verdict(condition) is not None:
        return shape_env.decide(condition)
    if any(isinstance(x, int) and not LEAST <= x <= GREATEST for x in (a, b)):
        return getattr(operator, name)(*(x if isinstance(x, int) else 0 for x in (a, b)))
    return TracedBool(python_arithmetic.apply(name, int_node(a, INT64), int_node(b, INT64)), condition)


def _combine_ints(name: str, a: Size, b: Size) -> Any:
    """Return the symbolic result of an integer operation, or None if it has none."""
    if name in _COMPARISONS:
        return _compare_ints(name, a, b)
    if name in ("floordiv", "mod"):
        shape_env.assume(Condition(b, "!="), ZeroDivisionError, "integer division or modulo by zero")
    if name in ("add", "sub", "mul", "floordiv", "mod"):
        result = getattr(operator, name)(a, b)
    elif name == "pow" and isinstance(b, int) and 0 <= b <= _LARGEST_SYMBOLIC_POWER:
        result = sizes.product([a] * b)
    else:
        return None
    if _is_small(result):
        return to_dim(result)
    computed = python_arithmetic.apply(name, int_node(a, INT64), int_node(b, INT64))
    return number_from(computed, *sizes.bounds(result))


def _when_run(name: str, a: Any, b: Any) -> Any:
    """Combine two Python numbers, of which the call being traced does not tell at least one."""
    if name == "divmod":
        return _combine("floordiv", a, b), _combine("mod", a, b)
    is_negative_power = name == "pow" and type(b) in (int, Dim) and sizes.bounds(to_size(b))[1] < 0
    if is_negative_power and type(a) in (int, Dim):
        return apply_float("power", a, b)
    if not {type(a), type(b)} <= {bool, int, Dim, TracedBool}:
        a, b = (float(x) if type(x) is int else x for x in (a, b))
    result = python_arithmetic.apply(name, _node_of(a), _node_of(b))
    masks = [x for x in (a, b) if name == "and" and type(x) is int and x >= 0]
    return number_from(result, 0, min(masks)) if masks else number_from(result)


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_FLOAT_NAMES = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
_OPERATOR_NAMES = {ufunc: name for name, ufunc in _FLOAT_NAMES.items()}
_NUMBERS = {bool, int, float, complex, Dim, TracedFloat, TracedBool, TracedComplex}


def _combine(name: str, a: Any, b: Any) -> Any:
    kinds = {type(a), type(b)}
    if any(isinstance(operand, np.integer) for operand in (a, b)) and name in _COMPARISONS:
        return _combine(name, *(int(v) if isinstance(v, np.integer) else v for v in (a, b)))
    if kinds <= {int, bool, Dim} and (result := _combine_ints(name, to_size(a), to_size(b))) is not None:
        return result
    if kinds <= _NUMBERS and any(_evaluate(x, None) is None for x in (a, b)):
        is_formula = name in _FLOAT_NAMES and kinds <= {int, bool, float, Dim, TracedFloat}
        if not is_formula or (name == "pow" and kinds <= {int, bool, Dim}):
            return _when_run(name, a, b)
    if name == "pow" and kinds <= {int, bool, Dim}:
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
numbers.Integral.register(TracedBool)
numbers.Real.register(TracedFloat)
numbers.Complex.register(TracedComplex)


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
