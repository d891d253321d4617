"""Fitting a model whose posterior may have any shape, as one that a user wrote may."""

from contextlib import suppress

import numpy as np

from runner.core.posterior import Fit
from runner.core.targets import Differentiable
from runner.inference.request import Request
from runner.inference.sampling import fit_from, hmc, weighted
from runner.inference.sampling.diagnostics import Sampled
from runner.inference.sampling.peaks import Searchable, only_peak
from runner.inference.space import Unresolved

# With so few coordinates, the heavy tails of a proposal reach every part of one peak.
_MAX_WEIGHTED = 16


def fit(model: Differentiable, request: Request, proper: bool) -> Fit:
    """Sample by HMC, once a search has found that one peak holds the posterior.

    Raises `Unresolved` if there are several, or if the draws can't be vouched for.
    """

    def sample() -> Sampled:
        rng, target = request.rng(), model.target()
        assert isinstance(target, Searchable)
        smoothed, mode, root = only_peak(target, rng)
        if request.method != "hmc" and mode.size <= _MAX_WEIGHTED:
            with suppress(Unresolved, np.linalg.LinAlgError):
                return weighted.sample_whole(smoothed.whole, mode, root, request.draws, rng)
        return hmc.sample(smoothed.whole, mode, root, request.draws, proper, rng)

    return fit_from(sample, model, proper)
