"""Each distribution once: log density, both tails, quantiles, moments and draws."""

from runner.distributions.atoms import Atoms, log_sum
from runner.distributions.base import Distribution
from runner.distributions.combined import Improper, Mixture, mix
from runner.distributions.reading import FAMILIES, Known, read_distribution
from runner.distributions.tabulated import Tabulated
from runner.distributions.truncated import Truncated, truncate

__all__ = [
    "FAMILIES",
    "Atoms",
    "Distribution",
    "Improper",
    "Known",
    "Mixture",
    "Tabulated",
    "Truncated",
    "log_sum",
    "mix",
    "read_distribution",
    "truncate",
]
