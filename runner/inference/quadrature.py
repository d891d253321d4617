"""Deterministic integration, which finds the posterior's own range and resolution."""

import math

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import impossible_data, improper_posterior, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import Fit, Posterior, WeightedPoints
from runner.core.protocols import Refit
from runner.distributions import log_sum
from runner.inference.line import integrate_line
from runner.inference.request import Request
from runner.inference.space import LogJoint, Space, Unresolved
from runner.inference.strata import continuous_count, stratify
from runner.posteriors import PointsPosterior, UnivariatePosterior
lazy from runner.inference.meshed import Meshed
lazy from runner.inference.modes import find_modes
lazy from runner.inference.refining import Unbounded, refine
lazy from runner.inference.surrogate import SURROGATE_COST, fit_surrogate
lazy from runner.inference.tails import is_endless, outline

# The points of a mesh multiply with each axis, and past this many sampling is quicker.
MAX_CONTINUOUS = 3
# A likelihood with more rows than this is worth the economies that only a mesh can make.
_COSTLY = 150
# A list of whole numbers is made so many times longer, until its ends hold a negligible mass.
_WIDENINGS, _NEGLIGIBLE = (1, 4, 32, 1000), 1e-13
# Each mode has a patch of the mesh, so past this many in a stratum sampling is quicker.
_MAX_MODES = 24
# The errors allowed in a surrogate's log and in a marginal's CDF, for means good to 0.0001 sd.
_SURROGATE_TOLERANCE, _MARGINAL_TOLERANCE = 1e-5, 5e-5


def serves(model: Density) -> bool:
    """Say whether a model has few enough continuous parameters to integrate over."""
    return len(model.parameters) == 1 or continuous_count(model) <= MAX_CONTINUOUS


def check(model: Density, request: Request) -> None:
    """Refuse a model with too many continuous parameters."""
    if not serves(model):
        raise refusal(
            f"`quadrature` handles up to {MAX_CONTINUOUS} continuous parameters, and this has "
            f"{continuous_count(model)}.",
            "Use `method: importance`, or leave `method` out.",
        )


def fit(model: Density, request: Request, best: Refit) -> Fit:
    """Integrate over continuous parameters, and sum over discrete ones, until both converge."""
    name = model.parameters[0]
    if len(model.parameters) == 1 and model.cost < 30 * _COSTLY:
        prior = model.prior(name, {})
        if prior.has_density or math.isfinite(prior.high):
            hints = [*model.hints(name), *model.jumps(name)]
            line, evidence = integrate_line(prior, lambda x: model.log_likelihood({name: x}), hints)
            return Fit("quadrature", UnivariatePosterior(name, line), evidence)
    for widening in _WIDENINGS:
        space, fringe = stratify(model, widening)
        found = _integrate(space) if space.free else _add_up(space)
        if found and found[2][fringe].sum() < _NEGLIGIBLE:
            return Fit("quadrature", found[0], found[1])
        if not fringe.any():
            break
    if found:
        raise Unresolved("a discrete parameter has too long a tail")
    raise impossible_data()


# The posterior, the log evidence, and each stratum's probability.
Integrated = tuple[Posterior, Estimate, Array]


def _add_up(space: Space) -> Integrated | None:
    strata = np.arange(len(space.low))
    logs = space.log_joint([], strata)
    if (total := float(log_sum(logs))) == -math.inf:
        return None
    values = dict(zip(space.model.parameters, space.low[logs > -np.inf].T, strict=True))
    return (
        PointsPosterior(WeightedPoints(values, logs[logs > -np.inf])),
        Estimate(total),
        np.exp(logs - total),
    )


@np.errstate(all="ignore")
def _integrate(space: Space) -> Integrated | None:
    # The search for modes scatters its starts, but in the same way whatever the seed.
    model, rng = space.model, np.random.default_rng(0)
    modes = find_modes(space, rng)
    if not modes.strata.size:
        return None
    if np.bincount(modes.strata).max() > _MAX_MODES:
        raise Unresolved("it has too many modes")
    slices = outline(space, modes)
    if not model.proper and is_endless(slices):
        raise improper_posterior()
    log_joint: LogJoint = space.log_joint
    error, cost = 0.0, model.cost
    if cost * len(space.free) ** 2 > 9 * _COSTLY and (
        surrogate := fit_surrogate(log_joint, modes, cost, _SURROGATE_TOLERANCE, rng)
    ):
        (log_joint, error), cost = surrogate, SURROGATE_COST
    try:
        for fine, coarse, gap in refine(log_joint, modes, _first_order(space), cost):
            posterior = Meshed(space, fine, slices, gap + error)
            posterior.judged_by(Meshed(space, coarse, slices, gap + error))
            # A density needs closer nodes than the evidence does.
            if all(
                each and each.error < _MARGINAL_TOLERANCE
                for each in map(posterior.marginal, space.free)
            ):
                break
    except Unbounded:
        if model.proper:
            raise
        raise improper_posterior() from None
    shares = np.bincount(posterior.strata, posterior.shares, len(space.low))
    rounding = 1e-15 * abs(fine.log_total)
    return posterior, Estimate(fine.log_total, gap + error + rounding), shares


def _first_order(space: Space) -> tuple[int, ...]:
    """Order the axes with scales outermost, as other parameters' spreads tend to follow them."""
    typical = space.values([np.zeros(1)] * len(space.free), np.zeros(1, int))
    bounded = [np.isfinite(space.model.prior(name, typical).low).all() for name in space.free]
    return tuple(sorted(range(len(bounded)), key=lambda axis: not bounded[axis]))
