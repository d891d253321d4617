"""Many adaptive integrals at once, each refined where it needs to be."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from runner.core.arrays import Array, Numbers
from runner.numerics.roots import solve

# A panel of this degree resolves a few sds of a normal density to about ten digits.
_DEGREE = 16
# A rough panel is quartered, since a round of calls costs more than its extra points.
_SPLIT = np.linspace(0, 1, 5)
# An integrand that needs more panels at once is noise; its roughness becomes its error.
_MAX_PANELS = 400
# So much is left out on each side of a break, so that no node lies on the wrong side of a jump even
# where a comparison forgives rounding. It is never more than this share of the panel.
_SLIVER, _SLIVER_SHARE = 2e-11, 1e-10
# A margin that crosses zero smoothly takes fewer steps. Any other is left to the quartering.
_BREAK_STEPS = 10
# The trapezoid rule's error is the integrand's Fourier transform at 1 cycle a step. It is measured
# at this frequency, where the transform is larger and, being complex, does not vanish by chance.
_FREQUENCY = 0.45

# Takes points and the integral that each belongs to; gives the integrand and its own error there.
type BatchIntegrand = Callable[[Array, Array], tuple[Array, Array]]
# Takes the same, and gives rows of values that change sign wherever the integrand jumps or kinks.
type BatchMargins = Callable[[Array, Array], Array]


class QuadratureRule(NamedTuple):
    """Clenshaw-Curtis on [-1, 1]. Its nodes include the ends, so no jump hides beside one."""

    nodes: Array
    # Values at the nodes, times this, give Chebyshev coefficients.
    to_series: Array
    # The integral of each Chebyshev polynomial.
    areas: Array


@cache
def rule(degree: int) -> QuadratureRule:
    """Return the Clenshaw-Curtis rule with `degree` + 1 nodes."""
    nodes = chebyshev.chebpts2(degree + 1)
    areas = np.zeros(degree + 1)
    areas[::2] = 2 / (1 - np.arange(0, degree + 1, 2) ** 2)
    return QuadratureRule(nodes, np.linalg.inv(chebyshev.chebvander(nodes, degree)).T, areas)


def series_at(x: Array, terms: Array) -> Array:
    """Evaluate each point's own Chebyshev series, whose terms run down the first axis."""
    if x.size > 128:
        return np.asarray(chebyshev.chebval(x, terms, tensor=False))
    # For a few points, the recurrence is all overhead.
    angles = np.multiply.outer(np.arange(len(terms)), np.arccos(np.clip(x, -1, 1)))
    return np.asarray((terms * np.cos(angles)).sum(axis=0))


@np.errstate(all="ignore")
def integrate(
    f: BatchIntegrand,
    edges: Array,
    count: int,
    relative: float,
    absolute: Numbers = 0.0,
    margins: BatchMargins | None = None,
) -> tuple[Array, Array]:
    """Return `count` integrals over `edges`, and their errors, by adaptive Clenshaw-Curtis rules.

    The tolerance `absolute` may differ between them. A rough panel is cut where one of `margins`
    changes sign, and is otherwise quartered.
    """
    nodes, to_series, areas = rule(_DEGREE)
    weights = to_series @ areas
    owner = np.repeat(np.arange(count), edges.size - 1)
    low, high = np.tile(edges[:-1], count), np.tile(edges[1:], count)
    totals, sizes, errors = np.zeros((3, count))
    for depth in range(24):
        half = (high - low) / 2
        x = (low + half)[:, None] + half[:, None] * nodes
        values, noise = (
            np.broadcast_to(each, x.size).reshape(x.shape)
            for each in f(x.ravel(), np.repeat(owner, nodes.size))
        )
        area, size = half * (values @ weights), half * (np.abs(values) @ weights)
        roughness = half * np.abs(values @ to_series[:, -3:]).sum(axis=1)
        inherited = half * (noise @ weights)
        allowed = relative * (sizes + np.bincount(owner, size, count)) + absolute
        rough = roughness > np.maximum(allowed[owner] / 4, inherited)
        rough &= (np.bincount(owner, rough, count)[owner] < _MAX_PANELS / 4) & (depth < 23)
        for sums, part in ((totals, area), (sizes, size), (errors, roughness + inherited)):
            sums += np.bincount(owner[~rough], part[~rough], count)
        if not rough.any():
            break
        low, high, owner = low[rough], high[rough], owner[rough]
        panel, cuts = _breaks(margins, low, high, owner) if margins else (owner[:0], low[:0])
        omitted = 2 * _sliver(low, high)[panel] * np.abs(values[rough]).max(axis=1)[panel]
        errors += np.bincount(owner[panel], omitted, count)
        low, high, panel = _pieces(low, high, panel, cuts)
        if not (owner := owner[panel]).size:
            break
    return totals, errors


def _sliver(low: Array, high: Array) -> Array:
    return np.minimum(_SLIVER, _SLIVER_SHARE * (high - low))


def _breaks(margins: BatchMargins, low: Array, high: Array, owner: Array) -> tuple[Array, Array]:
    """Return the panels in which a margin changes sign, in order, and the places where it does."""
    before, after = np.split(margins(np.append(low, high), np.tile(owner, 2)), 2, axis=1)
    row, panel = np.nonzero(np.abs(np.sign(before) - np.sign(after)) > 0)
    before, after = before[row, panel], after[row, panel]
    # Rows that are multiples of each other share a root, which is sought once.
    guesses = panel + np.round(np.nan_to_num(before / (before - after)), 8) / 2
    first = np.unique(guesses, return_index=True)[1]
    row, panel = row[first], panel[first]
    cuts = solve(
        lambda x, which: margins(x, owner[panel[which]])[row[which], np.arange(x.size)],
        low[panel],
        high[panel],
        (before[first], after[first]),
        width=_sliver(low, high)[panel] / 4,
        max_steps=_BREAK_STEPS,
    )
    return panel, cuts


def _pieces(low: Array, high: Array, panel: Array, cuts: Array) -> tuple[Array, Array, Array]:
    """Split panels at their cuts, or in four. Return the pieces' ends, and the panel of each."""
    every = np.arange(low.size)
    # A cut at the very end of a panel may have mended nothing.
    clear = np.minimum(cuts - low[panel], high[panel] - cuts) > 1e-6 * (high - low)[panel]
    uncut = np.setdiff1d(every, panel[clear])
    quarters = (low[uncut, None] + (high - low)[uncut, None] * _SPLIT[1:-1]).ravel()
    slivers = np.pad(_sliver(low, high)[panel], (2 * low.size + quarters.size, 0))
    panel = np.concatenate([every, every, np.repeat(uncut, _SPLIT.size - 2), panel])
    places = np.concatenate([low, high, quarters, cuts])
    order = np.lexsort((places, panel))
    starts, stops, panel = (places + slivers)[order], (places - slivers)[order], panel[order]
    kept = (panel[:-1] == panel[1:]) & (starts[:-1] < stops[1:])
    return starts[:-1][kept], stops[1:][kept], panel[1:][kept]


def trapezoid(f: BatchIntegrand, x: Array, count: int) -> tuple[Array, Array, Array]:
    """Return `count` sums over the evenly spaced `x`, their own errors, and those of `f`.

    The rule converges geometrically for a smooth integrand that dies away at both ends (Trefethen
    and Weideman, 2014). Any other has a large error, which the caller must check.
    """
    values, noise = (
        np.reshape(each, (count, x.size)) * (x[1] - x[0])
        for each in f(np.tile(x, count), np.repeat(np.arange(count), x.size))
    )
    aliasing = np.abs(values @ np.exp(2j * np.pi * _FREQUENCY * np.arange(x.size)))
    # What lies past the ends is allowed as many steps again, at the height that it has there.
    beyond = x.size * np.abs(values[:, [0, -1]]).sum(axis=1)
    return values.sum(axis=1), aliasing + beyond, noise.sum(axis=1)
