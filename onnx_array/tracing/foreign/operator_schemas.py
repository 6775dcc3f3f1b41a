"""What the operators that onnx and onnxruntime know take and give."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi import _pybind_state

from ...reading.protos import normal_domain
from ...reading.value_types import dtype_named
from ...runtime.options import DEFAULT_OPSET
from ...runtime.versions import newest_opset

_SEARCHED_DOMAINS = ("", "com.microsoft", "ai.onnx.ml")


class Formal(NamedTuple):
    name: str
    variable: str
    """Inputs that have the same one have the same dtype. It is empty if this one is free."""
    dtypes: frozenset[np.dtype | None]
    is_required: bool


@dataclasses.dataclass(frozen=True)
class Schema:
    domain: str
    name: str
    version: int
    inputs: tuple[Formal, ...]
    most_inputs: int
    outputs: range
    """The numbers of outputs that it can have."""
    attributes: dict[str, str]
    """The kind of each, such as "INTS"."""
    required_attributes: frozenset[str]

    def formal(self, position: int) -> Formal:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def __str__(self) -> str:
        inputs = [formal.name + "=None" * (not formal.is_required) for formal in self.inputs]
        inputs += ["..."] * (self.most_inputs > len(inputs))
        return (
            f"{self.name}({', '.join([*inputs, *['*'] * bool(self.attributes), *sorted(self.attributes)])})"
        )


def _field(raw: Any, in_onnx: str, in_onnxruntime: str) -> Any:
    return getattr(raw, in_onnx if hasattr(raw, in_onnx) else in_onnxruntime)


def _schema(raw: Any, version: int) -> Schema:
    inputs = tuple(
        Formal(
            x.name,
            _field(x, "type_str", "typeStr") if _field(x, "is_homogeneous", "isHomogeneous") else "",
            frozenset(map(dtype_named, x.types)),
            x.option.name != "Optional",
        )
        for x in raw.inputs
    )
    kinds = {name: attribute.type.name for name, attribute in raw.attributes.items()}
    required = frozenset(name for name, attribute in raw.attributes.items() if attribute.required)
    outputs = range(max(raw.min_output, 1), raw.max_output + 1)
    return Schema(raw.domain, raw.name, version, inputs, raw.max_input, outputs, kinds, required)


@functools.cache
def _histories() -> dict[tuple[str, str], list[Any]]:
    """Return each operator's versions, oldest first. onnx's copy of one counts, as it may be newer."""
    histories: dict[tuple[str, str], dict[int, Any]] = {}
    for raw in (*_pybind_state.get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()):
        if raw.domain in _SEARCHED_DOMAINS or raw.domain.startswith("com.microsoft"):
            histories.setdefault((raw.domain, raw.name), {})[raw.since_version] = raw
    return {key: [history[version] for version in sorted(history)] for key, history in histories.items()}


@functools.lru_cache(maxsize=1024)
def schemas_of(name: str, domain: str | None, opset: int | None) -> list[Schema]:
    """Return the versions of an operator that a call may mean, the likeliest first."""
    domains = _SEARCHED_DOMAINS if domain is None else [normal_domain(domain)]
    history = next((_histories()[d, name] for d in domains if (d, name) in _histories()), None)
    if history is None:
        known = [other for d, other in _histories() if d in domains]
        alike = [other for other in known if other.lower() == name.lower()] or difflib.get_close_matches(
            name, known, 1
        )
        hint = f"did you mean {alike[0]!r}?" if alike else "ox.custom_op defines one of your own"
        raise ValueError(
            f"there is no operator {name!r}{f' in the domain {domain!r}' if domain else ''}; {hint}"
        )
    usual = DEFAULT_OPSET if opset is None else opset
    older = [raw for raw in history if raw.since_version <= usual]
    is_current = bool(older) and not older[-1].deprecated
    schemas = [_schema(older[-1], usual)] if is_current and (opset or not older[-1].domain) else []
    if opset is None and not history[0].domain:
        newer = (raw for raw in history if usual < raw.since_version <= newest_opset())
        schemas += [_schema(raw, raw.since_version) for raw in newer if not raw.deprecated]
    if opset is None and not schemas:  # of another domain, or withdrawn like Upsample
        schemas = [_schema(raw, raw.since_version) for raw in older if not raw.deprecated][-1:]
    if not schemas:
        raise ValueError(f"the operator {name!r} does not exist in opset {opset or newest_opset()}")
    return schemas


def _integer(value: Any) -> int:
    """A dtype stands for its number in ONNX, as in Cast's `to`."""
    if isinstance(value, np.dtype | type):
        return helper.np_dtype_to_tensor_dtype(np.dtype(value))
    return int(value) if isinstance(value, np.bool) else operator.index(value)


def _real(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise TypeError
    return float(value)


def _text(value: Any) -> str | bytes:
    if not isinstance(value, str | bytes):
        raise TypeError
    return value


def _tensor(value: Any) -> onnx.TensorProto:
    return value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "INT": _integer,
    "FLOAT": _real,
    "STRING": _text,
    "TENSOR": _tensor,
}


def attribute(name: str, kind: str, value: Any) -> onnx.AttributeProto:
    """Return `value` as an attribute of this kind. One value serves as a list of one."""
    convert = _CONVERTERS.get(kind.removesuffix("S"), lambda given: given)
    try:
        if kind.endswith("S"):
            is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
            plain = [convert(item) for item in (value if is_list else [value])]
        else:
            plain = convert(value)
        return helper.make_attribute(name, plain, attr_type=onnx.AttributeProto.AttributeType.Value(kind))
    except (TypeError, ValueError) as error:
        if hasattr(error, "location"):  # a traced value, which has said so itself
            raise
        raise TypeError(
            f"the attribute {name!r} must be {kind.lower()}, not {type(value).__name__}"
        ) from None
