"""Random NumPy programs: writing them, holding every path against NumPy, and shrinking those that fail."""
