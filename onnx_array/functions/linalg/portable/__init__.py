"""The factorisations as loops of primitives, which is what an exported model contains.

Each takes stacks of float64 or complex128 matrices, of shape (count, rows, columns), and works on all of them
at once. A step masks whole matrices instead of slicing them, so that no shape depends on the step.
The methods are those of Golub and Van Loan, "Matrix Computations", with LAPACK's conventions.
"""
