"""Finding values that stand far from the rest of their sample, however many of them there are.

Several such values inflate the sd and so hide each other from a test of the farthest one. Dixon's
ratio is not masked in that way: it sets an empty gap against the range of the other values. The
data are totalled again on each side of a cut, so that memory does not grow with the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array, Values
from runner.core.errors import clip
from runner.data import Files, Layout, Totalled, Totals, read_totals
from runner.data.layouts import tables_of
from runner.distributions.base import number_text
from runner.spec import Node

# The gap must be this many times the range of the rest, which no scale from 1 to 5 can give.
MIN_GAP = 5
# It must also be this unlikely by chance. A few cuts are tried, and 1 in 1,000 is allowed in all.
GAP_CHANCE = 1e-4
# Up to so many rows, reading again costs little, and both ends of several groups are tried.
_FEW_ROWS, _MAX_GROUPS = 50_000, 4
# More rows are read again only at an end that lies twice as far from the mean as the other end,
# or 1.4 times as far as in normal data; or if the range is so few sds that there are two clusters.
_LOPSIDED, _BEYOND_NORMAL, _CLUSTERED_RANGE = 2, 1.4, 2.8

# Turns the terms of each row's moments into other terms to total.
type Retotal = Callable[[Values], Values]


@dataclass(frozen=True)
class _AtCut:
    """Terms for how many values lie above a cut, and for the nearest value on each side of it."""

    cut: float

    def __call__(self, moments: Values) -> Values:
        x = moments["mean"]
        return {
            "above": moments["n"] * (x > self.cut),
            "least": np.where((x > self.cut) & (moments["n"] > 0), x, np.inf),
            "greatest": np.where((x <= self.cut) & (moments["n"] > 0), x, -np.inf),
        }


@dataclass(frozen=True)
class _Composed:
    """A layout's terms and then others. Equal ones share a reading, as two lambdas would not."""

    first: Retotal
    then: Retotal

    def __call__(self, row: Values) -> Values:
        return self.then(self.first(row))


class _Rest(NamedTuple):
    """For each group, the values left once an end is set aside: their number and their range."""

    size: Array
    least: Array
    greatest: Array
    gap: Array


def rereader(data: Node, layout: Layout, files: Files) -> Callable[[Retotal], Totalled]:
    """Return a function that totals other terms of the rows that `layout` reads."""
    return lambda then: read_totals(
        data, [replace(layout, terms=_Composed(layout.terms, then))], files
    )


@np.errstate(all="ignore")
def with_far_values_noted(
    totalled: Totalled,
    data: Node,
    reread: Callable[[Retotal], Totalled],
    groups: Sequence[int] | None = None,
    differences: bool = False,
) -> Totalled:
    """Return the totals with a leading note, and a count `far`, if values stand far from the rest.

    `groups` are the indices of those in use, by default all. `differences` says that each value
    is that of a pair, and so is not what the data show.
    """
    if any("value" not in table for _, table in tables_of(data)):
        return totalled
    totals, sums = totalled.totals, totalled.totals.sums
    used = np.arange(totals.rows.size) if groups is None else np.array(groups)
    for cuts in _cuts(totals, used):
        low, high = (None if cut is None else reread(_AtCut(cut)).totals.sums for cut in cuts)
        found = []
        for rest in _rests(sums, low, high):
            width = rest.greatest - rest.least
            # Of m + 1 evenly scattered values, m lie within a share r of their range with the
            # chance r ** (m - 1).
            share = width / (width + rest.gap)
            far = (width > 0) & (rest.gap >= MIN_GAP * width) & (rest.size < sums["n"])
            log_chance = np.log(share) * (rest.size - 1)
            far &= log_chance < np.log(GAP_CHANCE / used.size)
            if (among := used[far[used]]).size:
                found.append((log_chance[among].min(), among, rest))
        if found:
            _, among, rest = min(found, key=lambda each: each[0])
            counts = np.zeros(totals.rows.size)
            counts[among] = (sums["n"] - rest.size)[among]
            note = _note(totals, rest, counts, differences) + _advice(
                data, totals, rest, counts, differences
            )
            return replace(
                totalled,
                totals=replace(totals, sums={**sums, "far": counts}),
                reading=replace(totalled.reading, notes=(note, *totalled.reading.notes)),
            )
    return totalled


def _cuts(totals: Totals, used: Array) -> Iterator[tuple[float | None, float | None]]:
    """Yield cuts halfway from the mean to each end that is worth trying, widest group first."""
    n, mean, squares, least, greatest = (
        totals.sums[key][used] for key in ("n", "mean", "squares", "least", "greatest")
    )
    below, above, sd = mean - least, greatest - mean, np.sqrt(squares / n)
    # The variance reaches this bound only if there are just two values (Bhatia and Davis, 2000).
    (varied,) = np.nonzero(sd**2 < below * above * (1 - 1e-12))
    few = totals.rows.sum() <= _FEW_ROWS
    for at in varied[np.argsort(-(below + above)[varied])][: _MAX_GROUPS if few else 1]:
        limit = -_BEYOND_NORMAL * special.ndtri(0.25 / n[at]) * sd[at]
        clustered = below[at] + above[at] < _CLUSTERED_RANGE * sd[at]
        low, high = (
            float(mean[at] + sign * own / 2)
            if few or own > min(limit, other * (1 if clustered else _LOPSIDED)) * (1 - 1e-9)
            else None
            for sign, own, other in ((-1, below[at], above[at]), (1, above[at], below[at]))
        )
        yield low, high


def _rests(sums: Values, low: Values | None, high: Values | None) -> Iterator[_Rest]:
    """Yield what is left below each cut, above each, and between the two."""
    for cut in filter(None, (low, high)):
        gap = cut["least"] - cut["greatest"]
        yield _Rest(
            *map(np.asarray, (sums["n"] - cut["above"], sums["least"], cut["greatest"], gap))
        )
        yield _Rest(*map(np.asarray, (cut["above"], cut["least"], sums["greatest"], gap)))
    if low and high:
        gap = np.minimum(low["least"] - low["greatest"], high["least"] - high["greatest"])
        yield _Rest(
            *map(np.asarray, (low["above"] - high["above"], low["least"], high["greatest"], gap))
        )


def _extremes(totals: Totals, rest: _Rest, at: int) -> list[str]:
    ends = totals.sums["least"][at], totals.sums["greatest"][at]
    return [number_text(x) for x in ends if not rest.least[at] <= x <= rest.greatest[at]]


def _note(totals: Totals, rest: _Rest, counts: Array, differences: bool) -> str:
    at, others = int(counts.argmax()), np.count_nonzero(counts) - 1
    where = f" of `{clip(totals.labels[at])}`" if totals.labels else ""
    also = f", as do some in {others:,} more group{'s' * bool(others > 1)}" if others else ""
    return (
        f"{counts[at]:,.0f} of the {totals.sums['n'][at]:,.0f} "
        f"{'differences' if differences else 'values'}{where} "
        f"{'stands' if counts[at] == 1 else 'stand'} far from the rest{also}: as far as "
        f"{' and '.join(_extremes(totals, rest, at))}, where the rest lie from "
        f"{rest.least[at]:.6g} to {rest.greatest[at]:.6g}. All of them are included in the "
        "results."
    )


def _advice(data: Node, totals: Totals, rest: _Rest, counts: Array, differences: bool) -> str:
    start = " If such a value is a code for missing data,"
    if not any("file" in table for _, table in tables_of(data)):
        return f"{start} leave it out."
    if differences:
        return f"{start} list it under `missing_values` in `data`, and add `missing: drop`."
    codes = ", ".join(_extremes(totals, rest, int(counts.argmax())))
    return f"{start} add `missing_values: [{codes}]` and `missing: drop` to `data`."
