"""Many pairs of independent variables compared at once, by fixed rules of quadrature.

An expectation over one variable is taken by the trapezoid rule on its unconstrained scale, where
the rule converges geometrically for a smooth integrand (Trefethen and Weideman, 2014). Its error is
aliasing, which is bounded by the integrand's Fourier transform at a lower frequency.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.distributions.continuous import Beta
from runner.distributions.family import Continuous
from runner.distributions.positive import Gamma
from runner.numerics.transform import Transform


class TrapezoidRule(NamedTuple):
    """Evenly spaced steps in sds, and the errors that they are expected to reach."""

    steps: Array
    # The stride between the steps that a rough search takes.
    stride: int
    # A pair is left to the finest rule if it misses these: the error of a probability, and that of
    # a quantile in spreads.
    chance_error: float
    quantile_error: float


# Steps of a quarter of an sd resolve a smooth integrand to about ten digits, and half those steps
# to all of a double's. A kink, as from a count near 0, or a heavy tail needs the finest rule.
QUICK = TrapezoidRule(np.linspace(-8, 8, 65), 3, 1e-7, 4e-3)
PRECISE = TrapezoidRule(np.linspace(-9, 9, 145), 6, 0, 1e-9)
_FINEST = TrapezoidRule(np.linspace(-13, 13, 521), 10, 0, 1e-9)
# A probability is always good enough if its error is within this share of it.
RELATIVE_ERROR = 1e-9
# Weights that miss their total by less than this do so by rounding, which is a relative error.
_ROUNDING = 1e-11
# The steps lengthen by a sinh with this scale, so that the last nodes lie 18 and 85 sds out.
_STRETCH = 3.3
# In cycles a step. A rule's error is the transform at 1, which even a kink leaves below this one.
_FREQUENCY = 0.4
# A search for a quantile takes so many rough steps before any on all the nodes.
_ROUGH_STEPS = 3
# A search is repeated until its last step leaves less than the rule's error, up to so many times.
_MAX_STEPS = 8
# In normal scores. A longer last step is never trusted.
_MAX_LAST_STEP = 1e-3


class PairNodes:
    """The nodes and weights of a batch of distributions, each shaped (node, member)."""

    @np.errstate(all="ignore")
    def __init__(self, batch: Continuous, steps: Array) -> None:
        self.batch, transform = batch, Transform(float(batch.low), float(batch.high))
        low, high = (transform.unconstrain(batch.at_score(z)) for z in (-1.0, 1.0))
        centre, scale = (low + high) / 2, (high - low) / 2
        step, steps = steps[1] - steps[0], steps[:, None] / _STRETCH
        self.x = transform.constrain(centre + scale * _STRETCH * np.sinh(steps))
        widths = transform.slope(self.x) * scale * np.cosh(steps) * step
        weights = np.nan_to_num(np.exp(batch.log_density(self.x)) * widths, posinf=0)
        missed = np.abs(weights.sum(axis=0) - 1) + 1e-14
        self.weights, self.relative_error = weights, missed
        # The mass that the nodes miss, which may all lie where a rare event does.
        beyond = batch.cdf(self.x[0]) + batch.sf(self.x[-1]) + batch.reach
        self.error = batch.error + np.where(missed < _ROUNDING, beyond, missed)
        self.median = transform.constrain(centre)
        self.spread = (transform.constrain(high) - transform.constrain(low)) / 2


class _Integrand(NamedTuple):
    """Some pairs that are integrated along the nodes of one of their variables."""

    # Which of the pairs they are, and whether that variable is y.
    side: Array
    is_y: bool
    weights: Array
    # The absolute and the relative error of the weights.
    errors: tuple[Array, Array]
    # The other variable, its value on the line at each node, and the value of y there.
    other: Continuous
    edge: Array
    y: Array


class IndependentPairs:
    """Pairs (x, y) of independent variables. Results have a column for each pair.

    A contrast is x - y or, where `ratio` is true, x / y.
    """

    def __init__(self, x: Continuous, y: Continuous, rule: TrapezoidRule = QUICK) -> None:
        self._rule, self._x, self._y = rule, PairNodes(x, rule.steps), PairNodes(y, rule.steps)
        self._wave = np.exp(2j * np.pi * _FREQUENCY * np.arange(rule.steps.size))[:, None]
        self._every = np.arange(x.shape[0])

    def _integrands(
        self, shift: Array, slope: Array, at: Array, stride: int
    ) -> Iterator[_Integrand]:
        """Split the pairs `at` by the variable that moves x - shift - slope * y less.

        Along its nodes, the other's distribution function is gentle. The slope is positive.
        """
        along_y = slope * self._y.spread[at] <= self._x.spread[at]
        for nodes, other, side in ((self._y, self._x, along_y), (self._x, self._y, ~along_y)):
            if side.any():
                own, a, b, is_y = at[side], shift[side], slope[side], nodes is self._y
                points, weights = nodes.x[::stride, own], nodes.weights[::stride, own]
                edge = a + b * points if is_y else (points - a) / b
                errors = nodes.error[own], nodes.relative_error[own]
                y = points if is_y else edge
                yield _Integrand(side, is_y, weights, errors, other.batch.take(own), edge, y)

    @np.errstate(all="ignore")
    def _tails(self, shift: Array, slope: Array, at: Array, stride: int, upper: bool) -> Array:
        """Return rows of P(x <= shift + slope * y), or its complement if `upper`, and its error."""
        found = np.zeros((2, at.size))
        for each in self._integrands(shift, slope, at, stride):
            terms = each.weights * each.other.tail(each.edge, each.is_y == upper)
            chance = terms.sum(axis=0) / each.weights.sum(axis=0)
            aliasing = 2 * np.abs((terms * self._wave[::stride]).sum(axis=0))
            found[:, each.side] = chance, aliasing + each.errors[0] + chance * each.errors[1]
        return found

    @np.errstate(all="ignore")
    def densities(self, t: Array, at: Array, ratio: bool, stride: int = 1) -> Array:
        """Return the contrast's density at `t`, for the pairs `at`."""
        found, (shift, slope) = np.zeros(at.size), _line(t, ratio)
        for each in self._integrands(shift, slope, at, stride):
            terms = each.weights * np.exp(each.other.log_density(each.edge))
            terms *= (each.y if ratio else 1) / (1 if each.is_y else slope[each.side])
            found[each.side] = np.nansum(terms, axis=0) / each.weights.sum(axis=0)
        return found

    def chances(self, shift: float = 0.0, slope: float = 1.0, upper: bool = False) -> Array:
        """Return rows of P(x <= shift + slope * y), or its complement if `upper`, and its error."""
        ones = np.ones(self._every.size)
        found = self._tails(shift * ones, slope * ones, self._every, 1, upper)
        good = np.maximum(self._rule.chance_error, RELATIVE_ERROR * found[0])
        if finer := self._finer(poor := ~(found[1] <= good)):
            found[:, poor] = finer.chances(shift, slope, upper)
        return found

    def _finer(self, poor: Array) -> IndependentPairs | None:
        """Return these pairs under the finest rule, if there are any and this is not that rule."""
        if self._rule is _FINEST or not poor.any():
            return None
        return IndependentPairs(self._x.batch.select(poor), self._y.batch.select(poor), _FINEST)

    @np.errstate(all="ignore")
    def quantiles(self, shares: Sequence[float], ratio: bool) -> Array:
        """Return a row for each quantile of the contrast, then their greatest error and its spread.

        They are found by Newton's method on normal scores. A ratio is sought by its log.
        """
        x, y, rule = self._x, self._y, self._rule
        centre = np.log(x.median / y.median) if ratio else x.median - y.median
        sizes = (x.median, y.median) if ratio else (1, 1)
        spread = np.hypot(x.spread / sizes[0], y.spread / sizes[1])
        pair, score = np.tile(self._every, len(shares)), special.ndtri(shares).repeat(centre.size)
        t, errors = centre[pair] + score * spread[pair], np.full(pair.size, np.inf)
        left, settled = np.arange(pair.size), min(_MAX_LAST_STEP, np.sqrt(rule.quantile_error) / 4)
        for step in range(_ROUGH_STEPS + _MAX_STEPS):
            at, stride = pair[left], rule.stride if step < _ROUGH_STEPS else 1
            value = np.exp(t[left]) if ratio else t[left]
            chance, error = self._tails(*_line(value, ratio), at, stride, False)
            density = self.densities(value, at, ratio, stride) * (value if ratio else 1)
            z = special.ndtri(np.clip(chance, 1e-300, 1 - 1e-16))
            per_score, gap = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / density, score[left] - z
            t[left] += np.clip(np.nan_to_num(gap * per_score), -spread[at], spread[at])
            if step < _ROUGH_STEPS:
                continue
            if ratio:
                # The inequality turns round where y is negative.
                error = error + y.batch.take(at).cdf(0.0)
            # Newton's method leaves about the square of its step, and what its slope was out by.
            remainder = np.abs(gap) * (np.abs(gap) + np.sqrt(error))
            errors[left] = 2 * (error / density + remainder * per_score)
            if not (left := left[~(np.abs(gap) < settled)]).size:
                break
        errors[left] = np.inf
        if ratio:
            t, errors, spread = np.exp(t), np.exp(t) * np.expm1(errors), np.exp(centre) * spread
        worst = errors.reshape(len(shares), -1).max(axis=0)
        rows = np.vstack([t.reshape(len(shares), -1), worst, spread])
        if finer := self._finer(poor := ~(worst <= rule.quantile_error * spread)):
            rows[:, poor] = finer.quantiles(shares, ratio)
        return rows

    @np.errstate(all="ignore")
    def moments(self, ratio: bool) -> Array:
        """Return rows of the contrast's mean and sd, and of 1 where they are known and else 0."""
        y, ones = self._y.batch, np.ones(self._every.size)
        (mean_x, sd_x), (mean_y, sd_y) = self._x.batch.mean_and_sd(), y.mean_and_sd()
        if not ratio:
            return np.array([mean_x - mean_y, np.hypot(sd_x, sd_y), ones])
        if not isinstance(y, Beta | Gamma):
            # With a density at 0, the reciprocal has no mean.
            return np.array([np.nan * ones, np.nan * ones, ones * (y.low < 0)])
        a, b = y.arguments
        # The mean of 1 / y, and its variance over the square of that.
        inverse = (a + b - 1 if isinstance(y, Beta) else b) / (a - 1)
        relative = (b / (a + b - 1) if isinstance(y, Beta) else 1) / (a - 2)
        mean, sd = (
            mean_x * inverse,
            inverse * np.sqrt(sd_x**2 * (1 + relative) + mean_x**2 * relative),
        )
        return np.array([np.where(a > 1, mean, np.inf), np.where(a > 2, sd, np.inf), ones])


def _line(t: Array, ratio: bool) -> tuple[Array, Array]:
    """Return the shift and the slope of the line in y on which the contrast is `t`."""
    return (np.zeros(t.size), t) if ratio else (t, np.ones(t.size))
