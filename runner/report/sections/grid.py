"""Bayes' rule at each point of a grid of one parameter."""

from collections.abc import Iterator

from runner.report.blocks import Block, FigureBlock, Fold
from runner.report.claims import claim
from runner.report.digits import Digits
from runner.report.figures import END_MARGIN, HEADROOM, thinned
from runner.report.numbers import counted, format_number
from runner.report.plots import Layer, PlotAxis, XYPlot
from runner.report.tables import TableColumns, table_of
from runner.report.view import AnalysisView
from runner.results.curves import GridResult

# A grid from 0 to 1 in steps of 0.005 is the finest that a reader would look through.
_MAX_ROWS = 201
# About this many stems fit across a plot.
_MAX_STEMS = 250
# A coarse grid is shown with about this many points to each side, so that its coarseness shows.
_MIN_POINTS_A_SIDE = 6
# Beneath this, prior times likelihood has lost its digits to underflow.
_UNDERFLOW = 1e-300


def figure(analysis: AnalysisView, grid: GridResult, name: str) -> FigureBlock:
    """Draw prior times likelihood at each point, beside the posterior that it normalises to."""
    quantity, summary = analysis.quantity(name), analysis.parameters[name]
    values, (start, stop) = grid.values[name], analysis.curves[name].range
    order = sorted(range(len(values)), key=values.__getitem__)
    inside = [rank for rank, index in enumerate(order) if start <= values[index] <= stop] or [0]
    extra = max(0, _MIN_POINTS_A_SIDE - len(inside) // 2)
    shown = thinned(order[max(inside[0] - extra, 0) : inside[-1] + extra + 1], _MAX_STEMS)
    x, joint, prior, posterior = (
        [column[index] for index in shown]
        for column in (values, grid.joint, grid.prior, grid.posterior)
    )
    margin = END_MARGIN * (x[-1] - x[0])
    axis = quantity.axis([x[0] - margin, x[-1] + margin])
    total = format_number(sum(grid.joint), digits=3)
    found = claim(analysis, name, quantity, summary)
    unnormalised = XYPlot(
        axis,
        PlotAxis("Prior × likelihood", range=[0, HEADROOM * max(joint) or 1]),
        [
            Layer("stems", "unnormalised", "Unnormalised posterior", x=x, y=joint),
            Layer("span", "unnormalised", x=summary.eti),
        ],
        f"Prior times likelihood at each point of the grid. They add up to {total}.",
    )
    normalised = XYPlot(
        axis,
        PlotAxis("Probability", range=[0, HEADROOM * max(*posterior, *prior)]),
        [
            Layer("dots", "prior", "Prior", x=x, y=prior, size=2.6),
            Layer("stems", "posterior", "Posterior", x=x, y=posterior),
            Layer("span", "posterior", f"{analysis.level} interval", x=summary.eti),
        ],
        f"The prior and the posterior at each point of the grid: {found}.",
    )
    if max(joint) < _UNDERFLOW:
        return FigureBlock("posterior", normalised.alt, [normalised])
    part = f" Of {len(values):,} points, {len(x):,} are in view." if len(x) < len(values) else ""
    caption = (
        f"First, prior × likelihood at each point of the grid. Second, the same divided by their "
        f"total, {total}, which gives the posterior: {found}.{part}"
    )
    return FigureBlock("posterior", caption, [unnormalised, normalised])


def table(analysis: AnalysisView) -> Iterator[Block]:
    """Yield Bayes' rule for each point of a small grid, behind a fold."""
    grid = analysis.result.grid
    if not grid or len(grid.prior) > _MAX_ROWS or analysis.belief == "prior":
        return
    ((name, values),) = grid.values.items()
    quantity = analysis.quantity(name)
    digits = Digits(quantity.scale, None)
    columns: TableColumns = {quantity.heading: [digits.number(x) for x in values]}
    for head, column in (
        ("Prior", grid.prior),
        ("Likelihood", grid.likelihood),
        ("Prior × likelihood", grid.joint),
        ("Posterior", grid.posterior),
    ):
        columns[head] = [format_number(each, digits=3) for each in column]
    listed = table_of("grid", "Bayes' rule at each point of the grid.", columns)
    yield Fold("The grid", f"Bayes' rule at each of its {counted(len(values), 'point')}.", [listed])
