"""The families of continuous responses: measurements, shares and times to an event."""

from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Numbers
from runner.distributions.saddle import HALF_LOG_TAU
from runner.kinds.regression.families.base import ALL, LARGEST_SHAPE, ResponseFamily, Rows, Scores


class NormalResponse(ResponseFamily):
    """Normal errors of one sd, or of each row's known standard error."""

    name = "normal"

    @cached_property
    def auxiliary(self) -> tuple[str, ...]:  # type: ignore[override]
        """The name of the sd, which known standard errors leave out."""
        return ("sigma",) if self.se is None else ()

    @cached_property
    def linear_response(self) -> Numbers:
        """The response on the scale on which it is normal."""
        return self.y

    @cached_property
    def constant(self) -> Numbers:
        return np.full(self.y.size, -HALF_LOG_TAU)

    def _sd(self, aux: Numbers, rows: Rows) -> Numbers:
        return aux[0] if self.se is None else self.se[rows, None]

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        sd = self._sd(aux, rows)
        z = (self.linear_response[rows, None] - eta) / sd
        logs = -0.5 * z * z - np.log(sd)
        if self.event is not None:
            censored = self.event[rows] == 0
            logs[censored] = special.log_ndtr(-z[censored]) + HALF_LOG_TAU
        return logs

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        sd = self._sd(aux, rows)
        z = (self.linear_response[rows, None] - eta) / sd
        slope, observed = z, len(z)
        if self.event is not None:
            slope, censored = z.copy(), self.event[rows] == 0
            # The normal's hazard.
            slope[censored] = np.sqrt(2 / np.pi) / special.erfcx(z[censored] / np.sqrt(2))
            observed -= int(censored.sum())
        by_sd = [((slope * z).sum(axis=0) - observed) / sd] if self.se is None else []
        return slope / sd, by_sd

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return eta

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return eta + self._sd(aux, rows) * rng.standard_normal(eta.shape)

    def rough_eta(self) -> Numbers:
        return self.linear_response


class LognormalResponse(NormalResponse):
    """A positive response whose log has normal errors."""

    name = "lognormal"

    @cached_property
    def linear_response(self) -> Numbers:
        return np.log(self.y)

    @cached_property
    def constant(self) -> Numbers:
        return -HALF_LOG_TAU - self.linear_response * (1 if self.event is None else self.event)

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return np.exp(eta + aux[0] ** 2 / 2)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return np.exp(super().simulate(eta, aux, rng, rows))


class StudentTResponse(ResponseFamily):
    """Errors with heavy tails."""

    name, auxiliary, cost = "student_t", ("sigma", "nu"), 4

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        sigma, nu = aux[0], np.minimum(aux[1], LARGEST_SHAPE)
        z = (self.y[rows, None] - eta) / sigma
        height = -special.betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu))
        return height - (nu + 1) / 2 * np.log1p(z * z / nu)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        sigma, nu = aux[0], np.minimum(aux[1], LARGEST_SHAPE)
        z = (self.y[rows, None] - eta) / sigma
        slope = (nu + 1) * z / (nu + z * z)
        excess = (slope * z).sum(axis=0) - len(z)
        by_nu = len(z) * (special.psi((nu + 1) / 2) - special.psi(nu / 2)) + excess / nu
        by_nu = (by_nu - np.log1p(z * z / nu).sum(axis=0)) / 2 * (nu < LARGEST_SHAPE)
        return slope / sigma, [excess / sigma, by_nu]

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return eta

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return eta + aux[0] * rng.standard_t(aux[1], eta.shape)

    def rough_eta(self) -> Numbers:
        return self.y


class GammaResponse(ResponseFamily):
    """A positive response with the mean exp(eta) and a constant coefficient of variation."""

    name, auxiliary, cost = "gamma", ("shape",), 3

    @cached_property
    def constant(self) -> Numbers:
        return -np.log(self.y)

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        shape, log_ratio = aux[0], -self.constant[rows, None] - eta
        height = shape * np.log(shape) - special.gammaln(shape)
        return shape * (log_ratio - np.exp(log_ratio)) + height

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        shape, log_ratio = aux[0], -self.constant[rows, None] - eta
        excess = np.exp(log_ratio) - 1
        by_shape = len(eta) * (np.log(shape) - special.psi(shape))
        return shape * excess, [by_shape + (log_ratio - excess).sum(axis=0)]

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return np.exp(eta)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return rng.standard_gamma(aux[0], eta.shape) * np.exp(eta) / aux[0]

    def rough_eta(self) -> Numbers:
        return np.log(self.y)

    def rough_auxiliary(self, spread: float) -> list[float]:
        return [1 / spread**2 + 1 / spread]


class BetaResponse(ResponseFamily):
    """A share with the mean logistic(eta) and the precision `shape`."""

    name, auxiliary, cost = "beta", ("shape",), 20

    @cached_property
    def _logs(self) -> Numbers:
        return np.array([np.log(self.y), np.log1p(-self.y)])

    @cached_property
    def constant(self) -> Numbers:
        return -self._logs.sum(axis=0)

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        a, b = special.expit(eta) * aux[0], special.expit(-eta) * aux[0]
        logs = a * self._logs[0, rows, None] + b * self._logs[1, rows, None]
        return logs - special.gammaln(a) - special.gammaln(b) + special.gammaln(aux[0])

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        shape, mean, rest = aux[0], special.expit(eta), special.expit(-eta)
        by_a = self._logs[0, rows, None] - special.psi(mean * shape)
        by_b = self._logs[1, rows, None] - special.psi(rest * shape)
        by_shape = (mean * by_a + rest * by_b).sum(axis=0) + len(eta) * special.psi(shape)
        return shape * mean * rest * (by_a - by_b), [by_shape]

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return special.expit(eta)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        shapes = np.maximum(special.expit([eta, -eta]) * aux[0], np.finfo(float).tiny)
        return rng.beta(*shapes)

    def rough_eta(self) -> Numbers:
        return special.logit(self.y)

    def rough_auxiliary(self, spread: float) -> list[float]:
        return [1 + 4 / spread**2]


class WeibullResponse(ResponseFamily):
    """A time to an event, with the scale exp(eta): an accelerated failure time model."""

    name, auxiliary, cost = "weibull", ("shape",), 3

    @cached_property
    def _observed(self) -> Numbers:
        return np.ones(self.y.size) if self.event is None else self.event

    @cached_property
    def _logs(self) -> Numbers:
        return np.log(self.y)

    @cached_property
    def constant(self) -> Numbers:
        return -self._logs * self._observed

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        log_hazard = aux[0] * (self._logs[rows, None] - eta)
        return self._observed[rows, None] * (np.log(aux[0]) + log_hazard) - np.exp(log_hazard)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        shape, observed = aux[0], self._observed[rows, None]
        log_hazard = shape * (self._logs[rows, None] - eta)
        excess = np.exp(log_hazard) - observed
        return shape * excess, [(observed.sum() - (excess * log_hazard).sum(axis=0)) / shape]

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return np.exp(eta + special.gammaln(1 + 1 / aux[0]))

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return np.exp(eta) * rng.weibull(aux[0], eta.shape)

    def rough_eta(self) -> Numbers:
        return self._logs

    def rough_auxiliary(self, spread: float) -> list[float]:
        return [1 / spread]
