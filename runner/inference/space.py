"""A model's parameters on unbounded axes, where the numerical methods do their work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.model import Density
from runner.distributions import Distribution
from runner.distributions.base import draw_valid
from runner.distributions.saddle import log_normal
from runner.numerics.parallel import threaded_map
from runner.numerics.transform import Transform
from runner.posteriors.prior_draws import at_scores

# The log of prior times likelihood per unit of the axes, from a coordinate for each and a stratum.
LogJoint = Callable[[Sequence[Numbers], Numbers], Array]

# The likelihood is evaluated at no more points at once, nor rows times points, so that memory stays
# level and two threads can share the work.
_CHUNK, _CELLS = 1 << 15, 1 << 18
# `threaded_map` reckons the cost of one position in a run of about so many.
_RUN = 32


class Unresolved(Exception):
    """A method can't vouch for its answer. The text says why."""


class TooCostly(Unresolved):
    """A method ran out of time before it could learn whether the posterior is a hard one."""


class SeveralPeaks(Unresolved):
    """The posterior has peaks between which a sampler's chains would not move."""


@dataclass(frozen=True)
class Space:
    """Each stratum holds each parameter within `low` and `high`, or at one value if they are equal.

    A parameter that is held in only some strata has a standard normal to stand in for it there.
    """

    model: Density
    # The parameters that have an axis.
    free: tuple[str, ...]
    # A row for each stratum, and a column for each parameter.
    low: Array
    high: Array
    # The parameters whose coordinate is their prior's normal score.
    scored: frozenset[str] = frozenset()
    # For some of those with normal priors, the likelihood as a normal's precision and its product
    # with the mean. The score is then of what the prior would become under that.
    centring: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def whole(cls, model: Density, scored: frozenset[str] = frozenset()) -> Space:
        """Return the space with one stratum, in which every parameter has its whole range."""
        low, high = np.array([model.limits(name) for name in model.parameters]).T[:, None]
        return cls(model, model.parameters, low, high, scored)

    def _cell(self, column: int, stratum: Numbers) -> tuple[Numbers, Numbers]:
        low, high = self.low[:, column], self.high[:, column]
        same = (low == low[0]).all() and (high == high[0]).all()
        return (low[0], high[0]) if same else (low[stratum], high[stratum])

    def values(self, t: Sequence[Numbers], stratum: Numbers) -> dict[str, Numbers]:
        """Return the parameters' values at the coordinates `t`."""
        return self.place(t, stratum, weigh=False)[0]

    @np.errstate(all="ignore")
    def place(
        self, t: Sequence[Numbers], stratum: Numbers, weigh: bool = True
    ) -> tuple[dict[str, Numbers], Numbers]:
        """The parameters' values, and the log prior per unit of the axes."""
        values: dict[str, Numbers] = {}
        coordinates, total = dict(zip(self.free, t, strict=True)), 0.0
        for column, name in enumerate(self.model.parameters):
            prior, (low, high) = self.model.prior(name, values), self._cell(column, stratum)
            own, pinned = coordinates.get(name), low == high
            if own is None:
                values[name], log = low, prior.log_mass(low) if weigh else 0.0
            elif name in self.centring:
                (precision, pull), (mean, sd) = self.centring[name], prior.arguments  # type: ignore[attr-defined]
                spread = (sd**-2 + precision) ** -0.5
                shift = (pull - precision * mean) * spread**2 + spread * own
                values[name], log = mean + shift, log_normal(shift / sd) + np.log(spread / sd)
            elif name in self.scored:
                values[name] = at_scores(prior, own)
                log = np.where(np.isnan(values[name]), -np.inf, log_normal(own))
            else:
                values[name], log = _within(prior, own, low, high, weigh)
                if pinned.any():
                    values[name] = np.where(pinned, low, values[name])
                    log = np.where(pinned, prior.log_mass(low) + log_normal(own), log)
            total = total + log
        return values, total

    @np.errstate(all="ignore")
    def log_joint(self, t: Sequence[Numbers], stratum: Numbers) -> Array:
        """Return the log of prior times likelihood, per unit of the axes."""
        values, log_prior = self.place(t, stratum)
        shape = np.broadcast_shapes(np.shape(stratum), *map(np.shape, t))
        logs = np.array(np.broadcast_to(log_prior, shape), dtype=float)
        live = np.isfinite(logs)
        logs[live] += log_likelihoods(
            self.model, {name: np.broadcast_to(x, shape)[live] for name, x in values.items()}
        )
        return np.where(np.isfinite(logs), logs, -np.inf)

    @np.errstate(all="ignore")
    def hinted(self, name: str, t: Array, stratum: Numbers) -> Array:
        """Return the coordinates of a parameter's `hints`, with the others at the point `t`."""
        x = np.asarray(self.model.hints(name), float)
        prior = self.model.prior(name, self.values(list(t), stratum))
        if name in self.centring:
            steps = np.eye(len(t))[self.free.index(name)] * np.array([[0], [1]])
            here, next_ = self.values(list((t + steps).T), stratum)[name]
            found = t[self.free.index(name)] + (x - here) / (next_ - here)
        elif name in self.scored:
            found = special.ndtri(prior.tail(x, False))
        else:
            low, high = self._cell(self.model.parameters.index(name), stratum)
            found = Transform(np.fmax(low, prior.low), np.fmin(high, prior.high)).unconstrain(x)
        return np.asarray(found[np.isfinite(found)])

    @np.errstate(all="ignore")
    def scatter(self, stratum: Array, rng: np.random.Generator) -> Array:
        """Draw starting points for the search for modes: most from the prior, the rest wider."""
        values: dict[str, Numbers] = {}
        columns, size = [], stratum.size
        wild = rng.random(size) < 0.3
        for column, name in enumerate(self.model.parameters):
            prior, (low, high) = self.model.prior(name, values), self._cell(column, stratum)
            if name not in self.free:
                values[name] = low
                continue
            t = rng.standard_normal(size) * np.where(wild, 3, 1)
            if name in self.scored:
                values[name] = at_scores(prior, t)
                columns.append(t)
                continue
            transform = Transform(np.fmax(low, prior.low), np.fmin(high, prior.high))
            line = np.isinf(transform.low) & np.isinf(transform.high)
            far = np.where(line, np.sign(t) * 10 ** rng.uniform(-2, 6, size), 3 * t)
            t = np.where(wild | (not prior.proper and rng.random(size) < 0.5), far, t)
            if prior.proper:
                drawn = transform.unconstrain(draw_valid(prior, rng, size))
                strays = wild & (rng.random(size) < 0.5)
                t = np.where(np.isfinite(drawn), np.where(strays, drawn + far, drawn), t)
            columns.append(np.clip(np.where(low == high, 0, t), *transform.reach()))
            values[name] = np.where(low == high, low, transform.constrain(columns[-1]))
        return np.nan_to_num(np.stack(columns, axis=-1))


def log_likelihoods(model: Density, values: Values) -> Array:
    """Evaluate the log likelihood at flat arrays of values, in pieces to bound memory."""
    size = len(next(iter(values.values())))
    step = max(16, min(_CHUNK, _CELLS // model.cost))

    def from_(start: int) -> Array:
        part = {name: x[start : start + step] for name, x in values.items()}
        return np.broadcast_to(model.log_likelihood(part), min(step, size - start))

    # Threads gain only where there are several pieces, each with much to compute.
    cost = model.cost * min(step, size - step) // _RUN
    return np.concatenate([np.empty(0), *threaded_map(from_, range(0, size, step), cost)])


def _within(
    prior: Distribution, t: Numbers, low: Numbers, high: Numbers, weigh: bool
) -> tuple[Numbers, Numbers]:
    """Beyond the reach of doubles, the value stays put and the prior runs on as a power."""
    low, high = np.fmax(low, prior.low), np.fmin(high, prior.high)
    transform = Transform(low, high)
    kept = np.clip(t, *transform.reach())
    x = transform.constrain(kept)
    if not weigh:
        return x, 0.0
    log = prior.log_density(x) + np.log(transform.slope(x))
    if np.any(past := t - kept):
        inner = transform.constrain(kept - 4 * np.sign(past))
        fall = (prior.log_density(inner) + np.log(transform.slope(inner)) - log) / 4
        beyond = np.where(fall > 0, log - fall * np.abs(past), -np.inf)
        log = np.where(past == 0, log, beyond)
    return x, np.where(low < high, log, -np.inf)
