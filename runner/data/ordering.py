"""The order of a file's groups, and of times: for `over`, and for `<` and `>` in conditions."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, listing, located
from runner.data import dates
from runner.data.notation import numbers_in, plain_number, plain_numbers, stated_mark
from runner.data.spelling import folded
from runner.spec.nodes import Node

# Gives a text something that sorts as the text should, or None if it has no place in the order.
type SortKey = Callable[[str], Any]

ORDER_MEND = (
    "Use numbers, labels such as `week 1` and `week 2`, or dates. Months, weeks and quarters that "
    f"run over New Year need their year. {dates.ISO_MEND}"
)
_DIGITS = re.compile(r"[0-9]+")
# Patterns of several numbers whose first counts most: 2026-W03, 2026 Q1, 09:30, v1.2.3.
_LARGEST_FIRST = re.compile(r"0[-/ ]?[a-z]+ ?0|0(:0){1,2}|v ?0(\.0)+")
# Patterns of one number that starts again each year, and the greatest that it then reaches.
_YEARLY = {r"q(uarter)? ?0": (4,), r"(week|wk|w|kw)[- ]?0": (52, 53), r"(month|m) ?0": (12,)}
_MONTH_AND_NUMBER = re.compile(
    r"([a-z]+)\.?[-/ ]?(['\u2019]?[0-9]{1,2})|([0-9]{1,2})\.?[-/ ]?([a-z]+)\.?", re.I
)
# A year in which every day of every month exists.
_LEAP_YEAR = 2000


def natural_order(labels: Sequence[str]) -> list[int]:
    """The indices that sort labels as people do: 2 before 10, and `arm 2` before `arm 10`."""
    numbers = plain_numbers(labels)
    if numbers is not None and len(np.unique(numbers)) == len(labels):
        return list(np.argsort(numbers).tolist())
    keys: Sequence[Any] = (
        [_DIGITS.sub(lambda run: run[0].zfill(20), label.casefold()) for label in labels]
        if numbers is None
        else numbers.tolist()
    )
    return sorted(sorted(range(len(labels)), key=labels.__getitem__), key=keys.__getitem__)


def sort_key(example: str, column: Sequence[str]) -> SortKey | None:
    """The order of the times that are written like `example`, or None if it can't be told.

    `column` has a column's distinct texts as they first come. They show whether the day or the
    month is first in a date, and whether names without a year run over New Year.
    """
    if dates.any_moment(example):
        return partial(dates.moment, convention=dates.convention_of(column))
    for names in (dates.MONTHS, dates.WEEKDAYS):
        if dates.place_in(names, example):
            key = partial(dates.place_in, names)
            return None if _start_is_in_doubt(_keys(key, column), len(names)) else key
    if _month_and_number(example):
        return _years_or_days([text for text in column if _month_and_number(text)])
    return _numbered(example, column)


def steps_in_order(texts: Sequence[str], table: Node) -> tuple[list[str | float], Array]:
    """The distinct values of `over` in order, and the place of each text among them.

    Values that are written in the spec keep that order if they have none of their own.
    """
    keys: Sequence[Any]
    shown: Sequence[str | float] = texts
    if (numbers := _as_numbers(texts, stated_mark(table))) is not None:
        keys = shown = [plain_number(number) for number in numbers.tolist()]
    else:
        with located(table["over"].position):
            key = sort_key(texts[0], texts)
        keys = _keys(key, texts) if key else []
        if len(keys) == len(texts):
            if dates.any_moment(texts[0]) and all(map(dates.has_day, texts)):
                shown = list(map(dates.iso, keys))
        elif "file" not in table or len(texts) == 1:
            keys = range(len(texts))
        else:
            odd_first = sorted(texts, key=lambda text: bool(key and key(text)))
            raise table["over"].refusal(
                f"`{clip(table['file'].written())}`, column `{clip(table['over'].text)}`: the "
                f"order of these values of `over` can't be inferred: {listing(odd_first, 4)}.",
                ORDER_MEND,
            )
    names = dict(sorted(zip(keys, shown, strict=True)))
    places = {each: place for place, each in enumerate(names)}
    return list(names.values()), np.array([places[each] for each in keys], np.intp)


def _keys(key: SortKey, texts: Sequence[str]) -> list[Any]:
    return [each for each in map(key, texts) if each is not None]


def _as_numbers(texts: Sequence[str], stated: str | None) -> Array | None:
    if stated is None and (plain := plain_numbers(texts)) is not None:
        return plain
    readings = [numbers_in(texts, mark) for mark in stated or ".,"]
    fitting = [numbers for numbers in readings if np.isfinite(numbers).all()]
    return fitting[0] if fitting and np.array_equal(fitting[0], fitting[-1]) else None


def _numbered(example: str, column: Sequence[str]) -> SortKey | None:
    """Labels of one pattern that differ in their numbers: `week 9`, `Q1 2026`, `09:30`."""
    pattern, runs = _DIGITS.sub("0", folded(example)), _DIGITS.findall(example)
    year_last = len(runs) == 2 and len(runs[1]) == 4 and bool(re.search("[a-z]", pattern))
    if " -0" in pattern or not (year_last or len(runs) == 1 or _LARGEST_FIRST.fullmatch(pattern)):
        return None

    def key(text: str) -> tuple[int, ...] | None:
        digits = _DIGITS.findall(text)
        if _DIGITS.sub("0", folded(text)) != pattern or max(map(len, digits), default=21) > 20:
            return None
        # `Q1 2026` and `Q1 26` do not mix.
        if len(runs) == 2 and year_last != (len(digits[-1]) == 4):
            return None
        return tuple(map(int, digits[::-1] if year_last else digits))

    for yearly, ends in _YEARLY.items():
        places = [each[0] for each in _keys(key, column)] if re.fullmatch(yearly, pattern) else []
        if places and max(places) in ends and _comes_round(places):
            return None
    return key


def _comes_round(places: Sequence[int]) -> bool:
    """Whether places, in the order of their rows, pass the end of a cycle and begin again."""
    met = list(dict.fromkeys(places))
    falls = sum(after < before for before, after in pairwise([*met, met[0]]))
    return met not in (sorted(met), sorted(met, reverse=True)) and falls in (1, len(met) - 1)


def _start_is_in_doubt(places: Sequence[int], cycle: int) -> bool:
    """Whether places from 1 to `cycle`, in the order of their rows, may not start at the least."""
    met = list(dict.fromkeys(places))
    ordered = sorted(met)
    if met == ordered:
        return False
    widest_gap = max(after - before for before, after in pairwise(ordered))
    gap_at_the_end = ordered[0] + cycle - ordered[-1]
    if _comes_round(met) or widest_gap > gap_at_the_end:
        return True
    return widest_gap == gap_at_the_end and met[0] != ordered[0] and met != ordered[::-1]


def _month_and_number(text: str) -> tuple[int, str] | None:
    """The month of `Jan-25` or `25 Jan`, and the digits, which are a year or a day."""
    match = _MONTH_AND_NUMBER.fullmatch(text)
    month = match and dates.place_in(dates.MONTHS, match[1] or match[4])
    return (month, match[2] or match[3]) if match and month else None


def _as_month_of_a_year(text: str) -> int | None:
    month, digits = _month_and_number(text) or (0, "")
    # As in a full date, 69 is 1969 and 68 is 2068.
    return 12 * ((int(digits[-2:]) - 69) % 100) + month if len(digits) > 1 else None


def _as_day_of_a_month(text: str) -> int | None:
    month, digits = _month_and_number(text) or (0, "")
    try:
        return date(_LEAP_YEAR, month, int(digits)).timetuple().tm_yday
    except ValueError:
        return None


def _years_or_days(texts: Sequence[str]) -> SortKey | None:
    """Whichever reading fits all of `texts`; if both do, one with no gaps, or one they agree on."""
    keyed = {key: _keys(key, texts) for key in (_as_month_of_a_year, _as_day_of_a_month)}
    fitting = {key: places for key, places in keyed.items() if len(places) == len(texts) > 0}
    for key, places in fitting.items():
        if 2 < len(set(places)) == max(places) - min(places) + 1 < 365:
            return key
    if _as_day_of_a_month in fitting and _start_is_in_doubt(fitting[_as_day_of_a_month], 366):
        # Days that run over New Year are in the order of their rows, and so are these as years.
        months = fitting.get(_as_month_of_a_year)
        return _as_month_of_a_year if months and months == sorted(months) else None
    rankings = {tuple(np.argsort(places, kind="stable")) for places in fitting.values()}
    return next(iter(fitting)) if len(rankings) == 1 else None
