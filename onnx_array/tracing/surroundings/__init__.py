"""What a traced function sees in place of NumPy and its globals, and when that has changed."""
