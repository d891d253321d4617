"""A posterior of hyperparameters, completed by members that are normal or beta given them.

A member's marginal is its conditional averaged over a rule's nodes. Rules come in levels, and the
level rises until one more changes nothing that matters. That last change is the stated error.
"""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.core.model import Groups
from runner.core.parameter import Parameter
from runner.core.posterior import (
    Conditional,
    Factorised,
    Joint,
    Posterior,
    Summaries,
    WeightedPoints,
)
from runner.core.progress import report_progress
from runner.core.rounding import rounded_up
from runner.distributions import Atoms, Distribution
from runner.distributions.averaged import (
    MarginalWithAtoms,
    NodeMarginal,
    NodeMixture,
    averaged_moments,
)
from runner.distributions.continuous import Normal
from runner.distributions.family import Continuous
from runner.distributions.stacked import DensityBatch
from runner.distributions.stacked_regions import BatchProfile, substantial
from runner.language import Expr, names_in
from runner.posteriors.independent import as_factorised
from runner.posteriors.nodes import Nodes, points_of
from runner.posteriors.parts import from_parts

# Each level has about twice the nodes of the last, and the seventh has thousands.
LEVELS = 7
# Of the mean, the sd and three quantiles, in sds: how little the last level may change them.
_SETTLED = np.array([5e-5, 3e-4, 3e-4, 5e-4, 5e-4])[:, None]
# A summary that the last level still moves by this many sds is refused.
_WORST = 0.02
# The quantiles by which levels are compared when no interval has been asked for.
_CENTRAL = np.array([0.5, 0.025, 0.975])
# These limit the members, and members times nodes, tabulated at once, to bound memory.
_MEMBERS_AT_ONCE = 2_000
_MAX_TERMS = 250_000
# Up to this many groups get draws of their own from a sampled base.
_MAX_DRAWN = 8
# Groups with atoms are summarised one at a time, which is too slow for more.
_MAX_WITH_ATOMS = 100


class MemberTables(NamedTuple):
    """Some members at one level."""

    members: Array
    level: int
    stack: DensityBatch
    # Rows for the mean, the sd and the quantiles; and for the log densities at those.
    numbers: Array
    heights: Array

    @property
    def spread(self) -> Array:
        """The sd, unless a heavy tail has made that larger than the central interval."""
        sd, width = self.numbers[1], self.numbers[4] - self.numbers[3]
        return np.asarray(sd if self.stack.transform.bounded else np.minimum(sd, width))

    def select(self, kept: Array) -> MemberTables:
        columns = self.numbers[:, kept], self.heights[:, kept]
        return MemberTables(self.members[kept], self.level, self.stack.select(kept), *columns)


class Hierarchy(Posterior):
    """Members are numbered: first the groups, then the `extras`, such as a new group."""

    # Whether `from_scores` is quick enough to integrate over three links.
    cheap = False

    def __init__(self, base: Posterior, groups: Groups | None, extras: Sequence[str]) -> None:
        self.base, self.groups = base, groups
        own = [groups.name(index) for index in range(len(groups.labels))] if groups else []
        self.members = {name: index for index, name in enumerate([*own, *extras])}
        # Where members are few, a finer rule than is needed costs next to nothing.
        self._first_level = (len(own) <= 30) + (len(own) <= 300)
        # The posterior that this one is the coarser twin of.
        self.finer: Self | None = None
        self.nodes, self._marginal = cache(self._nodes), cache(self._averaged)
        self.settled = cache(self._settled)

    def with_kin(self, on: Callable[[Posterior], Self]) -> Self:
        """Attach the coarser twin that measures errors. `on` rebuilds this on another base."""
        self._on = on
        if not self.sampled:
            self.coarser = twin = on(self.base.coarser or self.base)
            twin.finer = self
        return self

    @abstractmethod
    def rule(self, level: int) -> Nodes:
        """Return a quadrature rule over continuous hyperparameters, finer at a higher `level`."""

    @abstractmethod
    def conditional(self, values: Values, members: Numbers) -> Continuous:
        """Return the members' distributions given hyperparameters that broadcast with them."""

    @abstractmethod
    def scores(self, names: Sequence[str]) -> list[str]:
        """Independent standard normals that, with the hyperparameters, fix these members."""

    @abstractmethod
    def from_scores(self, values: Values, names: Sequence[str]) -> Values:
        """Return the named members, given the hyperparameters and their `scores`."""

    def pinned(self, values: Values, member: int) -> Array:
        """Tell at which of the hyperparameters' values a member's conditional is discrete."""
        return np.asarray(self.conditional(values, member).mean_and_sd()[1] == 0)

    def pinned_at(self, values: Values, member: int) -> tuple[Numbers, Numbers]:
        """Return a member's possible values and their probabilities, where it is `pinned`."""
        return self.conditional(values, member).mean_and_sd()[0], 1.0

    def moments(self, nodes: Nodes, member: int, mean: float, sd: float) -> tuple[float, float]:
        """Correct a member's mean and sd for the tail that lies beyond the last node."""
        return mean, sd

    @cached_property
    def points(self) -> WeightedPoints | None:
        """The weighted points of the shared parameters, if their posterior has that form."""
        form = self.base.joint(self.base.names)
        return form if isinstance(form, WeightedPoints) else None

    @property
    def sampled(self) -> bool:
        """Whether the hyperparameters are known only from draws."""
        return self.points is not None and self.points.batches is not None

    def _nodes(self, level: int) -> Nodes:
        if self.finer and self.finer.base is self.base:
            return self.finer.nodes(level)
        return points_of(self.points) if self.points else self.rule(level).pruned()

    def _in_base(self, names: Sequence[str]) -> bool:
        return all(name in self.base.names for name in names)

    def distribution(self, tree: Expr) -> Distribution | None:
        return self.base.distribution(tree) if self._in_base(list(names_in(tree))) else None

    def divergence(self, tree: Expr) -> tuple[float, bool]:
        return self.base.divergence(tree) if self._in_base(list(names_in(tree))) else (0.0, False)

    def marginal(self, name: str) -> Distribution | None:
        if self._in_base([name]):
            return self.base.marginal(name)
        return None if self.sampled else self._marginal(self.members[name])

    def joint(self, names: Sequence[str]) -> Joint:
        if self._in_base(names):
            return self.base.joint(names)
        own = [name for name in names if name not in self.base.names]
        form, scores = self.base.joint(self.base.names), self.scores(own)
        if isinstance(form, WeightedPoints) and form.batches is not None:
            values = dict(form.values)
            for score in scores:
                # The method's own draws seed these, so they follow its seed.
                seed = zlib.crc32(np.asarray(values[self.base.names[0]])[:8].tobytes())
                rng = np.random.default_rng([seed, zlib.crc32(score.encode())])
                values[score] = rng.standard_normal(form.batches.size)
            return replace(form, values={**form.values, **self.from_scores(values, own)})
        factorised = as_factorised(form)

        def derive(values: Values) -> Values:
            whole = factorised.complete(values)
            return {**whole, **self.from_scores(whole, own)}

        conditionals = tuple(
            Conditional(score, lambda _: Normal(0, 1), straight=True) for score in scores
        )
        cheap = self.cheap and len(factorised.conditionals) == 1
        return Factorised(
            factorised.conditionals + conditionals, derive, cheap, precision=factorised.precision
        )

    def average(self, members: Array, level: int) -> NodeMixture:
        """Mix the members' conditionals over the nodes at which the first is not `pinned`."""
        nodes = self.nodes(level)
        nodes = nodes.select(~self.pinned(nodes.values, members[0]))
        return NodeMixture(self.conditional(nodes.values, members[:, None]), nodes.weights)

    def _tabled(self, members: Array, level: int, shares: Array) -> MemberTables:
        average = self.average(members, level)
        stack = average.tabulated(max(1e-5 * 0.1**level, 1e-9), 4 + level)
        quantiles, heights = stack.quantiles(shares)
        numbers = np.array([average.mean, average.sd, *quantiles])
        return MemberTables(members, level, stack, numbers, heights)

    def _settle(self, members: Array, shares: Array) -> Iterator[tuple[MemberTables, MemberTables]]:
        """Members at the level that serves them, and at the one below."""
        rough = self._tabled(members, self._first_level, shares)
        for level in range(self._first_level + 1, LEVELS):
            fine = self._tabled(rough.members, level, shares)
            gaps = np.abs(fine.numbers - rough.numbers) / (fine.spread + 1e-300)
            gaps[1] *= fine.spread / (fine.numbers[1] + 1e-300)
            gaps = np.fmax(gaps, np.abs(fine.stack.totals - 1))
            done = (gaps <= _SETTLED).all(axis=0)
            if level == LEVELS - 1 and not (done := (gaps <= _WORST).all(axis=0)).all():
                raise refusal(
                    f"The posterior of `{list(self.members)[fine.members[~done][0]]}` can't be "
                    "computed reliably: its density varies over too many orders of magnitude.",
                    "Give a prior that keeps the spread between groups away from its extremes, or "
                    "leave out `grid`.",
                )
            if done.all():
                yield fine, rough
                return
            if done.any():
                yield fine.select(done), rough.select(done)
            rough = fine.select(~done)

    def _settled(self, member: int) -> MemberTables:
        members = np.array([member])
        if self.finer:
            return self._tabled(members, self.finer.settled(member).level - 1, _CENTRAL)
        return next(self._settle(members, _CENTRAL))[0]

    def error_of(self, table: MemberTables) -> Array:
        """Return the error in probability that comparing two levels would not show."""
        return np.asarray(self.nodes(table.level).error + np.abs(table.stack.totals - 1) + 1e-9)

    @np.errstate(divide="ignore")
    def _averaged(self, member: int) -> Distribution:
        nodes, rest = self.nodes(1), None
        if not self.pinned(nodes.values, member).all():
            table = self.settled(member)
            nodes, error = self.nodes(table.level), float(self.error_of(table)[0])
            mean, sd = self.moments(nodes, member, *table.numbers[:2, 0])
            slack = 3 * error * float(table.spread[0])
            rest = NodeMarginal(table.stack, error, (Estimate(mean, slack), Estimate(sd, slack)))
        pinned = self.pinned(nodes.values, member)
        if rest and not pinned.any():
            return rest
        held = nodes.select(pinned)
        values, shares = self.pinned_at(held.values, member)
        atoms = Atoms(values, np.log(held.weights * shares))
        return (
            MarginalWithAtoms(atoms, rest, float(nodes.weights[~pinned].sum())) if rest else atoms
        )

    def summaries(self, parameter: Parameter, level: float) -> Summaries | None:
        if self.groups is None or not parameter.dims:
            return None
        if self.points and self.sampled:
            count = len(self.groups.labels)
            if count <= _MAX_DRAWN or self.unbounded(np.arange(count)).any():
                return None
            return from_parts(self.points, lambda base: self._on(base).summaries(parameter, level))
        if self.pinned(self.nodes(1).values, 0).any():
            if len(self.groups.labels) <= _MAX_WITH_ATOMS:
                return None
            raise refusal(
                "This prior allows no variation between groups, so each group's posterior has "
                "point masses. Such posteriors are summarised only up to the limit of "
                f"{_MAX_WITH_ATOMS} groups.",
                "Keep the ends of the range out of `grid` and of any `point`, or leave these out.",
            )
        totals = np.column_stack(list(self.groups.totals.values()))
        _, distinct, back = np.unique(totals, axis=0, return_index=True, return_inverse=True)
        shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        columns = np.empty((9, len(totals)))
        regions: dict[int, list[list[float]]] = {}
        step = int(np.clip(_MAX_TERMS // self.nodes(1).weights.size, 1, _MEMBERS_AT_ONCE))
        for start in range(0, distinct.size, step):
            report_progress("Summarising groups", start / distinct.size)
            members = distinct[start : start + step]
            for fine, rough in self._settle(members, shares):
                columns[:, fine.members], pieces = self._columns(fine, rough, level)
                regions |= pieces
        like = distinct[back.ravel()]
        names = ("mean", "sd", "median", "mode", "eti_low", "eti_high", "hdi_low", "hdi_high")
        return Summaries(
            dict(zip((*names, "error"), columns[:, like], strict=True)),
            {
                index: regions[other]
                for index, other in enumerate(like.tolist())
                if other in regions
            },
        )

    @np.errstate(all="ignore")
    def _columns(
        self, fine: MemberTables, rough: MemberTables, level: float
    ) -> tuple[Array, dict[int, list[list[float]]]]:
        count, spread = fine.members.size, fine.spread
        profiles = BatchProfile(fine.stack), BatchProfile(rough.stack)
        mode, other_mode = (profile.modes() for profile in profiles)
        # Two rules that find different peaks have not shown that there is a highest.
        mode[~(np.abs(mode - other_mode) < 0.05 * spread)] = np.nan
        region, other_region = (profile.region(level) for profile in profiles)
        region = substantial(region, level)
        gaps = np.fmax(np.abs(fine.numbers - rough.numbers).max(axis=0), np.abs(mode - other_mode))
        error = np.fmax(gaps, region.distances(other_region, count)) + 1e-7 * spread
        error += self.error_of(fine) * np.exp(-fine.heights).max(axis=0)
        if isinstance(twin := self.coarser, Hierarchy) and twin.base is not self.base:
            nodes = twin.nodes(rough.level)
            family = self.conditional(nodes.values, fine.members[:, None])
            moved = np.array(averaged_moments(family, nodes.weights)) - rough.numbers[:2]
            error += 3 * np.abs(moved).sum(axis=0)
        first, stop = (np.searchsorted(region.owner, np.arange(count) + side) for side in (0, 1))
        pieces = {
            int(fine.members[index]): region.ends[first[index] : stop[index]].tolist()
            for index in np.flatnonzero(stop - first > 1)
        }
        mean, sd, median, low, high = fine.numbers
        for index in np.flatnonzero(self.unbounded(fine.members)):
            nodes, member = self.nodes(fine.level), int(fine.members[index])
            mean[index], sd[index] = self.moments(nodes, member, mean[index], sd[index])
        outer = region.ends[first, 0], region.ends[stop - 1, 1]
        rows = mean, sd, median, mode, low, high, *outer, rounded_up(error)
        return np.array(rows), pieces

    def unbounded(self, members: Array) -> Array:
        """Tell which members have tails so heavy that `moments` must correct them."""
        return np.zeros(members.shape, dtype=bool)
