"""A continuous distribution known only by its unnormalised log density."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.distributions.base import Distribution
from runner.numerics.integrals import rule
from runner.numerics.piecewise import PiecewiseDensity
lazy from runner.numerics.panels import DEGREE, Cap, Panels, tabulate

# A smaller tail than this is integrated afresh, on its own scale.
_FAINT = 1e-18
# Each such tail costs a new table, so only a few are integrated in one call.
_MAX_AFRESH = 8


class Tabulated(Distribution):
    """A distribution from an unnormalised log density, and the panels that were fitted to it."""

    reach = 1e-21

    def __init__(
        self, log_f: Callable[[Array], Array], low: float, high: float, panels: Panels
    ) -> None:
        self.log_f, self.low, self.high, self.panels = log_f, low, high, panels
        self.log_total = panels.log_total
        self.error = panels.relative_error
        edges, outside = panels.edges, (panels.caps[0].mass, panels.caps[1].mass)
        owner = np.zeros(edges.size - 1, int)
        self._inner = PiecewiseDensity(owner, edges[:-1], edges[1:], panels.series, outside)
        self._cap_masses = [mass / panels.total for mass in outside]

    @classmethod
    def of(
        cls, log_f: Callable[[Array], Array], low: float, high: float, hints: Array
    ) -> Tabulated:
        """Tabulate `log_f` between `low` and `high`. `hints` are places where its mass may be."""
        panels = tabulate(log_f, low, high, hints)
        if panels is None or not math.isfinite(panels.log_total):
            raise refusal("This distribution can't be normalised.", "Choose other arguments.")
        return cls(log_f, low, high, panels)

    @np.errstate(all="ignore")
    def log_density(self, x: Numbers) -> Numbers:
        x = np.asarray(x, dtype=float)
        logs = np.reshape(self.log_f(np.clip(x, self.low, self.high).ravel()), x.shape)
        inside = (x >= self.low) & (x <= self.high) & ~np.isnan(logs)
        return np.where(inside, logs - self.log_total, -np.inf)

    @np.errstate(all="ignore")
    def tail(self, x: Numbers, upper: bool) -> Numbers:
        edges = self.panels.edges
        x = np.clip(x, self.low, self.high)
        tail = self._inner.tail(x, 0, upper)
        for side, outside in ((False, x < edges[0]), (True, x > edges[-1])):
            if not np.any(outside):
                continue
            cap = self.panels.caps[side]
            ratio = np.abs((x - cap.anchor) / (cap.edge - cap.anchor))
            beyond = self._cap_masses[side] * ratio**cap.power
            tail = np.where(outside, beyond if side == upper else 1 - beyond, tail)
        return np.clip(tail, 0, 1)

    @np.errstate(all="ignore")
    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        x = np.asarray(x, dtype=float)
        logs = np.array(np.log(self.tail(x, upper)))
        faint = (logs < math.log(_FAINT)) & (x > self.low) & (x < self.high)
        # Many faint tails at once are terms of a larger sum, in which they do not show.
        if faint.sum() <= _MAX_AFRESH and x.size <= 4 * _MAX_AFRESH:
            afresh = np.array([self._afresh(float(each), upper) for each in x[faint]])
            # So far out the density may be all rounding, which can look like an endless tail.
            logs[faint] = np.where(afresh < np.inf, afresh, logs[faint])
        return logs

    def _afresh(self, x: float, upper: bool) -> float:
        end = float(self.high if upper else self.low)
        if abs(end - x) < 1e-9 * abs(end) < math.inf:
            # Too few doubles are left for panels, and the density is a power of the distance.
            near, far = self.log_f(np.array([x, x - (end - x)]))
            power = 1 + (far - near) / math.log(2) if near > -math.inf else 1
            return float(near + np.log(abs(end - x) / power) - self.log_total)
        low, high = (x, self.high) if upper else (self.low, x)
        panels = tabulate(self.log_f, low, high, self.panels.edges)
        return -math.inf if panels is None else panels.log_total - self.log_total

    @np.errstate(all="ignore")
    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        flat = np.asarray(q, dtype=float).ravel()
        x = self._inner.quantile(flat, 0, upper)
        for side, end in ((False, self.low), (True, self.high)):
            cap, tail = self.panels.caps[side], flat if side == upper else 1 - flat
            ratio = (tail / self._cap_masses[side]) ** (1 / cap.power)
            x = np.where(
                tail < self._cap_masses[side], cap.anchor + (cap.edge - cap.anchor) * ratio, x
            )
            x = np.where(tail <= 0, end, x)
        return x.reshape(np.shape(q))

    def mode_error(self) -> float:
        """A peak is flat, so noise in the density moves it further than it moves a quantile."""
        return (1e-9 + 100 * self.error) * float(np.ptp(self.quantile(np.array([0.02, 0.98]))))

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), self.panels.edges)

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Estimate, Estimate]:
        centre = float(self.quantile(0.5))
        shift = self._moment(centre, 1)
        if not math.isfinite(shift):
            return Estimate(shift), Estimate(abs(shift))
        sd = math.sqrt(self._moment(centre + shift, 2))
        error = 10 * self.error * (sd if math.isfinite(sd) else abs(shift))
        return Estimate(centre + shift, error), Estimate(sd, error)

    def _moment(self, centre: float, order: int) -> float:
        nodes, to_series, areas = rule(DEGREE + 2)
        edges = self.panels.edges
        offsets = (edges[:-1] - centre)[:, None] + np.diff(edges / 2)[:, None] * (nodes + 1)
        heights = self._inner.series @ chebyshev.chebvander(nodes, DEGREE).T
        inner = float(((heights * offsets * offsets ** (order - 1)) @ (to_series @ areas)).sum())
        caps = zip(self.panels.caps, self._cap_masses, strict=True)
        return inner + sum(mass * _cap_moment(cap, centre, order) for cap, mass in caps if mass)


def _cap_moment(cap: Cap, centre: float, order: int) -> float:
    length, offset = np.float64(cap.edge - cap.anchor), np.float64(cap.anchor - centre)
    if -order - 1e-6 < cap.power < 0:
        return float(np.sign(length) ** order * np.inf)
    terms = (
        math.comb(order, k) * offset ** (order - k) * length**k * cap.power / (cap.power + k)
        for k in range(order + 1)
    )
    return float(sum(terms))
