"""Quick, stable log likelihoods for the usual families, where their general forms are slow.

Each gives NaN or minus infinity where an argument is invalid or the observation impossible.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from runner.core.arrays import Numbers, Values
from runner.distributions.saddle import log_normal, stirling_gap
from runner.language import Call, Expr, evaluate

# Past this, plain formulas lose digits to cancellation, and the general forms take over.
_LARGEST_COUNT = 1e7
# Beyond these log odds an outcome is certain to every digit, and single precision would overflow.
_SURE = 80


def quick_log(family: str, arguments: Sequence[Expr], y: Numbers, values: Values) -> Numbers | None:
    """Return a family's log likelihood of `y` by its quick formula, or None if none serves."""

    def number(tree: Expr) -> Numbers:
        # Single precision is kept, since a caller that gives it has asked for its speed.
        x = np.asarray(evaluate(tree, values))
        return x if x.dtype == np.float32 else x.astype(float, copy=False)

    last = arguments[-1]
    link = last.function if isinstance(last, Call) else ""
    if family in ("bernoulli", "binomial"):
        n = number(arguments[0]) if family == "binomial" else 1.0
        if np.max(n) > _LARGEST_COUNT:
            return None
        if isinstance(last, Call) and link in _LINKS:
            logs = _LINKS[link](y, n - y, number(last.arguments[0]))
        else:
            logs = _binomial(y, n - y, number(last))
        return logs + constant if np.any(constant := _log_choose(n, y)) else logs
    if family not in _KERNELS or (family in _COUNTS and np.max(y) > _LARGEST_COUNT):
        return None
    if isinstance(last, Call) and (family, link) == ("poisson", "exp"):
        eta = _finite(number(last.arguments[0]), 0.65)
        return y * eta - np.exp(eta) - _log_factorial(y)
    return _KERNELS[family](y, *map(number, arguments))


def _finite(eta: Numbers, power: float) -> Numbers:
    """Clip at this power of the largest number, so that what is computed from `eta` stays finite.

    A nearer limit would flatten the likelihood where its tails are tested for finite moments.
    """
    limit = float(np.finfo(eta.dtype).max) ** power
    return eta.clip(-limit, limit)


def _only(holds: Numbers, logs: Numbers) -> Numbers:
    return logs if np.all(holds) else np.where(holds, logs, -np.inf)


def _log_factorial(k: Numbers) -> Numbers:
    """Infinite unless k is a count."""
    # A count that is summed over recurs at every point, and a table is many times as quick.
    if np.ndim(k) > 1 and 0 <= np.max(k) < np.size(k):
        logs = special.gammaln(np.arange(np.max(k) + 1) + 1).take(k.astype(int), mode="clip")
    else:
        logs = special.gammaln(k + 1)
    return -_only((k >= 0) & (k == np.floor(k)), -logs)


def _log_choose(n: Numbers, k: Numbers) -> Numbers:
    if np.ndim(n) == 0 and n == 1:
        return _only((k == 0) | (k == 1), 0.0)
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


def _times_log(count: Numbers, x: Numbers) -> Numbers:
    """0 where both are 0; NaN where x is negative."""
    logs = np.log(x)
    return count * logs if np.min(x) > 0 else count * np.where((count == 0) & (x == 0), 0, logs)


def _binomial(hits: Numbers, misses: Numbers, p: Numbers) -> Numbers:
    return _times_log(hits, p) + _times_log(misses, 1 - p)


def _logistic(hits: Numbers, misses: Numbers, eta: Numbers) -> Numbers:
    if np.all(hits + misses == 1):
        # The commonest case, in half as many passes. `log1p` takes twice as long as `log`, and its
        # further digits matter only when multiplied by many trials.
        against = (misses - hits) * eta
        return _SURE - np.maximum(against, _SURE) - np.log(1 + np.exp(against.clip(-_SURE, _SURE)))
    eta = _finite(eta, 0.65)
    size, trials = np.abs(eta), hits + misses
    logs = np.log1p(np.exp(-np.minimum(size, _SURE)))
    return (hits - misses) / 2 * eta - trials / 2 * size - trials * logs


def _probit(hits: Numbers, misses: Numbers, eta: Numbers) -> Numbers:
    eta = _finite(eta, 0.325)
    if not np.any(hits * misses):
        return (hits + misses) * special.log_ndtr(np.sign(hits - misses) * eta)
    return hits * special.log_ndtr(eta) + misses * special.log_ndtr(-eta)


def _poisson(k: Numbers, rate: Numbers) -> Numbers:
    return _times_log(k, rate) - rate - _log_factorial(k)


def _log_rising(a: Numbers, k: Numbers) -> Numbers:
    """The log of a (a + 1) ... (a + k - 1) / a^k, which keeps its digits for a huge `a`."""
    logs = special.gammaln(a + k) - special.gammaln(a) - k * np.log(a)
    if np.any(huge := a > 1e5):
        logs = np.where(huge, (a + k - 0.5) * np.log1p(k / a) - k - k / (12 * a * (a + k)), logs)
    return logs


def _negative_binomial(k: Numbers, mean: Numbers, shape: Numbers) -> Numbers:
    logs = _times_log(k, mean) - (shape + k) * np.log1p(mean / shape)
    return logs + _log_rising(shape, k) - _log_factorial(k)


def _beta_binomial(k: Numbers, n: Numbers, a: Numbers, b: Numbers) -> Numbers:
    logs = k * np.log(a / (a + b)) + (n - k) * np.log(b / (a + b)) + _log_choose(n, k)
    return logs + _log_rising(a, k) + _log_rising(b, n - k) - _log_rising(a + b, n)


def _lognormal(y: Numbers, mu: Numbers, sigma: Numbers) -> Numbers:
    logs = np.log(np.where(y > 0, y, 1))
    return log_normal(logs, mu, sigma) - np.where(y > 0, logs, np.inf)


def _cauchy(y: Numbers, loc: Numbers, scale: Numbers) -> Numbers:
    return -np.log1p(np.square((y - loc) / scale)) - np.log(np.pi * scale)


def _exponential(y: Numbers, rate: Numbers) -> Numbers:
    return _only(y >= 0, np.log(rate) - rate * y)


def _gamma(y: Numbers, shape: Numbers, rate: Numbers) -> Numbers | None:
    if np.min(y) <= 0:
        return None
    ratio = rate * y / shape
    return shape * (np.log(ratio) + 1 - ratio) + (np.log(shape) - stirling_gap(shape)) - np.log(y)


def _weibull(y: Numbers, shape: Numbers, scale: Numbers) -> Numbers | None:
    if np.min(y) <= 0:
        return None
    log_hazard = shape * (np.log(y) - np.log(scale))
    return log_hazard - np.exp(log_hazard) + np.log(shape) - np.log(y)


_LINKS: dict[str, Callable[..., Numbers]] = {"logistic": _logistic, "phi": _probit}
_COUNTS: dict[str, Callable[..., Numbers]] = {
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
    "beta_binomial": _beta_binomial,
}
_KERNELS: dict[str, Callable[..., Numbers]] = _COUNTS | {
    "normal": log_normal,
    "lognormal": _lognormal,
    "cauchy": _cauchy,
    "exponential": _exponential,
    "gamma": _gamma,
    "weibull": _weibull,
}
