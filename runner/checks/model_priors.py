"""How a comparison of models depends on the priors within them, and not only on the prior odds."""

import math

import numpy as np

from runner.checks.alternatives import AlternativeFit
from runner.checks.bayes_factors import factor_text
from runner.checks.conclusions import conclusions_under, stated_conclusions
from runner.checks.context import MAX_WATCHED, CheckContext
from runner.checks.finding import Check, cell, code
from runner.checks.reweighting import MIN_SHARE, log_ratios, prior_points
from runner.checks.sensitivity import conclusions_table, flipped_gates, gate_clause
from runner.core.arrays import Array
from runner.core.estimate import Estimate
from runner.core.lists import joined
from runner.core.posterior import BATCHES, STANDARD_ERRORS, WeightedPoints
from runner.core.protocols import ModelComparison, Reweightable
from runner.distributions import log_sum
from runner.distributions.scaling import powered
from runner.distributions.weights import kish_size_of_logs

# Each way to change the priors, by its words and its power. Where reweighting can't reach the
# first of a list, the next is tried.
_CHANGES = (
    {"twice as wide": 1 / 4, "1.4 times as wide": 1 / 2, "1.1 times as wide": 0.8},
    {"half as wide": 4.0, "0.7 times as wide": 2.0, "0.9 times as wide": 1.25},
)
_WHY = (
    "A model's marginal likelihood is the average of its likelihood over its prior. So a wider "
    "prior on a coefficient that only one model has counts against that model, however large the "
    "sample. The other priors were applied by importance reweighting of each posterior, with the "
    "numerical errors shown. To refit with other priors, add analyses that state them."
)


def model_priors(context: CheckContext) -> Check | None:
    """Weigh the models again with every prior in each of them made wider, and then narrower."""
    comparison, result = context.model, context.result
    if not (isinstance(comparison, ModelComparison) and result.odds):
        return None
    compared = [each for each in comparison.compared() if isinstance(each[0], Reweightable)]
    if len(compared) < len(result.hypotheses):
        return None
    models = [
        (model, prior_points(model, fit().posterior))
        for model, fit in compared
        if isinstance(model, Reweightable)
    ]
    shifts: dict[str, list[Estimate]] = {}
    for change in _CHANGES:
        for words, power in change.items():
            reached = [shift for each in models if (shift := _evidence_shift(*each, power))]
            if len(reached) == len(models):
                shifts[words] = reached
                break
    if not shifts:
        return Check(None, "No other priors could be tried reliably for these models.", [_WHY])

    labels = list(result.hypotheses)
    names = sorted(labels, key=lambda name: -result.hypotheses[name].share)[:MAX_WATCHED]
    names = [name for name in labels if name in names]
    stated = stated_conclusions(context, context.model, names)
    fits = [
        AlternativeFit(words, f"each {words}", context.evaluator_of(comparison.with_shifts(each)))
        for words, each in shifts.items()
    ]
    tried = [(each, conclusions_under(context, each, names)) for each in fits]
    odds = min(result.odds, key=lambda each: each.log_posterior_odds)
    sides = [labels.index(odds.of), labels.index(odds.against)]
    logs = {
        words: odds.log_bayes_factor + each[sides[0]].value - each[sides[1]].value
        for words, each in shifts.items()
    }
    others = joined([f"{factor_text(log)} with them {words}" for words, log in logs.items()])
    flips = flipped_gates(stated, tried)
    summary = (
        f"The Bayes factor of {code(odds.of)} against {code(odds.against)} is "
        f"{factor_text(odds.log_bayes_factor)} with the models' priors as stated, {others}"
        f"{gate_clause(stated, tried, flips)}."
    )
    table = conclusions_table(context, stated, tried)
    for index, (label, own) in enumerate(result.hypotheses.items()):
        moved = [Estimate(0.0), *(each[index] for each in shifts.values())]
        cells = [cell("number", own.log_likelihood + x, own.error + error) for x, error in moved]
        table.rows.append([f"{label}, log evidence", *cells])
    if any(log * odds.log_bayes_factor < 0 for log in logs.values()):
        note = f"Which model the data favour depends on the width of their priors. {summary}"
        return Check(False, note, [_WHY], tables=[table], notes=[note])
    return Check(False if flips else None, summary, [_WHY], tables=[table])


def _evidence_shift(model: Reweightable, points: WeightedPoints, power: float) -> Estimate | None:
    """Return the rise in log evidence, which is the log posterior mean of the priors' ratio."""
    stated = model.independent_priors()
    priors = {name: powered(each, power) for name, each in stated.items()}
    ratios: Array = points.log_weights + log_ratios(stated, priors, points.values)
    if not kish_size_of_logs(ratios) >= MIN_SHARE * ratios.size:
        return None
    shift = float(log_sum(ratios)) - math.log(ratios.size)
    assert points.batches is not None
    means = np.bincount(points.batches, np.exp(ratios - shift)) / np.bincount(points.batches)
    return Estimate(shift, STANDARD_ERRORS * float(means.std(ddof=1)) / math.sqrt(BATCHES))
