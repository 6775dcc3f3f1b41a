"""Recording branches and loops whose bodies are Python functions. `_doc/architecture.rst` has the rules."""

from .branches import record_branch
from .loops import record_range, record_while

__all__ = ["record_branch", "record_range", "record_while"]
