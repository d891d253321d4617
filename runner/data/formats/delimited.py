"""CSV and TSV. Python's reader defines what a file means; quicker ones take the chunks they can."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runner.core.errors import SpecError, clip, refusal
from runner.data.formats.base import Chunk, Projection, RawBatch, SkippedRows, TableFile, stripped
from runner.data.formats.header import (
    MAX_TITLE_ROWS,
    Fitness,
    fitness,
    holds_a_number,
    names_held,
    used_width,
)
from runner.data.formats.text import MAX_ROW_BYTES, TextFile, Unpacked, last_line_end, occurrences
from runner.data.notation import plain_numbers
from runner.data.spelling import TOTAL
from runner.data.table import ones
from runner.spec.nodes import Node
lazy from runner.data.formats import engine, tidy

_SEPARATORS = ",;\t|"
_NAMED_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}
# Stands for the separator of a file of one column, in which `1,5` is one cell.
_NO_SEPARATOR = "\x1f"
_QUOTE_MEND = 'Close the quote, or put the whole cell in quotes and double each `"` inside it.'

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))


class Dialect(NamedTuple):
    """How a delimited file is laid out."""

    separator: str
    header: tuple[str, ...]
    # The lines up to the header's last, and the cells in each row below it.
    lines: int
    width: int
    # Whether the rows may start with a name that the header has no cell for, as R writes them.
    may_have_row_names: bool = False


def separator_of(data: Node) -> str | None:
    """The character that `separator` names, if the spec has it."""
    if "separator" not in data:
        return None
    written = data["separator"].text
    separator = _NAMED_SEPARATORS.get(written.lower(), written)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise data["separator"].refusal(
            f"`{clip(written)}` can't separate cells.",
            'Write one character, as in `separator: ";"` or `separator: "\\t"`.',
        )
    return separator


def find_dialect(
    text: str, separator: str | None, names: Collection[str], skipped: Collection[int]
) -> Dialect | None:
    """Take as the header the first row that, split at some separator, holds the most `names`."""
    lines = list(islice(io.StringIO(text, newline=None), MAX_TITLE_ROWS + 50))
    lines = ["\n" if number in skipped else line for number, line in enumerate(lines, 1)]
    best: tuple[Fitness, Dialect] | None = None
    above: dict[str, list[str]] = {}
    for start, line in enumerate(lines[:MAX_TITLE_ROWS]):
        nearby = "".join(lines[start : start + 5]) if '"' in line else line
        for each in separator or [s for s in _SEPARATORS if s in nearby] or _NO_SEPARATOR:
            reader = csv.reader(lines[start:], delimiter=each, skipinitialspace=True)
            row, end = next(reader), start + reader.line_num
            if used_width(row) and not (best and names_held(row, names) < best[0].names_held):
                below = list(islice(filter(used_width, reader), 9)) or [row]
                usual = _usual(row, below)
                score = fitness(row, above.get(each, []), usual, names)
                dialect = Dialect(
                    each if len(row) > 1 or separator else _NO_SEPARATOR,
                    tuple(row),
                    end,
                    len(usual) if score.as_wide_as_the_rows else len(row),
                )
                if len(usual) == len(row) + 1:
                    dialect = _with_row_names(dialect, below, lines[start:])
                if best is None or score > best[0]:
                    best = score, dialect
            above[each] = row
        if best and best[0] == (len(names), True, True):
            break
    return best[1] if best else None


def refuse_late_header(text: str, file: str, dialect: Dialect, names: Collection[str]) -> None:
    """Refuse a file in which `names` stand only below the rows where a header is sought."""
    if names and not names_held(dialect.header, names):
        rest = "".join(islice(io.StringIO(text, newline=None), MAX_TITLE_ROWS, None))
        if (late := find_dialect(rest, None, names, ())) and names_held(late.header, names):
            raise refusal(
                f"`{file}` seems to have its header in row {MAX_TITLE_ROWS + late.lines}, and a "
                f"header must be in the first {MAX_TITLE_ROWS} rows.",
                "Delete the rows above it.",
            )


def _with_row_names(dialect: Dialect, below: list[list[str]], lines: list[str]) -> Dialect:
    """The dialect of a file whose rows have one cell more than its header, which starts `lines`.

    The extra cell is either a row's name or the empty one after a closing separator.
    """
    names = [row[0] for row in below]
    if len(set(names)) < len(names):
        return dialect
    quoted = all(line.startswith('"') for line in lines[:2])
    ends_empty = not any(row[-1].strip() for row in below)
    if quoted and not ends_empty:
        header = ("", *dialect.header)
        return dialect._replace(header=header, width=len(header))
    numbered = names == [str(number) for number in range(1, len(names) + 1)]
    return dialect._replace(may_have_row_names=quoted or numbered or not ends_empty)


def _usual(header: list[str], below: list[list[str]]) -> list[str]:
    """A row of the width that the table under `header` has."""
    if len(below[0]) == len(header) and holds_a_number(below[0]):
        return below[0]
    width = Counter(map(len, below)).most_common(1)[0][0]
    return next(row for row in below if len(row) == width)


class Delimited(TextFile, TableFile):
    """A file of cells with one character between them."""

    separator: str

    def __init__(
        self,
        path: Path | Unpacked,
        name: str,
        encoding: str,
        dialect: Dialect,
        skipped: SkippedRows,
    ) -> None:
        super().__init__(path, name, encoding)
        self.skipped = skipped
        if dialect.may_have_row_names:
            comma = dialect.separator
            raise refusal(
                f"`{name}`, row {dialect.lines + 1}: the rows are ragged, with one cell more than "
                "the header. They may start with row names, as R's `write.table` saves them.",
                f"If so, put `row{comma}` at the start of the header line. If the rows only end in "
                f"`{comma}`, end the header with one too. Put quotes round a cell that holds one.",
            )
        self.dialect, self.separator = dialect, dialect.separator
        cells = [cell.strip() for cell in dialect.header]
        self.header = (cells + [""] * dialect.width)[: dialect.width]
        spanning = (cell for cell in dialect.header if "\n" in cell)
        if any(cell.count(dialect.separator) >= max(2, len(cells) - 1) for cell in spanning):
            raise refusal(
                f"`{name}`: a quote opens in the header and is not closed on that line, so rows "
                "of data would be lost.",
                _QUOTE_MEND,
            )
        mark = re.escape(dialect.separator.encode())
        cell = rb'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^%b\n]*+' % mark
        self._whole_rows = re.compile(rb"(?:%b(?:%b%b)*+\n)*+" % (cell, mark, cell))

    def chunks(self) -> Iterator[Chunk]:
        return self.cut(self._last_row_end)

    def _last_row_end(self, content: bytes) -> int:
        end = last_line_end(content)
        if b'"' not in content:
            return end
        # A stray quote, as in `5"`, upsets the count, so the last line must look like a row too.
        last = content[content.rfind(b"\n", 0, max(end - 1, 0)) + 1 : end]
        is_wide = last.count(self.separator.encode()) >= self.dialect.width - 1
        if is_wide and self._whole_rows.fullmatch(last) and occurrences(content, '"', end) % 2 == 0:
            return end
        match = self._whole_rows.match(content)
        return match.end() if match else 0

    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        if batch := self._split(chunk, columns or range(self.dialect.width)):
            return batch
        cells: list[str] = []
        numbers, after_blank = [], []
        for number, follows_blank, row in self._rows(chunk):
            cells += row
            numbers.append(number)
            after_blank.append(follows_blank)
        width = self.dialect.width
        by_column = {at: cells[at::width] for at in columns or range(width)}
        return RawBatch.of(by_column, numbers, after_blank)

    def _split(self, chunk: Chunk, columns: Sequence[int]) -> RawBatch | None:
        """What the CSV reader would give, but sooner, if each line is a row and none has quotes."""
        title, width = 0 if chunk.number else self.dialect.lines, self.dialect.width
        if self.skipped or self.separator == " " or width != len(self.dialect.header):
            return None
        *above, text = self.text(chunk).replace("\r\n", "\n").split("\n", title)
        if len(above) < title or "\r" in "".join(above) or any(c in text for c in '"\r\x1a'):
            return None
        # Each line's end becomes a cell, which shows whether every row has the header's width.
        between, text = self.separator, text.removesuffix("\n")
        cells, size = (
            text.replace("\n", f"{between}\n{between}").split(between),
            text.count("\n") + 1,
        )
        if len(cells) != size * (width + 1) - 1 or set(cells[width :: width + 1]) - {"\n"}:
            return None
        found = {at: stripped(cells[at :: width + 1]) for at in columns}
        for row in ([""] * width, self.header):
            if all(row[at] in found[at].levels for at in columns):
                return None
        rows = np.arange(size) + chunk.rows.start + title
        return RawBatch(ones(size), found, rows=rows, after_blank=np.zeros(size, bool))

    def read_quickly(self, chunk: Chunk, projection: Projection) -> RawBatch | None:
        content, width = chunk.content, self.dialect.width
        if width > len(self.dialect.header) or self.separator == " " or not self.is_plain(chunk):
            return None
        batch = tidy.read(content, self.separator, width, projection)
        if not (batch := batch or self._by_the_engine(content, projection)):
            return None
        repeats_header = all(self.header[at] in each.levels for at, each in batch.cells.items())
        return None if repeats_header else batch

    def _by_the_engine(self, content: bytes, projection: Projection) -> RawBatch | None:
        quoted, width = b'"' in content, self.dialect.width
        # The engine reads quotes beside these spaces otherwise than Python does.
        if quoted and (b'  "' in content or b'" "' in content):
            return None
        relation = (
            "read_csv($path, auto_detect = false, header = false, delim = $separator, "
            "quote = '\"', escape = '\"', strict_mode = true, hive_partitioning = false, "
            "compression = 'none', columns = $columns)"
        )
        columns = dict.fromkeys(engine.names(width), "VARCHAR")
        with suppress(engine.Unreadable, OSError), engine.on_disk(content) as path:
            values = {"path": path, "separator": self.separator, "columns": columns}
            batch = engine.fetch_filled(relation, values, projection, width)
            rows = int(batch.weights.sum())
            # The engine lets empty cells past the last column by, and cells that span lines.
            if quoted:
                is_even = rows == occurrences(content, "\n") and not self._overhangs(content)
            else:
                is_even = occurrences(content, self.separator) == rows * (width - 1)
            return batch if is_even else None
        return None

    def _overhangs(self, content: bytes) -> bool:
        """Whether a row that ends in an empty cell has too many."""
        octets = np.frombuffer(content, np.uint8)
        marks = octets == ord(self.separator)
        rows = occurrences(content, "\n")
        if np.count_nonzero(marks) == rows * (self.dialect.width - 1):
            return False
        in_quotes = np.logical_xor.accumulate(octets == ord('"'))
        return bool(np.count_nonzero(marks & ~in_quotes) != rows * (self.dialect.width - 1))

    def _rows(self, chunk: Chunk) -> Iterator[tuple[int, bool, list[str]]]:
        """Each row of data: its first line, whether a blank row is above it, and its cells."""
        text = self.text(chunk)
        if '" ' in text:
            text = re.sub(rf'(?<=[^"])" +(?={re.escape(self.separator)}|\r|\n|$)', '"', text)
        lines = io.StringIO(text.removesuffix("\x1a"), newline=None)
        title = 0 if chunk.number else len(list(islice(lines, self.dialect.lines)))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        width, named = self.dialect.width, len(self.dialect.header)
        header = [cell.lstrip(" ") for cell in self.dialect.header] if width > 1 else None
        end = before = chunk.rows.start - 1 + title
        after_blank, skipped = False, self.skipped
        try:
            for row in reader:
                line, end = end + 1, before + reader.line_num
                if not (row and (row[0].strip() or used_width(row))):
                    after_blank = True
                    continue
                if row == header or line in skipped:
                    continue
                if end > line and self._swallows_rows(row):
                    cause = (
                        f"a quote opens here and is not closed until {end - line} "
                        f"line{'s' * (end - line > 1)} below, so rows of data would be lost."
                    )
                    raise self.refusal(line, None, cause, _QUOTE_MEND)
                if len(row) != width or (width > named and used_width(row) > named):
                    raise self._ragged(line, row)
                yield line, after_blank, row
                after_blank = False
        except csv.Error:
            if len(chunk.content) > MAX_ROW_BYTES:
                cause = f"the row that starts here is past the limit of {MAX_ROW_BYTES >> 20} MiB."
                mend = "Shorten it, or close any quote in it that was left open."
                raise self.refusal(end + 1, None, cause, mend) from None
            cause = "a quote opens here and is not closed at the end of its cell."
            raise self.refusal(end + 1, None, cause, _QUOTE_MEND) from None

    def _swallows_rows(self, row: list[str]) -> bool:
        """Whether the lines of one row are each like a whole row, as between two stray quotes."""
        lines = [
            line.split(self.separator) for line in self.separator.join(row).split("\n") if line
        ]
        numeric = {tuple(plain_numbers([c.strip()]) is not None for c in line) for line in lines}
        if len(lines) < 2 or any(len(line) != self.dialect.width for line in lines):
            return False
        return self.dialect.width > 2 or any(map(all, zip(*numeric, strict=True)))

    def _ragged(self, line: int, row: list[str]) -> SpecError:
        named = len(self.dialect.header)
        width = named if used_width(row) > named else self.dialect.width
        cause = (
            f"the row is ragged, with {len(row)} cell{'s' * (len(row) > 1)} where the table has "
            f"{width} columns (`{clip(self.separator.join(row), 60)}`)."
        )
        skip = self.skipped.mend([line])
        if any(TOTAL.fullmatch(cell.strip()) for cell in row):
            cause, mend = f"{cause} It looks like a total.", f"To leave it out, {skip}."
        elif len(row) > width:
            mend = (
                f"Put quotes round any cell that holds `{self.separator}`, or remove the extra "
                f"cells. If the row is not data, {skip}."
            )
        else:
            mend = f"Give the row a cell for every column. If it is not data, {skip}."
        return self.refusal(line, None, cause, mend)
