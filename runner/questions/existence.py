"""Whether a mean or an sd exists, from how the expression grows where the density ends."""

import math
from collections.abc import Iterator

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.posterior import Conditional, Factorised
from runner.distributions import Distribution
from runner.distributions.family import Family
from runner.language import (
    Binary,
    Call,
    Expr,
    Name,
    Number,
    Unary,
    children,
    evaluate,
    is_condition,
    names_in,
)
from runner.posteriors.plain import with_ancestors
from runner.questions.lines import Slices, scan_of, turning_points
from runner.questions.probing import values_at

# Distances towards a finite place, and towards infinity, where the first steps are short so that
# an exponential is seen before it overflows.
_CLOSER = 4.0 ** -np.arange(0, 250)
_FURTHER = np.concatenate([2.0 ** np.arange(0, 60), 4.0 ** np.arange(30, 250)])
# A log that changes by less than this in a step, or in an e-fold, is taken to be level.
_LEVEL = 1e-3
# The other variables are held at these normal scores, or only at the first if there are many.
_HELD_SCORES, _FEW_VARIABLES = (0.0, -1.3, 1.3), 4
# A mean that diverges upwards is undefined if it diverges downwards at any values of the other
# variables. So each in turn is moved out to these scores, the last as far as doubles reach.
_MOVED_SCORES = np.array([-37.0, -8, -2, 2, 8, 37])
# An expression with more of these is rare, and each costs a search.
_MAX_TURNING_POINTS, _MAX_POLES = 40, 20


@np.errstate(all="ignore")
def divergence(factorised: Factorised, tree: Expr) -> tuple[float, bool]:
    """Return what the mean diverges to (NaN if both ways, else 0), and whether the sd does.

    Each variable in turn approaches the ends of its range and the expression's poles. A moment
    diverges if its integrand, per e-fold of distance, does not fall on the way.
    """
    mean, sd, factorised = 0.0, False, factorised.outline or factorised
    names = names_in(tree)
    if {conditional.name for conditional in factorised.conditionals}.issuperset(names):
        needed = with_ancestors(factorised.conditionals, names)
        factorised = Factorised(tuple(k for k in factorised.conditionals if k.name in needed))
        if _grows_linearly(tree) and all(map(_has_known_sd, factorised.conditionals)):
            return mean, sd
    count = len(factorised.conditionals)
    for conditional in factorised.conditionals:
        for others in _HELD_SCORES if 1 < count <= _FEW_VARIABLES else _HELD_SCORES[:1]:
            # Alternating scores keep two like parameters from cancelling exactly.
            scores = others * (-1.0) ** np.arange(count)[:, None]
            for limit, sd_diverges in _limits(factorised, tree, conditional, scores):
                mean += limit
                sd |= sd_diverges
    return mean, sd


def _grows_linearly(tree: Expr) -> bool:
    """Say whether a tree's form shows that it grows no faster than the variables in it."""
    match tree:
        case Binary("*", Number(), rest) | Binary("*" | "/", rest, Number()):
            return _grows_linearly(rest)
        case Binary("+" | "-") | Unary() | Call("abs" | "min" | "max" | "where"):
            return all(map(_grows_linearly, children(tree)))
    return isinstance(tree, Name | Number) or is_condition(tree)


def _has_known_sd(conditional: Conditional) -> bool:
    own = None if conditional.parents else conditional.given({})
    return isinstance(own, Family) and math.isfinite(own.moments()[1].value)


def _limits(
    factorised: Factorised, tree: Expr, conditional: Conditional, scores: Array
) -> Iterator[tuple[float, bool]]:
    """Yield what `divergence` returns, for each approach of one variable to an end or a pole."""
    typical = values_at(factorised, scores)
    moved = {conditional.name}
    for other in factorised.conditionals:
        moved |= {other.name} if moved & set(other.parents) else set()
    held = {
        other.name: typical[other.name]
        for other in factorised.conditionals
        if other.name not in moved
    }
    for _, part in conditional.given(typical).parts():
        if part.has_atoms:
            continue
        poles = _poles(factorised, tree, conditional, part, typical) if len(moved) == 1 else []
        for x, distances, pole in _approaches(part, poles):
            values = evaluate(tree, values_at(factorised, scores, {**held, conditional.name: x}))
            values = np.broadcast_to(values, x.shape).astype(float)
            density = part.log_density(x)
            if pole is not None:
                # A density that has one value at the pole, however steep it is, has no power there.
                own = part.log_density(pole)
                density = np.where(np.abs(density - own) < 1 + 1e-6 * np.abs(own), own, density)
            size, mass = np.log(np.abs(values)), density + np.log(distances)
            seen = np.flatnonzero(np.isfinite(size) & np.isfinite(mass))[-2:]
            if seen.size < 2 or (growth := np.diff(size[seen])[0]) <= _LEVEL:
                continue
            allowance = -_LEVEL * abs(np.diff(np.log(distances[seen]))[0])
            least = allowance - np.diff(mass[seen])[0]
            if growth <= least:
                yield 0.0, 2 * growth > least
                continue
            before, last = (
                _with_others_moved(factorised, tree, scores, {conditional.name: each})
                for each in x[seen]
            )
            sign = float(np.sign(values[seen[1]]))
            opposed = (sign * last < 0) & (np.log(last / before) > max(least, _LEVEL))
            yield math.nan if opposed.any() else sign * math.inf, True


def _with_others_moved(factorised: Factorised, tree: Expr, scores: Array, given: Values) -> Array:
    """Evaluate an expression with each variable that is not `given` at each of `_MOVED_SCORES`."""
    scores = scores + np.kron(np.eye(len(scores)), _MOVED_SCORES)
    given = {name: np.full(scores.shape[1], x) for name, x in given.items()}
    return np.asarray(evaluate(tree, values_at(factorised, scores, given)), dtype=float)


def _poles(
    factorised: Factorised,
    tree: Expr,
    conditional: Conditional,
    part: Distribution,
    typical: Values,
) -> list[float]:
    given = {
        other.name: typical[other.name]
        for other in factorised.conditionals
        if other is not conditional
    }
    single = part.take(0)
    cuts = Slices(factorised, conditional.name, given, 1).cuts(
        turning_points(tree)[:_MAX_TURNING_POINTS], scan_of(single, True), 12
    )
    return [cut for cut in np.unique(cuts).tolist() if single.low < cut < single.high][:_MAX_POLES]


def _approaches(
    part: Distribution, poles: list[float]
) -> Iterator[tuple[Array, Array, float | None]]:
    """Yield points that run up to each end and each pole, their distances, and any pole."""
    low, high = float(np.ravel(part.low)[0]), float(np.ravel(part.high)[0])
    lower, median, upper = np.ravel(part.take(0).at_score(np.array([-1.0, 0.0, 1.0])))
    targets = [(low, 1), (high, -1), *((pole, side) for pole in poles for side in (-1, 1))]
    for place, side in targets:
        if math.isinf(place):
            distances = (upper - lower) * _FURTHER
            yield median - side * distances, distances, None
        else:
            distances = min(high - low, max(abs(median - place), upper - lower)) / 2 * _CLOSER
            x = place + side * distances[distances > 1e6 * math.ulp(place)]
            yield x, np.abs(x - place), place if low < place < high else None
