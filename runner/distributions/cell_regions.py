"""The highest-density region of a distribution whose CDF is costly, and whose density is unknown.

The CDF at a few points gives a histogram. Its cells are divided wherever the region ends, in a few
rounds that each ask for many points at once. The density may jump, vanish or be infinite.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.distributions.regions import Region, grown, merged
from runner.numerics.roots import solve

# Each round divides a cell at these shares of its width.
_DIVISIONS = np.linspace(0, 1, 7)[1:-1]
# An end is placed to this share of the region's width, if the CDF has the digits.
_TOLERANCE = 1e-7
# Enough to narrow a cell from 1e12 times the region's width down to the tolerance.
_MAX_ROUNDS = 30
# Densities within this share of each other are equal. A stretch of them that holds over a thousand
# times as much probability makes the region flat.
_TIE = 1e-6
# A peak or a dip is resolved once its neighbours' densities are within this share of its own.
_RESOLVED = 0.01
# A cell is divided if its log density is this far from the line between its neighbours', down to
# this share of the region's width. Densities so many times below the threshold count as equal.
_BEND, _FINEST_BEND, _NEAR = 0.04, 1e-3, 4


class _Crossings(NamedTuple):
    """The ends of the intervals on which a histogram is above a threshold, in order."""

    x: Array
    below: Array
    # The index of the nearest cell edge to each.
    edge: Array

    @property
    def mass(self) -> float:
        """The probability within the intervals."""
        return float((self.below[1::2] - self.below[::2]).sum())


class _Histogram:
    """The mean densities between points `x`, where the CDF is `below` to within `noise`.

    An empty cell of no width stands at each end, so cell i lies below the edge `x[i]`.
    """

    def __init__(self, x: Array, below: Array, noise: float) -> None:
        self.x, self.below, self.noise = x, below, noise
        self.widths = np.pad(np.diff(x), 1)
        self.heights = np.pad(np.maximum(np.diff(below), 0) / np.diff(x), 1)
        self.middles = np.append(x - self.widths[:-1] / 2, x[-1])
        self.slopes = np.diff(self.heights) / np.diff(self.middles)

    def above(self, threshold: float) -> _Crossings:
        """Find where the density, taken as linear between cells' middles, crosses a threshold."""
        edge = np.flatnonzero(np.diff(self.heights >= threshold))
        inner = (edge > 0) & (edge < self.x.size - 1)
        x = self.middles[edge] + (threshold - self.heights[edge]) / self.slopes[edge]
        x = np.where(inner, x, self.x[edge])
        step = x - self.x[edge]
        below = self.below[edge] + step * (threshold - self.slopes[edge] * step / 2)
        ends = self.below[edge], self.below[edge + np.sign(step).astype(int)]
        return _Crossings(x, np.clip(below, np.minimum(*ends), np.maximum(*ends)), edge)

    def threshold(self, level: float) -> float:
        """Return the density above which the histogram holds `level`."""
        heights = np.unique(self.heights[self.heights > 0])
        order = np.argsort(-self.heights)
        held = np.cumsum((self.heights * self.widths)[order])
        guess = np.searchsorted(
            heights, self.heights[order[:-1]][np.searchsorted(held[:-2], level)]
        )

        def excess(logs: Array, _: Array) -> Array:
            return np.array([self.above(math.exp(each)).mass - level for each in logs])

        near = np.log(heights[np.clip([guess - 4, guess + 4], 0, heights.size - 1)])
        ends = near + _TIE * np.array([-1, 1])
        if not excess(ends[:1], ends) >= 0 >= excess(ends[1:], ends):
            ends = np.log(heights[[0, -1]]) + np.array([-30, _TIE])
        return math.exp(solve(excess, ends[0], ends[1], width=_TIE / 10)[0])

    def errors(self, found: _Crossings, threshold: float) -> Array:
        """Return each end's error: its cell's width, or less as far as the density is straight.

        An error in the mass beside it moves the other ends, and counts too.
        """
        edge, slopes = found.edge, np.pad(self.slopes, 1)
        bend = np.abs(slopes[[edge, edge + 2]] / slopes[edge + 1] - 1).sum(axis=0)
        reach = np.maximum(self.widths[edge], self.widths[edge + 1])
        mass = (self.heights * self.widths)[edge + (found.x > self.x[edge])]
        inner = (edge > 0) & (edge < self.x.size - 1)
        return np.asarray(inner * np.fmin(bend, 1) * np.maximum(reach, mass / threshold))

    def turns(self, threshold: float) -> Array:
        """Return the cells of the peaks below a threshold and the dips above it, if unresolved."""
        heights, steps = self.heights[1:-1], np.diff(self.heights)
        towards = np.sign(threshold - heights)
        turning = (towards * steps[:-1] > 0) & (towards * steps[1:] < 0)
        sharp = np.maximum(np.abs(steps[:-1]), np.abs(steps[1:])) > _RESOLVED * heights
        return 1 + np.flatnonzero(turning & sharp)

    def bends(self, threshold: float) -> Array:
        """Return the cells in or near the region whose log density is out of line with the rest.

        A gap or a spike may lie within one, and yet leave its mean between its neighbours'.
        """
        x, logs = self.middles[1:-1], np.log(np.maximum(self.heights[1:-1], threshold / _NEAR))
        share = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
        misses = np.abs(logs[:-2] + share * (logs[2:] - logs[:-2]) - logs[1:-1])
        return 2 + np.flatnonzero(misses > _BEND)

    def divided(self, cells: Array, least: float) -> Array:
        """Return new points in those cells that are wider than `least`, and clear of the noise."""
        cells = np.unique(cells[(cells > 0) & (cells < self.x.size)])
        steps, widths = np.abs(np.diff(self.heights)), self.widths[cells]
        clear = np.maximum(steps[cells - 1], steps[cells]) * widths > 4 * self.noise
        kept = clear & (widths > np.maximum(least, 1e-11 * np.abs(self.x[cells])))
        return np.ravel(self.x[cells[kept], None] - widths[kept, None] * _DIVISIONS)


def _significant(found: _Crossings, threshold: float, noise: float) -> _Crossings:
    """Drop each piece or gap whose excess mass is only noise (Müller and Sawitzki, 1991)."""
    while found.x.size > 2:
        excess = np.abs(np.diff(found.below) - threshold * np.diff(found.x))
        if excess[at := excess.argmin()] > 2 * noise:
            break
        found = _Crossings(*(np.delete(each, [at, at + 1]) for each in found))
    return found


@np.errstate(all="ignore")
def region_from_cdf(cdf: Callable[[Array], tuple[Array, float]], x: Array, level: float) -> Region:
    """Find the region that holds `level`, starting from the sorted points `x`, which span it.

    `cdf` gives the mass below each of some points, and a bound on the error of those masses.
    """
    below, noise = cdf(x)
    for _ in range(_MAX_ROUNDS):
        cells = _Histogram(x, below, max(noise, 1e-15))
        threshold = cells.threshold(level)
        inner, outer = (cells.above(threshold * (1 + tie)) for tie in (_TIE, -_TIE))
        least = _TOLERANCE * float(np.sum(outer.x[1::2] - outer.x[::2]))
        rough = np.concatenate(
            [each.edge[cells.errors(each, threshold) > least] for each in (inner, outer)]
        )
        turns = cells.turns(threshold)
        bends = cells.bends(threshold)
        bends = bends[cells.widths[bends] > least / _TOLERANCE * _FINEST_BEND]
        added = cells.divided(np.concatenate([rough, rough + 1, turns, bends]), least / 4)
        if not added.size:
            break
        more, noise = cdf(added)
        x, first = np.unique(np.append(x, added), return_index=True)
        below = np.append(below, more)[first]
    inner, outer = (_significant(each, threshold, cells.noise) for each in (inner, outer))
    tied = outer.mass - inner.mass
    share = (level - inner.mass) / tied if tied > 0 else 0.0
    pieces = grown(inner.x.reshape(-1, 2), outer.x.reshape(-1, 2), min(max(share, 0), 1))
    missed = max(inner.mass - level, level - outer.mass, 0) + outer.x.size * noise
    error = max(cells.errors(each, threshold).sum() for each in (inner, outer))
    error += missed / threshold + least / 10
    return Region(merged(pieces), float(error), flat=tied > 1e3 * _TIE)
