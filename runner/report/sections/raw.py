"""The observations themselves: a figure of each group's values, and a table if they are few."""

import math
from collections.abc import Iterator

from runner.report.blocks import Block, FigureBlock
from runner.report.digits import Scale
from runner.report.figures import interval_layer
from runner.report.markup import unused
from runner.report.numbers import format_count, format_number
from runner.report.plots import IntervalPlot, Layer
from runner.report.quantities import DisplayQuantity
from runner.report.tables import TableColumns, folded_if_long, table_of
from runner.report.view import AnalysisView
from runner.results.inputs import MAX_ROWS_SHOWN
from runner.results.summaries import Summary

# A row's dots take its first lanes, and its estimate lies clear of them in this one.
_ESTIMATE_LANE = 3.6
# Up to this many dots in a strip can be large without hiding each other.
_FEW_DOTS, _LARGE_DOT, _SMALL_DOT = 40, 3.6, 2.2
# Typed data have no more digits than these. A difference of two has rounding error beyond them.
_DIGITS = 10


def _values(analysis: AnalysisView) -> dict[str, list[float]]:
    """Return each group's values, in the order in which the report lists the groups."""
    result = analysis.result
    values = result.raw.values if result.raw else {}
    order = analysis.groups.summaries if analysis.groups else result.contrast
    return {label: values[label] for label in order if label in values} | values


def _count(analysis: AnalysisView) -> float:
    return sum(analysis.totals.get(key, 0) for key in ("n", "n1", "n2"))


def _measured(analysis: AnalysisView) -> DisplayQuantity:
    """Describe one value of the data, by its column's name if it has one."""
    result, data = analysis.result, analysis.result.data
    assert data is not None
    title = (data.reading.columns.get("value") if data.reading else None) or "Value"
    if analysis.in_pairs:
        title = "{} minus {}".format(*map(analysis.named, analysis.sides))
    if data.minus and not data.subtracted:
        title += f" minus {data.minus}"
    in_unit = (name for name, each in result.quantities.items() if each.unit == "data")
    scale = next((analysis.quantity(name).scale for name in in_unit), Scale())
    return DisplayQuantity(title, title, scale)


def _estimates(analysis: AnalysisView) -> tuple[str, dict[str, Summary]]:
    """Return the main parameter's name and summaries by group, if it is in the data's unit."""
    groups = analysis.groups
    name = groups.name if groups else analysis.leading[0]
    if analysis.result.quantities[name].unit != "data":
        return "", {}
    summaries = groups.summaries if groups else {"": analysis.parameters[name]}
    return analysis.result.quantities[name].label, summaries


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each group's values as a strip of dots, above its estimate or its sample mean."""
    if not (values := _values(analysis)):
        return
    x = [value for own in values.values() for value in own]
    rows = [row for row, own in enumerate(values.values()) for _ in own]
    size = _LARGE_DOT if max(map(len, values.values())) <= _FEW_DOTS else _SMALL_DOT
    layers = [Layer("dots", "data", "Data", x=x, y=rows, size=size)]
    caption = "The differences within pairs" if analysis.in_pairs else "The data"
    if len(x) < _count(analysis):
        caption = f"{caption}: {len(x):,} of the {format_count(_count(analysis))} values"
        caption += ", evenly spaced by rank" * any(
            len(own) > MAX_ROWS_SHOWN for own in values.values()
        )
    noun, summaries = _estimates(analysis)
    if summaries:
        found = interval_layer(map(summaries.get, values), "posterior", f"Estimated {noun}")
        layers.append(found._replace(lane=_ESTIMATE_LANE))
        caption += f", with the estimated {noun} and its {analysis.level} interval beneath"
    elif analysis.result.data and (samples := analysis.result.data.samples):
        means = {each.label: each.mean for each in samples}
        x = [means.get(label, math.nan) for label in values]
        layers.append(Layer("dots", "posterior", "Sample mean", x=x, size=6, lane=_ESTIMATE_LANE))
        caption += ", with the sample mean beneath"
    names = [analysis.named(label) if label else "All" for label in values]
    tested = analysis.result.direction and "n" in analysis.totals
    axis, caption = _measured(analysis).axis(), f"{caption}."
    plot = IntervalPlot(names, axis, layers, caption, reference=0 if tested else None)
    yield FigureBlock("data", caption, [plot])


def table(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a small data set in full: a model's rows, or each group's values."""
    raw, values = analysis.result.raw, _values(analysis)
    columns: TableColumns
    if raw and raw.rows:
        count = len(next(iter(raw.rows.values())))
        rows = {name: list(map(_cell, own)) for name, own in raw.rows.items()}
        columns = {unused("Row", rows): [str(index + 1) for index in range(count)], **rows}
        yield folded_if_long(table_of("data", "The data that the model uses.", columns), "The data")
    elif values and sum(map(len, values.values())) == _count(analysis):
        if (longest := max(map(len, values.values()))) > MAX_ROWS_SHOWN:
            return
        heading = _measured(analysis).heading
        columns = {"Rank": [str(index + 1) for index in range(longest)]}
        for label, own in values.items():
            head = unused(analysis.named(label) if label else heading, columns)
            columns[head] = [*map(_cell, own), *[""] * (longest - len(own))]
        caption = (
            f"The data, in ascending order{f' within each group: {heading}' * ('' not in values)}."
        )
        yield folded_if_long(table_of("data", caption, columns), "The data")


def _cell(value: float | str) -> str:
    return value if isinstance(value, str) else format_number(value, digits=_DIGITS)
