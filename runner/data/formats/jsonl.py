"""JSON and JSON Lines. Python's decoder defines each cell's text; DuckDB only finds the cells."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.core.errors import clip, listing, refusal
from runner.core.yaml_text import yaml_label
from runner.data.formats import engine
from runner.data.formats.base import (
    MAX_UNUSED_COLUMNS,
    Chunk,
    Projection,
    RawBatch,
    SkippedRows,
    TableFile,
)
from runner.data.formats.text import TextFile, Unpacked

# Deeper objects are cells, so that a log's payloads do not each become columns.
_MAX_NESTED = 8

# The keys that lead to a field, from the outermost.
type Route = tuple[str, ...]


class JsonLines(TextFile, TableFile):
    """A file with one JSON object a line. Its columns are the keys in its first chunk."""

    def __init__(
        self, path: Path | Unpacked, name: str, encoding: str, skipped: SkippedRows
    ) -> None:
        super().__init__(path, name, encoding)
        self.skipped = skipped
        records = self._records(next(self.chunks())).values()
        self.keys = list(dict.fromkeys(key for record in records for key in record))
        # A field within an object is a column too, called as in `metrics.latency`.
        inner = dict.fromkeys(route for record in records for route in _inner_routes(record))
        taken = set(self.keys)
        self.routes: list[Route] = [(key,) for key in self.keys]
        self.routes += [route for route in inner if ".".join(route) not in taken]
        self.header = [".".join(route).strip() for route in self.routes]
        self.gives_every_column = len(self.routes) <= MAX_UNUSED_COLUMNS

    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        records = self._records(chunk)
        cells = {
            at: [_text(_field(record, self.routes[at])) for record in records.values()]
            for at in columns or range(len(self.routes))
        }
        return RawBatch.of(cells, list(records), [False] * len(records))

    def read_quickly(self, chunk: Chunk, projection: Projection) -> RawBatch | None:
        if not self.is_plain(chunk):
            return None
        # The engine sees an id with its quotes and escapes, so only the decoded text will do.
        projection = projection._replace(ids=(), in_runs=False)
        values: dict[str, Any] = {"columns": dict.fromkeys(self.keys, "JSON")}
        fields = [f"j{at}" for at in range(len(self.keys))]
        found = dict(enumerate(fields))
        for at in (at for at in projection.columns if at not in found):
            key, *steps = self.routes[at]
            escaped = (step.replace("~", "~0").replace("/", "~1") for step in steps)
            values[f"route{at}"] = "/" + "/".join(escaped)
            found[at] = f"json_extract(j{self.keys.index(key)}, $route{at})"
        selected = (f"nullif({field}::VARCHAR, '\"\"') AS c{at}" for at, field in found.items())
        relation = (
            f"(SELECT {', '.join(selected)} FROM read_json($path, format = 'newline_delimited', "
            "records = true, auto_detect = false, compression = 'uncompressed', "
            f"hive_partitioning = false, columns = $columns) AS file({', '.join(fields)}))"
        )
        try:
            with engine.on_disk(chunk.content) as path:
                values["path"] = path
                batch = engine.fetch_filled(relation, values, projection, len(self.keys))
            return replace(batch, cells={at: c.renamed(_decoded) for at, c in batch.cells.items()})
        except engine.Unreadable, OSError, ValueError, RecursionError:
            return None

    def _records(self, chunk: Chunk) -> dict[int, dict[str, Any]]:
        """The objects that are not blank, by their line."""
        decoder, records = json.JSONDecoder(object_pairs_hook=_without_repeats), {}
        for line, text in enumerate(self.text(chunk).split("\n"), chunk.rows.start):
            if not text.strip() or line in self.skipped:
                continue
            try:
                record = decoder.decode(text)
                if not isinstance(record, dict):
                    raise ValueError("it is another kind of value")
                if re.search(r"\\u[dD]", text):
                    json.dumps(record, ensure_ascii=False).encode()
            except (ValueError, RecursionError) as error:
                reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
                raise self.refusal(
                    line,
                    None,
                    f"this line is not one JSON object ({clip(reason)}).",
                    'Write one object on each line, as in `{"arm": "A", "converted": true}`.',
                ) from None
            if _is_filled(record):
                records[line] = record
        return records


class JsonDocument(JsonLines):
    """A JSON file with a list of records, at its top or under the dotted key `records`."""

    def __init__(self, file: TextFile, records: str, skipped: SkippedRows) -> None:
        self.name = file.name
        text = "".join(map(file.text, file.chunks()))
        try:
            document = json.loads(text, object_pairs_hook=_without_repeats)
            if re.search(r"\\u[dD]", text):
                json.dumps(document, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise refusal(
                f"`{self.name}` is not JSON: {clip(str(error), 200)}.",
                "Correct the JSON there. If the file has one object on each line, give it the "
                "extension `.jsonl`.",
            ) from None
        self.listed = self._list_in(document, records)
        super().__init__(file.path, file.name, file.encoding, skipped)
        self.is_small = True

    def _list_in(self, document: Any, records: str) -> list[Any]:
        lists = {}
        if isinstance(document, dict):
            routes = [*((key,) for key in document), *_inner_routes(document)]
            lists = {".".join(route): _field(document, route) for route in routes}
        lists = {k: x for k, x in lists.items() if isinstance(x, list) and _has_records(x)}
        if records in lists:
            return list(lists[records])
        if not records and not lists:
            return document if isinstance(document, list) else [document]
        longest_first = sorted(lists, key=lambda key: -len(lists[key]))
        raise refusal(
            f"`{self.name}` has no list of records "
            + (f"under `{clip(records)}`." if records else "at its top."),
            f"Write `records: {yaml_label(longest_first[0])}` beside `file`. It has such lists "
            f"under {listing(longest_first)}."
            if lists
            else "Remove `records`, or check that this is the right file.",
        )

    def chunks(self) -> Iterator[Chunk]:
        yield Chunk(0, 1, range(0))

    def _records(self, chunk: Chunk) -> dict[int, dict[str, Any]]:
        records = {n: each for n, each in enumerate(self.listed, 1) if n not in self.skipped}
        for number, record in records.items():
            if not isinstance(record, dict):
                mend = 'Write each as in `{"arm": "A", "converted": true}`.'
                raise self.refusal(number, None, "this record is not a JSON object.", mend)
        return {number: record for number, record in records.items() if _is_filled(record)}


def is_document(file: TextFile) -> bool:
    """Whether a `.json` file is one value, rather than an object on each of several lines."""
    head = file.head()
    return bool(head.strip()) and not re.match(r"\s*\{.*\}\s*\n\s*\{", head)


def _has_records(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def _is_filled(record: dict[str, Any]) -> bool:
    return any(value is not None and value != "" for value in record.values())


def _decoded(source: str) -> str:
    """The text of a cell, from its JSON."""
    if source.startswith('"') and "\\" not in source:
        return source[1:-1].strip()
    return source and _text(json.loads(source)).strip()


def _inner_routes(record: dict[str, Any], above: Route = ()) -> Iterator[Route]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) < _MAX_NESTED:
            yield from _inner_routes(value, (*above, key))
        elif above:
            yield (*above, key)


def _field(value: Any, route: Route) -> Any:
    for key in route:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return "" if isinstance(value, float) and math.isnan(value) else repr(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
