"""A data file of any format, read chunk by chunk so that memory stays level."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple
lazy from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, clip, refusal
from runner.core.progress import report_progress
from runner.data.table import Categorical, ones
from runner.spec.nodes import Node

WORKERS = min(4, os.cpu_count() or 1)
# Enough rows to hide the cost of a query, and few enough to take some tens of megabytes.
CHUNK_ROWS = 1 << 18
# In a format that stores each column apart, more than this are not read unless they are in use.
MAX_UNUSED_COLUMNS = 50
# A large file is probed in so many chunks, for so many bytes or rows each time. Ids that come twice
# in ten million shuffled rows then repeat in the sample about 20 times.
_MAX_PROBED, _PROBES, _PROBE_BYTES, _PROBE_ROWS = 64, 7, 1 << 12, 256


class Chunk(NamedTuple):
    """Whole rows of a file. Where chunks end depends on the file alone, and so do sums."""

    number: int
    # How much of the file has been read once this has.
    share: float
    # The numbers that an editor shows for its rows.
    rows: range
    content: bytes = b""

    def probes(self) -> Iterator[Chunk]:
        """A few of its rows, as a sample of the file. The second chunk may be nearly all of it."""
        content = self.content
        count = _PROBES if self.number == 1 else int(self.number < _MAX_PROBED)
        for share in (each / count for each in range(count)):
            start = content.rfind(b"\n", 0, int(share * len(content))) + 1
            end = content.rfind(b"\n", 0, start + _PROBE_BYTES) + 1
            rows = self.rows[int(share * len(self.rows)) :][:_PROBE_ROWS]
            yield self._replace(rows=rows, content=content[start:end])


class Projection(NamedTuple):
    """Which columns to fetch, by their places in the header, and how."""

    columns: tuple[int, ...]
    # Whether equal rows may come as one, with a weight.
    merged: bool = False
    # Columns whose plain numbers may come already parsed, each with its decimal mark if known.
    cast: tuple[tuple[int, str | None], ...] = ()
    # Columns of ids, which may come as the numbers that `words.id_numbers` gives them.
    ids: tuple[int, ...] = ()
    # Whether the engine should fetch runs of equal text, to save making a string for every cell.
    in_runs: bool = False


class SkippedRows(frozenset[int]):
    """The numbers of the rows that `skip_rows` leaves out."""

    # Whether `file` may name several files, in each of which the same rows would be left out.
    is_shared = False

    @classmethod
    def of(cls, data: Node) -> SkippedRows:
        """The rows that `data` skips."""
        rows = data["skip_rows"].each() if "skip_rows" in data else []
        skipped = cls(row.count("A row of `skip_rows`") for row in rows)
        skipped.is_shared = len(data["file"].each()) > 1 or "*" in data["file"].written()
        return skipped

    def line(self, rows: Iterable[int]) -> str:
        """The line to paste so that these rows are left out as well."""
        return f"`skip_rows: {sorted(self.union(rows))}`"

    def mend(self, rows: Iterable[int]) -> str:
        """How to leave out these rows of one file, as the end of a sentence."""
        if self.is_shared:
            return "take it out of the file"
        return f"write {self.line(rows)} beside `file`"


@dataclass(frozen=True)
class RawBatch:
    """A chunk's rows that are not blank, as text without the spaces round it."""

    weights: Array
    # At least the columns that were asked for.
    cells: dict[int, Categorical]
    # Cells that are already numbers, with NaN where only the text tells.
    numbers: dict[int, Array] = field(default_factory=dict)
    merged: bool = False
    # In a numbered batch: each row's number, and the mask of those just below a blank row.
    rows: Array | None = None
    after_blank: Array | None = None

    @classmethod
    def of(
        cls, columns: Mapping[int, Sequence[str]], rows: Sequence[int], after_blank: Sequence[bool]
    ) -> RawBatch:
        """A numbered batch."""
        cells = {at: stripped(column) for at, column in columns.items()}
        numbers, blanks = np.array(rows, np.int64), np.array(after_blank, bool)
        return cls(ones(len(rows)), cells, rows=numbers, after_blank=blanks)

    def merged_on(self, columns: Sequence[int]) -> RawBatch:
        """Rows that are equal in these columns as one, in an order set by what they hold."""
        kinds = np.zeros(len(self.weights), np.intp)
        for at in columns:
            levels, codes = self.cells[at]
            ranks = np.argsort(sorted(range(len(levels)), key=levels.__getitem__))
            kinds = np.unique(kinds * len(levels) + ranks[codes], return_inverse=True)[1]
        rows = np.unique(kinds, return_index=True)[1]
        cells = {at: self.cells[at].only(rows) for at in columns}
        return RawBatch(np.bincount(kinds, self.weights), cells, merged=True)

    def bytes_held(self) -> int:
        """About how much memory the batch takes."""
        texts = sum(
            cells.codes.nbytes + 60 * len(cells.levels) + sum(map(len, cells.levels))
            for cells in self.cells.values()
        )
        numbers = sum(column.nbytes for column in self.numbers.values())
        return texts + numbers + self.weights.nbytes * (self.merged or self.rows is not None)


def stripped(cells: Sequence[str]) -> Categorical:
    """The cells without the spaces round them, in the smallest codes that serve."""
    levels, codes = Categorical.of(cells).renamed(str.strip)
    return Categorical(levels, codes.astype(np.min_scalar_type(len(levels))))


class TableFile(ABC):
    """A file's table. A format says how to cut it into chunks, and how to read one."""

    name: str
    header: list[str]
    skipped: SkippedRows
    # What sets the custom for the decimal mark. None where the format itself has a point.
    separator: str | None = None
    # Whether the first chunk is all there is.
    is_small: bool
    # Whether a numbered batch has every column, whichever are asked for.
    gives_every_column = True
    # A pass over the file keeps its probes, so that it need not be read again for them.
    _probes: list[Chunk] | None = None

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """The file's chunks, in order."""

    @abstractmethod
    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        """The rows that are not skipped, in order and numbered. None asks for every column."""

    def read_quickly(self, chunk: Chunk, projection: Projection) -> RawBatch | None:
        """The same cells without their row numbers, if this chunk can be read faster so."""
        return None

    def vet(self, columns: Sequence[int]) -> list[str]:
        """Refuse what the format shows to be wrong with these columns, and give any notes."""
        return []

    def numbered(self, number: int, columns: Sequence[int]) -> RawBatch:
        """The numbered batch of one chunk."""
        chunk = next(islice(self.chunks(), number, None))
        return self.read_numbered(chunk, None if self.gives_every_column else columns)

    def probed(self, columns: Sequence[int]) -> list[dict[int, Categorical]]:
        """A few rows from each chunk after the first, but none that cut a quoted cell in two."""

        def cells_of(probe: Chunk) -> dict[int, Categorical]:
            try:
                return self.read_numbered(probe, columns).cells
            except SpecError:
                return {}

        chunks = islice(self.chunks(), 1, _MAX_PROBED)
        probes = self._probes or [probe for chunk in chunks for probe in chunk.probes()]
        with ThreadPoolExecutor(WORKERS) as pool:
            return list(filter(None, pool.map(cells_of, probes)))

    def after_the_first(self, projection: Projection) -> Iterator[RawBatch]:
        """The other chunks' batches in order, while the next few are being read."""
        waiting: deque[tuple[float, Future[RawBatch]]] = deque()
        probes: list[Chunk] = []

        def finished() -> RawBatch:
            share, batch = waiting.popleft()
            report_progress(f"Reading {self.name}", share)
            return batch.result()

        with ThreadPoolExecutor(WORKERS) as pool:
            for chunk in islice(self.chunks(), 1, None):
                waiting.append((chunk.share, pool.submit(self._read, chunk, projection)))
                probes += chunk.probes()
                if len(waiting) > WORKERS:
                    yield finished()
            self._probes = probes
            while waiting:
                yield finished()

    def _read(self, chunk: Chunk, projection: Projection) -> RawBatch:
        # Totals and notes gather at the end of a file, and go on below a skipped one.
        if chunk.share == 1 or any(row in chunk.rows for row in self.skipped):
            columns = None if self.gives_every_column else projection.columns
            return self.read_numbered(chunk, columns)
        if batch := self.read_quickly(chunk, projection):
            return batch
        batch = self.read_numbered(chunk, projection.columns)
        return batch.merged_on(projection.columns) if projection.merged else batch

    def refusal(self, row: int, at: int | None, cause: str, mend: str) -> SpecError:
        """A refusal that names the file, the row and, if it is given, the column."""
        name = self.header[at] if at is not None and at < len(self.header) else ""
        column = f", column `{clip(name)}`" if name else ""
        return refusal(f"`{self.name}`, row {row}{column}: {cause}", mend)
