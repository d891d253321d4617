"""An expression under a factorised joint: the variables that it needs, and how to integrate it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array, Values
from runner.core.estimate import Estimate
from runner.core.posterior import Conditional, Factorised, unconditional
from runner.distributions import Atoms, Distribution, mix
from runner.language import Expr, Name, evaluate, names_in
from runner.language.undefined import check_defined, parts_to_check
from runner.numerics.panels import tabulate
from runner.numerics.roots import EPSILON
from runner.questions import waves
from runner.questions.averages import BULK, FAR, Expectation
from runner.questions.budget import spend
from runner.questions.lines import Slices, margins_in, scan_of, turning_points
from runner.questions.probing import MIN_EFFECT, PILOT, PROBES, effects_on, pilot_scores, values_at

# A joint of more variables than this is sampled, whatever the expression depends on.
_MAX_PROBED = 4
# Below the first probability, what lies past `BULK` could reach the ninth digit, so the integral is
# taken again out to `FAR`. Below the second, it is taken in logs.
_RARE, _FAINT = 1e-6, 1e-100
# Corners are sought between every two margins, which with more than these costs more than it saves.
_MAX_MARGINS = 16


class Quantity:
    """An expression in the parameters, prepared for quadrature under a factorised joint.

    Along one variable, the `inner`, a condition's probability comes from its roots and the
    distribution function. That is then integrated over the `outer` variables. A variable that the
    expression does not depend on is held at its median. `effects`, where it is already known, is
    how much each variable matters.
    """

    def __init__(
        self, factorised: Factorised, tree: Expr, effects: dict[str, float] | None = None
    ) -> None:
        self.tree, self.factorised = tree, factorised
        count = len(factorised.conditionals)
        self.effects = effects or dict.fromkeys(
            (conditional.name for conditional in factorised.conditionals), 1.0
        )
        if effects or count > _MAX_PROBED:
            return
        self.scores = pilot_scores(count)
        wide = values_at(factorised, 2 * self.scores[:, ::4])
        check_defined(tree, wide)
        if count > 1:
            self.effects = effects_on(factorised, tree)
            self.factorised = replace(
                factorised, conditionals=tuple(map(self._held_if_idle, factorised.conditionals))
            )

    @classmethod
    def simplest(cls, factorised: Factorised, tree: Expr) -> Quantity:
        """Return the quantity under whichever factorisation needs the fewest dimensions."""
        own = cls(factorised, tree)
        if factorised.alternative and own.dimensions > 2:
            return min(own, cls.simplest(factorised.alternative, tree), key=lambda q: q.dimensions)
        return own

    @cached_property
    def pilot(self) -> Array:
        """The expression at a few hundred typical points, sorted."""
        values = evaluate(self.tree, values_at(self.factorised, self.scores), decimals=True)
        return np.sort(np.broadcast_to(values, PILOT).astype(float))

    @cached_property
    def kinked(self) -> bool:
        """Whether a `min`, a `max` or a comparison may make it constant along one variable."""
        parts = parts_to_check(self.tree) if self.dimensions > 1 else []
        return any(map(margins_in, parts))

    @property
    def dimensions(self) -> int:
        """The number of variables that the expression depends on."""
        return sum(effect > 0 for effect in self.effects.values())

    def _held_if_idle(self, conditional: Conditional) -> Conditional:
        if self.effects[conditional.name] or conditional.parents or self._has_children(conditional):
            self.effects[conditional.name] = self.effects[conditional.name] or MIN_EFFECT
            return conditional
        return unconditional(conditional.name, Atoms(conditional.given({}).quantile(0.5)))

    def _has_children(self, conditional: Conditional) -> bool:
        return any(conditional.name in other.parents for other in self.factorised.conditionals)

    @cached_property
    def _typical(self) -> dict[str, Distribution]:
        """Each variable's distribution, with its parents at their medians."""
        conditionals = self.factorised.conditionals
        dependent = any(conditional.parents for conditional in conditionals)
        medians = values_at(self.factorised, np.zeros((len(conditionals), 1))) if dependent else {}
        return {conditional.name: conditional.given(medians) for conditional in conditionals}

    @cached_property
    def discrete(self) -> dict[str, bool]:
        """Whether each variable, by name, has point masses alone."""
        return {name: not each.has_density for name, each in self._typical.items()}

    @cached_property
    def inner(self) -> Conditional:
        """The variable to solve along. The one that matters most leaves the smoothest integral."""
        leaves = [
            conditional
            for conditional in self.factorised.conditionals
            if not self._has_children(conditional)
        ]
        return max(
            leaves,
            key=lambda conditional: (
                bool(conditional.parents) and self.discrete[conditional.name],
                not self.discrete[conditional.name],
                conditional.straight and self.effects[conditional.name] > 1e-4,
                self.effects[conditional.name],
            ),
        )

    @property
    def outer(self) -> list[Conditional]:
        """The variables to integrate over, parents first."""
        return [
            conditional
            for conditional in self.factorised.conditionals
            if conditional is not self.inner
        ]

    @property
    def integrable(self) -> bool:
        """Whether quadrature is quick enough. If not, the joint is sampled."""
        if len(self.factorised.conditionals) > _MAX_PROBED or self.inner.name.startswith("#"):
            return False
        most = 3 if self.factorised.cheap and len(names_in(self.tree)) <= 2 else 2
        summable = not any(
            conditional.parents and self.discrete[conditional.name] for conditional in self.outer
        )
        return self.dimensions <= most and summable and not self._oscillates

    @property
    def _oscillates(self) -> bool:
        """Whether a sine or a cosine may turn too often for the scan of a slice to follow."""
        if not (phases := waves.phases_in(self.tree)):
            return False
        if self.dimensions < 2:
            return self._scan is None
        values = values_at(self.factorised, self.scores)
        return any(np.std(evaluate(each, values)) > waves.MAX_PHASE_SD for each in phases)

    @cached_property
    def conditional_error(self) -> float:
        """A bound on the error in a probability that the distributions themselves bring."""
        return sum(each.error for each in self._typical.values())

    @cached_property
    def _scan(self) -> Array | None:
        """The scan that all slices share, or None if there can be none."""
        if self.inner.parents:
            return None
        inner, phases = self.inner.given({}), waves.phases_in(self.tree)
        scan = scan_of(inner, fine=self.dimensions <= 1)
        if not (phases and self.dimensions == 1 and inner.has_density):
            return scan
        held = {each.name: each.given({}).quantile(0.5) for each in self.outer}
        values = self.factorised.complete({**held, self.inner.name: scan[:, 0]})
        return waves.followed(scan, [evaluate(each, values) for each in phases], inner)

    @cached_property
    def rounding(self) -> float:
        """The probability between neighbouring doubles, as for a mean of 1e9 known to 0.1."""
        inner = self._typical[self.inner.name]
        low, high = np.ravel(inner.at_score(np.array([[-1.0], [1.0]])))
        smooth = high > low and not inner.has_atoms
        return float(np.spacing(max(abs(low), abs(high))) / (high - low)) if smooth else 0.0

    @cached_property
    def _branches(self) -> list[tuple[float, Quantity]]:
        """The inner variable's atoms and density apart, since together the integrand jumps."""
        inner = self._typical[self.inner.name]
        if not (self.outer and inner.has_atoms and inner.has_density) or self.inner.parents:
            return []
        found = []
        for atoms in (False, True):
            parts = [(weight, part) for weight, part in inner.parts() if part.has_atoms == atoms]
            own = unconditional(self.inner.name, mix(parts))
            conditionals = tuple(
                own if conditional is self.inner else conditional
                for conditional in self.factorised.conditionals
            )
            branch = Quantity(
                replace(self.factorised, conditionals=conditionals), self.tree, self.effects
            )
            found.append((sum(math.exp(weight) for weight, _ in parts), branch))
        return found

    def _slices(self, given: Values, count: int) -> tuple[Slices, Distribution, Array]:
        """Return the slices along the inner variable, its distribution on them, and their scan."""
        distribution = self.inner.given(given)
        scan = scan_of(distribution, fine=False) if self._scan is None else self._scan
        lines = Slices(self.factorised, self.inner.name, given, count)
        return (
            lines.straightened(names_in(self.tree)) if self._linear else lines,
            distribution,
            scan,
        )

    @cached_property
    def _linear(self) -> bool:
        """Whether the inner variable is a normal score in which the parameters are linear."""
        if not (self.inner.straight and self.outer):
            return False
        scores = pilot_scores(len(self.effects))[:, :PROBES]
        base = values_at(self.factorised, scores)
        given = {each.name: base[each.name] for each in self.outer}
        lines, x = Slices(self.factorised, self.inner.name, given, PROBES), base[self.inner.name]
        straight = lines.straightened(names := names_in(self.tree))
        return all(
            np.abs(straight.value(Name(name), x, slice(None)) - base[name]).max()
            <= 1e-13 * np.std(base[name])
            for name in names
        )

    @cached_property
    def _beyond_scan(self) -> Array:
        """The inner variable's lesser tail at each point of the scan."""
        assert self._scan is not None
        inner, x = self.inner.given({}), self._scan[:, 0]
        return np.asarray(np.minimum(inner.cdf(x), inner.sf(x)))

    def log_shares(self, condition: Expr, given: Values, count: int, size: float = 0.0) -> Array:
        """Return a condition's log probability given the outer variables, shaped (count,).

        With one variable, no root is sought in a tail that is lost in the rounding of `size`.
        """
        lines, distribution, scan = self._slices(given, count)
        if (
            size
            and not self.outer
            and (kept := np.flatnonzero(self._beyond_scan > EPSILON * size)).size
        ):
            # The points just outside are kept too, since an atom may lie on the first of them.
            scan = scan[max(kept[0] - 2, 0) : kept[-1] + 3]
        return lines.log_share(condition, distribution, scan)

    def probabilities(
        self,
        condition: Expr,
        given: Values,
        count: int,
        edges: Array = BULK,
        relative: float = 1e-9,
        size: float = 0.0,
    ) -> Array:
        """Return `count` probabilities of a condition and their errors, shaped (2, count).

        The condition may also name the arrays in `given`, such as thresholds, each shaped (count,).
        The tolerance `relative` is a share of each probability, or of `size` if that is larger.
        """
        if self._branches:
            settings = condition, given, count, edges, relative, size
            found = [share * each.probabilities(*settings) for share, each in self._branches]
            return np.asarray(np.sum(found, axis=0))
        turning, nested = turning_points(condition), self.dimensions > 2

        def along(values: Values, count: int) -> tuple[Array, Array]:
            spend(nested * len(turning), count)
            shares = np.exp(self.log_shares(condition, values, count, size))
            return shares, self.rounding * np.minimum(1e3 * shares, 1)

        def corners(values: Values, count: int) -> Array:
            spend(nested * len(turning), count)
            lines, _, scan = self._slices(values, count)
            return lines.corners(turning, scan)

        # Three variables multiply the work, and two digits fewer still leave all that is promised.
        relative = max(relative * (100 if nested else 1), self.factorised.precision)
        absolute = max(1e-14 * (edges is BULK), self.factorised.precision * 1e-4, relative * size)
        margins = corners if 0 < len(turning) <= _MAX_MARGINS else None
        expectation = Expectation(
            along, edges, relative, margins=margins, nested=nested and edges is BULK
        )
        return expectation.over(self.outer, given, count, absolute)

    def log_probability(self) -> Estimate:
        """Return the log probability that the expression holds, with the error of that log."""
        if not self.outer:
            log = float(self.log_shares(self.tree, {}, 1)[0])
            # Atoms that were listed know nothing of what is rarer than their error.
            unseen = (
                self.factorised.precision * 1e-4
                + self.conditional_error * self.discrete[self.inner.name]
            )
            if log == -np.inf:
                return Estimate(log, unseen)
            return Estimate(
                min(log, 0.0), 100 * self.conditional_error + unseen * np.exp(min(-log, 700))
            )
        size = float(self.pilot.mean()) / 2
        for edges in (BULK, FAR):
            (value,), (error,) = self.probabilities(
                self.tree, {}, 1, self._with_cuts(edges), size=size
            )
            if value > _RARE:
                break
        if value < _FAINT and (faint := self._faint_log_probability()):
            return faint
        outermost = [
            conditional.given({}).reach for conditional in self.outer if not conditional.parents
        ]
        unseen = 2 * max(float(special.ndtr(edges[0])), *outermost, 0.0) + self.conditional_error
        unseen += self.factorised.precision * 1e-4
        if not value:
            return Estimate(-np.inf, self.factorised.precision * 1e-4)
        return Estimate(min(float(np.log(value)), 0.0), float((error + unseen) / value))

    def _faint_log_probability(self) -> Estimate | None:
        """Integrate the outer density in logs, for an event too rare for normal scores to reach."""
        conditional, *others = self.outer
        outer = conditional.given({})
        if (
            others
            or self._scan is None
            or outer.has_atoms
            or self.conditional_error + self.factorised.precision
        ):
            return None
        inner = self.inner.given({})
        ends = np.clip([[inner.low], [inner.high]], -1e300, 1e300)
        scan = np.sort(np.concatenate([self._scan, ends]), axis=0)

        def log_joint(x: Array) -> Array:
            lines = Slices(self.factorised, self.inner.name, {conditional.name: x}, x.size)
            return np.asarray(outer.log_density(x) + lines.log_share(self.tree, inner, scan))

        low, high = float(outer.low), float(outer.high)
        panels = tabulate(log_joint, low, high, outer.landmarks()[::6], tolerance=1e-9)
        return Estimate(panels.log_total, panels.relative_error) if panels else None

    def _with_cuts(self, edges: Array) -> Array:
        """Add panel edges where the condition turns along the outer variable, for a thin band."""
        conditional = self.outer[0]
        distribution = conditional.given({})
        if len(self.outer) > 1 or distribution.has_atoms or self.inner.parents:
            return edges
        held = self.inner.given({}).at_score(np.array([-7.0, 0, 7] if self.kinked else [0.0]))
        lines = Slices(self.factorised, conditional.name, {self.inner.name: held}, held.size)
        scan = scan_of(distribution, fine=False)
        cuts = lines.cuts(turning_points(self.tree), scan, zooms=4).ravel()
        below, above = distribution.cdf(cuts), distribution.sf(cuts)
        scores = np.where(below < above, special.ndtri(below), -special.ndtri(above))
        return np.union1d(edges, scores[np.abs(scores) < edges[-1]])
