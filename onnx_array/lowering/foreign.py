"""Other people's nodes, copied into our model, and custom operators, as ONNX functions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import onnx
from onnx import helper, numpy_helper

from ..errors import located
from ..graph.facts import Failure
from ..graph.node import FLOAT16, Node
from .builder import Builder, ModelParts, emits
from .checks import Check, checked, failure_named
from .fragments import Fragment
from .model import graph_proto, imports_for
from .operations import Operation, Subgraph
from .opsets import Unconvertible, converted
from .protos import sizes_in


@emits("result_of")
def _result_of(b: Builder, node: Node, results: Sequence[str]) -> str:
    name = results[node.params["index"]]
    if node.inputs[0].op != "foreign":
        return name
    if node.dtype == FLOAT16 and b.strict:
        name = _rounded(b, name)
    if b.model.style.portable:
        return name
    # A few kernels disagree with their own inference. Unlike a test of the shape, this is not folded away.
    message = f"a result of {node.inputs[0].params['fragment'].label} does not have the shape inferred for it"
    label = b.failing(Failure(ValueError, message, node.source))
    return b.op("Reshape", name, b.shape(node.shape), name=label, allowzero=1)


@emits("size_of")
def _size_of(b: Builder, node: Node, results: Sequence[str]) -> str:
    return b.op("Gather", b.op("Shape", results[node.params["index"]]), b.constant(node.params["axis"]))


@emits("foreign")
def _foreign(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    original, given = node.params["fragment"], dict(zip(node.params["inputs"], node.inputs))
    try:
        is_newer = original.opsets[""] > b.model.opset  # then a constant operand may become an attribute
        fragment = converted(original.with_constants(given) if is_newer else original, b.model.opsets)
    except Unconvertible as error:
        raise located(ValueError(str(error)), node.source) from None
    inputs = {own: _handed_over(b, name, given[own], original, own) for own, name in zip(given, operands)}
    copy = _Copy(b, fragment, inputs)
    b.operations += map(copy.operation, fragment.scope.operations)
    results = [copy.name(name) for name, _ in fragment.scope.outputs]
    for index, type_, failure in node.params["doubted_ranks"]:
        rank = b.op("Size", b.op("Shape", results[index]))
        check = Check(b.op("Equal", rank, b.constant(len(type_.shape))), failure)
        results[index] = checked(b, results[index], type_, [check])
    return results


def _handed_over(b: Builder, name: str, operand: Node, fragment: Fragment, own: str) -> str:
    """Return the value `name`, as the input `own` of `fragment` is to see it."""
    if operand.dtype == FLOAT16 and operand.inputs and b.strict:
        name = _rounded(b, name)
    declared = sizes_in(fragment.declared(own)) or (None,) * operand.ndim
    knows_more = any(isinstance(a, int) and not isinstance(d, int) for a, d in zip(operand.shape, declared))
    if "If" not in fragment.operators or not knows_more or operand.value is not None:
        return name
    # A branch for other sizes would fail shape inference, so hide them behind a Size, which is never folded.
    shape = b.op("Max", b.op("Shape", name), b.op("Neg", b.op("Size", name)))
    hidden = b.op("Reshape", name, shape, allowzero=1)
    b.model.loose_types[hidden] = helper.make_tensor_type_proto(
        helper.np_dtype_to_tensor_dtype(operand.dtype), [s if isinstance(s, int) else None for s in declared]
    )
    return hidden


def _rounded(b: Builder, name: str) -> str:
    """onnxruntime computes float16 in float32, and rounds only where two nodes in a row need not."""
    axes = b.constant([0])
    return b.op("Squeeze", b.op("Unsqueeze", name, axes), axes)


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
        return operation.with_bodies(
            self._body,
            inputs=tuple(map(self.name, operation.inputs)),
            outputs=tuple(map(self.name, operation.outputs)),
            name=self._b.failing(failure) if failure else "",
            source=self._b.current.source,
        )

    def _body(self, body: Subgraph) -> Subgraph:
        inputs, outputs = (
            [(self.name(x), type_) for x, type_ in side] for side in (body.inputs, body.outputs)
        )
        return Subgraph(list(map(self.operation, body.operations)), inputs, outputs)


@emits("call")
def _call(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    body, operator = node.params["body"], node.params["operator"]
    if not b.model.style.portable:
        inner = Builder(b.model, b)
        results = inner.emit(body, operands)
        b.operations += inner.operations
        return results
    name = _add_function(b.model, _function(b.model, node))
    outputs = b.several(name, operands, len(body.outputs), domain=operator.domain)
    b.operations[-1].attributes.update(node.params["attributes"])
    return outputs


def _function(model: ModelParts, node: Node) -> onnx.FunctionProto:
    body, operator = node.params["body"], node.params["operator"]
    inputs = [parameter.params["name"] for parameter in body.parameters]
    outputs = [f"output.{index}" for index in range(len(body.outputs))]  # no parameter has a dot in its name
    parts = ModelParts(
        model.opsets,
        frozenset([*inputs, *outputs]),
        model.style,
        failures=model.failures,
        functions=model.functions,
    )
    graph, constants = graph_proto(body, parts, inputs, outputs, operator.name, is_function=True)
    # A function cannot read the initializers of a model.
    literals = [
        helper.make_node("Constant", [], [k], k, value=numpy_helper.from_array(v))
        for k, v in constants.items()
    ]
    return helper.make_function(
        operator.domain,
        operator.name,
        inputs,
        outputs,
        [*literals, *graph.node],
        imports_for(graph, model.opsets),
        sorted(node.params["attributes"]),
    )


def _add_function(model: ModelParts, function: onnx.FunctionProto) -> str:
    """Return the name under which the model has this body. Not all runtimes tell overloads apart."""
    stem, numbers = function.name, itertools.count(2)
    while model.functions.setdefault((function.domain, function.name), function) != function:
        function.name = f"{stem}_{next(numbers)}"
    return function.name
