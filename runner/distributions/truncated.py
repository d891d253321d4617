"""Distributions that are restricted to a range."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.distributions.atoms import Atoms
from runner.distributions.base import (
    UNKNOWN_MOMENTS,
    Distribution,
)
from runner.distributions.combined import Improper, bounds_text, mix
from runner.distributions.tabulated import Tabulated

# A truncation's tails are differences of the whole's, which can't be trusted below this.
_TRUNCATED_REACH = 1e-100
# Tails that cancel by more nats than this lose three digits, so the density is tabulated instead.
_MAX_CANCELLATION = 7.0
# Below this log mass, a small share of what is kept would underflow.
_MIN_LOG_SHARE = -500.0


def truncate(whole: Distribution, low: float, high: float) -> Distribution:
    """The distribution given that it lies within [low, high]."""
    if isinstance(whole, Improper):
        return Improper(max(low, whole.low), min(high, whole.high), whole.power)
    parts: list[tuple[float, Distribution]] = []
    for weight, part in whole.parts():
        share = float(part.log_between(np.nextafter(low, -np.inf), np.nextafter(high, np.inf)))
        if share == -math.inf:
            continue
        if low <= part.low and part.high <= high:
            parts.append((weight, part))
        elif part.has_atoms:
            values = part.atoms()[0]
            values = values[(values >= low) & (values <= high)]
            if values.size:
                parts.append((weight + share, Atoms(values, part.log_mass(values))))
        else:
            bounds = max(low, part.low), min(high, part.high)
            inner = part.whole if isinstance(part, Truncated) else part
            parts.append((weight + share, Truncated(inner, *bounds)))
    if not parts:
        raise refusal(
            f"{whole.text or 'The distribution'} has no mass between {low:g} and {high:g}.",
            "Move the bounds of `truncate` to where it has some.",
        )
    return mix(parts)


class Truncated(Distribution):
    """The distribution `whole`, given that it lies between two bounds, which are included.

    The bounds and the arguments of `whole` may be arrays. `log_share` is the log of the mass
    that is kept, or NaN where there is none. For constant bounds, call `truncate`.
    """

    def __init__(self, whole: Distribution, low: Numbers, high: Numbers) -> None:
        self.whole = whole
        self.low, self.high = np.maximum(low, whole.low), np.minimum(high, whole.high)
        self.has_atoms, self.has_density = whole.has_atoms, whole.has_density
        self.error, self.reach = whole.error, max(whole.reach, _TRUNCATED_REACH)

    @property
    def text(self) -> str | None:
        if self.shape or self.whole.text is None:
            return None
        return f"truncate({self.whole.text}{bounds_text(self.low, self.high)})"

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.low.shape, self.high.shape, self.whole.shape)

    def indexed(self, pick: Callable[[Numbers], Array]) -> Self:
        whole = self.whole.indexed(pick) if self.whole.shape else self.whole
        return type(self)(whole, pick(self.low), pick(self.high))

    def _log_through(self, low: Numbers, high: Numbers) -> Numbers:
        """Return the log of the whole's mass between two points, with any atoms at them."""
        if self.has_atoms:
            low, high = np.nextafter(low, -np.inf), np.nextafter(high, np.inf)
        return self.whole.log_between(low, high)

    @cached_property
    def log_share(self) -> Numbers:
        """The log of the probability that the whole distribution has within the bounds."""
        share = self._log_through(self.low, self.high)
        return np.where(share > -np.inf, share, np.nan)[()]

    @cached_property
    def _table(self) -> Tabulated:
        low, high = float(self.low), float(self.high)
        return Tabulated.of(self.log_density, low, high, self.whole.landmarks())

    @property
    def _can_tabulate(self) -> bool:
        return not (self.shape or self.has_atoms or np.isnan(self.log_share))

    @cached_property
    def _sliver(self) -> bool:
        """Whether the bounds are so close that the whole's tails at them nearly cancel."""
        if not self._can_tabulate:
            return False
        nearer = min(self.whole.log_tail(self.high, False), self.whole.log_tail(self.low, True))
        return bool(self.log_share < nearer - _MAX_CANCELLATION)

    def restrict(self, x: Numbers, logs: Numbers) -> Numbers:
        """Turn the whole's log densities or log masses at `x` into this distribution's."""
        return np.where((x >= self.low) & (x <= self.high), logs - self.log_share, -np.inf)

    def log_density(self, x: Numbers) -> Numbers:
        return self.restrict(x, self.whole.log_density(x))

    def log_mass(self, x: Numbers) -> Numbers:
        return self.restrict(x, self.whole.log_mass(x))

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        if self._sliver:
            return self._table.log_tail(x, upper)
        if not upper:
            return self._log_through(self.low, np.minimum(x, self.high)) - self.log_share
        above = np.nextafter(x, np.inf) if self.has_atoms else x
        return self._log_through(np.maximum(above, self.low), self.high) - self.log_share

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        if self._sliver or (self._can_tabulate and self.log_share < _MIN_LOG_SHARE):
            return self._table.quantile(q, upper)
        start = self.high if upper else self.low
        if self.has_atoms and not upper:
            start = np.nextafter(start, -np.inf)
        wanted = self.spread(q) * np.exp(self.log_share)
        before = self.whole.tail(start, upper)
        # Count from the whole's nearer tail, which has the digits.
        far, x = np.broadcast_to(before >= 0.5, wanted.shape), np.empty(wanted.shape)
        if not far.all():
            x[~far] = self.whole.select(~far).quantile(np.minimum(before + wanted, 1)[~far], upper)
        if far.any():
            left = np.maximum(self.whole.tail(start, not upper) - wanted, 0)
            x[far] = self.whole.select(far).quantile(left[far], not upper)
        return np.clip(x, self.low, self.high)

    def moments(self) -> tuple[Estimate, Estimate]:
        return self._table.moments() if self._can_tabulate else UNKNOWN_MOMENTS
