"""A positive function of one variable as polynomial panels, wherever and however narrow its mass.

Panels shrink geometrically towards each peak and each end of the range. Past the last panel the
function is taken as a power of the distance, which is what holds an infinite density or a heavy
tail, and what shows that an integral diverges.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from runner.core.arrays import Array
from runner.numerics.integrals import rule
from runner.numerics.peaks import local_maxima, sharpen

# This degree holds a density that varies 100,000-fold in a panel to about 13 digits.
DEGREE = 24
# Mass this many nats below the greatest is left to the caps.
DEPTH = 64.0
# Distances from an end or a peak, in a scan that spans the whole range of doubles.
_LADDER = 4.0 ** np.arange(-490, 491)
# A panel must span this many doubles, or rounding would merge its nodes.
_MIN_DOUBLES = 1024
# Past this the function is noise, and what is unresolved is reported as error.
_MAX_PANELS = 4000

LogFunction = Callable[[Array], Array]
# For each panel: its series, its error, its roughness, and whether it should be halved.
type PanelFit = tuple[Array, Array, Array, Array]


@dataclass(frozen=True)
class Cap:
    """The mass beyond `edge`: `mass * ((x - anchor) / (edge - anchor)) ** power` lies beyond x.

    The power is positive towards a finite end, which is the anchor, and negative towards infinity.
    """

    anchor: float
    edge: float
    power: float
    mass: float
    error: float


@dataclass(frozen=True)
class Panels:
    """The function over `exp(log_scale)`, per unit of each panel's own coordinate in [-1, 1]."""

    edges: Array
    series: Array
    errors: Array
    caps: tuple[Cap, Cap]
    log_scale: float

    @property
    def masses(self) -> Array:
        """The integral over each panel."""
        masses: Array = np.maximum(self.series @ rule(DEGREE).areas, 0)
        return masses

    @property
    def total(self) -> float:
        """The integral over the panels and both caps."""
        return float(self.masses.sum()) + self.caps[0].mass + self.caps[1].mass

    @property
    def log_total(self) -> float:
        """The log of the function's integral, which is infinite where that diverges."""
        return math.log(self.total) + self.log_scale

    @property
    def relative_error(self) -> float:
        """A bound on the error of the integral, as a share of it."""
        return (float(self.errors.sum()) + self.caps[0].error + self.caps[1].error) / self.total


@np.errstate(all="ignore")
def tabulate(
    log_f: LogFunction, low: float, high: float, hints: Array, tolerance: float = 1e-13
) -> Panels | None:
    """Fit panels to `exp(log_f)` between `low` and `high`; None if it is zero throughout.

    `hints` are places where mass may be. `tolerance` is relative to each panel's own mass.
    """

    def clean(x: Array) -> Array:
        values = np.asarray(log_f(x.ravel()), dtype=float).reshape(x.shape)
        return np.where(values < np.inf, values, -np.inf)

    x = _scan(low, high, hints)
    y = clean(x)
    if x.size < 2 or not np.isfinite(y).any():
        return None
    # Rounding makes ripples on a level stretch, which are not peaks.
    found = local_maxima(np.round(y, 6))
    peaks = sharpen(clean, x, y, found, flatness=1.0)
    rungs = _LADDER[_LADDER >= 1][:40]
    around = [
        place + side * width * rungs[width * rungs < x[at + 1] - x[at - 1]]
        for place, width, at in zip(peaks.places, peaks.widths, found, strict=True)
        for side in (-1, 1)
    ]
    added = np.clip(np.concatenate([peaks.places, *around]), x[0], x[-1])
    x, first = np.unique(np.concatenate([x, added]), return_index=True)
    y = np.concatenate([y, clean(added)])[first]
    bound = np.maximum(y[:-1], y[1:]) + np.log(np.diff(x))
    sure = np.minimum(y[:-1], y[1:]) + np.log(np.diff(x))
    scale = float(sure.max() if np.isfinite(sure.max()) else bound.max())
    kept = np.flatnonzero(bound >= scale - DEPTH)
    span = slice(kept[0], kept[-1] + 2)
    edges, series, errors = _refine(clean, _thinned(x[span], y[span]), scale, tolerance)
    centre = float(x[bound.argmax()])
    caps = [
        _cap(clean, end, float(edge), centre, float(inward), scale)
        for end, edge, inward in ((low, edges[0], edges[-1]), (high, edges[-1], edges[0]))
    ]
    return Panels(edges, series, errors, (caps[0], caps[1]), scale)


def _scan(low: float, high: float, hints: Array) -> Array:
    inside = hints[(hints > low) & (hints < high)]
    points = [inside, -_LADDER, _LADDER, np.zeros(1)] if math.isinf(low - high) else [inside]
    if math.isinf(low) or math.isinf(high):
        # Far below the hints' own scale, nothing happens at zero unless it is an end.
        points[1:3] = [ladder[np.abs(ladder) > 1e-30] for ladder in points[1:3]]
    else:
        points.append(np.linspace(low, high, 33))
    margin = [0.0, 0.0]
    for side, (end, inward) in enumerate(((low, 1), (high, -1))):
        if math.isfinite(end):
            margin[side] = max(_MIN_DOUBLES * math.ulp(end), float(_LADDER[0]))
            margin[side] = max(min(margin[side], (high - low) / 64), math.ulp(end))
            points.append(end + inward * np.append(_LADDER, margin[side]))
    x = np.unique(np.concatenate(points))
    return x[(x >= low + margin[0]) & (x <= high - margin[1])]


def _thinned(x: Array, y: Array) -> Array:
    """Drop scan points between which the function hardly changes: each panel costs evaluations."""
    kept = [0]
    for at in range(1, x.size - 1):
        since = y[kept[-1] : at + 2]
        short = x[at + 1] - x[kept[-1]] < 8 * min(x[at + 1] - x[at], x[kept[-1] + 1] - x[kept[-1]])
        cramped = min(x[at] - x[kept[-1]], x[-1] - x[at]) < _MIN_DOUBLES * math.ulp(x[at])
        if not (cramped or (short and since.max() - since.min() < 2)):
            kept.append(at)
    return x[[*kept, x.size - 1]]


def _refine(
    log_f: LogFunction, edges: Array, scale: float, tolerance: float
) -> tuple[Array, Array, Array]:
    """Halve panels until each is resolved relative to its own mass, so that tails keep digits."""
    nodes = rule(DEGREE).nodes

    def fit(low: Array, high: Array, before: Array, count: int) -> PanelFit:
        half = (high / 2 - low / 2)[:, None]
        x = low[:, None] + half * (nodes + 1)
        x[:, -1] = high
        values = np.exp(np.minimum(log_f(x) + np.log(half) - scale, 600))
        # Fit at the nodes as they were rounded, which matters where doubles are sparse.
        spacing = np.spacing(np.maximum(np.abs(low), np.abs(high)))
        actual = np.where(half > 200 * spacing[:, None], (x - low[:, None]) / half - 1, nodes)
        series = np.linalg.solve(chebyshev.chebvander(actual, DEGREE), values[..., None])[..., 0]
        error, size = np.abs(series[:, -3:]).sum(axis=1), values.max(axis=1)
        share = error / size
        steep = (values.min(axis=1) < 1e-5 * size) & (values.min(axis=1) > 0)
        # Halving that no longer helps has met the rounding noise of the function itself.
        noisy = (share < 1e-6) & (share > before / 3) | (share > before / 3) & (error < 1e-18)
        split = ((share > tolerance) & ~noisy | steep) & (size > math.exp(-DEPTH))
        split &= (half[:, 0] > _MIN_DOUBLES * spacing) & (count < _MAX_PANELS)
        return series, error, share, split

    return halve_panels(fit, edges)


def halve_panels(
    fit: Callable[[Array, Array, Array, int], PanelFit], edges: Array
) -> tuple[Array, Array, Array]:
    """Halve panels for as long as `fit` asks. Return the edges, and each one's series and error.

    `fit` is given the panels' lower and upper ends in order, the roughness of the panel that each
    is half of, and the number of panels that have been fitted so far.
    """
    low, high = edges[:-1], edges[1:]
    before, count = np.full(low.size, np.inf), 0
    done: list[tuple[Array, Array, Array]] = []
    while low.size:
        series, errors, roughness, split = fit(low, high, before, count)
        done.append((low[~split], series[~split], errors[~split]))
        count += low.size
        ends = np.stack([low, low + (high / 2 - low / 2), high], axis=1)[split]
        low, high, before = ends[:, :2].ravel(), ends[:, 1:].ravel(), roughness[split].repeat(2)
    starts, series, errors = (np.concatenate(each) for each in zip(*done, strict=True))
    order = np.argsort(starts)
    return np.append(starts[order], edges[-1]), series[order], errors[order]


def _cap(
    log_f: LogFunction, end: float, edge: float, centre: float, far_edge: float, scale: float
) -> Cap:
    finite = math.isfinite(end)
    anchor = end if finite else centre if centre != edge else edge / 2 + far_edge / 2
    ratio = min(2.0, abs((far_edge - end) / (edge - end)) ** (1 / 3)) if finite else 0.5
    x = anchor + (edge - anchor) * ratio ** np.arange(3)
    distance = np.log(np.abs(x - anchor))
    per_nat = log_f(x) + distance - scale
    powers = np.diff(per_nat) / np.diff(distance)
    outward = float(powers[0]) * (1 if finite else -1)
    if not np.isfinite(per_nat).all() or (outward < 1e-7 and per_nat[0] < 10 - DEPTH):
        return Cap(anchor, edge, 1.0 if finite else -1e3, 0.0, 0.0)
    mass = math.exp(per_nat[0]) / outward if outward >= 1e-7 else math.inf
    drift = abs(float(powers[1] - powers[0])) / max(outward, 1e-7)
    return Cap(anchor, edge, float(powers[0]), mass, mass * min(1.0, 2 * drift))
