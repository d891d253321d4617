"""Totals for each unit, such as a user, in memory that grows with the units and not the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.core.arrays import Array, Values
from runner.data.files import Files
from runner.data.layouts import Layout, Totalled, first_table
from runner.data.ledger import Ledger
from runner.data.ordering import steps_in_order
from runner.data.reading import labels_in_order, role_batches
from runner.data.table import DataTable, Vocabulary, ones
from runner.data.tally import ROWS, Tally
from runner.data.totals import codes_of, totalled
from runner.spec.nodes import Node
lazy from runner.data.formats.words import id_numbers, slots_of

# A step, a group and a unit are packed into one integer of 63 bits.
_UNIT_BITS, _GROUP_BITS = 28, 18
MAX_GROUPS = 1 << _GROUP_BITS
# Whole ids below this are looked up in a table of 64 MB at most, which is quicker than hashing.
_SMALL_IDS = 1 << 24

# Terms by name, each with the value that it has in every row.
type _Constants = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class UnitTable:
    """Sums over the rows that share a unit, a group and a step. Arrays have one entry for each."""

    unit: Array
    # Places among the labels, and among the values of `over`.
    group: Array
    step: Array
    # The term `greatest` keeps its maximum instead.
    sums: dict[str, Array]
    # How many separate units an entry stands for: more than 1 where equal rows were merged.
    copies: Array

    def only(self, kept: Array) -> UnitTable:
        """The entries of a mask."""
        sums = {name: x[kept] for name, x in self.sums.items()}
        return UnitTable(
            self.unit[kept], self.group[kept], self.step[kept], sums, self.copies[kept]
        )

    def merged(self) -> UnitTable:
        """One entry for each unit in each group, whatever the step, with every copy summed."""
        sums = _UnitSums()
        sums.add(self.unit, self.group, self.sums, self.copies)
        return sums.table()


class _UnitNumbers:
    """One numbering of the ids of many batches, from 0 with no gaps."""

    def __init__(self) -> None:
        self.count = 0
        # The number of each small whole id, plus 1. Memory is taken only where it is written to.
        self.small = np.zeros(0, np.int32)
        # A hash table of the other ids, and their numbers plus 1. Free slots hold 0 in both.
        self.keys, self.numbers = np.zeros(0), np.zeros(0, np.int32)

    def codes(self, batch: DataTable) -> Array:
        if "unit" in batch.labels:
            ids = id_numbers(batch.labels["unit"].levels)[batch.labels["unit"].codes]
        else:
            ids = batch.numbers["unit"]
        if (is_small := (ids >= 0) & (ids < _SMALL_IDS)).all():
            return self._of_small(ids.astype(np.intp))
        codes = np.empty(len(ids), np.intp)
        codes[is_small] = self._of_small(ids[is_small].astype(np.intp))
        codes[~is_small] = self._of_others(ids[~is_small])
        return codes

    def _of_small(self, ids: Array) -> Array:
        if not self.small.size:
            self.small = np.zeros(_SMALL_IDS, np.int32)
        return self._looked_up(self.small, ids)

    def _of_others(self, ids: Array) -> Array:
        # The table is kept at most half full, so that few slots are tried for each id.
        if (size := 2 * (int(np.count_nonzero(self.numbers)) + len(ids))) > len(self.keys):
            keys, numbers = self.keys[held := self.numbers > 0], self.numbers[held]
            self.keys = np.zeros(1 << size.bit_length())
            self.numbers = np.zeros(len(self.keys), np.int32)
            self.numbers[self._slots(keys)] = numbers
        return self._looked_up(self.numbers, self._slots(ids))

    def _slots(self, ids: Array) -> Array:
        """Find each id in the hash table by linear probing, and enter those that are new."""
        keys, rows = self.keys, np.arange(len(ids))
        slots = tried = slots_of(ids.view(np.uint64), len(keys).bit_length() - 1)
        while rows.size:
            free = np.flatnonzero(keys.take(tried) == 0)
            keys[tried[free]] = ids[free]
            taken = np.flatnonzero(keys.take(tried) != ids)
            rows, ids, tried = rows[taken], ids[taken], (tried[taken] + 1) % len(keys)
            slots[rows] = tried
        return slots

    def _looked_up(self, table: Array, places: Array) -> Array:
        """The numbers at some places in a table, where each empty place gets the next."""
        codes = table.take(places)
        new = np.flatnonzero(codes == 0)
        # With counts, numpy sorts, which is twenty times as fast as its own hash table.
        distinct = np.unique(places[new], return_counts=True)[0]
        table[distinct] = self.count + 1 + np.arange(len(distinct))
        self.count += len(distinct)
        codes[new] = table[places[new]]
        return np.subtract(codes, 1, dtype=np.intp)


class _UnitSums:
    """Sums by unit and cell, where a cell packs a step and a group.

    Most units keep to one cell. Their sums go straight into arrays, and only the rest are sorted.
    """

    def __init__(self) -> None:
        self.home, self.elsewhere = np.zeros(0, np.int64), Tally()
        # Terms that are one constant in every row share a count, which is kept under those terms.
        self.sums: dict[str | _Constants, Array] = {}

    def add(self, unit: Array, cell: Array, terms: Values, weights: Array) -> None:
        if (size := int(unit.max()) + 1) > len(self.home):
            self.home = _lengthened(self.home, max(size, 2 * len(self.home)), -1)
        home = self.home.take(unit)
        if (new := np.flatnonzero(home < 0)).size:
            self.home[unit[new]] = cell[new]
            home[new] = self.home[unit[new]]
        columns = {name: np.broadcast_to(x, unit.shape) for name, x in terms.items()}
        if (away := home != cell).any():
            keys = (cell[away] << _UNIT_BITS) + unit[away]
            own = {name: x[away] for name, x in columns.items()}
            self.elsewhere.add(own, weights[away], keys, np.zeros(1, np.intp))
            unit, weights = unit[~away], weights[~away]
            columns = {name: x[~away] for name, x in columns.items()}
        constants = tuple(
            (name, float(x)) for name, x in terms.items() if not np.ndim(x) and name != "greatest"
        )
        np.add.at(self._sums_of(constants), unit, weights)
        for name, x in columns.items():
            if name == "greatest":
                np.maximum.at(self._sums_of(name), unit, x)
            elif np.ndim(terms[name]):
                # Outcomes are mostly 0, and finding a unit in memory is what takes the time.
                rows = np.flatnonzero(x != 0)
                np.add.at(self._sums_of(name), unit[rows], x[rows] * weights[rows])

    def _sums_of(self, key: str | _Constants) -> Array:
        nothing = -np.inf if key == "greatest" else 0.0
        self.sums[key] = _lengthened(self.sums.get(key, np.zeros(0)), len(self.home), nothing)
        return self.sums[key]

    def table(self) -> UnitTable:
        unit = np.flatnonzero(self.home >= 0)
        cell, sums = self.home[unit], dict[str, Array]()
        for key in list(self.sums):
            own = self._sums_of(key)[unit]
            for name, factor in [(key, 1.0)] if isinstance(key, str) else key:
                sums[name] = sums.get(name, 0.0) + factor * own
        if self.elsewhere.entries:
            keys, others = self.elsewhere.by_key()
            unit = np.append(unit, keys % (1 << _UNIT_BITS))
            cell = np.append(cell, keys >> _UNIT_BITS)
            sums = {name: np.append(x, others[name]) for name, x in sums.items()}
        return UnitTable(unit, cell % MAX_GROUPS, cell >> _GROUP_BITS, sums, ones(len(unit)))


def _lengthened(x: Array, size: int, fill: float) -> Array:
    return x if len(x) == size else np.concatenate([x, np.full(size - len(x), fill, x.dtype)])


def read_units(
    data: Node,
    layouts: Sequence[Layout],
    terms: Callable[[Values], Values],
    files: Files,
    *,
    by_row: bool = False,
    enough: float = np.inf,
) -> tuple[Totalled, UnitTable]:
    """The totals of all rows, and each unit's sums of `terms` and of `ROWS`, from one pass.

    `terms` is given a batch's roles and its layout's own terms. If `data` has no `unit`, each row
    is one. Then, or if `by_row` asks, the table has an entry for each row. No more batches are
    read once there are `enough` rows.
    """
    ledger, has_unit = Ledger(data), "unit" in first_table(data)
    units, groups, steps = _UnitNumbers(), Vocabulary(), Vocabulary()
    sums, rows = _UnitSums(), []

    def batches() -> Iterator[tuple[Layout, DataTable]]:
        for layout, whole in role_batches(ledger, layouts, ("by", "over", "unit"), files):
            if ledger.used - whole.weights.sum() >= enough:
                return
            yield layout, _runs_merged(whole)
            weights = whole.weights * whole.numbers["count"] if "count" in whole.numbers else None
            batch = whole.complete()
            group, step = codes_of(batch, "by", groups), codes_of(batch, "over", steps)
            if len(groups.index) > MAX_GROUPS:
                cause = (
                    f"There are over {MAX_GROUPS:,} groups, which is the limit for data with a "
                    "`unit`."
                )
                raise data.refusal(cause, "Keep fewer groups with `where`.")
            if weights is not None:
                used = weights[~whole.dropped] > 0
                batch = replace(whole, weights=weights).complete().only(used)
                group, step = group[used], step[used]
            if not (size := len(batch.weights)):
                continue
            own = {ROWS: np.float64(1), **terms({**batch.numbers, **layout.terms(batch.numbers)})}
            unit = units.codes(batch) if has_unit else group
            if has_unit and not by_row:
                sums.add(unit, (step << _GROUP_BITS) + group, own, batch.weights)
            else:
                columns = {name: np.broadcast_to(x, size) for name, x in own.items()}
                rows.append(UnitTable(unit, group, step, columns, batch.weights))

    found = totalled(ledger, batches(), "by", files)
    if not found.totals.rows.any():
        raise data.refusal("Every `count` is 0, so there are no cases.", "Check that column.")
    table = _joined(rows) if rows else sums.table()
    if not has_unit:
        table = replace(table, unit=np.arange(len(table.unit)))
    if groups.index:
        table = replace(table, group=labels_in_order(data, list(groups.index))[1][table.group])
    if steps.index:
        places = steps_in_order(list(steps.index), first_table(data))[1]
        table = replace(table, step=places[table.step])
    return found, table


def _runs_merged(batch: DataTable) -> DataTable:
    """The batch without its units, and with each run of equal rows as one, if the runs are long."""
    numbers = {key: x for key, x in batch.numbers.items() if key != "unit"}
    labels = {key: x for key, x in batch.labels.items() if key != "unit"}
    changes = np.zeros(len(batch.weights), bool)
    changes[:1] = True
    for x in (batch.dropped, *numbers.values(), *(each.codes for each in labels.values())):
        if x.ndim:
            changes[1:] |= x[1:] != x[:-1]
    starts, table = np.flatnonzero(changes), replace(batch, numbers=numbers, labels=labels)
    if 4 * len(starts) > len(changes):
        return table
    return DataTable(
        {key: x[starts] if x.ndim else x for key, x in numbers.items()},
        {key: x._replace(codes=x.codes[starts]) for key, x in labels.items()},
        np.add.reduceat(batch.weights, starts),
        batch.dropped[starts],
    )


def in_each_table(data: Node, change: Callable[[Node], Node]) -> Node:
    """`data` with a change made to it, and to each of its `groups`."""
    if groups := data.get("groups"):
        changed = groups.changed({label: change(own) for label, own in groups.items()})
        data = data.changed({"groups": changed})
    return change(data)


def without(data: Node, *keys: str) -> Node:
    """`data` without these keys, whether they stand in it or in its `groups`."""
    return in_each_table(data, lambda table: table.changed(dict.fromkeys(keys)))


def _joined(tables: list[UnitTable]) -> UnitTable:
    unit, group, step, copies = (
        np.concatenate([getattr(each, name) for each in tables])
        for name in ("unit", "group", "step", "copies")
    )
    sums = {name: np.concatenate([each.sums[name] for each in tables]) for name in tables[0].sums}
    return UnitTable(unit, group, step, sums, copies)
