"""The account of one reading: what was read, filtered and dropped."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from runner.core.errors import clip, listing
from runner.data.layouts import Reading, first_table, tables_of
from runner.data.outcomes import Outcomes
from runner.data.spelling import Spelling
from runner.data.table import DataTable, Vocabulary
from runner.spec.nodes import Node
lazy from runner.data.cells import NotationsSeen

# A group's dropped rows are remarked on when they are this many standard deviations more than
# its share of the rows would give. Three of three, in one of two equal groups, are enough.
_UNEVEN = 1.5
_MAX_GROUPS_SHOWN = 8


class Ledger:
    """What one analysis has read of `data`, over all its groups and files."""

    def __init__(self, data: Node) -> None:
        self.data = data
        self.dropped = self.used = 0
        # Rows in the spec, and in each table of a file, however many groups draw on it.
        self.written = 0
        self.read: dict[Hashable, int] = {}
        self.files: list[str] = []
        self.conditions: list[str] = []
        self.columns: dict[str, str] = {}
        # The expression of each column under `columns`.
        self.computed: dict[str, str] = {}
        # The columns in which dropped rows lacked a cell.
        self.lacking: set[str] = set()
        # How many missing cells of each column counted as the number in `missing`.
        self.filled: Counter[str] = Counter()
        self.notes: list[str] = []
        self.notations: NotationsSeen = {}
        self._outcomes: dict[Hashable, Outcomes] = {}
        self._may_drop = any("missing" in table for _, table in tables_of(data))
        # Each group's rows, and how many of them were dropped.
        self._groups, self._sizes = Vocabulary(), np.zeros(0)
        self._lost: Counter[str] = Counter()

    def outcomes(self, table: Node, key: str) -> Outcomes:
        """One reader for all groups that define an outcome alike: a value need only be in one."""
        options = ("success", "failure", "missing_values", "exact_labels")
        definition = key, *(table[name].written() if name in table else None for name in options)
        return self._outcomes.setdefault(definition, Outcomes(table))

    def draw_on(self, whole: Ledger, condition: str) -> None:
        """Take on the account of a whole pass, for those of its rows that meet a condition."""
        self.read |= whole.read
        self.files += whole.files
        self.conditions += [*whole.conditions, condition]
        self.columns |= whole.columns
        self.lacking |= whole.lacking
        self._outcomes |= whole._outcomes

    def count(self, table: DataTable) -> None:
        """Count a batch's rows as used or dropped, in all and by group."""
        lost = int(table.weights[table.dropped].sum())
        self.dropped += lost
        self.used += int(table.weights.sum()) - lost
        if (groups := table.labels.get("by")) is None or not self._may_drop:
            return
        sizes = np.bincount(self._groups.codes(groups), table.weights, len(self._groups.index))
        sizes[: len(self._sizes)] += self._sizes
        self._sizes = sizes
        levels, codes = groups.only(table.dropped)
        counts = np.bincount(codes, table.weights[table.dropped]).astype(int).tolist()
        self._lost.update(dict(zip(levels, counts, strict=True)))

    def reading(self, fingerprints: dict[str, str]) -> Reading:
        """The account for the results, with its notes. Refuses outcomes that are in doubt."""
        account: dict[str, Any] = {}
        notes: list[str] = []
        read = max(self.written + sum(self.read.values()), self.dropped + self.used)
        if self.computed:
            account["computed"] = self.computed
        for outcomes in self._outcomes.values():
            said, warnings = outcomes.account()
            account |= said
            notes += warnings
        if account or self.files or self.dropped:
            account |= {
                "files": list(dict.fromkeys(self.files)),
                "rows_read": read,
                "rows_filtered": read - self.dropped - self.used,
                "rows_dropped": self.dropped,
                "rows_used": self.used,
                "where": "; ".join(dict.fromkeys(self.conditions)) or None,
                "columns": self.columns,
            }
        if self.dropped:
            notes.append(
                f"{self.dropped:,} of {self.dropped + self.used:,} rows "
                f"{'was' if self.dropped == 1 else 'were'} dropped for a missing value in "
                f"{listing(sorted(self.lacking))}.{self._uneven_dropping()}"
            )
        for name, count in self.filled.items():
            notes.append(
                f"A missing `{clip(name)}` counts as {first_table(self.data).text_of('missing')} "
                f"in {count:,.0f} of {self.used:,} rows."
            )
        return Reading(account, tuple(dict.fromkeys(notes + self.notes)), fingerprints)

    def _uneven_dropping(self) -> str:
        """Two sentences, if most of the dropped rows are in one group and too many for its size."""
        spelling = Spelling(self.data)
        sizes = dict(zip(self._groups.index, self._sizes.tolist(), strict=True))
        labels = [label for label in sizes if not spelling.lacks_label(label)]
        labels.sort(key=lambda label: -self._lost[label])
        lost = sum(self._lost[label] for label in labels)
        if len(labels) < 2 or 2 * (most := self._lost[labels[0]]) <= lost:
            return ""
        share = sizes[labels[0]] / sum(sizes[label] for label in labels)
        if most - lost * share < _UNEVEN * math.sqrt(lost * share * (1 - share)):
            return ""
        counts = ", ".join(
            f"{self._lost[label]:,} of {sizes[label]:,.0f} in `{clip(label)}`"
            for label in labels[:_MAX_GROUPS_SHOWN]
        )
        rest = lost - sum(self._lost[label] for label in labels[:_MAX_GROUPS_SHOWN])
        counts += f", and {rest:,} in the others" * (len(labels) > _MAX_GROUPS_SHOWN)
        return (
            f" They are mostly in one group: {counts}. If the values are not missing at random, "
            "the comparison is biased."
        )
