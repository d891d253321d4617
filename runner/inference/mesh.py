"""A product trapezoid rule that bends and stretches to follow a posterior.

Each peak of each stratum has a patch. A patch is whitened at its peak; then each line of its nodes
has a centre and a scale of its own, learned from the mesh before, which is how it follows a curved
ridge or a funnel. Along a line the nodes spread double-exponentially, to reach heavy tails.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
lazy from scipy import ndimage

from runner.core.arrays import Array, Numbers
from runner.distributions import log_sum
from runner.inference.patches import Patches, between, unwarp, warp
from runner.inference.splines import Splines

# Nodes with less than this share of the mass need not be covered.
FAINT = 1e-14
# Before warping. The first is 17 sds; the most is 1e29, past which a posterior is improper.
_FIRST_REACH, MAX_REACH = 4.2, 13.5


def _log_warp_slope(u: Array) -> Array:
    return np.asarray(np.log(np.cosh(1.5 * np.sinh(u / 3)) * np.cosh(u / 3)))


def _column(x: Array, ndim: int) -> Array:
    """With axes added at the end, to broadcast over a patch's nodes."""
    return x.reshape(x.shape + (1,) * (ndim - x.ndim))


# A line's centre and the log of its scale, from its patch and its whitened outer coordinates.
Guide = Callable[[int, Array, list[Array]], tuple[Array, Array]]


class Mesh:
    """The nodes of a product rule with `size` along each axis, and the posterior mass at each.

    Arrays have an axis for the patches, and then one for each of the mesh's axes.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, patches: Patches, size: int, reach: Array | None = None, guide: Guide | None = None
    ) -> None:
        count, self.depth = patches.modes.places.shape
        self.patches, self.size, self.repairs = patches, size, 0
        # For each patch and axis, the first and the last node before they are warped.
        self.reach = (
            np.tile([-_FIRST_REACH, _FIRST_REACH], (count, self.depth, 1))
            if reach is None
            else reach
        )
        self.patch = _column(np.arange(count), self.depth + 1)
        self.centres: list[Array] = []
        self.log_scales: list[Array] = []
        self.scores: list[Array] = []
        self.log_steps: list[Array] = []
        w: list[Array] = []
        for axis in range(self.depth):
            lines = (count, *[size] * axis, *[1] * (self.depth - axis))
            centre, log_scale = guide(axis, self.patch, w) if guide else (np.zeros(lines),) * 2
            index = _column(np.arange(size), self.depth - axis)
            u = self.unwarped(axis, self.patch, index)
            step = np.diff(self.reach[:, axis]).ravel()[self.patch] / (size - 1)
            self.centres.append(centre)
            self.log_scales.append(log_scale)
            self.scores.append(warp(u))
            self.log_steps.append(_log_warp_slope(u) + np.log(step))
            w.append(centre + np.exp(log_scale) * self.scores[-1])
        self.edges = patches.edges(self.patch, w[:-1]) if patches.edged else None
        logs = self._settled(w[:-1])
        w[-1] = self.centres[-1] + np.exp(self.log_scales[-1]) * self.scores[-1]
        w[-1] = between(w[-1], self.edges)[0] if self.edges else w[-1]
        self.coordinates = patches.coordinates(self.patch, w)
        self.log_total = float(log_sum(logs))
        self.logs: Array = logs - self.log_total
        self.masses: Array = np.exp(self.logs)

    def _settled(self, outer: list[Array]) -> Array:
        """The nodes' log masses, once each innermost line that missed its mass has been moved."""
        shape = self.centres[-1].shape
        self.centres[-1], self.log_scales[-1] = self.centres[-1].copy(), self.log_scales[-1].copy()
        across = sum(self.log_scales[:-1]) + sum(self.log_steps[:-1])

        def on(lines: Array | None, x: Numbers) -> Numbers:
            return x if lines is None else np.broadcast_to(x, (*shape[:-1], np.shape(x)[-1]))[lines]

        def evaluated(lines: Array | None) -> Array:
            log_scale = on(lines, self.log_scales[-1])
            w = on(lines, self.centres[-1]) + np.exp(log_scale) * on(lines, self.scores[-1])
            logs = log_scale + on(lines, self.log_steps[-1]) + on(lines, across + np.zeros(shape))
            if self.edges:
                w, log_slope = between(w, (on(lines, self.edges[0]), on(lines, self.edges[1])))
                logs = logs + log_slope
            given = [on(lines, x) for x in outer]
            logs = logs + self.patches.log_density(on(lines, self.patch), [*given, w])
            return np.asarray(np.where(np.isfinite(logs), logs, -np.inf))

        logs, lines = evaluated(None), np.ones(shape[:-1], bool)
        for _ in range(0 if self.patches.rigid else 7):
            shift, log_spread, potential = _placement(
                logs[lines], on(lines, self.scores[-1]), on(lines, self.log_steps[-1])
            )
            misplaced = (np.abs(shift) > 1.5) | (np.abs(log_spread) > 1)
            misplaced = (misplaced & (potential > logs.max() - 42))[:, 0]
            lines[lines] = misplaced
            if not misplaced.any():
                break
            self.centres[-1][lines] += np.exp(self.log_scales[-1][lines]) * shift[misplaced]
            self.log_scales[-1][lines] += log_spread[misplaced]
            logs[lines] = evaluated(lines)
            self.repairs += int(misplaced.sum()) * self.size
        return logs

    def unwarped(self, axis: int, patch: Numbers, index: Numbers) -> Numbers:
        """Return the evenly spaced coordinate at a node's index, which may be fractional."""
        first, last = self.reach[patch, axis, 0], self.reach[patch, axis, 1]
        return first + (last - first) * index / (self.size - 1)

    def along(self, axis: int) -> Array:
        """The masses with every axis inside this one summed out."""
        return np.asarray(self.masses.sum(tuple(range(axis + 2, self.depth + 1)), keepdims=True))

    def splines(self, axis: int, table: Array, order: int = 3) -> Splines:
        """Interpolate a table that has an entry for each line along `axis`."""
        return Splines(table.reshape(len(table), *[self.size] * axis), order)

    @cached_property
    def _smooth(self) -> list[list[Splines]]:
        tables = [[c, s] for c, s in zip(self.centres, self.log_scales, strict=True)]
        tables[-1] += [np.clip(edge, -1e3, 1e3) for edge in self.edges or ()]
        return [
            [self.splines(axis, x, 5 if axis < 2 else 3) for x in each]
            for axis, each in enumerate(tables)
        ]

    @np.errstate(all="ignore")
    def at(self, patch: Numbers, indices: Sequence[Numbers]) -> list[Numbers]:
        """Return the space's coordinates at fractional indices of the nodes."""
        w = []
        for axis, index in enumerate(indices):
            centre, log_scale, *edges = (each(patch, indices[:axis]) for each in self._smooth[axis])
            w.append(centre + np.exp(log_scale) * warp(self.unwarped(axis, patch, index)))
            if edges:
                w[-1] = between(w[-1], (edges[0], np.maximum(*edges)))[0]
        return self.patches.coordinates(patch, w)

    @cached_property
    def open_ends(self) -> Array:
        """For each patch, axis and end, the mass on its last nodes."""
        ends = [
            np.moveaxis(self.along(axis), axis + 1, 1)[:, [0, -1]].reshape(len(self.reach), 2, -1)
            for axis in range(self.depth)
        ]
        return np.stack([each.sum(axis=2) for each in ends], axis=1)

    @cached_property
    def cliffs(self) -> float:
        """The mass on nodes that are beside an impossible one."""
        dead = self.logs == -np.inf
        if not dead.any():
            return 0.0
        beside = ndimage.generate_binary_structure(self.depth, 1)[None]
        return float(self.masses[ndimage.binary_dilation(dead, beside)].sum())

    def unclaimed(self) -> float:
        """The mass that one patch sees and leaves to another, whose nodes do not reach it."""
        if not self.patches.shared:
            return 0.0
        shares = self.patches.log_share(self.patch, self.coordinates)
        seen = (shares < -1) & (self.logs - shares > -22) & (self.logs > -60)
        t = [np.broadcast_to(x, seen.shape)[seen] for x in self.coordinates]
        owner = self.patches.owners(np.broadcast_to(self.patch, seen.shape)[seen], t)
        offsets = (np.stack(t, axis=1) - self.patches.modes.places[owner])[:, self.patches.order]
        w = np.einsum("nij,nj->in", np.linalg.inv(self.patches.roots)[owner], offsets)
        indices: list[Array] = []
        outside = np.zeros(owner.size, bool)
        for axis in range(self.depth - bool(self.edges)):
            centre, log_scale, *_ = (each(owner, indices) for each in self._smooth[axis])
            indices.append(self._index(axis, owner, (w[axis] - centre) / np.exp(log_scale)))
            outside |= (indices[-1] < -1) | (indices[-1] > self.size)
        return float(np.exp((self.logs - shares)[seen][outside]).sum())

    def _index(self, axis: int, patch: Array, z: Array) -> Array:
        """Where a score falls among the nodes."""
        first, last = self.reach[patch, axis, 0], self.reach[patch, axis, 1]
        return np.asarray(np.nan_to_num((unwarp(z) - first) / (last - first)) * (self.size - 1))

    @cached_property
    def corrections(self) -> list[tuple[Array, Array]]:
        """For each axis: how far off centre each line's mass is, and its log spread, in scores."""
        found = []
        logs = self.logs
        for axis in reversed(range(self.depth)):
            lines = (*logs.shape[:-1], *[1] * (self.depth - axis))
            own = (len(logs), *[1] * axis, -1)
            shift, log_spread, _ = _placement(
                logs, self.scores[axis].reshape(own), self.log_steps[axis].reshape(own)
            )
            keep = 0.0 if self.patches.rigid else 1.0
            found.append((keep * shift.reshape(lines), keep * log_spread.reshape(lines)))
            logs = log_sum(logs, axis=-1)
        return found[::-1]

    @cached_property
    def misfit(self) -> float:
        """The mean error of the lines' centres and log scales, on the worst axis."""
        return max(
            float(np.nansum(self.along(axis) * np.minimum(np.abs(shift) + np.abs(log_spread), 50)))
            for axis, (shift, log_spread) in enumerate(self.corrections)
        )

    @np.errstate(all="ignore")
    def refined(self, size: int) -> Mesh:
        """Return a mesh of `size` nodes an axis, placed by these masses, less empty patches."""
        shares = self.masses.reshape(len(self.reach), -1).sum(axis=1)
        kept = np.flatnonzero(shares > (FAINT if self.misfit < 0.5 else 1e-40))
        least = np.minimum(FAINT, 1e-5 * shares)[self.patch]
        tables, reach = [], np.empty_like(self.reach)
        for axis, (shift, log_spread) in enumerate(self.corrections):
            centre, log_scale = self.centres[axis], self.log_scales[axis]
            masses = self.along(axis)
            live = masses.sum(axis + 1, keepdims=True) > least * 1e-6
            live &= np.isfinite(shift)
            learned = centre + np.exp(log_scale) * shift, log_scale + log_spread
            old = [self.splines(axis, x) for x in (centre, log_scale)]
            tables.append(old + [self.splines(axis, _filled(x, live)) for x in learned])
            u = np.nan_to_num(unwarp((self.scores[axis] - shift) / np.exp(log_spread)))
            u = np.where(masses > least, u, 0).reshape(len(reach), -1)
            margin = 0.15 + np.diff(self.reach[:, axis]) / self.size / 2
            ends = np.stack([-u.min(axis=1), u.max(axis=1)], axis=1) + margin
            ends *= np.where(self.open_ends[:, axis] > 30 * least.reshape(-1, 1), 1.25, 1)
            reach[:, axis] = np.clip(ends, 2.5, MAX_REACH) * [-1, 1]

        def guide(axis: int, patch: Array, w: list[Array]) -> tuple[Array, Array]:
            patch = kept[patch]
            indices: list[Array] = []
            for outer, (centre, log_scale, *_) in enumerate(tables[:axis]):
                z = (w[outer] - centre(patch, indices)) / np.exp(log_scale(patch, indices))
                indices.append(self._index(outer, patch, z))
            return tables[axis][2](patch, indices), tables[axis][3](patch, indices)

        patches = self.patches
        if kept.size < shares.size:
            patches = replace(patches, modes=patches.modes.take(kept))
        return Mesh(patches, size, reach[kept], guide)


@np.errstate(all="ignore")
def _placement(logs: Array, z: Array, log_steps: Array) -> tuple[Array, Array, Array]:
    """Along the last axis: the mass's centre, its log spread, and the log mass that may be there.

    They are the moments of the squared density, which exist however heavy its tails are. Where the
    nodes are too far apart for that, or miss the peak, a parabola through the best three serves.
    """
    heights = logs - log_steps
    best = heights.argmax(axis=-1, keepdims=True)
    top = np.take_along_axis(heights, best, -1)
    weights = np.exp(2 * (heights - top) + log_steps)
    weights /= weights.sum(axis=-1, keepdims=True)
    shift = (weights * z).sum(axis=-1, keepdims=True)
    spread = np.sqrt(2 * (weights * (z - shift) ** 2).sum(axis=-1, keepdims=True))
    three = np.clip(best, 1, logs.shape[-1] - 2) + np.arange(-1, 2)
    x, y = (np.take_along_axis(np.broadcast_to(v, logs.shape), three, -1) for v in (z, heights))
    slopes, step = np.diff(y) / np.diff(x), (x[..., 2:] - x[..., :1]) / 2
    bend = -np.diff(slopes) / step
    curved = np.isfinite(bend) & (bend > 0)
    vertex = np.where(curved, (x[..., :1] + x[..., 1:2]) / 2 + slopes[..., :1] / bend, shift)
    vertex = np.clip(vertex, -1e4 * np.abs(x[..., 1:2]) - 10, 1e4 * np.abs(x[..., 1:2]) + 10)
    sharp, beyond = spread < 0.5 * step, best != three[..., 1:2]
    width = np.where(curved, np.maximum(bend**-0.5, step / 16), step / 3)
    further = np.where(np.abs(vertex) > np.abs(shift), vertex, shift)
    shift = np.where(beyond, further, np.where(sharp, vertex, shift))
    spread = np.where(beyond, np.maximum(width, np.abs(shift) / 4), np.where(sharp, width, spread))
    rise = np.where(curved & sharp, np.maximum(bend, 0) * step**2 / 2, 0)
    potential = np.where(beyond, np.inf, top + rise + np.log(spread) + 1)
    known = np.isfinite(top + shift + np.log(spread))
    return np.where(known, shift, np.nan), np.where(known, np.log(spread), np.nan), potential


def _filled(table: Array, live: Array) -> Array:
    """A line with no mass to learn from follows the nearest of its patch that has some."""
    # Squared distances add up over the axes, so the nearest is found one axis at a time.
    apart, table = np.broadcast_arrays(np.where(live, 0, np.inf), table)
    for axis in range(1, 1 if live.all() else table.ndim):
        places = np.arange(table.shape[axis])
        options = apart.swapaxes(axis, -1)[..., None, :] + (places[:, None] - places) ** 2
        apart, nearest = options.min(-1).swapaxes(axis, -1), options.argmin(-1).swapaxes(axis, -1)
        table = np.take_along_axis(table, nearest, axis)
    return np.asarray(np.nan_to_num(table))
