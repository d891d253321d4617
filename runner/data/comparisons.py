"""Comparisons that floats can't make: of labels, of times, and of long whole numbers.

`where` and a model's likelihood both make them here, so they agree with each other and with `over`.
"""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from runner.core.errors import clip, listing, refusal
from runner.data import dates
from runner.data.notation import is_number, plain_numbers
from runner.data.ordering import ORDER_MEND, SortKey, sort_key
from runner.data.spelling import ALIKE, TRUTHS, Spelling, composed, likeness
from runner.data.table import Categorical, TypedColumn
from runner.language import Compare, Expr, Name, Number, Text, Unary

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ISO_START = re.compile(r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}|$)")
# From 16 digits on, a float may not tell a whole number from the next.
_LONG = re.compile(r"[-+]?[0-9]{16,}")


@dataclass(frozen=True)
class ColumnComparison:
    """A column compared with a `literal`, or with a second column."""

    operator: str
    columns: tuple[str, ...]
    literal: str | None
    kind: Literal["label", "time", "number"]

    def sort_key(self, batches: Iterable[Sequence[str]]) -> SortKey:
        """How to compare the cells, given the distinct texts of the columns, batch by batch."""
        if self.kind != "time":
            return _label if self.kind == "label" else _exact_number
        seen: dict[str, None] = {}
        example = self.literal or ""
        for texts in batches:
            seen.update(dict.fromkeys(texts))
            example = example or next((text for text in seen if sort_key(text, ())), "")
            if dates.any_moment(example) and dates.are_settled(list(seen)):
                break
        if not (key := sort_key(example, list(seen))):
            shown = listing(filter(None, [self.literal, *seen]), 4)
            raise refusal(
                f"`{self.operator}` needs the order of `{clip(self.columns[0])}`, which can't be "
                f"inferred from {shown}. Text is never compared alphabetically.",
                f"Name the values to keep, with `==` and `or`. Or: {ORDER_MEND}",
            )
        if self.literal is None or not dates.any_moment(example):
            return key
        # A day takes in all of its times, and a month all of its days.
        width = None if ":" in example else 10 if dates.has_day(example) else 7
        stated = dates.moment(example, dates.convention_of([example]))
        return lambda text: (when := stated if text == example else key(text)) and str(when)[:width]

    def evaluate(
        self, cells: Sequence[Categorical], key: SortKey, spelling: Spelling, named: Iterable[str]
    ) -> TypedColumn:
        """1 or 0 for each row. `named` are the labels that the spec compares the column with."""
        sides, meant = list(cells), set(named)
        if self.literal is not None:
            sides.append(Categorical([self.literal], np.zeros(1, np.intp)))
        keys = [list(map(key, side.levels)) for side in sides]
        distinct = {each for side in keys for each in side if each is not None}
        order = distinct if self.kind == "label" else sorted(distinct)
        ranks = {each: rank for rank, each in enumerate(order)}
        left, right = (
            np.array([ranks.get(each, -1) for each in own], np.intp)[side.codes]
            for own, side in zip(keys, sides, strict=True)
        )
        missing, unfit = np.zeros(len(left), bool), (left < 0) | (right < 0)
        for column in cells:
            if self.kind != "label":
                missing |= column.where(spelling.lacks_value)
                continue
            missing |= column.where(lambda text: spelling.lacks_label(text) and text not in meant)
            unfit |= column.where(lambda text: spelling.is_doubtful(text) and text not in meant)
        holds = _OPERATORS[self.operator](left, right).astype(float)
        return TypedColumn(holds, missing, unfit & ~missing)

    def finds_literal(self, cells: Categorical, spelling: Spelling) -> bool:
        """Whether the column holds the label. Refuses one that only looks like it."""
        wanted, found = _label(self.literal or ""), False
        alike = None if spelling.exact else likeness(wanted)
        for text in cells.levels:
            if _label(text) == wanted:
                found = True
            elif likeness(text) == alike:
                raise refusal(
                    f"The spec has `{clip(wanted)}` and the column `{clip(self.columns[0])}` "
                    f"holds `{clip(text)}`, which {ALIKE}.",
                    "Spell them alike, or add `exact_labels: true` if they truly differ.",
                )
        return found

    def misfit(self, text: str) -> str:
        """The cause, for a cell that has no place in the order."""
        other = self.columns[-1] if self.literal is None else self.literal
        return f"`{clip(text)}` and `{clip(other)}` have no order, so they can't be compared."


def comparison_in(
    node: Expr, sample: Callable[[str], Sequence[str] | None]
) -> ColumnComparison | None:
    """What `node` compares, unless floats serve.

    `sample` gives some distinct texts of the column with a name, or None if there is no such one.
    """
    if not isinstance(node, Compare):
        return None
    symbol, left, right = node.operator, node.left, node.right
    if not isinstance(left, Name):
        symbol, left, right = _MIRRORED[symbol], right, left
    if not isinstance(left, Name) or (texts := sample(left.key)) is None:
        return None
    is_equality = symbol in ("==", "!=")
    match right:
        case Text(value):
            value = value.strip()
            if is_equality and not (_ISO_START.match(value) and dates.any_moment(value)):
                return ColumnComparison(symbol, (left.key,), value, "label")
            if plain_numbers([value]) is not None:
                raise refusal(
                    f'`"{clip(value)}"` is in quotes, so it would be compared as text and not as '
                    "a number.",
                    f"Remove the quotes: `{value}`.",
                )
            return ColumnComparison(symbol, (left.key,), value, "time")
        case Number() | Unary("-", Number()) if _LONG.fullmatch(right.source):
            return ColumnComparison(symbol, (left.key,), right.source, "number")
        case Name(other) if (others := sample(other)) is not None:
            names = left.key, other
            if holds_text(texts) and holds_text(others):
                return ColumnComparison(symbol, names, None, "label" if is_equality else "time")
            if any(map(_LONG.fullmatch, [*texts, *others])):
                return ColumnComparison(symbol, names, None, "number")
    return None


def holds_text(texts: Sequence[str]) -> bool:
    """Whether a column is of text rather than of numbers, by most of its distinct texts."""
    return 2 * sum(is_number(text) or text.lower() in TRUTHS for text in texts) < len(texts)


def _label(text: str) -> str:
    """Programs save `true` in their own letter case."""
    return text.lower() if text.lower() in ("true", "false") else composed(text)


def _exact_number(text: str) -> Decimal | None:
    return Decimal(text) if plain_numbers([text]) is not None else None
