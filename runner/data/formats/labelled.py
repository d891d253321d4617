"""SPSS, Stata and SAS files, through pyreadstat."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyreadstat

from runner.core.errors import clip, refusal
from runner.data.dates import iso
from runner.data.formats.base import MAX_UNUSED_COLUMNS, Chunk, RawBatch, SkippedRows, TableFile
from runner.data.notation import plain_number
from runner.data.table import Categorical, ones

# The name of pyreadstat's reader for each ending.
READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class LabelledFile(TableFile):
    """A statistical package's file. A value is its label as text, and its code as a number."""

    is_small = True

    def __init__(self, path: Path, name: str, encoding: str | None, skipped: SkippedRows) -> None:
        self.name, self.skipped = name, skipped
        read = getattr(pyreadstat, READERS[path.suffix.lower()])
        try:
            self.columns, self.about = read(path, output_format="dict", encoding=encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            raise refusal(
                f"`{name}` can't be read as a `{path.suffix}` file: {clip(str(error), 200)}.",
                "Save it again, give it the extension of its actual format, or name its "
                "`encoding`.",
            ) from None
        self.header = list(self.columns)
        self.gives_every_column = len(self.header) <= MAX_UNUSED_COLUMNS

    def chunks(self) -> Iterator[Chunk]:
        yield Chunk(0, 1, range(0))

    def read_numbered(self, chunk: Chunk, columns: Sequence[int] | None) -> RawBatch:
        rows = np.arange(1, len(next(iter(self.columns.values()), ())) + 1)
        kept = ~np.isin(rows, list(self.skipped))
        batch = RawBatch(ones(int(kept.sum())), {}, rows=rows[kept])
        for at in columns or range(len(self.header)):
            name = self.header[at]
            index: dict[Any, int] = {}
            codes = np.array([index.setdefault(x, len(index)) for x in self.columns[name]], np.intp)
            values = list(index)
            if self.about.readstat_variable_types[name] == "float":
                # Stata's floats go by their text, so that 0.1 is not 0.10000000149.
                values = [float(str(np.float32(x))) if type(x) is float else x for x in values]
            labels = self.about.variable_value_labels.get(name, {})
            texts, merged = Categorical.of([(labels.get(x) or _text(x)).strip() for x in values])
            batch.cells[at] = Categorical(texts, merged[codes]).only(kept)
            numbers = [x if type(x) in (int, float) else np.nan for x in values]
            batch.numbers[at] = np.array(numbers, float)[codes[kept]]
        return batch


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else str(plain_number(value))
    return "" if value is None else iso(value) if isinstance(value, datetime) else str(value)
