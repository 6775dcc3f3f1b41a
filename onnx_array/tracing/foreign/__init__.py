"""ONNX that we did not make: loaded models, single operators and custom ones."""
