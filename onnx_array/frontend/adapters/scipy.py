"""SciPy on traced values: our version of a function, else its own Python, and else a call on the host."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from typing import Any

from ... import functions
from ...functions import distances
from ...functions.fft import cosines
from ...functions.machinery.catalogue import counterpart
from ...functions.machinery.definition import store
from .. import packages
from ..semantics import host, native
from ..semantics.functions import are_constant, rewritten
from ..tracer import Tracer
from .registry import Function, finder

_CHAPTERS = {
    "scipy.linalg": ("linalg",),
    "scipy.ndimage": ("image_filters", "zooming"),
    "scipy.signal": ("convolution", "recursive_filters"),
    "scipy.stats": ("moments",),
}
_OPERATORS = ("__call__", "__matmul__", "__rmatmul__", "__mul__", "__rmul__")
_INVERSE_TYPES = {2: 3, 3: 2}


@finder
def _scipy_function(tracer: Tracer, theirs: Any) -> Function | None:
    if (
        packages.package_of(theirs) != "scipy"
        or not hasattr(theirs, "__name__")
        or native.receiver_of(theirs) is not None
    ):
        return None
    ours = _counterpart(theirs) or _of_a_distribution(tracer, theirs)
    if theirs.__name__ == "apply_where":
        ours = functools.partial(_apply_where, tracer)
    is_public = not theirs.__name__.startswith("_") or theirs.__name__ in _OPERATORS
    if (own_python := _own_python(tracer, theirs)) is None and ours is not None:
        own_python = functools.partial(native.call, tracer, theirs, False)
    if own_python is None or not (ours or is_public):
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        if (ours is None and not tracer.may_go_to_the_host) or are_constant(
            tracer, [*args, *kwargs.values()]
        ):
            return own_python(*args, **kwargs)

        def traced() -> Any:
            if ours is None:
                return own_python(*args, **kwargs)
            positional, keywords = native.exposed(tracer, args, kwargs)
            return ours(*positional, **keywords)

        name = _name(theirs, args)
        return host.traced_or_on_the_host(
            tracer, traced, theirs, args, kwargs, name, is_ours=ours is not None
        )

    return call


def _own_python(tracer: Tracer, theirs: Any) -> Function | None:
    if packages.is_rewritten(theirs):
        return lambda *args, **kwargs: rewritten(tracer, theirs)(*args, **kwargs)
    is_plain_class = isinstance(theirs, type) and type(theirs).__call__ is type.__call__
    if is_plain_class and packages.is_rewritten(theirs.__init__):
        return functools.partial(tracer.call, type.__call__.__get__(theirs))
    return None


def _class_of(method: Function) -> str:
    return getattr(method, "__qualname__", "").rpartition(".")[0]


def _name(theirs: Function, args: Any) -> str:
    if (
        _class_of(theirs).startswith("rv_")
        and args
        and isinstance(name := getattr(args[0], "name", None), str)
    ):
        return f"scipy.stats.{name}.{theirs.__name__}"
    return host.public_name(theirs)


def _counterpart(theirs: Function) -> Function | None:
    name, parts = theirs.__name__, (getattr(theirs, "__module__", None) or "").split(".")
    home = ".".join(parts[: 3 if parts[1:2] == ["spatial"] else 2])
    public = vars(sys.modules[home]).get(name) if home in sys.modules else None
    if public is None or inspect.unwrap(public) is not inspect.unwrap(theirs):
        return None
    for chapter in _CHAPTERS.get(home, ()):
        if name in (module := importlib.import_module(f"{functions.__name__}.scipy.{chapter}")).__all__:
            return getattr(module, name)
    if home == "scipy.fft":
        return (
            getattr(cosines, name)
            if name in cosines.__all__
            else _without_hints(counterpart("numpy.fft", name))
        )
    if home == "scipy.fftpack" and name in ("dct", "idct", "dst", "idst"):
        return functools.partial(_legacy_transform, name)
    return _cdist if (home, name) == ("scipy.spatial.distance", "cdist") else counterpart(home, name)


def _without_hints(ours: Function | None) -> Function | None:
    """Adapt NumPy's form of a transform. SciPy's further parameters only affect its speed."""

    def transform(x: Any, *args: Any, **kwargs: Any) -> Any:
        kept = {
            name: value for name, value in kwargs.items() if name not in ("overwrite_x", "workers", "plan")
        }
        return ours(x, *args[:3], **kept)  # type: ignore[misc]

    return ours and transform


def _legacy_transform(
    name: str,
    x: Any,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: Any = None,
    overwrite_x: bool = False,
) -> Any:
    """In `fftpack`, an inverse is the transform of the matching type, and so is not scaled."""
    matching = _INVERSE_TYPES.get(type, type) if name.startswith("i") else type
    return getattr(cosines, name.removeprefix("i"))(x, matching, n, axis, norm)


def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **options: Any) -> Any:
    if metric not in distances.NAMES or options.keys() - ({"p"} if metric == "minkowski" else set()):
        raise NotImplementedError("this metric is not supported")
    result = distances.cdist(XA, XB, metric, **options)
    return result if out is None else store(out, result, "no")


def _apply_where(
    tracer: Tracer, condition: Any, args: Any, first: Any, second: Any = None, /, **options: Any
) -> Any:
    """Both functions get all elements, as they do for other libraries that trace."""
    condition, *operands = functions.broadcast_arrays(
        condition, *(args if isinstance(args, tuple) else [args])
    )
    otherwise = options.get("fill_value") if second is None else tracer.call(second, *operands)
    return functions.where(condition, tracer.call(first, *operands), otherwise)


def _of_a_distribution(tracer: Tracer, theirs: Function) -> Function | None:
    owner, name = _class_of(theirs), theirs.__name__
    if owner not in ("rv_continuous", "rv_discrete", "rv_generic") or name.startswith("_"):
        return None
    from ...functions.scipy import distributions

    if name == "stats":
        return functools.partial(distributions.statistics, tracer.call)
    if (method := distributions.method(name, owner == "rv_discrete")) is None:
        return None

    def evaluate(model: Any, *args: Any, **kwargs: Any) -> Any:
        x, *args = args or [kwargs.pop(theirs.__code__.co_varnames[1])]  # type: ignore[assignment]
        return method(distributions.Distribution(tracer.call, model, args, kwargs), x)

    return evaluate
