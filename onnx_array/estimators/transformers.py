"""Transformers and scores whose Python loops over rows, or calls compiled code, for a short formula."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import functions
from ..functions.fft.transforms import fft, ifft
from ..functions.machinery.checks import checked
from ..tensors import Tensor
from ..tensors.scope import current_scope
from . import data
from .calls import Calls
from .rules import rule


def _power(logarithm: Tensor, exponent: float) -> Tensor:
    """`(x ** exponent - 1) / exponent`, from the logarithm of x."""
    return logarithm if abs(exponent) < 2.0**-52 else functions.expm1(exponent * logarithm) / exponent


@rule("PowerTransformer.transform")
def _power_transform(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    x, columns = data.floats(x), []
    if estimator.method == "box-cox":
        x = checked(x, ~(x <= 0), "the Box-Cox transformation needs strictly positive data")
    for column, exponent in zip(data.columns_of(x), estimator.lambdas_.tolist()):
        if estimator.method == "box-cox":
            columns.append(_power(functions.log(column), exponent))
        else:
            size = functions.log1p(abs(column))
            columns.append(functions.where(column >= 0, _power(size, exponent), -_power(size, 2 - exponent)))
    x = functions.stack(columns, axis=1)
    return data.dense(calls(estimator._scaler, "transform", x)) if estimator.standardize else x


def _splines(estimator: Any, basis: Any, x: Tensor) -> Tensor:
    """Between two knots each spline is a polynomial, whose coefficients are its derivatives at the first."""
    knots, degree = np.unique(basis.t[basis.k : len(basis.t) - basis.k]), basis.k
    if (
        len(knots) < 2
        or (estimator.extrapolation == "linear" and degree < 2)
        or (estimator.extrapolation == "constant" and not degree)
    ):
        raise data.unsupported(estimator, "on a constant feature, or with this degree and extrapolation")
    if estimator.extrapolation == "periodic":
        x = knots[0] + (x - knots[0]) % (knots[-1] - knots[0])
    elif estimator.extrapolation == "error":
        x = checked(x, ~((x < knots[0]) | (x > knots[-1])), "X has values beyond the limits of the knots")
    inside = (
        functions.clip(x, knots[0], knots[-1]) if estimator.extrapolation in ("constant", "linear") else x
    )
    piece = (inside[:, None] >= knots[1:-1]).sum(axis=1)
    offset, values = (inside - functions.asarray(knots)[piece])[:, None], 0
    for order in range(degree, -1, -1):
        values = values * offset / (order + 1) + functions.asarray(basis(knots[:-1], nu=order))[piece]
    if estimator.extrapolation == "linear":
        slopes = functions.asarray(basis(knots[[0, -1]], nu=1))[(x > knots[0]).astype(np.int64)]
        values = values + (x - inside)[:, None] * slopes
    values = functions.where(functions.isnan(x)[:, None], 0, values)
    return values if estimator.include_bias else values[:, :-1]


@rule("SplineTransformer.transform")
def _spline_transform(calls: Calls, estimator: Any, x: Tensor) -> Any:
    blocks = [
        _splines(estimator, *pair) for pair in zip(estimator.bsplines_, data.columns_of(x.astype(np.float64)))
    ]
    result = functions.concat(blocks, axis=1)
    return (
        data.sparse_like_sklearn(result) if estimator.sparse_output else result.astype(data.floats(x).dtype)
    )


@rule("AdditiveChi2Sampler.transform")
def _additive_chi2(calls: Calls, sampler: Any, x: Tensor) -> Tensor:
    interval = sampler.sample_interval or {1: 0.8, 2: 0.5, 3: 0.4}[sampler.sample_steps]
    if x.dtype.kind != "f":
        raise data.unsupported(sampler, "on integers")
    x = checked(x, x >= 0, "AdditiveChi2Sampler was given negative values")
    angle, blocks = interval * functions.log(functions.where(x == 0, 1, x)), [functions.sqrt(x * interval)]
    for step in range(1, sampler.sample_steps):
        radius = functions.sqrt(2 * x * interval / np.cosh(np.pi * step * interval))
        blocks += [radius * functions.cos(step * angle), radius * functions.sin(step * angle)]
    return functions.concat(blocks, axis=1).astype(x.dtype)


@rule("SkewedChi2Sampler.transform")
def _skewed_chi2(calls: Calls, sampler: Any, x: Tensor) -> Tensor:
    x = checked(data.floats(x), x > -sampler.skewedness, "X may not have entries below -skewedness")
    angles = functions.log(x + sampler.skewedness) @ sampler.random_weights_ + sampler.random_offset_
    return functions.cos(angles) * float(np.sqrt(2 / sampler.n_components))


@rule("PolynomialCountSketch.transform")
def _count_sketch(calls: Calls, sketch: Any, x: Tensor) -> Tensor:
    x = np.sqrt(sketch.gamma) * x
    if sketch.coef0 != 0:
        x = functions.concat([x, functions.full((x.shape[0], 1), np.sqrt(sketch.coef0))], axis=1)
    hashes = np.eye(sketch.n_components)[sketch.indexHash_] * sketch.bitHash_[:, :, None]
    return ifft(fft(x @ hashes).prod(axis=0)).real.copy()


@rule("_BaseSparsePCA.transform")
def _ridge_projection(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    components = estimator.components_.astype(np.float64)
    gram = components @ components.T + estimator.ridge_alpha * np.eye(len(components))
    centred = x - estimator.mean_
    result = (centred @ (np.linalg.pinv(gram, hermitian=True) @ components).T).astype(centred.dtype)
    scope = current_scope()
    is_one_row = scope is not None and not scope.root.is_exporting and x.shape[0] == 1
    return result[0] if is_one_row else result  # as scikit-learn has it; a model has one rank for all


@rule("QuadraticDiscriminantAnalysis._decision_function")
def _quadratic_scores(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    classes = zip(estimator.means_, estimator.rotations_, estimator.scalings_)
    squares = [
        (((x - mean) @ (axes * scale**-0.5)) ** 2).sum(axis=1) + np.log(scale).sum()
        for mean, axes, scale in classes
    ]
    return -0.5 * functions.stack(squares, axis=1) + np.log(estimator.priors_)


@rule("EmpiricalCovariance.mahalanobis")
def _mahalanobis(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    centred = x.astype(np.float64) - estimator.location_
    return (centred @ estimator.get_precision() * centred).sum(axis=1)


@rule("CategoricalNB._check_X")
def _categories(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    x = x.astype(np.int64)
    return checked(x, x >= 0, "CategoricalNB was given negative values")


@rule("CategoricalNB._joint_log_likelihood")
def _categorical_likelihood(calls: Calls, estimator: Any, x: Tensor) -> Tensor:
    terms = (
        functions.asarray(table.T)[column]
        for table, column in zip(estimator.feature_log_prob_, data.columns_of(x))
    )
    return sum(terms) + estimator.class_log_prior_
