"""Smooth interpolation in a stack of tables, at fractional indices."""

from collections.abc import Sequence

import numpy as np
lazy from scipy import ndimage

from runner.core.arrays import Array, Numbers

# A quintic spline reaches this many entries past a table's end.
_PAD = 3


class Splines:
    """`tables[k]` is the k-th table. Past its ends, a table keeps its last values."""

    def __init__(self, tables: Array, order: int = 3) -> None:
        self.order, self.shape = order, tables.shape
        for axis in range(1, tables.ndim):
            tables = ndimage.spline_filter1d(tables, order, axis, mode="mirror")
        if tables.ndim > 1:
            # End to end along their first axis, one call serves them all.
            margins = [(0, 0), (_PAD, _PAD)] + [(0, 0)] * (tables.ndim - 2)
            tables = np.pad(tables, margins, mode="reflect").reshape(-1, *self.shape[2:])
        self.terms = tables

    def __call__(self, table: Numbers, indices: Sequence[Numbers]) -> Array:
        if not indices:
            return np.asarray(self.terms[table])
        within = [np.clip(x, 0, n - 1) for x, n in zip(indices, self.shape[1:], strict=True)]
        within[0] = within[0] + (table * (self.shape[1] + 2 * _PAD) + _PAD)
        points = np.array(np.broadcast_arrays(*within))
        found = ndimage.map_coordinates(
            self.terms,
            points.reshape(len(within), -1),
            order=self.order,
            mode="mirror",
            prefilter=False,
        )
        return np.asarray(found.reshape(points.shape[1:]))
