"""The probability of the outcomes that meet a rule, at each size and under each truth."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, refusal
from runner.core.progress import report_progress
from runner.distributions import regions
from runner.language import evaluate
from runner.planning import counts
from runner.planning.batch import BatchMethods
from runner.planning.boundary import BoundarySearch, Box, knots_of
from runner.planning.clauses import MAX_EFFORT, TOO_CLOSE, ClauseEvaluator, OutcomeEvaluator
from runner.planning.design import PlanDesign
from runner.planning.rule import DecisionRule
from runner.planning.surface import verdicts_over

# Rows of outcomes, over all sizes, past which a plan would take too much time and memory.
MAX_ROWS = 20_000_000
# Rows or outcomes that are handled together, which keeps each array to a few megabytes.
_AT_ONCE = 1 << 19
# The probability of a truth's counts that may be left out at each end. One group is cheap enough to
# keep even a tiny probability's digits. Two groups cost more, above all if every outcome is tried.
_TAIL_OF_ONE, _TAIL_OF_SEARCH, _TAIL_OF_ALL = 1e-40, 1e-9, 1e-6


class Runs(NamedTuple):
    """The verdicts over a box, run-length encoded row by row. Each holds until the next start."""

    starts: Array
    verdicts: Array


@dataclass(frozen=True)
class Enumerated:
    """The probability that the rule is met, with arrays shaped (truth, size)."""

    # By truth and then by size.
    probabilities: Array
    errors: Array
    # The part of each error that comes from outcomes too close to call.
    doubts: Array
    # For one group: at each size, the runs of successes that meet the rule.
    boundary: list[list[tuple[int, int]]]


class Enumeration:
    """Sums, at each size and under each truth, the probability of the outcomes that meet a rule.

    Counts that are all but impossible under a truth are left out, and their mass joins the error.
    """

    def __init__(self, design: PlanDesign, rule: DecisionRule) -> None:
        self.design, self.rule = design, rule
        self.one_by_one = OutcomeEvaluator(design, rule)
        methods = BatchMethods(design, rule, self.one_by_one.before_data)
        self.evaluators = [
            ClauseEvaluator(clause, self.one_by_one, methods) for clause in rule.clauses
        ]
        monotone = all(evaluator.monotonicity.monotone for evaluator in self.evaluators)
        two_groups = _TAIL_OF_SEARCH if monotone else _TAIL_OF_ALL
        self.tail = two_groups if design.labels else _TAIL_OF_ONE
        # By truth, then by arm, then by size.
        self.windows = [
            [counts.windows(arm, design.sizes, self.tail) for arm in truth.arms]
            for truth in design.truths.values()
        ]
        # Each box, with the index of its size and those of the truths that it serves.
        self.boxes = [
            (box, at, truths)
            for at in range(design.sizes.size)
            for box, truths in self._boxes_at(at).items()
        ]

    def _boxes_at(self, at: int) -> dict[Box, list[int]]:
        size = int(self.design.sizes[at])
        if not self.design.labels:
            return {Box(size, range(1), range(size + 1)): list(range(len(self.windows)))}
        boxes: dict[Box, list[int]] = {}
        for truth, (rows, columns) in enumerate(self.windows):
            own, served = Box(size, rows[at], columns[at]), [truth]
            for other in list(boxes):
                hull = Box(size, _hull(own.rows, other.rows), _hull(own.columns, other.columns))
                if hull.area <= own.area + other.area:
                    own, served = hull, served + boxes.pop(other)
            boxes[own] = boxes.get(own, []) + served
        return boxes

    def check_limits(self, share: float = 1.0) -> None:
        """Refuse a plan that would take over this share of the most work, before any is done."""
        boxes = [box for box, _, _ in self.boxes]
        rows = sum(len(box.rows) for box in boxes)
        listing = sum(
            counts.effort(arm) * sum(map(len, windows))
            for truth, arms in zip(self.design.truths.values(), self.windows, strict=True)
            for arm, windows in zip(truth.arms, arms, strict=True)
        )
        widest = max(len(each) for arms in self.windows for arm in arms for each in arm)
        if max(rows, 4 * widest) > share * MAX_ROWS or listing > share * MAX_EFFORT:
            raise refusal(
                "These sample sizes and scenarios are past the limit on the outcomes that a plan "
                f"can enumerate ({MAX_ROWS // 4:,} at one size, and about {MAX_ROWS:,} in all).",
                "Use fewer or smaller sample sizes, or narrower distributions in `truths`.",
            )
        needs = [(evaluator, *_needs(evaluator, boxes)) for evaluator in self.evaluators]
        if (effort := sum(each[2] for each in needs)) > share * MAX_EFFORT:
            evaluator, visits, _ = max(needs, key=lambda each: each[2])
            limit = float(f"{visits * MAX_EFFORT / effort:.2g}")
            one_way = evaluator.monotonicity.monotone
            why = (
                ""
                if one_way
                else " can't be shown to be monotone in the number of successes, so it"
            )
            raise refusal(
                f"`{clip(evaluator.clause.source)}`{why} must be tried on {visits:,.0f} outcomes, "
                f"past the limit of {limit:,.0f} for this rule.",
                "Use fewer or smaller sizes"
                + ("." if one_way else ", or join one-sided conditions with `and` and `or`."),
            )

    def run(self) -> Enumerated:
        """Apply the rule to the outcomes, and weigh its verdicts under each truth."""
        # A meaningless rule fails at any outcome, and a full analysis of one explains why.
        first = self.boxes[0][0]
        middle = [float(each[len(each) // 2]) for each in (first.rows, first.columns)]
        for clause in self.rule.clauses:
            self.one_by_one.answer(
                clause, first.size, tuple(middle[-len(self.design.parameters) :])
            )
        found = np.zeros((3, len(self.windows), self.design.sizes.size))
        boundary, done = [], 0
        for boxes in _batches([box for box, _, _ in self.boxes]):
            report_progress("Trying the rule on each outcome", done / len(self.boxes))
            by_clause = [self._runs(evaluator, boxes) for evaluator in self.evaluators]
            for box, *runs in zip(boxes, *by_clause, strict=True):
                _, at, truths = self.boxes[done]
                joined, done = self._joined(runs), done + 1
                for truth in truths:
                    found[:, truth, at] = self._weighed(box, joined, truth, at)
                if not self.design.labels:
                    boundary.append(_met(box, joined))
        return Enumerated(np.clip(found[0], 0, 1), found[1] + found[2], found[2], boundary)

    def _runs(self, evaluator: ClauseEvaluator, boxes: Sequence[Box]) -> list[Runs]:
        if not evaluator.monotonicity.monotone:
            return _visit_all(evaluator, boxes)
        search = BoundarySearch(evaluator, boxes, least=1)
        surely = search.steps()
        perhaps = (
            BoundarySearch(evaluator, boxes, least=TOO_CLOSE).steps()
            if evaluator.doubted
            else surely
        )
        found = []
        for box, late, early in zip(boxes, surely, perhaps, strict=True):
            width, early = len(box.columns), np.minimum(early, late)
            turns = [width - late, width - early] if search.falling else [early, late]
            edges = np.column_stack([0 * late, *turns, 0 * late + width])
            kept = np.diff(edges) > 0
            verdicts = np.broadcast_to(
                [0, TOO_CLOSE, 1][:: -1 if search.falling else 1], kept.shape
            )
            starts = edges[:, :-1] + width * np.arange(late.size)[:, None]
            found.append(Runs(starts[kept], verdicts[kept]))
        return found

    def _joined(self, runs: Sequence[Runs]) -> Runs:
        starts = runs[0].starts
        verdicts = {"#0": runs[0].verdicts}
        if len(runs) > 1:
            starts = np.sort(np.concatenate([each.starts for each in runs]), kind="stable")
            starts = starts[np.diff(starts, prepend=-1) > 0]
            for index, each in enumerate(runs):
                verdicts[f"#{index}"] = each.verdicts[
                    np.searchsorted(each.starts, starts, side="right") - 1
                ]
        return Runs(starts, evaluate(self.rule.logic, verdicts))

    def _weighed(self, box: Box, runs: Runs, truth: int, at: int) -> tuple[float, float, float]:
        """The probability that the rule is met, its error, and the mass too close to call."""
        arms = list(self.design.truths.values())[truth].arms
        windows = [each[at] for each in self.windows[truth]]
        masses, errors = zip(
            *(counts.masses(arm, box.size, own) for arm, own in zip(arms, windows, strict=True)),
            strict=True,
        )
        cut_ends = sum((each.start > 0) + (each.stop <= box.size) for each in windows)
        left_out = 2 * cut_ends * max(self.tail, *(arm.reach for arm in arms))
        kept = runs.verdicts > 0
        rows, low = np.divmod(runs.starts[kept], len(box.columns))
        high = low + np.diff(runs.starts, append=box.area)[kept]
        shift, last = box.columns[0] - windows[-1][0], masses[-1]
        low, high = (np.clip(end + shift, 0, last.size) for end in (low, high))
        # Summing from the nearer end keeps the digits of a small tail.
        before, onward = np.append(0, np.cumsum(last)), np.append(np.cumsum(last[::-1])[::-1], 0)
        shares = np.where(before[low] < 0.5, before[high] - before[low], onward[low] - onward[high])
        if len(arms) == 2:
            inside = np.clip(rows + box.rows[0] - windows[0][0], -1, masses[0].size)
            shares *= np.append(masses[0], 0)[inside]
        met = runs.verdicts[kept] == 1
        probability = float(shares[met].sum())
        rounding = probability * (1e-13 + 1e-15 * min(box.size, 1e7))
        return probability, sum(errors) + left_out + rounding, float(shares[~met].sum())


def _hull(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))


def _needs(evaluator: ClauseEvaluator, boxes: Sequence[Box]) -> tuple[float, float]:
    """About how many outcomes a clause must be tried on, and the effort of that."""
    if not evaluator.monotonicity.monotone:
        visits = float(sum(box.area for box in boxes))
    else:
        smooth = evaluator.smooth
        visits = sum(
            min(len(box.rows), 2) * math.log2(len(box.columns) + 1)
            + (4 if smooth else 2)
            * (knots_of(box, smooth).size - 1)
            * (len(evaluator.monotonicity.arms) > 1)
            for box in boxes
        )
    one_arm = min(visits, sum(max(len(box.rows), len(box.columns)) for box in boxes))
    effort = sum(
        evaluator.effort(question) * (visits if len(arms) > 1 else one_arm)
        for question, arms in evaluator.questions.items()
    )
    return visits, max(effort, visits / 2)


def _batches(boxes: Sequence[Box]) -> Iterator[list[Box]]:
    """Boxes are searched together, as many as keep the memory small."""
    batch: list[Box] = []
    rows = 0
    for box in boxes:
        batch.append(box)
        rows += len(box.rows)
        if rows > _AT_ONCE:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _visit_all(evaluator: ClauseEvaluator, boxes: Sequence[Box]) -> list[Runs]:
    origins = np.cumsum([0, *(box.area for box in boxes[:-1])])
    starts, verdicts = [], []
    for index, (columns, found) in enumerate(verdicts_over(evaluator, boxes, _AT_ONCE)):
        changes = (np.diff(found, prepend=-1) != 0) | (columns == 0)
        starts.append(index * _AT_ONCE + np.flatnonzero(changes))
        verdicts.append(found[changes])
    every = np.concatenate(starts)
    cuts = np.searchsorted(every, origins[1:])
    parts = zip(np.split(every, cuts), np.split(np.concatenate(verdicts), cuts), strict=True)
    return [Runs(own - origin, found) for origin, (own, found) in zip(origins, parts, strict=True)]


def _met(box: Box, joined: Runs) -> list[tuple[int, int]]:
    edges = np.append(joined.starts, box.size + 1).tolist()
    return [(edges[first], edges[stop] - 1) for first, stop in regions.runs(joined.verdicts == 1)]
