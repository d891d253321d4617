"""The results after each part of the data."""

import math
from collections.abc import Iterator, Sequence

from runner.core.lists import joined
from runner.report.answers import format_answer
from runner.report.blocks import Block, FigureBlock, Fold, Heading, Paragraph
from runner.report.claims import between
from runner.report.figures import MAX_DOTTED, SMALL_DOT, finite, interval_layer, thinned
from runner.report.numbers import counted
from runner.report.plots import Layer, PlotAxis, Values, XYPlot
from runner.report.quantities import DisplayQuantity
from runner.report.sections.series import followed, left_out, series_tables
from runner.report.subjects import subject_of
from runner.report.tables import TableColumns, thinned_rows
from runner.report.view import AnalysisView, label_of
from runner.results.summaries import HistoryStep

# A line through this many steps is smooth at a plot's width.
_MAX_STEPS = 200
# With the estimates, this many plots of answers fill three rows.
_MAX_ANSWERS = 5
# By the number of equally spaced looks, how often in per cent a gate at 0.95 passes at some look
# when there is no true difference. It is the recursion of Armitage, McPherson and Rowe (1969).
FALSE_ALARMS = {2: 8, 3: 10, 5: 13, 10: 17, 20: 21, 50: 27, 100: 31}


def history(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the estimates and answers after each step, as a figure and as tables."""
    every, data = analysis.result.history, analysis.result.data
    if not every:
        return
    column = data.reading.columns.get("over", "Step") if data and data.reading else "Step"
    steps = thinned(every, _MAX_STEPS)
    x = [step.at for step in steps if not isinstance(step.at, str)]
    axis = PlotAxis(column, whole=not any(at % 1 for at in x))
    if len(x) < len(steps):
        axis, x = PlotAxis(column, names=[str(step.at) for step in steps]), list(range(len(steps)))
    plots = [*_estimate_plots(analysis, steps, axis, x), *_answer_plots(analysis, steps, axis, x)]
    yield Heading("Sequential analysis")
    caption = (
        f"Each point uses all the rows so far. Lines are medians, and bands are {analysis.level} "
        f"equal-tailed intervals.{left_out(analysis)}"
    )
    yield FigureBlock("history", caption, plots)
    if len(every) > 1:
        yield Paragraph(_repeated_looks(len(every)))
    listed, part = thinned_rows(every, "steps")
    first: TableColumns = {column: [str(step.at) for step in listed]}
    tables = series_tables(
        analysis, "history", "The results after each step." + part, first, listed, analysis.level
    )
    line = f"The numbers after {counted(len(listed), 'step')}, one by one."
    yield Fold("Every step", line, list(tables))


def _repeated_looks(steps: int) -> str:
    looks = max(each for each in FALSE_ALARMS if each <= steps)
    return (
        "Checking at every step, and stopping as soon as a gate passes, raises the false positive "
        "rate. Where there is no true difference, a gate that asks for 95% probability passes "
        f"about 5% of the time at one planned look, but about {FALSE_ALARMS[looks]}% of the time "
        f"at one or more of {looks} equally spaced looks. Fix the sample size in advance, or ask "
        "for more than 95%."
    )


def _line(style: int, label: str, x: Values, y: Values) -> list[Layer]:
    dots = [Layer("dots", style, x=x, y=y, size=SMALL_DOT)] if len(x) <= MAX_DOTTED else []
    return [Layer("line", style, label, x=x, y=y), *dots]


def _estimate_plots(
    analysis: AnalysisView, steps: Sequence[HistoryStep], axis: PlotAxis, x: Values
) -> Iterator[XYPlot]:
    by_quantity: dict[DisplayQuantity, list[str]] = {}
    for name in followed(analysis):
        by_quantity.setdefault(analysis.quantity(name), []).append(name)
    for quantity, names in by_quantity.items():
        layers, last = [], []
        for style, name in enumerate(names):
            label = label_of(name)
            found = interval_layer(step.parameters.get(name) for step in steps)
            layers += _line(style, label, x, found.x)
            layers.append(Layer("band", style, x=x, low=found.low, high=found.high))
            ending = between(quantity, analysis.parameters[name])
            last.append(f"{ending} for {label}" if label else ending)
        alt = f"{quantity.title} as the data came in, ending {joined(last)}."
        yield XYPlot(axis, quantity.axis(), layers, alt)


def _answer_plots(
    analysis: AnalysisView, steps: Sequence[HistoryStep], axis: PlotAxis, x: Values
) -> Iterator[XYPlot]:
    answers = analysis.result.answers.items()
    drawn = [(name, each) for name, each in answers if each.type not in ("region", "condition")]
    for name, final in drawn[:_MAX_ANSWERS]:
        values = [step.answers.get(name) for step in steps]
        y = DisplayQuantity("", name, subject_of(analysis, final.question)[0]).axis()
        if final.type == "interval":
            low, high = (
                finite(each.intervals[0][end] if each else math.nan for each in values)
                for end in (0, 1)
            )
            edges = [Layer("line", 0, x=x, y=end, size=0.9) for end in (low, high)]
            layers = [Layer("band", 0, x=x, low=low, high=high), *edges]
        else:
            layers = _line(0, "", x, finite(each.number if each else math.nan for each in values))
        if final.type == "probability":
            y = y._replace(range=[0, 1], factor=100, sign="%")
        elif final.type in ("odds", "bayes_factor"):
            y = y._replace(log=True)
            layers.append(Layer("horizontal", "guide", y=[1]))
        alt = f"{name} as the data came in, ending at {format_answer(final, analysis)}."
        yield XYPlot(axis, y, layers, alt)
