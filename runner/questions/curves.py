"""The points that figures are drawn from, kept in the results so that outputs can't disagree."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.rounding import rounded_places
from runner.distributions import Distribution
from runner.questions.derived import Derived

# So many points make a density look smooth at the width of a figure.
POINTS = 161
# More point masses than this could not be told apart in a figure.
_MAX_ATOMS = 400
# Beyond the central 95% interval, a figure shows up to this much of its width of tail, and then
# this much padding. That takes in a normal's visible tails, and keeps a heavy one from squeezing
# the peak.
_TAIL_ROOM, _PADDING = 0.6, 0.1
# An end of the range within this share of a figure's width is a natural edge for the figure.
_NEAR_LIMIT = 0.25
# The quantiles from which a figure's range is chosen.
WINDOW_SHARES = (0.0005, 0.025, 0.975, 0.9995)


def window(distribution: Distribution, limits: tuple[float, float]) -> tuple[float, float]:
    """Return the range to draw, within `limits`: the bulk, with any heavy tail cut short."""
    if isinstance(distribution, Derived):
        return _window(np.quantile(distribution.pilot, WINDOW_SHARES), limits)
    return _window(distribution.quantile(np.array(WINDOW_SHARES)), limits)


def _window(x: Array, limits: tuple[float, float]) -> tuple[float, float]:
    far_low, low, high, far_high = np.clip(x, -1e300, 1e300).tolist()
    width = high - low or far_high - far_low or abs(high) or 1.0
    start = max(max(far_low, low - _TAIL_ROOM * width) - _PADDING * width, limits[0])
    stop = min(min(far_high, high + _TAIL_ROOM * width) + _PADDING * width, limits[1])
    start = limits[0] if start - limits[0] < _NEAR_LIMIT * (stop - start) else start
    stop = limits[1] if limits[1] - stop < _NEAR_LIMIT * (stop - start) else stop
    return start, stop


@np.errstate(all="ignore")
def curve(
    posterior: Distribution,
    limits: tuple[float, float] = (-math.inf, math.inf),
    prior: Distribution | None = None,
    log_likelihood: Callable[[Array], Numbers] | None = None,
) -> dict[str, Any]:
    """Return the points of one quantity's figure, with the fields of `results.curves.Curve`.

    The densities and the likelihood, which is scaled to a peak of 1, are at the same values `x`.
    Point masses are listed apart from them.
    """
    start, stop = window(posterior, limits)
    found: dict[str, Any] = {"range": [start, stop]}
    if posterior.has_density:
        x = np.linspace(start, stop, 81 if isinstance(posterior, Derived) else POINTS)
        if len(posterior.parts()) > 1:
            marks = posterior.landmarks()[::3]
            x = np.union1d(x, marks[(marks > start) & (marks < stop)])
        found["x"] = rounded_places(x, stop - start)
        found["posterior"] = _rounded(_heights(posterior, x))
        if prior and prior.has_density and prior.proper:
            found["prior"] = _rounded(_heights(prior, x))
        if log_likelihood:
            logs = np.nan_to_num(
                np.broadcast_to(log_likelihood(x), x.shape), nan=-np.inf, neginf=-np.inf
            )
            if logs.max() > -np.inf:
                found["likelihood"] = _rounded(np.nan_to_num(np.exp(logs - logs.max())))
    for key, each in (("atoms", posterior), ("prior_atoms", prior)):
        if each and each.has_atoms:
            found[key] = _atoms(each, start, stop)
    return found


def density_curve(
    quantiles: Array, limits: tuple[float, float], density: Callable[[Array], Array]
) -> dict[str, Any]:
    """Return the `curve` of a bounded density, given its quantiles at `WINDOW_SHARES`."""
    start, stop = _window(quantiles, limits)
    x = np.linspace(start, stop, POINTS)
    heights = _rounded(density(np.clip(x, start + (stop - start) / (4 * POINTS), stop)))
    return {"range": [start, stop], "x": rounded_places(x, stop - start), "posterior": heights}


def _heights(distribution: Distribution, x: Array) -> Numbers:
    if isinstance(distribution, Derived) and not distribution.has_atoms:
        step = x[1] - x[0]
        return (
            np.maximum(np.diff(distribution.sketch(np.append(x, x[-1] + step) - step / 2)), 0)
            / step
        )
    # A density may be infinite at the very end of its range.
    inset = (x[-1] - x[0]) / (4 * POINTS)
    heights = np.exp(distribution.log_density(x))
    beside = np.exp(distribution.log_density(np.clip(x, x[0] + inset, x[-1] - inset)))
    return np.nan_to_num(np.where(np.isfinite(heights), heights, beside), posinf=0)


def _atoms(distribution: Distribution, start: float, stop: float) -> dict[str, Any]:
    """Where there are too many to draw, every so many are kept, and `every` says how many."""
    if distribution.counting:
        every = max(1, math.ceil((stop - start) / _MAX_ATOMS))
        x = np.arange(math.ceil(start), math.floor(stop) + 1, every, dtype=float)
        masses = np.asarray(distribution.cdf(x) - distribution.cdf(x - 1))
        x, masses = x[masses > 0], masses[masses > 0]
    else:
        x, masses = distribution.atoms()
        shown = (x >= start) & (x <= stop) | distribution.has_density & np.isfinite(x)
        every = max(1, math.ceil(shown.sum() / _MAX_ATOMS))
        x, masses = x[shown][::every], masses[shown][::every]
    return {"x": x.tolist(), "mass": _rounded(masses), "every": every}


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]


def histogram(x: Array, weights: Array, start: float, stop: float) -> dict[str, Any]:
    """Return the bin edges and the density of weighted draws, both inputs shaped (draw,)."""
    # The Rice rule, a little finer, within what a small figure can show.
    bins = int(np.clip(round(2.5 * x.size ** (1 / 3)), 10, 60))
    masses, edges = np.histogram(x, bins, (start, stop), weights=weights / weights.sum())
    return {
        "edges": rounded_places(edges, stop - start),
        "density": _rounded(masses / np.diff(edges)),
    }
