"""What a few evenly spread points show of an expression: which variables move it, and how far."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.posterior import Conditional, Factorised, Joint
from runner.language import Expr, evaluate, is_condition, names_in
from runner.posteriors.plain import with_ancestors
from runner.questions.lines import margins_in

# So many evenly spread points show an expression's rough location and scale, at little cost.
PILOT = 384
# The multiples of their square roots spread evenly over the unit cube (a Richtmyer sequence).
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)
# So many pilot points are enough to tell a variable that matters from one that does not.
PROBES = 96
# A cyclic shift by about 0.38 of their number (the golden section) moves every point, and is far
# from any short period of the sequence.
_PERMUTATION = (np.arange(PROBES) - 37) % PROBES
# A smaller share of the movement is rounding. A variable that must be kept is given this share.
MIN_EFFECT = 1e-11


def values_at(
    factorised: Factorised, scores: Numbers, fixed: Mapping[str, Numbers] | None = None
) -> Values:
    """Return every parameter, with each variable at its normal score or else as `fixed`.

    `scores` is shaped (variable, point).
    """
    values = dict(fixed or {})
    for conditional, score in zip(factorised.conditionals, scores, strict=True):
        if conditional.name not in values:
            values[conditional.name] = conditional.given(values).at_score(score)
    return factorised.complete(values)


def pilot_scores(count: int) -> Array:
    """Return evenly spread normal scores for `count` variables, shaped (variable, point)."""
    steps = np.sqrt(_PRIMES[:count])[:, None] if count > 1 else 1 / PILOT
    return np.asarray(special.ndtri(np.atleast_2d((np.arange(PILOT) + 0.5) * steps % 1)))


def alike(first: Joint, second: Joint, names: Sequence[str]) -> bool:
    """Say whether two joints are one, as shown by the same bits at a few normal scores."""
    if not (isinstance(first, Factorised) and isinstance(second, Factorised)):
        return False
    count = len(first.conditionals)
    if count != len(second.conditionals) or any(map(_may_be_discrete, first.conditionals)):
        return False
    scores = 2 * np.sin(np.arange(4.0 * count)).reshape(count, -1)
    ours, theirs = values_at(first, scores), values_at(second, scores)
    return all(np.array_equal(ours[name], theirs[name]) for name in names)


def _may_be_discrete(conditional: Conditional) -> bool:
    """The quantiles of such a variable may agree where its probabilities do not."""
    return bool(conditional.parents) or not conditional.given({}).has_density


def _candidates(factorised: Factorised, tree: Expr) -> set[str]:
    """Return the variables that the expression may depend on, by what the joint declares.

    Those are the ones that it names, with their ancestors. A derived parameter declares
    nothing, so an expression that names one may depend on any variable.
    """
    conditionals, named = factorised.conditionals, names_in(tree)
    every = {conditional.name for conditional in conditionals}
    return with_ancestors(conditionals, named) if named and every.issuperset(named) else every


@np.errstate(all="ignore")
def effects_on(factorised: Factorised, tree: Expr) -> dict[str, float]:
    """Measure how far each variable moves the expression, as a share of how far all do.

    This is permutation importance: one variable's values are moved to other pilot points while
    the rest stay. It must be numerical for two reasons. The sizes choose the order of
    integration. And a variable may cancel from derived parameters, as the total does from a
    ratio of two shares, which saves a dimension that no declaration would show.
    """
    conditionals, candidates = factorised.conditionals, _candidates(factorised, tree)
    trees = [tree] * (not is_condition(tree)) + margins_in(tree)
    scores = pilot_scores(len(conditionals))[:, :PROBES]
    base = values_at(factorised, scores)
    before = [evaluate(each, base) for each in trees]
    free = {each.name: base[each.name] for each in conditionals if not each.parents}
    moves = np.zeros((len(conditionals), len(trees)))
    for index, name in enumerate(each.name for each in conditionals):
        if name not in candidates:
            continue
        moved = scores.copy()
        moved[index] = scores[index, _PERMUTATION]
        # Quantiles are costly, so those that are known already are permuted too.
        own = {name: free[name][_PERMUTATION]} if name in free else {}
        values = values_at(factorised, moved, free | own)
        for column, part in enumerate(trees):
            change = np.abs(np.subtract(evaluate(part, values), before[column], dtype=float))
            change = np.nan_to_num(change, nan=0, posinf=1e300)
            moves[index, column] = np.median(change) or np.mean(change)
    shares = np.nan_to_num(moves / moves.sum(axis=0)).max(axis=1, initial=0)
    # A variable may matter far out in a tail, even if it moves nothing typical.
    kept = names_in(tree) if moves.any() else candidates
    return {
        each.name: float(share) if share > MIN_EFFECT else MIN_EFFECT * (each.name in kept)
        for each, share in zip(conditionals, shares, strict=True)
    }
