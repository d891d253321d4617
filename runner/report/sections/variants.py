"""The same analysis with other settings."""

from collections.abc import Iterator, Mapping, Sequence

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Fold, Heading, Paragraph
from runner.report.digits import Digits
from runner.report.figures import MAX_NAMED_ROWS, interval_plot, overlaid_plot, ranked_plot
from runner.report.inline import code, rich, with_code
from runner.report.numbers import format_level, short_decimals
from runner.report.plots import IntervalPlot, XYPlot
from runner.report.sections.series import followed, left_out, series_tables
from runner.report.sections.setup import counts_of_prior
from runner.report.tables import TableColumns, folded_if_long, priors_unlabelled
from runner.report.view import AnalysisView, label_of
from runner.results.analysis import AnalysisResult

# Variants are alike, so this many curves can be drawn over each other and still be read.
_MAX_OVERLAID = 6
# A longer closed form would make its column too wide.
_MAX_CLOSED_FORM_CHARACTERS = 30
# More notes than this would bury the checks, and a note names this many of its variants.
_MAX_NOTES, _MAX_NAMED_IN_A_NOTE = 6, 4


def variants(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a figure and tables that set each variant beside the analysis as stated."""
    if not analysis.result.variants or analysis.result.plan or analysis.result.each:
        return
    fits = analysis.with_variants()
    levels = [format_level(fit.level) for fit in fits.values()]
    level = levels[0] if len(set(levels)) == 1 else ""
    yield Heading("Variants")
    if plots := [_variant_plot(analysis, name, fits) for name in followed(analysis)]:
        said = f" {plots[0].alt}" if len(plots) == 1 else ""
        caption = (
            f"Each variant's {analysis.belief}, with its {level or 'own'} equal-tailed interval."
        )
        yield FigureBlock("variants", caption + left_out(analysis) + said, plots)
    first: TableColumns = {
        "Variant": list(fits),
        "Level": [] if level else levels,
        "Prior": priors_unlabelled(fits),
        **_closed_forms(analysis, list(fits.values())),
    }
    caption = "The analysis and its variants."
    for table in series_tables(analysis, "variants", caption, first, list(fits.values()), level):
        yield folded_if_long(table, "Every variant")


def _closed_forms(analysis: AnalysisView, fits: Sequence[AnalysisResult]) -> TableColumns:
    """Give the prior as counts and the posterior in closed form, for a lone share or rate."""
    if len(analysis.parameters) != 1 or not analysis.scalars:
        return {}
    (name,) = analysis.scalars
    if analysis.result.quantities[name].unit not in ("share", "rate"):
        return {}
    priors = [fit.prior.get(name) for fit in fits]
    counts = [counts_of_prior(analysis, prior) if prior else "" for prior in priors]
    summaries = [fit.parameters.get(name) for fit in fits]
    forms = [short_decimals(each.distribution) if each else "" for each in summaries]
    shown = [code(text) if 0 < len(text) < _MAX_CLOSED_FORM_CHARACTERS else "" for text in forms]
    return {
        "The prior as counts": counts if len(set(counts)) > 1 else [],
        "Posterior": shown if analysis.belief == "posterior" else [],
    }


def _variant_plot(
    analysis: AnalysisView, name: str, fits: Mapping[str, AnalysisResult]
) -> XYPlot | IntervalPlot:
    quantity, group = analysis.quantity(name), label_of(name)
    summaries = {k: fit.parameters[name] for k, fit in fits.items() if name in fit.parameters}
    medians = [each.median for each in summaries.values()]
    digits = Digits.of(quantity.scale, summaries.values(), brief=True)
    span = digits.interval([min(medians), max(medians)])
    subject = f"{quantity.phrase} for {group}" if group else quantity.phrase
    verb = "runs from" if " to " in span else "is"
    alt = f"Across the variants, the median of {subject} {verb} {quantity.scale.with_words(span)}."
    series = {
        label: (curve, each)
        for label, each in summaries.items()
        if (curve := (fits[label].curves or {}).get(name))
    }
    if len(series) == len(summaries) <= _MAX_OVERLAID:
        return overlaid_plot(quantity, series, alt)._replace(title=group)
    if len(summaries) <= MAX_NAMED_ROWS:
        return interval_plot(quantity, summaries, alt)._replace(title=group)
    return ranked_plot(quantity, summaries.values(), "Variant", alt)._replace(title=group)


def variant_notes(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each note that some variants have and the analysis as stated does not."""
    labels: dict[str, list[str]] = {}
    for each in analysis.result.variants:
        for note in each.notes:
            if note not in analysis.result.notes:
                labels.setdefault(note.partition("\n")[0], []).append(each.label or "")
    for note, some in list(labels.items())[:_MAX_NOTES]:
        line = rich(t"For {joined(some, _MAX_NAMED_IN_A_NOTE)}: {with_code(note)}")
        yield Fold("A note on variants", line, [])
    if (more := len(labels) - _MAX_NOTES) > 0:
        yield Paragraph(rich(t"{code('results.json')} has {more:,} more notes on variants."))
