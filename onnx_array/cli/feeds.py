"""Arrays for the inputs of a model file: read from files, written out, or made up."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from ..lowering.bounds import stated_bounds
from ..reading.value_types import shape_of, type_text

_LITERAL = re.compile(r'[\["]|(-?[\d.]+(e[-+]?\d+)?|true|false)$')


def read_arrays(path: str) -> np.ndarray | dict[str, np.ndarray]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise ValueError(f"{path} is not a .npy or .npz file of plain arrays") from None


def feed_for(
    model: onnx.ModelProto, sizes: Sequence[str], shapes: Sequence[str], files: Sequence[str]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return an array for each input, and the names of those that were made up. The rest are the options."""
    weights = {tensor.name for tensor in model.graph.initializer}
    types = {info.name: info.type for info in model.graph.input if info.name not in weights}
    given = _from_files(files, types)
    whole = {name: _shape(name, text) for name, text in _assignments("--shape", shapes, list(types)).items()}
    names = [size for type_ in types.values() for size in shape_of(type_) or () if isinstance(size, str)]
    pieces = [piece for entry in sizes for piece in entry.split(",")]
    named = {name: _size(name, text) for name, text in _assignments("--size", pieces, names).items()}
    for name, shape in (whole | {name: array.shape for name, array in given.items()}).items():
        _bind(name, shape, types[name], named)
    for name, (least, most) in stated_bounds(model).items():
        named.setdefault(name, int(min(max(least, 1), most)))
    missing = [name for name in types if name not in given]
    random = np.random.default_rng(0)
    made = {name: _made_up(name, types[name], whole.get(name), named, random) for name in missing}
    return given | made, missing


def _assignments(option: str, entries: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    found = {}
    for entry in entries:
        name, equals, text = (piece.strip() for piece in entry.partition("="))
        if not equals or name not in known:
            choices = f"with one of {', '.join(dict.fromkeys(known))}" if known else "but the model has none"
            raise ValueError(f"{option} {entry}: expected NAME=..., {choices}")
        found[name] = text
    return found


def _size(name: str, text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"a size of {name} must be a whole number, not {text!r}")
    return int(text)


def _shape(name: str, text: str) -> tuple[int, ...]:
    return tuple(_size(name, piece) for piece in text.strip("[]()").replace("x", ",").split(",") if piece)


def _from_files(entries: Sequence[str], types: Mapping[str, onnx.TypeProto]) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for entry in entries:
        name, equals, path = entry.partition("=")
        is_literal = equals and name in types and _LITERAL.match(path) and not os.path.lexists(path)
        loaded = _literal(name, path, types[name]) if is_literal else read_arrays(path if equals else entry)
        if isinstance(loaded, dict):
            arrays |= loaded
        elif equals or len(types) == 1:
            arrays[name if equals else next(iter(types))] = loaded
        else:
            raise ValueError(f"--input {entry}: expected NAME={entry}, with one of {', '.join(types)}")
    if unknown := [name for name in arrays if name not in types]:
        raise ValueError(f"the model has no input {unknown[0]!r}; its inputs are {', '.join(types)}")
    return arrays


def _literal(name: str, text: str, type_: onnx.TypeProto) -> np.ndarray:
    """Read a value that is written out as JSON."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(type_.tensor_type.elem_type or onnx.TensorProto.DOUBLE)
    try:
        values = json.loads(text)
        with np.errstate(over="raise"):
            array = np.array(values, dtype)
        if dtype.kind in "biu" and not np.array_equal(array, values):
            raise ValueError("it would be rounded")
    except (ArithmeticError, TypeError, ValueError) as error:
        raise ValueError(f"--input {name}: {text} is no array of {dtype}, in JSON: {error}") from None
    return array


def _bind(name: str, shape: Sequence[int], type_: onnx.TypeProto, named: dict[str, int]) -> None:
    """Learn named sizes from a shape that is given."""
    declared = shape_of(type_)
    if declared is None:
        return
    wanted = [named.setdefault(a, b) if isinstance(a, str) else a for a, b in zip(declared, shape)]
    if len(declared) != len(shape) or any(a not in (None, -1, b) for a, b in zip(wanted, shape)):
        bound = "".join(
            f", {size}={named[size]}" for size in declared if isinstance(size, str) and size in named
        )
        raise ValueError(f"{name} is {type_text(type_)}{bound}, so its shape cannot be {list(shape)}")


def _made_up(
    name: str,
    type_: onnx.TypeProto,
    shape: tuple[int, ...] | None,
    named: Mapping[str, int],
    random: np.random.Generator,
) -> np.ndarray:
    if not type_.tensor_type.elem_type:
        raise ValueError(f"cannot make up {name}, a {type_text(type_) or 'value of no type'}; use ox.profile")
    if shape is None:
        if (declared := shape_of(type_)) is None:
            raise ValueError(f"the model does not give the rank of {name}; pass --shape {name}=N,N")
        sizes = (named.get(size) if isinstance(size, str) else size for size in declared)
        shape = tuple(1 if size is None or size < 0 else size for size in sizes)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(type_.tensor_type.elem_type)
    if dtype.kind == "f":
        return np.asarray(random.random(shape, np.float32)).astype(dtype, copy=False)
    # 1 is a fit index, mask, count and divisor.
    return np.full(shape, "1" if dtype.kind == "O" else 1, dtype)
