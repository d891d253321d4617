"""Single numbers as text: counts, probabilities, ratios, errors and the ticks of an axis."""

import math
import re
from collections.abc import Sequence

from runner.report.markup import plural

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
NO_BREAK_SPACE = "\u00a0"
_LOG_10 = math.log(10)
_ONE_TIMES = f"1{NO_BREAK_SPACE}×{NO_BREAK_SPACE}"
# This decimal place lies beyond every double, so it sets no limit on the digits.
_FINEST_PLACE = -400
# Outside these sizes there are too many zeros to count, so a power of ten is written. A number
# whose digits all matter is written out further, as far as a double holds them.
_MIN_WRITTEN_OUT, _MAX_WRITTEN_OUT, _MAX_WRITTEN_IN_FULL = 1e-5, 1e9, 1e15
# Odds are read by their order of magnitude from a million on.
_MAX_RATIO_WRITTEN_OUT = 1e6
# A percentage has at most two decimals, so a smaller probability is bounded or written in full.
_MIN_PERCENTAGE = 1e-4
# Past this natural log, a ratio overflows a double.
MAX_LOG = 700


class FormattedNumber(str):
    """A number or an interval as the reader sees it, with its full values for a CSV."""

    values: tuple[float, ...]

    @classmethod
    def of(cls, text: str, *values: float) -> FormattedNumber:
        """Attach to a text the values that it stands for."""
        shown = cls(text)
        shown.values = values
        return shown


def exponent(value: float) -> int:
    """Return the power of ten of a value's first digit."""
    return math.floor(math.log10(abs(value)) + 1e-12)


def last_place(error: float) -> int:
    """Return the power of ten of the last digit that means anything beside this error."""
    return exponent(2 * error) if 0 < error < 1e300 else _FINEST_PLACE


def to_place(value: float, place: int) -> str:
    """Write a value rounded to a multiple of 10**place."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "−∞"
    rounded = round(value, -place) + 0.0 if abs(value) < 1e307 else value
    largest = _MAX_WRITTEN_OUT if place > 0 else _MAX_WRITTEN_IN_FULL
    if rounded and not _MIN_WRITTEN_OUT <= abs(rounded) < largest:
        digits = min(max(exponent(rounded) - place, 0), 14)
        mantissa, power = f"{rounded:.{digits}e}".split("e")
        return _times_ten(mantissa, int(power))
    decimals = 0 if not rounded and place < -6 else max(-place, 0)
    return f"{rounded:,.{decimals}f}".replace("-", "−")


def ungrouped(text: str) -> str:
    """Take the comma out of a number of four digits that may be a year."""
    return text.replace(",", "") if re.fullmatch(r"[12],\d{3}(\.\d+)?", text) else text


def _times_ten(mantissa: str, power: int) -> str:
    raised = str(power).translate(_SUPERSCRIPT)
    return f"{mantissa.replace('-', '−')}{NO_BREAK_SPACE}×{NO_BREAK_SPACE}10{raised}"


def format_number(x: float, error: float = 0.0, digits: int = 4) -> FormattedNumber:
    """Write `digits` significant figures, or every whole digit, but none far below the error."""
    if not x or not math.isfinite(x):
        return FormattedNumber.of(to_place(x, 0), x)
    place = exponent(x) - digits + 1
    place = max(min(place, 0) if abs(x) < _MAX_WRITTEN_OUT else place, last_place(error))
    # Zeros at the end say nothing where the number stops before them.
    while place < (0 if abs(x) < _MAX_WRITTEN_OUT else exponent(x)) and _stops_at(x, place + 1):
        place += 1
    return FormattedNumber.of(to_place(x, place), x)


def _stops_at(x: float, place: int) -> bool:
    return abs(x) < 1e307 and math.isclose(round(x, -place), x, rel_tol=1e-12)


def format_count(x: float) -> FormattedNumber:
    """Write a total of the data, with every digit if it is whole."""
    whole = abs(x) < 1e16 and x % 1 == 0
    return (
        FormattedNumber.of(f"{x:,.0f}".replace("-", "−"), x)
        if whole
        else format_number(x, digits=6)
    )


def format_measured(value: float, spread: float) -> FormattedNumber:
    """Write a sample's mean or a study's estimate to the third digit of its spread."""
    x, size = abs(value), spread
    known = 0 < x < math.inf and 0 < size < math.inf
    return format_number(value, digits=max(exponent(x) - exponent(size) + 3, 2) if known else 10)


def counted(value: float, noun: str, several: str = "") -> str:
    """Write a count with its noun. `several` is the noun's plural, where that is irregular."""
    return f"{format_count(value)} {noun if value == 1 else several or plural(noun)}"


def format_level(level: float) -> str:
    """Write the probability that an interval holds as a percentage."""
    return f"{100 * level:.10g}%"


def format_error(x: float) -> FormattedNumber:
    """Write an error as ±, rounded up to one digit, or to two if the first is 1."""
    if not 0 < x < math.inf:
        return format_number(x)
    unit = 10.0 ** exponent(x / 2)
    return FormattedNumber.of(f"±{format_number(math.ceil(x / unit - 1e-9) * unit)}", x)


def format_probability(p: float, error: float = 0.0, tiny: bool = True) -> FormattedNumber:
    """Write a probability as a percentage that is never rounded to 0 or 100%.

    With `tiny`, one under 0.01% is written as a number if its error allows, and not as a bound.
    """
    if math.isnan(p):
        return format_number(p)
    tail, last = min(p, 1 - p), min(last_place(error), -1)
    if tiny and 10 * error < p < _MIN_PERCENTAGE:
        return format_number(p, error, digits=2)
    finest = max(last, -4)
    if tail < 10.0**finest:
        bound = 10.0 ** max(
            finest, math.ceil(math.log10(max(tail + error, _MIN_PERCENTAGE)) - 1e-9)
        )
        bound = bound if bound < 1 else math.ceil(10 * (tail + error)) / 10
        sign, edge = ("<", bound) if p < 0.5 else (">", 1 - bound)
        return FormattedNumber.of(f"{sign}{NO_BREAK_SPACE}{100 * edge:.6g}%", p)
    place = max(min(-3, exponent(tail) - 1), finest)
    if not error and _stops_at(p, -2):
        place = -2
    return FormattedNumber.of(to_place(100 * p, place + 2) + "%", p)


def format_log(x: float, error: float = 0.0, digits: int = 3) -> FormattedNumber:
    """Write a ratio from its natural log `x`, so that it may lie beyond a double's range."""
    if abs(x) < MAX_LOG or not math.isfinite(x):
        ratio = math.exp(x)
        return format_ratio(
            ratio, ratio * math.expm1(min(error, 1)) if ratio < 1e305 else 0, digits
        )
    power = math.floor(x / _LOG_10)
    decimals = min(max(-last_place(10 * error + abs(x) * 1e-15), 0), digits - 1)
    mantissa, carry = f"{10 ** (x / _LOG_10 - power):.{decimals}e}".split("e")
    text = _times_ten(mantissa, power + int(carry))
    return FormattedNumber.of(text, math.inf if x > 0 else 0)


def format_ratio(x: float, error: float = 0.0, digits: int = 3) -> FormattedNumber:
    """Write odds or a Bayes factor, with a power of ten if it is huge."""
    if not _MAX_RATIO_WRITTEN_OUT <= x < math.inf:
        return format_number(x, error, digits)
    decimals = min(max(exponent(x) - last_place(error), 0), digits - 1)
    mantissa, power = f"{x:.{decimals}e}".split("e")
    return FormattedNumber.of(_times_ten(mantissa, int(power)), x)


def short_decimals(text: str) -> str:
    """Shorten the long decimals in a distribution's closed form."""

    def shorter(found: re.Match[str]) -> str:
        x = float(found[0])
        if len(found[0].partition(".")[2]) <= 6:
            return found[0]
        return f"{x:.{max(5, exponent(x) + 4) if 0 < x < 1e12 else 5}g}"

    return re.sub(r"(?<![\w.])\d+\.\d+(e[-+]?\d+)?", shorter, text)


def format_ticks(values: Sequence[float]) -> list[str]:
    """Write the round numbers along an axis, all to the place that tells them apart."""
    if len(values) < 2:
        return [
            format_ratio(x, digits=12 if x < _MAX_RATIO_WRITTEN_OUT else 1).removeprefix(_ONE_TIMES)
            for x in values
        ]
    place = exponent((values[1] - values[0]) * 1.001)
    labels = [to_place(x, place) if round(x, -place) else "0" for x in values]
    return list(map(ungrouped, labels)) if 1000 <= values[0] <= values[-1] < 3000 else labels
