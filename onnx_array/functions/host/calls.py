"""Recording host calls. Each takes a token and gives the next, which keeps them in order and alive."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol

import numpy as np

from ...errors import TracingError, located, user_location
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import INT64, ArrayType, Node
from ...graph.sizes import Size
from ...locks import cached_property
from ...tensors import JitTensor, Tensor
from ...tensors.numbers import TracedNumber, number_from
from ...tensors.promotion import to_node
from ...tensors.scope import current_scope
from ...tensors.views import Transpose
from .examples import evaluated
from .journal import Outcome, TypesChanged, current_journal
from .nesting import leaves_of, mapped
from .sites import Live, Observations, Site, Slot, is_constant, is_data

_OPERATORS = {
    "Resize": "resize imresize zoom rescale",
    "NonMaxSuppression": "nms nmsboxes batched_nms non_max_suppression",
    "GridSample": "remap warpaffine warpperspective map_coordinates affine_transform grid_sample",
    "Conv": "filter2d sepfilter2d gaussianblur conv1d conv2d",
    "MaxPool": "dilate maximum_filter max_pool2d",
    "RoiAlign": "roi_align",
}
"""ONNX's operators, with the usual names of the functions whose job they do."""


class HostCallWarning(UserWarning):
    """A jitted function calls code that cannot be traced, which then runs outside the compiled graph."""


def refusal_for_a_model(name: str) -> TracingError:
    last = name.rpartition(".")[2].lower()
    found = [operator for operator, names in _OPERATORS.items() if last in names.split()]
    way_out = (
        f"ox.op.{found[0]} does that job in a model" if found else "Call it outside the exported function"
    )
    return located(TracingError(f"{name} runs on the host, so a model cannot hold it. {way_out}"))


def _no_portable_form(name: str, *operands: Node) -> NoReturn:
    raise refusal_for_a_model(name)


def _is_fortran(x: JitTensor) -> bool:
    return x.ndim > 1 and x._steps[-1:] == (Transpose(tuple(reversed(range(x.ndim)))),)


class TracerAccess(Protocol):
    """What recording a host call needs of the trace."""

    def first_token(self) -> JitTensor: ...
    def after_checks(self, node: Node) -> Node: ...
    def require_reached(self, what: str) -> None: ...
    def value_of(self, parameter: Node) -> np.ndarray | None: ...
    def suspended(self) -> AbstractContextManager[None]: ...


@dataclasses.dataclass(frozen=True)
class Policy:
    """How the traces of one jitted function treat host calls."""

    is_allowed: bool = True
    observed: Observations = dataclasses.field(default_factory=Observations)


class HostCalls:
    """Those of one trace. Without a `policy` it is for a model, which can have none."""

    def __init__(self, tracer: TracerAccess, policy: Policy | None) -> None:
        self._tracer, self._policy = tracer, policy
        self._observed = policy.observed if policy else Observations()
        self.sites: list[Site] = []
        self.raised: Site | None = None
        """A site that raised while it was traced, which another call's values may not make it do."""
        self._seen: dict[Hashable, Outcome] = {}

    @cached_property
    def token(self) -> JitTensor:
        token = self._tracer.first_token()
        self._first_token = token._buffer.node
        return token

    def call(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Record `function(*args, **kwargs)`, and return its result with tensors for its arrays."""
        if self._policy is not None and not self._policy.is_allowed:
            raise located(TracingError(f"{name} would run on the host, which host_calls=False forbids"))
        site, operands = self._site(name, function, args, kwargs)
        nodes = list(map(to_node, operands))
        return self._record(site, operands, self._example(site, nodes))

    def effect(
        self, name: str, function: Callable[..., None], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        """Record a call that returns nothing and writes into nothing, and so need not be tried first."""
        site, operands = self._site(name, function, args, kwargs)
        self._record(site, operands, Outcome(None, {}, [], 0))

    def _site(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Site, list[Any]]:
        if self._policy is None:
            raise refusal_for_a_model(name)
        operands: list[Any] = []
        slots: dict[int, Slot] = {}

        def slot(leaf: Any) -> Any:
            if type(leaf) is not JitTensor and not issubclass(type(leaf), TracedNumber):
                return leaf.numpy() if isinstance(leaf, Tensor) else leaf
            if id(leaf) not in slots:
                is_array = type(leaf) is JitTensor and not leaf._is_scalar
                kind = np.ndarray if is_array else np.generic if type(leaf) is JitTensor else object
                slots[id(leaf)] = Slot(len(operands), kind, is_array and _is_fortran(leaf))
                operands.append(leaf)
            return slots[id(leaf)]

        arguments = mapped(slot, (function, tuple(args), kwargs))
        return Site(name, user_location(), arguments, self._observed), operands

    def _example(self, site: Site, nodes: Sequence[Node]) -> Outcome:
        """Make the call for real, unless the same line has just shown what it gives for such operands."""
        key = site.key, *(node.type for node in nodes), *map(_brief, leaves_of(site.arguments))
        if key in self._seen and site.key not in self._observed.unstable:
            return self._seen[key]
        scope, assumed = current_scope(), list(shape_env.active().assumptions.items())
        assert scope is not None
        self._tracer.require_reached(f"calls {site.name}")
        token = current_journal().token(is_guessing=scope.depth > 0)
        roots = [self.token.node if scope.depth else self._tracer.after_checks(self.token.node), *nodes]

        def value_of(parameter: Node) -> np.ndarray | None:
            return token if parameter is self._first_token else self._tracer.value_of(parameter)

        try:
            with self._tracer.suspended():
                _, *values = evaluated(roots, scope.first_values, value_of, assumed)
                self._seen[key] = site.outcome(token, values)
        except TypesChanged:
            raise
        except Exception as error:
            self.raised = site
            if scope.depth and not isinstance(error, TracingError):
                message = (
                    f"{site.name} was called to learn its result's types, although this branch or loop may "
                    f"not run, and it raised {error!r}"
                )
                raise located(TracingError(message)) from error
            raise
        return self._seen[key]

    def _record(self, site: Site, operands: Sequence[Any], example: Outcome) -> Any:
        for leaf in leaves_of(example.result):
            if not (is_data(leaf) or is_constant(leaf)):
                raise located(
                    TracingError(
                        f"{site.name} returns a {type(leaf).__name__}, which compiled code cannot hold. "
                        "Move all that uses it into one function, and call that with ox.callback"
                    )
                )
        nodes = list(map(to_node, operands))
        site.result_types = site.types_of(example)
        may_write = {i for i in range(len(example.operands)) if (site.key, i) in self._observed.written}
        site.written = tuple(sorted(may_write | example.written.keys()))
        results = iter(self._results(site, nodes, example))
        self.sites.append(site)
        described = iter(site.result_types[1])

        def traced(leaf: Any) -> Any:
            if isinstance(kind := next(described), int):
                return operands[kind]
            if not isinstance(kind, tuple):
                return leaf
            if isinstance(leaf, np.ndarray | np.generic):
                return JitTensor(next(results), isinstance(leaf, np.generic), c_order=True)
            return number_from(next(results))

        result = mapped(traced, example.result)
        for position in site.written:
            operands[position][...] = JitTensor(next(results))
        return result

    def _results(self, site: Site, nodes: Sequence[Node], example: Outcome) -> list[Node]:
        arrays = site.arrays_of(example)
        # A length that equals a symbolic one of an operand is taken to follow it, until a run differs.
        followed: dict[int, Size] = {
            length: size
            for node, value in reversed(list(zip(nodes, example.operands)))
            for size, length in zip(node.shape, np.shape(value))
            if not isinstance(size, int)
        }
        shapes = [[followed.get(length, length) for length in array.shape] for array in arrays]
        shapes[len(shapes) - len(site.written) :] = [list(nodes[position].shape) for position in site.written]
        axes = [(index, axis) for index, array in enumerate(arrays) for axis in range(array.ndim)]
        open_axes = [
            (at, pair) for at, pair in enumerate(axes) if (site.key, *pair) in self._observed.open_axes
        ]
        native: Callable[..., None] = site.run
        if open_axes:
            (lengths,) = self._chained(site.name, site.run, nodes, [ArrayType(INT64, (len(axes),))])
            for at, (index, axis) in open_axes:
                shapes[index][axis] = p.size_from(p.take(lengths, p.size(at), 0))
            site.is_open, native, nodes = True, site.fetch, []
        types = [
            ArrayType(x.dtype.newbyteorder("="), sizes.to_shape(shape)) for x, shape in zip(arrays, shapes)
        ]
        return self._chained(site.name, native, nodes, types)

    def _chained(
        self, name: str, native: Callable[..., None], operands: Sequence[Node], types: Sequence[ArrayType]
    ) -> list[Node]:
        routine = p.Routine(f"host call of {name}", functools.partial(_no_portable_form, name), native)
        before = self._tracer.after_checks(self.token.node)
        token, *results = p.picks(
            p.routine(before, *operands, algorithm=routine, types=[before.type, *types])
        )
        self.token._write(JitTensor(token))
        return results

    def warn(self, name: str) -> None:
        """Tell of a call that the user did not ask to run on the host, once for each line."""
        if (location := user_location()) is not None and (name, location) not in self._observed.reported:
            self._observed.reported.add((name, location))
            message = (
                f"{name} cannot be traced, so it runs on the host at every call (at {location}). "
                "Call it with ox.callback to say that this is meant"
            )
            warnings.warn_explicit(message, HostCallWarning, location.file, location.line)


def _brief(leaf: Any) -> Any:
    is_value = type(leaf) in (Slot, bool, int, float, str, type(None))
    return (type(leaf), leaf) if is_value else id(leaf.value if type(leaf) is Live else leaf)
