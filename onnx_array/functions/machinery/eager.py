"""Eager calls: trace the function for the arguments' types, keep the session, and run it."""

from __future__ import annotations

import contextvars
import dataclasses
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import settings
from ...errors import TracingError
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.graph import Graph
from ...graph.node import Node, parameter
from ...graph.sizes import Shape, Symbol
from ...runtime.cache import LruCache
from ...runtime.devices import CPU, Array, moved
from ...tensors import EagerTensor, JitTensor, Tensor
from ...tensors.device import on_device
from ...tensors.eager import tensor_of
from ...tensors.scope import Scope
from . import any_shape

Runner = Callable[[Sequence[Any]], list[Any]]

LARGE = 1 << 15
"""From this many elements on, compiling a fused, threaded loop pays."""

# A session for large arrays may hold large tables, so fewer of those are kept.
_CAPACITY = {False: 1024, True: 32}
_AROUND_A_LOOP = (p.parameter, p.constant, p.reshape, p.reduce, p.arg_reduce)
_PLAIN = frozenset([int, bool, str, type(None)])
_caches: dict[bool, LruCache[Any]] = {False: LruCache(), True: LruCache()}


def map_tensors(convert: Callable[[Any], Any], value: Any, kinds: Any = (Tensor, Node)) -> Any:
    """Apply `convert` to the tensors in nested tuples and lists."""
    if isinstance(value, kinds):
        return convert(value)
    if not isinstance(value, tuple | list):
        return value
    items = [map_tensors(convert, item, kinds) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def cached(key: Hashable) -> Any:
    return _caches[False].get(key) or _caches[True].get(key)


def keep(key: Hashable, value: Any, large: bool) -> None:
    _caches[large].put(key, value, _CAPACITY[large])


def compile_eager(graph: Graph, large: bool, fuse: bool) -> Runner:
    from ...runtime.executable import build_executable  # onnx takes long to import

    chosen = settings.current()
    # Only a fused loop can read the sign of a NaN.
    fuse = fuse or any(node.op in (p.signbit, p.copysign) for node in graph.nodes)
    # No arena: each of the many sessions would hold on to the most memory that it ever needed.
    return build_executable(
        graph, fuse=fuse and chosen.fusion, threads=chosen.threads if large else 1, arena=False
    ).run


@dataclasses.dataclass
class _Program:
    run: Runner
    result: Any
    """What the function returned, with a JitTensor for each output."""
    is_large: bool

    def __call__(self, arrays: Sequence[np.ndarray]) -> Any:
        if type(self.result) is JitTensor:
            return tensor_of(self.run(arrays)[0], self.result._is_scalar)
        results = iter(self.run(arrays))
        return map_tensors(lambda traced: tensor_of(next(results), traced._is_scalar), self.result)


def _describe(value: Any, arrays: list[Any]) -> Any:
    """Return a cache key for an argument, but for its tensors' shapes, and collect their data."""
    if isinstance(value, EagerTensor):
        arrays.append(value._data)
        return EagerTensor, value.dtype, value._is_scalar, value.device
    if isinstance(value, tuple | list):
        return type(value), *[_describe(item, arrays) for item in value]
    if isinstance(value, slice):
        return slice, *[
            None if end is None else end.__index__() for end in (value.start, value.stop, value.step)
        ]
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | complex):
        return repr(value), type(value)
    return (value, type(value)) if isinstance(value, Hashable) else object()


def _shortcut(values: Iterable[Any], key: list[Any], arrays: list[np.ndarray]) -> Hashable:
    """Return a cache key for arguments that are only tensors and plain scalars, and else None."""
    for value in values:
        kind = type(value)
        if kind is EagerTensor:
            arrays.append(array := value._array)
            key += array.dtype, array.shape, value._is_scalar
        elif kind in _PLAIN or kind is float:
            key += kind.__name__, value.hex() if kind is float else value
        else:
            return None
    return tuple(key)


def run_eagerly(
    record: Callable[..., Any], convert: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run `record` on the arguments as `convert` turns them. A repeat of a simple call skips converting."""
    given: list[np.ndarray] = []
    shortcut = _shortcut((*args, *kwargs.values()), [record, settings.current(), tuple(kwargs)], given)
    if (program := cached(shortcut)) is not None:
        return program(given)
    values, keywords = convert(args, kwargs)
    arrays: list[np.ndarray] = []
    kind = record, settings.current(), _describe([values, list(keywords.items())], arrays)
    key = kind, *(array.shape for array in arrays)
    if (program := cached(key)) is None:
        program = contextvars.copy_context().run(_program_for, _Call(record, values, keywords), kind, arrays)
    is_as_given = len(given) == len(arrays) and all(map(operator.is_, given, arrays))
    keep(shortcut if shortcut and is_as_given else key, program, program.is_large)
    return program(arrays)


def _device_of(arrays: Sequence[Array]) -> str:
    """Operands on the CPU follow the others."""
    devices = {array.device for array in arrays} - {CPU}
    if len(devices) > 1:
        raise ValueError(f"the operands are on different devices: {', '.join(sorted(devices))}")
    return devices.pop() if devices else CPU


class _Call(NamedTuple):
    record: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]

    def trace(self, shapes: Iterable[Shape]) -> tuple[Graph, Any, shape_env.ShapeEnv]:
        """Record the call for tensors of these shapes. Return the graph, the result, and what it asked."""
        parameters: list[Node] = []
        outputs: list[Node] = []
        pending, known = iter(shapes), shape_env.ShapeEnv()

        def as_parameter(tensor: EagerTensor) -> JitTensor:
            parameters.append(parameter(tensor.dtype, next(pending)))
            return JitTensor(parameters[-1], tensor._is_scalar)

        with shape_env.recording(known), Scope():
            args, keywords = map_tensors(as_parameter, [self.args, list(self.kwargs.items())], EagerTensor)
            result = self.record(*args, **dict(keywords))
            map_tensors(lambda tensor: outputs.append(tensor.node), result)
        return Graph.closing(parameters, outputs, known.assumptions.items()), result, known


def _program_for(call: _Call, kind: Hashable, arrays: Sequence[Array]) -> _Program:
    """`kind` describes the call, but for its shapes."""
    device, shapes = _device_of(arrays), [array.shape for array in arrays]
    is_large = any(math.prod(shape) >= LARGE for shape in shapes)
    pattern, lengths = any_shape.pattern_of(shapes, is_large)
    shared = cached(key := (kind, pattern, is_large))
    if shared is not None and shared.guards.hold_for(lengths):
        return shared.program

    graph, result, _ = call.trace(shapes)
    if all(node.op is p.constant for node in graph.outputs):
        values = [node.params["value"] for node in graph.outputs]
        return _Program(lambda _: [moved(value.copy(), device) for value in values], result, False)
    if device != CPU:
        return _Program(on_device(graph, device), result, is_large=True)
    if shared is None and lengths and any_shape.is_reduction(graph):
        shared = _shared_program(call, *any_shape.symbolic_shapes(pattern, len(lengths), is_large))
        if shared is not None:
            keep(key, shared, large=False)
            if shared.guards.hold_for(lengths):
                return shared.program
    large = any(
        sizes.is_static(node.shape) and sizes.estimate(node.size) >= LARGE for node in graph.nested_arrays()
    )
    is_one_loop = all(node.op.is_elementwise or node.op in _AROUND_A_LOOP for node in graph.nodes)
    return _Program(compile_eager(graph, large, fuse=large or is_one_loop), result, large)


class _Shared(NamedTuple):
    program: _Program
    guards: any_shape.Guards


def _shared_program(call: _Call, shapes: list[Shape], symbols: list[Symbol]) -> _Shared | None:
    """Return None if the call makes sense only for its own shapes."""
    try:
        graph, result, known = call.trace(shapes)
    except (ValueError, TypeError, IndexError, NotImplementedError, TracingError):
        return None
    parts = result if isinstance(result, tuple | list) else [result]
    if not (any_shape.is_reduction(graph) and all(type(part) is JitTensor for part in parts)):
        return None
    run = compile_eager(dataclasses.replace(graph, assumptions=()), large=True, fuse=True)
    # The cache's entries for single shapes all refer to this program, so they do not count as large.
    return _Shared(_Program(run, result, is_large=False), any_shape.Guards(symbols, known))
