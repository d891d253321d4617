"""A distribution on a grid that is too large to keep, which is evaluated again box by box.

Its total, its probabilities and the marginal of any axis that is not itself too long are exact.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.estimate import Estimate
from runner.core.posterior import BATCHES, Posterior, WeightedPoints
from runner.core.progress import report_progress
from runner.distributions import Atoms, Distribution, log_sum, regions
from runner.language import Expr, evaluate, is_condition, names_in
from runner.language.undefined import check_defined, undefined_part

# A question on so many points takes about 500 MB, so no more are kept.
MAX_KEPT = 5_000_000
# A box has at most this many points, so that temporary arrays stay small.
_BOX = 1 << 16
# A marginal has at most this many cells. On a longer axis each cell is a run of points.
_MAX_CELLS = 1 << 20
# The points below this log probability hold under 1e-15 together, even on the largest grid.
_NEGLIGIBLE = -53.0
# Where too many points matter, so many stratified draws stand for them.
_DRAWS = 1 << 19

# A range of indices along each axis, by the parameter's name.
type Box = Mapping[str, range]


@dataclass(frozen=True)
class Grid:
    """The size of each axis, and a function that gives its values at a range of indices."""

    sizes: Mapping[str, int]
    along: Callable[[str, range], Array]

    @property
    def whole(self) -> Box:
        """The box of all the points."""
        return {name: range(size) for name, size in self.sizes.items()}

    def boxes(self) -> Iterator[Box]:
        """Yield boxes that cover the grid, in row-major order."""
        sizes, pieces = list(self.sizes.values()), []
        for axis, size in enumerate(sizes):
            step = max(1, _BOX // math.prod(sizes[axis + 1 :]))
            pieces.append([range(size)[at : at + step] for at in range(0, size, step)])
        for ranges in product(*pieces):
            yield dict(zip(self.sizes, ranges, strict=True))

    def mesh(self, box: Box) -> dict[str, Array]:
        """Return the values along each side of a box, shaped to broadcast together."""
        return dict(zip(box, np.ix_(*(self.along(*side) for side in box.items())), strict=True))


class CellAtoms(Atoms):
    """Atoms that each stand for the points within `width` of them, which is their error."""

    def __init__(self, values: Array, log_weights: Array, width: float) -> None:
        super().__init__(values, log_weights)
        self.width = width

    def quantile_error(self, q: float, x: float) -> float:
        return self.width

    def mode_error(self) -> float:
        return self.width

    def moments(self) -> tuple[Estimate, Estimate]:
        mean, sd = super().moments()
        # Each atom is at its cell's mean, so only the variance within cells is lost.
        return mean, Estimate(sd.value, math.hypot(sd.value, self.width / 2) - sd.value)

    def hdi(self, level: float) -> regions.Region:
        return super().hdi(level)._replace(error=2 * self.width)


class LargeGridPosterior(Posterior):
    """The distribution with the unnormalised log weights `weigh(box)`, shaped as the box is."""

    def __init__(self, grid: Grid, weigh: Callable[[Box], Array]) -> None:
        self.names, self.grid, self.weigh = tuple(grid.sizes), grid, weigh
        self.boxes = list(grid.boxes())
        self._cells = {name: _AxisMasses(side) for name, side in grid.whole.items()}
        self._marginals: dict[str, Distribution] = {}
        self._log_masses: list[float] = []

    def add(self, box: Box, logs: Array) -> None:
        """Take in the log weights of each box in turn, which must be done before any other use."""
        self._log_masses.append(float(log_sum(logs)))
        for name, cells in self._cells.items():
            cells.add(name, box, logs)

    @cached_property
    def log_total(self) -> float:
        """The log of the sum of the weights."""
        return float(log_sum(self._log_masses))

    def _heavy(self) -> Iterator[tuple[Box, Array]]:
        """Yield each box that has a point of any weight, with its log probabilities."""
        for done, (box, mass) in enumerate(zip(self.boxes, self._log_masses, strict=True)):
            report_progress("Evaluating the grid", done / len(self.boxes))
            if mass - self.log_total > _NEGLIGIBLE:
                yield box, self.weigh(box) - self.log_total

    def marginal(self, name: str) -> Distribution:
        if name not in self._marginals:
            cells = self._cells[name]
            if (finer := _AxisMasses(cells.occupied(self.log_total))).run < cells.run / 2:
                cells = finer
                for box, logs in self._heavy():
                    cells.add(name, box, logs)
            self._marginals[name] = cells.distribution(self.grid, name)
        return self._marginals[name]

    def distribution(self, tree: Expr) -> Distribution | None:
        """A condition's is exact. Only the boxes in which it changes are weighed again."""
        if not (is_condition(tree) and set(names_in(tree)) <= set(self.names)):
            return None
        logs = []
        for box, mass in zip(self.boxes, self._log_masses, strict=True):
            if undefined_part(tree, mesh := self.grid.mesh(box)):
                check_defined(tree, mesh, self.weigh(box) > -np.inf)
            holds: Numbers = np.asarray(evaluate(tree, mesh, decimals=True))
            own = self.weigh(box) if holds.any() and not holds.all() else mass
            holds = holds if np.ndim(own) else holds.any()
            logs.append([log_sum(np.where(holds == side, own, -np.inf)) for side in (0, 1)])
        return Atoms(np.arange(2), log_sum(logs, axis=0))

    def joint(self, names: Sequence[str]) -> WeightedPoints:
        if len(names) == 1 and type(own := self.marginal(names[0])) is Atoms:
            return WeightedPoints({names[0]: own.values}, own.log_masses)
        return self._points

    @cached_property
    def _points(self) -> WeightedPoints:
        """All the points that matter or, if they are too many, draws that state their error."""
        values, weights = [], []
        for box, logs in self._heavy():
            kept = np.flatnonzero(logs > _NEGLIGIBLE)
            values.append(self._values_at(box, kept))
            weights.append(logs.ravel()[kept])
            if sum(map(len, weights)) * len(self.names) > MAX_KEPT:
                return self._draws()
        return WeightedPoints(_joined(values), np.concatenate(weights))

    def _draws(self) -> WeightedPoints:
        rng, values, passed = np.random.default_rng(0), [], 0.0
        shares = (np.arange(_DRAWS) + rng.random(_DRAWS)) / _DRAWS
        for box, logs in self._heavy():
            through = passed + np.cumsum(np.exp(logs))
            own = shares[slice(*np.searchsorted(shares, [passed, passed := through[-1]]))]
            values.append(self._values_at(box, np.searchsorted(through, own, side="right")))
        size = (drawn := _joined(values))[self.names[0]].size
        # In random order, so that the draws can pair with those of another group.
        order = rng.permutation(size)
        shuffled = {name: x[order] for name, x in drawn.items()}
        return WeightedPoints(shuffled, np.zeros(size), np.arange(size) % BATCHES, independent=True)

    def _values_at(self, box: Box, places: Array) -> Values:
        indices = np.unravel_index(places, [len(side) for side in box.values()])
        pairs = zip(box.items(), indices, strict=True)
        return {name: self.grid.along(name, side)[at] for (name, side), at in pairs}


def _joined(parts: Sequence[Values]) -> dict[str, Array]:
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


class _AxisMasses:
    """The log mass and the mean index of each equal run of points, over a span of one axis."""

    def __init__(self, span: range) -> None:
        self.span, self.run = span, math.ceil(len(span) / _MAX_CELLS)
        self.logs = np.full(math.ceil(len(span) / self.run), -np.inf)
        self.means = np.zeros(self.logs.size)

    @np.errstate(all="ignore")
    def add(self, name: str, box: Box, logs: Array) -> None:
        """Add the weights of one box."""
        side, top = box[name], logs.max()
        start, stop = max(side.start, self.span.start), min(side.stop, self.span.stop)
        if start >= stop or top == -np.inf:
            return
        others = tuple(axis for axis, each in enumerate(box) if each != name)
        masses = np.exp(logs - top).sum(axis=others)[start - side.start : stop - side.start]
        places = np.arange(start, stop) - self.span.start
        cell = places // self.run
        own = slice(cell[0], cell[-1] + 1)
        mass, moment = (np.bincount(cell - cell[0], x) for x in (masses, masses * places))
        self.logs[own] = np.logaddexp(self.logs[own], added := np.log(mass) + top)
        moves = np.exp(added - self.logs[own]) * (moment / mass - self.means[own])
        self.means[own] += np.where(mass > 0, moves, 0)

    def occupied(self, log_total: float) -> range:
        """Return the span outside which the mass is negligible."""
        first, last = np.flatnonzero(self.logs - log_total > _NEGLIGIBLE)[[0, -1]]
        return self.span[first * self.run : (last + 1) * self.run]

    def distribution(self, grid: Grid, name: str) -> Atoms:
        """Return the marginal. An axis so long that cells are runs is evenly spaced."""
        if self.run == 1:
            return Atoms(grid.along(name, self.span), self.logs)
        first, last = (
            grid.along(name, range(at, at + 1))[0] for at in (self.span[0], self.span[-1])
        )
        step = (last - first) / (len(self.span) - 1)
        return CellAtoms(first + step * self.means, self.logs, float(step * self.run))
