"""Two proportions from the same items scored twice: a Dirichlet over the four kinds of pair."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Groups, Model
from runner.core.parameter import Element, Parameter
from runner.core.posterior import Factorised, Fit, Posterior, unconditional
from runner.core.protocols import (
    Count,
    Prediction,
    Refit,
)
from runner.data import Totals
from runner.data.layouts import first_table
from runner.data.pairs import read_items
from runner.distributions.continuous import Beta
from runner.distributions.discrete import Binomial
from runner.kinds.categories import Multinomial, Weights, by_label, read_dirichlet
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec
from runner.kinds.proportion import PROPORTION, Proportion, averaged_trials, check_trials
from runner.kinds.samples import needs_label
from runner.language import Expr, tied_names
from runner.posteriors import FactorisedPosterior
from runner.results.analysis import Description
from runner.spec import Analysis

PAIRS = ("both", "only_first", "only_second", "neither")


def _pair(first: Values, second: Values) -> Values:
    a, b = first["successes"], second["successes"]
    return dict(zip(PAIRS, (a * b, a * (1 - b), (1 - a) * b, (1 - a) * (1 - b)), strict=True))


def build(analysis: Analysis, context: Context) -> Model | None:
    """Build the model of a `proportion` with `paired_by`, if each item is one pair of outcomes."""
    settings, problems = analysis.settings, Problems()
    data = settings["data"]
    if "outcome" not in first_table(data) or {"reduce", "adjust_for"} & data.value.keys():
        return None
    with located(data.position):
        items = read_items(data, Proportion.layouts, context.files)
    if len(items.labels) > 2 or items.is_averaged or items.is_clustered:
        return None
    with problems.collecting(settings["prior"].position if "prior" in settings else None):
        stated = read_dirichlet(settings.get("prior"), "dirichlet(0.5)")
        weights = by_label(stated.value, PAIRS, "dirichlet")
    if "grid" in settings:
        cause = (
            "Paired outcomes have four probabilities that sum to 1, so they can't be put on a grid."
        )
        problems.add(cause, "Leave `grid` out.", settings.key("grid").position)
    problems.raise_any()
    labels, totalled = items.pairs(None, _pair, context.files)

    def make(totals: Totals) -> Paired:
        return Paired(stated, labels, weights, np.array([totals.sums[name][0] for name in PAIRS]))

    model = make(totalled.totals)
    model.read_from(totalled, make)
    return model


class Paired(Multinomial):
    """Two proportions measured on the same items, as in McNemar's test."""

    groups: Groups

    def __init__(
        self, stated: PriorSpec[Weights], labels: list[str], weights: Array, counts: Array
    ) -> None:
        super().__init__(weights, counts)
        self.stated = stated
        totals = {"successes": counts[0] + counts[1:3], "trials": np.full(2, counts.sum())}
        self.groups = Groups(labels, ("p",), totals)

    @property
    def quantities(self) -> Sequence[Parameter]:
        return [self.groups.across(PROPORTION)]

    def from_shares(self, shares: list[Numbers]) -> Values:
        return dict(zip(self.names, (shares[0] + shares[1], shares[0] + shares[2]), strict=True))

    def dirichlet(self, weights: Array) -> Posterior:
        """The difference depends on two links of one chain, and the ratio on two of the other."""
        both, first, second, neither = weights
        side = unconditional("side", Beta(first, second))

        def split(agreed: Numbers, differing: Numbers, values: Values) -> Values:
            return self.from_shares(
                [agreed, differing * values["side"], differing * (1 - values["side"])]
            )

        for_ratio = Factorised(
            (
                unconditional("either", Beta(both + first + second, neither)),
                unconditional("one", Beta(first + second, both)),
                side,
            ),
            lambda v: split(v["either"] * (1 - v["one"]), v["either"] * v["one"], v),
            cheap=True,
        )
        for_difference = Factorised(
            (
                unconditional("differ", Beta(first + second, both + neither)),
                unconditional("agreed success", Beta(both, neither)),
                side,
            ),
            lambda v: split((1 - v["differ"]) * v["agreed success"], v["differ"], v),
            cheap=True,
            alternative=for_ratio,
        )
        marginals = Beta(both + first, second + neither), Beta(both + second, first + neither)
        return FactorisedPosterior(
            self.names, for_difference, dict(zip(self.names, marginals, strict=True))
        )

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "Each item succeeds in both groups, in only the first, in only the second or in "
            "neither, with the probabilities `pairs`, independently of the other items. A group's "
            "`p` is the sum of the two probabilities in which that group succeeds."
        )
        return words, [f"{', '.join(PAIRS)} ~ multinomial(items, pairs)"]

    def count(self, group: int | None) -> Count | None:
        if group is None:
            return None
        seen = self.groups.totals["successes"][group]
        return Count("successes", seen, self.counts.sum(), bounded=True)

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if tied_names(hypothesis):
            raise refusal(
                f"`{clip(hypothesis.source)}` has no Bayes factor on paired data: there is no "
                "single prior for the two groups to share.",
                "Ask for `P(p[B] > p[A])`, or for the Bayes factor of a range such as `abs(p[B] - "
                "p[A]) < 0.01`.",
            )
        return None

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        check_trials(size)
        if label is None or label not in self.groups.labels:
            raise needs_label(size, label, self.groups.labels, "group")
        if others:
            raise refusal(
                "Two predictions on paired data depend on whether they are of the same new items.",
                "Ask about one `predict` at a time, or compare the proportions.",
            )
        name = Element("p", label)
        return Prediction(
            (name,), lambda v: Binomial(size, v[name]), lambda p: averaged_trials(size, p)
        )

    def observations(self) -> Hashable:
        return (*self.groups.labels, *self.counts.tolist())

    def describe(self, fit: Fit) -> Description:
        pairs = {"pairs": self.counts.sum(), **dict(zip(PAIRS, self.counts.tolist(), strict=True))}
        return Description(prior={"pairs": self.stated.described()}, data=self.data_with(pairs))
