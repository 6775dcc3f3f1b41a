"""The `Pipeline` class."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import onnx

from ..errors import located
from ..runtime.importing import Libraries
from ..tracing.foreign.loading import Model
from ..tracing.jit.function import JitFunction
from . import folders

Part: TypeAlias = Model | JitFunction


def _of_every_part(name: str, doc: str) -> Any:
    def get(self: Pipeline) -> Any:
        first, *rest = (getattr(part, name) for part in self._parts.values())
        return first if all(value == first for value in rest) else None

    def set_(self: Pipeline, value: Any) -> None:
        for part in self._parts.values():
            setattr(part, name, value)

    return property(get, None if name == "device" else set_, doc=f"{doc} None if the parts differ.")


class Pipeline:
    """Holds the parts of a model, which are its attributes: `Pipeline(encoder=..., step=...).step(x)`.

    A part is a loaded model or a jitted function. A path or a ModelProto is loaded, and a plain function
    jitted. `device` and `use_io_binding`, if given, are set on every part.
    """

    device = _of_every_part("device", "The parts' device.")
    providers = _of_every_part("providers", "The parts' providers; setting it sets every part.")
    use_io_binding = _of_every_part("use_io_binding", "Whether the parts bind; setting it sets every part.")

    def __init__(self, /, *, device: Any = None, use_io_binding: bool | None = None, **parts: Any) -> None:
        if not parts:
            raise located(TypeError("a Pipeline needs parts, as in Pipeline(encoder=..., decoder=...)"))
        self._parts = {name: self._as_part(name, part) for name, part in parts.items()}
        if device is not None:
            self.to(device)
        if use_io_binding is not None:
            self.use_io_binding = use_io_binding

    def _as_part(self, name: str, given: Any) -> Part:
        if not name.isidentifier() or name.startswith("_") or hasattr(type(self), name):
            raise located(ValueError(f"{name!r} cannot name a part: it must be free as a public attribute"))
        if isinstance(given, Model | JitFunction):
            return given
        if isinstance(given, str | os.PathLike | onnx.ModelProto):
            return Model(given)
        if not callable(given):
            expected = "a model, a path or a function"
            raise located(TypeError(f"the part {name!r} must be {expected}, not {type(given).__name__}"))
        return JitFunction(given)

    @property
    def parts(self) -> Mapping[str, Part]:
        """The parts by name, in the order given."""
        return MappingProxyType(self._parts)

    def to(self, device: Any, /) -> Self:
        """Move every part to `device`. Returns this object."""
        for part in self._parts.values():
            part.to(device)
        return self

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each part as an ONNX file, and a manifest. An earlier pipeline is replaced in one step.

        A jitted function is saved as a model of its latest call, for any sizes and Python numbers.
        """
        folders.save(self._parts, folder)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, device: Any = None, libraries: Libraries = ()) -> Self:
        """Read what `save` wrote. Each part is a loaded model, placed as it was unless `device` is given."""
        pipeline = cls.__new__(cls)  # a subclass may take other arguments
        Pipeline.__init__(pipeline, **folders.load(folder, device, libraries))
        return pipeline

    def __getattr__(self, name: str) -> Part:
        parts = vars(self).get("_parts", {})
        if name not in parts:
            raise AttributeError(f"the pipeline has no part {name!r}; its parts are {', '.join(parts)}")
        return parts[name]

    def __setattr__(self, name: str, value: Any) -> None:
        is_part = isinstance(value, Model | JitFunction) and not name.startswith("_")
        if "_parts" in vars(self) and (is_part or name in self._parts):
            self._parts[name] = self._as_part(name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parts]

    def __getitem__(self, name: str) -> Part:
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        places = (f"{name} on {part.device}" for name, part in self._parts.items())
        return f"<{type(self).__name__}: {', '.join(places)}>"

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{html.escape(name)}</th><td>{part._repr_html_()}</td></tr>"
            for name, part in self._parts.items()
        )
        return f"<table>{''.join(rows)}</table>"
