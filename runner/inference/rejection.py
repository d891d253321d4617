"""Draw from the prior, simulate data, and keep the draws that match exactly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import BATCHES, Fit, WeightedPoints
from runner.core.progress import report_progress
from runner.core.protocols import Refit, Simulator
from runner.distributions import log_sum
from runner.inference.request import Request
from runner.inference.space import Space
from runner.posteriors import PointsPosterior, draw_conditionals
lazy from runner.inference.modes import find_modes

# Enough for a mean to 0.04 sd.
DEFAULT_DRAWS = 10_000
# About a minute's work. A run may pass it by a tenth, since it is judged from an estimate.
MAX_SIMULATIONS, _OVERRUN = 1e9, 1.1
# Rounds of simulations double from a size that wastes little to one that bounds the memory.
_FIRST_ROUND, _LARGEST_ROUND = 1 << 13, 1 << 20
# A pilot of this many draws from the prior estimates an acceptance rate above this well enough.
_PILOT_DRAWS, _PILOT_RATE = 1 << 12, 1e-3
# Laplace's approximation is trusted to within this factor.
_LAPLACE_SLACK = 1000


def check(model: Density, request: Request) -> None:
    """Refuse a model whose data can't be matched exactly, or whose prior has no draws."""
    if not (isinstance(model, Simulator) and model.discrete_data):
        raise refusal(
            "`rejection` keeps exact matches, so it needs discrete data, such as counts.",
            "Leave `method` out.",
        )
    if not model.proper:
        raise refusal(
            "`rejection` draws from the prior, and an improper prior has no draws.",
            "Give a proper `prior`, or leave `method` out.",
        )


def check_effort(models: Sequence[Density], request: Request, best: Refit) -> None:
    """Refuse before the first draw, if these models together would need too many."""
    draws = request.draws or DEFAULT_DRAWS
    log_rate = -float(log_sum([-_log_acceptance(each, request, best) for each in models]))
    if math.log(draws) - log_rate > math.log(MAX_SIMULATIONS):
        raise _hopeless(draws, log_rate)


def fit(model: Density, request: Request, best: Refit) -> Fit:
    """Return the accepted draws, and their rate as the evidence. `check_effort` comes first."""
    draws, rng, factorised = request.draws or DEFAULT_DRAWS, request.rng(), model.factorised_prior()
    assert isinstance(model, Simulator)
    kept: list[dict[str, Array]] = []
    accepted = simulations = 0
    # The rounds depend on nothing computed, so that rounding can't change which draws are made.
    size = _FIRST_ROUND
    while accepted < draws:
        if simulations > _OVERRUN * MAX_SIMULATIONS:
            raise _hopeless(draws, math.log((accepted + 1) / simulations))
        report_progress("Rejection sampling", accepted / draws)
        values = draw_conditionals(factorised, rng, size)
        matched = np.broadcast_to(model.matches(values, rng) if model.has_data else True, size)
        hits = np.flatnonzero(matched)[: draws - accepted]
        kept.append({name: x[hits] for name, x in values.items()})
        accepted += hits.size
        simulations += size if accepted < draws else int(hits[-1]) + 1
        size = min(2 * size, _LARGEST_ROUND)
    points = {name: np.concatenate([each.pop(name) for each in kept]) for name in model.parameters}
    batches = np.resize(np.arange(BATCHES, dtype=np.uint8), draws)
    accepted_points = WeightedPoints(points, np.broadcast_to(0.0, draws), batches, independent=True)
    rate = draws / simulations
    # A bound on a count of matches, which holds where nearly all or nearly none are accepted.
    error = (3.5 * math.sqrt((1 - rate) * draws) + 3) / draws * model.has_data
    evidence = Estimate(math.log(rate), error)
    return Fit(
        "rejection", PointsPosterior(accepted_points), evidence, details=details(draws, simulations)
    )


def details(draws: int, simulations: int) -> dict[str, Any]:
    """Return what the results say of a run that accepted `draws` of its `simulations`."""
    return {"draws": draws, "simulations": simulations, "acceptance_rate": draws / simulations}


@np.errstate(all="ignore")
def _log_acceptance(model: Density, request: Request, best: Refit) -> float:
    """Estimate the log chance of a match, which is the evidence, as roughly as will do."""
    if len(model.parameters) > 1:
        size, rng = _PILOT_DRAWS, request.branch("pilot").rng()
        values = draw_conditionals(model.factorised_prior(), rng, size)
        logs = np.broadcast_to(model.log_likelihood(values), size)
        rough = float(log_sum(logs)) - math.log(size)
        if rough > math.log(_PILOT_RATE):
            return rough
        masses = find_modes(Space.whole(model, frozenset(model.parameters)), rng).log_masses
        # Laplace's approximation is enough to see that a match is far out of reach.
        hopeless = math.log((request.draws or DEFAULT_DRAWS) / MAX_SIMULATIONS / _LAPLACE_SLACK)
        if masses.size and (rough := max(rough, float(log_sum(masses)))) < hopeless:
            return rough
    evidence = best(model).log_evidence
    return evidence.value if evidence else 0.0


def _hopeless(draws: int, log_rate: float) -> SpecError:
    power, rest = divmod(round((math.log(draws) - log_rate) / math.log(10), 2), 1)
    return refusal(
        f"`rejection` would need about {10**rest:.2g}e{power:.0f} simulations to accept "
        f"{draws:,} draws, past the limit of 1e9.",
        "Leave `method` out for an answer with no sampling, or ask for fewer `draws`.",
    )
