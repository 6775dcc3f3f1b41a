"""Discrete Fourier transforms. `onnx_array.fft` is their public face."""
