"""Random-effects meta-analysis. Given tau all else is normal, so only tau is left to the method."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, refusal
from runner.core.model import Groups, Model
from runner.core.parameter import POSITIVE, Parameter
from runner.core.posterior import Fit, Posterior
from runner.data import Totals
from runner.distributions import Distribution, Improper
from runner.distributions.continuous import Normal
from runner.kinds.context import Context
from runner.kinds.hierarchical import Hierarchical, Priors, check_prior_keys
from runner.kinds.meta_data import file_order, read_studies
from runner.kinds.meta_posterior import MetaPosterior, Studies
from runner.kinds.priors import read_prior
from runner.results.analysis import Description
from runner.results.meta import MEASURE_NAMES, RATIOS, MetaResult
from runner.results.methods import MethodsText
from runner.spec import Analysis, Node

_EXAMPLE = '{mu: flat, tau: "halfnormal(0.5)"}'
_SOURCE = (
    "Higgins, J. P. T., Thompson, S. G., & Spiegelhalter, D. J. (2009). A re-evaluation of "
    "random-effects meta-analysis. Journal of the Royal Statistical Society: Series A, 172(1), "
    "137–159."
)
_LIMITS = {"mu": (-math.inf, math.inf), "tau": (0.0, math.inf)}


def build(analysis: Analysis, context: Context) -> Model:
    """Build the normal random-effects model of a `meta` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        priors = _read_priors(settings["prior"], context)
    totalled = None
    if "data" in settings:
        with problems.collecting(settings["data"].position):
            totalled = read_studies(settings, context)
    problems.raise_any()
    # On a grid of mu, only its points are possible, so it can't be integrated out.
    parameters = ("tau", "mu") if "grid" in settings and "mu" in settings["grid"] else ("tau",)

    def make(totals: Totals) -> Meta:
        se = np.where(totals.rows > 0, totals.sums["se"], np.inf)
        return Meta(priors, parameters, totals.labels or [], totals.sums["estimate"], se)

    if totalled is None:
        if not all(each.value.proper for each in priors.values()):
            raise settings["prior"].refusal(
                "With no data, the posterior is the prior, and this one is improper.",
                "Add `data`, or give proper priors such as `normal(0, 1)` in place of `flat`.",
            )
        return Meta(priors, parameters, [], np.empty(0), np.empty(0))
    model = make(totalled.totals)
    model.read_from(totalled, make)
    order = file_order(settings, model.labels, context)
    if "measure" in settings or order:
        measure = settings["measure"].value if "measure" in settings else None
        model.about = MetaResult(measure=measure, order=order)
    return model


def _read_priors(node: Node, context: Context) -> Priors:
    check_prior_keys(node, list(_LIMITS), _EXAMPLE)
    problems, priors = Problems(), {}
    for name, limits in _LIMITS.items():
        with problems.collecting():
            priors[name] = read_prior(node[name], "", name, limits, context, "meta")
    if "mu" in priors and not _is_flat_or_normal(priors["mu"].value):
        problems.add(
            f"The prior of `mu` must be flat or normal, not `{clip(node['mu'].text)}`.",
            "Write `flat` or `normal(0, 1)`, say. For another prior, use `kind: model` with "
            "`estimate ~ normal(mu, sqrt(se^2 + tau^2))`.",
            node["mu"].position,
        )
    problems.raise_any()
    return priors


def _is_flat_or_normal(mu: Distribution) -> bool:
    return isinstance(mu, Normal | Improper) and (mu.low, mu.high) == _LIMITS["mu"]


class Meta(Hierarchical):
    """A study whose standard error is infinite has not reported yet."""

    population = (
        Parameter("mu", label="mean effect", unit="data"),
        Parameter(
            "tau",
            support=POSITIVE,
            label="between-study standard deviation",
            unit="data",
            role="secondary",
        ),
        Parameter("theta_new", label="effect in a new study", unit="data", role="secondary"),
    )
    member = Parameter("theta", label="effect", unit="data", role="secondary"), "study"
    about: MetaResult | None = None

    def __init__(
        self,
        priors: Priors,
        parameters: tuple[str, ...],
        labels: Sequence[str],
        estimates: Array,
        se: Array,
    ) -> None:
        super().__init__(priors)
        self.parameters, self.labels = parameters, labels
        self.studies = Studies(estimates, se, priors["mu"].value)
        self.has_data, self.cost = self.studies.count > 0, max(1, self.studies.count // 8)
        if labels:
            self.groups = Groups(labels, ("theta",), {"estimate": estimates, "se": se}, False)

    @property
    def _measure_name(self) -> str:
        measure = self.about and self.about.measure
        if not measure:
            return ""
        scale = "log " if measure in RATIOS else "z-transformed " * (measure == "correlation")
        return scale + MEASURE_NAMES[measure]

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        every = [*self.population, *([self.groups.across(*self.member)] if self.groups else [])]
        if not (name := self._measure_name):
            return every
        labels = {"mu": f"pooled {name}", "theta_new": f"{name} in a new study", "theta": name}
        return [replace(each, label=labels.get(each.name, each.label)) for each in every]

    def describe(self, fit: Fit) -> Description:
        found = super().describe(fit)
        found.meta, name = self.about, self._measure_name or "estimate"
        found.methods = MethodsText(
            text=f"The studies' {name}s were pooled by a Bayesian random-effects meta-analysis, "
            "with normal effects and known standard errors (Higgins et al., 2009).",
            references=[_SOURCE],
        )
        return found

    def hints(self, name: str) -> Sequence[float]:
        estimates, se = self.studies.seen
        if not se.size:
            return ()
        return [float(estimates.mean())] if name == "mu" else [estimates.std(), se.min(), se.max()]

    def conjugate(self) -> Fit | None:
        tau = self.priors["tau"].value
        if not tau.proper and self.studies.count < (least := 2 + self.studies.flat):
            raise refusal(
                f"The posterior is improper: under a flat prior on `tau`, at least {least} "
                "studies are needed.",
                "Give `tau` a proper prior, such as `halfnormal(0.5)`.",
            )
        return None

    def log_evidence_given(self, values: Values) -> Array:
        studies = self.studies
        centre, sd, log_scatter = studies.combined(values["tau"])
        if "mu" in values:
            return np.asarray(log_scatter + Normal(values["mu"], sd).log_density(centre))
        if studies.flat:
            return np.asarray(log_scatter)
        mean, spread = studies.belief
        return np.asarray(log_scatter + Normal(mean, np.hypot(spread, sd)).log_density(centre))

    def log_density_of(self, name: str, x: float, values: Values) -> Numbers:
        index = self.index_of(name, "theta_new", "mu")
        return self.studies.conditional(values, index).log_density(x)

    def hierarchy(self, base: Posterior) -> MetaPosterior:
        return MetaPosterior(base, self.groups, self.studies)

    def unobserved(self) -> Self:
        nothing = np.zeros(len(self.labels))
        return type(self)(self.priors, self.parameters, self.labels, nothing, nothing + np.inf)

    def with_priors(self, priors: Mapping[str, Distribution]) -> Model | None:
        changed = self.under(priors).priors
        if not _is_flat_or_normal(changed["mu"].value):
            return None
        studies = self.studies.estimates[:-2], self.studies.se[:-2]
        return Meta(changed, self.parameters, self.labels, *studies)

    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        if not self.has_data:
            return {}
        estimates, se = (x[:: math.ceil(x.size / most_rows)] for x in self.studies.seen)
        simulated = rng.normal(values["mu"][:, None], np.hypot(values["tau"][:, None], se))
        # Equal arms or rounding give estimates of exactly 0, which are no sign of a point mass.
        return {"estimate": (np.where(estimates == 0, 1e-300, estimates), simulated)}

    def observations(self) -> Hashable:
        return tuple(sorted(zip(*(x.tolist() for x in self.studies.seen), strict=True)))

    def overall(self) -> Mapping[str, float]:
        return {"studies": self.studies.count}

    def statement(self) -> tuple[str, Sequence[str]]:
        return (
            "Each study estimates its own true effect `theta`, with a known standard error. The "
            "true effects are normally distributed with mean `mu` and standard deviation `tau`, "
            "and `theta_new` is the effect in a new study.",
            ["estimate ~ normal(theta, se)", "theta ~ normal(mu, tau)"],
        )
