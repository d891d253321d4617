"""A polynomial in place of a costly log posterior, where fresh points show that it is as good."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.progress import report_progress
from runner.inference.modes import Modes, at_points
from runner.inference.space import LogJoint

# What one evaluation of a surrogate costs, in rows of likelihood.
SURROGATE_COST = 20
# Past this many terms or this degree, the least-squares fit is too slow or too ill-conditioned.
_MAX_TERMS, _MAX_DEGREE = 700, 15
# So many points are held out of each fit, to measure its error.
_HELD_OUT = 64
# The polynomial holds within a ball that reaches this many sds past a normal's typical radius.
_MARGIN = 8
# At the ball's rim the log density must be this far down, so that what lies past it is negligible.
_RIM_LOG = -18


class Surrogate(NamedTuple):
    """A cheap approximation to a log posterior."""

    log_joint: LogJoint
    # A bound on its error in the log, as an average over the posterior.
    error: float


@cache
def _recipe(size: int, degree: int) -> list[tuple[int, int, int]]:
    """List monomials in graded order, as steps that multiply earlier ones by one variable."""
    steps, starts, count = [], [0] * size, 1
    for _ in range(degree):
        stop = count
        for axis in range(size):
            steps.append((axis, starts[axis], stop))
            starts[axis], count = count, count + stop - starts[axis]
    return steps


def _monomials(z: Array, degree: int) -> Array:
    """Return all monomials to a degree, shaped (term, point), of `z` shaped (axis, point)."""
    terms = np.empty((math.comb(len(z) + degree, degree), z.shape[1]))
    terms[0], count = 1, 1
    for axis, start, stop in _recipe(len(z), degree):
        np.multiply(terms[start:stop], z[axis], out=terms[count : count + stop - start])
        count += stop - start
    return terms


@np.errstate(all="ignore")
def fit_surrogate(
    log_joint: LogJoint, modes: Modes, cost: int, tolerance: float, rng: np.random.Generator
) -> Surrogate | None:
    """Fit a polynomial about the mode by weighted least squares, raising its degree as needed.

    Return None unless there is one smooth mode, and a polynomial that is cheaper than `cost` has
    an error within `tolerance` on points that it was not fitted to.
    """
    if modes.strata.size != 1 or not modes.settled[0]:
        return None
    place, root, height = modes.places[0], modes.roots[0], float(modes.heights[0])
    size = place.size
    radius = math.sqrt(size) + _MARGIN

    def sample(count: int) -> tuple[Array, Array]:
        """Draw points from the bulk out to the rim, in units of the radius, and the log there."""
        z = rng.standard_normal((size, count))
        lengths = np.linalg.norm(z, axis=0)
        z *= np.where(np.arange(count) % 2, 1.3 / radius, rng.random(count) ** 0.5 / lengths)
        points = place + radius * (root @ z).T
        return z, at_points(log_joint, points, np.repeat(modes.strata, count)) - height

    z, logs = np.empty((size, 0)), np.empty(0)
    for degree in range(2, _MAX_DEGREE + 1):
        terms = math.comb(size + degree, degree)
        if terms > min(_MAX_TERMS, 3 * cost):
            break
        report_progress("Approximating the likelihood")
        more = sample(max(2 * terms + _HELD_OUT - logs.size, _HELD_OUT))
        z, logs = np.concatenate([z, more[0]], axis=1), np.append(logs, more[1])
        rim = np.linalg.norm(z, axis=0) > 0.9
        if not np.isfinite(logs).all() or (logs[rim] > _RIM_LOG).any():
            break
        # Misfit matters less where there is less mass, but must nowhere raise a false mode.
        weights, basis = (
            np.exp(np.maximum(logs + size / 2, -40).clip(max=0) / 4),
            _monomials(z, degree),
        )
        fitted = slice(0, -_HELD_OUT)
        series = np.linalg.lstsq((basis * weights)[:, fitted].T, (logs * weights)[fitted])[0]
        misfit = (np.abs(series @ basis - logs) * weights)[-_HELD_OUT:]
        if (error := 2 * math.sqrt(np.mean(misfit**2))) < tolerance:
            return Surrogate(_polynomial(series, degree, place, radius * root, height), error)
    return None


def _polynomial(series: Array, degree: int, place: Array, root: Array, height: float) -> LogJoint:
    inverse, step = np.linalg.inv(root), max(256, 100_000 // series.size)

    def log_joint(t: Sequence[Numbers], stratum: Numbers) -> Array:
        *offsets, _ = np.broadcast_arrays(*(x - c for x, c in zip(t, place, strict=True)), stratum)
        z = inverse @ np.reshape(offsets, (place.size, -1))
        # Past the rim there is no mass to speak of, and the fall goes on as a normal's would.
        excess = np.maximum(np.einsum("ij,ij->j", z, z), 1)
        z /= np.sqrt(excess)
        logs = np.empty(excess.size)
        for start in range(0, excess.size, step):
            logs[start : start + step] = series @ _monomials(z[:, start : start + step], degree)
        logs = np.where(excess > 1, np.minimum(logs, _RIM_LOG) * excess, logs)
        return np.nan_to_num(height + logs, nan=-np.inf, neginf=-np.inf).reshape(offsets[0].shape)

    return log_joint
