"""From one file's raw cells to typed columns, and what to say of a cell that does not fit."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip
from runner.data.files import Files
from runner.data.formats.base import Projection, RawBatch, TableFile
from runner.data.formats.header import column_called, columns_called
from runner.data.layouts import Cell
from runner.data.notation import (
    OTHER_MARK,
    MarkEvidence,
    number_in,
    numbers_in,
    plain_number,
    stated_mark,
)
from runner.data.outcomes import outcome_mend
from runner.data.spelling import TRUTHS, Spelling, folded
from runner.data.table import Categorical, TypedColumn
from runner.language import quoted
from runner.spec.nodes import MAX_COUNT, Node
lazy from runner.data.formats.words import id_numbers

# Enough distinct texts to show what a column holds.
_SAMPLE_SIZE = 1000
# Notations that must not be mixed with plain numbers, since some cells would be on the wrong
# scale: what marks a cell, the plain numbers that mean the same either way, and the mend.
_NOTATIONS = {
    "a percentage": (
        re.compile(r"(?m)%$"),
        (0,),
        "Write `%` in every cell of the column, or in none of them.",
    ),
    "a yes or a no": (
        re.compile(rf"(?mi)^(?:{'|'.join(TRUTHS)})$"),
        (0, 1),
        "Give the whole column numbers, or only yes and no.",
    ),
}

# By column and notation: a cell that has been seen in it (True), or outside it (False).
type NotationsSeen = dict[tuple[str, str], dict[bool, str]]
# Columns by their places, each with the mask of the rows that lack its cell.
type Gaps = list[tuple[int, Array]]


class CellFault(Exception):
    """A fault in a batch. Its arguments are the row's index, the column, the cause and the mend."""


class CellReader:
    """Reads the cells of one file as one `data` node says to.

    `ColumnReader` adds the columns that are computed from these.
    """

    def __init__(self, source: TableFile, data: Node, files: Files, seen: NotationsSeen) -> None:
        self.source, self.files, self.seen = source, files, seen
        self.spelling, self.thousands = Spelling(data), data.text_of("thousands")
        self.stated, self._outcome_mend = stated_mark(data), outcome_mend(data)
        if source.separator is None:
            if self.stated == ",":
                raise data.key("decimal" if "decimal" in data else "thousands").refusal(
                    f"Numbers in `{source.name}` have a decimal point, as its format requires.",
                    "Remove `decimal` and `thousands`.",
                )
            self.stated = "."
        self.header = list(source.header)
        # The columns in use as text; and as numbers, with whether each holds counts.
        self.textual: set[int] = set()
        self.numeric: dict[int, bool] = {}
        self._marks: dict[int, str] = {}

    def has(self, name: str) -> bool:
        """Whether there is a column with this name."""
        return bool(columns_called(name, self.source.header))

    def place(self, name: str) -> int:
        """The place in the header of the column with this name."""
        return column_called(name, self.source.header, self.source.name)

    def stored(self, places: Iterable[int]) -> tuple[int, ...]:
        """The columns of the file that must be fetched to read these."""
        return tuple(sorted(set(places)))

    def cells(self, raw: RawBatch, at: int) -> Categorical:
        """A column as text."""
        return raw.cells[at]

    def gaps(self, raw: RawBatch, at: int, rows: Array) -> Gaps:
        """The cells of the file whose being missing leaves a column without these rows."""
        return [(at, rows)]

    def own_misfits(self, raw: RawBatch, at: int) -> Array | bool:
        """The mask of the rows in which a column could not be computed."""
        return False

    def own_fault(self, raw: RawBatch, at: int, row: int) -> CellFault | None:
        """Why a column could not be computed in one row, if it could not."""
        return None

    def use_as_numbers(self, at: int, *, counts: bool) -> None:
        """Note that a column holds numbers, which bear on the decimal mark of the others."""
        if at < len(self.source.header):
            self.numeric[at] = counts or self.numeric.get(at, False)

    def mark(self, at: int) -> str | None:
        """A column's decimal mark, if that is known yet."""
        return self.stated or self._marks.get(at)

    def sample(self, at: int) -> list[str]:
        """The first distinct texts of a column that are not missing."""
        raw = self.files.first_batch(self.source, self.stored([at]))
        levels = self.cells(raw, at).levels[:_SAMPLE_SIZE]
        return [text for text in levels if not self.spelling.lacks_value(text)]

    def levels(self, places: Sequence[int]) -> Iterator[list[str]]:
        """The distinct texts of some columns, batch by batch."""
        for raw in self.files.batches(self.source, Projection(self.stored(places), merged=True)):
            yield [text for at in places for text in self.cells(raw, at).levels]

    def rows_with(self, at: int, text: str) -> list[int]:
        """The numbers of the rows that hold `text`, in the first chunk where any does."""
        number = next(n for n, texts in enumerate(self.levels([at])) if text in texts)
        raw = self.source.numbered(number, self.stored([at])) if number else None
        raw = raw or self.files.first_batch(self.source, self.stored([at]))
        return list(np.asarray(raw.rows)[self.cells(raw, at).where(text.__eq__)].tolist())

    def labels(self, raw: RawBatch, at: int, cell: Cell) -> TypedColumn:
        """A column of labels or times, whose values are the codes of its `cells`."""
        cells, spelling = self.cells(raw, at), self.spelling
        missing = cells.where(spelling.lacks_value if cell is Cell.TIME else spelling.lacks_label)
        return TypedColumn(cells.codes, missing, cells.where(spelling.is_doubtful) & ~missing)

    def ids(self, raw: RawBatch, at: int) -> TypedColumn:
        """A column of ids, each as its number."""
        if at in raw.numbers:
            (rows, written), values = _unparsed(raw, at), raw.numbers[at].copy()
        else:
            rows, written, values = slice(None), self.cells(raw, at), np.empty(len(raw.weights))
        values[rows] = id_numbers(written.levels)[written.codes]
        missing, doubtful = (
            np.isin(values, marks[marks >= values.min(initial=0)])
            for marks in map(id_numbers, self.spelling.special_labels())
        )
        return TypedColumn(values, missing, doubtful)

    def numbers(self, raw: RawBatch, at: int, cell: Cell) -> TypedColumn:
        """A column of numbers."""
        rows, written = _unparsed(raw, at)
        mark = self.mark(at) or self._settle(at, written) or "."
        numbers = numbers_in(written.levels, mark, self.thousands)
        lacking = np.zeros(len(numbers), bool)
        for code in np.flatnonzero(np.isnan(numbers)).tolist():
            lacking[code] = self.spelling.lacks_value(text := written.levels[code])
            if cell is Cell.OPERAND:
                numbers[code] = TRUTHS.get(text.lower(), np.nan)
        if self.spelling.declared:
            lacking |= np.isin(written.levels, self.spelling.declared)
        if cell is Cell.COUNT and "%" in "".join(written.levels):
            numbers[[text.endswith("%") for text in written.levels]] = np.nan
        values = raw.numbers[at].copy() if at in raw.numbers else np.empty(len(raw.weights))
        missing = np.zeros(len(values), bool)
        values[rows], missing[rows] = numbers[written.codes], lacking[written.codes]
        if self.spelling.codes:
            missing |= np.isin(values, self.spelling.codes)
        if at in raw.numbers and (marks := set(self.spelling.declared) - {""}):
            # A number may have a label, as in SPSS.
            missing |= raw.cells[at].where(marks.__contains__)
        values[missing] = np.nan
        return TypedColumn(values, missing, cell.misfits(values) & ~missing)

    def check_notation(self, raw: RawBatch, at: int, values: Array, used: Array) -> None:
        """Raise a fault if the `used` rows and earlier ones mix `12%` or `yes` with `13`."""
        cells = raw.cells[at]
        joined = "\n".join(cells.levels)
        # A yes or a no has one of these letters, which a number lacks.
        may_be_marked = any(mark in joined for mark in "%ytfnYTFN")
        for name, (pattern, neutral, mend) in _NOTATIONS.items():
            seen = self.seen.setdefault((folded(self.source.header[at]), name), {})
            is_held = bool(may_be_marked and pattern.search(joined))
            if not is_held and False in seen:
                continue
            marked = cells.where(pattern.search) if is_held else np.zeros(len(used), bool)
            marked &= np.isnan(raw.numbers.get(at, np.nan))
            rows = {True: marked, False: ~marked & ~np.isin(values, neutral)}
            rows = {way: held & used & np.isfinite(values) for way, held in rows.items()}
            first = {way: int(np.argmax(held)) for way, held in rows.items() if held.any()}
            shown = {w: cells.text(r) or str(plain_number(values[r])) for w, r in first.items()}
            if len(shown := shown | seen) == 2:
                odd = min(first, key=lambda way: (way in seen, rows[way].sum(), way))
                cause = f"`{clip(shown[odd])}` stands beside `{clip(shown[not odd])}`"
                raise CellFault(first[odd], at, f"{cause}, and only one of them is {name}.", mend)
            seen |= shown

    def fault(self, raw: RawBatch, at: int, cell: Cell, row: int, value: float) -> CellFault:
        """The fault of a cell that is not of its column's type."""
        return CellFault(row, at, *self.misfit(at, raw.cells[at].text(row), cell, value))

    def misfit(self, at: int, text: str, cell: Cell, value: float) -> tuple[str, str]:
        """The cause and the mend for a cell that is not of its column's type."""
        if cell.is_text or cell is Cell.ID:
            return self.spelling.doubt(text)
        text = text or str(plain_number(value))
        cause, mark = f"`{clip(text)}` is not {cell.value}.", self.mark(at)
        if_missing = f"If it marks a missing value, write {self.spelling.declaration([text])}."
        if cell is Cell.OUTCOME:
            return cause, f"{self._outcome_mend} {if_missing}"
        if cell is Cell.COUNT and text.endswith("%"):
            return f"`{clip(text)}` is a percentage, not a count.", "Give the count itself."
        if np.isnan(value) and mark and not np.isnan(number_in(text, OTHER_MARK[mark])):
            return (
                f"`{clip(text)}` is not a number in a column whose decimal mark is `{mark}`.",
                "Give the whole column one decimal mark, and check `decimal` and `thousands`.",
            )
        if cell is Cell.OPERAND and np.isnan(value) and text[0].isalpha():
            name = self.source.header[at]
            column = name if quoted(name) == name else f"column({quoted(name)})"
            test = f'`({column} == "{clip(text)}")` is 1 or 0'
            return cause, f"Compare a column of text with a value: {test}. {if_missing}"
        if not np.isfinite(value):
            mend = f"Write the number alone, with no unit or symbol. {if_missing}"
            return f"`{clip(text)}` is not a number.", mend
        if cell is Cell.COUNT and value > MAX_COUNT:
            return f"`{clip(text)}` is past the limit of 1e15 on a count.", "Check the number."
        if grouped := re.fullmatch(r"[1-9][0-9]{0,2}([.,])[0-9]{3}", text):
            return cause, f'If it has a thousands mark, add `thousands: "{grouped[1]}"`.'
        return (
            cause,
            f"Correct the cell, or check that the spec names the right column. {if_missing}",
        )

    def _settle(self, at: int, written: Categorical) -> str | None:
        """Find a column's decimal mark, once some cell depends on it."""
        evidence = MarkEvidence()
        evidence.weigh([text for text in written.levels if text not in self.spelling.declared])
        if evidence.mark:
            self._marks[at] = evidence.mark
        elif self.source.separator == "," and set(evidence.doubtful) == {"."}:
            self._marks[at] = "."
        elif evidence.doubtful:
            self._marks[at] = self._from_the_whole_file(at)
        return self._marks.get(at)

    def _from_the_whole_file(self, at: int) -> str:
        """The mark that the column shows anywhere; or else that the other columns show."""
        own, separator = self._evidence(at), self.source.separator or ""
        if own.mark:
            return own.mark
        others = {other: self._evidence(other) for other in self.numeric if other != at}
        shown: set[str | None] = {each.mark for each in others.values() if each.mark}
        shown = shown or {
            each.by_custom(separator, counts=True)
            for other, each in others.items()
            if self.numeric[other] and "," in each.doubtful
        }
        mark = shown.pop() if len(shown) == 1 else None
        if mark := mark or own.by_custom(separator, counts=self.numeric[at]):
            return mark
        held, text = next(iter(own.doubtful.items()))
        raise self.source.refusal(
            self.rows_with(at, text)[0],
            at,
            f"`{text}` could be {number_in(text, held):g} or "
            f"{number_in(text, OTHER_MARK[held]):g}, and no other cell says which.",
            f'Add `decimal: "{held}"` or `thousands: "{held}"` beside `file`.',
        )

    def _evidence(self, at: int) -> MarkEvidence:
        evidence = MarkEvidence()
        for raw in self.files.batches(self.source, Projection((at,), merged=True)):
            evidence.weigh(_unparsed(raw, at)[1].levels)
            if evidence.mark:
                break
        return evidence


def _unparsed(raw: RawBatch, at: int) -> tuple[Array | slice, Categorical]:
    """The rows whose cells are not numbers already, and those cells."""
    if at not in raw.numbers:
        return slice(None), raw.cells[at]
    rows = np.flatnonzero(np.isnan(raw.numbers[at]))
    return rows, raw.cells[at].only(rows)
