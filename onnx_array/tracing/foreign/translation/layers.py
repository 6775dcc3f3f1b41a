"""Activations and normalisations. At a kink each has the slope that PyTorch gives it."""

from __future__ import annotations

import math
from typing import Any

from .... import functions as xp
from ....functions import special
from ....graph.node import FLOAT32
from .integers import constant_in, reshaped
from .translator import RULES, translates

RULES.update(
    Relu=lambda x: xp.where(x <= 0, 0, x),
    LeakyRelu=lambda x, alpha=0.01: xp.where(x > 0, x, alpha * x),
    PRelu=lambda x, slope: xp.where(x > 0, x, slope * x),
    Elu=lambda x, alpha=1.0: xp.where(x > 0, x, alpha * xp.expm1(x)),
    Sigmoid=lambda x: 1 / (1 + xp.exp(-x)),
    Softplus=lambda x: xp.logaddexp(x, 0),
    Softmax=lambda x, axis=-1: special.softmax(x, axis),
    LogSoftmax=lambda x, axis=-1: special.log_softmax(x, axis),
)


@translates("Gelu", "com.microsoft.Gelu")
def _gelu(x: Any, *, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x * special.ndtr(x).astype(x.dtype)


RULES["com.microsoft.BiasGelu"] = lambda x, bias: _gelu(x + bias)
RULES["com.microsoft.FastGelu"] = lambda x, bias=None: _gelu(
    x if bias is None else x + bias, approximate="tanh"
)


@translates("Dropout")
def _dropout(x: Any, ratio: Any = None, training_mode: Any = None, *, seed: int = 0) -> Any:
    if training_mode is not None and constant_in(training_mode):
        raise NotImplementedError
    return x, xp.ones(x.shape, bool)


def _standardised(x: Any, axes: range, epsilon: float) -> tuple[Any, Any, Any]:
    """Return `x` with mean 0 and variance 1 along these axes, its mean, and the factor that scaled it."""
    wide = x.astype(xp.result_type(x.dtype, FLOAT32))
    mean = wide.mean(tuple(axes), keepdims=True)
    centred = wide - mean
    factor = 1 / xp.sqrt((centred * centred).mean(tuple(axes), keepdims=True) + epsilon)
    return (centred * factor).astype(x.dtype), mean.astype(FLOAT32), factor.astype(FLOAT32)


def _by_channel(values: Any, x: Any) -> Any:
    return values.reshape(-1, *[1] * (x.ndim - 2)).astype(x.dtype)


@translates("LayerNormalization")
def _layer_norm(
    x: Any, scale: Any, bias: Any = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    y, mean, factor = _standardised(x, range(axis % x.ndim, x.ndim), epsilon)
    return y * scale if bias is None else y * scale + bias, mean, factor


@translates("InstanceNormalization")
def _instance_norm(x: Any, scale: Any, bias: Any, *, epsilon: float = 1e-5) -> Any:
    return _standardised(x, range(2, x.ndim), epsilon)[0] * _by_channel(scale, x) + _by_channel(bias, x)


@translates("GroupNormalization")
def _group_norm(
    x: Any, scale: Any, bias: Any, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    groups = reshaped(x, x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:])
    y = reshaped(_standardised(groups, range(2, groups.ndim), epsilon)[0], *x.shape)
    return y * _by_channel(scale, x) + _by_channel(bias, x)


@translates("BatchNormalization")
def _batch_norm(
    x: Any,
    scale: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Any:
    if training_mode:
        raise NotImplementedError
    factor = _by_channel(scale / xp.sqrt(variance + epsilon), x)
    return (x - _by_channel(mean, x)) * factor + _by_channel(bias, x)


@translates("LpNormalization")
def _unit_length(x: Any, *, axis: int = -1, p: int = 2) -> Any:
    length = abs(x).sum(axis, keepdims=True) if p == 1 else xp.sqrt((x * x).sum(axis, keepdims=True))
    return xp.where(length == 0, 0, x / length)
