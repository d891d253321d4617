"""What a check finds, and numbers as its sentences give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runner.core.errors import clip
from runner.core.rounding import stated_error
from runner.results.checks import CheckResult, CheckTable
from runner.results.summaries import AnswerResult, AnswerType


@dataclass(frozen=True)
class Check:
    """The finding of one check: a verdict, its explanation, and the numbers behind it."""

    # None for a description, and for what could not be checked.
    ok: bool | None
    summary: str
    detail: Sequence[str] = ()
    code: Sequence[str] = ()
    tables: Sequence[CheckTable] = ()
    # For the head of the analysis.
    notes: Sequence[str] = ()

    def result(self, title: str) -> CheckResult:
        """Return the finding as the results hold it, which is without its notes."""
        return CheckResult(
            title=title,
            ok=self.ok,
            summary=self.summary,
            detail=list(self.detail),
            code=list(self.code),
            tables=list(self.tables),
        )


def cell(type: AnswerType, value: Any, error: float = 0.0) -> AnswerResult:
    """Return a number or an interval as a cell of a table, with its error as it is stated."""
    return AnswerResult(type=type, value=value, error=stated_error(error, value))


def code(text: str) -> str:
    """Return a user's text in backticks, cut short if it is long."""
    return f"`{clip(text)}`"


def figure(x: float, digits: int = 2) -> str:
    """Return a number to this many significant digits, for a sentence."""
    # Rounded twice, so that the last bit of a double can't decide a tie.
    x = float(f"{float(f'{x:.9g}'):.{digits}g}")
    size = f"{abs(x):,.0f}" if x.is_integer() and abs(x) < 1e15 else f"{abs(x):g}"
    return "−" * (x < 0) + size


def percent(share: float) -> str:
    """Return a probability in per cent, never rounded to 0% or 100%."""
    if not 0.01 <= share <= 0.99:
        return "under 1%" if share < 0.01 else "over 99%"
    return f"{figure(100 * share)}%"


def rarity(tail: float) -> str:
    """Return a tail probability as a frequency, such as "about once in 500 times"."""
    if tail < 1e-6:
        return "less than once in a million times"
    return f"about once in {figure(1 / tail, 1)} times"
