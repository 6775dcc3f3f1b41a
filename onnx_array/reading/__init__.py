"""Reading ONNX models. Listings, inlining and the debugger all start from `reader.read_model`.

Not onnx-ir: 1.2 drops sparse initializers, raises on a repeated name or unknown dtype, and imports sympy.
"""
