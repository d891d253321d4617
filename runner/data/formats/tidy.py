"""Tidy chunks of a delimited file, split into cells by array arithmetic.

A chunk is tidy if each line is a row of the header's width, and quotes only stand round whole
cells. Most exports are. Their cells are read eight bytes at a time, as 64-bit words, which is
several times as fast as the engine and gives the same batch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from runner.core.arrays import Array
from runner.data.formats import words
from runner.data.formats.base import Projection, RawBatch, stripped
from runner.data.formats.words import Spans
from runner.data.table import Categorical, ones

# Numbers in other forms are left as text, unless a sample of the rows has many different ones.
_SAMPLE_ROWS, _MAX_OTHER_FORMS = 256, 16


def read(content: bytes, separator: str, width: int, projection: Projection) -> RawBatch | None:
    """The batch of a chunk of UTF-8, or None unless it is tidy and has no blank row."""
    chunk = _TidyChunk(content, separator, width)
    if not chunk.is_tidy():
        return None
    parsers: dict[int, Callable[[Spans], Array]] = dict.fromkeys(projection.ids, _ids)
    parsers |= {at: partial(words.parsed, mark=mark) for at, mark in projection.cast}
    numbers, cells = {}, {}
    for at, parse in parsers.items():
        if not (found := _numbers(chunk.cells(at), parse)):
            return None
        numbers[at], cells[at] = found
    # Neighbouring columns of text are compared as one.
    texts = sorted(set(projection.columns) - parsers.keys())
    firsts, lasts = ([at for at in texts if at + step not in texts] for step in (-1, 1))
    joined = list(map(chunk.spans, firsts, lasts, strict=True))
    if not (distinct := words.distinct(joined, chunk.size)):
        return None
    kinds, examples = distinct
    cells |= {at: _texts(chunk.cells(at, examples)) for at in texts}
    if _has_blank_row(cells, numbers, kinds):
        return None
    if projection.merged:
        return RawBatch(np.bincount(kinds).astype(float), cells, merged=True)
    if projection.ids:
        # Rows that differ only in their ids are totalled sooner if they come in runs.
        order = np.argsort(kinds, kind="stable")
        numbers = {at: x.take(order) for at, x in numbers.items()}
        cells |= {at: cells[at]._replace(codes=cells[at].codes.take(order)) for at in numbers}
        kinds = kinds.take(order)
    cells |= {at: cells[at]._replace(codes=cells[at].codes.take(kinds)) for at in texts}
    return RawBatch(ones(chunk.size), cells, numbers)


def _texts(cells: Spans) -> Categorical:
    content, places = cells.content, zip(cells.starts.tolist(), cells.ends.tolist(), strict=True)
    return stripped([content[start:end].decode() for start, end in places])


def _numbers(cells: Spans, parse: Callable[[Spans], Array]) -> tuple[Array, Categorical] | None:
    """A column's numbers, with NaN for the cells that `parse` leaves; and the text of those."""
    size = len(cells.starts)
    sample = cells.only(slice(None, None, size // _SAMPLE_ROWS + 1))
    if len(_texts(sample.only(np.isnan(parse(sample)))).levels) > _MAX_OTHER_FORMS:
        return None
    values = parse(cells)
    others = cells.only(rows := np.flatnonzero(np.isnan(values)))
    if not (distinct := words.distinct([others], len(rows))):
        return None
    levels, own = _texts(others.only(distinct[1]))
    levels, merged = stripped(["", *levels])
    codes = np.zeros(size, merged.dtype)
    codes[rows] = merged[1:][own][distinct[0]]
    return values, Categorical(levels, codes)


def _ids(cells: Spans) -> Array:
    """Each id's number, or NaN where it is empty or long, or may have spaces round it."""
    numbers = words.whole_ids(cells)
    others = cells.only(rows := np.flatnonzero(np.isnan(numbers)))
    is_plain = (others.ends > others.starts) & (others.ends - others.starts <= words.MAX_BYTES)
    for edge in map(others.octets, (others.starts, others.ends - 1)):
        is_plain &= (edge >= ord("!")) & (edge <= ord("~"))
    numbers[rows[is_plain]] = words.hashed_ids(others.only(is_plain))
    return numbers


def _has_blank_row(cells: dict[int, Categorical], numbers: dict[int, Array], kinds: Array) -> bool:
    """Whether a row is empty in all these columns. Those of text have one entry for each kind."""
    texts = [each.where("".__eq__) for at, each in cells.items() if at not in numbers]
    if texts and not np.all(texts, axis=0).any():
        return False
    masks = [np.isnan(x) & cells[at].where("".__eq__) for at, x in numbers.items()]
    return bool(np.all([*masks, *(each[kinds] for each in texts)], axis=0).any())


class _TidyChunk:
    """The bytes of a chunk, with the places where its cells end."""

    def __init__(self, content: bytes, separator: str, width: int) -> None:
        self.content, self.width = content, width
        self.padded = bytes(words.MAX_BYTES) + b"\n" + content
        self.octets = np.frombuffer(self.padded, np.uint8)
        is_end = self.octets == ord("\n")
        self.size = int(np.count_nonzero(is_end)) - 1
        is_end |= self.octets == ord(separator)
        # The newline before the first row, and then the separator or newline after each cell.
        self.marks = np.flatnonzero(is_end)
        self.has_returns, self.has_quotes = b"\r" in content, b'"' in content

    def is_tidy(self) -> bool:
        """Whether the marks split the chunk just as a CSV reader would."""
        octets, marks, line_ends = self.octets, self.marks, self.marks[self.width :: self.width]
        if len(marks) != self.size * self.width + 1 or not self.content.endswith(b"\n"):
            return False
        if b"\0" in self.content or (octets[line_ends] != ord("\n")).any():
            return False
        if self.has_returns and not self._are_all("\r", line_ends - 1):
            return False
        if not self.has_quotes:
            return True
        lasts = marks[1:] - 1
        lasts[self.width - 1 :: self.width] -= self.has_returns
        quoted = np.flatnonzero(octets[1:][marks[:-1]] == ord('"'))
        firsts, lasts = marks[quoted] + 1, lasts[quoted]
        return bool((firsts < lasts).all()) and self._are_all('"', np.append(firsts, lasts))

    def _are_all(self, character: str, places: Array) -> bool:
        """Whether a character stands at each of these distinct places, and nowhere else."""
        is_there = self.octets == ord(character)
        return bool(np.count_nonzero(is_there) == len(places) and is_there[places].all())

    def spans(self, first: int, last: int, rows: Array | slice = slice(None)) -> Spans:
        """The text from the start of one column to the end of another, with any quotes."""
        ends = self.marks[last + 1 :: self.width][rows]
        if self.has_returns and last == self.width - 1:
            ends = ends - 1
        return Spans(self.padded, self.marks[first : -1 : self.width][rows] + 1, ends)

    def cells(self, at: int, rows: Array | slice = slice(None)) -> Spans:
        """The cells of one column, without their quotes."""
        spans = self.spans(at, at, rows)
        if not self.has_quotes:
            return spans
        is_quoted = spans.octets(spans.starts) == ord('"')
        return Spans(self.padded, spans.starts + is_quoted, spans.ends - is_quoted)
