"""What jitted functions and loaded models share: the device and the options that they run with."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np

from ..errors import located
from ..runtime.devices import CPU
from ..runtime.placement import ON_CPU, Placement

if TYPE_CHECKING:
    import onnx

    from ..runtime.session import Session


class RunOptions(TypedDict, total=False):
    device: Any
    providers: Any
    provider_options: Any
    session_options: Any
    use_io_binding: bool | None
    donate_argnames: str | Iterable[str]


class Placed:
    """Something that runs in InferenceSessions, on a device."""

    def __init__(
        self,
        *,
        device: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        session_options: Any = None,
        use_io_binding: bool | None = None,
        donate_argnames: str | Iterable[str] = (),
        **unknown: Any,
    ) -> None:
        if unknown:
            known = ", ".join(RunOptions.__annotations__)
            raise located(
                TypeError(
                    f"unknown keyword {min(unknown)!r}; the keywords for devices and buffers are {known}"
                )
            )
        self._placement = ON_CPU.changed(device, providers, provider_options, session_options)
        self._use_io_binding = _checked(use_io_binding)
        self._donated = frozenset([donate_argnames] if isinstance(donate_argnames, str) else donate_argnames)

    def _forget_sessions(self) -> None:
        """Called when the placement has changed."""
        raise NotImplementedError

    def _live(self, *args: Any, **kwargs: Any) -> tuple[Session, dict[str, Any]]:
        """Return the session that would serve this call, and its feed."""
        raise NotImplementedError

    def _latest_session(self) -> Session:
        raise NotImplementedError

    def _boundary_dtypes(self) -> Iterable[np.dtype]:
        """Return the dtypes of the inputs, and then those of the outputs."""
        raise NotImplementedError

    def _options(self) -> RunOptions:
        """Return the keywords that make the like of this object, as plain data."""
        return {
            "providers": self.providers,
            "provider_options": self.provider_options,
            "session_options": self._placement.session_options.storable(),
            "use_io_binding": self._use_io_binding,
            "donate_argnames": sorted(self._donated),
        }

    def _place(self, placement: Placement) -> None:
        if placement != self._placement:
            self._placement = placement
            self._forget_sessions()

    def to(self, device: Any, /) -> Self:
        """Run on `device` from now on: "cpu", "cuda", "cuda:1" or "webgpu". Returns this object."""
        if isinstance(device, np.dtype | type):
            raise located(TypeError("`to` takes a device; ox.optimize(model, float16=True) converts a model"))
        self._place(self._placement.changed(str(device)))
        return self

    @property
    def device(self) -> str:
        """Where the first provider keeps its values."""
        return self._placement.device

    @property
    def providers(self) -> list[str]:
        """onnxruntime's execution providers, in order of preference. The CPU's runs what the others lack."""
        return list(self._placement.providers)

    @providers.setter
    def providers(self, providers: Any) -> None:
        self._place(self._placement.changed(providers=providers))

    @property
    def provider_options(self) -> dict[str, dict[str, str]]:
        """The options of each provider, by its name."""
        return {name: dict(self._placement.provider_options.get(name, {})) for name in self.providers}

    @provider_options.setter
    def provider_options(self, options: Any) -> None:
        self._place(self._placement.changed(provider_options=options))

    @property
    def session_options(self) -> Any:
        """The session options that were given: a dict, or an `onnxruntime.SessionOptions`."""
        options = self._placement.session_options
        return dict(options.values) if options.given is None else options.given

    @session_options.setter
    def session_options(self, options: Any) -> None:
        self._place(self._placement.changed(session_options={} if options is None else options))

    @property
    def use_io_binding(self) -> bool:
        """Whether runs use IO binding, which leaves tensors on the device. Unless set, true off the CPU."""
        return self.device != CPU if self._use_io_binding is None else self._use_io_binding

    @use_io_binding.setter
    def use_io_binding(self, value: bool | None) -> None:
        self._use_io_binding = _checked(value)

    @property
    def dtype(self) -> np.dtype | None:
        """The first floating-point dtype among the inputs, or else the outputs; None if there is none."""
        return next((dtype for dtype in self._boundary_dtypes() if dtype.kind in "fc"), None)

    def get_optimized_onnx(self) -> onnx.ModelProto:
        """Return the graph that the latest call's session runs. With Fused nodes, it is only to look at."""
        return self._latest_session().optimized_model()


def _checked(use_io_binding: Any) -> bool | None:
    if use_io_binding is not None and not isinstance(use_io_binding, bool):
        raise located(TypeError(f"use_io_binding must be True, False or None, not {use_io_binding!r}"))
    return use_io_binding
