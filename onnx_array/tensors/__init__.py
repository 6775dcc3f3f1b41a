"""Tensors, and the rules of NumPy that every function shares: promotion, broadcasting, indexing and views."""

from .eager import EagerTensor
from .tensor import CPU, Tensor
from .traced import JitTensor

__all__ = ["CPU", "EagerTensor", "JitTensor", "Tensor"]
