"""One file's rows as typed batches: filtered, checked, and with their missing cells marked."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, clip, located, refusal
from runner.core.yaml_text import yaml_label
from runner.data.cells import CellFault, Gaps
from runner.data.computed import ColumnReader
from runner.data.expressions import RowExpression
from runner.data.files import Files
from runner.data.formats.base import Projection, RawBatch, TableFile
from runner.data.formats.header import columns_called
from runner.data.inline import check_fill, numbers_of
from runner.data.layouts import Cell, TableRequest
from runner.data.ledger import Ledger
from runner.data.structure import extra_header_rows, footnotes, frequency_column
from runner.data.table import DataTable, TypedColumn
lazy from runner.data.formats.words import WHOLE_ID
lazy from runner.data.total_rows import TotalRows

ARITHMETIC = re.compile(r"[-+(.]*[0-9][-+*/^()%.0-9eE ]*")
# A log often leaves these roles empty for none, as it does the revenue of a visit with no order.
_AMOUNTS = ("value", "per", "events", "successes")


def _are_whole(ids: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(WHOLE_ID.fullmatch, ids))) > len(ids)


class FileScan:
    """One pass over one file, for one request."""

    def __init__(
        self, request: TableRequest, source: TableFile, ledger: Ledger, files: Files
    ) -> None:
        self.request, self.source, self.ledger, self.files = request, source, ledger, files
        data, cells = request.data, request.cells
        self.reader = reader = ColumnReader(source, data, files, ledger.notations)
        self.constants = {role: np.array(float(each)) for role, each in request.defaults.items()}
        self.places = {key: at for key in cells if (at := self._place_of(key)) is not None}
        self.filter = None
        if where := data.get("where"):
            with located(where.position):
                self.filter = RowExpression(where.expression(), reader, is_filter=True)
        self.outcomes = {k: ledger.outcomes(data, k) for k in cells if cells[k] is Cell.OUTCOME}
        self.numeric = {
            key: at
            for key, at in self.places.items()
            if not cells[key].is_text and cells[key] not in (Cell.OUTCOME, Cell.ID)
        }
        ids = {key: at for key, at in self.places.items() if cells[key] is Cell.ID}
        self.textual = reader.textual
        self.textual.update(at for key, at in self.places.items() if key not in self.numeric | ids)
        for key, at in self.numeric.items():
            reader.use_as_numbers(at, counts=cells[key] is Cell.COUNT)
        others = reader.stored({*reader.numeric, *self.textual})
        self.columns = reader.stored({*others, *ids.values()})
        # The ids that nothing else reads need not be fetched as text.
        self.ids = tuple(at for at in ids.values() if at in self.columns and at not in others)
        if not self.columns:
            raise data["file"].refusal(
                "`data` does not say which columns of this file to use.",
                "Name its columns, or remove `file`.",
            )
        for key, at in self.places.items():
            ledger.columns.setdefault(key, reader.header[at])
        ledger.notes += source.vet(self.columns)
        # A total shows in the file's own numbers, and not in what is computed from them.
        observed = reader.stored(
            at for key, at in self.places.items() if key in (*self.numeric, *self.outcomes)
        )
        self.summed = {at: Cell.OPERAND for at in observed if at in reader.numeric}
        self.summed |= {at: cells[key] for key, at in self.numeric.items() if at in reader.numeric}
        self.totals = None
        if self.summed and not reader.spelling.exact:
            self.totals = TotalRows(source, self.summed)
        # Ids may well differ only in letter case, and one that is misspelt has no partner.
        self.labels_seen: dict[str, dict[str, None]] = {
            key: {}
            for key in cells
            if cells[key] is Cell.LABEL and key not in ("paired_by", "unit")
        }
        self.has_used = self.has_dropped = False

    def _place_of(self, key: str) -> int | None:
        """The place of a key's column, or None for a constant such as `trials: 10`."""
        if key in self.request.columns:
            return self.reader.place(self.request.columns[key])
        node, cell = self.request.data[key], self.request.cells[key]
        is_constant = not cell.is_text and cell not in (Cell.OUTCOME, Cell.ID)
        is_constant &= bool(ARITHMETIC.fullmatch(node.text))
        # `count: 1` says that each row is one case, even beside a column called `1`.
        is_one = (key, node.value) == ("count", 1)
        if is_constant and (is_one or not columns_called(node.text, self.source.header)):
            self.constants[key] = numbers_of(node, key, cell)
            return None
        with located(node.position):
            return self.reader.place(node.text)

    def batches(self) -> Iterator[DataTable]:
        """The file's rows that meet `where`, batch by batch."""
        source = self.source
        first = self.files.first_batch(source, self.columns)
        rows, last = 0, (first, np.zeros(0, bool))
        for number, raw in enumerate(self._raw_batches(first)):
            table, kept = self._checked(number, raw)
            used = kept & ~table.dropped
            if not number:
                self._refuse_extra_header(raw, np.flatnonzero(used))
            rows, last = rows + int(raw.weights.sum()), (raw, used) if len(used) else last
            self.has_used |= bool(used.any())
            self.has_dropped |= bool(table.dropped.any())
            if (kept := kept | table.dropped).any():
                yield table.only(kept)
        self.ledger.read[source] = rows
        if not rows:
            raise refusal(
                f"`{source.name}` has no rows below its header.",
                "Add rows, or leave `data` out to see the prior.",
            )
        if self.totals:
            self.totals.judge()
        self._refuse_footnotes(*last)
        if source.is_small:
            self._refuse_frequencies(first)

    def _raw_batches(self, first: RawBatch) -> Iterator[RawBatch]:
        yield first
        if self.source.is_small:
            return
        # The first batch has been read by now, and has mostly settled the decimal marks.
        merges_well = partial(self.files.merges_well, self.source)
        if not (self.request.in_order or self.ids) and merges_well(self.columns):
            projection = Projection(self.columns, merged=True)
        else:
            places = [at for at in self.reader.numeric if at not in self.textual]
            texts = tuple(at for at in self.columns if at not in (*places, *self.ids))
            are_whole = all(map(_are_whole, (first.cells[at].levels for at in self.ids)))
            projection = Projection(
                self.columns,
                cast=tuple((at, self.reader.mark(at)) for at in places),
                ids=self.ids,
                in_runs=bool(self.ids and texts and are_whole) and merges_well(texts),
            )
        batches = self.files.batches(self.source, projection)
        next(batches)
        yield from batches

    def _checked(self, number: int, raw: RawBatch) -> tuple[DataTable, Array]:
        """A batch's table and the mask of `where`. A fault or a likely total needs row numbers."""
        try:
            table, kept, filled = self._typed(raw)
        except CellFault as fault:
            if raw.rows is None:
                return self._checked(number, self.source.numbered(number, self.columns))
            row, at, cause, mend = fault.args
            if not number:
                self._refuse_extra_header(raw, np.array([row]))
            skip = self.source.skipped.mend([int(raw.rows[row])])
            mend += f" If the row is not data, {skip}."
            raise self.source.refusal(raw.rows[row], at, cause, mend) from None
        used = kept & ~table.dropped
        if self.totals:
            columns = {at: self.reader.numbers(raw, at, c).values for at, c in self.summed.items()}
            if raw.rows is None and self.totals.needs_order(columns, used):
                return self._checked(number, self.source.numbered(number, self.columns))
            self.totals.watch(raw, columns, used)
        for key, outcomes in self.outcomes.items():
            at = self.places[key]
            rows = used & ~filled[key] if key in filled else used
            held = self.reader.cells(raw, at).only(rows)
            outcomes.record(held, raw.weights[rows], partial(self._locate, at))
        for key, rows in filled.items():
            self.ledger.filled[self.reader.header[self.places[key]]] += raw.weights[rows].sum()
        for key, seen in self.labels_seen.items():
            seen.update(dict.fromkeys(table.labels[key].only(used).levels))
        return table, kept

    def _filtered(self, raw: RawBatch) -> tuple[Array, Gaps]:
        """The mask of the rows that `where` keeps, and the gaps that leave others open."""
        if not self.filter:
            return np.ones(len(raw.weights), bool), []
        with located(self.request.data["where"].position):
            values, missing, unfit = self.filter.read(raw)
        if unfit.any():
            raise self.filter.fault(raw, int(np.argmax(unfit)))
        return values == 1, self.filter.gaps(raw, missing)

    def _typed(self, raw: RawBatch) -> tuple[DataTable, Array, dict[str, Array]]:
        """The table, the mask of `where`, and by key the rows that took the number in `missing`."""
        reader, cells, size = self.reader, self.request.cells, len(raw.weights)
        kept, gaps = self._filtered(raw)
        columns = {key: self._column(raw, key) for key in self.places}
        filled, fill = {}, reader.spelling.fill
        for key, at in self.places.items():
            values, missing, unfit = columns[key]
            if not (lacking := kept & missing).any():
                continue
            if fill is None or cells[key].is_text or cells[key] is Cell.ID:
                gaps += reader.gaps(raw, at, lacking)
            else:
                check_fill(self.request.data, reader.header[at], cells[key])
                columns[key] = TypedColumn(np.where(missing, fill, values), missing, unfit)
                filled[key] = lacking
        dropped = np.zeros(size, bool)
        for at, lacking in gaps:
            if lacking.any():
                dropped |= lacking
                self.ledger.lacking.add(self.source.header[at])
        if dropped.any() and not reader.spelling.drops:
            row = int(np.argmax(dropped))
            at = next(at for at, lacking in gaps if lacking[row])
            text = raw.cells[at].text(row)
            cause = f"the value is missing ({f'`{clip(text)}`' if text else 'the cell is empty'})."
            mend = reader.spelling.gap_mend
            amounts = [self.places.get(key) for key in _AMOUNTS]
            if not text and fill is None and at in amounts:
                mend = f"If an empty cell means zero, add `missing: 0`. Otherwise {mend.lower()}"
            raise CellFault(row, at, cause, mend)
        used = kept & ~dropped
        for key, at in self.places.items():
            values, _, unfit = columns[key]
            if (unfit := unfit & used).any():
                row = int(np.argmax(unfit))
                raise reader.fault(raw, at, cells[key], row, values[row])
        tested = reader.stored(self.filter.inputs if self.filter else ())
        for at in reader.numeric:
            values = reader.numbers(raw, at, self.summed.get(at, Cell.OPERAND)).values
            reader.check_notation(raw, at, values, used | (at in tested))
        numbers = self.constants | {k: c.values for k, c in columns.items() if not cells[k].is_text}
        labels = {k: reader.cells(raw, at) for k, at in self.places.items() if cells[k].is_text}
        if breach := self.request.first_breach(DataTable(numbers, labels, raw.weights, ~used)):
            raise CellFault(breach[0], None, *breach[1:])
        return DataTable(numbers, labels, raw.weights, dropped), kept, filled

    def _column(self, raw: RawBatch, key: str) -> TypedColumn:
        at, cell = self.places[key], self.request.cells[key]
        reader = self.reader
        if key in self.outcomes:
            return reader.with_own_gaps(raw, at, self.outcomes[key].read(reader.cells(raw, at)))
        if cell is Cell.ID:
            return reader.with_own_gaps(raw, at, reader.ids(raw, at))
        if cell.is_text:
            return reader.with_own_gaps(raw, at, reader.labels(raw, at, cell))
        return reader.numbers(raw, at, cell)

    def _locate(self, at: int, text: str) -> str:
        return f"`{self.source.name}`, row {self.reader.rows_with(at, text)[0]}"

    def _refuse_extra_header(self, raw: RawBatch, rows: Array) -> None:
        """Refuse if any of these rows of the first batch is part of the header."""
        count = extra_header_rows(raw, {*self.textual, *self.ids}, self.reader.spelling)
        if (rows < count).any():
            numbers = np.asarray(raw.rows)[:count].tolist()
            raise self._not_data(
                numbers[0],
                "more of the header, as surveys export it",
                f"write {self.source.skipped.line(numbers)} beside `file`",
            )

    def _refuse_footnotes(self, raw: RawBatch, used: Array) -> None:
        rows = [] if self.reader.spelling.exact else list(footnotes(raw))
        if used[rows].any():
            numbers = np.asarray(raw.rows)[rows].tolist()
            text = "".join(cells.text(rows[0]) for cells in raw.cells.values())
            what = f"a note (`{clip(text)}`)"
            raise self._not_data(numbers[0], what, self.source.skipped.mend(numbers))

    def _not_data(self, row: int, what: str, how: str) -> SpecError:
        return self.source.refusal(
            row,
            None,
            f"this row looks like {what}, and would be counted as data.",
            f"To leave it out, {how}. If it is data, add `exact_labels: true`.",
        )

    def _refuse_frequencies(self, raw: RawBatch) -> None:
        case = self.places.get(self.request.case or "")
        if case is None or "count" in self.request.data:
            return
        if len(self.reader.cells(raw, case).levels) < 2:
            return
        measured = next((at for at in self.reader.stored([case]) if at in self.summed), None)
        used = self.reader.stored(self.places.values())
        at = frequency_column(raw, self.source.header, used, measured)
        if at is not None:
            name = self.source.header[at]
            raise refusal(
                f"`{self.source.name}` looks like a frequency table: it has one row for each "
                f"combination of its labels, beside the counts in `{clip(name)}`. Each row would "
                "count as one case.",
                f"Add `count: {yaml_label(name)}` beside `file`. If each row is one case, "
                "add `count: 1`.",
            )
