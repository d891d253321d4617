"""The shares of several categories, from multinomial counts under a Dirichlet prior."""

import copy
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, listing, located, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Density, Groups, Model
from runner.core.parameter import UNIT_INTERVAL, Element, Parameter
from runner.core.posterior import Factorised, Fit, Posterior, unconditional
from runner.core.protocols import Alternative, Count, Prediction, Refit
from runner.data import Totals, read_categories
from runner.distributions import Distribution
from runner.distributions.continuous import Beta
from runner.distributions.discrete import BetaBinomial, Binomial
from runner.distributions.saddle import log_poisson
from runner.distributions.scaling import POWERS
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec
from runner.kinds.proportion import averaged_trials, check_trials
from runner.kinds.samples import FromData, needs_label
from runner.language import Call, Compare, Expr, Name, constant, parse, quoted
from runner.posteriors import ExtendedPosterior
from runner.results.analysis import Description
from runner.spec import Analysis, Node

# One weight for every category, or each one's own.
Weights = float | Mapping[str, float]


def build(analysis: Analysis, context: Context) -> Model:
    """Build the Dirichlet-multinomial model of a `categories` analysis."""
    settings, problems = analysis.settings, Problems()
    node, totalled = settings.get("prior"), None
    with problems.collecting():
        stated = read_dirichlet(node, "dirichlet(1)")
    if "data" in settings:
        with problems.collecting(settings["data"].position):
            totalled = read_categories(settings["data"], context.files)
    if "grid" in settings:
        mend = "Leave `grid` out. For one category against the rest, use `kind: proportion`."
        problems.add(
            "Category probabilities must sum to 1, so they can't be put on a grid.",
            mend,
            settings.key("grid").position,
        )
    problems.raise_any()
    seen = (totalled and totalled.totals.labels) or []
    labels = (
        list(dict.fromkeys([*seen, *stated.value])) if isinstance(stated.value, Mapping) else seen
    )
    if len(labels) < 2:
        raise refusal(
            "`categories` needs two or more categories.",
            "Give them in `data`, or name them in the prior: `dirichlet(red=1, blue=1)`.",
        )
    with located(node.position if node else None):
        weights = by_label(stated.value, labels, "dirichlet")

    def make(totals: Totals | None) -> Categories:
        counts = np.zeros(len(labels))
        counts[: len(seen)] = totals.sums["count"] if totals else 0
        return Categories(stated, labels, weights, counts)

    model = make(totalled.totals if totalled else None)
    if totalled:
        model.read_from(totalled, make)
    model.has_data = totalled is not None
    return model


def read_dirichlet(node: Node | None, default: str) -> PriorSpec[Weights]:
    """Read a Dirichlet prior: one concentration for all categories, or one for each by name."""
    written = node.text.strip() if node else default
    with located(node.position if node else None):
        match parse(written):
            case Name("jeffreys"):
                return PriorSpec(0.5, written, False)
            case Call("dirichlet", (weight,), ()):
                weights: Weights = constant(weight)
            case Call("dirichlet", (), keywords) if keywords:
                weights = {label: constant(weight) for label, weight in keywords}
            case _:
                raise refusal(
                    f"`{clip(node.written() if node else written)}` can't be the prior of "
                    "probabilities that sum to 1.",
                    "Write `dirichlet(1)`, `dirichlet(red=2, blue=1)` or `jeffreys`.",
                )
        every = weights.values() if isinstance(weights, Mapping) else [weights]
        if not all(1e-100 <= weight <= 1e100 for weight in every):
            raise refusal(
                "The weights of a `dirichlet` must be positive.", "Use 1 for a flat prior."
            )
    return PriorSpec(weights, written, node is None)


def by_label(weights: Weights, labels: Sequence[str], function: str) -> Array:
    """Return the weights in the order of `labels`, refusing any that is missing or unknown."""
    if not isinstance(weights, Mapping):
        return np.full(len(labels), weights)
    if missing := [label for label in labels if label not in weights]:
        raise refusal(
            f"`{function}` has no value for {listing(missing)}.", "Name every category in it."
        )
    for label in sorted(weights.keys() - set(labels)):
        raise refusal(f"There is no category `{clip(label)}`.", suggest(label, labels))
    return np.array([weights[label] for label in labels])


def _later(x: Array) -> Array:
    """For each entry but the last along the last axis, the sum of those after it."""
    return np.cumsum(x[..., :0:-1], axis=-1)[..., ::-1]


def log_dirichlet_multinomial(counts: Array, weights: Array) -> float:
    """Return the log probability of counts shaped (..., category), given each row's total."""
    own = counts[..., :-1]
    steps = BetaBinomial(own + _later(counts), weights[:-1], _later(weights))
    return math.fsum(steps.log_mass(own).ravel().tolist())


def broken_stick(fractions: Sequence[Numbers]) -> list[Numbers]:
    """Turn K - 1 stick-breaking fractions into K shares that sum to 1."""
    shares, left = [], 1.0
    for fraction in fractions:
        shares.append(left * fraction)
        left = left * (1 - fraction)
    return [*shares, left]


class Dirichlet(Posterior):
    """A Dirichlet distribution, factorised by stick-breaking into independent betas.

    The shares that a question names are broken off first, so that it needs no more factors than it
    has shares. The factors' names start with `stem`.
    """

    def __init__(self, names: Sequence[str], weights: Array, stem: str = "fraction") -> None:
        self.names, self.weights, self.stem = names, weights, stem
        others = np.append(0, np.cumsum(weights[:-1])) + np.append(_later(weights), 0)
        self.marginals = Beta(weights, others)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def batch(self, parameter: str) -> Distribution:
        return self.marginals

    def marginal(self, name: str) -> Distribution:
        return self.marginals.take(self._indices[name])

    def joint(self, names: Sequence[str]) -> Factorised:
        if len(names) == 1:
            return Factorised((unconditional(names[0], self.marginal(names[0])),))
        chosen = [self._indices[name] for name in names]
        rest = np.delete(self.weights, chosen)
        weights = np.append(self.weights[chosen], [rest.sum()] if rest.size else [])
        conditionals = tuple(
            unconditional(f"{self.stem} {index}", Beta(own, later))
            for index, (own, later) in enumerate(zip(weights, _later(weights), strict=False))
        )

        def shares(values: Values) -> Values:
            return dict(
                zip(names, broken_stick([values[k.name] for k in conditionals]), strict=False)
            )

        return Factorised(conditionals, shares, cheap=True)


class Multinomial(FromData, Density):
    """Multinomial counts under a Dirichlet prior.

    For methods other than `exact`, the parameters are the stick-breaking fractions.
    """

    discrete_data = True
    stated: PriorSpec[Weights]

    def __init__(self, weights: Array, counts: Array) -> None:
        self.weights, self.counts = weights, counts
        self.parameters = tuple(f"fraction {index}" for index in range(counts.size - 1))

    def dirichlet(self, weights: Array) -> Posterior:
        """Return the distribution of the reported shares, for these concentrations."""
        raise NotImplementedError

    def from_shares(self, shares: list[Numbers]) -> Values:
        """Return the reported parameters, from the share of each cell."""
        raise NotImplementedError

    def prior(self, name: str, given: Values) -> Distribution:
        index = self.parameters.index(name)
        return Beta(self.weights[index], self.weights[index + 1 :].sum())

    def limits(self, name: str) -> tuple[float, float]:
        return 0.0, 1.0

    def is_vague(self) -> bool:
        return bool(self.weights.max() <= 1)

    def alternatives(self) -> Sequence[Alternative]:
        found, stated = [], self.stated.value
        for name, power in POWERS.items():
            other = copy.copy(self)
            other.weights = power * self.weights
            if isinstance(stated, Mapping):
                written = ", ".join(f"{quoted(key)}={power * x:g}" for key, x in stated.items())
            else:
                written = f"{power * stated:g}"
            if stated == 1:
                name = "Jeffreys" if power < 1 else "mildly informative"
            found.append(Alternative(name, f"dirichlet({clip(written, 200)})", other))
        return found

    def _steps(self, values: Values) -> list[tuple[float, Distribution]]:
        left = self.counts[:-1] + _later(self.counts)
        steps = zip(self.counts, left, self.parameters, strict=False)
        return [(count, Binomial(trials, values[name])) for count, trials, name in steps]

    def log_likelihood(self, values: Values) -> Numbers:
        return sum(step.log_mass(count) for count, step in self._steps(values))

    def matches(self, values: Values, rng: np.random.Generator) -> Numbers:
        return np.all(
            [step.draw(rng, step.shape) == count for count, step in self._steps(values)], axis=0
        )

    def complete(self, posterior: Posterior) -> Posterior:
        def derive(values: Values) -> Values:
            return self.from_shares(broken_stick([values[name] for name in self.parameters]))

        return ExtendedPosterior(posterior, self.names, derive)

    def before_data(self) -> Posterior:
        return self.dirichlet(self.weights)

    def conjugate(self) -> Fit:
        evidence = Estimate(log_dirichlet_multinomial(self.counts, self.weights))
        return Fit("exact", self.dirichlet(self.weights + self.counts), evidence)


class Categories(Multinomial):
    """The shares of several categories, each observation falling in one."""

    groups: Groups

    def __init__(
        self, stated: PriorSpec[Weights], labels: list[str], weights: Array, counts: Array
    ) -> None:
        super().__init__(weights, counts)
        self.stated = stated
        self.groups = Groups(labels, ("p",), {"count": counts}, ranked=False)

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        share = Parameter("p", support=UNIT_INTERVAL, label="share", unit="share")
        return [self.groups.across(share, "category")]

    def dirichlet(self, weights: Array) -> Posterior:
        return Dirichlet(self.names, weights)

    def from_shares(self, shares: list[Numbers]) -> Values:
        return dict(zip(self.names, shares, strict=True))

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "The counts are multinomial: each observation falls independently into one category, "
            "with probabilities `p` that sum to 1."
        )
        return words, ["counts ~ multinomial(total, p)"]

    def count(self, group: int | None) -> Count | None:
        if group is None:
            return None
        return Count("observations", self.counts[group], self.counts.sum(), bounded=True)

    def is_sharp(self, hypothesis: Expr) -> bool:
        return self._shares(hypothesis) is not None

    def _shares(self, hypothesis: Expr) -> Array | None:
        match hypothesis:
            case Compare("==" | "!=", Name("p"), Call("shares") as call) | Compare(
                "==" | "!=", Call("shares") as call, Name("p")
            ):
                named = {label: constant(share) for label, share in call.keywords}
                shares = by_label(named or 1.0, self.groups.labels, "shares")
                if call.arguments or shares.min() < 0 or not shares.sum():
                    raise refusal(
                        f"`{clip(call.source)}` needs a share of 0 or more for each category, "
                        "by name.",
                        "Write `shares(a=3, b=1)`, or `shares()` for equal shares.",
                    )
                return np.asarray(shares / shares.sum())
        return None

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if (shares := self._shares(hypothesis)) is None or fit.log_evidence is None:
            return None
        total = self.counts.sum()
        likelihood = log_poisson(self.counts, total * shares).sum() - log_poisson(total, total)
        return Estimate(float(likelihood) - fit.log_evidence.value, fit.log_evidence.error)

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        """Counts of the same size are of the same new trials, so they compete for them."""
        check_trials(size)
        if label is None or label not in self.groups.labels:
            raise needs_label(size, label, self.groups.labels, "category")
        earlier = {name: Element("p", other) for name, (n, other) in others.items() if n == size}

        def given(values: Values) -> Distribution:
            left = np.maximum(1 - sum(values[share] for share in earlier.values()), 1e-300)
            share = values[Element("p", label)] / left
            share = np.where((share > 1 - 1e-12) & bool(earlier), 1, share)
            return Binomial(size - sum(values[name] for name in earlier), share)

        parameters = (Element("p", label), *earlier.values())
        return Prediction(parameters, given, lambda p: averaged_trials(size, p), tuple(earlier))

    def observations(self) -> Hashable:
        return frozenset(
            item for item in zip(self.groups.labels, self.counts.tolist(), strict=True) if item[1]
        )

    def describe(self, fit: Fit) -> Description:
        return Description(
            prior={"p": self.stated.described()}, data=self.data_with({"count": self.counts.sum()})
        )
