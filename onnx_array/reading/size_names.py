"""Between the names that ONNX has for sizes, and the expressions of `graph.sizes`."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..graph import sizes
from ..graph.sizes import Atom, Expr, Ramp, Size, Symbol
from .value_types import Dimension


class SizeNames:
    """A name stands for the expression that was written as it, and any other for a symbol of its own.

    Names are not parsed, as ONNX gives them no grammar: "batch-size" is no difference.
    """

    def __init__(self, spell: Callable[[Expr], str] = str) -> None:
        self._spell = spell
        self._sizes: dict[str, Expr] = {}
        self._names: dict[Expr, str] = {}

    def size(self, dimension: Dimension) -> Size | None:
        if not isinstance(dimension, str):
            return dimension
        if dimension not in self._sizes:
            self._add(dimension, Symbol(dimension if dimension.isidentifier() else f"({dimension})").expr)
        return self._sizes[dimension]

    def dimension(self, size: Size | None) -> Dimension:
        """Return a number or a name; or None for a size with a symbol that has no name here."""
        if not isinstance(size, Expr):
            return size
        if size not in self._names and all(symbol.expr in self._names for symbol in size.symbols):
            self._add(self._spell(size), size)
        return self._names.get(size)

    def _add(self, name: str, size: Expr) -> None:
        self._sizes.setdefault(name, size)
        self._names[size] = name


def spelled_with_min(size: Expr) -> str:
    """Return text such as "min(n, 512)", which the algebra has as `n - max(n - 512, 0)`."""

    @functools.cache
    def rewritten_atom(atom: Atom) -> Size:
        if not isinstance(atom, Ramp):
            return atom.expr
        limit = -sizes.terms_of(atom.operands[0]).get((), 0)
        operand = rewritten(atom.operands[0] + limit)
        symbol = sizes.as_symbol(operand)
        text = symbol.name[1:-1] if symbol and symbol.name.startswith("(") else operand
        return operand - Symbol(f"min({text}, {limit})").expr

    def rewritten(size: Size) -> Size:
        terms = sizes.terms_of(size).items()
        return sum(factor * sizes.product(map(rewritten_atom, atoms)) for atoms, factor in terms)

    return str(rewritten(size))
