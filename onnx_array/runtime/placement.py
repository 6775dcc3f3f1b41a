"""Where a model runs: its providers, their options, and the options of its session."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import located
from .devices import CPU, PROVIDERS, device_name, kind_and_number, require_provider
from .session_options import SessionOptions

Options = Mapping[str, Mapping[str, str]]

_CPU_PROVIDER = PROVIDERS[CPU]
_MEMORY_OF = {provider: kind for kind, provider in PROVIDERS.items()} | {
    "TensorrtExecutionProvider": "cuda",
    "NvTensorRTRTXExecutionProvider": "cuda",
}
"""Every other provider takes and gives its values in the host's memory."""


@dataclasses.dataclass(frozen=True)
class Placement:
    providers: tuple[str, ...] = (_CPU_PROVIDER,)
    """In order of preference. The CPU's is always among them, for the operators that the others lack."""
    provider_options: Options = dataclasses.field(default_factory=dict)
    session_options: SessionOptions = dataclasses.field(default_factory=SessionOptions)

    @property
    def device(self) -> str:
        kind = _MEMORY_OF.get(self.providers[0], CPU)
        number = self.provider_options.get(self.providers[0], {}).get("device_id", 0)
        return device_name(f"cuda:{number}") if kind == "cuda" else kind

    @property
    def is_cpu(self) -> bool:
        return self.providers[0] == _CPU_PROVIDER

    def changed(
        self,
        device: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        session_options: Any = None,
    ) -> Placement:
        """Return this placement with the given parts, in any of the forms that users write."""
        name = None if device is None else device_name(device)
        if providers is None:
            stays = name is None or (name == self.device and (name != CPU or self.is_cpu))
            providers = self.providers if stays else PROVIDERS[kind_and_number(str(name))[0]]
        names, inline = _providers(providers)
        kept = {key: value for key, value in self.provider_options.items() if key in names}
        options = (kept if provider_options is None else _by_provider(provider_options, names)) | inline
        if name is not None and _MEMORY_OF.get(names[0]) == "cuda" and name.startswith("cuda"):
            options[names[0]] = {**options.get(names[0], {}), "device_id": kind_and_number(name)[1]}
        placement = Placement(
            tuple(dict.fromkeys([*names, _CPU_PROVIDER])),
            {key: {k: str(v) for k, v in value.items()} for key, value in options.items() if value},
            self.session_options if session_options is None else SessionOptions.of(session_options),
        )
        if name not in (None, placement.device):
            raise located(ValueError(f"{names[0]} runs on the device {placement.device!r}, not on {name!r}"))
        return placement.available()

    def available(self) -> Placement:
        for provider in self.providers:
            require_provider(provider)
        return self


def _providers(given: Any) -> tuple[list[str], dict[str, Any]]:
    """Return the names, and the options of those given as `(name, options)`."""
    is_one = isinstance(given, str) or _is_pair(given)
    entries = [given] if is_one else given
    if not (
        isinstance(entries, Sequence) and entries and all(type(e) is str or _is_pair(e) for e in entries)
    ):
        raise located(
            TypeError(f"providers must be a list of names or of (name, options) pairs, not {given!r}")
        )
    return [e if type(e) is str else e[0] for e in entries], dict(e for e in entries if _is_pair(e))


def _is_pair(entry: Any) -> bool:
    is_two = isinstance(entry, tuple | list) and len(entry) == 2
    return is_two and isinstance(entry[0], str) and isinstance(entry[1], Mapping)


def _by_provider(given: Any, names: list[str]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        if not all(isinstance(value, Mapping) for value in given.values()):
            return {names[0]: given}
        if set(given) <= {*names, _CPU_PROVIDER}:
            return dict(given)
    elif isinstance(given, Sequence) and all(isinstance(value, Mapping) for value in given):
        optional = names[-1] == _CPU_PROVIDER
        if len(names) - optional <= len(given) <= len(names):
            return dict(zip(names, given))
    raise located(
        ValueError(
            f"provider_options must be a dict for {names[0]}, a list with a dict for each of {names}, "
            f"or a dict of dicts by those names, not {given!r}"
        )
    )


ON_CPU = Placement()
