"""Polars expressions, evaluated by the methods of traced Series.

They are read in the JSON that Polars writes for them. That format may change, so whatever is not known here
is refused, and so is a result whose dtype is not the one that Polars itself gives.
"""

from __future__ import annotations

import io
import json
import math
import re
import sys
from typing import Any

from .. import functions
from .columns import POLARS, type_of
from .polars_series import PolarsSeries, is_true
from .series import on_samples
from .traced import Rows, refuse

_OPERATORS = dict(
    zip(
        "Plus Minus Multiply TrueDivide FloorDivide Modulus And Or Xor Eq NotEq Lt LtEq Gt GtEq".split(),
        "add sub mul truediv floordiv mod and or xor eq ne lt le gt ge".split(),
        strict=True,
    )
)
_METHODS = "abs ceil cos exp floor is_nan is_not_nan is_not_null is_null log1p sin sqrt tan tanh".split()


def _tag(tree: Any) -> tuple[str, Any]:
    """Return the variant of one of Rust's enums, and its fields."""
    return (tree, None) if isinstance(tree, str) else next(iter(tree.items()))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().replace("week_day", "weekday")


class Evaluation:
    """Of expressions on one frame. `sample` is the real frame of no rows that has its schema."""

    def __init__(self, columns: dict[str, PolarsSeries], sample: Any, rows: Rows) -> None:
        self._columns, self._sample, self._rows = columns, sample, rows

    def of(self, expression: Any) -> list[PolarsSeries]:
        with on_samples():
            names = self._sample.select(expression).columns
        tree = json.loads(expression.meta.serialize(format="json"))
        if not expression.meta.has_multiple_outputs():
            return [self._series(tree).alias(names[0])]
        selectors = list(_selectors(tree))
        sources = self._sample.select(_expression(selectors[0])).columns if len(selectors) == 1 else []
        if len(sources) != len(names):
            refuse("an expression with several selectors")
        return [
            self._series(_replaced(tree, selectors[0], {"Column": x})).alias(name)
            for x, name in zip(sources, names)
        ]

    def _sample_of(self, tree: Any) -> Any:
        with on_samples():
            return self._sample.select(_expression(tree)).to_series()

    def _series(self, tree: Any) -> PolarsSeries:
        kind, fields = _tag(tree)
        if kind == "Column":
            return self._columns[fields]
        if kind in ("Alias", "KeepName", "RenameAlias"):
            return self._series(fields[0] if kind == "Alias" else fields.get("expr", fields))
        evaluate = getattr(self, f"_of_{_snake_case(kind)}", None)
        if evaluate is None:
            refuse(f"the Polars expression {kind}")
        sample = self._sample_of(tree)
        result = evaluate(fields, sample)
        if result._type is not type_of(sample):
            refuse(f"the Polars expression {_expression(tree)}")
        return result

    def _operand(self, tree: Any) -> Any:
        """A literal without a dtype takes that of what it meets, as a Python scalar does."""
        kind, fields = _tag(tree)
        if kind == "Literal" and ("Dyn" in fields or _tag(_tag(fields)[1])[0] in ("String", "Null")):
            return self._constant(tree)
        return self._series(tree)

    def _constant(self, tree: Any) -> Any:
        if _tag(tree)[0] != "Literal":
            refuse("an expression in place of a constant")
        values = self._sample_of(tree).to_list()
        return values[0] if _tag(tree["Literal"])[0] != "Series" else values

    def _of_literal(self, fields: Any, sample: Any) -> PolarsSeries:
        if len(sample) != 1:
            refuse("a real Series in an expression")
        return PolarsSeries._blank("", self._rows)._taken(sample, functions.asarray([0]))

    def _of_cast(self, fields: Any, sample: Any) -> PolarsSeries:
        if fields["options"] != "Strict":
            refuse("a cast that is not strict")
        return self._series(fields["expr"]).cast(sample.dtype)

    def _of_binary_expr(self, fields: Any, sample: Any) -> PolarsSeries:
        if fields["op"] not in _OPERATORS:
            refuse(f"the Polars operator {fields['op']}")
        return self._applied(sample, _OPERATORS[fields["op"]], fields["left"], fields["right"])

    def _applied(self, sample: Any, name: str, *trees: Any) -> PolarsSeries:
        operands = list(map(self._operand, trees))
        series = next((x for x in operands if isinstance(x, PolarsSeries)), None)
        series = self._series(trees[0]) if series is None else series
        return series._apply(sample, name, *map(series._operand, operands))

    def _of_ternary(self, fields: Any, sample: Any) -> PolarsSeries:
        def branch(tree: Any) -> PolarsSeries:
            value = self._operand(tree)
            if isinstance(value, PolarsSeries):
                return value.cast(sample.dtype)
            return self._of_literal(None, sys.modules[POLARS].Series([value]).cast(sample.dtype))

        chosen = branch(fields["truthy"])
        condition = chosen._operand(self._series(fields["predicate"]))
        return chosen._chosen(sample, is_true(condition), chosen._operand(branch(fields["falsy"])))

    def _of_agg(self, fields: Any, sample: Any) -> PolarsSeries:
        name, arguments = _tag(fields)
        if name not in ("Max", "Mean", "Min", "Std", "Sum", "Var") or (
            isinstance(arguments, dict) and arguments.get("propagate_nans")
        ):
            refuse(f"the Polars expression {name}")
        tree, *options = arguments if isinstance(arguments, list) else [arguments.get("input", arguments)]
        series = self._series(tree)
        return series._result(sample, series._reduce(name.lower(), *options))

    def _of_function(self, fields: Any, sample: Any) -> PolarsSeries:
        (name, options), (first, *others) = _tag(fields["function"]), fields["input"]
        if (name, options) == ("Pow", "Generic"):
            return self._applied(sample, "pow", first, *others)
        series, group = self._series(first), name
        if name in ("Boolean", "Pow", "TemporalExpr", "Trigonometry"):
            name, options = _tag(options)
        name = _snake_case(name)
        if group == "TemporalExpr" and not others and options in (None, {"fractional": False}):
            return getattr(series.dt, name)()
        if name in _METHODS or name in ("not", "negate"):
            return ~series if name == "not" else -series if name == "negate" else getattr(series, name)()
        if name == "log":
            base = self._constant(others[0])
            return series.log() if base == math.e else series.log() / math.log(base)
        if name == "fill_null":
            return series.fill_null(self._operand(others[0]))
        if name == "is_between":
            return series.is_between(
                self._operand(others[0]), self._operand(others[1]), options["closed"].lower()
            )
        if name == "clip":
            return series.clip(*[None] * (not options["has_min"]), *map(self._constant, others))
        if name == "is_in" and not options["nulls_equal"]:
            return series.is_in(self._constant(others[0]))
        if name == "replace_strict":
            old, new, *default = map(self._constant, others)
            return series.replace_strict(
                old, new, default=default[0] if default else ..., return_dtype=sample.dtype
            )
        refuse(f"the Polars expression {name}")


def _expression(tree: Any) -> Any:
    return sys.modules[POLARS].Expr.deserialize(io.StringIO(json.dumps(tree)), format="json")


def _selectors(tree: Any) -> Any:
    if isinstance(tree, dict) and "Selector" in tree:
        yield tree
    elif isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _selectors(child)


def _replaced(tree: Any, old: Any, new: Any) -> Any:
    if tree is old or not isinstance(tree, dict | list):
        return new if tree is old else tree
    if isinstance(tree, list):
        return [_replaced(child, old, new) for child in tree]
    return {key: _replaced(child, old, new) for key, child in tree.items()}
