"""Whether one comparison of a rule holds, for many outcomes.

Questions are answered in batches where that can be done. An outcome that this leaves in any doubt
is analysed by itself, just as if it were the data of a `proportion`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, clip, refusal
from runner.core.parameter import Element
from runner.core.rounding import stated_error
from runner.inference import Request, fit, fitted
from runner.language import Binary, Call, Compare, Expr, Name, evaluate, names_in, rewrite, walk
from runner.planning.averages import CRUDE, FINE, ROUGH
from runner.planning.batch import BatchMethods, as_probability
from runner.planning.design import PlanDesign
from runner.planning.estimands import OutcomeBatch
from runner.planning.rule import DecisionRule
from runner.questions.answers import Answer
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.vocabulary import is_question

# A verdict is 1 where the comparison holds, 0 where it does not, or this.
TOO_CLOSE = 0.5
# The most work that a plan may ask for, where one question in closed form for one outcome costs 1.
MAX_EFFORT = 30_000_000
# The effort of analysing one outcome by itself, by the number of arms that the question is about.
_ONE_BY_ONE = (0, 1_500, 10_000)
# The effort of one batch. Memory grows with effort, so this bounds it.
_EFFORT_AT_ONCE = 100_000
# A comparison is tried at every combination of its questions' bounds, of which 8 have 256.
_MAX_QUESTIONS = 8


class OutcomeEvaluator:
    """Answers for one outcome at a time, by a full `proportion` analysis: general, but slow."""

    def __init__(self, design: PlanDesign, rule: DecisionRule) -> None:
        self.design, self.rule, self.spent = design, rule, 0
        self._evaluator = lru_cache(64)(self._new_evaluator)
        self.answer = cache(self._answer)

    def before_data(self) -> QuestionEvaluator:
        """Return the evaluator of questions under the prior."""
        return self._evaluator(0.0, (0.0,) * len(self.design.parameters))

    def _new_evaluator(self, size: float, successes: Sequence[float]) -> QuestionEvaluator:
        model, request = self.design.model(size, successes), Request()
        return QuestionEvaluator(
            model, self.rule.level, (), fitted(model, request, fit(model, request))
        )

    def _answer(self, tree: Expr, size: float, successes: tuple[float, ...]) -> Answer:
        self.spent += _ONE_BY_ONE[len(self.rule.monotonicity.of(tree).arms)]
        if self.spent > 2 * MAX_EFFORT:
            raise refusal(
                f"`{clip(tree.source)}` is past the limit on outcomes that must be analysed one "
                "by one: very many are within rounding of its threshold, or have a posterior that "
                "is hard to compute.",
                "Use fewer or smaller sample sizes, or a threshold that is not so near 0 or 1.",
            )
        try:
            evaluator = self._evaluator(size, successes)
            self._ask_regions(evaluator, tree)
            return evaluator.answer(tree)
        except SpecError as error:
            counts = " and ".join(f"{each:,.0f}" for each in successes)
            where = f"With {counts} successes in {size:,.0f} trials, the rule can't be applied. "
            raise SpecError(*(replace(p, cause=where + p.cause) for p in error.problems)) from None

    def _ask_regions(self, evaluator: QuestionEvaluator, tree: Expr) -> None:
        for name in (key.parameter for key in names_in(tree) if isinstance(key, Element)):
            if name in self.rule.monotonicity.regions and name not in evaluator.answers:
                self._ask_regions(evaluator, self.rule.monotonicity.regions[name])
                evaluator.ask(name, self.rule.monotonicity.regions[name])

    def answers(self, tree: Expr, outcomes: OutcomeBatch) -> list[Answer]:
        """Evaluate a tree for each outcome in turn."""
        rows = zip(outcomes.sizes.tolist(), outcomes.successes.T.tolist(), strict=True)
        return [self.answer(tree, size, tuple(successes)) for size, successes in rows]


class ClauseEvaluator:
    """Decides one clause of a rule for many outcomes, working harder only on those in doubt."""

    def __init__(self, clause: Expr, one_by_one: OutcomeEvaluator, methods: BatchMethods) -> None:
        self.clause, self.one_by_one, self.methods = clause, one_by_one, methods
        monotonicity = one_by_one.rule.monotonicity
        self.monotonicity = monotonicity.of(clause)
        # Each question, with the arms that it is about.
        self.questions: dict[Expr, list[int]] = {}

        def named(node: Expr) -> Expr | None:
            if not (is_question(node) or isinstance(node, Name)):
                return None
            self.questions[node] = monotonicity.of(node).arms
            return Name(f"#{list(self.questions).index(node)}")

        self.tree = rewrite(as_probability(clause, methods), named)
        if len(self.questions) > _MAX_QUESTIONS:
            raise refusal(
                f"`{clip(clause.source)}` is past the limit of {_MAX_QUESTIONS} questions in one "
                "comparison of a plan's rule.",
                "Use a shorter rule.",
            )
        self.doubted = False

    def effort(self, question: Expr) -> float:
        """Return the work of answering one of the clause's questions for one outcome."""
        method = self.methods.of(question)
        return method.effort if method else _ONE_BY_ONE[len(self.questions[question])]

    @property
    def smooth(self) -> bool:
        """Whether the gap between the two sides is a smooth function of the counts."""
        kinks = ("min", "max", "abs", "where")
        return (
            isinstance(self.tree, Compare)
            and all(map(self.methods.of, self.questions))
            and sum(isinstance(node, Compare) for node in walk(self.tree)) == 1
            and not any(isinstance(n, Call) and n.function in kinks for n in walk(self.tree))
        )

    def verdicts(self, outcomes: OutcomeBatch) -> tuple[Array, Array]:
        """Return each outcome's verdict, which is 1, 0 or `TOO_CLOSE`, and its margin.

        The margin is the clause's left side less its right, with its error, shaped (2, outcome).
        Each outcome is tried ever more accurately, and then by itself, until it is decided.
        """
        verdicts, gaps = np.full(len(outcomes), TOO_CLOSE), np.empty((2, len(outcomes)))
        left = np.arange(len(outcomes))
        for accuracy in (CRUDE, ROUGH, FINE):
            if left.size:
                verdicts[left], gaps[:, left] = self.weigh(outcomes[left], accuracy)
                left = left[verdicts[left] == TOO_CLOSE]
        if left.size:
            answers = self.one_by_one.answers(self.clause, outcomes[left])
            verdicts[left] = [TOO_CLOSE if each.error else each.value for each in answers]
            self.doubted |= any(each.error for each in answers)
        return verdicts, gaps

    @np.errstate(all="ignore")
    def weigh(self, outcomes: OutcomeBatch, accuracy: float) -> tuple[Array, Array]:
        """Return what `verdicts` does, from one attempt at one accuracy."""
        bounds = {
            f"#{index}": self._bounds(question, arms, outcomes, accuracy)
            for index, (question, arms) in enumerate(self.questions.items())
        }
        ends = [(1, 2) if (each[1] != each[2]).any() else (0,) for each in bounds.values()]
        sides = self.tree if isinstance(self.tree, Compare) else None
        gap = Binary("-", sides.left, sides.right) if sides else self.tree
        values = {name: each[0] for name, each in bounds.items()}
        gaps = np.zeros((2, len(outcomes)))
        gaps[0] = evaluate(gap, values)
        doubt = np.isnan(gaps[0])
        # An equality can fail at both bounds and hold between them, so its order is watched too.
        orders = [
            replace(node, operator="<")
            for node in walk(self.tree)
            if isinstance(node, Compare) and node.operator in ("==", "!=")
        ]
        watched = {tree: evaluate(tree, values, decimals=True) for tree in (self.tree, *orders)}
        for corner in product(*ends):
            values = {name: bounds[name][end] for name, end in zip(bounds, corner, strict=True)}
            for tree, central in watched.items():
                doubt |= evaluate(tree, values, decimals=True) != central
            gaps[1] = np.maximum(gaps[1], np.abs(evaluate(gap, values) - gaps[0]))
        for each in bounds.values():
            doubt |= np.isnan(each).any(axis=0)
        return np.where(doubt, TOO_CLOSE, watched[self.tree] != 0), gaps

    def _bounds(
        self, question: Expr, arms: list[int], outcomes: OutcomeBatch, accuracy: float
    ) -> Array:
        back: Array | slice = slice(None)
        if len(arms) == 1 < len(outcomes.successes):
            # Outcomes that differ only in the other arm share their answer.
            keys, back = np.unique(
                outcomes.sizes + 1j * outcomes.successes[arms[0]], return_inverse=True
            )
            outcomes = OutcomeBatch(keys.real, np.array([keys.imag, keys.imag]))
        if (method := self.methods.of(question)) is None:
            answers = self.one_by_one.answers(question, outcomes)
            value, error = np.array([(a.value, stated_error(a.error, a.value)) for a in answers]).T
            return np.array([value, value - error, value + error])[:, back]
        step = 1 + int(_EFFORT_AT_ONCE / (method.effort + 1) / (1 if accuracy >= ROUGH else 20))
        starts = range(0, len(outcomes), step)
        found = [method.answer(outcomes[at : at + step], accuracy) for at in starts]
        return np.concatenate(found, axis=1)[:, back]
