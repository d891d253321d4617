"""A linear mixed model with its coefficients and effects integrated out exactly.

The factor with the most effects is eliminated level by level. What remains, the coefficients and
the other factors, is one dense system for each value of the sds and correlations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from runner.core.arrays import Array, Numbers
from runner.distributions.saddle import HALF_LOG_TAU
from runner.kinds.regression.blocks import (
    identity,
    inverse_root,
    log_determinant,
    product,
    transposed,
)
from runner.kinds.regression.families.continuous import NormalResponse
from runner.kinds.regression.glmm import GLMM, GroupEffects
from runner.kinds.regression.unconstrained import Coordinates, PriorVector
from runner.numerics.parallel import threaded_map

# Past this many unknowns in the dense system, or cells in its cross-products with the eliminated
# factor, the Hamiltonian sampler is quicker and smaller.
_MAX_DENSE, _MAX_CELLS = 2500, 4e7
# Cross-products are pooled over levels of equal design while they fit in this many cells.
_MAX_POOLED = 4e6
# Points are worked on in runs of about this many cells.
_CELLS = 1 << 20
# The small matrices of each class of levels are held about this many times over.
_COPIES = 8
# The eliminated factor's effects are drawn so many at a time, which fits the processor's cache.
_EFFECTS_AT_ONCE = 1 << 16
# A prior that is not normal is stood in for by a normal this many times as wide as its quartiles
# are apart, which covers it. Importance weights then restore the prior itself.
_STAND_IN_WIDTHS = 2.0
# The arithmetic of a matrix product that takes as long as one row of a logistic regression.
_FLOPS_PER_ROW = 80
# The rows of a triangular system that are solved together.
_PANEL = 16


class Factorisation(NamedTuple):
    """The normal posterior of all the effects, at each of some values of the hyperparameters."""

    # The log likelihood with them integrated out.
    log_marginal: Numbers
    # The Cholesky factor of the dense system, with the response as its last row.
    lower: Numbers
    # For each class of levels of the eliminated factor, a root of its conditional covariance.
    spread: Numbers
    sigma: Numbers


class LinearMixed:
    """The cross-products of y = x b + sum of z u + noise, with noise of precision w / sigma^2."""

    def __init__(
        self, x: Array, y: Array, weights: Numbers, groups: Sequence[GroupEffects]
    ) -> None:
        self.groups, self.rows, self.p = groups, len(y), x.shape[1]
        self.first = max(groups, key=lambda group: group.size) if groups else None
        self.others = [group for group in groups if group is not self.first]
        ends = np.cumsum([self.p, *(group.size for group in self.others)]).tolist()
        self.size, self.starts = ends[-1], ends[:-1]
        self.effects = sum(group.size for group in groups)
        self._x, self._y, self._weights = x, y, weights
        self.constant = np.log(np.broadcast_to(weights, len(y))).sum() / 2 - len(y) * HALF_LOG_TAU
        self.gram = np.zeros((self.size + 1,) * 2)
        weighted = x * np.reshape(weights, (-1, 1))
        self.gram[: self.p, : self.p], self.gram[-1, : self.p] = weighted.T @ x, y @ weighted
        self.gram[: self.p, -1], self.gram[-1, -1] = self.gram[-1, : self.p], (weights * y) @ y
        for group, start in zip(self.others, self.starts, strict=True):
            cross = self._cross(group)
            self.gram[start : start + group.size] = cross
            self.gram[:, start : start + group.size] = cross.T
        self.flops = self.size**3 / 3 + 100 * self.size**2
        if self.first:
            self._pool(self.first)

    def _cross(self, group: GroupEffects) -> Numbers:
        """Return Z'W[x, the other factors, y] for one factor."""
        dense = [group.totals(self._weights * x).reshape(-1, 1) for x in (*self._x.T, self._y)]
        crossed = []
        for other in self.others:
            cell, count = group.codes * other.levels + other.codes, group.levels * other.levels
            for z in other.z.T:
                sums = [np.bincount(cell, self._weights * z * own, count) for own in group.z.T]
                crossed.append(np.reshape(sums, (group.size, other.levels)))
        return np.hstack([*dense[:-1], *crossed, dense[-1]])

    def _pool(self, first: GroupEffects) -> None:
        """Find the classes of levels with equal designs, which share their conditional variance."""
        count, self.cross = len(first.tau), self._cross(first)
        each = first.information(self._weights).reshape(count * count, -1)
        distinct, self.classes, self.counts = np.unique(
            each, axis=1, return_inverse=True, return_counts=True
        )
        self.information = distinct.reshape(count, count, -1, 1)
        self.pooled: Numbers = None
        if distinct.size * self.gram.size <= _MAX_POOLED:
            order = np.argsort(self.classes, kind="stable")
            by_level = self.cross.reshape(count, first.levels, -1)[:, order]
            members = np.split(by_level, np.cumsum(self.counts)[:-1], axis=1)
            # The covariance and the system are symmetric, so one triangle of each will do.
            self._pairs, triangle = np.tril_indices(count), np.flatnonzero(np.tri(len(self.gram)).T)
            taken = [
                (own[a].T @ own[b] + own[b].T @ own[a]).take(triangle) / (-2 if a == b else -1)
                for a, b in zip(*self._pairs, strict=True)
                for own in members
            ]
            self.pooled = np.array([self.gram.take(triangle), *taken])
            self.flops += 2 * self.pooled.size + 1000 * distinct.size
            return
        if np.count_nonzero(self.cross) < self.cross.size / 10:
            self.cross = sparse.csr_array(self.cross)
            # A sparse product's arithmetic is about a hundred times as slow as a dense one's.
            self.flops += 200 * count * float(np.sum(np.diff(self.cross.indptr) ** 2.0))
        else:
            self.flops += 4 * first.size * self.gram.size + 1000 * distinct.size

    def _eliminated(self, spread: Numbers, sigma: Numbers) -> Numbers:
        """Return the lower triangle of the dense system, once the first factor is eliminated."""
        covariance = product(spread, transposed(spread))
        if self.pooled is not None:
            shares = np.vstack([np.ones(sigma.size), *covariance[self._pairs]]) / sigma**2
            flat, size = shares.T @ self.pooled, len(self.gram)
            system = np.zeros((len(flat), size, size))
            for row in range(size):
                system[:, row, row:], flat = flat[:, : size - row], flat[:, size - row :]
            # LAPACK wants columns, and copies them a quarter faster if they are contiguous.
            return system.mT
        found, count = [], len(spread)
        for own in np.moveaxis(covariance[:, :, self.classes], -1, 0):
            blocks = [[sparse.diags_array(own[a, b]) for b in range(count)] for a in range(count)]
            taken = self.cross.T @ (sparse.block_array(blocks, format="csr") @ self.cross)
            found.append(self.gram - (taken.toarray() if sparse.issparse(taken) else taken))
        return (np.array(found) / sigma[:, None, None] ** 2).mT

    def factorise(
        self, sigma: Numbers, scales: Sequence[Numbers], mean: Numbers, precision: Numbers
    ) -> Factorisation:
        """Integrate out every effect, at each of some points.

        `scales` has each factor's Cholesky factor, shaped (effect, effect, point). The coefficients
        have independent normal priors of this `mean` and `precision`, or flat ones where that is 0.
        The precision is shaped (coefficient,), or (point, coefficient) if it varies.
        """
        by_group, spread = dict(zip(self.groups, scales, strict=True)), None
        log = self.constant - self.rows * np.log(sigma)
        if self.first:
            scale = by_group[self.first][:, :, None] / sigma
            inner = product(transposed(scale), product(self.information, scale))
            root = inverse_root(inner + identity(inner))
            spread = product(scale, transposed(root))
            log = log + self.counts @ log_determinant(root)
            system = self._eliminated(spread, sigma)
        else:
            system = self.gram / sigma[:, None, None] ** 2
        for group, start in zip(self.others, self.starts, strict=True):
            root = inverse_root(product(by_group[group], transposed(by_group[group])))
            log = log + group.levels * log_determinant(root)
            inverse = product(transposed(root), root)
            places = start + np.arange(group.size).reshape(len(root), -1)
            for a, b in np.ndindex(inverse.shape[:2]):
                system[:, places[a], places[b]] += inverse[a, b][:, None]
        own = np.arange(self.p)
        system[:, own, own] += precision
        system[:, -1, own] += precision * mean
        system[:, -1, -1] += precision @ mean**2
        log = log + np.where(precision > 0, np.log(precision) / 2, HALF_LOG_TAU).sum(axis=-1)
        # Only the last pivot's square is needed, so 1 is added to keep a perfect fit factorable.
        system[:, -1, -1] += 1
        lower = _cholesky(system)
        pivots = np.einsum("nii->ni", lower)
        log = log - np.log(pivots[:, :-1]).sum(axis=1) - (pivots[:, -1] ** 2 - 1) / 2
        return Factorisation(log, lower, spread, sigma)

    def draw(
        self, found: Factorisation, repeats: int, rng: np.random.Generator, u: Numbers = None
    ) -> tuple[Numbers, Numbers]:
        """Return draws of `b` and of `u`, each shaped (point * repeat, element).

        The effects may be the bulk of a run's memory, so they can be written straight into `u`.
        """
        count = len(found.lower) * repeats
        dense = _back_substituted(found.lower, repeats, rng).reshape(self.size, count)
        if u is None:
            u = np.empty((self.effects, count), np.float32).T
        starts, at = dict(zip(self.others, self.starts, strict=True)), 0
        for group in self.groups:
            own, at = u.T[at : at + group.size], at + group.size
            if group is self.first:
                self._draw_first(found, dense, rng, own.reshape(len(group.tau), -1, count))
            else:
                own[:] = dense[starts[group] :][: group.size]
        return dense[: self.p].T, u

    def _draw_first(
        self, found: Factorisation, dense: Numbers, rng: np.random.Generator, u: Numbers
    ) -> None:
        """Fill `u`, shaped (effect, level, draw), given the draws of the dense system."""
        (effects, levels, count), repeats = u.shape, u.shape[2] // len(found.sigma)
        known = np.vstack([-dense, np.ones(count)])
        sigma, spreads = found.sigma.repeat(repeats).astype("f"), found.spread.astype("f")
        rows = np.arange(effects * levels).reshape(effects, levels)
        step = max(1, _EFFECTS_AT_ONCE // (effects * count))
        for start in range(0, levels, step):
            some = slice(start, start + step)
            pull = (self.cross[rows[:, some].ravel()] @ known).astype("f")
            pull = pull.reshape(effects, 1, -1, count)
            spread = spreads[:, :, self.classes[some]].repeat(repeats, axis=-1)
            v = rng.standard_normal(pull.shape, np.float32)
            v *= sigma
            v += product(transposed(spread), pull)
            u[:, some] = product(spread, v)[:, 0]


def _back_substituted(lower: Numbers, repeats: int, rng: np.random.Generator) -> Numbers:
    """Draw from the normal that each Cholesky factor describes, giving (element, point, repeat).

    A panel of rows is solved at a time, so that most of the work is matrix products.
    """
    size = lower.shape[1] - 1
    x = lower[:, -1, :size, None] + rng.standard_normal((len(lower), size, repeats))
    for stop in range(size, 0, -_PANEL):
        rows = slice(max(0, stop - _PANEL), stop)
        # Within a panel the points are the last axis, along which numpy's loops then run.
        left = x[:, rows] - lower[:, stop:size, rows].mT @ x[:, stop:]
        own, panel = np.moveaxis(left, 0, -1).copy(), np.moveaxis(lower[:, rows, rows], 0, -1)
        for i in reversed(range(len(own))):
            own[i] /= panel[i, i]
            own[:i] -= panel[i, :i, None] * own[i]
        x[:, rows] = np.moveaxis(own, -1, 0)
    return x.swapaxes(0, 1)


def _cholesky(systems: Numbers) -> Numbers:
    """Factorise each matrix, giving NaN for one that rounding has left indefinite."""
    try:
        return np.linalg.cholesky(systems)
    except np.linalg.LinAlgError:
        if len(systems) == 1:
            return np.full_like(systems, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(systems, 2)])


class GaussianTarget:
    """The `CollapsedTarget` of a `GLMM` with a normal response."""

    def __init__(self, model: GLMM, family: NormalResponse) -> None:
        self.coordinates = Coordinates(model, with_b=False)
        self.start = self.coordinates.start()
        # Working with the residuals of a rough fit keeps large responses from cancelling.
        self.origin = model.rough_fit[0]
        y = family.linear_response - model.offset - model.x @ self.origin
        weights = 1.0 if family.se is None else 1 / family.se**2
        self.linear = LinearMixed(model.x, y, weights, model.groups)
        self.cost = int(self.linear.flops / _FLOPS_PER_ROW)
        self.jacobian = float(np.sum(family.constant + HALF_LOG_TAU))
        self.prior = PriorVector(model.b)
        self.mean, self.precision = self.prior.mean[:, 0].copy(), self.prior.precision[:, 0].copy()
        for prior, rows in self.prior.others.items():
            if prior.proper:
                self.mean[rows] = prior.quantile(0.5)
                self.precision[rows] = (_STAND_IN_WIDTHS * self.prior.widths[rows, 0]) ** -2

    def _runs(self, count: int) -> list[slice]:
        linear = self.linear
        cells = linear.gram.size + (_COPIES * linear.information.size if linear.first else 0)
        step = max(1, _CELLS // cells)
        return [slice(start, start + step) for start in range(0, count, step)]

    def _factorised(self, points: Numbers) -> tuple[Numbers, Factorisation]:
        at = self.coordinates.constrain(points)
        sigma = at.auxiliary[0] if len(at.auxiliary) else np.ones(at.every.shape[1])
        found = self.linear.factorise(sigma, at.scales, self.mean - self.origin, self.precision)
        return found.log_marginal + self.coordinates.log_prior(at) + self.jacobian, found

    def log_density(self, points: Array) -> Array:
        """Return the log density, with normal stand-ins for the coefficients' other priors."""
        runs = [points[:, run] for run in self._runs(points.shape[1])]
        cost = self.cost * (len(runs) > 1)
        return np.concatenate(threaded_map(lambda own: self._factorised(own)[0], runs, cost))

    def values(self, points: Array) -> dict[str, Array]:
        """Return `tau`, `rho` and `auxiliary`."""
        return self.coordinates.values(self.coordinates.constrain(points))

    def complete(
        self, points: Array, repeats: int, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Draw `b` and `u`, with log densities under the priors as they were stated."""
        runs = self._runs(points.shape[1])
        u = np.empty((self.linear.effects, points.shape[1] * repeats), np.float32).T

        def fill(work: tuple[slice, np.random.Generator]) -> tuple[Numbers, Numbers]:
            run, own_rng = work
            logs, found = self._factorised(points[:, run])
            own = u[run.start * repeats : run.stop * repeats]
            return logs, self.linear.draw(found, repeats, own_rng, own)[0]

        filled = threaded_map(fill, zip(runs, rng.spawn(len(runs)), strict=True), self.cost)
        logs, b = map(np.concatenate, zip(*filled, strict=True))
        b, normal = b + self.origin, self.precision > 0
        stand_in = np.sum(np.log(self.precision[normal]) / 2 - HALF_LOG_TAU)
        stand_in -= (b - self.mean) ** 2 @ self.precision / 2
        correction = self.prior.log_density(b.T) - stand_in
        return logs[:, None] + correction.reshape(-1, repeats), {"b": b, "u": u}


def gaussian_target(model: GLMM, family: NormalResponse) -> GaussianTarget | None:
    """Return the collapsed target, unless its dense system would be too large."""
    sizes = sorted(group.size for group in model.groups) or [0]
    dense = len(model.b) + sum(sizes[:-1])
    if dense > _MAX_DENSE or dense * sizes[-1] > _MAX_CELLS:
        return None
    return GaussianTarget(model, family)
