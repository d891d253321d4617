"""Finding a posterior's modes and their shapes, by Newton's method from many starts at once."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import refusal
from runner.core.progress import report_progress
from runner.core.protocols import Subsampled
from runner.inference.space import LogJoint, Space, Unresolved

# The step of the finite differences, in sds: long enough that rounding does not matter.
_STEP = 0.25
# The line search tries these multiples of Newton's step at once, since one call costs as little.
_STRIDES = np.array([0.002, 0.02, 0.15, 0.5, 1, 2.5, 12])
# Distances at which a width is sought where there is no curvature, from 1e-13 to 1e8.
_LADDER = 4.0 ** np.arange(-22, 14)
# In nats below the best: a mode with so much less mass is lost to rounding and is left out; one
# with this little less is a sign of further modes; and a point this much lower is of no interest.
_DEPTH, _WEIGHTY_DEPTH, _HOPELESS_DEPTH = 36.0, 5, 200
# About how many rows of likelihood a search may spend, and what an evaluation costs beside them.
_BUDGET, _OVERHEAD = 3e7, 30
# A likelihood of more rows than this is first searched on a sample of them, whose best modes are
# then refined on them all.
_COSTLY, _MAX_REFINED = 3000, 48
# Points scattered in each stratum, and the runs of Newton's method from them, as budget allows.
_MIN_SCATTERED, _MAX_SCATTERED = 24, 4096
_MIN_RUNS, _MAX_RUNS = 2, 64
# Searching ends after so many fruitless runs for each mode found, which miss a further mode with a
# like basin about once in exp(12) times. It is given up after so many searches.
_RUNS_PER_MODE, _MAX_SEARCHES = 12, 16
# A run ends after so many steps, or so many in a row that each gain less than this many nats.
_MAX_STEPS, _MAX_STALLED, _MIN_GAIN = 120, 8, 2e-3
# Two maxima this many sds apart are one mode. Up to the second distance, a valley is looked for.
_SAME_MODE, _DISTINCT_MODE = 1.5, 5
# Spikes are looked for along each axis through so many modes. A spike stands so many nats above
# the points to each side of it, at this many of the mode's sds.
_MAX_SCANNED, _SPIKE_RISE, _SPIKE_STEP = 4, 0.05, 0.05


class Modes(NamedTuple):
    """Local maxima of a log density. Each array's first axis is the mode."""

    strata: Array
    # Shaped (mode, axis).
    places: Array
    # The log density there.
    heights: Array
    # Square roots of the Laplace approximations' covariances: each column is a step of one sd.
    roots: Array
    # Whether Newton's method converged, as opposed to meeting an edge or giving up.
    settled: Array

    def take(self, index: Array) -> Modes:
        """Return the modes that an index or a mask selects."""
        return Modes(*(each[index] for each in self))

    @property
    def log_masses(self) -> Array:
        """The Laplace approximation to each mode's log mass, less a constant that all share."""
        return np.asarray(self.heights + np.linalg.slogdet(self.roots)[1])


def at_points(log_joint: LogJoint, points: Array, strata: Array) -> Array:
    """Evaluate a log density at points shaped (n, ..., axis), which lie in the n `strata`."""
    return log_joint(list(np.moveaxis(points, -1, 0)), strata.reshape(-1, *[1] * (points.ndim - 2)))


def find_modes(space: Space, rng: np.random.Generator) -> Modes:
    """Return every mode that matters, each stratum's highest first; none if all is impossible."""
    model = space.model
    if isinstance(model, Subsampled) and model.cost > _COSTLY and len(space.low) == 1:
        # A few of the rows show where the modes are, for a small part of the price.
        rough = _all_modes(replace(space, model=model.thinned(_COSTLY // 4)), rng)
        return _search(space, rng, rough.take(np.argsort(-rough.log_masses)[:_MAX_REFINED]), 1)
    return _all_modes(space, rng)


def _all_modes(space: Space, rng: np.random.Generator) -> Modes:
    """Where there are several, search on until searches find no more."""
    count, size, cost = len(space.low), len(space.free), space.model.cost + _OVERHEAD
    runs = _BUDGET / (cost * count * 15 * (size * size + size + 8))
    runs = int(
        np.clip(runs, _RUNS_PER_MODE if count == 1 and cost <= _COSTLY else _MIN_RUNS, _MAX_RUNS)
    )

    def weighty(found: Modes) -> int:
        masses = found.log_masses[found.settled]
        return int(np.sum(masses > masses.max(initial=-np.inf) - _WEIGHTY_DEPTH))

    found, fruitless = _search(space, rng, None, runs), 0
    for _ in range(_MAX_SEARCHES):
        before = weighty(found)
        if count > 1 or before < 2 or fruitless * runs >= _RUNS_PER_MODE * before:
            return _with_spikes(space, found)
        found = _search(space, rng, found.take(found.settled), runs)
        fruitless = 0 if weighty(found) > before else fruitless + 1
    raise Unresolved("it has more modes than a search can be sure to find")


@np.errstate(all="ignore")
def _with_spikes(space: Space, found: Modes) -> Modes:
    """Add any peaks at the model's `hints` that are too narrow for a search to come upon.

    A mixture with a narrow component has one wherever that component meets an observation.
    """
    starts: list[Array] = []
    strata: list[int] = []
    for at in np.argsort(-found.log_masses)[:_MAX_SCANNED]:
        place, stratum = found.places[at], found.strata[at]
        for axis, name in enumerate(space.free):
            hints, sd = space.hinted(name, place, stratum), np.linalg.norm(found.roots[at, axis])
            points = np.tile(place, (hints.size, 3, 1))
            points[..., axis] = hints[:, None] + _SPIKE_STEP * sd * np.arange(-1, 2)
            below, here, above = at_points(space.log_joint, points, np.full(hints.size, stratum)).T
            sharp = here > np.maximum(below, above) + _SPIKE_RISE
            starts += list(points[sharp & (here > found.heights[at] - _DEPTH), 1])
            strata += [stratum] * (len(starts) - len(strata))
    if not starts:
        return found
    spikes = maximise(space.log_joint, np.array(starts), np.array(strata))
    both = Modes(
        *map(np.concatenate, zip(found, spikes.take(spikes.heights > -np.inf), strict=True))
    )
    return _distinct(space.log_joint, both)


def _search(space: Space, rng: np.random.Generator, known: Modes | None, runs: int) -> Modes:
    """Maximise from scattered starts in each stratum, and from the places of `known` modes."""
    count, cost = len(space.low), space.model.cost + _OVERHEAD
    tries = int(np.clip(_BUDGET / (cost * count * 4), _MIN_SCATTERED, _MAX_SCATTERED))
    strata = np.repeat(np.arange(count), tries)
    for _ in range(1 + 12 * (count * tries < 20_000)):
        points = space.scatter(strata, rng)
        heights = at_points(space.log_joint, points, strata).reshape(count, tries)
        if (heights > -np.inf).any():
            break
    # The best starts find the main mode soonest; the others are spread over every basin.
    order = np.argsort(-heights, axis=1, kind="stable")
    possible = (heights > -np.inf).sum(axis=1, keepdims=True)
    ranks = np.linspace(0, 1, runs, endpoint=False) ** 2 * 0.9 * possible + np.arange(runs)
    chosen = np.take_along_axis(order, np.minimum(ranks.astype(int), tries - 1), axis=1)
    chosen = np.unique(chosen + tries * np.arange(count)[:, None])
    chosen = chosen[heights.ravel()[chosen] > -np.inf]
    starts, owners = points[chosen], strata[chosen]
    if known:
        live = at_points(space.log_joint, known.places, known.strata) > -np.inf
        starts, owners = (
            np.vstack([starts, known.places[live]]),
            np.append(owners, known.strata[live]),
        )
    found = maximise(space.log_joint, starts, owners)
    found = _without_singularities(
        space, found, Modes(strata, points, heights.ravel(), points, strata < 0)
    )
    masses = found.log_masses
    return _distinct(space.log_joint, found.take(masses > masses.max(initial=-np.inf) - _DEPTH))


def _without_singularities(space: Space, found: Modes, starts: Modes) -> Modes:
    """Drop runs that went up a funnel until doubles gave out, or refuse if there is mass there."""
    widths = np.abs(found.roots).max(axis=2)
    thin = (widths < 1e-12 * np.maximum(np.abs(found.places), 0.2)).any(axis=1) & ~found.settled
    thin &= found.heights > found.heights.max(initial=-np.inf) - _HOPELESS_DEPTH
    if not thin.any():
        return found
    model, others = space.model, found.take(~thin & (found.heights > -np.inf))
    nested = model.proper and any(map(model.parents, model.parameters))
    rest = max(others.log_masses[others.settled].max(initial=-np.inf), starts.heights.max())
    if not nested and found.log_masses[thin].max() > rest - 3:
        raise refusal(
            "The posterior is improper: the likelihood grows without bound as a scale shrinks to "
            "zero, as it does when observations are all equal or are fitted exactly.",
            "Give the scale a prior that keeps it away from zero, such as `lognormal(0, 1)` in "
            "place of a `flat` one, or add more data.",
        )
    if others.settled.any():
        return others.take(others.settled)
    best = starts.take(np.array([starts.heights.argmax()]))
    return best._replace(roots=_widths(space.log_joint, best.places, best.heights, best.strata))


@cache
def _stencil(size: int) -> Array:
    axes = np.eye(size)
    first, second = np.triu_indices(size, 1)
    steps = np.concatenate([axes, axes[first] + axes[second]])
    return _STEP * np.concatenate([steps, -steps])


def _derivatives(rises: Array, size: int) -> tuple[Array, Array]:
    """Return the gradient and minus the Hessian, from how the function rises over the stencil."""
    forth, back = np.split(rises, 2, axis=1)
    curvatures = -(forth + back) / _STEP**2
    first, second = np.triu_indices(size, 1)
    hessian = curvatures[:, :size, None] * np.eye(size)
    mixed = (curvatures[:, size:] - curvatures[:, first] - curvatures[:, second]) / 2
    hessian[:, first, second] = hessian[:, second, first] = mixed
    return (forth - back)[:, :size] / (2 * _STEP), hessian


@np.errstate(all="ignore")
def maximise(log_joint: LogJoint, starts: Array, strata: Array) -> Modes:
    """Run Newton's method with a line search from starts shaped (run, axis), all at once.

    Derivatives are central differences along the last step's principal axes, in units of its sds,
    so no scale need be known. Taking each curvature's absolute value leads away from saddles.
    """
    count, size = starts.shape
    places, heights = starts.copy(), at_points(log_joint, starts, strata)
    roots = 0.1 * np.eye(size) * np.maximum(1, 1e-3 * np.abs(starts))[:, None]
    settled, stalled, active = np.zeros(count, bool), np.zeros(count), np.arange(count)
    for _ in range(_MAX_STEPS):
        if not active.size:
            break
        report_progress("Finding the posterior's modes")
        here, root, own = places[active], roots[active], strata[active]
        around = here[:, None] + _stencil(size) @ root.mT
        rises = at_points(log_joint, around, own) - heights[active, None]
        smooth = (np.abs(rises) < 1e200).all(axis=1)
        gradient, hessian = _derivatives(np.where(smooth[:, None], rises, 0), size)
        curvatures, rotations = np.linalg.eigh(hessian)
        scales = np.where(smooth[:, None], np.clip(np.abs(curvatures), 1 / 64, 1e8) ** -0.5, 0.3)
        along = np.einsum("sij,si->sj", rotations, gradient) / np.maximum(np.abs(curvatures), 1e-4)
        step = np.einsum("sij,sj->si", root @ rotations, along)
        ahead = here[:, None] + _STRIDES[:, None] * step[:, None]
        gains = at_points(log_joint, ahead, own) - heights[active, None]
        gains, tried = np.concatenate([gains, rises], 1), np.concatenate([ahead, around], 1)
        best, gain = gains.argmax(axis=1), np.maximum(gains.max(axis=1), 0)
        places[active] = np.where(gain[:, None] > 0, tried[np.arange(active.size), best], here)
        heights[active] = np.where(gain > 1e6, np.nan, heights[active] + gain)
        if (lost := active[gain > 1e6]).size:
            heights[lost] = at_points(log_joint, places[lost], strata[lost])
        roots[active] = root @ rotations * scales[:, None]
        settled[active] = (
            smooth & (gain < _MIN_GAIN) & ((curvatures > 0.5) & (curvatures < 2)).all(axis=1)
        )
        stalled[active] = np.where(gain < _MIN_GAIN, stalled[active] + 1, 0)
        active = active[~settled[active] & (stalled[active] < _MAX_STALLED)]
        active = active[~_trailing(Modes(strata, places, heights, roots, settled), active)]
    if (
        rough := np.flatnonzero(
            ~settled & (heights > heights.max(initial=-np.inf) - _HOPELESS_DEPTH)
        )
    ).size:
        roots[rough] = _widths(log_joint, places[rough], heights[rough], strata[rough])
    return Modes(strata, places, heights, roots, settled)


def _trailing(runs: Modes, active: Array) -> Array:
    """Mark the runs that are so near their stratum's best mode that they will end on it."""
    done = np.flatnonzero(runs.settled)
    done = done[np.argsort(runs.heights[done], kind="stable")]
    leaders = np.full(runs.strata.max() + 1, -1)
    leaders[runs.strata[done]] = done
    leader = leaders[runs.strata[active]]
    near = _distances(runs.take(leader), runs.places[active]) < 1
    trailing = (leader >= 0) & near & (runs.heights[active] < runs.heights[leader])
    runs.heights[active[trailing]] = -np.inf
    return np.asarray(trailing)


def _distances(modes: Modes, places: Array) -> Array:
    offsets = np.linalg.pinv(modes.roots, 1e-300) @ (places - modes.places)[..., None]
    return np.asarray(np.linalg.norm(offsets[..., 0], axis=1))


def _widths(log_joint: LogJoint, places: Array, heights: Array, strata: Array) -> Array:
    """Measure how far along each axis the function keeps within a nat, in place of a curvature."""
    size = places.shape[1]
    steps = np.array([-1, 1])[:, None, None, None] * _LADDER[:, None, None] * np.eye(size)
    widths = np.zeros(places.shape)
    # In a corner some axes have no room either way, until a step is taken along another.
    for _ in range(2):
        around = at_points(log_joint, places[:, None, None, None] + steps, strata)
        rungs = np.cumprod(heights[:, None, None, None] - around < 1, axis=2).sum(axis=2)
        sides = _LADDER[np.maximum(rungs - 1, 0)]
        widths = np.maximum(widths, 2 * sides.max(axis=1))
        places = places + (sides[:, 1] - sides[:, 0]) / (1 + size)
    return np.asarray(np.eye(size) * widths[:, None])


def _paths(size: int) -> list[Array]:
    """Return paths between two points: straight, and an axis at a time to avoid a curved edge."""
    stairs = np.clip(np.linspace(0, size, 6 * size + 1)[1:-1, None] - np.arange(size), 0, 1)
    return [np.linspace(0.1, 0.9, 9)[:, None], stairs, stairs[:, ::-1]]


@np.errstate(all="ignore")
def _distinct(log_joint: LogJoint, found: Modes) -> Modes:
    """Of runs that ended near each other, or with no valley between, keep the highest."""
    left, kept = found.take(np.lexsort((-found.heights, found.strata))), []
    while left.strata.size:
        _, firsts, group = np.unique(left.strata, return_index=True, return_inverse=True)
        kept.append(left.take(firsts))
        leader = kept[-1].take(group)
        distance = _distances(leader, left.places)
        same = distance < _SAME_MODE
        doubt = np.flatnonzero(
            ~same & ((distance < _DISTINCT_MODE) | ~left.settled | ~leader.settled)
        )
        gaps = (leader.places - left.places)[doubt, None]
        for path in _paths(gaps.shape[2]):
            passed = at_points(
                log_joint, left.places[doubt, None] + path * gaps, left.strata[doubt]
            )
            same[doubt] |= passed.min(axis=1, initial=np.inf) > left.heights[doubt] - 1
            still = ~(same | left.settled & leader.settled)[doubt]
            doubt, gaps = doubt[still], gaps[still]
        same[firsts] = True
        left = left.take(~same)
    return Modes(*map(np.concatenate, zip(*kept, strict=True))) if kept else found
