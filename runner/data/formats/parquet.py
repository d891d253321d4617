"""Parquet, through DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from runner.core.errors import refusal
from runner.data.formats import engine
from runner.data.formats.base import (
    CHUNK_ROWS,
    MAX_UNUSED_COLUMNS,
    Chunk,
    Projection,
    RawBatch,
    SkippedRows,
    TableFile,
)
from runner.data.table import ones

# The first chunk is a sample, short enough to read as text.
FIRST_ROWS = 1 << 14
# Past this, the columns in use of one row group are split before they are read in chunks.
MAX_GROUP_BYTES = 1 << 25
_FILE = "read_parquet($path, hive_partitioning = false)"


class Parquet(TableFile):
    """A Parquet file. Cells are given as the text that a CSV of the same table would hold."""

    def __init__(self, path: Path, name: str, skipped: SkippedRows) -> None:
        self.name, self.skipped, self.values = name, skipped, {"path": engine.exactly(path)}
        with self._readable():
            described = engine.query(f"SELECT * FROM (DESCRIBE FROM {_FILE})", self.values)
            counted = engine.query(f"SELECT count(*) AS size FROM {_FILE}", self.values)
        self.header = [str(column).strip() for column in described["column_name"]]
        self.types, self.size = list(described["column_type"]), int(counted["size"][0])
        self.is_small = self.size <= FIRST_ROWS
        self.gives_every_column = self.is_small and len(self.header) <= MAX_UNUSED_COLUMNS
        # A FLOAT goes by its text, so that 0.1 is not 0.10000000149.
        self.typed = [
            at
            for at, kind in enumerate(self.types)
            if kind in ("DOUBLE", "BIGINT", "INTEGER", "SMALLINT", "TINYINT")
        ]

    def chunks(self) -> Iterator[Chunk]:
        yield Chunk(0, 0, range(1, FIRST_ROWS + 1))
        for number, start in enumerate(range(FIRST_ROWS, self.size, CHUNK_ROWS), 1):
            yield Chunk(number, start / self.size, range(start + 1, start + CHUNK_ROWS + 1))

    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        places = columns or range(len(self.header))
        relation, values = self._relation(chunk)
        sql = f"SELECT place, {', '.join(f'c{at}' for at in places)} FROM {relation}"
        with self._readable():
            found = engine.query(sql, values)
            # The other columns are worth reading only if a row may be blank.
            if all("" in engine.coded(found[f"c{at}"]).levels for at in places):
                found = engine.query(f"{sql} WHERE {engine.filled(len(self.header))}", values)
        kept = ~np.isin(found["place"], list(self.skipped))
        cells = {at: engine.coded(found[f"c{at}"][kept]) for at in places}
        return RawBatch(ones(int(kept.sum())), cells, rows=found["place"][kept])

    def read_quickly(self, chunk: Chunk, projection: Projection) -> RawBatch:
        with self._readable():
            relation, values = self._relation(chunk)
            return engine.fetch_filled(relation, values, projection, len(self.header), self.typed)

    def after_the_first(self, projection: Projection) -> Iterator[RawBatch]:
        """Each chunk of a large row group would decode it anew, so one pass first splits it."""
        with self._readable():
            sizes = engine.query(
                "SELECT sum(total_uncompressed_size)::DOUBLE AS size FROM parquet_metadata($path) "
                "WHERE list_contains($names, trim(path_in_schema)) GROUP BY row_group_id",
                self.values | {"names": [self.header[at] for at in projection.columns]},
            )["size"]
        if sizes.max(initial=0) <= MAX_GROUP_BYTES:
            yield from super().after_the_first(projection)
            return
        columns = engine.names(len(self.header))
        kept = [c if at in projection.columns else f"NULL AS {c}" for at, c in enumerate(columns)]
        # A row that is empty in every column in use must still count as a row.
        others = [at for at in range(len(columns)) if at not in projection.columns]
        for at in others[:1]:
            kept[at] = f"1 AS c{at}"
        with engine.on_disk() as path, self._readable():
            split = copy(self)
            engine.query(
                f"COPY (SELECT {', '.join(kept)} FROM {_FILE} AS file({', '.join(columns)})) "
                f"TO $to (FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE {CHUNK_ROWS // 4})",
                self.values | {"to": path},
            )
            split.values = {"path": path}
            yield from TableFile.after_the_first(split, projection)

    def _relation(self, chunk: Chunk) -> tuple[str, dict[str, Any]]:
        columns = engine.names(len(self.header))
        # NaN is missing, and a whole number that a data frame kept as a float has no `.0`.
        selected = [
            f"regexp_replace({column}::VARCHAR, '\\.0$|^-?nan$', '') AS {column}"
            if kind in ("FLOAT", "DOUBLE")
            else f"{column}::VARCHAR AS {column}"
            for column, kind in zip(columns, self.types, strict=True)
        ]
        selected += [
            f"CASE WHEN isfinite(file.c{at}::DOUBLE) THEN file.c{at}::DOUBLE END AS d{at}"
            for at in self.typed
        ]
        relation = (
            f"(SELECT {', '.join(selected)}, file_row_number + 1 AS place "
            f"FROM {_FILE} AS file({', '.join(columns)}) "
            "WHERE file_row_number >= $start AND file_row_number < $end)"
        )
        return relation, self.values | {"start": chunk.rows.start - 1, "end": chunk.rows.stop - 1}

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except engine.Unreadable:
            raise refusal(
                f"`{self.name}` is not a Parquet file that can be read.",
                "Save it again, or give it the extension of its actual format.",
            ) from None
