"""Dates as people write them, read only where they can be read one way."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from runner.core.errors import clip, refusal

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Where the year, the month and the day stand.
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = (2, 1, 0), (2, 0, 1), (0, 1, 2)
CONVENTIONS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
type Convention = tuple[int, int, int]
ISO_MEND = "Write dates with the year first, as in `2026-04-03`."

_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9].*)?")
_TIME = re.compile(r"[ ,T]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))? ?([ap]m)?$", re.I)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b")
# The dates whose reading depends on the convention.
_ALL_FIGURES = re.compile(r"(?<![-/.:0-9])[0-9]{1,2}[-/., ]+[0-9]{1,2}[-/., ]+[0-9]")
_DOTTED = re.compile(r"[0-9]+\. ?[0-9]+\. ?[0-9]{4}")


def place_in(names: Sequence[str], word: str) -> int | None:
    """The number, from 1, of the month or weekday that `word` spells or abbreviates."""
    word = word.lower().rstrip(".")
    places = (at for at, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word))
    return next(places, None)


def moment(text: str, convention: Convention) -> datetime | None:
    """The date and time in `text`; in UTC, if it has a zone."""
    if len(text) > 60:
        return None
    try:
        if _ISO.fullmatch(text) and not text.lower().endswith("m"):
            found = datetime.fromisoformat(re.sub(r" (?=[0-9]:)", " 0", text).replace(" UTC", "Z"))
            return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found
        since_midnight = timedelta()
        if time := _TIME.search(text):
            hour = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
            since_midnight = timedelta(
                hours=hour, minutes=int(time[2]), seconds=float(time[3] or 0)
            )
            text = text[: time.start()].rstrip(" ,")
        return datetime(*_year_month_day(text.lower(), convention)) + since_midnight
    except ValueError, OverflowError:
        return None


def any_moment(text: str) -> datetime | None:
    """The date in `text` under the first convention that reads it."""
    return next(filter(None, (moment(text, convention) for convention in CONVENTIONS)), None)


def _year_month_day(text: str, convention: Convention) -> tuple[int, int, int]:
    parts = re.split(r"[-/., ]+", _ORDINAL.sub("", _WEEKDAY.sub("", text)))
    if named := [part for part in parts if not part.isdecimal()]:
        number = place_in(MONTHS, named[0])
        parts.remove(named[0])
        if len(parts) == 1 and len(parts[0]) == 4:
            parts.insert(0, "1")
        day, year = parts[::-1] if parts and len(parts[0]) == 4 else parts
        month = str(number)
    elif len(parts) == 2 and sorted(map(len, parts)) in ([1, 4], [2, 4]) and "." not in text:
        (month, year), day = sorted(parts, key=len), "1"
    elif len(parts) == 3:
        if len(parts[0]) == 4:
            convention = YEAR_FIRST
        elif _DOTTED.fullmatch(text):
            convention = DAY_FIRST
        year, month, day = (parts[at] for at in convention)
    else:
        raise ValueError(text)
    if len(year) == 2:
        return int(year) + (2000 if int(year) < 69 else 1900), int(month), int(day)
    if len(year) != 4 or len(day) > 2:
        raise ValueError(text)
    return int(year), int(month), int(day)


def has_day(text: str) -> bool:
    """Whether a date names its day, and not only its month."""
    return len(re.findall("[0-9]+", text)) + bool(re.search("[A-Za-z]", text)) > 2


def conventions_for(texts: Sequence[str]) -> list[Convention]:
    """The conventions under which all the dates among `texts` can be read."""
    dated = [text for text in texts if _ALL_FIGURES.search(text) and any_moment(text)]
    if not dated:
        return [YEAR_FIRST]
    return [each for each in CONVENTIONS if all(moment(text, each) for text in dated)]


def are_settled(texts: Sequence[str]) -> bool:
    """Whether the dates among `texts` leave no choice of convention for further dates to make."""
    return any(map(any_moment, texts)) and len(conventions_for(texts)) < 2


def convention_of(texts: Sequence[str]) -> Convention:
    """The one way to read the dates among `texts`. Refuses where there are several, or none."""
    fitting = conventions_for(texts)
    for text in texts if len(fitting) > 1 else ():
        if len(ways := sorted({when for each in fitting if (when := moment(text, each))})) > 1:
            raise refusal(
                f"`{clip(text)}` could be {iso(ways[0])} or {iso(ways[1])}, so the order of these "
                "dates can't be inferred.",
                ISO_MEND,
            )
    if not fitting:
        raise refusal(
            "Some dates have the day first and some the month, so their order can't be inferred.",
            ISO_MEND,
        )
    return fitting[0]


def iso(when: datetime) -> str:
    """A date as ISO 8601 writes it, with the time unless that is midnight."""
    return when.isoformat(" ").removesuffix(" 00:00:00")
