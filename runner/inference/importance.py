"""Adaptive importance sampling, for more parameters than quadrature can serve.

`adaptation` fits a proposal to each stratum. The answer then comes from fresh draws in independent
batches, and is refused if their weights are too uneven for its error to be trusted.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import impossible_data, improper_posterior
from runner.core.estimate import Estimate
from runner.core.model import Density
from runner.core.posterior import BATCHES, STANDARD_ERRORS, Fit, Posterior, WeightedPoints
from runner.core.protocols import Refit
from runner.distributions import log_sum
from runner.distributions.continuous import Normal, StudentT
from runner.distributions.weights import kish_size_of_logs
from runner.inference.adaptation import (
    BUDGET,
    COSTLY,
    Sampler,
    adapt,
    laplace_sampler,
)
from runner.inference.components import by_component, split_mixtures
from runner.inference.modes import Modes, find_modes
from runner.inference.request import Request
from runner.inference.space import Space, Unresolved, log_likelihoods
from runner.inference.strata import typical_priors
from runner.inference.tails import is_endless, outline
from runner.posteriors import PointsPosterior

# Effective draws: what gives means to 0.02 sd, and the fewest whose error is trusted.
_TARGET_ESS, _MIN_ESS = 40_000, 3_000
# The standard error aimed for at an interval's end, in sds. Four of them are 0.05 sd.
_TARGET_QUANTILE_MCSE = 0.013
# Draws a batch: the fewest that are afforded, however costly, and the most that are made.
_MIN_PER_BATCH, _MAX_PER_BATCH = 512, 1 << 15
# Past this many numbers in the draws, summarising more costs more than the accuracy is worth.
_MAX_NUMBERS = 1_500_000
# A draw with more than this share of the weight, and so many times the mean, shows a region where
# the proposal is too thin. It is repaired, and refused if the draw is still four times too heavy.
_HEAVY_SHARE, _HEAVY_MULTIPLE, _REFUSED_EXCESS = 5e-4, 20, 4
# So many times the final draws may be made again, within three times the budget.
_MAX_ATTEMPTS = 6
# Past this Pareto index of the weights, errors fall too slowly to estimate (Vehtari et al., 2024).
_MAX_PARETO_INDEX = 0.7
# At the first efficiency no other parametrisation is tried. Below the second, one's evidence is
# too noisy to judge the others by.
_GOOD_EFFICIENCY, _CREDIBLE_EFFICIENCY = 0.4, 0.02
# Draws that miss part of the posterior find too little evidence, however even their weights. So a
# parametrisation is ranked by its efficiency times this power of the share of evidence it found.
_MISSED_MASS_POWER = 8
# A stratum with less of the mass keeps its Laplace approximation, unless a heavy draw shows that
# it needs repair. However small its mass seems, it has a few draws in each batch.
_ADAPTED_SHARE, _MIN_PER_STRATUM = 0.01, 2
# A draw with less of the weight changes no digit that is reported.
_NEGLIGIBLE_WEIGHT = 1e-13
# From so many draws a flat prior's tails are probed, or from the fewer if the likelihood is costly.
_PROBES, _COSTLY_PROBES = 24, 2
# Draws a batch where each group has its own: 65,536 in all, for about the same effective size.
_PAIRED = 4096


class AdaptedSpace(NamedTuple):
    """One parametrisation of a model, with its modes and a sampler for each stratum."""

    space: Space
    modes: Modes
    samplers: list[Sampler]

    @property
    def log_evidence(self) -> float:
        """The samplers' rough estimate of the log evidence."""
        return float(log_sum([each.log_evidence for each in self.samplers]))

    @property
    def shares(self) -> Array:
        """Each sampler's share of that evidence."""
        return np.exp(np.array([each.log_evidence for each in self.samplers]) - self.log_evidence)

    @property
    def efficiency(self) -> float:
        """The effective share of draws that are divided among the samplers by their `shares`."""
        return 1 / float(np.sum(self.shares / [each.efficiency for each in self.samplers]))


class WeightedSample(NamedTuple):
    """Draws in order of batch: points shaped (draw, axis), and each one's stratum and weight."""

    points: Array
    strata: Array
    # Their mean is the evidence.
    logs: Array

    def values(self, space: Space) -> Values:
        """Return the parameters' values at each draw."""
        values = {name: np.empty(self.logs.size) for name in space.free}
        for start in range(0, self.logs.size, BATCHES * _MAX_PER_BATCH):
            part = slice(start, start + BATCHES * _MAX_PER_BATCH)
            own = space.values(list(self.points[part].T), self.strata[part])
            for name, x in values.items():
                x[part] = own[name]
        return values


def check(model: Density, request: Request) -> None:
    """Refuse a model with too many narrow mixtures. Any other needs only its density."""
    split_mixtures(model)


@np.errstate(all="ignore")
def fit(model: Density, request: Request, best: Refit) -> Fit:
    """Return the posterior as weighted draws, with the evidence as their mean weight."""
    rng = request.rng()
    chosen = _best_space(model, rng)
    sample = _final_draws(chosen, request.draws, rng)
    logs, total = sample.logs, float(log_sum(sample.logs))
    details = {"draws": logs.size, "effective_draws": round(kish_size_of_logs(logs))}
    weights = np.exp(logs - total)
    spread = float(np.std(weights.reshape(BATCHES, -1).sum(axis=1) * BATCHES, ddof=1)) / math.sqrt(
        BATCHES
    )
    surrogate_error = max(each.error for each in chosen.samplers)
    error = STANDARD_ERRORS * spread + float(weights.max()) + surrogate_error
    if not model.proper:
        probes = _PROBES if model.cost < COSTLY else _COSTLY_PROBES
        _check_proper(chosen, sample, rng.choice(logs.size, probes, p=weights))
    kept = weights > _NEGLIGIBLE_WEIGHT
    values = sample.values(chosen.space)
    del sample, weights
    values = {name: x[kept] for name, x in values.items()}
    batches = np.arange(BATCHES, dtype=np.int8).repeat(logs.size // BATCHES)[kept]
    posterior = PointsPosterior(WeightedPoints(values, logs[kept] - total, batches))
    slices = outline(chosen.space, chosen.modes)
    own = tuple(each for each in slices.conditionals if each.name in values)
    posterior.outline = replace(slices, conditionals=own)
    evidence = Estimate(total - math.log(logs.size), error)
    return Fit("importance", posterior, evidence, details=details)


def _check_proper(adapted: AdaptedSpace, sample: WeightedSample, probes: Array) -> None:
    """Refuse a flat parameter that is bounded at the mode, yet free at other values of the rest."""
    mode = adapted.modes.take(np.array([adapted.modes.log_masses.argmax()]))
    for at in probes[:, None]:
        moved = mode._replace(places=sample.points[at], strata=sample.strata[at])
        if is_endless(outline(adapted.space, moved)):
            raise improper_posterior()


def pairable(posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """Resample to equal weights in random order, so that draws can pair with another group's.

    It is systematic resampling within each batch, which keeps the batches independent.
    """
    points = posterior.joint(posterior.names)
    assert isinstance(points, WeightedPoints)
    chosen = []
    for batch in range(BATCHES):
        through = np.cumsum(np.exp(points.log_weights) * (points.batches == batch))
        shares = (np.arange(_PAIRED) + rng.random()) / _PAIRED
        chosen.append(rng.permutation(np.searchsorted(through, shares * through[-1])))
    at = np.concatenate(chosen)
    # A draw that is taken twice would pass for an atom, so its last digits are jittered.
    values = {}
    for name, x in points.values.items():
        _, back, counts = np.unique(x, return_inverse=True, return_counts=True)
        values[name] = x[at] * (1 - 1e-10 * rng.random(at.size) * (counts[back[at]] == 1))
    batches = np.repeat(np.arange(BATCHES), _PAIRED)
    paired = PointsPosterior(WeightedPoints(values, np.zeros(at.size), batches, independent=True))
    paired.outline = posterior.outline
    return paired


def _best_space(model: Density, rng: np.random.Generator) -> AdaptedSpace:
    tried = []
    for space in _spaces(model, rng):
        if found := _adapted(space, rng):
            tried.append(found)
            if found.efficiency > _GOOD_EFFICIENCY:
                break
    if not tried:
        raise impossible_data()
    credible = [tried[0], *(each for each in tried if each.efficiency > _CREDIBLE_EFFICIENCY)]
    most = max(each.log_evidence for each in credible)

    def merit(each: AdaptedSpace) -> float:
        return each.efficiency * math.exp(_MISSED_MASS_POWER * min(each.log_evidence - most, 0))

    return max(tried, key=merit)


def _spaces(model: Density, rng: np.random.Generator) -> Iterator[Space]:
    """Yield parametrisations, the likeliest to serve first.

    Sampling a parameter as its prior's normal score undoes that prior's heavy tails or its funnel.
    """
    priors, split = dict(typical_priors(model)), split_mixtures(model)
    stepped = frozenset(name for name, prior in priors.items() if prior.has_atoms)
    heavy = frozenset(name for name, prior in priors.items() if isinstance(prior, StudentT))
    dependent = frozenset(name for name in priors if model.parents(name))
    scored = by_component(Space.whole(model, stepped | heavy | dependent), split)
    normal = [name for name in priors if name in dependent and isinstance(priors[name], Normal)]
    if normal and model.has_data and (modes := find_modes(scored, rng)).strata.size:
        best = modes.log_masses.argmax()
        mode = scored.values(list(modes.places[best]), modes.strata[best])
        centring = {name: _partial_centring(scored.model, mode, name) for name in normal}
        yield replace(scored, centring=centring)
    yield scored
    if (heavy | dependent) - stepped:
        yield by_component(Space.whole(model, stepped), split)


@np.errstate(all="ignore")
def _partial_centring(model: Density, mode: Values, name: str) -> tuple[float, float]:
    """Approximate one parameter's likelihood as normal: its precision, and that times its mean.

    They set how far it is non-centred (Papaspiliopoulos, Roberts and Sköld, 2007), and come from a
    parabola through the log likelihood over about the posterior's own width.
    """
    x, sd = float(mode[name]), model.prior(name, mode).moments()[1].value
    values = {key: np.full(3, each) for key, each in mode.items()}
    precision = 0.0
    for _ in range(2):
        step = (sd**-2 + precision) ** -0.5
        logs = log_likelihoods(model, values | {name: x + step * np.arange(-1, 2)})
        precision = float(-np.diff(logs, 2)[0] / step**2)
        if not 0 < precision < math.inf:
            return 0.0, 0.0
    # The parabola is trusted for three of its own sds.
    slope, steepest = (logs[2] - logs[0]) / (2 * step), 3 * precision**0.5
    return precision, precision * x + float(np.clip(slope, -steepest, steepest))


def _adapted(space: Space, rng: np.random.Generator) -> AdaptedSpace | None:
    modes = find_modes(space, rng)
    if not modes.strata.size:
        return None
    if not space.model.proper and is_endless(outline(space, modes)):
        raise improper_posterior()
    strata = [modes.take(modes.strata == each) for each in np.unique(modes.strata)]
    rough = AdaptedSpace(space, modes, [laplace_sampler(space, own) for own in strata])
    samplers = [
        adapt(sampler, own, BUDGET * share, rng) if share > _ADAPTED_SHARE else sampler
        for sampler, own, share in zip(rough.samplers, strata, rough.shares, strict=True)
    ]
    return rough._replace(samplers=samplers)


def _draw(adapted: AdaptedSpace, per_batch: int, rng: np.random.Generator) -> WeightedSample:
    """Draw a stratified sample, with about `per_batch` divided by the samplers' shares."""
    counts = np.maximum(np.rint(adapted.shares * per_batch), _MIN_PER_STRATUM).astype(int)
    points = np.empty((BATCHES, counts.sum(), len(adapted.space.free)))
    logs, strata, start = np.empty(points.shape[:2]), np.empty(points.shape[:2], np.int32), 0
    for sampler, count in zip(adapted.samplers, counts.tolist(), strict=True):
        # A great many draws are made a piece at a time, which keeps temporary arrays small.
        for size in np.diff([*range(0, count, _MAX_PER_BATCH), count]).tolist():
            own, part = sampler.draw(size, rng), slice(start, start + size)
            points[:, part], strata[:, part] = own[0].reshape(BATCHES, size, -1), sampler.stratum
            logs[:, part] = own[1].reshape(BATCHES, size) + math.log(counts.sum() / count)
            start += size
    return WeightedSample(points.reshape(logs.size, -1), strata.ravel(), logs.ravel())


def _repaired(
    adapted: AdaptedSpace, sample: WeightedSample, heavy: Array, rng: np.random.Generator
) -> AdaptedSpace:
    """Refit the samplers that made the `heavy` draws, and give them the share that they found."""
    at_fault, samplers = set(sample.strata[heavy].tolist()), []
    for sampler in adapted.samplers:
        if sampler.stratum in at_fault:
            own = sample.strata == sampler.stratum
            evidence = float(log_sum(sample.logs[own])) - math.log(own.size)
            sampler = sampler.repaired(sample.points[own], sample.logs[own], rng)
            sampler = sampler._replace(log_evidence=evidence)
        samplers.append(sampler)
    return adapted._replace(samplers=samplers)


def _final_draws(
    adapted: AdaptedSpace, draws: int | None, rng: np.random.Generator
) -> WeightedSample:
    """Draw until the accuracy is reached. A region that the proposal lacks is added on the way."""
    if draws:
        per_batch = most = math.ceil(draws / BATCHES)
    else:
        cost = adapted.shares @ [each.cost for each in adapted.samplers]
        most = 1 << int(math.log2(np.clip(BUDGET / cost / BATCHES, _MIN_PER_BATCH, _MAX_PER_BATCH)))
        wanted = _TARGET_ESS / adapted.efficiency / BATCHES
        per_batch = min(most, 1 << math.ceil(math.log2(wanted)))
    spent = 0.0
    for _ in range(_MAX_ATTEMPTS):
        sample = _draw(adapted, per_batch, rng)
        logs, effective = sample.logs, kish_size_of_logs(sample.logs)
        excess = np.exp(logs - log_sum(logs)) / max(_HEAVY_SHARE, _HEAVY_MULTIPLE / logs.size)
        spent += logs.size * (adapted.shares @ [each.cost_of_draw for each in adapted.samplers])
        if spent > 3 * BUDGET or not effective:
            break
        if excess.max() > 1:
            adapted = _repaired(adapted, sample, excess > 1, rng)
            per_batch = min(most, per_batch * (2 if effective < _TARGET_ESS / 4 else 1))
            continue
        if per_batch == most or sample.points.size > _MAX_NUMBERS:
            break
        mcse = _quantile_mcse(sample.values(adapted.space), logs)
        shortfall = max(_TARGET_ESS / 2 / effective, mcse / _TARGET_QUANTILE_MCSE)
        if shortfall < 1:
            break
        # An error falls as the root of the number of draws.
        per_batch = min(most, per_batch * (2 if shortfall < math.sqrt(2) else 4))
    if effective < min(_MIN_ESS, logs.size / 10):
        raise Unresolved(
            f"the effective sample size is only {effective:,.0f}, from {logs.size:,} draws"
        )
    if _pareto_index(logs) > _MAX_PARETO_INDEX or excess.max() > _REFUSED_EXCESS:
        raise Unresolved("a few draws dominate the importance weights")
    return sample


@np.errstate(all="ignore")
def _quantile_mcse(values: Values, logs: Array) -> float:
    """Estimate the largest standard error of a parameter's 95% interval's end, in its sds."""
    weights, worst, size = np.exp(logs - log_sum(logs)), 0.0, _TARGET_ESS // 2
    through = np.cumsum(weights)
    picked = np.searchsorted(through, (np.arange(size) + 0.5) / size * through[-1])
    totals = weights.reshape(BATCHES, -1).sum(axis=1)
    for x in values.values():
        for before, end, after in np.quantile(
            x[picked], [[0.015, 0.025, 0.035], [0.965, 0.975, 0.985]]
        ):
            shares = (weights * (x < end)).reshape(BATCHES, -1).sum(axis=1) / totals
            error = shares.std(ddof=1) / math.sqrt(BATCHES) * (after - before) / 0.02
            worst = float(np.fmax(worst, error / x[picked].std()))
    return worst


def _pareto_index(logs: Array) -> float:
    """Estimate the weights' tail index by Hill's estimator, from as many as PSIS takes."""
    count = int(min(3 * math.sqrt(logs.size), logs.size / 5))
    top = np.sort(logs)[-count - 1 :]
    return float(np.mean(top[1:] - top[0]))
