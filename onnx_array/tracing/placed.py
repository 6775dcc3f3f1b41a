"""What jitted functions and loaded models share: where they run, and where their results go."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np

from ..errors import located
from ..frontend import trees
from ..functions.machinery.definition import as_tensor, store
from ..runtime.devices import CPU, Array, DeviceArray, overlap
from ..runtime.placement import ON_CPU, Placement
from ..tensors import EagerTensor, Tensor
from ..tensors.eager import data_of, is_array

if TYPE_CHECKING:
    import onnx

    from ..runtime.buffers import Buffers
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


def can_be_donated(argument: Any) -> bool:
    """Another library's array may be immutable, whatever DLPack says."""
    return type(argument) is np.ndarray or (isinstance(argument, EagerTensor) and not argument._is_scalar)


def retire(donated: Iterable[Any], results: Sequence[Any], out: Container[int], buffers: Buffers) -> None:
    """Make unusable each donated tensor whose memory a result has taken, or will."""
    fresh = (result for index, result in enumerate(results) if index not in out)
    reused = [x for x in (*fresh, *buffers.spares.copy().values()) if isinstance(x, np.ndarray | DeviceArray)]
    tensors = [x for x in donated if isinstance(x, EagerTensor)]
    for tensor in [x for x in tensors if any(overlap(x._data, array) for array in reused)]:
        tensor._give_up_data()


def leaves_like(structure: trees.Structure, out: Any) -> list[Any]:
    """Flatten `out`, matching a dict's items with the results by key and anything else by position."""
    keys = structure and (structure.keys or getattr(structure.kind, "_fields", None))
    if structure is None:
        return trees.flattened(out)[0]
    if out is None:
        items: Any = [None] * len(structure.children)
    elif keys and isinstance(out, Mapping):
        if unknown := [key for key in out if key not in keys]:
            raise located(ValueError(f"out has the key {unknown[0]!r}, but the results are {list(keys)}"))
        items = [out.get(key) for key in keys]
    elif isinstance(out, tuple | list) and len(out) == len(structure.children):
        items = out
    else:
        return trees.flattened(out)[0]
    return [leaf for child, item in zip(structure.children, items) for leaf in leaves_like(child, item)]


def stored(out: Any, result: Any) -> Any:
    """`out=` while tracing."""
    leaves, structure = trees.flattened(result)
    given = leaves_like(structure, out)
    _require_count(given, leaves)
    written = (leaf if x is None else store(x, as_tensor(leaf), "no") for x, leaf in zip(given, leaves))
    return trees.unflatten(structure, written)


def _require_count(given: Sequence[Any], results: Sequence[Any]) -> None:
    if len(given) != len(results):
        raise located(ValueError(f"out has {len(given)} arrays, but there are {len(results)} results"))


def destinations(given: Sequence[Any], dtypes: Sequence[np.dtype]) -> dict[int, Array]:
    """Return the memory of what was passed as `out`: an array, or None, for each result."""
    _require_count(given, dtypes)
    arrays = {index: _destination(x, dtypes[index]) for index, x in enumerate(given) if x is not None}
    if any(overlap(a, b) for a, b in itertools.combinations(arrays.values(), 2)):
        raise located(ValueError("two of the arrays in out overlap"))
    return arrays


def _destination(given: Any, dtype: np.dtype) -> Array:
    is_scalar = isinstance(given, np.generic) or (isinstance(given, Tensor) and given._is_scalar)
    if is_scalar or not is_array(given):
        raise located(TypeError(f"out must hold arrays or tensors, not {type(given).__name__}"))
    array = given if type(given) is np.ndarray else data_of(given, may_copy=False)
    if array.dtype != dtype or (isinstance(given, np.ndarray) and not given.dtype.isnative):
        raise located(TypeError(f"out has the dtype {given.dtype}, but the result has {dtype}"))
    is_immutable = type(given).__module__.startswith("jax")  # DLPack does not always say so
    if is_immutable or (isinstance(array, np.ndarray) and not array.flags.writeable):
        raise located(ValueError("out is read-only"))
    return array
