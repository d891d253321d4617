"""Array work shared between threads, in a way that never changes the bits."""

import os
from collections.abc import Callable, Iterable
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from runner.core.arrays import Array, Numbers

# Below this many rows for each position, threads would mostly wait for the interpreter's lock.
MIN_THREADED_COST = 3000
# A run has about this many rows in all, but between so many and so many positions.
_RUN_COST, _RUN_LIMITS = 2_000_000, (32, 1024)
# With fewer elements of a ufunc each, starting the threads costs more than they save.
_MIN_A_THREAD = 8000
# Other analyses may be running too, so a large machine is not taken whole.
_MAX_THREADS = min(os.cpu_count() or 1, 8)


def _map_on[A](threads: int, work: Callable[..., A], *arguments: Iterable[Any]) -> list[A]:
    with ThreadPoolExecutor(threads, initializer=np.seterr, initargs=("ignore",)) as pool:
        return list(pool.map(work, *arguments))


def threaded(function: np.ufunc, *arguments: Numbers) -> Array:
    """Apply `function` to arguments that broadcast together, sharing a large array among cores."""
    whole = np.broadcast(*arguments)
    count = min(whole.size // _MIN_A_THREAD, _MAX_THREADS)
    if count < 2:
        return np.asarray(function(*arguments))
    pieces = [np.array_split(x.ravel(), count) for x in np.broadcast_arrays(*arguments)]
    return np.concatenate(_map_on(count, function, *pieces)).reshape(whole.shape)


def threaded_map[A, B](work: Callable[[A], B], items: Iterable[A], cost: int) -> list[B]:
    """Apply `work` to each item in order, on two threads if positions `cost` enough."""
    return list(map(work, items)) if cost < MIN_THREADED_COST else _map_on(2, work, items)


def runs_of(positions: Numbers, cost: int) -> list[Numbers]:
    """Cut positions shaped (coordinate, position) into runs that keep memory level."""
    step = int(np.clip(_RUN_COST // max(cost, 1), *_RUN_LIMITS))
    return [positions[:, start : start + step] for start in range(0, positions.shape[1], step)]


def in_runs(function: Callable[[Array], Array], positions: Numbers, cost: int) -> Array:
    """Return a function that gives one number for each position, computed a run at a time."""
    return np.concatenate(threaded_map(function, runs_of(positions, cost), cost))
