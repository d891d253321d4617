"""How the data moved the weights of a prior that is a mixture."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from runner.checks.context import CheckContext
from runner.checks.finding import Check, cell, code, percent
from runner.checks.sampling import draws, log_height
from runner.core.arrays import Array
from runner.core.errors import SpecError
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.parameter import Element
from runner.core.posterior import STANDARD_ERRORS
from runner.core.protocols import count_of, with_priors
from runner.distributions import Distribution, log_sum
from runner.inference import fit
from runner.language import Name
from runner.results.checks import CheckCell, CheckTable

# Enough to place a weight to about one percentage point.
_DRAWS = 20_000
# A region that no draw reached may still hold this probability: it is missed once in 400 times.
_UNSEEN = 6 / _DRAWS


def mixture(context: CheckContext) -> Check | None:
    """Give the weight of each component of a mixture prior, before and after the data."""
    rows: list[list[CheckCell]] = []
    moves = []
    for name, prior, after in _mixtures(context):
        for index, ((weight, part), each) in enumerate(zip(prior.parts(), after, strict=True)):
            text, before = part.text or f"component {index + 1}", math.exp(weight)
            rows.append([name, text, cell("probability", before), cell("probability", *each)])
            moves.append((round(each.value - before, 9), name, text, before, each.value))
    if not rows:
        return None
    _, name, text, before, weight = max(moves, key=lambda move: move[0])
    summary = (
        f"In the prior of {code(name)}, the data moved the weight of {code(text)} from "
        f"{percent(before)} to {percent(weight)}."
    )
    table = CheckTable("Each component's weight", ["", "Component", "Before", "After"], rows)
    return Check(None, summary, tables=[table])


def _mixtures(context: CheckContext) -> Iterator[tuple[str, Distribution, Sequence[Estimate]]]:
    model, groups = context.model, context.model.groups
    shares = groups and not groups.member and count_of(model, 0)
    if shares or not (model.has_data and model.summarised):
        return
    members: list[tuple[Density, str | None]] = (
        [(model, None)] if isinstance(model, Density) else []
    )
    if groups and groups.member:
        members = [(groups.member(i), groups.labels[i]) for i in context.outer_groups]
    for member, label in members:
        for name in member.parameters:
            if member.parents(name) or len((prior := member.prior(name, {})).parts()) < 2:
                continue
            after = _by_evidence(context, member, name, prior)
            own = name if label is None else Element(name, label)
            yield own, prior, after or _by_draws(context, own, prior)


def _by_evidence(
    context: CheckContext, model: Density, name: str, prior: Distribution
) -> list[Estimate] | None:
    """Weigh each component by its evidence, where it can be fitted alone."""
    if len(model.parameters) > 1 or context.on_grid:
        return None
    evidences = []
    for weight, part in prior.parts():
        if (alone := with_priors(model, {name: part})) is None:
            return None
        try:
            evidence = fit(alone, context.request.automatic()).log_evidence
        except SpecError:
            # The whole has a posterior, so a part can lack one only by ruling out the data.
            evidence = Estimate(-math.inf)
        assert evidence is not None
        evidences.append((weight + evidence.value, evidence.error))
    logs, errors = np.transpose(evidences)
    # The rounding of large logs counts too.
    error = 2 * errors.max() + 1e-15 * np.abs(logs[np.isfinite(logs)]).max()
    return [Estimate(weight, weight * error) for weight in np.exp(logs - log_sum(logs)).tolist()]


def _by_draws(context: CheckContext, name: str, prior: Distribution) -> list[Estimate]:
    """Given the parameter, the data say nothing more of which component it came from."""
    x: Array = draws(
        context.evaluator.expressions.posterior, [name], context.rng("mixture"), _DRAWS
    )[name]
    logs = np.array([w + log_height(part, x, prior) for w, part in prior.parts()])
    logs = np.minimum(logs, 1e300)
    shares = np.exp(logs - log_sum(logs, axis=0))
    # The posterior's own error, as it shows in the probability of lying below the median.
    estimated = context.evaluator.expressions.estimated(Name(name))
    middle = float(np.median(x))
    own = max(
        (abs(float(each.cdf(middle) - estimated.best.cdf(middle))) for each in estimated.halves),
        default=0,
    )
    sampling = STANDARD_ERRORS * shares.std(axis=1) / math.sqrt(_DRAWS) + _UNSEEN
    errors = sampling + 2 * own + estimated.best.error
    return [Estimate(*each) for each in zip(shares.mean(axis=1), errors, strict=True)]
