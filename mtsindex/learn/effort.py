"""How much work a learner may do, and telling the caller how far it has got."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

from mtsindex.errors import InputTypeError

ProgressOption: TypeAlias = bool | Callable[[int], object]


class Effort:
    """A count of work done, against a budget."""

    def __init__(self, budget: float = math.inf, report: Callable[[int], object] | None = None):
        self.budget, self.spent, self._report = budget, 0, report

    def spend(self, cost: int = 1) -> bool:
        """False, with nothing counted, if the budget does not cover `cost`."""
        if self.spent + cost > self.budget:
            return False
        self.spent += cost
        if self._report:
            self._report(self.spent)
        return True


@contextlib.contextmanager
def reported(progress: ProgressOption, unit: str, budget: float = math.inf) -> Iterator[Effort]:
    """`progress` is True for a count on stderr, or a function to take the count."""
    if callable(progress):
        yield Effort(budget, progress)
    elif not isinstance(progress, bool):
        raise InputTypeError(f"progress must be True, False or a function, not {progress!r}.")
    elif progress:
        try:
            yield Effort(budget, lambda count: _show(f"\r{count:,} {unit}"))
        finally:
            _show("\n")
    else:
        yield Effort(budget)


def _show(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
