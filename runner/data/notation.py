"""Numbers as files hold them. The decimal mark is decided once for a column, never by cell."""

import math
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.spec.nodes import Node

OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u2019\u00a0\u202f\u2009"
_PLAIN = b"-+0123456789.eE"


def plain_numbers(texts: Sequence[str]) -> Array | None:
    """The texts as numbers, if all are written as a program would write them."""
    if "".join(texts).encode(errors="replace").translate(None, _PLAIN):
        return None
    try:
        numbers = np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return any(_pattern(mark).fullmatch(text) for mark in ".,")


def plain_number(value: Numbers) -> float:
    """A whole number as an int, so that it is shown without `.0`."""
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def stated_mark(data: Node) -> str | None:
    """The decimal mark that `decimal` or `thousands` settles."""
    decimal, thousands = data.text_of("decimal"), data.text_of("thousands")
    if len(thousands) > 1 or thousands.isalnum() or thousands in ("-", "+", "%"):
        raise data["thousands"].refusal(
            "`thousands` must be one mark.", 'Write `thousands: ","`, `"."` or `" "`.'
        )
    if decimal and decimal == thousands:
        raise data["thousands"].refusal(
            "`decimal` and `thousands` name the same mark.", "Change one of the two."
        )
    return decimal or OTHER_MARK.get(thousands)


@cache
def _pattern(mark: str, thousands: str = "") -> re.Pattern[str]:
    spacer = f"[{re.escape(OTHER_MARK[mark] + _SPACERS + thousands)}]"
    # Groups of three, or of two and then three as in India.
    grouped = rf"[1-9][0-9]{{0,2}}(?P<spacer>{spacer})(?:(?:[0-9]{{3}}(?P=spacer))*"
    grouped += r"|(?:[0-9]{2}(?P=spacer))+)[0-9]{3}"
    return re.compile(
        rf"(?P<sign>[-+\u2212]?)(?=\{mark}?[0-9])(?P<whole>[0-9]*|{grouped})"
        rf"(?:\{mark}(?P<fraction>[0-9]*))?"
        # A number with an exponent has no thousands mark.
        r"(?(spacer)|(?:[eE](?P<power>[-+]?[0-9]{1,4}))?)(?P<percent>\s?%)?"
    )


def number_in(text: str, mark: str, thousands: str = "") -> float:
    """The number that `text` is with this decimal mark, or NaN."""
    match = _pattern(mark, thousands).fullmatch(text)
    if not match:
        return math.nan
    sign, whole, spacer, fraction, power, percent = match.groups("")
    digits = f"{whole.replace(spacer, '')}.{fraction}e{int(power or 0) - 2 * bool(percent)}"
    return -float(digits) if sign in ("-", "\u2212") else float(digits)


def numbers_in(texts: Sequence[str], mark: str, thousands: str = "") -> Array:
    """The number that each text is with this decimal mark, or NaN."""
    if mark == "." and (plain := plain_numbers(texts)) is not None:
        return plain
    simple = re.compile(rf"-?[0-9]+(?:\{mark}[0-9]+)?").fullmatch
    numbers = [
        float(text.replace(",", ".")) if simple(text) else number_in(text, mark, thousands)
        for text in texts
    ]
    return np.array(numbers, dtype=float)


class MarkEvidence:
    """What one column's cells say of its decimal mark."""

    def __init__(self) -> None:
        self.mark: str | None = None
        # The first cell that reads two ways, such as `1.500`, by the mark that it holds.
        self.doubtful: dict[str, str] = {}
        self.padded = self.fractional = self.whole = self.hundreds = False

    def weigh(self, texts: Sequence[str]) -> None:
        """Take more cells into account. The first that reads only one way settles `mark`."""
        if self.mark:
            return
        joined = "\n".join(texts)
        if "." in joined or "," in joined:
            for text in texts:
                fitting = [mark for mark in ".," if _pattern(mark).fullmatch(text)]
                if len(fitting) == 1:
                    self.mark = fitting[0]
                    return
                if fitting and (held := "." if "." in text else "," if "," in text else None):
                    self.doubtful.setdefault(held, text)
                    self.padded |= text.endswith("0")
                    self.fractional |= not text.endswith("000")
        self.whole = self.whole or bool(re.search(r"(?m)^-?[0-9]+$", joined))
        self.hundreds = self.hundreds or bool(re.search(r"(?m)^-?[0-9]{3}$", joined))

    def by_custom(self, separator: str, *, counts: bool) -> str | None:
        """The mark that files of this kind have, unless the column looks like thousands."""
        if len(self.doubtful) != 1:
            return None
        (held,) = self.doubtful
        if separator == ",":
            return "." if held == "." or counts or self.hundreds else None
        # Counts may be saved as 12,000 for 12, but not beside a 7 or a 1,204.
        if counts and held == "," and separator != ";" and (self.whole or self.fractional):
            return "."
        # A column of decimals does not hold 950 beside 1.204, nor 2 beside 1.500.
        if counts or self.hundreds or (self.whole and self.padded):
            return None
        return held if (held == ",") == (separator == ";") else None
