"""Peaks of a log density, found from a scan and sharpened by zooming in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array

# Each zoom evaluates these points and narrows the bracket eightfold.
_ZOOM = np.linspace(-1, 1, 17)
# This matrix fits a quintic to the values at those points, by least squares.
_FIT = np.linalg.pinv(np.vander(_ZOOM, 6, increasing=True))


class Peaks(NamedTuple):
    """The place, the log density and the width of each peak."""

    places: Array
    heights: Array
    # The distance over which the log density falls by less than the `flatness` asked for.
    widths: Array


def local_maxima(y: Array, most: int = 64) -> Array:
    """Indices of the highest inner points that top the one before and are not below the next."""
    found = 1 + np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:]))
    return np.sort(found[np.argsort(-y[found], kind="stable")[:most]])


@np.errstate(all="ignore")
def sharpen(
    log_f: Callable[[Array], Array], x: Array, y: Array, found: Array, flatness: float
) -> Peaks:
    """Zoom in on the scan's points `found` until `log_f` varies by less than `flatness`."""
    low, high, places, heights = x[found - 1], x[found + 1], x[found], y[found]
    active = np.arange(found.size)
    for _ in range(40):
        if not active.size:
            break
        middle, half = low[active] / 2 + high[active] / 2, high[active] / 2 - low[active] / 2
        grid = middle[:, None] + half[:, None] * _ZOOM
        values = log_f(grid.ravel()).reshape(grid.shape)
        values = np.where(np.isnan(values), -np.inf, values)
        rows, best = np.arange(active.size), values.argmax(axis=1)
        # A peak narrower than this grid may lie beside the best point so far, not the grid's best.
        higher = values[rows, best] >= heights[active]
        places[active] = np.where(higher, grid[rows, best], places[active])
        heights[active] = np.fmax(heights[active], values[rows, best])
        if (flat := heights[active] - values.min(axis=1) < flatness).any():
            at = active[flat]
            places[at] = _vertex(values[flat], middle[flat], half[flat], places[at])
        done = flat | (half <= 8 * np.spacing(np.abs(middle)))
        active, half = active[~done], half[~done]
        low[active] = np.maximum(low[active], places[active] - half / 8)
        high[active] = np.minimum(high[active], places[active] + half / 8)
    return Peaks(places, heights, high / 2 - low / 2)


def _vertex(values: Array, middle: Array, half: Array, best: Array) -> Array:
    """The top of a polynomial through the values: twice the digits that comparing them finds."""
    centred = values - values.max(axis=1, keepdims=True, initial=-np.inf)
    terms = _FIT @ centred.T
    slope = np.polynomial.polynomial.polyder(terms)
    bend = np.polynomial.polynomial.polyder(slope)
    at = (best - middle) / half
    for _ in range(3):
        at = at - _each(slope, at) / _each(bend, at)
    misfit = np.abs(np.vander(_ZOOM, 6, increasing=True) @ terms - centred.T).max(axis=0)
    smooth = (misfit < -1e-3 * centred.min(axis=1, initial=0)) & (np.abs(at) <= 1)
    return np.where(smooth, middle + half * at, best)


def _each(terms: Array, at: Array) -> Array:
    return np.asarray(np.polynomial.polynomial.polyval(at, terms, tensor=False))
