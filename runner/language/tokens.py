"""A position in a list of tokens, which the parsers of expressions and of formulas both use."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import ClassVar, NamedTuple

from runner.core.errors import SpecError, clip, refusal

# Nothing written by hand is this long, and a longer expression would be slow to evaluate.
MAX_TOKENS = 20_000


class Token(NamedTuple):
    """A number, a name or a symbol, with the index in the source at which it starts."""

    kind: str
    text: str
    start: int


class TokenCursor:
    """Reads tokens from left to right. The last one is always of the kind `end`."""

    # What the source is called in a message.
    noun: ClassVar[str]
    # What to write in place of a token that is a common mistake.
    mends: ClassVar[Mapping[str, str]]

    def __init__(self, source: str, tokens: Iterable[Token]) -> None:
        self.source = source
        self.tokens = list(islice(tokens, MAX_TOKENS + 1))
        if len(self.tokens) > MAX_TOKENS:
            raise self.too_long()
        self.tokens.append(Token("end", "", len(source)))
        self.index = self._nesting = 0

    @property
    def next(self) -> Token:
        """The token that `take` would return."""
        return self.tokens[self.index]

    def take(self) -> Token:
        """Return the next token, and move past it."""
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, symbol: str) -> bool:
        """Move past the next token if it is this symbol, and say whether it was."""
        found = self.next.kind == "symbol" and self.next.text == symbol
        self.index += found
        return found

    def expect(self, symbol: str, mend: str) -> None:
        """Move past the next token, which must be this symbol."""
        if not self.accept(symbol):
            raise self.unexpected(mend)

    def since(self, start: int) -> str:
        """Return the source from `start` to the end of the last token taken."""
        last = self.tokens[self.index - 1]
        return self.source[start : last.start + len(last.text)]

    @contextmanager
    def nested(self, limit: int) -> Iterator[None]:
        """Count one level of recursion, and refuse more than `limit`."""
        self._nesting += 1
        if self._nesting > limit:
            raise refusal(
                f"This {self.noun} is past the limit of {limit} levels of nesting.",
                "Write it with fewer brackets.",
            )
        yield
        self._nesting -= 1

    def unexpected(self, mend: str) -> SpecError:
        """Return the refusal of the next token."""
        token, whole = self.next, clip(self.source.strip())
        if token.kind == "end":
            return refusal(f"`{whole}` ends too soon." if whole else "This is empty.", mend)
        cause = f"`{clip(token.text)}` is unexpected at character {token.start + 1} of `{whole}`."
        return refusal(cause, self.mends.get(token.text, mend))

    def too_long(self) -> SpecError:
        """Return the refusal of a source with too many tokens."""
        cause = f"This {self.noun} is past the limit of {MAX_TOKENS:,} symbols."
        return refusal(cause, "Shorten it.")
