"""One expression's distribution, with errors from other estimates of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from runner.core.estimate import Estimate
from runner.core.posterior import STANDARD_ERRORS
from runner.distributions import Distribution
from runner.distributions.base import each_tail
from runner.distributions.regions import Region, merged
from runner.questions.ends import MAX_LOST, Doubt

# A normal's central 95% spans about this many sds.
SDS_IN_INTERVAL = 4


@dataclass(frozen=True)
class EstimatedDistribution:
    """A distribution, with other estimates whose disagreement with it measures its error.

    An infinite error means that a number can't be given.
    """

    best: Distribution
    # The same from balanced half-samples of the draws, and at a lower resolution.
    halves: tuple[Distribution, ...] = ()
    coarser: Distribution | None = None
    # What the mean diverges to and whether the sd does, where draws alone could not tell.
    divergence: Callable[[], tuple[float, bool]] | None = None
    # The chance of values that no draw reached, and how far off they may lie.
    unseen: tuple[float, float] = (0.0, 0.0)
    # The draws can measure moments up to this order: 0 for none, 1 for the mean, 2 for the sd.
    highest_moment: int = 2
    # What rounding at the ends of a parameter's range may have lost.
    doubt: Doubt = field(default_factory=Doubt)

    @cached_property
    def _known_sd(self) -> float:
        sd, error = self.moment(2)
        return sd if error < sd / 2 < math.inf else 0.0

    def swamped_by(self, error: float, spreads: float = 1) -> bool:
        """Say whether an error is more than so many times the distribution's spread.

        That is its sd, or the like share of its 95% interval if that is larger or there is no sd.
        """
        if not 0 < error < math.inf:
            return error == math.inf
        if error <= spreads * self._known_sd:
            return False
        spread = max(self._known_sd, float(np.ptp(self.best.eti(0.95))) / SDS_IN_INTERVAL)
        return 0 < spreads * spread < error

    def _error(self, distance: Callable[[Distribution], float], own: float) -> float:
        gaps = [distance(half) ** 2 for half in self.halves]
        sampling = STANDARD_ERRORS * math.sqrt(sum(gaps) / len(gaps)) if gaps else 0.0
        refinement = distance(self.coarser) if self.coarser else 0.0
        return max(own, sampling) + refinement + self.doubt.grain

    def _measure(self, statistic: Callable[[Distribution], float], own: Estimate) -> Estimate:
        if not math.isfinite(own.value):
            return Estimate(own.value)
        error = self._error(lambda other: abs(statistic(other) - own.value), own.error)
        return Estimate(own.value, error if error < math.inf else math.inf)

    def moment(self, order: int) -> Estimate:
        """Return the mean, or for order 2 the sd: infinite if it diverges, NaN if undefined."""
        diverges_to, sd_diverges = self.divergence() if self.divergence else (0.0, False)
        if diverges_to or (sd_diverges and order == 2):
            return Estimate(diverges_to if order == 1 else abs(diverges_to) or math.inf)
        (value, error), (chance, distance) = self.best.moment(order), self.unseen
        if self.doubt.chance > MAX_LOST or order > self.highest_moment:
            error = math.inf
        elif self.doubt.chance:
            chance += self.doubt.chance
            distance = max(distance, 10 * float(np.ptp(self.best.eti(0.99))))
        missed = chance * distance
        if order == 2 and missed:
            missed = math.sqrt(value**2 + missed * distance) - value
        own = Estimate(value, error + missed)
        return self._measure(lambda other: other.moment(order).value, own)

    def quantile(self, q: float, upper: bool = False) -> Estimate:
        """Return the value that has the probability `q` below it or, if `upper`, above it."""
        x = float(self.best.quantile(q, upper))
        own = self.best.quantile_error(1 - q if upper else q, x) if math.isfinite(x) else 0.0
        if (lost := self.doubt.chance) and math.isfinite(x):
            moved = self.best.quantile(np.array([q - lost, q + lost]).clip(1e-12), upper)
            own += float(np.abs(moved - x).max()) if lost < min(q, 1 - q) else math.inf
        return self._measure(lambda other: float(other.quantile(q, upper)), Estimate(x, own))

    def eti(self, level: float) -> tuple[Estimate, Estimate]:
        """Return the ends of the equal-tailed interval."""
        return self.quantile(each_tail(level)), self.quantile(each_tail(level), upper=True)

    def mode(self) -> Estimate:
        """Return the mode, which is NaN unless there is clearly one."""
        mode = self._measure(lambda other: other.mode(), Estimate(self.best.mode()))
        mode = Estimate(mode.value, mode.error + self.best.mode_error())
        # Draws that can't agree on one mode have not shown that there is one.
        return Estimate(math.nan) if self.swamped_by(mode.error) else mode

    def hdi(self, level: float) -> Region:
        """Return the highest-density region, with the largest error of any piece's end."""
        region = self.best.hdi(level)
        edges = np.ravel(region.pieces)

        def distance(other: Distribution) -> float:
            gaps = np.abs(edges[:, None] - np.ravel(other.hdi(level).pieces))
            return float(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()))

        own = math.inf if self.doubt.chance > MAX_LOST else region.error
        if self.halves or (self.best.error and not region.error):
            outside = each_tail(level)
            own += max(
                self.best.quantile_error(q, float(self.best.quantile(q)))
                for q in (outside, 1 - outside)
            )
        error = self._error(distance, own)
        # Draws leave a sliver between an atom and the density that starts there.
        sliver = min(error, 1e-3 * np.ptp(edges)) if self.halves and self.best.has_density else 0.0
        return region._replace(pieces=merged(region.pieces, sliver), error=error)
