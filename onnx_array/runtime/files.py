"""Reading and writing model files, of any size. A write replaces the earlier model whole, or not at all."""

from __future__ import annotations

import contextlib
import filecmp
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper

from ..errors import user_location, warn_at
from ..lowering.model import SMALLEST_WEIGHT_BYTES
from ..reading.protos import graphs_in
from . import formats

LARGEST_INLINE_BYTES = 1_900_000_000  # protobuf stops at 2 GiB, and the graph needs room too
_ALIGNMENT = 4096  # lets a runtime map a weight instead of copying it

Weights = Mapping[str, np.ndarray]
"""The data of a model's initializers that it does not hold itself."""


def tensors_in(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for graph in graphs_in(model.graph):
        yield from graph.initializer
        yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def has_external_data(model: onnx.ModelProto) -> bool:
    return any(map(external_data_helper.uses_external_data, tensors_in(model)))


def weight_bytes(model: onnx.ModelProto) -> int:
    """Return the size of the model's tensors, wherever their data is."""
    return sum(map(_bytes_of, tensors_in(model)))


def _bytes_of(tensor: onnx.TensorProto) -> int:
    return int(np.prod(tensor.dims)) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def is_text(path: Any) -> bool:
    """Whether the file is in one of ONNX's text forms, which `read` takes and onnxruntime does not."""
    with open(path, "rb") as file:
        return formats.is_text(file.read(formats.HEAD_BYTES))


def read(path: Any, *, with_data: bool) -> onnx.ModelProto:
    """Load a model in any of ONNX's forms, and say plainly what is wrong with a file that holds none."""
    try:
        with open(os.fspath(path), "rb") as file:
            if os.fstat(file.fileno()).st_size > onnx.checker.MAXIMUM_PROTOBUF:
                raise ValueError("it is larger than 2 GB, which is the most that ONNX allows")
            model = formats.parsed(file.read())
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)} is not an ONNX model, or is damaged: {error}") from None
    if with_data:
        try:
            external_data_helper.load_external_data_for_model(model, os.path.dirname(os.path.abspath(path)))
        except onnx.checker.ValidationError as error:
            raise ValueError(f"the weights of {os.fspath(path)} cannot be read: {error}") from None
    return model


def embed(model: onnx.ModelProto, weights: Weights) -> onnx.ModelProto:
    """Give the initializers their data."""
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.raw_data = _little_endian(weights[tensor.name]).tobytes()
    return model


def _little_endian(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))


def write(model: onnx.ModelProto, path: Path, external: bool, weights: Weights | None = None) -> None:
    """Write `model`, which stays as it is, into a folder that nobody else reads yet.

    With `external`, large tensors go to a file beside it, and `weights` has those that the model lacks.
    """
    if external:
        model = _with_data_file(model, path, weights or {})
    _write_durably(path, [model.SerializeToString(deterministic=True)])


def _with_data_file(model: onnx.ModelProto, path: Path, weights: Weights) -> onnx.ModelProto:
    outline, digest, places = _without_weights(model), hashlib.sha256(), []

    def chunks() -> Iterator[Any]:
        end = 0
        for tensor, reference in zip(tensors_in(model), tensors_in(outline)):
            if tensor.name in weights:
                data: Any = _little_endian(weights[tensor.name]).reshape(-1).view(np.uint8).data
            elif _is_weight(tensor):
                data = tensor.raw_data
            else:
                continue
            padding = bytes(-end % _ALIGNMENT)
            places.append((reference, end + len(padding), len(data)))
            end += len(padding) + len(data)
            digest.update(padding)
            digest.update(data)
            yield from (padding, data)

    draft = path.with_name(f"{path.name}.draft")
    _write_durably(draft, chunks())
    # Named by its content: two files cannot be replaced in one step, so the earlier data must stay put.
    location = f"{path.name}.{digest.hexdigest()[:16]}.data"
    draft.rename(path.with_name(location)) if places else draft.unlink()
    for reference, offset, length in places:
        reference.ClearField("raw_data")
        reference.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (("location", location), ("offset", offset), ("length", length)):
            reference.external_data.add(key=key, value=str(value))
    return outline


def _is_weight(tensor: onnx.TensorProto) -> bool:
    return tensor.HasField("raw_data") and _bytes_of(tensor) >= SMALLEST_WEIGHT_BYTES


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Copy a model but for the data of its large initializers, which may not fit in memory twice."""
    graph = onnx.GraphProto(**_fields(model.graph, but="initializer"))
    for tensor in model.graph.initializer:
        if _is_weight(tensor):
            graph.initializer.add(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
        else:
            graph.initializer.append(tensor)
    return onnx.ModelProto(graph=graph, **_fields(model, but="graph"))


def _fields(message: Any, but: str) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != but}


def _write_durably(path: Path, chunks: Iterable[Any]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def destination(path: Any, what: str = "a model") -> Path:
    """Return the file that `path` names, if `what` can be put there."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a pathlib.Path, not {type(path).__name__}")
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {what} to {os.fspath(path)!r}: it is a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {what} to {os.fspath(path)!r}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {what} to {os.fspath(path)!r}: it is not a regular file")
    return target


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to `write` to. If the block ends well, that model replaces `target`."""
    folder = target.with_name(f".onnx_array.{secrets.token_hex(4)}.tmp")
    # On Windows a file takes the permissions of the folder in which it is made, and keeps them when it moves.
    folder.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        yield (staged := folder / target.name)
        _put_in_place(staged, target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _put_in_place(staged: Path, target: Path) -> None:
    data_files = {file: target.with_name(file.name) for file in staged.parent.iterdir() if file != staged}
    outdated = [file for file in _data_files_of(target) if file not in data_files.values()]
    new = [file for file in data_files.values() if not file.exists()]
    try:
        for file, place in data_files.items():
            # Windows cannot replace a file that a session has open.
            if place in new or not filecmp.cmp(file, place, shallow=False):
                _move(file, place, like=target)
        _move(staged, target, like=target)  # last, as that is the step that readers see
    except OSError:
        _delete(new, target)
        raise
    _delete(outdated, target)


def _move(file: Path, place: Path, like: Path) -> None:
    if like.exists() and sys.platform != "win32":  # there a mode only says that a file cannot be replaced
        shutil.copymode(like, file)
    os.replace(file, place)
    _sync_folder(place.parent)


def _delete(unused: Iterable[Path], model: Path) -> None:
    """Delete files of `model`, and those that an earlier call had to leave.

    While a session has a file open, Windows refuses to delete it, or does so only later, when a new model may
    have come to need its name. So each file first gets a name that no model uses.
    """
    for file in unused:
        try:
            file.rename(model.with_name(f"{model.name}.{secrets.token_hex(8)}.unused"))
        except FileNotFoundError:
            pass
        except PermissionError as error:
            warn_at(f"{file} is no longer needed, but cannot be deleted: {error.strerror}", user_location())
    for file in _beside(model, "unused"):
        with contextlib.suppress(OSError):
            file.unlink()


def write_bytes(target: Path, content: bytes) -> None:
    """Replace any other kind of file, whole or not at all."""
    with replacing(target) as staged:
        _write_durably(staged, [content])


def remove(path: Path) -> None:
    """Delete a model, and the data files that `write` made for it."""
    _delete([*_data_files_of(path), path], path)


def _data_files_of(path: Path) -> list[Path]:
    """Return the data files that `write` made for the model now at `path`."""
    found = _beside(path, "data")
    content = path.read_bytes() if found and path.exists() else b""
    return [file for file in found if os.fsencode(file.name) in content]


def _beside(model: Path, extension: str) -> list[Path]:
    ours = re.compile(rf"{re.escape(model.name)}\.[0-9a-f]{{16}}\.{extension}")
    return [file for file in model.parent.iterdir() if ours.fullmatch(file.name)]


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
