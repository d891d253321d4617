"""Smooth interpolation in a stack of tables, at fractional indices.

These are cardinal B-splines with mirrored ends (Unser, 1999). `scipy.ndimage` has the same, but
importing it would add a tenth to the time of a small model.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from runner.core.arrays import Array, Numbers

# So many terms are gathered at once, which fit in the processor's cache.
_TERMS_AT_ONCE = 1 << 16


@cache
def _basis(order: int) -> Array:
    """Return the weight of each neighbouring term, as a polynomial in the fraction of a step."""
    taps = range(order + 1)
    return np.array(
        [
            [
                math.comb(order, power)
                * sum(
                    (-1) ** k * math.comb(order + 1, k) * (order - tap - k) ** (order - power)
                    for k in range(order - tap + 1)
                )
                for power in taps
            ]
            for tap in taps
        ]
    ) / math.factorial(order)


def _terms(values: Array, order: int) -> Array:
    """Return the terms of the spline through the last axis, with those beyond its ends."""
    size, half = values.shape[-1], order // 2
    period = np.concatenate([values, values[..., -2:0:-1]], axis=-1)
    length = period.shape[-1]
    angles = 2 * np.pi * np.outer(np.fft.rfftfreq(length), np.arange(order + 1) - half)
    terms = np.fft.irfft(np.fft.rfft(period) / (np.cos(angles) @ _basis(order)[:, 0]), length)
    return np.asarray(terms[..., np.arange(-half, size + half + 1) % length])


class Splines:
    """`tables[k]` is the k-th table. Past its ends, a table keeps its last values."""

    def __init__(self, tables: Array, order: int = 3) -> None:
        """The `order` is odd."""
        self.order, self.shape = order, tables.shape
        for axis in range(1, tables.ndim):
            tables = _terms(tables.swapaxes(axis, -1), order).swapaxes(axis, -1)
        self.terms = np.ascontiguousarray(tables)

    def __call__(self, table: Numbers, indices: Sequence[Numbers]) -> Array:
        if not indices:
            return np.asarray(self.terms[table])
        table, *places = np.broadcast_arrays(table, *indices)
        rows, found = [x.ravel() for x in (table, *places)], np.empty(table.size)
        step = _TERMS_AT_ONCE // (self.order + 1) ** len(places)
        for start in range(0, found.size, step):
            found[start : start + step] = self._at(*(x[start : start + step] for x in rows))
        return found.reshape(table.shape)

    @np.errstate(invalid="ignore")
    def _at(self, table: Array, *indices: Array) -> Array:
        taps, weights = np.arange(self.order + 1), []
        first, offsets = table.astype(np.intp), np.zeros((), np.intp)
        for x, size, stored in zip(indices, self.shape[1:], self.terms.shape[1:], strict=True):
            within = np.clip(x, 0, size - 1)
            cell = within.astype(np.intp).clip(0, size - 1)
            fraction, powers = within - cell, np.ones((taps.size, x.size))
            for power in taps[1:]:
                np.multiply(powers[power - 1], fraction, out=powers[power])
            weights.append(_basis(self.order) @ powers)
            first, offsets = first * stored + cell, offsets[..., None] * stored + taps
        found = self.terms.take(offsets[..., None] + first)
        for each in reversed(weights):
            found = np.einsum("...ij,ij->...j", found, each)
        return np.asarray(found)
