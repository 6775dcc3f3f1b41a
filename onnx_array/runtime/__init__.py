"""Running graphs in onnxruntime."""
