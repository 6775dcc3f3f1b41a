"""One InferenceSession: starting it, running it, and explaining its errors."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from ..errors import Failure, located
from ..graph.node import DTYPES
from . import files, fork_and_exit, shim
from .devices import CPU, Array, DeviceArray, kind_and_number
from .host_callbacks import take_exception
from .interrupts import stoppable
from .placement import Placement
from .session_options import SessionOptions
from .session_threads import Rationed
from .starting import FATAL, UNSAFE_PASSES, is_out_of_memory, save_optimized, start_session
from .workers import default_threads

_CHECK = re.compile(r"\[check (\d+)\](?!.*\[check \d+\])(?:.*failure (\d+))?", re.DOTALL)
_NUMBERS = re.compile(r"tensor\((bool|u?int(8|16|32|64)|float16|float|double)\)")
_THREAD_ENTRIES = {
    "session.force_spinning_stop": "1",  # leave the cores to others
    "session.intra_op.spin_duration_us": "50",
    "session.dynamic_block_base": "4",  # evens out a core that is busy
}


class _Engine:
    """An InferenceSession, and the two ways to run it."""

    def __init__(self, session: ort.InferenceSession, interruptible: bool, kernels: Sequence[Any]) -> None:
        self.inference_session = session
        # The Python wrapper's checks cost more than a small run, and we made the feed ourselves.
        self._run, self._run_bound = (
            stoppable(run, kernels) if interruptible else run
            for run in (session._sess.run, session.run_with_iobinding)
        )
        options = session.get_session_options()
        is_sequential = options.execution_mode == ort.ExecutionMode.ORT_SEQUENTIAL
        fork_and_exit.register(self, has_threads=options.intra_op_num_threads != 1 or not is_sequential)


class Session:
    """Runs a model. `weights` has the data that its initializers lack.

    `optimise` is for nodes that we did not make; our own are optimised already. `kernels` are those of the
    Fused nodes, which no other session can run. `failures` explains the nodes that are named as checks.
    """

    def __init__(
        self,
        model: onnx.ModelProto,
        placement: Placement,
        *,
        weights: files.Weights | None = None,
        threads: int = 0,
        optimise: bool = True,
        arena: bool = True,
        interruptible: bool = False,
        libraries: Sequence[str] = (),
        kernels: Sequence[Any] = (),
        failures: Sequence[tuple[Failure, ...]] = (),
    ) -> None:
        self._placement, self._failures, self._weights = placement.available(), failures, weights or {}
        self._source = model.SerializeToString()
        self._kernels = kernels  # the session calls their machine code
        self._libraries = [*libraries, *([shim.library_path()] if kernels else [])]
        self._defaults: dict[str, Any] = {
            "graph_optimization_level": "ORT_ENABLE_ALL" if optimise else "ORT_DISABLE_ALL",
            "log_severity_level": FATAL,
            "intra_op_num_threads": threads or default_threads(),
            "enable_cpu_mem_arena": arena,
            "enable_mem_pattern": False,  # it keeps a plan for every shape ever seen
        }
        self._interruptible, self._optimise = interruptible, optimise
        # Options that the user chose are never changed, and a device's session is too costly to start again.
        chosen = placement.session_options
        is_ours = placement.is_cpu and not chosen.values and chosen.given is None
        is_rationed = is_ours and self._defaults["intra_op_num_threads"] != 1
        self._engine = Rationed(self._new_engine) if is_rationed else self._new_engine(with_threads=True)
        session = self.inference_session
        self.device = placement.device
        self.output_names = [output.name for output in session.get_outputs()]
        values = [*session.get_inputs(), *session.get_outputs()]
        self.can_bind = all(_NUMBERS.fullmatch(value.type) for value in values)

    @property
    def inference_session(self) -> ort.InferenceSession:
        engine = self._engine
        return (engine.engine() if isinstance(engine, Rationed) else engine).inference_session

    def _new_engine(self, with_threads: bool) -> _Engine:
        given = self._placement.session_options.given
        if given is not None and self._optimise and not self._libraries and self._can_embed():
            session = self._start(self.model().SerializeToString(), given)
        else:
            session = self.restarted(
                SessionOptions({} if with_threads else {"intra_op_num_threads": 1}).apply
            )
        return _Engine(session, self._interruptible, self._kernels)

    def _options(self) -> ort.SessionOptions:
        chosen = self._placement.session_options
        options, entries = chosen.blank(), _THREAD_ENTRIES if chosen.given is None else {}
        SessionOptions({**self._defaults, **entries, **chosen.values}).apply(options)
        for library in self._libraries:
            options.register_custom_ops_library(library)
        return options

    def _start(self, source: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
        providers, chosen = self._placement.providers, self._placement.provider_options
        return start_session(source, options, UNSAFE_PASSES, providers=providers, provider_options=chosen)

    def outline(self) -> onnx.ModelProto:
        """Return the model that the session was started with, but for its weights."""
        return onnx.ModelProto.FromString(self._source)

    def model(self) -> onnx.ModelProto:
        """Return the outline with its weights, if a ModelProto can hold them."""
        return files.embed(self.outline(), self._weights) if self._can_embed() else self.outline()

    def _can_embed(self) -> bool:
        return sum(array.nbytes for array in self._weights.values()) <= files.LARGEST_INLINE_BYTES

    def restarted(
        self, configure: Callable[[ort.SessionOptions], Any], model: onnx.ModelProto | None = None
    ) -> ort.InferenceSession:
        """Return another session with these options, as `configure` changes them, or of a changed `model`.

        This one must outlive it.
        """
        options = self._options()
        configure(options)
        source = self._source if model is None else model.SerializeToString()
        if not self._weights:
            return self._start(source, options)
        outline = onnx.ModelProto.FromString(source)
        values = referring_to_memory(outline, self._weights)  # they must live until the session has started
        options.add_external_initializers(list(values), list(values.values()))
        return self._start(outline.SerializeToString(), options)

    def optimized_model(self) -> onnx.ModelProto:
        """Return the graph that runs, with its weights."""
        with tempfile.TemporaryDirectory(prefix="onnx_array.") as folder:
            path = os.path.join(folder, "optimized.onnx")
            self.restarted(lambda options: save_optimized(options, path))
            return files.read(path, with_data=True)

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        """Run on values in the host's memory."""
        try:
            if isinstance(self._engine, Rationed):
                return self._engine.use(lambda engine: engine._run(self.output_names, feed, None))
            return self._engine._run(self.output_names, feed, None)
        except Exception as error:
            raise self.explain(error) from None

    def run_bound(self, feed: Mapping[str, Array], into: Mapping[int, Array], on_device: bool) -> list[Array]:
        """Run by IO binding. The outputs with an index in `into` are written there, and must fit."""
        if isinstance(self._engine, Rationed):
            return self._engine.use(lambda engine: self._run_bound(engine, feed, into, on_device))
        return self._run_bound(self._engine, feed, into, on_device)

    def _run_bound(
        self, engine: _Engine, feed: Mapping[str, Array], into: Mapping[int, Array], on_device: bool
    ) -> list[Array]:
        binding = engine.inference_session.io_binding()  # a used one would insist on its outputs' old shapes
        for name, array in feed.items():
            binding.bind_ortvalue_input(name, _value_of(array))
        device = self.device if on_device else CPU
        for index, name in enumerate(self.output_names):
            if index in into:
                binding.bind_ortvalue_output(name, _value_of(into[index]))
            else:
                binding.bind_output(name, *kind_and_number(device))
        try:
            binding.synchronize_inputs()
            engine._run_bound(binding, None)
            binding.synchronize_outputs()
        except Exception as error:
            raise self.explain(error) from None
        results: list[Array] = []
        for index, value in enumerate(binding.get_outputs()):
            result = value.numpy() if value.device_name() == CPU else DeviceArray(value, self.device)
            results.append(into.get(index, result))
        return results

    def explain(self, error: Exception) -> BaseException:
        """Return what to raise for an error of onnxruntime's: for a check, what NumPy would have."""
        message = str(error)
        if is_out_of_memory(error):
            return located(MemoryError("onnxruntime could not allocate an array of that size"))
        if (raised := take_exception(message)) is not None:
            return raised
        match = _CHECK.search(message)
        if match and int(match[1]) < len(self._failures) and (match[2] or "Fused node" not in message):
            return self._failures[int(match[1])][int(match[2] or 0)].error()
        return located(RuntimeError(f"onnxruntime could not run the model: {message.strip()}"))


def referring_to_memory(model: onnx.ModelProto, weights: files.Weights) -> dict[str, ort.OrtValue]:
    """Mark as external the weights that onnxruntime can take from NumPy, and embed the rest."""
    values = {}
    for tensor in model.graph.initializer:
        if tensor.name in weights and weights[tensor.name].dtype in DTYPES:
            values[tensor.name] = _value_of(weights[tensor.name])
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            del tensor.external_data[:]
            tensor.external_data.add(key="location", value="memory")
    files.embed(model, {name: array for name, array in weights.items() if name not in values})
    return values


def _value_of(array: Array) -> ort.OrtValue:
    if isinstance(array, DeviceArray):
        return array.value
    return ort.OrtValue.ortvalue_from_numpy(np.asarray(array, order="C"))
