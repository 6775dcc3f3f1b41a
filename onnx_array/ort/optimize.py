"""`optimize`: onnxruntime's optimisations and float16 conversion, for any ONNX model."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import located
from .ort_optimizers import as_file, optimization_level, optimized

if TYPE_CHECKING:
    import onnx

    from .sources import Source

ERROR_KEY = "onnx_array.largest_error"

Feed = Mapping[str, Any] | Sequence[Any]


def optimize(
    model: Source,
    level: Any = "ORT_ENABLE_BASIC",
    float16: bool = False,
    keep_io_types: bool = True,
    keep_float32: Collection[str] = (),
    path: str | os.PathLike[str] | None = None,
    inputs: Feed | None = None,
) -> onnx.ModelProto:
    """Return an optimised copy of a model, or of the one in a file, and write it to `path` if one is given.

    level
        As for `ort_optimized_model`. The default gives standard ONNX.
    float16
        Convert float32 weights and arithmetic to float16, but for the model's inputs and outputs if
        `keep_io_types`, and for the operator types and node names in `keep_float32`.
    inputs
        Arrays, by name or in order, on which to compare the two models. The largest absolute difference
        is logged, and recorded in the result's `metadata_props` as "onnx_array.largest_error".
    """
    from ..runtime import files  # onnx takes long to import
    from ..runtime.starting import UNSAFE_PASSES

    level, destination = optimization_level(level), None if path is None else files.destination(path)
    if isinstance(keep_float32, str) or not all(isinstance(name, str) for name in keep_float32):
        raise located(TypeError(f"keep_float32 must be a list of strings, not {keep_float32!r}"))
    with contextlib.ExitStack() as stack:
        before, after = (stack.enter_context(tempfile.TemporaryDirectory(prefix="onnx_array.")) for _ in "ab")
        source = as_file(model, before)
        result = optimized(source, level, UNSAFE_PASSES)
        _drop_unused_domains(result)
        if float16:
            result = _in_float16(result, source, keep_io_types, keep_float32)
        properties = {entry.key: entry.value for entry in result.metadata_props if entry.key != ERROR_KEY}
        if inputs is not None or float16:
            error = _largest_error(source, as_file(result, after), inputs)
            properties |= {} if error is None else {ERROR_KEY: repr(error)}
        del result.metadata_props[:]
        for key, value in properties.items():
            result.metadata_props.add(key=key, value=value)
        if destination is not None:
            is_large = files.weight_bytes(result) > files.LARGEST_INLINE_BYTES
            files.write(result, stack.enter_context(files.replacing(destination)), external=is_large)
    return result


def _in_float16(
    model: onnx.ModelProto, source: Path, keep_io_types: bool, kept: Collection[str]
) -> onnx.ModelProto:
    from ..runtime import files
    from .half_precision import require_known, to_float16

    require_known(kept, files.read(source, with_data=False))
    return to_float16(model, keep_io_types, kept)


def _drop_unused_domains(model: onnx.ModelProto) -> None:
    """onnxruntime imports every domain that it knows, and other runtimes refuse those."""
    from ..reading.protos import graphs_in

    used = {"", *(node.domain for graph in graphs_in(model.graph) for node in graph.node)}
    used.update(node.domain for function in model.functions for node in function.node)
    for index in reversed(range(len(model.opset_import))):
        if model.opset_import[index].domain not in used:
            del model.opset_import[index]


def _largest_error(before: Path, after: Path, inputs: Feed | None) -> float | None:
    """Load the new model, which shows that it is sound, and compare the two if there are inputs."""
    from ..runtime.starting import start_session

    if inputs is None:
        start_session(after)
        return None
    pairs = zip(
        _outputs(before, inputs, may_narrow=False), _outputs(after, inputs, may_narrow=True), strict=True
    )
    error = max(_difference(np.asarray(old), np.asarray(new)) for old, new in pairs)
    logging.getLogger("onnx_array").info(
        "the optimised model differs by at most %g on the given inputs", error
    )
    return error


def _outputs(model: Path, inputs: Feed, may_narrow: bool) -> list[Any]:
    from ..runtime.starting import quiet_options, start_session

    options = quiet_options()
    options.graph_optimization_level = optimization_level("ORT_DISABLE_ALL")
    session = start_session(model, options)
    types = {value.name: value.type for value in session.get_inputs()}
    if not isinstance(inputs, Mapping):
        arrays = [inputs] if hasattr(inputs, "__array__") else list(inputs)
        if len(arrays) != len(types):
            raise located(ValueError(f"{len(arrays)} arrays were given for the inputs {list(types)}"))
        inputs = dict(zip(types, arrays))
    feed = {}
    for name, array in ((name, np.asarray(value)) for name, value in inputs.items()):
        is_narrowed = may_narrow and types.get(name) == "tensor(float16)"
        feed[name] = array.astype(np.float16 if is_narrowed else array.dtype.newbyteorder("="), copy=False)
    try:
        return session.run(None, feed)
    except Exception as error:  # onnxruntime's exceptions share no other base
        which = "optimised" if may_narrow else "given"
        raise located(ValueError(f"the {which} model fails on these inputs: {error}")) from None


def _difference(old: np.ndarray, new: np.ndarray) -> float:
    """Return the largest absolute difference. A new NaN, or another shape, makes it infinite."""
    if old.shape != new.shape or old.dtype.kind not in "biuf":
        return 0.0 if np.array_equal(old, new) else np.inf
    differs = (old != new) & ((old == old) | (new == new))
    gaps = np.abs(old[differs].astype(np.longdouble) - new[differs])
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))
