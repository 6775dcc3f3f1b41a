"""One compiled signature of a jitted function."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import settings
from ...errors import TracingError, located
from ...frontend import trees
from ...frontend.conclusion import Rebuilt
from ...frontend.control.decisions import BrokenGuard, contradicts
from ...frontend.entry import Following
from ...frontend.handlers import translated
from ...frontend.state.generators import drawing
from ...frontend.state.guards import Reading, identifier
from ...frontend.state.rebuilding import Run
from ...runtime.devices import CPU, Array, on_host, overlap
from ...runtime.options import Target
from ...runtime.placement import Placement
from ...tensors import Tensor
from ...tensors.aliasing import layout_of
from ...tensors.device import read_only
from ...tensors.eager import tensor_of
from ..arguments import Call, Parameters
from ..destinations import can_be_donated, destinations, leaves_like, retire
from ..models import model_of
from ..trace import Form
from .fortran_order import in_either_order
from .paths import Checks, OtherPath, known_path
from .signatures import Signature, trace_call

if TYPE_CHECKING:
    import onnx

_COMPUTED = (Form.ARRAY, Form.SCALAR)
_ARRAY, _SCALAR = Form.ARRAY, Form.SCALAR  # reading a member of an enum is a tenth of a small call
_LARGE = 1 << 20
_AS_IT_IS = contextlib.nullcontext()


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that decides what a call compiles to, besides its arguments and the settings."""

    function: Callable[..., Any]
    parameters: Parameters
    dynamic: bool | None
    donated: frozenset[str]
    target: Target
    placement: Placement
    host_calls: bool = True


@dataclasses.dataclass(frozen=True)
class Compilation:
    """The call that caused one, in words, so that it keeps no argument alive."""

    number: int
    arguments: dict[str, str]
    kinds: dict[str, int]
    """The hash of what the signature takes from each argument."""
    number_names: list[str]
    """Those of the sizes and Python numbers, in order."""
    chosen: settings.Settings
    reason: str


class Compiled:
    def __init__(
        self,
        signature: Signature,
        call: Call,
        recipe: Recipe,
        record: Compilation,
    ) -> None:
        from ...runtime.executable import build_executable  # onnx takes long to import

        self.signature, self.trace = signature, signature.trace
        self.names = call.of_arrays(call.names(recipe.parameters))
        """Those of the array arguments, and then of the columns that are read."""
        self.names += signature.tables.input_names if signature.tables else []
        self.outline = call.without_arrays()
        self.record, chosen = record, record.chosen
        numbers = [record.number_names[position] for position, _ in signature.scalars]
        state = self.trace.state
        hidden = [identifier(node.params["name"]) for node in state.inputs]
        build = functools.partial(
            build_executable,
            fuse=chosen.fusion,
            threads=chosen.threads,
            target=recipe.target,
            placement=recipe.placement,
            input_names=trees.unique_names([*self.names, *numbers, *hidden]),
        )
        self.executable = build(self.trace.graph)
        placement = recipe.placement
        may_vary = chosen.fusion and placement.is_cpu and not placement.session_options.values
        self.run_graph = (
            in_either_order(self.trace.graph, self.executable, build) if may_vary else self.executable.run
        )
        self.check_state, self._recipe = state.guards.check, recipe
        self.last_used = 0
        self.last_numbers: Sequence[int | float] = ()
        owners = enumerate(call.of_arrays(call.owners(recipe.parameters)))
        self._donated = [i for i, owner in owners if owner in recipe.donated and i not in self.trace.written]
        self._donated = [] if state.choices else self._donated  # a run may have to be repeated
        graph = self.trace.graph
        self.checks = None if state.passed is None else Checks(graph, graph.outputs[state.passed])
        is_rebuilt = any(type(value) is Rebuilt for _, value in self.trace.results)
        looks_at_the_call = (
            self.trace.layouts
            or self.trace.relies_on_c_order
            or state.uses_given
            or (state.numbers and self.trace.shape_env.has_guards)
        )
        has_effects = (
            self.trace.written or self._donated or state.host_calls or state.generators or state.effects
        )
        self.is_plain = not (looks_at_the_call or has_effects or is_rebuilt or state.catches)
        """Whether a call is no more than a check of the guards and a run."""
        self._lone_form = self.trace.results[0][0] if self.trace.structure is None else None

    def scalars(self, numbers: Sequence[int | float]) -> list[np.ndarray]:
        return [np.array(numbers[position], dtype) for position, dtype in self.signature.scalars]

    def reading_for(self, call: Call) -> Reading | None:
        """Return what the function reads from outside, if the trace holds for that and for this call."""
        if (values := self.signature.bind(call.numbers)) is None:
            return None
        if type(reading := self.check_state()) is int:  # the number of a guard that does not hold
            return None
        if contradicts(self.trace.state.choices, known_path.get()) or self.other_layouts(call):
            return None
        if identities := self.trace.state.identities:
            run = Run((), reading.objects, call.given())
            if not all(holds(run) for holds in identities):
                return None
        return reading if self.signature.holds(values, reading) else None

    def other_layouts(self, call: Call) -> list[str]:
        """Name the arguments whose memory layout is not the one that the trace relies on."""
        return [self.names[at] for at, x in self.trace.layouts.items() if layout_of(call.arrays[at]) != x]

    def is_spent(self) -> bool:
        """Whether it can serve no call again, or keeps large copies of arrays that have since changed."""
        state = self.trace.state
        if any(site.is_stale for site in state.host_calls):
            return True
        return state.volatile is not None or (state.frozen_bytes > _LARGE and type(self.check_state()) is int)

    def run(self, call: Call, reading: Reading, out: Any, binds: bool) -> Any:
        state = self.trace.state
        run = Run((), reading.objects, call.given() if state.uses_given else ())
        for check in state.checks:
            check(run)
        try:
            with (
                drawing(state.generators, run, reading.inputs, bool(state.host_calls))
                if state.generators
                else _AS_IT_IS
            ):
                run.outputs, targets, given = self._outputs(call, reading, out, binds)
        except Exception as error:
            if (other := self._in_place_of(error, call, reading)) is error:
                raise
            raise other from (error if isinstance(other, TracingError) else None)
        for effect in state.effects:
            effect(run)
        return self.results(run.outputs, call.gives_tensors, targets, given, run)

    def _in_place_of(self, error: Exception, call: Call, reading: Reading) -> Exception:
        """Return what a call raises if its run has raised `error`."""
        state = self.trace.state
        if self.checks is not None and not self._donated:
            inputs = call.arrays + self.scalars(call.numbers) + reading.inputs
            error = self.checks.first_error(error, inputs, bool(state.host_calls))
        if isinstance(error, BrokenGuard):
            return OtherPath(state.choices, error.number)
        return translated(error, state.catches) or error

    def _outputs(
        self, call: Call, reading: Reading, out: Any, binds: bool
    ) -> tuple[list[Any], Sequence[Any], dict[int, Any]]:
        trace, inputs = self.trace, call.arrays + self.scalars(call.numbers) + reading.inputs
        if trace.relies_on_c_order and any(x.ndim > 1 and layout_of(x) != "C" for x in reading.inputs):
            raise located(
                TracingError(
                    "the function writes through a reshaped array or asks for a layout, which it can do only "
                    "if the arrays that it reads from outside are C-contiguous; copy them first"
                )
            )
        targets = self._targets(call) if trace.written else []
        given, buffers = ({}, {}) if out is None else self._destinations(out, targets)
        if binds or given or self._donated or not all(type(array) is np.ndarray for array in inputs):
            leaves = call.of_arrays(call.leaves)
            donated = {index: leaves[index] for index in self._donated if can_be_donated(leaves[index])}
            outputs = self.executable.run_with_buffers(
                inputs, out=buffers, donated=donated, binds=binds, on_device=call.gives_tensors
            )
            retire(donated.values(), outputs, buffers, self.executable.buffers)
        else:
            outputs = list(self.run_graph(inputs))
        for index, value in zip(trace.written, outputs[len(outputs) - len(trace.written) :]):
            np.copyto(np.asarray(targets[index]), on_host(value))
        return outputs, targets, given

    def _destinations(self, out: Any, targets: Sequence[Any]) -> tuple[dict[int, Any], dict[int, Array]]:
        """Return what the caller passed for each output, and its memory."""
        indices = [index for form, index in self.trace.results if form in _COMPUTED]
        leaves = leaves_like(self.trace.structure, out)
        if len(leaves) == len(self.trace.results):
            if any(
                x is not None and form not in _COMPUTED for x, (form, _) in zip(leaves, self.trace.results)
            ):
                raise located(ValueError("out must have None for a result that is no new array"))
            leaves = [x for x, (form, _) in zip(leaves, self.trace.results) if form in _COMPUTED]
        buffers = destinations(leaves, [self.trace.graph.outputs[index].dtype for index in indices])
        for index in self.trace.written:
            if any(overlap(np.asarray(targets[index]), buffer) for buffer in buffers.values()):
                raise located(
                    ValueError(f"out overlaps {self.names[index]!r}, which the function writes into")
                )
        return {indices[at]: leaves[at] for at in buffers}, {indices[at]: x for at, x in buffers.items()}

    def results(
        self,
        outputs: Sequence[Any],
        as_tensors: bool = False,
        targets: Sequence[Any] = (),
        given: Mapping[int, Any] | None = None,
        run: Run | None = None,
    ) -> Any:
        if not (as_tensors or given):
            if self._lone_form is _ARRAY:
                return outputs[0]
            if self._lone_form is _SCALAR:
                return outputs[0][()]

        def deliver(form: Form, value: Any) -> Any:
            if form is Form.STATIC:
                return value.build(run) if type(value) is Rebuilt else value
            if form is Form.ARGUMENT:
                return targets[value]
            if form is Form.NUMBER:
                return on_host(outputs[value]).item()
            if given and value in given:
                return given[value]
            if as_tensors:
                return tensor_of(outputs[value], form is Form.SCALAR)
            return outputs[value][()] if form is Form.SCALAR else outputs[value]

        return trees.unflatten(self.trace.structure, [deliver(*result) for result in self.trace.results])

    def _targets(self, call: Call) -> list[Any]:
        """Return the array arguments as they were given, if those to be written can be."""
        given = call.of_arrays(call.leaves)
        arrays: list[Any] = [
            x if x.device != CPU else np.asarray(leaf) for leaf, x in zip(given, call.arrays)
        ]
        for index in self.trace.written:
            if arrays[index].device != CPU:
                raise read_only(arrays[index].device)
            is_mutable = isinstance(given[index], np.ndarray) or (
                isinstance(given[index], Tensor) and not given[index]._is_scalar
            )
            if not (is_mutable and arrays[index].flags.writeable):
                raise located(
                    ValueError(f"the function writes into {self.names[index]!r}, which is read-only")
                )
            for other, array in enumerate(arrays):
                if other != index and overlap(arrays[index], array):
                    pair = f"{self.names[index]!r}, which shares memory with {self.names[other]!r}"
                    raise located(
                        ValueError(f"the function writes into {pair}; they overlap, so pass a copy")
                    )
        return given

    def model(self, name: str, target: Target) -> onnx.ModelProto:
        signature, state = self.signature, self.trace.state
        if state.inputs or state.is_random or state.effects or state.catches or state.volatile:
            call = dataclasses.replace(self.outline, numbers=tuple(self.last_numbers))
            names = call.names(self._recipe.parameters)
            signature = trace_call(
                self._recipe.function,
                call,
                names,
                signature.history,
                signature.dynamic,
                Following(path=state.choices),
            )
        numbers = {signature.slots[at]: self.last_numbers[at] for at, _ in signature.scalars}
        tables = signature.tables
        labels = self.outline.labels() + (tables.input_labels if tables else [])
        model = model_of(signature.trace, name, self.names, target, numbers, labels)
        if tables:
            tables.describe(model)
        return model
