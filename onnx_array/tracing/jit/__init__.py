"""`jit`: signatures, their cache, and the compiled function."""
