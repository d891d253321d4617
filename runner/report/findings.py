"""The one sentence and the one estimate that say what each analysis found."""

from collections.abc import Callable
from dataclasses import replace

from runner.core.lists import joined
from runner.report.answers import (
    LOG_ROUNDING,
    format_answer,
    gate_verdict,
    log_factor_of,
    with_variants,
)
from runner.report.blocks import AnalysisFinding
from runner.report.claims import (
    UNDECIDED,
    Headline,
    based_on_data,
    between,
    estimate_in_words,
    headline,
    weighed,
)
from runner.report.digits import Digits
from runner.report.markup import capital, in_sentence, quoted
from runner.report.numbers import counted, format_level, format_log, format_probability
from runner.report.sections import (
    anova,
    comparisons,
    contingency,
    control,
    correlation,
    effects,
    leaderboard,
    meta,
    plans,
    regression_words,
    segments,
)
from runner.report.subjects import subject_of
from runner.report.view import AnalysisView
from runner.results.summaries import brief_hypotheses

# A sentence with more intervals than these can't be taken in.
_MAX_INTERVALS = 3


def finding(analysis: AnalysisView) -> AnalysisFinding:
    """Sum up an analysis by the first of `HEADLINES` that applies to it."""
    result = analysis.result
    found = next(filter(None, (rule(analysis) for rule in HEADLINES)), Headline(""))
    if analysis.belief == "prior" and result.parameters and found.quantity:
        found = replace(found, quantity=f"{found.quantity} (the prior)", estimate="no data")
    gates = [with_variants(gate_verdict(each), result.variants) for each in result.expectations]
    notes = [*control.advice_notes(result), *result.notes]
    return AnalysisFinding(analysis.id, result.title, **vars(found), gates=gates, notes=notes)


def _of_named_answer(analysis: AnalysisView) -> Headline | None:
    """Lead with the answer that the spec names as its `finding`."""
    named = analysis.result.finding
    if not (named and (answer := analysis.result.answers.get(named.answer))):
        return None
    label = named.label or named.answer.replace("_", " ")
    phrase = f"the {in_sentence(label).removeprefix('the ')}" if named.label else f"“{label}”"
    estimate, interval = named.estimate or answer, named.interval or answer
    if interval.is_number:
        value, log_factor = format_answer(answer, analysis), log_factor_of(answer)
        sentence = based_on_data(analysis, f"{phrase} is {value}")
        if log_factor:
            hypotheses = brief_hypotheses(answer.of, answer.against)
            sentence = f"{weighed(*hypotheses, *log_factor)}."
            sentence = f"{capital(label)}: {in_sentence(sentence)}" if named.label else sentence
        return Headline(sentence, capital(label), value)
    scale, level = subject_of(analysis, answer.question)[0], format_level(interval.level or 0)
    widest = max(interval.intervals, key=lambda piece: piece[1] - piece[0])
    digits = Digits.of_intervals(scale, [widest], max(estimate.error, interval.error), brief=True)
    ends = digits.region(interval.intervals)
    kind = f"{level} {'highest-density' if interval.type == 'region' else 'equal-tailed'}"
    said = f"{kind} region" if interval.type == "region" else f"{level} interval"
    if not estimate.is_number:
        sentence = based_on_data(analysis, f"{phrase} has the {said} {scale.with_words(ends)}")
        return Headline(sentence, capital(label), "", scale.with_words(ends), kind)
    value = scale.with_words("about " * digits.limited + digits.number(estimate.number))
    # Every other estimate in a report is a median.
    is_mean = estimate.question.startswith("mean")
    clause = f"{phrase} {'has a mean of' if is_mean else 'is'} {value} ({said} {ends})"
    title = capital(label) + " (mean)" * is_mean
    return Headline(based_on_data(analysis, clause), title, value, ends, kind)


def _of_scalars(analysis: AnalysisView) -> Headline | None:
    if not (names := analysis.leading[:_MAX_INTERVALS]):
        return None
    shown = [(analysis.quantity(name), analysis.parameters[name]) for name in names]
    claims = [
        f"{quantity.phrase} is {estimate_in_words(analysis, quantity, summary)}"
        if summary.sd
        else f"{quantity.phrase} is {between(quantity, summary)}, its only possible value"
        for quantity, summary in shown
    ]
    return headline(analysis, based_on_data(analysis, joined(claims)), *shown[0])


def _of_array(analysis: AnalysisView) -> Headline | None:
    if not (array := analysis.leading_array):
        return None
    summaries, quantity = array.summaries, array.quantity
    medians = {label: each.median for label, each in summaries.items()}
    label = max(medians, key=medians.__getitem__)
    if array.noun == "category" or len(summaries) == 1:
        most = ", the largest estimate," if len(summaries) > 1 else ""
        clause = f"{quantity.phrase} for {quoted(label)}{most} is "
        clause += estimate_in_words(analysis, quantity, summaries[label])
        named = replace(quantity, title=f"{quantity.title}: {label}")
        return headline(analysis, based_on_data(analysis, clause), named, summaries[label])
    digits = Digits.of(quantity.scale, summaries.values(), brief=True)
    span = quantity.scale.with_words(digits.interval([min(medians.values()), medians[label]]))
    across = "" if array.totals else f" across {counted(array.count, array.noun)}"
    clause = f"the estimates of {quantity.phrase} run from {span}{across}"
    title = f"{quantity.title}: lowest to highest {array.noun}"
    return Headline(based_on_data(analysis, clause), title, span)


def _of_hypotheses(analysis: AnalysisView) -> Headline | None:
    result = analysis.result
    if not (rows := result.hypotheses):
        return None
    leader = max(rows, key=lambda name: rows[name].share)
    named, among = quoted(leader), f"Of {counted(len(rows), 'hypothesis', 'hypotheses')}"
    nearest = min(result.odds or (), key=lambda each: each.log_posterior_odds, default=None)
    tied = nearest and nearest.log_posterior_odds <= nearest.error + LOG_ROUNDING
    place = "ties as the most probable" if tied else "is the most probable"
    if result.exhaustive:
        chance = format_probability(rows[leader].posterior, rows[leader].error)
        sentence = f"{among}, {named} {place}, with probability {chance}."
        if rows[leader].posterior < UNDECIDED:
            sentence = f"The data do not settle which hypothesis is true. {sentence}"
        return Headline(sentence=sentence, quantity=f"Probability of {named}", estimate=chance)
    caveat = "The list is not exhaustive, so it gives odds but no probabilities."
    if nearest is None:
        return Headline(sentence=f"{named} is the only hypothesis listed. {caveat}")
    ratio = f"{format_log(nearest.log_posterior_odds, nearest.error)} to 1"
    rival = quoted(nearest.against)
    return Headline(
        sentence=f"{among}, {named} {place}, at {ratio} against {rival}. {caveat}",
        quantity=f"Odds of {named} against {rival}",
        estimate=ratio,
    )


# Each gives a headline if the results hold its fields, and otherwise None. The first one serves.
HEADLINES: tuple[Callable[[AnalysisView], Headline | None], ...] = (
    _of_named_answer,
    segments.headline_of,
    control.headline_of,
    leaderboard.headline_of,
    anova.headline_of,
    contingency.headline_of,
    correlation.headline_of,
    meta.headline_of,
    _of_hypotheses,
    plans.headline_of,
    regression_words.headline_of,
    effects.headline_of,
    _of_scalars,
    comparisons.headline_of_two,
    comparisons.headline_of_ranking,
    _of_array,
)
