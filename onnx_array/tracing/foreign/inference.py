"""What onnx and onnxruntime can tell about the results of a fragment, leaving aside what it declares."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from ...graph.node import ArrayType, Node
from ...graph.sizes import Size, estimate
from ...lowering.fragments import Fragment
from ...lowering.opset_rules import Unconvertible
from ...lowering.opsets import converted
from ...reading.onnx_inference import InferenceError, with_every_type
from ...reading.protos import declare_as_inputs
from ...reading.value_types import dtype_in, dtype_named, merged_shape, sizes_in
from ...runtime.cache import LruCache
from ...runtime.starting import FATAL, UNSAFE_PASSES, quiet_options, start_session

_OPSET = 22  # before it, onnx counts a window too many in some pools that round up
_REMEMBERED = 32
_LONGEST_TRIAL_SECONDS = 5

_answers: weakref.WeakKeyDictionary[Fragment, LruCache[Any]] = weakref.WeakKeyDictionary()


class Inferred(NamedTuple):
    """Each part is None where it is not known."""

    dtype: np.dtype | None
    shape: tuple[Any, ...] | None

    @property
    def is_complete(self) -> bool:
        return self.dtype is not None and self.shape is not None and None not in self.shape

    def completed_by(self, other: Inferred) -> Inferred:
        return Inferred(
            other.dtype if self.dtype is None else self.dtype, merged_shape(self.shape, other.shape)
        )


class Question(NamedTuple):
    """A fragment, and what it is given."""

    fragment: Fragment
    types: Mapping[str, ArrayType]
    constants: Mapping[str, Node]
    libraries: Sequence[str] = ()

    def answer(self, strict: bool = False) -> list[Inferred]:
        """Return the type of each result. With `strict`, raise InferenceError if onnx finds fault."""
        open_sizes = (
            size for type_ in self.types.values() for size in type_.shape if not isinstance(size, int)
        )
        names: dict[Size, str] = {
            size: f"size{index}" for index, size in enumerate(dict.fromkeys(open_sizes))
        }
        key = (
            tuple((k, t.dtype, tuple(names.get(s, s) for s in t.shape)) for k, t in self.types.items()),
            tuple(self.constants.items()),
        )
        cache = _answers.setdefault(self.fragment, LruCache())
        if (results := cache.get(key)) is None:
            cache.put(key, results := self._ask(names, strict), _REMEMBERED)
        sizes = {name: size for size, name in names.items()}
        return [
            Inferred(dtype, shape and tuple(s if isinstance(s, int) else sizes.get(s) for s in shape))
            for dtype, shape in results
        ]

    def _outline(self, names: Mapping[Size, str]) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
        fragment = self.fragment
        with contextlib.suppress(Unconvertible):  # that is for the lowering to report
            fragment = converted(fragment, {"": max(fragment.opsets[""], _OPSET)})
        inputs = {
            name: helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(dtype), [s if isinstance(s, int) else names[s] for s in shape]
            )
            for name, (dtype, shape) in self.types.items()
        }
        return fragment.outline(inputs, {name: node.params["value"] for name, node in self.constants.items()})

    def _ask(self, names: Mapping[Size, str], strict: bool) -> list[Inferred]:
        def known(dtype: np.dtype | None, shape: Sequence[Any] | None) -> Inferred:
            kept = shape and [s if isinstance(s, int) or s in names.values() else None for s in shape]
            return Inferred(dtype, None if kept is None else tuple(kept))

        model, weights = self._outline(names)
        try:
            typed = with_every_type(model, weights, data_prop=True, strict_mode=strict, check_type=strict)
        except InferenceError:
            if strict:
                raise
            typed = model
        types = [output.type for output in typed.graph.output]
        results = [known(dtype_in(type_), sizes_in(type_)) for type_ in types]
        may_be_tensor = [type_.WhichOneof("value") in (None, "tensor_type") for type_ in types]
        wanted = [at for at, result in enumerate(results) if may_be_tensor[at] and not result.is_complete]
        if wanted:
            declare_as_inputs(model.graph, weights)
            for at, second_opinion in zip(wanted, _ask_onnxruntime(model, wanted, self.libraries)):
                results[at] = results[at].completed_by(known(*second_opinion))
        return results

    def trial(self) -> list[Any] | None:
        """Return the results for inputs of all ones, if there are any. All sizes must be numbers."""
        model, weights = self._outline({})
        declare_as_inputs(model.graph, weights)
        feed = {name: np.ones([*map(estimate, shape)], dtype) for name, (dtype, shape) in self.types.items()}
        options = ort.RunOptions()
        options.log_severity_level = FATAL
        timer = threading.Timer(_LONGEST_TRIAL_SECONDS, setattr, (options, "terminate", True))
        timer.start()
        try:
            return _session(model, self.libraries).run(None, feed | weights, options)
        except Exception:  # onnxruntime's exceptions share no other base
            return None
        finally:
            timer.cancel()


def _session(model: onnx.ModelProto, libraries: Sequence[str]) -> ort.InferenceSession:
    options = quiet_options(libraries)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads = 1
    return start_session(model, options, UNSAFE_PASSES)


def _ask_onnxruntime(
    model: onnx.ModelProto, wanted: Sequence[int], libraries: Sequence[str]
) -> list[Inferred]:
    """It knows its own operators, and works sizes out as it folds constants."""
    count = len(model.graph.output)
    for at in wanted:  # it reports an unknown shape as it does a scalar's, but not the shape of either
        name = model.graph.output[at].name
        model.graph.node.append(helper.make_node("Shape", [name], [f"shape of {name}"]))
        model.graph.output.add(name=f"shape of {name}")
    try:
        outputs = _session(model, libraries).get_outputs()
    except (MemoryError, ValueError):
        return []
    return [
        Inferred(
            dtype_named(outputs[at].type),
            tuple(outputs[at].shape) if rank.shape == [len(outputs[at].shape)] else None,
        )
        for at, rank in zip(wanted, outputs[count:])
    ]
