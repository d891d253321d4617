"""Tidy chunks of a delimited file, split into cells by array arithmetic.

A chunk is tidy if each line is a row of the header's width, and quotes only stand round whole
cells. Most exports are. Their cells are read eight bytes at a time, as 64-bit words, which is
several times as fast as the engine and gives the same batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.data.formats.base import Projection, RawBatch, stripped
from runner.data.table import Categorical, ones

# The bytes of one machine word.
_WORD = 8
# The masks that keep the last 0 to 8 bytes of a word.
_LAST_BYTES = np.array([2**64 - 256 ** (_WORD - n) for n in range(_WORD + 1)], np.uint64)
# Every row costs as many words as the longest has, so longer text is left to the engine.
_MAX_TEXT_BYTES = 128
# A float holds any whole number of so many digits, so one division rounds a decimal correctly.
_MAX_DIGITS = 15
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_DIGITS + 2)
# Numbers in other forms are left as text, unless a sample of the rows has many different ones.
_SAMPLE_ROWS, _MAX_OTHER_FORMS = 256, 16
# A hash table of this size stays in the processor's cache.
_SLOT_BITS = 16
# 2**64 over the golden ratio, for multiplicative hashing (Knuth).
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Spans(NamedTuple):
    """Where some text starts and ends in each row: the text is `padded[start:end]`."""

    starts: Array
    ends: Array

    def only(self, rows: Array | slice) -> _Spans:
        return _Spans(self.starts[rows], self.ends[rows])


def read(content: bytes, separator: str, width: int, projection: Projection) -> RawBatch | None:
    """The batch of a chunk of UTF-8, or None unless it is tidy and has no blank row."""
    chunk = _TidyChunk(content, separator, width)
    marks = dict(projection.cast) | dict.fromkeys(projection.ids)
    texts = sorted(set(projection.columns) - marks.keys())
    if not chunk.is_tidy():
        return None
    numbers, cells = {}, {}
    for at, mark in marks.items():
        if not (found := chunk.numbers(at, mark, is_id=at in projection.ids)):
            return None
        numbers[at], cells[at] = found
    if not (distinct := chunk.distinct(texts)):
        return None
    kinds, examples = distinct
    cells |= {at: chunk.texts(chunk.spans(at, at, examples)) for at in texts}
    if _has_blank_row(cells, numbers, kinds):
        return None
    if projection.merged:
        return RawBatch(np.bincount(kinds).astype(float), cells, merged=True)
    if projection.in_runs:
        order = np.argsort(kinds, kind="stable")
        numbers = {at: x.take(order) for at, x in numbers.items()}
        cells |= {at: cells[at]._replace(codes=cells[at].codes.take(order)) for at in numbers}
        kinds = kinds.take(order)
    cells |= {at: cells[at]._replace(codes=cells[at].codes.take(kinds)) for at in texts}
    return RawBatch(ones(chunk.size), cells, numbers)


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
        # Words are read back from a cell's end, so the first cell needs room before it.
        self.padded = bytes(_MAX_TEXT_BYTES) + b"\n" + content
        self.octets = np.frombuffer(self.padded, np.uint8)
        # The eight bytes that start at each place, of which the first is the lowest.
        self.words = np.ndarray(len(self.padded) - _WORD + 1, "<u8", self.padded, strides=(1,))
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

    def spans(self, first: int, last: int, rows: Array | slice = slice(None)) -> _Spans:
        """The text from the start of one column to the end of another, with any quotes."""
        ends = self.marks[last + 1 :: self.width][rows]
        if self.has_returns and last == self.width - 1:
            ends = ends - 1
        return _Spans(self.marks[first : -1 : self.width][rows] + 1, ends)

    def texts(self, spans: _Spans) -> Categorical:
        """Cells as text, without their quotes and the spaces round them."""
        padded, places = self.padded, zip(spans.starts.tolist(), spans.ends.tolist(), strict=True)
        joined = b"".join([padded[start:end] + b"\n" for start, end in places])
        return stripped(joined.decode().replace('"', "").split("\n")[:-1])

    def distinct(self, columns: Sequence[int]) -> tuple[Array, Array] | None:
        """Each row's kind, which is equal where these columns are; and a row of each kind."""
        firsts = [at for at in columns if at - 1 not in columns]
        lasts = [at for at in columns if at + 1 not in columns]
        return self._distinct(list(map(self.spans, firsts, lasts, strict=True)), self.size)

    def _distinct(self, spans: Sequence[_Spans], size: int) -> tuple[Array, Array] | None:
        keys: list[Array] = []
        for starts, ends in spans:
            if (lengths := ends - starts).max(initial=0) > _MAX_TEXT_BYTES:
                return None
            keys += self._words(ends, lengths)
        twins = _equal_rows(keys or [np.zeros(size, np.uint64)])
        is_example = np.zeros(size, bool)
        is_example[twins] = True
        examples = np.flatnonzero(is_example)
        # numpy sorts and copies small integers sooner.
        kinds = np.empty(size, np.min_scalar_type(len(examples)))
        kinds[examples] = np.arange(len(examples))
        return kinds.take(twins), examples

    def _words(self, ends: Array, lengths: Array, zero: int = 0) -> list[Array]:
        """The last eight bytes of each text, the eight before those, and so on; and 0 beyond it.

        Each byte is first combined with `zero` by exclusive or, which turns a digit into its value.
        """
        found = []
        for done in range(0, int(lengths.max(initial=0)), _WORD):
            words = self.words[ends - (done + _WORD)]
            if zero:
                words ^= np.uint64(0x0101010101010101 * zero)
            words &= _LAST_BYTES.take(lengths - done if done else lengths, mode="clip")
            found.append(words)
        return found

    def numbers(
        self, at: int, mark: str | None, *, is_id: bool
    ) -> tuple[Array, Categorical] | None:
        """A column's plain numbers, with NaN for other cells; and the text of those others."""
        spans = self.spans(at, at)
        sample = spans.only(slice(None, None, self.size // _SAMPLE_ROWS + 1))
        others = sample.only(np.isnan(self._parsed(sample, mark, is_id)))
        if len(self.texts(others).levels) > _MAX_OTHER_FORMS:
            return None
        values = self._parsed(spans, mark, is_id)
        others = spans.only(rows := np.flatnonzero(np.isnan(values)))
        if not (distinct := self._distinct([others], len(rows))):
            return None
        levels, own = self.texts(others.only(distinct[1]))
        levels, merged = stripped(["", *levels])
        codes = np.zeros(self.size, merged.dtype)
        codes[rows] = merged[1:][own][distinct[0]]
        return values, Categorical(levels, codes)

    def _parsed(self, spans: _Spans, mark: str | None, is_id: bool) -> Array:
        """The numbers such as `-12.5`, and NaN for the rest. An id is whole, with no leading 0."""
        starts, ends = spans
        if self.has_quotes:
            is_quoted = self.octets[starts] == ord('"')
            starts, ends = starts + is_quoted, ends - is_quoted
        leading = self.octets[starts]
        is_negative = (leading == ord("-")) & (not is_id)
        lengths = ends - starts - is_negative
        is_plain = (lengths > 0) & (lengths <= _MAX_DIGITS)
        if is_id:
            is_plain &= (leading != ord("0")) | (lengths == 1)
        lengths *= is_plain
        values, points, decimals = np.zeros(len(ends)), *np.zeros((2, len(ends)), np.uint8)
        for number, words in enumerate(self._words(ends, lengths, ord("0"))):
            digits = words.view(np.uint8)
            if mark:
                # The decimal mark is counted, and stands as a 0 among the digits for now.
                is_point = digits == ord(mark) ^ ord("0")
                digits *= ~is_point
                count = np.bitwise_count(point := is_point.view(np.uint64))
                points += count
                decimals += count * (_WORD * number + 7 - np.bitwise_count(point - 1) // 8)
            is_plain &= (digits > 9).view(np.uint64) == 0
            values += _eight_digits(words) * _POWERS_OF_TEN[_WORD * number]
        if points.any():
            is_plain &= (points == 0) | ((points == 1) & (decimals > 0) & (decimals < lengths - 1))
            unit = _POWERS_OF_TEN[decimals * is_plain]
            values -= 9 * points * unit * np.floor(values / (10 * unit))
            values /= unit
        if is_negative.any():
            values *= 1 - 2.0 * is_negative
        values[~is_plain] = np.nan
        return values


def _eight_digits(x: Array) -> Array:
    """The numbers whose digits are the bytes of `x`: joined into pairs, then fours, then one."""
    for digits, mask in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        x *= np.uint64((10**digits << 8 * digits) + 1)
        x >>= 8 * digits
        x &= mask
    return x.view(np.int64)


def _equal_rows(keys: Sequence[Array]) -> Array:
    """For each row, the last one that has the same words in all of `keys`.

    Each slot of a hash table keeps its last row. Rows that differ from that one go round again.
    """
    slots = keys[0] * _MULTIPLIER
    for words in keys[1:]:
        slots = _scrambled(slots) ^ words
        slots *= _MULTIPLIER
    slots >>= 64 - _SLOT_BITS
    table = np.empty(1 << _SLOT_BITS, np.intp)
    table[slots.view(np.int64)] = np.arange(len(slots))
    twins = table.take(slots.view(np.int64))
    differ = np.flatnonzero(np.any([words != words.take(twins) for words in keys], axis=0))
    if differ.size:
        twins[differ] = differ[_equal_rows([_scrambled(words[differ]) for words in keys])]
    return twins


def _scrambled(words: Array) -> Array:
    """A one-to-one function of each word, after which words that shared a slot no longer do."""
    return np.asarray((words ^ words >> 32) * _MULTIPLIER)
