"""An analysis with `for_each`: all its segments in one forest plot and one table."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from runner.core.lists import joined
from runner.core.parameter import Element
from runner.report.blocks import Block, FigureBlock, Fold, Paragraph, TableBlock
from runner.report.claims import Headline, estimate_in_words
from runner.report.digits import Digits, Scale
from runner.report.figures import MAX_NAMED_ROWS, MAX_RANKED
from runner.report.markup import capital, quoted, unused
from runner.report.numbers import counted
from runner.report.quantities import DisplayQuantity
from runner.report.sections import control
from runner.report.sections.questions import answer_cells
from runner.report.sections.regression_words import leading_coefficients
from runner.report.subjects import subject_of
from runner.report.tables import TableColumns, folded_if_long, table_of, thinned_rows
from runner.report.view import AnalysisView
from runner.results.analysis import AnalysisResult
from runner.results.summaries import GroupComparison, Summary
lazy from runner.report.findings import finding

# A longer list of variants would bury the rest of the report. results.json has them all.
_MAX_VARIANTS = 12


@dataclass(frozen=True)
class _Row:
    """One estimate in one segment: of a comparison if there is one, and else of a parameter."""

    segment: str
    # The group or the pair of groups. It is empty for a scalar.
    subject: str
    result: AnalysisResult
    summary: Summary
    compared: GroupComparison | None = None


class _SegmentTable:
    """The rows of an analysis's segments, with the quantity that they estimate."""

    def __init__(self, id: str, result: AnalysisResult) -> None:
        self.result, self.columns = result, ", ".join(result.for_each)
        # The segment with the largest values sets the scale, as it would in one analysis.
        self.view = view = AnalysisView(id, max(result.each.values(), key=_largest))
        self.compares = False
        self.rows: list[_Row] = []
        self.own = DisplayQuantity("", "", Scale())
        if (named := view.result.finding) and self._take(_named):
            title = capital(named.label or named.answer.replace("_", " "))
            scale = subject_of(view, view.result.answers[named.answer].question)[0]
            self.own = DisplayQuantity(f"“{title}”", title, scale)
        elif view.groups and self._take(_compared):
            self.compares, self.own = True, view.groups.quantity
        elif view.result.marginal and (terms := leading_coefficients(view)):
            name = Element("b", terms[0])
            self._take(partial(_estimated, name=name))
            self.own = DisplayQuantity(f"the coefficient {name}", f"Coefficient {name}", Scale())
        elif any(map(view.is_primary, view.result.quantities)):
            leading = view.leading_array.name if view.leading_array else view.leading[0]
            self._take(partial(_estimated, name=leading))
            self.own = view.quantity(leading)
        self.subjects = list(dict.fromkeys(row.subject for row in self.rows))
        self.quantity = self.own
        if self.compares:
            title = self.subjects[0] if len(self.subjects) == 1 else "Difference"
            self.quantity = DisplayQuantity("the difference", title, self.own.scale.difference())

    def _take(self, rows_of: Callable[[str, AnalysisResult], Iterable[_Row]]) -> bool:
        """Take these rows, if every segment has some."""
        found = [list(rows_of(label, each)) for label, each in self.result.each.items()]
        self.rows = [row for rows in found for row in rows] if all(found) else []
        return all(found)

    def label(self, row: _Row) -> str:
        return f"{row.segment}: {row.subject}" if len(self.subjects) > 1 else row.segment


def _largest(result: AnalysisResult) -> float:
    return max((each.median for each in result.parameters.values()), default=0.0)


def _named(label: str, result: AnalysisResult) -> Iterator[_Row]:
    """Yield the spec's `finding`, if it is a median with an equal-tailed interval at the level."""
    assert result.finding is not None
    answer = result.answers[result.finding.answer]
    estimate, interval = result.finding.estimate or answer, result.finding.interval or answer
    is_central = interval.type == "interval" and interval.level == result.level
    if is_central and estimate.question.startswith("median"):
        error, (eti,) = max(estimate.error, interval.error), interval.intervals
        summary = Summary(mean=math.nan, sd=math.nan, median=estimate.number, eti=eti, error=error)
        yield _Row(label, "", result, summary)


def _compared(label: str, result: AnalysisResult) -> Iterator[_Row]:
    named = AnalysisView("", result).named
    for each in result.comparisons.values() or filter(None, [result.comparison]):
        if each.difference:
            subject = f"{named(each.of)} minus {named(each.against)}"
            yield _Row(label, subject, result, each.difference, each)


def _estimated(label: str, result: AnalysisResult, name: str) -> Iterator[_Row]:
    for element in result.elements.get(name, [""]):
        if summary := result.parameters.get(Element(name, element) if element else name):
            yield _Row(label, element, result, summary)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give the lowest and the highest segment, so that neither end can stand for them all."""
    if not analysis.result.each:
        return None
    table = _SegmentTable(analysis.id, analysis.result)
    across = f"{counted(len(analysis.result.each), 'value')} of {table.columns}"
    if not table.rows:
        return Headline(
            f"The table gives the finding for each of the {across}.", f"By {table.columns}"
        )
    rows, quantity = sorted(table.rows, key=lambda row: row.summary.median), table.quantity
    ends = [rows[0], rows[-1]][: len(rows)]
    digits = Digits.of(quantity.scale, [row.summary for row in rows], brief=True)
    span = digits.interval([rows[0].summary.median, rows[-1].summary.median])
    title = f"{quantity.title}, from lowest to highest {table.columns}"
    if table.compares:
        above = sum(row.summary.eti[0] > 0 for row in rows)
        below = sum(row.summary.eti[1] < 0 for row in rows)
        tally = (
            f"of {counted(len(rows), 'difference')}, {format(above, ',') if above else 'none'} "
            f"{'have' if above > 1 else 'has'} a {table.view.level} interval above 0, and "
            f"{format(below, ',') if below else 'none'} below"
        )
        sentence = f"{table.own.title}, across {across}: {tally}."
        for end, row in zip(("lowest", "highest"), ends, strict=False):
            assert row.compared is not None
            clause = control.comparison_clause(table.view, table.own, row.compared)
            sentence += f" The {end} is for {quoted(row.segment)}, where {clause}."
        title += f": {tally}"
    else:
        found = [
            f"{estimate_in_words(table.view, quantity, row.summary)} for {quoted(table.label(row))}"
            for row in ends
        ]
        verb = "runs from" if len(found) > 1 else "is"
        sentence = f"Across {across}, {quantity.phrase} {verb} {' to '.join(found)}."
    return Headline(sentence, title, quantity.scale.with_words(span))


def segments(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the forest plot and the table of the segments, and a table for each variant."""
    result = analysis.result
    if not (found := headline_of(analysis)):
        return
    table = _SegmentTable(analysis.id, result)
    if table.rows:
        yield from _estimates(table, found.sentence)
    else:
        yield folded_if_long(_sentences(table, "each"), f"Every {table.columns}")
    if not any(each.checks for each in result.each.values()):
        yield Paragraph(
            "With this many segments, the ranking and the checks of prior and fit were skipped."
        )
    for index, variant in enumerate(result.variants[:_MAX_VARIANTS], 1):
        if variant.each:
            varied, name = _SegmentTable(analysis.id, variant), f"each-{index}"
            own = (
                _table(varied, name, varied.own.title) if varied.rows else _sentences(varied, name)
            )
            yield Fold("Variant", variant.label or "", [own])


def _estimates(table: _SegmentTable, alt: str) -> Iterator[Block]:
    result = table.result
    summaries = {table.label(row): row.summary for row in table.rows}
    reference = 0 if table.compares else None
    plot = control.forest_plot(table.quantity, summaries, capital(table.columns), alt, reference)
    what = f"{table.own.title}{': the difference' * table.compares}, for each {table.columns}"
    caption = f"{what}, as a median with its {table.view.level} equal-tailed interval."
    caption += f" {capital(result.better)} is better." if result.better else ""
    if len(summaries) > MAX_RANKED:
        caption += f" This is an evenly spaced subset of the {len(summaries):,}."
    yield FigureBlock("each", caption, [plot])
    yield folded_if_long(_table(table, "each", what), f"Every {table.columns}")
    if table.compares and len(table.rows) > 1:
        yield Paragraph(
            "Each segment is analysed separately, with no adjustment for multiple comparisons. If "
            f"there are no true differences, about {100 * (1 - result.level):.3g}% of such "
            "intervals still exclude 0, and the highest and lowest estimates tend to be "
            "exaggerated."
        )


def _table(table: _SegmentTable, name: str, what: str) -> TableBlock:
    rows: Sequence[_Row] = table.rows
    order = ""
    if len(rows) > MAX_NAMED_ROWS:
        rows, order = sorted(rows, key=lambda row: -row.summary.median), ", highest first"
    rows, part = thinned_rows(rows, "rows")
    view, results = table.view, [row.result for row in rows]
    columns: TableColumns = {capital(table.columns): list(map(table.label, rows))}
    if table.compares:
        compared = [row.compared for row in rows if row.compared]
        found = control.comparison_columns(view, table.own, compared)
        what += f" ({table.subjects[0]})" * (len(table.subjects) == 1)
    else:
        median = replace(table.quantity, title="Median")
        found = control.estimate_columns(median, [x.summary for x in rows], view.level, "interval")
    for head, cells in (*found.items(), *_answers_and_gates(view, results).items()):
        columns[unused(head, columns)] = cells
    return table_of(name, f"{what}{order}." + part, columns)


def _sentences(table: _SegmentTable, name: str) -> TableBlock:
    """Give each segment's own finding, where no one estimate stands for it in every segment."""
    results, part = thinned_rows(list(table.result.each.values()), "rows")
    columns: TableColumns = {
        capital(table.columns): [each.title for each in results],
        "Finding": [finding(AnalysisView(table.view.id, each)).sentence for each in results],
    }
    for head, cells in _answers_and_gates(table.view, results).items():
        columns[unused(head, columns)] = cells
    return table_of(name, f"The finding for each {table.columns}." + part, columns)


def _answers_and_gates(view: AnalysisView, results: Sequence[AnalysisResult]) -> TableColumns:
    columns = answer_cells(view, results)
    return columns | {unused("Gates", columns): list(map(_gates, results))}


def _gates(result: AnalysisResult) -> str:
    failed = [gate.condition for gate in result.expectations if not gate.passed]
    if len(result.expectations) > 1 and failed:
        return f"failed {joined(failed)}"
    return "failed" if failed else "passed" * bool(result.expectations)
