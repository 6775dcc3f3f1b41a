"""Other names for the tensor classes, for code in the style of `onnx_array.npx`."""

from ..tensors import EagerTensor, JitTensor

__all__ = ["EagerOrtTensor", "JitOrtTensor", "OrtTensor"]

OrtTensor = EagerOrtTensor = EagerTensor
JitOrtTensor = JitTensor
