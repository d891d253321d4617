"""Plots with a named row for each group, variant or hypothesis."""

from collections.abc import Sequence

import numpy as np

from runner.core.arrays import GOLDEN, Array
from runner.report.drawing.canvas import FAINT, INK, LINE_HEIGHT, WIDTH, Canvas, text_width, wrapped
from runner.report.drawing.frame import (
    AXIS_INSET,
    EDGE,
    AxisScale,
    draw_heading,
    draw_x_axis,
    pen_of,
    rectangle,
)
from runner.report.plots import BarPlot, IntervalPlot

# Wider names than these, in points, would leave too little room for intervals or for bars.
_WIDEST_NAME, _WIDEST_NAME_BY_BARS = 112.0, 72.0
# Columns of text stand this far apart. Names move above their rows rather than leave the axis
# less than the second width.
_COLUMN_GAP, _NARROWEST_AXIS = 6.0, 85.0
# Intervals that share a row lie this far apart, which keeps their dots distinct.
_LANE_STEP = 5.0
# A few rows can afford more than a line each. A row beneath its name needs less.
_FEW_ROWS, _ROOMY_ROW, _ROW_UNDER_NAME = 8, 17, 11
# Many dots in one row fill a strip of two lanes.
_STRIP_HEIGHT = 2 * _LANE_STEP
# A row of bars holds a bar and a line of text.
_BAR_ROW = 25


def _left_of(names: Sequence[str], widest: float) -> float:
    """Names stand to the left of their rows, or above them if any is too long for that."""
    width = max(map(text_width, names))
    return EDGE + width + 8 if width <= widest else EDGE


def _draw_names(
    canvas: Canvas, names: Sequence[str], left: float, top: float, step: float
) -> tuple[Array, float]:
    """Returns the middle of each row, and where the last ends."""
    middles = []
    for name in names:
        if left > EDGE:
            canvas.text(left - 8, top + step / 2, wrapped(name, WIDTH)[0], "right", INK)
        else:
            for line in wrapped(name, WIDTH - 2 * EDGE):
                canvas.text(EDGE, top + LINE_HEIGHT / 2 + 2, line, colour=INK)
                top += LINE_HEIGHT
            top -= 1
        middles.append(top + step / 2)
        top += step
    return np.array(middles), top


def draw_intervals(canvas: Canvas, plot: IntervalPlot) -> None:
    """Draw a named row for each interval, over one axis."""
    layers, names, rule = plot.layers, plot.rows, plot.reference
    values = [value for layer in layers for value in (*layer.low, *layer.x, *layer.high)]
    x = AxisScale(plot.x, values if rule is None else [*values, rule])
    top = draw_heading(canvas, plot.title, layers) + 2
    widths = [max(map(text_width, [head, *texts])) + _COLUMN_GAP for head, texts in plot.columns]
    widest = _WIDEST_NAME * canvas.width / WIDTH
    left = _left_of(names, min(widest, canvas.width - sum(widths) - _NARROWEST_AXIS))
    x.start = max(left, AXIS_INSET)
    x.stop = max(canvas.width - max(AXIS_INSET, sum(widths) + EDGE), 2 * AXIS_INSET)
    top += LINE_HEIGHT * bool(widths)
    lanes = max(layer.lane for layer in layers)
    step = _ROOMY_ROW if len(names) <= _FEW_ROWS else LINE_HEIGHT
    step = step if left > EDGE else _ROW_UNDER_NAME
    middles, bottom = _draw_names(canvas, names, left, top, step + lanes * _LANE_STEP)
    canvas.lines([[(x.start, y), (x.stop, y)] for y in middles], FAINT, 0.7)
    for index, (head, texts) in enumerate(plot.columns):
        right = canvas.width - EDGE - sum(widths[index + 1 :])
        canvas.text(right, top - LINE_HEIGHT / 2, head, "right")
        for height, text in zip(middles, texts, strict=True):
            if text:
                canvas.text(right, height, text, "right", INK)
    if rule is not None:
        at, guide = float(x(rule)), pen_of("guide")
        # The guide must not cross names that stand above their rows.
        pieces = [(top, bottom + 3)] if left > EDGE else [(y - 4, y + 4) for y in middles]
        canvas.lines([[(at, a), (at, b)] for a, b in pieces], guide.colour, guide.width)
    for layer in reversed(layers):
        colour = pen_of(layer.style).colour
        y = middles + (layer.lane - lanes / 2) * _LANE_STEP
        if layer.mark == "intervals":
            ends = zip(x(layer.low), x(layer.high), y, strict=True)
            canvas.lines([[(a, at), (b, at)] for a, b, at in ends if a <= b], colour, 1.8)
        centres = x(layer.x)
        if len(layer.y):
            y = y[np.array(layer.y, int)] + np.arange(len(layer.y)) * GOLDEN % 1 * _STRIP_HEIGHT
        known = np.isfinite(centres)
        size = layer.size or (6 if layer.mark == "intervals" else 4.5)
        canvas.dots(centres[known], y[known], colour, size)
    draw_x_axis(canvas, x, bottom + 3)


def draw_bars(canvas: Canvas, plot: BarPlot) -> None:
    """Draw columns of bars, with a named row across them."""
    columns, names = plot.columns, plot.rows
    left = _left_of(names, _WIDEST_NAME_BY_BARS)
    width = (WIDTH - left) / len(columns)
    middles, bottom = _draw_names(canvas, names, left, EDGE + LINE_HEIGHT + 3, _BAR_ROW)
    for index, column in enumerate(columns):
        start, room = left + index * width, width - 8
        canvas.text(start, EDGE + LINE_HEIGHT / 2, column.title, colour=INK)
        canvas.areas([rectangle(start, y - 9, start + room, y - 2) for y in middles], FAINT, 0.6)
        bars = [
            rectangle(start, y - 9, start + (max(share * room, 0.5) if share else 0), y - 2)
            for y, share in zip(middles, column.shares, strict=True)
        ]
        canvas.areas(bars, pen_of(column.style).colour)
        for y, text in zip(middles, column.texts, strict=True):
            canvas.text(start, y + 5.5, wrapped(text, room + 6, 1)[0])
    canvas.height = bottom + EDGE
