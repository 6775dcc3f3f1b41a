"""`onnx_array.config`: settings for the whole process or for one `with` block."""

from __future__ import annotations

import dataclasses
import os
from contextvars import ContextVar
from typing import Any

from .locks import Lock


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """One immutable choice of settings. Equal choices are one object, so they are cheap cache keys."""

    threads: int = 0
    fusion: bool = True
    cache_size: int = 64
    max_nodes: int = 200_000
    disk_cache: bool | str = True

    def changed(self, **changes: Any) -> Settings:
        if isinstance(changes.get("disk_cache"), os.PathLike):
            changes["disk_cache"] = os.fspath(changes["disk_cache"])
        for name, value in changes.items():
            _validate(name, value)
        settings = dataclasses.replace(self, **changes)
        return _INTERNED.setdefault(dataclasses.astuple(settings), settings)


_INTERNED: dict[tuple[Any, ...], Settings] = {}
_NAMES = tuple(field.name for field in dataclasses.fields(Settings))
_SMALLEST = {"threads": 0, "cache_size": 1, "max_nodes": 1}
_MOST_THREADS = 1024
_MOST_UNSETTLED = 256


def _validate(name: str, value: Any) -> None:
    if name not in _NAMES:
        raise TypeError(f"unknown setting {name!r}; the settings are {', '.join(_NAMES)}")
    if name == "disk_cache":
        if type(value) not in (bool, str):
            raise TypeError(f"disk_cache must be True, False or a folder, not {type(value).__name__}")
        if value == "" or "\0" in str(value):
            raise ValueError(f"disk_cache must be True, False or a folder, not {value!r}")
        return
    expected = type(getattr(Settings, name))
    if type(value) is not expected:
        raise TypeError(f"{name} must be of type {expected.__name__}, not {type(value).__name__}")
    if value < _SMALLEST.get(name, 0):
        raise ValueError(f"{name} must be at least {_SMALLEST[name]}, not {value}")
    if name == "threads" and value > _MOST_THREADS:
        raise ValueError(f"threads must be at most {_MOST_THREADS}, not {value}")


_global = Settings().changed()
_in_block: ContextVar[Settings | None] = ContextVar("onnx_array.config", default=None)


def current() -> Settings:
    return _in_block.get() or _global


class _Change:
    """A change that is in force at once, and that a `with` statement confines to its block and thread."""

    def __init__(self, changes: dict[str, Any]) -> None:
        self.changes, self._block = changes, _in_block.get()
        changed = current().changed(**changes)
        if self._block is None:
            _revise(add=self)
        else:
            _in_block.set(changed)

    def __enter__(self) -> None:
        if self._block is None:
            _revise(withdraw=self)
        else:
            _in_block.set(self._block)
        self._token = _in_block.set(current().changed(**self.changes))

    def __exit__(self, *exception: object) -> None:
        _in_block.reset(self._token)


_settled = _global
_unsettled: list[_Change] = []
"""The latest global changes. Any may yet be withdrawn, in any order if several threads enter blocks."""
_revising = Lock()


def _revise(add: _Change | None = None, withdraw: _Change | None = None) -> None:
    global _global, _settled
    with _revising.held():
        _unsettled[:] = [change for change in (*_unsettled, add) if change and change is not withdraw]
        if len(_unsettled) > _MOST_UNSETTLED:
            _settled = _settled.changed(**_unsettled.pop(0).changes)
        _global = _settled.changed(**{k: v for change in _unsettled for k, v in change.changes.items()})


class Config:
    """The library's settings.

    `config(threads=1)` or `config.threads = 1` changes one for the process; `with config(threads=1):` changes
    it for the block.

    threads
        Threads that one call may use; 0 means one per physical core, or OMP_NUM_THREADS if that is set.
        A worker of multiprocessing, joblib or Dask takes only its share of the cores.
    fusion
        Whether to compile fused loops. Without them every operation is a standard ONNX node.
    cache_size
        Compiled signatures that each jitted function keeps.
    max_nodes
        Operations that one trace may record.
    disk_cache
        The folder in which machine code is kept for later processes, or False for none. True means the one
        that ONNX_ARRAY_CACHE names, or else the platform's cache folder.
    """

    def __call__(self, **changes: Any) -> _Change:
        return _Change(changes)

    def __getattr__(self, name: str) -> Any:
        if name not in _NAMES:
            raise AttributeError(f"unknown setting {name!r}; the settings are {', '.join(_NAMES)}")
        return getattr(current(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        self(**{name: value})

    def __repr__(self) -> str:
        return f"config({', '.join(f'{name}={getattr(self, name)!r}' for name in _NAMES)})"


config = Config()
