"""When two pieces of text mean the same, and which mean that a cell is missing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

from runner.core.yaml_text import yaml_list
from runner.data.notation import plain_numbers
from runner.spec.nodes import Node

TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
ALIKE = "differ only in letter case, spacing, or the way a letter or a number is written"
# A label that is nothing but the word for a total.
TOTAL = re.compile(r"^\W*(?:grand |sub-?)?(?:totals?|totale|gesamt\w*|summe)\W*$", re.I)

# What programs write for a missing value, though a label could be spelt so too.
_NOT_AVAILABLE = frozenset({"NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"})
_SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}
)
_NO_NUMBER = frozenset(text.lower() for text in _NOT_AVAILABLE | _SPREADSHEET_ERRORS)
_INVISIBLE = "\u200b\ufeff\u00ad\u2060\u200e\u200f"
# Not `007`, which is a code, nor `1,000`, which may be a thousand.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:e[-+]?[0-9]{1,3})?|,[0-9]{1,2})?")


class Spelling:
    """What one `data` node says of its cells, through `missing_values` and `exact_labels`."""

    def __init__(self, data: Node) -> None:
        self.exact = "exact_labels" in data and data["exact_labels"].value is True
        self.drops = data.text_of("missing") == "drop"
        # The number that a missing one counts as, if `missing` gives one.
        is_number = "missing" in data and type(data["missing"].value) in (int, float)
        self.fill = data["missing"].number() if is_number else None
        self.gap_mend = (
            "Fill it in, or leave out such rows: a number in `missing` fills in only numeric "
            "data, not labels or conditions."
            if is_number
            else "Fill it in, or add `missing: drop` to drop such rows."
        )
        self.declared = texts_of(data.get("missing_values"))
        # The marks that are numbers, which are missing however they are written.
        self.codes = [float(text) for text in self.declared if plain_numbers([text]) is not None]
        self._marks = _SPREADSHEET_ERRORS.union(self.declared, [""])

    def lacks_label(self, text: str) -> bool:
        """Whether a cell is missing where a label belongs."""
        if text in self._marks:
            return True
        return bool(self.codes and _NUMBER.fullmatch(text)) and _as_number(text) in self.codes

    def lacks_value(self, text: str) -> bool:
        """Whether a cell is missing where a number, a time or an outcome belongs."""
        return text.lower() in _NO_NUMBER or self.lacks_label(text)

    def is_doubtful(self, text: str) -> bool:
        """Whether a label such as `NA` may mark a missing cell, and the spec has not said."""
        return text in _NOT_AVAILABLE and not self.exact and text not in self._marks

    def special_labels(self) -> tuple[list[str], list[str]]:
        """The labels that mark a missing cell, and those that are doubtful."""
        return list(self._marks), list(filter(self.is_doubtful, _NOT_AVAILABLE))

    def declaration(self, texts: Iterable[str]) -> str:
        """The lines to paste so that rows with these cells are dropped."""
        line = f"`missing_values: {yaml_list([*self.declared, *texts])}`"
        return line if self.drops or self.fill is not None else f"{line} and `missing: drop`"

    def doubt(self, text: str) -> tuple[str, str]:
        """The cause and the mend for a doubtful label."""
        return (
            f"`{text}` may mark a missing value, or be a label like any other.",
            f"If it is missing, write {self.declaration([text])}. If it is a label, add "
            "`exact_labels: true`.",
        )


def texts_of(node: Node | None) -> list[str]:
    """The text of each entry of an option that takes one value or a list."""
    return [each.text.strip() for each in node.each()] if node else []


def folded(text: str) -> str:
    """Text without its letter case, its spacing, and the way its letters are encoded."""
    if not text.isascii():
        text = re.sub(f"[{_INVISIBLE}]", "", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().replace("\0", " ").split())


def composed(text: str) -> str:
    """Accented letters as a keyboard types them, which is not how every program saves them."""
    return unicodedata.normalize("NFC", text)


def likeness(text: str) -> str | Decimal:
    """What labels share if they differ only as `ALIKE` says."""
    text = folded(text)
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def twins(texts: Sequence[str]) -> tuple[str, str] | None:
    """Two of these distinct labels that look like one."""
    joined = "".join(texts)
    if folded(joined) == joined and not re.search("[ .,+]", joined):
        return None
    seen: dict[str | Decimal, str] = {}
    for text in texts:
        if (first := seen.setdefault(likeness(text), text)) != text:
            return first, text
    return None


def _as_number(text: str) -> float:
    return float(text.replace(",", "."))
