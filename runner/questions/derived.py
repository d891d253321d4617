"""The distribution of an expression in a few parameters, computed by quadrature."""

import math
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import clip, refusal
from runner.core.estimate import Estimate
from runner.distributions import Distribution, regions
from runner.distributions.cell_regions import region_from_cdf
from runner.distributions.combined import atoms_first
from runner.language import Binary, Compare, Expr, Name, evaluate, is_condition
from runner.numerics.roots import solve
from runner.questions.averages import BULK, FAR, Expectation
from runner.questions.budget import spend
from runner.questions.existence import divergence
from runner.questions.lines import turning_points
from runner.questions.probing import values_at
from runner.questions.quantity import Quantity

# No spec can write these names.
_LOW, _HIGH = Name("#low"), Name("#high")
# The relative error that is enough for a figure, or to tell a density's shape.
_SKETCH = 1e-4
# Each count's probability is an integral of its own, so more would take too long.
_MAX_COUNTS = 20_000
# The work of evaluating an expression at a point, as a share of that of finding a root.
_POINT_WORK = 0.15
# A region is sought this far outside the pilot, in multiples of its range.
_OUTSIDE = 4.0 ** np.array([-2, -1, 0, 2, 6, 12, 20])


class Derived(Distribution):
    """The distribution of an expression, each of whose probabilities is an integral.

    A sorted pilot sample tells its range and its atoms, and brackets each search.
    """

    reach = 1e-12

    def __init__(self, quantity: Quantity) -> None:
        self.quantity, self.tree = quantity, quantity.tree
        pilot = quantity.pilot
        self.pilot = pilot[np.isfinite(pilot)]
        if not self.pilot.size:
            raise refusal(
                f"`{clip(self.tree.source)}` is infinite, or too large for a floating-point "
                "number, wherever the posterior has its mass.",
                "Keep it from dividing by zero or overflowing: ask about its `log`, for example.",
            )
        self.error = quantity.conditional_error
        repeated, counts = np.unique(pilot, return_counts=True)
        self.repeated = repeated[counts > 1]
        self.counting = bool((pilot == np.round(pilot)).all()) and (
            any(quantity.discrete.values()) or is_condition(self.tree)
        )
        self.has_density = not self.counting and bool((counts == 1).sum() > 8)
        self.has_atoms = bool(self.atoms()[0].size) if self.has_density else True

    def _chance(
        self, condition: Expr, relative: float = 1e-9, size: float = 0.0, **limits: Numbers
    ) -> Array:
        arrays = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in limits.values()))
        given = {f"#{name}": each.ravel() for name, each in zip(limits, arrays, strict=True)}
        values, errors = self.quantity.probabilities(
            condition, given, arrays[0].size, BULK, relative, size
        )
        if relative < _SKETCH:
            self.error = max(self.error, self.quantity.conditional_error + errors.max(initial=0))
        return np.reshape(values, arrays[0].shape)

    def tail(self, x: Numbers, upper: bool, size: float = 0.0) -> Numbers:
        """A tail that is far below `size` is computed only to the accuracy of one of that size."""
        return self._chance(Compare(">" if upper else "<=", self.tree, _HIGH), size=size, high=x)

    def _within(self, low: Numbers, high: Numbers, relative: float = 1e-9) -> Array:
        if self.quantity.kinked:
            # A thin band may then lie across the outer variable, where panels would step over it.
            below = self._chance(Compare("<", self.tree, _HIGH), relative / 1e4, high=high)
            before = self._chance(Compare("<=", self.tree, _HIGH), relative / 1e4, high=low)
            return np.asarray(np.maximum(below - before, 0))
        both = Binary("and", Compare(">", self.tree, _LOW), Compare("<", self.tree, _HIGH))
        return self._chance(both, relative, low=low, high=high)

    def sketch(self, edges: Array) -> Array:
        """The CDF to the few digits that a figure needs."""
        return self._chance(Compare("<=", self.tree, _HIGH), _SKETCH, _SKETCH, high=edges)

    @np.errstate(all="ignore")
    def log_between(self, low: Numbers, high: Numbers) -> Numbers:
        return np.log(self._within(low, high))

    @np.errstate(all="ignore")
    def log_density(self, x: Numbers, relative: float = 1e-7) -> Numbers:
        """From the mass of a sliver around x, narrow against the distribution's local scale."""
        x = np.asarray(x, dtype=float)
        marks = np.unique(self.pilot[::12])
        scale = np.interp(x, (marks[1:] + marks[:-1]) / 2, np.diff(marks))
        scale = np.maximum(scale, np.maximum(marks[0] - x, x - marks[-1]) / 30)
        room = np.minimum(x - self.low, self.high - x) / 10
        half = np.asarray(1e-3 * np.where(room > 0, np.minimum(scale, room), 1e-4 * scale))
        half = np.maximum(half, 64 * np.spacing(np.abs(x)))
        low, high = np.maximum(x - half, self.low), np.minimum(x + half, self.high)
        atoms, masses = self.atoms()
        covered = ((low[..., None] < atoms) & (atoms < high[..., None])) @ masses
        within = self._within(low, high, relative) - covered
        return np.log(np.maximum(within, 0) / (high - low))

    @np.errstate(all="ignore")
    def log_mass(self, x: Numbers) -> Numbers:
        return np.log(self._chance(Compare("==", self.tree, _HIGH), high=x))

    @cached_property
    def _atoms(self) -> tuple[Array, Array]:
        if self.counting:
            first, last = self.quantile(1e-12), self.quantile(1e-12, upper=True)
            if last - first > _MAX_COUNTS:
                raise refusal(
                    f"This needs the probability of each of {last - first:,.0f} counts, past the "
                    f"limit of {_MAX_COUNTS:,}.",
                    "Ask for `eti` in place of `hdi`.",
                )
            values = np.arange(first, last + 1)
            return values, np.maximum(np.diff(self.cdf(np.append(first - 1, values))), 0)
        masses = np.exp(self.log_mass(self.repeated)) if self.repeated.size else np.empty(0)
        return self.repeated[masses > 1e-9], masses[masses > 1e-9]

    def atoms(self) -> tuple[Array, Array]:
        return self._atoms

    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        if self.counting:
            return np.round(self._search(np.ravel(q), upper)).reshape(np.shape(q))
        return atoms_first(self, self._search, q, upper)

    @np.errstate(all="ignore")
    def _search(self, flat: Array, upper: bool) -> Array:
        # On the normal-score scale a CDF is nearly straight, so few steps are needed.
        target, sign = special.ndtri(np.clip(flat, 1e-14, 1 - 1e-14)), -1 if upper else 1

        size = float(np.minimum(flat, 1 - flat).min()) / 2

        def excess(x: Array, which: Array) -> Array:
            tail = self.tail(np.floor(x) if self.counting else x, upper, size)
            score = special.ndtri(np.clip(tail, 1e-300, 1 - 1e-16))
            return np.asarray(sign * (score - target[which]) + 1e-12 * self.counting)

        below = 1 - flat if upper else flat
        slack = 1.5 * np.sqrt(below * (1 - below) / self.pilot.size)
        ends = np.quantile(self.pilot, np.clip([below - slack, below + slack], 0, 1))
        every = np.tile(np.arange(flat.size), 2).reshape(2, -1)
        step = np.maximum(ends[1] - ends[0], self.counting + 1e-9 * np.ptp(self.pilot) + 1e-300)
        values = excess(ends, every)
        for attempt in range(60):
            short = np.array([values[0] >= 0, values[1] < 0])
            if not short.any():
                break
            ends = np.clip(ends + short * step * [[-1], [1]], -1e300, 1e300)
            values[short] = excess(ends[short], every[short])
            step = step * 2 ** (1 + attempt // 2)
        width = 0.25 if self.counting else 0.0
        residual = 0.0 if self.counting else 1e-13 if self.quantity.dimensions < 2 else 2e-10
        residual = residual and max(
            residual, self.quantity.factorised.precision / 5, self.quantity.rounding
        )
        x = solve(excess, ends[0], ends[1], (values[0], values[1]), width=width, residual=residual)
        self.error = max(self.error, residual / 2)
        return x

    def quantile_error(self, q: float, x: float) -> float:
        if self.counting and self.error * np.ptp(self.pilot) < 1e-3:
            return 0.0
        if not self.counting and (not self.has_density or x in self.atoms()[0]):
            return 0.0
        slack = 0.5 * min(q, 1 - q, 0.1)
        spread = float(np.ptp(np.quantile(self.pilot, [q - slack, q + slack]))) / (2 * slack)
        if min(q, 1 - q) < 0.01 and not self.counting:
            spread = max(spread, min(float(np.exp(-self.log_density(x, _SKETCH))), 1e300))
        return float(3 * self.error * spread + 4 * math.ulp(x) + self.counting)

    @cached_property
    def _limits(self) -> tuple[float, float]:
        """Bounds on the range, where zero or a corner of the parameters' ranges is one."""
        factorised = self.quantity.factorised
        count = len(factorised.conditionals)
        corners = np.array(np.meshgrid(*[[-33.0, 0, 33.0]] * count)).reshape(count, -1)
        found = np.append(evaluate(self.tree, values_at(factorised, corners)), 0.0)
        # A bound that is far away is of no use, and would cost digits.
        found = np.round(
            found[np.abs(found - np.median(self.pilot)) < 100 * np.ptp(self.pilot)], 30
        )
        limits = []
        for sign, edge in ((-1, self.pilot[0]), (1, self.pilot[-1])):
            beyond = np.unique(found[sign * found >= sign * edge])
            outside = Compare("<" if sign < 0 else ">", self.tree, _HIGH)
            if beyond.size:
                beyond = beyond[self._chance(outside, _SKETCH, high=beyond) < 1e-20]
            limits.append(float(beyond[-(sign < 0)]) if beyond.size else sign * math.inf)
        return limits[0], limits[1]

    def _spaced(self, step: int) -> Array:
        """Pilot points, closer at the outside, where a small second peak may lie."""
        pilot = self.pilot
        x = np.unique(np.concatenate([pilot[:12:2], pilot[12::step], pilot[:-12:-2]]))
        # A gap that is wide beside a neighbour may be a valley.
        gaps = np.diff(x)
        valleys = 1 + np.flatnonzero(gaps[1:-1] > 4 * np.minimum(gaps[:-2], gaps[2:]))
        return np.union1d(x, x[valleys] + gaps[valleys] / 2)

    def landmarks(self) -> Array:
        far = [self.quantile(np.array([1e-9, 1e-5]), upper) for upper in (False, True)]
        x = np.union1d(self._spaced(8), np.concatenate(far))
        # Right beside a limit, the parameters' own rounding swamps a sliver.
        room = np.minimum(x - self.low, self.high - x)
        return np.asarray(x[room > 1e-7 * np.ptp(self.pilot[20:-20])])

    def hdi(self, level: float) -> regions.Region:
        self.low, self.high = self._limits
        return regions.region_of(self, level, lambda _, rest: self._continuous_region(rest))

    def _continuous_region(self, level: float) -> regions.Region:
        """Return the densest region that holds `level`, leaving the atoms' mass aside."""
        atoms, masses = self.atoms()
        covered = np.append(0, np.cumsum(masses))

        def below(x: Array) -> tuple[Array, float]:
            whole = self.tail(x, False, (1 - covered[-1] - level) / 2)
            return whole - covered[np.searchsorted(atoms, x, side="right")], self.error

        x = np.union1d(self._spaced(12), atoms)
        outside = np.ptp(x) * _OUTSIDE
        x = np.concatenate([x[0] - outside, x, x[-1] + outside])
        return region_from_cdf(below, np.unique(np.clip(x, self.low, self.high)), level)

    @cached_property
    def _divergence(self) -> tuple[float, bool]:
        return divergence(self.quantity.factorised, self.tree)

    @cached_property
    def _mean(self) -> Estimate:
        if diverges_to := self._divergence[0]:
            return Estimate(diverges_to)
        centre = float(np.median(self.pilot))
        shift = self._moment(centre, 1)
        return Estimate(centre + shift.value, shift.error if math.isfinite(shift.value) else 0.0)

    @cached_property
    def _sd(self) -> Estimate:
        if not math.isfinite(self._mean.value):
            return Estimate(abs(self._mean.value))
        if self._divergence[1]:
            return Estimate(math.inf)
        variance = self._moment(self._mean.value, 2)
        sd = math.sqrt(variance.value)
        return Estimate(sd, variance.error / sd if sd else math.sqrt(variance.error))

    def moment(self, order: int) -> Estimate:
        return self._mean if order == 1 else self._sd

    def moments(self) -> tuple[Estimate, Estimate]:
        return self._mean, self._sd

    @np.errstate(all="ignore")
    def _moment(self, centre: float, order: int) -> Estimate:
        factorised = self.quantity.factorised
        grain = (
            self.quantity.rounding * float(np.ptp(self.pilot[60:-60]))
            if self.pilot.size > 120
            else 0.0
        )

        turning, nested = turning_points(self.tree), self.quantity.dimensions > 2

        def margins(values: Values, count: int) -> Array:
            whole = factorised.complete(values)
            return np.array([np.broadcast_to(evaluate(each, whole), count) for each in turning])

        def power(values: Values, count: int) -> tuple[Array, Array]:
            spend(nested * _POINT_WORK, count)
            x = np.broadcast_to(
                evaluate(self.tree, factorised.complete(values), decimals=True), count
            )
            powers = (x - centre) ** order
            # The rounding of x and of the parameters is noise that no refinement removes.
            return powers, (np.abs(x) * 2e-16 + grain) * order * np.abs(x - centre) ** (order - 1)

        relative = (1e-11, 1e-11, 1e-9, 1e-7)[self.quantity.dimensions]
        relative = max(relative, factorised.precision)
        edges = FAR if self.quantity.dimensions < 2 else FAR[2:-2]
        size = float(np.mean(np.abs(self.pilot - centre) ** order))
        typical = float(np.median(np.abs(self.pilot - centre) ** order))
        expectation = Expectation(
            power, edges, relative, True, margins if turning else None, nested
        )
        (value,), (error,) = expectation.over(factorised.conditionals, {}, 1, relative * typical)
        error += 10 * self.quantity.conditional_error * size
        return Estimate(
            float(value),
            float(error)
            if error < 1e-3 * (size + abs(value)) + (1e-14 * abs(centre)) ** order + 1e-300
            else math.inf,
        )
