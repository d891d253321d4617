"""The continuous families on the positive half line, in Stan's parameterisation."""

import math
from typing import ClassVar

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.distributions.continuous import Normal
from runner.distributions.family import Constraint, Continuous
from runner.distributions.saddle import HALF_LOG_TAU, log_poisson, stirling_gap
from runner.numerics.parallel import threaded


class Positive(Continuous):
    """A family on the positive numbers, whose arguments must be positive too."""

    low = 0.0

    def rules(self) -> list[Constraint]:
        return self.positive(*self.argument_names)


class Gamma(Positive):
    """The gamma distribution, by its shape and its rate."""

    name, argument_names = "gamma", ("shape", "rate")
    doubtful_inverse = True

    def _log_density(self, x: Numbers) -> Numbers:
        shape, rate = self.arguments
        logs = log_poisson(shape, rate * x) + np.log(shape) - np.log(x)
        return np.where(x == 0, special.xlogy(shape - 1, 0) + np.log(rate), logs)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        shape, rate = self.arguments
        tail = threaded(special.gammaincc if upper else special.gammainc, shape, rate * x)
        # For large shapes, scipy is wrong from about 4.5 sd below the mean.
        astray = np.asarray((shape > 1e4) & (rate * x < shape - 4 * np.sqrt(shape)) & (x > 0))
        if astray.any():
            lower = np.exp(self.select(astray).log_far_tail(self.spread(x)[astray], False))
            tail[astray] = 1 - lower if upper else lower
        return tail

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        shape, rate = self.arguments
        return threaded(special.gammainccinv if upper else special.gammaincinv, shape, q) / rate

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        shape, rate = self.arguments
        return shape / rate, np.sqrt(shape) / rate

    def peak(self) -> Numbers:
        shape, rate = self.arguments
        return np.maximum(shape - 1, 0) / rate

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        return np.maximum(rng.gamma(self.arguments[0], 1 / self.arguments[1], size), 1e-305)


class InverseGamma(Positive):
    """The reciprocal of a gamma variable whose rate is `scale`."""

    name, argument_names = "inverse_gamma", ("shape", "scale")
    # X to the minus this power has a gamma distribution.
    power = 1

    @property
    def _gamma(self) -> Gamma:
        return Gamma(*self.arguments)

    def _log_density(self, x: Numbers) -> Numbers:
        shape, scale = self.arguments
        logs = log_poisson(shape, scale / x**self.power) + np.log(self.power * shape) - np.log(x)
        return np.where(x > 0, logs, -np.inf)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._gamma.tail(1 / x**self.power, not upper)

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        return self._gamma.quantile(q, not upper) ** (-1 / self.power)

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        return np.asarray(self._gamma.draw(rng, size) ** (-1 / self.power))

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        shape, scale = self.arguments
        mean = np.where(shape > 1, scale / (shape - 1), np.inf)
        return mean, np.where(shape > 2, mean / np.sqrt(shape - 2), np.inf)

    def peak(self) -> Numbers:
        shape, scale = self.arguments
        return (scale / (shape + 1 / self.power)) ** (1 / self.power)


class RootInverseGamma(InverseGamma):
    """A standard deviation whose variance is inverse gamma."""

    power = 2

    @property
    def text(self) -> str:
        return f"sqrt({super().text})"

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        shape, scale = self.arguments
        h = shape - 1
        # The log of Γ(h + 1/2) / (Γ(h) √h), which is about -1 / 8h and fixes the sd.
        ratio = stirling_gap(h + 0.5) - stirling_gap(h) + (h - 0.5) * np.log1p(0.5 / h) - 0.5
        ratio = np.where(h > 100, -1 / (8 * h) + 1 / (192 * h**3) - 1 / (640 * h**5), ratio)
        mean = np.where(shape > 0.5, np.sqrt(scale) / special.poch(shape - 0.5, 0.5), np.inf)
        root_mean_square = np.sqrt(scale / h)
        return (
            np.where(h > 100, root_mean_square * np.exp(ratio), mean),
            np.where(h > 0, root_mean_square * np.sqrt(-np.expm1(2 * ratio)), np.inf),
        )


class Weibull(Positive):
    """The Weibull distribution, whose upper tail is exp(-(x / scale) ** shape)."""

    name = "weibull"
    argument_names: ClassVar[tuple[str, ...]] = ("shape", "scale")

    @property
    def _all(self) -> tuple[Numbers, ...]:
        return self.arguments

    def _log_density(self, x: Numbers) -> Numbers:
        shape, scale = self._all
        return np.log(shape / scale) + special.xlogy(shape - 1, x / scale) - (x / scale) ** shape

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        shape, scale = self._all
        hazard = (x / scale) ** shape
        return np.exp(-hazard) if upper else -np.expm1(-hazard)

    def log_far_tail(self, x: Array, upper: bool) -> Array:
        shape, scale = self._all
        return np.asarray(-((x / scale) ** shape) if upper else shape * np.log(x / scale))

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        shape, scale = self._all
        return scale * (-np.log(q) if upper else -np.log1p(-q)) ** (1 / shape)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        shape, scale = self._all
        first, second = special.gammaln(1 + 1 / shape), special.gammaln(1 + 2 / shape)
        # For a large shape the two cancel, and their series does not.
        series = sum(special.zeta(k) * (2**k - 2) / k * (-1 / shape) ** k for k in range(2, 8))
        gap = np.where(shape > 300, series, second - 2 * first)
        return scale * np.exp(first), scale * np.exp(first) * np.sqrt(np.expm1(gap))

    def peak(self) -> Numbers:
        shape, scale = self._all
        return scale * np.maximum(1 - 1 / shape, 0) ** (1 / shape)


class Exponential(Weibull):
    """The exponential distribution, by its rate."""

    name, argument_names = "exponential", ("rate",)

    @property
    def _all(self) -> tuple[Numbers, ...]:
        return np.float64(1), 1 / self.arguments[0]


class LogNormal(Positive):
    """A variable whose log is normal, with mean `mu` and standard deviation `sigma`."""

    name, argument_names = "lognormal", ("mu", "sigma")

    def rules(self) -> list[Constraint]:
        return self.positive("sigma")

    def _log_density(self, x: Numbers) -> Numbers:
        log_x = np.log(x)
        return np.where(x > 0, Normal(*self.arguments).log_density(log_x) - log_x, -np.inf)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        return Normal(*self.arguments).tail(np.log(x), upper)

    def log_far_tail(self, x: Array, upper: bool) -> Array:
        return np.asarray(Normal(*self.arguments).log_tail(np.log(x), upper))

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        return np.exp(Normal(*self.arguments).quantile(q, upper))

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        mu, sigma = self.arguments
        mean = np.exp(mu + sigma**2 / 2)
        return mean, mean * np.sqrt(np.expm1(sigma**2))

    def peak(self) -> Numbers:
        mu, sigma = self.arguments
        return np.exp(mu - sigma**2)


class HalfNormal(Positive):
    """The absolute value of a normal variable with mean 0."""

    name, argument_names = "halfnormal", ("sd",)

    def _log_density(self, x: Numbers) -> Numbers:
        (sd,) = self.arguments
        return -0.5 * (x / sd) ** 2 - (np.log(sd / 2) + HALF_LOG_TAU)

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        return (special.erfc if upper else special.erf)(x / (self.arguments[0] * math.sqrt(2)))

    def log_far_tail(self, x: Array, upper: bool) -> Array:
        z = x / self.arguments[0]
        return np.asarray(
            math.log(2) + (special.log_ndtr(-z) if upper else np.log(z) - HALF_LOG_TAU)
        )

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        return (special.erfcinv if upper else special.erfinv)(q) * self.arguments[0] * math.sqrt(2)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        (sd,) = self.arguments
        return sd * math.sqrt(2 / math.pi), sd * math.sqrt(1 - 2 / math.pi)

    def peak(self) -> Numbers:
        return np.zeros(self.shape)


class HalfCauchy(Positive):
    """The absolute value of a Cauchy variable centred on 0."""

    name, argument_names = "halfcauchy", ("scale",)

    def _log_density(self, x: Numbers) -> Numbers:
        (scale,) = self.arguments
        return np.log(2 * scale / np.pi) - 2 * np.log(np.hypot(x, scale))

    def _tail(self, x: Numbers, upper: bool) -> Numbers:
        (scale,) = self.arguments
        return (np.arctan2(scale, x) if upper else np.arctan2(x, scale)) * 2 / np.pi

    def log_far_tail(self, x: Array, upper: bool) -> Array:
        ratio = np.log(x) - np.log(self.arguments[0])
        return np.asarray(math.log(2 / math.pi) + (-ratio if upper else ratio))

    def _quantile(self, q: Numbers, upper: bool) -> Numbers:
        ratio = np.where(q < 1, np.tan(q * np.pi / 2), np.inf)
        return self.arguments[0] * (1 / ratio if upper else ratio)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return np.full(self.shape, np.inf), np.full(self.shape, np.inf)

    def peak(self) -> Numbers:
        return np.zeros(self.shape)
