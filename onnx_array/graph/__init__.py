"""The graph of primitives that every call is recorded into. It knows nothing of ONNX or LLVM."""
