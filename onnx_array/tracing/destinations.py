"""Where the results of a call go: into the arrays given as `out`, or into donated arguments."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import located
from ..frontend import trees
from ..functions.machinery.definition import as_tensor, store
from ..runtime.devices import Array, DeviceArray, overlap
from ..tensors import EagerTensor, Tensor
from ..tensors.eager import data_of, is_array

if TYPE_CHECKING:
    from ..runtime.buffers import Buffers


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
