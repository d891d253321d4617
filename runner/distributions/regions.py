"""The mode and the highest-density region of one distribution, with any shape and any atoms."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.distributions.highest_density import (
    DensityScan,
    densest_cells,
    highest_density,
    newton_step,
)
from runner.numerics.roots import solve
from runner.numerics.transform import Transform
lazy from runner.numerics.peaks import local_maxima, sharpen

if TYPE_CHECKING:
    from runner.distributions.base import Distribution

Pieces = list[tuple[float, float]]
# Log densities closer than this count as equal.
_TIE = 1e-9
# A region's ends are placed to within the rounding of a log density.
_TOLERANCE = 1e-13


class Region(NamedTuple):
    """A highest-density region: its intervals in order, and a bound on the error of their ends."""

    pieces: Pieces
    error: float = 0.0
    # Whether the density is level at the region's edge, so that other regions would do as well.
    flat: bool = False


def highest_point(distribution: Distribution) -> float:
    """Return the mode, or NaN if it is not unique. Any atom is higher than a density."""
    if distribution.has_atoms:
        x, masses = distribution.atoms()
        top = x[masses >= masses.max() * (1 - 1e-12)]
        return float(top[0]) if top.size == 1 else math.nan
    x, y = _profile(distribution)
    tied = np.flatnonzero(y >= y.max() - _TIE)
    # Neighbours of one smooth peak tie too, but hold next to no mass between them.
    apart = distribution.cdf(x[tied[-1]]) - distribution.cdf(x[tied[0]]) > 1e-3
    if (apart and y.max() < math.inf) or y[0] == y[-1] == math.inf:
        return math.nan
    ends = [at for at in (0, x.size - 1) if at in tied]
    return float(x[ends[0] if ends else y.argmax()])


def region_of(
    distribution: Distribution,
    level: float,
    of_density: Callable[[Distribution, float], Region] | None = None,
) -> Region:
    """Find one distribution's highest-density region, as a batch of one.

    Atoms come first, since their density is infinite, and the most probable of them first.
    `of_density` is another way to find the region of the continuous part.
    """
    of_density = of_density or _continuous_region
    if not distribution.has_atoms:
        return of_density(distribution, level)
    values, masses = distribution.atoms()
    chosen = densest_cells(np.round(masses / (masses.max() or 1), 12), masses, level)
    if distribution.has_density:
        pieces = [(x, x) for x in values[chosen].tolist()]
        if masses.sum() >= level * (1 - 1e-12):
            return Region(pieces)
        rest = of_density(distribution, level - float(masses.sum()))
        return rest._replace(pieces=merged(pieces + rest.pieces, rest.error))
    if values.size > 1 and masses.min() >= masses.max() * (1 - 1e-12):
        low, high = distribution.eti(level)
        return Region([(float(low), float(high))], flat=True)
    return Region([(float(values[a]), float(values[b - 1])) for a, b in runs(chosen)])


def runs(chosen: Array) -> list[tuple[int, int]]:
    """The start and the stop of each run of true values."""
    changes = np.flatnonzero(np.diff(np.concatenate([[0], chosen, [0]])))
    return list(zip(changes[::2].tolist(), changes[1::2].tolist(), strict=True))


@np.errstate(all="ignore")
def unimodal_interval(
    distribution: Distribution, level: float, low: Array, high: Array, tolerance: float = 1e-6
) -> tuple[Array, Array]:
    """Find the highest-density interval of members with one inner peak, from a first guess.

    Newton's method moves both ends at once. It doubles the digits at each step, so a step below
    `tolerance` leaves about its square.
    """
    transform = Transform(float(distribution.low), float(distribution.high))
    ends = np.array([low, high])
    active = np.arange(low.size)
    for _ in range(12):
        members, x = distribution.take(active), ends[:, active]
        t = transform.unconstrain(x)
        span = t[1] - t[0]
        step = 1e-5 * np.minimum(span, 1 if math.isfinite(transform.low) else math.inf)
        height = members.log_density(x)
        slope = (members.log_density(transform.constrain(t + step)) - height) / step
        weight = np.exp(height) * transform.slope(x)
        below = members.cdf(x)
        excess, tilt = below[1] - below[0] - level, height[1] - height[0]
        move = newton_step(excess, tilt, weight, slope)
        ends[:, active] = transform.constrain(t + np.clip(move, -span, span))
        settled = (np.abs(move).max(axis=0) <= tolerance * span) & (np.abs(excess) < 1e-4)
        active = active[~settled]
        if not active.size:
            return ends[0], ends[1]
    ends[:, active] = _interval_by_search(distribution.take(active), level, active.size)
    return ends[0], ends[1]


def _interval_by_search(members: Distribution, level: float, count: int) -> Array:
    """Slower and sure: search on how the mass left out is shared between the two tails."""

    def ends(log_odds: Array, which: Array) -> Array:
        chosen = members.take(which)
        below, above = ((1 - level) / (1 + np.exp(side * log_odds)) for side in (-1, 1))
        return np.array([chosen.quantile(below), chosen.quantile(above, upper=True)])

    def tilt(log_odds: Array, which: Array) -> Array:
        height = members.take(which).log_density(ends(log_odds, which))
        return np.asarray(height[0] - height[1])

    limit = np.full(count, -math.log(members.reach))
    return ends(solve(tilt, -limit, limit, width=1e-11), np.arange(count))


@np.errstate(all="ignore")
def _profile(distribution: Distribution) -> tuple[Array, Array]:
    """Points and log densities, with every peak and dip among them."""
    ends = np.array([distribution.low, distribution.high], dtype=float)
    x = np.union1d(distribution.landmarks(), ends[np.isfinite(ends)])
    y = distribution.log_density(x)
    for sign in (1, -1):
        found = local_maxima(np.round(sign * y, 7))
        turns = sharpen(
            lambda at, sign=sign: sign * distribution.log_density(at),  # type: ignore[misc]
            x,
            sign * y,
            found[np.isfinite(y[found])],
            flatness=1e-3,
        ).places
        x = np.union1d(x, turns)
        y = distribution.log_density(x)
    return x, y


def _continuous_mass(distribution: Distribution, low: Numbers, high: Numbers) -> Numbers:
    values, masses = distribution.atoms()
    below = distribution.cdf(np.array([low, high]))
    return below[1] - below[0] - ((low[:, None] < values) & (values <= high[:, None])) @ masses


@np.errstate(all="ignore")
def _continuous_region(distribution: Distribution, level: float) -> Region:
    """Lower a threshold on the density until what lies above it holds `level`."""
    x, y = _profile(distribution)
    cells = _continuous_mass(distribution, x[:-1], x[1:])
    # Where the density is known no further, a region that reaches the last point runs to the end.
    for end, beside, cell in ((0, 1, 0), (-1, -2, -1)):
        if x.size > 1 and y[end] == -np.inf and cells[cell] < distribution.error:
            y[end] = y[beside]

    scan = DensityScan(
        np.zeros(x.size + 2, int),
        np.concatenate([x[:1], x, x[-1:]]),
        np.concatenate([[np.nan], np.where(np.isnan(y), -np.inf, y), [np.nan]]),
        (x[0], x[-1]),
        lambda place, _: distribution.log_density(place),
        lambda ends, _: _continuous_mass(distribution, ends[:, 0], ends[:, 1]),
        _TOLERANCE,
    )

    def above(threshold: Array) -> tuple[Array, float]:
        _, ends, masses = scan.above(threshold)
        # Where two parts of a mixture touch, both have a density at that one point.
        seams = np.diff(ends)[:, 0] <= 64 * np.spacing(np.abs(ends[:, 1]))
        seams &= (ends[:, 0] > distribution.low) & (ends[:, 1] < distribution.high)
        kept = ~seams | seams.all()
        return ends[kept], float(masses[kept].sum())

    heights = np.unique(y[np.isfinite(y)])
    # Whole cells bound the mass above each height from both sides, which brackets the threshold.
    surely, at_most = (
        _mass_above(each(y[:-1], y[1:]), cells, heights) for each in (np.minimum, np.maximum)
    )
    lowest = heights[surely >= level].max(initial=heights[0] - 1)
    highest = heights[at_most < level].min(initial=heights[-1] + 1)
    threshold = highest_density(scan, level, np.array([[lowest - 2 * _TIE], [highest]]))
    pieces, held = above(threshold)
    if abs(held - level) < 1e-8 + distribution.error:
        return Region([(float(a), float(b)) for a, b in pieces])
    # The mass jumps at this threshold, so the density is level there.
    (inner, least), (outer, most) = above(threshold + 10 * _TIE), above(threshold - 10 * _TIE)
    if not least < most:
        raise refusal(
            "The highest-density region can't be computed: the distribution is too narrow, or too "
            "widely spread, for floating-point precision.",
            "Choose a less extreme prior, or units in which the values are nearer 1.",
        )
    share = (level - least) / (most - least)
    return Region(merged(grown(inner, outer, share)), flat=True)


def _mass_above(heights: Array, masses: Array, thresholds: Array) -> Array:
    """Return, for each threshold, the mass of the cells whose height reaches it."""
    order = np.argsort(-heights)
    held = np.append(0, np.cumsum(masses[order]))
    return np.asarray(held[np.searchsorted(-heights[order], -thresholds, side="right")])


def grown(inner: Array, outer: Array, share: float) -> Pieces:
    """The inner region, with `share` of each level stretch that lies between it and the outer."""
    pieces = [(float(a), float(b)) for a, b in inner]
    for start, stop in outer.tolist():
        cuts = [start, *(end for end in inner.ravel().tolist() if start <= end <= stop), stop]
        for low, high in zip(cuts[::2], cuts[1::2], strict=False):
            length = share * (high - low)
            if len(cuts) == 2:
                pieces.append(((low + high - length) / 2, (low + high + length) / 2))
            else:
                pieces.append((high - length, high) if low == start else (low, low + length))
    return pieces


def merged(pieces: Pieces, gap: float = 0.0) -> Pieces:
    """Sort intervals, and join those that overlap or lie within `gap` of each other."""
    found: Pieces = []
    for low, high in sorted(pieces):
        if found and low <= found[-1][1] + gap:
            found[-1] = (found[-1][0], max(high, found[-1][1]))
        else:
            found.append((low, high))
    return found
