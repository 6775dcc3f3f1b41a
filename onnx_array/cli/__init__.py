"""The `onnx-array` command."""
