"""Tracing a function that takes DataFrames or Series.

Every column is offered as an input, and those that the graph does not use are dropped afterwards. The
function is wrapped, so that the trace sees only tensors. Under `jit`, the tables among its results are then
rebuilt from those.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import TracingError, located
from ..frontend import entry, trees
from ..frontend.entry import Following
from ..graph.node import Node, parameter
from ..graph.sizes import Size
from ..runtime import codec
from ..tables import native
from ..tables.boundary import as_one_tensor, content_from, traced_frame, traced_series
from ..tables.columns import ColumnType, boundary_values, encoded, library_of, type_of, values_of
from ..tables.frames import TracedFrame
from ..tables.native import Column, TableKind
from ..tables.series import Content, TracedSeries
from ..tables.traced import Proxy, Rows, TracedTable, refuse
from ..tables.widening import Guesses
from ..tensors import JitTensor
from ..tensors.coded import CodedTensor
from ..tensors.numbers import to_dim
from .models import is_output
from .trace import Input, Trace, require_unchanged, trace

TABLES_KEY = "onnx_array.tables"


class TableInput:
    """A table among the leaves of a call. `name` is that of its parameter."""

    __slots__ = ("kind", "length", "name")

    def __init__(self, kind: TableKind, length: Size, name: str) -> None:
        self.kind, self.length, self.name = kind, length, name


class ColumnInput(NamedTuple):
    table: int
    column: Column
    node: Node

    @property
    def name(self) -> str:
        return self.node.params["name"]


class _Passed(NamedTuple):
    """A column of an argument, as it came."""

    table: int
    name: Hashable


class _Computed(NamedTuple):
    type: ColumnType
    values: str
    mask: str | None
    """This and `values` are keys of the wrapped function's result."""


@dataclasses.dataclass(frozen=True)
class _Layout:
    """A table among the results."""

    rows: int
    """The table whose index it has."""
    columns: dict[Any, _Passed | _Computed]
    is_frame: bool
    header: Hashable = None


class _Argument(NamedTuple):
    table: int


class Tables:
    """The tables of one trace."""

    def __init__(self, leaves: Sequence[Any], is_exporting: bool = False) -> None:
        self._given = [leaf for leaf in leaves if type(leaf) is TableInput]
        self._is_exporting = is_exporting
        self.inputs = self._offered([leaf.node.params["name"] for leaf in leaves if isinstance(leaf, Input)])
        self.guesses = Guesses(self._given[0].kind.widened, is_exporting)
        self._output_keys: list[str] = []
        self._output_labels: dict[str, str] = {}
        self._structure: trees.Structure = None
        self._results: list[str | _Layout | _Argument] = []
        self._changed: dict[int, _Layout] = {}

    def _offered(self, taken: list[str]) -> list[ColumnInput]:
        inputs, used = [], set(taken)
        for at, table in enumerate(self._given):
            length = self._given[table.kind.aligned_with].length
            for column in table.kind.columns if table.kind.same_as == at else ():
                if column.type.dtype is not None:
                    name = str(column.name) if column.name not in (None, "") else table.name
                    if name in used:
                        (name,) = trees.unique_names([f"{table.name}_{name}"], used)
                    used.add(name)
                    dtype = column.type.boundary_dtype(column.is_nullable)
                    node = parameter(
                        codec.carrier(dtype) if codec.is_coded(dtype) else dtype, (length,), name
                    )
                    inputs.append(ColumnInput(at, column, node))
        return inputs

    def trace(
        self,
        function: Callable[..., Any],
        structure: trees.Branch,
        leaves: Sequence[Any],
        numbers: Sequence[Node] = (),
        following: Following | None = None,
    ) -> Trace:
        """The graph's parameters are the arrays, the columns that it reads, and `numbers`."""

        def with_tables(*args: Any, **kwargs: Any) -> Any:
            tables = self._traced_tables()
            originals = [_contents(table) for table in tables]
            given, structure = trees.flattened((args, kwargs))
            remaining = iter(tables)
            arguments = trees.unflatten(
                structure, (next(remaining) if type(x) is TableInput else x for x in given)
            )
            before = trees.flattened(arguments)
            result = entry.traced(function)(*arguments[0], **arguments[1])
            require_unchanged(before, arguments)
            return _Outputs(self, tables, originals).of(result)

        vars(with_tables)["__wrapped__"] = function
        columns = [x.node for x in self.inputs]
        traced = trace(with_tables, structure, leaves, [*columns, *numbers], self._is_exporting, following)
        return self._without_unread_columns(traced, sum(isinstance(leaf, Input) for leaf in leaves))

    def _traced_tables(self) -> list[TracedTable]:
        tensors = {(x.table, x.column.name): JitTensor(x.node, c_order=True) for x in self.inputs}
        tables: list[TracedTable] = []
        for at, table in enumerate(self._given):
            kind = table.kind
            rows = (
                Rows(to_dim(table.length), at, self.guesses)
                if kind.aligned_with == at
                else tables[kind.aligned_with]._rows
            )
            columns = {
                x.name: traced_series(kind.library, content_from(tensors.get((at, x.name)), x), x.name, rows)
                for x in kind.columns
            }
            if kind.same_as != at:
                tables.append(tables[kind.same_as])
            else:
                tables.append(
                    traced_frame(kind.library, columns, rows, kind.header)
                    if kind.is_frame
                    else columns.popitem()[1]
                )
        return tables

    def _without_unread_columns(self, traced: Trace, start: int) -> Trace:
        graph, stop = traced.graph, start + len(self.inputs)
        nodes, live = graph.parameters[start:stop], set(graph.nodes)
        kept = [node in live for node in nodes]
        used = graph.all_symbols() | _guarded_symbols(traced)
        for at, node in enumerate(nodes):  # a length that the graph uses must come from some column
            is_told = any(other.shape == node.shape for other, is_kept in zip(nodes, kept) if is_kept)
            kept[at] |= not is_told and not node.symbols.isdisjoint(used)
        self.inputs = [x for x, is_kept in zip(self.inputs, kept) if is_kept]
        columns = (node for node, is_kept in zip(nodes, kept) if is_kept)
        parameters = (*graph.parameters[:start], *columns, *graph.parameters[stop:])
        return dataclasses.replace(traced, graph=dataclasses.replace(graph, parameters=parameters))

    @property
    def input_names(self) -> list[str]:
        return [x.name for x in self.inputs]

    @property
    def input_labels(self) -> list[str]:
        return [x.column.type.label(x.column.is_nullable) for x in self.inputs]

    def feed(self, tables: Sequence[Any]) -> list[np.ndarray]:
        """Return the arrays for the columns that the graph reads."""
        return [
            encoded(
                boundary_values(native.column_of(tables[table], column.name), column.is_nullable), column.name
            )
            for table, column, _ in self.inputs
        ]

    def describe(self, model: Any) -> None:
        """Note in a model's metadata which columns its inputs and outputs are."""
        names = dict(zip(self._output_keys, (output.name for output in model.graph.output)))
        codec.record_labels(model, {names[key]: label for key, label in self._output_labels.items()})
        notes: dict[str, Any] = {"inputs": {x.name: [x.table, x.column.name] for x in self.inputs}}
        if self._structure is None and self._is_exporting and isinstance(result := self._results[0], _Layout):
            notes["result"] = {
                "rows": result.rows,
                "is_frame": result.is_frame,
                "columns": list(result.columns),
            }
        model.metadata_props.add(key=TABLES_KEY, value=json.dumps(notes, ensure_ascii=False, default=str))

    def as_outputs(self, leaves: Sequence[Any]) -> Iterator[Any]:
        """Yield what an exported model should give for these leaves of the plain function's result."""
        for leaf, result in zip(leaves, self._results):
            if not isinstance(result, _Layout) or not library_of(leaf):
                yield leaf
                continue
            for name in native.column_names(leaf) if native.is_frame(leaf) else [leaf.name]:
                source: Any = result.columns.get(name)
                is_nullable = source is not None and self._output_labels[source.values].startswith("nullable")
                series = native.column_of(leaf, name)
                values, mask = values_of(series)
                if is_nullable or mask is not None:
                    values = np.where(False if mask is None else mask, np.nan, values).astype(
                        type_of(series).boundary_dtype(True)
                    )
                yield values

    def deliver(self, outputs: dict[str, Any], tables: Sequence[Any]) -> Any:
        """Return the function's result from the wrapped one's, and change the frames that it changed."""

        def columns_of(layout: _Layout) -> dict[Any, Any]:
            return {
                name: series_of(source, name, tables[layout.rows]) for name, source in layout.columns.items()
            }

        def series_of(source: _Passed | _Computed, name: Any, like: Any) -> Any:
            if isinstance(source, _Passed):
                return native.renamed(native.column_of(tables[source.table], source.name), name)
            values, mask = (
                np.asarray(outputs[source.values]),
                source.mask and np.asarray(outputs[source.mask]),
            )
            return native.series_like(like, source.type.series(values, mask, name))  # type: ignore[arg-type]

        def leaf_of(result: str | _Layout | _Argument) -> Any:
            if isinstance(result, _Layout):
                columns = columns_of(result)
                return (
                    native.frame_like(tables[result.rows], columns, result.header)
                    if result.is_frame
                    else columns.popitem()[1]
                )
            return tables[result.table] if isinstance(result, _Argument) else outputs[result]

        leaves = list(map(leaf_of, self._results))
        for at, columns in [(at, columns_of(layout)) for at, layout in self._changed.items()]:
            sources = self._changed[at].columns
            native.update(tables[at], columns, {x for x in columns if sources[x] != _Passed(at, x)})
        return trees.unflatten(self._structure, leaves)


def _guarded_symbols(traced: Trace) -> set[Any]:
    return {symbol for guard in traced.shape_env.guards for symbol in getattr(guard.size, "symbols", ())}


def _series_in(table: TracedTable) -> dict[Any, TracedSeries]:
    return table._columns if isinstance(table, TracedFrame) else {table.name: table}  # type: ignore[dict-item]


def _contents(table: TracedTable) -> dict[Any, Content]:
    return {name: series._content for name, series in _series_in(table).items()}


class _Outputs:
    """Turns the function's result into a dict of tensors, and notes in `plan` how to turn that back."""

    def __init__(
        self, plan: Tables, arguments: list[TracedTable], originals: list[dict[Any, Content]]
    ) -> None:
        self._plan, self._arguments, self._originals = plan, arguments, originals
        self._passed = {
            id(content): _Passed(at, name)
            for at, contents in enumerate(originals)
            for name, content in contents.items()
        }
        self._outputs: dict[str, Any] = {}

    def of(self, result: Any) -> Any:
        plan = self._plan
        leaves, plan._structure = trees.flattened(result)
        names = trees.result_names(plan._structure)
        plan._results = [
            self._result(leaf, name, is_alone=plan._structure is None) for leaf, name in zip(leaves, names)
        ]
        for key, coded in zip(plan._results, trees.coded_dtypes(plan._structure)):
            if coded is not None:
                plan._output_labels[key] = codec.label_of(coded)  # type: ignore[index]
        if not plan._is_exporting:
            plan._changed = {at: self._change(table) for at, table in self._changed_arguments()}
        plan._output_keys = [key for key, value in self._outputs.items() if is_output(value)]
        return self._outputs

    def _changed_arguments(self) -> Iterator[tuple[int, TracedTable]]:
        for at, (table, before) in enumerate(zip(self._arguments, self._originals)):
            now = _contents(table)
            is_same = list(now) == list(before) and all(now[name] is before[name] for name in now)
            if not is_same and self._plan._given[at].kind.same_as == at:
                yield at, table

    def _change(self, table: TracedTable) -> _Layout:
        if not isinstance(table, TracedFrame):
            raise located(
                TracingError("the function writes into a Series that it was given; write into a copy")
            )
        return self._layout(table, "changed_")

    def _add(self, name: str, value: Any) -> str:
        (key,) = trees.unique_names([name or "output"], self._outputs)
        self._outputs[key] = value
        return key

    def _result(self, leaf: Any, name: str, is_alone: bool) -> str | _Layout | _Argument:
        if not isinstance(leaf, TracedTable):
            if isinstance(leaf, Proxy):
                refuse(f"returning a {leaf._stands_for} that is not a column")
            return self._add(name, leaf)
        position = next((at for at, table in enumerate(self._arguments) if table is leaf), None)
        if position is not None and not self._plan._is_exporting:
            return _Argument(position)
        return self._layout(leaf, ("" if is_alone else f"{name}_") if isinstance(leaf, TracedFrame) else name)

    def _layout(self, table: TracedTable, stem: str) -> _Layout:
        is_frame = isinstance(table, TracedFrame)
        if table._rows.source is None:
            refuse("returning a table that has no argument's rows")
        columns = {
            name: self._source(x, f"{stem}{name}" if is_frame else stem)
            for name, x in _series_in(table).items()
        }
        return _Layout(
            table._rows.source, columns, is_frame, table._header if isinstance(table, TracedFrame) else None
        )

    def _source(self, series: TracedSeries, name: str) -> _Passed | _Computed:
        type_, _, mask = content = series._content
        if self._plan._is_exporting:
            tensor = as_one_tensor(series)
            key = self._add(name, tensor.carrier() if isinstance(tensor, CodedTensor) else tensor)
            self._plan._output_labels[key] = type_.label(mask is not None)
            return _Computed(type_, key, None)
        if id(content) in self._passed:
            return self._passed[id(content)]
        return _Computed(
            type_,
            self._add(name, series._values),
            None if mask is None else self._add(f"{name}_is_missing", mask),
        )
