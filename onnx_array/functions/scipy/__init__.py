"""SciPy's everyday functions, with its signatures. Traced code reaches them by SciPy's own names.

One raises NotImplementedError or UnsupportedTypeError for arguments that only SciPy itself can take.
"""
