"""For each group, the probability that it is the best, and its expected shortfall from the best."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.posterior import BATCHES, Factorised, WeightedPoints
from runner.core.rounding import stated_error
from runner.distributions import Distribution
from runner.language import Binary, Call, Compare, Name, Number
from runner.numerics.integrals import integrate
from runner.numerics.transform import Transform
from runner.questions.ends import unconstrained_arms
from runner.questions.expressions import ExpressionEvaluator

# The time grows with the square of the number of groups, so no more are ranked.
MAX_RANKED = 100
# Each group's quantiles at these normal scores mark out the panels, so that none is missed.
_SCORES = np.array([-9.5, -8, -6.5, -5, -3.7, -2.4, -1.2, 0, 1.2, 2.4, 3.7, 5, 6.5, 8, 9.5])
# Two probabilities that should sum to 1 may miss it by this.
_ROUNDING = 1e-14


def rank(
    expressions: ExpressionEvaluator, names: Sequence[str], lower: bool
) -> list[dict[str, float]]:
    """Return each group's chance of being the best, its expected loss, and their error."""
    best, loss, errors = _ranking(expressions, names, lower)
    if expressions.coarser:
        rough = _ranking(expressions.coarser, names, lower)
        with np.errstate(invalid="ignore"):
            errors = errors + np.fmax(np.abs(rough[0] - best), np.abs(rough[1] - loss))
    return [
        {"best": chance, "loss": shortfall, "error": stated_error(error, chance, shortfall)}
        for chance, shortfall, error in zip(
            best.tolist(), loss.tolist(), errors.tolist(), strict=True
        )
    ]


def _ranking(expressions: ExpressionEvaluator, names: Sequence[str], lower: bool) -> Array:
    form = expressions.posterior.joint(names)
    if isinstance(form, Factorised) and [(k.name, k.parents) for k in form.conditionals] == [
        (n, ()) for n in names
    ]:
        arms = [conditional.given({}) for conditional in form.conditionals]
        if not any(arm.has_atoms for arm in arms):
            best, best_error, loss, loss_error = _of_independent(arms, lower)
            if logits := unconstrained_arms(arms):
                best, best_error = _of_independent(logits, lower)[:2]
            return np.array([best, loss, np.maximum(best_error, loss_error)])
    # Among draws, a clear leader's loss rests on a handful, which would pass for a heavy tail.
    is_sampled = isinstance(form, WeightedPoints) and form.batches is not None
    return (
        _of_pair(expressions, names, lower)
        if len(names) == 2 and not is_sampled
        else _of_points(expressions, names, lower)
    )


def _of_pair(expressions: ExpressionEvaluator, names: Sequence[str], lower: bool) -> Array:
    first, second = (Name(name, source=name) for name in names)
    pairs = (first, second), (second, first)
    gaps = [Binary("-", *pair[:: 1 if lower else -1]) for pair in pairs]
    chances = [expressions.probability(Compare("<", gap, Number(0.0))) for gap in gaps]
    tie, doubt = 1 - sum(each.value for each in chances), sum(each.error for each in chances)
    # What is left over is a tie, unless it is only the chances' errors.
    tie, doubt = (tie, doubt) if tie > doubt + _ROUNDING else (0.0, max(tie - _ROUNDING, 0))
    rows = []
    for gap, ahead in zip(gaps, chances, strict=True):
        loss = expressions.estimated(Call("max", (gap, Number(0.0)))).moment(1)
        rows.append([ahead.value + tie / 2, loss.value, max(ahead.error + doubt, loss.error)])
    return np.transpose(rows)


def _of_points(expressions: ExpressionEvaluator, names: Sequence[str], lower: bool) -> Array:
    """Groups that tie for the best share it."""
    points = expressions.points(tuple(names))
    weights = np.exp(points.log_weights - points.log_weights.max())
    x = np.array([np.broadcast_to(points.values[name], weights.shape).ravel() for name in names])
    shortfall = x - x.min(axis=0) if lower else x.max(axis=0) - x
    share = (shortfall == 0) / (shortfall == 0).sum(axis=0)
    weights = weights.ravel() / weights.sum()
    means = np.array([share @ weights, shortfall @ weights])
    errors = np.zeros(len(names))
    if points.batches is not None:
        each = (points.batches == np.arange(BATCHES)[:, None]) * weights
        each /= each.sum(axis=1, keepdims=True)
        spread = np.array([share @ each.T, shortfall @ each.T]).std(axis=2, ddof=1).max(axis=0)
        errors = 4 * spread / math.sqrt(BATCHES) + 6 * float(np.sum(weights**2))
    return np.array([*means, errors])


@np.errstate(all="ignore")
def _of_independent(arms: Sequence[Distribution], lower: bool) -> Array:
    """One integral for each arm of its density times the others' CDFs, all on shared panels."""
    count, sign = len(arms), -1 if lower else 1
    means = sign * np.array([arm.moments()[0].value for arm in arms])
    finite = bool(np.isfinite(means).all())
    transform = Transform(min(float(arm.low) for arm in arms), max(float(arm.high) for arm in arms))
    inside = _inner_range(transform)
    together = _together(arms)
    knots = sign * transform.unconstrain(
        np.clip(together(lambda arm: arm.at_score(sign * _SCORES)), *inside)
    )
    top = int((means if finite else knots[:, _SCORES.size // 2]).argmax())
    edges = _shared_edges(np.sort(knots), knots[top, 0])

    def terms(t: Array) -> tuple[Array, Array, Array]:
        x = transform.constrain(sign * t)
        behind = np.clip(together(lambda arm: arm.tail(x, lower)), 1e-300, 1)
        return x, behind, np.exp(np.log(behind).sum(axis=0) - np.log(behind))

    def integrand(t: Array, owner: Array) -> tuple[Array, Array]:
        distinct, back = np.unique(t, return_inverse=True)
        x, behind, others = terms(distinct)
        density = np.exp(together(lambda arm: arm.log_density(x)))
        ahead = np.log1p(-np.minimum(together(lambda arm: arm.tail(x, not lower)), 1))
        beaten = -np.expm1(np.delete(ahead, top, axis=0).sum(axis=0))
        rows = np.vstack([density * others, behind[top] * beaten * finite]) * transform.slope(x)
        # Where doubles are sparse, rounding x moves t.
        noise = np.spacing(np.abs(x)) / np.minimum(
            transform.slope(x), np.diff(edges).min() * transform.slope(x)
        )
        return rows[owner, back], (rows * noise)[owner, back]

    totals, errors = integrate(integrand, edges, count + 1, relative=1e-9, absolute=1e-16)
    # Mass too near an end of the range for a double to place is shared as a power law would.
    x, behind, others = terms(edges[[0, -1]])
    first, last = behind[:, 0], together(lambda arm: arm.tail(x[1:], not lower))[:, 0]
    best = totals[:count] + first.prod() / count + last * (1 + others[:, 1]) / 2
    best_error = errors[:count] + first.prod() + last * (1 - others[:, 1]) + abs(best.sum() - 1)
    best_error += sum(arm.error for arm in arms)
    loss = totals[count] + (means[top] - means) if finite else np.full(count, np.inf)
    return np.array([np.minimum(best, 1), best_error, loss, np.full(count, errors[count])])


def _inner_range(transform: Transform) -> tuple[float, float]:
    low, high = transform.low, transform.high
    return (
        low + max(64 * math.ulp(low), 1e-300) if math.isfinite(low) else -1e300,
        high - max(64 * math.ulp(high), 1e-300) if math.isfinite(high) else 1e300,
    )


def _together(arms: Sequence[Distribution]) -> Callable[[Callable[[Distribution], Numbers]], Array]:
    """Evaluates something for every arm, as rows: in one call, if they are of one family."""
    family = type(arms[0])
    arguments = [getattr(arm, "arguments", None) for arm in arms]
    if all(type(arm) is family for arm in arms) and arguments[0] and family.low is arms[0].low:
        batch = family(*np.transpose(arguments)[:, :, None])  # type: ignore[arg-type]
        return lambda find: np.asarray(find(batch))
    return lambda find: np.array([find(arm) for arm in arms])


def _shared_edges(knots: Array, start: float) -> Array:
    """Panels that span at most two of any arm's own steps, so that no narrow arm is missed."""
    edges, stop = [start], knots.max()
    while edges[-1] < stop:
        passed = (knots <= edges[-1]).sum(axis=1)
        ahead = knots[np.arange(len(knots)), np.minimum(passed + 1, knots.shape[1] - 1)]
        edges.append(ahead[ahead > edges[-1]].min())
    return np.array(edges)
