"""Answers and gates in words."""

import copy
import math
import re
from collections.abc import Mapping, Sequence

from runner.core.lists import joined
from runner.report.blocks import GateVerdict
from runner.report.digits import Digits, Scale
from runner.report.inline import Inline, code, rich
from runner.report.markup import quoted
from runner.report.numbers import (
    FormattedNumber,
    counted,
    format_level,
    format_log,
    format_number,
    format_probability,
    format_ratio,
)
from runner.report.subjects import subject_of
from runner.report.view import AnalysisView
from runner.results.analysis import AnalysisResult
from runner.results.summaries import AnswerResult, ExpectationResult, Summary, brief_hypotheses

_LITERAL = re.compile(r"(?<![\w.])(\d*\.?\d+(?:e[-+]?\d+)?)(%?)")
# A probability has at most four decimals, so a smaller error than this changes none of them.
_NEGLIGIBLE_ERROR = 1e-6
# A gate's value has at least the usual four digits, and at most those of a double.
_GATE_DIGITS = range(4, 16)
# At four digits, a probability within this of 1 would be written as 1.
_ROUNDS_TO_ONE = 5e-5
# Logs that differ by less than this differ by rounding alone.
LOG_ROUNDING = 1e-12


def format_answer(
    answer: AnswerResult,
    analysis: AnalysisView | None = None,
    question: str = "",
    with_error: bool = False,
) -> str:
    """Write an answer. Given its analysis, a parameter's summary is on that parameter's scale.

    `question` serves an answer that has none of its own. `with_error` adds the numerical error
    where that has cost a digit.
    """
    scale, summary = subject_of(analysis, answer.question or question)
    written = _written(answer, scale, summary)
    text = str(written)
    if with_error and answer.type != "condition" and _costs_a_digit(answer, scale, summary):
        on = Scale(100, "%") if answer.type == "probability" else scale
        text += f" ({Digits(on, None, answer.error).bound()})"
    return FormattedNumber.of(scale.with_words(text), *getattr(written, "values", ()))


def _costs_a_digit(answer: AnswerResult, scale: Scale, summary: Summary | None) -> bool:
    if answer.error <= (_NEGLIGIBLE_ERROR if answer.type == "probability" else 0):
        return False
    # An error of exactly 0 would also drop trailing zeros.
    precise = copy.replace(answer, error=1e-300)
    return _written(answer, scale, summary) != _written(precise, scale, summary)


def _written(answer: AnswerResult, scale: Scale, summary: Summary | None) -> str:
    error = answer.error
    if not answer.is_number:
        pieces = answer.intervals
        if not error and scale.factor == 1 and all(x % 1 == 0 for ends in pieces for x in ends):
            return Digits(scale, None).region(pieces)
        widest = max(pieces, key=lambda piece: piece[1] - piece[0])
        return Digits.of_intervals(scale, [widest], error).region(pieces)
    value = answer.number
    if answer.type == "probability":
        return format_probability(value, error)
    if answer.type in ("odds", "bayes_factor"):
        return format_ratio(value, error)
    if answer.type == "condition":
        return "too close to call" if error else "true" if value else "false"
    if summary:
        return Digits.of_intervals(scale, [summary.eti], error).number(value)
    scaled = format_number(value * scale.factor, error * scale.factor)
    return FormattedNumber.of(scaled + scale.sign, value)


def meaning_of(answer: AnswerResult) -> Inline:
    """Say what an answer's value is, where the question alone does not."""
    if answer.level is not None:
        shape = "highest-density region" if answer.type == "region" else "equal-tailed interval"
        return f"{format_level(answer.level)} {shape}"
    if not answer.of or math.isnan(answer.number):
        return ""
    of, against = map(code, brief_hypotheses(answer.of, answer.against))
    if answer.type == "odds":
        return rich(t"Odds of {of} against {against}")
    log_factor = log_factor_of(answer)
    return favoured(of, against, *log_factor) if log_factor else ""


def log_factor_of(answer: AnswerResult) -> tuple[float, float] | None:
    """Return the log of an answer that is a Bayes factor, with its error."""
    if not answer.of or answer.type == "odds" or math.isnan(value := answer.number):
        return None
    if answer.type == "log_bayes_factor":
        return value, answer.error
    if not 0 < value < math.inf:
        return math.inf if value else -math.inf, 0
    return math.log(value), answer.error / value


def favoured(of: Inline, against: Inline, log_factor: float, error: float) -> Inline:
    """State a log Bayes factor in the direction that the data favour."""
    size = abs(log_factor)
    if size <= error + LOG_ROUNDING:
        return rich(t"The data favour neither {of} nor {against}")
    first, second = (of, against) if log_factor > 0 else (against, of)
    factor = format_log(size, error) if size < math.inf else "over 10³⁰⁸"
    return rich(t"The data favour {first} over {second} by {factor} to 1")


def filled_texts(
    filled: Mapping[str, AnswerResult],
    analyses: Sequence[AnalysisView],
    own: AnalysisView | None = None,
) -> dict[str, str]:
    """Write the value of each `{{ }}`, which names an answer or else is a question for `own`."""
    named = {
        key: (analysis, answer.question)
        for analysis in analyses
        for name, answer in analysis.result.answers.items()
        for key in (name, f"{analysis.id}[{name}]")
    }
    texts = {}
    for source, answer in filled.items():
        whole = source.removesuffix("[low]").removesuffix("[high]")
        analysis, question = named.get(source) or named.get(whole) or (own, whole)
        texts[source] = format_answer(answer, analysis, question)
    return texts


def gate_verdict(expectation: ExpectationResult) -> GateVerdict:
    """Say how a gate came out, and on what values."""
    condition, passed = expectation.condition, expectation.passed
    verdict = "too close to call" if expectation.too_close else "passed" if passed else "failed"
    values = {name: _gate_value(answer, condition) for name, answer in expectation.values.items()}
    detail = "; ".join(f"{name} is {value}" for name, value in values.items())
    if len(values) == 1 and re.match(rf"{re.escape(next(iter(values)))}\s*[<>]", condition):
        detail = f"it is {next(iter(values.values()))}"
    if missed := [quoted(label) for label in expectation.missed_by]:
        first = f"; for {missed[0]}" * (len(missed) > 1)
        detail = f"for {joined(missed)}{first}, {detail}".removesuffix(", ")
    return GateVerdict(condition, passed, verdict, detail, expectation.name)


def with_variants(gate: GateVerdict, variants: Sequence[AnalysisResult]) -> GateVerdict:
    """Add to a gate's detail how many of the analysis's variants would fail it, if any would."""
    if not (failing := sum(gate.condition in each.would_fail for each in variants)):
        return gate
    said = f"{failing:,} of {counted(len(variants), 'variant')} would fail"
    return copy.replace(gate, detail="; ".join(filter(None, [gate.detail, said])))


def _gate_value(answer: AnswerResult, condition: str) -> str:
    """Write a decimal with digits enough to tell it from every threshold, and from 1."""
    if not answer.is_number or answer.type == "condition":
        return format_answer(answer)
    value, error = answer.number, answer.error
    thresholds = [float(x) / (100 if percent else 1) for x, percent in _LITERAL.findall(condition)]
    if answer.type == "probability" and 1 - value < max(_ROUNDS_TO_ONE, error):
        places = min(math.floor(-math.log10(max(1 - value + error, _ROUNDS_TO_ONE))), 4)
        if places > 0 and not any(1 - 10**-places < x < 1 for x in thresholds):
            return f"over 0.{'9' * places}"
    distinct = (n for n in _GATE_DIGITS if float(f"{value:.{n}g}") not in (1.0, *thresholds))
    return format_number(value, error, next(distinct, _GATE_DIGITS[0]))
