"""Fitting a proposal to a posterior, by mixture population Monte Carlo (Cappé et al., 2008).

A mixture starts at the posterior's modes, and is refitted to its own weighted draws until their
weights are nearly equal.
"""

import math
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.posterior import BATCHES
from runner.core.progress import report_progress
from runner.distributions import log_sum
from runner.distributions.weights import kish_size_of_logs
from runner.inference.modes import Modes, at_points
from runner.inference.proposals import Proposal
from runner.inference.space import LogJoint, Space, Unresolved
from runner.inference.surrogate import SURROGATE_COST, fit_surrogate

# About how many rows of likelihood adapting, and then drawing, may each spend: a second or two.
BUDGET = 3e8
# A likelihood of more rows than this is worth a surrogate, or else fewer draws in each round.
COSTLY = 2000
# A surrogate may be this far off in the log, which is well within the Monte Carlo error.
_SURROGATE_TOLERANCE = 2e-3
# Every draw is weighed against every component, so their number is held down. More may start at
# modes than may be added later, since a mode that is left out is lost.
_MAX_COMPONENTS, _MAX_MODES = 24, 48
# This share is spread evenly over the modes, since a Laplace approximation can misjudge a mass.
_EVEN_SHARE = 0.1
# Draws a batch in a round: at first, at first for a costly likelihood, and at most. Between them,
# each coordinate of each component gets enough draws to estimate its covariance.
_FIRST_DRAWS, _COSTLY_DRAWS, _MAX_DRAWS, _DRAWS_PER_COORDINATE = 256, 64, 2048, 150
# Efficiency is the effective sample size over the number of draws. Adapting stops at an
# efficiency, once so many rounds in a row have failed to raise it: the worse, the more patience.
_STOPPING_RULES = ((0.75, 0), (0.45, 2), (0.0, 8))
_MAX_ROUNDS = 40
# An estimate of efficiency is noisy. It has risen or fallen only if it passes these ratios.
_RISEN, _FALLEN = 1.08, 0.9
# Below this efficiency, moving the components gains more than adding to them, until it stalls.
_GROW_ABOVE = 0.1
# Weights are tempered to keep this efficiency, so that no refit collapses on to a few draws.
_TEMPERED_EFFICIENCY = 0.2
# Steps of expectation-maximisation in a refit. Each costs about as much as drawing again.
_EM_STEPS = 3
# A refit after the final draws uses about this many of them. It stresses a heavy draw by the root
# of its weight over the mean, up to a limit, and lets no draw count for more than a small share.
_REPAIR_DRAWS, _MAX_STRESS, _MAX_REPAIR_SHARE = 20_000, 100, 1e-3
# Points are weighed this many at a time, which keeps the work in the processor's cache.
_CHUNK = 1 << 13


class Sampler(NamedTuple):
    """A proposal for one stratum of a space, with the log density that its draws are weighed by."""

    stratum: int
    proposal: Proposal
    log_joint: LogJoint
    # What one evaluation of `log_joint` costs in rows, and its error if it is a surrogate.
    cost: int
    error: float
    # Both are estimates from the last round, or else from the Laplace approximation.
    efficiency: float
    log_evidence: float

    @property
    def cost_of_draw(self) -> int:
        """About what it costs to make and weigh one draw, in rows of likelihood, as timed."""
        count, size = self.proposal.centres.shape
        return int(self.cost + 30 * size + 3 * count * (size + 10))

    @np.errstate(all="ignore")
    def draw(self, per_batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return points shaped (draw, axis), batch after batch, and their log weights."""
        points = self.proposal.draw(per_batch, rng)
        logs = np.empty(len(points))
        for start in range(0, len(points), _CHUNK):
            report_progress("Importance sampling", start / len(points))
            part = points[start : start + _CHUNK]
            own = at_points(self.log_joint, part, np.full(len(part), self.stratum))
            own -= self.proposal.log_density(part)
            logs[start : start + len(part)] = np.where(np.isfinite(own), own, -np.inf)
        return points, logs

    def repaired(self, points: Array, logs: Array, rng: np.random.Generator) -> Sampler:
        """Return the sampler with new components at its heaviest draws, where it is too thin."""
        weights = np.exp(logs - log_sum(logs))
        chances = np.minimum(weights * _REPAIR_DRAWS, 1)
        kept = rng.random(logs.size) < chances
        points, weights = points[kept], weights[kept]
        grown = self.proposal.grown(points, weights, min(3, weights.size), rng)
        stress = np.sqrt(np.clip(weights * logs.size, 1, _MAX_STRESS))
        weights = np.minimum(weights / chances[kept], _MAX_REPAIR_SHARE) * stress
        return self._replace(proposal=grown.refitted(points, weights, _EM_STEPS + 1))


def laplace_sampler(space: Space, modes: Modes) -> Sampler:
    """Return a sampler with a component at each of one stratum's modes, shaped by its curvature."""
    modes = modes.take(np.argsort(-modes.log_masses, kind="stable")[:_MAX_MODES])
    total = float(log_sum(modes.log_masses))
    shares = np.exp(modes.log_masses - total) + _EVEN_SHARE / modes.strata.size
    proposal = Proposal(shares / shares.sum(), modes.places, modes.roots)
    evidence = total + len(space.free) / 2 * math.log(math.tau)
    cost, stratum = space.model.cost, int(modes.strata[0])
    return Sampler(stratum, proposal, space.log_joint, cost, 0.0, 1.0, evidence)


def adapt(sampler: Sampler, modes: Modes, budget: float, rng: np.random.Generator) -> Sampler:
    """Refit a sampler to its own draws, round after round, and return the last good one."""
    if sampler.cost > COSTLY and (
        found := fit_surrogate(sampler.log_joint, modes, sampler.cost, _SURROGATE_TOLERANCE, rng)
    ):
        sampler = sampler._replace(log_joint=found[0], error=found[1], cost=SURROGATE_COST)
    cheap, size = sampler.cost < COSTLY, modes.places.shape[1]
    per_batch = _FIRST_DRAWS if cheap else _COSTLY_DRAWS
    spent, stalled, best = 0.0, 0, None
    for round_ in range(_MAX_ROUNDS):
        points, logs = sampler.draw(per_batch, rng)
        if not (efficiency := kish_size_of_logs(logs) / logs.size):
            break
        stalled = 0 if best is None or efficiency > _RISEN * best.efficiency else stalled + 1
        if best is None or efficiency > _FALLEN * best.efficiency:
            evidence = float(log_sum(logs)) - math.log(logs.size)
            best = sampler._replace(efficiency=efficiency, log_evidence=evidence)
        spent += logs.size * sampler.cost_of_draw * _EM_STEPS
        done = any(efficiency > good and stalled >= rounds for good, rounds in _STOPPING_RULES)
        if done or spent > budget:
            break
        proposal, weights = sampler.proposal, _tempered(logs, _TEMPERED_EFFICIENCY * logs.size)
        count = proposal.shares.size
        if round_ > 0 and (stalled or efficiency > _GROW_ABOVE) and count < _MAX_COMPONENTS:
            added = min(1 + count // 3, _MAX_COMPONENTS - count, int(np.count_nonzero(weights**2)))
            proposal = proposal.grown(points, weights, added, rng)
        sampler = sampler._replace(proposal=proposal.refitted(points, weights, _EM_STEPS))
        needed = min(_MAX_DRAWS, _DRAWS_PER_COORDINATE * size * count / BATCHES)
        while cheap and per_batch < needed:
            per_batch *= 2
    if best is None:
        raise Unresolved("the draws miss the narrow region in which the likelihood is above zero")
    return best


def _tempered(logs: Array, wanted: float) -> Array:
    """Raise the weights to a power just small enough to leave `wanted` effective draws."""
    power, wanted = 1.0, min(wanted, np.isfinite(logs).sum() / 2)
    while power > 1e-12 and kish_size_of_logs(power * logs) < wanted:
        power *= 0.8 if power > 0.05 else 0.4
    return np.asarray(np.exp(power * logs - log_sum(power * logs)))
