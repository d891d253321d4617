"""What a question summarises, and so the scale on which its answer is read."""

import re

from runner.core.parameter import parameter_of
from runner.report.digits import Scale
from runner.report.units import multiple_in
from runner.report.view import AnalysisView, bare
from runner.results.summaries import Summary

# A summary of one expression, which may be followed by a level or a probability.
_SUMMARY_OF = re.compile(r"(?:mean|sd|median|quantile|eti|hdi)\((.+?)(?:,[\w.%=+-]*)?\)")
_PER_CENT = Scale(100, "%")


def subject_of(analysis: AnalysisView | None, question: str) -> tuple[Scale, Summary | None]:
    """Return the scale of a question's answer, and the summary of any one parameter in it.

    An answer has a scale if it summarises one parameter, a difference within one array or a
    relative change, or if the spec's `finding` gives it a unit.
    """
    if analysis is None:
        return Scale(), None
    subject, unit = _subject(question), _stated_unit(analysis, question)
    scale, summary, measure = Scale(), None, ""
    if operands := _operands(analysis, subject):
        scale = analysis.quantity(operands[0]).scale
        measure = analysis.result.quantities[parameter_of(operands[0])].unit
        if len(operands) == 1:
            summary = analysis.parameters[operands[0]]
        else:
            scale = scale.difference()
    elif question in analysis.result.relative_changes:
        return _PER_CENT, None
    if not unit:
        return scale, summary
    # As under `axes`, only a share or a rate is ever multiplied.
    if measure in ("share", "rate") and unit != "%" and (multiple := multiple_in(unit)):
        return Scale(multiple, words=unit), summary
    if scale.factor == 1 and measure != "share":
        scale = Scale(sign=unit) if unit == "%" else Scale(words=unit)
    return scale, summary


def _subject(question: str) -> str:
    found = _SUMMARY_OF.fullmatch(bare(question))
    return found[1] if found else ""


def _stated_unit(analysis: AnalysisView, question: str) -> str:
    """Return the unit of the spec's `finding`, for every summary of the same quantity."""
    named = analysis.result.finding
    answer = analysis.result.answers.get(named.answer) if named else None
    if not (named and answer and answer.type in ("number", "interval", "region")):
        return ""
    own, other = (_subject(each) or bare(each) for each in (question, answer.question))
    return named.unit if own == other else ""


def _operands(analysis: AnalysisView, subject: str) -> list[str]:
    """Return the one parameter that a subject names, or the two elements that it subtracts."""
    names = analysis.names_in_questions
    if name := names.get(subject):
        return [name]
    for minus in re.finditer("-", subject):
        first, second = names.get(subject[: minus.start()]), names.get(subject[minus.end() :])
        if first and second and parameter_of(first) == parameter_of(second):
            return [first, second]
    return []
