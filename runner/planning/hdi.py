"""Highest-density intervals for many outcomes at once.

A result is shaped (2 ends, 3, outcome): each end's value, and the least and the most that it can
be. NaN leaves that outcome to be analysed by itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.distributions.highest_density import DensityScan, highest_density
from runner.language import Expr, Name, evaluate
from runner.numerics.roots import EPSILON
from runner.planning.averages import ROUGH
from runner.planning.estimands import Estimand, OutcomeBatch
from runner.planning.intervals import equal_density_ends
from runner.planning.posteriors import LEFT_OUT, Posteriors

# A sum's density is a difference of its CDF over so many sds: the second if the CDF is precise.
_SPACINGS = 0.05, 0.005
# Each part of a posterior is scanned at these shares of its range: 0.1 sd apart at its peak.
_SCAN = np.linspace(0, 1, 65)[:, None]
# A peak or dip of the scan this near the threshold, in log density, might cross it between points.
_CLEARANCE = 0.1
# The step of the difference that gives a function's slope, as a share of the way to 0 or 1.
_STEP = 1e-5
# The threshold is moved by this much to bound the ends, and the log density is far more accurate.
_MARGIN = 1e-5
# Nearer than this to 0 or 1, rounding would swamp that difference.
_NEAREST = 1e-9


def of_sum_of_betas(own: Estimand, outcomes: OutcomeBatch, level: float, accuracy: float) -> Array:
    """Return the interval of a linear function of proportions that have beta priors."""
    arms = own.posteriors(outcomes)
    betas = [each.beta for each in arms.values() if each.beta]
    if own.is_beta:
        ends = np.array(betas[0].shortest(level, betas[0].eti(level)))
        return np.stack([ends] * 3, axis=1)
    a, b = np.array([beta.arguments for beta in betas]).swapaxes(0, 1)
    scales = np.array([[own.terms.get(Name(name), 0)] for name in arms])
    spreads = scales * [beta.mean_and_sd()[1] for beta in betas]
    # A smooth log-concave density, blurred by a narrower one with one peak, has one peak.
    regular = np.choose(np.abs(spreads).argmax(axis=0), np.minimum(a, b)) >= 2
    regular &= np.maximum(a, b).min(axis=0) > 1
    sd = np.linalg.norm(spreads, axis=0)
    skews = 2 * (b - a) / (a + b + 2) * np.sqrt((a + b + 1) / (a * b))
    moments = own.mean(arms, accuracy)[0], sd, (skews * (spreads / sd) ** 3).sum(axis=0)
    found, chosen = np.full((2, 3, len(outcomes)), np.nan), outcomes[regular]
    found[..., regular] = equal_density_ends(
        lambda x, which: own.below(chosen[which], x, accuracy),
        np.array(moments)[:, regular],
        level,
        _SPACINGS[accuracy < ROUGH],
    )
    return found


def of_one_arm(own: Estimand, outcomes: OutcomeBatch, level: float, accuracy: float) -> Array:
    """Return the outer ends of the region of a smooth, monotone function of one proportion."""
    ((name, arm),), count = own.posteriors(outcomes).items(), len(outcomes)
    density, every = _FunctionDensity(own.tree, name, arm), np.arange(count)
    points = [
        part.at(part.ends[0] + np.ptp(part.ends, axis=0) * _SCAN, every)[0]
        for _, part in arm.continuous
    ]
    p = np.sort(np.clip(np.concatenate(points), _NEAREST, 1 - _NEAREST), axis=0)
    heights = density.log(p, every)
    x, flat = (np.pad(y, ((1, 1), (0, 0)), constant_values=np.nan).T.ravel() for y in (p, heights))
    owner, limits = np.repeat(every, len(p) + 2), (own.priors[0].low, own.priors[0].high)
    scan = DensityScan(owner, x, flat, limits, density.log, density.mass, _MARGIN / 100)
    # A normal density has its threshold z^2 / 2 below its peak.
    fall = special.ndtri((1 + level) / 2) ** 2 / 2 * np.array([[1.5], [0.5]])
    threshold = highest_density(scan, level, heights.max(axis=0) - fall)

    # The true region lies between two that hold surely less and surely more than the level.
    vouched, ends = density.is_scanned(heights, threshold), np.full((3, 2, count), np.nan)
    for found, side in zip(ends, (0, 1, -1), strict=True):
        region = scan.above(threshold - side * _MARGIN)
        np.fmin.at(found[0], region.owner, region.ends[:, 0])
        np.fmax.at(found[1], region.owner, region.ends[:, 1])
        excess = np.bincount(region.owner, region.masses, count) - level
        vouched &= (side * excess > 2 * arm.error + LEFT_OUT) | (side == 0)
        rounding = EPSILON * np.abs(density.value(region.ends)) / density.rise(region.ends)[0]
        vouched[region.owner[(rounding > _MARGIN / 10).any(axis=1)]] = False
    values = np.sort(density.value(ends), axis=1)
    values[..., ~(vouched & np.isfinite(values).all(axis=(0, 1)))] = np.nan
    return np.stack([values[0], values.min(axis=0), values.max(axis=0)], axis=1)


@dataclass(frozen=True)
class _FunctionDensity:
    """The posterior density of a function of p, at values of p: that of p over the slope."""

    tree: Expr
    name: str
    arm: Posteriors

    def value(self, p: Array) -> Array:
        return np.asarray(evaluate(self.tree, {self.name: p}), float)

    def rise(self, p: Array) -> tuple[Array, Array]:
        """Return the function's change over a short step about p, and that step."""
        step = _STEP * np.minimum(p, 1 - p)
        before, after = np.where(step > 0, [p - step, p + step], np.nan)
        return np.abs(self.value(after) - self.value(before)), after - before

    def log(self, p: Array, owner: Array) -> Array:
        rise, step = self.rise(p)
        own = sum(weight[owner] * part.density(p, owner) for weight, part in self.arm.continuous)
        return np.asarray(np.log(own * step / rise))

    def mass(self, ends: Array, owner: Array) -> Array:
        low, high = (
            sum(weight[owner] * part.tail(p, False, owner) for weight, part in self.arm.continuous)
            for p in ends.T
        )
        return np.asarray(high - low)

    def is_scanned(self, heights: Array, threshold: Array) -> Array:
        """Say where no crossing of the threshold can hide between the scan's points, or beyond."""
        rises = np.diff(heights, axis=0)
        turns = np.pad(rises[:-1] * rises[1:] <= 0, ((1, 1), (0, 0)), constant_values=True)
        hidden = (turns & (np.abs(heights - threshold) < _CLEARANCE)) | ~(heights < np.inf)
        # Beside 0 or 1 the density is a power of the distance, so it keeps its direction.
        gaps = np.outer([_NEAREST, 10 * _NEAREST], np.ones(threshold.size))
        outer, inner = self.log(np.stack([gaps, 1 - gaps], axis=1), np.arange(threshold.size))
        nearing = (outer - inner) * np.sign(threshold - outer) > _CLEARANCE / 2
        return np.asarray(~hidden.any(axis=0) & ~nearing.any(axis=0))
