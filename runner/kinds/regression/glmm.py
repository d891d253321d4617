"""A generalised linear mixed model as arrays and priors, with no names: what the samplers fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.targets import CollapsedTarget, Target
from runner.distributions import Distribution
from runner.kinds.regression.families.base import ResponseFamily
from runner.kinds.regression.families.continuous import NormalResponse
lazy from runner.kinds.regression.gaussian import gaussian_target
lazy from runner.kinds.regression.hamiltonian_target import MixedTarget


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """All the effects of one grouping factor: each level has one for each column of `z`."""

    # Each row's level, counted from 0.
    codes: Array
    levels: int
    # Shaped (row, effect).
    z: Array
    # The prior of each effect's sd.
    tau: Sequence[Distribution]
    # Each run of effects that are correlated, with the eta of its LKJ prior.
    blocks: Sequence[tuple[range, float]] = ()

    @property
    def size(self) -> int:
        """How many effects all the levels have together."""
        return self.levels * len(self.tau)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """The pairs of effects that have a correlation, in the order of `rho`."""
        return [pair for block, _ in self.blocks for pair in combinations(block, 2)]

    def correlation_root(self, partials: Numbers) -> Numbers:
        """Return the Cholesky factor of the correlations, shaped (effect, effect, draw).

        `partials` are the canonical partial correlations of `pairs`, shaped (pair, draw)
        (Lewandowski, Kurowicka and Joe, 2009).
        """
        count = len(self.tau)
        root = np.zeros((count, count, partials.shape[1]), partials.dtype)
        left = np.ones_like(root[0])
        for (j, i), partial in zip(self.pairs, partials, strict=True):
            root[i, j] = partial * left[i]
            left[i] = left[i] * np.sqrt(1 - partial * partial)
        root[range(count), range(count)] = left
        return root

    def totals(self, weights: Numbers) -> Numbers:
        """Sum `z` times these weights over each level's rows, giving (effect, level)."""
        return np.array([np.bincount(self.codes, z * weights, self.levels) for z in self.z.T])

    def information(self, weights: Numbers) -> Numbers:
        """Return each level's Z'WZ, shaped (effect, effect, level)."""
        return np.array([self.totals(z * weights) for z in self.z.T])


@dataclass(frozen=True, eq=False)
class GLMM:
    """The model eta = x b + offset + each factor's z u, with the response from a family.

    Its targets give the arrays `b`, `auxiliary`, `tau`, `rho` and `u`. The last three have each
    factor's in turn, and `u` has every level for one effect before the next effect.
    """

    family: ResponseFamily
    # Shaped (row, coefficient), exactly as the priors apply: centred, with any intercept.
    x: Array
    b: Sequence[Distribution]
    offset: Numbers = 0.0
    groups: Sequence[GroupEffects] = ()
    auxiliary: Sequence[Distribution] = ()

    def target(self) -> Target:
        """Return the density of every parameter."""
        return MixedTarget.of(self)

    def collapsed(self) -> CollapsedTarget | None:
        """Return the density of the sds and correlations alone, if the response is normal."""
        family = self.family
        if isinstance(family, NormalResponse) and family.event is None:
            return gaussian_target(self, family)
        return None

    @cached_property
    def rough_fit(self) -> tuple[Numbers, list[float], list[float]]:
        """Starting values for `b`, `auxiliary` and `tau`, by least squares and by moments."""
        y = self.family.rough_eta() - self.offset
        gram = self.x.T @ self.x
        scale = np.sqrt(np.diag(gram)) + np.finfo(float).tiny ** 0.25
        b = np.linalg.lstsq(gram / np.outer(scale, scale), self.x.T @ y / scale)[0] / scale
        residuals, tau = y - self.x @ b, []
        least = 0.05 * float(residuals.std()) or 1e-3
        for group in self.groups:
            squares = np.maximum(np.einsum("iil->il", group.information(1.0)), 1e-300)
            for column, z in enumerate(group.z.T):
                effects = np.bincount(group.codes, z * residuals, group.levels) / squares[column]
                fitted = z * effects[group.codes]
                residuals = residuals - fitted
                tau.append(max(float(fitted.std()), least) / (float(np.sqrt(np.mean(z * z))) or 1))
        return b, self.family.rough_auxiliary(max(float(residuals.std()), 5 * least)), tau
