"""The scalar parameters: their figure and their table."""

from collections.abc import Iterator
from dataclasses import replace

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Fold
from runner.report.claims import claim
from runner.report.figures import distribution_plot, interval_plot
from runner.report.inline import code, listed, rich
from runner.report.sections import grid, methods
from runner.report.tables import TableColumns, heavy_tails, summary_columns, table_of
from runner.report.view import AnalysisView

# Up to three rows of two plots stay in view. Of more, two rows do and the rest are folded away.
_MAX_UNFOLDED, _MAX_LEADING = 6, 4
# Several marginals are drawn this many points high, so that they fit on one screen.
_MARGINAL_HEIGHT = 84


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the scalars' distributions, or their intervals if the results hold no curves."""
    # The figure of an ANOVA's means stands in place of that of its one scalar.
    if analysis.result.anova:
        return
    result, names = analysis.result, [name for name in analysis.scalars if name in analysis.curves]
    if not names:
        if analysis.leading:
            yield _intervals(analysis, analysis.leading[:_MAX_LEADING])
        return
    if result.grid and len(names) == 1 and analysis.belief == "posterior":
        yield grid.figure(analysis, result.grid, names[0])
    elif not result.cross_checks or len(names) > 1:
        yield from _main_marginals(analysis, names)
    if result.cross_checks:
        yield methods.figure(analysis, names[:_MAX_LEADING])


def _alt(analysis: AnalysisView, name: str) -> str:
    found = claim(analysis, name, analysis.quantity(name), analysis.parameters[name])
    return f"Under the {analysis.belief}, {found}."


def _intervals(analysis: AnalysisView, names: list[str]) -> FigureBlock:
    # Each has an axis of its own, since their units may differ.
    plots = [
        interval_plot(analysis.quantity(name), {name: summary}, _alt(analysis, name))
        for name in names
        if (summary := analysis.parameters[name])
    ]
    phrases = joined([analysis.quantity(name).phrase for name in names])
    caption = (
        f"The {analysis.belief} median and {analysis.level} equal-tailed interval of {phrases}."
    )
    return FigureBlock(analysis.belief, caption, plots)


def _main_marginals(analysis: AnalysisView, names: list[str]) -> Iterator[Block]:
    if len(names) <= _MAX_UNFOLDED:
        yield _marginals(analysis, names)
        return
    leading = ([name for name in analysis.leading if name in names] or names)[:_MAX_LEADING]
    rest = [name for name in names if name not in leading]
    yield _marginals(analysis, leading)
    more = replace(_marginals(analysis, rest), name="more-marginals")
    yield Fold(
        "Other parameters",
        rich(t"The marginal distributions of {listed(map(code, rest))}."),
        [more],
    )


def _marginals(analysis: AnalysisView, names: list[str]) -> FigureBlock:
    belief, plots = analysis.belief, []
    for name in names:
        quantity, summary = analysis.quantity(name), analysis.parameters[name]
        curve, alt = analysis.curves[name], _alt(analysis, name)
        plots.append(distribution_plot(quantity, curve, summary, analysis.level, alt, belief))
    drawn = {each.label for plot in plots for each in plot.layers}
    if len(names) == 1:
        caption = f"{plots[0].alt} The interval is equal-tailed"
    else:
        over = (
            ", with the prior drawn for comparison"
            if belief == "posterior" and "Prior" in drawn
            else ""
        )
        phrases = joined([analysis.quantity(name).phrase for name in names])
        caption = f"The marginal {belief}s of {phrases}{over}. The intervals are equal-tailed"
        plots = [plot._replace(height=_MARGINAL_HEIGHT) for plot in plots]
    if "Likelihood" in drawn:
        caption += ", and the likelihood is scaled to the posterior's height"
        if len(names) == 1 and len(set(analysis.curves[names[0]].prior)) == 1:
            caption += ". With a flat prior, the two have the same shape"
    return FigureBlock(belief, f"{caption}.", plots)


def table(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a table with a row of summaries for each scalar."""
    if not analysis.scalars:
        return
    quantities = {name: analysis.quantity(name) for name in analysis.scalars}
    summaries = [analysis.parameters[name] for name in quantities]
    digits = [each.digits(analysis.parameters[name]) for name, each in quantities.items()]
    # Priors and questions are written in symbols, so each name is shown with its own.
    columns: TableColumns = {
        "Quantity": [
            each.heading if each.title == name else rich(t"{each.heading}, {code(name)}")
            for name, each in quantities.items()
        ]
    }
    caption = f"Summaries of the {analysis.belief}.{heavy_tails(summaries)}"
    yield table_of("summary", caption, columns | summary_columns(summaries, digits, analysis.level))
