"""The distribution of each count that `predict` asks about."""

import re
from collections.abc import Iterator

from runner.report.blocks import Block, FigureBlock, Heading
from runner.report.claims import claim
from runner.report.digits import Digits, Scale
from runner.report.figures import distribution_plot
from runner.report.markup import capital, quoted
from runner.report.numbers import counted, format_number
from runner.report.quantities import DisplayQuantity
from runner.report.tables import TableColumns, summary_columns, table_of
from runner.report.view import AnalysisView

# A figure of more plots than this would not fit on a page.
_MAX_PLOTS = 6


def predictions(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a figure and a table of the predicted counts."""
    if not (found := analysis.result.predictions):
        return
    quantities, level, plots = [_predicted(analysis, name) for name in found], analysis.level, []
    for quantity, (name, summary) in zip(quantities, found.items(), strict=True):
        if curve := analysis.curves.get(name):
            alt = f"{capital(claim(analysis, name, quantity, summary))}."
            plots.append(distribution_plot(quantity, curve, summary, level, alt, "predicted"))
    yield Heading("Predictions")
    caption = (
        "The predictive distribution, which includes both sampling variation and uncertainty "
        "about the parameters."
    )
    if plots:
        caption += f" {plots[0].alt}" if len(plots) == 1 else ""
        yield FigureBlock("predictions", caption, plots[:_MAX_PLOTS])
    summaries = list(found.values())
    columns: TableColumns = {
        "Count": [quantity.title for quantity in quantities],
        **summary_columns(summaries, [Digits(Scale(), None)] * len(found), level, full=False),
        "Mean": [format_number(each.mean, each.error, 3) for each in summaries],
        "SD": [format_number(each.sd, each.error, 3) for each in summaries],
    }
    yield table_of("predictions", "Predicted counts.", columns)


def _predicted(analysis: AnalysisView, question: str) -> DisplayQuantity:
    """Name what a question such as `predict(10, "A")` counts."""
    written, _, label = question.removeprefix("predict(").removesuffix(")").partition(", ")
    size, label = float(written), quoted(re.sub(r"""^(["'])(.*)\1$""", r"\2", label))
    group = f" for {label}" if label else ""
    if analysis.groups and analysis.groups.noun == "category":
        words = f"count of {label} in {counted(size, 'new observation')}"
    elif any(each.unit == "rate" for each in analysis.result.quantities.values()):
        words = f"number of events in {format_number(size)} more exposure{group}"
    else:
        words = f"number of successes in {counted(size, 'new trial')}{group}"
    return DisplayQuantity(f"the {words}", capital(words), Scale())
