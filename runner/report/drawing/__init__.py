"""Turns the description of a plot into an image. Only `draw` imports matplotlib."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from runner.report.plots import BarPlot, IntervalPlot, Layer, Plot, PlotAxis, XYPlot
lazy from runner.report.drawing.canvas import Canvas
lazy from runner.report.drawing.rows import draw_bars, draw_intervals
lazy from runner.report.drawing.xy import draw_xy


class DrawingJob(NamedTuple):
    """A plot and the format of its image, on which alone the image's bytes depend."""

    plot: Plot
    format: str


def draw(job: DrawingJob) -> bytes:
    """Draw one plot, and return the contents of its image file."""
    if "matplotlib" not in sys.modules:
        _import_matplotlib()

    def paint(canvas: Canvas) -> None:
        match job.plot:
            case XYPlot():
                draw_xy(canvas, job.plot)
            case IntervalPlot():
                draw_intervals(canvas, job.plot)
            case BarPlot():
                draw_bars(canvas, job.plot)

    width = job.plot.width if isinstance(job.plot, IntervalPlot) else None
    return Canvas.image(paint, job.format, width)


def prepare_drawing() -> None:
    """Pay for the imports and the font now, so that the first real plot is quick."""
    line = Layer("line", "posterior", x=[0, 1], y=[0, 1])
    draw(DrawingJob(XYPlot(PlotAxis("x"), PlotAxis("y"), [line], ""), "svg"))


def _import_matplotlib() -> None:
    """No backend is used here, but the import fails if MPLBACKEND names one that is absent."""
    backend = os.environ.pop("MPLBACKEND", None)
    try:
        import matplotlib
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend
