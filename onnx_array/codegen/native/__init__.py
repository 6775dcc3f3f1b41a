"""Kernels that are no loop nest: calls of NumPy's and the shim's C functions, and hand-scheduled code."""
