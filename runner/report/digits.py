"""The scale and the digits in which a quantity's estimates and intervals are written."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from runner.report.numbers import (
    NO_BREAK_SPACE,
    FormattedNumber,
    counted,
    exponent,
    format_error,
    format_number,
    last_place,
    to_place,
    ungrouped,
)
from runner.report.units import multiple_in
from runner.results.record import Interval
from runner.results.summaries import Summary

# A share under 0.1% and a rate under 0.05 read better per thousand, million or billion.
_SMALL_SHARE, _SMALL_RATE = 1e-3, 0.05
# A multiple suits a rate if it brings the largest value between these, so that it has few digits.
_MULTIPLES = (("thousand", 1e3, 2, 2000), ("million", 1e6, 0.1, 2000), ("billion", 1e9, 0.1, 2000))
# More pieces of a region than this would not fit in a table's cell.
_MAX_PIECES = 4
# This decimal place lies beyond every double, so it sets no limit on the digits.
_COARSEST_PLACE = 400


@dataclass(frozen=True)
class Scale:
    """What a quantity is multiplied by for reading, and what is then written after it."""

    factor: float = 1
    # After every number, as in 5%.
    sign: str = ""
    # Once, after a number or an interval.
    words: str = ""
    # Whether it lies between 0 and 1, and must not be rounded onto either.
    share: bool = False

    @classmethod
    def of_share(cls, largest: float) -> Scale:
        """Choose per cent for shares up to `largest`, or a larger multiple if they are tiny."""
        if 0 < largest < _SMALL_SHARE:
            return replace(cls.of_rate(largest), share=True)
        return cls(100, "%", share=True)

    @classmethod
    def of_rate(cls, largest: float) -> Scale:
        """Choose the multiple, if any, in which rates up to `largest` read well."""
        for word, factor, least, most in _MULTIPLES:
            if largest < _SMALL_RATE and least <= largest * factor < most:
                return cls(factor, words=f"per {word}")
        return cls()

    def difference(self) -> Scale:
        """Return the scale of a difference, which for percentages is percentage points."""
        words = "percentage points" if self.sign else self.words
        return Scale(self.factor, words=words)

    def with_words(self, text: str) -> str:
        """Put the scale's words after a number or an interval."""
        return f"{text} {self.words}".rstrip()


def without_scale(heading: str) -> str:
    """Take the multiple out of a heading, for numbers that are exported unscaled."""
    found = re.search(r" \(((?:[^()]|\([^()]*\))*)\)(?=$|, \S+$)", heading)
    if found and (found[1].startswith("percentage points") or multiple_in(found[1])):
        return heading[: found.start()] + heading[found.end() :]
    return heading


@dataclass(frozen=True)
class Digits:
    """How one quantity's numbers are written: its interval's width sets the last digit."""

    scale: Scale
    # The power of ten of the last digit. With None, a number is written to its end.
    place: int | None
    error: float = 0.0
    # Whether the quantity stays above 0, so that a small value of it is worth two digits.
    positive: bool = False

    @classmethod
    def of(cls, scale: Scale, summaries: Iterable[Summary], brief: bool = False) -> Digits:
        """Choose the digits for one summary, or for a column of them. A sentence is `brief`."""
        listed = list(summaries)
        error = listed[0].error if len(listed) == 1 else 0
        # Points of a grid, and counts, end by themselves.
        numbers = (x for each in listed for x in (*each.eti, each.median))
        if brief and not error and all(map(_is_round, numbers)):
            return cls(scale, None)
        return cls.of_intervals(scale, [each.eti for each in listed], error, brief)

    @classmethod
    def of_intervals(
        cls, scale: Scale, intervals: Sequence[Interval], error: float = 0.0, brief: bool = False
    ) -> Digits:
        """Keep two digits of a quarter of the typical width or, if `brief`, of half of it."""
        widths = sorted(high - low for low, high in intervals if 0 < high - low < math.inf)
        if not widths:
            return cls(scale, None, error)
        width = widths[len(widths) // 4] * scale.factor / (2 if brief else 4)
        place = exponent(width) - 1
        positive = scale.share or all(low > 0 for low, _ in intervals)
        return cls(scale, min(place, 0) if width < 1e8 else place, error, positive)

    def for_interval(self, summary: Summary) -> Digits:
        """Use the error of a sampled median and interval, which may be less than the rest's."""
        return self if summary.eti_error is None else replace(self, error=summary.eti_error)

    def of_row(self, summary: Summary) -> Digits:
        """Return the column's digits, or more where this row's interval is much narrower."""
        own = Digits.of(self.scale, [summary], brief=True)
        if self.place is None or own.place is None:
            # A mean and an sd do not end by themselves, though the values do.
            return (
                own
                if self.place is None or _is_round(summary.sd)
                else replace(own, place=self.place)
            )
        return replace(own, place=max(min(self.place, own.place), own.place - 1))

    @property
    def limited(self) -> bool:
        """Whether the numerical error reaches the last digit that the interval calls for."""
        return self.place is not None and self.error * self.scale.factor > 10.0**self.place

    def number(self, x: float) -> FormattedNumber:
        """Write one value of the quantity."""
        scale = self.scale
        scaled, error = x * scale.factor, self.error * scale.factor
        if not math.isfinite(x):
            return format_number(x)
        if self.place is None or (x % 1 == 0 and self.place < 0) or x in (0, 1):
            return self._with_sign(format_number(scaled, error, 10), x)
        # Near an end of its range, or near 0, a number gains digits to tell it from there.
        distance = min(x, 1 - x) * scale.factor if scale.share else abs(scaled)
        place, last = self.place, max(last_place(error), exponent(scaled) - 13)
        if distance > 0:
            wanted = exponent(distance) - (self.positive and distance == scaled)
            place = max(min(place, wanted), place - (4 if scale.share else 2))
        place = min(
            max(place, last), exponent(scale.factor) - 1 if scale.share else _COARSEST_PLACE
        )
        if scale.share and 0 < distance < 0.5 * 10.0**place:
            sign, edge = ("<", 10.0**place) if x < 0.5 else (">", scale.factor - 10.0**place)
            return FormattedNumber.of(
                f"{sign}{NO_BREAK_SPACE}{to_place(edge, place)}{scale.sign}", x
            )
        place = place if round(scaled, -place) else max(place, 0)
        return self._with_sign(to_place(scaled, place), x)

    def _with_sign(self, text: str, value: float) -> FormattedNumber:
        # What has been scaled for reading is no year.
        text = ungrouped(text) if self.scale.factor == 1 else text
        return FormattedNumber.of(text + self.scale.sign, value)

    def spread(self, value: float) -> FormattedNumber:
        """Write a standard deviation, which is no share even where its quantity is."""
        return replace(self, scale=replace(self.scale, share=False), positive=True).number(value)

    def interval(self, ends: Sequence[float]) -> FormattedNumber:
        """Write an interval, or one number if its ends read alike."""
        return FormattedNumber.of(_from_to(*map(self.number, ends)), *ends)

    def region(self, pieces: Sequence[Sequence[float]]) -> str:
        """Write a region piece by piece, with digits enough to show each gap between them."""
        if len(pieces) == 1:
            return self.interval(pieces[0])
        shown, rest = pieces[:_MAX_PIECES], len(pieces) - _MAX_PIECES
        gaps = [end for left, right in pairwise(shown) for end in self._apart(left[1], right[0])]
        ends = [self.number(shown[0][0]), *gaps, self.number(shown[-1][1])]
        more = f" and {counted(rest, 'more piece')}" if rest > 0 else ""
        return " or ".join(map(_from_to, ends[::2], ends[1::2], strict=True)) + more

    def _apart(self, low: float, high: float) -> tuple[str, str]:
        """Write two values with the digits that tell them apart, if their error allows any."""
        usual = self.number(low), self.number(high)
        if self.place is None or low == high or not _read_alike(*usual):
            return usual
        finer = replace(self, place=exponent((high - low) * self.scale.factor))
        return finer.number(low), finer.number(high)

    def bound(self) -> FormattedNumber:
        """Write the numerical error on the quantity's scale."""
        scaled = format_error(self.error * self.scale.factor)
        return FormattedNumber.of(scaled + self.scale.sign * bool(self.error), self.error)


def _from_to(low: str, high: str) -> str:
    return low if _read_alike(low, high) else f"{low} to {high}"


def _read_alike(one: str, other: str) -> bool:
    """Say whether two numbers differ only in trailing zeros, as `2002` and `2002.0` do."""
    return (
        len({re.sub(r"(\.[0-9]*[1-9])0+(?![0-9])|\.0+(?![0-9])", r"\1", x) for x in (one, other)})
        == 1
    )


def _is_round(x: float) -> bool:
    return x == float(f"{x:.4g}")
