"""The evidence from draws of the posterior, by bridge sampling (Meng and Wong, 1996)."""

import math

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate
from runner.core.posterior import STANDARD_ERRORS
from runner.core.targets import Target
from runner.distributions.saddle import HALF_LOG_TAU
from runner.distributions.weights import kish_size
from runner.inference.sampling.transport import Transport
from runner.numerics.parallel import in_runs

# The fixed-point iteration settles in a few steps where the two distributions overlap.
_ITERATIONS = 50
# With fewer effective terms than this on either side, the error could not be estimated.
_MIN_OVERLAP = 30
# The standard error aimed for: a little over a quarter of the accuracy that the manual promises.
_WANTED_ERROR = 0.027
# The proposal's draws start at this many, and grow by half until that is reached, or this many.
_FIRST_DRAWS, _MAX_DRAWS = 4096, 1 << 17
# The proposal is fitted to at most this many numbers, which keeps memory level.
_MAX_FITTED = 2e7


def log_evidence(
    target: Target,
    transport: Transport,
    draws: Numbers,
    logs: Numbers,
    budget: float,
    rng: np.random.Generator,
) -> Estimate | None:
    """Return the log evidence, or None if no normal proposal overlaps the posterior enough.

    `draws` are standard coordinates under `transport`, shaped (coordinate, chain, draw), and `logs`
    the target's log density at each. Half of the chains fit the proposal, and the rest are bridged.
    """
    size, chains, length = draws.shape
    half, step = chains // 2, math.ceil(draws.size / 2 / _MAX_FITTED)
    fitted = transport.forward(draws[:, :half, ::step].reshape(size, -1).astype(float))[0]
    proposal = Transport.fitted(fitted, transport.root, fitted.shape[1] / 2)

    def log_proposal(x: Numbers, bend: Numbers) -> Numbers:
        return -0.5 * (x * x).sum(axis=0) - size * HALF_LOG_TAU - proposal.log_jacobian(bend)

    def of_posterior(x: Array) -> Array:
        own = proposal.inverse(transport.forward(x.astype(float))[0])
        return np.asarray(log_proposal(own, proposal.forward(own)[1]))

    def of_proposal(x: Array) -> Array:
        positions, bend = proposal.forward(x.astype(float))
        return np.asarray(target.log_density(positions) - log_proposal(x.astype(float), bend))

    second = draws[:, half:].reshape(size, -1)
    ratios = logs[half:] - in_runs(of_posterior, second, target.cost).reshape(-1, length)
    proposed: Numbers = np.empty(0)
    while proposed.size < _MAX_DRAWS:
        x = rng.standard_normal((size, max(proposed.size // 2, _FIRST_DRAWS)), np.float32)
        proposed = np.append(
            proposed, np.nan_to_num(in_runs(of_proposal, x, target.cost), nan=-np.inf)
        )
        log, error = optimal_bridge(ratios, proposed)
        hopeless = error == math.inf and proposed.size > ratios.size
        if error < _WANTED_ERROR or hopeless or 1.5 * proposed.size * target.cost > budget:
            break
    return Estimate(log, STANDARD_ERRORS * error) if error < math.inf else None


def optimal_bridge(ratios: Numbers, proposed: Numbers) -> tuple[float, float]:
    """Return the log evidence and its standard error, from log ratios of target to proposal.

    `ratios` are at the posterior's draws, shaped (chain, draw), and `proposed` at the proposal's.
    """
    # The chains' draws count as half as many independent ones.
    odds, log = math.log(ratios.size / 2 / proposed.size), float(np.median(ratios))
    for _ in range(_ITERATIONS):
        above, below = special.expit(proposed - log + odds), special.expit(log - ratios - odds)
        change = float(np.log(above.mean() / below.mean())) - odds
        log += change
        if not abs(change) > 1e-6:
            break
    overlap = min(kish_size(above), kish_size(below))
    if not (abs(change) <= 1e-3 and overlap > _MIN_OVERLAP and above.sum() > 1):
        return math.nan, math.inf
    variance = above.var() / above.size / above.mean() ** 2
    variance += below.mean(axis=1).var(ddof=1) / len(below) / below.mean() ** 2
    return log, math.sqrt(variance)
