"""The inputs and outputs of a loaded model, and matching the arguments of a call with them."""

from __future__ import annotations

import collections
import functools
import inspect
import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from ...errors import located
from ...frontend import trees
from ...functions import stack
from ...functions.coded.conversion import from_carrier, operand_of
from ...functions.coded.strings import StringTensor
from ...graph import shape_env
from ...graph.node import DTYPES, Node
from ...graph.primitives import complex_, relabelled
from ...graph.shape_env import Condition
from ...graph.sizes import Shape
from ...reading.value_types import dtype_in, sizes_in
from ...runtime import codec
from ...runtime.devices import with_plain_bools
from ...runtime.narrow import is_narrow
from ...tensors import JitTensor, Tensor
from ...tensors.coded import CodedTensor
from ...tensors.eager import data_of, is_array, tensor_of
from ...tensors.promotion import dtype_of, holds_tensor, to_node

WIDER_KINDS = {"b": "biuf", "i": "iuf", "u": "iuf", "f": "f", "U": "O"}
"""The kinds of dtype that a Python value of each kind may take."""


class Port:
    def __init__(self, name: str, type_: onnx.TypeProto, has_default: bool = False, label: str = "") -> None:
        """`label` is what the model's metadata says that the tensor stands for."""
        self.name, self.type, self.label = name, type_, label
        self.is_optional = has_default or type_.HasField("optional_type")
        self.inner = type_.optional_type.elem_type if type_.HasField("optional_type") else type_
        self.dtype, self.shape = dtype_in(self.inner), sizes_in(self.inner)
        meaning = codec.dtype_labelled(label)
        self.meaning = meaning if meaning is not None and codec.carrier(meaning) == self.dtype else None

    def __str__(self) -> str:
        return f"{self.name}: {type_text(self.type)}"

    def data(self, value: Any) -> Any:
        """Return what a session takes for the argument `value`."""
        if self.inner.HasField("sequence_type"):
            if not isinstance(value, list | tuple):
                raise self._refusal(TypeError, f"a {type(value).__name__}")
            return list(map(Port(self.name, self.inner.sequence_type.elem_type).data, value))
        if self.dtype is None:
            if self.inner.HasField("map_type") and not isinstance(value, Mapping):
                raise self._refusal(TypeError, f"a {type(value).__name__}")
            return value
        value = value.numpy() if isinstance(value, CodedTensor) else value
        if _kind(value) in ("c", "m", "M"):
            value = self._encoded(np.asarray(value))
        if isinstance(value, np.ndarray | np.generic) and (
            value.dtype.kind in "OSTU" or is_narrow(value.dtype.newbyteorder("="))
        ):
            array: Any = np.asarray(value)
        else:
            array = data_of(value) if is_array(value) else self._from_python(value)
        if self.dtype.kind == "O" and array.dtype.kind in "OSTU":
            array = self._strings(array)
        self._require(array.dtype, array.shape)
        return with_plain_bools(array) if isinstance(array, np.ndarray) else array

    def node(self, value: Any) -> Node:
        """Return the node of the argument `value`, while tracing."""
        if self.dtype not in (*DTYPES, codec.STRING) or self.dtype is None or self.inner is not self.type:
            raise located(
                TypeError(f"only arrays of numbers or strings can be traced, but the model takes {self}")
            )
        if self.dtype == codec.STRING or _kind(value) in tuple("cmMOTU"):
            node = self._carrier(operand_of(value)).node
            self._require(node.dtype, node.shape)
            return node
        if is_array(value) or holds_tensor(value, Tensor):
            node = to_node(value)
        elif holds_tensor(value):  # sizes and floats that are arguments of a jitted function
            node = to_node(
                value, self.dtype if self.dtype.kind in WIDER_KINDS[dtype_of(value).kind] else None
            )
        else:
            array = self._from_python(value)
            self._require(array.dtype, array.shape)
            node = to_node(array)
        self._require(node.dtype, node.shape)
        wanted = self.shape or node.shape
        return relabelled(node, tuple(a if isinstance(a, int) else b for a, b in zip(wanted, node.shape)))

    def _encoded(self, array: np.ndarray) -> np.ndarray:
        """Times may come in any unit, if the model's holds them exactly."""
        if self.meaning is None or array.dtype.kind != self.meaning.kind:
            raise self._refusal(TypeError, _array_text(array.dtype, array.shape))
        if array.dtype.kind != "c" and array.dtype != self.meaning:
            given, array = array, array.astype(self.meaning)
            if not np.array_equal(array.astype(given.dtype), given, equal_nan=True):
                raise self._refusal(ValueError, f"times of {given.dtype} that this unit cannot hold")
        return codec.encode(array)

    def _carrier(self, x: Tensor) -> Tensor:
        """`encode`, while tracing."""
        if isinstance(x, StringTensor):
            return x.carrier()
        if x.dtype.kind not in "cmM":
            return x
        if (
            self.meaning is None
            or x.dtype.kind != self.meaning.kind
            or not np.can_cast(x.dtype, self.meaning)
        ):
            raise self._refusal(TypeError, _array_text(x.dtype, x.shape))
        return stack([x.real, x.imag], axis=-1) if x.dtype.kind == "c" else x.astype(self.meaning).codes

    def decoded(self, result: Any, as_complex: bool) -> Any:
        """Return what a result stands for. Complex numbers stay pairs unless asked for."""
        if self.meaning is None or isinstance(result, CodedTensor):
            return result
        if self.meaning.kind != "c":
            return from_carrier(result, self.meaning)
        if not as_complex:
            return result
        if isinstance(result, JitTensor):
            return JitTensor(complex_(result[..., 0].node, result[..., 1].node))
        array = codec.decode(np.asarray(result), self.meaning)
        return tensor_of(array) if isinstance(result, Tensor) else array

    def _from_python(self, value: Any) -> np.ndarray:
        """Python's numbers have no width, so they take the input's dtype unless its kind is narrower."""
        assert self.dtype is not None
        try:
            array = np.asarray(value)
            is_weak = not holds_tensor(value, np.ndarray | np.generic | Tensor)
            fits = not array.size or (is_weak and self.dtype.kind in WIDER_KINDS.get(array.dtype.kind, ""))
            if self.meaning is not None and self.meaning.kind == "O":
                return np.asarray(value, object)
            if array.dtype.kind in "biufSU":
                return np.asarray(value, self.dtype) if fits else array
        except (ValueError, OverflowError) as error:
            raise self._refusal(type(error), f"a {type(value).__name__} that does not fit: {error}") from None
        raise self._refusal(TypeError, f"a {type(value).__name__}")

    def _strings(self, array: np.ndarray) -> np.ndarray:
        """onnxruntime reads only arrays of Python's own strings correctly."""
        items = [item.decode() if isinstance(item, bytes) else item for item in array.ravel().tolist()]
        strings = np.fromiter(items, object, len(items)).reshape(array.shape)
        if self.meaning is not None:  # only our own models know the markers of missing values
            return codec.encode(strings)
        if not all(isinstance(item, str) for item in items):
            raise self._refusal(TypeError, "an array of other objects")
        return strings

    def _require(self, dtype: np.dtype, shape: Shape) -> None:
        if dtype != self.dtype:
            raise self._refusal(TypeError, _array_text(dtype, shape))
        if self.shape is not None and len(shape) != len(self.shape):
            ranks = f"the rank must be {len(self.shape)}, not {len(shape)}"
            raise self._refusal(ValueError, f"{_array_text(dtype, shape)}: {ranks}")
        for wanted, size in zip(self.shape or (), shape):
            if isinstance(wanted, int) and wanted != size:
                message = self._complaint(_array_text(dtype, shape))
                shape_env.assume(Condition(size - wanted, "=="), ValueError, message)

    def _complaint(self, given: str) -> str:
        meaning = f", for {self.label}," if self.label not in ("", "str") else ""
        return f"the model expects {type_text(self.type)}{meaning} as its input {self.name!r}, not {given}"

    def _refusal(self, kind: type[Exception], given: str) -> Exception:
        return located(kind(self._complaint(given)))


def delivered(result: Any, as_tensor: bool) -> Any:
    """Return one of a session's results as the caller gets it. Tensors hold only numbers."""
    if getattr(result, "dtype", None) not in DTYPES:
        return result
    if isinstance(result, np.ndarray):  # onnxruntime labels int64 as `long long`: equal, but not identical
        result = result.view(result.dtype.str)
    return tensor_of(result) if as_tensor else result


def _kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "")


def _array_text(dtype: np.dtype, shape: Shape) -> str:
    return f"{dtype}{list(map(shape_env.shown, shape))}"


def type_text(type_: onnx.TypeProto) -> str:
    match type_.WhichOneof("value"):
        case "sequence_type":
            return f"list of {type_text(type_.sequence_type.elem_type)}"
        case "optional_type":
            return f"optional {type_text(type_.optional_type.elem_type)}"
        case "map_type":
            key = onnx.helper.make_tensor_type_proto(type_.map_type.key_type, None)
            return f"dict from {type_text(key)} to {type_text(type_.map_type.value_type)}"
    dtype, shape = dtype_in(type_), sizes_in(type_)
    name = "unknown" if dtype is None else "str" if dtype.kind == "O" else dtype.name
    return name if shape is None else f"{name}[{', '.join('?' if s is None else str(s) for s in shape)}]"


class Ports:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph, ir_version, labels = model.graph, model.ir_version, codec.labels_in(model)
        defaults = {t.name for t in graph.initializer} | {t.values.name for t in graph.sparse_initializer}
        self.inputs = [
            Port(x.name, x.type, False, labels.get(x.name, "")) for x in graph.input if x.name not in defaults
        ]
        # Before IR version 4 every initializer had to be listed as an input, and is constant all the same.
        self.overridable = [
            Port(x.name, x.type, True) for x in graph.input if x.name in defaults and ir_version >= 4
        ]
        self.outputs = [Port(y.name, y.type, False, labels.get(y.name, "")) for y in graph.output]
        every_input = [*self.inputs, *self.overridable]
        self._spellings = dict(zip(identifiers(port.name for port in every_input), every_input))
        self.by_keyword = self._spellings | {port.name: port for port in every_input}

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"

    def signature(self) -> inspect.Signature:
        required = max((at + 1 for at, port in enumerate(self.inputs) if not port.is_optional), default=0)
        formal = inspect.Parameter
        return inspect.Signature(
            [
                formal(
                    name,
                    formal.POSITIONAL_OR_KEYWORD if at < len(self.inputs) else formal.KEYWORD_ONLY,
                    default=formal.empty if at < required else None,
                )
                for at, name in enumerate(self._spellings)
            ]
        )

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Port, Any]:
        """Return the argument for each input that has one. A lone dict of arrays stands for keywords."""
        takes_a_map = any(port.inner.HasField("map_type") for port in self.inputs[:1])
        if len(args) == 1 and isinstance(lone := args[0], Mapping) and not takes_a_map:
            args, kwargs = [], {**lone, **kwargs}
        if len(args) > len(self.inputs):
            raise self._refusal(f"{len(args)} inputs were given")
        given = dict(zip(self.inputs, args))
        for name, value in kwargs.items():
            if name not in self.by_keyword:
                raise self._refusal(f"there is no input {name!r}")
            if self.by_keyword[name] in given:
                raise self._refusal(f"the input {name!r} was given twice")
            given[self.by_keyword[name]] = value
        if missing := [port.name for port in self.inputs if given.get(port) is None and not port.is_optional]:
            raise self._refusal(f"nothing was given for {', '.join(map(repr, missing))}")
        return {port: value for port, value in given.items() if value is not None}

    def _refusal(self, problem: str) -> Exception:
        return located(TypeError(f"{problem}; the model expects ({', '.join(map(str, self.inputs))})"))

    def decoded(self, results: Sequence[Any], given: Mapping[Port, Any]) -> list[Any]:
        as_complex = any(port.label.startswith("complex") and _kind(x) == "c" for port, x in given.items())
        return [port.decoded(result, as_complex) for port, result in zip(self.outputs, results)]

    def packed(self, results: Sequence[Any]) -> Any:
        """Return the only result, or a named tuple of them."""
        return (
            results[0] if len(results) == 1 else _outputs(tuple(port.name for port in self.outputs), results)
        )


def identifiers(names: Iterable[str]) -> list[str]:
    """Return a distinct Python name for each name. Those that are one already stay as they are."""

    def spelled(name: str) -> str:
        word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
        return f"{word}_" if keyword.iskeyword(word) else word if word[:1].isalpha() else f"value_{word}"

    names = list(names)
    kept = {name: names.index(name) for name in names if spelled(name) == name}
    others = iter(trees.unique_names((spelled(x) for at, x in enumerate(names) if kept.get(x) != at), kept))
    return [name if kept.get(name) == at else next(others) for at, name in enumerate(names)]


@functools.cache
def _outputs_class(names: tuple[str, ...]) -> type:
    class Outputs(collections.namedtuple("Outputs", identifiers(names))):  # type: ignore[misc]
        """A model's outputs. Their names in the model serve as keys too."""

        __slots__ = ()

        def __getitem__(self, key: Any) -> Any:
            if isinstance(key, str) and key not in names:
                raise located(KeyError(f"there is no output {key!r}; the outputs are {list(names)}"))
            return super().__getitem__(names.index(key) if isinstance(key, str) else key)

        def __reduce__(self) -> tuple[Any, ...]:
            return _outputs, (names, tuple(self))

    return Outputs


def _outputs(names: tuple[str, ...], results: Sequence[Any]) -> Any:
    return _outputs_class(names)(*results)
