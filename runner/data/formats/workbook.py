"""Spreadsheets, through calamine."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
lazy from xml.etree import ElementTree
lazy from zipfile import BadZipFile, ZipFile

import numpy as np
lazy import python_calamine as calamine

from runner.core.errors import SpecError, clip, listing, refusal, suggest
from runner.data.dates import iso
from runner.data.formats.base import Chunk, RawBatch, SkippedRows, TableFile
from runner.data.formats.header import MAX_TITLE_ROWS, Fitness, columns_called, fitness, used_width
from runner.spec.nodes import Node


class Workbook:
    """A workbook, whose sheets are loaded as they are needed."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._loaded: dict[str, tuple[Any, list[list[Any]]]] = {}
        self._sheets: dict[tuple[str, int, SkippedRows, bool], Worksheet] = {}
        try:
            self._book = calamine.CalamineWorkbook.from_path(path)
        except calamine.CalamineError, OSError:
            raise self._damaged() from None
        self.titles = self._book.sheet_names
        shown = calamine.SheetVisibleEnum.Visible
        self.visible = [each.name for each in self._book.sheets_metadata if each.visible == shown]

    def sheet(self, stated: Node | None, names: Collection[str], skipped: SkippedRows) -> Worksheet:
        """The sheet that `stated` names, or else the only one that holds the columns."""
        titles = [self._title(stated)] if stated else self.visible
        found = {title: best for title in titles if (best := self._header(title, names, skipped))}
        if not found:
            raise refusal(f"`{self.name}` has no rows.", "Check the file, and its `sheet`.")
        most = max(score.names_held for score, _ in found.values())
        fitting = [title for title, (score, _) in found.items() if score.names_held == most]
        if len(fitting) > 1 and most:
            raise refusal(
                f"Several sheets of `{self.name}` hold these columns: {listing(fitting)}.",
                f"Name one beside `file`, as in `sheet: {clip(fitting[0])}`.",
            )
        title, (_, header) = fitting[0], found[fitting[0]]
        if (key := (title, header, skipped, skipped.is_shared)) not in self._sheets:
            self._sheets[key] = Worksheet(self, *self._loaded[title], header, skipped)
        return self._sheets[key]

    def _title(self, stated: Node) -> str:
        if found := columns_called(stated.text, self.titles):
            return self.titles[found[0]]
        if type(stated.value) is int and 1 <= stated.value <= len(self.visible):
            return self.visible[stated.value - 1]
        raise stated.refusal(
            f"`{self.name}` has no sheet `{clip(stated.text)}`.", suggest(stated.text, self.titles)
        )

    def _header(
        self, title: str, names: Collection[str], skipped: SkippedRows
    ) -> tuple[Fitness, int] | None:
        if title not in self._loaded:
            try:
                sheet = self._book.get_sheet_by_name(title, load_merged_cells=True)
                self._loaded[title] = sheet, sheet.to_python(preserve_errors=True)
            except calamine.CalamineError:
                raise self._damaged() from None
        sheet, cells = self._loaded[title]
        rows = [list(map(_text, row)) for row in cells[:MAX_TITLE_ROWS]]
        scores = [
            (fitness(row, rows[at - 1] if at else [], row, names), at)
            for at, row in enumerate(rows)
            if used_width(row) and sheet.start[0] + at + 1 not in skipped
        ]
        return max(scores, key=lambda each: each[0], default=None)

    def _damaged(self) -> SpecError:
        return refusal(
            f"`{self.name}` is not a workbook that can be read.",
            "Save it again without a password, or give it the extension of its actual format.",
        )


class Worksheet(TableFile):
    """The rows of a sheet below its header, which is `cells[header]`."""

    is_small = True
    # Numbers kept as text may come from anywhere, like those of a tab-separated file.
    separator = "\t"

    def __init__(
        self, book: Workbook, sheet: Any, cells: list[list[Any]], header: int, skipped: SkippedRows
    ) -> None:
        self.path, self.name, self.title, self.skipped = book.path, book.name, sheet.name, skipped
        top, self.left = sheet.start
        self.header = [_text(cell).strip() for cell in cells[header]]
        self.first_row = top + header + 2
        rows = dict(enumerate(cells[header + 1 :], self.first_row))
        with suppress(calamine.MergedCellsNotSupported):
            for (upper, left), (lower, right) in sheet.merged_cell_ranges:
                if upper + 1 in rows and 0 <= left - self.left < len(self.header):
                    span = slice(left - self.left, right - self.left + 1)
                    values = [rows[upper + 1][span.start]] * len(self.header[span])
                    for number in range(upper + 1, min(lower + 2, self.first_row + len(rows))):
                        rows[number][span] = values
        repeated = cells[header] if len(self.header) > 1 else None
        self.blank = {
            number
            for number, row in rows.items()
            if all(isinstance(cell, str) and not cell.strip() for cell in row)
        }
        left_out = self.blank | skipped
        self.rows = {n: row for n, row in rows.items() if n not in left_out and row != repeated}

    def chunks(self) -> Iterator[Chunk]:
        yield Chunk(0, 1, range(0))

    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        cells = [[row[at] for row in self.rows.values()] for at in range(len(self.header))]
        texts = {at: list(map(_text, column)) for at, column in enumerate(cells)}
        batch = RawBatch.of(texts, list(self.rows), [n - 1 in self.blank for n in self.rows])
        for at, column in enumerate(cells):
            numbers = [cell if type(cell) in (int, float) else np.nan for cell in column]
            batch.numbers[at] = np.array(numbers, dtype=float)
        return batch

    def vet(self, columns: Sequence[int]) -> list[str]:
        for row, column in self._markup.uncalculated:
            if column - self.left in columns and row >= self.first_row and row not in self.skipped:
                raise self.refusal(
                    row,
                    column - self.left,
                    "this formula was never calculated, so the file does not hold its value.",
                    "Open the workbook in a spreadsheet program, recalculate it and save it; or "
                    "have the program that wrote it write values.",
                )
        if hidden := [row for row in self._markup.hidden if row in self.rows]:
            return [
                f"`{self.name}` has {len(hidden):,} hidden row{'s' * (len(hidden) > 1)}, from row "
                f"{hidden[0]}. Hidden rows are read like any other."
            ]
        return []

    @cached_property
    def _markup(self) -> _Markup:
        try:
            with ZipFile(self.path) as archive:
                return _read_markup(archive, self.title)
        # Only `.xlsx` and `.xlsm` have these parts.
        except BadZipFile, KeyError, ElementTree.ParseError:
            return _Markup([], [])


class _Markup(NamedTuple):
    """What calamine does not tell. Rows count from 1, and columns from 0."""

    hidden: list[int]
    uncalculated: list[tuple[int, int]]


def _read_markup(archive: ZipFile, title: str) -> _Markup:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[title]
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    markup = _Markup([], [])
    # Patterns that start with plain text are found many times as fast as their alternation.
    if not any(re.search(each, content) for each in (b"<f[ >/]", b":f[ >/]", b"hidden=.[1t]")):
        return markup
    formulas: dict[int, dict[int, str]] = {}
    number = 0
    for row in ElementTree.fromstring(content).iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r", number + 1))
        if row.get("hidden") in ("1", "true"):
            markup.hidden.append(number)
        for place, cell in enumerate(row):
            value = cell.findtext("{*}v")
            if cell.find("{*}f") is not None and (value is None or cell.get("t") != "str"):
                column = _column_number(cell.get("r", "")) or place + 1
                formulas.setdefault(column - 1, {})[number] = value or ""
    # A library writes no value, or else writes 0 for each and asks for a calculation on loading.
    flags = [each.get("fullCalcOnLoad") for each in book.iterfind("{*}calcPr")]
    is_stale = bool({"1", "true"}.intersection(flags))
    for column, values in formulas.items():
        all_zero = is_stale and set(values.values()) == {"0"}
        markup.uncalculated.extend((n, column) for n, x in values.items() if all_zero or not x)
    return markup


def _column_number(reference: str) -> int:
    """The column of a reference such as `AB12`, counted from 1."""
    letters = reversed(reference.rstrip("0123456789"))
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits, though it keeps whole numbers up to 2**53.
        return str(int(cell)) if cell.is_integer() and 0 < abs(cell) < 2**53 else f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, calamine.CellError):
        return cell.value
    return iso(cell) if isinstance(cell, datetime) else str(cell)
