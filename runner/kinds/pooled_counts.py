"""The beta-binomial likelihood of any number of groups, at a cost that hardly grows with it."""

from functools import cached_property

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.distributions.continuous import Beta
from runner.distributions.discrete import BetaBinomial
from runner.distributions.saddle import stirling_gap
from runner.numerics.condensed import by_octaves

# A beta with a + b at either limit is one point, or two, to all the digits that matter.
MIN_TOTAL, MAX_TOTAL = 1e-15, 1e23
_TERMS_AT_ONCE = 1 << 15
# The factors of a product are listed up to this count, and this total. Their rounding adds up.
_MAX_FACTORS, _MAX_FACTORS_IN_ALL = 20_000, 1e6


@np.errstate(all="ignore")
def shapes(mu: Numbers, rho: Numbers) -> tuple[Numbers, Numbers]:
    """The population's a and b."""
    total = np.clip(np.divide(1 - rho, rho), MIN_TOTAL, MAX_TOTAL)
    return np.maximum(mu * total, 1e-290), np.maximum((1 - mu) * total, 1e-290)


class Counts:
    """Members are the groups, and then a new one with no trials."""

    def __init__(self, successes: Array, trials: Array) -> None:
        self.successes = np.append(successes, 0)
        self.failures = np.append(trials - successes, 0)
        self._sums = [_MultisetSum(counts) for counts in (self.successes, self.failures, trials)]
        self.cost = 1 + sum(each.points.size for each in self._sums) // 2

    @np.errstate(all="ignore")
    def log_likelihood(self, mu: Array, rho: Array) -> Array:
        """A group's probability is M(successes, a) M(failures, b) / M(trials, a + b).

        M(k, a) is a (a + 1) ... (a + k - 1) / k!, so each factor is a sum over one column.
        """
        a, b = shapes(mu, rho)
        first, second, both = (
            each.at(shape) for each, shape in zip(self._sums, (a, b, a + b), strict=True)
        )
        logs = first + second - both
        # Where huge counts meet a huge a + b, the three cancel to nothing but their rounding.
        delicate = np.flatnonzero(5e-16 * both > 1e-7 + 1e-11 * np.abs(logs))
        if delicate.size:
            (successes, failures), repeats = self._distinct
            for part in np.array_split(
                delicate, 1 + delicate.size * repeats.size // _TERMS_AT_ONCE
            ):
                counts = BetaBinomial(successes + failures, a[part, None], b[part, None])
                logs[part] = counts.log_mass(successes) @ repeats
        impossible = (mu == 0) & self.successes.any() | (mu == 1) & self.failures.any()
        impossible |= (rho == 1) & (self.successes * self.failures).any()
        return np.asarray(np.where(impossible, -np.inf, logs))

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return np.unique([self.successes, self.failures], axis=1, return_counts=True)

    def conditional(self, values: Values, members: Numbers) -> Beta:
        """With `blur`, mu itself is uncertain by that sd, and the beta is wider to match."""
        a, b = shapes(values["mu"], values["rho"])
        # At a shape this small, all but 1e-15 of the mass already rounds to the end of the range.
        first = np.maximum(a + self.successes[members], 1e-18)
        second = np.maximum(b + self.failures[members], 1e-18)
        if "blur" not in values:
            return Beta(first, second)
        share = np.minimum((values["blur"] * (a + b)) ** 2 / first / second, 0.9)
        factor = (1 - share) / (1 + share * (first + second))
        return Beta(first * factor, second * factor)


class _MultisetSum:
    """The sum of log M(k, a) over a column of counts k, as a weighted sum at a few points."""

    def __init__(self, counts: Array) -> None:
        counts = counts[counts > 0]
        self._by_factors = (
            counts.max(initial=0) <= _MAX_FACTORS and counts.sum() <= _MAX_FACTORS_IN_ALL
        )
        if self._by_factors:
            # The j-th factor, (a + j - 1) / j, occurs in every count of j or more.
            reaching = np.bincount(counts.astype(int))[:0:-1].cumsum()[::-1]
            self.points, self._weights = by_octaves(np.arange(reaching.size) + 1.0, reaching)
        else:
            self.points, self._weights = by_octaves(*np.unique(counts, return_counts=True))

    def at(self, a: Array) -> Array:
        """Return the sum at each of these shapes."""
        k, a = self.points, a[:, None]
        if self._by_factors:
            return np.asarray(np.log((a + (k - 1)) / k) @ self._weights)
        # No term here is much larger than the lesser of k and a.
        gaps = stirling_gap(k + a) - stirling_gap(k) - stirling_gap(a)
        return np.asarray((gaps + k * np.log1p(a / k) + (a - 1) * np.log1p(k / a)) @ self._weights)
