"""Eager calls: trace the function for the arguments' types, keep the session, and run it."""

from __future__ import annotations

import contextvars
import dataclasses
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ... import settings
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.graph import Graph
from ...graph.node import Node, parameter
from ...runtime.cache import LruCache
from ...runtime.devices import CPU, Array, moved
from ...tensors import EagerTensor, JitTensor, Tensor
from ...tensors.device import on_device
from ...tensors.eager import tensor_of
from ...tensors.scope import Scope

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
    """Return a cache key for an argument, and collect its tensors' data."""
    if isinstance(value, EagerTensor):
        arrays.append(value._data)
        return value.dtype, value.shape, value._is_scalar, value.device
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
    key = record, settings.current(), _describe([values, list(keywords.items())], arrays)
    if (program := cached(key)) is None:
        program = contextvars.copy_context().run(_trace, record, values, keywords, _device_of(arrays))
    is_as_given = len(given) == len(arrays) and all(map(operator.is_, given, arrays))
    keep(shortcut if shortcut and is_as_given else key, program, program.is_large)
    return program(arrays)


def _device_of(arrays: Sequence[Array]) -> str:
    """Operands on the CPU follow the others."""
    devices = {array.device for array in arrays} - {CPU}
    if len(devices) > 1:
        raise ValueError(f"the operands are on different devices: {', '.join(sorted(devices))}")
    return devices.pop() if devices else CPU


def _trace(record: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], device: str) -> _Program:
    parameters: list[Node] = []
    outputs: list[Node] = []

    def as_parameter(tensor: EagerTensor) -> JitTensor:
        parameters.append(parameter(tensor.dtype, tensor.shape))
        return JitTensor(parameters[-1], tensor._is_scalar)

    known = shape_env.ShapeEnv()
    with shape_env.recording(known), Scope():
        traced_args, keywords = map_tensors(as_parameter, [args, list(kwargs.items())], EagerTensor)
        result = record(*traced_args, **dict(keywords))
        map_tensors(lambda tensor: outputs.append(tensor.node), result)
    if all(node.op is p.constant for node in outputs):
        values = [node.params["value"] for node in outputs]
        return _Program(lambda _: [moved(value.copy(), device) for value in values], result, False)
    graph = Graph.closing(parameters, outputs, known.assumptions.items())
    if device != CPU:
        return _Program(on_device(graph, device), result, is_large=True)
    large = any(
        sizes.is_static(node.shape) and sizes.estimate(node.size) >= LARGE for node in graph.nested_arrays()
    )
    is_one_loop = all(node.op.is_elementwise or node.op in _AROUND_A_LOOP for node in graph.nodes)
    return _Program(compile_eager(graph, large, fuse=large or is_one_loop), result, large)
