"""A correlation: its headline, and the scatter plot of its data."""

import math
from collections.abc import Iterator
from dataclasses import replace

from runner.report.blocks import Block, FigureBlock
from runner.report.claims import Headline, estimate_in_words, headline, weighed
from runner.report.figures import SMALL_DOT
from runner.report.markup import quoted
from runner.report.numbers import counted, format_number
from runner.report.plots import Layer, PlotAxis, XYPlot
from runner.report.view import AnalysisView

# A cloud of points is judged best on a plot that is nearer to square.
_SCATTER_HEIGHT = 175


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give the evidence for a correlation, with its direction and its size."""
    if not (found := analysis.result.correlation) or math.isnan(found.log_bf):
        return None
    quantity, summary = analysis.quantity("rho"), analysis.parameters["rho"]
    if found.x_name and "rho" not in analysis.result.axes:
        names = f" of {quoted(found.x_name)} and {quoted(found.y_name)}"
        quantity = replace(quantity, phrase=quantity.phrase + names, title=quantity.title + names)
    low, high = summary.eti
    direction = "positive" if low > 0 else "negative" if high < 0 else "of uncertain sign"
    sentence = (
        f"{weighed('a correlation', 'no correlation', found.log_bf, found.error)}. In "
        f"{counted(analysis.totals['pairs'], 'pair')}, {quantity.phrase} is {direction}, at "
        f"{estimate_in_words(analysis, quantity, summary)}."
    )
    return headline(analysis, sentence, quantity, summary)


def scatter(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the pairs of values, where they were given."""
    if not ((found := analysis.result.correlation) and found.x):
        return
    pairs = analysis.totals["pairs"]
    shown = f"An evenly spaced subset of {len(found.x)} of the" if len(found.x) < pairs else "The"
    caption = (
        f"{shown} {counted(pairs, 'pair')}, whose sample correlation is "
        f"{format_number(analysis.totals['r'], digits=3)}. The analysis assumes a bivariate "
        "normal distribution: a linear relation, with no outliers."
    )
    x, y = PlotAxis(found.x_name or "x"), PlotAxis(found.y_name or "y")
    dots = Layer("dots", "data", x=found.x, y=found.y, size=SMALL_DOT)
    yield FigureBlock("scatter", caption, [XYPlot(x, y, [dots], caption, height=_SCATTER_HEIGHT)])
