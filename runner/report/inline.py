"""Inline text: a run of plain text, code and maths, which each writer sets in its own way."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template

from runner.core.lists import list_parts

_QUOTED = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class CodeSpan:
    """Text that is set as code, such as a line of a spec."""

    text: str


@dataclass(frozen=True)
class MathsSpan:
    """LaTeX that is set as maths within a line."""

    text: str


type InlineSpan = str | CodeSpan | MathsSpan
type Inline = str | RichText


@dataclass(frozen=True)
class RichText:
    """A sequence of spans. Its `str` and its length are those of its text without markup."""

    spans: tuple[InlineSpan, ...]

    def __str__(self) -> str:
        return "".join(span if isinstance(span, str) else span.text for span in self.spans)

    def __len__(self) -> int:
        return len(str(self))

    def __add__(self, other: Inline) -> RichText:
        return concatenated([self, other])

    def __radd__(self, other: str) -> RichText:
        return concatenated([other, self])


def spans_of(text: Inline) -> tuple[InlineSpan, ...]:
    """Return the spans of any inline text. A string is one plain span, whatever it holds."""
    return text.spans if isinstance(text, RichText) else (str(text),)


def concatenated(parts: Iterable[Inline]) -> RichText:
    """Put pieces end to end. Plain neighbours merge, since an escape may depend on its context."""
    spans: list[InlineSpan] = []
    for span in (span for part in parts for span in spans_of(part)):
        if isinstance(span, str) and spans and isinstance(spans[-1], str):
            spans[-1] += span
        elif span:
            spans.append(span)
    return RichText(tuple(spans))


def rich(template: Template) -> RichText:
    """Turn a t-string into inline text. Rich text in it keeps its spans, and the rest is plain."""

    def parts() -> Iterator[Inline]:
        for part in template:
            if isinstance(part, str):
                yield part
            elif isinstance(part.value, RichText):
                yield part.value
            else:
                yield format(part.value, part.format_spec)

    return concatenated(parts())


def code(text: str) -> RichText:
    """Mark text as code."""
    return RichText((CodeSpan(text),))


def with_code(message: str) -> RichText:
    """Turn a message of the results, in which backticks quote code, into inline text."""
    pieces = enumerate(_QUOTED.split(message))
    return concatenated(code(piece) if index % 2 else piece for index, piece in pieces)


def listed(items: Iterable[Inline], most: int = 8) -> RichText:
    """Join inline texts as `a, b and c`, counting those past the first `most`."""
    return concatenated(list_parts(list(items), most))
