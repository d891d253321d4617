"""Mixtures of other distributions, and the improper distributions."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Self

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.distributions import regions
from runner.distributions.atoms import Atoms, log_sum
from runner.distributions.base import (
    UNKNOWN_MOMENTS,
    Distribution,
    draw_valid,
    number_text,
    search_quantile,
)


def mix(weighted: Sequence[tuple[float, Distribution]]) -> Distribution:
    """Build a mixture from log weights, which need not sum to 1. A lone component is itself."""
    parts = [(w + inner, part) for w, each in weighted for inner, part in each.parts()]
    parts = [(weight, part) for weight, part in parts if weight > -math.inf]
    if len(parts) == 1:
        return parts[0][1]
    logs = np.array([weight for weight, _ in parts])
    logs = logs - logs.max() - log_sum(logs - logs.max())
    return Mixture(list(zip(logs.tolist(), (part for _, part in parts), strict=True)))


class Mixture(Distribution):
    """A weighted sum of distributions, from pairs of a log weight and a component.

    The weights sum to 1; `mix` sees to that. In a `conditional` mixture, the weights and the
    components depend on other parameters, so they may be arrays, with NaN where they are invalid.
    Only a mixture that is not conditional has a text, a list of atoms and moments.
    """

    def __init__(
        self, parts: Sequence[tuple[Numbers, Distribution]], conditional: bool = False
    ) -> None:
        self.weighted, self.conditional = list(parts), conditional
        self.log_weights = [weight for weight, _ in parts]
        self.components = [part for _, part in parts]
        self.low = reduce(np.minimum, (part.low for part in self.components))
        self.high = reduce(np.maximum, (part.high for part in self.components))
        self.has_atoms = any(part.has_atoms for part in self.components)
        self.has_density = any(part.has_density for part in self.components)
        self.error = sum((math.exp(w) * part.error for w, part in parts if part.error), 0.0)
        self.reach = max(part.reach for part in self.components)
        self._shape = np.broadcast_shapes(*(s for w, p in parts for s in (np.shape(w), p.shape)))

    @property
    def text(self) -> str | None:
        if self.conditional or any(part.text is None for part in self.components):
            return None
        return " + ".join(f"{math.exp(w):.12g} * {part.text}" for w, part in self.weighted)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def indexed(self, pick: Callable[[Numbers], Array]) -> Self:
        parts = [(pick(w), part.indexed(pick) if part.shape else part) for w, part in self.weighted]
        return type(self)(parts, self.conditional)

    def parts(self) -> list[tuple[float, Distribution]]:
        """A conditional mixture of densities alone stays whole, since its quantiles are smooth."""
        return [(0.0, self)] if self.conditional and not self.has_atoms else self.weighted

    def _log_average(self, logs: list[Numbers]) -> Numbers:
        terms = [w + each for w, each in zip(self.log_weights, logs, strict=True)]
        return log_sum(np.broadcast_arrays(*terms) if self.shape else terms, axis=0)

    def log_density(self, x: Numbers) -> Numbers:
        nothing = np.full(np.shape(x), -np.inf)
        return self._log_average(
            [p.log_density(x) if _meets(p, x) else nothing for p in self.components]
        )

    def log_mass(self, x: Numbers) -> Numbers:
        return self._log_average([part.log_mass(x) for part in self.components])

    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        return self._log_average(
            [
                part.log_tail(x, upper)
                if _meets(part, x)
                else np.where(np.less(x, part.low) == upper, 0.0, -np.inf)
                for part in self.components
            ]
        )

    def log_between(self, low: Numbers, high: Numbers) -> Numbers:
        return self._log_average([part.log_between(low, high) for part in self.components])

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return sum(
            np.exp(weight)
            * (part.tail(x, upper) if _meets(part, x) else np.less(x, part.low) == upper)
            for weight, part in self.weighted
        )

    def atoms(self) -> tuple[Array, Array]:
        if self.conditional:
            return super().atoms()
        values = np.unique(np.concatenate([part.atoms()[0] for part in self.components]))
        return values, np.exp(self.log_mass(values))

    def landmarks(self) -> Array:
        ends = np.array([float(end) for part in self.components for end in (part.low, part.high)])
        beside = [np.nextafter(ends, side) for side in (-np.inf, np.inf)]
        x = np.concatenate([*(part.landmarks() for part in self.components), ends, *beside])
        return np.unique(x[(x >= self.low) & (x <= self.high) & (np.abs(x) < 1e300)])

    @np.errstate(divide="ignore")
    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        if self.conditional:
            q = self.spread(q)
            return self.select(np.ones(q.shape, bool))._search(q.ravel(), upper).reshape(q.shape)
        if not self.has_density:
            values, masses = self.atoms()
            return Atoms(values, np.log(masses)).quantile(q, upper)
        return atoms_first(self, self._search, q, upper)

    def _search(self, q: Array, upper: bool) -> Array:
        each = np.array([part.quantile(q, upper) for part in self.components])
        x = search_quantile(self, q, upper, each.min(axis=0), each.max(axis=0))
        # Where the CDF stands level at q, the quantile is the start of that level stretch.
        for end in (part.high for part in self.components if np.isfinite(part.high).all()):
            x = np.where((end < x) & (np.abs(self.tail(end, upper) - q) <= 1e-15 * q), end, x)
        return x

    def hdi(self, level: float) -> regions.Region:
        """Beside atoms, a lone continuous component finds its own region."""
        continuous = [(w, part) for w, part in self.weighted if part.has_density]
        if len(continuous) != 1:
            return super().hdi(level)
        ((weight, part),) = continuous
        return regions.region_of(self, level, lambda _, rest: part.hdi(rest / math.exp(weight)))

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Estimate, Estimate]:
        if self.conditional:
            return UNKNOWN_MOMENTS
        weights = np.maximum(np.exp(self.log_weights), 1e-320)
        (means, mean_errors), (sds, sd_errors) = np.transpose(
            [part.moments() for part in self.components], (1, 2, 0)
        )
        mean, error = float(weights @ means), float(weights @ (mean_errors + sd_errors))
        sd = (
            math.sqrt(weights @ (sds**2 + (means - mean) ** 2))
            if math.isfinite(mean)
            else abs(mean)
        )
        return Estimate(mean, error), Estimate(sd, error)

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        draws, left = np.full(size, np.nan), rng.random(size)
        for weight, part in self.weighted:
            chosen = (left >= 0) & (left < np.exp(weight))
            draws[chosen] = draw_valid(part.select(chosen), rng, int(chosen.sum()))
            left = left - np.exp(weight)
        return draws


def _meets(part: Distribution, x: Numbers) -> bool:
    """A density that jumps has many parts side by side, of which few need be evaluated."""
    return not np.logical_or(np.less(x, part.low), np.greater(x, part.high)).all()


def atoms_first(
    distribution: Distribution, search: Callable[[Array, bool], Array], q: Numbers, upper: bool
) -> Array:
    """Find quantiles: one within an atom's mass is that atom, and `search` finds the others."""
    flat = np.asarray(q, dtype=float).ravel()
    x, within = np.empty(flat.size), np.zeros(flat.size, dtype=bool)
    values, masses = distribution.atoms()
    if values.size:
        sign = -1 if upper else 1
        through, wanted = sign * distribution.tail(values, upper), sign * flat
        at = np.minimum(np.searchsorted(through, wanted - 1e-12 * flat), values.size - 1)
        within = (wanted <= through[at] + 1e-12 * flat) & (wanted > through[at] - masses[at])
        x[:] = values[at]
    if not within.all():
        x[~within] = search(flat[~within], upper)
    return x.reshape(np.shape(q))


class Improper(Distribution):
    """A density proportional to x to a power, with no finite total: `flat`, or a Jeffreys prior."""

    proper = False

    def __init__(self, low: float = -math.inf, high: float = math.inf, power: float = 0.0) -> None:
        self.low, self.high, self.power = low, high, power

    @property
    def text(self) -> str:
        name, least = ("jeffreys", 0) if self.power else ("flat", -math.inf)
        bounds = bounds_text(self.low if self.low > least else -math.inf, self.high)
        return f"truncate({name}{bounds})" if bounds else name

    @np.errstate(all="ignore")
    def log_density(self, x: Numbers) -> Numbers:
        inside = (x >= self.low) & (x <= self.high)
        return np.where(inside, self.power * np.log(x) if self.power else 0.0, -np.inf)

    def landmarks(self) -> Array:
        return np.empty(0)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        raise improper_prior(self.text)

    def moments(self) -> tuple[Estimate, Estimate]:
        raise improper_prior(self.text)


def improper_prior(text: str) -> Exception:
    """Return the refusal to take probabilities or draws from an improper prior."""
    return refusal(
        f"The prior `{text}` is improper, so it has no probabilities or draws of its own.",
        "Give a proper `prior`.",
    )


def bounds_text(low: float, high: float) -> str:
    """Write the finite bounds as the further arguments of `truncate`."""
    bounds = (("low", low), ("high", high))
    return "".join(f", {name}={number_text(end)}" for name, end in bounds if math.isfinite(end))
