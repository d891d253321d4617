"""What is independent of what in the data: the units, and what was done with their rows."""

from collections.abc import Iterator

from runner.report.inline import Inline, code, listed, rich
from runner.report.numbers import counted
from runner.results.inputs import UnitsResult

_REDUCTIONS = {
    "sum": "Each unit counts once, as the sum of its rows.",
    "mean": "Each unit counts once, as the mean of its rows.",
    "max": "Each unit counts once, as the maximum of its rows.",
    "any": "Each unit counts once: as 1 if any of its rows is not 0, and otherwise as 0.",
}


def units_in_words(units: UnitsResult, has_groups: bool) -> Iterator[Inline]:
    """Yield sentences on what the unit is, how many there are, and how many are in two groups."""
    count = counted(units.count, "independent unit")
    if units.column is None:
        yield f"Each row is a unit: {count}."
    else:
        shared = ""
        if units.shared:
            some = "all" if units.shared == units.count else f"{units.shared:,}"
            verb = "is" if units.shared == 1 else "are"
            shared = f", of which {some} {verb} in two groups or more and treated as paired"
        elif has_groups:
            shared = ", each in only one group"
        name = code(units.column) if units.column else "listed in the spec"
        yield rich(t"The unit is {name}: {count}{shared}.")
    if units.items:
        items = counted(units.items, "item")
        yield f"Within a group, each of the {items} counts once, as the mean of its rows."
    if units.reduce:
        yield _REDUCTIONS[units.reduce]
    if units.per:
        yield rich(t"The mean is the sum of the values divided by the sum of {code(units.per)}.")
    if units.adjusted_for:
        names = listed([code(name) if name else "a list" for name in units.adjusted_for])
        yield rich(t"The estimates are adjusted by regression to the overall mean of {names}.")
