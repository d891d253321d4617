"""One analysis by several methods, drawn over each other and tabulated."""

import math
from collections.abc import Iterator

from runner.report.blocks import Block, FigureBlock, TableBlock
from runner.report.claims import between
from runner.report.figures import overlaid_plot
from runner.report.inline import Inline, code, rich
from runner.report.markup import capital
from runner.report.numbers import counted, format_number
from runner.report.plots import Layer
from runner.report.sections.questions import answer_cells
from runner.report.tables import shared_digits, summary_columns
from runner.report.view import AnalysisView
from runner.results.analysis import FitResult

# This many parameters are enough to show whether methods agree, and keep the table to a screen.
_MAX_PARAMETERS = 8


def _fits(analysis: AnalysisView) -> dict[str, FitResult]:
    fits: dict[str, FitResult] = {analysis.result.method: analysis.result}
    for asked, fit in analysis.result.cross_checks.items():
        fits[fit.method if fit.method not in fits else f"{asked} (again)"] = fit
    return {
        capital(method) + (f": {counted(fit.draws, 'draw')}" if fit.draws else ""): fit
        for method, fit in fits.items()
    }


def figure(analysis: AnalysisView, names: list[str]) -> FigureBlock:
    """Draw each method's posterior of each named scalar."""
    fits, plots = _fits(analysis), []
    for name in names:
        quantity = analysis.quantity(name)
        series = {
            label: (fit.curves[name], fit.parameters[name])
            for label, fit in fits.items()
            if fit.curves and name in fit.curves
        }
        found = [
            f"{between(quantity, each)} ({label.partition(':')[0].lower()})"
            for label, (_, each) in series.items()
        ]
        alt = f"With {analysis.level} probability, {quantity.phrase} is {' or '.join(found)}."
        plot, curve = overlaid_plot(quantity, series, alt), analysis.curves[name]
        if len(names) == 1 and analysis.belief == "posterior" and any(curve.prior):
            prior = Layer("line", "prior", "Prior", x=curve.x, y=curve.prior)
            plot = plot._replace(layers=[*plot.layers, prior])
        plots.append(plot)
    caption = (
        f"The {analysis.belief} by each method. Each bar beneath is a {analysis.level} "
        "equal-tailed interval."
    )
    caption += f" {plots[0].alt}" if len(plots) == 1 else ""
    return FigureBlock("methods", caption, plots)


def table(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the estimates, answers and log evidence, with a column for each method."""
    if not analysis.result.cross_checks:
        return
    by_label = _fits(analysis)
    fits = list(by_label.values())
    rows: list[list[Inline]] = []
    shared = [name for name in analysis.parameters if all(name in fit.parameters for fit in fits)]
    for name in shared[:_MAX_PARAMETERS]:
        quantity, summaries = analysis.quantity(name), [fit.parameters[name] for fit in fits]
        digits = shared_digits(quantity, summaries)
        columns = summary_columns(summaries, digits, analysis.level, full=False)
        label = " " + code(name) if len(analysis.parameters) > 1 else ""
        words = f" ({quantity.scale.words})" if quantity.scale.words else ""
        rows += [[rich(t"{head}{label}{words}"), *cells] for head, cells in columns.items()]
    rows += [[name, *cells] for name, cells in answer_cells(analysis, fits).items()]
    if not all(math.isnan(fit.log_evidence) for fit in fits):
        evidence = [format_number(fit.log_evidence, fit.log_evidence_error or 0) for fit in fits]
        rows.append(["Log marginal likelihood", *evidence])
    caption = "The same analysis by each method. The reported results come from the first."
    yield TableBlock("methods", caption, ["Quantity", *by_label], rows)
