"""The boundary of a monotone comparison, found without visiting the outcomes on either side.

Outcomes lie in boxes, with a row for each count of the first arm and a column for each count of
the last. Along a row the verdict changes once, and that step moves one way from row to row, so the
steps of two rows bracket those of all the rows between them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.planning.averages import ROUGH
from runner.planning.clauses import ClauseEvaluator
from runner.planning.estimands import OutcomeBatch
from runner.planning.monotonicity import DOWN

# Rows that are searched in full lie this many binomial standard deviations apart.
_SPACING = 1.5
# Interpolation between rows is not trusted where it misses by more than this share of a count.
_MAX_MISS = 0.25
# Interpolation is checked against neighbouring knots, so it needs a few intervals between them, and
# saves nothing unless there are about twice as many rows.
_MIN_ROWS, _MIN_INTERVALS = 12, 5


class Box(NamedTuple):
    """A rectangle of outcomes at one size, by each arm's successes. One group has only row 0."""

    size: int
    rows: range
    columns: range

    @property
    def area(self) -> int:
        """The number of outcomes."""
        return len(self.rows) * len(self.columns)


def knots_of(box: Box, smooth: bool) -> Array:
    """Return the rows to search in full, counted from 0. The rest are interpolated between them."""
    return spaced(box.rows, box.size, _SPACING) if smooth else np.arange(len(box.rows))


def spaced(counts: range, size: int, sds: float) -> Array:
    """Return the positions of counts about so many binomial sds apart, with the first and last.

    They are evenly spaced on the arcsine scale, on which a binomial's sd is constant.
    """
    if len(counts) < _MIN_ROWS:
        return np.arange(len(counts))
    first, last = (math.asin(math.sqrt(each / size)) for each in (counts[0], counts[-1]))
    intervals = max(_MIN_INTERVALS, math.ceil((last - first) * 2 * math.sqrt(size) / sds))
    chosen = np.round(size * np.sin(np.linspace(first, last, intervals + 1)) ** 2)
    return np.unique(chosen).astype(np.int64) - counts[0]


class BoundarySearch:
    """Finds where a monotone clause's verdict changes along each row, by bracketed search.

    A place is a position along a row, counted from the end where the verdict is lowest. A row's
    step is the first place whose verdict reaches `least`, or else the row's length.
    """

    def __init__(self, evaluator: ClauseEvaluator, boxes: Sequence[Box], least: float) -> None:
        self.evaluator, self.least = evaluator, least
        self.arms = len(evaluator.one_by_one.design.parameters)
        self.falling = evaluator.monotonicity.ways[self.arms - 1] == DOWN
        self.boxes = boxes
        self.sizes, self.first_rows, self.lengths, self.origins = np.array(
            [(b.size, b.rows[0], len(b.columns), b.columns[-self.falling]) for b in boxes]
        ).T

    def steps(self) -> list[Array]:
        """Return, for each box, the step of each of its rows."""
        knots = [knots_of(box, self.evaluator.smooth) for box in self.boxes]
        counts = np.array([each.size for each in knots])
        owner, rows = np.repeat(np.arange(counts.size), counts), np.concatenate(knots)
        lasts = np.cumsum(counts) - 1
        steps, gaps = self._at_knots(owner, rows, lasts - counts + 1, lasts)
        heights = np.array([len(box.rows) for box in self.boxes])
        starts = np.cumsum(heights) - heights
        if heights.sum() > rows.size:
            crossings = self._crossings(owner, rows, steps, gaps)
            low, high, guess = _brackets(starts[owner] + rows, owner, steps, *crossings)
            open_ = np.flatnonzero(low < high)
            own = np.searchsorted(starts, open_, side="right") - 1
            between = (low[open_], high[open_], guess[open_])
            low[open_] = self._search(own, open_ - starts[own], *between, gallop=True)[0]
            steps = low
        return np.split(steps, starts[1:])

    def _outcomes(self, owner: Array, rows: Array, places: Array) -> OutcomeBatch:
        columns = self.origins[owner] + (-places if self.falling else places)
        successes = np.array([self.first_rows[owner] + rows, columns], dtype=float)
        return OutcomeBatch(self.sizes[owner].astype(float), successes[-self.arms :])

    def _at_knots(
        self, owner: Array, rows: Array, left: Array, right: Array
    ) -> tuple[Array, Array]:
        """The first and last rows of each box, then the middle of each stretch in turn."""
        steps, gaps = np.zeros(rows.size, np.int64), np.full((2, rows.size), np.nan)
        now = np.union1d(left, right)
        lengths = self.lengths[owner[now]]
        steps[now], gaps[:, now] = self._search(
            owner[now], rows[now], 0 * lengths, lengths, lengths // 2, gallop=False
        )
        while (wide := right - left > 1).any():
            left, right = left[wide], right[wide]
            now, ends = (left + right) // 2, steps[[left, right]]
            share = (rows[now] - rows[left]) / (rows[right] - rows[left])
            guess = np.round(ends[0] + share * (ends[1] - ends[0])).astype(np.int64)
            steps[now], gaps[:, now] = self._search(
                owner[now], rows[now], ends.min(axis=0), ends.max(axis=0), guess, gallop=True
            )
            left, right = np.append(left, now), np.append(now, right)
        return steps, gaps

    def _search(
        self, owner: Array, rows: Array, low: Array, high: Array, guess: Array, gallop: bool
    ) -> tuple[Array, Array]:
        """Steps between `low` and `high`, with the gaps that were seen just before and at them."""
        low, high, guess = low.copy(), high.copy(), guess.copy()
        gaps, stride = np.full((2, rows.size), np.nan), 1
        while (now := np.flatnonzero(low < high)).size:
            places = np.clip(guess[now], low[now], high[now] - 1)
            verdicts, seen = self.evaluator.verdicts(self._outcomes(owner[now], rows[now], places))
            met = verdicts >= self.least
            high[now[met]], low[now[~met]] = places[met], places[~met] + 1
            gaps[met.astype(int), now] = seen[0]
            middle = (low[now] + high[now]) // 2
            near = np.where(
                met, np.maximum(places - stride, middle), np.minimum(places + stride, middle)
            )
            guess[now], stride = near if gallop else middle, 2 * stride
        return low, gaps

    @np.errstate(all="ignore")
    def _crossings(self, owner: Array, rows: Array, steps: Array, gaps: Array) -> Array:
        """Where the gap is 0, as a fractional place, and its error. NaN where it is not known."""
        inside = (steps > 0) & (steps < self.lengths[owner])
        for side in (0, 1):
            if (now := np.flatnonzero(inside & np.isnan(gaps[side]))).size:
                outcomes = self._outcomes(owner[now], rows[now], steps[now] - 1 + side)
                gaps[side, now] = self.evaluator.weigh(outcomes, ROUGH)[1][0]
        slope = gaps[1] - gaps[0]
        places, found = steps - gaps[1] / slope, np.full((2, steps.size), np.nan)
        if (now := np.flatnonzero(inside & (np.abs(places - steps + 0.5) < 0.501))).size:
            outcomes = self._outcomes(owner[now], rows[now], np.clip(places, steps - 1, steps)[now])
            miss, error = self.evaluator.weigh(outcomes, ROUGH)[1] / slope[now]
            found[:, now] = places[now] - miss, np.abs(miss) + 2 * np.abs(error)
        return found


def _brackets(
    knots: Numbers, owner: Numbers, steps: Numbers, crossings: Numbers, errors: Numbers
) -> tuple[Array, Array, Array]:
    """The least and the most that each row's step can be, and a guess at it.

    The boundary is a smooth curve. A chord between two knots misses it by a quarter of what a chord
    across three misses the middle one by, and the whole of that larger miss is allowed for.
    """
    share = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
    misses: Numbers = np.abs(
        crossings[:-2] + share * (crossings[2:] - crossings[:-2]) - crossings[1:-1]
    )
    misses = np.pad(np.where(owner[:-2] == owner[2:], misses, np.nan), 1, constant_values=np.nan)
    # A stretch takes the worst of the four knots around it, which guards against an inflection.
    # Near an edge of the box, or where the curve bends fast, no chord is trusted.
    wider: Numbers = np.pad(misses, 1, constant_values=np.nan)
    slack: Numbers = np.max([misses[:-1], misses[1:], wider[:-3], wider[3:]], axis=0)
    slack[slack > _MAX_MISS] = np.nan
    slack += np.maximum(errors[:-1], errors[1:]) + 1e-6
    lengths = np.diff(knots)
    least, most, slack = (
        np.append(np.repeat(each, lengths), 0)
        for each in (np.minimum(steps[:-1], steps[1:]), np.maximum(steps[:-1], steps[1:]), slack)
    )
    chord: Numbers = np.interp(np.arange(knots[-1] + 1), knots, crossings)
    low = np.minimum(np.fmax(np.ceil(chord - slack), least), most).astype(np.int64)
    high = np.maximum(np.fmin(np.ceil(chord + slack), most), least).astype(np.int64)
    low[knots] = high[knots] = steps
    guess = np.ceil(np.where(np.isnan(chord), (low + high) / 2, chord)).astype(np.int64)
    return low, high, guess
