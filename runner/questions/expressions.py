"""Any expression's distribution and any condition's probability, with their numerical errors."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError
from runner.core.estimate import Estimate
from runner.core.parameter import parameter_of
from runner.core.posterior import BATCHES, STANDARD_ERRORS, Factorised, Posterior, WeightedPoints
from runner.distributions import Atoms, Distribution, log_sum
from runner.distributions.empirical import from_draws
from runner.distributions.weights import kish_size
from runner.language import Binary, Compare, Expr, Name, Number, constant, evaluate, names_in, walk
from runner.language.linear import ONE, linear_terms
from runner.language.undefined import check_defined
from runner.numerics.roots import EPSILON
from runner.posteriors.sampling import enumerated, sampled
from runner.questions import ends
from runner.questions.derived import Derived
from runner.questions.estimated import EstimatedDistribution
from runner.questions.existence import divergence
from runner.questions.lines import margins_in
from runner.questions.negation import negation
from runner.questions.probing import alike
from runner.questions.quantity import Quantity

# A probability is taken as 1 less its opposite's only if that is below this, and costs no digit.
_MAX_LOG_OPPOSITE = math.log(0.9)
# A distribution made of draws takes up to 40 MB. Questions on one
# expression mostly stand together, so only the latest few are kept.
_KEPT_DISTRIBUTIONS = 4
# A set of draws is smaller, and is shared by every expression in the same parameters.
_KEPT_JOINTS = 8
# An event that none of n draws shows has a probability below this over n, but for 1 time in 400.
_UNSEEN_DRAWS = 6
# A moment is not given if one draw makes up this share of it (for the mean, then the variance)
# and has this many times the mean weight: the proposal is then too thin in the tail that matters.
_MAX_DRAW_SHARES, _HEAVY_WEIGHT = (0.02, 0.1), 5
# Where terms nearly cancel, their means are added only if that is as accurate as the whole's.
_MAX_TERMS_ERROR = 1e-7


def _halves() -> Array:
    """Return masks shaped (half, batch), from the rows of a Hadamard matrix.

    They estimate the Monte Carlo error by balanced half-sample replication (McCarthy, 1969).
    """
    rows, columns = np.meshgrid(np.arange(1, BATCHES), np.arange(BATCHES), indexing="ij")
    return np.asarray(np.bitwise_count(rows & columns) % 2 == 0)


class ExpressionEvaluator:
    """Gives distributions and probabilities under one posterior.

    It integrates where an expression rests on few variables, and otherwise samples with `rng`.
    """

    def __init__(
        self, posterior: Posterior, rng: Callable[[], np.random.Generator], max_dimensions: int = 3
    ) -> None:
        self.posterior, self.rng, self.max_dimensions = posterior, rng, max_dimensions
        self.coarser = self._under(posterior.coarser) if posterior.coarser else None
        self._of_name = cache(self._estimated)
        self._of_expression = lru_cache(_KEPT_DISTRIBUTIONS)(self._estimated)
        self._log_probabilities: dict[Expr, Estimate] = {}
        self._joint = lru_cache(_KEPT_JOINTS)(posterior.joint)
        self.points = lru_cache(_KEPT_JOINTS)(self._weighted_points)
        self._zones_of = cache(self._own_zones)

    def _under(self, posterior: Posterior) -> ExpressionEvaluator:
        return ExpressionEvaluator(posterior, self.rng, self.max_dimensions)

    @cached_property
    def sampling_sooner(self) -> ExpressionEvaluator:
        """An evaluator of the same posterior that integrates over no more than two variables."""
        return ExpressionEvaluator(self.posterior, self.rng, 2)

    def estimated(self, tree: Expr) -> EstimatedDistribution:
        """Return an expression's distribution. A parameter's is kept, for figures and checks."""
        return (self._of_name if isinstance(tree, Name) else self._of_expression)(tree)

    def mean_by_terms(self, tree: Expr) -> Estimate | None:
        """Return the mean of a sum from those of its terms, if that spares a triple integral."""
        terms = linear_terms(tree)
        if len(terms) < 2 or (whole := self._quantity(tree)) is None or whole.dimensions < 3:
            return None
        value, error = terms.pop(ONE, 0.0), 0.0
        with suppress(SpecError):
            if all(map(self.sampling_sooner._quantity, terms)):
                for term, coefficient in terms.items():
                    own = self.estimated(term).moment(1)
                    value += coefficient * own.value
                    error += abs(coefficient) * (own.error + EPSILON * abs(own.value))
                if error < _MAX_TERMS_ERROR * abs(value) < math.inf:
                    return Estimate(value, error)
        return None

    def _weighted_points(self, names: tuple[str, ...]) -> WeightedPoints:
        form = self._joint(names)
        return (
            form
            if isinstance(form, WeightedPoints)
            else enumerated(form) or sampled(form, self.rng())
        )

    def _names(self, tree: Expr) -> tuple[str, ...]:
        return tuple(sorted(names_in(tree))) or (self.posterior.names[0],)

    def _quantity(self, tree: Expr) -> Quantity | None:
        form = self._joint(self._names(tree))
        if isinstance(form, WeightedPoints):
            return None
        quantity = Quantity.simplest(form, tree)
        return (
            quantity if quantity.integrable and quantity.dimensions <= self.max_dimensions else None
        )

    def _points(self, tree: Expr) -> tuple[Array, WeightedPoints]:
        points = self.points(self._names(tree))
        check_defined(tree, points.values, points.log_weights > -np.inf)
        values = evaluate(tree, points.values, decimals=True)
        return np.broadcast_to(values, points.log_weights.shape), points

    def _restated(self, tree: Expr) -> tuple[ExpressionEvaluator, Expr] | None:
        found = self._zones(tree) and ends.restated(self._joint(self._names(tree)), tree)
        return (self._under(found[0]), replace(found[1], source=tree.source)) if found else None

    def _zones(self, tree: Expr) -> list[ends.Zone]:
        names = () if ends.is_plain(tree) else names_in(tree)
        return [zone for name in names for zone in self._zones_of(name)]

    def _own_zones(self, name: str) -> list[ends.Zone]:
        # Counts, and the names that restating makes up, have nothing to lose.
        if not parameter_of(name).isidentifier():
            return []
        marginal = self.posterior.marginal(name)
        if marginal is None and isinstance(self._joint((name,)), WeightedPoints):
            marginal = self.estimated(Name(name)).best
        return ends.zones_of(name, marginal) if marginal else []

    def _doubt(self, tree: Expr) -> ends.Doubt:
        plain = replace(self.posterior.restated(tree), source=tree.source)
        if not (zones := self._zones(plain)):
            return ends.Doubt()
        return ends.doubt_of(plain, self._joint(self._names(plain)), zones)

    def _estimated(self, tree: Expr) -> EstimatedDistribution:
        if restated := self._restated(tree):
            return restated[0].estimated(restated[1])
        doubt = self._doubt(tree)
        estimated = replace(self._own_estimated(tree), doubt=doubt)
        if outline := self.posterior.outline:

            def diverges() -> tuple[float, bool]:
                # A derived name hides its poles until it is written out.
                seen = divergence(outline, self.posterior.restated(tree))
                known = self.posterior.divergence(tree)
                return seen[0] + known[0], seen[1] or known[1]

            estimated = replace(estimated, divergence=cache(diverges))
        coarser = self._coarser_for(tree)
        return replace(estimated, coarser=coarser.estimated(tree).best) if coarser else estimated

    def _coarser_for(self, tree: Expr) -> ExpressionEvaluator | None:
        """Return the coarser evaluator, unless it would repeat the same work on the same joint."""
        if self.coarser is None or isinstance(tree, Name):
            return self.coarser
        names = self._names(self.posterior.restated(tree))
        fine, coarse = self._joint(names), self.coarser._joint(names)
        return None if alike(fine, coarse, names) else self.coarser

    def _own_estimated(self, tree: Expr) -> EstimatedDistribution:
        if not names_in(tree):
            return EstimatedDistribution(Atoms(constant(tree)))
        if isinstance(tree, Name) and (marginal := self.posterior.marginal(tree.key)):
            return EstimatedDistribution(marginal)
        if found := self.posterior.distribution(tree):
            return EstimatedDistribution(found)
        form = self._joint(self._names(tree))
        listed = isinstance(form, Factorised) and enumerated(form)
        if not listed and (quantity := self._quantity(tree)):
            return EstimatedDistribution(Derived(quantity))
        values, points = self._points(tree)
        if points.batches is None:
            return EstimatedDistribution(
                Atoms(_as_decimals(values, isinstance(tree, Name)), points.log_weights)
            )
        best, *halves = _from_draws(values, points)
        exists = cache(lambda: divergence(form, tree)) if isinstance(form, Factorised) else None
        return EstimatedDistribution(
            best,
            tuple(halves),
            divergence=exists,
            unseen=_unseen(tree, points, best),
            highest_moment=_highest_moment(values - float(best.quantile(0.5)), points.log_weights),
        )

    def log_probability(self, condition: Expr) -> Estimate:
        """Return a log probability with the log's error, or for 0 with an absolute error."""
        known = self._log_probabilities
        if condition not in known:
            log, error = known.get(negation(condition), Estimate(0.0))
            if error and -math.inf < log < _MAX_LOG_OPPOSITE:
                rest = -math.expm1(log)
                known[condition] = Estimate(math.log(rest), error * math.exp(log) / rest)
            else:
                known[condition] = self._log_probability(condition)
        return known[condition]

    def _log_probability(self, condition: Expr) -> Estimate:
        if restated := self._restated(condition):
            return restated[0].log_probability(restated[1])
        lost = self._doubt(condition).chance
        log, error = self._own_log_probability(condition)
        own = Estimate(log, error + lost * (math.exp(min(-log, 700)) if log > -math.inf else 1))
        if (coarser := self._coarser_for(condition)) is None:
            return own
        other = coarser.log_probability(condition).value
        gap = (
            math.exp(other)
            if own.value == -math.inf
            else abs(math.expm1(min(other - own.value, 700)))
        )
        return Estimate(own.value, own.error + gap)

    def _log_tail(self, condition: Expr) -> Estimate | None:
        """Return a lone inequality's log probability, if the posterior has its distribution."""
        if not isinstance(condition, Compare) or condition.operator in ("==", "!="):
            return None
        left, right, upper = condition.left, condition.right, ">" in condition.operator
        if not names_in(left):
            left, right, upper = right, left, not upper
        if names_in(right):
            left, right = Binary("-", left, right), Number(0.0)
        found = self.posterior.distribution(left) if names_in(left) else None
        if found is None or found.has_atoms:
            return None
        log, error = float(found.log_tail(constant(right), upper)), found.reach + found.error
        return Estimate(log, error * math.exp(min(-log, 700)) if log > -math.inf else error)

    def _own_log_probability(self, condition: Expr) -> Estimate:
        condition = self.posterior.restated(condition)
        if (truth := self.posterior.distribution(condition)) and not truth.has_density:
            return Estimate(float(truth.log_mass(1.0)))
        if tail := self._log_tail(condition):
            return tail
        if quantity := self._quantity(condition):
            return quantity.log_probability()
        holds, points = self._points(condition)
        logs = points.log_weights - points.log_weights.max()
        value = float(log_sum(logs[holds != 0]) - log_sum(logs))
        if points.batches is None:
            return Estimate(value)
        weights = np.exp(logs)
        inside, whole = (
            np.bincount(points.batches, w, BATCHES) for w in (weights * (holds != 0), weights)
        )
        share, size = math.exp(value), kish_size(weights)
        gaps = (_halves() @ inside) / (_halves() @ whole) - share
        binomial = 3 * math.sqrt(share * max(1 - share, 0) / size) * points.independent
        # The last term covers an event so rare that few draws, or none, fell in it.
        error = max(STANDARD_ERRORS * math.sqrt(np.mean(gaps**2)), binomial) + _UNSEEN_DRAWS / size
        return Estimate(value, error / (share or 1))

    def probability(self, condition: Expr) -> Estimate:
        """Return the probability of a condition, with its absolute error."""
        log, error = self.log_probability(condition)
        value = math.exp(log)
        return Estimate(value, error if log == -math.inf else error * value)


@np.errstate(invalid="ignore")
def _as_decimals(values: Array, plain: bool) -> Array:
    """Merge values that arithmetic on a grid's decimals has rounded in different ways."""
    values = values.astype(float)
    size = np.abs(values[np.isfinite(values)]).max(initial=0)
    if plain or not 1e-6 < size < 1e9:
        return values
    rounded = np.round(values, 13 - math.ceil(math.log10(size)))
    return np.where(np.abs(rounded - values) <= 1e-12 * np.abs(values), rounded, values)


@np.errstate(all="ignore")
def _unseen(tree: Expr, points: WeightedPoints, seen: Distribution) -> tuple[float, float]:
    """Return the chance of values that no draw reached, and how far off they may lie.

    Every draw may lie on one side of a kink, as for the `max(loss, 0)` of a clear winner.
    """
    if not seen.has_atoms:
        # Evenly spread points all lie at one place in their cells, which no half can show.
        return 1 / points.log_weights.size, float(np.ptp(seen.eti(0.99)))
    if not (margins := margins_in(tree)):
        return 0.0, 0.0
    spreads = [float(np.std(evaluate(margin, points.values))) for margin in margins]
    # A comparison jumps by 1, however little its sides differ.
    spreads += [1.0] * any(isinstance(node, Compare) for node in walk(tree))
    return _UNSEEN_DRAWS / points.log_weights.size, max(filter(math.isfinite, spreads), default=0.0)


@np.errstate(all="ignore")
def _highest_moment(deviations: Array, log_weights: Array) -> int:
    """Return the order of the highest moment that does not hang on one heavily weighted draw."""
    terms = weights = np.exp(log_weights - log_weights.max())
    for order, share in enumerate(_MAX_DRAW_SHARES):
        terms = terms * np.abs(deviations)
        top = terms.argmax()
        if terms[top] > share * terms.sum() and weights[top] > _HEAVY_WEIGHT * weights.mean():
            return order
    return len(_MAX_DRAW_SHARES)


def _from_draws(values: Array, points: WeightedPoints) -> Iterator[Distribution]:
    """Yield the distribution of all the draws, then that of each half."""
    assert points.batches is not None
    order = np.argsort(values)
    x, batches = values[order].astype(float, copy=False), points.batches[order]
    weights = points.log_weights[order].astype(float, copy=False)
    # There may be ten million draws, so no array is kept longer than it must be.
    del order
    np.exp(weights - weights.max(), out=weights)
    if not (kept := weights > 0).all():
        x, weights, batches = x[kept], weights[kept], batches[kept]
    yield from_draws(x, weights, points.independent, bounded=False)
    for half in _halves():
        own = np.flatnonzero(half[batches])
        yield from_draws(x[own], weights[own], points.independent, bounded=True)
