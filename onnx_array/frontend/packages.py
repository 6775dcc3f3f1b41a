"""Whose code a function or class is, which decides whether it is rewritten and its state followed."""

from __future__ import annotations

import enum
import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_STANDARD_LIBRARY = sysconfig.get_path("stdlib"), os.path.join(sys.base_exec_prefix, "DLLs")
"""The second has the compiled modules on Windows."""
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")

_REWRITTEN_STANDARD_MODULES = frozenset(
    ["collections", "_collections_abc", "contextlib", "dataclasses", "reprlib"]
)
"""These call the user's code, or keep the user's state, in ways that only their own Python shows."""

ARRAY_LIBRARIES = frozenset("numpy onnx_array array_api_compat einops".split())
"""They take tensors as they are."""
TABLE_LIBRARIES = frozenset("pandas polars narwhals pyarrow xarray torch jax jaxlib".split())
"""Their objects keep data where no guard can see it, so what is read from one is read again at each call."""
REPORTING_LIBRARIES = frozenset(
    "logging warnings pprint traceback tqdm rich loguru structlog IPython".split()
)
"""What they are given is shown to a person, and decides no result."""
_TOOLS = frozenset("sklearn onnx onnxruntime numba dask distributed joblib matplotlib pytest _pytest".split())
_NATIVE = ARRAY_LIBRARIES | TABLE_LIBRARIES | REPORTING_LIBRARIES | _TOOLS | {"typing_extensions"}


class Origin(enum.Enum):
    USER = enum.auto()
    LIBRARY = enum.auto()
    """An installed package. It is rewritten and followed as the user's code is."""
    TRUSTED = enum.auto()
    """It is rewritten, but has no settings in its globals, so those are not guarded."""
    NATIVE = enum.auto()
    """It runs as it is."""


def module_name(value: Any) -> str:
    kind = type(value)
    if kind is FunctionType:
        name = value.__globals__.get("__name__")
    else:
        name = getattr(value, "__name__" if issubclass(kind, ModuleType) else "__module__", None)
    return name if isinstance(name, str) else ""


def package_of(value: Any) -> str:
    return module_name(value).partition(".")[0]


def origin_of(value: Any) -> Origin:
    """Classify a function, a class or a module."""
    return origin_of_module(module_name(value))


def origin_of_module(name: str) -> Origin:
    module = sys.modules.get(name)
    return _origin(name, vars(module).get("__file__") if isinstance(module, ModuleType) else None)


@functools.lru_cache(maxsize=4096)
def _origin(name: str, path: str | None) -> Origin:
    package, is_installed = name.partition(".")[0], any(marker in (path or "") for marker in _INSTALLED)
    if name.startswith("numpy.polynomial"):  # unlike the rest of NumPy, it does not dispatch on tensors
        return Origin.TRUSTED
    if package in _NATIVE or "array_api_compat" in name:
        return Origin.NATIVE
    if package in sys.stdlib_module_names and (not path or _is_in_standard_library(path)):
        return Origin.TRUSTED if package in _REWRITTEN_STANDARD_MODULES else Origin.NATIVE
    if package == "scipy":
        return Origin.TRUSTED
    return Origin.LIBRARY if is_installed and name != "__main__" else Origin.USER


def _is_in_standard_library(path: str) -> bool:
    """Homebrew's Python names that folder through a link, and on Windows the case of its letters varies."""
    folder = Path(path).parent.resolve()
    return any(folder.is_relative_to(Path(known).resolve()) for known in _STANDARD_LIBRARY)


def is_rewritten(value: Any) -> bool:
    """Whether `value` is a Python function whose code the front end runs."""
    return type(value) is FunctionType and origin_of(value) is not Origin.NATIVE


def name_of(value: Any) -> str:
    """Return the name by which a message calls a function, a class or an object's class."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    return name.rpartition("<locals>.")[2] if isinstance(name, str) else type(value).__name__
