"""Array parameters, such as each group's proportion: a figure and a table for each."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from runner.core.lists import joined
from runner.core.parameter import Element
from runner.report.blocks import Block, FigureBlock, Heading
from runner.report.claims import between
from runner.report.figures import (
    MAX_NAMED_ROWS,
    MAX_RANKED,
    interval_layer,
    interval_plot,
    overlaid_plot,
    ranked_plot,
)
from runner.report.inline import code, rich
from runner.report.markup import capital, quoted
from runner.report.plots import IntervalPlot, Layer, Plot, XYPlot
from runner.report.sections.meta import forest, has_own_estimates
from runner.report.tables import (
    TableColumns,
    folded_if_long,
    shared_digits,
    summary_columns,
    table_of,
    total_columns,
)
from runner.report.view import AnalysisView, ArrayView
from runner.results.summaries import Summary

# More curves than this, drawn over each other, can't be followed.
_MAX_OVERLAID = 4
# Of many elements, this many at each end are named, which together fill an unfolded table.
_EXTREMES = 8
# Where the results list only some elements, this many at each end are beside the even spread.
_LISTED_EXTREMES = 20
# A table with more columns than this does not fit the page, so it gives up the mean and the SD.
_MAX_COLUMNS = 9
# Raw against pooled estimates are easiest to compare on a plot that is nearer to square.
_SHRINKAGE_HEIGHT = 175


def group_figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the figure of the data's groups."""
    if groups := analysis.groups:
        yield forest(analysis, groups) if has_own_estimates(groups) else _figure(analysis, groups)


def primary_figures(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a figure for each primary array that is not over the data's groups."""
    # A table of counts has a figure of its own.
    for array in () if analysis.result.contingency else analysis.arrays.values():
        if not array.totals and analysis.is_primary(array.name):
            yield _figure(analysis, array)


def tables(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a table for each array that is primary or is over the data's groups."""
    for array in analysis.arrays.values():
        if array.totals or analysis.is_primary(array.name):
            yield _table(analysis, array)


def secondary(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a heading, a figure and a table for each of the other arrays."""
    for array in analysis.arrays.values():
        if not (array.totals or analysis.is_primary(array.name)):
            yield Heading(f"{array.quantity.title}, by {joined(array.dims)}")
            yield _figure(analysis, array)
            yield _table(analysis, array)


def _file_name(analysis: AnalysisView, array: ArrayView) -> str:
    if array is analysis.groups:
        return "groups"
    return f"{'groups' if array.totals else 'elements'}-{array.name}"


def _highest_first(summaries: Mapping[str, Summary]) -> dict[str, Summary]:
    return dict(sorted(summaries.items(), key=lambda item: -item[1].median))


def _extremes(summaries: Mapping[str, Summary], count: int) -> dict[str, Summary]:
    items = list(_highest_first(summaries).items())
    return dict(items[:count] + items[-count:])


def _alt(analysis: AnalysisView, array: ArrayView) -> str:
    few = array.count <= _MAX_OVERLAID
    stated = array.summaries if few else _extremes(array.summaries, 1)
    found = [f"{between(array.quantity, each)} for {quoted(k)}" for k, each in stated.items()]
    if not few:
        found = [f"{found[0]}, the highest,", f"{found[-1]}, the lowest"]
    return f"With {analysis.level} probability, {array.quantity.phrase} is {joined(found)}."


def _figure(analysis: AnalysisView, array: ArrayView) -> FigureBlock:
    summaries, count, noun = array.summaries, array.count, array.noun
    name, alt = _file_name(analysis, array), _alt(analysis, array)
    pooled = analysis.result.pooling == "partial" and array.has_totals("successes", "trials")
    if count <= _MAX_OVERLAID and not pooled:
        series = {
            label: (curve, each)
            for label, each in summaries.items()
            if (curve := analysis.curves.get(Element(array.name, label)))
        }
        if len(series) == count:
            caption = f"The {analysis.belief} of each {noun}, with its equal-tailed interval"
            plot = overlaid_plot(array.quantity, series, alt)
            return FigureBlock(name, f"{caption} beneath. {alt}", [plot])
    caption = f"Each {noun}'s median and {analysis.level} equal-tailed interval"
    caption += "." if array.ordered else ", highest first."
    plots: list[Plot]
    if count <= MAX_NAMED_ROWS:
        rows = summaries if array.ordered else _highest_first(summaries)
        plots = [_named_rows(analysis, array, rows, alt, pooled)]
    else:
        spread = list(_highest_first(summaries).values())
        if len(spread) < count:
            spread = [spread[0], *spread[_LISTED_EXTREMES:-_LISTED_EXTREMES], spread[-1]]
        named = _named_rows(analysis, array, _extremes(summaries, _EXTREMES), alt, pooled)
        plots = [
            ranked_plot(array.quantity, spread, capital(noun), alt),
            *([_shrinkage(array, alt)] if pooled else []),
            named._replace(title=f"The {_EXTREMES} highest and the {_EXTREMES} lowest"),
        ]
        caption += f" The first plot shows an evenly spaced subset of the {count:,}." * (
            count > MAX_RANKED
        )
    if pooled:
        caption += (
            " Partial pooling shrinks each raw rate toward the mean, which is the vertical line."
        )
    return FigureBlock(name, f"{caption} {alt}", plots)


def _raw_rates(array: ArrayView, labels: Mapping[str, Summary]) -> list[float]:
    totals = [array.totals[label] for label in labels]
    return [each["successes"] / each["trials"] if each["trials"] else math.nan for each in totals]


def _named_rows(
    analysis: AnalysisView, array: ArrayView, rows: Mapping[str, Summary], alt: str, pooled: bool
) -> IntervalPlot:
    plot = interval_plot(array.quantity, rows, alt)
    if not pooled:
        return plot
    raw = Layer("dots", "raw", "Raw rate", x=_raw_rates(array, rows))
    layers = [raw, plot.layers[0]._replace(label="Pooled estimate")]
    return plot._replace(layers=layers, reference=analysis.parameters[analysis.scalars[0]].median)


def _shrinkage(array: ArrayView, alt: str) -> XYPlot:
    raw, pooled = _raw_rates(array, array.summaries), interval_layer(array.summaries.values()).x
    known = [x for x in (*raw, *pooled) if not math.isnan(x)]
    span = [min(known), max(known)]
    return XYPlot(
        replace(array.quantity, title="Raw rate").axis(),
        replace(array.quantity, title="Pooled estimate").axis(),
        [
            Layer("dots", "posterior", "A group", x=raw, y=pooled, size=3.5),
            Layer("line", "guide", "With no pooling", x=span, y=span),
        ],
        f"Each group's pooled estimate against its raw rate. {alt}",
        height=_SHRINKAGE_HEIGHT,
    )


def _table(analysis: AnalysisView, array: ArrayView) -> Block:
    labels, quantity, each = list(array.summaries), array.quantity, joined(array.dims)
    caption = rich(
        t"{quantity.heading}: {analysis.belief} summaries of {code(array.name)} for each {each}."
    )
    if len(labels) < array.count:
        # All the groups' tables show the same groups.
        ranked = analysis.groups if analysis.groups and array.totals else array
        labels = list(_extremes(ranked.summaries, _EXTREMES))
        caption = rich(
            t"{quantity.heading} for the {_EXTREMES} highest and the {_EXTREMES} lowest. "
            t"All {array.count:,} are in {code(array.file)}."
        )
    summaries = [array.summaries[label] for label in labels]
    columns: TableColumns = {capital(", ".join(array.dims)): labels}
    if array is analysis.groups and analysis.result.data:
        columns |= total_columns([array.totals[label] for label in labels])
    columns |= summary_columns(summaries, shared_digits(quantity, summaries), analysis.level)
    for head in ("Mode", *(("Mean", "SD") if len(columns) > _MAX_COLUMNS else ())):
        del columns[head]
    table = table_of(_file_name(analysis, array), caption, columns)
    return folded_if_long(table, f"Every {array.noun}")
