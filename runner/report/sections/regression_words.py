"""The effects of predictors in words, and the finding that leads with them."""

import math
import re
from collections.abc import Iterator

from runner.core.lists import joined
from runner.core.parameter import REAL, UNIT_INTERVAL
from runner.report.claims import (
    UNDECIDED,
    Headline,
    estimate_in_words,
    headline,
    interval_in_words,
    median_in_words,
    negated,
)
from runner.report.digits import Scale
from runner.report.markup import capital, in_sentence
from runner.report.numbers import FormattedNumber, counted, format_number, format_probability
from runner.report.quantities import DisplayQuantity
from runner.report.view import AnalysisView
from runner.results.regression import CentralSummary, Contrast, MarginalResult
from runner.results.summaries import Summary

INTERCEPT = "Intercept"
# A finding with more effects than this can't be taken in.
_MAX_STATED = 3
_ONE_PER_CENT = 0.01
# The ending of a regular plural, such as `years` or `inches`, but not of `ms`, `mass` or `Celsius`.
_PLURAL = re.compile(r"(?<=[cs]h)es$|(?<=[A-Za-z]{2}[a-hj-rtv-z])s$")
# A response with one of these names is a duration, and its name is its unit.
_TIME_UNITS = frozenset({"seconds", "minutes", "hours", "days", "weeks", "months", "years"})


def as_summary(central: CentralSummary | Summary) -> Summary:
    """Return a median and interval in the form that tables and sentences take."""
    own = central.eti_error if isinstance(central, Summary) else None
    error = central.error if own is None else own
    return Summary(mean=math.nan, sd=math.nan, median=central.median, eti=central.eti, error=error)


def column_name(analysis: AnalysisView, column: str) -> str:
    """Return what the spec's `axes` call a column of the data, or else its own name."""
    axis = analysis.result.axes.get(column)
    return (axis and axis.name) or column


def unit_of(analysis: AnalysisView, column: str) -> str:
    """Return the unit that the spec's `axes` give a column of the data, if any."""
    axis = analysis.result.axes.get(column)
    return (axis and axis.unit) or ""


def column_in_sentence(analysis: AnalysisView, column: str) -> str:
    """Return a column's name within a sentence. An acronym keeps its capitals."""
    name = column_name(analysis, column)
    return name if name == column else in_sentence(name)


def outcome_of(analysis: AnalysisView, marginal: MarginalResult) -> DisplayQuantity:
    """Describe what the marginal means are of, such as "the probability of died"."""
    name, data = column_in_sentence(analysis, marginal.response), analysis.result.data
    if marginal.statistic == "probability":
        success = data.reading.success if data and data.reading else None
        named = success and name == marginal.response and success.lower() not in ("1", "true")
        words = f"probability of {name}" + f" = {success}" * bool(named)
        return DisplayQuantity(f"the {words}", capital(words), Scale.of_share(1), UNIT_INTERVAL)
    regression, unit = analysis.result.regression, unit_of(analysis, marginal.response)
    words = f"mean of {name}" if _PLURAL.search(name) else f"mean {name}"
    if marginal.statistic == "rank":
        words, unit = f"{words} (scored 1 to {analysis.arrays['cut'].count + 1})", ""
    elif name in _TIME_UNITS:
        to_event = regression is not None and regression.events is not None
        words, unit = "mean time" + " to event" * to_event, unit or name
    return DisplayQuantity(f"the {words}", capital(words), Scale(words=unit), REAL)


def coefficients_of(analysis: AnalysisView) -> dict[str, Summary]:
    """Return each listed coefficient but the intercept, by its label."""
    listed = analysis.arrays["b"].summaries if "b" in analysis.arrays else {}
    return {label: as_summary(each) for label, each in listed.items() if label != INTERCEPT}


def clarity(summary: Summary) -> float:
    """Return how many widths of its interval a median lies from 0."""
    return CentralSummary(median=summary.median, eti=summary.eti, error=0).clarity


def headline_of(analysis: AnalysisView, most: int = _MAX_STATED) -> Headline | None:
    """State the effects that were asked about, and then the clearest, on the response's scale."""
    if not (marginal := analysis.result.marginal):
        return None
    leading = leading_contrasts(analysis, marginal)
    if not leading:
        return _of_coefficients(analysis) or _of_mean(analysis, marginal)
    outcome, stated = outcome_of(analysis, marginal), leading[:most]
    found = [
        _of_contrast(analysis, outcome, each, "it" if index else outcome.phrase)
        for index, each in enumerate(stated)
    ]
    sentences = [each.sentence for each in found]
    sentences += _interactions(analysis, marginal, {each.predictor for each in stated})
    if rest := [column_in_sentence(analysis, each.predictor) for each in leading[most:]]:
        sentences.append(f"The table of effects also covers {joined(rest, _MAX_STATED)}.")
    return Headline(**vars(found[0]) | {"sentence": " ".join(sentences)})


def _first_asked(analysis: AnalysisView, name: str) -> int:
    """Return the place of the first gate or question that names this, or else one past them all."""
    result, pattern = analysis.result, re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    asked = [each.condition for each in result.expectations]
    asked += [each.question for each in result.answers.values()]
    return next((at for at, text in enumerate(asked) if pattern.search(text)), len(asked))


def leading_coefficients(analysis: AnalysisView) -> list[str]:
    """Return the labels of the coefficients, beginning with those that a question names."""
    return sorted(coefficients_of(analysis), key=lambda label: _first_asked(analysis, label))


def leading_contrasts(analysis: AnalysisView, marginal: MarginalResult) -> list[Contrast]:
    """Return each predictor's clearest contrast, beginning with those that a question names."""
    overall = (each for each in marginal.contrasts if not each.within)
    by_clarity = sorted(overall, key=lambda each: -each.difference.clarity)
    clearest: dict[str, Contrast] = {}
    for each in by_clarity:
        # A slope says all that a comparison of two values does, and more.
        if each.step or each.predictor not in clearest:
            clearest[each.predictor] = each
    return sorted(clearest.values(), key=lambda each: _first_asked(analysis, each.predictor))


def _step_in_words(analysis: AnalysisView, contrast: Contrast) -> str:
    """Write a slope's step, as in `10 years`."""
    unit, step = unit_of(analysis, contrast.predictor), format_number(contrast.step or 1)
    unit = unit or "units"
    return _PLURAL.sub("", unit) if contrast.step == 1 else f"{step} {unit}"


def chance_in_words(chance: float, error: float) -> FormattedNumber:
    """Write a probability from draws. One near 0 or 1 is bounded by a whole per cent if need be."""
    tail = min(chance, 1 - chance)
    if not tail < _ONE_PER_CENT < tail + error:
        return format_probability(chance, error, tiny=False)
    bound = math.ceil((tail + error) / _ONE_PER_CENT)
    return FormattedNumber.of(
        f"<\u00a0{bound}%" if chance < 0.5 else f">\u00a0{100 - bound}%", chance
    )


def _of_contrast(
    analysis: AnalysisView, outcome: DisplayQuantity, contrast: Contrast, subject: str
) -> Headline:
    summary, chance = as_summary(contrast.difference), contrast.higher.number
    if lower := summary.median < 0:
        summary, chance = negated(summary), 1 - chance
    name, each = column_in_sentence(analysis, contrast.predictor), ""
    if contrast.step:
        change, each = (
            "fall" if lower else "rise",
            f" for each {_step_in_words(analysis, contrast)}",
        )
        claim, event, compared = f"{change}s with {name}", f"a {change}", f"change{each} of {name}"
    else:
        word, (of, against) = "lower" if lower else "higher", (contrast.of, contrast.against)
        claim, event = f"is {word} when {name} is {of} than when it is {against}", f"being {word}"
        compared = f"{name} {of} versus {against}"
    difference = DisplayQuantity("", f"{outcome.title}: {compared}", outcome.scale.difference())
    size = (
        f"{median_in_words(difference, summary)}{each} "
        f"({interval_in_words(analysis, difference, summary)}; "
        f"probability of {event} {chance_in_words(chance, contrast.higher.error)})"
    )
    sentence = f"{capital(subject)} {claim}, by {size}."
    if chance < UNDECIDED:
        doubt = f"The data are inconclusive about whether {subject} {claim}."
        sentence = f"{doubt} They lean that way, by {size}."
    return headline(analysis, sentence, difference, as_summary(contrast.difference))


def _interactions(
    analysis: AnalysisView, marginal: MarginalResult, stated: set[str]
) -> Iterator[str]:
    pairs = [
        " with ".join(column_in_sentence(analysis, name) for name in pair)
        for pair in marginal.interactions
        if stated.intersection(pair)
    ]
    if pairs:
        some = "interactions" if pairs[1:] else "interaction"
        yield f"These effects are averages over the {some} of {joined(pairs, _MAX_STATED)}."


def _of_coefficients(analysis: AnalysisView) -> Headline | None:
    """Where the predictors are too many for effects, count the coefficients that are clear."""
    if not (coefficients := coefficients_of(analysis)):
        return None
    label = max(coefficients, key=lambda each: clarity(coefficients[each]))
    clear = sum(each.eti[0] > 0 or each.eti[1] < 0 for each in coefficients.values())
    quantity = DisplayQuantity("", f"Coefficient of {label}", Scale())
    size = estimate_in_words(analysis, quantity, coefficients[label])
    sentence = (
        f"Of {counted(len(coefficients), 'coefficient')}, {clear or 'none'} "
        f"{'have' if clear > 1 else 'has'} a {analysis.level} interval that excludes 0. The "
        f"clearest is that of {label}: {size}."
    )
    return headline(analysis, sentence, quantity, coefficients[label])


def _of_mean(analysis: AnalysisView, marginal: MarginalResult) -> Headline | None:
    """Without predictors, give the response's mean, and how much any groups differ."""
    if not marginal.means:
        return None
    outcome, summary = outcome_of(analysis, marginal), as_summary(marginal.means[0].summary)
    sentence = f"{capital(outcome.phrase)} is {estimate_in_words(analysis, outcome, summary)}."
    regression = analysis.result.regression
    for term in regression.group_terms[:_MAX_STATED] if regression else ():
        spread = as_summary(analysis.arrays["tau"].summaries[term.label])
        size = estimate_in_words(analysis, DisplayQuantity("", "", Scale()), spread)
        scale = " on the scale of the linear predictor" if regression and regression.ratio else ""
        what = "" if term.column == INTERCEPT else f" of the slope of {term.column}"
        sentence += (
            f" The standard deviation{what} between levels of {term.group}{scale} is {size}."
        )
    return headline(analysis, sentence, outcome, summary)
