"""Partial pooling: the groups' proportions come from one beta, of mean mu and correlation rho."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, refusal
from runner.core.model import Groups, Model
from runner.core.parameter import UNIT_INTERVAL, Element, Parameter
from runner.core.posterior import Posterior
from runner.core.protocols import (
    Prediction,
)
from runner.data import Totalled, Totals
from runner.distributions.continuous import Beta
from runner.distributions.discrete import BetaBinomial, Binomial
from runner.kinds.context import Context
from runner.kinds.hierarchical import Hierarchical, Priors, check_prior_keys
from runner.kinds.pooled_counts import Counts, shapes
from runner.kinds.pooled_posterior import PooledPosterior
from runner.kinds.priors import read_prior
from runner.kinds.proportion import PROPORTION, check_trials
from runner.kinds.samples import needs_label
from runner.spec import Analysis, Node

_DEFAULTS = {"mu": "beta(1, 1)", "rho": "beta(0.5, 1)"}
_EXAMPLE = '{mu: "beta(1, 1)", rho: "beta(0.5, 1)"}'


def build(analysis: Analysis, context: Context, read: Callable[[Node], Totalled]) -> Model:
    """Build the model of a `proportion` with `pooling: partial`, from the data as `read`."""
    settings, problems = analysis.settings, Problems()
    node, data = settings.get("prior"), settings.get("data")
    priors, totalled = {}, None
    with problems.collecting():
        check_prior_keys(node, list(_DEFAULTS), _EXAMPLE)
    for name, default in _DEFAULTS.items():
        with problems.collecting():
            own, named = node.get(name) if node else None, {"jeffreys": Beta(0.5, 0.5)}
            priors[name] = read_prior(own, default, name, (0, 1), context, "proportion", named)
    if data:
        with problems.collecting(data.position):
            totalled = read(data)
    if totalled and totalled.totals.labels is None:
        problems.add(
            "`pooling: partial` needs groups, and these data have none.",
            "Add `by` or `groups` to `data`, or remove `pooling`.",
            settings["pooling"].position,
        )
    problems.raise_any()

    def make(totals: Totals) -> Pooled:
        return Pooled(priors, totals.labels or [], totals.sums["successes"], totals.sums["trials"])

    if totalled is None:
        return Pooled(priors, [], np.empty(0), np.empty(0))
    model = make(totalled.totals)
    model.read_from(totalled, make)
    return model


class Pooled(Hierarchical):
    """The beta-binomial model of groups whose proportions come from one population."""

    parameters = ("rho", "mu")
    population = (
        replace(PROPORTION, name="mu", label="mean proportion"),
        Parameter("rho", support=UNIT_INTERVAL, label="intra-class correlation", role="secondary"),
        replace(PROPORTION, name="p_new", label="proportion in a new group", role="secondary"),
    )
    member = replace(PROPORTION, role="secondary"), "group"
    discrete_data = True

    def __init__(
        self, priors: Priors, labels: Sequence[str], successes: Array, trials: Array
    ) -> None:
        super().__init__(priors)
        self.labels, self.successes, self.trials = labels, successes, trials
        self.counts = Counts(successes, trials)
        self.has_data, self.cost = bool(trials.any()), self.counts.cost
        if labels:
            self.groups = Groups(labels, ("p",), {"successes": successes, "trials": trials}, False)

    def hints(self, name: str) -> Sequence[float]:
        if not self.has_data:
            return ()
        shares = (self.successes + 0.5) / (self.trials + 1)
        mean = float(shares.mean())
        return [mean] if name == "mu" else [float(shares.var()) / (mean * (1 - mean)) + 1e-9]

    def log_evidence_given(self, values: Values) -> Array:
        return self.counts.log_likelihood(values["mu"], values["rho"])

    def log_density_of(self, name: str, x: float, values: Values) -> Numbers:
        if self.priors["rho"].value.log_mass(0.0) > -math.inf:
            raise refusal(
                f"There is no Bayes factor for a single value of `{clip(name)}` when `rho` may be "
                "exactly 0.",
                "Test a narrow range instead, or a value of `mu`.",
            )
        index = self.index_of(name, "p_new")
        return self.counts.conditional(values, index).log_density(x)

    def hierarchy(self, base: Posterior) -> PooledPosterior:
        return PooledPosterior(base, self.groups, self.counts, self.priors["mu"].value)

    def unobserved(self) -> Self:
        return type(self)(self.priors, self.labels, 0 * self.trials, 0 * self.trials)

    def matches(self, values: Values, rng: np.random.Generator) -> Array:
        a, b = shapes(values["mu"], values["rho"])
        alive = np.arange(a.size)
        for successes, trials in zip(self.successes, self.trials, strict=True):
            simulated = BetaBinomial(trials, a[alive], b[alive]).draw(rng, alive.size)
            alive = alive[simulated == successes]
        return np.isin(np.arange(a.size), alive)

    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        if not self.has_data:
            return {}
        rows = slice(None, None, math.ceil(self.trials.size / most_rows))
        counts = BetaBinomial(
            self.trials[rows], *shapes(values["mu"][:, None], values["rho"][:, None])
        )
        return {"successes": (self.successes[rows], counts.draw(rng, counts.shape))}

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        """With no label, the trials are those of a group not yet seen."""
        check_trials(size)
        if label is not None and label not in self.labels:
            raise needs_label(size, label, self.labels, "group")
        name = "p_new" if label is None else Element("p", label)
        return Prediction((name,), lambda values: Binomial(size, values[name]), lambda _: None)

    def observations(self) -> Hashable:
        columns = self.successes.tolist(), self.trials.tolist()
        return frozenset(zip(self.labels, *columns, strict=True))

    def overall(self) -> Mapping[str, float]:
        totals = {"successes": self.successes.sum(), "trials": self.trials.sum()}
        return {"groups": len(self.labels), **totals}

    def statement(self) -> tuple[str, Sequence[str]]:
        return (
            "The model is beta-binomial. Each group has its own probability of success `p`, drawn "
            "from a beta distribution with mean `mu` and intra-class correlation `rho`. `p_new` "
            "is the probability in a new group.",
            [
                "successes ~ binomial(trials, p)",
                "p ~ beta(mu * (1 - rho) / rho, (1 - mu) * (1 - rho) / rho)",
            ],
        )
