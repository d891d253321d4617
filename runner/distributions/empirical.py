"""A continuous distribution known from weighted draws."""

import math
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate
from runner.distributions.atoms import Atoms
from runner.distributions.base import Distribution
from runner.distributions.combined import mix
from runner.distributions.highest_density import densest_cells
from runner.distributions.regions import Pieces, Region, merged, runs
from runner.distributions.weights import kish_size

# The density is smoothed on this many cells, each about a hundredth of an sd wide.
_CELLS = 800
# The sampled mean of a tail with this Pareto index or more converges too slowly to trust.
_HEAVIEST = 0.7
# Under so heavy a tail, the farthest draw makes up more than this share of the variance. Below it
# the index is not estimated, since the slab beside a spike would pass for a heavy tail.
_LIGHT_SHARE = 0.004
# A spacing this many times the mean of so many on either side is a gap. Where the density is
# smooth, the chance of that is 5e-12 for each draw.
_GAP_RATIO, _GAP_NEIGHBOURS = 40, 16
# So is one of this share of an interval, if the least density would put so many draws in it.
_WIDE_GAP, _GAP_DRAWS = 0.01, 12
# More draws are merged, which moves a probability by under a millionth. A half-sample, which is
# taken as bounded, only measures an error and needs fewer.
_MAX_POINTS, _MAX_BOUNDED_POINTS = 1 << 20, 1 << 15


def from_draws(x: Array, weights: Array, independent: bool, bounded: bool) -> Distribution:
    """Estimate a distribution from sorted, weighted draws. A value that recurs is an atom.

    Draws that are not `independent` are quasi-random. A `bounded` quantity has no heavy tail.
    """
    same = x[1:] == x[:-1]
    tied = np.append(same, False) | np.append(False, same)
    if (tied | (x == np.round(x))).all() or (~tied).sum() < 10:
        return DrawnAtoms(x, weights, independent)
    if tied.mean() < 1e-4:
        return Empirical(x, weights, independent, bounded)
    rest = Empirical(x[~tied], weights[~tied], independent, bounded)
    atoms = Atoms(x[tied], np.log(weights[tied]))
    return mix([(math.log(weights[tied].sum()), atoms), (math.log(weights[~tied].sum()), rest)])


def _quantile_error(draws: Empirical | DrawnAtoms, q: float, x: float) -> float:
    """From the order statistics, which the batches can't judge where a tail has few draws."""
    if min(q, 1 - q) * draws.size < 2.4:
        return math.inf
    slack = (3 * math.sqrt(q * (1 - q) * draws.size) * draws.independent + 1) / draws.size
    return float(np.abs(draws.quantile(np.array([q - slack, q + slack])) - x).max())


def _condensed(x: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """Merge runs of sorted draws into their middle ones, so that no more than `most` are left.

    The runs shorten towards each end, where draws lie far apart, down to single draws.
    """
    if x.size <= most:
        return x, weights
    edges = np.rint(x.size * np.sin(np.linspace(0, np.pi / 2, most)) ** 2).astype(int)
    edges = edges[np.diff(edges, prepend=-1) > 0]
    # A run of even length has two middles, which are taken in turn so that neither biases a mean.
    middles = x[(edges[:-1] + edges[1:] - np.arange(edges.size - 1) % 2) // 2]
    return middles, np.add.reduceat(weights, edges[:-1])


class DrawnAtoms(Atoms):
    """A discrete distribution from weighted draws. `size` is their effective number."""

    def __init__(self, x: Array, weights: Array, independent: bool) -> None:
        super().__init__(x, np.log(weights))
        self.size, self.independent = kish_size(weights), independent

    def quantile_error(self, q: float, x: float) -> float:
        return _quantile_error(self, q, x)


class Empirical(Distribution):
    """A continuous distribution from sorted, weighted draws. `size` is their effective number."""

    def __init__(self, x: Array, weights: Array, independent: bool, bounded: bool) -> None:
        total = weights.sum()
        self.size = float(total**2 / (weights @ weights))
        self.x, weights = _condensed(x, weights, _MAX_BOUNDED_POINTS if bounded else _MAX_POINTS)
        self.weights = weights / total
        self.independent, self.bounded = independent, bounded
        self.low, self.high = float(x[0]), float(x[-1])
        self.reach = min(1 / self.size, 0.01)
        self._below = np.cumsum(self.weights) - self.weights / 2

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        below = np.interp(x, self.x, self._below, left=0, right=1)
        return 1 - below if upper else below

    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        return np.interp(1 - np.asarray(q) if upper else q, self._below, self.x)

    def quantile_error(self, q: float, x: float) -> float:
        return _quantile_error(self, q, x)

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Estimate, Estimate]:
        mean = float(np.sum(self.weights * self.x))
        sd = math.sqrt(np.sum(self.weights * (self.x - mean) ** 2) / (1 - 1 / self.size))
        farthest = max(mean - self.quantile(self.reach), self.quantile(1 - self.reach) - mean)
        light = self.bounded or farthest**2 < _LIGHT_SHARE * self.size * sd**2
        index = 0.0 if light else self._tail_index()
        errors = [0.0 if order * index < _HEAVIEST else math.inf for order in (1, 2)]
        return Estimate(mean, errors[0]), Estimate(sd, errors[1])

    def _tail_index(self) -> float:
        """The moment estimator of Dekkers, Einmahl and de Haan (1989), for the heavier tail."""
        count = int(min(3 * math.sqrt(self.size), self.size / 5))
        if count < 5:
            return math.inf
        tails = (np.arange(count + 1) + 0.5) / self.size
        index = -math.inf
        for upper in (False, True):
            distances = np.abs(self.quantile(tails, upper) - self.quantile(0.5))
            # Draws a thousand times nearer the median than the farthest are no part of the tail.
            distances = distances[distances > 1e-3 * distances[0]]
            if distances.size < 5:
                return math.inf
            logs = np.log(distances[:-1] / distances[-1])
            first, second = logs.mean(), (logs**2).mean()
            index = max(index, first + 1 - 0.5 / (1 - first**2 / second))
        return index

    @cached_property
    def _scores(self) -> Array:
        limit = max(-special.ndtri(min(3 / self.size, 0.5)), 1)
        return np.linspace(-limit, limit, _CELLS + 1)

    @cached_property
    def _edges(self) -> Array:
        return np.asarray(self.quantile(special.ndtr(self._scores)))

    def _heights(self, widening: int) -> Array:
        """Log densities of cells, from the smoothed spacing of normal-score quantiles.

        That spacing is constant for a normal and changes slowly for most shapes, so one bandwidth
        serves heavy tails and hard edges alike. `widening` widens both the cells and the kernel.
        """
        z, edges = self._scores[::widening], self._edges[::widening]
        # A gap is closed up first, or smoothing would spread it over the cells beside it.
        for start, end in self.x[self._gaps[::-1]]:
            edges = edges - np.clip(edges - start, 0, end - start)
        widths = np.maximum(np.diff(edges), 0) + 1e-300
        masses = np.diff(special.ndtr(z))
        bandwidth = (2.0 if self.independent else 1.0) * self.size**-0.2 * widening / (z[1] - z[0])
        reach = min(int(4 * bandwidth), masses.size // 2 - 1)
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / bandwidth) ** 2)
        totals, fitted = np.convolve(masses, kernel, "same"), np.ones(masses.size)
        # Each pass smooths what the passes before it missed, which removes most of their bias.
        for _ in range(3):
            fitted = fitted * np.convolve(widths / fitted * masses, kernel, "same") / totals
        return np.asarray(np.log(masses) - np.log(fitted))

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """Edges, masses and log densities."""
        below = np.concatenate([[0], special.ndtr(self._scores[1:-1]), [1]])
        edges = np.concatenate([[self.low], self._edges[1:-1], [self.high]])
        return edges, np.diff(below), self._heights(1)

    def log_density(self, x: Numbers) -> Numbers:
        edges, _, heights = self._cells
        inside = (x >= self.low) & (x <= self.high)
        return np.where(inside, np.interp(x, (edges[1:] + edges[:-1]) / 2, heights), -np.inf)

    def hdi(self, level: float) -> Region:
        edges, masses, heights = self._cells
        chosen = densest_cells(heights, masses, level)
        # A few heavy draws far out make a piece of their own, which is noise.
        least = min(max(2e-3, 10 / self.size), 0.02 * level)
        kept = [(a, b) for a, b in runs(chosen) if masses[a:b].sum() >= least] or runs(chosen)
        threshold = math.exp(heights[chosen].min())
        pieces = [p for a, b in kept for p in self._round_gaps(edges[a], edges[b], threshold)]
        return Region(pieces, float(np.median(np.diff(edges))))

    @cached_property
    def _gaps(self) -> Array:
        """Return a row for each interval that holds no mass: the indices of the draws beside it.

        The draws are resampled evenly first, so that those of negligible weight fill no gap.
        """
        size = math.ceil(min(self.size, _MAX_POINTS))
        shares = (np.arange(size) + 0.5) / size
        picked = np.searchsorted(self._below + self.weights / 2, shares)
        picked = picked[np.diff(picked, prepend=-1) > 0]
        x, count = self.x[picked], _GAP_NEIGHBOURS
        spans = x[count:] - x[:-count]
        beside = (spans[: -count - 1] + spans[count + 1 :]) / (2 * count)
        at = count + np.flatnonzero(np.diff(x)[count:-count] > _GAP_RATIO * beside)
        return np.column_stack([picked[at], picked[at + 1]])

    def _empty(self, width: float, threshold: float) -> Array:
        """Return rows like `_gaps`, for wide spacings that a density of `threshold` would fill.

        Where the draws thin out towards a gap, as those of 1 / x do, it shows only in this way.
        """
        spacings = np.diff(self.x)
        at = np.flatnonzero(spacings > _WIDE_GAP * width)
        near = np.clip(at[:, None] + np.arange(-_GAP_NEIGHBOURS, _GAP_NEIGHBOURS), 0, spacings.size)
        heaviest = np.minimum(self.weights[near].max(axis=1), 1 / min(self.size, self.x.size))
        at = at[threshold * spacings[at] > _GAP_DRAWS * heaviest]
        return np.column_stack([at, at + 1])

    def _round_gaps(self, low: float, high: float, threshold: float) -> Pieces:
        """Split an interval at each gap in the draws, where the density falls below `threshold`.

        The ends are those that leave the most mass in excess of the threshold (Müller and
        Sawitzki, 1991), which places them more finely than the cells can.
        """
        rows = np.vstack([self._gaps, self._empty(high - low, threshold)]).tolist()
        gaps = np.array(merged(rows), dtype=int).reshape(-1, 2)
        gaps = gaps[(self.x[gaps[:, 0]] >= low) & (self.x[gaps[:, 1]] <= high)]
        if not gaps.size:
            return [(float(low), float(high))]
        first, stop = np.searchsorted(self.x, low), np.searchsorted(self.x, high, side="right")
        excess, pieces = self._below - threshold * self.x, []
        for start, end in zip([first, *gaps[:, 1]], [*(gaps[:, 0] + 1), stop], strict=True):
            rise = start + excess[start:end].argmin() if start > first else start
            fall = rise + excess[rise:end].argmax()
            ends = self.x[rise] if start > first else low, self.x[fall] if end < stop else high
            if fall - rise > _GAP_NEIGHBOURS and np.ptp(self.cdf(np.array(ends))) > 3 / self.size:
                pieces.append((float(ends[0]), float(ends[1])))
        return pieces or [(float(low), float(high))]

    @cached_property
    def _mode(self) -> Estimate:
        """More smoothing steadies a peak. How far that moves it shows the bias that it costs."""
        peaks = [self._peak(widening) for widening in (1, 2, 4)]
        biases = np.abs(np.diff(peaks, prepend=peaks[0]))
        scale = np.ptp(self.quantile(np.array([0.16, 0.84]))) / 2
        noises = 2.5 * scale * self.size**-0.2 * np.array([1, 2, 4]) ** -1.5
        best = int((2 * biases + noises).argmin())
        return Estimate(peaks[best], 2 * float(biases[best]))

    def _peak(self, widening: int) -> float:
        heights = self._cells[2] if widening == 1 else self._heights(widening)
        top = int(heights.argmax())
        if not 0 < top < heights.size - 1:
            return float(self.x[-1 if top else 0])
        left, middle, right = heights[top - 1 : top + 2]
        place = top + 0.5 + (right - left) / (2 * (2 * middle - left - right) + 1e-300)
        return float(np.interp(place * widening, np.arange(_CELLS + 1), self._edges))

    def mode(self) -> float:
        return self._mode.value

    def mode_error(self) -> float:
        return self._mode.error
