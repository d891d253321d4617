"""Importance sampling from a Laplace approximation, for targets with few coordinates.

The proposal has heavy tails, and is refitted to its own weighted draws. The points are
quasi-random, in independent batches. Each batch is resampled to equal weights, so it serves as a
chain would.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate
from runner.core.posterior import BATCHES, STANDARD_ERRORS
from runner.core.progress import report_progress
from runner.core.targets import CollapsedTarget, Target
from runner.distributions.weights import kish_size
from runner.inference.adaptation import COSTLY
from runner.inference.sampling.diagnostics import Sampled, shortfall, watched, watched_part
from runner.inference.sampling.laplace import laplace_by_differences
from runner.inference.sampling.mixture import MixtureProposal
from runner.inference.sampling.transport import Transport
from runner.inference.sampling.tukey import EVEN_TAILS, TAILS_OF_SDS, TukeyProposal
from runner.inference.space import Unresolved
from runner.numerics.parallel import in_runs

# The points in a batch of the first round of draws, which has as many as so many pilots.
_ROUND, _PILOTS_A_ROUND = 256, 4
_MAX_PILOTS = 5
# The share of the points that is effective: above the first, a proposal needs no refitting, and
# below the second, the Hamiltonian sampler is the better choice.
_GOOD, _POOR = 0.7, 0.2
# Below this share, a mixture is fitted instead, if there are no more than so many hyperparameters.
_FAIR, _MAX_CURVED = 0.45, 4
# Draws that are short by more than this factor have met a tail that the proposal covers poorly.
_FAR_SHORT = 2.5
# The worst of many noisy errors overstates the need, so a round adds only this share of it.
_SHARE_OF_NEED = 2 / 3
# Draws stop here even if a heavy tail has left them short, or at this many stored numbers.
_MAX_DRAWS, _MAX_NUMBERS = 1 << 17, 1.7e8
# Where even one round would pass this many numbers, its batches are shortened, but not below so
# many draws.
_MAX_ROUND_NUMBERS, _MIN_PER_BATCH = 3.5e8, 64
# Fewer draws than this leave a probability's standard error above 0.0055.
_MIN_DRAWS = 8192
# No point may have more of the weight than this.
_MAX_WEIGHT = 0.004
# Each value of the hyperparameters gets up to this many draws of the rest, which cost far less.
_REPEATS = 3
# Where a value costs more rows than this, a batch has fewer values, with more draws for each.
_DEAR, _ROUND_IF_DEAR, _REPEATS_IF_DEAR = 20_000, 160, 6
# Rounds stop once they have cost this many rows, about half a minute.
_BUDGET = 1e10
# A polynomial stands in for a collapsed target that costs more than this for each point, if no
# hyperparameter's sd is above `_MAX_SD`, and if fresh points differ from it by under `_MAX_MISFIT`.
_COSTLY, _MAX_SD, _MAX_MISFIT = 4e5, 0.15, 0.03
# The other parameters are then drawn at this many values of the hyperparameters in each batch.
_NODES = 2
# Draws are resampled so many numbers at a time, which fits the processor's cache.
_NUMBERS_AT_ONCE = 1 << 17
# Weights that differ by less than this, as under normal priors, are not worth resampling by.
_EVEN = 1e-6

type LogDensity = Callable[[Array], Array]
type Complete = Callable[[Array], tuple[Array, dict[str, Array]]]


def _weights(logs: Numbers) -> Numbers:
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    if logs.max() == -np.inf:
        raise Unresolved("its density can't be computed near its mode")
    return np.exp(logs - logs.max())


def _efficiency(weights: Numbers) -> float:
    return kish_size(weights) / int(weights.size)


def _resampled(weights: Numbers, rng: np.random.Generator) -> Array:
    """Return as many indices as weights, by systematic resampling within each batch."""
    through = np.cumsum(weights.reshape(BATCHES, -1), axis=1)
    length = through.shape[1]
    shares = (np.arange(length) + rng.random((BATCHES, 1))) / length
    chosen = [np.searchsorted(row, at * row[-1]) for row, at in zip(through, shares, strict=True)]
    return np.asarray(rng.permuted(chosen, axis=1) + length * np.arange(BATCHES)[:, None])


def _adapted(
    log_density: LogDensity, proposal: TukeyProposal, first: int, rng: np.random.Generator
) -> TukeyProposal:
    """Refit the proposal until it is good or stops improving, and return the best one.

    `first` is how many points a batch will have in the first round of the draws that are kept.
    """
    best, most, size = proposal, 0.0, len(proposal.transport.root)
    for pilot in range(_MAX_PILOTS if size else 0):
        # A covariance needs about twenty points for each of its rows.
        per_batch = max(first // _PILOTS_A_ROUND, 1 << math.ceil(math.log2(2 * size)))
        points, proposed = proposal.points(per_batch << (pilot > 1), rng)
        weights = _weights(log_density(points) - proposed)
        efficiency = _efficiency(weights)
        stalled = pilot > 1 and _POOR < efficiency < 1.1 * most
        if efficiency > most:
            best, most = proposal, efficiency
        if efficiency > _GOOD or stalled:
            break
        # Capping the largest weights (Ionides, 2008) keeps a few points from deciding the fit.
        weights = np.minimum(weights, weights.mean() * np.sqrt(weights.size) / 2)
        draws = points[:, _resampled(weights, rng).ravel()]
        worth, root = _efficiency(weights) * weights.size, proposal.transport.root
        proposal = replace(proposal, transport=Transport.fitted(draws, root, worth))
    if size and most < _POOR:
        raise Unresolved("it is too far from normal for importance sampling")
    return best


def _evidence(logs: Numbers) -> Estimate:
    means = _weights(logs).reshape(BATCHES, -1).mean(axis=1)
    error = STANDARD_ERRORS * means.std(ddof=1) / math.sqrt(BATCHES) / means.mean()
    return Estimate(float(logs[np.isfinite(logs)].max() + np.log(means.mean())), float(error))


def _draw(
    complete: Complete,
    proposal: TukeyProposal,
    per_batch: int,
    cost: int,
    draws: int | None,
    rng: np.random.Generator,
) -> Sampled:
    """Draw from the proposal or, if that meets a tail that it covers poorly, from a heavier one."""
    with suppress(Unresolved):
        return _draw_rounds(complete, proposal, per_batch, cost, draws, rng)
    return _draw_rounds(complete, proposal.heavier(), per_batch, cost, draws, rng)


def _draw_rounds(
    complete: Complete,
    proposal: TukeyProposal | MixtureProposal,
    per_batch: int,
    cost: int,
    draws: int | None,
    rng: np.random.Generator,
    min_efficiency: float = _POOR / 2,
) -> Sampled:
    """Draw in rounds until the summaries are accurate. `complete` weighs and fills the points."""
    logs: Numbers = np.empty((BATCHES, 0))
    # Where each draw of each batch is, with the rounds end to end.
    places: Numbers = np.empty((BATCHES, 0), int)
    rounds: dict[str, list[Array]] = {}
    points_so_far, least, smallest = 0, max(draws or 0, _MIN_DRAWS), per_batch // 2
    in_use = proposal
    while True:
        report_progress("Importance sampling")
        points, proposed = in_use.points(per_batch, rng)
        own, values = complete(points)
        places = np.hstack([places, logs.size + np.arange(own.size).reshape(BATCHES, -1)])
        logs = np.hstack([logs, (own - proposed[:, None]).reshape(BATCHES, -1)])
        rounds = {name: [*rounds.get(name, ()), x] for name, x in values.items()}
        points_so_far += BATCHES * per_batch
        weights = _weights(logs)
        count, efficiency = weights.size, _efficiency(weights)
        if efficiency < min_efficiency:
            raise Unresolved("a few draws dominate the importance weights")
        chosen, needed = places.ravel()[_resampled(weights, rng)], least / count
        if enough := count >= least:
            some = {k: _gathered([*map(watched_part, x)], chosen) for k, x in rounds.items()}
            needed = shortfall(watched(some))
        needed = max(needed, weights.max() / weights.sum() / _MAX_WEIGHT)
        room = _MAX_NUMBERS / (count * sum(x.shape[1] for x in values.values()) + 1)
        spent = enough and (count >= _MAX_DRAWS or cost * points_so_far > _BUDGET)
        if needed <= 1 or spent or room < 2:
            break
        if enough and needed > _FAR_SHORT:
            in_use = proposal.heavier()
        growth = min(_SHARE_OF_NEED * (needed - 1), 3) if enough else min(needed - 1, 30)
        more = points_so_far * min(growth, room - 1) / BATCHES
        per_batch = smallest * math.ceil(more / smallest)
    if weights.max() / weights.sum() > _MAX_WEIGHT:
        raise Unresolved("a few draws dominate the importance weights")
    kept = {name: _gathered(each, chosen) for name, each in rounds.items()}
    return Sampled("importance", kept, _evidence(logs), efficiency * points_so_far)


def _gathered(rounds: Sequence[Array], chosen: Array) -> Array:
    """Return the `chosen` draws, from rounds shaped (draw, element), as (batch, draw, element).

    A single round is overwritten if it takes most of the memory that the draws may have.
    """
    found = rounds[0].T
    if len(rounds) > 1 or 2 * found.size < _MAX_NUMBERS:
        found = np.empty((len(found), chosen.size), found.dtype)
    step = max(1, _NUMBERS_AT_ONCE // chosen.size)
    for start in range(0, len(found), step):
        joined = np.hstack([each.T[start : start + step] for each in rounds])
        found[start : start + step] = joined.take(chosen.ravel(), axis=1)
    return np.moveaxis(found.reshape(len(found), *chosen.shape), 0, -1)


def sample_whole(
    target: Target, mode: Array, root: Array, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Sample a target whose coordinates are all dense, from its Laplace approximation."""
    proposal = TukeyProposal.at_mode(mode, root, EVEN_TAILS)
    # This leaves the coordinates as they are, and lets the target choose its precision.
    target, _ = target.recentred(mode[:, None] + root @ rng.standard_normal((mode.size, BATCHES)))

    def log_density(points: Array) -> Array:
        return in_runs(target.log_density, points, target.cost)

    def complete(points: Array) -> tuple[Array, dict[str, Array]]:
        return log_density(points)[:, None], target.values(points)

    proposal = _adapted(log_density, proposal, _ROUND, rng)
    return _draw(complete, proposal, _ROUND, target.cost, draws, rng)


def sample_collapsed(
    target: CollapsedTarget, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Sample the hyperparameters, and then the other parameters from their exact conditional."""
    mode, root = laplace_by_differences(target.log_density, target.start)
    size = sum(x.size for x in target.complete(mode[:, None], 1, rng)[1].values()) or 1
    room = max(_MIN_PER_BATCH, int(_MAX_ROUND_NUMBERS / (size * BATCHES)))
    if target.cost > _COSTLY:
        proposal = TukeyProposal.at_mode(mode, root, EVEN_TAILS)
        with suppress(Unresolved):
            return _sample_costly(target, proposal, 3, room, draws, rng)
        return _sample_costly(target, proposal, 4, room, draws, rng)

    per_batch, most = (
        (_ROUND_IF_DEAR, _REPEATS_IF_DEAR) if target.cost > _DEAR else (_ROUND, _REPEATS)
    )
    repeats = int(np.clip(_MAX_NUMBERS // (size * per_batch * BATCHES), 1, most))
    per_batch = min(per_batch, room)

    def complete(points: Array) -> tuple[Array, dict[str, Array]]:
        logs, values = target.complete(points, repeats, rng)
        return logs, values | target.values(np.repeat(points, repeats, axis=1))

    proposal = TukeyProposal.at_mode(mode, root, TAILS_OF_SDS)
    if target.cost > COSTLY or not 0 < mode.size <= _MAX_CURVED:
        proposal = _adapted(target.log_density, proposal, per_batch, rng)
        return _draw(complete, proposal, per_batch, target.cost, draws, rng)
    with suppress(Unresolved):
        proposal = _adapted(target.log_density, proposal, per_batch, rng)
        return _draw_rounds(complete, proposal, per_batch, target.cost, draws, rng, _FAIR)
    # An sd near zero trades off with the others along a curve, which only a mixture can follow.
    mixture = MixtureProposal.adapted(target, mode, root, rng)
    return _draw_rounds(complete, mixture, per_batch, target.cost, draws, rng)


def _sample_costly(
    target: CollapsedTarget,
    proposal: TukeyProposal,
    degree: int,
    room: int,
    draws: int | None,
    rng: np.random.Generator,
) -> Sampled:
    """Sample a polynomial that stands in for the log density, as suits a great deal of data.

    So much data leave the hyperparameters nearly known, and the other parameters hardly depend on
    them. Those are drawn at a few values, which check the polynomial and correct the evidence.
    """
    transport, size = proposal.transport, len(proposal.transport.root)
    if np.linalg.norm(transport.root, axis=1).max() > _MAX_SD:
        raise Unresolved("its hyperparameters are too uncertain to be approximated")
    powers = np.array(list(combinations_with_replacement(range(size + 1), degree)))

    def monomials(x: Numbers) -> Numbers:
        return np.vstack([x, np.ones(x.shape[1])])[powers].prod(axis=1).T

    design = 1.5 * rng.standard_normal((size, 3 * len(powers) // 2 + 2))
    known = target.log_density(transport.forward(design)[0])
    coefficients = np.linalg.lstsq(monomials(design), known)[0]

    def polynomial(points: Array) -> tuple[Array, dict[str, Array]]:
        x = transport.inverse(points)
        # Far out a polynomial may turn upwards, where the posterior has no mass.
        near = (x * x).sum(axis=0) < special.chdtri(size, 1e-7)
        return np.where(near, monomials(x) @ coefficients, -np.inf)[:, None], {"points": points.T}

    found = _draw(polynomial, proposal, _ROUND, 0, draws, rng)
    length = min(max(_MIN_DRAWS, draws or 0) // BATCHES, room)
    points = found.values["points"][:, : length // _NODES * _NODES]
    nodes, repeats = points[:, :_NODES].reshape(-1, size).T, points.shape[1] // _NODES
    logs, values = target.complete(nodes, repeats, rng)
    logs = logs - polynomial(nodes)[0]
    weights = _weights(logs)
    misfit = weights.mean(axis=1).std() / weights.mean()
    if misfit > _MAX_MISFIT + 3 * np.sqrt(weights.var(axis=1).mean() / repeats) / weights.mean():
        raise Unresolved("its hyperparameters are too far from normal to be approximated")
    if _efficiency(weights) < _GOOD:
        raise Unresolved("its coefficients' priors are too far from normal")
    chosen = _resampled(weights, rng)
    if np.ptp(weights, axis=1).max() < _EVEN:
        # The draws at each node weigh the same, and the nodes differ by no more than the misfit.
        values = {name: x.reshape(*chosen.shape, x.shape[1]) for name, x in values.items()}
    else:
        values = {name: _gathered([x], chosen) for name, x in values.items()}
    for name, x in target.values(points.reshape(-1, size).T).items():
        values[name] = x.reshape(*chosen.shape, x.shape[1])
    assert found.log_evidence is not None
    first, second = found.log_evidence, _evidence(logs)
    evidence = Estimate(first.value + second.value, first.error + second.error)
    return Sampled("importance", values, evidence, min(found.effective, chosen.size))
