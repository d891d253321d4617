"""`for_each`: a file's rows, read once and then handed out one segment at a time."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError
from runner.data.files import Files
from runner.data.formats.base import RawBatch, TableFile
from runner.data.groups import GroupLabels
from runner.data.layouts import Cell, Reading, TableRequest, tables_of
from runner.data.ledger import Ledger
from runner.data.ordering import natural_order
from runner.data.table import Categorical, DataTable, Vocabulary
from runner.spec.nodes import Node
lazy from runner.data.scan import file_batches

# Each segment is an analysis of its own, so this many take a minute and fill tens of megabytes.
MAX_SEGMENTS = 10_000
_KEY = "for_each"


class SegmentsFound(Exception):
    """Ends a reading whose only purpose was to find the segments."""


class SegmentedRows:
    """The rows that one analysis asks for, sorted by the columns that `for_each` names."""

    def __init__(self, for_each: Node, data: Node | None, files: Files) -> None:
        self.for_each, self.files = for_each, files
        self._missing = [table.get("missing") for _, table in tables_of(data)] if data else []
        self.columns = [each.text for each in for_each.each()]
        # The label of each segment that has a row in use.
        self._labels: dict[str, None] = {}
        self._scans: dict[Hashable, _SortedScan | SpecError] = {}

    @property
    def labels(self) -> list[str]:
        """The labels of the segments found so far, in their natural order."""
        labels = list(self._labels)
        return [labels[index] for index in natural_order(labels)]

    def readings(self) -> list[Reading]:
        """The account of each pass over the files, for all segments together."""
        ledgers = [x.ledger for x in self._scans.values() if isinstance(x, _SortedScan)]
        stated = (each for each in ledgers if self._is_stated(each.data))
        return [each.reading(self.files.fingerprints(each.data)) for each in stated]

    def _is_stated(self, data: Node) -> bool:
        """A check reads the rows again under its own rule for missing cells, and is no account."""
        return any(data.get("missing") is node for node in self._missing)

    def scan(self, request: TableRequest) -> _SortedScan:
        """The rows of a request, which only the first segment to ask has to read."""
        data = request.data
        texts = [node.text for node in data.scalars()]
        wanted = str((request.cells, request.columns, request.defaults, request.in_order))
        key = json.dumps([data.plain(), texts]), wanted, request.rules
        if not self._scans:
            # The first request is the analysis's own, though its kind may have added a default.
            self._missing.append(data.get("missing"))
        if key not in self._scans:
            ledger = Ledger(data)
            try:
                self._scans[key] = _SortedScan(self._labelled(request, ledger), ledger)
            except SpecError as error:
                self._scans[key] = error
        if isinstance(scan := self._scans[key], SpecError):
            raise SpecError(*scan.problems)
        return scan

    def _labelled(self, request: TableRequest, ledger: Ledger) -> Iterator[DataTable]:
        """The request's batches, with each row's segment. Groups are renamed by their reader."""
        data = request.data.changed({_KEY: self.for_each, "labels": None})
        widened = replace(request, data=data, cells={**request.cells, _KEY: Cell.LABEL})
        combiner = GroupLabels(widened, has_label=False)
        for table in map(combiner.applied, file_batches(combiner.request, ledger, self.files)):
            ledger.count(table)
            if self._is_stated(data):
                self._labels |= dict.fromkeys(table.labels[_KEY].only(~table.dropped).levels)
            if len(self._labels) > MAX_SEGMENTS:
                raise self.for_each.refusal(
                    f"`for_each` has more than the limit of {MAX_SEGMENTS:,} values.",
                    "Use a coarser column, or make groups of its values with `by`.",
                )
            yield table


class _SortedScan:
    """All the batches of one pass, with the rows of each segment in file order.

    There may be many millions of rows, so each column is held in the smallest type that is exact.
    """

    def __init__(self, batches: Iterator[DataTable], ledger: Ledger) -> None:
        vocabularies = defaultdict[str, Vocabulary](Vocabulary)
        numbers, labels = defaultdict[str, list[Array]](list), defaultdict[str, list[Array]](list)
        weights, dropped = [], []
        # The first batch also has the constants, which are not columns.
        self._first = next(batches)
        for batch in chain([self._first], batches):
            for key, x in batch.numbers.items():
                numbers[key].append(_narrowed(x))
            for key, column in batch.labels.items():
                labels[key].append(_narrowed(vocabularies[key].codes(column)))
            weights.append(_narrowed(batch.weights))
            dropped.append(batch.dropped)
        self.ledger = ledger
        self._weights, self._dropped = np.concatenate(weights), np.concatenate(dropped)
        self._numbers = {
            key: np.concatenate([*map(np.broadcast_to, parts, map(len, weights), strict=True)])
            for key, parts in numbers.items()
            if any(x.ndim for x in parts)
        }
        self._labels = {
            key: Categorical(list(vocabularies[key].index), np.concatenate(parts))
            for key, parts in labels.items()
        }
        levels, codes = self._labels.pop(_KEY)
        order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
        self._rows = dict(zip(levels, np.split(_narrowed(order), ends[:-1]), strict=False))

    def table_of(self, label: str) -> DataTable | None:
        if (rows := self._rows.get(label)) is None:
            return None
        first, rows = self._first, rows.astype(np.intp)
        own = {key: x[rows].astype(float) for key, x in self._numbers.items()}
        return DataTable(
            {**first.numbers, **own},
            {key: _taken(column, rows) for key, column in self._labels.items()},
            self._weights[rows].astype(float),
            self._dropped[rows],
        )


@np.errstate(invalid="ignore")
def _narrowed(x: Array) -> Array:
    """Return the same values as small whole numbers, if they all are."""
    for kind in (np.uint8, np.uint16, np.uint32):
        if np.array_equal(narrow := x.astype(kind), x):
            return narrow
    return x


def _taken(column: Categorical, rows: Array) -> Categorical:
    """As `Categorical.only`, in a time that does not grow with the other segments' levels."""
    held, codes = np.unique(column.codes[rows], return_inverse=True)
    return Categorical([column.levels[code] for code in held.tolist()], codes)


class SegmentFiles(Files):
    """The data files as one segment sees them: with its own rows alone.

    With no label, the first request for rows finds the segments and raises `SegmentsFound`.
    """

    def __init__(self, rows: SegmentedRows, label: str | None) -> None:
        vars(self).update(vars(rows.files))
        self.rows, self.label, self.segment_columns = rows, label, rows.columns
        # Totals are this segment's own. What is known of the files themselves stays shared.
        self._remembered = {}

    @property
    def whole(self) -> Files:
        return self.rows.files

    def named(self, file: Node) -> dict[str, Node]:
        return self.whole.remember((_KEY, "named", file.written()), lambda: self.whole.named(file))

    def open(self, name: str, data: Node, names: Iterable[str]) -> TableFile:
        wanted = tuple(names)
        key = _KEY, "open", name, data.written(), wanted
        return self.whole.remember(key, lambda: self.whole.open(name, data, wanted))

    def first_batch(self, source: TableFile, columns: tuple[int, ...]) -> RawBatch:
        return self.whole.first_batch(source, columns)

    def fingerprints(self, data: Node) -> dict[str, str]:
        return self.whole.remember((_KEY, data.written()), lambda: self.whole.fingerprints(data))


def segment_batches(request: TableRequest, ledger: Ledger, files: Files) -> Iterator[DataTable]:
    """One segment's rows of a request, with the account of the pass that read them."""
    assert isinstance(files, SegmentFiles)
    scan = files.rows.scan(request)
    if files.label is None:
        raise SegmentsFound
    ledger.draw_on(scan.ledger, f"{', '.join(files.rows.columns)} is {files.label}")
    if table := scan.table_of(files.label):
        yield table


def find_segments(rows: SegmentedRows, read: Callable[[Files], object]) -> None:
    """Find the segments by starting `read`, and refuse an analysis that reads no file's rows."""
    try:
        read(SegmentFiles(rows, None))
    except SegmentsFound:
        return
    raise rows.for_each.refusal(
        "`for_each` names a column, and this analysis reads no rows from a file.",
        "Add `file` to `data`, or use `vary` to give each case its own `data`.",
    )
