"""Weaker and stronger versions of a prior."""

import math

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.distributions.atoms import Atoms
from runner.distributions.base import Distribution
from runner.distributions.combined import mix
from runner.distributions.continuous import Beta, Normal, StretchedBeta, StudentT, Uniform
from runner.distributions.positive import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
)
from runner.distributions.tabulated import Tabulated
from runner.distributions.truncated import Truncated, truncate
from runner.numerics.transform import Transform

# A sensitivity check halves and doubles the information in the prior.
POWERS = {"weaker": 0.5, "stronger": 2.0}


def rounded(x: Numbers, digits: int = 3) -> float:
    """Round to significant digits, so that the prior that is named is the one that is used."""
    return float(f"{float(x):.{digits}g}")


def is_uniform(prior: Distribution) -> bool:
    """Tell whether a prior is uniform over the whole of [0, 1]."""
    return prior.text in ("beta(1, 1)", "uniform(0, 1)")


def powered(prior: Distribution, power: float) -> Distribution:
    """The prior counted `power` times over. It is returned as it is if that changes nothing.

    The density is raised to the power on the logit or log scale, where it stays proper. A
    heavy-tailed prior would not, so its scale changes as a normal's would. A mixture keeps its
    weights.
    """
    if len(parts := prior.parts()) > 1:
        scaled = [(weight, powered(part, power)) for weight, part in parts]
        return prior if scaled == parts else mix(scaled)
    if isinstance(prior, Beta | StretchedBeta | Gamma | InverseGamma):
        return type(prior)(*(power * each for each in prior.arguments))
    if isinstance(prior, Exponential):
        return Gamma(power, power * prior.arguments[0])
    if isinstance(prior, Normal | LogNormal | StudentT | HalfNormal | HalfCauchy):
        *others, scale = prior.arguments
        return type(prior)(*others, rounded(scale / math.sqrt(power)))
    low, high = float(prior.low), float(prior.high)
    if isinstance(prior, Truncated):
        return truncate(powered(prior.whole, power), low, high)
    if not prior.proper:
        return prior
    if prior.has_atoms:
        values = prior.atoms()[0]
        logs = prior.log_mass(values)
        return prior if np.ptp(logs) < 1e-12 else Atoms(values, power * logs)
    if isinstance(prior, Uniform) and (low, high) == (0, 1):
        return Beta(power, power)
    if isinstance(prior, Uniform):
        spread = rounded((high - low) / math.sqrt(8 * (power - 1))) if power > 1 else 0
        return truncate(Normal((low + high) / 2, spread), low, high) if spread else prior
    transform = Transform(low, high)

    @np.errstate(all="ignore")
    def log_density(x: Array) -> Array:
        logs = power * prior.log_density(x) + (power - 1) * np.log(transform.slope(x))
        return np.asarray(np.where(np.isnan(logs), -np.inf, logs))

    return Tabulated.of(log_density, low, high, prior.landmarks()[::6])


def prior_text(prior: Distribution, power: float) -> str:
    """Describe a prior that was raised to `power`, by its closed form if it has one."""
    return prior.text or f"the stated prior to the power {power:g}"
