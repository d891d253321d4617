"""What became of one spec, in a form that the terminal, the index and CI can all tell."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict
lazy import traceback

from runner.core.errors import Problem, SpecError
from runner.execution.inputs import Inputs

# A dataclass evaluates its annotations, which would resolve a lazy import.
if TYPE_CHECKING:
    from runner.results.compare import Comparison


class GateSummary(TypedDict):
    """One expectation, whether it held, and where the spec states it."""

    analysis: str
    # What the spec calls it, if it names it.
    name: str
    condition: str
    passed: bool
    verdict: str
    # The values that it was judged on.
    detail: str
    line: int
    column: int


def gate_text(gate: GateSummary) -> str:
    """Describe an expectation and its result in one line."""
    detail = f" ({gate['detail']})" if gate["detail"] else ""
    name = f"{gate['name']}: " if gate["name"] else ""
    return f"{gate['verdict']}: {name}{gate['condition']}{detail}"


class FindingSummary(TypedDict):
    """One analysis's main finding as a sentence, with its notes."""

    id: str
    title: str
    sentence: str
    notes: list[str]
    # Each condition of `advise`, with what to say of it if it was missed.
    advice: list[tuple[str, str]]
    # Where the analysis starts in the spec.
    line: int


class StudySummary(TypedDict):
    """A study's results in brief, as plain text that holds no path and so can be cached."""

    title: str
    # What the terminal shows.
    text: str
    findings: list[FindingSummary]
    gates: list[GateSummary]


@dataclass
class StudyOutcome:
    """What became of one spec: its summary and files, or the reason why there are none."""

    spec: Path
    summary: StudySummary | None = None
    problems: tuple[Problem, ...] = ()
    fault: str | None = None
    inputs: Inputs | None = None
    # From `run`: the files for the study's folder, and how much had to be computed.
    files: Mapping[str, bytes] = field(default_factory=dict)
    effort: str = ""
    # From `check`.
    comparison: Comparison | None = None
    # With `check --conclusions`, a gate fails the study only if its outcome has changed.
    by_conclusions: bool = False

    @property
    def gates(self) -> list[GateSummary]:
        """The study's expectations, of which there are none if it did not run."""
        return self.summary["gates"] if self.summary else []

    @property
    def failed_gates(self) -> list[GateSummary]:
        """The expectations that fail the study by themselves."""
        return [] if self.by_conclusions else [gate for gate in self.gates if not gate["passed"]]

    @property
    def differs(self) -> bool:
        """Whether `check` found a difference that fails the study."""
        if self.comparison is None:
            return False
        return (
            self.comparison.conclusions_differ
            if self.by_conclusions
            else not self.comparison.is_empty
        )

    @property
    def error(self) -> str | None:
        """The text of the fault or the refusal, or None if the study ran."""
        return self.fault or str(SpecError(*self.problems)) or None

    @property
    def status(self) -> int:
        """The exit status that this study alone would give."""
        if self.error:
            return 3 if self.fault else 2
        return int(self.differs or bool(self.failed_gates))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep what goes wrong with this spec from stopping the others."""
        try:
            yield
        except SpecError as error:
            self.problems += error.problems
        except MemoryError:
            cause = f"There is not enough memory to run {self.spec}."
            self.problems += (Problem(cause, "Use fewer `--jobs`, grid points or draws."),)
        except Exception:
            self.fault = f"While running {self.spec}:\n{fault_text()}"


def fault_text() -> str:
    """Describe the exception in hand as a fault in Posterity, with its traceback."""
    return (
        f"{traceback.format_exc()}\nThis is a fault in Posterity, not in your input. "
        "Please report it with the lines above and the spec."
    )
