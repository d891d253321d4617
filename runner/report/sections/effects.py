"""One parameter that is a difference: its finding, and its Bayes factor by the prior's width."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from runner.report.answers import favoured
from runner.report.blocks import Block, FigureBlock, Heading
from runner.report.claims import (
    UNDECIDED,
    UNDECIDED_LOG_FACTOR,
    Headline,
    based_on_data,
    estimate_in_words,
    headline,
    weighed,
)
from runner.report.inline import code, rich
from runner.report.markup import capital
from runner.report.numbers import MAX_LOG, format_log, format_number, format_probability
from runner.report.plots import Layer, LayerStyle, PlotAxis, XYPlot
from runner.report.tables import TableColumns, table_of
from runner.report.view import AnalysisView
from runner.results.effect import NamedWidth, WidthsResult

_EFFECTS = {"": "an effect", "delta > 0": "a positive effect", "delta < 0": "a negative effect"}


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give any Bayes factor against no effect, then what is subtracted from what, and the sign."""
    result, asked = analysis.result, _widths_asked(analysis)
    if not ((result.direction or asked) and analysis.leading):
        return None
    name = analysis.leading[0]
    quantity, summary = analysis.quantity(name), analysis.parameters[name]
    first, second = _sides(analysis)
    clause = f"{quantity.phrase} "
    # The name of a mean of pairs already says which is subtracted from which.
    if second and (result.quantities[name].unit != "data" or name in result.axes):
        clause = f"{quantity.phrase}, {first} minus {second}, "
        quantity = replace(quantity, title=f"{quantity.title}: {first} minus {second}")
    clause += f"is {estimate_in_words(analysis, quantity, summary)}"
    sentences = [based_on_data(analysis, clause)]
    stated = next(each for each in asked[0].named if each.name == "stated") if asked else None
    if sign := result.direction:
        above = ">" in sign.question
        way = f"the mean is {'above' if above else 'below'} {_reference(analysis)}"
        if second:
            higher, lower = (first, second) if above else (second, first)
            way = f"the mean is higher for {higher} than for {lower}"
            if result.better == "lower":
                way = f"the mean is lower for {lower} than for {higher}"
        way += f" with probability {format_probability(sign.number, sign.error)}."
        # The posterior of the size rests on there being an effect.
        doubted = stated and stated.log_bf < UNDECIDED_LOG_FACTOR
        sentences.append(f"If there is an effect, {way}" if doubted else capital(way))
        if sign.number < UNDECIDED and not stated:
            sentences.insert(0, "The data are inconclusive about the direction of the difference.")
    if stated:
        effect = _EFFECTS[asked[0].hypothesis]
        sentences.insert(0, f"{weighed(effect, 'no effect', stated.log_bf, stated.error)}.")
    return headline(analysis, " ".join(sentences), quantity, summary)


def _sides(analysis: AnalysisView) -> tuple[str, str]:
    if analysis.sides:
        first, second = map(analysis.called, analysis.sides)
        return first, second
    return ("the first group", "the second") if "n2" in analysis.totals else ("", "")


def _reference(analysis: AnalysisView) -> str:
    """Return what one sample is tested against. A reported t statistic does not say."""
    data = analysis.result.data
    return (data.minus or "0") if data and data.samples else "the value tested"


def _widths_asked(analysis: AnalysisView) -> list[WidthsResult]:
    """Return the curve of each effect that is weighed against none, in the order of `ask`."""
    result = analysis.result
    curves = [each for each in (result.widths, result.one_sided_widths) if each]
    asked = [each for each in curves if each.place is not None]
    return sorted(asked, key=lambda each: each.place or 0) or curves


def _ratios(logs: Iterable[float]) -> list[float]:
    return [math.exp(min(max(log, -MAX_LOG), MAX_LOG)) for log in logs]


def _dots(style: LayerStyle, label: str, points: list[NamedWidth]) -> Layer:
    x, y = [each.width for each in points], _ratios(each.log_bf for each in points)
    return Layer("dots", style, label, x=x, y=y, size=6)


def _plot(found: WidthsResult) -> XYPlot:
    curve, effect = found.curves, _EFFECTS[found.hypothesis]
    points = [*zip(curve.log_bf, curve.width, strict=True)]
    (least, _), (greatest, peak) = min(points), max(points)
    narrowest, widest = (format_number(curve.width[at], digits=2) for at in (0, -1))
    alt = (
        f"For widths from {narrowest} to {widest}, the Bayes factor for {effect} against none is "
        f"between about {format_log(least, digits=2)} and {format_log(greatest, digits=2)}. It is "
        f"greatest near a width of {format_number(peak, digits=2)}."
    )
    layers = [
        _dots("raw", "Stated", [each for each in found.named if each.width == found.stated]),
        _dots("posterior", "Usual widths", found.named),
        Layer("line", "posterior", x=curve.width, y=_ratios(curve.log_bf)),
        Layer("horizontal", "guide", "Even", y=[1]),
    ]
    x = PlotAxis(f"Width of the prior, {found.prior}", limits=(0, math.inf))
    return XYPlot(x, PlotAxis(f"Bayes factor for {effect} against none", log=True), layers, alt)


def widths(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a figure and tables of each Bayes factor asked for, as the prior's width changes."""
    if not (asked := _widths_asked(analysis)):
        return
    plots = [_plot(each) for each in asked]
    yield Heading("The Bayes factor and the prior's width")
    yield FigureBlock("widths", " ".join(plot.alt for plot in plots), plots)
    for found in asked:
        named, effect = found.named, _EFFECTS[found.hypothesis]
        columns: TableColumns = {
            "Prior": [each.name.capitalize() for each in named],
            "Width": [format_number(each.width, digits=3) for each in named],
            "Bayes factor": [format_log(each.log_bf, each.error) for each in named],
            "Meaning": [favoured(effect, "no effect", each.log_bf, each.error) for each in named],
        }
        name = "widths" if found is analysis.result.widths else "widths-one-sided"
        yield table_of(name, rich(t"The Bayes factor under {code(found.prior)}."), columns)
