"""Priors stated as beliefs: a mean with a weight or an sd, or a range with its probability."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.core.errors import refusal
from runner.distributions.continuous import Beta, Normal
from runner.distributions.family import Family
from runner.distributions.positive import Gamma, LogNormal
from runner.numerics.roots import solve

# The other sets of argument names that each family takes.
BELIEFS = {
    "beta": ("mean, n", "mean, sd", "low, high", "low, high, mass"),
    **dict.fromkeys(("gamma", "normal", "lognormal"), ("low, high", "low, high, mass")),
}
_RANGES = {"beta": (0, 1), "gamma": (0, math.inf), "lognormal": (0, math.inf)}


def from_belief(name: str, given: Mapping[str, float]) -> Family:
    """Return the member of a family that has the stated mean and spread, or central range."""
    if "mean" in given:
        return _beta_from_mean(given)
    low, high, mass = given["low"], given["high"], given.get("mass", 0.95)
    least, most = _RANGES.get(name, (-math.inf, math.inf))
    if not least < low < high < most:
        raise refusal(
            f"`{name}` can't have low={low:g} and high={high:g}.",
            f"Put `low` below `high`, with both strictly between {least:g} and {most:g}.",
        )
    if not 1e-9 < mass < 1:
        raise refusal(f"`mass` must be between 0 and 1, not {mass:g}.", "Write 0.9 or 90%, say.")
    outside = (1 - mass) / 2
    z = -float(special.ndtri(outside))
    if name == "normal":
        return Normal((low + high) / 2, (high - low) / (2 * z))
    if name == "lognormal":
        return LogNormal(math.log(low * high) / 2, math.log(high / low) / (2 * z))
    fitted = _gamma(low, high, outside) if name == "gamma" else _beta(low, high, outside)
    if not np.allclose([fitted.cdf(low), fitted.sf(high)], outside, rtol=1e-6, atol=0):
        raise refusal(
            f"No `{name}` puts {mass:g} of its mass between {low:g} and {high:g}.",
            "Give a less extreme range, or the distribution's own arguments.",
        )
    return fitted


def _beta_from_mean(given: Mapping[str, float]) -> Beta:
    mean = given["mean"]
    if not 0 < mean < 1:
        raise refusal(
            f"A beta's `mean` must be between 0 and 1, not {mean:g}.", "Write 0.2 or 20%."
        )
    widest = math.sqrt(mean * (1 - mean))
    if "sd" in given and not 1e-100 < given["sd"] < widest:
        raise refusal(
            f"No beta with mean {mean:g} has an `sd` of {given['sd']:g}.",
            f"Give a positive `sd` below {widest:.4g}.",
        )
    weight = given["n"] if "n" in given else mean * (1 - mean) / given["sd"] ** 2 - 1
    if weight <= 0:
        raise refusal(
            "A beta's `n` must be positive.", "Give the prior's effective sample size, in trials."
        )
    # Rounding drops binary noise, so that beta(mean=0.2, n=25) is exactly beta(5, 20).
    return Beta(*(float(f"{share * weight:.14g}") for share in (mean, 1 - mean)))


def _log_root(f: Callable[[float], float], low: float, high: float) -> float:
    def at(logs: Array, _: Array) -> Array:
        return np.array([f(math.exp(logs[0]))])

    return math.exp(solve(at, math.log(low), math.log(high), width=1e-14)[0])


def _gamma(low: float, high: float, outside: float) -> Gamma:
    def excess_width(shape: float) -> float:
        ends = np.log(np.maximum(Gamma(shape, 1).eti(1 - 2 * outside), 1e-307))
        return float(np.log((ends[1] - ends[0]) / math.log(high / low)))

    shape = _log_root(excess_width, 2e-3, 1e18)
    return Gamma(shape, Gamma(shape, 1).quantile(outside, upper=True) / high)


def _beta(low: float, high: float, outside: float) -> Beta:
    def b_for(a: float) -> float:
        return float(special.btdtrib(a, outside, low))

    def excess_tail(a: float) -> float:
        return float(special.ndtri(special.betaincc(a, b_for(a), high)) - special.ndtri(outside))

    # The logit of a beta is roughly normal, which gives a bracket.
    spread = (special.logit(high) - special.logit(low)) / (-2 * special.ndtri(outside))
    guess = (1 + math.exp((special.logit(low) + special.logit(high)) / 2)) / spread**2
    a = _log_root(excess_tail, guess / 100, max(guess, 1) * 100)
    return Beta(a, b_for(a))
