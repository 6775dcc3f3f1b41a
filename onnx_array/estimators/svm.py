"""Support vector machines with kernels. ONNX's own operators for them compute in float32."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .. import functions
from ..functions import special
from ..graph import primitives as p
from ..graph.node import INT64, Node
from ..tensors import JitTensor, Tensor
from ..tensors.scope import Scope
from . import data
from .calls import Calls
from .distances import squared_distances_by_product
from .rules import rule

_LEAST_PROBABILITY = 1e-7


def _kernel(machine: Any, x: Tensor) -> Tensor:
    """Return the kernel of each row with each support vector."""
    x = x.astype(np.float64)
    if machine.kernel == "precomputed":
        return x[:, machine.support_]
    if callable(machine.kernel):
        raise data.unsupported(machine, "with a function for its kernel")
    vectors = data.array_of(machine.support_vectors_)
    if machine.kernel == "rbf":
        return functions.exp(-machine._gamma * squared_distances_by_product(x, vectors))
    if machine.kernel == "linear":
        return x @ vectors.T
    scaled = machine._gamma * (x @ vectors.T) + machine.coef0
    return scaled**machine.degree if machine.kernel == "poly" else functions.tanh(scaled)


def _pairs(machine: Any) -> np.ndarray:
    return np.array(list(itertools.combinations(range(len(machine.classes_)), 2)))


def _pairwise_scores(machine: Any, x: Tensor) -> Tensor:
    """Return libsvm's decision for each pair of classes, which is positive for the first."""
    coefficients, ends = data.array_of(machine._dual_coef_), np.cumsum([0, *machine._n_support])
    weights = np.zeros((coefficients.shape[1], len(pairs := _pairs(machine))))
    for at, (first, second) in enumerate(pairs):
        for own, row in ((first, second - 1), (second, first)):
            weights[ends[own] : ends[own + 1], at] = coefficients[row, ends[own] : ends[own + 1]]
    return _kernel(machine, x) @ weights + machine._intercept_


def _by_class(machine: Any, for_first: Tensor, for_second: Tensor) -> Tensor:
    """Add up what each pair gives to its two classes."""
    first, second = np.eye(len(machine.classes_))[_pairs(machine).T]
    return for_first.astype(np.float64) @ first + for_second.astype(np.float64) @ second


@rule("BaseLibSVM.predict OneClassSVM.decision_function")
def _regression(calls: Calls, machine: Any, x: Tensor) -> Tensor:
    return _kernel(machine, x) @ data.array_of(machine._dual_coef_)[0] + machine._intercept_[0]


@rule("OneClassSVM.predict")
def _is_inlier(calls: Calls, machine: Any, x: Tensor) -> Tensor:
    return functions.where(_regression(calls, machine, x) > 0, 1, -1)


@rule("BaseSVC.decision_function")
def _decision_function(calls: Calls, machine: Any, x: Tensor) -> Tensor:
    scores = _pairwise_scores(machine, x)
    if len(machine.classes_) == 2:
        return -scores[:, 0]
    if machine.decision_function_shape != "ovr":
        return scores
    confidence = _by_class(machine, scores, -scores)
    return _by_class(machine, scores >= 0, scores < 0) + confidence / (3 * (abs(confidence) + 1))


@rule("BaseSVC.predict")
def _predict(calls: Calls, machine: Any, x: Tensor) -> Tensor:
    if machine.break_ties and len(machine.classes_) > 2:
        return data.likeliest(machine.classes_, _decision_function(calls, machine, x))
    wins = _pairwise_scores(machine, x) > 0
    return data.likeliest(machine.classes_, _by_class(machine, wins, ~wins))


@rule("BaseSVC.predict_proba")
def _probabilities(calls: Calls, machine: Any, x: Tensor) -> Tensor:
    """Wu, Lin and Weng's coupling of the pairs' probabilities. Each row stops where libsvm stops it."""
    count, (first, second) = len(machine.classes_), _pairs(machine).T
    wins = special.expit(-(_pairwise_scores(machine, x) * machine._probA + machine._probB))
    wins = functions.clip(wins, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    beats = functions.zeros((x.shape[0], count, count))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    form = np.eye(count) * (beats * beats).sum(axis=1)[:, None] - beats * beats.mT

    def slopes(shares: Tensor) -> tuple[Tensor, Tensor]:
        slope = (form * shares[:, None]).sum(axis=2)
        return slope, (shares * slope).sum(axis=1, keepdims=True)

    def is_open(shares: Tensor) -> Tensor:
        slope, level = slopes(shares)
        return abs(slope - level).max(axis=1, keepdims=True) >= 0.005 / count

    def proceed(sweeps: Node, state: Node) -> Node:
        with Scope(nested=True):
            return is_open(JitTensor(state)).any().node & (sweeps < max(100, count))

    def sweep(sweeps: Node, state: Node) -> list[Node]:
        with Scope(nested=True):
            shares = before = JitTensor(state)
            for at in range(count):
                slope, level = slopes(shares)
                step = (level - slope[:, at : at + 1]) / form[:, at, at : at + 1]
                shares = (shares + step * np.eye(count)[at]) / (1 + step)
            return [sweeps + 1, functions.where(is_open(before), shares, before).node]

    uniform = functions.full((x.shape[0], count), 1 / count)
    return JitTensor(p.while_loop(proceed, sweep, [p.constant(0, INT64), uniform.node])[1])
