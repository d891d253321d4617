"""Figures of several parameters at once: the fitted curve, and joint contours."""

import math
from collections.abc import Iterator
from functools import partial

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Fold, Heading
from runner.report.figures import TALL_HEIGHT, finite
from runner.report.numbers import format_level, format_number, format_probability
from runner.report.plots import Layer, LayerStyle, PlotAxis, XYPlot
from runner.report.view import AnalysisView
from runner.results.curves import PairContours
from runner.results.model import FittedCurve, ObservedPoints

_POINTS = {"all": "Data", "thinned": "Some of the data", "binned": "Data, in bins"}
# The style and the label of points, by the side on which they are censored.
_SIDES: dict[int, tuple[LayerStyle, str]] = {
    0: ("data", ""),
    1: ("raw", "At least this"),
    -1: ("unnormalised", "At most this"),
}
# Up to each count of points, dots have this diameter, so that they seldom cover each other.
_DOT_SIZES, _SMALLEST_DOT = {20: 5, 150: 3.5}, 2.2
# Three parameters make this many pairs. More would crowd out the rest, so they are folded away.
_MAX_UNFOLDED_PAIRS = 3
# Contours are drawn this many points high, so that a correlation is not flattened.
_PAIR_HEIGHT = 150


def fitted(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each fitted curve over its data."""
    if analysis.result.fitted and (curves := analysis.result.fitted.curves):
        plots = [_fitted_plot(analysis, each) for each in curves]
        caption = (
            f"The fitted curve over the data. Its band is a {analysis.level} interval for the "
            "curve itself, not for a new observation."
        )
        caption += f" {plots[0].alt}" if len(plots) == 1 else ""
        yield FigureBlock("fitted", caption, plots)


def _fitted_plot(analysis: AnalysisView, curve: FittedCurve) -> XYPlot:
    x, statistic = curve.x, curve.statistic
    y, low, high = map(finite, (curve.y, curve.low, curve.high))
    outcome, along = analysis.quantity(curve.observed), analysis.quantity(curve.predictor)
    y_axis = outcome.axis()
    if statistic == "share":
        label = f"Share of {outcome.phrase.removeprefix('the ')}"
        y_axis = PlotAxis(label, 100, "%", limits=(0, 1))
    write = format_probability if statistic == "share" else partial(format_number, digits=2)
    start, stop = (
        f"{write(y[at])} where {along.phrase} is {along.scale.with_words(f'{x[at]:.6g}')}"
        for at in (0, -1)
    )
    layers = [
        *_data_layers(curve.points),
        Layer("line", "posterior", f"Fitted {statistic}", x=x, y=y),
        Layer("band", "posterior", f"{analysis.level} interval", x=x, low=low, high=high),
    ]
    alt = f"The {statistic} of {outcome.phrase} is {start}, and {stop}."
    return XYPlot(along.axis(), y_axis, layers, alt, height=TALL_HEIGHT)


def _data_layers(points: ObservedPoints) -> Iterator[Layer]:
    sides = points.censored or [0.0] * len(points.x)
    size = next((size for most, size in _DOT_SIZES.items() if len(sides) <= most), _SMALLEST_DOT)
    for side, (style, label) in _SIDES.items():
        if kept := [index for index, each in enumerate(sides) if each == side]:
            x, y = ([values[index] for index in kept] for values in (points.x, points.y))
            yield Layer("dots", style, label or _POINTS[points.shown], x=x, y=y, size=size)


def pairs(analysis: AnalysisView) -> Iterator[Block]:
    """Yield joint contours, which are folded away unless they are a few of an author's model."""
    result = analysis.result
    curves = [each for each in result.pairs.curves if each.contours] if result.pairs else []
    if not curves:
        return
    plots = [_pair_plot(analysis, each) for each in curves]
    masses = joined([format_level(each.mass) for each in curves[0].contours])
    caption = f"The joint {analysis.belief}: its {masses} highest-density regions."
    closest = max(curves, key=lambda each: abs(_correlation(each)))
    said = "The strongest rank correlation" if len(plots) > 1 else "The rank correlation"
    said += f" is {_correlation_in_words(analysis, closest)}."
    if result.likelihood is not None and len(plots) <= _MAX_UNFOLDED_PAIRS:
        yield Heading("Joint posteriors")
        yield FigureBlock("pairs", f"{caption} {said}", plots)
    else:
        yield Fold("Joint posteriors", said, [FigureBlock("pairs", caption, plots)])


def _correlation(pair: PairContours) -> float:
    return 0.0 if math.isnan(pair.correlation) else pair.correlation


def _correlation_in_words(analysis: AnalysisView, pair: PairContours) -> str:
    value = f"{_correlation(pair):z.2f}".replace("-", "−")
    across, up = analysis.quantity(pair.x), analysis.quantity(pair.y)
    return f"{value}, between {across.phrase} and {up.phrase}"


def _pair_plot(analysis: AnalysisView, pair: PairContours) -> XYPlot:
    contours = sorted(pair.contours, key=lambda each: each.mass)
    layers = [
        Layer(
            "regions",
            "posterior",
            format_level(each.mass),
            outlines=[(path.x, path.y) for path in each.paths],
            depth=len(contours) - index,
        )
        for index, each in enumerate(contours)
    ]
    across, up = analysis.quantity(pair.x), analysis.quantity(pair.y)
    alt = f"The rank correlation is {_correlation_in_words(analysis, pair)}."
    return XYPlot(across.axis(), up.axis(), layers, alt, height=_PAIR_HEIGHT)
