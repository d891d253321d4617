"""Quantiles and highest-density intervals from a CDF that is known to within an error.

Each gives rows of a value and its least and most, for many outcomes at once.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.distributions.highest_density import newton_step
from runner.numerics.roots import solve


def bounds(found: Array, least: float = -np.inf, most: float = np.inf) -> Array:
    """Turn rows of values and errors into rows of the value, its least and its most."""
    value, error = found
    return np.asarray(np.clip([value, value - error, value + error], least, most))


def quantile_within(
    below: Callable[[Array, Array], Array], share: float, low: Array, high: Array, accuracy: float
) -> Array:
    """Find the quantile at `share`. `below(x, which)` gives rows of the CDF and its error."""

    def excess(x: Array, which: Array) -> Array:
        score = special.ndtri(np.clip(below(x, which)[0], 1e-15, 1 - 1e-15))
        return np.asarray(score - special.ndtri(share))

    x = solve(excess, low, high, residual=accuracy / 10)
    # The error of the probability there, over the lesser slope on either side.
    step, every = 1e-3 * (high - low), np.arange(x.size)
    (before, _), (at, error), (after, _) = (below(x + side * step, every) for side in (-1, 0, 1))
    slack = 2 * (error + np.abs(at - share)) * step / np.minimum(at - before, after - at)
    return bounds(np.array([np.where((slack >= 0) & (slack < step), x, np.nan), slack]))


def equal_density_ends(
    below: Callable[[Array, Array], Array], moments: Array, level: float, spacing: float
) -> Array:
    """Find highest-density intervals by Newton's method, on differences of the CDF.

    `below(x, which)` gives rows of the CDF and its error, which are taken `spacing` sds apart.
    `moments` has rows of the mean, sd and skewness. The search starts from the interval of their
    Edgeworth expansion, so that one step is often enough.
    """
    # The differences bias an end by less than this many sds.
    bias, (mean, sd, skew) = 0.8 * spacing**2, moments
    z = special.ndtri((1 + level) / 2)
    ends = mean + sd * (z * np.array([[-1], [1]]) + skew * (z * z - 3) / 6)
    slack, left = np.empty(sd.size), np.arange(sd.size)
    for _ in range(5):
        step = spacing * sd[left]
        x = ends[:, left] + step * np.array([-1, 0, 1])[:, None, None]
        found = below(x.ravel(), np.tile(left, 6)).reshape(2, *x.shape)
        before, at, after = found[0]
        density = (after - before) / (2 * step)
        slope = np.log((after - at) / (at - before)) / step
        excess, tilt = at[1] - at[0] - level, np.log(density[1] / density[0])
        move = newton_step(excess, tilt, density, slope)
        ends[:, left] += np.clip(move, -sd[left] / 2, sd[left] / 2)
        noise = (found[1].max(axis=0) / (step * density)).sum(axis=0)
        slack[left] = np.abs(move).max(axis=0) / 2 + sd[left] * (bias + 2 * noise)
        if not (left := left[(np.abs(move) > 5 * bias * sd[left]).any(axis=0)]).size:
            break
    ends = np.where(slack < sd / 5, ends, np.nan)
    return np.stack([ends, ends - slack, ends + slack], axis=1)
