"""Expectations under a factorised joint, by nested adaptive quadrature over normal scores.

The normal score of a value x is z such that Phi(z) = F(x). On that scale every continuous variable
is standard normal, so one set of panels suits them all.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.posterior import Conditional
from runner.distributions import Distribution
from runner.distributions.family import Family
from runner.numerics.integrals import BatchMargins, integrate, trapezoid

# The edges of the first panels, in normal scores. They leave out a probability of about 1e-15.
BULK = np.array([-8, -5.5, -3.4, -1.6, 0, 1.6, 3.4, 5.5, 8])
# For rare events, these reach a tail probability of about 1e-239.
FAR = np.concatenate([[-33, -27, -21, -16, -11.5], BULK, [11.5, 16, 21, 27, 33]])
# The nodes of the trapezoid rule, which give about eight digits of a smooth integrand.
_EVEN_SCORES = np.linspace(-22 / 3, 22 / 3, 45)
# One call takes at most so many points, or so many integrals, which bounds the memory.
_MAX_AT_ONCE, _MAX_INTEGRALS = 1 << 14, 1 << 11
# The quantiles at the latest sets of scores are kept, if there are no more than a first pass has.
_KEPT_SETS, _MAX_KEPT_SCORES = 64, 400
# Nested integrals need quantiles by the million, which they take from a table at these scores.
_KNOTS_PER_SD = 256
_KNOTS = np.arange(-12 * _KNOTS_PER_SD, 12 * _KNOTS_PER_SD + 1) / _KNOTS_PER_SD
# A sum over more counts than this takes them at even steps, since its terms are then smooth.
_MAX_COUNTS = 1024

# Takes arrays of `count` values for the variables, and gives arrays of values and of errors.
Integrand = Callable[[Values, int], tuple[Array, Array]]


@dataclass(frozen=True)
class Expectation:
    """The expectation of an integrand, with the settings of its quadrature."""

    integrand: Integrand
    edges: Array = field(default_factory=lambda: BULK)
    # The tolerance, as a share of the result.
    relative: float = 1e-9
    # Whether to add what lies beyond `edges`, as an unbounded integrand needs.
    extrapolate: bool = False
    # Takes what the integrand does, and gives rows that change sign where it jumps or kinks.
    margins: Callable[[Values, int], Array] | None = None
    # Whether to try the trapezoid rule first. Its fewer nodes matter where integrals are nested.
    nested: bool = False

    def over(
        self, conditionals: Sequence[Conditional], given: Values, count: int, absolute: Numbers = 0
    ) -> Array:
        """Return `count` expectations over `conditionals` and their errors, shaped (2, count).

        Each array in `given` is shaped (count,), as the tolerance `absolute` may be.
        """
        absolute, total = np.broadcast_to(absolute, count), np.zeros((2, count))
        if count > (most := _MAX_INTEGRALS if conditionals else _MAX_AT_ONCE):
            for part in (slice(start, start + most) for start in range(0, count, most)):
                piece = {name: each[part] for name, each in given.items()}
                total[:, part] = self.over(conditionals, piece, absolute[part].size, absolute[part])
            return total
        if not conditionals:
            total[0], total[1] = self.integrand(given, count)
            return total
        conditional, rest = conditionals[0], conditionals[1:]

        def values_at(x: Array, owner: Array) -> dict[str, Numbers]:
            return {**{name: each[owner] for name, each in given.items()}, conditional.name: x}

        def inner(x: Array, owner: Array, weight: Numbers = 1.0) -> Array:
            return self.over(rest, values_at(x, owner), x.size, absolute[owner] / weight)

        def margins(x: Array, owner: Array) -> Array:
            assert self.margins is not None
            values = values_at(x, owner)
            for later in rest:
                values[later.name] = later.given(values).at_score(np.zeros(1)) + np.zeros(x.size)
            return self.margins(values, x.size)

        for log_weight, component in conditional.given(given).parts():
            if component.counting and component.shape:
                result = _over_counts(component, inner, count)
            elif component.has_atoms:
                x, masses = component.atoms()
                x, masses = x[masses > 1e-300], masses[masses > 1e-300]
                found = inner(np.tile(x, count), np.repeat(np.arange(count), x.size))
                result = found.reshape(2, count, x.size) @ masses
            else:
                result = self._over_scores(component, inner, margins, absolute)
            total += math.exp(log_weight) * result
        return total

    @np.errstate(all="ignore")
    def _over_scores(
        self,
        distribution: Distribution,
        inner: Callable[..., Array],
        margins: BatchMargins,
        absolute: Array,
    ) -> Array:
        def weighted(z: Array, owner: Array) -> tuple[Array, Array]:
            weight = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
            # An inner integral needs less accuracy the less it weighs in this one.
            x = self._at_scores(distribution, z, owner)
            values, errors = inner(x, owner, weight * np.ptp(self.edges)) * weight
            return values, errors

        first, last = (_resolved(distribution, x, self.extrapolate) for x in self.edges[[0, -1]])
        result, left = np.zeros((2, absolute.size)), np.arange(absolute.size)
        if self.nested:
            scores = _EVEN_SCORES[(first <= _EVEN_SCORES) & (last >= _EVEN_SCORES)]
            result[0], error, noise = trapezoid(weighted, scores, left.size)
            result[1] = error + noise
            left = left[~(error <= self.relative * np.abs(result[0]) + absolute + noise)]
            if not left.size:
                return result

        def turning(z: Array, owner: Array) -> Array:
            return margins(self._at_scores(distribution, z, left[owner]), left[owner])

        result[:, left] = integrate(
            lambda z, owner: weighted(z, left[owner]),
            np.unique(np.clip(self.edges, first, last)),
            left.size,
            self.relative,
            absolute[left],
            turning if self.margins else None,
        )
        for end in (first, last) if self.extrapolate else ():
            z = end * np.array([1, 0.98, 0.96])
            scores, owner = np.repeat(z, left.size), np.tile(left, 3)
            values = inner(self._at_scores(distribution, scores, owner), owner)[0]
            result[:, left] += _beyond(values.reshape(3, -1), special.ndtr(-np.abs(z)))
        return result

    def _at_scores(self, distribution: Distribution, z: Array, owner: Array) -> Array:
        """Return the quantiles at normal scores, of the members `owner` if it is a batch."""
        if distribution.shape:
            return np.asarray(distribution.take(owner).at_score(z))
        # Integrals side by side, and one after another, mostly ask for the same costly quantiles.
        distinct, back = np.unique(z, return_inverse=True)
        if distinct.size <= _MAX_KEPT_SCORES:
            return np.asarray(_remembered(distribution, distinct.tobytes())[back])
        tabled = self.nested and isinstance(distribution, Family)
        x = _from_table(distribution, distinct) if tabled else distribution.at_score(distinct)
        return np.asarray(x[back])


def _from_table(distribution: Distribution, z: Array) -> Array:
    """Interpolate a family's quantiles at normal scores by cubics, to about eleven digits."""
    table, place = _remembered(distribution, _KNOTS.tobytes()), (z - _KNOTS[0]) * _KNOTS_PER_SD
    at = place.astype(int).clip(1, _KNOTS.size - 3)
    t, (a, b, c, d) = place - at, (table[at + shift] for shift in (-1, 0, 1, 2))
    bend = (a - 2 * b + c) * (2 - t) + (b - 2 * c + d) * (1 + t)
    x = np.clip(b + t * (c - b) - t * (1 - t) * bend / 6, b, c)
    if (beyond := (t < 0) | (t > 1)).any():
        x[beyond] = distribution.at_score(z[beyond])
    return np.asarray(x)


@lru_cache(_KEPT_SETS)
def _remembered(distribution: Distribution, scores: bytes) -> Numbers:
    return distribution.at_score(np.frombuffer(scores))


def _over_counts(
    distribution: Distribution, inner: Callable[[Array, Array], Array], count: int
) -> Array:
    """Sum over the range of each discrete distribution in a batch.

    A wide range is taken at even steps. The gap between its odd and even terms gives the error.
    """
    first, last = (distribution.quantile(np.full(count, 1e-17), upper) for upper in (False, True))
    stride = np.ceil((last - first + 1) / _MAX_COUNTS)
    steps = np.arange(int(((last - first) / stride).max()) + 1)[:, None]
    x = np.minimum(first + stride * steps, last)
    masses = np.exp(distribution.log_mass(x)) * (first + stride * steps <= last)
    masses /= masses.sum(axis=0)
    values, errors = np.reshape(
        inner(x.ravel(), np.tile(np.arange(count), steps.size)), (2, *x.shape)
    )
    gap = np.abs(((-1) ** steps * masses * values).sum(axis=0)) * (stride > 1)
    return np.array([(masses * values).sum(axis=0), (masses * errors).sum(axis=0) + gap])


def _resolved(distribution: Distribution, score: float, strict: bool) -> float:
    """Return the furthest score, up to this one, whose quantile differs from the range's end."""
    score = float(score)
    limit = min(abs(score), -float(special.ndtri(distribution.reach)))
    if strict and not distribution.shape:
        end = float(distribution.high if score > 0 else distribution.low)
        if math.isinf(end):
            last = math.copysign(1e100, score)
        else:
            last = end - math.copysign(max(1e4 * math.ulp(end), 1e-100), score)
        limit = min(limit, max(0.5, -float(special.ndtri(distribution.tail(last, score > 0)))))
    return math.copysign(limit, score)


def _beyond(values: Array, tails: Array) -> Array:
    """Estimate the integral past the last score, if the integrand is a power of the tail mass."""
    powers = 1 + np.diff(np.log(np.abs(values)), axis=0) / np.diff(np.log(tails))[:, None]
    powers = np.where(np.isfinite(powers), powers, 1)
    plain = values[0] * tails[0]
    rest = plain / np.maximum(powers[0], 1e-3)
    drift = np.where(powers[0] > 1e-3, np.abs(powers[1] / powers[0] - 1), np.inf)
    # Next to nothing is left out where a sign change fakes a slow decay.
    error = np.where(
        np.isfinite(drift), np.abs(rest) * np.minimum(1, 20 * drift), 1e3 * np.abs(rest)
    )
    return np.array([rest, error])
