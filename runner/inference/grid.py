"""Treat the points of a grid as the only possible values."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import SpecError, listing, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import Fit, WeightedPoints
from runner.core.progress import report_progress
from runner.core.protocols import Refit
from runner.distributions import Distribution, Improper, log_sum
from runner.inference.grid_notes import grid_notes
from runner.inference.request import Request
from runner.posteriors import PointsPosterior

# So many points take up to 10 GB of memory.
MAX_POINTS = 100_000_000
# The results list a grid point by point up to this size: from 0 to 1 in steps of 0.0001.
MAX_LISTED = 10_001
# Points are evaluated this many at a time, so that temporary arrays stay small.
_CHUNK = 1 << 16


def check(model: Density, request: Request) -> None:
    """Refuse a grid that is too large, or whose axes are not the model's parameters."""
    for name, axis in request.grid.items():
        if name not in model.parameters:
            cause = f"There is no parameter `{name}` to put on a grid."
            raise axis.node.refusal(cause, suggest(name, model.parameters))
    if missing := [name for name in model.parameters if name not in request.grid]:
        raise refusal(f"The `grid` lacks {listing(missing)}.", "Give every parameter its values.")
    size = math.prod(axis.size for axis in request.grid.values())
    if size > MAX_POINTS:
        shown = f"{size:,}" if size < 1e12 else f"about 1e{math.log10(size):.0f}"
        raise max(request.grid.values(), key=lambda axis: axis.size).node.refusal(
            f"The grid has {shown} points, past the limit of {MAX_POINTS:,} grid points.",
            "Use a larger `step` or fewer `points`, or leave `grid` out for a continuous answer.",
        )


def fit(model: Density, request: Request, best: Refit) -> Fit:
    """Apply Bayes' rule at each point, with the prior scaled to sum to 1 over the grid."""
    axes = {name: request.grid[name].values() for name in model.parameters}
    for name, axis in axes.items():
        low, high = model.limits(name)
        if axis[0] < low or axis[-1] > high:
            raise request.grid[name].node.refusal(
                f"The grid goes from {axis[0]:g} to {axis[-1]:g}, outside the range of `{name}`.",
                f"Keep it between {low:g} and {high:g}.",
            )
    mesh = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
    shape = tuple(axis.size for axis in axes.values())
    log_prior = np.zeros(shape)
    for name in axes:
        log_prior += _log_weights(model.prior(name, mesh), name, mesh[name])
    if (total := float(log_sum(log_prior))) == -math.inf:
        raise refusal(
            "The prior is zero at every point of the grid.",
            "Move the grid to where the prior has mass.",
        )
    log_prior -= total
    log_joint = np.empty(shape)
    for part, values in _chunks(axes):
        log_joint.ravel()[part] = model.log_likelihood(values)
    log_joint[np.isnan(log_joint)] = -np.inf
    log_likelihood = log_joint.copy() if log_joint.size <= MAX_LISTED else None
    np.add(log_joint, log_prior, out=log_joint, where=log_prior > -np.inf)
    log_joint[log_prior == -np.inf] = -np.inf
    evidence = float(log_sum(log_joint))
    if not math.isfinite(evidence):
        raise _no_posterior(evidence)
    posterior = PointsPosterior(WeightedPoints(mesh, log_joint))
    details: dict[str, Any] = {"grid_points": log_joint.size}
    if len(axes) == 1 and log_likelihood is not None:
        details["grid"] = {
            "values": axes,
            "prior": np.exp(log_prior),
            "likelihood": np.exp(np.minimum(log_likelihood, 700)),
            "joint": np.exp(np.minimum(log_joint, 700)),
            "posterior": np.exp(log_joint - log_joint.max() - log_sum(log_joint - log_joint.max())),
        }
    notes = tuple(grid_notes(model, axes, posterior, best))
    return Fit(
        "grid",
        posterior,
        Estimate(evidence),
        PointsPosterior(WeightedPoints(mesh, log_prior)),
        details,
        notes,
    )


def _no_posterior(evidence: float) -> SpecError:
    if evidence > 0:
        return refusal(
            "The likelihood is infinite at a point of the grid.", "Leave that point out."
        )
    return refusal(
        "The data are impossible on this grid: the likelihood is zero at each point with prior "
        "mass.",
        "Add points that could have produced the data.",
    )


def _chunks(axes: dict[str, Array]) -> Iterator[tuple[slice, Values]]:
    shape = tuple(axis.size for axis in axes.values())
    size = math.prod(shape)
    for start in range(0, size, _CHUNK):
        report_progress("Evaluating the grid", start / size)
        stop = min(start + _CHUNK, size)
        indices = np.unravel_index(np.arange(start, stop), shape)
        yield (
            slice(start, stop),
            {k: x[at] for (k, x), at in zip(axes.items(), indices, strict=True)},
        )


@np.errstate(all="ignore")
def _log_weights(prior: Distribution, name: str, x: Array) -> Array:
    """Weigh points by their density. Beside atoms, the continuous part shares its own weight."""
    if not prior.has_density:
        return _finite(prior.log_mass(x))
    if x.size > _CHUNK and not prior.shape:
        pieces = np.array_split(x.ravel(), x.size // _CHUNK)
        logs = _finite(np.concatenate([prior.log_density(each) for each in pieces])).reshape(
            x.shape
        )
    else:
        logs = _finite(prior.log_density(x))
    if (logs == np.inf).any():
        logs = np.where(logs == np.inf, _log_cell_density(prior, x), logs)
    if not prior.has_atoms:
        return logs
    values, masses = prior.atoms()
    if (astray := values[~np.isin(values, x)]).size:
        raise refusal(
            f"The prior has a point mass at {name} = {astray[0]:g}, which is not on the grid.",
            "Put that value on the grid.",
        )
    shared = logs - log_sum(logs) + math.log1p(-masses.sum())
    return np.asarray(np.logaddexp(prior.log_mass(x), _finite(shared)))


def _finite(logs: Array) -> Array:
    return np.where(np.isnan(logs), -np.inf, logs)


def _log_cell_density(prior: Distribution, x: Array) -> Array:
    """Return the log mean density of each point's cell, clipped to the support."""
    points = x.ravel()
    if points.size == 1:
        return np.zeros(x.shape)
    padded = np.concatenate([[2 * points[0] - points[1]], points, [2 * points[-1] - points[-2]]])
    edges = (padded[1:] + padded[:-1]) / 2
    low = np.maximum(edges[:-1].reshape(x.shape), prior.low)
    high = np.minimum(edges[1:].reshape(x.shape), prior.high)
    if isinstance(prior, Improper):
        order = prior.power + 1
        # 1/sigma has no finite mean near zero, where the likelihood is zero in any case.
        mass = np.log((high**order - low**order) / order) if order > 0 else -np.inf
    else:
        parts = [(weight, part) for weight, part in prior.parts() if part.has_density]
        mass = log_sum([weight + part.log_between(low, high) for weight, part in parts], axis=0)
    return np.asarray(mass - np.log(high - low))
