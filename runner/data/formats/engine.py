"""DuckDB, which splits large chunks into cells and counts equal rows.

No text of a user's is ever part of a query: paths and names are bound, and columns go by place.
"""

import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import Any
lazy import tempfile

import numpy as np
lazy import duckdb

from runner.core.arrays import Array
from runner.data.formats.base import Projection, RawBatch, stripped
from runner.data.formats.words import WHOLE_ID
from runner.data.table import Categorical, ones

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Chunks are read side by side, each on one thread, so nothing spills or changes order.
    "threads": 1,
    "temp_directory": "",
    "enable_external_file_cache": False,
}
_PLAIN = {
    None: "-?[0-9]+",
    ".": r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?",
    ",": "-?[0-9]+(,[0-9]+)?",
}
_starting = threading.Lock()
_database: list[Any] = []


class Unreadable(Exception):
    """The engine could not read its input; the message is the engine's."""


def query(sql: str, values: dict[str, Any], frame: Any = None) -> dict[str, Array]:
    """The columns of a query's result, by name. A data frame goes by the name `frame`."""
    with _starting:
        if not _database:
            _database.append(duckdb.connect(config=_SETTINGS))
            _database[0].execute("SET GLOBAL TimeZone = 'UTC'")
            # Prefetching takes in a column of a whole row group, however large that is.
            _database[0].execute("SET GLOBAL disable_parquet_prefetching = true")
        cursor = _database[0].cursor()
    try:
        with cursor:
            cursor.execute("SET enable_progress_bar = false")
            if frame is not None:
                cursor.register("frame", frame)
            return dict(cursor.execute(sql, values).fetchnumpy())
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise Unreadable(str(error)) from None


def exactly(path: Path) -> str:
    """A path that the engine will take neither for a pattern nor for a URL."""
    return escape(str(path.absolute()))


@contextmanager
def on_disk(content: bytes = b"") -> Iterator[str]:
    """The path of a temporary file with this content.

    On Linux the file has no name, so not even a killed process leaves a copy of the data behind.
    """
    if sys.platform == "linux":
        with tempfile.TemporaryFile() as file:
            file.write(content)
            file.flush()
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory(prefix="posterity-") as folder:
            (path := Path(folder, "chunk")).write_bytes(content)
            yield exactly(path)


def names(width: int) -> list[str]:
    """What queries call the columns of a table."""
    return [f"c{at}" for at in range(width)]


def fetch(
    relation: str, values: dict[str, Any], projection: Projection, typed: Collection[int] = ()
) -> RawBatch:
    """The rows of a relation whose columns are text, and are called as `names` calls them.

    For each place in `typed`, the relation also has the column's finite numbers, as in `d3`.
    """
    marks = dict(projection.cast)
    selected = []
    for at in projection.columns:
        if at in projection.ids:
            number = _whole_id(at, at in typed)
        elif at in marks:
            text = f"replace(c{at}, ',', '.')" if marks[at] == "," else f"c{at}"
            plain = f"regexp_full_match(c{at}, '{_PLAIN[marks[at]]}')"
            number = f"CASE WHEN {plain} THEN TRY_CAST({text} AS DOUBLE) END"
            number = f"d{at}" if at in typed else number
        else:
            selected.append(f"c{at} AS t{at}")
            continue
        selected.append(f"{number} AS n{at}")
        selected.append(f"CASE WHEN n{at} IS NULL THEN c{at} END AS t{at}")
    rest, parsed = f"FROM {relation}", [*marks, *projection.ids]
    if projection.in_runs:
        return _in_runs(f"SELECT {', '.join(selected)} {rest}", values, projection.columns, parsed)
    if projection.merged:
        rest = f", count(*) AS weight {rest} GROUP BY ALL"
    found = query(f"SELECT {', '.join(selected)} {rest}", values)
    cells = {at: coded(found[f"t{at}"]) for at in projection.columns}
    numbers = {at: np.ma.filled(found[f"n{at}"], np.nan) for at in parsed}
    size = len(found[f"t{projection.columns[0]}"])
    weights = found["weight"].astype(float) if projection.merged else ones(size)
    return RawBatch(weights, cells, numbers, projection.merged)


def _in_runs(
    sql: str, values: dict[str, Any], columns: Sequence[int], parsed: Sequence[int]
) -> RawBatch:
    """The rows of a query, with the text of each run fetched once, beside lists of its numbers."""
    texts = [f"t{at}" for at in columns]
    lists = [f"list(coalesce(n{at}, 'nan'::DOUBLE)) AS n{at}" for at in parsed]
    found = query(f"SELECT {', '.join(texts + lists)} FROM ({sql}) GROUP BY ALL", values)
    lengths = np.array([len(each) for each in found[f"n{parsed[0]}"]], np.intp)
    numbers = {
        at: np.concatenate([np.zeros(0), *map(np.ma.getdata, found[f"n{at}"])]) for at in parsed
    }
    runs = {at: coded(found[f"t{at}"]) for at in columns}
    cells = {at: Categorical(levels, codes.repeat(lengths)) for at, (levels, codes) in runs.items()}
    return RawBatch(ones(int(lengths.sum())), cells, numbers)


def _whole_id(at: int, is_typed: bool) -> str:
    """The number of an id that is a plain whole number. Any other id is left as text."""
    if is_typed:
        return f"CASE WHEN d{at} >= 0 AND d{at} < 1e15 AND d{at} = floor(d{at}) THEN d{at} END"
    return f"CASE WHEN regexp_full_match(c{at}, '{WHOLE_ID.pattern}') THEN c{at}::DOUBLE END"


def fetch_filled(
    relation: str,
    values: dict[str, Any],
    projection: Projection,
    width: int,
    typed: Collection[int] = (),
) -> RawBatch:
    """As `fetch`, without the rows that are blank in all of the relation's `width` columns."""
    batch = fetch(relation, values, projection, typed)
    blank = np.ones(len(batch.weights), bool)
    for at, (levels, codes) in batch.cells.items():
        blank &= codes == levels.index("") if "" in levels else False
        blank &= np.isnan(batch.numbers[at]) if at in batch.numbers else True
    # The other columns are worth reading only if a row may be blank.
    if not blank.any():
        return batch
    return fetch(f"{relation} WHERE {filled(width)}", values, projection, typed)


def filled(width: int) -> str:
    """The condition that a row is not blank."""
    return f"regexp_matches(concat({', '.join(names(width))}), '[^\\s\\pZ]')"


def coded(column: Array) -> Categorical:
    """A fetched column of text, in which a null is the empty cell."""
    absent = np.ma.getmaskarray(column)
    if not absent.any():
        return stripped(np.ma.getdata(column).tolist())
    levels, present = stripped(["", *np.ma.getdata(column)[~absent].tolist()])
    codes = np.zeros(len(column), present.dtype)
    codes[~absent] = present[1:]
    return Categorical(levels, codes)
