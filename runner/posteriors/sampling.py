"""Turning a joint distribution into points: all of them if they are few, or else a sample."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special
lazy from scipy.stats import qmc

from runner.core.arrays import Array, Values
from runner.core.posterior import BATCHES, Factorised, Joint, WeightedPoints
from runner.distributions import Distribution
from runner.numerics.lattice import even_scores

# Listing more combinations than this takes more memory and time than sampling them does.
MAX_ENUMERATED = 4_000_000
# Sobol points in each batch, as powers of 2. Past `_MANY_VARIABLES`, fewer keep the memory near
# 100 MB.
_LOG_PER_BATCH, _LOG_FEWER, _MANY_VARIABLES = 15, 13, 24
# Normal scores between which quantiles are interpolated. The fine table, which serves answers, errs
# by about a millionth of an sd. The coarse one serves figures, and is 20 times quicker to make.
_FINE_KNOTS, _COARSE_KNOTS = np.linspace(-6, 6, 4097), np.linspace(-4.5, 4.5, 181)


def enumerated(factorised: Factorised) -> WeightedPoints | None:
    """List every combination of independent discrete variables, with an axis for each variable.

    Return None if a variable is continuous or has parents, or if there are too many combinations.
    """
    if any(
        conditional.parents or conditional.given({}).has_density
        for conditional in factorised.conditionals
    ):
        return None
    distributions = [conditional.given({}) for conditional in factorised.conditionals]
    axes = [each.atoms()[0] for each in distributions]
    if math.prod(axis.size for axis in axes) > MAX_ENUMERATED and len(axes) > 1:
        return None
    mesh = np.meshgrid(*axes, indexing="ij", sparse=True)
    weights = sum(each.log_mass(x) for each, x in zip(distributions, mesh, strict=True))
    values = {
        conditional.name: x for conditional, x in zip(factorised.conditionals, mesh, strict=True)
    }
    return WeightedPoints(factorised.complete(values), np.asarray(weights))


def sampled(factorised: Factorised, rng: np.random.Generator) -> WeightedPoints:
    """Draw from a factorised joint by randomised quasi-Monte Carlo, in `BATCHES` batches.

    The points are a scrambled Sobol sequence, which measures a region with sharp edges better than
    a lattice does.
    """
    count = len(factorised.conditionals)
    per_batch = 1 << (_LOG_FEWER if count > _MANY_VARIABLES else _LOG_PER_BATCH)
    # Batches are runs of one sequence, so the whole is spread more evenly than their errors say.
    # With the usual 30 bits, points would coincide and pass for atoms.
    cube = qmc.Sobol(count, bits=52, rng=rng).random(BATCHES * per_batch).T + 2.0**-53
    values: dict[str, Array] = {}
    for conditional, shares in zip(factorised.conditionals, cube, strict=True):
        values[conditional.name] = _from_scores(conditional.given(values), special.ndtri(shares))
    batches = np.repeat(np.arange(BATCHES), per_batch)
    return WeightedPoints(factorised.complete(values), np.zeros(batches.size), batches)


def even_draws(form: Joint, names: Sequence[str], size: int) -> dict[str, Array]:
    """Return `size` equally weighted draws of each name, evenly spread and the same on every run.

    Weighted points are resampled systematically, and a factorised joint is drawn on a lattice.
    """
    rng = np.random.default_rng(0)
    if isinstance(form, WeightedPoints):
        whole = _resampled(form, rng.permutation(np.arange(size) + 0.5) / size)
    else:
        values: dict[str, Array] = {}
        scores = even_scores(len(form.conditionals), size // BATCHES, rng)
        for conditional, z in zip(form.conditionals, scores, strict=True):
            values[conditional.name] = _interpolated(conditional.given(values), z, _COARSE_KNOTS)
        whole = form.complete(values)
    return {name: np.broadcast_to(whole[name], size) for name in names}


def random_draws(form: Joint, names: Sequence[str], rng: np.random.Generator, size: int) -> Values:
    """Return `size` independent, equally weighted draws of at least these names."""
    if isinstance(form, WeightedPoints):
        return _resampled(form, rng.random(size))
    return independent_points(form, names, rng, size).values


def independent_points(
    form: Joint, names: Sequence[str], rng: np.random.Generator, size: int
) -> WeightedPoints:
    """Return `size` independent draws, in batches. A joint that is already points is kept whole."""
    if isinstance(form, WeightedPoints):
        return form
    values = (
        form.draw(rng, size) if form.draw else form.complete(draw_conditionals(form, rng, size))
    )
    kept = {name: np.broadcast_to(values[name], size) for name in names}
    return WeightedPoints(kept, np.zeros(size), np.arange(size) % BATCHES, independent=True)


def draw_conditionals(
    factorised: Factorised, rng: np.random.Generator, size: int
) -> dict[str, Array]:
    """Draw each variable `size` times, given those before it (ancestral sampling)."""
    values: dict[str, Array] = {}
    for conditional in factorised.conditionals:
        values[conditional.name] = conditional.given(values).draw(rng, size)
    return values


def points_at(points: WeightedPoints, chosen: Array) -> WeightedPoints:
    """Return the points at these positions in row-major order, with their weights and batches."""
    shape = points.log_weights.shape
    at = np.unravel_index(chosen, shape)
    return replace(
        points,
        values={name: np.broadcast_to(x, shape)[at] for name, x in points.values.items()},
        log_weights=points.log_weights[at],
        batches=None if points.batches is None else points.batches[chosen],
    )


def _resampled(points: WeightedPoints, shares: Array) -> Values:
    """Return the points at which the cumulative weight reaches these shares of the total."""
    cumulative = np.cumsum(np.exp(points.log_weights - points.log_weights.max()))
    return points_at(points, np.searchsorted(cumulative, shares * cumulative[-1])).values


def _interpolated(distribution: Distribution, z: Array, knots: Array) -> Array:
    """Return the quantiles at normal scores `z`, from a table wherever they are smooth in `z`."""
    if distribution.shape or distribution.has_atoms:
        return np.asarray(distribution.at_score(z))
    # The knots are evenly spaced, which saves the search that `np.interp` would make.
    table, place = distribution.at_score(knots), (z - knots[0]) / (knots[1] - knots[0])
    at = place.astype(np.intp).clip(0, knots.size - 2)
    x = table[at] + (place - at) * np.diff(table)[at]
    if (beyond := np.abs(z) > knots[-1]).any():
        x[beyond] = distribution.at_score(z[beyond])
    return np.asarray(x)


def _from_scores(distribution: Distribution, z: Array) -> Array:
    """Turn standard normal scores into draws from a distribution, by the quickest route."""
    if not (distribution.shape or distribution.has_density):
        values, masses = distribution.atoms()
        return np.asarray(values[np.searchsorted(np.cumsum(masses)[:-1], special.ndtr(z))])
    if not distribution.shape and len(distribution.parts()) > 1:
        return _of_mixture(distribution, z)
    return _interpolated(distribution, z, _FINE_KNOTS)


def _of_mixture(mixture: Distribution, z: Array) -> Array:
    """Draw from a mixture by giving each component a part of (0, 1) as long as its weight."""
    x, u, start = np.empty(z.size), special.ndtr(z), 0.0
    for log_weight, part in mixture.parts():
        own = u >= start
        within = np.clip((u[own] - start) / max(math.exp(log_weight), 1e-300), 1e-9, 1 - 1e-9)
        x[own] = _from_scores(part, special.ndtri(within))
        start += math.exp(log_weight)
    return x
