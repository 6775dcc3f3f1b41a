"""What the rewriter knows of a branch or a loop, for the hook that runs it."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Iterable
from typing import Any

from .scopes import own_nodes

_PLACEHOLDER = "<a constant of onnx_array {}>"


@dataclasses.dataclass(frozen=True, eq=False)
class Site:
    dead: tuple[str, ...] = ()
    """The variables that it assigns, and that nothing reads after it or in its next step."""
    live: tuple[str, ...] = ()
    updated: tuple[str, ...] = ()
    """Those that only an augmented assignment assigns, which leaves an array in place."""
    overwritten: tuple[str, ...] = ()
    """Those that each step of a loop assigns before it reads them or leaves."""
    raising: bool | None = None
    """The arm that ends in `raise`, if one does."""
    may_leave: bool = False
    """Whether a loop has a `break` or a `return`."""
    only_returns: bool = False
    """Whether a `return` is the only way out of a loop."""
    has_no_exit: bool = False
    owns_iterator: bool = True
    """Whether no name can hold what a `for` iterates over."""
    cost: int = 1
    has_loops: bool = False


class Constants(dict[str, Any]):
    """Objects that rewritten code holds. Until it is compiled, a string stands for each."""

    def add(self, value: Any) -> str:
        self[placeholder := _PLACEHOLDER.format(len(self))] = value
        return placeholder


def size_of(body: Iterable[ast.AST]) -> dict[str, Any]:
    """Estimate the operations in a loop's body. A write counts for many, as unrolled writes do not fuse."""
    parts = list(own_nodes(body))
    writes = sum(isinstance(x, ast.Subscript) and isinstance(x.ctx, ast.Store) for x in parts)
    others = sum(
        isinstance(x, ast.BinOp | ast.AugAssign | ast.Call | ast.Subscript | ast.Compare) for x in parts
    )
    has_loops = any(isinstance(x, ast.For | ast.While | ast.comprehension) for x in parts)
    return {"cost": others + 16 * writes, "has_loops": has_loops}
