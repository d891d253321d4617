"""The checks that a referee asks for, a line each, and how the numbers were computed."""

import math
from collections.abc import Iterator

from runner.core.lists import joined
from runner.report.answers import format_answer
from runner.report.blocks import Block, Fold, Heading, Listing, Paragraph, TableBlock
from runner.report.inline import Inline, with_code
from runner.report.numbers import counted, format_error, format_number, format_probability
from runner.report.view import AnalysisView
from runner.results.analysis import AnalysisResult
from runner.results.checks import CheckCell

_METHODS = {
    "exact": "Exactly, in closed form",
    "grid": "On a grid",
    "quadrature": "By numerical integration",
    "importance": "By adaptive importance sampling",
    "hmc": "By Hamiltonian Monte Carlo",
    "tempering": "By sequential Monte Carlo",
    "rejection": "By rejection sampling",
    "enumeration": "By enumerating every possible outcome",
}
# A smaller error in the log evidence moves a Bayes factor by under 0.01%, so it is not stated.
_NEGLIGIBLE_LOG_ERROR = 1e-4


def checks(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a fold for each check, starting with those that found something wrong."""
    found = analysis.result.checks.items()
    yield Heading("Checks and computation" if found else "Computation")
    for name, check in sorted(found, key=lambda item: item[1].ok is not False):
        blocks: list[Block] = [Paragraph(with_code(text)) for text in check.detail]
        if check.code:
            blocks.append(Listing("\n".join(check.code)))
        for index, table in enumerate(check.tables):
            rows = [[_cell(analysis, cell, str(row[0])) for cell in row] for row in table.rows]
            head = [with_code(table.columns[0] or "Quantity"), *map(with_code, table.columns[1:])]
            suffix = f"-{index + 1}" if index else ""
            caption = with_code(table.caption.rstrip(".") + ".")
            blocks.append(TableBlock(f"check-{name}{suffix}", caption, head, rows))
        yield Fold(check.title, with_code(check.summary), blocks, wrong=check.ok is False)


def _cell(analysis: AnalysisView, cell: CheckCell, heading: str) -> Inline:
    if cell is None or isinstance(cell, str):
        return "–" if cell is None else with_code(cell)
    # A row is headed by an answer's name, or by a parameter's and then which summary it is.
    name = heading.replace("`", "")
    asked = analysis.result.answers.get(name)
    question = asked.question if asked else f"median({name.rpartition(', ')[0]})"
    return format_answer(cell, analysis, question)


def method_in_words(result: AnalysisResult) -> str:
    """Say how the posterior was computed, as in `On a grid of 11 points`."""
    line = _METHODS.get(result.method, f"By {result.method}")
    if result.grid_points:
        line += f" of {counted(result.grid_points, 'point')}, taken as the only possible values"
    if result.simulations and result.acceptance_rate is not None:
        line += (
            f": {result.draws:,} of {result.simulations:,} simulations matched the data "
            f"({format_probability(result.acceptance_rate)})"
        )
    elif result.draws:
        line += f", with {counted(result.draws, 'draw')}"
        line += (
            f" and an effective sample size of {result.effective_draws:,}"
            if result.effective_draws
            else ""
        )
    return line


def computation(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a line that gives the method, its numerical error and the log evidence."""
    result = analysis.result
    line = f"{method_in_words(result)}. {_accuracy(result)}"
    if not math.isnan(result.log_evidence) and (result.data or result.hypotheses):
        error = result.log_evidence_error or 0
        line += f" The log marginal likelihood is {format_number(result.log_evidence, error, 5)}"
        line += f" ({format_error(error)})." if error > _NEGLIGIBLE_LOG_ERROR else "."
    yield Fold("Method", line, [])


def _worst_errors(result: AnalysisResult) -> dict[str, float]:
    pairs = filter(None, (result.comparison or result.margin, *result.comparisons.values()))
    compared = [each for two in pairs for each in (two.higher, two.difference, two.ratio) if each]
    errors = {
        "a summary": [each.error for each in result.parameters.values()]
        + [each.error for each in compared],
        "an answer": [each.error for each in result.answers.values() if each.type != "condition"],
        "the ranking": [each.error for each in result.ranking.values()],
        "a probability": [each.error for each in result.hypotheses.values()]
        + [each.first_error for each in result.ranks.values()]
        + [result.plan.error if result.plan else 0],
    }
    segments = [_worst_errors(each) for each in result.each.values()]
    return {what: max([0, *own, *(x[what] for x in segments)]) for what, own in errors.items()}


def _accuracy(result: AnalysisResult) -> str:
    worst = _worst_errors(result)
    bounds = [
        f"{format_number(error, digits=2)} in {what}" for what, error in worst.items() if error
    ]
    if not bounds:
        return "Every number is accurate to at least nine digits."
    return f"The numerical error is at most {joined(bounds)}."
