"""A few weighted points that stand for many, in sums of smooth functions."""

import math

import numpy as np
from numpy.polynomial import chebyshev

from runner.core.arrays import Array
from runner.numerics.integrals import rule

# A likelihood changes little over this many units of a log scale, so one rule serves them.
_BLOCK = 4.0
# An octave is three half-widths from any singularity, so this degree gives 14 digits.
_OCTAVE_DEGREE = 18


def gauss_rule(x: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Condense weighted points to `size` nodes and weights with the same polynomial sums.

    The rule is exact below degree 2 `size`. It comes from the Lanczos process (Golub and Welsch).
    """
    if x.size <= size:
        return x, weights
    total = weights.sum()
    centre = x @ weights / total
    basis = np.sqrt(weights / total)[None, :]
    for _ in range(size - 1):
        raised = following = (x - centre) * basis[-1]
        # Twice, as rounding undoes the first pass.
        for _ in range(2):
            following = following - (basis @ following) @ basis
        if (length := np.linalg.norm(following)) <= 1e-10 * np.linalg.norm(raised):
            break
        basis = np.vstack([basis, following / length])
    nodes, vectors = np.linalg.eigh((basis * (x - centre)) @ basis.T)
    return np.clip(centre + nodes, x.min(), x.max()), total * vectors[0] ** 2


def gauss_blocks(x: Array, masses: Array, size: int) -> tuple[Array, Array]:
    """Make a Gauss rule for each block of a few units, with fewer nodes where mass is slight."""
    span = float(np.ptp(x))
    count = max(1, math.ceil(span / _BLOCK))
    block = np.minimum((x - x.min()) * (count / (span or 1)), count - 1).astype(int)
    rules = []
    for index in np.unique(block[masses > 0]):
        inside = block == index
        share = max(0.25, 1 + math.log10(masses[inside].sum()) / 10)
        rules.append(gauss_rule(x[inside], masses[inside], math.ceil(size * share)))
    nodes, weights = map(np.concatenate, zip(*rules, strict=True))
    return nodes, weights


def by_octaves(values: Array, repeats: Array) -> tuple[Array, Array]:
    """Points and weights that give a sum over distinct positive `values` to a double's digits.

    Each counts `repeats` times. The function may be singular only below 1. It is interpolated
    within each octave, and the weights are the sums of the interpolating polynomials.
    """
    octaves = np.floor(np.log2(values))
    nodes, to_series, _ = rule(_OCTAVE_DEGREE)
    points, weights = [np.empty(0)], [np.empty(0)]
    for octave in np.unique(octaves):
        x, times = values[octaves == octave], repeats[octaves == octave]
        if x.size > nodes.size:
            half = (x[-1] - x[0]) / 2
            times = to_series @ (
                times @ chebyshev.chebvander((x - x[0]) / half - 1, _OCTAVE_DEGREE)
            )
            x = x[0] + half * (nodes + 1)
        points.append(x)
        weights.append(times)
    return np.concatenate(points), np.concatenate(weights)
