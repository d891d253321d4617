"""Whether a grid is too coarse or too narrow, judged against the continuous posterior."""

import math
from collections.abc import Iterator

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import SpecError
from runner.core.model import Density
from runner.core.posterior import Posterior, WeightedPoints
from runner.core.protocols import Refit
from runner.distributions import Atoms, Distribution
from runner.posteriors.large_grid import Grid

# A grid is too narrow if more of the posterior lies outside it, which would move a 95% interval.
_MAX_OUTSIDE = 0.01
# It is too coarse if its step is over one sd, or if it moves the mean by more sds than this.
_MAX_SHIFT = 0.2
# A spec can't list more values than this.
_MAX_LISTED = 1_000_000


def grid_notes(model: Density, grid: Grid, on_grid: Posterior, best: Refit) -> Iterator[str]:
    """Yield a note for each axis that distorts the posterior, with the continuous answer."""
    try:
        continuous = best(model).posterior
    except SpecError:
        yield "There is no continuous answer to check this grid against: the grid alone defines it."
        return
    for name in grid.sizes:
        truth, gridded = _marginal(continuous, name), on_grid.marginal(name)
        if truth and gridded and (fault := _fault(*_sketch(grid, name), truth, gridded)):
            low, median, high = truth.quantile(np.array([0.025, 0.5, 0.975]))
            size = max(abs(low), abs(high)) / (high - low) if high > low else 1
            digits = min(15, 3 + max(0, round(math.log10(size))))
            yield (
                f"The grid for {name} is too {fault} Without the grid, the median of {name} is "
                f"{median:.{digits}g} and its 95% equal-tailed interval is {low:.{digits}g} to "
                f"{high:.{digits}g}."
            )


def _sketch(grid: Grid, name: str) -> tuple[Array, float]:
    """Return an axis's first values, and its last. Only an evenly spaced one can have more."""
    size = grid.sizes[name]
    last = float(grid.along(name, range(size - 1, size))[0])
    return grid.along(name, range(min(size, _MAX_LISTED))), last


def _marginal(posterior: Posterior, name: str) -> Distribution | None:
    if marginal := posterior.marginal(name):
        return marginal
    form = posterior.joint([name])
    return Atoms(form.values[name], form.log_weights) if isinstance(form, WeightedPoints) else None


def _fault(axis: Array, last: float, truth: Distribution, gridded: Distribution) -> str | None:
    steps = np.diff(axis) if axis.size > 1 else np.zeros(1)
    ends = np.nextafter(axis[0] - steps[0] / 2, -np.inf), last + steps[-1] / 2
    outside = float(truth.cdf(ends[0]) + truth.sf(ends[1]))
    if outside > _MAX_OUTSIDE:
        share = "over 99%" if outside > 0.99 else f"{outside:.0%}"
        return f"narrow: {share} of the continuous posterior lies outside it."
    low, median, high = truth.quantile(np.array([0.025, 0.5, 0.975]))
    spread = (high - low) / 4
    step = steps[np.clip(np.searchsorted(axis, median) - 1, 0, steps.size - 1)]
    shift = abs(gridded.moments()[0].value - truth.moments()[0].value)
    shifted = _MAX_SHIFT * spread + 1e-9 * abs(median) < shift < math.inf
    if shifted or (step > spread and not truth.has_atoms):
        return f"coarse for this posterior: its points there are {step:.3g} apart."
    return None
