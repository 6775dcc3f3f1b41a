"""Python numbers that stay symbolic while tracing: `Dim` for ints and `TracedFloat` for floats.

Both behave as the number that they stand for. Whatever needs the actual value gets it, and leaves a guard.
A number that the arguments do not determine, such as a loop's counter, is computed when the graph runs;
that may also be a `TracedBool` or a `TracedComplex`.
"""

from .base import TracedNumber, is_unknown, plain
from .computed import TracedBool, TracedComplex, number_from
from .dims import Dim, dim_from, larger, require_at_least, require_equal, smaller, to_dim
from .floats import FLOAT_OPERATIONS, TracedFloat
from .operators import apply_float
from .sums import Sum

__all__ = [
    "FLOAT_OPERATIONS",
    "Dim",
    "Sum",
    "TracedBool",
    "TracedComplex",
    "TracedFloat",
    "TracedNumber",
    "apply_float",
    "dim_from",
    "is_unknown",
    "larger",
    "number_from",
    "plain",
    "require_at_least",
    "require_equal",
    "smaller",
    "to_dim",
]
