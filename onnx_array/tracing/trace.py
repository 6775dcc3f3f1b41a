"""Running a Python function on traced values, to get its graph."""

from __future__ import annotations

import contextvars
import dataclasses
import enum
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import TracingError, located, with_short_traceback
from ..frontend import entry, trees
from ..frontend.conclusion import Conclusion, State
from ..frontend.control.decisions import Recording, with_checks
from ..frontend.entry import Following, front_end
from ..frontend.state.carried import Fingerprint
from ..frontend.state.guards import Reading, same
from ..frontend.state.inputs import Retrace
from ..frontend.tracer import Tracer
from ..functions.host.journal import TypesChanged
from ..functions.random.states import is_generator
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import DTYPES, Node, tentatively
from ..graph.passes.sizes import substitute_sizes
from ..graph.shape_env import ShapeEnv
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import TracedNumber
from ..tensors.promotion import to_node
from ..tensors.scope import MemoryLayout, Scope, TraceTooLong
from .arguments import Static
from .unusable import Unusable

_NEEDS_A_PLAIN_VALUE = (TypeError, AttributeError, KeyError, NotImplementedError)
"""What code raises if it gets a traced value from a recorded branch or loop, and needed a plain one."""


class Form(enum.Enum):
    """How a leaf of the result reaches the caller."""

    ARRAY = enum.auto()
    SCALAR = enum.auto()
    NUMBER = enum.auto()
    ARGUMENT = enum.auto()
    STATIC = enum.auto()


@dataclasses.dataclass(frozen=True)
class Input:
    """An array argument, to be given to the function as a tensor."""

    node: Node
    is_scalar: bool = False
    subclass: type | None = None
    layout: MemoryLayout = "C"


@dataclasses.dataclass
class Trace:
    graph: Graph
    """Its parameters are the arrays, the numbers and the hidden inputs. Its outputs are those of the result,
    those that `state` needs, and then the new value of each argument in `written`."""
    structure: trees.Structure
    results: list[tuple[Form, Any]]
    """For each leaf: its form, and its output's index, its array argument's index, or its static value."""
    written: list[int]
    shape_env: ShapeEnv
    state: State
    reading: Reading | None
    """What the guards give for the call that was traced. The first run takes it."""
    layouts: dict[int, MemoryLayout]
    """The memory layout that each of these array arguments must have."""
    relies_on_c_order: bool
    """Whether the captured matrices must be C-contiguous."""


def trace(
    function: Callable[..., Any],
    structure: trees.Branch,
    leaves: Sequence[Any],
    numbers: Sequence[Node] = (),
    is_exporting: bool = False,
    following: Following | None = None,
) -> Trace:
    """Trace `function` on the `(args, kwargs)` with these leaves. `numbers` are its scalar inputs.

    Unless `following` says otherwise, the trace is for a model, which keeps what the function reads as it is.
    """
    following = following or Following()
    recording, attempt = Recording(), following.attempt
    first: Exception | None = None
    while True:  # each repeat knows more, or records less
        try:
            # A context of its own drops the context variables that the function sets, and keeps a Ctrl-C
            # inside an `__exit__` from leaving the thread tracing.
            arguments = function, structure, leaves, numbers, is_exporting, following, recording
            with tentatively(is_kept=True):
                return contextvars.copy_context().run(_trace, *arguments)
        except Retrace:
            continue
        except Exception as error:
            if isinstance(error, TraceTooLong) and not attempt.is_too_deep:
                raise (first or error) from None
            needs_values = isinstance(error, _NEEDS_A_PLAIN_VALUE) or attempt.has_checks
            if attempt.has_consumed or isinstance(error, TypesChanged) or not needs_values:
                raise
            if not recording.retreat(
                attempt.has_rolled, attempt.has_branched or attempt.has_checks or attempt.is_too_deep
            ):
                raise
            first = first or error


def _trace(
    function: Callable[..., Any],
    structure: trees.Branch,
    leaves: Sequence[Any],
    numbers: Sequence[Node],
    is_exporting: bool,
    following: Following,
    recording: Recording,
) -> Trace:
    known = ShapeEnv()
    inputs = [leaf.node for leaf in leaves if isinstance(leaf, Input)]
    known.input_shapes = [node.shape for node in inputs]
    with shape_env.recording(known), Scope() as scope, front_end(following, recording) as tracer:
        scope.is_exporting = is_exporting
        call = _Call(scope, tracer, function, structure, leaves)
        conclusion = Conclusion(tracer)
        results = [call.result(leaf, conclusion) for leaf in call.leaves]
        written = [call.tensors[index].node for index in call.written]
        if following.is_for_a_model:
            require_unchanged(call.before, call.arguments)
            passed = tracer.decisions.passed
            conclusion.require_stateless(
                call.fingerprint(), lambda: _Call(scope, tracer, function, structure, leaves).fingerprint()
            )
            checked = with_checks([*conclusion.outputs, *written], passed)
            count = len(conclusion.outputs)
            conclusion.outputs[:], written = checked[:count], checked[count:]
        else:
            call.replay_changes(conclusion)
            conclusion.replay_writes(call.written)
            conclusion.make_checks()
            conclusion.keep_checks_alive([*inputs, *numbers])
        graph = Graph.closing([*inputs, *numbers], conclusion.outputs + written, known.assumptions.items())
        state, reading = conclusion.state(graph)
    graph = dataclasses.replace(graph, parameters=(*graph.parameters, *state.inputs))
    graph = substitute_sizes(graph, known.replacements)
    layouts = {
        at: scope.argument_layouts[x._buffer]
        for at, x in enumerate(call.tensors)
        if x._buffer in scope.layouts_relied_on
    }
    return Trace(
        graph, call.structure, results, call.written, known, state, reading, layouts, scope.relies_on_c_order
    )


class _Call:
    """One run of a function on traced arguments."""

    def __init__(
        self,
        scope: Scope,
        tracer: Tracer,
        function: Callable[..., Any],
        structure: trees.Branch,
        leaves: Sequence[Any],
    ) -> None:
        self._scope, self._tracer = scope, tracer
        self._inputs = [leaf.node for leaf in leaves if isinstance(leaf, Input)]
        self.tensors: list[JitTensor] = []
        self._static: list[tuple[Any, Any]] = []
        tracer.generators.restart()
        labels = _labels(function, structure)
        self.arguments = trees.unflatten(structure, list(map(self._argument, leaves, labels)))
        self.before = trees.flattened(self.arguments)
        self._containers = trees.containers(self.arguments, structure)
        self._held = list(map(trees.items_of, self._containers))
        tracer.given = [*self.tensors, *self._containers]
        self.leaves, self.structure = trees.flattened(_called(tracer, function, *self.arguments))
        for container in self._containers:
            if (traced := tracer.adopted(container)) is not container:
                traced.refuse()
        for value, before in self._static:
            if set(value) != before if isinstance(value, set) else _differs(before, value):
                raise _changed_argument()
        self.written = [at for at, x in enumerate(self.tensors) if x.node is not self._inputs[at]]

    def _argument(self, leaf: Any, label: str) -> Any:
        if isinstance(leaf, Input):
            self.tensors.append(tensor := JitTensor(leaf.node, leaf.is_scalar))
            self._scope.argument_layouts[tensor._buffer] = leaf.layout
            self._tracer.subclasses.update([leaf.subclass] if leaf.subclass else [])
            return tensor
        if type(leaf) is Static:  # a later call passes an equal value, and not this one
            parts, structure = trees.flattened(leaf.value)
            value = trees.unflatten(structure, [self._argument(part, label) for part in parts])
            self._static.append((value, trees.flattened(value)))
            return value
        if is_generator(leaf):
            return self._tracer.generators.argument(leaf, label)
        if type(leaf) is set:
            self._static.append((value := set(leaf), leaf))
            return value
        if isinstance(leaf, np.ndarray | Tensor):
            return self._tracer.adopted(np.array(leaf))
        return leaf if isinstance(leaf, TracedNumber) else self._tracer.outside.root(leaf, label)

    def result(self, leaf: Any, conclusion: Conclusion) -> tuple[Form, Any]:
        if type(leaf) is Unusable:
            leaf.refuse()
        for index in self.written:
            if leaf is self.tensors[index]:
                return Form.ARGUMENT, index
        if (form := _form_of(leaf)) is Form.STATIC:
            return form, conclusion.returned(leaf)
        conclusion.outputs.append(to_node(leaf))
        return form, len(conclusion.outputs) - 1

    def fingerprint(self) -> Hashable:
        computed = [leaf for leaf in self.leaves if _form_of(leaf) is not Form.STATIC]
        nodes = [to_node(x) for x in (*computed, *(self.tensors[index] for index in self.written))]
        static = [repr(leaf) for leaf in self.leaves if _form_of(leaf) is Form.STATIC]
        return self.structure, *static, Fingerprint(nodes, self._inputs)

    def replay_changes(self, conclusion: Conclusion) -> None:
        """Have each run change the caller's containers as the function changed its copies."""
        for index, (container, before) in enumerate(zip(self._containers, self._held), len(self.tensors)):
            items = trees.items_of(container)
            if len(items) != len(before) or not all(map(same, items, before)):
                conclusion.refill_argument(index, items, trees.refill)


def _labels(function: Callable[..., Any], structure: trees.Branch) -> list[str]:
    """Return a name for each leaf of the arguments, by which a message can call it."""
    function = [function, *entry.wrapped_by_us(function)][-1]
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    names = list(code.co_varnames[hasattr(function, "__self__") : code.co_argcount]) if code else []
    positional, keywords = structure.children
    assert positional is not None and keywords is not None
    names = [*names, *["an argument"] * len(positional.children)][: len(positional.children)]
    children = zip([*names, *(keywords.keys or ())], [*positional.children, *keywords.children])
    return [path for name, child in children for path in trees.paths(child, name)]


def _called(
    tracer: Tracer, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    try:
        return entry.call(tracer, function, args, kwargs)
    except Exception as error:
        cause = error.__cause__
        if isinstance(error, ValueError) and isinstance(cause, TracingError):  # NumPy hides it in `a[i] = x`
            raise cause.with_traceback(error.__traceback__) from None
        with_short_traceback(error.with_traceback(entry.as_written(error.__traceback__)))
        raise


def _form_of(leaf: Any) -> Form:
    if isinstance(leaf, Tensor):
        return Form.SCALAR if leaf._is_scalar else Form.ARRAY
    if isinstance(leaf, TracedNumber):
        return Form.NUMBER
    if isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.newbyteorder("=") in DTYPES:
        return Form.SCALAR if isinstance(leaf, np.generic) else Form.ARRAY
    return Form.STATIC


def _differs(before: tuple[list[Any], trees.Structure], value: Any) -> bool:
    leaves, structure = trees.flattened(value)
    return structure != before[1] or any(now is not then for now, then in zip(leaves, before[0]))


def require_unchanged(before: tuple[list[Any], trees.Structure], arguments: Any) -> None:
    if _differs(before, arguments):
        raise _changed_argument()


def _changed_argument() -> TracingError:
    return located(
        TracingError(
            "the function changed a list, dict or dataclass that it was given, which the caller would "
            "not see. Write into the arrays, as in `state['w'][...] = new`, or return the new values"
        )
    )
