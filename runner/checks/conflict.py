"""Whether the prior found the data very surprising."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.checks.context import CheckContext
from runner.checks.finding import Check, cell, code, rarity
from runner.checks.sampling import sampled_quantiles
from runner.core.estimate import Estimate
from runner.core.parameter import Element
from runner.core.protocols import Count, CountData, Reweightable, count_of
from runner.distributions import Distribution
from runner.distributions.continuous import Beta
from runner.distributions.positive import Gamma
from runner.results.checks import CheckCell, CheckTable

# A note needs a two-sided tail below this, shared out among the parameters and groups.
SURPRISING = 0.002
# Normal scores at which a tail is bracketed. Beyond 7 lies a probability of only 1e-12.
_SCORES = np.linspace(-7, 7, 225)
# Data that hardly narrow the prior say too little to be divided by, so they are taken to have
# removed at least this share of its variance.
_MIN_NARROWING = 0.25
# A normal score is an approximation, and is shown to two places at most.
_SCORE_ERROR = 0.005
# The prior counts as sparse where its log density is this far below that at its median.
_SPARSE = 0.1
# A table of more parameters than this would not fit on a page.
_MAX_LISTED = 24
# Draws this far apart in a chain are taken as independent.
_THINNING = 8
_APPROXIMATE = (
    "A z-score is the number of standard deviations between the data and what the prior predicts. "
    "It is a normal approximation, computed from the posterior."
)


class PriorTail(NamedTuple):
    """How far the data on one parameter lie in the tail of what the prior predicts."""

    name: str
    # The prior probability of data at least as far out, doubled for the other side.
    tail: Estimate
    higher: bool
    # Data at the very end of a range may lie in a tail, and yet where the prior is densest.
    sparse: bool
    # The normal score that `tail` was approximated from, if it was.
    score: Estimate | None = None


def conflict(context: CheckContext) -> Check | None:
    """Look for a conflict of prior and data, by the prior predictive tail of each parameter.

    The tail is exact for a count, and otherwise a normal approximation.
    """
    model = context.model
    if not (model.has_data and model.summarised):
        return None
    if isinstance(model, CountData) and model.is_vague():
        return Check(True, "The prior is so broad that no data could conflict with it.")
    if not (found := list(_tails(context))):
        return None
    groups = model.groups
    looks = max(
        len(found), len(groups.labels) if groups and isinstance(found[-1].name, Element) else 1
    )
    rows: list[list[CheckCell]] = [
        [each.name, None, cell("number", *each.score)]
        if each.score
        else [each.name, cell("probability", *each.tail), None]
        for each in found
    ]
    columns = ["", "Prior predictive p-value", "z-score"]
    kept = [0, *(i for i in (1, 2) if any(row[i] for row in rows))]
    table = CheckTable(
        "The data compared with the prior predictive distribution",
        [columns[i] for i in kept],
        [[r[i] for i in kept] for r in rows],
    )
    detail = [_APPROXIMATE] if 2 in kept else []
    worst = min(found, key=lambda each: (not each.sparse, each.tail.value))
    if not (worst.sparse and worst.tail.value * looks < SURPRISING):
        return Check(
            True,
            "There is no sign of conflict between the prior and the data.",
            detail,
            tables=[table],
        )
    summary = (
        f"The prior and the data conflict: the data put {code(worst.name)} far "
        f"{'higher' if worst.higher else 'lower'} than the prior does. Under the prior, data this "
        f"extreme would occur {rarity(worst.tail.value)}."
    )
    mend = (
        "The posterior is then a compromise that neither may support. Check the units and the "
        "prior's source. To make the prior robust, widen it, or mix it with a broad prior."
    )
    return Check(False, summary, [mend, *detail], tables=[table], notes=[f"{summary} {mend}"])


def _tails(context: CheckContext) -> Iterator[PriorTail]:
    model, groups = context.model, context.model.groups
    prior = cache(context.fitted.prior)
    places: list[tuple[str, int | None]] = []
    if groups and context.group_by_group:
        places = [
            (groups.name(i, name), i) for i in context.outer_groups for name in groups.parameters
        ]
    elif isinstance(model, Reweightable):
        yield from _of_draws(context, model)
    else:
        places = [(name, None) for name in context.with_priors]
    for name, group in places:
        alone = group is None and name in context.free
        marginal = context.free[name] if alone else prior().marginal(name)
        if marginal is None or not marginal.proper:
            continue
        if (count := count_of(model, group)) is not None:
            if count.size:
                yield _of_count(name, marginal, count)
        elif not marginal.has_atoms and (summary := context.result.parameters.get(name)):
            ends = [summary.eti[0], summary.median, summary.eti[1]]
            yield _of_posterior(name, marginal, ends, summary.error, context.evaluator.level)


def _of_draws(context: CheckContext, model: Reweightable) -> Iterator[PriorTail]:
    level, summaries = context.evaluator.level, context.result.parameters
    unreported = model.unreported_draws(context.evaluator.expressions.posterior)
    for name, prior in islice(context.free.items(), _MAX_LISTED):
        if summary := summaries.get(name):
            ends, error = [summary.eti[0], summary.median, summary.eti[1]], summary.error
        elif name in unreported:
            shares = np.array([1 - level, 1, 1 + level]) / 2
            quantiles, errors = sampled_quantiles(unreported[name][::_THINNING], shares)
            ends, error = quantiles.tolist(), float(errors.max())
        else:
            continue
        if prior.proper:
            yield _of_posterior(name, prior, ends, error, level)


def _of_count(name: str, prior: Distribution, count: Count) -> PriorTail:
    estimate, centre = count.seen / count.size, float(prior.quantile(0.5))
    higher = estimate > centre
    tail, error = _count_tail(prior, count, higher)
    inner = (count.seen + 0.5) / (count.size + count.bounded)
    doubled = Estimate(min(2 * tail, 1.0), 2 * error)
    return PriorTail(name, doubled, higher, _is_sparse(prior, inner, centre))


def _count_tail(prior: Distribution, count: Count, upper: bool) -> Estimate:
    """The prior probability of as many or more, or as few or fewer.

    The k-th success comes within the trials exactly when p exceeds a beta variable, and the k-th
    event within the exposure when the rate exceeds a gamma one. The prior's tail is monotone, so
    its values at that variable's quantiles bracket its mean.
    """
    k = count.seen + (not upper)
    if k == 0 or (count.bounded and k > count.size):
        return Estimate(1.0)
    threshold = Beta(k, count.size - k + 1) if count.bounded else Gamma(k, count.size)
    tails = np.concatenate([[upper], prior.tail(threshold.at_score(_SCORES), upper), [not upper]])
    masses = np.diff(special.ndtr(_SCORES), prepend=0, append=1)
    one, other = float(masses @ tails[1:]), float(masses @ tails[:-1])
    return Estimate((one + other) / 2, abs(one - other) / 2 + prior.error + 1e-15)


def _of_posterior(
    name: str, prior: Distribution, ends: list[float], error: float, level: float
) -> PriorTail:
    """On the scale where the prior is standard normal, a posterior of mean m and sd s comes from
    data that are m / sqrt(1 - s^2) standard deviations out.
    """
    x = np.array(ends) + error * np.array(
        [[0, 0, 0], [-1, 1, 1], [1, -1, -1], [1, 1, -1], [-1, -1, 1]]
    )
    below, above = prior.log_tail(x, False), prior.log_tail(x, True)
    scores = np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
    low, middle, high = np.clip(scores, -1e6, 1e6).T
    spread = (high - low) / (2 * special.ndtri((1 + level) / 2))
    z = middle / np.sqrt(np.maximum(1 - spread**2, _MIN_NARROWING))
    score = Estimate(float(z[0]), float(np.abs(z - z[0]).max()) + _SCORE_ERROR)
    sparse = _is_sparse(prior, ends[1], float(prior.quantile(0.5)))
    return PriorTail(name, Estimate(math.erfc(abs(z[0]) / math.sqrt(2))), z[0] > 0, sparse, score)


def _is_sparse(prior: Distribution, x: float, centre: float) -> bool:
    if prior.has_atoms:
        return True
    there, central = prior.log_density(np.array([x, centre]))
    return bool(there < central - _SPARSE)
