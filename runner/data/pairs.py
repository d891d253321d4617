"""The same items, scored in each of two or more groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import clip, listing, located, refusal, suggest
from runner.data.files import Files
from runner.data.layouts import Layout, Totalled, first_table
from runner.data.ledger import Ledger
from runner.data.ordering import steps_in_order
from runner.data.reading import labels_in_order, role_batches
from runner.data.table import Categorical, DataTable, ones
from runner.data.totals import once_for, totalled
from runner.spec.nodes import Node


@dataclass(frozen=True)
class Items:
    """Items that every group has, with the mean of each item's rows in each group."""

    ledger: Ledger
    labels: list[str]
    # The roles, and the terms of the layout, shaped (group, item).
    means: dict[str, Array]
    # The number of each item's unit.
    clusters: Array
    # The step of each item's last row, under `over`.
    steps: dict[str, Categorical]
    # How many rows each mean is of.
    counts: Array

    @property
    def is_averaged(self) -> bool:
        """Whether any item has several rows in one group."""
        return bool(self.counts.max() > 1)

    @property
    def is_clustered(self) -> bool:
        """Whether any unit has several items."""
        return bool(np.bincount(self.clusters).max() > 1)

    def sides(self, order: Sequence[str] | None) -> list[int]:
        """The places of the two groups in `order`. Its problems have no position."""
        for label in order or ():
            if label not in self.labels:
                raise refusal(f"There is no group `{clip(label)}`.", suggest(label, self.labels))
        if order is not None and len(set(order)) != 2:
            cause = "`contrast` must name two different groups."
            raise refusal(cause, f"Name two of {listing(self.labels, 8)}.")
        return [self.labels.index(label) for label in order or self.labels]

    def total(self, terms: Values, files: Files) -> Totalled:
        """The totals over items of some terms, each shaped (item,)."""
        size = len(self.clusters)
        table = DataTable({}, self.steps, ones(size), np.zeros(size, bool))
        return totalled(self.ledger, [(Layout({}, lambda _: terms), table)], "by", files)

    def pairs(
        self, order: Sequence[str] | None, terms: Callable[[Values, Values], Values], files: Files
    ) -> tuple[list[str], Totalled]:
        """Two groups' labels, and the totals over items of `terms(first, second)`."""
        sides = self.sides(order)
        first, second = ({name: x[side] for name, x in self.means.items()} for side in sides)
        found = self.total(terms(first, second), files)
        if self.is_averaged:
            note = (
                f"Within a group, each of the {len(self.clusters):,} items is represented by the "
                "mean of its rows."
            )
            reading = replace(found.reading, notes=(*found.reading.notes, note))
            found = replace(found, reading=reading)
        return [self.labels[side] for side in sides], found


def read_pairs(
    data: Node,
    layouts: Sequence[Layout],
    order: Sequence[str] | None,
    terms: Callable[[Values, Values], Values],
    files: Files,
) -> tuple[list[str], Totalled]:
    """The labels of the two groups in `order`, and the totals of `terms(first, second)`."""
    return read_items(data, layouts, files).pairs(order, terms, files)


def read_items(data: Node, layouts: Sequence[Layout], files: Files) -> Items:
    """The items of `paired_by`. Those of different units are different items, whatever the name."""
    purpose = ("items", *((str(each.roles), each.terms) for each in layouts))
    return once_for(data, purpose, lambda: _read_items(data, layouts, files), files)


def _read_items(data: Node, layouts: Sequence[Layout], files: Files) -> Items:
    table, ledger = first_table(data), Ledger(data)
    paired = table["paired_by"]
    if "by" not in data and "groups" not in data:
        raise paired.refusal("`paired_by` needs two groups.", "Name them with `by` or `groups`.")
    keys = ("by", "paired_by", "over", *["unit"] * (table.text_of("unit") != "row"))
    whole = DataTable.joined(
        DataTable(batch.numbers | _terms(layout, batch), batch.labels, batch.weights, batch.dropped)
        for layout, batch in role_batches(ledger, layouts, keys, files, in_order=True)
    )
    rows, broken = whole.complete(), set(whole.labels["paired_by"].only(whole.dropped).levels)
    labels, places = labels_in_order(data, list(rows.labels["by"].levels))
    if len(labels) < 2:
        raise paired.refusal(
            f"`paired_by` needs two groups or more, and the data have only {listing(labels)}.",
            "Check `by` and `where`. For one group with several rows for each item, write `unit` "
            "in place of `paired_by`.",
        )
    names = rows.labels["paired_by"]
    unit = rows.labels.get("unit", names).codes
    _, first, item = np.unique(
        unit * len(names.levels) + names.codes, return_index=True, return_inverse=True
    )
    cells = places[rows.labels["by"].codes] * len(first) + item
    with located(paired.position):
        counts = _counts(cells, [names.text(row) for row in first], labels, broken, ledger)
    kept = counts.all(axis=0)
    means = {
        name: np.bincount(cells, x, counts.size).reshape(counts.shape)[:, kept] / counts[:, kept]
        for name, x in rows.numbers.items()
    }
    steps = {}
    if "over" in table:
        # An item is known once all of its rows are.
        texts, codes = rows.labels["over"]
        order = np.argsort(steps_in_order(texts, table)[1][codes], kind="stable")[::-1]
        last = order[np.unique(item[order], return_index=True)[1]]
        steps["over"] = Categorical(texts, codes).only(last[kept])
    return Items(ledger, labels, means, unit[first][kept], steps, counts[:, kept])


@np.errstate(all="ignore")
def _terms(layout: Layout, batch: DataTable) -> dict[str, Array]:
    return {name: np.asarray(x, float) for name, x in layout.terms(batch.numbers).items()}


def _counts(
    cells: Array, items: list[str], labels: list[str], broken: set[str], ledger: Ledger
) -> Array:
    """The rows of each item in each group, as (group, item). `broken` items had a row dropped."""
    if len(labels) * len(items) > 100 * len(cells):
        raise refusal(
            f"Few of the {len(items):,} items are in all of the {len(labels):,} groups.",
            "Write `unit` in place of `paired_by`, which lets an item be in only some groups.",
        )
    counts = np.bincount(cells, minlength=len(labels) * len(items)).reshape(len(labels), -1)
    whole = counts.all(axis=0)
    if lone := [i for i in np.flatnonzero(~whole).tolist() if items[i] not in broken]:
        within = f" of {listing(dict.fromkeys(ledger.files), 4)}" if ledger.files else ""
        others = f" In all, {len(lone):,} items have none." if len(lone) > 1 else ""
        raise refusal(
            f"The item `{clip(items[lone[0]])}`{within} has no partner in the group "
            f"`{clip(labels[counts[:, lone[0]].argmin()])}`.{others}",
            "Add the missing row to the pair, or leave the item out.",
        )
    if not whole.any():
        raise refusal("Every pair has a missing value, so no rows are left.", "Check the columns.")
    if orphans := int(counts[:, ~whole].sum()):
        ledger.used -= orphans
        ledger.dropped += orphans
        ledger.notes.append("If one row of a pair had a missing value, both rows were dropped.")
    return counts
