"""`set_output`: a transformer's result as a DataFrame."""

from __future__ import annotations

import importlib
from typing import Any

from ..tables import pandas_frame, polars_frame
from ..tables.boundary import traced_frame
from ..tables.columns import PANDAS
from ..tables.frames import TracedFrame
from ..tables.traced import Rows, TracedTable
from ..tables.widening import Guesses
from . import data
from .context import Context


def library_asked(calls: Context, estimator: Any) -> str | None:
    """Return the library whose frames the estimator's `transform` returns, if it does."""
    from sklearn.utils._set_output import _auto_wrap_is_configured

    asked = getattr(estimator, "_sklearn_output_config", {}).get(
        "transform", calls.config["transform_output"]
    )
    return asked if asked != "default" and _auto_wrap_is_configured(estimator) else None


def as_configured(calls: Context, estimator: Any, X: Any, result: Any) -> Any:
    if (library := library_asked(calls, estimator)) is None:
        return result
    importlib.import_module(library)
    with calls.as_configured():
        names = estimator.get_feature_names_out().tolist()
    is_kept = isinstance(result, TracedFrame) and result._library == library
    columns = list(result._columns.values()) if is_kept else data.columns_of(result)
    return frame_of(library, names, columns, result if is_kept else X)


def frame_of(library: str, names: list[Any], columns: list[Any], like: Any) -> TracedFrame:
    """Return the frame of these Series or tensors, with the index of `like` if that is such a table."""
    is_alike = isinstance(like, TracedTable) and like._library == library
    rows = like._rows if is_alike else Rows(like.shape[0], None, Guesses(frozenset(), is_exporting=True))
    blank = traced_frame(library, {}, rows)
    new_series = (pandas_frame if library == PANDAS else polars_frame).new_series
    if len(set(names)) < len(names):
        raise data.unsupported(like, "to columns that share a name")
    return blank._with({name: new_series(x, name, blank) for name, x in zip(names, columns, strict=True)})
