"""SciPy's ufuncs. Each is a row: its name there, and the work on nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import UnsupportedTypeError
from ...graph import primitives as p
from ...graph.decompositions.floats import in_float64
from ...graph.node import Node
from ...graph.primitives.derivatives import differentiated_as
from ...tensors.promotion import WEAK_TYPES
from ..machinery.ufunc import Ufunc
from . import distributions, incomplete, stirling

Build = Callable[..., Node]


class _SpecialUfunc(Ufunc):
    """Computes in the dtype that the installed SciPy would, which for narrow operands varies by version."""

    def __init__(self, name: str, build: Build, summary: str = "", nin: int = 1, dtypes: str = "fd") -> None:
        # The model lends its arity only.
        super().__init__({1: np.cbrt, 2: np.power}.get(nin) or np.frompyfunc(max, nin, 1), build)
        self.__name__, self.__doc__, self._dtypes = name, summary, dtypes
        self.__module__ = "onnx_array.special"

    def loop_dtypes(
        self, operands: Sequence[Any], dtype: Any = None, casting: Any = "same_kind", signature: Any = None
    ) -> list[np.dtype]:
        given = [np.dtype(WEAK_TYPES.get(type(x)) or x.dtype) for x in operands]
        common = np.result_type(*given)
        if common.kind == "c" and "D" not in self._dtypes:
            raise UnsupportedTypeError(
                f"{self.__name__} is supported for real numbers only, not for {common}"
            )
        dtype = next((fixed for fixed in signature or () if fixed is not None), dtype)
        if dtype is None:
            is_wide = given == [common] * self.nin and common.char in "fdFD"
            dtype = common if is_wide else self._scipys_dtype(operands)
        if dtype.char not in self._dtypes:
            raise UnsupportedTypeError(f"{self.__name__} cannot compute in {dtype}")
        if not all(type(x) in WEAK_TYPES or np.can_cast(x.dtype, dtype, casting) for x in operands):
            raise TypeError(f"Cannot cast the input of {self.__name__!r} to {dtype!r} with rule {casting!r}")
        return [dtype] * self.nin

    def _scipys_dtype(self, operands: Sequence[Any]) -> np.dtype:
        import scipy.special  # which takes long

        ones = [WEAK_TYPES[type(x)](1) if type(x) in WEAK_TYPES else np.ones(1, x.dtype) for x in operands]
        return getattr(scipy.special._ufuncs, self.__name__)(*ones).dtype


def _in_double(name: str, build: Build, summary: str = "", nin: int = 1) -> _SpecialUfunc:
    return _SpecialUfunc(name, in_float64(build), summary, nin)


def _tails(names: str, build: Callable[..., incomplete.Tails], nin: int, of: str = "") -> list[_SpecialUfunc]:
    lower, upper = names.split()
    return [
        _in_double(
            lower, lambda *x: build(*x).lower, f"The regularised lower incomplete {of} function.", nin
        ),
        _in_double(upper, lambda *x: build(*x).upper, f"`1 - {lower}`, accurate where that is tiny.", nin),
    ]


def _logit(x: Node) -> Node:
    # Around 1/2 the odds are near 1, and their rounding would swamp the logarithm.
    return p.where(x < 0.25, p.log(x / (1 - x)), p.log1p((x + x - 1) / (1 - x)))


def _log_expit(x: Node) -> Node:
    return p.where(x < 0, x, -0.0) - p.log1p(p.exp(p.where(x < 0, x, -x)))  # abs would have no slope at 0


def _log_ndtr(x: Node) -> Node:
    far_below = p.log(0.5 * p.erfcx(x * -math.sqrt(0.5))) - x * 0.5 * x
    return p.where(x < -1, far_below, p.log1p(-p.ndtr(-x)))


def _times(logarithm: Build) -> Build:
    def build(x: Node, y: Node) -> Node:
        product = x * logarithm(y)
        return differentiated_as(p.where(p.equal(x, 0) & p.equal(y, y), 0, product), product)

    return build


def _entr(x: Node) -> Node:
    return p.where(x < 0, -math.inf, p.where(p.equal(x, 0), 0, -x * p.log(x)))


def _rel_entr(x: Node, y: Node) -> Node:
    ratio = x / y
    far = p.where((ratio > 1e-300) & (ratio < math.inf), p.log(ratio), p.log(x) - p.log(y))
    inside = x * p.where((ratio > 0.5) & (ratio < 2), p.log1p((x - y) / y), far)
    outside = p.where(p.equal(x, 0) & (y >= 0), 0, p.constant(math.inf))
    return p.where(((x > 0) & (y > 0)) | p.isnan(x) | p.isnan(y), inside, outside)


def _growing(scaled: Build) -> Build:
    return lambda x: scaled(x) * p.exp(abs(x))


def _decaying(scaled: Build) -> Build:
    return lambda x: scaled(x) * p.exp(-x)


erf = _SpecialUfunc("erf", p.erf, "The error function.")
erfc = _SpecialUfunc("erfc", p.erfc, "`1 - erf(x)`, accurate where that is tiny.")
erfcx = _SpecialUfunc("erfcx", p.erfcx, "`exp(x**2) * erfc(x)`, accurate where that would overflow.")
erfinv = _SpecialUfunc("erfinv", p.erfinv, "The inverse of `erf`.")
ndtr = _SpecialUfunc("ndtr", p.ndtr, "The standard normal distribution function.")
ndtri = _SpecialUfunc("ndtri", p.ndtri, "The inverse of `ndtr`.")
log_ndtr = _in_double("log_ndtr", _log_ndtr, "`log(ndtr(x))`, accurate in both tails.")

expit = _SpecialUfunc("expit", lambda x: 1 / (1 + p.exp(-x)), "The logistic sigmoid, `1 / (1 + exp(-x))`.")
logit = _SpecialUfunc("logit", _logit, "The inverse of `expit`, `log(x / (1 - x))`.")
log_expit = _SpecialUfunc("log_expit", _log_expit)
log1p, expm1 = _SpecialUfunc("log1p", p.log1p), _SpecialUfunc("expm1", p.expm1)
xlogy = _SpecialUfunc(
    "xlogy", _times(p.log), "`x1 * log(x2)`, but 0 where `x1` is 0 and `x2` is not NaN.", 2, "fdFD"
)
xlog1py = _SpecialUfunc("xlog1py", _times(p.log1p), nin=2)
entr, rel_entr = _SpecialUfunc("entr", _entr), _in_double("rel_entr", _rel_entr, nin=2)

gamma = _SpecialUfunc("gamma", p.gamma, "The gamma function.")
gammaln = _SpecialUfunc("gammaln", p.gammaln, "The logarithm of the gamma function's magnitude.")
digamma = psi = _SpecialUfunc("psi", p.digamma, "The derivative of `gammaln`.")
betaln = _in_double("betaln", stirling.betaln, "The logarithm of the beta function's magnitude.", 2)
poch = _in_double("poch", stirling.poch, nin=2)
gammainc, gammaincc = _tails("gammainc gammaincc", incomplete.gamma_tails, 2, "gamma")
betainc, betaincc = _tails(
    "betainc betaincc", lambda a, b, x: incomplete.beta_tails(a, b, x, 1 - x), 3, "beta"
)

j0 = _SpecialUfunc("j0", p.j0, "The Bessel function of the first kind and order 0.")
j1 = _SpecialUfunc("j1", p.j1, "The Bessel function of the first kind and order 1.")
y0 = _SpecialUfunc("y0", p.y0, "The Bessel function of the second kind and order 0.")
y1 = _SpecialUfunc("y1", p.y1, "The Bessel function of the second kind and order 1.")
i0 = _in_double("i0", _growing(p.i0e), "The modified Bessel function of the first kind and order 0.")
i1 = _in_double("i1", _growing(p.i1e), "The modified Bessel function of the first kind and order 1.")
k0 = _in_double("k0", _decaying(p.k0e), "The modified Bessel function of the second kind and order 0.")
k1 = _in_double("k1", _decaying(p.k1e), "The modified Bessel function of the second kind and order 1.")
i0e = _SpecialUfunc("i0e", p.i0e, "`exp(-abs(x)) * i0(x)`.")
i1e = _SpecialUfunc("i1e", p.i1e, "`exp(-abs(x)) * i1(x)`.")
k0e = _SpecialUfunc("k0e", p.k0e, "`exp(x) * k0(x)`.")
k1e = _SpecialUfunc("k1e", p.k1e, "`exp(x) * k1(x)`.")

chdtr, chdtrc = _tails("chdtr chdtrc", distributions.chi_squared, 2)
fdtr, fdtrc = _tails("fdtr fdtrc", distributions.fisher, 3)
pdtr, pdtrc = _tails("pdtr pdtrc", distributions.poisson, 2)
stdtr = _in_double("stdtr", distributions.student, nin=2)
_beta_pdf = _in_double("_beta_pdf", distributions.beta_pdf, nin=3)
_binom_pmf = _in_double("_binom_pmf", distributions.binomial_pmf, nin=3)
_binom_cdf, _binom_sf = _tails("_binom_cdf _binom_sf", distributions.binomial, 3)
_nbinom_pmf = _in_double("_nbinom_pmf", distributions.negative_binomial_pmf, nin=3)
_nbinom_cdf, _nbinom_sf = _tails("_nbinom_cdf _nbinom_sf", distributions.negative_binomial, 3)

if not TYPE_CHECKING:  # a checker takes a computed list to be empty
    __all__ = [name for name, value in list(globals().items()) if isinstance(value, Ufunc)]
