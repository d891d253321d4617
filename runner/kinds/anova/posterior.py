"""The full model's posterior, from which cell means and contrasts come."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.core.parameter import POSITIVE, Parameter
from runner.core.posterior import BATCHES, WeightedPoints
from runner.kinds.anova.design import AnovaDesign
from runner.kinds.anova.evidence import GPriorModel, Integral
from runner.kinds.regression.averages import Setting, distinct_rows
from runner.posteriors.draws import Draws

SIGMA = Parameter("sigma", (), POSITIVE, "residual standard deviation", "data", "secondary")
# Each value of the g and sigma serves this many draws of the effects, which are cheaper.
_REPEATS = 4
# Effects are drawn in runs of about this many cells, and kept if they all fit in the second.
_CELLS, _MAX_KEPT = 1 << 20, 1 << 24


class AnovaPosterior(Draws):
    """Equally weighted draws, in `BATCHES` independent batches, in the response's own unit."""

    def __init__(
        self, design: AnovaDesign, model: GPriorModel, integral: Integral, draws: int, seed: int
    ) -> None:
        self.design, self.model, self.seed = design, model, seed
        rng, count = np.random.default_rng([seed, 0]), -(-draws // (BATCHES * _REPEATS))

        def stratified() -> Array:
            return (rng.permutation(count) + rng.random(count)) / count

        points = []
        for batch, logs in enumerate(integral.log_weights):
            below = np.cumsum(np.exp(logs - logs.max()))
            points.append(
                integral.points[:, batch, np.searchsorted(below, stratified() * below[-1])]
            )
        self._log_g = np.hstack(points)
        shares = np.concatenate([stratified() for _ in range(BATCHES)])
        chi_squares = special.chdtri(design.y.size - 1, shares)
        self._sigma = np.sqrt(model.residuals(self._log_g)[0] / chi_squares)
        sigma = np.repeat(self._sigma * design.y.std(), _REPEATS)
        super().__init__([SIGMA], {"sigma": sigma.reshape(BATCHES, -1)})

    def _runs(self) -> Iterator[Array]:
        """Yield the same draws of all the effects each time, in runs shaped (effect, draw)."""
        rng, linear = np.random.default_rng([self.seed, 1]), self.model.linear
        step = max(1, _CELLS // (linear.gram.size + self.model.effects * _REPEATS))
        for start in range(0, self._sigma.size, step):
            run = slice(start, start + step)
            solved = self.model.factorise(self._log_g[:, run], self._sigma[run])
            yield np.hstack(linear.draw(solved, _REPEATS, rng)).T

    @cached_property
    def _kept(self) -> list[Array]:
        return list(self._runs()) if self.model.effects * self.size <= _MAX_KEPT else []

    def _average_row(self, values: Mapping[str, float | str], population: bool) -> Array:
        """Return the mean multiplier of each effect, over the rows with these columns set."""
        design = self.design
        frame, shares = distinct_rows(design.design, design.design.frame, values)
        columns = [(shares @ design.columns_of(term, frame))[None] for term in design.terms]
        parts = [design.model_matrix(design.models[-1], columns, self.model.basis)[0]]
        if population:
            return np.pad(parts[0], (0, self.model.effects - parts[0].size))
        random = zip(design.random_columns(frame), self.model.linear.groups, strict=True)
        for (codes, z), group in random:
            parts += [np.bincount(codes, shares * column, group.levels) for column in z.T]
        return np.concatenate(parts)

    def expected(
        self, settings: Sequence[Mapping[str, float | str]], *, population: bool = False
    ) -> Array:
        """Return draws of the mean response under each setting, shaped (setting, draw).

        Each row keeps its random effects, unless the mean is that of their `population`.
        """
        rows = np.array([self._average_row(each, population) for each in settings])
        y = self.design.y
        standard = np.hstack([rows @ run for run in self._kept or self._runs()])
        return np.asarray(y.mean() + y.std() * standard)

    def simulated(self, rows: Array, size: int, rng: np.random.Generator) -> Array:
        """Simulate the response in these rows from `size` draws, shaped (draw, row)."""
        design, model, y = self.design, self.model, self.design.y
        chosen = rng.integers(self._sigma.size, size=size)
        columns = [each[rows] for each in design.columns]
        x = design.model_matrix(design.models[-1], columns, model.basis)
        step, found = max(1, _CELLS // (model.linear.gram.size + model.effects)), []
        for run in np.split(chosen, range(step, size, step)):
            sigma = self._sigma[run]
            b, u = model.linear.draw(model.factorise(self._log_g[:, run], sigma), 1, rng)
            own, start = rng.normal(b @ x.T, sigma[:, None]), 0
            for group in model.linear.groups:
                for z in group.z[rows].T:
                    own += u[:, start + group.codes[rows]] * z
                    start += group.levels
            found.append(own)
        return np.asarray(y.mean() + y.std() * np.vstack(found))

    def joint(self, names: Sequence[str]) -> WeightedPoints:
        settings = [name for name in names if isinstance(name, Setting)]
        points = super().joint([name for name in names if name not in settings])
        means = self.expected([each.values for each in settings]) if settings else ()
        return points.extended(lambda _: dict(zip(settings, means, strict=True)))
