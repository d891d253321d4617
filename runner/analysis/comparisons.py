"""Groups against each other: the two of `contrast`, and every other group against `control`."""

import math
from contextlib import suppress

from runner.analysis.curves import add_curve, brief_summary
from runner.core.errors import SpecError, clip, suggest
from runner.core.model import Model
from runner.core.parameter import Element
from runner.language import Binary, Compare, Name
from runner.questions.answers import Answer
from runner.questions.evaluator import QuestionEvaluator
from runner.results.analysis import AnalysisResult
from runner.results.curves import Curve
from runner.results.record import as_record
from runner.results.summaries import AnswerResult, GroupComparison, Summary
from runner.spec import Node
lazy from runner.questions.stacked import StackedSolver

# Each comparison is several integrals, and a row of a table that somebody is to read.
MAX_COMPARED = 1_000
# A ratio of quantities that can be negative is given if both are this sure to be positive.
_SURELY_POSITIVE = 1e-3


def check_control(settings: Node, model: Model) -> None:
    """Refuse a `control` that is not one of several groups that can be compared."""
    if (control := settings.get("control")) is None:
        return
    if not (model.groups and model.groups.ranked):
        raise settings.key("control").refusal(
            "`control` names the group to compare the others with, but this analysis has no "
            "groups.",
            "Remove `control`, or name the groups of a `proportion`, `rate`, `mean` or `quantile` "
            "with `by` in `data`. In a `regression`, put the control first in `levels` instead.",
        )
    labels = model.groups.labels
    if not 2 <= len(labels) <= MAX_COMPARED:
        raise control.refusal(
            f"`control` needs from 2 to {MAX_COMPARED:,} groups, and there "
            + (f"is only `{clip(labels[0])}`." if len(labels) == 1 else f"are {len(labels):,}."),
            "Check `by` and `where`, or remove `control`.",
        )
    if control.text not in labels:
        cause = f"There is no group `{clip(control.text)}`."
        raise control.refusal(cause, suggest(control.text, labels))


def _compared_pairs(result: AnalysisResult, model: Model) -> list[tuple[str, str]]:
    """List the labels of each pair to compare."""
    if not (model.groups and model.groups.ranked):
        return []
    labels, control = model.groups.labels, result.control
    pairs = [(result.contrast[0], result.contrast[1])] if result.contrast else []
    if control:
        pairs += [(label, control) for label in labels if label != control]
    elif len(labels) == 2 and not pairs:
        pairs = [(labels[1], labels[0])]
    return list(dict.fromkeys(pairs))


def add_comparisons(result: AnalysisResult, evaluator: QuestionEvaluator, drawn: bool) -> None:
    """Compare the groups of `contrast` or the only two, and each other group with `control`."""
    model = evaluator.model
    if not (model.groups and (pairs := _compared_pairs(result, model))):
        return
    name, only_two = model.groups.parameters[0], len(model.groups.labels) == 2
    every = [(Element(name, first), Element(name, second)) for first, second in pairs]
    if isinstance(evaluator.solver, StackedSolver):
        evaluator.solver.stack.expect(every)
    for pair, names in zip(pairs, every, strict=True):
        is_main = result.contrast == [*pair] if result.contrast else only_two
        ratio = model.limits(names[0])[0] == 0 or (
            bool(result.control) and _surely_positive(evaluator, names)
        )
        try:
            shown = is_main and drawn
            both_ways = bool(result.control) or result.better == "lower" or not shown
            found = compare(result, evaluator, names, ratio=ratio, both_ways=both_ways, drawn=shown)
        except SpecError:
            # Without a control, nobody asked for the comparison.
            if result.control:
                raise
            continue
        if is_main:
            result.comparison = found
        if found.against == result.control:
            result.comparisons[found.of] = found


def _surely_positive(evaluator: QuestionEvaluator, names: tuple[Element, Element]) -> bool:
    expressions = evaluator.expressions
    marginals = (
        expressions.posterior.marginal(name) or expressions.estimated(Name(name)).best
        for name in names
    )
    return all(each.cdf(0.0) < _SURELY_POSITIVE for each in marginals)


def compare(
    result: AnalysisResult,
    evaluator: QuestionEvaluator,
    names: tuple[Element, Element],
    *,
    ratio: bool = False,
    both_ways: bool = False,
    drawn: bool = False,
) -> GroupComparison:
    """Compare one group's parameter with another's, and add the curves to `result` if `drawn`."""
    expressions, (first, second) = evaluator.expressions, map(Name, names)
    own = evaluator.solver if isinstance(evaluator.solver, StackedSolver) else None

    def chance(operator: str) -> AnswerResult:
        if own and (stacked := own.stack.chance(own.layer, names, upper=operator == ">")):
            return stacked.result()
        event = Compare(operator, first, second)
        return Answer("probability", *expressions.probability(event)).result()

    def contrast(key: str, operator: str, least: float) -> Summary | None:
        if own and (summary := own.stack.contrast(own.layer, names, operator == "/", result.level)):
            if drawn:
                points = as_record(own.stack.curve(names, operator == "/"), Curve)
                result.curves = {**(result.curves or {}), key: points}
            return summary
        # A ratio is not defined where both may be exactly 0, and nobody asked for it.
        with suppress(SpecError):
            estimated = expressions.estimated(Binary(operator, first, second))
            summary = brief_summary(estimated, f"the {key}", result.level)
            if all(map(math.isfinite, summary.eti)):
                if drawn:
                    add_curve(result, key, estimated, (least, math.inf))
                return summary
        return None

    return GroupComparison(
        of=names[0].label,
        against=names[1].label,
        higher=chance(">"),
        lower=chance("<") if both_ways else None,
        difference=contrast("difference", "-", -math.inf),
        ratio=contrast("ratio", "/", 0.0) if ratio else None,
    )
