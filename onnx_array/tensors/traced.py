"""Tensors that record what is done to them.

A tensor is a view of a mutable `Buffer` that holds a node. A write replaces that node, and other views of
the buffer replay their steps when they are next read.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.node import Node, evaluate_constant, walk
from . import aliasing
from .numbers import to_dim
from .scope import Buffer, Scope, TraceTooLong, current_scope
from .tensor import MAX_NDIM, Tensor
from .views import Reshape, ViewStep

_MOST_STEPS = 10_000  # each write goes back through them all

_WAY_OUT = {
    "bool(), `if` or `while`": (
        "Only an `if` or a `while` whose source can be read is compiled, and not one in an extension or in "
        "code from exec or standard input. Put the function in a file, or use np.where or ox.cond"
    ),
    "hash()": "It cannot be stored as a key of a dict or in a set; index an array by it instead",
    "use as a Python integer": "Index an array by it, in place of a string or another Python object",
    "conversion to a NumPy array": "Use onnx_array's functions, and ox.asarray(table)[index] to look up",
}


@dataclasses.dataclass(frozen=True, eq=False)
class _LayoutAssumption:
    """A tensor was made a view or a copy of this view of `buffer`, going by the buffer's likely layout."""

    buffer: Buffer
    version: int
    steps: tuple[ViewStep, ...]
    shape: sizes.Shape
    is_settled_by_layout: bool

    def confirm(self) -> None:
        """A write has made the difference show, so leave guards or raise."""
        if not self.is_settled_by_layout:
            aliasing.refuse()
        aliasing.rely_on_layout(self.buffer)
        aliasing.guard_merging_axes(self.buffer, self.steps, self.shape)


@dataclasses.dataclass(frozen=True, eq=False)
class _MaybeShared:
    """A tensor was copied from `source`, which then held `copied`, where NumPy may have made a view."""

    source: JitTensor
    version: int
    copied: Node

    def checked(self, node: Node) -> Node:
        """Return `node`, failing the run if a write has since changed the part that was copied."""
        buffer = self.source._buffer
        if (scope := _scope_using(buffer)) is not None:
            scope.pin(buffer)
        if scope is None or buffer.version == self.version:
            return node
        is_unchanged = aliasing.is_same(self.source._refresh(), self.copied)
        return p.require(node, p.reduce_all(is_unchanged, p.minimum), TracingError, aliasing.UNKNOWN_LAYOUT)


def _scope_using(buffer: Buffer) -> Scope | None:
    """Return the present scope, having borrowed `buffer` for it; or None if the buffer's trace has ended."""
    own, scope = buffer.scope, current_scope()
    if own is None or not own.is_open or scope is None or scope.root is not own.root:
        return None
    if scope is not own:
        scope.borrow(buffer)
    return scope


def _value_of(node: Node, evaluate: Callable[[Node], np.ndarray | None]) -> np.ndarray | None:
    """Evaluate `node`, taking each buffer from around a loop to hold what it held before the loop."""
    scope = current_scope()
    if scope is None or not scope.placeholders:
        return evaluate(node)
    nodes = walk([node], lambda x: [scope.first_values[x]] if x in scope.placeholders else x.inputs)
    borrowed = [x for x in nodes if x in scope.placeholders]
    if not borrowed:
        return evaluate(node)
    if any(sizes.is_computed(s.expr) for x in nodes for s in x.symbols):
        return None
    before: dict[Node, Node] = {}
    for x in nodes:
        is_borrowed = x in scope.placeholders
        before[x] = before[scope.first_values[x]] if is_borrowed else x.rebuild(before[y] for y in x.inputs)
    if (value := evaluate(before[node])) is not None:
        for placeholder in borrowed:
            scope.pin(scope.placeholders[placeholder])
    return value


class OpenShape(tuple[Any, ...]):
    """A shape with a size that is known only when the graph runs.

    The Array API standard writes such a size as None, so libraries first ask `None in x.shape`.
    """

    __slots__ = ()

    def __contains__(self, item: object) -> bool:
        return item is None or super().__contains__(item)


class JitTensor(Tensor):
    """A tensor without data, which records the operations on it while a function is traced."""

    __slots__ = ("_assumptions", "_buffer", "_maybe_shared", "_node", "_read_from", "_steps")

    def __init__(self, node: Node, is_scalar: bool = False, c_order: bool = False) -> None:
        if len(node.shape) > MAX_NDIM:
            raise located(ValueError(f"an array has at most {MAX_NDIM} axes, not {node.ndim}"))
        self._buffer = Buffer(node, current_scope(), None if c_order else node)
        self._steps: tuple[ViewStep, ...] = ()
        self._assumptions: tuple[_LayoutAssumption, ...] = ()
        self._maybe_shared: _MaybeShared | None = None
        self._node = self._read_from = node
        self._is_scalar = is_scalar

    @property
    def dtype(self) -> np.dtype:
        return self._node.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        shape = self._node.shape
        is_open = any(sizes.hint(size) is None for size in shape)
        return (OpenShape if is_open else tuple)(map(to_dim, shape))

    @shape.setter
    def shape(self, shape: Any) -> None:
        view = self.reshape(shape)
        if view._buffer is not self._buffer or (self._buffer.is_input and not self._steps):
            raise located(TracingError("cannot set the shape of this array in place; use reshape"))
        self._steps, self._assumptions = view._steps, view._assumptions
        self._node, self._read_from = view._node, view._read_from

    @property
    def ndim(self) -> int:
        return self._node.ndim

    @property
    def node(self) -> Node:
        self._require_live()
        return self._refresh() if self._maybe_shared is None else self._maybe_shared.checked(self._refresh())

    def _refresh(self) -> Node:
        for assumption in self._assumptions:
            if (scope := _scope_using(assumption.buffer)) is not None:
                scope.pin(assumption.buffer)
            if assumption.buffer.version != assumption.version:
                assumption.confirm()
        if self._read_from is not self._buffer.node:
            self._node = self._read_from = self._buffer.node
            for step in self._steps:
                self._node = step.on_node(self._node)
        return self._node

    def _require_live(self) -> None:
        if self._buffer.spoiled is not None:
            self._buffer.spoiled()
        if _scope_using(self._buffer) is not None:
            return
        if evaluate_constant(self._buffer.node) is None:  # a cached table or the like stays usable
            made = f" (it was made at {self._node.source})" if self._node.source else ""
            raise located(
                TracingError(
                    f"a traced tensor was used after its trace ended{made}. Return it from the traced "
                    "function, branch or loop body instead of keeping it in a global, a list or an attribute"
                )
            )

    def known_value(self) -> np.ndarray | None:
        """Return the data, if it depends on no input."""
        return _value_of(self.node, evaluate_constant)

    def specialised_value(self) -> np.ndarray | None:
        """Return the data, if it depends on no argument. The trace then relies on its captured arrays."""
        value, scope = self.known_value(), current_scope()
        return _value_of(self.node, scope.root.specialise) if value is None and scope is not None else value

    def numpy(self) -> np.ndarray:
        return self._concrete(".numpy()")

    def _concrete(self, use: str) -> np.ndarray:
        value = self.specialised_value()
        if value is None:
            way_out = _WAY_OUT.get(use, "Keep computing with tensors, or return the value")
            raise located(
                TracingError(
                    f"{use} needs the value of a traced {self.dtype}{shape_env.describe(self._node.shape)} "
                    f"tensor, which has none yet. {way_out}. If it comes from an argument that rarely "
                    "changes, name that in static_argnames"
                )
            )
        value = value.view()
        value.flags.writeable = False  # a write would not reach the graph
        return value

    def _view(self, step: ViewStep) -> JitTensor:
        if len(self._steps) >= _MOST_STEPS:
            raise located(TraceTooLong(f"views of views go more than {_MOST_STEPS} deep; copy one of them"))
        if (scope := current_scope()) is not None:
            scope.count_operation()
        view = JitTensor(step.on_node(self.node), c_order=True)
        if self._is_scalar:
            return view
        view._assumptions, view._maybe_shared, is_view = self._assumptions, self._maybe_shared, True
        if isinstance(step, Reshape) and not aliasing.only_splits(self._node.shape, step.shape):
            is_view, is_sure = aliasing.reshape_is_view(
                self._buffer, self._steps, self._node.shape, step.shape
            )
            view._assume_layout(self, is_sure)
        if is_view:
            view._buffer, view._read_from, view._steps = self._buffer, self._read_from, (*self._steps, step)
        return view

    def _view_or_copy(self) -> JitTensor:
        """Return what is right whichever of the two NumPy makes. It fails where they would differ."""
        copy = JitTensor(self.node, c_order=True)
        copy._maybe_shared = _MaybeShared(self, self._buffer.version, copy._node)
        copy._buffer.twins[self._buffer] = aliasing.refuse
        return copy

    def _assume_layout(self, source: JitTensor, is_sure: bool) -> None:
        buffer = source._buffer
        self._assumptions += (
            _LayoutAssumption(buffer, buffer.version, source._steps, source._node.shape, is_sure),
        )

    def _write(self, value: Tensor) -> None:
        self._require_live()
        if not all(step.writable for step in self._steps):
            raise located(ValueError("assignment destination is read-only"))
        if (scope := current_scope()) is None or not scope.may_write(self._buffer):
            raise located(
                TracingError(
                    "this function cannot write into a tensor from outside it; return the new values"
                )
            )
        for assumption in self._assumptions:
            assumption.confirm()
        new, chain = value.node, [self._buffer.node]
        for step in self._steps:
            chain.append(step.on_node(chain[-1]))
        if new is not chain.pop():
            for step, base in zip(reversed(self._steps), reversed(chain)):
                new = step.back(base, new)
            self._buffer.node = new
            self._buffer.version += 1
            for twin, objection in self._buffer.twins.items():
                twin.spoiled = objection

    def __repr__(self) -> str:
        return f"JitTensor(shape={self._node.shape}, dtype={self.dtype})"

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        value = self._concrete("formatting") if spec else evaluate_constant(self._refresh())
        return repr(self) if value is None else format(value, spec)
