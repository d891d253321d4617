"""Each group's posterior under partial pooling, from that of mu and rho."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import refusal
from runner.core.model import Groups
from runner.core.posterior import (
    Conditional,
    Factorised,
    Joint,
    Posterior,
    WeightedPoints,
    unconditional,
)
from runner.distributions import Distribution, log_sum
from runner.distributions.averaged import BatchDistribution, ReweightedMixture
from runner.distributions.continuous import Beta
from runner.distributions.logits import draw_logits, logit_at_score
from runner.distributions.stacked import DensityBatch
from runner.kinds.pooled_counts import MIN_TOTAL, Counts, shapes
from runner.language import Compare, Expr, Name, compared_names, rewrite
from runner.numerics.condensed import gauss_blocks
from runner.posteriors import draw_conditionals
from runner.posteriors.hierarchy import LEVELS, Hierarchy
from runner.posteriors.independent import as_factorised
from runner.posteriors.nodes import Nodes, at_scores, conditionals, fine_points

# By level: the nodes of a Gauss rule; and for an even rule in normal scores, the least step and
# the step as a share of the population's width.
_SIZES = (3, 5, 8, 12, 17, 24, 34)
_MIN_STEPS = (0.7, 0.45, 0.3, 0.2, 0.14, 0.1, 0.07)
_STEP_SHARES = (1.05, 1.0, 0.9, 0.8, 0.7, 0.6, 0.5)
# A population this many sds of mu wide is smooth in mu, so a Gauss-Hermite rule serves.
_WIDE = 1.2
# Nodes for mu beyond this normal score would hold less than 1e-9 of the mass.
_FURTHEST_SCORE = 6.3
# No more conditional densities than this are tabulated at once, to bound memory.
_MAX_CONDITIONALS = 1024
# No spec can write a name that starts so.
_LOGIT = "logit of "

# Rows of rho, mu, blur and the weight.
_Columns = Array


class PooledPosterior(Hierarchy):
    """The beta-binomial posterior: given mu and rho, each group's rate is a beta."""

    def __init__(
        self, base: Posterior, groups: Groups | None, counts: Counts, mu_prior: Distribution
    ) -> None:
        super().__init__(base, groups, ("p_new",))
        self.counts, self.mu_prior = counts, mu_prior
        self._pair = cache(self._factorised_pair)

    def _of_base(self, name: str) -> Distribution:
        if (marginal := self.base.marginal(name)) is None:
            raise refusal(
                f"The posterior of `{name}` is too irregular to integrate over, as happens when "
                "much of its mass is within rounding error of 1.",
                f"Give `{name}` a prior with less weight at the ends, such as a beta with both "
                "shapes 0.5 or more.",
            )
        return marginal

    @cached_property
    def _fine(self) -> tuple[Array, Array]:
        return fine_points(self._of_base("rho"))

    @np.errstate(all="ignore")
    def rule(self, level: int) -> Nodes:
        """A Gauss rule in the log odds of rho, and at each of its nodes a rule for mu."""
        rho, masses = self._fine
        # Nothing changes while the population is far narrower than mu's own uncertainty.
        mean, sd = (each.value for each in self.mu_prior.moments())
        trials = self.counts.successes.sum() + self.counts.failures.sum()
        unit = 1 / (trials + 1 + min(mean * (1 - mean) / (sd * sd + 1e-300), 1e8 * (trials + 1)))
        odds = np.minimum(rho / (1 - rho), 1 / MIN_TOTAL)
        logs, weights = gauss_blocks(np.log1p(odds / unit), masses, _SIZES[level])
        odds = unit * np.expm1(logs[weights > 1e-11])
        rho = np.where(odds < 0.9 / MIN_TOTAL, odds / (1 + odds), 1)
        rho, mu, blur, weights = self._across(rho, weights[weights > 1e-11], level)
        # The method's own mean of mu checks all of this.
        centre, spread = (each.value for each in self._of_base("mu").moments())
        astray = max(abs(weights @ mu / weights.sum() - centre) / (spread or math.inf) - 1e-4, 0)
        error = astray + self._of_base("rho").error / 4
        return Nodes({"rho": rho, "mu": mu, "blur": blur}, weights, error)

    def _across(self, rho: Array, weights: Array, level: int) -> _Columns:
        def log_likelihood(mu: Array, rows: Array) -> Array:
            flat = np.broadcast_to(rho[rows, None], mu.shape).ravel()
            return self.counts.log_likelihood(mu.ravel(), flat).reshape(mu.shape)

        rows, found = np.arange(rho.size), []
        for log_weight, part in self.mu_prior.parts():
            if part.has_atoms:
                mu = np.tile(part.atoms()[0], (rho.size, 1))
                logs = log_weight + part.log_mass(mu) + log_likelihood(mu, rows)
                found.append(
                    (np.repeat(rows, mu.shape[1]), mu.ravel(), 0 * mu.ravel(), logs.ravel())
                )
            else:
                stack, evidences = conditionals(part, log_likelihood, rho.size)
                row, mu, blur, shares = _along(stack, rho, weights, level)
                found.append((row, mu, blur, log_weight + evidences[row] + np.log(shares)))
        row, mu, blur, logs = map(np.concatenate, zip(*found, strict=True))
        totals = np.array([log_sum(logs[row == each]) for each in rows])
        return np.array([rho[row], mu, blur, weights[row] * np.exp(logs - totals[row])])

    def conditional(self, values: Values, members: Numbers) -> Beta:
        return self.counts.conditional(values, members)

    def pinned(self, values: Values, member: int) -> Array:
        rho, mu = values["rho"], values["mu"]
        alike = (rho == 0) & (values.get("blur", 0) == 0)
        # Elsewhere a node may be at an end only by rounding.
        exact = self.points is not None or any(
            self._of_base(name).has_atoms for name in self.base.names
        )
        return np.asarray(alike | exact & ((mu == 0) | (mu == 1) | (rho == 1)))

    def pinned_at(self, values: Values, member: int) -> tuple[Numbers, Numbers]:
        """At mu; or, where rho is 1, at the end that the group's data show."""
        mu, split = values["mu"], values["rho"] == 1
        successes, failures = self.counts.successes[member], self.counts.failures[member]
        high = np.where(split, successes > 0 if successes + failures else mu, 0)
        return np.array([np.where(split, 0, mu), np.ones(mu.size)]), np.array([1 - high, high])

    def restated(self, condition: Expr) -> Expr:
        """Two rates may both round to 0, or to 1, while their logits still differ."""

        def in_logits(node: Expr) -> Expr | None:
            if not (isinstance(node, Compare) and (pair := compared_names(node))):
                return None
            logits = Compare(node.operator, *(Name(_LOGIT + name) for name in pair))
            return logits if all(name in self.members for name in pair) else None

        return rewrite(condition, in_logits)

    def joint(self, names: Sequence[str]) -> Joint:
        plain = list(dict.fromkeys(name.removeprefix(_LOGIT) for name in names))
        if self.sampled or len(plain) > 2 or not all(name in self.members for name in plain):
            form = super().joint(names)
            if isinstance(form, WeightedPoints) or self._in_base(names):
                return form
            return replace(form, draw=partial(self._drawn, names))
        if len(names) == 1 and (marginal := self.marginal(plain[0])) and names[0] == plain[0]:
            conditional = unconditional(plain[0], marginal)
            return Factorised((conditional,), precision=1e-8, outline=self._far_tails(plain))
        if len(plain) == 1 or self.pinned(self.nodes(1).values, 0).any() or self._all_alike:
            return super().joint(names)
        return self._pair(*plain)

    @property
    def _all_alike(self) -> bool:
        """Whether rho may be exactly 0, where two groups tie."""
        return self.points is None and self._of_base("rho").log_mass(0.0) > -math.inf

    def _factorised_pair(self, first: str, second: str) -> Factorised:
        """The first's logit, and then the second's, with the nodes reweighted by the first."""
        members = [self.members[name] for name in (first, second)]
        # A difference shows the blur of the nodes more than either rate does.
        level = max(self.settled(member).level for member in members)
        level += max((self.finer or self).settled(member).level for member in members) < LEVELS - 1
        one, other = (self.average(np.array([member]), level) for member in members)
        stack = one.tabulated(1e-7, 6)
        of_logit = stack.transform.without_bounds()
        own = DensityBatch(of_logit, stack.owner, stack.low, stack.high, stack.values)
        reweighed = ReweightedMixture(other, other.tabulated(1e-7, 6))

        @lru_cache(4)
        def given(places: bytes) -> Distribution:
            w = np.frombuffer(places)[None, :]
            return reweighed.under(one.log_components(w, np.zeros(1, int))[0])

        def second_given(values: Values) -> Distribution:
            w = np.clip(
                of_logit.take(0).forward(values[_LOGIT + first]), stack.low[0], stack.high[-1]
            )
            distinct, back = np.unique(w, return_inverse=True)
            if distinct.size > _MAX_CONDITIONALS:
                # Draws by the million share the tables of their nearest neighbours.
                step = np.ptp(distinct) / _MAX_CONDITIONALS
                distinct, back = np.unique(np.round(w / step) * step, return_inverse=True)
            return given(distinct.tobytes()).take(back.reshape(w.shape))

        error = self.nodes(level).error + 1e-8
        conditionals = (
            unconditional(_LOGIT + first, BatchDistribution(own, 0, error)),
            Conditional(_LOGIT + second, second_given, (_LOGIT + first,)),
        )
        return Factorised(
            conditionals,
            lambda values: {name: special.expit(values[_LOGIT + name]) for name in (first, second)},
            precision=1e-6,
            outline=self._far_tails([first, second]),
        )

    def _far_tails(self, names: Sequence[str]) -> Factorised:
        """A rate's tails are those of its conditional under the least shapes that are possible."""
        mu, rho = self._of_base("mu"), self._of_base("rho")
        least = shapes(mu.low, rho.high)[0], shapes(mu.high, rho.high)[1]
        a, b = (max(float(each), 0.01) for each in least)
        every = Beta(a + self.counts.successes, b + self.counts.failures)
        return Factorised(tuple(unconditional(k, every.take(self.members[k])) for k in names))

    def scores(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(f"score of {name.removeprefix(_LOGIT)}" for name in names))

    def from_scores(self, values: Values, names: Sequence[str]) -> Values:
        return self._rates(
            values, names, lambda a, b, plain: logit_at_score(a, b, values[f"score of {plain}"])
        )

    def _drawn(self, names: Sequence[str], rng: np.random.Generator, size: int) -> Values:
        factorised = as_factorised(self.base.joint(self.base.names))
        values = factorised.complete(draw_conditionals(factorised, rng, size))
        own = [name for name in names if name not in values]
        return {**values, **self._rates(values, own, lambda a, b, _: draw_logits(a, b, rng, size))}

    def _rates(
        self, values: Values, names: Sequence[str], logits: Callable[[Array, Array, str], Array]
    ) -> Values:
        found, alike, mu = {}, values["rho"] == 0, values["mu"]
        for plain in dict.fromkeys(name.removeprefix(_LOGIT) for name in names):
            a, b = self.conditional(values, self.members[plain]).arguments
            logit = logits(a, b, plain)
            found[plain] = np.where(alike, mu, special.expit(logit))
            found[_LOGIT + plain] = np.where(alike, special.logit(mu), logit)
        return found


def _along(stack: DensityBatch, rho: Array, weights: Array, level: int) -> tuple[Array, ...]:
    """For each of its rows' nodes: the row, mu, the blur, and the share of the row.

    A population narrower than the steps in mu would leave a comb of spikes. There each node is
    blurred by about a step, and the nodes draw in by as much, which keeps the variance of mu.
    """
    rows = np.arange(rho.size)
    probes = at_scores(stack, np.array([-2.5, 0, 2.5])[:, None, None] + [[-0.2], [0.2]], rows)
    mu, slopes = probes.mean(axis=1), (probes[:, 1] - probes[:, 0]) / 0.4
    widths = (np.sqrt(mu * (1 - mu) * rho / (1 - rho)) / (slopes + 1e-300)).min(axis=0)
    rules = [
        _rule_in_scores(width, level - (weight < 1e-4 and level > 0))
        for width, weight in zip(widths, weights, strict=True)
    ]
    row = np.repeat(rows, [len(each[0]) for each in rules])
    z, blur, shares = np.hstack(rules)
    low, high = at_scores(stack, np.array([z - blur, z + blur]), row)
    return row, (low + high) / 2, (high - low) / 2, shares


def _rule_in_scores(width: float, level: int) -> Array:
    """Rows of scores, blurs and shares, for a population that is `width` scores wide."""
    if not width < _WIDE:
        z, shares = _hermite(_SIZES[level])
        kept = np.abs(z) < _FURTHEST_SCORE
        return np.array([z, 0 * z, shares / shares.sum()])[:, kept]
    step = max(_MIN_STEPS[level], width * _STEP_SHARES[level])
    blur = math.sqrt(max((step / _STEP_SHARES[0]) ** 2 - width**2, 0))
    even = step * np.arange(-int(_FURTHEST_SCORE / step), int(_FURTHEST_SCORE / step) + 1)
    shares = np.exp(-even * even / 2)
    return np.array([even * math.sqrt(1 - blur**2), blur + 0 * even, shares / shares.sum()])


_hermite = cache(hermegauss)
