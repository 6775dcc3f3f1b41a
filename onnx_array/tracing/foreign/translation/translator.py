"""Going through a model's nodes.

A node is translated by its rule, or else through the function by which the standard defines it. Any other
stays an ONNX node of its own, which runs, and is an error only to a derivative that must pass through it.
"""

from __future__ import annotations

import contextlib
import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any, NoReturn

import onnx
from onnx import helper

from ....errors import TracingError
from ....graph.node import DTYPES, Node
from ....graph.rules import Function
from ....lowering.fragments import Fragment, fragment_of
from ....lowering.operations import Operation, Subgraph, nested
from ....lowering.opset_rules import Unconvertible
from ....lowering.opsets import converted
from ....reading.tensors import to_array
from ....tensors import JitTensor
from ....tensors.promotion import to_node

_OLDEST_OPSET = 21  # the rules know only the operators' forms from here on

Keep = Callable[[Fragment, Mapping[str, Node], Sequence[str]], list[Any]]
"""Records a fragment as it is, and returns the results that have these names."""

RULES: dict[str, Callable[..., Any]] = {}


def translates(*names: str) -> Callable[[Function], Function]:
    """Register `rule(*inputs, **attributes)`, on tensors. It may raise NotImplementedError.

    An input that is left out is None, and a subgraph is a function. A rule that has a parameter `outputs`
    gets their number.
    """

    def register(rule: Function) -> Function:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class _MustStayWhole(Exception):
    """A node cannot stand alone, as when it gives a sequence, which no node of ours could take."""


def translated(fragment: Fragment, operands: Mapping[str, Node], keep: Keep) -> list[JitTensor] | str:
    """Record `fragment` on these inputs, and return its results; or say which operator prevents that."""
    try:
        modern = converted(fragment, {"": max(fragment.opsets[""], _OLDEST_OPSET)})
        return list(
            map(JitTensor, _Translator(modern, keep).run(modern.scope, modern.constants | dict(operands)))
        )
    except Unconvertible as reason:
        return f"{fragment.label} ({reason})"
    except _MustStayWhole as label:
        return str(label)


class _Translator:
    def __init__(self, fragment: Fragment, keep: Keep) -> None:
        self._fragment, self._keep = fragment, keep

    def run(self, scope: Subgraph, values: MutableMapping[str, Node]) -> list[Node]:
        for operation in scope.operations:
            results = self._by_rule(operation, values) or self._by_definition(operation, values)
            values.update(zip(operation.outputs, results) if results else self._kept(operation, values))
        return [values[name] for name, _ in scope.outputs]

    def _by_rule(self, operation: Operation, values: Mapping[str, Node]) -> list[Node] | None:
        rule = RULES.get(".".join(filter(None, [operation.domain, operation.op_type])))
        if rule is None or any(values[name].dtype not in DTYPES for name in filter(None, operation.inputs)):
            return None
        inputs = [JitTensor(values[name]) if name else None for name in operation.inputs]
        attributes = {key: self._setting(operation, key, values) for key in operation.attributes}
        signature = inspect.signature(rule)
        if "outputs" in signature.parameters:
            attributes["outputs"] = len(operation.outputs)
        try:
            signature.bind(*inputs, **attributes)
        except TypeError:  # a setting that the rule does not know
            return None
        with contextlib.suppress(NotImplementedError, TracingError):
            results = rule(*inputs, **attributes)
            results = results if isinstance(results, tuple | list) else [results]
            if not any(operation.outputs[len(results) :]):
                return list(map(to_node, results))
        return None

    def _setting(self, operation: Operation, key: str, values: Any) -> Any:
        value = operation.setting(key)
        if isinstance(value, Subgraph):
            return lambda: list(map(JitTensor, self.run(value, ChainMap({}, values))))
        if isinstance(value, onnx.TensorProto):
            return to_array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _by_definition(self, operation: Operation, values: Mapping[str, Node]) -> list[Node] | None:
        operands = {name: values[name] for name in operation.inputs if name}
        if operation.domain or operation.bodies or any(x.dtype not in DTYPES for x in operands.values()):
            return None
        model = _defining_model(operation, operands, self._fragment.opsets[""])
        if model is None:
            return None
        results = translated(fragment_of(model, {}, operation.op_type), operands, _refuse)
        if isinstance(results, str):  # the operator itself is better than its parts
            return None
        by_name = dict(zip(operation.results, results))
        return [by_name.get(name, results[0]).node for name in operation.outputs]

    def _label(self, operation: Operation) -> str:
        whole = self._fragment.label
        return whole if whole == (own := f"the operator {operation.op_type}") else f"{own} of {whole}"

    def _kept(self, operation: Operation, values: Mapping[str, Node]) -> dict[str, Node]:
        whole, unknown = self._fragment, onnx.TypeProto()
        alone = Subgraph([operation], [], [(name, unknown) for name in operation.results])
        read = [name for inner in nested(alone) for name in inner.inputs]
        read += [name for inner in nested(alone) for body in inner.bodies for name, _ in body.outputs]
        operands = {name: values[name] for name in read if name in values}
        constants = {name: x for name, x in operands.items() if x is whole.constants.get(name)}
        operands = {name: x for name, x in operands.items() if name not in constants}
        alone.inputs = [(name, unknown) for name in operands]
        label = self._label(operation)
        try:
            results = self._keep(
                Fragment(label, alone, constants, whole.types, whole.opsets), operands, operation.results
            )
        except TracingError:
            raise _MustStayWhole(label) from None
        if not all(isinstance(y, JitTensor) for y in results):
            raise _MustStayWhole(label)
        return {name: y.node for name, y in zip(operation.results, results)}


def _refuse(fragment: Fragment, operands: Mapping[str, Node], names: Sequence[str]) -> NoReturn:
    raise _MustStayWhole(fragment.label)


def _defining_model(operation: Operation, operands: Mapping[str, Node], opset: int) -> onnx.ModelProto | None:
    """Return a model that calls the standard's function for an operator, if it has one."""
    if not onnx.defs.has(operation.op_type, opset):
        return None
    schema: Any = onnx.defs.get_schema(operation.op_type, opset)
    call = helper.make_node(operation.op_type, operation.inputs, operation.outputs)
    call.attribute.extend(
        value if isinstance(value, onnx.AttributeProto) else helper.make_attribute(key, value)
        for key, value in operation.attributes.items()
    )
    call.attribute.extend(
        formal.default_value
        for key, formal in schema.attributes.items()
        if formal.default_value.type and key not in operation.attributes
    )
    types = {
        name: helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(x.dtype), [n if isinstance(n, int) else None for n in x.shape]
        )
        for name, x in operands.items()
    }
    given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in operation.inputs]
    if version := max((v for v in schema.function_opset_versions if v <= opset), default=0):
        serialised = schema.get_function_with_opset_version(version)
    elif version := max(
        (v for v in schema.context_dependent_function_opset_versions if v <= opset), default=0
    ):
        serialised = schema.get_context_dependent_function_with_opset_version(
            version, call.SerializeToString(), given
        )
    else:
        return None
    function = onnx.FunctionProto.FromString(serialised)
    if not function.node:
        return None
    for at in reversed(range(len(function.output))):
        if at >= len(call.output) or not call.output[at]:
            del function.output[at : at + 1], call.output[at : at + 1]
    function.domain = call.domain = "definition"
    inputs = [helper.make_value_info(name, type_) for name, type_ in types.items()]
    graph = helper.make_graph(
        [call], "definition", inputs, [onnx.ValueInfoProto(name=y) for y in operation.results]
    )
    imports = [*function.opset_import, helper.make_opsetid(call.domain, 1)]
    return helper.make_model(graph, opset_imports=imports, functions=[function])
