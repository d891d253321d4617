"""A table of counts: its headline, the shares within each row, and the counts themselves."""

import math
from collections.abc import Iterator
from dataclasses import replace

lazy import numpy as np

from runner.report.blocks import Block, FigureBlock, TableBlock
from runner.report.claims import Headline, estimate_in_words, headline, weighed
from runner.report.digits import Scale
from runner.report.figures import MAX_NAMED_ROWS, interval_layer
from runner.report.markup import capital, quoted
from runner.report.numbers import counted, format_count, format_log
from runner.report.plots import IntervalPlot
from runner.report.quantities import DisplayQuantity
from runner.report.tables import folded_if_long
from runner.report.view import AnalysisView
from runner.results.association import ContingencyResult
from runner.results.summaries import Summary

# The palette has this many colours that can be told apart within one row.
_MAX_OUTCOMES = 6
# More columns than this do not fit across a page.
_MAX_COLUMNS = 12


class _Shares:
    """The table as groups by outcomes. The groups are its rows, unless the columns were fixed."""

    def __init__(self, table: ContingencyResult) -> None:
        turned = table.fixed == "columns"
        sides = [(table.row_name, table.rows), (table.column_name, table.columns)]
        self.group_name, self.groups = sides[turned]
        self.outcome_name, self.outcomes = sides[not turned]
        self.noun = "column" if turned else "row"
        self.counts, self._medians, self._ends = (
            np.swapaxes(each, 0, int(turned))
            for each in (table.counts, table.shares, table.intervals)
        )
        self.scale = Scale.of_share(float(self._ends.max()))

    def summary(self, group: int, outcome: int) -> Summary:
        low, high = self._ends[group, outcome].tolist()
        median = float(self._medians[group, outcome])
        return Summary(mean=math.nan, sd=math.nan, median=median, eti=(low, high), error=0)

    def group(self, at: int) -> str:
        return _with_variable(self.group_name, self.groups[at])

    def outcome(self, at: int) -> str:
        return _with_variable(self.outcome_name, self.outcomes[at])

    def widest_contrast(self) -> tuple[int, int, int]:
        """Return the outcome and the two groups between which it differs most surely."""
        medians, sds = self._medians, np.ptp(self._ends, axis=2)
        outcomes, high, low = np.arange(medians.shape[1]), medians.argmax(0), medians.argmin(0)
        with np.errstate(all="ignore"):
            gaps = np.ptp(medians, axis=0) / np.hypot(sds[high, outcomes], sds[low, outcomes])
        outcome = int(np.round(np.nan_to_num(gaps), 6).argmax())
        first = int(high[outcome])
        return outcome, first, int(low[outcome]) if low[outcome] != first else int(first == 0)


def _with_variable(name: str, label: str) -> str:
    """A label such as `1` or `Yes` says nothing without its variable."""
    return f"{name} = {quoted(label)}" if name else quoted(label)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give the evidence for an association, and the shares that show its direction and size."""
    if not (table := analysis.result.contingency):
        return None
    shares, ratio = _Shares(table), analysis.parameters.get("odds_ratio")
    outcome, *groups = (0, 0, 1) if ratio else shares.widest_contrast()
    share = DisplayQuantity("the share", "Share", shares.scale, (0, 1))
    first, second = (
        f"{estimate_in_words(analysis, share, shares.summary(at, outcome))} for {shares.group(at)}"
        for at in groups
    )
    evidence = ""
    if not math.isnan(table.log_bf):
        evidence = f"{weighed('an association', 'independence', table.log_bf, 0)}. "
    cases = counted(float(shares.counts.sum()), "case")
    found = f"the share of {shares.outcome(outcome)} is {first}, and {second}"
    if ratio is None:
        sentence = f"{evidence}In {cases}, the clearest contrast is that {found}."
        factor = format_log(table.log_bf) if evidence else ""
        return Headline(sentence, "Bayes factor for an association" if evidence else "", factor)
    quantity = analysis.quantity("odds_ratio")
    size = estimate_in_words(analysis, quantity, ratio)
    sentence = f"{evidence}In {cases}, {found}: an odds ratio of {size}."
    named = f"{quantity.title} of {shares.outcome(0)}: {shares.group(0)} against {shares.group(1)}"
    return headline(analysis, sentence, replace(quantity, title=named), ratio)


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each outcome's share of each group."""
    if not (table := analysis.result.contingency):
        return
    shares = _Shares(table)
    if len(shares.groups) > MAX_NAMED_ROWS or len(shares.outcomes) > _MAX_OUTCOMES:
        return
    layers = [
        interval_layer(
            [shares.summary(group, at) for group in range(len(shares.groups))], at, label
        )._replace(lane=at)
        for at, label in enumerate(shares.outcomes)
    ]
    within = shares.group_name or shares.noun
    axis = DisplayQuantity("", f"Share within each {within}", shares.scale, (0, 1)).axis()
    caption = (
        f"The proportions within each {within}, by {shares.outcome_name or 'outcome'}: medians, "
        f"with {analysis.level} equal-tailed intervals. Under independence, the marks of one "
        "colour would line up."
    )
    plot = IntervalPlot(shares.groups, axis, layers, caption, shares.outcome_name)
    yield FigureBlock("shares", caption, [plot])


def counts(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the table of counts, with its totals."""
    table = analysis.result.contingency
    if not table or len(table.columns) > _MAX_COLUMNS:
        return
    lines = [*table.counts, [sum(column) for column in zip(*table.counts, strict=True)]]
    rows = [
        [label, *map(format_count, [*line, sum(line)])]
        for label, line in zip([*table.rows, "Total"], lines, strict=True)
    ]
    by = f", by {table.row_name} and {table.column_name}" if table.row_name else ""
    fixed = {"total": "only the overall total", "rows": "each row's total"}
    caption = f"The counts{by}. The analysis takes {fixed.get(table.fixed, "each column's total")}"
    head = [capital(table.row_name) or "Row", *table.columns, "Total"]
    yield folded_if_long(TableBlock("counts", f"{caption} as fixed.", head, rows), "The counts")
