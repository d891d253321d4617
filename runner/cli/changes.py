"""A comparison in words: conclusions first, for the terminal or for a pull request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from runner.core.errors import clip
from runner.core.lists import joined
from runner.report import AnalysisFinding, escape_markdown, findings
from runner.results.compare import ABSENT, Comparison, Difference
from runner.results.document import Results

# In the order shown. Any other field follows from these, and is shown only if none of them moved.
_HEADLINES = (
    "expectations",
    "advice",
    "title",
    "text",
    "why",
    "kind",
    "level",
    "prior",
    "control",
    "for_each",
    "answers",
    "comparisons",
    "hypotheses",
    "parameters",
    "plan",
    "data",
)
_DESCRIPTIONS = ("quantities", "dimensions", "elements")
_GATES = ("expectations", "advice")
# Fields whose own name adds nothing to the name of what they hold.
_UNNAMED = ("answers", "parameters", "hypotheses")
# Of a headline, what a reader can do without while there is anything else.
_SECONDARY = frozenset(
    {"values", "too_close", "missed_by", "sd", "median", "mode", "eti", "hdi", "arguments"}
    | {
        "family",
        "default",
        "reading",
        "joint",
        "share",
        "log_likelihood",
        "higher",
        "lower",
        "ratio",
    }
)
# Besides the headline estimate and the gates, these many rows show what moved.
_MAX_ROWS = 4
# Where many segments' gates change at once, so many fill a screen.
_MAX_GATES = 20
_SAME = "No difference in titles, prose or numbers."

# What moved, from what, and to what.
type Row = tuple[str, str, str]


@dataclass(frozen=True)
class ChangeSection:
    """The differences in one analysis, or in the study's own fields, ready to show."""

    # None for the study's own fields.
    analysis: str | None
    rows: list[Row]
    # Said after the rows, or in place of them.
    remark: str

    @property
    def heading(self) -> str:
        """The name under which these differences are shown."""
        return self.analysis or "The study"

    @property
    def lines(self) -> list[str]:
        """The differences as lines of plain text."""
        moved = [f"{what}: {old} → {new}" for what, old, new in self.rows]
        return [*moved, self.remark] if self.remark else moved


def changes_as_text(comparison: Comparison) -> str:
    """Describe a comparison for the terminal."""
    lines = [_SAME] if comparison.is_empty else list(comparison.faults)
    for section in sections_of(comparison):
        lines += [f"{section.heading}:", *(f"  {line}" for line in section.lines)]
    return "\n".join([*lines, *filter(None, [causes_text(comparison)])])


def changes_as_markdown(comparison: Comparison) -> str:
    """Describe a comparison for a pull request or a job summary."""
    blocks = [_SAME] if comparison.is_empty else list(map(escape_markdown, comparison.faults))
    blocks.append(escape_markdown(causes_text(comparison)))
    for section in sections_of(comparison):
        blocks.append(f"#### {escape_markdown(section.heading)}")
        if section.rows:
            rows = [f"| {' | '.join(map(escape_markdown, row))} |" for row in section.rows]
            blocks.append("\n".join(["| What | Before | After |", "|:--|:--|:--|", *rows]))
        blocks.append(escape_markdown(section.remark))
    return "\n\n".join(filter(None, blocks))


def causes_text(comparison: Comparison) -> str:
    """Say which inputs changed, or give empty text if none did."""
    return f"Inputs: {joined(comparison.causes)}." if comparison.causes else ""


def sections_of(comparison: Comparison) -> Iterator[ChangeSection]:
    """Group a comparison's differences by analysis, with the conclusions first."""
    by_analysis: dict[str | None, list[Difference]] = {}
    for difference in comparison.differences:
        by_analysis.setdefault(difference.analysis, []).append(difference)
    if not by_analysis:
        return
    before, after = (_findings(each, comparison.documents[1]) for each in comparison.documents)
    for id, differences in by_analysis.items():
        first = differences[0]
        if id and len(first.path) == 2 and ABSENT in (first.old, first.new):
            yield ChangeSection(
                id, [], f"This analysis was {'added' if first.old is ABSENT else 'removed'}."
            )
        else:
            yield _section(id, _estimate_rows(before.get(id), after.get(id)), differences)


def _findings(
    document: Mapping[str, Any], newer: Mapping[str, Any]
) -> dict[str | None, AnalysisFinding]:
    """Each analysis's headline. Results that were edited by hand may not be whole, and have none.

    An earlier release did not describe its parameters, so `newer` lends its descriptions.
    """
    analyses = {
        id: {k: x for k, x in newer["analyses"].get(id, {}).items() if k in _DESCRIPTIONS} | own
        for id, own in document["analyses"].items()
    }
    try:
        results = Results("", {**document, "analyses": analyses})
        return {found.id: found for found in findings(results)}
    except msgspec.ValidationError, LookupError:
        return {}


def _estimate_rows(old: AnalysisFinding | None, new: AnalysisFinding | None) -> list[Row]:
    """The headline estimate before and after, if a reader of the report would see it change."""
    if not (old and new and old.estimate and new.estimate):
        return []
    was, now = (each.estimate + f" ({each.interval})" * bool(each.interval) for each in (old, new))
    if old.quantity != new.quantity:
        return [("Headline", f"{old.quantity}, {was}", f"{new.quantity}, {now}")]
    return [(new.quantity, was, now)] * (was != now)


def _section(id: str | None, estimate: list[Row], differences: list[Difference]) -> ChangeSection:
    paths = [(each.path[2:] if id and each.path[2:] else each.path, each) for each in differences]
    headlines = sorted(
        (pair for pair in paths if _is_headline(_in_segment(pair[0]))),
        key=lambda pair: _HEADLINES.index(_in_segment(pair[0])[0]),
    )
    gates = sum(_in_segment(path)[0] in _GATES for path, _ in headlines)
    shown = headlines[: min(gates, _MAX_GATES)] + headlines[gates:][:_MAX_ROWS] or paths[:_MAX_ROWS]
    seen = {path for path, _ in shown}
    rest = [path[0] for path, _ in paths if path not in seen]
    remark = ""
    if rest:
        count = f"{len(rest):,} more {'values' if rest[1:] else 'value'}"
        remark = f"{count} moved, in {joined(list(dict.fromkeys(rest)))}."
    rows = [_row(path, each.old, each.new) for path, each in shown]
    return ChangeSection(id, estimate + rows, remark)


def _in_segment(path: tuple[str, ...]) -> tuple[str, ...]:
    """A path from the top of its analysis, or of its value of `for_each`."""
    return path[2:] if path[0] == "each" and path[2:] else path


def _is_headline(path: tuple[str, ...]) -> bool:
    start = 1 if path[0] == "data" else 2
    return path[0] in _HEADLINES and not _SECONDARY.intersection(path[start:])


def _row(path: tuple[str, ...], old: Any, new: Any) -> Row:
    match path:
        case ("each", label, _, *_):
            what, was, now = _row(path[2:], old, new)
            return f"{label}: {what}", was, now
        case ("expectations", condition, "passed") | ("expectations", condition):
            return f"gate {condition}", _gate_state(old, "FAILED"), _gate_state(new, "FAILED")
        case ("advice", condition, "passed") | ("advice", condition):
            return f"advice {condition}", _gate_state(old, "missed"), _gate_state(new, "missed")
        case ("answers", name, "value"):
            path = (name,)
        case (field, *rest) if rest and field in _UNNAMED:
            path = tuple(rest)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 4:
        at = max(range(len(old)), key=lambda index: _gap(old[index], new[index]))
        path, old, new = (*path, f"item {at + 1}"), old[at], new[at]
    return " ".join(path), *_told_apart(old, new)


def _gate_state(gate: Any, unmet: str) -> str:
    passed = gate.get("passed") if isinstance(gate, dict) else gate
    return "absent" if gate is ABSENT else "passed" if passed else unmet


def _gap(old: Any, new: Any) -> float:
    numbers = isinstance(old, int | float) and isinstance(new, int | float)
    return float(abs(new - old) if numbers else old != new)


def _told_apart(old: Any, new: Any) -> tuple[str, str]:
    """With as many digits, or from as far into a text, as shows the difference."""
    if isinstance(old, str) and isinstance(new, str):
        unlike = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
        start = max(0, next(unlike, min(len(old), len(new))) - 30)
        old, new = ("…" * bool(start) + text[start:] for text in (old, new))
    spelt = ((_spelt(old, digits), _spelt(new, digits)) for digits in range(4, 18))
    return next((pair for pair in spelt if pair[0] != pair[1]), (_spelt(old, 4), _spelt(new, 4)))


def _spelt(value: Any, digits: int) -> str:
    match value:
        case None:
            return "undefined"
        case bool():
            return str(value).lower()
        case float() if value % 1 or abs(value) > 1e15:
            return f"{value:.{max(digits, 6) if 1e3 < abs(value) < 1e6 else digits}g}"
        case float() | int():
            return f"{value:.0f}"
        case "inf" | "-inf":
            return str(value)
        case str():
            return f'"{clip(" ".join(value.splitlines()), 100)}"'
        case list():
            more = [f"and {len(value) - 4:,} more"] if value[4:] else []
            return f"[{', '.join([*(_spelt(each, digits) for each in value[:4]), *more])}]"
        case {"value": inner} | {"mean": inner}:
            return _spelt(inner, digits)
    return "absent" if value is ABSENT else "present"
