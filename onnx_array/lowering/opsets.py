"""Converting a fragment to other opsets.

Most new versions of an operator only allow more, and its nodes stay as they are. The others have a rule here.
onnx's version converter would change answers: it takes Resize from opset 10 to other coordinates, for one.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..graph.node import constant
from ..locks import cached_property
from .fragments import Fragment
from .naming import Namer
from .operations import Operation, Subgraph, nested
from .protos import dtype_in, every, sizes_in, with_every_type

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
_NEW_SETTINGS = {
    ("Pad", "mode", b"wrap"): 19,
    ("Resize", "coordinate_transformation_mode", b"half_pixel_symmetric"): 19,
    **{(op, "reduction", how): 18 for op in ("ScatterElements", "ScatterND") for how in (b"max", b"min")},
}
_GRID_MODES = {b"bilinear": b"linear", b"bicubic": b"cubic"}


class Unconvertible(ValueError):
    pass


def converted(fragment: Fragment, opsets: Mapping[str, int]) -> Fragment:
    """Return the same computation for these versions of its domains."""
    target = {domain: opsets.get(domain, version) for domain, version in fragment.opsets.items()}
    if target == fragment.opsets:
        return fragment
    key = tuple(target.items())
    if key not in fragment.conversions:
        fragment.conversions[key] = _Conversion(fragment, target).run()
    return fragment.conversions[key]


class _Conversion:
    def __init__(self, fragment: Fragment, target: dict[str, int], is_rough: bool = False) -> None:
        self._fragment, self._target, self.is_rough = fragment, target, is_rough
        self._constants = dict(fragment.constants)
        scopes = [fragment.scope, *(body for op in nested(fragment.scope) for body in op.bodies)]
        self._defaults = {name for name, _ in fragment.scope.inputs}
        made = (name for operation in nested(fragment.scope) for name in operation.outputs)
        self.namer = Namer([*made, *self._constants, *(name for s in scopes for name, _ in s.inputs)])
        self._before: list[Operation] = []
        self._after: list[Operation] = []

    def run(self) -> Fragment:
        old = self._fragment
        new = Fragment(old.label, self._scope(old.scope), self._constants, old.types, self._target)
        if self._target[""] < old.opsets[""]:
            try:
                with_every_type(*new.outline(dict(new.scope.inputs), {}), check_type=True, strict_mode=True)
            except onnx.shape_inference.InferenceError as error:
                raise Unconvertible(f"{old.label} does not fit opset {self._target['']}: {error}") from None
        return new

    def _scope(self, scope: Subgraph) -> Subgraph:
        operations = []
        for operation in scope.operations:
            operation = operation.with_bodies(self._scope)
            self._before, self._after = [], []
            old, new = self._fragment.opsets[operation.domain], self._target[operation.domain]
            try:
                self._convert(operation, old, new)
            except Unconvertible as reason:
                raise Unconvertible(
                    f"{self._fragment.label} has a {operation.op_type} node that cannot go from opset {old} "
                    f"to {new}{operation.domain and f' of {operation.domain}'}: {reason}"
                ) from None
            operations += [*self._before, operation, *self._after]
        return dataclasses.replace(scope, operations=operations)

    def _convert(self, operation: Operation, old: int, new: int) -> None:
        if old == new:
            return
        if not onnx.defs.has(operation.op_type, old, operation.domain):
            if operation.domain:
                raise Unconvertible("nothing says how its versions differ")
            return  # onnxruntime has a few operators of its own in the standard domain
        rules = _UP if old < new else _DOWN
        for version in range(old + 1, new + 1) if old < new else range(old, new, -1):
            for rule in rules.get((operation.op_type, version), ()) if not operation.domain else ():
                rule(self, operation)
        _fit_schema(operation, old, new)

    def constant(self, value: Any, dtype: Any) -> str:
        self._constants[name := self.namer("constant")] = constant(value, dtype)
        return name

    def value_of(self, name: str) -> np.ndarray | None:
        return self._constants[name].value if name in self._constants and name not in self._defaults else None

    def before(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, in the form of opsets 17 and up, ahead of the one that is being converted."""
        self._before.append(Operation(op_type, inputs, (self.namer(op_type.lower()),), attributes))
        return self._before[-1].outputs[0]

    def after(self, operation: Operation, op_type: str, *inputs: str, **attributes: Any) -> None:
        """Pass the last result of `operation` through one more node."""
        *others, result = operation.outputs
        operation.outputs = *others, self.namer(operation.op_type.lower())
        self._after.insert(0, Operation(op_type, (operation.outputs[-1], *inputs), (result,), attributes))

    def type_of(self, name: str) -> onnx.TypeProto:
        return self._types.get(name, onnx.TypeProto())

    @cached_property
    def _types(self) -> dict[str, onnx.TypeProto]:
        """onnx infers them best in new opsets, and so from a conversion that does without them."""
        if self.is_rough:
            return {}
        old = self._fragment
        newest = {domain: max(version, self._target[domain]) for domain, version in old.opsets.items()}
        rough = _Conversion(old, newest, is_rough=True).run()
        model = with_every_type(*rough.outline(dict(rough.scope.inputs), {}), data_prop=True)
        return {value.name: value.type for value in every(onnx.ValueInfoProto, model)}


def _fit_schema(operation: Operation, old: int, new: int) -> None:
    """Drop the settings that the new version lacks if they are at their defaults, and else refuse."""
    if not onnx.defs.has(operation.op_type, new, operation.domain):
        raise Unconvertible("the operator does not exist there")
    schema = onnx.defs.get_schema(operation.op_type, new, operation.domain)
    earlier = onnx.defs.get_schema(operation.op_type, old, operation.domain) if new < old else None
    if schema.deprecated:
        raise Unconvertible("the operator does not exist there")
    for key in list(operation.attributes):
        value = _setting(operation, key)
        if isinstance(value, bytes) and _NEW_SETTINGS.get((operation.op_type, key, value), 0) > new:
            raise Unconvertible(f"{key} cannot be {value.decode()!r} there")
        if key not in schema.attributes and not key.startswith("__"):
            default = earlier.attributes[key].default_value if earlier and key in earlier.attributes else None
            if not (default and default.type and helper.get_attribute_value(default) == value):
                raise Unconvertible(f"it has no attribute {key!r} there")
            del operation.attributes[key]
    for side, most in (("inputs", schema.max_input), ("outputs", schema.max_output)):
        names = getattr(operation, side)
        if any(names[most:]):
            raise Unconvertible(f"it has fewer {side} there")
        setattr(operation, side, names[:most])


def _setting(operation: Operation, key: str, default: Any = None) -> Any:
    value = operation.attributes.get(key, default)
    return helper.get_attribute_value(value) if isinstance(value, onnx.AttributeProto) else value


def _set_input(operation: Operation, position: int, name: str) -> None:
    inputs = [*operation.inputs, *[""] * (position + 1 - len(operation.inputs))]
    operation.inputs = (*inputs[:position], name, *inputs[position + 1 :])


Rule = Callable[[_Conversion, Operation], None]
_UP: dict[tuple[str, int], list[Rule]] = {}
_DOWN: dict[tuple[str, int], list[Rule]] = {}


def _rule(table: dict[tuple[str, int], list[Rule]], version: int, *op_types: str) -> Callable[[Rule], Rule]:
    """Register what to do with these operators on the way up to `version`, or down from it."""

    def register(rule: Rule) -> Rule:
        for op_type in op_types:
            table.setdefault((op_type, version), []).append(rule)
        return rule

    return register


@_rule(_UP, 20, "DFT")
def _keep_old_axis(c: _Conversion, operation: Operation) -> None:
    operation.attributes.setdefault("axis", 1)


@_rule(_DOWN, 20, "DFT")
def _keep_new_axis(c: _Conversion, operation: Operation) -> None:
    operation.attributes["axis"] = -2


def _attributes_to_inputs(c: _Conversion, operation: Operation) -> None:
    for key, position in _BECAME_INPUTS[operation.op_type][1].items():
        value = _setting(operation, key)
        operation.attributes.pop(key, None)
        if value is not None and value != []:
            is_float = np.asarray(value).dtype.kind == "f"
            name = c.constant([value] if key == "k" else value, np.float32 if is_float else np.int64)
            is_like_data = key in ("min", "max", "value")
            _set_input(
                operation, position, c.before("CastLike", name, operation.inputs[0]) if is_like_data else name
            )


def _inputs_to_attributes(c: _Conversion, operation: Operation) -> None:
    for key, position in _BECAME_INPUTS[operation.op_type][1].items():
        if any(operation.inputs[position : position + 1]):
            if (value := c.value_of(operation.inputs[position])) is None:
                raise Unconvertible(f"its {key} must be constant there")
            _set_input(operation, position, "")
            if value.size:
                operation.attributes[key] = value.tolist()
                operation.attributes.pop("noop_with_empty_axes", None)


for _op_type, (_version, _) in _BECAME_INPUTS.items():
    _rule(_UP, _version, _op_type)(_attributes_to_inputs)
    _rule(_DOWN, _version, _op_type)(_inputs_to_attributes)


@_rule(_UP, 9, "BatchNormalization")
def _drop_spatial(c: _Conversion, operation: Operation) -> None:
    if _setting(operation, "spatial") == 1:
        del operation.attributes["spatial"]


@_rule(_UP, 14, "BatchNormalization")
def _refuse_training(c: _Conversion, operation: Operation) -> None:
    if len(operation.results) > 1:
        raise Unconvertible("its outputs for training mean something else there")
    operation.outputs = operation.outputs[:1]


@_rule(_UP, 10, "Dropout")
def _keep_mask_dtype(c: _Conversion, operation: Operation) -> None:
    if any(operation.outputs[1:]):
        c.after(operation, "CastLike", operation.inputs[0])


@_rule(_UP, 12, "Dropout")
def _keep_mask_empty(c: _Conversion, operation: Operation) -> None:
    """The standard used to leave the mask open, and onnxruntime makes it all false."""
    if any(operation.outputs[1:]):
        c.after(operation, "And", c.constant(False, bool))


@_rule(_UP, 9, "Scan")
def _scan_each_of_a_batch(c: _Conversion, operation: Operation) -> None:
    """Every input and output used to have a batch axis first, which an outer Scan now takes."""
    lengths, *batches = operation.inputs
    if lengths:
        raise Unconvertible("it has no sequence_lens there")
    inputs, outputs = (
        [(c.namer(x), onnx.TypeProto()) for x in side] for side in (batches, operation.outputs)
    )
    attributes = {
        k.replace("directions", "scan_input_directions"): v for k, v in operation.attributes.items()
    }
    inner = Operation("Scan", tuple(dict(inputs)), tuple(dict(outputs)), attributes)
    operation.inputs = tuple(batches)
    operation.attributes = {"body": Subgraph([inner], inputs, outputs), "num_scan_inputs": len(batches)}


@_rule(_UP, 10, "Upsample")
def _upsample_is_resize(c: _Conversion, operation: Operation) -> None:
    operation.op_type = "Resize"


@_rule(_UP, 11, "Resize")
def _keep_coordinates(c: _Conversion, operation: Operation) -> None:
    """The nearest element used to be the next one where an axis shrinks, and else the one before."""
    x, scales = operation.inputs
    old = {"coordinate_transformation_mode": "asymmetric"}
    known = c.value_of(scales)
    if _setting(operation, "mode", b"nearest") == b"nearest" and (known is None or (known < 1).any()):
        one = c.constant(1, np.float32)
        x = c.before("Resize", x, "", c.before("Min", scales, one), nearest_mode="ceil", **old)
        scales = c.before("Max", scales, one)
    operation.inputs = x, "", scales
    operation.attributes |= {**old, "nearest_mode": "floor"}


@_rule(_UP, 13, "Resize")
def _leave_out_empty_scales(c: _Conversion, operation: Operation) -> None:
    if any(operation.inputs[3:]):
        _set_input(operation, 2, "")


@_rule(_UP, 11, "Scatter")
def _scatter_is_scatter_elements(c: _Conversion, operation: Operation) -> None:
    operation.op_type = "ScatterElements"


@_rule(_UP, 13, "Softmax", "LogSoftmax", "Hardmax")
def _keep_rows(c: _Conversion, operation: Operation) -> None:
    """These used to work on all the axes from `axis` on, taken as one."""
    (x,), axis = operation.inputs, _setting(operation, "axis", 1)
    operation.attributes["axis"] = -1
    if axis != -1 and not c.is_rough and len(sizes_in(c.type_of(x)) or ()) != axis + 1:
        operation.inputs = (c.before("Flatten", x, axis=axis),)
        c.after(operation, "Reshape", c.before("Shape", x), allowzero=1)


@_rule(_UP, 16, "RoiAlign")
def _keep_corners(c: _Conversion, operation: Operation) -> None:
    operation.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@_rule(_UP, 18, "Split")
def _count_parts(c: _Conversion, operation: Operation) -> None:
    if not any(operation.inputs[1:]):
        operation.inputs = operation.inputs[:1]
        operation.attributes["num_outputs"] = len(operation.outputs)


@_rule(_DOWN, 18, "Split")
def _size_parts(c: _Conversion, operation: Operation) -> None:
    """The last of `num_outputs` parts may be shorter, which older versions must be told."""
    if (count := _setting(operation, "num_outputs")) is not None:
        del operation.attributes["num_outputs"]
        x, axis = operation.inputs[0], c.constant([_setting(operation, "axis", 0)], np.int64)
        length = c.before("Gather", c.before("Shape", x), axis)
        padded = c.before("Add", length, c.constant(count - 1, np.int64))
        part = c.before("Div", padded, c.constant(count, np.int64))
        last = c.before("Sub", length, c.before("Mul", part, c.constant(count - 1, np.int64)))
        operation.inputs = x, c.before("Concat", *[part] * (count - 1), last, axis=0)


@_rule(_UP, 20, "GridSample")
def _new_mode_names(c: _Conversion, operation: Operation) -> None:
    mode = _setting(operation, "mode", b"bilinear")
    operation.attributes["mode"] = _GRID_MODES.get(mode, mode)


@_rule(_DOWN, 20, "GridSample")
def _old_mode_names(c: _Conversion, operation: Operation) -> None:
    mode = _setting(operation, "mode", b"linear")
    operation.attributes["mode"] = {new: old for old, new in _GRID_MODES.items()}.get(mode, mode)


@_rule(_UP, 21, "GroupNormalization")
def _weigh_channels(c: _Conversion, operation: Operation) -> None:
    """Scale and bias used to have a number for each group."""
    x, *weights = operation.inputs
    groups = c.constant([_setting(operation, "num_groups")], np.int64)
    shape = c.before("Concat", groups, c.before("Div", c.before("Shape", x, start=1, end=2), groups), axis=0)
    column, flat = c.constant([-1, 1], np.int64), c.constant([-1], np.int64)
    repeated = (c.before("Expand", c.before("Reshape", weight, column), shape) for weight in weights)
    operation.inputs = x, *(c.before("Reshape", weight, flat) for weight in repeated)


@_rule(_DOWN, 21, "GroupNormalization")
def _refuse_channels(c: _Conversion, operation: Operation) -> None:
    raise Unconvertible("it has one weight for each group there")


@_rule(_DOWN, 28, "Mod")
def _refuse_floored_floats(c: _Conversion, operation: Operation) -> None:
    dtypes = [dtype_in(c.type_of(name)) for name in operation.inputs]
    if not _setting(operation, "fmod") and any(
        dtype is not None and dtype.kind not in "iu" for dtype in dtypes
    ):
        raise Unconvertible("floats need fmod=1 there")
