"""A fitted regression as draws of its linear predictor, and averages of them over the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.posterior import BATCHES
from runner.kinds.regression.design import Design
from runner.kinds.regression.effects import Setting
from runner.kinds.regression.frame import Frame
from runner.kinds.regression.glmm import GLMM
from runner.language.formula import columns_of
from runner.numerics.parallel import threaded_map

# The families whose mean is the linear predictor itself.
LINEAR = ("normal", "student_t")
# Rows too many to average for each draw are sampled this many times, which shows the error.
_SAMPLES = 8
# The posterior mean only anchors those samples, so this many draws are enough to find it.
_CENTRE_DRAWS = 256
# Arrays of about this many cells stay in the processor's cache.
CACHED_CELLS = 1 << 16
# With more rows than this, each setting's columns are made as they are needed, to save memory.
_KEPT_ROWS = 4096

# The places of some columns of the design, and what a setting adds to them, shaped (row, column).
type _Change = tuple[list[int], Array]


@dataclass(frozen=True)
class FittedRegression:
    """Draws of a `GLMM`'s own parameters, each shaped (element, draw), with its design."""

    design: Design
    glmm: GLMM
    b: Array
    auxiliary: Array
    tau: Array
    rho: Array
    u: Array

    @property
    def rows(self) -> int:
        """How many rows the data have."""
        return len(self.glmm.x)

    @property
    def draws(self) -> int:
        """How many draws there are."""
        return int(self.b.shape[1])

    def only(self, draws: slice) -> FittedRegression:
        """Return some of the draws, without copying them."""
        return self._with(lambda x: x[:, draws])

    def _with(self, change: Callable[[Array], Array]) -> FittedRegression:
        arrays = (self.b, self.auxiliary, self.tau, self.rho, self.u)
        return FittedRegression(self.design, self.glmm, *map(change, arrays))

    def thinned(self, least: int) -> FittedRegression:
        """Return evenly spaced draws in whole batches: about `least` or more, or else all."""
        step = max(1, self.draws // least)
        return self.only(slice(0, self.draws // (step * BATCHES) * step * BATCHES, step))

    @cached_property
    def centre(self) -> FittedRegression:
        """One draw, which is near the posterior mean."""
        return self.thinned(_CENTRE_DRAWS)._with(lambda x: x.mean(axis=1, keepdims=True))

    def fixed_part(self, rows: Array | slice) -> Numbers:
        """Return the coefficients' part of eta with the offset, shaped (row, draw)."""
        offset = np.broadcast_to(self.glmm.offset, self.rows)[rows, None]
        return self.glmm.x[rows] @ self.b + offset

    def group_part(self, rows: Array | slice) -> Numbers:
        """Return the groups' part of eta, shaped (row, draw), or 0 if there are no groups."""
        total, start = 0.0, 0
        for group in self.glmm.groups:
            # Thinned draws lie far apart in memory, so each level's are fetched only once.
            levels, codes = np.unique(group.codes[rows], return_inverse=True)
            for z in group.z[rows].T:
                own = self.u[start + levels].astype(float)[codes]
                own *= z[:, None]
                total += own
                start += group.levels
        return total

    def eta(self, rows: Array | slice) -> Numbers:
        """Return the linear predictor, shaped (row, draw)."""
        return self.fixed_part(rows) + self.group_part(rows)


type RowStatistic = Callable[[FittedRegression, Array], Array]


def over_rows(
    fit: FittedRegression, statistic: RowStatistic, rows: Array, most: int, threads: bool = False
) -> Array:
    """Return draws of statistics of these rows, shaped (statistic, sample of rows, draw).

    Of more than `most` rows, all are used only at the posterior mean. How far each draw lies from
    that is measured on several samples of them, which is a control variate. With `threads`, two
    samples are taken at once.
    """
    if rows.size <= most:
        return statistic(fit, rows)[:, None]
    samples = np.random.default_rng(0).choice(rows, (_SAMPLES, most // _SAMPLES), replace=False)
    centre, cost = fit.centre, threads * fit.draws * samples.shape[1]
    moves = threaded_map(lambda each: statistic(fit, each) - statistic(centre, each), samples, cost)
    return np.asarray(statistic(centre, rows)[:, None] + np.stack(moves, axis=1))


class MarginalMeans:
    """The mean response over some rows, with columns of the data set to given values.

    Each row keeps its groups' deviations, less their mean over the rows, and a slope that varies
    acts by its coefficient alone. So the means are as uncertain as those of the population.
    """

    def __init__(self, fit: FittedRegression, rows: Array, most_rows: int) -> None:
        self._fit, self._rows, self._most = fit, rows, most_rows
        design = fit.design
        self._frame = design.frame if rows.size == fit.rows else design.frame.only(rows)

    def __call__(self, settings: Sequence[Setting]) -> Array:
        """Return draws shaped (setting, sample of rows, draw)."""
        if self._fit.glmm.family.name in LINEAR:
            return self._linear(settings)[:, None]
        few = self._rows.size <= _KEPT_ROWS
        kept = list(self._changes(self._frame, settings)) if few else []

        def statistic(fit: FittedRegression, places: Array) -> Array:
            rows, changes = self._rows[places], [(at, change[places]) for at, change in kept]
            if not few:
                made = self._changes(self._frame.only(places), settings)
                if fit.draws == 1:
                    return _means(fit, rows, made)
                changes = list(made)
            step = max(1, CACHED_CELLS // places.size)
            runs = (fit.only(slice(at, at + step)) for at in range(0, fit.draws, step))
            return np.hstack([_means(each, rows, changes) for each in runs])

        return over_rows(self._fit, statistic, np.arange(self._rows.size), self._most)

    def _linear(self, settings: Sequence[Setting]) -> Array:
        """The mean of eta is eta at the mean row, which costs the same for any number of rows."""
        glmm = self._fit.glmm
        base = glmm.x.mean(axis=0) if self._rows.size == len(glmm.x) else glmm.x[self._rows].mean(0)
        offset = np.broadcast_to(glmm.offset, len(glmm.x))[self._rows].mean()
        weights = np.tile(np.append(base, offset), (len(settings), 1))
        changes = self._changes(self._frame, settings)
        for row, (columns, change) in zip(weights, changes, strict=True):
            row[[*columns, -1][: change.shape[1]]] += change.mean(axis=0)
        return np.asarray(weights[:, :-1] @ self._fit.b + weights[:, -1:])

    def _columns(self, frame: Frame, names: frozenset[str]) -> _Change:
        """Return the design's columns that read these names, and any offset that does, last."""
        design = self._fit.design
        places = [at for at, each in enumerate(design.columns) if names & {*columns_of(each.term)}]
        matrix = design.matrix(frame, [design.columns[at] for at in places])
        if names.intersection(columns_of(design.formula.offsets)):
            matrix = np.column_stack([matrix, design.offset(frame)])
        return places, matrix

    def _changes(self, frame: Frame, settings: Sequence[Setting]) -> Iterator[_Change]:
        observed = lru_cache(1)(partial(self._columns, frame))
        for setting in settings:
            names = frozenset(name for name, _ in setting)
            places, matrix = self._columns(frame.setting(dict(setting)), names)
            yield places, np.subtract(matrix, observed(names)[1], out=matrix)


@np.errstate(all="ignore")
def _means(fit: FittedRegression, rows: Array, changes: Iterable[_Change]) -> Array:
    family, eta = fit.glmm.family, fit.fixed_part(rows)
    if fit.glmm.groups:
        deviations = fit.group_part(rows)
        eta += deviations - deviations.mean(axis=0)
    # Single precision is twice as quick, and its rounding is far below the error of the draws.
    eta, b, auxiliary = (x.astype(np.float32) for x in (eta, fit.b, fit.auxiliary))
    found = []
    for columns, change in changes:
        # For one column, an outer product is quicker than a matrix product.
        product = np.multiply if len(columns) == 1 else np.matmul
        moved = product(change[:, : len(columns)].astype(np.float32), b[columns])
        moved += eta
        if change.shape[1] > len(columns):
            moved += change[:, -1:]
        found.append(family.mean(moved, auxiliary).mean(axis=0, dtype=float))
    return np.array(found)
