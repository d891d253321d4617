"""Many short texts at once, as arrays of 64-bit words: for comparing, hashing and parsing them."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array

# Every text costs as many words as the longest has, so longer ones must go another way.
MAX_BYTES = 128
# A float holds any whole number of so many digits, so one division rounds a decimal correctly.
_MAX_DIGITS = 15
WHOLE_ID = re.compile(f"0|[1-9][0-9]{{0,{_MAX_DIGITS - 1}}}")
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_DIGITS + 2)
# The bytes of one word, and the masks that keep the last 0 to 8 of them.
_WORD = 8
_LAST_BYTES = np.array([2**64 - 256 ** (_WORD - n) for n in range(_WORD + 1)], np.uint64)
# A hash table of this size stays in the processor's cache.
_SLOT_BITS = 16
# 2**64 over the golden ratio, for multiplicative hashing (Knuth).
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Spans(NamedTuple):
    """Texts that are each `content[start:end]`. The content starts with `MAX_BYTES` of padding."""

    content: bytes
    starts: Array
    ends: Array

    def only(self, rows: Array | slice) -> Spans:
        """Some of the texts."""
        return Spans(self.content, self.starts[rows], self.ends[rows])

    def octets(self, places: Array) -> Array:
        """The bytes at some places in the content."""
        return np.frombuffer(self.content, np.uint8).take(places)

    def words(self, lengths: Array, zero: int = 0) -> list[Array]:
        """The last eight bytes of each text, the eight before those, and so on; 0 past `lengths`.

        Each byte is first combined with `zero` by exclusive or, which turns a digit into its value.
        """
        # The eight bytes that start at each place, of which the first is the lowest.
        every = np.ndarray(len(self.content) - _WORD + 1, "<u8", self.content, strides=(1,))
        found = []
        for done in range(0, int(lengths.max(initial=0)), _WORD):
            words = every[self.ends - (done + _WORD)]
            if zero:
                words ^= np.uint64(0x0101010101010101 * zero)
            words &= _LAST_BYTES.take(lengths - done if done else lengths, mode="clip")
            found.append(words)
        return found


def distinct(columns: Sequence[Spans], size: int) -> tuple[Array, Array] | None:
    """A code for each of `size` rows, which is equal where the texts are; and a row for each code.

    The texts hold no NUL. If one is too long, the answer is None.
    """
    keys: list[Array] = []
    for spans in columns:
        if (lengths := spans.ends - spans.starts).max(initial=0) > MAX_BYTES:
            return None
        keys += spans.words(lengths)
    twins = _equal_rows(keys) if keys else np.zeros(size, np.intp)
    is_example = np.zeros(size, bool)
    is_example[twins] = True
    examples = np.flatnonzero(is_example)
    # numpy sorts and copies small integers sooner.
    codes = np.empty(size, np.min_scalar_type(len(examples)))
    codes[examples] = np.arange(len(examples))
    return codes.take(twins), examples


def _equal_rows(keys: Sequence[Array]) -> Array:
    """For each row, the last one that has the same words in all of `keys`.

    Each slot of a hash table keeps its last row. Rows that differ from that one go round again.
    """
    mixed = keys[0]
    for words in keys[1:]:
        mixed = _scrambled(mixed) ^ words
    slots, table = slots_of(mixed, _SLOT_BITS), np.empty(1 << _SLOT_BITS, np.intp)
    table[slots] = np.arange(len(slots))
    twins = table.take(slots)
    differ = np.flatnonzero(np.any([words != words.take(twins) for words in keys], axis=0))
    if differ.size:
        twins[differ] = differ[_equal_rows([_scrambled(words[differ]) for words in keys])]
    return twins


def slots_of(words: Array, bits: int) -> Array:
    """The place of each word in a hash table of `2**bits` slots."""
    slots = words * _MULTIPLIER
    slots >>= 64 - bits
    return np.asarray(slots.view(np.int64))


def _scrambled(words: Array) -> Array:
    """A one-to-one function of each word that spreads its bits, and keeps 0 as 0."""
    return np.asarray((words ^ words >> 32) * _MULTIPLIER)


def parsed(spans: Spans, mark: str | None) -> Array:
    """The texts that are numbers such as `-12.5` with this decimal mark, and NaN for the rest."""
    is_negative = spans.octets(spans.starts) == ord("-")
    values = _unsigned(spans, spans.ends - spans.starts - is_negative, mark)
    return values * (1 - 2.0 * is_negative) if is_negative.any() else values


def _unsigned(spans: Spans, lengths: Array, mark: str | None) -> Array:
    """The number in the last `lengths` bytes of each text, or NaN."""
    is_plain = (lengths > 0) & (lengths <= _MAX_DIGITS)
    lengths = lengths if is_plain.all() else lengths * is_plain
    values, (points, decimals) = np.zeros(len(lengths)), np.zeros((2, len(lengths)), np.uint8)
    for number, words in enumerate(spans.words(lengths, ord("0"))):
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
        unit = _POWERS_OF_TEN.take(decimals * is_plain)
        values -= 9 * points * unit * np.floor(values / (10 * unit))
        values /= unit
    values[~is_plain] = np.nan
    return values


def _eight_digits(x: Array) -> Array:
    """The numbers whose digits are the bytes of `x`: joined into pairs, then fours, then one."""
    for digits, mask in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        x *= np.uint64((10**digits << 8 * digits) + 1)
        x >>= 8 * digits
        x &= mask
    return x.view(np.int64)


def id_numbers(texts: Sequence[str]) -> Array:
    """A number for each id: a `WHOLE_ID` is itself, and any other a negative hash.

    The hash has 52 bits. Of a million ids, two share one in about 1 file in 9,000.
    """
    encoded = [text.encode(errors="replace") for text in texts]
    short = [x if len(x) <= MAX_BYTES else hashlib.sha256(x).digest() for x in encoded]
    lengths = np.fromiter(map(len, short), np.intp, len(short))
    ends = MAX_BYTES + lengths.cumsum()
    spans = Spans(b"".join([bytes(MAX_BYTES), *short, b"\n"]), ends - lengths, ends)
    numbers = whole_ids(spans)
    others = np.isnan(numbers)
    numbers[others] = hashed_ids(spans.only(others))
    return numbers


def whole_ids(spans: Spans) -> Array:
    """The texts that are a `WHOLE_ID` as numbers, and NaN for the rest."""
    leading, lengths = spans.octets(spans.starts), spans.ends - spans.starts
    is_digit = (leading >= ord("0")) & (leading <= ord("9"))
    return _unsigned(spans, lengths * (is_digit & ((leading != ord("0")) | (lengths == 1))), None)


def hashed_ids(spans: Spans) -> Array:
    """The negative hash of each text, which has at most `MAX_BYTES`."""
    lengths = spans.ends - spans.starts
    hashes = _scrambled(lengths.astype(np.uint64))
    # A word of 0 adds nothing, so a hash does not depend on how long the other texts are.
    for number, words in enumerate(spans.words(lengths)):
        hashes += _scrambled(_scrambled(_scrambled(words) * np.uint64(2 * number + 3)))
    return np.asarray(-1.0 - (_scrambled(hashes) >> 12))
