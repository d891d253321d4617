"""A limit on the work that one question may spend on integrals over three variables.

Work is counted, not timed, so that a study gives the same numbers on every machine.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# In root searches along one slice, each of which takes about a microsecond.
MAX_WORK = 500_000
# A call costs as much as this many slices, however few it has.
_OVERHEAD = 500

_left: ContextVar[float] = ContextVar("work left", default=float("inf"))


class OverBudget(Exception):
    """A question has spent its budget, and should be answered by sampling instead."""


@contextmanager
def budget(share: float) -> Iterator[None]:
    """Limit the work within the block to a share of `MAX_WORK`. Elsewhere there is no limit."""
    with _left.set(share * MAX_WORK):
        yield


def spend(each: float, count: int) -> None:
    """Count the work of one call on `count` points, and raise `OverBudget` if it is too much."""
    if each:
        _left.set(left := _left.get() - each * (count + _OVERHEAD))
        if left < 0:
            raise OverBudget
