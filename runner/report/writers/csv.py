"""The report's tables as CSV, with every digit of their numbers."""

import math
from collections.abc import Iterator, Sequence

from runner.report.blocks import Report, TableBlock
from runner.report.digits import without_scale
from runner.report.inline import Inline
from runner.report.markup import one_line, unused
from runner.results.tables import table_text


def table_files(report: Report) -> dict[str, bytes]:
    """Return a CSV file for the findings and for each table of the report, by its path."""
    return {
        f"tables/report/{table.name}.csv": _csv(table).encode()
        for table in (_findings(report), *report.tables)
    }


def _findings(report: Report) -> TableBlock:
    head = ["Analysis", "Quantity", "Estimate", "Interval", "Kind of interval", "Gates"]
    rows = [
        [
            *map(str.strip, (each.title, each.quantity, each.estimate, each.interval)),
            each.interval_kind,
            "; ".join(f"{gate.verdict}: {gate.name or gate.condition}" for gate in each.gates),
        ]
        for each in (section.finding for section in report.sections)
    ]
    return TableBlock("findings", "", head, rows)


def _csv(table: TableBlock) -> str:
    columns: dict[str, Sequence[str | float]] = {}
    rows = table.rows
    if table.head[0] == "Quantity":
        rows = [[without_scale(str(heading)), *cells] for heading, *cells in rows]
    for head, *cells in zip(table.head, *rows, strict=True):
        for name, column in _columns(without_scale(one_line(str(head))), cells):
            columns[unused(name, columns)] = column
    return table_text(columns)


def _columns(head: str, cells: Sequence[Inline]) -> Iterator[tuple[str, Sequence[str | float]]]:
    """Numbers are unscaled, and an interval takes two columns."""
    values = [getattr(cell, "values", ()) for cell in cells]
    texts = ["" if each else one_line(str(cell)) for cell, each in zip(cells, values, strict=True)]
    if not any(values):
        yield head, texts
    elif any(texts):
        yield f"{head}: text", texts
    for size, names in ((1, [head]), (2, [f"{head}: low", f"{head}: high"])):
        if any(len(each) == size for each in values):
            for index, name in enumerate(names):
                yield name, [each[index] if len(each) == size else math.nan for each in values]
