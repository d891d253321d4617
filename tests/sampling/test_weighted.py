"""The importance sampler's proposal, and its draws where an sd may be near zero. Invented data."""

import numpy as np
import pytest
from scipy import special, stats

from runner.distributions.continuous import Normal
from runner.distributions.positive import HalfNormal
from runner.inference.sampling import weighted
from runner.inference.sampling.tukey import Tails, TukeyProposal
from runner.kinds.regression.families import FAMILIES
from runner.kinds.regression.glmm import GLMM, GroupEffects


@pytest.mark.parametrize("size", [1, 3, 6])
def test_a_proposal_states_its_own_density(size):
    rng = np.random.default_rng(size)
    mode, root = rng.normal(size=size), rng.normal(size=(size, size))
    proposal = TukeyProposal.at_mode(mode, root, Tails(0.4, 0.1, 0.2, 1.0))
    target = stats.multivariate_normal(mode, root @ root.T)
    for each in (proposal, proposal.heavier()):
        points, logs = each.points(1024, rng)
        assert np.exp(target.logpdf(points.T) - logs).mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("draws", [None, 30_000])
@pytest.mark.parametrize("true_sd", [0, 0.25, 0.35])
@np.errstate(all="ignore")
def test_an_sd_that_may_be_near_zero_agrees_with_quadrature(true_sd, draws):
    rng, levels, each = np.random.default_rng(5), 60, 6
    codes, ones = np.arange(levels * each) // each, np.ones((levels * each, 1))
    y = rng.normal(rng.normal(0, true_sd, levels)[codes])
    groups = [GroupEffects(codes, levels, ones, [HalfNormal(1)])]
    model = GLMM(FAMILIES["normal"](y, se=ones[:, 0]), ones, [Normal(0, 1e-6)], 0.0, groups)
    found = weighted.sample_collapsed(model.collapsed(), draws, rng).values
    tau, u = found["tau"].ravel(), found["u"].reshape(-1, levels)
    assert (draws or 0) <= tau.size < 60_000

    grid, means = np.linspace(0, 1, 20_001), y.reshape(levels, each).mean(axis=1)
    logs = stats.norm.logpdf(means[:, None], 0, np.sqrt(grid**2 + 1 / each)).sum(axis=0)
    ends = grid[np.searchsorted(special.softmax(logs - grid**2 / 2).cumsum(), [0.025, 0.5, 0.975])]
    assert np.quantile(tau, [0.025, 0.5, 0.975]) == pytest.approx(ends, abs=0.12 * tau.std())
    # Each draw of the effects must still go with its own sd, after resampling across rounds.
    shrunk = (tau**2 / (tau**2 + 1 / each))[:, None]
    scores = (u - shrunk * means) / np.sqrt(shrunk / each)
    assert np.abs(scores.mean(axis=0)).max() < 0.05
    assert np.abs(scores.std(axis=0) - 1).max() < 0.05
