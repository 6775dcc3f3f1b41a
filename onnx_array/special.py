"""Special functions, as in `scipy.special`."""

from .functions.special import (
    erf,
    erfc,
    erfinv,
    expit,
    gammaln,
    log_softmax,
    logit,
    logsumexp,
    ndtr,
    ndtri,
    softmax,
    xlogy,
)

__all__ = [
    "erf", "erfc", "erfinv", "expit", "gammaln", "log_softmax", "logit", "logsumexp", "ndtr", "ndtri",
    "softmax", "xlogy",
]  # fmt: skip
