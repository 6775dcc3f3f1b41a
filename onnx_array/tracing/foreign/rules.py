"""A custom operator's rule for types: asking it, and letting onnx's shape inference ask it."""

from __future__ import annotations

import atexit
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from ...errors import located
from ...graph import shape_env, sizes
from ...graph.node import ArrayType
from ...graph.primitives import OperatorName
from ...graph.sizes import to_size
from ...introspection import signature_of
from ...locks import Lock
from ...reading.size_names import SizeNames
from ...reading.value_types import dtype_in, sizes_in
from ...tensors.numbers import Dim, to_dim
from ..export.specs import Spec
from .inference import Inferred

_registered: dict[OperatorName, Rule] = {}
_lock = Lock()


class Rule:
    def __init__(
        self, operator: OperatorName, infer: Callable[..., Any], defaults: Mapping[str, Any]
    ) -> None:
        self.operator, self._infer, self._defaults = operator, infer, defaults
        parameters = signature_of(infer).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        self._wanted = None if takes_all else set(parameters)
        self._kinds: dict[str, str] = {}

    def __call__(self, inputs: Sequence[ArrayType], attributes: Mapping[str, Any]) -> list[Inferred]:
        """Return the types of the outputs. A size in them is None where only a run can tell."""
        plain = [ArrayType(dtype, tuple(map(to_dim, shape))) for dtype, shape in inputs]
        wanted = {k: v for k, v in attributes.items() if self._wanted is None or k in self._wanted}
        named = {str(size): size for _, shape in inputs for size in shape}
        try:
            return [_output_type(*parts, named) for parts in _listed(self._infer(*plain, **wanted))]
        except Exception as error:
            raise self._blamed(error) from error

    def _blamed(self, error: Exception) -> Exception:
        """Return an error of the same kind, if that can be made, which names the operator."""
        message = f"the infer rule of {self.operator} failed: {error}"
        try:
            blamed = type(error)(message)
        except Exception:
            blamed = RuntimeError(message)
        return located(blamed if message in repr(blamed) + str(blamed) else RuntimeError(message))

    @property
    def is_registered(self) -> bool:
        return _registered.get(self.operator) is self

    def declare(self, attributes: Mapping[str, onnx.AttributeProto]) -> None:
        """Note the kinds of attributes, as onnx's checker refuses one that a schema does not have."""
        kinds = self._kinds | {name: x.AttributeType.Name(x.type) for name, x in attributes.items()}
        if kinds != self._kinds:
            self._kinds = kinds
            if self.is_registered:
                self.register()

    def register(self) -> None:
        domain, name, version = self.operator
        anything = [f"tensor({text.lower()})" for text in onnx.TensorProto.DataType.keys()[1:]]
        variadic = {"param_option": OpSchema.FormalParameterOption.Variadic, "is_homogeneous": False}
        schema = OpSchema(
            name,
            domain,
            version,
            inputs=[OpSchema.FormalParameter("inputs", "T", min_arity=0, **variadic)],  # type: ignore[arg-type]
            outputs=[OpSchema.FormalParameter("outputs", "T", **variadic)],  # type: ignore[arg-type]
            type_constraints=[("T", anything, "")],
            attributes=[
                OpSchema.Attribute(key, getattr(OpSchema.AttrType, kind), "", required=False)
                for key, kind in self._kinds.items()
            ],
        )
        schema.set_type_and_shape_inference_function(self._infer_for_onnx)
        with _lock.held():
            if self.operator in _registered:
                _registered[self.operator].unregister()
            elif (
                onnx.defs.has(name, version, domain)
                and onnx.defs.get_schema(name, version, domain).since_version == version
            ):
                raise located(ValueError(f"onnx already has an operator {self.operator}"))
            onnx.defs.register_schema(schema)
            _registered[self.operator] = self

    def unregister(self) -> None:
        with _lock.held():
            if self.is_registered:
                del _registered[self.operator]
                onnx.defs.deregister_schema(self.operator.name, self.operator.version, self.operator.domain)

    def _infer_for_onnx(self, context: Any) -> None:
        protos = [
            context.get_input_type(at) for at in range(context.get_num_inputs()) if context.has_input(at)
        ]
        names = SizeNames()
        inputs = [type_ for proto in protos if (type_ := _array_type(proto, names))]
        if len(inputs) < len(protos):
            return  # the rule is promised a dtype and a shape
        given = {name: context.get_attribute(name) for name in self._defaults}
        attributes = {**self._defaults, **{k: _plain(x) for k, x in given.items() if x is not None}}
        with shape_env.recording(shape_env.ShapeEnv()):
            outputs = self(inputs, {k: x for k, x in attributes.items() if x is not inspect.Parameter.empty})
        for at, (dtype, shape) in enumerate(outputs[: context.get_num_outputs()]):
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            context.set_output_type(
                at, helper.make_tensor_type_proto(element, list(map(names.dimension, shape or ())))
            )


@atexit.register
def _unregister_all() -> None:
    """onnx's registry outlives the interpreter, and would free our functions after it has gone."""
    for rule in list(_registered.values()):
        rule.unregister()


def _array_type(type_: onnx.TypeProto | None, names: SizeNames) -> ArrayType | None:
    if type_ is None or (dtype := dtype_in(type_)) is None or (dimensions := sizes_in(type_)) is None:
        return None
    shape = map(names.size, dimensions)
    return ArrayType(dtype, tuple(sizes.Symbol("unknown").expr if size is None else size for size in shape))


def _plain(attribute: onnx.AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return value.decode() if isinstance(value, bytes) else value

    return plain(helper.get_attribute_value(attribute))


def _parts_of(answer: Any) -> tuple[Any, Any] | None:
    """Return the dtype and the shape, if `answer` is the type of one output."""
    if isinstance(answer, Spec):
        return answer.dtype, answer.shape
    if isinstance(answer, tuple | list) and len(answer) == 2:
        for dtype, shape in (answer, answer[::-1]):
            if isinstance(dtype, np.dtype | type | str) and isinstance(shape, tuple | list):
                return dtype, shape
    return None


def _listed(answer: Any) -> list[tuple[Any, Any]]:
    items = answer if isinstance(answer, tuple | list) and not _parts_of(answer) else [answer]
    types = list(filter(None, map(_parts_of, items)))
    if not types or len(types) < len(items):
        raise TypeError(f"it must return (dtype, shape), or a list of those, not {answer!r}")
    return types


def _output_type(dtype: Any, shape: Any, named: Mapping[str, sizes.Size]) -> Inferred:
    def size(given: Any) -> sizes.Size | None:
        if given is None or isinstance(given, str):
            return named.get(given or "")
        if type(given) is not Dim and to_size(given) < 0:  # type: ignore[operator]
            raise ValueError(f"a size cannot be {given}; None stands for one that only a run can tell")
        return to_size(given)

    return Inferred(np.dtype(dtype), tuple(map(size, shape)))
