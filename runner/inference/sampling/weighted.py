"""Importance sampling from a Laplace approximation, for targets with few coordinates.

The proposal is a Student t, refitted to its own weighted draws. The points are quasi-random, in
independent batches. Each batch is resampled to equal weights, so it serves as a chain would.
"""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.estimate import Estimate
from runner.core.posterior import BATCHES, STANDARD_ERRORS
from runner.core.progress import report_progress
from runner.core.targets import CollapsedTarget, Target
from runner.inference.sampling.diagnostics import Sampled, shortfall, watched
from runner.inference.sampling.laplace import laplace_by_differences
from runner.inference.sampling.transport import Transport
from runner.inference.space import Unresolved
from runner.numerics.lattice import even_shares
from runner.numerics.parallel import in_runs

# The points in a batch: of a pilot, and of each round of the draws that are kept.
_PILOT, _ROUND = 64, 256
_MAX_PILOTS = 5
# The share of the points that is effective: above the first, a proposal needs no refitting, and
# below the second, the Hamiltonian sampler is the better choice.
_GOOD, _POOR = 0.7, 0.2
# The t has this many degrees of freedom, or more in many dimensions, where it would waste points.
_MIN_DF, _DF_PER_COORDINATE = 8, 4
# A second try has this many, which reach the far tail of an sd that may be near zero.
_HEAVY_DF = 3
# Draws stop here even if a heavy tail has left them short, or at this many stored numbers.
_MAX_DRAWS, _MAX_NUMBERS = 1 << 17, 1.7e8
# Fewer draws than this leave a probability's standard error above 0.0055.
_MIN_DRAWS = 8192
# No point may have more of the weight than this.
_MAX_WEIGHT = 0.004
# Each value of the hyperparameters gets up to this many draws of the rest, which cost far less.
_REPEATS = 3
# Rounds stop once they have cost this many rows, about half a minute.
_BUDGET = 1e10
# A collapsed target that costs more than this for each point is stood in for by a cubic, if no
# hyperparameter's sd is above `_MAX_SD`, and if fresh points differ from it by under `_MAX_MISFIT`.
_COSTLY, _MAX_SD, _MAX_MISFIT = 4e5, 0.15, 0.03
# The other parameters are then drawn at this many values of the hyperparameters in each batch.
_NODES = 2
# Weights that differ by less than this, as under normal priors, are not worth resampling by.
_EVEN = 1e-6

type LogDensity = Callable[[Array], Array]
type Complete = Callable[[Array], tuple[Array, dict[str, Array]]]


def _propose(
    transport: Transport, per_batch: int, rng: np.random.Generator, df: int = 0
) -> tuple[Array, Array]:
    """Return points, batch after batch, and the proposal's log density at each."""
    size = len(transport.root)
    df = df or max(_MIN_DF, _DF_PER_COORDINATE * size)
    shares = even_shares(size + 1, per_batch, rng)
    x = special.ndtri(shares[:-1]) / np.sqrt(special.gammaincinv(df / 2, shares[-1]) * 2 / df)
    logs = (
        special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log(df * np.pi)
    )
    logs = logs - (df + size) / 2 * np.log1p((x * x).sum(axis=0) / df)
    points, bend = transport.forward(x)
    return points, logs - transport.log_jacobian(bend)


def _weights(logs: Numbers) -> Numbers:
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    if logs.max() == -np.inf:
        raise Unresolved("its density can't be computed near its mode")
    return np.exp(logs - logs.max())


def _efficiency(weights: Numbers) -> float:
    return float(weights.mean() ** 2 / np.mean(weights**2))


def _resampled(weights: Numbers, rng: np.random.Generator) -> Array:
    """Return as many indices as weights, by systematic resampling within each batch."""
    through = np.cumsum(weights.reshape(BATCHES, -1), axis=1)
    length = through.shape[1]
    shares = (np.arange(length) + rng.random((BATCHES, 1))) / length
    chosen = [np.searchsorted(row, at * row[-1]) for row, at in zip(through, shares, strict=True)]
    return np.asarray(rng.permuted(chosen, axis=1) + length * np.arange(BATCHES)[:, None])


def _adapted(log_density: LogDensity, transport: Transport, rng: np.random.Generator) -> Transport:
    """Refit the proposal until it is good or stops improving, and return the best one."""
    best, most, size = transport, 0.0, len(transport.root)
    for pilot in range(_MAX_PILOTS if size else 0):
        # A covariance needs about twenty points for each of its rows.
        per_batch = max(_PILOT, 1 << math.ceil(math.log2(2 * size))) << (pilot > 1)
        points, proposed = _propose(transport, per_batch, rng)
        weights = _weights(log_density(points) - proposed)
        efficiency = _efficiency(weights)
        stalled = pilot > 1 and _POOR < efficiency < 1.1 * most
        if efficiency > most:
            best, most = transport, efficiency
        if efficiency > _GOOD or stalled:
            break
        # Capping the largest weights (Ionides, 2008) keeps a few points from deciding the fit.
        weights = np.minimum(weights, weights.mean() * np.sqrt(weights.size) / 2)
        draws = points[:, _resampled(weights, rng).ravel()]
        transport = Transport.fitted(draws, transport.root, _efficiency(weights) * weights.size)
    if size and most < _POOR:
        raise Unresolved("it is too far from normal for importance sampling")
    return best


def _evidence(logs: Numbers) -> Estimate:
    means = _weights(logs).reshape(BATCHES, -1).mean(axis=1)
    error = STANDARD_ERRORS * means.std(ddof=1) / math.sqrt(BATCHES) / means.mean()
    return Estimate(float(logs[np.isfinite(logs)].max() + np.log(means.mean())), float(error))


def _draw(
    complete: Complete, transport: Transport, cost: int, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Draw from the proposal or, if that meets a tail that it covers poorly, from a heavier one."""
    try:
        return _draw_rounds(complete, transport, 0, cost, draws, rng)
    except Unresolved:
        return _draw_rounds(complete, transport, _HEAVY_DF, cost, draws, rng)


def _draw_rounds(
    complete: Complete,
    transport: Transport,
    df: int,
    cost: int,
    draws: int | None,
    rng: np.random.Generator,
) -> Sampled:
    """Draw in rounds until the summaries are accurate. `complete` weighs and fills the points."""
    logs: list[Numbers] = []
    rounds: list[dict[str, Numbers]] = []
    per_batch, points_so_far = _ROUND, 0
    while True:
        report_progress("Importance sampling")
        points, proposed = _propose(transport, per_batch, rng, df)
        own, values = complete(points)
        logs.append((own - proposed[:, None]).reshape(BATCHES, -1))
        rounds.append({k: x.reshape(*logs[-1].shape, x.shape[1]) for k, x in values.items()})
        every = rounds[0]
        if len(rounds) > 1:
            every = {k: np.concatenate([each[k] for each in rounds], axis=1) for k in values}
        rounds, points_so_far = [every], points_so_far + BATCHES * per_batch
        weights = _weights(np.hstack(logs))
        count, efficiency = weights.size, _efficiency(weights)
        if efficiency < _POOR / 2:
            raise Unresolved("a few draws dominate the importance weights")
        batch, at = np.divmod(_resampled(weights, rng), weights.shape[1])
        chosen = {name: x[batch, at] for name, x in every.items()}
        enough = count >= max(draws or 0, _MIN_DRAWS)
        needed = shortfall(watched(chosen)) if enough else max(draws or 0, _MIN_DRAWS) / count
        needed = max(needed, weights.max() / weights.sum() / _MAX_WEIGHT)
        stored = count * sum(x.shape[-1] for x in every.values())
        spent = enough and (count >= _MAX_DRAWS or cost * points_so_far > _BUDGET)
        if needed <= 1 or spent or 2 * stored > _MAX_NUMBERS:
            break
        more = points_so_far * min(needed - 1, 3 if enough else 30) / BATCHES
        per_batch = 1 << round(math.log2(max(more, _ROUND)))
    if weights.max() / weights.sum() > _MAX_WEIGHT:
        raise Unresolved("a few draws dominate the importance weights")
    return Sampled("importance", chosen, _evidence(np.hstack(logs)), efficiency * points_so_far)


def sample_whole(
    target: Target, mode: Array, root: Array, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Sample a target whose coordinates are all dense, from its Laplace approximation."""
    transport = Transport.normal(mode, root)
    # This leaves the coordinates as they are, and lets the target choose its precision.
    target, _ = target.recentred(transport.forward(rng.standard_normal((mode.size, BATCHES)))[0])

    def log_density(points: Array) -> Array:
        return in_runs(target.log_density, points, target.cost)

    def complete(points: Array) -> tuple[Array, dict[str, Array]]:
        return log_density(points)[:, None], target.values(points)

    return _draw(complete, _adapted(log_density, transport, rng), target.cost, draws, rng)


def sample_collapsed(
    target: CollapsedTarget, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Sample the hyperparameters, and then the other parameters from their exact conditional."""
    mode, root = laplace_by_differences(target.log_density, target.start)
    transport = Transport.normal(mode, root)
    if target.cost > _COSTLY:
        return _sample_costly(target, transport, draws, rng)

    size = sum(x.size for x in target.complete(mode[:, None], 1, rng)[1].values())
    repeats = int(np.clip(_MAX_NUMBERS // (size * _ROUND * BATCHES + 1), 1, _REPEATS))

    def complete(points: Array) -> tuple[Array, dict[str, Array]]:
        logs, values = target.complete(points, repeats, rng)
        return logs, values | target.values(np.repeat(points, repeats, axis=1))

    return _draw(complete, _adapted(target.log_density, transport, rng), target.cost, draws, rng)


def _sample_costly(
    target: CollapsedTarget, transport: Transport, draws: int | None, rng: np.random.Generator
) -> Sampled:
    """Sample a cubic that stands in for the log density, as suits a great deal of data.

    So much data leave the hyperparameters nearly known, and the other parameters hardly depend on
    them. Those are drawn at a few values, at which the cubic is checked and the evidence corrected.
    """
    size = len(transport.root)
    if np.linalg.norm(transport.root, axis=1).max() > _MAX_SD:
        raise Unresolved("its hyperparameters are too uncertain to be approximated")
    powers = np.array(list(combinations_with_replacement(range(size + 1), 3)))

    def monomials(x: Numbers) -> Numbers:
        return np.vstack([x, np.ones(x.shape[1])])[powers].prod(axis=1).T

    design = 1.5 * rng.standard_normal((size, 3 * len(powers) // 2 + 2))
    known = target.log_density(transport.forward(design)[0])
    coefficients = np.linalg.lstsq(monomials(design), known)[0]

    def cubic(points: Array) -> tuple[Array, dict[str, Array]]:
        x = transport.inverse(points)
        # Far out a cubic may turn upwards, where the posterior has no mass.
        near = (x * x).sum(axis=0) < special.chdtri(size, 1e-7)
        return np.where(near, monomials(x) @ coefficients, -np.inf)[:, None], {"points": points.T}

    found = _draw(cubic, transport, 0, draws, rng)
    points = found.values["points"][:, : max(_MIN_DRAWS, draws or 0) // BATCHES // _NODES * _NODES]
    nodes, repeats = points[:, :_NODES].reshape(-1, size).T, points.shape[1] // _NODES
    logs, values = target.complete(nodes, repeats, rng)
    logs = logs - cubic(nodes)[0]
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
        values = {name: x[chosen] for name, x in values.items()}
    for name, x in target.values(points.reshape(-1, size).T).items():
        values[name] = x.reshape(*chosen.shape, x.shape[1])
    assert found.log_evidence is not None
    first, second = found.log_evidence, _evidence(logs)
    evidence = Estimate(first.value + second.value, first.error + second.error)
    return Sampled("importance", values, evidence, min(found.effective, chosen.size))
