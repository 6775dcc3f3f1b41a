"""An ONNX model as a program."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..locks import cached_property
from ..reading import ir
from ..reading.protos import copy_of
from ..reading.reader import read_model
from .programs import Body, Dependence, Entry, Instruction, Key, Program, Runner, ScannedValue, Values
from .provenance import source_of
from .runtimes import REFERENCE, Environment, Run, Runtime

_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil
    Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity
    LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu
    Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh ThresholdedRelu Xor
""".split()
_MOVING_THE_FIRST = """
    Compress DepthToSpace Expand Flatten Gather GatherElements GatherND Reshape ReverseSequence Slice
    SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze
""".split()
_MIXING = """
    AveragePool Conv ConvTranspose CumSum DFT Einsum Gemm GlobalAveragePool LayerNormalization MatMul ReduceL1
    ReduceL2 ReduceMean ReduceProd ReduceSum ReduceSumSquare
""".split()
_MOVED = dict.fromkeys(_MOVING_THE_FIRST, (0,)) | {"Where": (1, 2)}
_MOVED |= dict.fromkeys(["Pad", "Scatter", "ScatterElements", "ScatterND"], (0, 2))
_DEPENDENCES = (
    dict.fromkeys(_ELEMENTWISE, Dependence.ELEMENTWISE)
    | dict.fromkeys([*_MOVED, "Concat"], Dependence.MOVING)
    | dict.fromkeys(_MIXING, Dependence.MIXING)
    | dict.fromkeys(["IsNaN", "IsInf", "Shape", "Size", "EyeLike"], Dependence.NONE)
    | dict.fromkeys(["If", "Loop", "Scan"], Dependence.CONTROL)
)


class ModelProgram(Program):
    def __init__(
        self, model: onnx.ModelProto, environment: Environment, inputs: Sequence[str], is_body: bool = False
    ) -> None:
        super().__init__(is_body)
        self._model, self._environment, self._graph = model, environment, read_model(model).graph
        self._initializers = {x.name: x.tensor for x in self._graph.initializers}
        self._bodies: dict[tuple[ir.Node, str], tuple[ModelProgram, dict[Key, Key]]] = {}
        self.inputs, self.outputs = inputs, _names(self._graph.outputs)
        self.instructions = [_instruction(node) for node in self._graph.sorted_nodes()]
        self.entries = {name: Entry(name, "input") for name in inputs}
        for instruction in self.instructions:
            self.entries |= {
                str(key): Entry(key, instruction.op_type, instruction.source) for key in instruction.outputs
            }

    def _compile(self, wanted: Sequence[Key], runtime: Runtime) -> Runner:
        outputs = set(self.outputs)
        extra = [str(key) for key in wanted if key not in outputs]

        @functools.lru_cache(maxsize=4)
        def runner_for(types: tuple[Any, ...]) -> Run:
            """A body's inputs need not declare types, and their shapes may change at each iteration."""
            for value, type_ in zip(self._model.graph.input, types):
                if type_ is not None and not value.type.HasField("optional_type"):
                    value.type.CopyFrom(_declared(*type_))
            return runtime.runner(self._model, extra, self._environment, self.is_body)

        def run(feed: Mapping[Key, Any]) -> Values:
            inputs = {str(key): feed[key] for key in self.inputs}
            runner = runner_for(tuple(map(_type_of, inputs.values())) if self.is_body else ())
            return dict(zip([*self.outputs, *extra], runner(inputs)))

        return run

    def constant(self, key: Key) -> Any:
        name = str(key)
        if name in self._environment.weights:
            return self._environment.weights[name]
        tensor = self._initializers.get(name)
        return numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else None

    @cached_property
    def _visible(self) -> frozenset[Key]:
        sources = {
            key: instruction.source for instruction in self.instructions for key in instruction.outputs
        }
        crossing = (
            key
            for instruction in self.instructions
            for key in instruction.inputs
            if sources.get(key) != instruction.source
        )
        unmarked = (key for key, source in sources.items() if not source)
        return frozenset([*self.inputs, *self.outputs, *unmarked, *(k for k in crossing if k in sources)])

    def visible(self) -> frozenset[Key]:
        return self._visible

    def move(self, instruction: Instruction, operands: Sequence[Any]) -> Sequence[np.ndarray] | None:
        node = copy_of(instruction.node.proto)
        names = (f"operand{index}" for index in range(len(operands)))
        node.input[:] = [name and next(names) for name in node.input]  # one value may have two roles
        feed = dict(zip(filter(None, node.input), operands))
        graph = helper.make_graph([node], "move", _untyped(feed), _untyped(map(str, instruction.outputs)))
        model = helper.make_model(graph, opset_imports=self._model.opset_import)
        try:
            return REFERENCE.runner(model, [], Environment(), True)(feed)
        except RuntimeError:
            return None

    def body(self, instruction: Instruction, values: Values) -> Body | None:
        node: ir.Node = instruction.node
        if node.op_type == "If":
            arm = "then" if values[node.proto.input[0]] else "else"
            program, captured = self._inner(node, f"{arm}_branch")
            results = _names(node.bodies[f"{arm}_branch"].outputs)
            return Body(program, 1, captured, _pairs(results, node.proto.output), f"the {arm} branch")
        if node.op_type == "Loop":
            return self._loop(node, values)
        is_batched = self._graph.opsets[""] < 9
        return None if is_batched else self._scan(node, values)

    def _loop(self, node: ir.Node, values: Values) -> Body | None:
        graph, operands, outputs = node.bodies["body"], node.proto.input, node.proto.output
        limit, first, *initial = [*operands, "", ""][: max(2, len(operands))]
        (counter, flag, *state), (condition, *results) = _names(graph.inputs), _names(graph.outputs)
        shapes = [(1,) * len(type_.tensor_type.shape.dim) for type_ in graph.input_types[:2]]
        given: Values = {counter: np.zeros(shapes[0], np.int64), flag: np.ones(shapes[1], bool)}
        program, captured = self._inner(node, "body")
        max_iterations = 0 if first and not values[first] else max(values[limit].item(), 0) if limit else None
        return Body(
            program,
            max_iterations,
            captured | dict(zip(state, initial)),
            _pairs(results[: len(state)], outputs),
            carried=dict(zip([flag, *state], [condition, *results])),
            stacks=[ScannedValue(*pair) for pair in _pairs(results[len(state) :], outputs[len(state) :])],
            counter=counter,
            condition=condition,
            given=given,
        )

    def _scan(self, node: ir.Node, values: Values) -> Body:
        inputs, outputs = _names(node.bodies["body"].inputs), _names(node.bodies["body"].outputs)
        carried = len(inputs) - node.integer("num_scan_inputs")
        lists = {name: attribute.ints for name, attribute in node.attributes.items()}

        def scanned(side: str, inner: list[str], outer: Sequence[str]) -> list[ScannedValue]:
            axes, ways = (lists.get(f"scan_{side}_{x}", [0] * len(inner)) for x in ("axes", "directions"))
            return [
                ScannedValue(*parts)
                for parts in zip(inner[carried:], outer[carried:], axes, ways)
                if parts[1]
            ]

        rows = scanned("input", inputs, node.proto.input)
        initial = dict(zip(inputs[:carried], node.proto.input))
        length = values[rows[0].outer].shape[rows[0].axis]
        program, captured = self._inner(node, "body")
        return Body(
            program,
            length,
            captured | initial,
            _pairs(outputs[:carried], node.proto.output),
            carried=dict(zip(inputs[:carried], outputs)),
            rows=rows,
            stacks=scanned("output", outputs, node.proto.output),
        )

    def _inner(self, node: ir.Node, attribute: str) -> tuple[ModelProgram, dict[Key, Key]]:
        """Return a body as a program, and the outer values that it takes as inputs."""
        if (node, attribute) not in self._bodies:
            body = node.bodies[attribute]
            model = self._as_model(node.attributes[attribute].g, body.captures)
            inputs = _names(model.graph.input)
            captured: dict[Key, Key] = {name: name for name in inputs[len(body.inputs) :]}
            self._bodies[node, attribute] = (
                ModelProgram(model, self._environment, inputs, is_body=True),
                captured,
            )
        return self._bodies[node, attribute]

    def _as_model(self, body: onnx.GraphProto, captures: Sequence[ir.Value]) -> onnx.ModelProto:
        """Outer constants stay constants, as shape inference and the optimisers read them."""
        version = max(self._model.ir_version, 4)
        model = helper.make_model(body, opset_imports=self._model.opset_import, ir_version=version)
        graph = model.graph
        del graph.node[:], graph.output[:]
        for value in captures:
            if value.producer and value.producer.operator == "Constant":
                graph.node.append(value.producer.proto)
            elif isinstance(value.tensor, onnx.TensorProto) and value.name not in self.inputs:
                graph.initializer.append(value.tensor)
            else:
                graph.input.add(name=value.name, type=value.type)
        graph.node.extend(body.node)
        graph.output.extend(_untyped(dict.fromkeys(_names(body.output))))
        return model


def _instruction(node: ir.Node) -> Instruction:
    given, outputs = _names(node.operands), _names(node.results)
    inputs = [*given, *_names(node.captures)]
    dependence = Dependence.ANY if node.domain else _DEPENDENCES.get(node.op_type, Dependence.ANY)
    if ("reduction" in node.attributes and node.attributes["reduction"].s != b"none") or (
        node.op_type == "Pad" and len(node.inputs) < 2  # its value is then an attribute
    ):
        dependence = Dependence.ANY
    if node.op_type == "Equal" and len(set(given)) == 1:
        dependence = Dependence.NONE
    moved = [i for i in _MOVED.get(node.op_type, range(len(given))) if i < len(given) and node.inputs[i]]
    name = node.name or next(iter(outputs), node.op_type)
    return Instruction(node, name, node.op_type, inputs, outputs, dependence, moved, source_of(node.proto))


def _names(values: Any) -> list[str]:
    return [value.name for value in values]


def _untyped(names: Any) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in names]


def _pairs(inner: Sequence[Key], outer: Sequence[str]) -> list[tuple[Key, Key]]:
    return [(a, b) for a, b in zip(inner, outer) if b]


def _type_of(value: Any) -> tuple[np.dtype, tuple[int, ...] | None] | None:
    """Return the dtype, and the shape unless it is a sequence. None if the value does not tell."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape
    return (value[0].dtype, None) if isinstance(value, list) and value else None


def _declared(dtype: np.dtype, shape: tuple[int, ...] | None) -> onnx.TypeProto:
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)
    return helper.make_sequence_type_proto(tensor) if shape is None else tensor
