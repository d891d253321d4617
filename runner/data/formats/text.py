"""A text file as chunks of UTF-8 that end where rows end."""

import codecs
import io
import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from typing import IO
lazy import gzip
lazy import shutil
lazy import tempfile
lazy import zlib

import numpy as np

from runner.core.errors import SpecError, clip, refusal
from runner.data.formats.base import CHUNK_ROWS, Chunk
from runner.spec.nodes import Node

# Up to this size a file is one chunk, which Python reads sooner than DuckDB starts.
SMALL_BYTES = 1 << 21
# A larger file has a short first chunk, as a sample, and a short last one, where totals stand.
END_BYTES = 1 << 17
CHUNK_BYTES = 1 << 23
MAX_ROW_BYTES = 1 << 25


def encoding_of(data: Node) -> str:
    """The codec that `encoding` names; UTF-8 by default."""
    written = data.text_of("encoding", "utf-8")
    try:
        "".encode(written)
        io.TextIOWrapper(io.BytesIO(), written)
        return codecs.lookup(written).name
    except LookupError, ValueError:
        raise data["encoding"].refusal(
            f"There is no encoding `{clip(written)}`.",
            "Write one such as `utf-8`, `cp1252` (Windows), `latin-1` or `utf-16`.",
        ) from None


def occurrences(content: bytes, character: str, end: int | None = None) -> int:
    """How often an ASCII character occurs: as `bytes.count`, but several times as fast."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8)[:end] == ord(character)))


def last_line_end(content: bytes) -> int:
    """The length of the whole lines at the start of `content`."""
    return content.rfind(b"\n") + 1


def _is_binary(head: bytes) -> bool:
    return head.count(0) > len(head) // 10


class Unpacked:
    """The content of a `.gz` file, in a nameless temporary file that can't be left behind."""

    def __init__(self, path: Path, name: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        try:
            with gzip.open(path) as packed:
                shutil.copyfileobj(packed, self._file, CHUNK_BYTES)
        except gzip.BadGzipFile, EOFError, zlib.error:
            raise refusal(
                f"`{name}` is not a complete gzip file.",
                "Compress or copy it again, or give it the extension of its actual format.",
            ) from None
        self._file.flush()

    def stat(self) -> os.stat_result:
        """As for a path."""
        return os.fstat(self._file.fileno())

    def open(self, _mode: str) -> AbstractContextManager[IO[bytes]]:
        """The file, at its start. All readers share it, so each must seek before it reads on."""
        self._file.seek(0)
        return nullcontext(self._file)


class TextFile:
    """The bytes and the encoding of a file whose rows are lines of text."""

    def __init__(self, path: Path | Unpacked, name: str, encoding: str) -> None:
        self.path, self.name, self.encoding = path, name, encoding
        self.is_small = path.stat().st_size <= SMALL_BYTES

    def chunks(self) -> Iterator[Chunk]:
        """The file, cut at the ends of lines."""
        return self.cut(last_line_end)

    def cut(self, last_row_end: Callable[[bytes], int]) -> Iterator[Chunk]:
        """The file, cut where `last_row_end` finds the end of a row in some content."""
        numbers, rest, line = count(), b"", 1
        for part, share in self._parts():
            content = rest + part
            end = last_row_end(content) if share < 1 else len(content)
            if not end and len(content) > MAX_ROW_BYTES:
                end = len(content)
            if end or share == 1:
                after = line + occurrences(content, "\n", end)
                yield Chunk(next(numbers), share, range(line, after + (share == 1)), content[:end])
                line = after
            rest = content[end:]

    def _parts(self) -> Iterator[tuple[bytes, float]]:
        size = self.path.stat().st_size
        decoder = codecs.getincrementaldecoder(self.encoding)()
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        with self.path.open("rb") as file:
            head = file.read(END_BYTES)
            has_newlines = b"\n" in head and not re.search(b"\r[^\n]", head)
            as_saved = self.encoding == "utf-8" and has_newlines and not _is_binary(head[:200])
            step = min(CHUNK_BYTES, CHUNK_ROWS * len(head) // max(1, head.count(b"\n")))
            inner = [] if self.is_small else range(END_BYTES, size - END_BYTES, step)
            start = 0
            for end in [*inner, size - END_BYTES, size] if inner else [size]:
                if as_saved:
                    # A part that ends with a line is mostly a chunk as it stands, with no copy.
                    file.seek(end)
                    end = min(size, end + len(file.readline(MAX_ROW_BYTES)))
                if end <= start and start:
                    continue
                file.seek(start)
                part = file.read(end - start)
                if not as_saved:
                    try:
                        part = lines.decode(part, end == size).encode()
                    except UnicodeError:
                        raise self._undecodable() from None
                if not start and _is_binary(part[:200]):
                    raise self._undecodable()
                yield part, end / size if size else 1
                start = end

    def head(self) -> str:
        """The text of the first chunk."""
        return self.text(next(self.chunks()))

    def text(self, chunk: Chunk) -> str:
        """The text of a chunk."""
        try:
            # Files that were joined end to end keep a byte-order mark each.
            return chunk.content.decode().replace("\ufeff", "")
        except UnicodeDecodeError as error:
            line = chunk.rows.start + chunk.content.count(b"\n", 0, error.start)
            raise self._undecodable(f", at row {line}") from None

    def is_plain(self, chunk: Chunk) -> bool:
        """Whether the chunk is its text as it stands. DuckDB checks only the columns it reads."""
        return chunk.content.isascii() or (
            bool(self.text(chunk)) and codecs.BOM_UTF8 not in chunk.content
        )

    def _undecodable(self, place: str = "") -> SpecError:
        with self.path.open("rb") as file:
            head = file.read(200)
        if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")):
            return refusal(
                f"`{self.name}` is not text: it is a workbook, a Parquet file or an archive.",
                "Give it the right extension, such as `.xlsx`, `.parquet` or `.csv.gz`, or unpack "
                "it.",
            )
        likely = "utf-16" if _is_binary(head) else "cp1252"
        return refusal(
            f"`{self.name}` is not {self.encoding.upper()} text{place}.",
            f"Save it as UTF-8, or name its encoding beside `file`, such as `encoding: {likely}`.",
        )
