"""The typed table, and its columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array


class Categorical(NamedTuple):
    """A column of text: its distinct `levels`, and the index of each row's level in `codes`."""

    levels: Sequence[str]
    codes: Array

    @classmethod
    def of(cls, cells: Sequence[str]) -> Categorical:
        """Code the cells, with the levels in the order that they first come."""
        index: dict[str, int] = {}
        firsts = np.fromiter(map(index.setdefault, cells, count()), np.intp, len(cells))
        return cls(list(index), (np.cumsum(firsts == np.arange(len(cells))) - 1)[firsts])

    def text(self, row: int) -> str:
        """The text in one row."""
        return self.levels[int(self.codes[row])]

    def where(self, test: Callable[[str], object]) -> Array:
        """The mask of the rows that pass a test, which is put once to each level."""
        return self.spread(np.fromiter(map(test, self.levels), bool, len(self.levels)))

    def spread(self, values: Array) -> Array:
        """Each row's value, given one for each level."""
        if len(values) and (values == values[0]).all():
            return np.full(len(self.codes), values[0])
        return values.take(self.codes)

    def only(self, rows: Array) -> Categorical:
        """The rows of a mask or an index, without the levels that none of them holds."""
        if rows.dtype == bool and rows.all():
            return self
        codes = self.codes[rows]
        held = np.bincount(codes, minlength=len(self.levels)) > 0
        if held.all():
            return Categorical(self.levels, codes)
        levels = [self.levels[code] for code in np.flatnonzero(held).tolist()]
        return Categorical(levels, (np.cumsum(held) - 1)[codes])

    def renamed(self, rename: Callable[[str], str]) -> Categorical:
        """The column with each level renamed. Levels that get one name become one level."""
        names = list(map(rename, self.levels))
        if names == self.levels:
            return self
        levels, codes = Categorical.of(names)
        return Categorical(levels, codes[self.codes])


class Vocabulary:
    """One numbering of the levels of many batches, in the order that they first come."""

    def __init__(self) -> None:
        self.index: dict[str, int] = {}

    def codes(self, column: Categorical) -> Array:
        """The number of each row's level. New levels get the next numbers."""
        index = self.index
        if not index:
            index.update(zip(column.levels, range(len(column.levels)), strict=True))
            return column.codes.astype(np.intp)
        known = [index.setdefault(text, len(index)) for text in column.levels]
        return column.spread(np.array(known, np.intp))


class TypedColumn(NamedTuple):
    """A column's values, with masks of the rows that lack one and that hold something else."""

    values: Array
    missing: Array
    unfit: Array


@dataclass(frozen=True)
class DataTable:
    """The rows that meet `where`, checked and typed. Every column has the shape `(rows,)`."""

    # Floats by key. A constant, such as `trials: 10`, has no dimensions.
    numbers: dict[str, Array]
    # Categories and times by key. `ordering.steps_in_order` ranks the levels of a time.
    labels: dict[str, Categorical]
    # How many rows of the data each row stands for: more than 1 where equal rows were merged.
    weights: Array
    # The rows that `missing: drop` leaves out. Their numbers mean nothing.
    dropped: Array

    def complete(self) -> DataTable:
        """The table without its dropped rows."""
        return self.only(~self.dropped)

    def only(self, rows: Array) -> DataTable:
        """The rows of a mask."""
        if rows.all():
            return self
        return DataTable(
            {key: column[rows] if column.ndim else column for key, column in self.numbers.items()},
            {key: column.only(rows) for key, column in self.labels.items()},
            self.weights[rows],
            self.dropped[rows],
        )

    @classmethod
    def joined(cls, batches: Iterable[DataTable]) -> DataTable:
        """The rows of unmerged batches, in order, with each constant repeated in every row."""
        numbers: dict[str, list[Array]] = {}
        labels: dict[str, tuple[Vocabulary, list[Array]]] = {}
        masks = []
        for batch in batches:
            masks.append(batch.dropped)
            for key, column in batch.numbers.items():
                numbers.setdefault(key, []).append(np.broadcast_to(column, len(batch.dropped)))
            for key, cells in batch.labels.items():
                vocabulary, codes = labels.setdefault(key, (Vocabulary(), []))
                codes.append(vocabulary.codes(cells))
        dropped = np.concatenate(masks)
        return cls(
            {key: np.concatenate(numbers.pop(key)) for key in list(numbers)},
            {
                key: Categorical(list(vocabulary.index), np.concatenate(codes))
                for key, (vocabulary, codes) in labels.items()
            },
            ones(len(dropped)),
            dropped,
        )


def ones(size: int) -> Array:
    """The weights of rows that were not merged, which take no memory."""
    return np.broadcast_to(1.0, size)
