"""The probability of a condition along one variable, for many values of the others at once.

A condition can change only where one of its comparisons does. Those places are found as roots of
each comparison's margin (its left side less its right). The distribution's own tails give the mass
between them, so nothing is lost to a grid or to a subtraction from 1.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.posterior import Factorised
from runner.distributions import Distribution, log_sum
from runner.distributions.discrete import Counting
from runner.language import Binary, Call, Compare, Expr, children, evaluate, names_in, walk
from runner.numerics.roots import solve

# The normal scores at which a margin's sign is tried: close in the bulk, and sparse in the tails.
_SCORES = np.array([-33, -9, -5.5, -3.5, -2.3, -1.4, -0.65, 0])
_SCORES = np.append(_SCORES, -_SCORES[-2::-1])
# Each step of the search for a margin's extremum tries these shares of its bracket.
_ZOOM = np.linspace(0, 1, 10)[:, None]
# Distances that span nearly all the doubles, to find a root however far out it lies.
_LADDER = 16.0 ** np.arange(-240, 241)
# A normal score matters no more finely than this, and near 0 the parameters can't show more.
_SCORE_GRAIN = 1e-13
# A piece is tried this far along. Its middle is where a periodic margin would graze zero unseen.
_OFF_CENTRE = 0.382

# Takes points along the variable, and which slice each is on.
_Along = Callable[[Array, Array], Array]


def margins_in(tree: Expr) -> list[Expr]:
    """Return the differences whose signs decide a tree's comparisons, and each `min` and `max`."""
    return [margin for node in walk(tree) for margin in _margins_of(node)]


def _margins_of(node: Expr) -> list[Expr]:
    match node:
        case Compare(_, left, right):
            return [Binary("-", left, right)]
        case Call("min" | "max", arguments):
            return [Binary("-", a, b) for a, b in combinations(arguments, 2)]
    return []


def turning_points(tree: Expr) -> list[Expr]:
    """Return expressions that are 0 wherever `tree` may jump, kink or have a pole, inner first."""
    found = [inner for child in children(tree) for inner in turning_points(child)]
    match tree:
        case Binary("/", _, inner) | Binary("^", inner, _):
            found.append(inner)
        case Call("abs" | "log" | "log10" | "sqrt", (inner,)):
            found.append(inner)
    return [each for each in dict.fromkeys(found + _margins_of(tree)) if names_in(each)]


def scan_of(distribution: Distribution, fine: bool) -> Array:
    """Return the points at which to look for changes of sign, shaped (point, slice or 1).

    A `fine` scan runs out to the far ends of the distribution's range.
    """
    low, high = distribution.low, distribution.high
    if isinstance(distribution, Counting) and distribution.shape:
        mean, sd = distribution.mean_and_sd()
        return np.asarray(np.clip(mean + 3 * sd * _SCORES[:, None], low, high))
    if distribution.shape:
        return np.asarray(np.clip(distribution.at_score(_SCORES[:, None]), -1e300, 1e300))
    if not fine:
        each = [part.at_score(_SCORES) for _, part in distribution.parts()]
        return np.sort(np.clip(np.concatenate(each), -1e300, 1e300))[:, None]
    marks = distribution.landmarks()
    points: list[Numbers] = [marks, [end for end in (low, high) if np.isfinite(end)]]
    if np.isfinite(high - low):
        points.append(np.linspace(low, high, 65))
    anchors = [low if np.isfinite(low) else marks[0], high if np.isfinite(high) else marks[-1]]
    points += [anchor + side * _LADDER for anchor in anchors for side in (-1, 1)]
    x = np.unique(np.concatenate(points))
    return x[(x >= low) & (x <= high), None]


@dataclass(frozen=True)
class Slices:
    """`count` one-dimensional slices through a joint distribution, along the variable `name`.

    On each slice the other variables are fixed, at one entry of the arrays in `given`, which are
    shaped (count,). Arrays of points have the slices along their last axis.
    """

    factorised: Factorised
    name: str
    given: Values
    count: int
    # Roots are placed to within this, besides their own rounding.
    grain: float = 0.0

    def straightened(self, names: Sequence[str]) -> Slices:
        """Return the same slices along a normal score in which these parameters are linear.

        They are then derived once for each slice, and not again at every step of a search.
        """
        start, end = (
            self.factorised.complete({**self.given, self.name: np.full(self.count, score)})
            for score in (0.0, 1.0)
        )
        given = {**start, **{f"#slope {name}": end[name] - start[name] for name in names}}

        def derive(values: Values) -> Values:
            return {k: values[k] + values[f"#slope {k}"] * values[self.name] for k in names}

        return Slices(Factorised((), derive), self.name, given, self.count, _SCORE_GRAIN)

    def value(self, tree: Expr, x: Array, lines: Array | slice, decimals: bool = False) -> Array:
        """Evaluate a tree at the points `x`, on the slices that `lines` indexes."""
        values = {key: each[lines] if np.ndim(each) else each for key, each in self.given.items()}
        result = evaluate(
            tree, self.factorised.complete({**values, self.name: x}), decimals=decimals
        )
        return np.broadcast_to(np.asarray(result, dtype=float), x.shape)

    @np.errstate(all="ignore")
    def cuts(self, margins: list[Expr], scan: Array, zooms: int) -> Array:
        """Return the sorted roots of the margins, shaped (root, slice) and padded with infinity.

        `zooms` is how many steps to spend on finding two roots between neighbouring points of
        `scan`.
        """
        found = [np.empty((0, self.count)), *self._roots_of_each(margins, scan, zooms)]
        return np.sort(np.concatenate(found), axis=0)

    def _roots_of_each(self, margins: list[Expr], scan: Array, zooms: int) -> Iterator[Array]:
        scan = np.broadcast_to(scan, (scan.shape[0], self.count))
        for margin in margins:

            def along(x: Array, lines: Array, margin: Expr = margin) -> Array:
                return self.value(margin, x, lines)

            y = self.value(margin, scan, slice(None))
            if zooms and (turns := _turns(along, scan, y, zooms)).size:
                scan = _with_points(scan, turns)
                y = self.value(margin, scan, slice(None))
            yield (roots := _roots(along, scan, y, self.grain))
            if roots.size and margin is not margins[-1]:
                scan = _with_points(scan, _beside(roots, self.grain))

    @np.errstate(all="ignore")
    def corners(self, margins: list[Expr], scan: Array) -> Array:
        """Return rows of values that change sign, from slice to slice, where the roots change form.

        That is where two margins' roots meet, or where one leaves the scan, so a probability may
        have a kink or a jump there. The rows are each margin at the ends of the scan, and beside
        the first and last roots of each margin before it.
        """
        probes = np.broadcast_to(scan[[0, -1]], (2, self.count))
        rows: list[Array] = []
        roots = self._roots_of_each(margins, scan, zooms=0)
        for margin in margins:
            if rows:
                own = np.where(np.isfinite(own := next(roots)), own, np.nan)
                outer = [each.reduce(own, initial=np.nan) for each in (np.fmin, np.fmax)]
                probes = np.concatenate([probes, _beside(np.array(outer), self.grain)])
            values = self.value(margin, probes, slice(None))
            rows.append(np.where(np.isnan(probes), np.nan, values))
        return np.concatenate(rows)

    @np.errstate(all="ignore")
    def log_share(self, condition: Expr, distribution: Distribution, scan: Array) -> Array:
        """Return the log probability of the condition on each slice, shaped (count,)."""
        bulk = distribution.quantile(0.5) if self.count == 1 else scan[len(scan) // 2]
        # Where no other variable is integrated over, nothing averages out a missed pair of roots.
        is_alone = self.count == 1 or len(self.factorised.conditionals) == 1
        cuts = self.cuts(turning_points(condition), scan, zooms=12 if is_alone else 4)
        if distribution.has_atoms:
            cuts = np.sort(_snapped(cuts, distribution), axis=0)
        beyond = np.full((1, self.count), np.inf)
        low, high = np.concatenate([-beyond, cuts]), np.concatenate([cuts, beyond])
        # Roots beyond the scan are unknown, so each piece is decided by a point within it.
        inside = _inside(np.maximum(low, scan[0]), np.minimum(high, scan[-1]), bulk)
        holds = (self.value(condition, inside, slice(None)) != 0) & (low < high)
        logs = np.full(low.shape, -np.inf)
        logs[holds] = distribution.select(holds).log_between(low[holds], high[holds])
        if distribution.has_atoms and cuts.size:
            holds = self.value(condition, cuts, slice(None), decimals=True) != 0
            holds &= cuts > low[:-1]
            logs = np.concatenate([logs, np.where(holds, distribution.log_mass(cuts), -np.inf)])
        return np.asarray(log_sum(logs, axis=0))


def _inside(low: Array, high: Array, bulk: Array) -> Numbers:
    """Return a point within each piece, near the bulk, where arithmetic is at its safest."""
    clear = np.minimum(bulk - low, high - bulk) > 1e-9 * np.abs(bulk)
    nearest = np.where(np.abs(low - bulk) < np.abs(high - bulk), low, high)
    step = np.minimum(_OFF_CENTRE * high - _OFF_CENTRE * low, np.abs(nearest) + np.abs(bulk) + 1)
    return np.where(clear, bulk, nearest + np.where(nearest == low, step, -step))


def _snapped(cuts: Array, distribution: Distribution) -> Array:
    """Move a root that is within rounding of an atom onto it."""
    nearest = np.round(cuts)
    if not distribution.counting:
        atoms = distribution.atoms()[0]
        nearest = atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, cuts)]
    close = np.abs(cuts - nearest) <= np.minimum(1e-12 * np.abs(nearest) + 1e-15, 1e-3)
    return np.where(close, nearest, cuts)


def _beside(roots: Array, grain: float) -> Array:
    """Return points just below and just above each root, since a pole has no value of its own."""
    nudge = 4e-15 * np.abs(np.where(np.isinf(roots), 0, roots)) + 2 * grain + 1e-200
    return np.concatenate([roots - nudge, roots + nudge])


def _with_points(scan: Array, points: Array) -> Array:
    return np.sort(np.concatenate([scan, np.clip(points, scan[0], scan[-1])]), axis=0)


def _by_line(x: Array, lines: Array, count: int) -> Array:
    """Arrange points in a column for each slice, padded with infinity."""
    order = np.argsort(lines, kind="stable")
    lines = lines[order]
    rank = np.arange(lines.size) - np.searchsorted(lines, lines)
    table = np.full((rank.max(initial=-1) + 1, count), np.inf)
    table[rank, lines] = x[order]
    return table


def _roots(along: _Along, scan: Array, y: Array, grain: float) -> Array:
    sign = np.sign(y)
    at, lines = np.nonzero(sign[:-1] * sign[1:] < 0)
    x = solve(
        lambda points, which: along(points, lines[which]),
        scan[at, lines],
        scan[at + 1, lines],
        (y[at, lines], y[at + 1, lines]),
        width=grain,
    )
    if (zero := sign == 0).any():
        # Where a run of zeros ends between scan points, the end is found by bisection.
        edge, edge_lines = np.nonzero((zero[:-1] != zero[1:]) & ~np.isnan(sign[:-1] + sign[1:]))
        at_zero = np.where(zero[edge, edge_lines], edge, edge + 1)
        beside = np.clip(np.where(zero[edge, edge_lines], edge - 1, edge + 2), 0, len(scan) - 1)
        ends = scan[at_zero, edge_lines]
        run = zero[beside, edge_lines] & (scan[beside, edge_lines] != ends)
        ends[run] = solve(
            lambda points, which: (along(points, edge_lines[run][which]) == 0) - 0.5,
            scan[edge, edge_lines][run],
            scan[edge + 1, edge_lines][run],
            width=grain,
        )
        x, lines = np.concatenate([x, ends]), np.concatenate([lines, edge_lines])
    return _by_line(x, lines, scan.shape[1])


def _turns(along: _Along, scan: Array, y: Array, zooms: int) -> Array:
    """Find where a margin turns back short of zero on the scan, as it may cross twice there."""
    size = np.abs(y)
    dips = (size[1:-1] < size[:-2] * (1 - 1e-9)) & (size[1:-1] <= size[2:]) & (y[:-2] * y[2:] > 0)
    at, lines = np.nonzero(dips & (size[1:-1] < 0.9 * np.maximum(size[:-2], size[2:])))
    low, high, sign = scan[at, lines], scan[at + 2, lines], np.sign(y[at, lines])
    best, columns = low, np.arange(at.size)
    for _ in range(zooms if at.size else 0):
        x = low + (high - low) * _ZOOM
        least = np.nan_to_num(sign * along(x, lines), nan=np.inf).argmin(axis=0)
        best = x[least, columns]
        low, high = x[np.maximum(least - 1, 0), columns], x[np.minimum(least + 1, 9), columns]
    return _by_line(best, lines, scan.shape[1])
