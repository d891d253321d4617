"""Sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006), for several peaks or curved ridges.

Particles start from the prior, and are tempered towards the posterior in batches that never
exchange particles. They then move on as Markov chains until the batches agree. Some of their jumps
aim at the modes that a search found, so that a narrow one gets its due though none began near it.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.errors import impossible_data, listing, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import BATCHES, STANDARD_ERRORS, Fit, WeightedPoints
from runner.core.progress import report_progress
from runner.core.protocols import Refit
from runner.distributions import Distribution, log_sum
from runner.distributions.continuous import StudentT
from runner.distributions.family import Continuous
from runner.distributions.weights import kish_size_of_logs
from runner.inference.modes import Modes, find_modes
from runner.inference.proposals import Proposal
from runner.inference.request import Request
from runner.inference.space import Space, TooCostly, Unresolved, log_likelihoods
from runner.inference.strata import typical_priors
from runner.inference.tails import outline
from runner.numerics.transform import Transform
from runner.posteriors import PointsPosterior
lazy from runner.inference.sampling.bridge import optimal_bridge
lazy from runner.inference.sampling.diagnostics import shortfall

# The particles in a batch.
_PER_BATCH = 512
_SIZE = BATCHES * _PER_BATCH
# This share of the jumps aims at the modes: at most so many, within so many nats of the greatest.
_AT_MODES, _MAX_MODES, _DEPTH = 0.1, 48, 15.0
# Each rise in the power of the likelihood leaves this share of the particles effective.
_KEPT = 0.7
# After it, particles move until they have jumped so often on average, or for so many sweeps.
_JUMPS, _MAX_SWEEPS = 1.5, 8
# With fewer jumps than this in all of those sweeps, they are too stuck to go on with.
_STUCK = 0.2
# The mixture that jumps are drawn from has so many components, and is fitted to so many particles.
_COMPONENTS, _FITTED = 20, 4096
# A round keeps each particle's place so many times, at twice the spacing of the round before.
_SNAPSHOTS, _MAX_ROUNDS = 8, 5
# Rows of likelihood that may be spent, about half a minute's, and what a move costs beside them.
_BUDGET, _OVERHEAD = 1e10, 1000
# Even an easy posterior takes about so many moves of every particle.
_MIN_MOVES = 100
# Draws that fall short by more than this have over one and a half times the error aimed for.
_MAX_SHORTFALL = 2.25
# From one round to the next, the log evidence may move by its error, or by this much.
_MAX_DRIFT = 0.01
# `at_scores` stops at a normal score of 37, so particles beyond this may have been held back.
_MAX_SCORE = 30


def check(model: Density, request: Request) -> None:
    """Refuse a model that has no prior to start from."""
    if not model.proper:
        raise refusal("`tempering` starts from the prior, which is improper.", "Replace `flat`.")


class _Particles:
    """Points shaped (particle, axis), with the log prior and the log likelihood of each."""

    def __init__(self, space: Space, modes: Modes, rng: np.random.Generator) -> None:
        self.space, self.rng, self.spent = space, rng, 0.0
        order = np.argsort(-modes.log_masses)[:_MAX_MODES]
        self._modes = modes.take(order[modes.log_masses[order] > modes.log_masses.max() - _DEPTH])
        self.points = rng.standard_normal((_SIZE, len(space.free)))
        for axis, name in enumerate(space.free):
            if name not in space.scored:
                prior = space.model.prior(name, {})
                transform = Transform(*_range(space.model, name, prior))
                self.points[:, axis] = transform.unconstrain(prior.draw(rng, _SIZE))
        self.power = 0.0
        self.prior, self.likelihood = self._logs(self.points)

    def _logs(self, points: Array) -> tuple[Numbers, Numbers]:
        self.spent += _SIZE * (self.space.model.cost + _OVERHEAD)
        values, prior = self.space.place(list(points.T), 0)
        live = np.isfinite(prior)
        logs = np.full(len(points), -np.inf)
        logs[live] = log_likelihoods(self.space.model, {k: x[live] for k, x in values.items()})
        return prior, np.where(np.isfinite(logs), logs, -np.inf)

    def temper(self) -> Array:
        """Raise the power and resample. Return each batch's rise in log evidence."""
        gains = self.likelihood
        if not (gains > -np.inf).reshape(BATCHES, -1).any(axis=1).all():
            raise Unresolved("the likelihood is zero for nearly all draws from the prior")
        rise, wanted = 1 - self.power, _KEPT * np.count_nonzero(gains > -np.inf)
        while kish_size_of_logs(rise * gains) < wanted:
            rise *= 0.8
        self.power = 1.0 if rise == 1 - self.power else self.power + rise
        logs = (rise * gains).reshape(BATCHES, -1)
        through = np.cumsum(special.softmax(logs, axis=1))
        at = np.arange(_SIZE) + np.repeat(self.rng.uniform(1e-6, 1 - 1e-6, BATCHES), _PER_BATCH)
        picks = np.searchsorted(through, at / _PER_BATCH)
        self.points, self.prior, self.likelihood = (
            each[picks] for each in (self.points, self.prior, self.likelihood)
        )
        return np.asarray(log_sum(logs, axis=1) - math.log(_PER_BATCH))

    def refit(self, rounds: int = 4) -> None:
        """Fit the mixture that jumps are drawn from, starting each component round one particle."""
        some = self.points[self.rng.choice(_SIZE, _FITTED, replace=False)]
        scale = np.ptp(np.quantile(some, [0.16, 0.84], axis=0), axis=0) / 2
        roots = []
        for centre in some[:_COMPONENTS]:
            distances = np.square((some - centre) / scale).sum(axis=1)
            near = some[np.argsort(distances)[: _FITTED // _COMPONENTS]] - centre
            square = near.T @ near / len(near)
            roots.append(np.linalg.cholesky(square + 1e-9 * np.diag(np.diag(square) + scale**2)))
        first = Proposal(np.full(_COMPONENTS, 1 / _COMPONENTS), some[:_COMPONENTS], np.array(roots))
        fitted, modes = first.refitted(some, np.ones(_FITTED), rounds), self._modes
        shares = np.full(len(modes.places), _AT_MODES / len(modes.places))
        self.proposal = Proposal(
            np.append((1 - _AT_MODES) * fitted.shares, shares),
            np.concatenate([fitted.centres, modes.places]),
            np.concatenate([fitted.roots, modes.roots]),
        )

    def _try(self, points: Array, correction: Numbers) -> tuple[Array, Array]:
        """Make a Metropolis-Hastings step. Return what was accepted, and the posterior's logs."""
        prior, likelihood = self._logs(points)
        gain = prior - self.prior + self.power * (likelihood - self.likelihood)
        taken = gain + correction > -self.rng.standard_exponential(_SIZE)
        pairs = (self.points, points), (self.prior, prior), (self.likelihood, likelihood)
        for state, new in pairs:
            state[taken] = new[taken]
        return taken, np.where(likelihood > -np.inf, prior + likelihood, -np.inf)

    def sweep(self) -> tuple[float, Array, Array]:
        """Take a step by differential evolution (ter Braak, 2006), and then try a jump.

        Returns the share of the particles that jumped, and the log ratio of the posterior to the
        proposal at each particle and at each proposed point.
        """
        rng, shape = self.rng, self.points.shape
        steps = self.points[rng.permutation(_SIZE)] - self.points[rng.permutation(_SIZE)]
        steps *= np.minimum(1, 10 ** rng.uniform(-2, 0.4, (_SIZE, 1)))
        # Half of the steps are along one axis, as suits a discrete parameter.
        axes = rng.integers(-shape[1], shape[1], (_SIZE, 1))
        self._try(self.points + steps * ((axes < 0) | (axes == np.arange(shape[1]))), 0.0)
        points = rng.permutation(self.proposal.draw(_PER_BATCH, rng))
        here, there = map(self.proposal.log_density, (self.points, points))
        ratios = self.prior + self.likelihood - here
        taken, joint = self._try(points, here - there)
        return float(taken.mean()), ratios, joint - there


def _range(model: Density, name: str, prior: Distribution) -> tuple[Numbers, Numbers]:
    low, high = model.limits(name)
    return max(low, prior.low), min(high, prior.high)


def _space(model: Density) -> Space:
    """Take as its prior's normal score each parameter that is awkward on a log or logit scale."""

    def is_plain(name: str, prior: Distribution) -> bool:
        if model.parents(name) or isinstance(prior, StudentT) or not isinstance(prior, Continuous):
            return False
        transform = Transform(*_range(model, name, prior))
        low, high = transform.unconstrain(prior.at_score(np.array([-5.5, 5.5])))
        return bool(transform.reach()[0] < low and high < transform.reach()[1])

    scored = (name for name, prior in typical_priors(model) if not is_plain(name, prior))
    return Space.whole(model, frozenset(scored))


def _unsettled(names: Iterable[str]) -> Unresolved:
    return Unresolved(f"independent runs disagree on {listing(dict.fromkeys(names))}")


def _tempered(particles: _Particles) -> Estimate:
    """Carry the particles to the posterior, and return the log evidence found on the way."""
    logs: Numbers = np.zeros(BATCHES)
    while particles.power < 1:
        report_progress("Tempering", particles.power)
        if particles.spent > _BUDGET / 2:
            fault = TooCostly if particles.space.model.cost > _OVERHEAD else Unresolved
            raise fault("it is too far from the prior to reach in the time allowed")
        logs += particles.temper()
        particles.refit()
        jumped = 0.0
        for _ in range(_MAX_SWEEPS):
            if (jumped := jumped + particles.sweep()[0]) > _JUMPS:
                break
        if jumped < _STUCK:
            axes = zip(particles.space.free, particles.points.T, strict=True)
            short = {name: shortfall(x.reshape(BATCHES, -1, 1)) for name, x in axes}
            worst = max(short.values())
            raise _unsettled([name for name, each in short.items() if each > worst / 4])
    error = STANDARD_ERRORS * logs.std(ddof=1) / math.sqrt(BATCHES)
    return Estimate(float(log_sum(logs)) - math.log(BATCHES), float(error))


def _round(particles: _Particles, spacing: int, snapshots: int) -> tuple[Array, Estimate]:
    """Return draws shaped (draw, axis) in order of batch, and the evidence by bridge sampling."""
    particles.refit(rounds=12)
    places, ratios, proposed = [], [], []
    for snapshot in range(snapshots):
        report_progress("Sampling", snapshot / snapshots)
        for _ in range(spacing):
            _, here, there = particles.sweep()
            proposed.append(there)
        places.append(particles.points.copy())
        ratios.append(here)
    log, error = optimal_bridge(
        np.stack(ratios, axis=1).reshape(BATCHES, -1), np.concatenate(proposed)
    )
    points = np.stack(places, axis=1).reshape(_SIZE * snapshots, -1)
    return points, Estimate(log, STANDARD_ERRORS * error)


@np.errstate(all="ignore")
def fit(model: Density, request: Request, best: Refit) -> Fit:
    """Return the posterior as equally weighted draws, with the evidence."""
    rng, space = request.rng(), _space(model)
    if not (modes := find_modes(space, rng)).strata.size:
        raise impossible_data()
    if _MIN_MOVES * _SIZE * model.cost > _BUDGET:
        raise TooCostly("it has too many rows to temper in the time allowed")
    particles = _Particles(space, modes, rng)
    rough = _tempered(particles)
    snapshots = max(_SNAPSHOTS, math.ceil((request.draws or 0) / _SIZE))
    evidence = rough
    for spacing in (2**round_ for round_ in range(_MAX_ROUNDS)):
        before, earlier = particles.spent, evidence
        points, evidence = _round(particles, spacing, snapshots)
        # While the evidence still moves, the particles are still finding more of the posterior.
        drift = abs(evidence.value - earlier.value)
        settled = spacing > 1 and drift < max(evidence.error, _MAX_DRIFT)
        # A rejection repeats a point, which would pass for an atom, so it is jittered.
        values = space.values(list(points.T * (1 + 1e-10 * rng.random(len(points)))), 0)
        varying = {name: x.reshape(BATCHES, -1, 1) for name, x in values.items() if np.ptp(x)}
        short = {name: shortfall(x) for name, x in varying.items()}
        spent = spacing > 1 and 3 * particles.spent - 2 * before > _BUDGET
        if spent or (settled and max(short.values(), default=0) <= 1):
            break
    at_fault = [name for name, each in short.items() if not each <= _MAX_SHORTFALL]
    farthest = dict(zip(space.free, np.abs(points).max(axis=0), strict=True))
    at_fault += [
        name for name in space.free if name in space.scored and farthest[name] > _MAX_SCORE
    ]
    if at_fault:
        raise _unsettled(at_fault)
    # Particles that lag behind the rising power give too low an evidence, which the rounds put
    # right. Only a higher one shows that mass was seen on the way and then lost.
    if not (settled and rough.value - evidence.value < evidence.error + rough.error < math.inf):
        raise Unresolved(
            "the estimates of the marginal likelihood disagree, so a mode may have been missed"
        )
    evidence = Estimate(evidence.value, evidence.error + drift)
    batches = np.repeat(np.arange(BATCHES), len(points) // BATCHES)
    draws = WeightedPoints(values, np.zeros(len(points)), batches, independent=True)
    posterior = PointsPosterior(draws)
    posterior.outline = outline(space, modes)
    return Fit("tempering", posterior, evidence, details={"draws": len(points)})
