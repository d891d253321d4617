"""Outcomes as 1 and 0. An outcome has two values, unless the spec says what the rest are."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
lazy from difflib import SequenceMatcher

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, clip, listing
from runner.core.yaml_text import yaml_label, yaml_list
from runner.data.spelling import ALIKE, TRUTHS, Spelling, composed, folded, texts_of
from runner.data.table import Categorical, TypedColumn
from runner.spec.nodes import Node

# More failures than this make a list that nobody reads.
MAX_LISTED = 20
# A column with more values than this is no outcome, and would fill memory.
MAX_REMEMBERED = 100_000
# Each value that a refusal places costs a pass over the file.
_MAX_PLACED = 6
_WHOLE = re.compile(r"(-?[0-9]{1,15})(?:[.,]0{1,2})?")

# Says where a text stands, as in "`d.csv`, row 4".
type Locator = Callable[[str], str]


@dataclass
class _Value:
    """One value of an outcome: as it was first written, its number of rows, and their place."""

    text: str
    rows: float
    locate: Locator


def outcome_mend(data: Node) -> str:
    """Ask for `success`. In survival data that is the event, however unwelcome."""
    meaning = "means that the event occurred" if "event" in data else "counts as a success"
    return f"Name the value that {meaning}: add `success: VALUE` to `data`."


class Outcomes:
    """Reads one column of outcomes, and remembers the values that are not the `success`."""

    def __init__(self, data: Node) -> None:
        self.node, self.spelling = data.get("success"), Spelling(data)
        self.successes = texts_of(self.node)
        self.mend = outcome_mend(data)
        failure = data.get("failure")
        self.takes_any = failure is not None and failure.text == "other"
        self.listed = [] if self.takes_any else texts_of(failure)
        self._successes = set(map(_canonical, self.successes))
        self._failures = set(map(_canonical, self.listed))
        if failure and not self.node:
            raise data.key("failure").refusal("`failure` needs `success` beside it.", self.mend)
        if failure and (both := self._successes & self._failures):
            cause = f"`{clip(min(both))}` is both a success and a failure."
            raise failure.refusal(cause, "Take it out of one of the two.")
        self.occurs = False
        self.others: dict[str, _Value] = {}

    def read(self, cells: Categorical) -> TypedColumn:
        """1 for each success and 0 for each failure."""
        values = cells.spread(np.array(list(map(self._value, cells.levels)), float))
        named = self._successes | self._failures
        missing = cells.where(lambda text: self.spelling.lacks_value(text) and text not in named)
        return TypedColumn(values, missing, np.isnan(values) & ~missing)

    def _value(self, text: str) -> float:
        if self.node:
            return _canonical(text) in self._successes
        return math.nan if (meaning := _meaning(text)) is None else meaning

    def record(self, cells: Categorical, weights: Array, locate: Locator) -> None:
        """Remember the values in rows that are in use."""
        if not self.node:
            return
        counts = np.bincount(cells.codes, weights, len(cells.levels)).tolist()
        for text, rows in zip(cells.levels, counts, strict=True):
            if (value := _canonical(text)) in self._successes:
                self.occurs = True
            else:
                self.others.setdefault(value, _Value(text, 0, locate)).rows += rows
        if len(self.others) > MAX_REMEMBERED:
            raise self.node.refusal(
                f"The outcomes take over {MAX_REMEMBERED:,} different values.",
                "Check that `outcome` names the right column.",
            )

    def account(self) -> tuple[dict[str, Any], list[str]]:
        """What the results say of the outcome, and the notes. Refuses values that are in doubt."""
        if not self.node:
            return {}, []
        wanted = ", ".join(self.successes)
        unlisted = [each for value, each in self.others.items() if value not in self._failures]
        for each in unlisted:
            if not self.occurs and any(_is_near(one, each.text) for one in self.successes):
                raise self.node.refusal(
                    f"The outcome `{clip(wanted)}` never occurs, but `{clip(each.text)}` does.",
                    f"Did you mean `success: {yaml_label(each.text)}`? If there truly are "
                    f"no successes, write `failure: {self._all_failures()}`.",
                )
            if not self.spelling.exact and any(_is_same(one, each.text) for one in self.successes):
                raise self.node.refusal(
                    f"{each.locate(each.text)}: the outcome `{clip(each.text)}` would count as a "
                    f"failure, yet looks like `{clip(wanted)}`. They {ALIKE}, or mean the same.",
                    f"To count both, write `success: {yaml_list([*self.successes, each.text])}`. "
                    "If they truly differ, add `exact_labels: true`.",
                )
        if not self.takes_any and len(unlisted) > (0 if self.listed else 1):
            raise self._too_many(self.node, unlisted)
        failures = sorted(each.text for each in self.others.values())
        note = (
            f"The success value `{clip(wanted)}` never occurs, so every row counts as a failure. "
            f"The outcomes are {listing(failures, 8)}."
        )
        listed = [clip(each) for each in failures[:MAX_LISTED]]
        return {"success": wanted, "counted_as_failure": listed}, [] if self.occurs else [note]

    def _all_failures(self) -> str:
        texts = [each.text for value, each in self.others.items() if value not in self._failures]
        return yaml_list([*self.listed, *texts]) if len(texts) <= MAX_LISTED else "other"

    def _too_many(self, node: Node, unlisted: Sequence[_Value]) -> SpecError:
        values = sorted(unlisted, key=lambda each: -each.rows)
        shown = "; ".join(
            f"`{clip(each.text)}` in {each.rows:,.0f} row{'s' * (each.rows > 1)} "
            f"({each.locate(each.text)})"
            for each in values[:_MAX_PLACED]
        )
        more = f"; and {len(values) - _MAX_PLACED:,} more" * (len(values) > _MAX_PLACED)
        known = listing([*self.successes, *self.listed])
        rare = [each.text for each in values[0 if self.listed else 1 : MAX_LISTED]]
        return node.refusal(
            f"An outcome has two values, but besides {known} this one holds {shown}{more}.",
            f"If all of these are failures, write `failure: {self._all_failures()}`. If the rarer "
            f"ones are not answers, write {self.spelling.declaration(rare)}. You can also assign "
            "each value separately to `success`, `failure` or `missing_values`, which all take "
            "lists.",
        )


def _meaning(text: str) -> float | None:
    """1 or 0, for the spellings that need no `success`."""
    return {**TRUTHS, "1": 1.0, "0": 0.0}.get(_canonical(text))


def _canonical(text: str) -> str:
    """`TRUE` is `true`, and `1.0` is `1`, as spreadsheets and data frames save them."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in TRUTHS else composed(text)


def _is_same(one: str, other: str) -> bool:
    meaning = _meaning(one)
    return folded(one) == folded(other) or (meaning is not None and meaning == _meaning(other))


def _is_near(wanted: str, other: str) -> bool:
    """Whether one may be a misspelling of the other."""
    short, long = sorted((folded(wanted)[:200], folded(other)[:200]), key=len)
    if _is_same(wanted, other):
        return True
    # What stands before a word mostly negates it: `not cured`, `inactive`.
    if short.isdigit() or long.endswith(short):
        return False
    if len(short) == len(long) > 2 and (
        sorted(short) == sorted(long) or sum(map(str.__ne__, short, long, strict=True)) == 1
    ):
        return True
    return long.startswith(short) or SequenceMatcher(None, short, long).ratio() >= 0.75
