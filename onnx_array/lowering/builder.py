"""Collects the ONNX nodes of one scope."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from onnx import helper

from ..errors import Location, TracingError, located
from ..graph import sizes
from ..graph.facts import Failure
from ..graph.graph import Graph
from ..graph.node import INT64, ArrayType, Node, constant
from ..graph.sizes import Atom, Ramp, Shape, Size, Symbol

Emitter = TypeVar("Emitter", bound=Callable[..., Any])
EMITTERS: dict[str, Callable[..., Any]] = {}


def emits(*ops: str) -> Callable[[Emitter], Emitter]:
    """Register `emitter(builder, node, *input names)`, which returns the name or names of the results."""

    def register(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(ops, emitter))
        return emitter

    return register


@dataclasses.dataclass
class Operation:
    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    name: str
    domain: str
    source: Location | None


@dataclasses.dataclass
class Subgraph:
    operations: list[Operation]
    inputs: list[tuple[str, ArrayType]]
    outputs: list[tuple[str, ArrayType]]


@dataclasses.dataclass
class ModelParts:
    """What all the scopes of a model share."""

    opset: int
    has_matmul: bool
    reserved: frozenset[str]
    initializers: dict[Node, str] = dataclasses.field(default_factory=dict)
    types: dict[str, ArrayType] = dataclasses.field(default_factory=dict)
    failures: list[tuple[Failure, ...]] = dataclasses.field(default_factory=list)
    counter: itertools.count[int] = dataclasses.field(default_factory=itertools.count)


class Builder:
    def __init__(self, model: ModelParts, parent: Builder | None = None) -> None:
        self.model = model
        self.operations: list[Operation] = []
        self.names: dict[Node, str] = {}
        self.current: Node | None = None
        self._shared: ChainMap[Any, str] = parent._shared.new_child() if parent else ChainMap()
        self._symbols: ChainMap[Symbol, tuple[str, int | None]] = (
            parent._symbols.new_child() if parent else ChainMap()
        )

    def fresh(self, stem: str) -> str:
        names = (f"{stem}_{number}" for number in self.model.counter)
        return next(name for name in names if name not in self.model.reserved)

    def several(
        self,
        op_type: str,
        inputs: Iterable[str],
        count: int,
        name: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> tuple[str, ...]:
        outputs = tuple(self.fresh(op_type.lower()) for _ in range(count))
        source = self.current.source if self.current is not None else None
        operation = Operation(op_type, tuple(inputs), outputs, attributes, name or outputs[0], domain, source)
        self.operations.append(operation)
        return outputs

    def op(self, op_type: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        key = (op_type, inputs, tuple(attributes.items()))
        if key not in self._shared:
            (self._shared[key],) = self.several(op_type, inputs, 1, name, **attributes)
        return self._shared[key]

    def constant(self, value: Any, dtype: Any = INT64) -> str:
        return self.initializer(constant(value, dtype))

    def initializer(self, node: Node) -> str:
        if node not in self.model.initializers:
            self.model.initializers[node] = self.fresh("const")
        return self.model.initializers[node]

    def cast(self, name: str, source: np.dtype, target: np.dtype) -> str:
        return name if source == target else self.op("Cast", name, to=helper.np_dtype_to_tensor_dtype(target))

    def need_opset(self, opset: int, feature: str) -> None:
        if self.model.opset < opset:
            message = f"{feature} needs opset {opset} or newer, but opset {self.model.opset} was asked for"
            raise located(ValueError(message), self.current.source if self.current is not None else None)

    def failing(self, *failures: Failure) -> str:
        """Return the name for a node that fails in these ways. Runtimes quote it in their errors."""
        self.model.failures.append(failures)
        text = "Fused"
        if len(failures) == 1:
            kind, message, location = dataclasses.astuple(failures[0])
            where = f" ({os.path.basename(location[0])}:{location[1]})" if location else ""
            text = f"{kind.__name__}: {message}{where}"
        return f"{text} [check {len(self.model.failures) - 1}]"

    def checked(self, name: str, failed: str, failure: Failure) -> str:
        """Return `name`, by way of a node that fails if the bool scalar `failed` is true."""
        shapes = self.op("Unsqueeze", self.op("Shape", name), self.constant([0]))
        # ONNX has no assertion, but there is no row 1 to gather.
        row = self.cast(failed, np.dtype(bool), INT64)
        return self.op(
            "Reshape", name, self.op("Gather", shapes, row, name=self.failing(failure)), allowzero=1
        )

    def bind(self, node: Node, name: str) -> None:
        """Record the value of `node`, whose axes then tell the sizes that they carry."""
        self.names[node] = name
        if node.op in ("parameter", "nonzero"):
            for axis, size in enumerate(node.shape):
                symbol = sizes.as_symbol(size)
                if symbol is not None and (symbol not in self._symbols or node.op == "nonzero"):
                    self._symbols[symbol] = name, axis

    def emit(self, graph: Graph, inputs: Sequence[str]) -> list[str]:
        """Emit the nodes of `graph` and return the names of its outputs."""
        defined: dict[Node, list[Symbol]] = {}
        for symbol, node in graph.definitions.items():
            defined.setdefault(node, []).append(symbol)
        for parameter, name in zip(graph.parameters, inputs, strict=True):
            self.bind(parameter, name)
        pending = self._check_on_entry(graph)
        for node in graph.nodes:
            if node.op != "parameter":
                self.current = node
                result = EMITTERS[node.op](self, node, *(self.names[operand] for operand in node.inputs))
                self.bind(node, result)
                if isinstance(result, str):
                    self.model.types.setdefault(result, node.type)
            self._symbols.update((symbol, (self.names[node], None)) for symbol in defined.get(node, ()))
        outputs = [self.names[node] for node in graph.outputs]
        if outputs:
            outputs[0] = self._assuming(outputs[0], pending)
        return outputs

    def _check_on_entry(self, graph: Graph) -> list[Any]:
        """Check the assumptions about inputs before anything trips on them, and return the others."""
        first = next((node for node in graph.nodes if node.op == "parameter"), None)
        if first is None:
            return list(graph.assumptions)
        early = [
            a for a in graph.assumptions if all(s in self._symbols for s in sizes.symbols_of([a[0].size]))
        ]
        self.names[first] = self._assuming(self.names[first], early)
        return [assumption for assumption in graph.assumptions if assumption not in early]

    def _assuming(self, name: str, assumptions: Iterable[Any]) -> str:
        for condition, failure in assumptions:
            left, right = map(self.size, condition.sides())
            failed = self.op("Less" if condition.relation == ">=" else "Equal", left, right)
            name = self.checked(
                name, self.op("Not", failed) if condition.relation == "==" else failed, failure
            )
        return name

    def size(self, size: Size) -> str:
        """Return an int64 scalar that holds `size`."""
        total = None
        for monomial, factor in sizes.terms_of(size).items():
            subtracts = total is not None and factor < 0
            factors = [self._atom(atom) for atom in monomial]
            if (scale := -factor if subtracts else factor) != 1 or not factors:
                factors.append(self.constant(scale))
            term = functools.reduce(functools.partial(self.op, "Mul"), factors)
            total = term if total is None else self.op("Sub" if subtracts else "Add", total, term)
        return total or self.constant(0)

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Symbol):
            name, axis = self._lookup(atom)
            return name if axis is None else self.op("Gather", self.op("Shape", name), self.constant(axis))
        if isinstance(atom, Ramp):
            return self.op("Max", self.size(atom.operands[0]), self.constant(0))
        dividend, divisor = map(self.size, atom.operands)
        return self.op("Div", self.op("Sub", dividend, self.op("Mod", dividend, divisor)), divisor)

    def _lookup(self, symbol: Symbol) -> tuple[str, int | None]:
        if symbol not in self._symbols:
            message = f"the size {symbol} was used outside the trace, branch or loop that it belongs to"
            raise located(TracingError(message), self.current.source if self.current is not None else None)
        return self._symbols[symbol]

    def shape(self, shape: Shape) -> str:
        """Return a 1-d int64 tensor that holds these sizes."""
        parts = []
        for static, run in itertools.groupby(shape, lambda size: isinstance(size, int)):
            parts += [self.constant(list(run))] if static else map(self._size_in_list, run)
        return (
            self.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0] if parts else self.constant([])
        )

    def _size_in_list(self, size: Size) -> str:
        symbol = sizes.as_symbol(size)
        name, axis = self._lookup(symbol) if symbol else ("", None)
        if axis is None:
            return self.op("Unsqueeze", self.size(size), self.constant([0]))
        return self.op("Shape", name, start=axis, end=axis + 1)

    def reshape(self, name: str, shape: Shape) -> str:
        if sum(not isinstance(size, int) for size in shape) == 1 and 0 not in shape:
            return self.op("Reshape", name, self.constant([s if isinstance(s, int) else -1 for s in shape]))
        return self.op("Reshape", name, self.shape(shape), allowzero=1)
