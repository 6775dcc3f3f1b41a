"""How array functions are defined, run eagerly, bound to tensors and reached from NumPy."""
