"""Real DataFrames and Series, as the arguments and results of a call."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import located
from .columns import PANDAS, POLARS, ColumnType, column_type, library_of, null_count


class Column(NamedTuple):
    name: Hashable
    type: ColumnType
    is_nullable: bool
    """Whether its input is an array of floats, with NaN for the values that its mask marks as missing."""


@dataclasses.dataclass(frozen=True)
class TableKind:
    """All that a trace may depend on in a table, apart from its length."""

    library: str
    is_frame: bool
    columns: tuple[Column, ...]
    name_types: tuple[type, ...]
    """The types of the columns' names, as the names 1, 1.0 and True compare equal."""
    header: Hashable
    """The name of a pandas frame's axis of columns."""
    aligned_with: int
    """The first of the call's tables that has this one's index."""
    same_as: int
    """The first that is this very object."""
    widened: frozenset[int] = frozenset()
    """See `widening`."""

    def __str__(self) -> str:
        columns = ", ".join(f"{x.name}: {x.type.label(x.is_nullable)}" for x in self.columns[:12])
        return f"{'DataFrame' if self.is_frame else 'Series'}({columns}{', ...' * (len(self.columns) > 12)})"


def is_frame(table: Any) -> bool:
    return type(table).__name__ == "DataFrame"


def column_of(table: Any, name: Hashable) -> Any:
    return table[name] if is_frame(table) else table


def column_names(frame: Any) -> list[Any]:
    names = frame.columns if library_of(frame) == POLARS else frame.columns.tolist()
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise located(ValueError(f"the DataFrame has two columns named {twice!r}"))
    if any(isinstance(name, tuple) for name in names):
        raise located(TypeError("a DataFrame whose columns have several levels is not supported"))
    return names


def kind_of(table: Any, earlier: Sequence[Any], is_example: bool = False) -> TableKind:
    """Describe a table that follows these others in a call. An example stands for other rows too."""
    library = library_of(table)
    assert library is not None
    dtypes: Any
    names, dtypes = (column_names(table), table.dtypes) if is_frame(table) else ([table.name], [table.dtype])
    columns = []
    for name, dtype in zip(names, dtypes):
        type_ = column_type(library, dtype)
        is_nullable = type_.has_mask and _is_nullable(column_of(table, name), type_, is_example)
        columns.append(Column(name, type_, is_nullable))
    tables = [*earlier, table]
    return TableKind(
        library,
        is_frame(table),
        tuple(columns),
        tuple(map(type, names)),
        table.columns.name if library == PANDAS and is_frame(table) else None,
        aligned_with=next(at for at, other in enumerate(tables) if _are_aligned(other, table)),
        same_as=next(at for at, other in enumerate(tables) if other is table),
    )


def _is_nullable(series: Any, type_: ColumnType, is_example: bool) -> bool:
    if type_.dtype is None:
        return False
    if is_example and type_.library == PANDAS:
        return True
    if is_example and type_.kind == "f":  # Polars has both null and NaN, and an input has room for one
        return not series.is_nan().any() or null_count(series) > 0
    return null_count(series) > 0


def _are_aligned(a: Any, b: Any) -> bool:
    if a is b or library_of(a) != library_of(b):
        return a is b
    if library_of(a) == POLARS:
        return len(a) == len(b)
    return bool(a.index.identical(b.index))


def series_like(table: Any, series: Any) -> Any:
    """Give a new Series the index of `table`."""
    if library_of(table) == PANDAS:
        series.index = table.index
    return series


def frame_like(table: Any, columns: Mapping[Any, Any], header: Hashable = None) -> Any:
    """Return the frame of these Series, with the index of `table`."""
    if library_of(table) == POLARS:
        return sys.modules[POLARS].DataFrame([series.alias(name) for name, series in columns.items()])
    frame = sys.modules[PANDAS].DataFrame(
        {name: x.set_axis(range(len(x))) for name, x in columns.items()}, range(len(table))
    )
    frame.index = table.index
    if not columns and is_frame(table):
        frame.columns = table.columns[:0]
    frame.columns.name = header
    return frame


def renamed(series: Any, name: Any) -> Any:
    return series.rename(name) if library_of(series) == POLARS else series.copy().rename(name)


def update(frame: Any, columns: Mapping[Any, Any], changed: Container[Any]) -> None:
    """Make a pandas frame have these columns, in this order. Those that are not `changed` it has already."""
    for name in frame.columns.difference(list(columns), sort=False):
        del frame[name]
    for position, (name, series) in enumerate(columns.items()):
        is_in_place = position < frame.shape[1] and frame.columns[position] == name
        if not is_in_place and name in frame:
            del frame[name]
        if not is_in_place:
            frame.insert(position, name, series)
        elif name in changed:
            frame[name] = series
