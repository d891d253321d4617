"""The families on whole numbers, in Stan's parameterisation."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.distributions.atoms import Atoms
from runner.distributions.base import log_difference_of_tails
from runner.distributions.continuous import Beta
from runner.distributions.family import Constraint, Family, normal_quantile
from runner.distributions.positive import Gamma
from runner.distributions.saddle import log_binomial, log_poisson

# A table of this many values takes 40 MB a column, and about a second to make.
MAX_ATOMS = 5_000_000


class Counting(Family):
    """A family on whole numbers. A subclass writes its formulas for those within its range."""

    low: Numbers = 0.0
    has_atoms, has_density, counting = True, False, True

    @abstractmethod
    def _log_mass(self, k: Numbers) -> Numbers: ...

    def _log_tail(self, k: Numbers, upper: bool) -> Numbers:
        """By summing the masses, where a family has no formula."""
        if not self.shape:
            return self._table.log_tail(k, upper)
        k = self.spread(k)
        logs = np.empty(k.shape)
        for at in np.ndindex(k.shape):
            member = type(self)(*(np.broadcast_to(each, k.shape)[at] for each in self.arguments))
            valid = all(rule.holds for rule in member.rules())
            logs[at] = member._table.log_tail(k[at], upper) if valid else np.nan
        return logs

    def _window(self) -> tuple[float, float]:
        """The range that holds all the mass that a double can tell from none."""
        return float(self.quantile(1e-18)), float(self.quantile(1e-18, upper=True))

    @cached_property
    def _table(self) -> Atoms:
        first, last = self._window()
        if last - first > MAX_ATOMS:
            raise refusal(
                f"This needs each of the {last - first:,.0f} values of {self.text}, past the "
                f"limit of {MAX_ATOMS:,}.",
                "Use a smaller count, or a continuous distribution.",
            )
        values = np.arange(first, last + 1)
        # In pieces, since a log mass makes a score of temporary arrays.
        pieces = np.array_split(values, 1 + (values.size >> 16))
        return Atoms(values, np.concatenate([self.log_mass(each) for each in pieces]))

    def whole(self, *names: str) -> list[Constraint]:
        """Require the named arguments to be counts."""
        return [
            Constraint((n >= 0) & (n == np.floor(n)), f"`{name}` must be a whole number, 0 or more")
            for name, n in zip(names, map(self.argument, names), strict=True)
        ]

    @np.errstate(all="ignore")
    def log_mass(self, x: Numbers) -> Numbers:
        x = np.asarray(x, dtype=float)
        possible = (x >= self.low) & (x <= self.high) & (x == np.floor(x)) & np.isfinite(x)
        return np.where(possible, self._log_mass(x), -np.inf)

    @np.errstate(all="ignore")
    def log_tail(self, x: Numbers, upper: bool) -> Numbers:
        k = np.floor(x)
        inside = (k >= self.low) & (k < self.high)
        outside = np.where((k < self.low) == upper, 0.0, -np.inf)
        return np.where(inside, self._log_tail(np.where(inside, k, self.low), upper), outside)

    def tail(self, x: Numbers, upper: bool) -> Numbers:
        return np.exp(self.log_tail(x, upper))

    @np.errstate(all="ignore")
    def log_between(self, low: Numbers, high: Numbers) -> Numbers:
        return log_difference_of_tails(self, np.floor(low), np.ceil(high) - 1)

    @np.errstate(all="ignore")
    def quantile(self, q: Numbers, upper: bool = False) -> Numbers:
        q = self.spread(q)
        shape, members, q = q.shape, self.select(np.ones(q.shape, dtype=bool)), q.ravel()
        mean, sd = members.mean_and_sd()
        # Cantelli's inequality brackets the quantile.
        lower, higher = (1 - q, q) if upper else (q, 1 - q)
        below = np.fmax(np.floor(mean - sd / np.sqrt(lower)) - 1, members.low - 1)
        above = np.fmin(np.ceil(mean + sd / np.sqrt(higher)), np.minimum(members.high, 2.0**52))
        guess, step = np.round(mean + sd * normal_quantile(q, upper)), 1.0
        # Steps from the normal's quantile double, until they overshoot and the bracket is halved.
        while (open_ := np.flatnonzero(above - below > 1)).size:
            low, high, k = below[open_], above[open_], guess[open_]
            k = np.where((low < k) & (k < high), k, np.floor((low + high + 1) / 2))
            tail, wanted = members.take(open_).tail(k, upper), q[open_]
            enough = tail <= wanted * (1 + 1e-12) if upper else tail >= wanted * (1 - 1e-12)
            above[open_], below[open_] = np.where(enough, k, high), np.where(enough, low, k)
            guess[open_], step = k + np.where(enough, -step, step), 2 * step
        return np.where(higher <= 0, members.high, above).reshape(shape)

    def atoms(self) -> tuple[Array, Array]:
        return self._table.atoms()


class Binomial(Counting):
    """The successes in `n` trials that each succeed with probability `p`."""

    name = "binomial"
    argument_names: ClassVar[tuple[str, ...]] = ("n", "p")

    def __init__(self, *arguments: Numbers) -> None:
        super().__init__(*arguments)
        self.high = self.arguments[0] if len(arguments) == 2 else np.float64(1)
        self.p = self.arguments[-1]

    def rules(self) -> list[Constraint]:
        within = Constraint((self.p >= 0) & (self.p <= 1), "`p` must be between 0 and 1")
        return [*self.whole(*self.argument_names[:-1]), within]

    def _log_mass(self, k: Numbers) -> Numbers:
        return log_binomial(k, self.high - k, self.p)

    def _log_tail(self, k: Numbers, upper: bool) -> Numbers:
        return Beta(k + 1, self.high - k).log_tail(self.p, not upper)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return self.high * self.p, np.sqrt(self.high * self.p * (1 - self.p))

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        return np.asarray(rng.binomial(self.high.astype(np.int64), self.p, size), dtype=float)


class Bernoulli(Binomial):
    """One trial, which gives 1 with probability `p`."""

    name, argument_names = "bernoulli", ("p",)

    def _log_mass(self, k: Numbers) -> Numbers:
        return np.where(k == 1, np.log(self.p), np.log1p(-self.p))


class BetaBinomial(Counting):
    """The successes in `n` trials that share a rate drawn from beta(`a`, `b`)."""

    name, argument_names = "beta_binomial", ("n", "a", "b")

    def __init__(self, *arguments: Numbers) -> None:
        super().__init__(*arguments)
        self.high = self.arguments[0]

    def rules(self) -> list[Constraint]:
        return self.whole("n") + self.positive("a", "b")

    def _log_mass(self, k: Numbers) -> Numbers:
        # Likelihood times prior over posterior, at a point where none of the three is extreme.
        n, a, b = self.arguments
        p = np.clip((a + k) / (a + b + n), 1e-300, np.nextafter(1, 0))
        prior, posterior = Beta(a, b), Beta(a + k, b + (n - k))
        return log_binomial(k, n - k, p) + prior.log_density(p) - posterior.log_density(p)

    def _window(self) -> tuple[float, float]:
        n, a, b = self.arguments
        if n <= 100_000:
            return 0.0, float(n)
        first, last = (
            Binomial(n, Beta(a, b).quantile(1e-30, upper)).quantile(1e-30, upper)
            for upper in (False, True)
        )
        return float(first), float(last)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        n, a, b = self.arguments
        mean, sd = Beta(a, b).mean_and_sd()
        return n * mean, sd * np.sqrt(n * (a + b + n))

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        n, a, b = self.arguments
        return Binomial(n, Beta(a, b).draw(rng, size)).draw(rng, size)


class Poisson(Counting):
    """The Poisson distribution, whose mean is `rate`."""

    name, argument_names = "poisson", ("rate",)

    def rules(self) -> list[Constraint]:
        return [Constraint(self.arguments[0] >= 0, "`rate` must be 0 or more")]

    def _log_mass(self, k: Numbers) -> Numbers:
        return log_poisson(k, self.arguments[0])

    def _log_tail(self, k: Numbers, upper: bool) -> Numbers:
        return Gamma(k + 1, 1).log_tail(self.arguments[0], not upper)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return self.arguments[0], np.sqrt(self.arguments[0])

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        # numpy refuses larger rates, and no count that a spec may hold is near this one.
        return np.asarray(rng.poisson(np.minimum(self.arguments[0], 1e18), size), dtype=float)


class NegativeBinomial(Counting):
    """An overdispersed count, whose variance is mean + mean ** 2 / shape."""

    name, argument_names = "negative_binomial", ("mean", "shape")

    def rules(self) -> list[Constraint]:
        return [
            Constraint(self.arguments[0] >= 0, "`mean` must be 0 or more"),
            *self.positive("shape"),
        ]

    def _log_mass(self, k: Numbers) -> Numbers:
        mean, shape = self.arguments
        # Each form keeps its own probability away from 1, where doubles are sparse.
        logs = np.where(
            mean < shape,
            log_binomial(k, shape, mean / (mean + shape)),
            log_binomial(shape, k, shape / (mean + shape)),
        )
        return logs - np.log1p(k / shape)

    def _log_tail(self, k: Numbers, upper: bool) -> Numbers:
        mean, shape = self.arguments
        return np.where(
            mean < shape,
            Beta(k + 1, shape).log_tail(mean / (mean + shape), not upper),
            Beta(shape, k + 1).log_tail(shape / (mean + shape), upper),
        )

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        mean, shape = self.arguments
        return mean, np.sqrt(mean + mean**2 / shape)

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        mean, shape = self.arguments
        return Poisson(mean * Gamma(shape, shape).draw(rng, size)).draw(rng, size)


class Hypergeometric(Counting):
    """The marked items in a sample that is drawn without replacement."""

    name, argument_names = "hypergeometric", ("population", "marked", "drawn")

    def __init__(self, *arguments: Numbers) -> None:
        super().__init__(*arguments)
        population, marked, drawn = self.arguments
        self.low, self.high = np.maximum(0, drawn + marked - population), np.minimum(marked, drawn)

    def rules(self) -> list[Constraint]:
        population, marked, drawn = self.arguments
        within = np.maximum(marked, drawn) <= population
        return [
            *self.whole(*self.argument_names),
            Constraint(within, "`marked` and `drawn` can't exceed `population`"),
        ]

    def _log_mass(self, k: Numbers) -> Numbers:
        population, marked, drawn = self.arguments
        p = drawn / np.maximum(population, 1)
        return (
            log_binomial(k, marked - k, p)
            + log_binomial(drawn - k, population - marked - (drawn - k), p)
            - log_binomial(drawn, population - drawn, p)
        )

    def _window(self) -> tuple[float, float]:
        mean, sd = self.mean_and_sd()
        margin = 40 * sd + 400
        return max(self.low, math.floor(mean - margin)), min(self.high, math.ceil(mean + margin))

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        population, marked, drawn = self.arguments
        share = marked / np.maximum(population, 1)
        left = (population - drawn) / np.maximum(population - 1, 1)
        return drawn * share, np.sqrt(drawn * share * (1 - share) * left)

    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Array:
        population, marked, drawn = (each.astype(np.int64) for each in self.arguments)
        if np.any(population >= 1e9):
            return super().draw(rng, size)
        return np.asarray(rng.hypergeometric(marked, population - marked, drawn, size), dtype=float)


class Integers(Counting):
    """The uniform distribution on the whole numbers from `low` to `high`, inclusive."""

    name, argument_names = "integers", ("low", "high")

    def __init__(self, *arguments: Numbers) -> None:
        super().__init__(*arguments)
        self.low, self.high = self.arguments

    def rules(self) -> list[Constraint]:
        whole = (self.low == np.floor(self.low)) & (self.high == np.floor(self.high))
        return [
            Constraint(whole, "`low` and `high` must be whole numbers"),
            Constraint(self.low <= self.high, "`low` can't be above `high`"),
        ]

    def _log_mass(self, k: Numbers) -> Numbers:
        return -np.log(self.high - self.low + 1)

    def _log_tail(self, k: Numbers, upper: bool) -> Numbers:
        return np.log(self.high - k if upper else k - self.low + 1) + self._log_mass(k)

    def mean_and_sd(self) -> tuple[Numbers, Numbers]:
        return (self.low + self.high) / 2, np.sqrt(((self.high - self.low + 1) ** 2 - 1) / 12)
