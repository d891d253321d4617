"""Leave-one-out cross-validation by Pareto-smoothed importance sampling.

The method is that of Vehtari, Gelman and Gabry (2017), with the tail fitted as by Zhang and
Stephens (2009). Every function takes a block of rows at once.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate
from runner.core.posterior import BATCHES
from runner.core.rounding import stated_error
from runner.kinds.regression.effects_draws import ERROR_MULTIPLE
from runner.results.regression import LooResult

# Past this shape of the weights' tail, a row's estimate converges too slowly to be trusted.
INFLUENTIAL = 0.7
# Weights whose variance is below this multiple of their squared mean have no tail to smooth.
_EVEN_WEIGHTS = 0.25
# The tail's shape is averaged over this many candidates, and shrunk toward 0.5 as by so many draws.
_CANDIDATES, _PRIOR_DRAWS = 30, 10
# The draws miss part of an influential row's leave-one-out posterior, so its estimate is too high.
# Against exact values, the excess stayed under this share of the row's own penalty.
_MISSED_SHARE = 1.0
# A note names this many rows.
_MAX_NAMED = 5


class RowLikelihoods(NamedTuple):
    """Some rows of the data, with their log likelihoods shaped (row, draw)."""

    rows: Array
    logs: Array
    # The same with some parameters integrated out given the other rows, where that can be done.
    integrated: Array | None = None


class _Pointwise(NamedTuple):
    """Leave-one-out estimates for some rows. The first four fields are shaped (row,)."""

    rows: Array
    # The log predictive density of the row, without it and with it in the fit.
    left_out: Array
    kept: Array
    # The shape of the tail of its weights, which is 0 where they are nearly even.
    shape: Array
    # For each batch of draws, its share in the Monte Carlo error of the sum of `left_out`.
    deviations: Array
    # A bound on how far that sum is too high.
    bias: float


@np.errstate(all="ignore")
def pareto_fit(excess: Array) -> tuple[Array, Array]:
    """Return the shape and scale of a generalised Pareto for each row of sorted excesses."""
    size = excess.shape[1]
    quartile = excess[:, int(size / 4 + 0.5) - 1, None]
    steps = 1 - np.sqrt(_CANDIDATES / (np.arange(_CANDIDATES) + 0.5))
    rates = 1 / excess[:, -1:] + steps / (3 * quartile)
    shapes = np.log1p(-rates[:, :, None] * excess[:, None, :]).mean(axis=2)
    profile = size * (np.log(-rates / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (weights * rates).sum(axis=1) / weights.sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    return (size * shape + _PRIOR_DRAWS / 2) / (size + _PRIOR_DRAWS), -shape / rate


@np.errstate(all="ignore")
def smoothed(weights: Array) -> tuple[Array, Array]:
    """Replace each row's largest weights by quantiles of their fitted tail, and give its shape."""
    size = weights.shape[1]
    count = math.ceil(min(size / 5, 3 * math.sqrt(size)))
    rows = np.arange(len(weights))[:, None]
    places = np.argpartition(weights, size - count - 1, axis=1)[:, -count - 1 :]
    places = places[rows, np.argsort(weights[rows, places], axis=1)]
    cutoff, tail = np.hsplit(weights[rows, places], [1])
    shape, scale = (each[:, None] for each in pareto_fit(tail - cutoff))
    beyond = np.log1p(-(np.arange(count) + 0.5) / count)
    fitted = np.minimum(cutoff + scale * np.expm1(-shape * beyond) / shape, tail[:, -1:])
    weights = weights.copy()
    weights[rows, places[:, 1:]] = np.where(np.isfinite(fitted), fitted, tail)
    # No tail can be fitted where a few draws have all the weight.
    return weights, np.where(np.isfinite(shape[:, 0]), shape[:, 0], np.inf)


def _log_mean(logs: Array) -> Array:
    greatest: Numbers = logs.max(axis=1)
    heights: Numbers = np.exp(logs - greatest[:, None])
    return np.asarray(greatest + np.log(heights.mean(axis=1)))


@np.errstate(all="ignore")
def _pointwise(block: RowLikelihoods) -> _Pointwise:
    logs = np.asarray(block.logs if block.integrated is None else block.integrated, float)
    least = logs.min(axis=1)
    weights, shape = np.exp(least[:, None] - logs), np.zeros(len(logs))
    squares = np.einsum("ij,ij->i", weights, weights) / weights.shape[1]
    uneven = np.flatnonzero(squares > (1 + _EVEN_WEIGHTS) * weights.mean(axis=1) ** 2)
    # Weight times density is the same for every draw, until the weights are smoothed.
    weighted = np.ones(len(weights))
    if uneven.size:
        raw = weights[uneven]
        weights[uneven], shape[uneven] = smoothed(raw)
        weighted[uneven] = np.where(raw > 0, weights[uneven] / raw, 1).mean(axis=1)
    batches = weights.reshape(len(weights), BATCHES, -1).mean(axis=2)
    total = batches.mean(axis=1)
    left_out, relative = least + np.log(weighted / total), 1 - batches / total[:, None]
    # The log of a mean is biased by half its relative variance, and twice that is allowed for.
    bias = relative.var(axis=1, ddof=1).sum() / BATCHES
    influential = shape > INFLUENTIAL
    bias += _MISSED_SHARE * (_log_mean(logs[influential]) - left_out[influential]).sum()
    kept = _log_mean(block.logs)
    return _Pointwise(block.rows, left_out, kept, shape, relative.sum(axis=0), float(bias))


def leave_one_out(blocks: Iterable[RowLikelihoods]) -> tuple[Estimate, LooResult]:
    """Return `elpd_loo`, from blocks that hold every row once and a whole number of batches."""
    parts = list(map(_pointwise, blocks))
    rows, left_out, kept, shape = (np.concatenate([each[i] for each in parts]) for i in range(4))
    deviations = np.sum([each.deviations for each in parts], axis=0)
    error = ERROR_MULTIPLE * float(deviations.std(ddof=1)) / math.sqrt(BATCHES)
    error += sum(each.bias for each in parts)
    shape = shape[np.argsort(rows)]
    influential = np.flatnonzero(shape > INFLUENTIAL)
    result = LooResult(
        se=math.sqrt(left_out.size) * float(left_out.std()),
        effective_parameters=float((kept - left_out).sum()),
        error=stated_error(2 * error, 1),
        notes=[_note(influential, shape)] if influential.size else [],
    )
    return Estimate(float(left_out.sum()), error), result


def _note(influential: Array, shape: Array) -> str:
    worst = influential[np.argsort(-shape[influential])][:_MAX_NAMED]
    named = ", ".join(str(row + 1) for row in np.sort(worst).tolist())
    several = influential.size > 1
    which = "the worst are" if influential.size > worst.size else "they are" if several else "it is"
    return (
        f"Of the {shape.size:,} rows in use, {influential.size:,} {'are' if several else 'is'} "
        f"too influential for `elpd_loo` to be estimated well (Pareto k above {INFLUENTIAL}): "
        f"{which} number{'s' * several} {named}. So `elpd_loo` is probably too high, which its "
        "stated error allows for. Check those rows. If they are right, a family with heavier "
        "tails, such as `student_t` or `negative_binomial`, may suit the data better."
    )
