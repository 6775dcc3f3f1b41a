"""Pictures, listings and differences of ONNX graphs."""
