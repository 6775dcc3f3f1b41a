"""Special functions, as in `scipy.special`."""

from .functions.special import (betainc, betaincc, betaln, digamma, erf, erfc, erfcx, erfinv, expit, gamma, gammainc, gammaincc, gammaln, i0, i0e, i1, i1e, j0, j1, k0, k0e, k1, k1e, lambertw, log_ndtr, log_softmax, logit, logsumexp, ndtr, ndtri, psi, softmax, xlogy, y0, y1)

__all__ = [
    "betainc", "betaincc", "betaln", "digamma", "erf", "erfc", "erfcx", "erfinv", "expit", "gamma",
    "gammainc", "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "j0", "j1", "k0", "k0e", "k1", "k1e",
    "lambertw", "log_ndtr", "log_softmax", "logit", "logsumexp", "ndtr", "ndtri", "psi", "softmax", "xlogy",
    "y0", "y1",
]  # fmt: skip
