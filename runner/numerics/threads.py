"""A costly ufunc on several cores. Each element is computed alone, so the bits are the same."""

import os
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from runner.core.arrays import Array, Numbers

# With fewer elements each, starting the threads costs more than they save.
_MIN_A_THREAD = 8000
# Other analyses may be running too, so a large machine is not taken whole.
_MAX_THREADS = min(os.cpu_count() or 1, 8)


def threaded(function: np.ufunc, *arguments: Numbers) -> Array:
    """Apply `function` to arguments that broadcast together, sharing a large array among cores."""
    whole = np.broadcast(*arguments)
    count = min(whole.size // _MIN_A_THREAD, _MAX_THREADS)
    if count < 2:
        return np.asarray(function(*arguments))
    pieces = [np.array_split(x.ravel(), count) for x in np.broadcast_arrays(*arguments)]
    with ThreadPoolExecutor(count) as pool:
        return np.concatenate(list(pool.map(function, *pieces))).reshape(whole.shape)
