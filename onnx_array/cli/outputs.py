"""The results of a run, as text and as the content of a file."""

from __future__ import annotations

import io
import textwrap
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..plotting.formatting import printable, shortened

_MOST_ELEMENTS = 100
_LONGEST_TEXT = 1000


def shown(results: Mapping[str, Any]) -> str:
    return "\n".join(f"{printable(name)}: {_described(value)}" for name, value in results.items())


def _described(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):  # a sequence, a map or an absent optional
        return printable(shortened(repr(value), _LONGEST_TEXT))
    elements = np.array2string(np.asarray(value), threshold=_MOST_ELEMENTS, max_line_width=100)
    dtype = "string" if value.dtype.kind in "OTU" else value.dtype
    return f"{dtype}{list(value.shape)}\n{textwrap.indent(elements, '  ')}"


def saved(results: Mapping[str, Any], suffix: str) -> bytes:
    """Return a .npy file of the only result, or a .npz file of all. Neither needs pickle to be read."""
    files = {name: _npy(name, value) for name, value in results.items()}
    if suffix == ".npy":
        return next(iter(files.values()))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # np.savez refuses names that its own keywords have
        for name, file in files.items():
            archive.writestr(f"{name}.npy", file)
    return content.getvalue()


def _npy(name: str, value: Any) -> bytes:
    if not isinstance(value, np.ndarray | np.generic):
        raise ValueError(f"the output {name} is a {type(value).__name__}, and only arrays can be saved")
    content = io.BytesIO()
    np.save(content, np.array(value.tolist(), str) if value.dtype.kind in "OT" else value, allow_pickle=False)
    return content.getvalue()
