"""The effects of predictors on the response's scale: their figure, contrasts and marginal means."""

import math
from collections.abc import Iterator

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Heading, Paragraph
from runner.report.digits import Digits, Scale
from runner.report.figures import TALL_HEIGHT, finite
from runner.report.inline import Inline, code, listed, rich
from runner.report.numbers import format_number
from runner.report.plots import IntervalPlot, Layer, LayerStyle, Plot, PlotAxis, XYPlot
from runner.report.quantities import DisplayQuantity
from runner.report.sections.regression_words import (
    as_summary,
    chance_in_words,
    column_name,
    outcome_of,
    unit_of,
)
from runner.report.tables import TableColumns, folded_if_long, shared_digits, table_of
from runner.report.view import AnalysisView
from runner.results.regression import EffectCurve, EffectSeries, MarginalResult
from runner.results.summaries import Summary

_DATA_SHOWN = {
    "all": " The small dots are the data.",
    "thinned": " The small dots are an evenly spaced subset of the data.",
    "binned": " The small dots are means of the data, at each value or in bins.",
    "none": "",
}
_EXTRAPOLATED = (
    " A mean survival time extrapolates beyond the follow-up period, so it depends on the assumed "
    "distribution. The ratios and the survival curves depend on it much less."
)
# A factor's names fit along an axis if this many of the longest would make about a line of text.
_AXIS_CHARACTERS, _MAX_LEVELS_ALONG = 36, 6
# The series at one level share this much of the space between levels.
_LEVEL_WIDTH = 0.7
# Its multiples spread evenly over a unit, which keeps dots apart without any randomness.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# Dots for the data have these diameters where they are few and where they are many.
_FEW_DOTS, _LARGE_DOT, _SMALL_DOT = 40, 3.6, 2.0


def interval_columns(summaries: list[Summary], digits: list[Digits], level: str) -> TableColumns:
    """Return each summary's median and interval."""
    rows = list(zip(summaries, digits, strict=True))
    return {
        "Median": [own.number(each.median) for each, own in rows],
        f"{level} interval": [own.interval(each.eti) for each, own in rows],
    }


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a plot of the marginal mean along each predictor, over the data."""
    if not (marginal := analysis.result.marginal) or not marginal.curves:
        return
    outcome, curves = outcome_of(analysis, marginal), marginal.curves
    plots = [_plot(analysis, outcome, each) for each in curves]
    predictors = len({each.predictor for each in marginal.contrasts})
    along = "each predictor" if predictors > 1 else column_name(analysis, curves[0].predictor)
    if len(curves) < predictors:
        along = f"the {len(curves)} predictors with the clearest effects"
    caption = f"{outcome.title} by {along}, with {analysis.level} intervals for that mean."
    if any(isinstance(each, XYPlot) for each in plots):
        caption += _DATA_SHOWN[curves[0].shown]
    if predictors > 1:
        caption += " The fit is adjusted for the other predictors"
        caption += "." if curves[0].shown == "none" else ", and the data are not."
    yield FigureBlock("effects", caption, plots)


def _plot(analysis: AnalysisView, outcome: DisplayQuantity, curve: EffectCurve) -> Plot:
    name, levels, first = column_name(analysis, curve.predictor), curve.levels, curve.series[0]
    ends = [levels[at] if levels else format_number(curve.x[at]) for at in (0, -1)]
    start, stop = (
        format_number(first.y[at] * outcome.scale.factor, digits=3) + outcome.scale.sign
        for at in (0, -1)
    )
    alt = f"{outcome.title} is {start} where {name} is {ends[0]}, and {stop} where it is {ends[1]}"
    alt += f", at {first.label}." if first.label else "."
    crowded = len(levels) * max(map(len, levels), default=0) > _AXIS_CHARACTERS
    if crowded or len(levels) > _MAX_LEVELS_ALONG:
        lanes = [
            Layer("intervals", at, each.label, each.y, low=each.low, high=each.high, lane=at)
            for at, each in enumerate(curve.series)
        ]
        return IntervalPlot(levels, outcome.axis(), lanes, alt, title=name)
    layers = [layer for at in range(len(curve.series)) for layer in _fitted_layers(curve, at)]
    layers += [_data_layer(curve, at) for at in range(len(curve.series)) if curve.shown != "none"]
    axis = DisplayQuantity("", name, Scale(words=unit_of(analysis, curve.predictor))).axis()
    if levels:
        axis = PlotAxis(name, range=[-0.5, len(levels) - 0.5], names=levels)
    return XYPlot(axis, outcome.axis(), layers, alt, height=TALL_HEIGHT)


def _lane(curve: EffectCurve, index: int) -> tuple[float, float]:
    """Return how far a series stands from the tick of its level, and how wide its room is."""
    width = _LEVEL_WIDTH / len(curve.series)
    return (index - (len(curve.series) - 1) / 2) * width, width


def _fitted_layers(curve: EffectCurve, index: int) -> list[Layer]:
    series: EffectSeries = curve.series[index]
    y, low, high = map(finite, (series.y, series.low, series.high))
    if not curve.levels:
        return [
            Layer("line", index, series.label, x=curve.x, y=y),
            Layer("band", index, x=curve.x, low=low, high=high),
        ]
    x = [each + _lane(curve, index)[0] for each in curve.x]
    return [
        Layer("dots", index, series.label, x=x, y=y, size=6.5),
        Layer("whiskers", index, x=x, low=low, high=high),
    ]


def _data_layer(curve: EffectCurve, index: int) -> Layer:
    series, x = curve.series[index], curve.series[index].data_x
    if curve.levels:
        # The data stand in a strip beside their interval, so that neither hides the other.
        shift, width = _lane(curve, index)
        spread = 0.3 * (curve.shown != "binned")
        strip = (0.15 + spread * (row * _GOLDEN_RATIO % 1) for row in range(len(x)))
        x = [round(at + shift + width * aside, 3) for at, aside in zip(x, strip, strict=True)]
    style: LayerStyle = index if len(curve.series) > 1 else "prior"
    few = sum(len(each.data_x) for each in curve.series) <= _FEW_DOTS
    return Layer("dots", style, x=x, y=series.data_y, size=_LARGE_DOT if few else _SMALL_DOT)


def tables(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the contrasts of each predictor, and the marginal means of the factors."""
    if not (marginal := analysis.result.marginal):
        return
    outcome = outcome_of(analysis, marginal)
    if marginal.contrasts:
        yield Heading("Effects")
        regression = analysis.result.regression
        censored = regression is not None and regression.events is not None
        yield Paragraph(_meaning(marginal) + _EXTRAPOLATED * censored)
        yield _contrasts(analysis, marginal, outcome)
    if marginal.contrasts and marginal.means:
        summaries = [as_summary(each.summary) for each in marginal.means]
        columns: TableColumns = {"Where": [each.label for each in marginal.means]}
        columns |= interval_columns(summaries, shared_digits(outcome, summaries), analysis.level)
        table = table_of("means", f"Marginal means. {outcome.heading} at each level.", columns)
        yield folded_if_long(table, "Marginal means")
    if marginal.contrasts and marginal.left_out:
        names = listed(map(code, marginal.left_out))
        yield Paragraph(rich(t"No effects are listed for {names}. The coefficients describe them."))


def _meaning(marginal: MarginalResult) -> Inline:
    words = (
        "A marginal mean is the model's average prediction with one predictor set to a given "
        "value in every row, and the other predictors as observed. An effect is the difference "
        "between two marginal means, and is causal only if the study's design justifies that."
    )
    if not marginal.populations:
        return words
    return rich(
        t"{words} Both generalise to the population from which the levels of "
        t"{joined(marginal.populations)} were sampled, so their intervals can be wider than those "
        t"of {code('expected()')}, which uses only the observed levels."
    )


def _contrasts(analysis: AnalysisView, marginal: MarginalResult, outcome: DisplayQuantity) -> Block:
    contrasts = marginal.contrasts
    difference = DisplayQuantity("", "Difference", outcome.scale.difference())
    summaries = [as_summary(each.difference) for each in contrasts]
    digits = [difference.digits(each) for each in summaries]
    medians, intervals = interval_columns(summaries, digits, analysis.level).items()
    columns: TableColumns = {
        "Comparison": [each.label for each in contrasts],
        difference.heading: medians[1],
        intervals[0]: intervals[1],
        "Probability above 0": [
            chance_in_words(each.higher.number, each.higher.error) for each in contrasts
        ],
    }
    if ratios := [as_summary(each.ratio) for each in contrasts if each.ratio]:
        own = [Digits.of(Scale(), [each], brief=True) for each in ratios]
        names = ("Ratio", "Interval of the ratio")
        columns |= zip(names, interval_columns(ratios, own, analysis.level).values(), strict=True)
    caption = f"Each predictor's effect on {outcome.phrase}: medians and equal-tailed intervals."
    return folded_if_long(table_of("effects", caption, columns), "Every effect")
