"""The posterior density of many items' strengths, as a `Target` for Hamiltonian Monte Carlo.

A pair's log odds involve two items only, so the design is sparse and the curvature of the log
likelihood is a weighted graph Laplacian. The target standardises the strengths by that curvature,
which spares the sampler from estimating a covariance of all the items. That only shapes the
coordinates: the density is exact.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse, special

from runner.core.arrays import Array, Numbers
from runner.core.targets import MAX_ROUNDING_SD
from runner.distributions import Distribution
from runner.kinds.regression.families.base import ALL
from runner.kinds.regression.families.discrete import BinomialResponse
from runner.kinds.regression.unconstrained import PriorVector
from runner.numerics.transform import Transform

# The curvature is averaged, and the rounding measured, over about so many positions.
_AVERAGED = 32
# The step of a prior's central difference, as a share of its width. Its error is about 1e-9.
_STEP = 1e-4
# The interquartile range of a standard normal.
_NORMAL_IQR = 1.349
# What one cell of the standardising matrix costs, in rows of a logistic regression.
_CELL_COST = 0.02
# The triangular matrix is applied in bands of so many rows, which skips most of its zeros.
_BAND = 128


class _Pairs:
    """The votes of each pair of items that met, and the prior of each strength."""

    def __init__(self, family: BinomialResponse, pairs: Array, size: int, prior: Distribution):
        self.family, self.priors = family, PriorVector([prior] * size)
        rows = np.tile(np.arange(pairs.shape[1]), 2)
        signs = np.repeat(np.array([1, -1], np.float32), pairs.shape[1])
        self.design = sparse.csr_array((signs, (rows, pairs.ravel())), (pairs.shape[1], size))
        self.transposed = self.design.T.tocsr()
        self.transform = Transform(float(prior.low), float(prior.high))
        low, self.median, high = self.transform.unconstrain(prior.quantile(np.arange(1, 4) / 4))
        self.width = float(abs(high - low))

    def log_prior(self, strengths: Numbers) -> Numbers:
        """Return the log prior of each position, per unit of the unconstrained strengths."""
        log = self.priors.log_density(strengths)
        return (
            log + np.log(self.transform.slope(strengths)).sum(axis=0)
            if self.transform.bounded
            else log
        )

    def gradient(self, strengths: Numbers, by_strengths: Numbers) -> Numbers:
        """Carry the likelihood's derivative to the unconstrained scale, and add the prior's."""
        slopes = self.transform.slope(strengths) if self.transform.bounded else self.priors.widths
        total = self.priors.gradient(strengths, _STEP * slopes) + by_strengths
        if not self.transform.bounded:
            return total
        low, high = self.transform.low, self.transform.high
        return slopes * (total + 1 / (strengths - low) - 1 / (high - strengths))

    def precision_root(self, unconstrained: Numbers) -> Numbers:
        """Return the upper Cholesky factor of the curvature, averaged over these positions."""
        strengths = self.transform.constrain(unconstrained)
        chances = special.expit(self.design @ strengths)
        weights = self.family.trials * (chances * (1 - chances)).mean(axis=1)
        slopes = (np.ones_like(strengths) * self.transform.slope(strengths)).mean(axis=1)
        curvature = (self.transposed @ (self.design * weights[:, None])).toarray()
        curvature *= np.outer(slopes, slopes)
        # Only the prior holds the mean strength, and a very wide one would be lost in rounding.
        least = 1e-13 * np.diag(curvature).max()
        curvature[np.diag_indices_from(curvature)] += max((_NORMAL_IQR / self.width) ** 2, least)
        return linalg.cholesky(curvature, check_finite=False)


@dataclass(eq=False)
class StrengthsTarget:
    """The `Target` in z, where the unconstrained strengths are `centre + root @ z`."""

    pairs: _Pairs
    centre: Numbers
    # Upper triangular, and in the precision in which the likelihood is computed.
    root: Numbers
    start: Array
    cost: int
    dense: int = 0
    # What that precision loses of the log density on average.
    rounding: float = 0.0

    @classmethod
    def of(
        cls, family: BinomialResponse, pairs: Array, size: int, prior: Distribution
    ) -> StrengthsTarget:
        """Return the target of `size` items. `pairs` has each row's two, shaped (2, row)."""
        own, cost = _Pairs(family, pairs, size, prior), pairs.shape[1] + _CELL_COST * size**2
        level = cls(own, np.full((size, 1), own.median), np.eye(size), np.zeros(size), int(cost))
        return level.recentred(level.start[:, None])[0]

    @cached_property
    def _constant(self) -> float:
        jacobian = np.log(np.diag(self.root), dtype=float).sum()
        return float(self.pairs.family.constant.sum() + jacobian + self.rounding)

    def _unconstrained(self, positions: Numbers) -> Numbers:
        z, starts = positions.astype(self.root.dtype, copy=False), range(0, len(self.root), _BAND)
        return self.centre + np.vstack([self.root[at : at + _BAND, at:] @ z[at:] for at in starts])

    def _place(self, positions: Numbers) -> tuple[Numbers, Numbers]:
        """Return the strengths, and the log odds of each pair."""
        strengths = self.pairs.transform.constrain(self._unconstrained(positions))
        return strengths, self.pairs.design @ strengths.astype(self.root.dtype, copy=False)

    def log_density(self, positions: Array) -> Array:
        """Return the log density at each position."""
        strengths, eta = self._place(positions)
        kernel = self.pairs.family.total_log_kernel(eta, None, ALL)
        return np.asarray(kernel + self.pairs.log_prior(strengths) + self._constant)

    def gradient(self, positions: Array) -> Array:
        """Return the gradient of the log density at each position."""
        strengths, eta = self._place(positions)
        by_strengths = self.pairs.transposed @ self.pairs.family.scores(eta, None, ALL)[0]
        slopes = self.pairs.gradient(strengths, by_strengths).astype(self.root.dtype, copy=False)
        ends = range(_BAND, len(slopes) + _BAND, _BAND)
        bands = [self.root[:end, end - _BAND : end].T @ slopes[:end] for end in ends]
        return np.vstack(bands, dtype=float)

    def recentred(self, positions: Array) -> tuple[StrengthsTarget, Array]:
        """Return the target standardised about these positions, and the same points in it."""
        points, step = self._unconstrained(positions), -(-positions.shape[1] // _AVERAGED)
        centre = points.mean(axis=1, keepdims=True)
        inverse = self.pairs.precision_root(points[:, ::step])
        root, moved = linalg.lapack.dtrtri(inverse)[0], inverse @ (points - centre)
        target = replace(self, centre=centre, root=root, rounding=0.0)
        # One position is a mode in the making, whose search needs every digit.
        if positions.shape[1] > 1:
            rounded = replace(target, root=root.astype(np.float32))
            lost = target.log_density(moved[:, ::step]) - rounded.log_density(moved[:, ::step])
            if lost.std() < MAX_ROUNDING_SD:
                target = replace(rounded, rounding=float(lost.mean()))
        return target, moved

    def check_bounded(self, mode: Array, root: Array) -> None:
        """Refuse nothing, since the prior is proper."""

    def values(self, positions: Array) -> dict[str, Array]:
        """Return the strengths as `b`, shaped (position, item)."""
        return {"b": self.pairs.transform.constrain(self._unconstrained(positions)).T}

    def names(self, array: str) -> tuple[str, ...]:
        """Return the name by which users know the strengths."""
        return ("strength",)
