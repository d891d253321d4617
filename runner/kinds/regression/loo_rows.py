"""The log likelihoods from which a regression's rows are left out, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.kinds.regression.blocks import identity, inverse_root, product, transposed
from runner.kinds.regression.effects_fit import CACHED_CELLS, FittedRegression
from runner.kinds.regression.families.continuous import NormalResponse
from runner.kinds.regression.glmm import GroupEffects
from runner.kinds.regression.loo import RowLikelihoods

# About this many likelihoods are computed, within these limits on the draws. Many rows need few
# draws, since leaving out one of them changes little.
_CELLS, _MIN_DRAWS, _MAX_DRAWS = 20_000_000, 512, 8192
# A level is integrated numerically if some row's weights keep less than this share of the draws,
# until that has taken so many likelihoods.
_MIN_SHARE, _QUADRATURE_CELLS = 0.35, 300_000_000
# Values of a standard normal effect. The trapezoid rule's error falls so fast that, where half of
# them err by less than this, all of them are good to several digits.
_NODES, _MAX_COARSENESS = np.linspace(-6, 6, 97), 0.1
# A log likelihood is kept above this, so that it can be taken from a sum again.
_LEAST_LOG = -1e6


def row_likelihoods(fit: FittedRegression) -> Iterator[RowLikelihoods]:
    """Yield every row's log likelihood at each draw.

    A row pulls most on its own level of a group. So where it can be done, each row also has its
    density given its level's other rows, with that level's effects integrated out, which makes far
    more even weights. The factor with the most levels is the one integrated.
    """
    fit = fit.thinned(min(max(_CELLS // fit.rows, _MIN_DRAWS), _MAX_DRAWS))
    family, groups = fit.glmm.family, fit.glmm.groups
    step = max(1, 2 * CACHED_CELLS // fit.draws)
    if not groups:
        for rows in np.split(np.arange(fit.rows), range(step, fit.rows, step)):
            yield RowLikelihoods(rows, family.log_likelihood(fit.eta(rows), fit.auxiliary, rows))
        return
    group = max(groups, key=lambda each: each.levels)
    scale, first = _scale(fit, group), sum(each.size for each in groups[: groups.index(group)])
    order, budget = np.argsort(group.codes, kind="stable"), _QUADRATURE_CELLS
    edges = np.flatnonzero(np.diff(group.codes[order], prepend=-1))
    # Each block holds whole levels.
    for rows in np.split(order, edges[np.flatnonzero(np.diff(edges // step)) + 1]):
        codes, eta, z = group.codes[rows], fit.eta(rows), group.z[rows].T[:, :, None]
        logs = family.log_likelihood(eta, fit.auxiliary, rows)
        for index, column in enumerate(z):
            eta -= column * fit.u[first + index * group.levels + codes]
        # What multiplies each standard normal effect, shaped (effect, row, draw).
        loadings = product(transposed(scale)[:, :, None], z[:, None])[:, 0]
        if isinstance(family, NormalResponse) and family.event is None:
            yield RowLikelihoods(rows, logs, _by_algebra(fit, family, rows, codes, eta, loadings))
            continue
        integrated = logs.copy()
        for level in np.unique(codes[_is_uneven(logs)]) if len(z) == 1 else ():
            own = codes == level
            if (budget := budget - _NODES.size * fit.draws * int(own.sum())) >= 0:
                found = _by_quadrature(fit, rows[own], eta[own], loadings[0, own])
                integrated[own] = logs[own] if found is None else found
        yield RowLikelihoods(rows, logs, integrated)


def _by_algebra(
    fit: FittedRegression,
    family: NormalResponse,
    rows: Array,
    codes: Array,
    eta: Array,
    loadings: Array,
) -> Array:
    """With leverage h and the residual e from its level's mean, a row left out has e / (1 - h)."""
    _, starts, own = np.unique(codes, return_index=True, return_inverse=True)
    sd = fit.auxiliary[0] if family.se is None else family.se[rows, None]
    white, residuals = loadings[:, None] / sd, (family.linear_response[rows, None] - eta) / sd
    precision = np.add.reduceat(white * transposed(white), starts, axis=2)
    white = product(inverse_root(precision + identity(precision))[:, :, own], white)[:, 0]
    pull = np.add.reduceat(white * residuals, starts, axis=1)[:, own]
    residuals -= (white * pull).sum(axis=0)
    left = 1 - (white * white).sum(axis=0)
    logs = (np.log(left) - residuals**2 / left) / 2 - np.log(sd)
    return np.asarray(logs + family.constant[rows, None])


def _is_uneven(logs: Array) -> Array:
    weights = np.exp(logs.min(axis=1, keepdims=True) - logs)
    return np.asarray(weights.mean(axis=1) ** 2 < _MIN_SHARE * (weights * weights).mean(axis=1))


@np.errstate(all="ignore")
def _by_quadrature(fit: FittedRegression, rows: Array, eta: Array, loadings: Array) -> Array | None:
    """Integrate a level's one effect by the trapezoid rule, or give None if that is too coarse."""
    family, found = fit.glmm.family, []
    step = max(1, 4 * CACHED_CELLS // (_NODES.size * rows.size))
    for start in range(0, fit.draws, step):
        some = slice(start, start + step)
        at = eta[:, None, some] + loadings[:, None, some] * _NODES[:, None]
        auxiliary = np.tile(fit.auxiliary[:, some], _NODES.size)
        logs = family.log_likelihood(at.reshape(rows.size, -1), auxiliary, rows).reshape(at.shape)
        logs = np.maximum(logs, _LEAST_LOG)
        whole = logs.sum(axis=0) - _NODES[:, None] ** 2 / 2
        # The level's joint density, and then the same without each of its rows.
        every: Numbers = np.concatenate([whole[None], whole - logs])
        greatest = every.max(axis=1)
        heights = np.exp(every - greatest[:, None])
        totals = heights.sum(axis=1)
        coarse = np.abs(2 * heights[:, ::2].sum(axis=1) / totals - 1) + heights[:, [0, -1]].sum(1)
        if not coarse.mean(axis=1).max() < _MAX_COARSENESS:
            return None
        integrals = greatest + np.log(totals)
        found.append(integrals[0] - integrals[1:])
    return np.hstack(found)


def _scale(fit: FittedRegression, group: GroupEffects) -> Numbers:
    """Return a root of the covariance of a group's effects, shaped (effect, effect, draw)."""
    before, count = fit.glmm.groups[: fit.glmm.groups.index(group)], len(group.tau)
    tau: Array = fit.tau[sum(len(each.tau) for each in before) :][:count]
    rho = fit.rho[sum(len(each.pairs) for each in before) :]
    correlations = np.tile(np.eye(count), (fit.draws, 1, 1))
    for (one, other), each in zip(group.pairs, rho, strict=False):
        correlations[:, one, other] = correlations[:, other, one] = each
    # Rounding may have left a matrix just short of positive definite, which this root forgives.
    values, vectors = np.linalg.eigh(correlations)
    return tau[:, None] * np.moveaxis(vectors * np.sqrt(values.clip(0))[:, None], 0, -1)
