"""Points spread evenly over many dimensions, in batches that are independent of each other."""

from functools import cache

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.core.posterior import BATCHES

# The generators tried for each dimension. The best of a few is close to the best of all.
_CANDIDATES = 16


@cache
def _generator(dimensions: int, size: int) -> Array:
    """A rank-1 lattice, chosen one dimension at a time to spread best with those before it."""
    steps = np.arange(size)
    bernoulli = 0.12 * 2 * np.pi**2 * ((steps / size) ** 2 - steps / size + 1 / 6)
    chosen, product = [1], 1 + bernoulli
    # Fractions of the square roots of whole numbers, which are the same on every machine.
    pool = (np.sqrt(np.arange(_CANDIDATES * dimensions) + 2.5) * 1009 % 1 * size).astype(int) | 1
    for candidates in pool.reshape(dimensions, -1)[1:]:
        factors = bernoulli[candidates[:, None] * steps % size]
        flaws = np.where(np.gcd(candidates, size) == 1, np.round(factors @ product, 6), np.inf)
        chosen.append(int(candidates[flaws.argmin()]))
        product = product * (1 + factors[flaws.argmin()])
    return np.array(chosen)


def even_shares(dimensions: int, per_batch: int, rng: np.random.Generator) -> Array:
    """Return randomised quasi-Monte Carlo points in (0, 1), shaped (dimension, point).

    The points come batch after batch, each a rank-1 lattice with its own random shift.
    """
    lattice = _generator(dimensions, per_batch)[:, None] * np.arange(per_batch) % per_batch
    points = lattice[:, None] / per_batch + rng.random((dimensions, BATCHES, 1))
    # Folding makes any smooth integrand periodic, which is what a lattice integrates best. It is
    # done a batch at a time, to spare memory.
    for batch in points.swapaxes(0, 1):
        batch[:] = np.abs(2 * (batch % 1) - 1).clip(1e-15, 1 - 1e-15)
    return np.asarray(points.reshape(dimensions, -1))


def even_scores(dimensions: int, per_batch: int, rng: np.random.Generator) -> Array:
    """Return the points of `even_shares` as standard normal scores."""
    return np.asarray(special.ndtri(even_shares(dimensions, per_batch, rng)))
