"""The arguments of `export`, sorted into the model's inputs and fixed values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import located
from ...frontend import trees
from ...graph.node import parameter
from ...runtime import codec
from ...tables.native import TableKind
from ...tensors import Tensor
from ...tensors.eager import wrap
from ..arguments import ArrayKind, Parameters, read_call
from ..tables import TableInput
from ..trace import Input
from .specs import DynamicAxes, NamedSizes, Spec, with_dynamic_axes


def checked_names(option: str, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name for name in names):
        raise located(TypeError(f"{option} must be a list of non-empty strings, not {names!r}"))
    if len(set(names)) < len(names):
        raise located(ValueError(f"{option} has a name twice: {names!r}"))
    return list(names)


class Inputs:
    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        input_names: Sequence[str] | None,
        dynamic_axes: DynamicAxes | None,
    ) -> None:
        given, structure = trees.flattened((args, {}))
        stand_for_specs = [np.empty(0, x.dtype) if isinstance(x, Spec) else x for x in given]
        call = read_call(trees.unflatten(structure, stand_for_specs)[0], {}, is_example=True)
        self._args, self._leaves = args, given
        self.structure = call.structure
        self.positions = [at for at, kind in enumerate(call.kinds) if isinstance(kind, ArrayKind)]
        """Where the inputs are among the arguments' leaves."""
        self._are_scalars = [kind.is_scalar for kind in call.kinds if isinstance(kind, ArrayKind)]

        paths = call.names(Parameters(function))
        own_names = [paths[at] for at in self.positions]
        self.names = own_names if input_names is None else checked_names("input_names", input_names) or []
        if len(self.names) != len(own_names):
            raise located(ValueError(f"{len(self.names)} input names were given for the inputs {own_names}"))

        self.labels = call.labels()
        self._specs: dict[str, Spec] = {}
        examples = {}
        for name, position, array in zip(self.names, self.positions, call.arrays):
            if isinstance(self._leaves[position], Spec):
                self._specs[name] = self._leaves[position]
            else:
                self._specs[name], examples[name] = Spec(array.shape, array.dtype), array
        self.examples = examples if len(examples) == len(self.names) else None
        """An array for each input, if each has one."""
        self.tables = call.tables
        self._tables = {at: (paths[at], x) for at, x in enumerate(call.kinds) if isinstance(x, TableKind)}
        """The name and kind of each table, by its position among the leaves."""
        self._name_rows()
        self._name_axes({} if dynamic_axes is None else dynamic_axes, dict(zip(own_names, self.names)))
        self.sizes = NamedSizes(self._specs)
        self._require_consistent(examples)

    def _name_rows(self) -> None:
        """A table's columns share one named size, and so do tables with one index."""
        firsts = [name for name, _ in self._tables.values()]
        for name, kind in self._tables.values():
            if name in self._specs:
                raise located(ValueError(f"input_names has {name!r}, which is the name of a table"))
            label = f"{firsts[kind.aligned_with]}_rows" if kind.aligned_with else "rows"
            self._specs[name] = Spec((label,), bool)

    def _name_axes(self, dynamic_axes: DynamicAxes, renamed: Mapping[str, str]) -> None:
        if not isinstance(dynamic_axes, Mapping):
            raise located(
                TypeError(f"dynamic_axes is a dict, such as {{'x': {{0: 'n'}}}}, not {dynamic_axes!r}")
            )
        self.other_dynamic_axes = []
        """The keys that are no inputs. PyTorch takes outputs there too, whose sizes we infer."""
        for key, axes in dynamic_axes.items():
            name = key if key in self._specs else renamed.get(key)
            if name is None:
                self.other_dynamic_axes.append(key)
            elif name in dict(self._tables.values()):
                (old,) = self._specs[name].shape
                (new,) = with_dynamic_axes(Spec((None,), bool), name, axes).shape
                aligned = (other for other, _ in self._tables.values() if self._specs[other].shape == (old,))
                self._specs.update({other: Spec((new or old,), bool) for other in aligned})
            else:
                self._specs[name] = with_dynamic_axes(self._specs[name], name, axes)

    def _require_consistent(self, examples: Mapping[str, np.ndarray]) -> None:
        seen: dict[str, int] = {}
        for name, array in examples.items():
            for label, size in zip(self._specs[name].shape, array.shape):
                if isinstance(label, str) and seen.setdefault(label, size) != size:
                    message = f"the examples have both {seen[label]} and {size} as the size {label!r}"
                    raise located(ValueError(message))

    def require_rows(self) -> None:
        """Bound each input's first size to at least 1."""
        self.sizes = NamedSizes(self._specs, with_rows=True)

    def to_trace(self) -> list[Any]:
        leaves = list(self._leaves)
        for name, position, is_scalar in zip(self.names, self.positions, self._are_scalars):
            leaves[position] = Input(
                parameter(_node_dtype(self._specs[name].dtype), self.sizes.shapes[name], name), is_scalar
            )
        for position, (name, kind) in self._tables.items():
            leaves[position] = TableInput(kind, self.sizes.shapes[name][0], name)
        return leaves

    def to_call(self) -> tuple[Any, ...]:
        """Return the arguments with copies of the examples, which the function may write into."""
        leaves, structure = trees.flattened(self._args)
        assert self.examples is not None
        for array, position, is_scalar in zip(self.examples.values(), self.positions, self._are_scalars):
            if isinstance(leaves[position], Tensor):
                leaves[position] = wrap(array.copy(), is_scalar)
            elif isinstance(leaves[position], np.ndarray) and codec.is_coded(leaves[position].dtype):
                leaves[position] = leaves[position].copy()
            else:
                leaves[position] = array[()] if is_scalar else array.copy()
        copies = {id(table): copy.copy(table) for table in self.tables}
        return trees.unflatten(structure, (copies.get(id(leaf), leaf) for leaf in leaves))


def _node_dtype(dtype: np.dtype) -> np.dtype:
    return codec.carrier(dtype) if codec.is_coded(dtype) else dtype
