"""Importing a model from elsewhere. All of it is read at once, so its files may then change or go."""

from __future__ import annotations

import math
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

from ..codegen.fused import DOMAIN
from ..errors import located
from ..graph.node import DTYPES, constant
from ..reading.protos import LARGE_WEIGHT_BYTES, copy_of, every
from . import files, formats
from .starting import quiet_options

Source: TypeAlias = onnx.ModelProto | bytes | str | os.PathLike[str]
Libraries: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_DATA_FIELDS = "raw_data float_data double_data int32_data int64_data uint64_data external_data data_location"


class ImportedModel(NamedTuple):
    outline: onnx.ModelProto
    """The model, in which the large initializers have no data."""
    weights: dict[str, np.ndarray]

    def whole(self) -> onnx.ModelProto:
        return files.embed(copy_of(self.outline), self.weights)


def import_model(source: Source) -> ImportedModel:
    """Read a model, and raise ValueError unless it is whole and keeps to itself."""
    if not isinstance(source, onnx.ModelProto | bytes | str | os.PathLike):
        hint = "; pass its get_onnx()" if hasattr(source, "get_onnx") else ""
        raise TypeError(f"expected a path, a ModelProto or its bytes, not {type(source).__name__}{hint}")
    path = None if isinstance(source, onnx.ModelProto | bytes) else Path(source)
    if isinstance(source, onnx.ModelProto):
        model = copy_of(source)
    else:
        model = _parsed(source) if isinstance(source, bytes) else files.read(source, with_data=False)
    try:
        if not model.graph.output or not model.opset_import:
            raise ValueError(
                f"it has no {'opset' if model.graph.output else 'outputs'}, so it may be cut short"
            )
        _refuse_fused(model)
        weights = {t.name: _take_data(t, path) for t in model.graph.initializer if _is_weight(t)}
        for tensor in filter(external_data_helper.uses_external_data, every(onnx.TensorProto, model)):
            data = _external_bytes(tensor, path).tobytes()
            _clear_data(tensor)
            tensor.raw_data = data
    except ValueError as error:
        raise ValueError(f"{path or 'the model'} cannot be loaded: {error}") from None
    return ImportedModel(
        copy_of(model), weights
    )  # protobuf frees what was cleared only with the whole message


def library_paths(given: Libraries) -> tuple[str, ...]:
    """Return the absolute paths of custom-operator libraries, which onnxruntime can register."""
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, Sequence) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise located(TypeError(f"a custom-operator library is given by its path, not as {given!r}"))
    for path in paths:
        if not os.path.isfile(path):
            raise located(FileNotFoundError(f"there is no custom-operator library at {os.fspath(path)!r}"))
        try:
            quiet_options([os.path.abspath(path)])
        except Exception as error:  # onnxruntime's exceptions share no other base
            raise located(
                ValueError(f"{os.fspath(path)!r} is not a custom-operator library: {error}")
            ) from None
    return tuple(map(os.path.abspath, paths))


def _refuse_fused(model: onnx.ModelProto) -> None:
    """A Fused node runs whichever compiled loop of this process has its key."""
    if any(node.domain == DOMAIN for node in every(onnx.NodeProto, model)):
        raise ValueError(
            f"the domain {DOMAIN!r} is reserved for Fused nodes, which only the function that made them "
            "can run; get_onnx() and ox.export give standard models"
        )


def _parsed(content: bytes) -> onnx.ModelProto:
    try:
        return formats.parsed(content)
    except ValueError as error:
        raise ValueError(f"the bytes are not an ONNX model, or are damaged: {error}") from None


def _plain_dtype(tensor: onnx.TensorProto) -> np.dtype | None:
    """Return the tensor's dtype if NumPy lays it out as ONNX does."""
    is_known = tensor.data_type in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type) if is_known else None
    return dtype if dtype in DTYPES else None


def _is_weight(tensor: onnx.TensorProto) -> bool:
    dtype = _plain_dtype(tensor)
    return dtype is not None and math.prod(tensor.dims) * dtype.itemsize >= LARGE_WEIGHT_BYTES


def _take_data(tensor: onnx.TensorProto, path: Path | None) -> np.ndarray:
    """Move the data into a constant of ours, which equal weights of other models share."""
    dtype = _plain_dtype(tensor)
    assert dtype is not None
    if external_data_helper.uses_external_data(tensor):
        array = _external_bytes(tensor, path).view(dtype.newbyteorder("<")).reshape(tensor.dims)
    else:
        try:
            array = numpy_helper.to_array(tensor)
        except ValueError:
            raise ValueError(f"the data of {tensor.name!r} does not fill its shape") from None
    _clear_data(tensor)
    return constant(array.astype(dtype, copy=False)).params["value"]


def _clear_data(tensor: onnx.TensorProto) -> None:
    for field in _DATA_FIELDS.split():
        tensor.ClearField(field)


def _external_bytes(tensor: onnx.TensorProto, path: Path | None) -> np.ndarray:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"the external data of {tensor.name!r}, in {location!r},"
    if path is None:
        raise ValueError(f"{what} has no folder to be found in; pass the model's path")
    file = _inside_folder_of(path, location)
    if file is None:
        raise ValueError(f"{what} is outside the model's folder")
    numbers = [entries.get(key, "0") for key in ("offset", "length")]
    if not all(text.isascii() and text.isdigit() for text in numbers):
        raise ValueError(f"{what} has an offset or a length that is not a count of bytes")
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{what} is not a regular file")
        offset, length = map(int, numbers)
        dtype = _plain_dtype(tensor)
        needed = (
            length or status.st_size - offset if dtype is None else math.prod(tensor.dims) * dtype.itemsize
        )
        if length not in (0, needed) or not 0 <= needed <= status.st_size - offset:
            raise ValueError(f"{what} is cut short, or does not fit the tensor's shape")
        return np.fromfile(file, np.uint8, needed, offset=offset)
    except OSError as error:
        raise ValueError(f"{what} cannot be read: {error.strerror}") from None


def _inside_folder_of(path: Path, location: str) -> Path | None:
    """Return the real file. Caches such as Hugging Face's link a model and its data into one other folder."""
    if "\0" in location or os.path.isabs(location) or ".." in location.replace("\\", "/").split("/"):
        return None
    file = Path(os.path.realpath(path.parent / location))
    folders = Path(os.path.realpath(path.parent)), Path(os.path.realpath(path)).parent
    if not file.exists() and not file.is_symlink():
        file = Path(os.path.realpath(folders[1] / location))  # only the model was linked to
    return file if any(map(file.is_relative_to, folders)) else None
