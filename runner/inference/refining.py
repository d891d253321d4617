"""Refining meshes until two in a row agree, and trying other ways round when they do not."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.progress import report_progress
from runner.inference.mesh import MAX_REACH, Mesh
from runner.inference.modes import Modes
from runner.inference.patches import Patches, without_broad_bases
from runner.inference.space import LogJoint, Unresolved

# Meshes that agree this well are done; one that ends worse than `_WORST` is not used.
_GOOD, _FAIR, _WORST = 3e-6, 3e-5, 1e-3
# By the number of axes: the nodes along each at the start, and the fewest and most at the end.
_SIZES = {1: (25, 60, 4000), 2: (21, 50, 600), 3: (15, 36, 125)}
# Each mesh has this many times the nodes an axis: enough that two seldom agree by chance.
_GROWTH = 1.35
# A larger mesh would take several hundred megabytes.
_MAX_NODES = 2.5e6
# About how many rows of likelihood all the meshes may spend.
_EFFORT = 6e8
# A first mesh is moved at most this often, until its lines are within this many sds of their mass.
_MAX_MOVES, _PLACED = 14, 0.3
# Mass on a mesh's outermost nodes, or beside a hard edge, that would show in a result's digits.
_STRAY_MASS = 1e-7


class Unbounded(Unresolved):
    """The mass does not die away, however far the mesh reaches."""


class Refined(NamedTuple):
    """The last two meshes of a refinement, and the error that their difference shows."""

    fine: Mesh
    coarse: Mesh
    # How far they are apart: in log evidence, and in sds of each axis.
    gap: float


class _Trial:
    """One way round, with its last two meshes."""

    def __init__(self, patches: Patches, spend: _Budget) -> None:
        self.spend = spend
        mesh = spend(Mesh(patches, _SIZES[len(patches.order)][0]))
        for _ in range(_MAX_MOVES):
            if mesh.log_total == -math.inf or (
                mesh.misfit < _PLACED and mesh.open_ends.sum() < _STRAY_MASS
            ):
                break
            mesh = spend(mesh.refined(mesh.size))
        self.fine = self.coarse = mesh
        self.gap = self.gap_before = math.inf

    @property
    def next_size(self) -> int:
        return round(self.fine.size * _GROWTH)

    def step(self) -> None:
        if self.fine.log_total > -math.inf:
            self.coarse, self.fine = self.fine, self.spend(self.fine.refined(self.next_size))
            self.gap_before, self.gap = self.gap, _gap(self.fine, self.coarse)

    @property
    def doubt(self) -> float:
        """Where the gaps fall slowly, a small one may be luck."""
        return max(self.gap, min(self.gap_before / 30, 30 * self.gap + 1e-9))

    def refined(self) -> Refined:
        """Gaps that fall slowly have more to come, which their sum would be."""
        slow = self.gap_before < 10 * self.gap or self.fine.cliffs > _STRAY_MASS
        return Refined(
            self.fine, self.coarse, max(self.doubt, 3 * max(self.gap, self.gap_before) * slow)
        )

    @property
    def done(self) -> bool:
        depth, size = self.fine.depth, self.fine.size
        enough = _GOOD if self.fine.masses.size < 3e5 else _FAIR
        # Densities need closer nodes than integrals do, so take any that are cheap.
        cheap = size < 90 and self.fine.masses.size * self.spend.price < 1e6
        return size >= _SIZES[depth][1] and not cheap and self.doubt < enough

    @property
    def can_step(self) -> bool:
        nodes = len(self.fine.reach) * self.next_size**self.fine.depth
        within = nodes <= _MAX_NODES and self.next_size <= _SIZES[self.fine.depth][2]
        return within and self.fine.log_total > -math.inf and self.spend.affords(nodes)


class _Budget:
    def __init__(self, cost: int) -> None:
        # A node costs as much as this many rows before any likelihood is computed.
        self.price, self.spent = cost + 80, 0.0

    def __call__(self, mesh: Mesh) -> Mesh:
        probes = mesh.patches.edged * 130 * mesh.masses.size / mesh.size
        self.spent += self.price * (mesh.masses.size + mesh.repairs + probes)
        report_progress("Integrating the posterior")
        return mesh

    def affords(self, nodes: float) -> bool:
        return self.spent + self.price * nodes < max(_EFFORT, 6e4 * self.price)


@np.errstate(all="ignore")
def _gap(fine: Mesh, coarse: Mesh) -> float:
    gaps = [fine.log_total - coarse.log_total, fine.open_ends.sum()]
    for x, other in zip(fine.coordinates, coarse.coordinates, strict=True):
        masses = [_summed_to(mesh.masses, t.shape) for mesh, t in ((fine, x), (coarse, other))]
        # The arcsinh keeps heavy tails from deciding the matter.
        centre = float(np.broadcast_to(x, masses[0].shape).ravel()[masses[0].argmax()])
        scale = 3 * np.exp(np.sum(masses[0] * np.log(np.abs(x - centre) + 1e-300).clip(-700)))
        scale = max(scale, 3 * float(np.sum(masses[0] * np.abs(x - centre) ** 0.25)) ** 4)
        y = [np.arcsinh((t - centre) / scale) for t in (x, other)]
        sd = math.sqrt(np.sum(masses[0] * (y[0] - np.sum(masses[0] * y[0])) ** 2))
        gaps += [
            (np.sum(masses[0] * y[0] ** k) - np.sum(masses[1] * y[1] ** k)) / (k * k * sd**k)
            for k in (1, 2)
        ]
    return float(np.nan_to_num(np.abs(gaps), nan=np.inf).max())


def _summed_to(masses: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray(masses.sum(tuple(k for k, n in enumerate(shape) if n == 1), keepdims=True))


def _alternatives(first: _Trial) -> Iterator[Patches]:
    patches = first.fine.patches
    edged = first.fine.cliffs > 1e-9
    for order in permutations(patches.order):
        if edged or order != patches.order:
            yield replace(patches, order=order, edged=edged)


def refine(
    log_joint: LogJoint, modes: Modes, order: tuple[int, ...], cost: int
) -> Iterator[Refined]:
    """Yield the first pair of meshes that agree, and then finer pairs while they are cheap.

    `order` lists the axes from the outermost, and `cost` is the rows in the likelihood.
    """
    spend = _Budget(cost)
    modes, rigid = without_broad_bases(modes)
    best = _Trial(Patches(log_joint, modes, order, rigid=rigid), spend)
    for _ in range(2):
        best.step()
    _check_bounded(best.fine)
    if best.gap > (2e-3 if len(order) == 3 else 1e-4) or best.fine.cliffs > _STRAY_MASS:
        trials = [best]
        for patches in _alternatives(best):
            if spend.affords(12 * best.fine.masses.size):
                trials.append(_Trial(patches, spend))
                for _ in range(2):
                    trials[-1].step()
        # A gap is some evidence, but a mesh that finds less mass has certainly missed some.
        most = max(each.fine.log_total - 3 * each.gap for each in trials)
        best = min(
            trials,
            key=lambda each: max(each.doubt + 3 * each.fine.cliffs, most - each.fine.log_total),
        )
    while not best.done and best.can_step:
        best.step()
    _check_bounded(best.fine)
    if not best.doubt < _WORST:
        raise Unresolved("the integral does not converge as the integration grid is refined")
    if best.fine.unclaimed() > 1e-6:
        # Climbs that gave up along one arm of a ridge can lay claim to another.
        highest = np.unique(modes.strata, return_index=True)[1]
        kept = np.union1d(highest, np.flatnonzero(modes.settled))
        kept = kept if kept.size < modes.strata.size else highest
        for found in refine(log_joint, modes.take(kept), order, cost):
            if found.fine.log_total < best.fine.log_total - best.doubt - found.gap:
                raise Unresolved(
                    "its modes lie along ridges that the integration grid can't follow"
                )
            yield found
        return
    yield best.refined()
    while best.can_step and best.fine.masses.size * spend.price < 2e7:
        best.step()
        yield best.refined()


def _check_bounded(mesh: Mesh) -> None:
    far = (np.abs(mesh.reach) >= MAX_REACH) & (mesh.open_ends > _STRAY_MASS)
    if far.any() or max(np.abs(t[t == t]).max(initial=0) for t in mesh.centres) > 1e30:
        raise Unbounded("its density does not fall to zero in some direction")
