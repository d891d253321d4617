"""The continuous families on the unit interval and the whole line, in Stan's parameterisation."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.distributions.family import Constraint, Continuous, normal_quantile, normal_tail
from runner.distributions.saddle import (
    HALF_LOG_TAU,
    binomial_fall,
    binomial_peak,
    log_normal,
    stirling_gap,
)
from runner.numerics.parallel import threaded

# Up to this a + b, as in most priors, the plain formula of a beta's density loses no digit to
# cancellation, and takes a fifth of the time.
_MAX_PLAIN_TOTAL = 16


class Beta(Continuous):
    """The beta distribution with shapes `a` and `b`."""

    name, argument_names = "beta", ("a", "b")
    low, high = 0.0, 1.0
    doubtful_inverse = True

    def rules(self) -> list[Constraint]:
        return self.positive("a", "b")

    @cached_property
    def _log_constant(self) -> Numbers:
        a, b = self.arguments
        return binomial_peak(a, b) + np.log(a / (a + b) * b)

    def _log_density(self, x: Numbers) -> Numbers:
        a, b = self.arguments
        if not self.shape and a + b <= _MAX_PLAIN_TOTAL:
            return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        logs = self._log_constant - binomial_fall(a, b, x) - np.log(x * (1 - x))
        if np.any((x == 0) | (x == 1)):
            for end, near, far in ((0, a, b), (1, b, a)):
                logs = np.where(x == end, special.xlogy(near - 1, 0) + np.log(far), logs)
        return logs

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        a, b = self.arguments
        if not upper:
            tail = threaded(special.betainc, a, b, x)
            # With huge and like shapes, scipy's lower tail keeps only four digits.
            if (huge := np.asarray((np.minimum(a, b) > 1e9) & (x > 0.25))).any():
                mirrored = Beta(*self.select(huge).arguments[::-1])
                tail[huge] = mirrored.tail(1 - self.spread(x)[huge], True)
            return tail
        tail = threaded(special.betainc, b, a, 1 - x)
        # `betaincc` is many times slower, so it serves only where rounding 1 - x would show.
        if (delicate := self._delicate(x)).any():
            tail[delicate] = special.betaincc(
                *self.select(delicate).arguments, self.spread(x)[delicate]
            )
        return tail

    def log_far_tail(self, x: Array, upper: bool) -> Numbers:
        """Doubles are sparse beside 1, so a tail there is taken from the mirror image."""
        if not upper or (x <= 0.5).all():
            return super().log_far_tail(x, upper)
        mirrored = Beta(*self.arguments[::-1]).log_far_tail(1 - x, False)
        return np.where(x > 0.5, mirrored, super().log_far_tail(x, upper))

    def _delicate(self, x: Numbers) -> Array:
        a, b = self.arguments
        return np.asarray((x < 0.5) & (x > 0) & (x < 1e-5 * np.sqrt(a + 1)) | (a + b > 1e9))

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        # scipy's inverse goes badly wrong at a shape of exactly 1000.
        a, b = (np.where(each == 1000, np.nextafter(1000, 2000), each) for each in self.arguments)
        if not upper:
            return threaded(special.betaincinv, a, b, q)
        x = np.asarray(1 - threaded(special.betaincinv, b, a, q))
        if (delicate := self._delicate(x) | (x == 0)).any():
            a, b = (np.broadcast_to(each, x.shape)[delicate] for each in (a, b))
            x[delicate] = special.betainccinv(a, b, q[delicate])
        return x

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        a, b = self.arguments
        return a / (a + b), np.sqrt(a / (a + b) * b / (a + b) / (a + b + 1))

    def peak(self) -> Numbers:
        a, b = self.arguments
        at_end = np.where((a == b) | (np.maximum(a, b) < 1), np.nan, a > b)
        return np.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), at_end)

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        a, b = self.arguments
        # numpy is at its slowest on the default prior.
        x = rng.random(size) if np.all((a == 1) & (b == 1)) else rng.beta(a, b, size)
        # A draw that rounds to an end would pass for an atom there.
        return np.clip(x, 1e-305, 1 - 2e-16)


class StretchedBeta(Continuous):
    """The beta distribution stretched over (-1, 1), which is the usual prior of a correlation."""

    name, argument_names = "stretched_beta", ("a", "b")
    low, high = -1.0, 1.0

    def rules(self) -> list[Constraint]:
        return self.positive("a", "b")

    def _from_end(self, upper: bool) -> Beta:
        """Return the distribution of half the distance from an end, which keeps its digits."""
        return Beta(*self.arguments[:: -1 if upper else 1])

    def _log_density(self, x: Numbers) -> Numbers:
        a, b = self.arguments
        nearer = Beta(np.where(x > 0, b, a), np.where(x > 0, a, b))
        return nearer.log_density((1 - np.abs(x)) / 2) - math.log(2)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._from_end(upper).cdf((1 - x if upper else 1 + x) / 2)

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        distance = 2 * self._from_end(upper).quantile(q)
        return 1 - distance if upper else distance - 1

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        a, b = self.arguments
        return (a - b) / (a + b), 2 * Beta(a, b).mean_and_sd()[1]

    def peak(self) -> Numbers:
        return 2 * Beta(*self.arguments).peak() - 1


class Uniform(Continuous):
    """The uniform distribution between `low` and `high`."""

    name, argument_names = "uniform", ("low", "high")

    def __init__(self, *arguments: Numbers) -> None:
        super().__init__(*arguments)
        self.low, self.high = self.arguments

    def rules(self) -> list[Constraint]:
        return [Constraint(self.low < self.high, "`low` must be below `high`")]

    def _log_density(self, x: Numbers) -> Numbers:
        return -np.log(self.high - self.low)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        return (self.high - x if upper else x - self.low) / (self.high - self.low)

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        distance = q * (self.high - self.low)
        return self.high - distance if upper else self.low + distance

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    def peak(self) -> Numbers:
        return np.full(self.shape, np.nan)


class Normal(Continuous):
    """The normal distribution, by its mean and its standard deviation."""

    name, argument_names = "normal", ("mean", "sd")

    def rules(self) -> list[Constraint]:
        return self.positive("sd")

    def _log_density(self, x: Numbers) -> Numbers:
        return log_normal(x, *self.arguments)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        mean, sd = self.arguments
        return normal_tail((x - mean) / sd, upper)

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        mean, sd = self.arguments
        return special.log_ndtr((mean - x if upper else x - mean) / sd)

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        mean, sd = self.arguments
        return mean + sd * normal_quantile(q, upper)

    def at_score(self, z: Numbers) -> Numbers:
        return self.arguments[0] + self.arguments[1] * z

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return self.arguments[0], self.arguments[1]

    def peak(self) -> Numbers:
        return self.arguments[0]


class StudentT(Continuous):
    """Student's t distribution, with a location and a scale."""

    name = "student_t"
    argument_names: ClassVar[tuple[str, ...]] = ("df", "loc", "scale")
    doubtful_inverse = True

    @property
    def _all(self) -> tuple[Numbers, ...]:
        return self.arguments

    def rules(self) -> list[Constraint]:
        return self.positive("df", "scale")

    def _log_density(self, x: Numbers) -> Numbers:
        df, loc, scale = self._all
        # The log of Γ(h + 1/2) / (Γ(h) √h), in a form with nothing large to cancel.
        h = df / 2
        ratio = stirling_gap(h + 0.5) - stirling_gap(h) + (h - 0.5) * np.log1p(0.5 / h) - 0.5
        z = np.abs(x - loc) / (scale * np.sqrt(df))
        log_kernel = np.where(z < 1e100, np.log1p(z * z), 2 * np.log(z))
        return ratio - HALF_LOG_TAU - np.log(scale) - (h + 0.5) * log_kernel

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        df, loc, scale = self._all
        z = (loc - x if upper else x - loc) / scale
        tail = special.stdtr(df, z)
        # scipy squares z, which overflows; out there the tail is a pure power.
        if np.any(far := (np.abs(z) > 1e100) & np.isfinite(z)):
            power = np.exp(self._log_density(x) + np.log(np.abs(x - loc) / df))
            tail = np.where(far, np.where(z < 0, power, 1 - power), tail)
        return tail

    def log_far_tail(self, x: Array, upper: bool) -> Numbers:
        df, loc, scale = self._all
        z = np.abs(x - loc) / scale
        share = df / (df + z * z)
        by_beta = Beta(df / 2, 0.5).log_tail(share, False) - math.log(2)
        if np.any(nearly_normal := share > 0.99):
            by_beta = np.where(nearly_normal, super().log_far_tail(x, upper), by_beta)
        return np.where(z < 1e100, by_beta, self._log_density(x) + np.log(np.abs(x - loc) / df))

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        df, loc, scale = self._all
        return loc + (-scale if upper else scale) * special.stdtrit(df, q)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        df, loc, scale = self._all
        sd = np.where(df > 2, scale * np.sqrt(np.divide(df, df - 2)), np.inf)
        return np.where(df > 1, loc, np.nan), np.where(df > 1, sd, np.nan)

    def peak(self) -> Numbers:
        return self._all[1]

    def shortest(self, level: float, eti: tuple[Numbers, Numbers]) -> tuple[Array, Array]:
        return np.atleast_1d(eti[0]), np.atleast_1d(eti[1])


class Cauchy(StudentT):
    """The Cauchy distribution, which is Student's t with one degree of freedom."""

    name, argument_names = "cauchy", ("loc", "scale")
    doubtful_inverse = False

    @property
    def _all(self) -> tuple[Numbers, ...]:
        return (np.float64(1), *self.arguments)

    def rules(self) -> list[Constraint]:
        return self.positive("scale")

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        loc, scale = self.arguments
        return np.arctan2(scale, x - loc if upper else loc - x) / np.pi

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        loc, scale = self.arguments
        z = np.where(np.abs(q - 0.5) < 0.25, np.tan(np.pi * (q - 0.5)), -1 / np.tan(np.pi * q))
        return loc + (-scale if upper else scale) * np.where(q < 1, z, np.inf)
