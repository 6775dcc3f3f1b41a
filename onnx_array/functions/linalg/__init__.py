"""Linear algebra. `onnx_array.linalg` is its public face."""
