"""One arm's posteriors for many outcomes at once. Counts need not be whole."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.distributions import Distribution, log_sum
from runner.distributions.continuous import Beta, Uniform
from runner.numerics.integrals import rule
from runner.numerics.piecewise import PiecewiseDensity
from runner.numerics.transform import Transform

# A density is cut off where it has fallen by this many nats, which omits under `LEFT_OUT`.
_DEPTH = 30.0
LEFT_OUT = 1e-12
# Every outcome has the same few panels, so that thousands are tabulated in one call.
_PANELS, _DEGREE = 10, 16
# Each zoom towards the mass evaluates these points, starting from these normal scores.
_SCAN = np.linspace(0, 1, 25)[:, None]
_SCORES = np.linspace(-8, 8, 17)[:, None]
# An index into the outcomes.
Rows = Array | slice
ALL = slice(None)


def log_kernel(successes: Numbers, failures: Numbers, p: Numbers) -> Array:
    """The log likelihood, less its binomial coefficient."""
    return np.asarray(special.xlogy(successes, p) + special.xlog1py(failures, -p))


def as_beta(prior: Distribution) -> Beta | None:
    """Return the prior as a beta, if it is one."""
    if isinstance(prior, Uniform) and (prior.low, prior.high) == (0, 1):
        return Beta(1, 1)
    return prior if isinstance(prior, Beta) else None


def chance_ahead(a: Array, b: Array, lead: Array) -> Array:
    """Return P(X > Y) and its error, where Y is beta(a, b) and X is beta(a + lead, b - lead).

    It is a half with no lead, and each success in place of a failure adds a term (Cook, 2005).
    `lead` is a whole number, 0 or more. All three are shaped (outcome,).
    """
    steps = np.arange(lead.max(initial=1))[:, None]
    up, down = a + steps, np.maximum(b - 1 - steps, 1e-300)
    first = special.betaln(2 * a, b + down[0]) - special.betaln(a, down[0]) - special.betaln(a, b)
    first += np.log((a + b - 1) / a) - np.log(down[0])
    ratios = np.log((up + a) / (up + 1) * down / (down + b - 1))
    logs = first + np.vstack([np.zeros(a.size), np.cumsum(ratios[:-1], axis=0)])
    total = np.where(steps < lead, np.exp(logs), 0).sum(axis=0)
    # The first term is a difference of logs as large as the counts.
    return np.array([0.5 + total, 3e-14 * (a + b + 10) * total])


class ContinuousPosteriors(ABC):
    """The posteriors of one continuous part of a prior, on the logit scale `t` of its range.

    They are integrated over u, where t = centre + width * sinh(u), which draws long tails in.
    Arrays of points have the outcomes along their last axis.
    """

    transform = Transform(0.0, 1.0)
    log_evidence: Array
    centre: Array
    width: Array
    # The least and the greatest u that matter.
    ends: Array
    # Bounds the error of a probability, and that of the log evidence.
    error: Numbers = 0.0

    @abstractmethod
    def height(self, t: Array, rows: Rows) -> Array:
        """The density of t."""

    @abstractmethod
    def tail(self, p: Array, upper: bool, rows: Rows) -> Array: ...

    def _scaled(self, rows: Rows) -> Transform:
        return Transform(
            self.transform.low, self.transform.high, self.centre[rows], self.width[rows]
        )

    def at(self, u: Array, rows: Rows) -> tuple[Array, Array]:
        """The value of p, and the density of u."""
        t = self._scaled(rows).expand(u)
        return self.transform.constrain(t), self.height(t, rows) * self.width[rows] * np.cosh(u)

    def density(self, p: Array, rows: Rows) -> Array:
        """The density of p, which is 0 outside its range."""
        inside = (self.transform.low < p) & (p < self.transform.high)
        heights = self.height(self.transform.unconstrain(p), rows) / self.transform.slope(p)
        return np.asarray(np.where(inside, heights, 0))

    def place(self, p: Array, rows: Rows) -> Array:
        return np.asarray(np.clip(self._scaled(rows).forward(p), *self.ends[:, rows]))

    @cached_property
    def span(self) -> Array:
        """The least, the central and the greatest p that matter."""
        u = np.array([self.ends[0], np.zeros_like(self.centre), self.ends[1]])
        inside = (max(self.transform.low, 1e-300), min(self.transform.high, 1 - 1e-16))
        return np.asarray(np.clip(self.at(u, ALL)[0], *inside))

    def unresolved(self) -> Array:
        """The mass that doubles can't tell from 0, and from 1."""
        edges = np.full(self.centre.shape, 1e-300), np.full(self.centre.shape, 1 - 1e-15)
        return np.array([self.tail(edges[0], False, ALL), self.tail(edges[1], True, ALL)])


class BetaPosteriors(ContinuousPosteriors):
    """The conjugate posteriors under a beta prior, one for each outcome."""

    def __init__(self, prior: Beta, successes: Array, failures: Array) -> None:
        self.a, self.b = prior.arguments[0] + successes, prior.arguments[1] + failures
        self.prior, self.family = prior, Beta(self.a, self.b)
        self.centre, self.width = np.log(self.a / self.b), np.sqrt(1 / self.a + 1 / self.b)

    @cached_property
    def log_evidence(self) -> Array:  # type: ignore[override]
        return np.asarray(special.betaln(self.a, self.b) - special.betaln(*self.prior.arguments))

    @cached_property
    def _top(self) -> Array:
        a, b = self.a, self.b
        smaller = np.minimum(a, b) / (a + b)
        nearer_zero = Beta(np.minimum(a, b), np.maximum(a, b))
        return np.asarray(nearer_zero.log_density(smaller) + np.log(smaller * (1 - smaller)))

    def _fall(self, gap: Array, rows: Rows) -> Array:
        a, b = self.a[rows], self.b[rows]
        share, away = np.where(gap > 0, b, a), np.abs(gap)
        return np.asarray(share * away + (a + b) * np.log1p(share / (a + b) * np.expm1(-away)))

    @cached_property
    def ends(self) -> Array:  # type: ignore[override]
        """Return the values of `t` beyond which each posterior's mass is negligible."""
        # The log density is concave, so it falls at least in proportion past any first guess.
        guess = np.array([[-7.8], [7.8]])
        reach = guess * np.maximum(1, _DEPTH / self._fall(guess * self.width, ALL))
        return np.asarray(np.arcsinh(reach))

    def height(self, t: Array, rows: Rows) -> Array:
        return np.asarray(np.exp(self._top[rows] - self._fall(t - self.centre[rows], rows)))

    def tail(self, p: Array, upper: bool, rows: Rows) -> Array:
        return np.asarray(Beta(self.a[rows], self.b[rows]).tail(p, upper))


class TabulatedPosteriors(ContinuousPosteriors):
    """Under any other prior, each posterior is found by zooming in, and kept as polynomials."""

    def __init__(self, prior: Distribution, successes: Array, failures: Array) -> None:
        self.prior, self.successes, self.failures = prior, successes, failures
        self.transform = Transform(float(prior.low), float(prior.high))
        self._locate()
        nodes, to_series, _ = rule(_DEGREE)
        self._step = (self.ends[1] - self.ends[0]) / _PANELS
        u = self.ends[0] + self._step * (np.arange(_PANELS) + (nodes[:, None] + 1) / 2)[..., None]
        heights = self.at(u, ALL)[1]
        series = (heights * self._step / 2).T.reshape(-1, nodes.size) @ to_series
        owner = np.repeat(np.arange(successes.size), _PANELS)
        edges = (self.ends[0] + self._step * np.arange(_PANELS + 1)[:, None]).T
        self._inner = PiecewiseDensity(owner, edges[:, :-1].ravel(), edges[:, 1:].ravel(), series)
        total, roughness = self._inner.totals, np.bincount(owner, np.abs(series[:, -3:]).sum(1))
        self.log_evidence = self.log_evidence + np.log(total)
        beyond = 4 * (heights[0, 0] + heights[-1, -1])
        self.error = (roughness + beyond) / total + LEFT_OUT
        self.error += self._unseen(u, heights / total)
        # Logs as large as the evidence's carry their rounding into each height.
        self.error += prior.error + 1e-15 * np.abs(self.log_evidence)

    def _unseen(self, u: Array, heights: Array) -> Array:
        """A spike of the prior between nodes shows as prior mass missing from a panel."""
        _, to_series, areas = rule(_DEGREE)
        p = self._scaled(ALL).inverse(u)
        likely = log_kernel(self.successes, self.failures, p) - self.log_evidence
        most, least = likely.max(axis=0), likely.min(axis=0)
        seen = np.tensordot(to_series @ areas, heights * np.exp(least - likely), 1) * self._step / 2
        whole = np.exp(self.prior.log_between(p[0], p[-1]) + least)
        # In a thin panel, rounding takes the digits of the difference of two tails.
        missing = np.abs(whole - seen) - 1e-6 * seen
        return np.asarray(
            np.nansum(np.maximum(missing, 0) * np.exp(np.minimum(most - least, 25)), 0)
        )

    def _log_joint(self, t: Array, rows: Rows) -> Array:
        p = self.transform.constrain(t)
        logs = self.prior.log_density(p) + np.log(self.transform.slope(p))
        logs = logs + log_kernel(self.successes[rows], self.failures[rows], p)
        return np.asarray(np.where(logs < np.inf, logs, -np.inf))

    def _locate(self) -> None:
        """The scan starts from where the prior and the likelihood each have their mass."""
        a, b = self.successes + 0.5, self.failures + 0.5
        likely = special.expit(np.log(a / b) + np.sqrt(1 / a + 1 / b) * _SCORES)
        p = np.concatenate([likely, np.broadcast_to(self.prior.at_score(_SCORES), likely.shape)])
        least, most = -36.0 if self.transform.low else -600.0, 36.0
        t = self.transform.unconstrain(np.clip(p, self.transform.low, self.transform.high))
        t = np.concatenate([np.clip(t, least, most), np.repeat([[least], [most]], a.size, 1)])
        t = np.sort(t, axis=0)
        logs, columns = self._log_joint(t, ALL), np.arange(a.size)

        def around(depth: float) -> Array:
            high = logs >= logs.max(axis=0) - depth
            first, last = high.argmax(axis=0) - 1, len(t) - high[::-1].argmax(axis=0)
            return np.asarray(t[np.clip([first, last], 0, len(t) - 1), columns])

        for depth in (_DEPTH, _DEPTH, 2.0):
            low, high = around(depth)
            added = low + (high - low) * _SCAN
            t, logs = (
                np.concatenate([t, added]),
                np.concatenate([logs, self._log_joint(added, ALL)]),
            )
            order = np.argsort(t, axis=0)
            t, logs = (np.take_along_axis(each, order, 0) for each in (t, logs))
        low, high = around(2.0)
        self.centre, self.width = (low + high) / 2, (high - low) / 4.3
        self.log_evidence = logs.max(axis=0)
        self.ends = self._scaled(ALL).compress(around(_DEPTH))

    def height(self, t: Array, rows: Rows) -> Array:
        return np.asarray(np.exp(self._log_joint(t, rows) - self.log_evidence[rows]))

    def tail(self, p: Array, upper: bool, rows: Rows) -> Array:
        below = self._inner.tail(self.place(p, rows), np.arange(self._step.size)[rows])
        return np.asarray(1 - below if upper else below)


@dataclass(frozen=True)
class Posteriors:
    """For each outcome: masses on shared `atoms`, as (atom, outcome), and weighted densities."""

    atoms: Array
    masses: Array
    continuous: list[tuple[Array, ContinuousPosteriors]]
    log_evidence: Numbers = 0.0
    # Bounds the error of a probability.
    error: Numbers = 0.0
    # Bounds that of the log evidence.
    evidence_error: Numbers = 0.0

    @property
    def count(self) -> int:
        """The number of outcomes."""
        return int(self.masses.shape[1])

    @property
    def beta(self) -> Beta | None:
        """The whole posterior, where it is one beta."""
        lone = self.continuous[0][1] if len(self.continuous) == 1 and not self.atoms.size else None
        return lone.family if isinstance(lone, BetaPosteriors) else None


def updated(prior: Distribution, sizes: Array, successes: Array) -> Posteriors:
    """Return the posterior after each outcome of `successes` in `sizes` trials."""
    failures = sizes - successes
    atoms, masses = prior.atoms()
    logs = [np.log(masses)[:, None] + log_kernel(successes, failures, atoms[:, None])]
    continuous: list[ContinuousPosteriors] = []
    for weight, part in prior.parts():
        if part.has_density:
            beta = as_beta(part)
            own = (
                BetaPosteriors(beta, successes, failures)
                if beta
                else TabulatedPosteriors(part, successes, failures)
            )
            continuous.append(own)
            logs.append(weight + own.log_evidence[None])
    evidence = log_sum(np.concatenate(logs), axis=0)
    weights = np.exp(np.concatenate(logs) - evidence)
    weighted = list(zip(weights[atoms.size :], continuous, strict=True))
    error = sum(2 * weight * own.error for weight, own in weighted)
    # The log evidence is a difference of logs as large as the counts, the prior's included.
    counted = (
        sum(own.a + own.b for own in continuous if isinstance(own, BetaPosteriors)) + sizes + 1
    )
    rounding = 3e-14 * counted
    # The weights of a mixture inherit that.
    doubt = 2 * rounding * (1 - weights.max(axis=0))
    masses = weights[: atoms.size]
    return Posteriors(atoms, masses, weighted, evidence, error + doubt, error + rounding)


def predicted_counts(
    prior: Distribution, sizes: Array, successes: Array, trials: int
) -> Posteriors:
    """The successes in further trials, under a prior of betas and atoms."""
    now, counts = updated(prior, sizes, successes), np.arange(trials + 1.0)[:, None]
    ways = -np.log1p(trials) - special.betaln(counts + 1, trials - counts + 1)
    masses = np.exp(ways + log_kernel(counts, trials - counts, now.atoms)) @ now.masses
    for weight, own in now.continuous:
        assert isinstance(own, BetaPosteriors)
        before = counts[:-1]
        ratios = (trials - before) / (before + 1) * (own.a + before) / (own.b + trials - 1 - before)
        logs = np.concatenate([np.zeros((1, now.count)), np.cumsum(np.log(ratios), axis=0)])
        masses += weight * np.exp(logs - log_sum(logs, axis=0))
    kept = ~(masses.max(axis=1) < LEFT_OUT / (trials + 1))
    return Posteriors(
        counts[kept, 0], masses[kept], [], error=now.error + LEFT_OUT + 1e-14 * trials
    )
