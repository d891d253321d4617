"""Putting a compiled question to a fitted model."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from runner.core.errors import SpecError
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.protocols import Fitted
from runner.questions.answers import Answer
from runner.questions.bayes_factors import BayesFactors, log_chance, log_ratio
from runner.questions.budget import OverBudget, budget
from runner.questions.compiling import FutureCount, Question, predictions_of
from runner.questions.estimated import SDS_IN_INTERVAL
from runner.questions.expressions import ExpressionEvaluator
from runner.questions.predictions import Predicting
from runner.questions.vocabulary import ON_EVENTS

FLAT_NOTE = (
    "The density of {} is flat where its highest-density region ends, so that region is not "
    "unique. The most central one is given."
)
_LOG_LARGEST = math.log(sys.float_info.max)
# The error of a log is capped here before it is exponentiated. Any such error is hopeless.
_MAX_LOG_ERROR = 50
# Each set of future counts has an evaluator, which may hold draws. The latest few are kept.
_KEPT_EVALUATORS = 8

# Gives the evaluator under the prior if its argument is true, and else under the posterior.
type _Evaluators = Callable[[bool], ExpressionEvaluator]


class Solver:
    """Answers compiled questions from one fit, and remembers the distributions that they share."""

    def __init__(self, model: Model, fitted: Fitted) -> None:
        self.model, self.fitted = model, fitted
        self.notes: list[str] = []
        # Each future count that a question named, with the evaluator that knows of it.
        self.predictions: dict[str, ExpressionEvaluator] = {}
        self._with_counts = lru_cache(_KEPT_EVALUATORS)(self._new_expressions)

    @property
    def expressions(self) -> ExpressionEvaluator:
        """The evaluator of expressions in the parameters, under the posterior."""
        return self._with_counts((), False)

    def solve(self, question: Question) -> Answer:
        """Return a question's answer, with its numerical error."""
        return self.solve_within(question, 1.0)

    def solve_within(self, question: Question, share: float) -> Answer:
        """Do as `solve` does, but sample once an integral has spent this share of its budget."""
        try:
            with budget(share):
                return self._answer(question, sample=False)
        except OverBudget:
            with suppress(SpecError):
                if (answer := self._answer(question, sample=True)).error < math.inf:
                    return answer
        # Draws can't measure this, so the integral is worth its time after all.
        return self._answer(question, sample=False)

    def _answer(self, question: Question, sample: bool) -> Answer:
        def evaluator(before_data: bool) -> ExpressionEvaluator:
            expressions = self._with_counts(question.counts, before_data)
            return expressions.sampling_sooner if sample else expressions

        solve = self._of_events if question.function in ON_EVENTS else self._of_distribution
        return Answer(question.type, *solve(question, evaluator), question.about)

    def _of_events(self, question: Question, evaluator: _Evaluators) -> tuple[Any, float]:
        expressions, events = evaluator(False), question.subjects
        if question.function == "P":
            return expressions.probability(events[0])
        if question.function == "odds":
            first, second = (log_chance(expressions, event) for event in events)
        else:
            factors = BayesFactors(
                self.model,
                self.fitted.fit,
                self.fitted.refit,
                expressions,
                lambda: evaluator(True),
            )
            first, second = map(factors.log_support, events)
        log, error = log_ratio(first, second, question.source)
        if question.function == "log_bf":
            return Estimate(log, error)
        if log >= _LOG_LARGEST:
            return Estimate(math.inf)
        return Estimate(math.exp(log), math.exp(log) * math.expm1(min(error, _MAX_LOG_ERROR)))

    def _of_distribution(self, question: Question, evaluator: _Evaluators) -> tuple[Any, float]:
        function, (subject,) = question.function, question.subjects
        if function == "mean" and (summed := evaluator(False).mean_by_terms(subject)):
            return summed
        estimated = evaluator(False).estimated(subject)
        value: Any
        if function == "eti":
            low, high = estimated.eti(question.share)
            value, error = [low.value, high.value], max(low.error, high.error)
        elif function == "hdi":
            region = estimated.hdi(question.share)
            self.notes += [FLAT_NOTE.format(subject.source)] * region.flat
            value, error = [list(piece) for piece in region.pieces], region.error
        elif function in ("mean", "sd"):
            value, error = estimated.moment(1 if function == "mean" else 2)
        else:
            value, error = estimated.quantile(0.5 if function == "median" else question.share)
        # An answer is of no use if its error hides its own size and a whole interval besides.
        # Where a rare event has not been drawn, the error is still a bound that is worth having.
        useless = error > np.abs(value).max() and not estimated.best.has_atoms
        return value, math.inf if useless and estimated.swamped_by(
            error, SDS_IN_INTERVAL
        ) else error

    def _new_expressions(
        self, counts: tuple[FutureCount, ...], before_data: bool
    ) -> ExpressionEvaluator:
        posterior = self.fitted.prior() if before_data else self.fitted.fit.posterior
        if counts:
            posterior = Predicting(posterior, predictions_of(self.model, counts), self.fitted.rng)
        expressions = ExpressionEvaluator(posterior, self.fitted.rng)
        if len(counts) == 1 and not before_data:
            self.predictions[counts[0].name] = expressions
        for count in counts if len(counts) > 1 else ():
            self._with_counts((count,), False)
        return expressions
