"""The modules in which the first release had its functions. A pickle names a function by its module."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from ..tensors import numbers
from .data_types.dtypes import FloatInfo
from .fft import transforms
from .linalg import extension, products
from .special import ufuncs

_PACKAGE = __name__.rpartition(".")[0]
_GONE = """
    applying averages bits calculus choosing closeness contraction convolution diagonals editing
    histograms in_place info interpolation joining nan_reductions number_kinds ordering padding positions
    products progressions quantiles ranges set_algebra sliding statistical triangles turning utility
""".split()
_MOVED = {
    "elementwise": "mathematics.elementwise",
    "float_ufuncs": "mathematics.floating_point",
    "index_tricks": "indexing.index_tricks",
    "integer_ufuncs": "mathematics.integers",
    "ufunc": "machinery.ufunc",
}
_NOW_PACKAGES = ("creation", "data_types", "indexing", "manipulation")


class _FormerSpecialUfunc(ufuncs._SpecialUfunc):
    """One that was pickled by value. It becomes today's function of its name."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(getattr(ufuncs, state["__name__"])))


def register(public: Mapping[str, Any]) -> None:
    """Make the former paths lead to today's functions."""
    modules = sys.modules
    modules.update({f"{_PACKAGE}.{name}": modules[_PACKAGE] for name in _GONE})
    modules.update({f"{_PACKAGE}.{old}": modules[f"{_PACKAGE}.{new}"] for old, new in _MOVED.items()})
    modules["onnx_array.graph.numbers"] = numbers
    for name in _NOW_PACKAGES:
        package = modules[f"{_PACKAGE}.{name}"]
        vars(package).update({k: x for k, x in public.items() if k not in vars(package)})
    vars(modules[f"{_PACKAGE}.data_types"]).update(FloatInfo=FloatInfo)
    vars(modules[f"{_PACKAGE}.fft"]).update({k: x for k, x in vars(transforms).items() if "fft" in k})
    vars(products).update(diagonal=extension.diagonal, trace=extension.trace, multi_dot=extension.multi_dot)
    builders = dict.fromkeys(
        ["_expit", "_logit", "_xlogy"]
    )  # such a pickle names them, but they are not used
    vars(modules[f"{_PACKAGE}.special"]).update(builders, _SpecialUfunc=_FormerSpecialUfunc)
