"""The Bayesian t-test: a standardised effect, with the noncentral t likelihood."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.parameter import Parameter
from runner.core.posterior import Fit
from runner.core.protocols import Refit
from runner.data import Totals
from runner.distributions import Distribution
from runner.distributions.noncentral import log_noncentral_t
from runner.kinds.context import Context
from runner.kinds.effect_data import EffectData, TStatistic, read_effect_data
from runner.kinds.effect_widths import factors_by_width, one_side_of, sides_weighed
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.samples import FromData
from runner.language import Expr, pinned_value
from runner.posteriors import UnivariatePosterior
from runner.results.analysis import Description
from runner.results.inputs import SampleStatistics
from runner.results.methods import MethodsText
from runner.spec import Analysis

DEFAULT_PRIOR = "cauchy(0, sqrt(2) / 2)"
_ROUDER_2009 = (
    "Rouder, J. N., Speckman, P. L., Sun, D., Morey, R. D., & Iverson, G. (2009). Bayesian t tests "
    "for accepting and rejecting the null hypothesis. Psychonomic Bulletin & Review, 16(2), "
    "225–237."
)
_WELCH_1947 = (
    "Welch, B. L. (1947). The generalization of “Student's” problem when several different "
    "population variances are involved. Biometrika, 34(1–2), 28–35."
)


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of an `effect` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        whole_line = -math.inf, math.inf
        stated = read_prior(
            settings.get("prior"), DEFAULT_PRIOR, "delta", whole_line, context, "effect"
        )
    data: EffectData | None = None
    if "data" in settings:
        with problems.collecting(settings["data"].position):
            data = read_effect_data(settings, analysis.level, context)
    problems.raise_any()
    if data is None:
        return Effect(stated, None)

    def make(totals: Totals) -> Effect:
        return Effect(stated, lambda: data.statistic(totals))

    model = make(data.totalled.totals)
    model.read_from(data.totalled, make)
    model.notes += data.notes
    model.about, model.sides = data.about, sides_weighed(analysis)
    return model


class Effect(FromData, Density):
    """A standardised effect `delta`, whose data come to a t statistic (Rouder et al., 2009).

    `find` gives that statistic. It is called late, since the first steps of a history may have
    too few rows for one.
    """

    parameters = ("delta",)
    quantities = (Parameter("delta", label="standardised effect"),)
    # What the results say of the data, beside their totals.
    about: Mapping[str, Any] = {}
    # The sign of each effect that a question weighs against none, where 0 is either sign.
    sides: Sequence[int] = ()

    def __init__(
        self, stated: PriorSpec[Distribution], find: Callable[[], TStatistic] | None
    ) -> None:
        self.stated, self.find = stated, find
        self.proper, self.has_data = stated.value.proper, find is not None

    @cached_property
    def statistic(self) -> TStatistic | None:
        """The t statistic, or None where there are no data."""
        return self.find() if self.find else None

    def prior(self, name: str, given: Values) -> Distribution:
        return self.stated.value

    def with_priors(self, priors: Mapping[str, Distribution]) -> Model:
        return Effect(replace(self.stated, value=priors["delta"]), self.find)

    def log_likelihood(self, values: Values) -> Numbers:
        if (seen := self.statistic) is None:
            return np.zeros(np.shape(values["delta"]))
        with np.errstate(over="ignore"):
            return log_noncentral_t(seen.t, seen.df, np.multiply(values["delta"], seen.root_size))

    def hints(self, name: str) -> Sequence[float]:
        return [self.statistic.effect] if self.statistic else []

    def conjugate(self) -> Fit | None:
        if self.has_data or not self.proper:
            return None
        return Fit("exact", UnivariatePosterior("delta", self.stated.value), Estimate(0.0))

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if (pinned := pinned_value(hypothesis)) is None or fit.log_evidence is None:
            return None
        evidence, error = fit.log_evidence
        return Estimate(float(self.log_likelihood({"delta": pinned[1]})) - evidence, error)

    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        if (seen := self.statistic) is None:
            return {}
        shifted = rng.normal(values["delta"] * seen.root_size)
        simulated = shifted / np.sqrt(rng.chisquare(seen.df, shifted.shape) / seen.df)
        return {"t": (np.array([seen.t]), simulated[:, None])}

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        found = super().figures(draws, level)
        if self.has_data:
            prior, sides = self.stated.value, self.sides
            found.widths = factors_by_width(self, prior, sides.index(0) if 0 in sides else None)
            if (side := next(filter(None, sides), 0)) and (half := one_side_of(prior, side)):
                found.one_sided_widths = factors_by_width(self, half, sides.index(side))
        return found

    def observations(self) -> Hashable:
        seen = self.statistic
        return seen and (float(f"{seen.t:.12g}"), float(f"{seen.df:.12g}"), *sorted(seen.sizes))

    def statement(self) -> tuple[str, Sequence[str]]:
        if self.statistic and self.statistic.unequal:
            words = (
                "Each group is normally distributed with its own variance. The effect size "
                "`delta` is the first mean minus the second, divided by the square root of the "
                "average variance. `t` is Welch's statistic, and `v1` and `v2` are the sample "
                "variances."
            )
            return words, [
                "t ~ noncentral_t(df, delta * sqrt((v1 + v2) / 2 / (v1 / n1 + v2 / n2)))"
            ]
        two = self.statistic and len(self.statistic.sizes) == 2
        subject = (
            "Both groups are normally distributed with a common standard deviation, and the "
            "effect size `delta` is the first mean minus the second"
            if two
            else "The values are normally distributed, and the effect size `delta` is their mean"
        )
        shape = (
            "n1 + n2 - 2, delta * sqrt(n1 * n2 / (n1 + n2))" if two else "n - 1, delta * sqrt(n)"
        )
        return f"{subject}, in standard deviations.", [f"t ~ noncentral_t({shape})"]

    def describe(self, fit: Fit) -> Description:
        found = Description(prior={"delta": self.stated.described()})
        found.methods = _methods(welch=bool(self.statistic and self.statistic.unequal))
        if (seen := self.statistic) is None:
            return found
        sizes = zip(("n",) if len(seen.sizes) == 1 else ("n1", "n2"), seen.sizes, strict=True)
        totals = {"t": seen.t, "df": seen.df, **dict(sizes), "d": seen.effect}
        if data := self.data_with(totals):
            samples = [SampleStatistics(**each) for each in seen.samples]
            found.data = structs.replace(data, samples=samples, **self.about)
        return found


def _methods(welch: bool) -> MethodsText:
    text = (
        "We used a Bayesian t-test (Rouder et al., 2009), in which the t statistic has a "
        "noncentral t distribution given the standardised effect `delta`."
    )
    if not welch:
        return MethodsText(text=text, references=[_ROUDER_2009])
    text += (
        " Each group had its own variance, so the statistic and its degrees of freedom were those "
        "of Welch (1947), and the effect was standardised by the square root of the average "
        "variance."
    )
    return MethodsText(text=text, references=[_ROUDER_2009, _WELCH_1947])
