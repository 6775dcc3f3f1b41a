"""Python's operators on traced numbers. Importing this module binds them to the classes."""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import INT64, PRIMITIVES, Node
from ...graph.shape_env import Condition
from ...graph.sizes import Size, to_size
from . import python_arithmetic
from .base import TracedNumber, evaluate, plain
from .computed import TracedBool, TracedComplex, number_from
from .dims import Dim, to_dim
from .floats import FLOAT_OPERATIONS, FORMULAS, TracedFloat, decide_floats, float_node
from .python_arithmetic import GREATEST, LEAST
from .python_ints import int_node

_LARGEST_SYMBOLIC_POWER = 8
_DEEPEST_FLOAT_EXPRESSION = 100
_USUAL_INT = 2**31
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_FLOAT_NAMES = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
_OPERATOR_NAMES = {ufunc: name for name, ufunc in _FLOAT_NAMES.items()}
_NUMBERS = {bool, int, float, complex, Dim, TracedFloat, TracedBool, TracedComplex}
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


def apply_float(op: str, *operands: Any) -> Any:
    """Apply one of FLOAT_OPERATIONS, keeping the result symbolic."""
    if any(isinstance(x, TracedNumber) and x.is_computed() for x in operands):
        first, *rest = map(float_node, operands)
        if op in FORMULAS:
            return number_from(FORMULAS[op](first, *rest))
        if rest:
            return number_from(python_arithmetic.apply(_OPERATOR_NAMES[op], first, *rest))
        is_exact = op in ("negative", "absolute")
        return number_from(PRIMITIVES[op](first) if is_exact else python_arithmetic.apply_function(op, first))
    result = TracedFloat(op, operands)
    if result.evaluate() is None:
        return result
    if isinstance(result.evaluate(), complex) or result._depth > _DEEPEST_FLOAT_EXPRESSION:
        return FLOAT_OPERATIONS[op](*map(plain, operands))
    if op not in ("add", "subtract", "multiply", "negative", "absolute", *FORMULAS):
        decide_floats(type, result)  # where Python would raise or turn complex, trace again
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
    """Combine two Python numbers, at least one of which is known only when the graph runs."""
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


def _combine(name: str, a: Any, b: Any) -> Any:
    kinds = {type(a), type(b)}
    if any(isinstance(operand, np.integer) for operand in (a, b)) and name in _COMPARISONS:
        return _combine(name, *(int(v) if isinstance(v, np.integer) else v for v in (a, b)))
    if kinds <= {int, bool, Dim} and (result := _combine_ints(name, to_size(a), to_size(b))) is not None:
        return result
    if kinds <= _NUMBERS and any(evaluate(x, None) is None for x in (a, b)):
        is_formula = name in _FLOAT_NAMES and kinds <= {int, bool, float, Dim, TracedFloat}
        if not is_formula or (name == "pow" and kinds <= {int, bool, Dim}):
            return _when_run(name, a, b)
    if name == "pow" and kinds <= {int, bool, Dim}:
        return plain(a) ** plain(b)
    if kinds <= {int, bool, float, Dim, TracedFloat}:
        if name in _COMPARISONS:
            return decide_floats(getattr(operator, name), a, b)
        if name in _FLOAT_NAMES:
            return apply_float(_FLOAT_NAMES[name], a, b)
    if any(hasattr(kind, "__array_namespace__") for kind in kinds):
        other_is_numpy = isinstance(a, np.ndarray | np.generic) or isinstance(b, np.ndarray | np.generic)
        return getattr(np, _UFUNCS[name])(a, b) if other_is_numpy else NotImplemented
    if name in ("eq", "ne") and not all(issubclass(kind, numbers.Number) for kind in kinds):
        return NotImplemented
    return (divmod if name == "divmod" else getattr(operator, f"__{name}__"))(plain(a), plain(b))


def _bind_operators(name: str) -> None:
    setattr(TracedNumber, f"__{name}__", lambda self, other: _combine(name, self, other))
    if name not in _COMPARISONS:
        setattr(TracedNumber, f"__r{name}__", lambda self, other: _combine(name, other, self))


for _name in _UFUNCS:
    _bind_operators(_name)
TracedFloat.__neg__ = lambda self: apply_float("negative", self)
TracedFloat.__abs__ = lambda self: apply_float("absolute", self)
