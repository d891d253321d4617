"""What each Bayes factor makes of other prior odds, and whether a default prior's width made it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.checks.context import CheckContext
from runner.checks.finding import Check, cell, code, figure, percent
from runner.core.errors import clip
from runner.core.estimate import Estimate
from runner.core.parameter import parameter_of
from runner.core.protocols import Separable, with_priors
from runner.distributions import Distribution
from runner.distributions.continuous import Beta, Normal
from runner.distributions.scaling import rounded
from runner.language import parse, pinned_value, tied_names
from runner.results.checks import CheckCell, CheckTable
from runner.results.summaries import AnswerResult, brief_hypotheses

# The rows of the table, from a sceptic's odds to a believer's.
_PRIOR_ODDS = {"1 : 100": 0.01, "1 : 10": 0.1, "1 : 3": 1 / 3, "1 : 1": 1.0}
_PRIOR_ODDS |= {"3 : 1": 3.0, "10 : 1": 10.0, "100 : 1": 100.0}
# Each Bayes factor is a column, and more would not fit across a page.
_MAX_FACTORS = 4
DRIVEN = "The default prior drives this result"
# A narrower prior must reverse a Bayes factor by this much to earn a note.
_REVERSAL = math.log(3)
# A Bayes factor in a sentence is capped at this log, short of where a double overflows.
_MAX_LOG = 700


class BayesFactor(NamedTuple):
    """The log Bayes factor of the hypothesis `of` against the hypothesis `against`."""

    of: str
    against: str
    log: Estimate


def log_factor(answer: AnswerResult) -> Estimate | None:
    """Return the log of an answer that is a Bayes factor, or None for any other answer."""
    if answer.type == "log_bayes_factor":
        return Estimate(answer.number, answer.error)
    if answer.type != "bayes_factor":
        return None
    value, error = answer.number, answer.error
    if not 0 < value < math.inf:
        return Estimate(math.inf if value else -math.inf)
    return Estimate(math.log(value), -math.log1p(-min(error / value, 0.999)))


def factor_text(log: float) -> str:
    """Return a Bayes factor for a sentence, from its log."""
    return figure(math.exp(min(log, _MAX_LOG)))


def prior_odds(context: CheckContext) -> Check | None:
    """Turn each Bayes factor into posterior probabilities, across a range of prior odds."""
    distinct = {frozenset(each[:2]): each for each in reversed(list(_factors(context)))}
    if not (factors := list(distinct.values())[::-1][:_MAX_FACTORS]):
        return None
    level = context.evaluator.level
    rows: list[list[CheckCell]] = [
        [label, *(_chance(each.log, math.log(odds)) for each in factors)]
        for label, odds in _PRIOR_ODDS.items()
    ]
    needed = [Estimate(-each.log.value, each.log.error) for each in factors]
    least = f"Prior probability needed for a posterior of {figure(100 * level, 6)}%"
    rows.append([least, *(_chance(each, special.logit(level)) for each in needed)])
    sides = [[clip(side) for side in brief_hypotheses(each.of, each.against)] for each in factors]
    columns = ["Prior odds", *map(" against ".join, sides)]
    table = CheckTable(
        "Posterior probability of the first hypothesis, assuming that one of the two is true",
        columns,
        rows,
    )
    (of, against), log = sides[0], factors[0].log.value
    low, even, high = (percent(special.expit(log + k * math.log(10))) for k in (-1, 0, 1))
    summary = (
        f"The posterior probability of {code(of)}, against {code(against)}, is {even} at even "
        f"prior odds, {low} at prior odds of 1 : 10, and {high} at 10 : 1."
    )
    notes = [note for each in factors if (note := _reversal(context, each))][:1]
    if notes:
        said = any(note.startswith(DRIVEN) for note in context.evaluator.notes)
        turned = "A Bayes factor here depends on the width of the default prior."
        return Check(False, turned, [*notes, summary], tables=[table], notes=notes * (not said))
    return Check(None, summary, tables=[table])


def _chance(log: Estimate, log_odds: float) -> CheckCell:
    low, chance, high = special.expit(log.value + log_odds + log.error * np.array([-1, 0, 1]))
    return cell("probability", chance, max(high - chance, chance - low))


def _factors(context: CheckContext) -> Iterator[BayesFactor]:
    result = context.result
    gates = [each for gate in result.expectations for each in gate.values.values()]
    for answer in [*result.answers.values(), *gates, *result.filled.values()]:
        if (log := log_factor(answer)) and not math.isnan(log.value):
            yield BayesFactor(answer.of, answer.against, log)
    if context.model.has_data and result.odds:
        odds = min(result.odds, key=lambda each: round(each.log_posterior_odds, 9))
        if not math.isnan(odds.log_bayes_factor):
            yield BayesFactor(odds.of, odds.against, Estimate(odds.log_bayes_factor, odds.error))


def _reversal(context: CheckContext, factor: BayesFactor) -> str | None:
    """A wide prior can make a point win though the data lie well away from it (Lindley, 1957)."""
    if not context.prior_is_default or context.on_grid:
        return None
    point, rival = factor[:2] if factor.log.value > 0 else factor[1::-1]
    if (narrow := _narrow_prior(context, point)) is None:
        return None
    whole = context.model
    focused = whole.focused(context.named_groups) if isinstance(whole, Separable) else whole
    if (model := with_priors(focused, dict([narrow]))) is None:
        return None
    evaluator = context.evaluator_of(model)
    evaluator.answers |= context.evaluator.answers
    log = evaluator.answer(parse(f"log_bf({rival}, {point})")).value
    if log < _REVERSAL:
        return None
    stated, other = factor_text(abs(factor.log.value)), factor_text(log)
    return (
        f"The Bayes factor depends on the width of the default prior. It favours {code(point)} by "
        f"{stated} to 1, but under the narrower {code(narrow[1].text or '')} it favours "
        f"{code(rival)} by {other} to 1. State a `prior` as wide as the differences you thought "
        "plausible before seeing these data."
    )


def _narrow_prior(context: CheckContext, point: str) -> tuple[str, Distribution] | None:
    """Centred on the point, and as wide as the data are far from it, if they are far."""
    tree, summaries = parse(point), context.result.parameters
    pinned = pinned_value(tree) if not context.model.groups else None
    names = [pinned[0]] if pinned else tied_names(tree)
    if not names or not all(name in summaries for name in names):
        return None
    medians = np.array([summaries[name].median for name in names])
    centre = pinned[1] if pinned else float(medians.mean())
    spread = float(abs(medians[0] - centre) if pinned else medians.std(ddof=1))
    if not spread > min(summaries[name].sd for name in names):
        return None
    name = parameter_of(names[0])
    if context.model.limits(names[0]) == (-math.inf, math.inf):
        return name, Normal(centre, rounded(spread, 2))
    size = rounded(centre * (1 - centre) / spread**2, 2)
    if context.model.limits(names[0]) != (0, 1) or size <= 2:
        return None
    return name, Beta(rounded(centre * size, 4), rounded((1 - centre) * size, 4))
