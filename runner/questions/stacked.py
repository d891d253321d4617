"""Closed-form posteriors of independent groups, stacked so that each step is taken once for all.

The layers of a stack are the segments of `for_each`, the steps of `over`, or just one analysis.
Whatever its fixed rules can't answer accurately is left to the general solver.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.model import Model
from runner.core.parameter import Element, parameter_of
from runner.core.posterior import Fit, Summaries
from runner.core.protocols import Fitted
from runner.core.rounding import stated_error
from runner.distributions.base import each_tail
from runner.distributions.family import Continuous
from runner.language import Binary, Compare, Expr, Name, names_in
from runner.language.linear import ONE, linear_terms, summed
from runner.posteriors import IndependentGroups
from runner.questions.answers import Answer
from runner.questions.compiling import Question
from runner.questions.curves import WINDOW_SHARES, density_curve
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.pairs import PRECISE, QUICK, RELATIVE_ERROR, IndependentPairs, TrapezoidRule
from runner.questions.solving import Solver
from runner.questions.summaries import summarise_batch
from runner.results.summaries import Summary

# So many pairs are integrated at once, which keeps the memory level.
_PAIRS_AT_ONCE = 1024
# The relative rounding of a mean in closed form.
_ROUNDING = 1e-15
# A figure's densities take every so many nodes.
_FIGURE_STRIDE = 3


type Pair = tuple[str, str]


class Accuracy(NamedTuple):
    """A rule, and the largest errors with which its results are accepted."""

    rule: TrapezoidRule
    # Of a probability that was asked for, of one in a comparison, and of a quantile in spreads.
    asked: float
    compared: float
    quantile: float
    # Whether a mean or an sd that is not finite is accepted too.
    any_moments: bool


# The first is that of the general solver. The second serves a table of very many segments, whose
# comparisons show few digits, though a gate should not be too close to call for no need.
FULL, BRIEF = Accuracy(PRECISE, 0, 0, 1e-8, False), Accuracy(QUICK, 1e-5, 1e-3, 0.04, True)


class Stack:
    """The marginals of every layer's parameters, as one batch for each parameter."""

    def __init__(
        self, models: Sequence[Model], batches: dict[str, Continuous], accuracy: Accuracy
    ) -> None:
        self._models, self._batches, self.accuracy = models, batches, accuracy
        sizes = (len(each.groups.labels) if each.groups else 1 for each in models)
        self._starts = [0, *accumulate(sizes)]
        self._columns, self._places = cache(self._new_columns), cache(self._new_places)
        self._rows, self._lines = cache(self._new_rows), cache(self._new_line)
        # Layers are visited in order, so only the latest nodes are used again.
        self._pairs = lru_cache(4)(self._new_pairs)
        self._tails = cache(self._new_tails)
        self._together: dict[Pair, tuple[tuple[Pair, ...], int]] = {}
        self._asked: set[Hashable] = set()

    @classmethod
    def of(
        cls, models: Sequence[Model], fits: Sequence[Fit], accuracy: Accuracy = FULL
    ) -> Stack | None:
        """Stack the fits, if each parameter has one family and any groups are independent."""
        batches = {}
        for parameter in models[0].quantities:
            parts: list[Any] = [
                each.posterior.batch(parameter.name)
                if isinstance(each.posterior, IndependentGroups)
                else None
                if parameter.dims
                else each.posterior.marginal(parameter.name)
                for each in fits
            ]
            family = type(parts[0])
            if not issubclass(family, Continuous) or any(
                type(part) is not family or part.low is not family.low for part in parts
            ):
                return None
            arguments = [np.broadcast_arrays(*map(np.atleast_1d, x.arguments)) for x in parts]
            batches[parameter.name] = family(*np.hstack(arguments))
        return cls(models, batches, accuracy)

    def _new_columns(self, level: float) -> dict[str, dict[str, Array]]:
        return {name: summarise_batch(batch, level) for name, batch in self._batches.items()}

    def summaries(self, layer: int, level: float) -> dict[str, Summaries]:
        """Return one layer's summaries, by parameter."""
        own = slice(*self._starts[layer : layer + 2])
        return {
            name: Summaries({key: x[own] for key, x in columns.items()})
            for name, columns in self._columns(level).items()
        }

    def _new_places(self, name: str) -> Array:
        """Return a name's place in its batch for each layer. One that lacks it has a stand-in."""
        places = np.array(self._starts[:-1])
        for index, model in enumerate(self._models) if isinstance(name, Element) else ():
            assert model.groups is not None and isinstance(name, Element)
            labels = model.groups.labels
            places[index] += labels.index(name.label) if name.label in labels else 0
        return places

    def _members(self, names: Sequence[str], run: int) -> Continuous:
        """Return a run of the marginals of one parameter's elements, each through every layer."""
        places = np.concatenate([self._places(name) for name in names])
        own = places[run * _PAIRS_AT_ONCE :][:_PAIRS_AT_ONCE]
        return self._batches[parameter_of(names[0])].take(own)

    def expect(self, pairs: Sequence[Pair]) -> None:
        """Have these pairs of one parameter's elements integrated together, if layers are few."""
        if len(self._models) == 1:
            together = tuple(pairs)
            self._together = {pair: (together, index) for index, pair in enumerate(pairs)}

    def _new_pairs(self, pairs: tuple[Pair, ...], run: int) -> IndependentPairs:
        x, y = (self._members(names, run) for names in zip(*pairs, strict=True))
        return IndependentPairs(x, y, self.accuracy.rule)

    def _new_rows(
        self, pairs: tuple[Pair, ...], run: int, method: Callable[..., Array], *arguments: Any
    ) -> Array:
        return method(self._pairs(pairs, run), *arguments).T

    def _row(self, layer: int, pair: Pair, method: Callable[..., Array], *arguments: Any) -> Any:
        """Return one layer's numbers from a method of `IndependentPairs`."""
        pairs, index = self._together.get(pair) or ((pair,), 0)
        run, at = divmod(index * len(self._models) + layer, _PAIRS_AT_ONCE)
        return self._rows(pairs, run, method, *arguments)[at].tolist()

    def _quantiles(
        self, layer: int, pair: Pair, ratio: bool, shares: tuple[float, ...]
    ) -> tuple[list[float], float] | None:
        row = self._row(layer, pair, IndependentPairs.quantiles, shares, ratio)
        *values, error, spread = row
        return (values, error) if error <= self.accuracy.quantile * spread else None

    def _moments(self, layer: int, pair: Pair, ratio: bool) -> tuple[float, float] | None:
        mean, sd, known = self._row(layer, pair, IndependentPairs.moments, ratio)
        accepted = math.isfinite(mean + sd) or (known and self.accuracy.any_moments)
        return (mean, sd) if accepted else None

    def contrast(self, layer: int, pair: Pair, ratio: bool, level: float) -> Summary | None:
        """Summarise the difference or the ratio of two groups, if the rule is fine enough."""
        moments = self._moments(layer, pair, ratio)
        if not (moments and (found := self._quantiles(layer, pair, ratio, _central(level)))):
            return None
        (median, low, high), error = found
        error = stated_error(error, [*moments, median, low, high])
        return Summary(mean=moments[0], sd=moments[1], median=median, eti=(low, high), error=error)

    def curve(self, pair: Pair, ratio: bool) -> dict[str, Any]:
        """Return the points that draw a `contrast` of the first layer."""
        pairs = self._pairs((pair,), 0)
        return density_curve(
            pairs.quantiles(WINDOW_SHARES, ratio)[:-2, 0],
            (0.0 if ratio else -math.inf, math.inf),
            lambda x: pairs.densities(x, np.zeros(x.size, int), ratio, _FIGURE_STRIDE),
        )

    def chance(
        self, layer: int, pair: Pair, upper: bool, line: tuple[float, float] | None = None
    ) -> Answer | None:
        """Return the probability that the first lies below or above the second, or a line in it."""
        chance, error = self._row(layer, pair, IndependentPairs.chances, *line or (0, 1), upper)
        allowed = self.accuracy.asked if line else self.accuracy.compared
        good = error <= max(allowed, RELATIVE_ERROR * chance)
        return Answer("probability", chance, error) if good else None

    def answer(self, layer: int, question: Question) -> Answer | None:
        """Answer a question about a linear event, or about a difference or a ratio of groups."""
        # A constant that is one layer's own answer makes a question that no other layer asks.
        key = question.function, question.subjects, question.share
        is_shared = len(self._models) == 1 or key in self._asked
        self._asked.add(key)
        if question.counts or not is_shared:
            return None
        if question.function == "P":
            return self._probability(layer, question.subjects[0])
        contrast = _contrast(question.subjects[0])
        if contrast and self._are_independent(contrast.pair):
            return self._summary(layer, question, contrast)
        return None

    def _are_independent(self, names: Sequence[str]) -> bool:
        labels = {name.label for name in names if isinstance(name, Element)}
        known = all(parameter_of(name) in self._batches for name in names)
        return known and (len(names) == 1 or len(names) == len(labels) == 2)

    def _summary(self, layer: int, question: Question, contrast: _ScaledContrast) -> Answer | None:
        (pair, ratio, shift, scale), function = contrast, question.function
        if function in ("mean", "sd"):
            moments = self._moments(layer, pair, ratio)
            if not (moments and math.isfinite(sum(moments))):
                return None
            value = shift + scale * moments[0] if function == "mean" else abs(scale) * moments[1]
            return Answer(question.type, value, _ROUNDING * (abs(value) + abs(shift)))
        shares = {
            "median": (0.5,),
            "quantile": (question.share if scale > 0 else 1 - question.share,),
            "eti": _central(question.share),
        }.get(function)
        if not (shares and (found := self._quantiles(layer, pair, ratio, shares))):
            return None
        first, *ends = (shift + scale * x for x in found[0])
        return Answer(question.type, sorted(ends) or first, abs(scale) * found[1], question.about)

    def _probability(self, layer: int, event: Expr) -> Answer | None:
        match self._lines(event):
            case (name,), upper, shift, _ if len(self._models) > 1:
                return Answer("probability", float(self._tails(name, shift, upper)[layer]))
            case (first, second), upper, shift, slope if slope > 0:
                return self.chance(layer, (first, second), upper, (shift, slope))
        return None

    def _new_tails(self, name: str, x: float, upper: bool) -> Numbers:
        return self._batches[parameter_of(name)].take(self._places(name)).tail(x, upper)

    def _new_line(self, event: Expr) -> tuple[list[str], bool, float, float] | None:
        """Return an event's names, and whether the first is above `shift + slope * second`."""
        names = list(dict.fromkeys(names_in(event)))
        if not (isinstance(event, Compare) and event.operator in ("<", "<=", ">", ">=")):
            return None
        if not self._are_independent(names):
            return None
        positive = [name for name in names if self._batches[parameter_of(name)].low == 0]
        terms = _cleared(linear_terms(Binary("-", event.left, event.right)), positive)
        constant, first, *others = (terms.pop(each, 0.0) for each in (ONE, *map(Name, names)))
        if terms or not first or not math.isfinite(constant + first + (second := sum(others))):
            return None
        return names, (first > 0) == (">" in event.operator), -constant / first, -second / first


def _central(level: float) -> tuple[float, ...]:
    return 0.5, each_tail(level), 1 - each_tail(level)


class _ScaledContrast(NamedTuple):
    """An expression that is `shift + scale *` the difference or the ratio of two names."""

    pair: Pair
    ratio: bool
    shift: float
    scale: float


def _contrast(tree: Expr) -> _ScaledContrast | None:
    """Recognise a difference, a ratio or a lift, in any units."""
    terms = linear_terms(tree)
    if not math.isfinite(sum(terms.values())):
        return None
    shift = terms.pop(ONE, 0.0)
    match list(terms.items()):
        case [(Name(first), scale), (Name(second), other)] if other == -scale:
            return _ScaledContrast((first, second), False, shift, scale)
        case [(Binary("/", Name(first), Name(second)), scale)]:
            return _ScaledContrast((first, second), True, shift, scale)
    return None


def _cleared(terms: dict[Expr, float], positive: Sequence[str]) -> dict[Expr, float]:
    """Multiply a sum through by a positive denominator, if all but its constant have that one."""
    for below in map(Name, positive):
        parts: list[tuple[float, dict[Expr, float]]] = [(terms.get(ONE, 0.0), {below: 1.0})]
        parts += [
            (factor, linear_terms(term.left))
            for term, factor in terms.items()
            if isinstance(term, Binary) and (term.operator, term.right) == ("/", below)
        ]
        if len(parts) > len(terms.keys() - {ONE}):
            return summed(*parts)
    return terms


class StackedSolver(Solver):
    """Answers a layer's questions from the stack where it can, and otherwise by itself."""

    def __init__(self, model: Model, fitted: Fitted, stack: Stack, layer: int) -> None:
        super().__init__(model, fitted)
        self.stack, self.layer = stack, layer

    def solve(self, question: Question) -> Answer:
        return self.stack.answer(self.layer, question) or super().solve(question)


def stack_on(evaluator: QuestionEvaluator, stack: Stack | None = None, layer: int = 0) -> None:
    """Have an evaluator use its layer of a stack or, without one, a stack of its groups alone."""
    model, fitted = evaluator.model, evaluator.fitted
    assert fitted is not None
    if not stack and isinstance(fitted.fit.posterior, IndependentGroups):
        stack, layer = Stack.of([model], [fitted.fit]), 0
    if stack:
        evaluator.solver = StackedSolver(model, fitted, stack, layer)
        evaluator.notes = evaluator.solver.notes
