"""What a kind asks of its data and what it gets, and which layout a `data` node uses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import clip
from runner.data.notation import plain_number
from runner.data.table import DataTable
from runner.spec.nodes import MAX_COUNT, Node

FILE_OPTIONS = (
    *("where", "columns", "skip_rows", "sheet", "records"),
    *("separator", "decimal", "thousands", "encoding"),
)
DATA_OPTIONS = (
    *("file", *FILE_OPTIONS, "by", "groups", "over", "paired_by"),
    *("missing", "missing_values", "exact_labels"),
)


class Cell(Enum):
    """The type of a column: what each of its cells must hold."""

    COUNT = "a whole number, 0 or more"
    NUMBER = "a number"
    AMOUNT = "a number, 0 or more"
    POSITIVE = "a number above 0"
    # What a model computes with. A column of yes and no is 1 and 0.
    OPERAND = "a number, true or false, or yes or no"
    # Read as 1 or 0, with the help of `success`.
    OUTCOME = "1 or 0, true or false, or yes or no"
    LABEL = "a label"
    # A label that need only be told from the others, so a file gives it as a number.
    ID = "an id"
    TIME = "a date, a time or another value with an order"

    @property
    def is_text(self) -> bool:
        """Whether the column is kept as a `Categorical` rather than as floats."""
        return self in (Cell.LABEL, Cell.TIME)

    def misfits(self, numbers: Array) -> Array:
        """The mask of the numbers that a column of this type can't hold."""
        fits = np.isfinite(numbers)
        if self is Cell.COUNT:
            fits &= (numbers >= 0) & (numbers <= MAX_COUNT) & (numbers == np.floor(numbers))
        elif self is Cell.AMOUNT:
            fits &= numbers >= 0
        elif self is Cell.POSITIVE:
            fits &= numbers > 0
        return np.logical_not(fits)


@dataclass(frozen=True)
class RowRule:
    """A check on each row. `cause` is a format string over the roles, as in "{trials}"."""

    holds: Callable[[Values], Numbers]
    cause: str
    mend: str


@dataclass(frozen=True)
class Layout:
    """One way to give a kind's data, such as `successes` with `trials`."""

    roles: Mapping[str, Cell]
    # The quantities to total, from a batch of rows by role. Layouts of one kind give the same ones.
    terms: Callable[[Values], Values]
    # The value of each role that may be left out.
    defaults: Mapping[str, float] = field(default_factory=dict)
    rules: tuple[RowRule, ...] = ()


@dataclass(frozen=True)
class Totals:
    """Each term summed over each group's rows. Every array has one entry a group.

    The terms `n`, `mean` and `squares` (about that mean) are not summed but pooled, as the
    moments of one sample, with no loss of digits when the mean dwarfs the spread. The terms
    `least` and `greatest` keep their extreme, which is infinite for a group with no rows.
    """

    # None where the data have no groups; the arrays then have one entry.
    labels: list[str] | None
    rows: Array
    sums: Mapping[str, Array]


@dataclass(frozen=True)
class Reading:
    """How the data were read: for the results, and for the reader of a report."""

    # The `data/reading` of results.json: files, rows read, filtered and dropped, and so on.
    account: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The SHA-256 of each file, by its path as the spec would write it.
    files: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Totalled:
    """The totals of an analysis's data, with the account of how they were read."""

    totals: Totals
    reading: Reading
    # With `over`: each of its values in order, and the totals of all rows so far, for every group.
    history: tuple[tuple[str | float, Totals], ...] = ()
    # Where rows are single measurements, an even sample of them by label, or else under "".
    values: Mapping[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class TableRequest:
    """What to read from one table: the whole of `data`, or one of its `groups`."""

    data: Node
    # The type of each column, by the key that the table will have it under.
    cells: Mapping[str, Cell]
    rules: tuple[RowRule, ...] = ()
    defaults: Mapping[str, float] = field(default_factory=dict)
    # Whether each row must come by itself and in order, rather than merged with its equals.
    in_order: bool = False
    # The name of the column for each key that `data` itself does not have.
    columns: Mapping[str, str] = field(default_factory=dict)
    # The key of the column whose rows are one case each, unless the data give a `count`.
    case: str | None = None

    def first_breach(self, table: DataTable) -> tuple[int, str, str] | None:
        """The first row in use that breaks one of the rules, with the cause and the mend."""
        for rule in self.rules:
            with np.errstate(all="ignore"):
                broken = np.logical_not(rule.holds(table.numbers)) & ~table.dropped
            if broken.any():
                row = int(np.argmax(broken))
                shown = {k: plain_number(x[row] if x.ndim else x) for k, x in table.numbers.items()}
                return row, rule.cause.format(**shown), rule.mend
        return None


def tables_of(data: Node) -> list[tuple[str | None, Node]]:
    """Each of `groups` under its label, with what stands beside `groups`; or else `data` itself."""
    if "groups" not in data:
        return [(None, data)]
    if "by" in data:
        raise data.key("by").refusal(
            "`by` and `groups` both name the groups.", "Keep one of the two."
        )
    shared = {key: node for key, node in data.items() if key != "groups"}
    tables: list[tuple[str | None, Node]] = []
    for label, own in data["groups"].items():
        if not label.strip():
            raise data["groups"].key(label).refusal("This group has no label.", "Give it a label.")
        if not own.is_mapping:
            raise own.refusal(
                f"The group `{clip(label)}` has no data.",
                "Write its data in braces, as in `A: {successes: 12, trials: 90}`.",
            )
        keys = {**(data.keys or {}), **(own.keys or {})}
        tables.append((label, Node(shared | own.value, "", own.source, own.line, own.column, keys)))
    return tables


def first_table(data: Node) -> Node:
    """Where to look for an option, which may stand in `data` or in each of its groups."""
    return tables_of(data)[0][1]


def layout_of(data: Node, layouts: Sequence[Layout]) -> Layout:
    """The layout whose roles the data give."""
    known = {role for layout in layouts for role in layout.roles}
    given = [key for key in data.value if key in known]
    possible = [layout for layout in layouts if set(given) <= set(layout.roles)]
    for layout in possible:
        if not _lacking(layout, given):
            for key in ("success", "failure"):
                if key in data and Cell.OUTCOME not in layout.roles.values():
                    raise data.key(key).refusal(
                        f"`{key}` names a value of `outcome`, and there is no `outcome` here.",
                        f"Remove `{key}`, or give the data as `outcome`.",
                    )
            return layout
    ways = "; or ".join(_joined(_lacking(layout, [])) for layout in layouts)
    if not possible:
        raise data.key(given[-1]).refusal(
            f"{_joined(given)} can't be given together.", f"Give {ways}."
        )
    if not given:
        raise data.refusal("These data don't say what was observed.", f"Give {ways}.")
    lacking = " or ".join(_joined(_lacking(layout, given)) for layout in possible)
    raise data.refusal(f"These data have {_joined(given)} but no {lacking}.", f"Add {lacking}.")


def _lacking(layout: Layout, given: list[str]) -> list[str]:
    return [role for role in layout.roles if role not in given and role not in layout.defaults]


def _joined(roles: Iterable[str]) -> str:
    *others, last = (f"`{role}`" for role in roles)
    return f"{', '.join(others)} and {last}" if others else last
