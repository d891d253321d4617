"""The verdicts of a comparison that is not monotone, for every outcome in some boxes.

Under a beta prior, an answer changes smoothly over a binomial standard deviation of the counts. So
the gap between the two sides is computed on a lattice and interpolated. Only the outcomes at which
it is within the interpolation's error of zero are tried.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from runner.core.arrays import Array
from runner.language import Compare
from runner.planning.averages import ROUGH
from runner.planning.boundary import Box, spaced
from runner.planning.clauses import ClauseEvaluator
from runner.planning.estimands import OutcomeBatch
from runner.planning.posteriors import as_beta

# The lattice's points lie this many binomial standard deviations apart.
_SPACING = 0.75
# A box with fewer outcomes is quicker to try whole.
_MIN_AREA = 50


class GapSurface:
    """The gap over one box, interpolated between the `rows` and `columns` of a lattice."""

    @np.errstate(all="ignore")
    def __init__(self, rows: Array, columns: Array, gaps: Array) -> None:
        """`gaps` has the values and their errors, shaped (2, row, column)."""
        self.rows, self.columns, self.gaps = rows, columns, gaps[0]
        # A chord across three points misses the middle one by four times what a chord across two
        # would. That is allowed for, at the worst of the points around a cell.
        slack = gaps[1] + _misses(rows, gaps[0]) + _misses(columns, gaps[0].T).T
        around = np.lib.stride_tricks.sliding_window_view(np.pad(slack, (1, 2), "edge"), (4, 4))
        self.slack = around.max(axis=(2, 3))

    @np.errstate(all="ignore")
    def signs(self, rows: Array, columns: Array) -> Array:
        """Return the sign of the gap at each of these places, or NaN where it is in doubt."""
        (above, below, down), (left, right, across) = (
            _between(knots, x) for knots, x in ((self.rows, rows), (self.columns, columns))
        )
        first, second = (
            self.gaps[row, left] * (1 - across) + self.gaps[row, right] * across
            for row in (above, below)
        )
        gap = first * (1 - down) + second * down
        return np.asarray(np.where(np.abs(gap) > self.slack[above, left], np.sign(gap), np.nan))


def _misses(knots: Array, values: Array) -> Array:
    """Return how far each row of values is from the chord between the rows on either side."""
    if knots.size == knots[-1] + 1:
        return np.zeros(values.shape)
    share = ((knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2]))[:, None]
    misses = np.abs(values[:-2] + share * (values[2:] - values[:-2]) - values[1:-1])
    return np.pad(misses, ((1, 1), (0, 0)), "edge")


def _between(knots: Array, x: Array) -> tuple[Array, Array, Array]:
    """Return the knots before and after each place, and its share of the way between them."""
    before = np.searchsorted(knots, x, side="right") - 1
    after = np.minimum(before + 1, knots.size - 1)
    return before, after, (x - knots[before]) / np.maximum(knots[after] - knots[before], 1)


def verdicts_over(
    evaluator: ClauseEvaluator, boxes: Sequence[Box], at_once: int
) -> Iterator[tuple[Array, Array]]:
    """Yield the columns and verdicts of all the outcomes in row-major order, `at_once` a time."""
    arms = len(evaluator.one_by_one.design.parameters)
    sizes, first_rows, first_columns, widths, areas = np.array(
        [(b.size, b.rows[0], b.columns[0], len(b.columns), b.area) for b in boxes]
    ).T

    def outcomes(owner: Array, rows: Array, columns: Array) -> OutcomeBatch:
        successes = np.array([first_rows[owner] + rows, first_columns[owner] + columns], float)
        return OutcomeBatch(sizes[owner].astype(float), successes[-arms:])

    lattices = {
        index: (spaced(box.rows, box.size, _SPACING), spaced(box.columns, box.size, _SPACING))
        for index, box in enumerate(boxes if _can_interpolate(evaluator) else ())
        if box.area >= _MIN_AREA
    }
    surfaces = {}
    if lattices:
        points = [np.array(np.meshgrid(at, *own, indexing="ij")) for at, own in lattices.items()]
        flat = np.hstack([each.reshape(3, -1) for each in points])
        gaps = evaluator.weigh(outcomes(*flat), ROUGH)[1]
        parts = np.split(gaps, np.cumsum([each[0].size for each in points])[:-1], axis=1)
        for (index, (rows, columns)), own in zip(lattices.items(), parts, strict=True):
            surfaces[index] = GapSurface(rows, columns, own.reshape(2, rows.size, columns.size))
    origins, total = np.cumsum(areas) - areas, int(areas.sum())
    for start in range(0, total, at_once):
        places = np.arange(start, min(start + at_once, total))
        owner = np.searchsorted(origins, places, side="right") - 1
        rows, columns = np.divmod(places - origins[owner], widths[owner])
        found = np.full(places.size, np.nan)
        for index in filter(surfaces.__contains__, range(owner[0], owner[-1] + 1)):
            part = slice(*np.searchsorted(owner, [index, index + 1]))
            signs = surfaces[index].signs(rows[part], columns[part])
            found[part] = (1 + signs * _direction(evaluator)) / 2
        if (left := np.flatnonzero(np.isnan(found))).size:
            found[left] = evaluator.verdicts(outcomes(owner[left], rows[left], columns[left]))[0]
        yield columns, found


def _direction(evaluator: ClauseEvaluator) -> int:
    """Return the sign of a gap that meets the clause, or 0 unless that is an inequality."""
    operator = evaluator.tree.operator if isinstance(evaluator.tree, Compare) else ""
    return (">" in operator) - ("<" in operator)


def _can_interpolate(evaluator: ClauseEvaluator) -> bool:
    """Under a mixture, the posterior may pass from one component to another within a few counts."""
    priors = evaluator.one_by_one.design.priors.values()
    betas = all(as_beta(each.value) for each in priors)
    return evaluator.smooth and betas and _direction(evaluator) != 0
