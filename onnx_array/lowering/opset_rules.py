"""The versions of operators that changed more than what they allow, and how a node crosses each."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import onnx

from ..reading.value_types import dtype_in, sizes_in
from .operations import Operation, Subgraph
from .rewriter import Rewriter

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare".split()
_BECAME_INPUTS: dict[str, tuple[int, dict[str, int]]] = {
    "Clip": (11, {"min": 1, "max": 2}),
    "DFT": (20, {"axis": 2}),
    "Dropout": (12, {"ratio": 1}),
    "Pad": (11, {"pads": 1, "value": 2}),
    "ReduceSum": (13, {"axes": 1}),
    "Slice": (10, {"starts": 1, "ends": 2, "axes": 3}),
    "Split": (13, {"split": 1}),
    "Squeeze": (13, {"axes": 1}),
    "TopK": (10, {"k": 1}),
    "Unsqueeze": (13, {"axes": 1}),
    "Upsample": (9, {"scales": 1}),
    **{f"Reduce{kind}": (18, {"axes": 1}) for kind in _REDUCTIONS},
}
"""For each operator: the opset in which these attributes became the inputs at these positions."""
_GRID_MODES = {b"bilinear": b"linear", b"bicubic": b"cubic"}


class Unconvertible(ValueError):
    pass


def _set_input(operation: Operation, position: int, name: str) -> None:
    inputs = [*operation.inputs, *[""] * (position + 1 - len(operation.inputs))]
    operation.inputs = (*inputs[:position], name, *inputs[position + 1 :])


Rule = Callable[[Rewriter, Operation], None]
UP: dict[tuple[str, int], list[Rule]] = {}
DOWN: dict[tuple[str, int], list[Rule]] = {}


def _rule(table: dict[tuple[str, int], list[Rule]], version: int, *op_types: str) -> Callable[[Rule], Rule]:
    """Register what to do with these operators on the way up to `version`, or down from it."""

    def register(rule: Rule) -> Rule:
        for op_type in op_types:
            table.setdefault((op_type, version), []).append(rule)
        return rule

    return register


@_rule(UP, 20, "DFT")
def _keep_old_axis(r: Rewriter, operation: Operation) -> None:
    operation.attributes.setdefault("axis", 1)


@_rule(DOWN, 20, "DFT")
def _keep_new_axis(r: Rewriter, operation: Operation) -> None:
    operation.attributes["axis"] = -2


def _attributes_to_inputs(r: Rewriter, operation: Operation) -> None:
    for key, position in _BECAME_INPUTS[operation.op_type][1].items():
        value = operation.setting(key)
        operation.attributes.pop(key, None)
        if value is not None and value != []:
            is_float = np.asarray(value).dtype.kind == "f"
            name = r.constant([value] if key == "k" else value, np.float32 if is_float else np.int64)
            is_like_data = key in ("min", "max", "value")
            _set_input(
                operation, position, r.before("CastLike", name, operation.inputs[0]) if is_like_data else name
            )


def _inputs_to_attributes(r: Rewriter, operation: Operation) -> None:
    for key, position in _BECAME_INPUTS[operation.op_type][1].items():
        if any(operation.inputs[position : position + 1]):
            if (value := r.value_of(operation.inputs[position])) is None:
                raise Unconvertible(f"its {key} must be constant there")
            _set_input(operation, position, "")
            if value.size:
                operation.attributes[key] = value.tolist()
                operation.attributes.pop("noop_with_empty_axes", None)


for _op_type, (_version, _) in _BECAME_INPUTS.items():
    _rule(UP, _version, _op_type)(_attributes_to_inputs)
    _rule(DOWN, _version, _op_type)(_inputs_to_attributes)


@_rule(UP, 9, "BatchNormalization")
def _drop_spatial(r: Rewriter, operation: Operation) -> None:
    if operation.setting("spatial") == 1:
        del operation.attributes["spatial"]


@_rule(UP, 14, "BatchNormalization")
def _refuse_training(r: Rewriter, operation: Operation) -> None:
    if len(operation.results) > 1:
        raise Unconvertible("its outputs for training mean something else there")
    operation.outputs = operation.outputs[:1]


@_rule(UP, 10, "Dropout")
def _keep_mask_dtype(r: Rewriter, operation: Operation) -> None:
    if any(operation.outputs[1:]):
        r.after(operation, "CastLike", operation.inputs[0])


@_rule(UP, 12, "Dropout")
def _keep_mask_empty(r: Rewriter, operation: Operation) -> None:
    """The standard used to leave the mask open, and onnxruntime makes it all false."""
    if any(operation.outputs[1:]):
        r.after(operation, "And", r.constant(False, bool))


@_rule(UP, 9, "Scan")
def _scan_each_of_a_batch(r: Rewriter, operation: Operation) -> None:
    """Every input and output used to have a batch axis first, which an outer Scan now takes."""
    lengths, *batches = operation.inputs
    if lengths:
        raise Unconvertible("it has no sequence_lens there")
    inputs, outputs = (
        [(r.namer(x), onnx.TypeProto()) for x in side] for side in (batches, operation.outputs)
    )
    attributes = {
        k.replace("directions", "scan_input_directions"): v for k, v in operation.attributes.items()
    }
    inner = Operation("Scan", tuple(dict(inputs)), tuple(dict(outputs)), attributes)
    operation.inputs = tuple(batches)
    operation.attributes = {"body": Subgraph([inner], inputs, outputs), "num_scan_inputs": len(batches)}


@_rule(UP, 10, "Upsample")
def _upsample_is_resize(r: Rewriter, operation: Operation) -> None:
    operation.op_type = "Resize"


@_rule(UP, 11, "Resize")
def _keep_coordinates(r: Rewriter, operation: Operation) -> None:
    """The nearest element used to be the next one where an axis shrinks, and else the one before."""
    x, scales = operation.inputs
    old = {"coordinate_transformation_mode": "asymmetric"}
    known = r.value_of(scales)
    if operation.setting("mode", b"nearest") == b"nearest" and (known is None or (known < 1).any()):
        one = r.constant(1, np.float32)
        x = r.before("Resize", x, "", r.before("Min", scales, one), nearest_mode="ceil", **old)
        scales = r.before("Max", scales, one)
    operation.inputs = x, "", scales
    operation.attributes |= {**old, "nearest_mode": "floor"}


@_rule(UP, 13, "Resize")
def _leave_out_empty_scales(r: Rewriter, operation: Operation) -> None:
    if any(operation.inputs[3:]):
        _set_input(operation, 2, "")


@_rule(UP, 11, "Scatter")
def _scatter_is_scatter_elements(r: Rewriter, operation: Operation) -> None:
    operation.op_type = "ScatterElements"


@_rule(UP, 13, "Softmax", "LogSoftmax", "Hardmax")
def _keep_rows(r: Rewriter, operation: Operation) -> None:
    """These used to work on all the axes from `axis` on, taken as one."""
    (x,), axis = operation.inputs, operation.setting("axis", 1)
    operation.attributes["axis"] = -1
    if axis != -1 and r.has_types and len(sizes_in(r.type_of(x)) or ()) != axis + 1:
        operation.inputs = (r.before("Flatten", x, axis=axis),)
        r.after(operation, "Reshape", r.before("Shape", x), allowzero=1)


@_rule(UP, 16, "RoiAlign")
def _keep_corners(r: Rewriter, operation: Operation) -> None:
    operation.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@_rule(UP, 18, "Split")
def _count_parts(r: Rewriter, operation: Operation) -> None:
    if not any(operation.inputs[1:]):
        operation.inputs = operation.inputs[:1]
        operation.attributes["num_outputs"] = len(operation.outputs)


@_rule(DOWN, 18, "Split")
def _size_parts(r: Rewriter, operation: Operation) -> None:
    """The last of `num_outputs` parts may be shorter, which older versions must be told."""
    if (count := operation.setting("num_outputs")) is not None:
        del operation.attributes["num_outputs"]
        x, axis = operation.inputs[0], r.constant([operation.setting("axis", 0)], np.int64)
        length = r.before("Gather", r.before("Shape", x), axis)
        padded = r.before("Add", length, r.constant(count - 1, np.int64))
        part = r.before("Div", padded, r.constant(count, np.int64))
        last = r.before("Sub", length, r.before("Mul", part, r.constant(count - 1, np.int64)))
        operation.inputs = x, r.before("Concat", *[part] * (count - 1), last, axis=0)


@_rule(UP, 20, "GridSample")
def _new_mode_names(r: Rewriter, operation: Operation) -> None:
    mode = operation.setting("mode", b"bilinear")
    operation.attributes["mode"] = _GRID_MODES.get(mode, mode)


@_rule(DOWN, 20, "GridSample")
def _old_mode_names(r: Rewriter, operation: Operation) -> None:
    mode = operation.setting("mode", b"linear")
    operation.attributes["mode"] = {new: old for old, new in _GRID_MODES.items()}.get(mode, mode)


@_rule(UP, 21, "GroupNormalization")
def _weigh_channels(r: Rewriter, operation: Operation) -> None:
    """Scale and bias used to have a number for each group."""
    x, *weights = operation.inputs
    groups = r.constant([operation.setting("num_groups")], np.int64)
    shape = r.before("Concat", groups, r.before("Div", r.before("Shape", x, start=1, end=2), groups), axis=0)
    column, flat = r.constant([-1, 1], np.int64), r.constant([-1], np.int64)
    repeated = (r.before("Expand", r.before("Reshape", weight, column), shape) for weight in weights)
    operation.inputs = x, *(r.before("Reshape", weight, flat) for weight in repeated)


@_rule(DOWN, 21, "GroupNormalization")
def _refuse_channels(r: Rewriter, operation: Operation) -> None:
    raise Unconvertible("it has one weight for each group there")


@_rule(DOWN, 28, "Mod")
def _refuse_floored_floats(r: Rewriter, operation: Operation) -> None:
    dtypes = [dtype_in(r.type_of(name)) for name in operation.inputs]
    if not operation.setting("fmod") and any(
        dtype is not None and dtype.kind not in "iu" for dtype in dtypes
    ):
        raise Unconvertible("floats need fmod=1 there")
