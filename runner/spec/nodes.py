"""A YAML value that remembers where it was written, and readers that check it."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from runner.core.errors import Position, SpecError, clip, located, refusal
from runner.language import Expr, constant, parse

# Doubles hold every whole number up to about 9e15, which leaves room to add counts exactly.
MAX_COUNT = 1e15
# Infinity and NaN as YAML writes them, and as they arrive from a Python dict.
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)|-?Infinity|NaN")


@dataclass(frozen=True, eq=False)
class Source:
    """The name and the lines of a spec, from which an error quotes."""

    name: str
    lines: list[str] = field(repr=False)
    # The data frames of a spec that is a dict, by the names that stand for them under `file`.
    frames: dict[str, Any] = field(default_factory=dict, repr=False)

    def position(self, line: int, column: int) -> Position:
        """Give the position of one of YAML's marks, whose line and column count from 0."""
        text = self.lines[line] if line < len(self.lines) else ""
        return Position(self.name, line + 1, column + 1, text)


@dataclass(slots=True)
class Node:
    """`value` is a scalar, a list of nodes, or a dict from text to nodes. Never changed once read.

    `text` is a scalar exactly as written, which is what a label means: `007` is not `7`.
    """

    value: Any
    text: str
    source: Source
    line: int
    column: int
    keys: dict[str, Node] | None = None

    @property
    def position(self) -> Position:
        """Where the value starts in the spec."""
        return self.source.position(self.line, self.column)

    @property
    def is_mapping(self) -> bool:
        """Whether the value is a mapping."""
        return isinstance(self.value, dict)

    @property
    def is_list(self) -> bool:
        """Whether the value is a list."""
        return isinstance(self.value, list)

    def __contains__(self, key: str) -> bool:
        return self.is_mapping and key in self.value

    def __getitem__(self, key: str) -> Node:
        child: Node = self.value[key]
        return child

    def get(self, key: str) -> Node | None:
        """Give the node under a key, or None if there is none or this is no mapping."""
        child: Node | None = self.value.get(key) if self.is_mapping else None
        return child

    def text_of(self, key: str, default: str = "") -> str:
        """Give the scalar under a key as it was written, or else `default`."""
        return self[key].text if key in self else default

    def key(self, name: str) -> Node:
        """Give the node of a mapping's key, to point at the key rather than at its value."""
        return (self.keys or {}).get(name, self)

    def items(self) -> list[tuple[str, Node]]:
        """List a mapping's keys with their nodes. Any other value has none."""
        return list(self.value.items()) if self.is_mapping else []

    def each(self) -> list[Node]:
        """List the items of a list, or a lone value as a list of one."""
        return list(self.value) if self.is_list else [self]

    def scalars(self) -> Iterator[Node]:
        """Give every scalar in this value, at any depth."""
        if self.is_mapping or self.is_list:
            for child in self.value.values() if self.is_mapping else self.value:
                yield from child.scalars()
        else:
            yield self

    def changed(self, changes: Mapping[str, Node | None]) -> Node:
        """Copy a mapping with keys set, or removed where the change is None."""
        merged = {**self.value, **changes}
        return replace(self, value={key: node for key, node in merged.items() if node is not None})

    def plain(self) -> Any:
        """Give the value as JSON would hold it."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def written(self) -> str:
        """Give the value on one line, with each scalar as it was written."""
        if self.is_mapping:
            return "{" + ", ".join(f"{key}: {node.written()}" for key, node in self.items()) + "}"
        if self.is_list:
            return "[" + ", ".join(node.written() for node in self.value) + "]"
        return self.text

    def refusal(self, cause: str, mend: str) -> SpecError:
        """Make an error that points at this value."""
        return refusal(cause, mend, self.position)

    def expression(self, *, relation: bool = False) -> Expr:
        """Parse the scalar as an expression.

        With `relation`, it may be a line such as `y ~ f(x)`.
        """
        if _NOT_FINITE.fullmatch(self.text):
            raise self.refusal(
                f"`{self.text}` is not a finite number.",
                "Write a finite number. Leave out a value that is missing, or a bound that "
                "does not apply.",
            )
        # The language has no hexadecimal or octal numbers, which YAML has already read.
        is_based = type(self.value) in (int, float) and self.text.startswith(("0x", "0o"))
        with located(self.position):
            return parse(str(self.value) if is_based else self.text, relation=relation)

    def number(self) -> float:
        """Read a finite number, which may be written as a percentage or as constant arithmetic."""
        if type(self.value) in (int, float):
            return float(self.value)
        if not isinstance(self.value, str):
            shown = clip(self.written()) or "An empty value"
            raise self.refusal(f"`{shown}` is not a number.", "Write a number such as `12`.")
        if re.fullmatch(r"[-+]?\d{1,3}([,_ '\u00a0\u202f]\d{3})+(\.\d+)?", self.text):
            bare = re.sub(r"[^-\d.]", "", self.text)
            raise self.refusal(
                f"`{clip(self.text)}` has a thousands mark or a decimal comma.",
                f"Write `{clip(bare)}`, or use a decimal point.",
            )
        with located(self.position):
            return constant(self.expression())

    def count(self, what: str) -> int:
        """Read a whole number from 0 to the limit on counts. An error calls it `what`."""
        value = self.number()
        if value < 0:
            raise self.refusal(f"{what} is negative: {self.text}.", "Write a count of 0 or more.")
        if value > MAX_COUNT:
            raise self.refusal(
                f"{what} is {clip(self.text)}, past the limit of 1e15 on a count.",
                "Check the number.",
            )
        # Arithmetic such as `7% * 100` lands a rounding error away from a whole number.
        slack = 4 * math.ulp(value) if isinstance(self.value, str) and value < 1e12 else 0
        if abs(value - round(value)) > slack:
            raise self.refusal(
                f"{what} must be a whole number, not {clip(self.text)}.",
                "Write the count itself, not a proportion.",
            )
        return round(value)

    def probability(self, what: str) -> float:
        """Read a number from 0 to 1. An error calls it `what`."""
        value = self.number()
        if not 0 <= value <= 1:
            raise self.refusal(
                f"{what} must be between 0 and 1, not {clip(self.text)}.", percentage_mend(value)
            )
        return value


def percentage_mend(value: float) -> str:
    """Say how to write a probability, given a value that may have been meant as a percentage."""
    if 1 < value < 100:
        return f"Write `{value / 100:g}` or `{value:g}%`."
    return "Write a share such as `0.95` or `95%`."
