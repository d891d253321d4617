"""A search for other peaks, which chains that all start at one could never report."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import listing
from runner.core.targets import Target
from runner.inference.sampling.laplace import Secant, inner, laplace, lbfgs_step, preconditioned
from runner.inference.space import SeveralPeaks, Unresolved

# So many searches start from scattered points, or the fewer where a gradient costs over `_COSTLY`.
_SEARCHES, _FEW_SEARCHES, _COSTLY = 32, 8, 200_000
# Each takes so many steps of L-BFGS, and remembers so many of them.
_STEPS, _MEMORY = 50, 6
# So many of the highest that end beyond a valley are followed to their peaks.
_FOLLOWED = 4
# Chains cross a valley that is shallower than this in log density, or narrower than this in sds.
_DEEP, _WIDE = 2.0, 3.0
# A density is smoothed over so many pairs of opposite steps.
_PAIRS = 2
# A peak matters if it would add this share to some coordinate's variance.
_MATTERS = 0.01


@runtime_checkable
class Searchable(Target, Protocol):
    """A target that may have several peaks, with the means to compare them."""

    # So many coordinates come before those that `recentred` standardises.
    leading: int

    def scattered(self, count: int, rng: np.random.Generator) -> Array:
        """Return unconstrained values to search from, shaped (coordinate, point)."""

    def unconstrained(self, positions: Array) -> Array:
        """Return the unconstrained values at positions, which `recentred` does not change."""

    def positions(self, t: Array) -> Array:
        """Return the positions of unconstrained values."""

    def owners(self) -> Iterator[tuple[str, slice]]:
        """Yield each parameter's name, with its coordinates."""

    def rounded(self, positions: Array) -> Self:
        """Return the target in single precision, if that changes little at these positions."""

    def recentred(self, positions: Array) -> tuple[Self, Array]: ...


class Smoothed:
    """A target's log density, averaged over steps of one sd in its standardised coordinates.

    The joint mode of a hierarchy can lie far from all of its mass. This one's mode is that of a
    variational approximation with fixed draws, which stays among the mass.
    """

    def __init__(self, whole: Searchable, start: Array) -> None:
        self.whole, self.start, self.dense, self.cost = whole, start, whole.dense, whole.cost
        self.check_bounded, self.values, self.names = whole.check_bounded, whole.values, whole.names
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (start.size, 1, _PAIRS))
        signs[: whole.leading] = 0
        self._steps = np.dstack([signs, -signs])[..., : 1 if whole.leading == start.size else None]

    def rounded(self, mode: Array) -> Smoothed:
        """Return the density in single precision, if that changes little about a mode."""
        return Smoothed(self.whole.rounded(self._around(mode[:, None])), self.start)

    def _around(self, positions: Array) -> Array:
        return np.reshape(positions[:, :, None] + self._steps, (len(positions), -1))

    def log_density(self, positions: Array) -> Array:
        """Return the average log density about each position."""
        logs = self.whole.log_density(self._around(positions))
        return np.asarray(logs.reshape(positions.shape[1], -1).mean(axis=1))

    def gradient(self, positions: Array) -> Array:
        """Return the gradient of that average."""
        slopes = self.whole.gradient(self._around(positions))
        return np.asarray(slopes.reshape(*positions.shape, -1).mean(axis=2))

    def recentred(self, positions: Array) -> tuple[Smoothed, Array]:
        """Return the target standardised about these positions, and the same points in it."""
        whole, moved = self.whole.recentred(self._around(positions))
        return Smoothed(whole, self.start), moved.reshape(*positions.shape, -1).mean(axis=2)


class Peak(NamedTuple):
    """A mode, with the target standardised about it and a root of the dense covariance."""

    target: Smoothed
    mode: Array
    root: Array

    @property
    def log_mass(self) -> float:
        """The Laplace approximation of the log of its mass, less a constant."""
        height = self.target.log_density(self.mode[:, None])[0]
        return float(height + np.linalg.slogdet(self.root)[1])

    def valleys(self, x: Numbers) -> Array:
        """Return how far the density dips below both ends on the line to each position."""
        shares = np.linspace(0, 1, 9)
        lines = [self.target.log_density(x + share * (self.mode[:, None] - x)) for share in shares]
        logs = np.nan_to_num(np.array(lines), nan=-np.inf, neginf=-np.inf)
        return np.asarray(np.minimum(logs[0], logs[-1]) - logs.min(axis=0))


def _peak_from(target: Searchable, t: Array) -> Peak:
    moved, x = target.recentred(target.positions(t[:, None]))
    found, mode, root = laplace(Smoothed(moved, x[:, 0]))
    assert isinstance(found, Smoothed)
    return Peak(found, mode, root)


def only_peak(target: Searchable, rng: np.random.Generator) -> Peak:
    """Return the peak that holds the posterior, or raise `SeveralPeaks` if no one does."""
    starts = target.scattered(_SEARCHES if target.cost < _COSTLY else _FEW_SEARCHES, rng)
    tried = np.hstack([target.start[:, None], target.positions(starts)])
    logs = np.nan_to_num(target.log_density(tried), nan=-np.inf)
    peaks = [_peak_from(target, target.unconstrained(tried)[:, logs.argmax()])]
    first = peaks[0]._replace(target=peaks[0].target.rounded(peaks[0].mode))
    ends = _ascend(first, first.target.whole.positions(starts))
    ends = np.hstack([ends, _swapped(first, ends)])
    heights = np.nan_to_num(first.target.log_density(ends), nan=-np.inf)
    apart = np.flatnonzero((first.valleys(ends) > _DEEP / 2) | (heights > _height(first) + _DEEP))
    for at in apart[np.argsort(-heights[apart])][:_FOLLOWED]:
        with suppress(Unresolved, np.linalg.LinAlgError):
            peaks.append(_peak_from(target, first.target.whole.unconstrained(ends[:, [at]])[:, 0]))
    best = max(peaks, key=lambda peak: np.nan_to_num(peak.log_mass, nan=-np.inf))
    sds = np.ones(best.mode.size)
    sds[: len(best.root)] = np.linalg.norm(best.root, axis=1)
    for other in peaks:
        x = best.target.whole.positions(other.target.whole.unconstrained(other.mode[:, None]))
        gaps = np.abs(x[:, 0] - best.mode) / sds
        matters = other.log_mass - best.log_mass + 2 * np.log(gaps.max()) > np.log(_MATTERS)
        if matters and gaps.max() > _WIDE and best.valleys(x)[0] > _DEEP:
            names = [name for name, span in target.owners() if gaps[span].max() > _WIDE]
            raise SeveralPeaks(f"it has separate modes, which differ in {listing(names)}")
    return best


def _swapped(peak: Peak, ends: Array) -> Array:
    """Return copies of the mode, each with one element moved to where a search left it.

    Where each of many elements has two peaks, every search ends low, with many at the lesser one.
    """
    gaps = np.nan_to_num(np.abs(ends - peak.mode[:, None]))
    gaps[: peak.target.whole.leading] = 0
    # The typical end of those that are far is one that converged, where the farthest may not have.
    counts = (gaps > _WIDE).sum(axis=1)
    rows = np.argsort(-counts, kind="stable")[: min(ends.shape[1], np.count_nonzero(counts))]
    picks = np.argsort(-gaps[rows], axis=1)[np.arange(rows.size), counts[rows] // 2]
    swapped = np.tile(peak.mode[:, None], rows.size)
    swapped[rows, np.arange(rows.size)] = ends[rows, picks]
    return swapped


def _height(peak: Peak) -> float:
    return float(peak.target.log_density(peak.mode[:, None])[0])


def _ascend(peak: Peak, x: Numbers) -> Array:
    """Take steps of L-BFGS from every position at once, and return where they end."""
    target, root = peak.target, peak.root
    logs = np.nan_to_num(target.log_density(x), nan=-np.inf, neginf=-np.inf)
    slope: Numbers = np.nan_to_num(target.gradient(x))
    scale = 1 / (1 + np.sqrt(inner(slope, preconditioned(slope, root))))
    length = np.ones(logs.size)
    history: list[Secant] = []
    top = _height(peak)
    for _ in range(_STEPS):
        # Searches that are all as high as the peak have nothing more to find.
        if np.all(np.abs(logs - top) < _DEEP / 2):
            break
        trial = x + length * lbfgs_step(slope, history, root, scale)
        higher, other = target.log_density(trial), target.gradient(trial)
        better = (higher > logs) & np.isfinite(higher + other.sum(axis=0))
        moved, change = np.where(better, trial - x, 0), np.where(better, slope - other, 0)
        curved = (product := inner(moved, change)) > 0
        history = [*history[1 - _MEMORY :], (moved, change, np.where(curved, product, np.inf))]
        scale = np.where(
            curved, product / inner(change, preconditioned(change, root)), scale * (1 + better)
        )
        x, slope, logs = x + moved, slope - change, np.where(better, higher, logs)
        length = np.where(better, np.minimum(1, 4 * length), length / 4)
    return np.asarray(x)
