"""Models of a ratio of totals, whose variance is estimated from independent units.

The likelihood is a quasi-likelihood (Wedderburn, 1974): the usual deviance, divided by the design
effect. That divisor is itself an estimate. Integrating it out gives the tails of Student's t.
"""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import refusal
from runner.core.estimate import Estimate
from runner.core.model import Density, Groups
from runner.core.parameter import Parameter
from runner.core.posterior import Fit
from runner.core.protocols import Alternative, Prediction, Refit
from runner.data import Totals
from runner.distributions import Distribution, Improper, Tabulated
from runner.distributions.saddle import binomial_fall, deviance
from runner.kinds.context import Context
from runner.kinds.counted import Counted
from runner.kinds.grouped import Grouped, independent
from runner.kinds.priors import PriorSpec
from runner.kinds.samples import Batch, FromData, Priors, Sample, no_tie
from runner.kinds.unit_estimates import SIZE
from runner.language import Expr, pinned_value, tied_names
from runner.posteriors import UnivariatePosterior
from runner.results.analysis import Description
from runner.spec import Node
lazy from runner.posteriors.copula import StudentCopula, cholesky

# With this many degrees of freedom, a t's 95% interval is within 0.25% of the normal's. The design
# effect is then taken as known, which keeps a beta or a gamma prior conjugate.
MANY_DF = 500


class UnitSample(Sample):
    """One group's estimate, with the variance and the degrees of freedom that its units give."""

    sufficient = ("estimate", "variance", "df")
    # The kind's model of independent rows, whose priors this one takes.
    plain: ClassVar[type[Sample]]
    # What the parameter is, as the start of a sentence.
    meaning: ClassVar[str]
    # Whether the numerator is a count, and whether the denominator bounds it.
    counts: ClassVar[bool] = False
    bounded: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def ratio(cls, row: Values) -> tuple[Numbers, Numbers]:
        """Return what rows add to the numerator and the denominator, from their layout's terms."""

    @abstractmethod
    def deviance(self, x: Numbers) -> Numbers:
        """Return about the square of how many standard errors `x` lies from the estimate."""

    @abstractmethod
    def closed_form(self) -> tuple[Distribution, Numbers] | None:
        """Return the posterior and the log evidence, if they have a closed form."""

    @abstractmethod
    def is_flat(self) -> bool:
        """Say whether the prior is so broad that it tells nothing of any other group."""

    @classmethod
    def read_prior(cls, node: Node | None, context: Context) -> PriorSpec[Any]:
        return cls.plain.read_prior(node, context)

    @classmethod
    def shown(cls, totals: Mapping[str, Numbers]) -> dict[str, Numbers]:
        return cls.plain.shown(totals)

    def check(self) -> None:
        """Refuse totals whose units can't show a variance."""
        estimate, variance, df = (self.totals[name] for name in self.sufficient)
        if np.any(few := ~(np.asarray(df) >= 1) | ~np.isfinite(estimate + variance)):
            raise refusal(
                f"There are too few units{self.which(few)} to estimate the variance between units.",
                "Give each group two units or more, and one more for each column of `adjust_for`. "
                "Check that `unit` names the sampling unit, such as the user, and not the group.",
            )
        if np.any(alike := np.asarray(variance) <= 0):
            raise refusal(
                f"The units{self.which(alike)} do not vary at all, so they give no interval.",
                "Check `value`, and that no column of `adjust_for` repeats it.",
            )

    @np.errstate(all="ignore")
    def log_likelihood(self, values: Values) -> Numbers:
        df, fall = self.totals["df"], self.deviance(values[self.parameters[0]])
        known = self.counts & (np.asarray(df) >= MANY_DF)
        return np.where(known, -fall / 2, -(df + 1) / 2 * np.log1p(fall / df))

    def hints(self, name: str) -> list[float]:
        estimate, error = self.totals["estimate"], np.sqrt(self.totals["variance"])
        low, high = self.quantities[0].support
        return [float(x) for x in estimate + error * np.array([0, 1, -1]) if low < x < high]

    def information(self) -> Array:
        return np.asarray(self.totals["units"])

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            f"{self.meaning}. Units are independent, but rows within a unit may be correlated. "
            "The standard error is cluster-robust, from a leave-one-unit-out jackknife."
        )
        shape = " (on the scale of the deviance)" * self.counts
        line = f"estimate ~ student_t(units - 1, {self.parameters[0]}, standard_error){shape}"
        return words, [line]

    def batch(self) -> Batch | None:
        self.check()
        found = self.closed_form()
        return found and ({self.parameters[0]: found[0]}, found[1] if self.proper else None)

    def conjugate(self) -> Fit | None:
        if (found := self.batch()) is None:
            return None
        ((name, posterior),) = found[0].items()
        evidence = None if found[1] is None else Estimate(float(found[1]))
        return Fit("exact", UnivariatePosterior(name, posterior), evidence)

    def marginal(self) -> Distribution:
        """Return the posterior under a continuous prior, in closed form or else by quadrature."""
        if found := self.closed_form():
            return found[0]
        (name,) = self.parameters
        prior = self.prior(name, {})
        return Tabulated.of(
            lambda x: np.asarray(prior.log_density(x) + self.log_likelihood({name: x})),
            float(prior.low),
            float(prior.high),
            np.array(self.hints(name)),
        )

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if (pinned := pinned_value(hypothesis)) is None or fit.log_evidence is None:
            return None
        (low, high), (evidence, error) = self.quantities[0].support, fit.log_evidence
        if not low <= pinned[1] <= high:
            return None
        return Estimate(float(self.log_likelihood(dict([pinned]))) - evidence, error)

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        raise refusal(
            "`predict` counts independent trials or events, and here the rows are not independent.",
            f"Ask about `{self.parameters[0]}` itself.",
        )


class UnitCount(UnitSample):
    """A proportion or a rate, as from fewer independent trials or less exposure."""

    plain: ClassVar[type[Counted]]
    counts = True

    def __init__(self, stated: PriorSpec[Distribution], totals: Mapping[str, Numbers]) -> None:
        super().__init__(stated, totals)
        self.proper = stated.value.proper
        self.size = totals[SIZE] / totals["design_effect"]
        self.seen = totals["estimate"] * self.size
        effective = dict(zip(self.plain.sufficient, (self.seen, self.size), strict=True))
        self.effective = self.plain(stated, effective)

    @classmethod
    def ratio(cls, row: Values) -> tuple[Numbers, Numbers]:
        return row[cls.plain.sufficient[0]], row[cls.plain.sufficient[1]]

    def prior(self, name: str, given: Values) -> Distribution:
        return self.effective.prior(name, given)

    def other_priors(self) -> Mapping[str, PriorSpec[Any]]:
        return self.effective.other_priors()

    def is_flat(self) -> bool:
        prior = self.stated.value
        whole = (prior.low, prior.high) == self.plain.range
        return whole and (isinstance(prior, Improper) or self.effective.is_vague())

    @np.errstate(all="ignore")
    def deviance(self, x: Numbers) -> Numbers:
        if self.bounded:
            return 2 * binomial_fall(self.seen, self.size - self.seen, x)
        return 2 * deviance(self.seen, self.size * x)

    @np.errstate(all="ignore")
    def closed_form(self) -> tuple[Distribution, Numbers] | None:
        if np.any(self.totals["df"] < MANY_DF) or not (found := self.effective.batch()):
            return None
        ((name, posterior),) = found[0].items()
        x = posterior.quantile(0.5)
        joint = self.log_likelihood({name: x}) + self.stated.value.log_density(x)
        return posterior, joint - posterior.log_density(x)


class LinkedGroups(FromData, Density):
    """Groups that share units, so that their errors are correlated.

    The signed roots of their deviances have a multivariate t distribution. Under flat priors, each
    group keeps its own posterior, and that distribution's copula joins them.
    """

    groups: Groups

    def __init__(self, apart: Grouped, correlation: Array) -> None:
        self.apart, self.correlation, self.proper = apart, correlation, apart.proper
        self.groups = Groups(apart.groups.labels, apart.groups.parameters, apart.groups.totals)
        self.parameters = tuple(self.names)
        members = map(apart.member, range(len(self.parameters)))
        self.members: dict[str, Any] = dict(zip(self.parameters, members, strict=True))
        self.df = float(apart.sums["df"].min())

    @property
    def quantities(self) -> Sequence[Parameter]:
        return self.apart.quantities

    def prior(self, name: str, given: Values) -> Distribution:
        prior: Distribution = self.members[name].prior(name, given)
        return prior

    def hints(self, name: str) -> Sequence[float]:
        return list(self.members[name].hints(name))

    @np.errstate(all="ignore")
    def log_likelihood(self, values: Values) -> Numbers:
        roots = [
            np.sign(values[name] - each.totals["estimate"]) * np.sqrt(each.deviance(values[name]))
            for name, each in self.members.items()
        ]
        whitened = np.stack(np.broadcast_arrays(*roots), axis=-1) @ self._whitening
        distance = np.nan_to_num(np.sum(whitened**2, axis=-1), nan=np.inf, posinf=np.inf)
        return -(self.df + len(roots)) / 2 * np.log1p(distance / self.df)

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(cholesky(self.correlation)).T

    def _is_flat(self) -> bool:
        return all(each.is_flat() for each in self.members.values())

    def conjugate(self) -> Fit | None:
        for each in self.members.values():
            each.check()
        if not self._is_flat():
            return None
        marginals = [each.marginal() for each in self.members.values()]
        method = "quadrature" if any(isinstance(x, Tabulated) for x in marginals) else "exact"
        posterior = StudentCopula(self.parameters, marginals.__getitem__, self.correlation, self.df)
        return Fit(method, posterior, None)

    def alternatives(self) -> Sequence[Alternative] | None:
        """Beside a flat prior, only those that are as quick to fit."""
        found = []
        for each in self.apart.alternatives() or ():
            assert isinstance(each.model, Grouped)
            other = LinkedGroups(each.model, self.correlation)
            if other._is_flat() or not self._is_flat():
                found.append(replace(each, model=other))
        return found

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if tied_names(hypothesis):
            raise no_tie(hypothesis)
        return None

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        return self.apart.prediction(size, label, others)

    def statement(self) -> tuple[str, Sequence[str]]:
        words, lines = self.apart.member(0).statement()
        return f"{words} Groups that share units are compared as paired data.", lines

    def observations(self) -> Hashable:
        return self.apart.observations(), self.correlation.tobytes()

    def describe(self, fit: Fit) -> Description:
        self.apart.totalled, self.apart.units = self.totalled, self.units
        return self.apart.describe(fit)


def unit_model(kind: type[UnitSample], totals: Totals, priors: Priors) -> FromData:
    """Return the model of one sample of units, or of groups that may share some."""
    sums = dict(totals.sums)
    correlation = sums.pop("correlation", None)
    model = independent(kind, replace(totals, sums=sums), priors)
    if isinstance(model, Grouped) and correlation is not None:
        return LinkedGroups(model, correlation)
    return model
