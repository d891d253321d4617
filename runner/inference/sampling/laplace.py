"""The mode of a density and its curvature there, which give the samplers their first scales."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.targets import Target
from runner.inference.space import Unresolved

# Each round measures the curvature afresh. Ill-conditioned models take several.
_MAX_ROUNDS = 40
# The steps of L-BFGS in a round, and how many of them it remembers.
_STEPS, _MEMORY = 15, 10
# A mode is close enough for a sampler when a round gains less than this in log density.
_CLOSE = 0.02
# Differences of gradients use this step, in sds; and differences of log densities, this one.
_GRADIENT_STEP, _DENSITY_STEP = 1e-4, 0.3
# One round may widen a direction by at most this factor, since flat directions are noisy.
_MAX_WIDENING = 100.0
# A step is halved up to this many times in search of a higher density.
_HALVINGS = 40

# A step, the fall in the gradient over it, and their inner product.
type Secant = tuple[Numbers, Numbers, Numbers]


def _rescaled(root: Numbers, curvature: Numbers) -> tuple[Numbers, float]:
    """Return the root under which this curvature is the identity, and its greatest log change."""
    if not np.isfinite(curvature).all():
        return root / _MAX_WIDENING, np.inf
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    widening = np.minimum(np.abs(values) ** -0.5, _MAX_WIDENING)
    return root @ (vectors * widening), float(np.abs(np.log(widening)).max(initial=0))


def _line_search(
    log_density: Callable[[Array], Array], x: Numbers, log: float, step: Numbers
) -> tuple[Numbers, float]:
    """Return the first of ever shorter steps that raises the density, or else `x` itself."""
    for _ in range(_HALVINGS):
        if (other := float(log_density((x + step)[:, None])[0])) >= log:
            return x + step, other
        step = step / 2
    return x, log


def _first_log(log_density: Callable[[Array], Array], start: Array) -> float:
    if not np.isfinite(log := float(log_density(start[:, None])[0])):
        raise Unresolved("its density can't be computed where the search for its mode starts")
    return log


def laplace(target: Target) -> tuple[Target, Array, Array]:
    """Return the target standardised about its mode, the mode, and a root of the covariance.

    The root is of the dense coordinates alone. It preconditions L-BFGS over all of them.
    """
    x, dense = target.start, target.dense
    root = np.eye(dense)
    for _ in range(_MAX_ROUNDS if x.size else 0):
        before = _first_log(target.log_density, x)
        stencil = np.tile(x[:, None], 2 * dense)
        stencil[:dense] += _GRADIENT_STEP * np.hstack([-root, root])
        below, above = np.hsplit(root.T @ target.gradient(stencil)[:dense], 2)
        root, change = _rescaled(root, (below - above) / (2 * _GRADIENT_STEP))
        x, log = _lbfgs(target, x, before, root)
        target.check_bounded(x, root)
        if log - before < _CLOSE * max(1, (x.size - dense) / 100) and change < 1:
            break
        target, moved = target.recentred(x[:, None])
        x = moved[:, 0]
    return target, x, root


def inner(a: Numbers, b: Numbers) -> Numbers:
    """Return the inner product of two vectors, or of each pair of columns of two arrays."""
    return a @ b if a.ndim == 1 else np.einsum("ij,ij->j", a, b)


def preconditioned(v: Numbers, root: Numbers) -> Numbers:
    """Multiply the dense coordinates of `v` by the covariance that has this root."""
    return np.concatenate([root @ (root.T @ v[: len(root)]), v[len(root) :]])


def lbfgs_step(slope: Numbers, history: list[Secant], root: Numbers, scale: Numbers = 1) -> Numbers:
    """Return the step of L-BFGS for a gradient, or for each column, by the two-loop recursion."""
    step, weights = slope.copy(), []
    for moved, change, curvature in reversed(history):
        weights.append(inner(moved, step) / curvature)
        step -= weights[-1] * change
    step = preconditioned(step, root) * scale
    for (moved, change, curvature), weight in zip(history, reversed(weights), strict=True):
        step += moved * (weight - inner(change, step) / curvature)
    return step


def _lbfgs(target: Target, x: Numbers, log: float, root: Numbers) -> tuple[Numbers, float]:
    """Take a few steps of limited-memory BFGS (Nocedal, 1980) uphill."""
    history: list[Secant] = []
    slope: Numbers = target.gradient(x[:, None])[:, 0]
    for _ in range(_STEPS):
        step = lbfgs_step(slope, history, root)
        higher, other = _line_search(target.log_density, x, log, step)
        moved, x, gain, log = higher - x, higher, other - log, other
        if gain < _CLOSE / 100:
            break
        slope, before = target.gradient(x[:, None])[:, 0], slope
        if (curvature := moved @ (before - slope)) > 0:
            history = [*history[1 - _MEMORY :], (moved, before - slope, curvature)]
    return x, log


def laplace_by_differences(
    log_density: Callable[[Array], Array], start: Array
) -> tuple[Array, Array]:
    """Return the mode and a root of the covariance, by Newton's method with no derivatives."""
    size, x, log = start.size, start, _first_log(log_density, start)
    root, axes = np.eye(size) / 10, np.eye(size)
    first, second = np.array(list(combinations(range(size), 2)), int).reshape(-1, 2).T
    offsets = _DENSITY_STEP * np.hstack([axes, -axes, axes[:, first] + axes[:, second]])
    for _ in range(_MAX_ROUNDS if size else 0):
        rises = log_density(x[:, None] + root @ offsets) - log
        up, down, both = np.split(rises, [size, 2 * size])
        curvature = np.diag(-up - down)
        curvature[first, second] = curvature[second, first] = up[first] + up[second] - both
        slope = np.linalg.solve(root.T, np.nan_to_num(up - down) / (2 * _DENSITY_STEP))
        root, change = _rescaled(root, curvature / _DENSITY_STEP**2)
        step = root @ (root.T @ slope)
        # The coordinates are logs and logits, on which a longer step is never a good guess.
        x, other = _line_search(log_density, x, log, step / max(1, np.abs(step).max() / 2))
        gain, log = other - log, other
        if gain < 10 * _CLOSE and change < 1:
            break
    return x, root
