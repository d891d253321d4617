"""`split`: the test for a sample ratio mismatch, which shows units lost or wrongly assigned."""

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.core.errors import clip, listing
from runner.core.model import Model
from runner.results.analysis import AnalysisResult
from runner.results.summaries import AnswerResult, ExpectationResult, SplitResult
from runner.spec import Analysis, Node

# A sound experiment fails this rarely, so a failure is worth stopping for.
MIN_TAIL = 1e-3
# Where a group expects fewer units, the chi-square distribution understates so far a tail.
_MIN_EXPECTED = 100
# The totals of a group that count its units, the most direct first.
_SIZES = ("units", "trials", "n")


def read_split(settings: Node, model: Model) -> SplitResult | None:
    """Set each group's units against its planned share. A planned group may have no units."""
    if (split := settings.get("split")) is None:
        return None
    groups = model.groups
    if not (groups and groups.ranked and model.has_data):
        raise settings.key("split").refusal(
            "`split` checks the sizes of an experiment's groups, but this analysis has no groups.",
            "Remove `split`, or name the groups with `by` in `data`.",
        )
    if (size := next((key for key in _SIZES if key in groups.totals), None)) is None:
        raise settings.key("split").refusal(
            "`split` counts the units in each group, and these data don't say what a unit is.",
            "Add `unit` to `data`, with the column that names each unit, or `unit: row`.",
        )
    weights = _weights(split, list(groups.labels))
    seen = dict(zip(groups.labels, map(float, groups.totals[size]), strict=True))
    units = {label: seen.get(label, 0.0) for label in weights}
    planned = {label: weight / sum(weights.values()) for label, weight in weights.items()}
    tail = _tail(np.array(list(units.values())), np.array(list(planned.values())))
    return SplitResult(planned=planned, units=units, tail=tail)


def _weights(split: Node, labels: list[str]) -> dict[str, float]:
    if not split.is_mapping:
        if split.text != "equal":
            mend = "Write `equal`, or each group's weight, as in `{A: 90, B: 10}`."
            raise split.refusal(f"`split` can't be `{clip(split.text)}`.", mend)
        if len(labels) < 2:
            cause = f"`split` needs two or more groups, and there is only `{clip(labels[0])}`."
            raise split.refusal(cause, "Check `by` and `where`, or remove `split`.")
        return dict.fromkeys(labels, 1.0)
    weights = {label: node.number() for label, node in split.items()}
    for label, weight in weights.items():
        if not 1e-100 < weight < 1e100:
            cause = f"The weight of `{clip(label)}` can't be {clip(split[label].text)}."
            raise split[label].refusal(cause, "Write a number above 0, such as its share.")
    if unplanned := [label for label in labels if label not in weights]:
        raise split.refusal(
            f"`split` has no weight for {listing(unplanned)}.",
            f"Give a weight to each of {listing(labels)}, or leave groups out with `where`.",
        )
    return weights


def _tail(units: Array, shares: Array) -> float:
    """Return Pearson's chi-square tail or, for few units, a bound from exact binomial tails."""
    total = units.sum()
    expected = total * shares
    if expected.min() >= _MIN_EXPECTED:
        return float(special.chdtrc(units.size - 1, np.sum((units - expected) ** 2 / expected)))
    at_least = np.where(units > 0, special.betainc(units, total - units + 1, shares), 1)
    at_most = np.where(units < total, special.betaincc(units + 1, total - units, shares), 1)
    # Bonferroni's bound over both tails of each group. Two groups mirror each other.
    tests = 2 if units.size == 2 else 2 * units.size
    return min(1.0, tests * float(np.minimum(at_least, at_most).min()))


def add_split(result: AnalysisResult, analysis: Analysis, model: Model) -> None:
    """Add the test of `split` to the results, and its verdict to their gates."""
    if (split := read_split(analysis.settings, model)) is None:
        return
    result.split = split
    tail = AnswerResult(type="probability", value=split.tail, error=0.0)
    result.expectations.append(
        ExpectationResult(
            condition=f"split: {analysis.settings['split'].written()}",
            passed=split.tail >= MIN_TAIL,
            too_close=False,
            values={"the chance of so large a mismatch": tail},
        )
    )
