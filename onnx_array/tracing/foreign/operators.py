"""`op`: any operator that onnx or onnxruntime knows, applied to tensors."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ... import settings
from ...errors import located
from ...functions.coded.strings import StringTensor
from ...functions.machinery.definition import USER_ERRORS
from ...functions.machinery.eager import LARGE
from ...graph.node import FLOAT32, FLOAT64, INT64
from ...lowering.fragments import Fragment, fragment_of
from ...reading.onnx_inference import InferenceError
from ...reading.value_types import dtype_named
from ...runtime.buffers import Buffers
from ...runtime.devices import CPU
from ...runtime.importing import import_model
from ...runtime.narrow import is_narrow
from ...runtime.options import DEFAULT_OPSET
from ...runtime.placement import ON_CPU
from ...runtime.session import Session
from ...tensors import Tensor
from ...tensors.eager import is_array
from ...tensors.promotion import dtype_of, holds_tensor
from ...tensors.scope import current_scope
from .inlining import inline
from .operator_schemas import Formal, Schema, attribute, schemas_of
from .ports import WIDER_KINDS, Port, delivered


def op(
    name: str,
    /,
    *inputs: Any,
    domain: str | None = None,
    outputs: int | None = None,
    opset: int | None = None,
    **attributes: Any,
) -> Any:
    """Apply an ONNX operator, with ONNX's meaning. Return its output, or a tuple if there are several.

    name
        Of a standard, `com.microsoft` or `ai.onnx.ml` operator. The domain may be put before it.
    inputs
        Arrays, tensors, or Python numbers and lists, with None for an optional input that is left out.
        They may also be keywords, under their names in the operator's documentation.
    outputs
        How many to compute. By default the optional ones are left out.
    opset
        The version whose definition is meant: by default 21, or the nearest that takes these arguments.
    """
    try:
        if not isinstance(name, str):
            raise TypeError(f"the first argument of op is the name of an operator, not {type(name).__name__}")
        if not all(number is None or type(number) is int for number in (outputs, opset)):
            raise TypeError("outputs and opset must be ints")
        prefix, _, name = re.sub("::?", ".", name).rpartition(".")
        given = {key: value for key, value in attributes.items() if value is not None}
        application = _first_that_fits(schemas_of(name, prefix or domain, opset), inputs, given, outputs)
        results = application.run() if current_scope() is None else application.record()
    except USER_ERRORS as error:
        located(error)
        raise
    return results[0] if len(results) == 1 else tuple(results)


def _first_that_fits(schemas: Sequence[Schema], *arguments: Any) -> _Application:
    errors = []
    for schema in schemas:
        try:
            return _Application(schema, *arguments)
        except TypeError as error:
            errors.append(error)
    raise errors[0]


class _Application:
    """The arguments of one call, as one version of the operator takes them."""

    def __init__(
        self, schema: Schema, args: Sequence[Any], keywords: Mapping[str, Any], count: int | None
    ) -> None:
        self._schema = schema
        keywords = dict(keywords)
        values = self._inputs(args, keywords)
        if "num_outputs" not in schema.attributes:
            count = keywords.pop("num_outputs", count)
        if schema.name == "Split":
            count = self._parts(values, keywords, count)
        count = schema.outputs[0] if count is None else count
        if count not in schema.outputs:
            raise TypeError(f"{schema.name} cannot have {count} outputs")
        if unknown := keywords.keys() - schema.attributes.keys():
            raise TypeError(f"{min(unknown)!r} is no input or attribute of {schema}")
        if missing := schema.required_attributes - keywords.keys():
            raise TypeError(f"{schema} needs the attribute {min(missing)!r}")

        names = ["" if x is None else f"input{at}" for at, x in enumerate(values)]
        self._results = [f"{schema.name.lower()}{at or ''}" for at in range(count)]
        node = helper.make_node(schema.name, names, self._results, domain=schema.domain)
        node.attribute.extend(attribute(key, schema.attributes[key], x) for key, x in keywords.items())
        self._given = {self._port(at, names[at], values): x for at, x in enumerate(values) if x is not None}
        self._require_one_dtype_for_each_variable(names)
        self._model = node_model(node, {port.name: port.type for port in self._given}, schema.version)

    def _inputs(self, args: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        """Return the inputs in order, taking out of `keywords` those that are given by name."""
        schema = self._schema
        if len(args) > schema.most_inputs:
            raise TypeError(f"{len(args)} inputs were given to {schema}")
        values: list[Any] = [*args, *[None] * (len(schema.inputs) - len(args))]
        for at, formal in enumerate(schema.inputs):
            for key in (formal.name, formal.name.lower()):
                if key in keywords and key not in schema.attributes:
                    if values[at] is not None:
                        raise TypeError(f"the input {formal.name!r} of {schema.name} was given twice")
                    values[at] = keywords.pop(key)
            if values[at] is None and formal.is_required:
                raise TypeError(f"{schema} needs the input {formal.name!r}")
        while values and values[-1] is None:
            values.pop()
        if schema.name == "TopK" and len(values) > 1 and not np.ndim(values[1]):
            values[1] = [values[1]]
        return values

    def _parts(self, values: Sequence[Any], keywords: dict[str, Any], count: int | None) -> int:
        """Split must be told its number of outputs twice."""
        if len(values) > 1 or "split" in keywords:
            return len(keywords.get("split", values[-1])) if count is None else count
        if (count := keywords.get("num_outputs", count)) is None:
            raise TypeError("Split needs the sizes of its parts as `split`, or their number as `num_outputs`")
        if "num_outputs" in self._schema.attributes:
            keywords["num_outputs"] = count
        return count

    def _port(self, position: int, name: str, values: Sequence[Any]) -> Port:
        formal, value = self._schema.formal(position), values[position]
        dtype = _own_dtype(value)
        if not _has_width(value):
            others = [
                (self._schema.formal(at), _own_dtype(x)) for at, x in enumerate(values) if _has_width(x)
            ]
            dtype = _dtype_for_python(
                dtype, formal, others, is_empty=isinstance(value, list | tuple) and not value
            )
        if dtype not in formal.dtypes:
            allowed = ", ".join(sorted(d.name for d in formal.dtypes if d is not None)) or "no array"
            raise TypeError(f"{self._schema.name} takes {allowed} as its input {formal.name!r}, not {dtype}")
        return Port(name, helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None))

    def _require_one_dtype_for_each_variable(self, names: Sequence[str]) -> None:
        first: dict[str, Port] = {}
        for port in self._given:
            formal = self._schema.formal(names.index(port.name))
            if formal.variable and (other := first.setdefault(formal.variable, port)).dtype != port.dtype:
                dtypes = f"not {other.dtype} and {port.dtype}"
                raise TypeError(
                    f"{self._schema.name} needs one dtype for {formal.name!r} and its like, {dtypes}"
                )

    def record(self) -> list[Any]:
        operands = {port.name: port.node(value) for port, value in self._given.items()}
        try:
            return inline(fragment_in(self._model), operands, self._results, strict=True)
        except InferenceError as error:
            raise ValueError(
                f"{self._schema.name} cannot take these arguments: {str(error).strip()}"
            ) from None

    def run(self) -> list[Any]:
        feed = {port.name: port.data(value) for port, value in self._given.items()}
        device = next((x.device for x in feed.values() if x.device != CPU), CPU)
        is_large = any(math.prod(x.shape) >= LARGE for x in feed.values())
        buffers = _started(self._model, device, settings.current().threads if is_large else 1)
        results = buffers.run(feed, out={}, donated=(), binds=device != CPU, on_device=True)
        return [delivered(result, as_tensor=True) for result in results]


def _has_width(value: Any) -> bool:
    return is_array(value) or holds_tensor(value, np.ndarray | np.generic | Tensor)


def _own_dtype(value: Any) -> np.dtype:
    if not isinstance(value, Tensor) and not holds_tensor(value) and np.asarray(value).dtype.kind in "OSTU":
        return np.dtype(object)
    return np.dtype(object) if isinstance(value, StringTensor) else dtype_of(value)


def _dtype_for_python(
    own: np.dtype, formal: Formal, others: Sequence[tuple[Formal, np.dtype]], is_empty: bool
) -> np.dtype:
    """Python's numbers take the dtype that the operator ties them to, or else the nearest that it allows."""
    tied = [dtype for other, dtype in others if formal.variable and other.variable == formal.variable]
    floats = (
        [dtype for _, dtype in others if dtype.kind == "f"] + [FLOAT32] * bool(others) + [FLOAT64, FLOAT32]
    )
    kinds = "biuf" if is_empty else WIDER_KINDS.get(own.kind, "")
    wishes = tied or [np.dtype(bool)] * (own.kind == "b") + [INT64, np.dtype("i4"), *floats]
    return next((dtype for dtype in wishes if dtype in formal.dtypes and dtype.kind in kinds), own)


def node_model(node: onnx.NodeProto, inputs: Mapping[str, onnx.TypeProto], version: int) -> bytes:
    """Return a model of one node, whose domain has this version. As bytes, it can be the key of a cache."""
    graph = helper.make_graph(
        [node],
        node.op_type,
        [helper.make_value_info(name, type_) for name, type_ in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in node.output],
    )
    imports = [
        helper.make_opsetid(*entry) for entry in ({"": DEFAULT_OPSET} | {node.domain: version}).items()
    ]
    ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version).SerializeToString()


@functools.lru_cache(maxsize=256)
def fragment_in(model: bytes) -> Fragment:
    content = import_model(model)
    return fragment_of(*content, f"the operator {content.outline.graph.name}")


@functools.lru_cache(maxsize=64)
def _started(model: bytes, device: str, threads: int) -> Buffers:
    outline, weights = import_model(model)
    session = Session(outline, ON_CPU.changed(device), weights=weights, threads=threads, arena=False)
    for output in session.inference_session.get_outputs():
        if is_narrow(dtype := dtype_named(output.type)):
            raise TypeError(f"{outline.graph.name} would give {dtype}, which tensors cannot hold")
    return Buffers(session)
