"""The methods of Generator and RandomState, on a stream: their arguments, and the types of their results.

Those that NumPy computes from a simpler draw, as `loc + scale * standard_normal()`, are written so here
too, and then fuse with what follows.
"""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph.node import FLOAT64, INT64, ArrayType, Node
from ...graph.sizes import to_shape
from ...tensors import JitTensor, Tensor
from ...tensors.broadcasting import aligned, broadcast_node, broadcast_shape
from ...tensors.host_arrays import supported
from ...tensors.numbers import number_from
from ...tensors.promotion import to_node
from ..indexing.subscripting import take
from ..machinery.axes import as_int, as_shape, one_axis
from ..machinery.definition import as_tensor, destination, store
from ..manipulation.shapes import ravel, reshape
from .streams import Stream

_SETTINGS = frozenset("dtype method endpoint check_valid tol axis replace shuffle".split())
_DISCRETE = frozenset(
    "binomial geometric hypergeometric logseries multinomial multivariate_hypergeometric negative_binomial "
    "poisson tomaxint zipf".split()
)
_CONTINUOUS = frozenset(
    "beta chisquare dirichlet f gamma gumbel laplace logistic multivariate_normal noncentral_chisquare "
    "noncentral_f pareto power random rayleigh standard_cauchy standard_exponential standard_gamma "
    "standard_normal standard_t triangular vonmises wald weibull".split()
)
_VECTORS = {
    "dirichlet": ("alpha",),
    "multinomial": ("pvals",),
    "multivariate_hypergeometric": ("colors",),
    "multivariate_normal": ("mean", "cov"),
}
"""The parameters that describe one sample of several numbers. The first is as long as that."""


def _parameter(name: str, value: Any) -> Any:
    is_huge = type(value) is int and not -(2**63) <= value < 2**63
    return value if name in _SETTINGS or value is None or is_huge else to_node(value)


def _sampled(stream: Stream, method: str, dtype: Any, size: Any, parameters: dict[str, Any]) -> Node:
    parameters = {name: _parameter(name, value) for name, value in parameters.items()}
    vectors = [parameters[name] for name in _VECTORS.get(method, ())]
    if size is None:
        nodes = [x for x in parameters.values() if isinstance(x, Node) and x not in vectors]
        shape = broadcast_shape([(), *(x.shape for x in nodes), *(x.shape[:-1] for x in vectors[:1])])
    else:
        shape = to_shape(as_shape(size))
    result = ArrayType(supported(dtype), (*shape, *(vectors[0].shape[-1:] if vectors else ())))
    return stream.sample(method, parameters, result, None if size is None else shape)


def _result(values: Node, size: Any) -> Any:
    """Without a size, NumPy gives one number as Python's."""
    return number_from(values) if size is None and not values.ndim else JitTensor(values, c_order=True)


def _default_integer(stream: Stream) -> np.dtype:
    """RandomState's is C's `long`, which has 32 bits on Windows."""
    return np.dtype(np.long) if stream.kind.is_legacy else INT64


def _distribution(
    stream: Stream, method: str, /, size: Any = None, out: Any = None, **parameters: Any
) -> Any:
    if "dtype" in parameters:
        parameters["dtype"] = np.dtype(parameters["dtype"])
    discrete = INT64 if method == "tomaxint" else _default_integer(stream)
    dtype = parameters.get("dtype", FLOAT64) if method in _CONTINUOUS else discrete
    if method in _CONTINUOUS and dtype.char not in "fd":
        raise TypeError(f"Unsupported dtype {dtype!r} for {method}")
    if out is None:
        return _result(_sampled(stream, method, dtype, size, parameters), size)
    values = _sampled(stream, method, dtype, destination(out).shape if size is None else size, parameters)
    return store(out, JitTensor(values), "no")


def _scaled(stream: Stream, method: str, size: Any, shift: Any, scale: Node) -> Node:
    nodes = aligned(to_node(shift, FLOAT64), scale)
    shape = p.common_shape([x.shape for x in nodes]) if size is None else to_shape(as_shape(size))
    first, factor = (broadcast_node(x, shape) for x in nodes)
    return first + factor * stream.sample(method, {}, ArrayType(FLOAT64, shape), shape)


def _not_negative(value: Any, name: str) -> Node:
    x = to_node(value, FLOAT64)
    return p.require(x, ~p.signbit(x) | p.isnan(x), ValueError, f"{name} < 0")


def _normal(stream: Stream, loc: Any, scale: Any, size: Any) -> Any:
    return _result(_scaled(stream, "standard_normal", size, loc, _not_negative(scale, "scale")), size)


def _lognormal(stream: Stream, mean: Any, sigma: Any, size: Any) -> Any:
    return _result(p.exp(_scaled(stream, "standard_normal", size, mean, _not_negative(sigma, "sigma"))), size)


def _exponential(stream: Stream, scale: Any, size: Any) -> Any:
    return _result(_scaled(stream, "standard_exponential", size, 0.0, _not_negative(scale, "scale")), size)


def _uniform(stream: Stream, low: Any, high: Any, size: Any) -> Any:
    width = p.subtract(*aligned(to_node(high, FLOAT64), to_node(low, FLOAT64)))
    width = p.require(width, p.isfinite(width), OverflowError, "high - low range exceeds valid bounds")
    width = width if stream.kind.is_legacy else _not_negative(width, "high - low")
    return _result(_scaled(stream, "random", size, low, width), size)


def _integers(stream: Stream, low: Any, high: Any, size: Any, dtype: Any, **endpoint: bool) -> Any:
    low, high = (0, low) if high is None else (low, high)
    is_pythons = dtype in (int, bool) and not isinstance(dtype, np.dtype)
    dtype = _default_integer(stream) if dtype is int else np.dtype(dtype)
    if dtype.kind not in "biu":
        raise TypeError(f"Unsupported dtype {dtype!r} for integers")
    parameters = {"low": low, "high": high, "dtype": dtype, **endpoint}
    if size is not None and 0 in to_shape(as_shape(size)):  # whatever the bounds
        return JitTensor(p.full(to_shape(as_shape(size)), 0, dtype))
    values = _sampled(stream, "randint" if stream.kind.is_legacy else "integers", dtype, size, parameters)
    return _result(values, size) if is_pythons or size is not None or values.ndim else JitTensor(values, True)


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) or (isinstance(value, Tensor) and not value.ndim)


def _positions(stream: Stream, length: Any) -> Tensor:
    result = ArrayType(INT64, to_shape([length]))
    return JitTensor(stream.sample("permutation", {"x": p.size(length)}, result, None))


def _permutation(stream: Stream, x: Any, axis: int = 0) -> Tensor:
    if _is_count(x):
        return _positions(stream, as_int(x)).astype(_default_integer(stream), copy=False)
    x = as_tensor(x)
    return take(x, _positions(stream, x.shape[one_axis(axis, x.ndim)]), axis)


def _shuffle(stream: Stream, x: Any, axis: int = 0) -> None:
    if not isinstance(x, Tensor | np.ndarray):
        raise located(TracingError(f"cannot shuffle a {type(x).__name__} while tracing; make it an array"))
    destination(x)[...] = _permutation(stream, x, axis)


def _permuted(stream: Stream, x: Any, axis: int | None, out: Any) -> Tensor:
    x = as_tensor(x)
    places = p.reshape(p.iota(x.size), x.shape)
    result = take(
        ravel(x), JitTensor(stream.sample("permuted", {"x": places, "axis": axis}, places.type, None))
    )
    return result if out is None else store(out, result, "safe")


def _choice(stream: Stream, a: Any, size: Any, axis: int = 0, **options: Any) -> Any:
    items = None if _is_count(a) else as_tensor(a)
    if items is not None and items.ndim > 1 and stream.kind.is_legacy:
        raise ValueError("a must be 1-dimensional")
    length = as_int(a) if items is None else items.shape[one_axis(axis, items.ndim)]
    parameters = {name: _parameter(name, value) for name, value in options.items()} | {"a": p.size(length)}
    shape = () if size is None else to_shape(as_shape(size))
    chosen = stream.sample("choice", parameters, ArrayType(INT64, shape), None if size is None else shape)
    if items is None:
        return _result(p.cast(chosen, _default_integer(stream)), size)
    result = take(items, JitTensor(chosen), axis)
    return result[()] if size is None else reshape(result, result.shape)


def _of_dimensions(method: str) -> Callable[..., Any]:
    return lambda stream, args: _distribution(stream, method, size=args or None)


_METHODS: dict[str, Callable[..., Any]] = {
    "choice": _choice,
    "exponential": _exponential,
    "integers": _integers,
    "lognormal": _lognormal,
    "normal": _normal,
    "permutation": _permutation,
    "permuted": _permuted,
    "rand": _of_dimensions("random"),
    "randint": _integers,
    "randn": _of_dimensions("standard_normal"),
    "random_sample": lambda stream, size: _distribution(stream, "random", size=size),
    "shuffle": _shuffle,
    "uniform": _uniform,
}


def draw(stream: Stream, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Record `generator.method(*args, **kwargs)`."""
    if method not in _METHODS.keys() | _DISCRETE | _CONTINUOUS:
        raise located(TracingError(f"{stream.kind.front.__name__}.{method} is not supported while tracing"))
    bound = inspect.signature(getattr(stream.kind.front, method)).bind(None, *args, **kwargs)
    bound.apply_defaults()
    arguments = {name: value for name, value in bound.arguments.items() if name != "self"}
    if method in _METHODS:
        return _METHODS[method](stream, **arguments)
    return _distribution(stream, method, **arguments)
