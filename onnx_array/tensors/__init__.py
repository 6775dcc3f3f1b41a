"""Tensors, and the rules of NumPy that every function shares: promotion, broadcasting, indexing and views."""

from .eager import EagerTensor
from .tensor import Tensor
from .traced import JitTensor

__all__ = ["EagerTensor", "JitTensor", "Tensor"]
