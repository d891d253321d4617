"""Kish's (1965) effective sample size: how many equal draws some weighted ones are worth."""

import math

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.distributions.atoms import log_sum


def kish_size(weights: Numbers) -> float:
    """Return the effective sample size of draws with these weights."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def kish_size_of_logs(logs: Array) -> float:
    """Return the effective sample size of draws with these log weights, or 0 if none has weight."""
    return math.exp(2 * log_sum(logs) - log_sum(2 * logs)) if logs.max() > -np.inf else 0.0
