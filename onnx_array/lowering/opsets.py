"""Converting a fragment to other opsets.

Most new versions of an operator only allow more, and its nodes stay as they are. The others have a rule.
onnx's version converter has gaps, and changes answers: a Resize of opset 10 that shrinks, for one.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..graph.node import constant
from ..locks import cached_property
from .fragments import Fragment
from .naming import Namer
from .operations import Operation, Subgraph, nested
from .opset_rules import DOWN, UP, Unconvertible
from .protos import every, with_every_type

_NEW_SETTINGS = {
    ("Pad", "mode", b"wrap"): 19,
    ("Resize", "coordinate_transformation_mode", b"half_pixel_symmetric"): 19,
    **{(op, "reduction", how): 18 for op in ("ScatterElements", "ScatterND") for how in (b"max", b"min")},
}


def converted(fragment: Fragment, opsets: Mapping[str, int]) -> Fragment:
    """Return the same computation for these versions of its domains."""
    target = {domain: opsets.get(domain, version) for domain, version in fragment.opsets.items()}
    if target == fragment.opsets:
        return fragment
    key = tuple(target.items())
    if key not in fragment.conversions:
        fragment.conversions[key] = Conversion(fragment, target).run()
    return fragment.conversions[key]


class Conversion:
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
        rules = UP if old < new else DOWN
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
        rough = Conversion(old, newest, is_rough=True).run()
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
        value = operation.setting(key)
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
