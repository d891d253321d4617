"""One model's marginal likelihood: in closed form given each g, and sampled over the g."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.core.posterior import BATCHES, STANDARD_ERRORS
from runner.distributions.positive import InverseGamma
from runner.kinds.anova.design import AnovaDesign, Terms
from runner.kinds.regression.gaussian import Factorisation, LinearMixed
from runner.kinds.regression.glmm import GroupEffects
from runner.numerics.lattice import even_shares

# Points are worked on in runs of about this many cells.
_CELLS = 1 << 19
# Past this log g, rounding swamps the residuals. Unless the fit is all but exact, the mass beyond
# it is below `_TRUNCATION`, and so is the mass below the first.
_MIN_LOG_G, _MAX_LOG_G, _TRUNCATION = -20.0, 25.0, 1e-4
# A Bayes factor is a ratio of two evidences, so this error in each keeps its log within 0.02.
_TOLERANCE = 0.01
# The points in each batch, at each attempt to reach that.
_PER_BATCH = (64, 256, 1024, 4096, 16_384)
# Each axis is probed at these multiples of its sd: closely in the bulk, and out to 33.
_PROBES = np.sinh(np.linspace(-4.2, 4.2, 33))
# The log density is interpolated into this many cells between two probes.
_REFINEMENT = 16
# The probes settle in a few sweeps, and in about a dozen where millions of rows narrow a g.
_MAX_SWEEPS = 40
# This share of a proposal is the density to this power, which covers the tails (Hesterberg, 1995).
_DEFENSIVE_SHARE, _DEFENSIVE_POWER = 0.03, 0.4
# A fitted dependence is widened by this factor, lest its tails be too light.
_INFLATION = 1.1


class GPriorModel:
    """One model's density of its log g, with the effects and sigma integrated out.

    The g are ordered: each term of factors alone, the covariates if there are any, and each random
    term. Points are shaped (g, point). The response is standardised, which changes no Bayes factor.
    """

    def __init__(self, design: AnovaDesign, model: Terms, scales: Mapping[str, float]) -> None:
        self.basis = design.covariate_basis(model)
        factors = [design.terms[place] for place in model if not design.has_covariate(place)]
        widths = [*map(design.width, factors), *filter(None, [len(self.basis[0])])]
        kinds = ["fixed"] * len(factors) + ["covariate"] * (len(widths) - len(factors))
        # Which g each column after the grand mean has, and each effect of each random factor.
        self._of_columns = np.repeat(np.arange(len(widths)), widths)
        self._of_effects, groups = [], []
        prior = InverseGamma(0.5, scales["random"] ** 2 / 2)
        random = design.random_columns(design.design.frame)
        for (codes, z), terms in zip(random, design.within, strict=True):
            places = len(kinds) + np.arange(len(terms))
            self._of_effects.append(np.repeat(places, [*map(design.width, terms)]))
            kinds += ["random"] * len(terms)
            groups.append(GroupEffects(codes, int(codes.max()) + 1, z, [prior] * z.shape[1]))
        self.scales = np.array([scales[kind] for kind in kinds])
        x = design.model_matrix(model, design.columns, self.basis)
        self.linear = LinearMixed(x, (design.y - design.y.mean()) / design.y.std(), 1.0, groups)
        self.effects = x.shape[1] + sum(group.size for group in groups)

    @np.errstate(divide="ignore")
    def factorise(self, log_g: Array, sigma: Array) -> Factorisation:
        """Return the normal posterior of the effects, given each point's g and sigma."""
        precision = np.zeros((sigma.size, self.linear.p))
        precision[:, 1:] = (np.exp(-log_g[self._of_columns]) / sigma**2).T
        sds = sigma * np.exp(log_g / 2)
        roots = [np.eye(len(own))[:, :, None] * sds[own] for own in self._of_effects]
        return self.linear.factorise(sigma, roots, np.zeros(self.linear.p), precision)

    @np.errstate(all="ignore")
    def residuals(self, log_g: Array) -> tuple[Array, Array]:
        """Return each point's penalised sum of squares, and its log likelihood apart from that."""
        step, found = max(1, _CELLS // (self.linear.gram.size + self.pooled_cells)), []
        for start in range(0, log_g.shape[1], step):
            own = log_g[:, start : start + step]
            solved = self.factorise(own, np.ones(own.shape[1]))
            squares = solved.lower[:, -1, -1] ** 2 - 1
            found.append([squares, solved.log_marginal + squares / 2])
        squares, rest = np.hstack(found)
        return squares, rest

    @property
    def pooled_cells(self) -> int:
        """The cells that the largest random factor takes for each point."""
        return self.linear.information.size if self.linear.first else 0

    @np.errstate(all="ignore")
    def log_density(self, log_g: Array) -> Array:
        """Return the log of prior times likelihood, up to a constant that all models share."""
        squares, rest = self.residuals(log_g)
        # Each g is inverse_gamma(1/2, scale² / 2), and this is the density of its log.
        ratio = np.log(self.scales**2 / 2)[:, None] - log_g
        prior = (ratio / 2 - np.exp(ratio) - math.log(math.pi) / 2).sum(axis=0)
        logs = prior + rest - (self.linear.rows - 1) / 2 * np.log(squares / self.linear.rows)
        return np.asarray(np.where(np.isfinite(logs), logs, -np.inf))


class Integral(NamedTuple):
    """A log integral, with the points (axis, batch, point) and log weights that gave it."""

    log: Estimate
    points: Array
    log_weights: Array


class _AxisProposal:
    """A density that is constant within each of many cells, from a log density at a few probes."""

    def __init__(self, probes: Array, logs: Array) -> None:
        probes, first = np.unique(probes, return_index=True)
        places = np.arange((probes.size - 1) * _REFINEMENT + 1) / _REFINEMENT
        self.edges = np.interp(places, np.arange(probes.size), probes)
        self.widths = np.diff(self.edges)
        middles = self.edges[:-1] + self.widths / 2
        fine = np.interp(middles, probes, np.maximum(logs[first] - logs.max(), -700))
        own, wide = (np.exp(power * fine) * self.widths for power in (1, _DEFENSIVE_POWER))
        own /= own.sum()
        self.mean = float(own @ middles)
        self.sd = math.sqrt(own @ (middles - self.mean) ** 2)
        self.masses = (1 - _DEFENSIVE_SHARE) * own + _DEFENSIVE_SHARE * wide / wide.sum()

    def at(self, shares: Array) -> tuple[Array, Array]:
        """Return the quantiles at these shares, and the log density there."""
        below = np.append(0, np.cumsum(self.masses))
        highest: Numbers = np.nextafter(below[-1], 0)
        shares = np.minimum(shares, highest)
        cells = np.searchsorted(below, shares, "right") - 1
        return np.interp(shares, below, self.edges), np.log(self.masses / self.widths)[cells]


def _fit_axes(log_density: Callable[[Array], Array], start: Array) -> list[_AxisProposal]:
    """Tabulate the density along each axis, through a centre that moves to their means."""
    centre, width, count = start, np.ones(start.size), start.size
    for _ in range(_MAX_SWEEPS):
        probes = np.clip(centre[:, None] + width[:, None] * _PROBES, _MIN_LOG_G, _MAX_LOG_G)
        points = np.where(np.eye(count, dtype=bool)[:, :, None], probes, centre[:, None, None])
        logs = log_density(points.reshape(count, -1)).reshape(count, -1)
        top = logs.max(axis=1)
        if not np.isfinite(top).all():
            raise _exact_fit()
        axes = [_AxisProposal(*each) for each in zip(probes, logs, strict=True)]
        mean, sd = np.array([(each.mean, each.sd) for each in axes]).T
        settled = (np.abs(mean - centre) < sd / 2) & (width < 2 * sd) & (sd < 2 * width)
        # Probes that are too far apart make a peak look narrower than it is.
        centre, width = mean, np.maximum(sd, width / 4)
        if settled.all():
            break
    if ((probes == _MAX_LOG_G) & (logs > top[:, None] + math.log(_TRUNCATION))).any():
        raise _exact_fit()
    return axes


def _exact_fit() -> Exception:
    return refusal(
        "These terms fit the response exactly or almost exactly, so there is too little residual "
        "variance to test their effects against.",
        "Check that the response was not computed from the predictors, and that no rows are "
        "duplicated.",
    )


def integrate(model: GPriorModel, rng: np.random.Generator) -> Integral:
    """Integrate over the log g by importance sampling, on randomly shifted lattices.

    In a balanced design the g are nearly independent, so the first proposal is a product. If its
    error is too large, it is given the dependence of the weighted points, as a normal copula.
    """
    count = model.scales.size
    if not count:
        log = model.log_density(np.empty((0, 1)))
        return Integral(Estimate(float(log[0])), np.empty((0, 1, 1)), log[None])
    axes = _fit_axes(model.log_density, np.log(model.scales**2) + 1)
    shift: Numbers = np.zeros((count, 1))
    root: Numbers = np.eye(count)
    for per_batch in _PER_BATCH:
        standard = special.ndtri(even_shares(count, per_batch, rng))
        scores = shift + root @ standard
        shares = special.ndtr(scores)
        points, logs = np.stack([axis.at(x) for axis, x in zip(axes, shares, strict=True)], axis=1)
        copula = (scores**2 - standard**2).sum(axis=0) / 2 - np.log(np.diagonal(root)).sum()
        log_weights = model.log_density(points) - logs.sum(axis=0) - copula
        weights = np.exp(log_weights - log_weights.max())
        means = weights.reshape(BATCHES, -1).mean(axis=1)
        error = STANDARD_ERRORS * means.std(ddof=1) / means.mean() / math.sqrt(BATCHES)
        if (error := float(error) + _TRUNCATION) <= _TOLERANCE:
            evidence = Estimate(float(log_weights.max() + math.log(means.mean())), error)
            shape = BATCHES, per_batch
            return Integral(evidence, points.reshape(count, *shape), log_weights.reshape(shape))
        shift = np.average(scores, axis=1, weights=weights)[:, None]
        spread = (scores - shift) * weights @ (scores - shift).T / weights.sum()
        # One more point's worth of independence keeps the matrix whole when few points count.
        root = _INFLATION * np.linalg.cholesky(spread + np.eye(count) / weights.sum())
    raise refusal(
        "A model's Bayes factor could not be computed to within 2%: some of its terms are nearly "
        "confounded.",
        "Remove a term that repeats another, such as a random factor with a level for each row.",
    )
