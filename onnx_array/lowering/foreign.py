"""The nodes of loaded models and of `ox.op`, copied into our model."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Failure, located
from ..graph import primitives as p
from ..graph.node import Node
from .boundaries import fragment_inputs, rounded
from .builder import Builder
from .checks import Check, checked, failure_named
from .emit import emits
from .fragments import Fragment
from .operations import OWN_NAME, Operation, Subgraph
from .opset_rules import Unconvertible
from .opsets import converted


@emits(p.result_of)
def _result_of(b: Builder, node: Node, results: Sequence[str]) -> str:
    name = results[node.params["index"]]
    if node.inputs[0].op is not p.foreign:
        return name
    name = rounded(b, name, node.dtype)
    if b.model.style.portable:
        return name
    # A few kernels disagree with their own inference. Unlike a test of the shape, this is not folded away.
    message = f"a result of {node.inputs[0].params['fragment'].label} does not have the shape inferred for it"
    label = b.failing(Failure(ValueError, message, node.source))
    return b.op("Reshape", name, b.shape(node.shape), name=label, allowzero=1)


@emits(p.size_of)
def _size_of(b: Builder, node: Node, results: Sequence[str]) -> str:
    return b.op("Gather", b.op("Shape", results[node.params["index"]]), b.constant(node.params["axis"]))


@emits(p.foreign)
def _foreign(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    original, given = node.params["fragment"], dict(zip(node.params["inputs"], node.inputs))
    try:
        is_newer = original.opsets[""] > b.model.opset  # then a constant operand may become an attribute
        fragment = converted(original.with_constants(given) if is_newer else original, b.model.opsets)
    except Unconvertible as error:
        raise located(ValueError(str(error)), node.source) from None
    copy = _Copy(b, fragment, fragment_inputs(b, original, given))
    b.operations += map(copy.operation, fragment.scope.operations)
    results = [copy.name(name) for name, _ in fragment.scope.outputs]
    for index, type_, failure in node.params["doubted_ranks"]:
        rank = b.op("Size", b.op("Shape", results[index]))
        check = Check(b.op("Equal", rank, b.constant(len(type_.shape))), failure)
        results[index] = checked(b, results[index], type_, [check])
    return results


class _Copy:
    """One use of a fragment. All uses share its constants."""

    def __init__(self, b: Builder, fragment: Fragment, inputs: dict[str, str]) -> None:
        self._b, self._fragment, self._names = b, fragment, {"": "", **inputs}

    def name(self, own: str) -> str:
        b, constants = self._b, self._fragment.constants
        if own not in self._names:
            label = self._names[own] = b.initializer(constants[own]) if own in constants else b.fresh(own)
            if own not in constants or constants[own].scalar is None:  # a number is shared, and spelled out
                b.model.given_names.setdefault(label, own)
            if own in self._fragment.types:
                b.model.loose_types[label] = self._fragment.types[own]
        return self._names[own]

    def operation(self, operation: Operation) -> Operation:
        assert self._b.current is not None
        failure = failure_named(operation.name)
        text = "" if ": " in operation.name else OWN_NAME
        return operation.with_bodies(
            self._body,
            inputs=tuple(map(self.name, operation.inputs)),
            outputs=tuple(map(self.name, operation.outputs)),
            name=self._b.failing(failure, text=text) if failure else "",
            source=self._b.current.source,
        )

    def _body(self, body: Subgraph) -> Subgraph:
        inputs, outputs = (
            [(self.name(x), type_) for x, type_ in side] for side in (body.inputs, body.outputs)
        )
        return Subgraph(list(map(self.operation, body.operations)), inputs, outputs)
