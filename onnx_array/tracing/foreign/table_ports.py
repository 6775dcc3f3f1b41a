"""Calling a loaded model with DataFrames and Series, whose columns it finds by name."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from ...errors import located
from ...runtime import codec
from ...tables import native
from ...tables.boundary import as_one_tensor, column_from, traced_frame
from ...tables.columns import ColumnType, boundary_values, encoded, library_of, type_of
from ...tables.frames import TracedFrame
from ...tables.series import TracedSeries
from ...tables.traced import TracedTable
from ..tables import TABLES_KEY
from .ports import Port, Ports


def _is_table(value: Any) -> bool:
    return isinstance(value, TracedTable) or library_of(value) is not None


def _is_frame(value: Any) -> bool:
    return isinstance(value, TracedFrame) or (library_of(value) is not None and native.is_frame(value))


class TablePorts:
    def __init__(self, model: onnx.ModelProto, ports: Ports) -> None:
        self._ports = ports
        text = next((entry.value for entry in model.metadata_props if entry.key == TABLES_KEY), "{}")
        try:
            notes = json.loads(text)
            self._columns = {
                name: (int(at), column) for name, (at, column) in notes.get("inputs", {}).items()
            }
            result = notes.get("result")
            self._result = result and (int(result["rows"]), result["is_frame"], list(result["columns"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise located(ValueError(f"the model's metadata has an invalid {TABLES_KEY}")) from None

    def tables_in(self, args: Sequence[Any]) -> list[Any]:
        """Return the arguments that stand for several inputs. Any other table is taken as an array."""
        if self._columns:
            return [x for x in args if _is_table(x)]
        return list(args) if len(args) == 1 and len(self._ports.inputs) > 1 and _is_frame(args[0]) else []

    def bind(self, tables: Sequence[Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Port, Any]:
        columns = self._columns or {port.name: (0, port.name) for port in self._ports.inputs}
        given = {}
        for port in self._ports.inputs:
            if port.name in columns and port.name not in kwargs:
                at, name = columns[port.name]
                if at >= len(tables):
                    raise located(
                        TypeError(f"the model takes the column {name!r} from one more table than was given")
                    )
                given[port.name] = _value(port, _column(tables[at], name))
        return self._ports.bind([x for x in args if not _is_table(x)], {**given, **kwargs})

    def result(self, tables: Sequence[Any], results: Sequence[Any]) -> Any:
        """Return the table that the exported function returned, or else the results as they are."""
        if not (
            tables and self._result and len(self._result[2]) == len(results) and self._result[0] < len(tables)
        ):
            return self._ports.packed(results)
        at, is_frame, names = self._result
        like, labels = tables[at], [port.label for port in self._ports.outputs]
        columns = {name: column_from(x, label, name, like) for name, x, label in zip(names, results, labels)}
        if not is_frame:
            return columns[names[0]]
        if isinstance(like, TracedTable):
            return traced_frame(like._library, columns, like._rows)
        return native.frame_like(like, columns)


def _column(table: Any, name: Any) -> Any:
    if not _is_frame(table):
        return table
    names = list(table._columns) if isinstance(table, TracedFrame) else native.column_names(table)
    found = [own for own in names if own == name] or [own for own in names if str(own) == name]
    if not found:
        raise located(KeyError(f"the model needs the column {name!r}, but the columns are {names[:30]}"))
    return table[found[0]]


def _value(port: Port, series: Any) -> Any:
    """Return the argument for the input `port`, which is this column."""
    is_traced = isinstance(series, TracedSeries)
    type_: ColumnType = series._type if is_traced else type_of(series)
    wanted = port.label or ("" if port.dtype is None else codec.label_of(port.dtype))
    is_nullable = wanted.startswith("nullable ")
    if _without_unit(type_.label(is_nullable)) != _without_unit(wanted):
        message = (
            f"the column {series.name!r} has the dtype {series.dtype}, but the model takes {wanted} for it"
        )
        raise located(TypeError(message))
    if not is_traced:
        value = boundary_values(series, is_nullable)
        if type_.kind == "O":
            encoded(value, series.name)  # whose errors name the column
    elif is_nullable:
        value = as_one_tensor(series).astype(type_.boundary_dtype(True))
    else:
        value = (
            series._unless_missing(series._values, "be an input of this model")
            if type_.has_mask
            else series._values
        )
    return value[:, None] if port.shape is not None and len(port.shape) == 2 else value


def _without_unit(label: str) -> str:
    """Times in another unit are converted, if that is exact."""
    kind, _, rest = label.partition("[")
    return kind + rest.partition(",")[2]
