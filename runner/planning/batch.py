"""The way to answer each common question for many outcomes at once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache

import numpy as np

from runner.core.arrays import Array
from runner.core.parameter import Element
from runner.language import (
    Call,
    Compare,
    Expr,
    Name,
    Number,
    is_condition,
    pinned_value,
    tied_names,
)
from runner.language.linear import fixed_value
from runner.planning import hdi
from runner.planning.design import PlanDesign
from runner.planning.estimands import Estimand, OutcomeBatch, never_level, updating_effort
from runner.planning.intervals import bounds
from runner.planning.posteriors import log_kernel, updated
from runner.planning.rule import DecisionRule
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.negation import negation
from runner.questions.vocabulary import arguments_of

# A rule on an interval's width asks for one end in several batches, and then for the other. So many
# batches of intervals are kept, each under a megabyte.
_KEPT_REGIONS = 64


@dataclass(frozen=True)
class BatchMethod:
    """A way to answer one question for many outcomes at once.

    `answer(outcomes, accuracy)` returns the value with its lower and upper bounds, shaped (3,
    outcome). `effort` is the work for one outcome, where a closed form costs 1.
    """

    answer: Callable[[OutcomeBatch, float], Array]
    effort: float


class BatchMethods:
    """Finds the way to answer a question for many outcomes, where there is one."""

    def __init__(
        self, design: PlanDesign, rule: DecisionRule, before_data: Callable[[], QuestionEvaluator]
    ) -> None:
        self.design, self.rule, self.before_data = design, rule, before_data
        self.of = cache(self._of)
        self._regions: dict[Hashable, Array] = {}

    def estimand(self, tree: Expr) -> Estimand | None:
        """Return a question's argument as an estimand, or None if no batch method can take it."""
        estimand = Estimand(tree, self.design, self.rule)
        return estimand if estimand.served else None

    def _of(self, question: Expr) -> BatchMethod | None:
        if isinstance(question, Name):
            assert isinstance(question.key, Element)
            return self._region_end(question.key.parameter, question.key.label)
        assert isinstance(question, Call)
        tree, *rest = arguments_of(question)
        if question.function in ("odds", "bf", "log_bf"):
            return self._ratio(question.function, tree, rest[0] if rest else negation(tree))
        if (own := self.estimand(tree)) is None:
            return None
        if question.function == "P":
            return BatchMethod(own.chance, own.effort * (1 if own.monotonicity.monotone else 2))
        if question.function in ("mean", "sd"):
            return _moment(own, question.function)
        share = fixed_value(rest[0]) if rest else 0.5
        if share is None or not own.continuous or is_condition(tree):
            return None
        effort = 3 if own.is_beta else 10 * own.effort
        return BatchMethod(
            lambda outcomes, accuracy: own.quantile(outcomes, share, accuracy), effort
        )

    def _region_end(self, name: str, end: str) -> BatchMethod | None:
        region = self.rule.monotonicity.regions[name]
        tree, *rest = arguments_of(region)
        own, level = self.estimand(tree), fixed_value(rest[0]) if rest else self.rule.level
        if own is None or level is None or region.function != "hdi":
            return None
        if not (own.monotonicity.monotone and own.monotonicity.arms):
            return None
        if own.is_sum_of_betas:
            find, effort = hdi.of_sum_of_betas, 10 if own.is_beta else 15 * own.effort
        elif len(own.priors) == 1 and own.continuous and never_level(tree):
            find, effort = hdi.of_one_arm, 200 * len(own.priors[0].parts()) + own.effort
        else:
            return None

        def answer(outcomes: OutcomeBatch, accuracy: float) -> Array:
            key = name, accuracy, outcomes.sizes.tobytes(), outcomes.successes.tobytes()
            if key not in self._regions:
                self._regions[key] = find(own, outcomes, level, accuracy)
                if len(self._regions) > _KEPT_REGIONS:
                    del self._regions[next(iter(self._regions))]
            return np.asarray(self._regions[key][int(end == "high")])

        return BatchMethod(answer, effort)

    def _ratio(self, function: str, *events: Expr) -> BatchMethod | None:
        first, second = (self._log_support(event, function != "odds") for event in events)
        if first is None or second is None:
            return None

        def answer(outcomes: OutcomeBatch, accuracy: float) -> Array:
            logs = first.answer(outcomes, accuracy) - second.answer(outcomes, accuracy)[[0, 2, 1]]
            return np.asarray(logs if function == "log_bf" else np.exp(logs))

        return BatchMethod(answer, first.effort + second.effort)

    def _log_support(self, event: Expr, against_prior: bool) -> BatchMethod | None:
        if (own := self.estimand(event)) is None:
            return None
        shift = 0.0
        if against_prior:
            denied = isinstance(event, Compare) and event.operator == "!="
            if self._prior_chance(negation(event) if denied else event) == 0:
                nothing = BatchMethod(lambda outcomes, _: np.zeros((3, len(outcomes))), 0)
                return nothing if denied else self._sharp(event, own)
            shift = float(np.log(self._prior_chance(event)))

        def answer(outcomes: OutcomeBatch, accuracy: float) -> Array:
            found = own.chance(outcomes, accuracy)
            # A tail that has underflowed is only known to be tiny.
            found[2] = np.maximum(found[2], 1e-240)
            found[1] *= found[1] > 1e-240
            return np.asarray(np.log(found) - shift)

        return BatchMethod(answer, own.effort)

    def _prior_chance(self, event: Expr) -> float:
        return float(self.before_data().answer(Call("P", (event,), source=event.source)).value)

    def _sharp(self, event: Expr, own: Estimand) -> BatchMethod | None:
        pinned = pinned_value(event)
        if not pinned and not (tied_names(event) and None in self.design.priors):
            return None

        def answer(outcomes: OutcomeBatch, accuracy: float) -> Array:
            parts, sizes = list(own.posteriors(outcomes).values()), outcomes.sizes
            apart = sum(each.log_evidence for each in parts)
            if pinned:
                successes = outcomes.successes[self.design.parameters.index(pinned[0])]
                sharp = log_kernel(successes, sizes - successes, pinned[1])
            else:
                parts.append(updated(own.priors[0], 2 * sizes, outcomes.successes.sum(axis=0)))
                sharp = parts[-1].log_evidence
            error = sum(each.evidence_error for each in parts)
            return bounds(np.array([sharp - apart, error]))

        return BatchMethod(
            answer, max(map(updating_effort, own.priors)) * (1 if own.conjugate else 3)
        )


def _moment(own: Estimand, function: str) -> BatchMethod | None:
    # A pole between the ends of the range could go unseen.
    if not (own.monotonicity.monotone or np.isfinite(own.monotonicity.high - own.monotonicity.low)):
        return None

    def answer(outcomes: OutcomeBatch, accuracy: float) -> Array:
        arms = own.posteriors(outcomes)
        if function == "sd":
            return own.sd(arms, accuracy)
        found = bounds(own.mean(arms, accuracy))
        return np.where(own.has_mean_zero(outcomes), 0 * found, found)

    integrated = (3 if function == "mean" else 10) * own.effort
    return BatchMethod(answer, 1 if own.is_sum_of_betas else integrated)


def as_probability(clause: Expr, methods: BatchMethods) -> Expr:
    """Restate a quantile against a constant as a probability, which needs no root finding.

    For example, `median(p) > 0.3` becomes `0.5 > P(p <= 0.3)`. Other clauses stay as they are.
    """
    if not isinstance(clause, Compare) or clause.operator in ("==", "!="):
        return clause
    call, limit, operator = clause.left, clause.right, clause.operator
    if fixed_value(call) is not None:
        call, limit, operator = limit, call, operator.translate(str.maketrans("<>", "><"))
    if not (isinstance(call, Call) and call.function in ("quantile", "median")):
        return clause
    tree, *rest = arguments_of(call)
    own, share = methods.estimand(tree), fixed_value(rest[0]) if rest else 0.5
    if own is None or share is None or fixed_value(limit) is None:
        return clause
    if operator in (">=", "<") and not (own.continuous and never_level(tree)):
        return clause
    chance = Call("P", (Compare("<=", tree, limit, source=call.source),), source=call.source)
    return Compare(operator, Number(share), chance, source=clause.source)
