"""Expressions in a file's columns, for `where` and for computed columns."""

from collections.abc import Sequence

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, refusal, suggest
from runner.data.cells import CellFault, CellReader, Gaps
from runner.data.comparisons import ColumnComparison, comparison_in, holds_text
from runner.data.formats.base import RawBatch
from runner.data.layouts import Cell
from runner.data.notation import is_number
from runner.data.spelling import TRUTHS
from runner.data.table import TypedColumn
from runner.language import (
    Binary,
    Call,
    Compare,
    Expr,
    Name,
    Number,
    Text,
    Unary,
    check_calls,
    children,
    evaluate,
    label_of,
    names_in,
    rewrite,
)

PERIODS = ("day", "week", "month")


def with_columns_named(tree: Expr) -> Expr:
    """The tree with a name in place of each `column("Body mass")` and each `day(time)`."""

    def as_name(node: Expr) -> Expr | None:
        if isinstance(node, Call) and node.function in PERIODS:
            return Name(node.source, source=node.source)
        if not (isinstance(node, Call) and node.function == "column"):
            return None
        if len(node.arguments) != 1 or node.keywords:
            raise refusal(
                f"`{clip(node.source)}` has the wrong arguments.",
                'Name one column, as in `column("Body mass")`.',
            )
        return Name(label_of(node.arguments[0]), source=node.source)

    tree = rewrite(tree, as_name)
    check_calls(tree, ["column", *PERIODS])
    return tree


def columns_in(tree: Expr) -> list[str]:
    """The names of the columns that an expression uses."""
    if isinstance(tree, Call) and tree.function == "column":
        return list(map(label_of, tree.arguments))
    if isinstance(tree, Name):
        return [] if tree.key.lower() in TRUTHS else [tree.key]
    return [name for child in children(tree) for name in columns_in(child)]


class RowExpression:
    """An expression on one file's rows, in three-valued logic: a missing cell is unknown.

    In a filter, a comparison with an undefined number such as 0/0 is false. Elsewhere it is
    a fault.
    """

    def __init__(self, tree: Expr, reader: CellReader, *, is_filter: bool = False) -> None:
        self.reader, self.is_filter = reader, is_filter
        self.subject = "`where`" if is_filter else f"`{clip(tree.source)}`"
        # Each name in `tree` stands for a column of numbers or for a comparison, with its columns.
        self.numbers: dict[str, int] = {}
        self.comparisons: dict[str, tuple[ColumnComparison, list[int]]] = {}
        # The comparisons with a label that some row holds.
        self.met: set[str] = set()
        self.tree = rewrite(with_columns_named(tree), self._typed)
        compared = [at for _, places in self.comparisons.values() for at in places]
        self.inputs = [*self.numbers.values(), *compared]
        reader.textual.update(compared)
        for at in self.numbers.values():
            reader.use_as_numbers(at, counts=False)
        self.keys = {
            name: comparison.sort_key(reader.levels(places))
            for name, (comparison, places) in self.comparisons.items()
        }

    def _sample(self, name: str) -> Sequence[str] | None:
        return self.reader.sample(self.reader.place(name)) if self.reader.has(name) else None

    def _typed(self, node: Expr) -> Expr | None:
        if comparison := comparison_in(node, self._sample):
            name = repr(comparison)
            self.comparisons[name] = comparison, list(map(self.reader.place, comparison.columns))
            return Name(name, source=node.source)
        match node:
            case Name(key) if key.lower() in TRUTHS and self._sample(key) is None:
                return Number(TRUTHS[key.lower()], source=node.source)
            case Name(key):
                self.numbers[key] = self.reader.place(key)
            case Compare(_, Name(one), Name(other)):
                for word, column in ((other, one), (one, other)):
                    is_unknown = word.lower() not in TRUTHS and self._sample(word) is None
                    if is_unknown and holds_text(self._sample(column) or ()):
                        raise refusal(
                            f"There is no column `{clip(word)}` to compare `{clip(column)}` with.",
                            f'If it is a value, quote it: `"{clip(word)}"`.',
                        )
        return None

    def read(self, raw: RawBatch) -> TypedColumn:
        """Each row's value, which is NaN where it is unknown. A condition is 1 or 0."""
        size, operands = len(raw.weights), self._operands(raw)
        known = {
            name: np.where(missing | unfit, np.nan, values)
            for name, (values, missing, unfit) in operands.items()
        }
        with np.errstate(all="ignore"):
            values = (self._truth if self.is_filter else self._value)(self.tree, known)
        values = np.broadcast_to(values, size)
        missing, unfit = np.zeros(size, bool), np.zeros(size, bool)
        for operand in operands.values():
            missing |= operand.missing
            unfit |= operand.unfit
        missing &= np.isnan(values) & ~unfit
        return TypedColumn(values, missing, ~np.isfinite(values) & ~missing)

    def gaps(self, raw: RawBatch, rows: Array) -> Gaps:
        """The cells whose being missing leaves these rows unknown."""
        found, reader = [], self.reader
        for name, operand in self._operands(raw).items() if rows.any() else ():
            places = self._places(name)
            for at in places if (lacking := rows & operand.missing).any() else ():
                if places[1:]:
                    lacking = rows & reader.cells(raw, at).where(reader.spelling.lacks_value)
                found += reader.gaps(raw, at, lacking)
        return found

    def fault(self, raw: RawBatch, row: int) -> CellFault:
        """Why a row that is not missing has no value."""
        for name, operand in self._operands(raw).items():
            if operand.unfit[row]:
                places = self._places(name)
                inner = (self.reader.own_fault(raw, at, row) for at in places)
                return next(filter(None, inner), None) or self._misfit(name, raw, places, row)
        return CellFault(
            row,
            None,
            f"{self.subject} is not a finite number.",
            "Keep `log`, `sqrt` and division within their ranges, or leave out such rows with "
            "`where`.",
        )

    def _places(self, name: str) -> list[int]:
        return [self.numbers[name]] if name in self.numbers else self.comparisons[name][1]

    def _operands(self, raw: RawBatch) -> dict[str, TypedColumn]:
        numbers = {k: self.reader.numbers(raw, at, Cell.OPERAND) for k, at in self.numbers.items()}
        return numbers | {name: self._compared(name, raw) for name in self.comparisons}

    def _compared(self, name: str, raw: RawBatch) -> TypedColumn:
        (comparison, places), spelling = self.comparisons[name], self.reader.spelling
        cells = [self.reader.cells(raw, at) for at in places]
        is_sought = comparison.kind == "label" and comparison.literal
        if is_sought and comparison.finds_literal(cells[0], spelling):
            self.met.add(name)
        named = [
            each.literal
            for each, own in self.comparisons.values()
            if own == places and each.literal is not None
        ]
        values, missing, unfit = comparison.evaluate(cells, self.keys[name], spelling, named)
        for at in places:
            # A computed cell is empty where it has a fault, too.
            unfit = unfit | self.reader.own_misfits(raw, at)
        return TypedColumn(values, missing & ~unfit, unfit)

    def _misfit(self, name: str, raw: RawBatch, places: list[int], row: int) -> CellFault:
        spelling = self.reader.spelling
        texts = {at: self.reader.cells(raw, at).text(row) for at in places}
        if name in self.numbers:
            ((at, text),) = texts.items()
            if is_number(text):
                return CellFault(row, at, *self.reader.misfit(at, text, Cell.NUMBER, np.nan))
            cause = f"{self.subject} needs a number here, and `{clip(text)}` is not one."
            mend = 'To compare with text or a date, quote it: `arm == "B"`, `day >= "2026-01-05"`.'
        elif (comparison := self.comparisons[name][0]).kind == "label":
            at = next(at for at in places if spelling.is_doubtful(texts[at]))
            return CellFault(row, at, *spelling.doubt(texts[at]))
        else:
            at = next(at for at in places if self.keys[name](texts[at]) is None)
            cause = comparison.misfit(texts[at])
            mend = "Write the column's values and the condition in the same format."
        declaration = spelling.declaration([texts[at]])
        return CellFault(row, at, cause, f"{mend} If the cell is missing, write {declaration}.")

    def _value(self, tree: Expr, known: dict[str, Array]) -> Array:
        match tree:
            case Name(key):
                return known[key]
            case Unary("not", operand):
                return 1 - self._truth(operand, known)
            case Binary("and" | "or" as operator, left, right):
                one, other = self._truth(left, known), self._truth(right, known)
                # One side may settle the answer, though the other is unknown.
                settling = float(operator == "or")
                return np.where((one == settling) | (other == settling), settling, one * other)
            case Call("where", arguments):
                test, one, other = (self._value(each, known) for each in arguments)
                return np.where(np.isnan(test), np.nan, np.where(test != 0, one, other))
            case Text():
                raise refusal(
                    f"`{clip(tree.source)}` is text, where a number or a condition belongs.",
                    'Compare a column with it, as in `arm == "B"`.',
                )
        parts: dict[str, Array] = {}

        def evaluated(node: Expr) -> Expr | None:
            if node is tree or isinstance(node, Text):
                return None
            parts[name := str(len(parts))] = self._value(node, known)
            return Name(name, source=node.source)

        values = np.asarray(evaluate(rewrite(tree, evaluated), parts, decimals=True), float)
        is_lenient = self.is_filter and isinstance(tree, Compare)
        for part in [known[name] for name in names_in(tree)] if is_lenient else parts.values():
            values = np.where(np.isnan(part), np.nan, values)
        return values

    def _truth(self, tree: Expr, known: dict[str, Array]) -> Array:
        values = np.array(2.0) if isinstance(tree, Text) else self._value(tree, known)
        if not ((values == 0) | (values == 1) | np.isnan(values)).all():
            raise refusal(
                f"`{clip(tree.source)}` is not a condition.",
                'Compare a column with something, as in `age >= 18` or `arm == "B"`.',
            )
        return values

    def unmet(self) -> dict[str, str]:
        """For each label that no row holds, a sentence that says so, with a suggestion."""
        return {
            f"`{clip(text)}`, which {self.subject} names, never occurs in the column "
            f"`{clip(comparison.columns[0])}`.": suggest(text, sorted(self.reader.sample(at)[:200]))
            for name, (comparison, (at, *_)) in self.comparisons.items()
            if comparison.kind == "label" and (text := comparison.literal)
            if name not in self.met and not self.reader.spelling.lacks_value(text)
        }
