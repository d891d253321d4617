"""The description of a plot, which `drawing` turns into an image.

These are named tuples of numbers and strings, so a plot can be sent to another process, and its
JSON can serve as its key in a cache. NaN in an array leaves a gap. Sizes are in points.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

type Values = Sequence[float]
# What a layer stands for, or the index of one series among several.
type LayerStyle = (
    Literal["posterior", "prior", "likelihood", "unnormalised", "raw", "data", "guide"] | int
)
type LayerMark = Literal[
    "line",  # Joins `x` and `y`.
    "dots",  # Marks `x` and `y`, or `x` alone in each row of an interval plot.
    "stems",  # Marks `x` and `y`, with a line down to the axis.
    "area",  # Fills from `x` and `y` down to the axis.
    "bars",  # Draws a histogram with the edges `x` and the heights `y`.
    "band",  # Fills between `low` and `high` along `x`.
    "whiskers",  # Draws a line from `low` to `high` at each `x`.
    "regions",  # Fills the `outlines`.
    "horizontal",  # Draws a guide across the plot at each `y`.
    "vertical",  # Draws a guide up the plot at each `x`.
    "span",  # Draws a bar under the curves between the two values of `x`.
    "intervals",  # Draws `low`, `x` and `high` in each row of an interval plot.
]

# With its legend and axis, a plot of this height is about half as tall as it is wide.
DEFAULT_HEIGHT = 118.0


class PlotAxis(NamedTuple):
    """What an axis is called, what it covers, and how its ticks are written."""

    label: str
    # Values are multiplied by `factor` for reading, and `sign` follows each tick.
    factor: float = 1
    sign: str = ""
    # The span to show. Without one, the axis fits the layers.
    range: Values | None = None
    # The axis never goes beyond these.
    limits: tuple[float, float] = (-math.inf, math.inf)
    log: bool = False
    # Whether ticks fall on whole numbers only.
    whole: bool = False
    has_ticks: bool = True
    # The labels of the positions 0, 1, 2 and so on.
    names: Sequence[str] = ()


class Layer(NamedTuple):
    """One set of marks. It appears in the legend if it has a label."""

    mark: LayerMark
    style: LayerStyle
    label: str = ""
    x: Values = ()
    y: Values = ()
    low: Values = ()
    high: Values = ()
    # Closed paths, each as its x and its y.
    outlines: Sequence[tuple[Values, Values]] = ()
    # The diameter of a dot or the width of a line, where the usual one won't do.
    size: float | None = None
    # How many filled regions overlap where this one lies, which darkens its key.
    depth: int = 1
    # How far down its row an interval is drawn, so that several can share the row.
    lane: float = 0


class XYPlot(NamedTuple):
    """Layers over two axes. `alt` says in words what they show."""

    x: PlotAxis
    y: PlotAxis
    layers: Sequence[Layer]
    alt: str
    title: str = ""
    height: float = DEFAULT_HEIGHT


class IntervalPlot(NamedTuple):
    """Named rows over one axis. A layer has a value for every row, or each dot's row as `y`."""

    rows: Sequence[str]
    x: PlotAxis
    layers: Sequence[Layer]
    alt: str
    title: str = ""
    # Where a vertical guide stands.
    reference: float | None = None
    # Columns of text to the right of the rows, each with its heading and a text for every row.
    columns: Sequence[tuple[str, Sequence[str]]] = ()
    # In points, if it is not that of every other plot.
    width: float | None = None


class BarColumn(NamedTuple):
    """A bar and a text for every row. A share is the bar's part of the column's width."""

    title: str
    style: LayerStyle
    shares: Values
    texts: Sequence[str]


class BarPlot(NamedTuple):
    """Named rows, with columns of bars side by side."""

    rows: Sequence[str]
    columns: Sequence[BarColumn]
    alt: str


type Plot = XYPlot | IntervalPlot | BarPlot
