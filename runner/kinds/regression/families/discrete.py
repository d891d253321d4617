"""The families of discrete responses: successes, counts and ordered levels."""

from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Numbers
from runner.kinds.regression.families.base import ALL, LARGEST_SHAPE, ResponseFamily, Rows, Scores

# A cut point at this distance is as good as infinite, and keeps arithmetic finite.
_FAR_CUT = 1e4
# A product of this many numbers from 1 to 2 is far from overflowing single precision.
_FACTORS = 32


def _logistic(x: Numbers) -> Numbers:
    """Return 1 / (1 + exp(-x)), about five times as fast as scipy does."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def _softplus(x: Numbers) -> Numbers:
    """Return log(1 + exp(x)), with no overflow."""
    return np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x)))


class BinomialResponse(ResponseFamily):
    """Successes in each row's trials. They may be fractional, as when a tie is half a win."""

    name, single_precision, cost, separable = "binomial", True, 1, True

    @cached_property
    def _trials(self) -> Numbers:
        return np.ones(self.y.size) if self.trials is None else np.asarray(self.trials, float)

    @cached_property
    def constant(self) -> Numbers:
        if self.trials is None:
            return np.zeros(self.y.size)
        return -np.log1p(self._trials) - special.betaln(self.y + 1, self._trials - self.y + 1)

    def _counts(self, rows: Rows, dtype: Numbers) -> tuple[Numbers, Numbers]:
        """Return each row's trials and failures."""
        trials = self._trials[rows, None]
        failures = (trials - self.y[rows, None]).astype(dtype)
        return 1 if self.trials is None else trials.astype(dtype), failures

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        trials, failures = self._counts(rows, eta.dtype)
        return -failures * eta - trials * _softplus(-eta)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        trials, failures = self._counts(rows, eta.dtype)
        scores = np.exp(eta)
        scores += 1
        np.divide(trials, scores, out=scores)
        scores -= failures
        return scores, []

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return special.expit(eta)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return rng.binomial(self._trials[rows, None].astype(int), special.expit(eta)).astype(float)

    def rough_eta(self) -> Numbers:
        return special.logit((self.y + 0.5) / (self._trials + 1))


class BernoulliResponse(BinomialResponse):
    """A success or a failure in each row."""

    name = "bernoulli"

    def total_log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        """Sum `log_kernel` with one logarithm for many rows, as logarithms are most of its cost."""
        half = np.full(len(eta), 0.5, eta.dtype)
        factors = np.abs(eta)
        total = ((self.y[rows] - 0.5).astype(eta.dtype) @ eta).astype(float) - half @ factors
        np.exp(np.negative(factors, out=factors), out=factors)
        factors += 1
        whole = len(eta) - len(eta) % _FACTORS
        products = factors[:whole].reshape(_FACTORS, -1, eta.shape[1]).prod(axis=0)
        return total - np.log(np.concatenate([products, factors[whole:]])).sum(axis=0, dtype=float)


class PoissonResponse(ResponseFamily):
    """A count with the mean exp(eta)."""

    name, single_precision, cost, separable = "poisson", True, 1, True

    @cached_property
    def constant(self) -> Numbers:
        return -special.gammaln(self.y + 1)

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        return self.y[rows, None].astype(eta.dtype) * eta - np.exp(eta)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        return self.y[rows, None].astype(eta.dtype) - np.exp(eta), []

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return np.exp(eta)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return _poisson(np.exp(eta), rng)

    def rough_eta(self) -> Numbers:
        return np.log(self.y + 0.5)


def _poisson(rate: Numbers, rng: np.random.Generator) -> Numbers:
    """Past the largest rate that numpy takes, a count is its rate to all the digits that matter."""
    largest = 1e18
    return np.where(rate < largest, rng.poisson(np.fmin(rate, largest)), rate)


class NegativeBinomialResponse(PoissonResponse):
    """A count with the mean exp(eta), which varies more than a Poisson does."""

    name, auxiliary, single_precision, cost = "negative_binomial", ("shape",), False, 5

    def _rising(self, function: np.ufunc, shape: Numbers, rows: Rows) -> Numbers:
        """Return function(y + shape) - function(shape), computed once for each distinct count."""
        counts, back = np.unique(self.y[rows], return_inverse=True)
        return (function(counts[:, None] + shape) - function(shape))[back]

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        y, shape = self.y[rows, None], np.minimum(aux[0], LARGEST_SHAPE)
        log_odds = eta - np.log(shape)
        logs = y * log_odds - (y + shape) * np.log1p(np.exp(log_odds))
        return logs + self._rising(special.gammaln, shape, rows)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        shape, mean = np.minimum(aux[0], LARGEST_SHAPE), np.exp(eta)
        excess = (self.y[rows, None] - mean) / (shape + mean)
        by_shape = self._rising(special.psi, shape, rows) - np.log1p(mean / shape) - excess
        return shape * excess, [by_shape.sum(axis=0) * (shape < LARGEST_SHAPE)]

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        return _poisson(rng.standard_gamma(aux[0], eta.shape) * np.exp(eta) / aux[0], rng)


class OrdinalResponse(ResponseFamily):
    """The cumulative logit model. `y` is each row's level, counted from 0."""

    name, single_precision, cost, separable = "ordinal", True, 3, True

    @cached_property
    def auxiliary(self) -> tuple[str, ...]:  # type: ignore[override]
        """A cut point between each two levels. Assign more if the top levels never occur."""
        return ("cut",) * int(self.y.max())

    def _sides(self, eta: Numbers, cuts: Numbers, rows: Rows) -> Numbers:
        """Return each row's level, the cuts below and above it less eta, and each level's width."""
        far = np.full((1, cuts.shape[1]), _FAR_CUT)
        edges, level = np.concatenate([-far, cuts, far]), self.y[rows].astype(int)
        narrow = edges.astype(eta.dtype)
        return level, narrow[level] - eta, narrow[level + 1] - eta, np.diff(edges, axis=0)

    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        level, below, above, widths = self._sides(eta, aux, rows)
        within = np.log(-np.expm1(-widths)).astype(eta.dtype)
        return within[level] - _softplus(below) - _softplus(-above)

    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        level, below, above, widths = self._sides(eta, aux, rows)
        under, over = _logistic(below), _logistic(-above)
        members = (level == np.arange(len(widths))[:, None]).astype(eta.dtype)
        widening = members.sum(axis=1, dtype=float)[:, None] * np.exp(-widths) / -np.expm1(-widths)
        by_cuts = (members @ over + widening)[:-1] - (members @ under + widening)[1:]
        return under - over, list(by_cuts)

    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        return 1 + sum(_logistic(eta - cut) for cut in aux)

    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        latent = eta + rng.logistic(size=eta.shape)
        return sum(1.0 * (latent > cut) for cut in aux)

    def rough_eta(self) -> Numbers:
        return (self.y - self.y.mean()) / (self.y.std() or 1)

    def rough_auxiliary(self, spread: float) -> list[float]:
        counts = np.bincount(self.y.astype(int), minlength=len(self.auxiliary) + 1) + 0.5
        return list(special.logit(np.cumsum(counts)[:-1] / counts.sum()))
