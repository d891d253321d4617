"""Answers under another prior, with a few draws in place of the costliest integrals."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import override

import numpy as np

from runner.core.errors import SpecError
from runner.core.posterior import Posterior, WeightedPoints
from runner.language import names_in
from runner.posteriors import IndependentGroups
from runner.posteriors.sampling import independent_points
from runner.questions.answers import Answer
from runner.questions.compiling import Question
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.solving import Solver
lazy from runner.questions.stacked import Stack

# The number of parameters from which each question is costly.
_COSTLY_FROM = {"P": 3, "mean": 3, "sd": 3, "median": 2, "quantile": 2, "eti": 2, "hdi": 2}
# Without closed forms, every such question on this many parameters is costly.
_COSTLY_WITHOUT_CLOSED_FORM = 2
# Enough to place a probability within 0.016, far less than a move that the check would report.
_DRAWS = 16_384
# A check needs few digits, so a costly integral gives way to draws sooner.
_SHARE_OF_BUDGET = 0.2


def with_monte_carlo(precise: QuestionEvaluator) -> QuestionEvaluator:
    """Return an evaluator of the same fit that samples the costly questions. They share answers."""
    assert precise.solver is not None
    evaluator = QuestionEvaluator(precise.model, precise.level, precise.asked, precise.fitted)
    evaluator.solver, evaluator.answers = _MonteCarloSolver(precise.solver), precise.answers
    return evaluator


class _MonteCarloSolver(Solver):
    """Passes a costly question to a fixed rule or to draws, and any other to the precise solver."""

    def __init__(self, precise: Solver) -> None:
        model, fitted = precise.model, precise.fitted
        super().__init__(model, fitted)
        drawn = replace(fitted.fit, posterior=_SampledPosterior(fitted.fit.posterior, fitted.rng))
        self._precise, self._sampled = precise, Solver(model, replace(fitted, fit=drawn))
        grouped = isinstance(fitted.fit.posterior, IndependentGroups)
        self._stack = Stack.of([model], [fitted.fit]) if grouped else None

    @override
    def solve(self, question: Question) -> Answer:
        if self._stack and (stacked := self._stack.answer(0, question)):
            return stacked
        if self._is_costly(question):
            with suppress(SpecError):
                if (answer := self._sampled.solve(question)).error < math.inf:
                    return answer
        return self._precise.solve_within(question, _SHARE_OF_BUDGET)

    def _is_costly(self, question: Question) -> bool:
        if (least := _COSTLY_FROM.get(question.function)) is None:
            return False
        if self.fitted.fit.method != "exact":
            least = _COSTLY_WITHOUT_CLOSED_FORM
        parameters = set(names_in(question.subjects[0])) - {each.name for each in question.counts}
        return len(question.counts) > 1 or len(parameters) >= least


class _SampledPosterior(Posterior):
    """A posterior that gives draws where it would give a product of conditionals to integrate."""

    def __init__(self, base: Posterior, rng: Callable[[], np.random.Generator]) -> None:
        self.base, self.rng, self.names = base, rng, base.names

    @override
    def joint(self, names: Sequence[str]) -> WeightedPoints:
        return independent_points(self.base.joint(names), names, self.rng(), _DRAWS)
