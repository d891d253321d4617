"""The tables that several sections share."""

import math
from collections.abc import Mapping, Sequence

from runner.report.blocks import Block, Fold, TableBlock
from runner.report.digits import Digits
from runner.report.figures import thinned
from runner.report.inline import Inline, code, rich
from runner.report.markup import capital
from runner.report.numbers import FormattedNumber, format_count, format_measured
from runner.report.quantities import DisplayQuantity
from runner.report.view import written_prior
from runner.results.analysis import AnalysisResult
from runner.results.summaries import Summary

# A longer table would push the rest of the analysis off the screen, so it is folded away.
_MAX_UNFOLDED_ROWS = 16
# Nobody reads more rows than this on a page, and results.json has them all.
_MAX_ROWS = 200

type TableColumns = dict[str, Sequence[Inline]]


def table_of(name: str, caption: Inline, columns: Mapping[str, Sequence[Inline]]) -> TableBlock:
    """Make a table from columns by their headings, leaving out those with nothing in them."""
    first = next(iter(columns))
    kept = {head: cells for head, cells in columns.items() if any(cells) or head == first}
    return TableBlock(name, caption, list(kept), list(zip(*kept.values(), strict=True)))


def folded_if_long(table: TableBlock, title: str) -> Block:
    """Return a short table as it is, and a long one behind a fold with this title."""
    if len(table.rows) <= _MAX_UNFOLDED_ROWS:
        return table
    return Fold(title, f"A table of {len(table.rows):,} rows.", [table])


def thinned_rows[Item](rows: Sequence[Item], noun: str) -> tuple[list[Item], Inline]:
    """Return as many rows as a table holds, and a sentence for its caption if that is not all."""
    kept = thinned(rows, _MAX_ROWS)
    if len(kept) == len(rows):
        return kept, ""
    file = code("results.json")
    return kept, rich(t" These are {len(kept)} of the {len(rows):,} {noun} in {file}.")


def summary_columns(
    summaries: Sequence[Summary], digits: Sequence[Digits], level: str, full: bool = True
) -> TableColumns:
    """Return the median and interval of each summary and, if `full`, its other statistics."""
    rows = list(zip(summaries, digits, strict=True))
    central = [(each, own.for_interval(each)) for each, own in rows]
    columns: TableColumns = {
        "Median": [own.number(each.median) for each, own in central],
        capital(f"{level} equal-tailed".strip()): [own.interval(each.eti) for each, own in central],
    }
    if full:
        columns |= {
            f"{level} highest-density": [
                own.region(each.hdi) if each.hdi else "" for each, own in rows
            ],
            "Mean": [own.number(each.mean) for each, own in rows],
            "SD": [own.spread(each.sd) for each, own in rows],
            "Mode": [_mode(each.mode, own) for each, own in rows],
        }
    shown = digits if full else [own for _, own in central]
    if any(own.limited for own in shown):
        columns["Numerical error"] = [own.bound() for own in shown]
    return columns


def _mode(mode: float | None, digits: Digits) -> str:
    if mode is None:
        return ""
    return FormattedNumber.of("not unique", mode) if math.isnan(mode) else digits.number(mode)


def heavy_tails(summaries: Sequence[Summary]) -> str:
    """Return a sentence for the caption of a table in which a mean or an SD is not a number."""
    if all(math.isfinite(each.mean) and math.isfinite(each.sd) for each in summaries):
        return ""
    return (
        " A heavy-tailed distribution may have no finite mean or SD. Its median and intervals are "
        "still valid."
    )


def shared_digits(quantity: DisplayQuantity, summaries: Sequence[Summary]) -> list[Digits]:
    """Choose one last digit for a column of the same quantity, as far as its rows allow."""
    digits = Digits.of(quantity.scale, summaries)
    return [digits.of_row(each) for each in summaries]


def priors_unlabelled(fits: Mapping[str, AnalysisResult]) -> list[Inline]:
    """Return each variant's prior, if the priors differ and the labels do not spell them out."""
    written = {label: written_prior(fit) for label, fit in fits.items()}
    if len(set(written.values())) == 1 or all(text in label for label, text in written.items()):
        return []
    return [code(text) for text in written.values()]


def total_columns(totals: Sequence[Mapping[str, float]]) -> TableColumns:
    """Return a column for each total of the groups' data."""
    names = {"n": "n", "mean": "Sample mean", "sd": "Sample SD", "se": "SE"}
    spreads = {"mean": "sd", "sd": "sd", "estimate": "se", "se": "se"}
    return {
        names.get(key, key.capitalize()): [
            format_measured(each[key], each.get(spreads[key], math.nan))
            if key in spreads
            else format_count(each[key])
            for each in totals
        ]
        for key in (totals[0] if totals else ())
    }
