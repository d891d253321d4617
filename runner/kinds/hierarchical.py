"""What `meta` and partial pooling share: groups drawn from a population, with a prior on that."""

import math
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, listing, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.parameter import Parameter
from runner.core.posterior import Fit, Posterior
from runner.core.protocols import (
    Refit,
    Simulator,
)
from runner.distributions import Atoms, Distribution
from runner.kinds.priors import PriorSpec
from runner.kinds.samples import FromData
from runner.language import Expr, pinned_value, tied_names
from runner.posteriors.hierarchy import Hierarchy
from runner.results.analysis import Description
from runner.spec import Node

Priors = Mapping[str, PriorSpec[Distribution]]
# So many terms of the likelihood are computed at once, which fits the processor's cache.
_TERMS_AT_ONCE = 1 << 16


def check_prior_keys(prior: Node | None, names: Sequence[str], example: str) -> None:
    """Refuse a `prior` that is not a mapping of the hyperparameters in `names`."""
    if prior and not prior.is_mapping:
        raise prior.refusal(
            f"Here `prior` is a mapping of {' and '.join(f'`{name}`' for name in names)}, which "
            "describe the population.",
            f"Write `prior: {example}`.",
        )
    problems = Problems()
    for key, _ in prior.items() if prior else []:
        if prior and key not in names:
            cause = f"`{clip(key)}` takes no prior here: only {listing(names)} do."
            problems.add(cause, suggest(key, names), prior.key(key).position)
    problems.raise_any()


class Hierarchical(FromData, Density):
    """Groups drawn from a population.

    The groups are integrated out in closed form, which leaves only the hyperparameters,
    `parameters`, to a numerical method.
    """

    # The population's centre and spread, and then a group not yet seen.
    population: ClassVar[tuple[Parameter, Parameter, Parameter]]
    # One group's own parameter, and what a group is called.
    member: ClassVar[tuple[Parameter, str]]
    discrete_data = False

    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.proper = all(each.value.proper for each in priors.values())
        self._supports: dict[tuple[str, float, int], Estimate] = {}

    def hierarchy(self, base: Posterior) -> Hierarchy:
        """Extend a posterior of the hyperparameters to the groups."""
        raise NotImplementedError

    def unobserved(self) -> Self:
        """Return the same groups with no data, whose posterior is the prior."""
        raise NotImplementedError

    def log_evidence_given(self, values: Values) -> Array:
        """Return the log likelihood of flat arrays of hyperparameters, groups integrated out."""
        raise NotImplementedError

    def log_density_of(self, name: str, x: float, values: Values) -> Numbers:
        """Return the log density at `x` of a parameter that is integrated out, given `values`."""
        raise NotImplementedError

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        return [*self.population, *([self.groups.across(*self.member)] if self.groups else [])]

    def index_of(self, name: str, *extras: str) -> int:
        """Return the place of a group's parameter, or of one of the `extras` that follow them."""
        return [*self.names[len(self.population) :], *extras].index(name)

    def prior(self, name: str, given: Values) -> Distribution:
        return self.priors[name].value

    def under(self, priors: Mapping[str, Distribution]) -> Self:
        """Return the same model with these hyperparameters' priors replaced."""
        other = copy(self)
        changed = {name: replace(self.priors[name], value=each) for name, each in priors.items()}
        Hierarchical.__init__(other, {**self.priors, **changed})
        return other

    @np.errstate(all="ignore")
    def log_likelihood(self, values: Values) -> Numbers:
        arrays = np.broadcast_arrays(*(np.asarray(values[name], float) for name in self.parameters))
        flat = dict(zip(self.parameters, map(np.ravel, arrays), strict=True))
        logs, step = np.zeros(arrays[0].size), 1 + _TERMS_AT_ONCE // self.cost
        for start in range(0, logs.size if self.has_data else 0, step):
            part = slice(start, start + step)
            logs[part] = self.log_evidence_given({name: x[part] for name, x in flat.items()})
        return logs.reshape(arrays[0].shape)

    def complete(self, posterior: Posterior) -> Posterior:
        whole = self.hierarchy(posterior).with_kin(self.hierarchy)
        whole.names = self.names
        return whole

    def complete_prior(self, prior: Posterior) -> Posterior:
        return self.unobserved().complete(prior)

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if tied_names(hypothesis):
            raise refusal(
                f"`{clip(hypothesis.source)}` has no Bayes factor when groups are drawn from one "
                "population.",
                f"Test `{self.population[1].name} == 0`, which says that the groups do not "
                "differ, or a range such as `abs(a - b) < 0.01`.",
            )
        if (pinned := pinned_value(hypothesis)) is None or fit.log_evidence is None:
            return None
        name, value = pinned
        low, high = self.limits(name)
        if name not in self.names or (fit.method == "grid" and name in self.parameters):
            return None
        if not low <= value <= high:
            raise refusal(
                f"`{clip(hypothesis.source)}` is outside the range of `{name}`.",
                f"Use a value from {low:g} to {high:g}.",
            )
        if (key := (name, value, id(fit))) not in self._supports:
            found, (whole, error) = self._evidence_at(name, value, refit), fit.log_evidence
            self._supports[key] = Estimate(found.value - whole, found.error + error)
        return self._supports[key]

    def _evidence_at(self, name: str, value: float, refit: Refit) -> Estimate:
        """By fitting afresh, as the point may lie far out in the posterior's tail."""
        if self.parameters == (name,):
            return Estimate(float(self.log_likelihood({name: value})))
        if name in self.parameters:
            return _evidence(_Marginalised(self.under({name: Atoms(value)})), refit)
        after, before = (
            _evidence(_Marginalised(each, (name, value)), refit)
            for each in (self, self.unobserved())
        )
        return Estimate(after.value - before.value, after.error + before.error)

    def describe(self, fit: Fit) -> Description:
        priors = {each.name: self.priors[each.name].described() for each in self.population[:2]}
        return Description(prior=priors, data=self.data_with(self.overall()))

    def overall(self) -> Mapping[str, float]:
        """Return the data's totals over all the groups."""
        raise NotImplementedError


def _evidence(model: Model, refit: Refit) -> Estimate:
    return refit(model).log_evidence or Estimate(math.nan)


class _Marginalised(Density):
    """The hyperparameters alone, fitted only for the evidence.

    With `pinned`, that is the joint density of the data and of one value of a group's parameter.
    """

    def __init__(self, whole: Hierarchical, pinned: tuple[str, float] | None = None) -> None:
        self.whole, self.pinned = whole, pinned
        self.parameters, self.cost = whole.parameters, whole.cost
        self.discrete_data = whole.discrete_data and not pinned

    @property
    def quantities(self) -> Sequence[Parameter]:
        return self.whole.quantities

    def statement(self) -> tuple[str, Sequence[str]]:
        return self.whole.statement()

    def describe(self, fit: Fit) -> Description:
        return self.whole.describe(fit)

    def observations(self) -> Hashable:
        return self.whole.observations()

    def prior(self, name: str, given: Values) -> Distribution:
        return self.whole.prior(name, given)

    def hints(self, name: str) -> Sequence[float]:
        return self.whole.hints(name)

    def matches(self, values: Values, rng: np.random.Generator) -> Array:
        assert isinstance(self.whole, Simulator)
        return self.whole.matches(values, rng)

    def log_likelihood(self, values: Values) -> Numbers:
        logs = self.whole.log_likelihood(values)
        return logs + self.whole.log_density_of(*self.pinned, values) if self.pinned else logs
