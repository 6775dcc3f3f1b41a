"""Collects the ONNX nodes of one scope."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..errors import Failure, Location, TracingError, located
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import INT64, ArrayType, Node, constant
from ..graph.passes.matching import Context
from ..graph.sizes import Atom, Ramp, Shape, Size, Symbol
from .operations import Operation, Subgraph, ValueType


class Faults(enum.Flag):
    """Why a session of ours needs more workarounds than one on the CPU under onnxruntime 1.32."""

    NONE = 0
    OLD_RELEASE = enum.auto()
    CUDA = enum.auto()


@dataclasses.dataclass(frozen=True)
class Style:
    """The options for writing a model."""

    portable: bool = False
    """Whether it is for any runtime. It then checks its inputs, and has idioms, readable names and types."""
    strict: bool = True
    """Whether to keep the guards that give NumPy's answer for edge values."""
    checks: bool = True
    """Whether the model fails where the function would raise, and on inputs that it was not made for."""
    arrays: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """The user's names for arrays that may have become constants."""
    call_site: Location | None = None
    """The line that asked for the model. It is no part of the function, so the model never mentions it."""
    keeps_opsets: bool = False
    """Whether an inlined model that is newer must be converted down, instead of raising the opset."""
    faults: Faults = Faults.NONE
    """Those of the session that will run it, if it is not portable."""

    @property
    def avoids_old_kernels(self) -> bool:
        return self.portable or Faults.OLD_RELEASE in self.faults


@dataclasses.dataclass
class ModelParts:
    """What all the scopes of a model share."""

    opsets: Mapping[str, int]
    reserved: frozenset[str]
    style: Style
    initializers: dict[Node, str] = dataclasses.field(default_factory=dict)
    types: dict[str, ArrayType] = dataclasses.field(default_factory=dict)
    failures: list[tuple[Failure, ...]] = dataclasses.field(default_factory=list)
    counter: itertools.count[int] = dataclasses.field(default_factory=itertools.count)
    functions: dict[tuple[str, str], onnx.FunctionProto] = dataclasses.field(default_factory=dict)
    outlined: dict[Any, str] = dataclasses.field(default_factory=dict)
    """The name of the function for each decomposition that has one."""
    given_names: dict[str, str] = dataclasses.field(default_factory=dict)
    """What the values of inlined models were called there."""
    loose_types: dict[str, ValueType] = dataclasses.field(default_factory=dict)
    """What those models declare about values whose types onnx cannot infer."""
    kernels: dict[Any, int] = dataclasses.field(default_factory=dict)
    """The code that Fused nodes run, with the number by which they name it."""

    @property
    def opset(self) -> int:
        return self.opsets[""]


class Builder:
    def __init__(self, model: ModelParts, parent: Builder | None = None) -> None:
        self.model = model
        self.operations: list[Operation] = []
        self.names: dict[Node, str] = {}
        self.uses: Counter[Node] = Counter()
        self.context: Context | None = None
        self.current: Node | None = None
        self._shared: ChainMap[Any, str] = parent._shared.new_child() if parent else ChainMap()
        self._symbols: ChainMap[Symbol, tuple[str, int | None]] = (
            parent._symbols.new_child() if parent else ChainMap()
        )

    @property
    def strict(self) -> bool:
        return self.model.style.strict

    def shows_sign_of_zero(self, node: Node) -> bool:
        """Whether `node` must have NumPy's sign where it is zero."""
        return self.strict and (self.context is None or node not in self.context.sign_blind)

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
        operation = Operation(op_type, tuple(inputs), outputs, attributes, name, domain, source)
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

    def typed(self, name: str, type_: ArrayType) -> str:
        self.model.types.setdefault(name, type_)
        return name

    def cast(self, name: str, source: np.dtype, target: np.dtype) -> str:
        return name if source == target else self.op("Cast", name, to=helper.np_dtype_to_tensor_dtype(target))

    def need_opset(self, opset: int, feature: str) -> None:
        if self.model.opset < opset:
            message = f"{feature} needs opset {opset} or newer, but opset {self.model.opset} was asked for"
            raise located(ValueError(message), self.current.source if self.current is not None else None)

    def failing(self, *failures: Failure, text: str = "") -> str:
        """Return the name for a node that fails in these ways. Runtimes quote it in their errors."""
        self.model.failures.append(failures)
        if not text:
            kind, message, location = failures[0].kind, failures[0].message, failures[0].location
            where = f" ({location.brief()})" if location and location != self.model.style.call_site else ""
            text = f"{kind.__name__}: {message}{where}"
        return f"{text} [check {len(self.model.failures) - 1}]"

    def bind(self, node: Node, name: str) -> None:
        """Record the value of `node`, from whose axes symbolic sizes can then be read."""
        self.names[node] = name
        if node.op in (p.parameter, p.nonzero):
            for axis, size in enumerate(node.shape):
                symbol = sizes.as_symbol(size)
                if symbol is not None and (symbol not in self._symbols or node.op is p.nonzero):
                    self._symbols[symbol] = name, axis

    def replace(self, node: Node, name: str) -> None:
        """From now on take the value of `node`, and the sizes that are read from it, from `name`."""
        for symbol in sizes.symbols_of(node.shape):
            carrier, axis = self._symbols.get(symbol, ("", None))
            if carrier == self.names[node]:
                self._symbols[symbol] = name, axis
        self.names[node] = name

    def define(self, symbol: Symbol, name: str) -> None:
        """Record that the scalar `name` is the value of `symbol`."""
        self._symbols[symbol] = name, None

    def knows(self, symbol: Symbol) -> bool:
        return symbol in self._symbols

    def close(self, inputs: list[tuple[str, ArrayType]], outputs: list[tuple[str, ArrayType]]) -> Subgraph:
        """End the scope."""
        return Subgraph.closing(
            self.operations, inputs, outputs, lambda x: self.several("Identity", [x], 1)[0]
        )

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
        if min(sizes.bounds(operand)[0] for operand in atom.operands) >= 0:
            return self.op("Div", dividend, divisor)
        return self.op("Div", self.op("Sub", dividend, self.op("Mod", dividend, divisor)), divisor)

    def _lookup(self, symbol: Symbol) -> tuple[str, int | None]:
        if symbol not in self._symbols:
            message = f"the size {symbol} was used outside the trace, branch or loop that it belongs to"
            raise located(TracingError(message), self.current.source if self.current is not None else None)
        return self._symbols[symbol]

    def shape(self, shape: Shape) -> str:
        """Return a 1-d int64 tensor that holds these sizes."""
        parts: list[str] = []
        for static, group in itertools.groupby(shape, lambda size: isinstance(size, int)):
            run = list(group)
            parts += [self.constant(run)] if static else map(self._size_in_list, run)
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
