"""Columns that are computed from a file's own: by a role's expression, or under `columns`."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, clip, located, refusal
from runner.data import dates
from runner.data.cells import CellFault, CellReader, Gaps, NotationsSeen
from runner.data.expressions import PERIODS, RowExpression, columns_in, with_columns_named
from runner.data.files import Files
from runner.data.formats.base import RawBatch, TableFile
from runner.data.formats.header import no_column
from runner.data.layouts import Cell
from runner.data.table import Categorical, TypedColumn
from runner.language import (
    FUNCTIONS,
    Call,
    Expr,
    Name,
    Number,
    Text,
    is_condition,
    names_in,
    parse,
    walk,
)
from runner.spec.nodes import Node

# Columns are computed by recursion, which must stay well within Python's limit on it.
MAX_DEPTH = 20
# A timestamp whose first ten characters are its day in UTC, so that it need not be parsed.
_UTC_TIMESTAMP = re.compile(r"[-0-9]{10}[T ][0-9:.]+(?:Z|\+00(?::00)?| UTC)?")


class Arithmetic:
    """A column of numbers, of true and false, or of the labels that `where()` chooses among."""

    def __init__(self, tree: Expr, reader: CellReader) -> None:
        self.labels: list[str] = []
        labels: list[str] = []
        if isinstance(tree, Call) and (choice := _with_labels_numbered(tree, labels)):
            tree, self.labels = choice, labels
        self.is_text = bool(self.labels)
        if is_condition(tree):
            self.labels = ["false", "true"]
        self.expression = RowExpression(tree, reader)
        self.inputs = self.expression.inputs
        self.read, self.gaps = self.expression.read, self.expression.gaps
        self.fault = self.expression.fault

    def cells(self, column: TypedColumn) -> Categorical:
        """The text of each value that `read` gave. A row without one has the empty cell."""
        distinct, codes = np.unique(column.values + 0.0, return_inverse=True)
        texts = [
            "" if not np.isfinite(x) else self.labels[int(x)] if self.labels else f"{x:.15g}"
            for x in distinct.tolist()
        ]
        levels, merged = Categorical.of(texts)
        return Categorical(levels, merged[codes])


class Period:
    """The day, the week (as its Monday) or the month of each date in a column."""

    is_text = True

    def __init__(self, call: Call, reader: CellReader) -> None:
        argument = call.arguments[0] if len(call.arguments) == 1 and not call.keywords else None
        if not isinstance(argument := argument and with_columns_named(argument), Name):
            raise refusal(
                f"`{clip(call.source)}` has the wrong arguments.",
                f"Name one column of dates, as in `{call.function}(time)`.",
            )
        self.period, self.reader, self.at = call.function, reader, reader.place(argument.key)
        self.inputs = [self.at]
        reader.textual.add(self.at)
        seen: dict[str, None] = {}
        for texts in reader.levels(self.inputs):
            seen.update(dict.fromkeys(texts))
            if dates.are_settled(list(seen)) or not any(map(dates.any_moment, seen)):
                break
        self.convention = dates.convention_of(list(seen))

    def read(self, raw: RawBatch) -> TypedColumn:
        """Each row's period, as the ordinal of its first day."""
        levels, codes = self.reader.cells(raw, self.at)
        first_day, is_utc = cache(self._first_day), _UTC_TIMESTAMP.fullmatch
        days = np.array([first_day(text[:10] if is_utc(text) else text) for text in levels], float)
        lacking = np.zeros(len(days), bool)
        for code in np.flatnonzero(np.isnan(days)).tolist():
            lacking[code] = self.reader.spelling.lacks_value(levels[code])
        return TypedColumn(days[codes], lacking[codes], (np.isnan(days) & ~lacking)[codes])

    def _first_day(self, text: str) -> float:
        when = dates.moment(text, self.convention)
        if when is None or self.reader.spelling.lacks_value(text):
            return np.nan
        if self.period != "month" and not dates.has_day(text):
            return np.nan
        back = {"day": 0, "week": when.weekday(), "month": when.day - 1}[self.period]
        return (when - timedelta(back)).toordinal()

    def cells(self, column: TypedColumn) -> Categorical:
        """Each period that `read` gave, as `2026-03-02` or, for a month, `2026-03`."""
        days, codes = np.unique(np.nan_to_num(column.values).astype(int), return_inverse=True)
        width = 7 if self.period == "month" else 10
        texts = [str(date.fromordinal(day))[:width] if day else "" for day in days.tolist()]
        return Categorical(texts, codes)

    def gaps(self, raw: RawBatch, rows: Array) -> Gaps:
        """The cells whose being missing leaves these rows without a period."""
        return self.reader.gaps(raw, self.at, rows)

    def fault(self, raw: RawBatch, row: int) -> CellFault:
        """Why a row that lacks no cell has no period."""
        text = self.reader.cells(raw, self.at).text(row)
        cause = f"`{self.period}()` needs a date, and `{clip(text)}` is not one."
        if_missing = f"If the cell is missing, write {self.reader.spelling.declaration([text])}."
        return CellFault(row, self.at, cause, f"{dates.ISO_MEND} {if_missing}")


class ColumnReader(CellReader):
    """Reads computed columns as well as the file's own. Their places follow the header's."""

    def __init__(self, source: TableFile, data: Node, files: Files, seen: NotationsSeen) -> None:
        super().__init__(source, data, files, seen)
        self.definitions = dict(data["columns"].items()) if "columns" in data else {}
        for name in self.definitions:
            if name in source.header:
                raise (
                    data["columns"]
                    .key(name)
                    .refusal(
                        f"`{source.name}` already has a column `{clip(name)}`.",
                        "Give the computed column another name, and use that name wherever you "
                        "mean the computed values.",
                    )
                )
        self.computed: dict[int, Arithmetic | Period] = {}
        self._places: dict[str, int] = {}
        self._underway: list[str] = []
        # The latest batch, and what has been computed from it.
        self._latest: tuple[RawBatch | None, dict[tuple[int, object], object]] = None, {}

    def has(self, name: str) -> bool:
        return name in self.definitions or super().has(name) or bool(self._expression(name))

    def place(self, name: str) -> int:
        if name in self._places:
            return self._places[name]
        if node := self.definitions.get(name):
            with located(node.position):
                self._places[name] = self._compile(name, node.expression())
        elif super().has(name):
            return super().place(name)
        elif tree := self._expression(name):
            self._places[name] = self._compile(name, tree)
        else:
            if re.search("[<=>]", name):
                # This is a condition with a mistake, which the parser names.
                parse(name)
            raise no_column(name, [*self.source.header, *self.definitions], self.source.name)
        return self._places[name]

    def _expression(self, text: str) -> Expr | None:
        """The tree of `text`, unless that is more likely a column's name, as `Mass (kg)` is."""
        with suppress(SpecError):
            if not isinstance(tree := parse(text), Name | Number | Text):
                calls = {node.function for node in walk(tree) if isinstance(node, Call)}
                is_known = calls & {"column", *PERIODS, *FUNCTIONS} or is_condition(tree)
                return tree if is_known or any(map(self.has, names_in(tree))) else None
        return None

    def _compile(self, name: str, tree: Expr) -> int:
        if name in self._underway:
            raise refusal(
                f"The column `{clip(name)}` is computed from itself.",
                "Compute it from the file's columns, or from others that do not use it.",
            )
        if len(self._underway) >= MAX_DEPTH:
            raise refusal(
                f"`{clip(name)}` is past the limit of {MAX_DEPTH} computed columns that depend on "
                "one another in a chain.",
                "Join some of them into one expression.",
            )
        self._underway.append(name)
        try:
            if isinstance(tree, Call) and tree.function in PERIODS:
                column: Arithmetic | Period = Period(tree, self)
            elif isinstance(tree := with_columns_named(tree), Name):
                return self.place(tree.key)
            else:
                column = Arithmetic(tree, self)
        finally:
            self._underway.pop()
        self.header.append(name)
        self.computed[len(self.header) - 1] = column
        return len(self.header) - 1

    def stored(self, places: Iterable[int]) -> tuple[int, ...]:
        found = set(places)
        # A column's inputs have earlier places than its own.
        for at in reversed(self.computed):
            if at in found:
                found = found.union(self.computed[at].inputs) - {at}
        return tuple(sorted(found))

    def _once[T](self, raw: RawBatch, key: tuple[int, object], make: Callable[[], T]) -> T:
        if self._latest[0] is not raw:
            self._latest = raw, {}
        made = self._latest[1]
        if key not in made:
            made[key] = make()
        return made[key]  # type: ignore[return-value]

    def _read(self, raw: RawBatch, at: int) -> TypedColumn:
        return self._once(raw, (at, TypedColumn), lambda: self.computed[at].read(raw))

    def cells(self, raw: RawBatch, at: int) -> Categorical:
        if at not in self.computed:
            return raw.cells[at]
        return self._once(raw, (at, str), lambda: self.computed[at].cells(self._read(raw, at)))

    def own_misfits(self, raw: RawBatch, at: int) -> Array | bool:
        return at in self.computed and self._read(raw, at).unfit

    def with_own_gaps(self, raw: RawBatch, at: int, column: TypedColumn) -> TypedColumn:
        """A column that was read from `cells`. If it is computed, its inputs say what it lacks."""
        if at not in self.computed:
            return column
        _, missing, unfit = self._read(raw, at)
        return TypedColumn(column.values, missing, (column.unfit | unfit) & ~missing)

    def unmet(self) -> list[str]:
        """A sentence for each label that a computed column names and no row holds."""
        columns = [each for each in self.computed.values() if isinstance(each, Arithmetic)]
        return [said for each in columns for said in each.expression.unmet()]

    def numbers(self, raw: RawBatch, at: int, cell: Cell) -> TypedColumn:
        if at not in self.computed:
            return self._once(raw, (at, cell), lambda: CellReader.numbers(self, raw, at, cell))
        if self.computed[at].is_text:
            raise refusal(
                f"`{clip(self.header[at])}` is text, where a number belongs.",
                "Use it as a label, as in `by` or `over`, or compare it with quoted text.",
            )
        values, missing, _ = self._read(raw, at)
        return TypedColumn(values, missing, cell.misfits(values) & ~missing)

    def gaps(self, raw: RawBatch, at: int, rows: Array) -> Gaps:
        return self.computed[at].gaps(raw, rows) if at in self.computed else [(at, rows)]

    def own_fault(self, raw: RawBatch, at: int, row: int) -> CellFault | None:
        if at in self.computed and self._read(raw, at).unfit[row]:
            return self.computed[at].fault(raw, row)
        return None

    def fault(self, raw: RawBatch, at: int, cell: Cell, row: int, value: float) -> CellFault:
        if at not in self.computed:
            return super().fault(raw, at, cell, row, value)
        text = self.cells(raw, at).text(row)
        return self.own_fault(raw, at, row) or CellFault(
            row,
            None,
            f"`{clip(self.header[at])}` evaluates to `{clip(text)}`, which is not {cell.value}.",
            "Change the expression, or leave out such rows with `where`.",
        )


def header_names(names: Iterable[str], data: Node) -> list[str]:
    """What a header may hold, if each of `names` is a column's name or else an expression."""
    definitions = dict(data["columns"].items()) if "columns" in data else {}
    found = list(dict.fromkeys(names))
    for name in found:
        with suppress(SpecError):
            tree = parse(definitions[name].text if name in definitions else name)
            found += [each for each in columns_in(tree) if each not in found]
    return [name for name in found if name not in definitions]


def _with_labels_numbered(tree: Expr, labels: list[str]) -> Expr | None:
    """A choice among quoted labels as a choice among their places in `labels`, which it fills."""
    match tree:
        case Text(label):
            labels.append(label.strip())
            return Number(len(labels) - 1, source=tree.source)
        case Call("where", (test, one, other)):
            first, second = (_with_labels_numbered(each, labels) for each in (one, other))
            if first and second:
                return replace(tree, arguments=(test, first, second))
    return None
