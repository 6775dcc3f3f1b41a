"""The derivative of each primitive. Importing this fills the tables of both modes."""

from . import branches, custom, elementwise, indexing, layout, linalg, loops, reductions
