"""The probability of a success, from binomial counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from runner.core.arrays import Numbers, Values
from runner.core.errors import refusal
from runner.core.model import Model
from runner.core.parameter import UNIT_INTERVAL, Parameter
from runner.data import Cell, Layout, RowRule, Totalled, read_totals
from runner.distributions import Distribution
from runner.distributions.continuous import Beta, Uniform
from runner.distributions.discrete import MAX_ATOMS, BetaBinomial, Binomial
from runner.distributions.family import Continuous
from runner.distributions.scaling import is_uniform, rounded
from runner.kinds.context import Context
from runner.kinds.counted import Counted, scatter_terms
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.unit_samples import UnitCount
from runner.kinds.units import asks_for_units, build_with_units, read_by_unit, refuse_forgotten_unit
from runner.spec import Analysis, Node
from runner.spec.nodes import MAX_COUNT
lazy from runner.kinds import paired, pooled


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `proportion` analysis: plain, paired or partially pooled."""
    settings, data = analysis.settings, analysis.settings.get("data")
    if settings.text_of("pooling") == "partial":
        return _pooled(analysis, context)
    if data and "paired_by" in data and (model := paired.build(analysis, context)):
        return model
    return build_with_units(Proportion, UnitProportion, analysis, context)


def _pooled(analysis: Analysis, context: Context) -> Model:
    def read(data: Node) -> Totalled:
        if "paired_by" in data or not asks_for_units(data, Proportion.layouts):
            totalled = read_totals(data, Proportion.layouts, context.files)
            refuse_forgotten_unit(UnitProportion, data, context.files, totalled.totals.rows.sum())
            return totalled
        if (units := read_by_unit(UnitProportion, data, context.files)).is_plain:
            return units.totalled
        raise analysis.settings["pooling"].refusal(
            "`pooling: partial` needs independent trials, so each unit may have only one.",
            "Remove `pooling`: each group then has its own proportion, with an interval that "
            "allows for the units.",
        )

    return pooled.build(analysis, context, read)


def _terms(successes: Numbers, trials: Numbers) -> Values:
    return {"successes": successes, "trials": trials, **scatter_terms(successes, trials)}


def check_trials(size: float) -> None:
    """Refuse a number of trials that `predict` cannot take."""
    if not (0 <= size <= MAX_COUNT and size.is_integer()):
        raise refusal(
            f"`predict` needs a whole number of trials up to the limit of 1e15, not {size:g}.",
            "Write `predict(20)`, say.",
        )


def averaged_trials(size: float, p: Distribution) -> Distribution | None:
    """Return the beta-binomial prediction, unless its masses are too many to list."""
    if not isinstance(p, Beta):
        return None
    counts = BetaBinomial(size, *p.arguments)
    return counts if size <= MAX_ATOMS or counts.mean_and_sd()[1] < MAX_ATOMS / 200 else None


PROPORTION = Parameter("p", support=UNIT_INTERVAL, label="proportion", unit="share")
OUTCOMES = Layout({"outcome": Cell.OUTCOME}, lambda row: _terms(row["outcome"], np.float64(1)))


class Proportion(Counted):
    """One probability of success, from binomial counts."""

    range = UNIT_INTERVAL
    quantities = (PROPORTION,)
    sufficient = ("successes", "trials")
    layouts = (
        Layout(
            {"successes": Cell.COUNT, "trials": Cell.COUNT},
            lambda row: _terms(row["successes"], row["trials"]),
            rules=(
                RowRule(
                    lambda row: row["successes"] <= row["trials"],
                    "There are more successes ({successes}) than trials ({trials}).",
                    "Check both. If the second counts failures, call it `failures`.",
                ),
            ),
        ),
        Layout(
            {"successes": Cell.COUNT, "failures": Cell.COUNT},
            lambda row: _terms(row["successes"], row["successes"] + row["failures"]),
        ),
        OUTCOMES,
    )

    @classmethod
    def read_prior(cls, node: Node | None, context: Context) -> PriorSpec[Any]:
        named = {"jeffreys": Beta(0.5, 0.5)}
        return read_prior(node, "beta(1, 1)", "p", cls.range, context, "proportion", named)

    def statement(self) -> tuple[str, Sequence[str]]:
        words = "The trials are independent, each with the same probability of success `p`."
        return words, ["successes ~ binomial(trials, p)"]

    def is_vague(self) -> bool:
        prior = self.stated.value
        return is_uniform(prior) or (isinstance(prior, Beta) and bool(max(prior.arguments) <= 1))

    def beside_vague(self) -> Mapping[str, Distribution]:
        if not is_uniform(self.stated.value):
            return {}
        # Among groups, a centre of 1/2 would lift the small ones over the rest just as this does.
        successes, trials = (np.sum(self.totals[name]) for name in self.sufficient)
        centre = (successes + 0.5) / (trials + 1) if np.ndim(self.totals["trials"]) else 0.5
        a = round(float(np.clip(4 * centre, 0.1, 3.9)), 2)
        return {"Jeffreys": Beta(0.5, 0.5), "mildly informative": Beta(a, rounded(4 - a))}

    def counts(self, size: Numbers, parameter: Numbers) -> Distribution:
        return Binomial(size, parameter)

    def averaged_counts(self, size: float, parameter: Distribution) -> Distribution | None:
        return averaged_trials(size, parameter)

    def check_size(self, size: float) -> None:
        check_trials(size)

    def updated(self, prior: Distribution) -> tuple[Continuous, Numbers] | None:
        if not isinstance(prior, Beta | Uniform):
            return None
        a, b = prior.arguments if isinstance(prior, Beta) else (1.0, 1.0)
        successes, trials = self.totals["successes"], self.totals["trials"]
        evidence = BetaBinomial(trials, a, b).log_mass(successes)
        return Beta(a + successes, b + (trials - successes)), evidence


class UnitProportion(UnitCount):
    """A total of successes over a total of trials, from rows that are not independent."""

    plain, quantities, layouts = Proportion, Proportion.quantities, Proportion.layouts
    parameters = ("p",)
    meaning = "`p` is the total number of successes divided by the total number of trials"
    bounded = True
