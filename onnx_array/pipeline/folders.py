"""A pipeline on disk: an ONNX file for each part, and a manifest that names them."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import located
from ..runtime import files
from ..runtime.importing import Libraries
from ..tracing.foreign.loading import Model
from ..tracing.jit.function import JitFunction
from .freezing import frozen

MANIFEST, FORMAT, VERSION = "manifest.json", "onnx_array.pipeline", 1

_OPTION_TYPES: dict[str, Any] = {
    "providers": list,
    "provider_options": dict,
    "session_options": dict,
    "use_io_binding": bool | None,
    "donate_argnames": list,
}
_WRITE_FILES = ("enable_profiling", "optimized_model_filepath", "profile_file_prefix", "ep.context_")


def save(parts: Mapping[str, Model | JitFunction], folder: Any) -> None:
    """Only the manifest is overwritten, so a failure at any point leaves the earlier pipeline whole."""
    folder = _as_path(folder)
    models = {name: part if isinstance(part, Model) else frozen(name, part) for name, part in parts.items()}
    earlier = _entries(folder) if (folder / MANIFEST).exists() else {}
    folder.mkdir(parents=True, exist_ok=True)
    entries: dict[str, dict[str, Any]] = {}
    try:
        for name, model in models.items():
            entries[name] = {"file": _unused_name(folder, name), **_harmless(dict(model._options()))}
            model.save(folder / entries[name]["file"])
        text = json.dumps({"format": FORMAT, "version": VERSION, "parts": entries}, indent=2)
        files.write_bytes(folder / MANIFEST, f"{text}\n".encode())
    finally:
        listed = _files(_entries(folder)) if (folder / MANIFEST).exists() else set()
        for file in (_files(earlier) | _files(entries)) - listed:
            files.remove(folder / file)


def _unused_name(folder: Path, part: str) -> str:
    names = itertools.chain([f"{part}.onnx"], (f"{part}.{number}.onnx" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(folder / name))


def _files(entries: Mapping[str, Mapping[str, Any]]) -> set[str]:
    return {entry["file"] for entry in entries.values()}


def load(folder: Any, device: Any, libraries: Libraries) -> dict[str, Any]:
    folder, models = _as_path(folder), {}
    for name, entry in _entries(folder).items():
        options = _harmless({key: entry[key] for key in _OPTION_TYPES if key in entry})
        if device is not None:
            options |= {"device": device, "providers": None, "provider_options": None}
        models[name] = Model(folder / entry["file"], libraries=libraries, **options)
    return models


def _as_path(folder: Any) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise located(TypeError(f"folder must be a str or a pathlib.Path, not {type(folder).__name__}"))
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise located(NotADirectoryError(f"{os.fspath(folder)} is not a folder"))
    return Path(folder)


def _harmless(options: dict[str, Any]) -> dict[str, Any]:
    """Loading a folder must not make onnxruntime write where the folder says."""
    chosen = options.get("session_options", {}).items()
    return options | {"session_options": {k: v for k, v in chosen if not k.startswith(_WRITE_FILES)}}


def _entries(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / MANIFEST
    if not path.is_file():
        raise located(FileNotFoundError(f"{folder} holds no pipeline: it has no {MANIFEST}"))
    try:
        return _checked(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise located(ValueError(f"cannot use {path}: {error}")) from None


def _checked(manifest: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError("it is not the manifest of a pipeline")
    version, entries = manifest.get("version"), manifest.get("parts")
    if type(version) is not int or version != VERSION:
        raise ValueError(f"its format has version {version!r}, and this onnx_array reads {VERSION}; upgrade")
    if not (isinstance(entries, dict) and entries and all(isinstance(e, dict) for e in entries.values())):
        raise ValueError("it lists no parts")
    for name, entry in entries.items():
        file = entry.get("file")
        if not (isinstance(file, str) and file.endswith(".onnx")) or any(mark in file for mark in "/\\:\0"):
            raise ValueError(f"the part {name!r} must be an .onnx file in that folder, not {file!r}")
        for key, kind in _OPTION_TYPES.items():
            if key in entry and not isinstance(entry[key], kind):
                raise ValueError(f"the part {name!r} has {entry[key]!r} as its {key}")
    return entries
