"""The distribution of a smooth quantity on a mesh, from where its lines cross each level.

A line's crossing adds its mass there over the quantity's slope. The axes share each node by how
fast the quantity changes along them, so that none has to serve where it runs along a level.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from runner.core.arrays import Array
from runner.core.estimate import Estimate
from runner.distributions import Distribution, Tabulated
from runner.inference.warped import MeshMarginal
from runner.numerics.integrals import rule, series_at
from runner.numerics.panels import DEGREE, Cap, PanelFit, Panels, halve_panels
from runner.numerics.transform import Transform

# A cell is interpolated through this many nodes, half on each side.
_WIDTH = 8
# The mesh gives the density to about seven digits, which this degree holds on a few panels.
_DEGREE = 14
# Cells with less mass than this are passed over.
_SLIGHT = 1e-13
# Past this many panels, halving them only follows the mesh's own ripples.
_MAX_PANELS = 100


@cache
def _to_powers() -> Array:
    """From values at nodes about a cell to a polynomial in the distance from its middle."""
    return np.linalg.inv(np.vander(np.arange(_WIDTH) - (_WIDTH - 1) / 2, increasing=True))


def _horner(terms: Array, x: Array) -> Array:
    total = terms[-1] * x
    for term in terms[-2:0:-1]:
        total += term
        total *= x
    return np.asarray(total + terms[0])


def rough_quantiles(values: Array, masses: Array, q: Array) -> Array:
    """Return approximate quantiles, from a few hundred nodes picked by their mass."""
    through = np.cumsum(masses)
    picked = np.searchsorted(through, (np.arange(499) + 0.5) / 499 * through[-1])
    return np.asarray(np.quantile(values.ravel()[picked], q, method="nearest"))


class _Cells:
    """The stretches between neighbouring nodes that hold mass, along every axis that serves."""

    def __init__(self, y: Array, masses: Array, circular: bool, inner_only: bool) -> None:
        """A `circular` y is an angle, whose values a half turn apart are one."""
        axes = [axis for axis in range(1, y.ndim) if y.shape[axis] > 1]
        axes = axes[-1:] if inner_only else axes
        lines = {axis: np.unwrap(y, axis=axis, period=np.pi) if circular else y for axis in axes}
        powers = {axis: np.square(np.square(np.gradient(lines[axis], axis=axis))) for axis in axes}
        total = sum(powers.values()) + 1e-300
        shares = {axis: float(np.sum(masses * powers[axis] / total)) for axis in axes}
        if max(shares.values()) > 0.9:
            powers = {axis: powers[axis] for axis in axes if shares[axis] > 0.003}
            total = sum(powers.values()) + 1e-300
        found = [self._along(lines[k], masses * power / total, k) for k, power in powers.items()]
        values, roots = (np.concatenate(each).T for each in zip(*found, strict=True))
        if circular:
            values -= np.pi * np.round(values[_WIDTH // 2 - 1] / np.pi)
            turns = np.round(values[_WIDTH // 2] / np.pi)
            values = np.append(values, (values - np.pi * turns)[:, turns != 0], axis=1)
            roots = np.append(roots, roots[:, turns != 0], axis=1)
        self.starts, self.stops = values[_WIDTH // 2 - 1], values[_WIDTH // 2]
        self.lows, self.highs = np.fmin(self.starts, self.stops), np.fmax(self.starts, self.stops)
        self.span = (-np.pi / 2, np.pi / 2) if circular else (self.lows.min(), self.highs.max())
        # The fourth root of a density falls gently enough for a polynomial to follow its tails.
        self.values, self.roots = _to_powers() @ values, _to_powers() @ roots

    @staticmethod
    def _along(y: Array, masses: Array, axis: int) -> tuple[Array, Array]:
        y, masses = (np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]) for x in (y, masses))
        lines = masses.max(axis=1) > _SLIGHT
        y, masses = y[lines], masses[lines]
        held = np.maximum(masses[:, 1:], masses[:, :-1]) > _SLIGHT
        margins = [(0, 0), (_WIDTH // 2 - 1,) * 2]
        padded = np.pad(y, margins, "reflect", reflect_type="odd"), np.pad(masses**0.25, margins)
        values, roots = (sliding_window_view(x, _WIDTH, axis=1)[held] for x in padded)
        return values, roots

    def densities(self, levels: Array) -> Array:
        """`levels` are in order."""
        first, last = np.searchsorted(levels, self.lows), np.searchsorted(levels, self.highs)
        counts = last - first
        cells = np.repeat(np.arange(counts.size), counts)
        which = np.arange(cells.size) - np.repeat(np.cumsum(counts) - counts - first, counts)
        total = np.zeros(levels.size)
        for start in range(0, cells.size, 1 << 13):
            cell, own = cells[start : start + (1 << 13)], which[start : start + (1 << 13)]
            terms, level = self.values.take(cell, axis=1), levels[own]
            slopes = terms[1:] * np.arange(1, _WIDTH)[:, None]
            chord = self.stops[cell] - self.starts[cell]
            x = (level - self.starts[cell]) / chord - 0.5
            for _ in range(2):
                x = np.clip(x - (_horner(terms, x) - level) / _horner(slopes, x), -0.5, 0.5)
            slope = np.fmax(np.abs(_horner(slopes, x)), 0.05 * np.abs(chord))
            heights = np.square(np.square(_horner(self.roots.take(cell, axis=1), x))) / slope
            total += np.bincount(own, np.nan_to_num(heights), levels.size)
        return total


def _panels(cells: _Cells, total: float, edges: Array) -> tuple[Array, Array, float]:
    """Return edges, series for the density's fourth root between them, and the error."""
    nodes, to_series, _ = rule(_DEGREE)

    def fit(low: Array, high: Array, before: Array, count: int) -> PanelFit:
        levels = (low + high)[:, None] / 2 + (high - low)[:, None] / 2 * nodes
        roots = (cells.densities(levels.ravel()).reshape(levels.shape) / total) ** 0.25
        series = roots @ to_series
        errors = 4 * np.abs(series[:, -2:]).sum(axis=1) * (roots**3).mean(axis=1) * (high - low)
        # A narrow peak may lie between the levels, but not between the cells.
        middles = (cells.lows + cells.highs)[cells.roots[0] ** 4 > 1e-8 * total] / 2
        unseen = np.histogram(middles, np.stack([low, high], 1).ravel())[0][::2] > 0
        unseen &= roots.max(axis=1) ** 4 * (high - low) < 1e-9
        split = (errors > 3e-7) & ((errors > 2e-5) | (errors < before / 4)) | unseen & (count < 60)
        split &= count < min(_MAX_PANELS, 4e6 / cells.lows.size + 12)
        return series, errors, errors, split

    edges, series, errors = halve_panels(fit, edges)
    return edges, series, float(errors.sum())


@np.errstate(all="ignore")
def level_distribution(
    t: Array,
    masses: Array,
    bounds: tuple[float, float],
    moments: tuple[Estimate, Estimate],
    *,
    has_pole: bool,
    inner_only: bool,
    tolerance: float,
) -> Distribution | None:
    """Find a quantity's marginal from its unconstrained values `t` at a mesh's nodes.

    The result is None where the mesh can't resolve the density to within `tolerance`. `has_pole` is
    for a ratio whose divisor passes through zero, and `inner_only` for a mesh that is smooth along
    its last axis alone.
    """
    if np.isnan(t).any():
        return None
    total = float(masses.sum())
    first, centre, last = rough_quantiles(t, masses, np.array([0.15, 0.5, 0.85])).tolist()
    scale = (last - first) * (0.7 if has_pole else 1.2)
    if not 0 < scale < math.inf:
        return None
    transform = Transform(*bounds, centre, scale, has_pole)
    cells = _Cells(transform.compress(t), masses, has_pole, inner_only)
    tried = []
    for starts in _first_edges(cells):
        tried.append(_tabulated(*_panels(cells, total, starts)))
        if tried[-1][1] < tolerance / 10:
            break
    inner, error = min(tried, key=lambda each: np.nan_to_num(each[1], nan=np.inf))
    return MeshMarginal(inner, transform, moments, error) if error < tolerance else None


def _first_edges(cells: _Cells) -> Iterator[Array]:
    """Evenly spaced; and then, in case a narrow peak hid between levels, as the cells are."""
    yield (even := np.linspace(cells.span[0], cells.span[1], 7))
    if cells.lows.size < 200_000:
        held = cells.starts[cells.roots[0] > 0.01 * cells.roots[0].max()]
        yield np.union1d(even, np.quantile(held, np.linspace(0, 1, 25)).clip(*cells.span))


def _tabulated(edges: Array, roots: Array, error: float) -> tuple[Tabulated, float]:
    def log_density(y: Array) -> Array:
        at = np.clip(np.searchsorted(edges, y) - 1, 0, len(roots) - 1)
        local = np.clip(2 * (y - edges[at]) / (edges[at + 1] - edges[at]) - 1, -1, 1)
        return np.asarray(4 * np.log(np.abs(series_at(local, roots[at].T))))

    fine = np.interp(np.arange(4 * len(roots) + 1) / 4, np.arange(edges.size), edges)
    nodes, to_series, _ = rule(DEGREE)
    half = np.diff(fine)[:, None] / 2
    points = fine[:-1, None] + half * (nodes + 1)
    series = (np.exp(log_density(points.ravel())).reshape(points.shape) * half) @ to_series
    caps = Cap(edges[0] - 1, edges[0], 1.0, 0.0, 0.0), Cap(edges[-1] + 1, edges[-1], 1.0, 0.0, 0.0)
    panels = Panels(fine, series, np.zeros(1), caps, 0.0)
    # Nothing made the density sum to 1, so how nearly it does is a check on all of the above.
    inner = Tabulated(log_density, float(edges[0]), float(edges[-1]), panels)
    return inner, error / 4 + abs(panels.total - 1)
