"""Converting a fragment to other opsets.

Most new versions of an operator only allow more, and its nodes stay as they are. The others have a rule.
onnx's version converter has gaps, and changes answers: a Resize of opset 10 that shrinks, for one.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import onnx
from onnx import helper

from ..reading.onnx_inference import InferenceError, with_every_type
from ..reading.protos import every
from .fragments import Fragment
from .operations import Operation, Subgraph
from .opset_rules import DOWN, UP, Unconvertible
from .rewriter import Rewriter, Types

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
        fragment.conversions[key] = _Conversion(fragment, target).run()
    return fragment.conversions[key]


class _Conversion:
    def __init__(self, fragment: Fragment, target: dict[str, int], with_types: bool = True) -> None:
        self._fragment, self._target = fragment, target
        self._rewriter = Rewriter(fragment, self._infer_types if with_types else None)

    def run(self) -> Fragment:
        old = self._fragment
        new = Fragment(old.label, self._scope(old.scope), self._rewriter.constants, old.types, self._target)
        if self._target[""] < old.opsets[""]:
            try:
                with_every_type(*new.outline(dict(new.scope.inputs), {}), check_type=True, strict_mode=True)
            except InferenceError as error:
                raise Unconvertible(f"{old.label} does not fit opset {self._target['']}: {error}") from None
        return new

    def _scope(self, scope: Subgraph) -> Subgraph:
        operations = []
        for operation in scope.operations:
            operation = operation.with_bodies(self._scope)
            old, new = self._fragment.opsets[operation.domain], self._target[operation.domain]
            try:
                self._convert(operation, old, new)
            except Unconvertible as reason:
                raise Unconvertible(
                    f"{self._fragment.label} has a {operation.op_type} node that cannot go from opset {old} "
                    f"to {new}{operation.domain and f' of {operation.domain}'}: {reason}"
                ) from None
            operations += self._rewriter.finish(operation)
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
                rule(self._rewriter, operation)
        _fit_schema(operation, old, new)

    def _infer_types(self) -> Types:
        """onnx infers them best in new opsets, and so from a conversion that does without them."""
        old = self._fragment
        newest = {domain: max(version, self._target[domain]) for domain, version in old.opsets.items()}
        rough = _Conversion(old, newest, with_types=False).run()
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
