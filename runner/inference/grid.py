"""Treat the points of a grid as the only possible values."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError, listing, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import Fit, Posterior, WeightedPoints
from runner.core.progress import report_progress
from runner.core.protocols import Refit
from runner.distributions import Distribution, Improper, log_sum
from runner.inference.grid_notes import grid_notes
from runner.inference.request import Request
from runner.posteriors import PointsPosterior
from runner.posteriors.large_grid import MAX_KEPT, Box, Grid, LargeGridPosterior

# So many points take about half a minute.
MAX_POINTS = 100_000_000
# The results list a grid point by point up to this size: from 0 to 1 in steps of 0.0001.
MAX_LISTED = 10_001
# The values of a longer axis are made afresh for each box.
_MAX_KEPT_AXIS = 1 << 20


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
    grid = _grid_of(model, request)
    prior_terms = [_prior_term(model, grid, name) for name in grid.sizes]

    def log_prior(box: Box) -> Array:
        shape = tuple(map(len, box.values()))
        return np.asarray(sum((term(box) for term in prior_terms), np.zeros(shape)))

    def log_likelihood(box: Box) -> Array:
        mesh = np.broadcast_arrays(*grid.mesh(box).values())
        logs = model.log_likelihood({name: x.ravel() for name, x in zip(box, mesh, strict=True)})
        return _finite(np.broadcast_to(logs, mesh[0].size)).reshape(mesh[0].shape)

    def evaluated() -> Iterator[tuple[Box, Array, Array]]:
        boxes = list(grid.boxes())
        for done, box in enumerate(boxes):
            report_progress("Evaluating the grid", done / len(boxes))
            yield box, log_prior(box), log_likelihood(box)

    details: dict[str, Any] = {"grid_points": (size := math.prod(grid.sizes.values()))}
    prior: Posterior
    posterior: Posterior
    if size > MAX_KEPT:
        prior = LargeGridPosterior(grid, log_prior)
        posterior = LargeGridPosterior(grid, lambda b: _log_joint(log_prior(b), log_likelihood(b)))
        for box, before, likelihood in evaluated():
            prior.add(box, before)
            posterior.add(box, _log_joint(before, likelihood))
        evidence = _log_evidence(prior.log_total, posterior.log_total)
    else:
        before, likelihood = np.empty((2, *grid.sizes.values()))
        for box, *logs in evaluated():
            at = tuple(slice(side.start, side.stop) for side in box.values())
            before[at], likelihood[at] = logs
        joint, mesh = _log_joint(before, likelihood), grid.mesh(grid.whole)
        evidence = _log_evidence(total := float(log_sum(before)), float(log_sum(joint)))
        before, joint = before - total, joint - total
        prior, posterior = (PointsPosterior(WeightedPoints(mesh, x)) for x in (before, joint))
        if len(mesh) == 1 and size <= MAX_LISTED:
            details["grid"] = {
                "values": mesh,
                "prior": np.exp(before),
                "likelihood": np.exp(np.minimum(likelihood, 700)),
                "joint": np.exp(np.minimum(joint, 700)),
                "posterior": np.exp(joint - joint.max() - log_sum(joint - joint.max())),
            }
    notes = tuple(grid_notes(model, grid, posterior, best))
    return Fit("grid", posterior, Estimate(evidence), prior, details, notes)


def _grid_of(model: Density, request: Request) -> Grid:
    """Return the grid, or refuse an axis that leaves its parameter's range."""
    whole = cache(lambda name: request.grid[name].values())

    def along(name: str, indices: range) -> Array:
        if (axis := request.grid[name]).size <= _MAX_KEPT_AXIS or axis.node.is_list:
            return np.asarray(whole(name)[indices.start : indices.stop])
        start = axis.start + axis.step * indices.start
        return replace(axis, start=start, size=len(indices)).values()

    sizes = {name: request.grid[name].size for name in model.parameters}
    for name, size in sizes.items():
        low, high = model.limits(name)
        first, last = (along(name, range(at, at + 1))[0] for at in (0, size - 1))
        if first < low or last > high:
            raise request.grid[name].node.refusal(
                f"The grid goes from {first:g} to {last:g}, outside the range of `{name}`.",
                f"Keep it between {low:g} and {high:g}.",
            )
    return Grid(sizes, along)


@np.errstate(invalid="ignore")
def _log_joint(log_prior: Array, log_likelihood: Array) -> Array:
    return np.where(log_prior > -np.inf, log_prior + log_likelihood, -np.inf)


def _log_evidence(log_prior_total: float, log_joint_total: float) -> float:
    if log_prior_total == -math.inf:
        raise refusal("The prior is zero at every point of the grid.", "Move the grid under it.")
    if not math.isfinite(log_joint_total):
        raise _no_posterior(log_joint_total)
    return log_joint_total - log_prior_total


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


@np.errstate(all="ignore")
def _prior_term(model: Density, grid: Grid, name: str) -> Callable[[Box], Array]:
    """Return the function that weighs a box's points by one parameter's prior density.

    Beside atoms, the continuous part shares its own weight among the points.
    """
    needed = {name, *model.parents(name)}
    own = replace(grid, sizes={k: size if k in needed else 1 for k, size in grid.sizes.items()})

    def given(box: Box) -> tuple[Distribution, Array]:
        mesh = grid.mesh(box)
        return model.prior(name, mesh), mesh[name]

    @np.errstate(all="ignore")
    def log_density(box: Box) -> Array:
        prior, x = given(box)
        logs = _finite(prior.log_density(x))
        if (logs == np.inf).any():
            edges = _cell_edges(grid, name, box[name])
            logs = np.where(logs == np.inf, _log_cell_density(prior, edges, x.shape), logs)
        return logs

    def log_mass(box: Box) -> Array:
        prior, x = given(box)
        return _finite(prior.log_mass(x))

    first = given(next(own.boxes()))[0]
    if not (first.has_density and first.has_atoms):
        return log_density if first.has_density else log_mass
    astray, masses = first.atoms()
    for box in own.boxes():
        astray = astray[~np.isin(astray, grid.along(name, box[name]))]
    if astray.size:
        raise refusal(
            f"The prior has a point at {name} = {astray[0]:g}, which is not on the grid.",
            "Put that value on the grid.",
        )
    shift = math.log1p(-masses.sum()) - log_sum([log_sum(log_density(b)) for b in own.boxes()])

    @np.errstate(all="ignore")
    def log_either(box: Box) -> Array:
        return np.asarray(np.logaddexp(log_mass(box), _finite(log_density(box) + shift)))

    return log_either


def _finite(logs: Array) -> Array:
    return np.where(np.isnan(logs), -np.inf, logs)


def _cell_edges(grid: Grid, name: str, side: range) -> Array:
    """Return the places halfway between these points and their neighbours on the axis."""
    size = grid.sizes[name]
    x = grid.along(name, range(max(side.start - 1, 0), min(side.stop + 1, size)))
    x = np.pad(x, (int(side.start == 0), int(side.stop == size)), "reflect", reflect_type="odd")
    return np.asarray((x[1:] + x[:-1]) / 2)


def _log_cell_density(prior: Distribution, edges: Array, shape: tuple[int, ...]) -> Array:
    """Return the log mean density of each point's cell, clipped to the support."""
    if edges[0] == edges[-1]:
        return np.zeros(shape)
    low = np.maximum(edges[:-1].reshape(shape), prior.low)
    high = np.minimum(edges[1:].reshape(shape), prior.high)
    if isinstance(prior, Improper):
        order = prior.power + 1
        # 1/sigma has no finite mean near zero, where the likelihood is zero in any case.
        mass = np.log((high**order - low**order) / order) if order > 0 else -np.inf
    else:
        parts = [(weight, part) for weight, part in prior.parts() if part.has_density]
        mass = log_sum([weight + part.log_between(low, high) for weight, part in parts], axis=0)
    return np.asarray(mass - np.log(high - low))
