"""The shim's quick key for a call whose arguments are all arrays. Importing it loads no back end."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Hashable
from typing import Any

describe_arrays: Callable[[type, Any, tuple[Any, ...]], Hashable]
try:
    describe_arrays = importlib.import_module("._shim", __package__).describe_arrays
except (ImportError, AttributeError):  # the first compilation warns of that

    def describe_arrays(kind: type, first: Any, arguments: tuple[Any, ...]) -> Hashable:
        return None
