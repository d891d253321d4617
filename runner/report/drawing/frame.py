"""What every plot has: the palette, a legend, and axes whose labels do not collide."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from runner.core.arrays import Array
from runner.report.drawing.canvas import (
    INK,
    LINE_HEIGHT,
    MUTED,
    RULE,
    WIDTH,
    Canvas,
    text_width,
    wrapped,
)
from runner.report.numbers import format_ticks
from runner.report.plots import Layer, LayerStyle, PlotAxis

# These sizes are in points. The first is the blank border of a plot.
EDGE = 4.0
# An interval's bar is thicker than any curve, so that it is not taken for one.
SPAN_WIDTH = 2.6
# The x axis stops this far from each side, which leaves room for half a tick's label.
AXIS_INSET = 15.0
# A key in the legend is a short sample, and its label starts a little after it.
_KEY_WIDTH, _KEY_INDENT = 15, 20
# More ticks than this crowd a phone's width, and labels closer than this run together.
_MAX_X_TICKS, _MIN_TICK_GAP = 7, 8
# A tick that is a name may take a third of the plot's width.
_WIDEST_TICK = 110
# An axis that fits its layers gains this share at each end, so that no mark touches its edge.
_PADDING = 0.05
# A filled area has this opacity, so that what lies beneath still shows.
SHADE = 0.2


@dataclass(frozen=True)
class Pen:
    """How a layer is drawn: its colour, its pattern of dashes and the width of its lines."""

    colour: str
    dashes: tuple[float, ...] = ()
    width: float = 1.8


# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes serve in grey print.
_STYLES = {
    "posterior": Pen("#0072b2"),
    "prior": Pen("#7b8794", (5, 3), 1.4),
    # Pale and wide, so that it still shows where the posterior lies exactly on top of it.
    "likelihood": Pen("#f2bc4f", width=3.4),
    "unnormalised": Pen("#56b4e9"),
    "raw": Pen("#d55e00"),
    "data": Pen(INK, width=1.2),
    "guide": Pen(RULE, (3, 3), 0.9),
}
_SERIES = (
    _STYLES["posterior"],
    Pen("#d55e00"),
    Pen("#009e73"),
    Pen("#cc79a7"),
    Pen("#56b4e9", (6, 2)),
    Pen("#e69f00", (6, 2)),
    Pen(INK, (6, 2, 1.5, 2), 1.4),
    Pen("#7b8794", (1.5, 2)),
)


def pen_of(style: LayerStyle) -> Pen:
    """Return the pen for a role, or for the index of one series among several."""
    return _STYLES[style] if isinstance(style, str) else _SERIES[style % len(_SERIES)]


class AxisScale:
    """Maps an axis's values onto the canvas, between the positions `start` and `stop`."""

    def __init__(self, spec: PlotAxis, values: ArrayLike = ()) -> None:
        self.spec, self.log = spec, spec.log
        self.start, self.stop = 0.0, 1.0
        ends = self._transformed(spec.range or values)
        ends = ends[np.isfinite(ends)]
        low, high = (float(ends.min()), float(ends.max())) if ends.size else (0.0, 1.0)
        margin = 0 if spec.range else _PADDING * (high - low)
        if high - low <= 1e-14 * abs(high):
            margin = 0.1 * abs(high) or 1.0
        self.low, self.high = max(low - margin, spec.limits[0]), min(high + margin, spec.limits[1])

    def _transformed(self, values: ArrayLike) -> Array:
        array = np.asarray(values, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(array) if self.log else array

    def share(self, values: ArrayLike) -> Array:
        """Return where values lie along the axis, from 0 at its low end to 1 at its high end."""
        return np.asarray((self._transformed(values) - self.low) / (self.high - self.low))

    def __call__(self, values: ArrayLike) -> Array:
        shares: Array = np.clip(self.share(values), 0, 1)
        return self.start + shares * (self.stop - self.start)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Return about `most` round values or fewer, each with its label."""
        if names := self.spec.names:
            every = math.ceil(len(names) / most)
            return [
                (at, wrapped(names[at], _WIDEST_TICK, 1)[0]) for at in range(0, len(names), every)
            ]
        if self.log:
            return [(x, format_ticks([x])[0]) for x in self._log_ticks(most)]
        factor = self.spec.factor
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.spec.whole)
        # The locator gives up on a range that is tiny, so it is given one near 1.
        size = 1 if self.spec.whole else 10.0 ** math.floor(math.log10(self.high - self.low))
        values = np.asarray(locator.tick_values(self.low / size, self.high / size)) * size
        values = values[np.abs(self.share(values) - 0.5) <= 0.5 + 1e-6]
        labels = format_ticks((values * factor).tolist())
        sign = self.spec.sign
        return [(x, label + sign) for x, label in zip(values.tolist(), labels, strict=True)]

    def _log_ticks(self, most: int) -> list[float]:
        powers = range(max(math.floor(self.low), -307), min(math.ceil(self.high), 307) + 1)
        for leading in ((1, 1.2, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
            values = [digit * 10.0**power for power in powers for digit in leading]
            values = [x for x in values if self.low - 1e-9 <= math.log10(x) <= self.high + 1e-9]
            if len(values) <= most:
                break
        return values[:: math.ceil(len(values) / most) or 1]


def draw_heading(canvas: Canvas, title: str, layers: Sequence[Layer]) -> float:
    """Draw the title and a legend of the layers that have a label. Return where they end."""
    y = EDGE + LINE_HEIGHT / 2
    for line in wrapped(title, WIDTH - 2 * EDGE) if title else ():
        canvas.text(EDGE, y, line, colour=INK)
        y += LINE_HEIGHT
    x, keyed = EDGE, [layer for layer in layers if layer.label]
    y += 2 * bool(title and keyed)
    for layer in keyed:
        lines = wrapped(layer.label, WIDTH - 2 * EDGE - _KEY_INDENT)
        width = _KEY_INDENT + max(map(text_width, lines))
        if x > EDGE and x + width > WIDTH - EDGE:
            x, y = EDGE, y + LINE_HEIGHT
        _draw_key(canvas, x, y, layer)
        for index, line in enumerate(lines):
            y += LINE_HEIGHT * bool(index)
            canvas.text(x + _KEY_INDENT, y, line, colour=INK)
        x += width + 10 if len(lines) == 1 else WIDTH
    return y + (LINE_HEIGHT if keyed else 0) - LINE_HEIGHT / 2


def _draw_key(canvas: Canvas, x: float, y: float, layer: Layer) -> None:
    style, mark = pen_of(layer.style), layer.mark
    if mark in ("area", "band", "bars", "regions"):
        canvas.areas(
            [rectangle(x, y - 4, x + _KEY_WIDTH, y + 4)],
            style.colour,
            1 - (1 - SHADE) ** layer.depth,
        )
    elif mark in ("dots", "stems"):
        canvas.dots([x + 10], [y], style.colour, 5)
    elif mark == "span":
        canvas.lines([[(x, y), (x + _KEY_WIDTH, y)]], style.colour, SPAN_WIDTH)
    else:
        dashes = () if mark == "intervals" else style.dashes
        canvas.lines([[(x, y), (x + _KEY_WIDTH, y)]], style.colour, style.width, dashes)


def rectangle(left: float, top: float, right: float, bottom: float) -> list[tuple[float, float]]:
    """Return the corners of a rectangle."""
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def draw_x_axis(canvas: Canvas, axis: AxisScale, y: float) -> None:
    """Draw the x axis at the height `y`, and end the canvas beneath its label."""
    for most in range(_MAX_X_TICKS, 0, -1):
        labels = [(float(axis(at)), text, text_width(text) / 2) for at, text in axis.ticks(most)]
        # A label at an end slides inward rather than off the canvas.
        centres = [min(max(x, half + 1), canvas.width - half - 1) for x, _, half in labels]
        spans = [(x - half, x + half) for x, (_, _, half) in zip(centres, labels, strict=True)]
        if all(after[0] - before[1] > _MIN_TICK_GAP for before, after in pairwise(spans)):
            break
    else:
        labels, centres = labels[:1], centres[:1]
    marks = [[(x, y), (x, y + 3)] for x, _, _ in labels]
    canvas.lines([[(axis.start, y), (axis.stop, y)], *marks], RULE, 0.9)
    for centre, (_, text, _) in zip(centres, labels, strict=True):
        canvas.text(centre, y + 11, text, "center", MUTED)
    y += 12
    for line in wrapped(axis.spec.label, WIDTH - 2 * EDGE, 3):
        y += LINE_HEIGHT
        half = text_width(line) / 2
        canvas.text(
            min((axis.start + axis.stop) / 2, canvas.width - EDGE - half), y, line, "center", INK
        )
    canvas.height = y + 9
