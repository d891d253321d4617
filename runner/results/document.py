"""The results document: plain JSON values, and the text that they are stored as."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

lazy from runner.results.analysis import StudyResult
lazy from runner.results.record import from_stored

# It changes only if a stored field changes its meaning, and not when one is added.
FORMAT = 1


@dataclass(frozen=True)
class Results(Mapping[str, Any]):
    """A study's results. It reads as the document: `results["analyses"]["survey"]`."""

    # The spec's file name less its ending.
    name: str
    document: dict[str, Any] = field(repr=False)
    # CSV text, by the id of the analysis, or by `ID.PARAMETER` for a further array parameter.
    tables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __getitem__(self, key: str) -> Any:
        return self.document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.document)

    def __len__(self) -> int:
        return len(self.document)

    @cached_property
    def typed(self) -> StudyResult:
        """The same results as typed records, in which every number is a float."""
        return from_stored(self.document, StudyResult)

    @property
    def passed(self) -> bool:
        """Whether every expectation held."""
        analyses = self.document["analyses"].values()
        return all(each["passed"] for analysis in analyses for each in analysis["expectations"])

    def to_json(self) -> str:
        """Return the text of results.json."""
        return _text(self.document, "") + "\n"


def number(value: float | str | None) -> float:
    """Return a stored number as a float again."""
    return math.nan if value is None else float(value)


_inline = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_quoted = json.encoder.encode_basestring


def _text(value: Any, indent: str) -> str:
    """An array of numbers stays on one line, so that a git diff can be read."""
    kind, deeper = type(value), indent + "  "
    if kind is float or kind is int:
        return repr(value)
    if isinstance(value, dict) and value:
        lines = [f"{deeper}{_quoted(key)}: {_text(each, deeper)}" for key, each in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(deeper + _text(each, deeper) for each in value) + f"\n{indent}]"
    return _quoted(value) if kind is str else _inline(value)
