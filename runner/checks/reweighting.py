"""Answers under another prior, from reweighted points of the posterior in place of a new fit.

Points of the stated posterior are weighted by the ratio of the two priors, which is importance
sampling. An answer is then the analysis's own, moved by as much as the new weights move it on
those points, so that most of the Monte Carlo error cancels.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import override

import numpy as np

from runner.checks.context import CheckContext
from runner.checks.sampling import log_height
from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import SpecError, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.posterior import (
    BATCHES,
    STANDARD_ERRORS,
    Factorised,
    Fit,
    Posterior,
    WeightedPoints,
    unconditional,
)
from runner.core.protocols import Fitted, Reweightable
from runner.distributions import Distribution, log_sum
from runner.distributions.weights import kish_size_of_logs
from runner.language import Expr, Name, evaluate, names_in, pinned_value, walk
from runner.posteriors import FactorisedPosterior, PointsPosterior
from runner.posteriors.sampling import independent_points, points_at
from runner.questions.answers import Answer
from runner.questions.bayes_factors import BayesFactors, log_ratio
from runner.questions.compiling import Question
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.expressions import ExpressionEvaluator
from runner.questions.solving import Solver
from runner.questions.vocabulary import is_question

# Only a shift is measured on the points, so a few hundred in each batch are enough.
_PER_BATCH = 512
# Weighting a larger grid for each prior would take longer than the analysis did.
_MAX_POINTS = 2_000_000
# Reweighting is trusted while it leaves this share of the effective number of points.
MIN_SHARE = 0.5
# A sampled summary's error covers its mode too. Past this share of its interval, the median and
# the interval are worth computing again for their own errors.
_MAX_SUMMARY_ERROR = 1e-3


class Reweighter:
    """Reaches other priors from one set of points, which has the parameters in `names`."""

    def __init__(self, context: CheckContext, names: Sequence[str]) -> None:
        assert context.evaluator.solver is not None
        self._context = context
        self._points = _points(context, list(dict.fromkeys([*context.free, *names])))
        self._stated = _ReweightedPoints(context, self._points, {}, 0.0, {})
        self._on_points = cache(self._stated.solve)
        self._known, self._solve = _answered(context), cache(context.evaluator.solver.solve)

    def under(self, priors: Mapping[str, Distribution]) -> QuestionEvaluator | None:
        """Return an evaluator under these priors, or None if too few points carry the weight."""
        context, points = self._context, self._points
        ratios = log_ratios(context.free, priors, points.values)
        ratios = np.where(points.log_weights > -np.inf, ratios, 0.0)
        logs = points.log_weights + ratios
        kept = kish_size_of_logs(logs) / kish_size_of_logs(points.log_weights)
        if not (kept >= MIN_SHARE or (points.batches is None and kept > 0)):
            return None
        gain = float(log_sum(logs) - log_sum(points.log_weights))
        reweighted = replace(
            self._stated, points=replace(points, log_weights=logs), priors=priors, gain=gain
        )
        # The same points make the same errors, except so far as their weights differ.
        unlike = min(1.0, math.sqrt(np.abs(np.expm1(ratios - gain)).max()))

        def solve(question: Question) -> Answer:
            before, after = self._on_points(question), reweighted.solve(question)
            own = self._known.get(question.source) or self._solve(question)
            return _shifted(own, before, after, unlike)

        main = context.evaluator
        evaluator = QuestionEvaluator(main.model, main.level, main.asked, reweighted.fitted)
        evaluator.solver = _DelegatingSolver(context.model, reweighted.fitted, solve)
        return evaluator


class _DelegatingSolver(Solver):
    def __init__(self, model: Model, fitted: Fitted, solve: Callable[[Question], Answer]) -> None:
        super().__init__(model, fitted)
        self._solve = solve

    @override
    def solve(self, question: Question) -> Answer:
        return self._solve(question)


def _answered(context: CheckContext) -> dict[str, Answer]:
    """What the analysis has already answered, by the question as written."""
    result, found = context.result, {}
    for name, summary in result.parameters.items():
        width = summary.eti[1] - summary.eti[0]
        if summary.mode is None or summary.error <= _MAX_SUMMARY_ERROR * width:
            found[f"median({name})"] = Answer("number", summary.median, summary.error)
            found[f"eti({name})"] = Answer("interval", summary.eti, summary.error)

    def stands_alone(tree: Expr) -> bool:
        """A question that holds another answer is not the same question under another prior."""
        alone = is_question(tree) and sum(map(is_question, walk(tree))) == 1
        return alone and all(name in context.model.names for name in names_in(tree))

    for formula, gate in zip(context.analysis.expect, result.expectations, strict=True):
        for tree in filter(stands_alone, walk(formula.tree)):
            if each := gate.values.get(tree.source):
                found[tree.source] = Answer(each.type, each.value, each.error)
    for name, formula in context.analysis.ask.items():
        if stands_alone(formula.tree):
            found[formula.tree.source] = context.evaluator.answers[name]
    return found


class _FetchedDraws(dict[str, Array]):
    """Some of a posterior's draws, which are fetched for a name when it is first asked for."""

    def __init__(self, posterior: Posterior, chosen: Array, known: Values) -> None:
        super().__init__({name: x[chosen] for name, x in known.items()})
        self._posterior, self._chosen = posterior, chosen

    def __missing__(self, name: str) -> Array:
        form = self._posterior.joint([name])
        assert isinstance(form, WeightedPoints)
        return self.setdefault(name, form.values[name][self._chosen])


def prior_points(model: Reweightable, posterior: Posterior) -> WeightedPoints:
    """Return some equally weighted draws of each batch, of anything that the posterior can give."""
    form = posterior.joint([])
    assert isinstance(form, WeightedPoints) and form.batches is not None
    step = max(1, form.batches.size // (BATCHES * _PER_BATCH))
    chosen = np.arange(0, form.batches.size, step)
    values = _FetchedDraws(posterior, chosen, model.unreported_draws(posterior))
    return WeightedPoints(values, np.zeros(chosen.size), form.batches[chosen], independent=True)


def _points(context: CheckContext, names: list[str]) -> WeightedPoints:
    if isinstance(context.model, Reweightable):
        return prior_points(context.model, context.evaluator.expressions.posterior)
    form, size = context.evaluator.expressions.posterior.joint(names), BATCHES * _PER_BATCH
    if isinstance(form, Factorised):
        return independent_points(form, names, context.rng("reweighting"), size)
    if form.batches is not None:
        firsts = [np.flatnonzero(form.batches == batch)[:_PER_BATCH] for batch in range(BATCHES)]
        return points_at(form, np.concatenate(firsts))
    if form.log_weights.size > _MAX_POINTS:
        raise refusal(f"Other priors are not tried on a grid of over {_MAX_POINTS:,} points.", "")
    return form


def log_ratios(
    own: Mapping[str, Distribution], priors: Mapping[str, Distribution], values: Values
) -> Numbers:
    """Return the log of `priors` over the model's `own`, at each point."""
    total = 0.0
    for name, prior in priors.items():
        stated, x = own[name], values[name]
        total = total + log_height(prior, x, stated) - log_height(stated, x, stated)
    return total


@dataclass(frozen=True)
class _ReweightedPoints:
    """The posterior under `priors` as weighted points. `gain` is the rise in log evidence."""

    context: CheckContext
    points: WeightedPoints
    priors: Mapping[str, Distribution]
    gain: float
    # The order of each expression's values, which is the same under every prior.
    orders: dict[Expr, Array]

    @cached_property
    def _sorted(self) -> dict[Expr, tuple[Array, Array, Array]]:
        """The arguments of `_weighted_quantiles`, which a median and an interval share."""
        return {}

    @cached_property
    def _weights(self) -> Array:
        return np.asarray(np.exp(self.points.log_weights - log_sum(self.points.log_weights)))

    @cached_property
    def fitted(self) -> Fitted:
        fit, context = Fit("importance", PointsPosterior(self.points), None), self.context
        return Fitted(
            fit, cache(self._prior), context.fitted.refit, lambda: context.rng("questions")
        )

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.context.model, self.fitted)

    def solve(self, question: Question) -> Answer:
        """Answer on the points. A Bayes factor is right only up to a constant, which cancels."""
        if question.function in ("bf", "log_bf"):
            return self._bayes_factor(question)
        match question:
            case Question(function="median" | "eti", subjects=(Name(name),), counts=()):
                if self.points.batches is not None:
                    return self._quantiles(question, self.points.values[name])
            case Question(function="median" | "eti" | "mean" | "sd" | "P", subjects=(tree,)):
                if isinstance(self.context.model, Reweightable) and (names := names_in(tree)):
                    x = evaluate(tree, {name: self.points.values[name] for name in names})
                    if np.isfinite(x).all():
                        return self._of_draws(question, np.asarray(x, float))
        return self._solver.solve(question)

    def _of_draws(self, question: Question, x: Array) -> Answer:
        """Read an answer straight off the draws, whose tails the analysis has vouched for."""
        if question.function in ("median", "eti"):
            return self._quantiles(question, x)
        weights = self._weights
        terms = (x - weights @ x) ** 2 if question.function == "sd" else x
        value = float(weights @ terms)
        error = STANDARD_ERRORS * float(np.linalg.norm(weights * (terms - value)))
        if question.function == "sd":
            return Answer(question.type, math.sqrt(value), error / (math.sqrt(value) or 1))
        return Answer(question.type, value, error)

    def _quantiles(self, question: Question, x: Array) -> Answer:
        """Read a median or an interval straight off the draws, which is much quicker."""
        tail, median = (1 - question.share) / 2, question.function == "median"
        shares = np.array([0.5] if median else [tail, 1 - tail])
        if (subject := question.subjects[0]) not in self.orders:
            self.orders[subject] = np.argsort(x)
        if subject not in self._sorted:
            weights = self._weights[order := self.orders[subject]]
            self._sorted[subject] = x[order], np.cumsum(weights), np.cumsum(weights**2)
        found, error = _weighted_quantiles(*self._sorted[subject], shares)
        return Answer(question.type, float(found[0]) if median else found.tolist(), error)

    def _bayes_factor(self, question: Question) -> Answer:
        if question.counts:
            raise _needs_own_fit()
        fitted = self.fitted
        prior = cache(lambda: ExpressionEvaluator(fitted.prior(), fitted.rng))
        factors = _ReweightedFactors(
            self.context.model, fitted.fit, fitted.refit, self._solver.expressions, prior, self
        )
        first, second = map(factors.log_support, question.subjects)
        log, error = log_ratio(first, second, question.source)
        if question.function == "log_bf":
            return Answer(question.type, log, error)
        return Answer(question.type, float(np.exp(log)), float(np.exp(log) * np.expm1(error)))

    def point_support(self, hypothesis: Expr) -> Estimate:
        """Return the change in a point's log Bayes factor against the whole model.

        The evidence at the point stays as it was, so long as only that parameter's prior changes.
        """
        pinned = pinned_value(hypothesis)
        if not pinned or set(self.priors) - {pinned[0]}:
            raise _needs_own_fit()
        if not self.priors or self.points.batches is None:
            return Estimate(-self.gain)
        ratios = log_ratios(self.context.free, self.priors, self.points.values)
        spread = np.linalg.norm(self._weights * np.expm1(self.gain - ratios))
        return Estimate(-self.gain, STANDARD_ERRORS * float(spread))

    def _prior(self) -> Posterior:
        context, model = self.context, self.context.model
        if context.fitted.fit.prior:
            raise refusal("A Bayes factor on a grid can't be reweighted.", "")
        stated = model.factorised_prior().conditionals if isinstance(model, Density) else ()
        conditionals = {each.name: each for each in stated}
        for name, prior in context.free.items():
            conditionals[name] = unconditional(name, self.priors.get(name) or prior)
        if all(name in conditionals for event in context.weighed for name in names_in(event)):
            every = Factorised(tuple(conditionals.values()))
            return FactorisedPosterior(list(conditionals), every, {})
        if not isinstance(model, Density) or self.priors.keys() - set(model.parameters):
            raise _needs_own_fit()
        own = Factorised(tuple(conditionals[name] for name in model.parameters))
        return model.complete_prior(FactorisedPosterior(model.parameters, own, {}))


@dataclass(frozen=True)
class _ReweightedFactors(BayesFactors):
    points: _ReweightedPoints

    @override
    def _sharp(self, event: Expr) -> Estimate:
        return self.points.point_support(event)


def _needs_own_fit() -> SpecError:
    return refusal("This Bayes factor needs the model to be refitted.", "")


def _weighted_quantiles(
    x: Array, through: Array, squares: Array, shares: Array
) -> tuple[Array, float]:
    """Return quantiles of sorted draws, and their greatest error.

    `through` and `squares` are running sums of the weights, which total 1, and of their squares.
    """
    below = squares[np.searchsorted(through, shares)]
    slack = STANDARD_ERRORS * np.sqrt(below * (1 - shares) ** 2 + (squares[-1] - below) * shares**2)
    if (slack >= np.minimum(shares, 1 - shares)).any():
        raise refusal("Too few draws lie beyond this interval.", "")
    low, at, high = (x[np.searchsorted(through, shares + k * slack)] for k in (-1, 0, 1))
    return at, float(np.maximum(high - at, at - low).max())


def _shifted(known: Answer, before: Answer, after: Answer, unlike: float) -> Answer:
    """Move the `known` answer by the change from `before` to `after`, which share their points.

    `unlike` is the share of their errors that does not cancel.
    """
    values = [np.asarray(each.value, dtype=float) for each in (known, before, after)]
    if len({x.shape for x in values}) > 1:
        return after
    if not np.isfinite(np.array(values)).all():
        raise refusal("An answer that is not finite can't be reweighted.", "")
    own, old, new = values
    if known.type in ("odds", "bayes_factor"):
        value = own * new / old
        relative = known.error / own + before.error / old + after.error / new
        return replace(known, value=float(value), error=float(value * relative))
    value = np.clip(own + new - old, 0, 1) if known.type == "probability" else own + new - old
    # Among whole numbers, a quantile jumps however little the weights change.
    jumps = known.type != "probability" and not (old % 1).any()
    kept = 1 if jumps or known.type in ("log_bayes_factor", "region") else unlike
    error = known.error + kept * max(before.error, after.error)
    return replace(known, value=value.tolist(), error=error)
