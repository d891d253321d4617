"""A posterior that is known from draws, with summaries vectorised over array parameters."""

from collections.abc import Mapping, Sequence

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.parameter import Element, Names, Parameter
from runner.core.posterior import BATCHES, STANDARD_ERRORS, Posterior, Summaries, WeightedPoints
from runner.core.rounding import rounded_up
from runner.numerics.parallel import threaded_map

_COLUMNS = ("mean", "sd", "median", "eti_low", "eti_high", "error")
# So many values are summarised at once, which keeps the work in the processor's cache.
_BLOCK = 1 << 18
# Where one draw makes up this share of the variance, the tail may be too heavy for a mean or an
# sd. Such an element is left to the slower summary that estimates the tail's index.
_MAX_VARIANCE_SHARE = 0.1
# With fewer draws than this beyond a quantile, the batches can't show its error.
_MIN_TAIL_DRAWS = 20
# Repeated draws are moved apart by up to this share of their value, far below any stated error.
_UNTYING = 1e-10


class Draws(Posterior):
    """Equally weighted draws, as an array shaped (chain, draw, *dims) for each parameter.

    Successive draws may be correlated. The Monte Carlo error comes from the spread between
    batches: whole chains where there are enough, or else long runs of one (batch means).
    """

    def __init__(self, parameters: Sequence[Parameter], draws: Mapping[str, Array]) -> None:
        self.names: Names = Names(parameters)
        chains, length = draws[parameters[0].name].shape[:2]
        self.size = chains * length // BATCHES * BATCHES
        # A column for each element, with the chains end to end.
        self._columns = {
            each.name: draws[each.name].reshape(chains * length, -1)[: self.size]
            for each in parameters
        }
        self._batches = np.arange(self.size) * BATCHES // self.size

    def _draws(self, name: str) -> Array:
        parameter = self.names.parameter(name)
        assert parameter is not None
        position = parameter.positions[name.label] if isinstance(name, Element) else 0
        return untied(self._columns[parameter.name][:, position])

    def joint(self, names: Sequence[str]) -> WeightedPoints:
        values = {name: self._draws(name) for name in names}
        return WeightedPoints(values, np.zeros(self.size), self._batches, independent=True)

    def summaries(self, parameter: Parameter, level: float) -> Summaries:
        x, step = self._columns[parameter.name], max(1, _BLOCK // self.size)
        shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        blocks = threaded_map(
            lambda start: _summarise(np.ascontiguousarray(x[:, start : start + step].T), shares),
            range(0, x.shape[1], step),
            self.size * (x.shape[1] > step),
        )
        columns = dict(zip(_COLUMNS, np.hstack(blocks), strict=True))
        return Summaries(columns | {"error": rounded_up(columns["error"])})


def untied(x: Array) -> Array:
    """Return draws of a continuous quantity in double precision, with repeats moved apart.

    A rejection, resampling or single precision repeats a value, which would pass for a point mass.
    """
    if x.dtype.kind != "f" or x.min() == x.max():
        return x.astype(float)
    return np.asarray(x * (1 + _UNTYING * np.linspace(-1, 1, x.size)))


def _standard_error(terms: Array) -> Array:
    """Estimate the standard error of each row's mean from its batch means."""
    batches = terms.reshape(len(terms), BATCHES, -1).astype(np.result_type(terms, "f"), copy=False)
    # A product with a vector is several times as quick as a sum along an axis.
    means = batches @ np.full(batches.shape[2], 1 / batches.shape[2], batches.dtype)
    return np.asarray(means.std(axis=1, ddof=1) / np.sqrt(BATCHES))


@np.errstate(all="ignore")
def _summarise(x: Numbers, shares: Numbers) -> Array:
    """Give the rows of `_COLUMNS` for draws shaped (element, draw)."""
    discrete = x.dtype.kind != "f"
    x = x.astype(float) if discrete else x
    size, ordered = x.shape[1], np.sort(x, axis=1)
    rows = np.arange(len(x))

    def quantile(share: Array | float) -> Array:
        place = np.clip(share * size - 0.5, 0, size - 1)
        below = np.minimum(place.astype(int) if np.ndim(place) else int(place), size - 2)
        low, high = ordered[rows, below].astype(float), ordered[rows, below + 1]
        return np.asarray(low + (place - below) * (high - low))

    mean = x.mean(axis=1, dtype=float)
    centred = x - mean.astype(x.dtype)[:, None]
    squares = centred * centred
    sd = np.sqrt(squares.sum(axis=1, dtype=float) / (size - 1))
    error = STANDARD_ERRORS * np.fmax(_standard_error(centred), _standard_error(squares) / (2 * sd))
    unsettled = ~(squares.max(axis=1) <= _MAX_VARIANCE_SHARE * size * sd * sd)
    quantiles = [quantile(share) for share in shares]
    for share, value in zip(shares, quantiles, strict=True):
        # The error of the share of draws below a quantile is carried to the quantile itself
        # through the order statistics (Vehtari et al., 2021, section 4.4).
        slack = 2 * _standard_error(x <= value.astype(x.dtype)[:, None]) + 1 / size
        unsettled |= min(share, 1 - share) * size < _MIN_TAIL_DRAWS
        four_standard_errors = quantile(share + slack) - quantile(share - slack)
        error = np.maximum(error, STANDARD_ERRORS * four_standard_errors / 4)
    error = np.where(unsettled, np.nan, error)
    if discrete:
        # A value that was never drawn may yet have a probability of a few over the number of draws.
        error = np.where(sd == 0, np.sqrt(STANDARD_ERRORS / size), error)
    columns: list[Numbers] = [mean, sd, *quantiles, error]
    return np.array(columns)
