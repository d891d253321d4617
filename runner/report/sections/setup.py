"""What went into an analysis: the prior, the data, and the posterior in closed form."""

import math
from collections.abc import Iterable, Iterator, Sequence

from runner.core.lists import joined
from runner.report.answers import filled_texts
from runner.report.blocks import Block, Facts, Paragraph, Prose
from runner.report.inline import Inline, code, concatenated, listed, rich
from runner.report.numbers import (
    counted,
    format_count,
    format_measured,
    format_number,
    short_decimals,
)
from runner.report.sections.independence import units_in_words
from runner.report.sections.plans import rule_in_words
from runner.report.units import multiple_in
from runner.report.view import AnalysisView, data_in_brief
from runner.results.inputs import DataReading, DataResult, PriorResult

# Longer lists than these would bury the finding. results.json has them in full.
_MAX_LISTED, _MAX_FILES, _MAX_CLOSED_FORMS = 20, 5, 4
# A closed form with more characters than these is a long mixture, which tells a reader nothing.
_MAX_PRIOR_CHARACTERS, _MAX_POSTERIOR_CHARACTERS = 200, 300


def facts(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the rule, model, prior, data and closed-form posterior, as far as there are any."""
    result = analysis.result
    why = (
        [Prose(result.why, filled_texts(result.filled, [analysis], analysis))] if result.why else []
    )
    entries: dict[str, Sequence[Block]] = {
        "Rule": _paragraphs([rule_in_words(result.plan)] if result.plan else []),
        "Model": _paragraphs(map(code, _model_lines(analysis))),
        "Prior": _paragraphs(_priors(analysis)),
        "Why" if result.prior else "Priors": why,
        "Data": _paragraphs(_data(analysis)),
        "Posterior": _paragraphs(_posterior(analysis)),
    }
    if any(entries.values()):
        yield Facts({term: blocks for term, blocks in entries.items() if blocks})


def _paragraphs(texts: Iterable[Inline]) -> list[Paragraph]:
    return [Paragraph(text) for text in texts if text]


def _model_lines(analysis: AnalysisView) -> list[str]:
    """Return the model without its priors, unless the totals or the units make it obvious."""
    result = analysis.result
    if result.likelihood is not None:
        derived = [f"{name} = {text}" for name, text in (result.derived or {}).items()]
        return [*(each.written for each in result.likelihood), *derived]
    counts = analysis.totals.keys() & {"trials", "events", "count", "pairs"}
    # Samples of plain values have a size. With a t statistic, what is modelled is that statistic.
    obvious = bool(counts) or ("n" in analysis.totals and "t" not in analysis.totals)
    obvious &= not result.regression
    if not result.data:
        obvious = all(each.unit != "none" for each in result.quantities.values())
    if "model" not in result.checks or (obvious and result.pooling != "partial"):
        return []
    lines = result.checks["model"].code
    return [line for line in lines if line.partition(" ~ ")[0] not in result.prior]


def _priors(analysis: AnalysisView) -> Iterator[Inline]:
    priors = list(analysis.result.prior.items())
    named = len(priors) > 1 or analysis.result.likelihood is not None
    for name, prior in priors[:_MAX_LISTED]:
        text = code(f"{name} ~ {prior.written}" if named else prior.written)
        closed = short_decimals(prior.distribution or prior.written)
        differs = closed.replace(" ", "") != short_decimals(prior.written).replace(" ", "")
        if differs and len(closed) < _MAX_PRIOR_CHARACTERS:
            text += ", which is " + code(closed)
        text += " (the default)" * prior.default
        if counts := counts_of_prior(analysis, prior):
            text += f": {counts}."
        elif prior.proper is False:
            text += ": an improper prior, which does not integrate to 1."
        yield text
    if len(priors) > _MAX_LISTED:
        yield rich(t"{code('results.json')} has the other {len(priors) - _MAX_LISTED:,}.")


def counts_of_prior(analysis: AnalysisView, prior: PriorResult) -> str:
    """Say what data a conjugate prior of a rate or a share is worth. Any other gives nothing."""
    result = analysis.result
    # Under pooling, the priors are those of a population, and no data update them by addition.
    units = set() if result.pooling == "partial" else {q.unit for q in result.quantities.values()}
    if prior.family == "gamma" and units == {"rate"}:
        events, exposure = prior.arguments.values()
        return f"worth {data_in_brief({'events': events, 'exposure': exposure})}"
    if prior.family != "beta" or not (units == {"share"} or result.plan):
        return ""
    a, b = prior.arguments.values()
    if a == b == 1:
        return "a uniform prior"
    if min(a, b) < 1:
        return f"worth {_outcomes(a, b)}, where a uniform prior is worth 1 of each"
    return f"a uniform prior plus {_outcomes(a - 1, b - 1)}"


def _outcomes(*counts: float) -> str:
    successes, failures = (float(f"{x:.4g}") if x < 1000 else round(x) for x in counts)
    return f"{counted(successes, 'success')} and {counted(failures, 'failure')}"


def _data(analysis: AnalysisView) -> Iterator[Inline]:
    result = analysis.result
    if observed := result.observed:
        seen = [
            name if count == 1 else f"{name} ({format_count(count)} times)"
            for name, count in observed.items()
        ]
        independent = ", taken as independent given each hypothesis" * (sum(observed.values()) > 1)
        yield f"Observed: {joined(seen, _MAX_LISTED)}{independent}."
    if not (data := result.data):
        if result.prior and not result.plan:
            yield "None, so the results describe the prior."
        return
    known = _known_totals(analysis, data) if result.likelihood is None else ""
    if totals := known or _rows_and_constants(data):
        yield totals + "."
    if data.units:
        yield from units_in_words(data.units, bool(analysis.groups))
    yield from _exposure_units(analysis)
    if data.minus:
        yield rich(t"{code(data.minus)} is subtracted from each value.")
    for each in data.samples:
        label = each.label and f"{analysis.named(each.label)}: "
        yield f"{label}{_sample(analysis, each.n, each.mean, each.sd)}."
    if data.reading:
        parts = [part for sentence in _reading(data.reading) for part in (" ", sentence)]
        yield concatenated(parts[1:])


def _exposure_units(analysis: AnalysisView) -> Iterator[str]:
    """Where `axes` sets a rate's scale, the exposure might have been given on that scale too."""
    for name, axis in analysis.result.axes.items():
        quantity, multiple = analysis.result.quantities.get(name), multiple_in(axis.unit or "")
        if quantity and quantity.unit == "rate" and multiple and multiple != 1:
            yield (
                f"Rates are shown for an exposure of {format_count(multiple)}. The prior, and the "
                "numbers written in questions, are for an exposure of 1."
            )


def _sample(analysis: AnalysisView, n: float, mean: float, sd: float) -> str:
    spread = "" if math.isnan(sd) else f" and standard deviation {format_measured(sd, sd)}"
    size = f"{counted(n, 'value')} with"
    if analysis.in_pairs:
        first, second = map(analysis.called, analysis.sides)
        size = f"{counted(n, 'pair')}, whose differences, {first} minus {second}, have"
    return f"{size} mean {format_measured(mean, sd)}{spread}"


def _rows_and_constants(data: DataResult) -> Inline:
    constants = [code(f"{name} = {format_count(value)}") for name, value in data.totals.items()]
    rows_matter = not data.reading and not (constants and data.rows == 1)
    rows = [counted(data.rows, "row")] if rows_matter and data.rows is not None else []
    return listed([*rows, *constants], _MAX_LISTED)


def _known_totals(analysis: AnalysisView, data: DataResult) -> str:
    """Describe totals that have names of their own in statistics. Any others give nothing."""
    totals, groups = data.totals, analysis.groups
    if totals.keys() == {"events"} and data.rows:
        censored = format_count(data.rows - totals["events"])
        return f"{counted(totals['events'], 'event')}, and {censored} censored"
    if groups and "both" in totals:
        first, second = groups.totals
        cells = {
            "both": "in both",
            "only_first": f"only in {first}",
            "only_second": f"only in {second}",
            "neither": "in neither",
        }
        counts = joined([f"{format_count(totals[key])} {words}" for key, words in cells.items()])
        return f"{counted(totals['pairs'], 'item')}, each scored twice. Successes: {counts}"
    text = data_in_brief(totals)
    if {"successes", "trials"} <= totals.keys():
        text = f"{counted(totals['successes'], 'success')} in {counted(totals['trials'], 'trial')}"
    elif {"n", "mean", "sd"} <= totals.keys():
        text = _sample(analysis, totals["n"], totals["mean"], totals["sd"])
    elif {"t", "df", "d"} <= totals.keys():
        t, df, d = (format_number(totals[key]) for key in ("t", "df", "d"))
        text = f"t = {t} on {df} degrees of freedom, a standardised effect of {d} in the sample"
        text += ", from paired differences" * data.paired
    if text and groups and "studies" not in totals:
        text += f", across {counted(groups.count, groups.noun)}"
    elif text and totals.keys() & {"trials", "events"} and (data.rows or 1) > 1:
        text += "" if data.reading else f", pooled from {data.rows:,} rows"
    return text


def _reading(reading: DataReading) -> Iterator[Inline]:
    if reading.rows_read:
        files = " from " + listed(map(code, reading.files), _MAX_FILES) if reading.files else ""
        where = " for not meeting " + code(reading.where) if reading.where else ""
        filtered, dropped = reading.rows_filtered, reading.rows_dropped
        fates: list[Inline] = [
            (f"{filtered:,} filtered out" if filtered else "none filtered out") + where,
            f"{dropped:,} dropped for a missing value" if dropped else "none dropped",
            f"{reading.rows_used:,} used",
        ]
        fates = fates if where or filtered or dropped else ["none filtered out or dropped"]
        yield rich(t"{counted(reading.rows_read, 'row')} read{files}: {listed(fates)}.")
    if reading.computed:
        defined = (code(f"{name} = {text}") for name, text in reading.computed.items())
        yield rich(t"Computed columns: {listed(defined)}.")
    if reading.success is not None:
        yield rich(t"A success is {code(reading.success)}.")
        if reading.counted_as_failure:
            failures = listed(map(code, reading.counted_as_failure), _MAX_LISTED + 1)
            yield rich(t"Counted as failures: {failures}.")


def _posterior(analysis: AnalysisView) -> Iterator[Inline]:
    parameters = analysis.parameters
    closed = {name: each.distribution for name, each in parameters.items() if each.distribution}
    if analysis.belief == "posterior" and len(closed) <= _MAX_CLOSED_FORMS:
        for name, text in closed.items():
            if len(shown := short_decimals(text)) < _MAX_POSTERIOR_CHARACTERS:
                yield code(f"{name} ~ {shown}" if len(parameters) > 1 else shown)
