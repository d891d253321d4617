"""The other priors that the sensitivity check tries, each refitted or reached by reweighting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from runner.checks.context import CheckContext
from runner.checks.monte_carlo import with_monte_carlo
from runner.checks.reweighting import Reweighter
from runner.core.errors import SpecError, clip
from runner.core.model import Model
from runner.core.protocols import Alternative, AlternativePriors, Reweightable, with_priors
from runner.distributions import Distribution, truncate
from runner.distributions.continuous import Normal
from runner.distributions.scaling import POWERS, powered, prior_text, rounded
from runner.language import Compare, Expr, names_in
from runner.questions.evaluator import QuestionEvaluator

# Fitting a larger grid again for each prior would take several times as long as the analysis.
_MAX_REFITTED_POINTS = 200_000
# Each parameter whose prior is changed alone adds two columns to the table.
_MAX_TESTED = 2
# A model of arrays may have hundreds of priors, and more than these are not written out.
_MAX_WRITTEN = 4
# Where reweighting can't reach a power, its cube root is tried.
_STEPS = (("", 1), ("a little ", 1 / 3))


@dataclass(frozen=True)
class AlternativeFit:
    """The analysis under one other prior."""

    # Such as "weaker".
    name: str
    # As the spec would write it.
    prior: str
    # None where there is no answer to trust, and then `trouble` says why.
    evaluator: QuestionEvaluator | None
    reweighted: bool = False
    trouble: str = ""
    # A slower evaluator with smaller errors, for a gate that the first finds too close to call.
    precise: QuestionEvaluator | None = None


def alternative_fits(
    context: CheckContext, model: Model, names: Sequence[str]
) -> list[AlternativeFit]:
    """Fit the model's own alternative priors, or else its priors raised to a few powers.

    `model` may have fewer groups than the analysis, but has every parameter in `names`.
    """
    alternatives = model.alternatives() if isinstance(model, AlternativePriors) else None
    if alternatives is not None:
        return [_refitted(context, each) for each in alternatives]
    return list(_scaled(context, names)) if context.free else []


def _refitted(context: CheckContext, alternative: Alternative) -> AlternativeFit:
    name, prior, model = alternative.name, alternative.prior, alternative.model
    if (context.result.grid_points or 0) > _MAX_REFITTED_POINTS:
        trouble = f"The grid has over {_MAX_REFITTED_POINTS:,} points."
        return AlternativeFit(name, prior, None, trouble=trouble)
    try:
        evaluator = context.evaluator_of(model)
    except SpecError as error:
        return AlternativeFit(name, prior, None, trouble=error.problems[0].cause)
    if context.on_grid:
        return AlternativeFit(name, prior, evaluator)
    return AlternativeFit(name, prior, with_monte_carlo(evaluator), precise=evaluator)


def _scaled(context: CheckContext, names: Sequence[str]) -> Iterator[AlternativeFit]:
    """All priors together, and then alone that of each parameter that a Bayes factor pins."""
    model = context.model
    free, pinned = list(context.free), [event for event in context.weighed if _is_equality(event)]
    tested = [name for name in free if any(name in names_in(event) for event in pinned)]
    # With a cheap refit, every Bayes factor is answered under all the changes at once.
    if len(free) < 2 or with_priors(model, context.free):
        tested = []
    reweighter = cache(lambda: Reweighter(context, names))
    for chosen in [free, *([name] for name in tested[:_MAX_TESTED])]:
        for word, power in POWERS.items():
            title = word if chosen is free else f"{word} for {chosen[0]}"
            if not (priors := _powered(context, chosen, power)):
                continue
            if (other := with_priors(model, priors)) is not None:
                yield _refitted(
                    context, Alternative(title, _written(context, priors, power), other)
                )
                continue
            for adverb, step in _STEPS:
                milder = _powered(context, chosen, rounded(power**step, 2))
                if evaluator := reweighter().under(milder):
                    yield AlternativeFit(
                        adverb + title, _written(context, milder, power**step), evaluator, True
                    )
                    break
            else:
                trouble = "Its posterior is too far from this one to reach by reweighting."
                yield AlternativeFit(title, _written(context, priors, power), None, trouble=trouble)


def _powered(context: CheckContext, names: Sequence[str], power: float) -> dict[str, Distribution]:
    found = {}
    for name in names:
        prior = context.free[name]
        if (other := powered(prior, power)) is not prior:
            found[name] = other
        elif not prior.proper and power > 1 and name in context.result.parameters:
            # Beside a flat prior, a mild one: centred on 0, and wider than the estimate is large.
            size = max(map(abs, context.result.parameters[name].eti))
            mild = Normal(0, rounded(2 * size / (power - 1), 1))
            found[name] = truncate(mild, float(prior.low), float(prior.high))
    return found


def _written(context: CheckContext, priors: Mapping[str, Distribution], power: float) -> str:
    if len(priors) > _MAX_WRITTEN and isinstance(context.model, Reweightable):
        return f"each raised to the power {rounded(power, 2):g}"
    several = max(len(context.with_priors), len(context.free)) > 1
    texts = [
        f"{name} ~ " * several + prior_text(each, rounded(power, 2))
        for name, each in priors.items()
    ]
    return clip("; ".join(texts), 400)


def _is_equality(event: Expr) -> bool:
    return isinstance(event, Compare) and event.operator in ("==", "!=")
