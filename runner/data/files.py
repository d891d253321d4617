"""The data files of one run: where they are, their fingerprints, and what has been read."""

import re
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
lazy import shutil
lazy import tempfile

from runner.core.digests import Digest, start_hashing
from runner.core.errors import SpecError, clip, located, refusal
from runner.data.layouts import tables_of
from runner.data.spelling import folded
from runner.spec.nodes import Node
lazy from runner.data.formats.base import Projection, RawBatch, SkippedRows, TableFile
lazy from runner.data.formats.delimited import (
    Delimited,
    find_dialect,
    refuse_late_header,
    separator_of,
)
lazy from runner.data.formats.frames import save_frame
lazy from runner.data.formats.header import columns_called
lazy from runner.data.formats.jsonl import JsonDocument, JsonLines, is_document
lazy from runner.data.formats.labelled import READERS, LabelledFile
lazy from runner.data.formats.parquet import Parquet
lazy from runner.data.formats.text import TextFile, Unpacked, encoding_of
lazy from runner.data.formats.workbook import Workbook
lazy from runner.data.paths import find_files

# What is kept of large files for the next analysis. Merged rows take next to none of it.
MAX_KEPT_BYTES = 1 << 27
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
_LFS_POINTER = b"version https://git-lfs."


class Files:
    """Finds and opens the data files of the specs in `folder`, and shares what it has read."""

    # The columns that have one value in all the rows, where these are the files of one segment.
    segment_columns: Sequence[str] = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Where each data frame has been saved, by its name.
        self._saved: dict[str, Path] = {}
        self._hashes: dict[str, Digest] = {}
        self._remembered: dict[Hashable, Any] = {}
        self._kept: dict[tuple[TableFile, Projection], list[RawBatch]] = {}
        self._room = MAX_KEPT_BYTES
        self._foreseen: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts with nothing read."""
        return Files, (self.folder,)

    @property
    def whole(self) -> Files:
        """The same files with all their rows, where these are those of one segment."""
        return self

    def foresee(self, data: Node) -> None:
        """Learn of data that will be read, so that one pass over a file serves every analysis."""
        tables = [data, *(own for _, own in (data.get("groups") or data).items())]
        if any("file" in table for table in tables):
            for table in tables:
                for node in table.scalars():
                    self._foreseen.add(node.text)
                    for words in re.findall(r"\"(.*?)\"|'(.*?)'|([\w.]+)", node.text):
                        self._foreseen.update(words)

    def fingerprints(self, data: Node) -> dict[str, str]:
        """The SHA-256 of each file that `data` names, by its path from the spec's folder."""
        named: dict[str, Node] = {}
        for _, table in tables_of(data):
            if "file" in table:
                named |= self.named(table["file"])
        hashes = {}
        for name, entry in named.items():
            with reading(name, entry):
                hashes[name] = self._hashes[name].hex()
        return hashes

    def named(self, file: Node) -> dict[str, Node]:
        """The files that a `file` key names. They are hashed while they are being read."""
        if file.text in file.source.frames:
            found = self._frame(file)
        else:
            found = find_files(file, self.folder)
        new = {name: Digest.of(self._path(name)) for name in found if name not in self._hashes}
        self._hashes |= new
        start_hashing(new.values())
        self._refuse_copies({name: entry for name, entry in found.items() if "*" in entry.text})
        return found

    def _frame(self, entry: Node) -> dict[str, Node]:
        if entry.text not in self._saved:
            folder = tempfile.mkdtemp(prefix="posterity-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with located(entry.position):
                save_frame(entry.source.frames[entry.text], path := Path(folder, "frame.parquet"))
            self._saved[entry.text] = path
        return {entry.text: entry}

    def _path(self, name: str) -> Path:
        return self._saved.get(name) or self.folder / name

    def _refuse_copies(self, matched: dict[str, Node]) -> None:
        first: dict[str, str] = {}
        for name, entry in sorted(matched.items(), key=lambda each: len(each[0])):
            with reading(name, entry):
                original = first.setdefault(self._hashes[name].hex(), name)
            if original != name:
                raise entry.refusal(
                    f"`{clip(name)}` has the same bytes as `{clip(original)}`, so their rows would "
                    "count twice.",
                    f"Delete `{clip(name)}`. If both are meant, list the files by name.",
                )

    def remember[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made only once for each key."""
        if key not in self._remembered:
            self._remembered[key] = make()
        found: T = self._remembered[key]
        return found

    def open(self, name: str, data: Node, names: Iterable[str]) -> TableFile:
        """A file as a table, whose header is found with the help of its columns' `names`."""
        path, wanted = self._path(name), {folded(each) for each in names}
        ending, encoding, skipped = path.suffix.lower(), encoding_of(data), SkippedRows.of(data)
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise refusal(
                    f"`{name}` is a Git LFS pointer, and not the file that it points to.",
                    "Run `git lfs pull`. In GitHub Actions, give `actions/checkout` `lfs: true`.",
                )
        if is_packed := ending == ".gz":
            ending = Path(path.stem).suffix.lower()
            if ending in (*_WORKBOOKS, *_PARQUET, *READERS):
                raise refusal(
                    f"`{name}` is not a text file, and only text files can be read from `.gz`.",
                    "Unpack it.",
                )
        if "records" in data and ending != ".json":
            raise data.key("records").refusal(
                f"`records` is for a `.json` file, and `{name}` is not one.", "Remove `records`."
            )
        if ending in _WORKBOOKS:
            book = self.remember(path, lambda: Workbook(path, name))
            return book.sheet(data.get("sheet"), wanted, skipped)
        if "sheet" in data:
            raise data.key("sheet").refusal(
                f"`{name}` is not a workbook, so it has no sheets.", "Remove `sheet`."
            )
        key = path, encoding, skipped, skipped.is_shared
        if ending in _PARQUET:
            return self.remember(key, lambda: Parquet(path, name, skipped))
        if ending in READERS:
            stated = encoding if "encoding" in data else None
            return self.remember((key, stated), lambda: LabelledFile(path, name, stated, skipped))
        content = self.remember(path, lambda: Unpacked(path, name)) if is_packed else path
        text = TextFile(content, name, encoding)
        if ending in _JSON:
            records = data.text_of("records")
            lines = self.remember(
                (key, records),
                lambda: (
                    JsonDocument(text, records, skipped)
                    if ending == ".json" and (records or is_document(text))
                    else JsonLines(content, name, encoding, skipped)
                ),
            )
            if lines.header:
                return lines
        else:
            head = self.remember(key, text.head)
            if dialect := find_dialect(head, separator_of(data), wanted, skipped):
                refuse_late_header(head, name, dialect, wanted)
                return self.remember(
                    (key, dialect), lambda: Delimited(content, name, encoding, dialect, skipped)
                )
        raise refusal(f"`{name}` is empty: it has no rows.", "Give it a header and rows of data.")

    def first_batch(self, source: TableFile, columns: tuple[int, ...]) -> RawBatch:
        """The numbered rows of the first chunk, with at least these columns."""
        key = (source, None if source.gives_every_column else columns)
        return self.remember(key, lambda: source.numbered(0, columns))

    def batches(self, source: TableFile, projection: Projection) -> Iterator[RawBatch]:
        """One batch for each chunk of the file, in order."""
        yield self.first_batch(source, projection.columns)
        if not source.is_small:
            for batch in self._kept_or_read(source, self._widened(source, projection)):
                yield batch.merged_on(projection.columns) if batch.merged else batch

    def merges_well(self, source: TableFile, columns: tuple[int, ...]) -> bool:
        """Whether merging equal rows leaves at most a quarter of the first chunk's."""
        sample = self.first_batch(source, columns)
        return 4 * len(sample.merged_on(columns).weights) <= len(sample.weights)

    def _widened(self, source: TableFile, projection: Projection) -> Projection:
        """A projection that serves other analyses as well, where that costs little."""
        if not projection.merged:
            return projection
        for known, other in self._kept:
            if known is source and other.merged and set(projection.columns) <= set(other.columns):
                return other
        columns = projection.columns
        foreseen = {at for name in self._foreseen for at in columns_called(name, source.header)}
        for at in sorted(foreseen.difference(columns)):
            if self.merges_well(source, (*columns, at)):
                columns = (*columns, at)
        return Projection(columns, merged=True)

    def _kept_or_read(self, source: TableFile, projection: Projection) -> Iterator[RawBatch]:
        if (source, projection) in self._kept:
            yield from self._kept[source, projection]
            return
        batches, size = [], 0
        for batch in source.after_the_first(projection):
            size += batch.bytes_held()
            batches.append(batch)
            if size > self._room:
                batches.clear()
            yield batch
        if size <= self._room:
            self._kept[source, projection] = batches
            self._room -= size


@contextmanager
def reading(name: str, entry: Node) -> Iterator[None]:
    """Place a file's problems at the entry of the spec that names it, with tabs made visible."""
    try:
        with located(entry.position):
            yield
    except SpecError as error:
        shown = (
            replace(
                each, cause=each.cause.replace("\t", "\\t"), mend=each.mend.replace("\t", "\\t")
            )
            for each in error.problems
        )
        raise SpecError(*shown) from None
    except OSError as error:
        raise entry.refusal(
            f"`{name}` can't be read: {error.strerror}.",
            "Check its permissions, and close any program that holds it.",
        ) from None
