"""The density of all a mixed model's parameters, with its gradient, in a form that samples well.

Each level's effects are standardised by their normal approximation given the other parameters
(Tan, 2021). That is centred where the data say much and non-centred where they say little, so
nobody has to choose. The approximation only shapes the coordinates: the density is exact.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.targets import MAX_ROUNDING_SD
from runner.distributions.saddle import HALF_LOG_TAU
from runner.kinds.regression.blocks import (
    identity,
    inverse_root,
    inverted,
    log_determinant,
    product,
    transposed,
)
from runner.kinds.regression.families.base import ALL
from runner.kinds.regression.glmm import GLMM
from runner.kinds.regression.unconstrained import Constrained, Coordinates

# So many rows times positions are worked on at once, which fits the processor's cache.
_CELLS = 1 << 16
# A run has so many rows: fewer waste time in Python, and more lose digits in single precision.
_RUN_LIMITS = 64, 1024
# The likelihood's curvature is averaged over so many positions: fewer where the rows are many.
_AVERAGED, _MAX_AVERAGED_CELLS = (16, 64), 1 << 22
# The step of the difference that gives that curvature, as a share of eta's spread.
_STEP = 1e-4
# Conjugate gradients settle the few slow directions of crossed factors in about this many steps.
_CG_STEPS = 25
# An sd of eta this large, on a log or logit scale, means that the data set no bound on it.
_UNBOUNDED_SD = 100.0
# What one effect costs, in rows of a logistic regression; and what a column of `x` adds to a row.
_EFFECT_COST, _COLUMN_COST = 12, 0.03


class _Quadratic(NamedTuple):
    """A factor's log likelihood as a quadratic in each level's effects u: u'r - u'Hu / 2."""

    # H, shaped (effect, effect, level, 1).
    information: Numbers
    # r is `pull - coupling @ location`, for the coefficients and any cut points as `location`.
    pull: Numbers
    coupling: Numbers


class _Standardised:
    """One factor's effects at some positions: u = scale v, with v = mean + K'z."""

    def __init__(self, quadratic: _Quadratic, scale: Numbers, location: Numbers) -> None:
        self.quadratic, self.scale = quadratic, scale[:, :, None]
        count, _, levels, _ = quadratic.information.shape
        self.shape = count, 1, levels, scale.shape[-1]
        self.pull = (quadratic.pull - quadratic.coupling @ location).reshape(self.shape)
        self.scaled = product(quadratic.information, self.scale)
        self.precision = product(transposed(self.scale), self.scaled) + identity(self.scaled)
        self.root = inverse_root(self.precision)
        self.shift = product(self.root, product(transposed(self.scale), self.pull))

    def effects(self, z: Numbers) -> Numbers:
        """Return u for the coordinates z, both shaped (effect * level, position)."""
        self.z = z.reshape(self.shape)
        self.v = product(transposed(self.root), self.shift + self.z)
        return product(self.scale, self.v).reshape(z.shape)

    def coordinates(self, u: Numbers) -> Numbers:
        """Return z for the effects u."""
        v = product(inverted(self.scale), u.reshape(self.shape))
        return (product(self.root, product(self.precision, v)) - self.shift).reshape(u.shape)

    def log_prior(self) -> Numbers:
        """Return the log prior of the last `effects`, per unit of z."""
        squares = (self.v * self.v).sum(axis=(0, 1, 2))
        return (
            log_determinant(self.root).sum(axis=0)
            - squares / 2
            - self.z[..., 0].size * HALF_LOG_TAU
        )

    def gradient(self, by_u: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """Carry a derivative by u back to z, the scale and the location, adding the prior's.

        The step through the Cholesky factor is that of Murray (2016).
        """
        by_u, root = by_u.reshape(self.shape), self.root
        by_z = product(root, product(transposed(self.scale), by_u) - self.v)
        by_mean = product(transposed(root), by_z)
        halved = np.tril(np.ones((len(root),) * 2))[:, :, None, None] - identity(root) / 2
        inner = halved * (self.z * transposed(by_z) + identity(root))
        inner += by_z * transposed(self.shift)
        by_precision = product(product(transposed(root), inner), root)
        by_scale = by_u * transposed(self.v) + self.pull * transposed(by_mean)
        by_scale -= product(self.scaled, by_precision + transposed(by_precision))
        flat = -1, self.shape[-1]
        by_location = -self.quadratic.coupling.T @ product(self.scale, by_mean).reshape(flat)
        return by_z.reshape(flat), by_scale.sum(axis=2), by_location


class _Rows:
    """The design in one precision, and the sums over its rows."""

    def __init__(self, model: GLMM, dtype: type) -> None:
        self.family, self.dtype = model.family, dtype
        self.x: Numbers = model.x.astype(dtype, copy=False)
        self.offset: Numbers = np.broadcast_to(model.offset, len(self.x)).astype(dtype)[:, None]
        self.has_offset = bool(self.offset.any())
        self.z: Numbers = None
        if model.groups:
            rows = np.arange(len(self.x))
            columns = [
                sparse.csr_array((z.astype(dtype), (rows, group.codes)), (rows.size, group.levels))
                for group in model.groups
                for z in group.z.T
            ]
            self.z = sparse.hstack(columns, format="csr")
            self.z_transposed = self.z.T.tocsr()

    def _parts(self, b: Numbers, u: Numbers) -> Numbers:
        """Yield each run of rows with its eta, and the array that holds the groups' part of it."""
        b, step = b.astype(self.dtype), int(np.clip(_CELLS // b.shape[1], *_RUN_LIMITS))
        groups = None if self.z is None else self.z @ u.astype(self.dtype)
        for start in range(0, len(self.x), step):
            rows = slice(start, start + step)
            eta = self.x[rows] @ b
            if groups is not None:
                eta += groups[rows]
            if self.has_offset:
                eta += self.offset[rows]
            yield rows, eta, groups

    def log_kernel(self, at: Constrained, u: Numbers) -> Numbers:
        return sum(
            self.family.total_log_kernel(eta, at.auxiliary, rows)
            for rows, eta, _ in self._parts(at.b, u)
        )

    def scores(self, at: Constrained, u: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """Return the derivatives of the log likelihood by `auxiliary`, `b` and `u`."""
        by_auxiliary, by_b = np.zeros_like(at.auxiliary), np.zeros_like(at.b)
        for rows, eta, groups in self._parts(at.b, u):
            by_eta, own = self.family.scores(eta, at.auxiliary, rows)
            by_b += self.x[rows].T @ by_eta
            if own:
                by_auxiliary += own
            if groups is not None:
                groups[rows] = by_eta
        return by_auxiliary, by_b, None if groups is None else self.z_transposed @ groups


@dataclass(eq=False)
class MixedTarget:
    """The `Target` of a `GLMM`: its `Coordinates`, and then each factor's standardised effects."""

    model: GLMM
    coordinates: Coordinates
    start: Array
    dense: int
    cost: int
    exact: _Rows
    rows: _Rows
    quadratics: list[_Quadratic]
    # What `rows` loses of the log density on average, by its precision.
    rounding: float = 0.0

    @classmethod
    def of(cls, model: GLMM) -> MixedTarget:
        """Return the target, standardised about the model's rough fit."""
        coordinates, rows = Coordinates(model), _Rows(model, np.float64)
        effects = sum(group.size for group in model.groups)
        per_row = model.family.cost + _COLUMN_COST * len(model.b) + len(model.groups) / 2
        squared = sum(group.size * len(group.tau) for group in model.groups)
        cost = int(len(model.x) * per_row + _EFFECT_COST * squared)
        start = np.append(coordinates.start(), np.zeros(effects))
        target = cls(model, coordinates, start, coordinates.size, cost, rows, rows, [])
        at = coordinates.constrain(start[: target.dense, None])
        return replace(target, quadratics=target._quadratics(at, np.zeros((effects, 1))))

    @cached_property
    def _spans(self) -> list[slice]:
        ends = np.cumsum([0, *(group.size for group in self.model.groups)]).tolist()
        return [slice(ends[index], ends[index + 1]) for index in range(len(ends) - 1)]

    @cached_property
    def _constant(self) -> float:
        return float(self.model.family.constant.sum())

    def _location(self, at: Constrained) -> Numbers:
        return np.concatenate([at.b, at.auxiliary]) if self.coordinates.ordered else at.b

    def _factors(self, at: Constrained) -> list[_Standardised]:
        pairs = zip(self.quadratics, at.scales, strict=True)
        return [_Standardised(quadratic, scale, self._location(at)) for quadratic, scale in pairs]

    def _place(self, positions: Numbers) -> tuple[Constrained, list[_Standardised], Numbers]:
        at, z = self.coordinates.constrain(positions[: self.dense]), positions[self.dense :]
        factors = self._factors(at)
        u = [each.effects(z[span]) for each, span in zip(factors, self._spans, strict=True)]
        return at, factors, np.concatenate(u) if u else z

    def log_density(self, positions: Array) -> Array:
        """Return the log density at each position."""
        at, factors, u = self._place(positions)
        prior = self.coordinates.log_prior(at) + sum(each.log_prior() for each in factors)
        return np.asarray(prior + self.rows.log_kernel(at, u) + self._constant + self.rounding)

    def gradient(self, positions: Array) -> Array:
        """Return the gradient of the log density at each position."""
        at, factors, u = self._place(positions)
        by_auxiliary, by_b, by_u = self.rows.scores(at, u)
        by_z, by_scales = [], []
        for factor, span in zip(factors, self._spans, strict=True):
            own, by_scale, by_location = factor.gradient(by_u[span].astype(float))
            by_z.append(own)
            by_scales.append(by_scale)
            by_b += by_location[: len(by_b)]
            if self.coordinates.ordered:
                by_auxiliary += by_location[len(by_b) :]
        return np.concatenate([self.coordinates.gradient(at, by_auxiliary, by_b, by_scales), *by_z])

    def values(self, positions: Array) -> dict[str, Array]:
        """Return the arrays that `GLMM` names, shaped (position, element)."""
        at, _, u = self._place(positions)
        return self.coordinates.values(at) | {"b": at.b.T, "u": u.T.astype(np.float32)}

    def names(self, array: str) -> tuple[str, ...]:
        """Return the names by which users know the parameters in one of those arrays."""
        return self.model.family.auxiliary if array == "auxiliary" else (array,)

    def recentred(self, positions: Array) -> tuple[MixedTarget, Array]:
        """Return the target standardised about these positions, and the same points in it."""
        count = int(np.clip(_MAX_AVERAGED_CELLS // len(self.model.x), *_AVERAGED))
        some = positions[:, :: -(-positions.shape[1] // count)]
        at, _, u = self._place(some)
        target = replace(self, quadratics=self._quadratics(at, u), rows=self.exact, rounding=0.0)
        # One position is a mode in the making, whose search needs every digit.
        if self.model.family.single_precision and positions.shape[1] > 1:
            rounded = self.rows if self.rows is not self.exact else _Rows(self.model, np.float32)
            lost = self.exact.log_kernel(at, u) - rounded.log_kernel(at, u)
            if lost.std() < MAX_ROUNDING_SD:
                target = replace(target, rows=rounded, rounding=float(lost.mean()))
        at, _, u = self._place(positions)
        pairs = zip(target._factors(at), self._spans, strict=True)
        z = [factor.coordinates(u[span]) for factor, span in pairs]
        return target, np.concatenate([positions[: self.dense], *z])

    def _quadratics(self, at: Constrained, u: Numbers) -> list[_Quadratic]:
        """Expand the log likelihood in eta, with slope and curvature averaged over positions."""
        model, rows = self.model, self.exact
        if not model.groups:
            return []
        eta = rows.x @ at.b + rows.z @ u + rows.offset
        step = _STEP * (float(np.std(model.family.rough_eta())) or 1)

        def slope(shift: Numbers = 0.0, auxiliary: Numbers = 0.0) -> Numbers:
            return model.family.scores(eta + shift, at.auxiliary + auxiliary, ALL)[0].mean(axis=1)

        scores = slope()
        weights = np.maximum((scores - slope(step)) / step, 0)
        columns = [weights[:, None] * rows.x]
        if self.coordinates.ordered:
            moves = step * np.eye(len(at.auxiliary))[:, :, None]
            columns += [((scores - slope(0.0, move)) / step)[:, None] for move in moves]
        informations = [group.information(weights)[..., None] for group in model.groups]
        coupling = rows.z_transposed @ np.hstack(columns)
        if len(model.groups) > 1:
            coupling = self._allowing_for_others(coupling, weights, informations, at.scales)
        pull = rows.z_transposed @ scores + coupling @ self._location(at).mean(axis=1)
        pull += self._blockwise(informations, u.mean(axis=1, keepdims=True))[:, 0]
        return [
            _Quadratic(information, pull[span, None], coupling[span])
            for information, span in zip(informations, self._spans, strict=True)
        ]

    def _blockwise(self, blocks: list[Numbers], x: Numbers) -> Numbers:
        """Multiply by the block-diagonal matrix that has a block for each level of each factor."""
        width = x.shape[1]
        parts = [
            product(block, x[span].reshape(len(block), 1, -1, width)).reshape(-1, width)
            for block, span in zip(blocks, self._spans, strict=True)
        ]
        return np.concatenate(parts)

    def _allowing_for_others(
        self,
        coupling: Numbers,
        weights: Numbers,
        informations: list[Numbers],
        scales: list[Numbers],
    ) -> Numbers:
        """Return each factor's coupling once the other factors have moved with the location too.

        Without this, crossed factors would each absorb the same shift of the intercept.
        """
        priors = [
            inverted(product(scale, transposed(scale)).mean(axis=2))[:, :, None, None]
            for scale in scales
        ]
        own = [prior + information for prior, information in zip(priors, informations, strict=True)]
        inverses = [inverted(each) for each in own]
        whole = self.exact.z_transposed @ (self.exact.z * weights[:, None])
        # Preconditioned conjugate gradients, for every column at once.
        response, residual = np.zeros_like(coupling), coupling
        direction = self._blockwise(inverses, residual)
        size = (residual * direction).sum(axis=0)
        for _ in range(_CG_STEPS):
            moved = whole @ direction + self._blockwise(priors, direction)
            length = np.nan_to_num(size / (direction * moved).sum(axis=0), posinf=0, neginf=0)
            response, residual = response + length * direction, residual - length * moved
            smoothed = self._blockwise(inverses, residual)
            size, before = (residual * smoothed).sum(axis=0), size
            direction = smoothed + np.nan_to_num(size / before, posinf=0, neginf=0) * direction
        return self._blockwise(own, response)

    def check_bounded(self, mode: Array, root: Array) -> None:
        """Refuse flat priors on coefficients that the data do not bound."""
        flat = [not prior.proper for prior in self.model.b]
        sds = np.linalg.norm(root[self.coordinates.b], axis=1) * np.abs(self.model.x).max(axis=0)
        if self.model.family.separable and not np.all(sds[flat] < _UNBOUNDED_SD):
            raise refusal(
                "The posterior is improper. The predictors separate the outcomes, wholly or for "
                "some rows, so under a `flat` prior nothing keeps a coefficient finite.",
                "Replace `flat` with a proper prior such as `normal(0, 2.5)`, or remove `prior` to "
                "use the defaults.",
            )
