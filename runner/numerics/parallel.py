"""Work on many positions, shared between two threads in a way that never changes the bits."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from runner.core.arrays import Array, Numbers

# Below this many rows for each position, threads would mostly wait for the interpreter's lock.
MIN_THREADED_COST = 3000
# A run has about this many rows in all, but between so many and so many positions.
_RUN_COST, _RUN_LIMITS = 2_000_000, (32, 1024)


def threaded_map[A, B](work: Callable[[A], B], items: Iterable[A], cost: int) -> list[B]:
    """Apply `work` to each item in order, on two threads if positions `cost` enough."""

    @np.errstate(all="ignore")
    def quietly(item: A) -> B:
        return work(item)

    if cost < MIN_THREADED_COST:
        return list(map(work, items))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(quietly, items))


def runs_of(positions: Numbers, cost: int) -> list[Numbers]:
    """Cut positions shaped (coordinate, position) into runs that keep memory level."""
    step = int(np.clip(_RUN_COST // max(cost, 1), *_RUN_LIMITS))
    return [positions[:, start : start + step] for start in range(0, positions.shape[1], step)]


def in_runs(function: Callable[[Array], Array], positions: Numbers, cost: int) -> Array:
    """Return a function that gives one number for each position, computed a run at a time."""
    return np.concatenate(threaded_map(function, runs_of(positions, cost), cost))
