"""The dtypes that depend on values.

pandas turns integers into floats where it needs a NaN among them: for a key that `map` lacks, or the month of
a NaT. Under `jit` a trace guesses whether that happens, and checks the guess when it runs. A call that proves
it wrong is made again with the other guess. A model has to serve all rows, so it always takes the wide dtype.
"""

from __future__ import annotations

from collections.abc import Callable

from ..functions.machinery.checks import checked
from ..graph.node import Node
from ..tensors import Tensor

Check = Callable[[Tensor], Tensor]


class WrongGuess(Exception):
    """Its message begins with the number of the guess."""

    @property
    def number(self) -> int:
        return int(str(self).split()[0])


class Guesses:
    def __init__(self, widened: frozenset[int], is_exporting: bool) -> None:
        self._widened, self.is_exporting = widened, is_exporting
        self._numbers: dict[Node, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def widens(self, causes: Tensor) -> tuple[bool, Check]:
        """Return whether any of `causes` is taken to hold, and the check to put on what relies on that."""
        happens = causes.any()
        if (known := happens.known_value()) is not None:
            return bool(known), lambda x: x
        number = self._numbers.setdefault(happens.node, len(self._numbers))
        if self.is_exporting:
            return True, lambda x: x
        is_wide = number in self._widened
        message = f"{number} is the guess about a column's dtype that does not hold"
        return is_wide, lambda x: checked(x, happens == is_wide, message, WrongGuess)
