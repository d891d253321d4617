"""The results of one analysis: its description, its fit, its answers and its checks."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from runner.analysis.answering import evaluator_for
from runner.analysis.comparisons import add_comparisons
from runner.analysis.curves import add_predictions, parameter_curves
from runner.analysis.figures import add_figures
from runner.analysis.headline import add_headline, named_finding, relative_changes
from runner.analysis.history import history_of
from runner.analysis.parameters import GROUPS, ParameterSummaries, TableColumns
from runner.analysis.split import add_split
from runner.checks import run_checks
from runner.core.errors import Problems, SpecError
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.core.rounding import stated_error
from runner.inference import Request
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.formulas import answer_all, answer_asked
from runner.questions.ranking import MAX_RANKED, rank
from runner.results.analysis import AnalysisResult, FitResult
from runner.results.quantities import AxisLabel
from runner.results.record import as_record, filled_fields
from runner.results.summaries import AnswerResult, GroupRank
from runner.spec import Analysis
lazy from runner.questions.stacked import Stack

# More variants than this can't be told apart in one figure, so they get no curves.
MAX_VARIANTS_DRAWN = 12
# Two methods that both state an error of 0 may still differ by this share of the median's scale.
_AGREEMENT = 1e-8


class SegmentPlace(NamedTuple):
    """How one segment of `for_each` stands among the others of its analysis."""

    stack: Stack | None
    layer: int
    # Whether they are so many that none gets a ranking or checks.
    is_brief: bool


def heading_fields(analysis: Analysis) -> dict[str, Any]:
    """Return the fields of an `AnalysisResult` that repeat the spec, by name."""
    settings = analysis.settings
    fields: dict[str, Any] = {"label": analysis.label} if analysis.label is not None else {}
    fields |= {"kind": analysis.kind, "title": analysis.title}
    fields |= {key: text for key, text in (("text", analysis.text), ("why", analysis.why)) if text}
    fields["level"] = analysis.level
    fields |= {
        key: settings[key].text for key in ("better", "pooling", "control") if key in settings
    }
    if "contrast" in settings:
        fields["contrast"] = [label.text for label in settings["contrast"].each()]
    if "axes" in settings:
        fields["axes"] = {
            name: AxisLabel(**{key: each.text for key, each in node.items()})
            if node.is_mapping
            else AxisLabel(name=node.text)
            for name, node in settings["axes"].items()
        }
    if finding := named_finding(analysis):
        fields["finding"] = finding
    fields["relative_changes"] = relative_changes(analysis)
    return fields


def analysis_fields(
    analysis: Analysis,
    model: Model,
    requests: Sequence[Request],
    fit_by: Callable[[int], Fit],
    siblings: int,
    segment: SegmentPlace | None = None,
) -> tuple[AnalysisResult, dict[str, TableColumns]]:
    """Return the results of an analysis or a variant, and a whole table for each array parameter.

    `fit_by` gives the fit for the request at an index. The first is the analysis's own, and any
    others are cross-checks. `siblings` is how many variants the analysis has. A `segment` of
    `for_each` gets no figures.
    """
    is_variant = analysis.label is not None
    drawn = not segment and (not is_variant or siblings <= MAX_VARIANTS_DRAWN)
    found, problems = fit_by(0), Problems()
    stack, layer = (segment.stack, segment.layer) if segment else (None, 0)
    evaluator = evaluator_for(analysis, model, requests[0], found, stack, layer)
    description = model.describe(found)
    answered = answer_all(analysis, evaluator, problems)
    problems.raise_any()
    own, tables = _fit_result(analysis, evaluator, answered.answers, drawn, segment)
    fields = filled_fields(description) | filled_fields(own) | heading_fields(analysis)
    result = AnalysisResult(**fields | answered._asdict())
    if segment or not is_variant:
        add_comparisons(result, evaluator, drawn=not segment)
    if not is_variant:
        add_predictions(result, evaluator)
        result.history = history_of(analysis, model, requests[0], found, evaluator.notes)
        if not segment:
            add_figures(result, evaluator)
        if not (segment and segment.is_brief):
            result.checks = run_checks(analysis, evaluator, requests[0], result)
        add_headline(result, analysis, evaluator)
    add_split(result, analysis, model)
    for index, request in enumerate(requests[1:], 1):
        other = fit_by(index)
        check = _cross_check(analysis, evaluator_for(analysis, model, request, other), drawn)
        check.notes[:0] = other.notes
        result.cross_checks[request.method] = check
        evaluator.notes += [*other.notes, *_disagreements(check, result)]
    result.notes = list(dict.fromkeys([*model.notes, *found.notes, *evaluator.notes]))
    for formula in analysis.tried:
        # A variant may lack a name that the condition uses.
        with suppress(SpecError):
            if not evaluator.gate(formula.tree, formula.source).passed:
                result.would_fail.append(formula.source)
    return result, tables


def _fit_result(
    analysis: Analysis,
    evaluator: QuestionEvaluator,
    answers: dict[str, AnswerResult],
    drawn: bool,
    segment: SegmentPlace | None = None,
) -> tuple[FitResult, dict[str, TableColumns]]:
    assert evaluator.fitted is not None
    found, groups = evaluator.fitted.fit, evaluator.model.groups
    log, error = found.log_evidence or (math.nan, math.nan)
    fields = {
        "kind": analysis.kind,
        "method": found.method,
        "log_evidence": log,
        "log_evidence_error": stated_error(error, max(1, abs(log))),
        **found.details,
    }
    result = as_record(fields | {"parameters": {}, "answers": {}, "notes": []}, FitResult)
    stack = segment and segment.stack
    stacked = stack.summaries(segment.layer, analysis.level) if segment and stack else {}
    summaries = ParameterSummaries(analysis, evaluator, stacked)
    summaries.add_to(result)
    result.answers, tables = answers, summaries.tables()
    result.curves = parameter_curves(evaluator, result.parameters) if drawn else {}
    is_brief = segment and segment.is_brief
    if groups and groups.ranked and not is_brief and 2 <= len(groups.labels) <= MAX_RANKED:
        names = [groups.name(index) for index in range(len(groups.labels))]
        lower = analysis.settings.text_of("better") == "lower"
        ranks = [GroupRank(**each) for each in rank(evaluator.expressions, names, lower=lower)]
        result.ranking = dict(zip(groups.labels, ranks, strict=True))
        tables[GROUPS]["best"] = [each.best for each in ranks]
        tables[GROUPS]["loss"] = [each.loss for each in ranks]
    return result, tables


def _cross_check(analysis: Analysis, evaluator: QuestionEvaluator, drawn: bool) -> FitResult:
    """An answer that this method can't vouch for is left out, and the reason is a note."""
    problems = Problems()
    answers = answer_asked(analysis.ask, evaluator, problems)
    result, _ = _fit_result(analysis, evaluator, answers, drawn)
    result.notes = [*evaluator.notes, *(each.cause for each in problems.found)]
    return result


def _disagreements(check: FitResult, main: FitResult) -> Iterator[str]:
    # A grid is another model, and says for itself where it differs.
    if "grid" in (check.method, main.method):
        return
    for name, own in check.parameters.items():
        other = main.parameters.get(name, own)
        scale = abs(own.median) + own.eti[1] - own.eti[0]
        if abs(own.median - other.median) > own.error + other.error + _AGREEMENT * scale:
            yield (
                f"`{check.method}` and `{main.method}` disagree on {name} by more than their "
                "numerical errors."
            )
