"""Whether draws shaped (chain, draw, quantity) have converged, and whether they are enough."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate

# The standard errors aimed for, in posterior sds: of a mean or an sd, and of the end of a 95%
# interval. Each is a little over a quarter of the accuracy that the manual promises.
_MOMENT_ERROR, _QUANTILE_ERROR = 0.0135, 0.033
# A quantile's error is read from the slope of the quantiles this far to each side of it.
_QUANTILES = np.array([[0.015, 0.025, 0.035], [0.965, 0.975, 0.985]])
# An array of up to so many elements is watched whole. Of a longer one, whose elements are much
# alike, an even spread is watched.
_MAX_WHOLE, _SPREAD = 24, 8
# Past this kurtosis an sd converges too slowly to wait for, and states its own error instead.
_MAX_KURTOSIS = 30
# With few chains, allowing more than this for that chance would let too large an error through.
_MAX_ALLOWANCE = 0.25


class Sampled(NamedTuple):
    """What a sampler returns."""

    method: str
    # Each array of parameters, shaped (chain, draw, element).
    values: dict[str, Array]
    log_evidence: Estimate | None
    # How many independent draws they are worth, for the quantity that has the fewest.
    effective: float
    notes: tuple[str, ...] = ()


def watched_part(x: Array) -> Array:
    """Return the elements of one array, along its last axis, on which a sampler is judged."""
    # A discrete parameter is drawn afresh given the rest, so it mixes at least as well as they do.
    if x.dtype.kind != "f":
        return x[..., :0]
    return x if x.shape[-1] <= _MAX_WHOLE else x[..., :: -(-x.shape[-1] // _SPREAD)]


def watched(values: Mapping[str, Array]) -> Numbers:
    """Return the elements on which a sampler is judged, side by side, less any that are fixed."""
    every = np.concatenate([watched_part(x) for x in values.values()], axis=-1, dtype=float)
    return every[..., np.ptp(every, axis=(0, 1)) > 0]


def shortfall(x: Numbers) -> float:
    """Return how many times as many draws the worst summary needs, from the chains' spread."""
    chains = len(x)
    if not x.size:
        return 0.0
    columns: Numbers = np.ascontiguousarray(np.moveaxis(x, -1, 0)).reshape(x.shape[-1], -1)
    z = (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)

    def error(terms: Numbers) -> Numbers:
        means = terms.reshape(len(z), chains, -1).mean(axis=2)
        return means.std(axis=1, ddof=1) / np.sqrt(chains)

    squares = z * z
    light = (squares * squares).mean(axis=1) < _MAX_KURTOSIS
    ratios = [error(z) / _MOMENT_ERROR, light * error(squares) / 2 / _MOMENT_ERROR]
    ordered = np.sort(z, axis=1)
    for shares in _QUANTILES:
        before, end, after = ordered[:, (shares * z.shape[1]).astype(int)].T
        ratios.append(error(z < end[:, None]) * (after - before) / np.ptp(shares) / _QUANTILE_ERROR)
    # The largest of many estimated errors overstates the truth by about two of their own sds.
    allowance = 1 + min(2 / np.sqrt(2 * (chains - 1)), _MAX_ALLOWANCE)
    return float(np.max(ratios, initial=0) / allowance) ** 2


def displacement(x: Numbers, some: Numbers) -> float:
    """Return how far `some` draws typically lie from the median, for the element that is farthest.

    It is the size of their mean rank among all the draws, from 0 at the median to 1 at either end.
    """
    every, ranks = x.reshape(-1, x.shape[-1] or 1)[:: max(1, len(x) * x.shape[1] // 256)], 0.0
    for row in every:
        ranks += np.sign(some - row).mean(axis=(0, 1))
    return float(np.abs(ranks).max(initial=0)) / max(1, len(every))


def _split(x: Numbers) -> Numbers:
    half = x.shape[1] // 2
    return np.concatenate([x[:, :half], x[:, -half:]])


def _normal_scores(x: Numbers) -> Numbers:
    """Replace each draw by the normal score of its rank, with ties sharing their mean rank."""
    flat = x.reshape(-1, x.shape[-1])
    scores = np.empty_like(flat)
    for index, column in enumerate(flat.T):
        _, back, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts) - (counts - 1) / 2
        scores[:, index] = special.ndtri((ranks - 3 / 8) / (len(flat) + 1 / 4))[back]
    return scores.reshape(x.shape)


def _variances(z: Numbers) -> tuple[Numbers, Numbers]:
    """Return the variance within chains, and the estimate of the whole that allows for mixing."""
    within, length = z.var(axis=1, ddof=1).mean(axis=0), z.shape[1]
    return within, within * (length - 1) / length + z.mean(axis=1).var(axis=0, ddof=1)


def r_hat(x: Numbers) -> Numbers:
    """Return the rank-normalised, folded split R-hat of each quantity (Vehtari et al., 2021)."""
    halves = _split(x)
    folded = np.abs(halves - np.median(halves, axis=(0, 1)))
    pairs = [_variances(_normal_scores(each)) for each in (halves, folded)]
    return np.sqrt(np.fmax(*[whole / within for within, whole in pairs]))


def effective_size(x: Numbers) -> Numbers:
    """Return the bulk effective sample size of each quantity (Vehtari et al., 2021)."""
    z = _normal_scores(_split(x))
    chains, length, _ = z.shape
    spectrum = np.fft.rfft(z - z.mean(axis=1, keepdims=True), 2 * length, axis=1)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    within, whole = _variances(z)
    correlations = 1 - (within - np.fft.irfft(power, axis=0)[:length] / length) / whole
    correlations[0] = 1
    # Geyer's initial monotone sequence: sums of neighbours, while they are positive and falling.
    pairs = correlations[: length - length % 2].reshape(length // 2, 2, -1).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
