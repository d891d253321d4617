"""The one error type for input that is wrong or can't be answered."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
lazy from difflib import get_close_matches

# A longer line of a spec is cut round the fault, so that it fits a terminal.
_SHOWN_WIDTH = 120


@dataclass(frozen=True)
class Position:
    """A place in a file, counted from 1, with the text of its line."""

    file: str
    line: int
    column: int
    text: str


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with the input: its cause, how to mend it, and where it is."""

    cause: str
    mend: str
    position: Position | None = None

    def __str__(self) -> str:
        where = self.position
        if where is None:
            lines = [f"error: {self.cause}"]
        else:
            lines = [f"{where.file}:{where.line}:{where.column}: error: {self.cause}"]
            lines += _excerpt(where)
        lines += [f"  {line}" for line in f"To mend: {self.mend}".split("\n")]
        return "\n".join(printable(line) for line in lines)


class SpecError(Exception):
    """One or more problems with a user's input. The command exits with status 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = tuple(sorted(dict.fromkeys(problems), key=_reading_order))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


class ImpossibleData(SpecError):
    """The likelihood is zero wherever the prior has mass, so the evidence is zero."""


def impossible_data() -> ImpossibleData:
    """Return the refusal of data that the prior rules out."""
    cause = (
        "The data are impossible under this prior: their likelihood is zero wherever it has mass."
    )
    return ImpossibleData(
        Problem(cause, "Check the data, or allow values that could have produced them.")
    )


def improper_posterior() -> SpecError:
    """Return the refusal of a posterior that has no finite integral."""
    return refusal(
        "The posterior is improper: prior times likelihood has no finite integral, because the "
        "data do not identify some parameter, or some combination of parameters.",
        "Replace `flat` or `jeffreys` with a proper prior such as `normal(0, 10)`, or add more "
        "data.",
    )


def refusal(cause: str, mend: str, position: Position | None = None) -> SpecError:
    """Return the error for one problem, ready to raise."""
    return SpecError(Problem(cause, mend, position))


@contextmanager
def located(position: Position | None) -> Iterator[None]:
    """Give `position` to problems raised by code that knows nothing of the spec."""
    try:
        yield
    except SpecError as error:
        placed = (replace(each, position=each.position or position) for each in error.problems)
        raise type(error)(*placed) from None


class Problems:
    """Collects problems, so that a user sees them all at once."""

    def __init__(self, found: Iterable[Problem] = ()) -> None:
        self.found = list(found)

    def add(self, cause: str, mend: str, position: Position | None = None) -> None:
        """Record one more problem."""
        self.found.append(Problem(cause, mend, position))

    @contextmanager
    def collecting(self, position: Position | None = None) -> Iterator[None]:
        """Record, rather than raise, any problems of the block, at `position` if they lack one."""
        try:
            with located(position):
                yield
        except SpecError as error:
            self.found.extend(error.problems)

    def raise_any(self) -> None:
        """Raise all the problems recorded so far, if there are any."""
        if self.found:
            raise SpecError(*self.found)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is probably a misspelling of."""
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A mend for an unknown name: the nearest known one, or else the choice."""
    names = list(known)
    if match := nearest(word, names):
        return f"Did you mean `{match}`?"
    return f"Use one of: {listing(names)}." if names else "Remove it."


def listing(names: Iterable[str], most: int = 24) -> str:
    """Join names in backticks with commas, and count those past the first `most`."""
    every = list(names)
    shown = ", ".join(f"`{clip(name)}`" for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def clip(text: str, most: int = 80) -> str:
    """Shorten text to `most` characters, ending with an ellipsis if it was cut."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _excerpt(position: Position) -> list[str]:
    start = max(0, position.column - _SHOWN_WIDTH + 20)
    margin = f"{position.line:>5} | "
    caret = " " * (position.column - 1 - start) + "^"
    return [margin + clip(position.text[start:], _SHOWN_WIDTH), f"{'| ':>{len(margin)}}{caret}"]


def _reading_order(problem: Problem) -> tuple[str, int, int]:
    where = problem.position
    return (where.file, where.line, where.column) if where else ("", 0, 0)
