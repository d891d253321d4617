"""The posterior of one parameter under any prior, on panels that find their own range."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.distributions import Distribution, Tabulated
from runner.distributions.updating import Updated, update_each_part
from runner.numerics.panels import tabulate

# A table of a smooth density holds 12 digits, so one this poor has met rounding noise.
_WORST_ERROR = 1e-5


def integrate_line(
    prior: Distribution, log_likelihood: Callable[[Array], Numbers], hints: Sequence[float]
) -> tuple[Distribution, Estimate]:
    """Return one parameter's posterior and the log evidence, by adaptive quadrature."""

    def integrated(part: Distribution) -> Updated:
        def log_joint(x: Array) -> Array:
            return np.asarray(part.log_density(x) + log_likelihood(x))

        low, high = float(part.low), float(part.high)
        panels = tabulate(log_joint, low, high, np.append(part.landmarks()[::6], hints))
        if panels is None:
            return part, Estimate(-math.inf)
        if math.isinf(panels.log_total):
            raise refusal(
                "The posterior is improper: prior times likelihood has no finite integral.",
                "Replace `flat` or `jeffreys` with a proper prior, or add more data.",
            )
        if not panels.relative_error < _WORST_ERROR:
            raise refusal(
                "`quadrature` can't resolve this posterior: it is too narrow or too irregular for "
                "floating-point precision.",
                "Use a conjugate prior, or rescale the parameter.",
            )
        evidence = Estimate(panels.log_total, panels.relative_error)
        return Tabulated(log_joint, low, high, panels), evidence

    updated = update_each_part(prior, log_likelihood, integrated)
    assert updated is not None
    return updated
