"""The rate of events per unit of exposure, from Poisson counts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from runner.core.arrays import Numbers, Values
from runner.core.errors import refusal
from runner.core.model import Model
from runner.core.parameter import POSITIVE, Parameter
from runner.data import Cell, Layout, RowRule
from runner.distributions import Distribution, Improper, truncate
from runner.distributions.discrete import NegativeBinomial, Poisson
from runner.distributions.family import Continuous
from runner.distributions.positive import Exponential, Gamma
from runner.distributions.scaling import rounded
from runner.kinds.context import Context
from runner.kinds.counted import Counted, scatter_terms
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.unit_samples import UnitCount
from runner.kinds.units import build_with_units
from runner.spec import Analysis, Node


def build(analysis: Analysis, context: Context) -> Model:
    """Build the Poisson model of a `rate` analysis."""
    return build_with_units(Rate, UnitRate, analysis, context)


def _terms(row: Values) -> Values:
    events, exposure = row["events"], row["exposure"]
    return {"events": events, "exposure": exposure, **scatter_terms(events, exposure)}


class Rate(Counted):
    """One rate of events, from Poisson counts and their exposure."""

    range = POSITIVE
    quantities = (Parameter("rate", support=POSITIVE, label="rate", unit="rate"),)
    sufficient = ("events", "exposure")
    layouts = (
        Layout(
            {"events": Cell.COUNT, "exposure": Cell.AMOUNT},
            _terms,
            defaults={"exposure": 1.0},
            rules=(
                RowRule(
                    lambda row: (row["exposure"] > 0) | (row["events"] == 0),
                    "There are {events} events in an exposure of 0.",
                    "Give the exposure in which they occurred, which must be above 0.",
                ),
            ),
        ),
    )

    @classmethod
    def read_prior(cls, node: Node | None, context: Context) -> PriorSpec[Any]:
        named = {"jeffreys": Improper(0, math.inf, -0.5)}
        return read_prior(node, "jeffreys", "rate", cls.range, context, "rate", named)

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "The counts are Poisson: events occur independently, at a constant `rate` per unit of "
            "exposure."
        )
        return words, ["events ~ poisson(rate * exposure)"]

    def beside_vague(self) -> Mapping[str, Distribution]:
        prior, events, exposure = self.stated.value, self.totals["events"], self.totals["exposure"]
        if not isinstance(prior, Improper):
            return {}
        # Centred on all the data, and worth at most one event to any group.
        worth = np.min(exposure / (events + 0.5))
        shape = np.clip(worth * (np.sum(events) + 0.5) / np.sum(exposure), 0.1, 1)
        mild = Gamma(rounded(shape, 2), rounded(worth, 2))
        name, power = ("flat", 0.0) if prior.power else ("Jeffreys", -0.5)
        return {
            name: Improper(prior.low, prior.high, power),
            "mildly informative": truncate(mild, prior.low, prior.high),
        }

    def counts(self, size: Numbers, parameter: Numbers) -> Distribution:
        return Poisson(size * parameter)

    def averaged_counts(self, size: float, parameter: Distribution) -> Distribution | None:
        if not isinstance(parameter, Gamma):
            return None
        shape, rate = parameter.arguments
        return NegativeBinomial(size * shape / rate, shape)

    def check_size(self, size: float) -> None:
        if size < 0:
            raise refusal("`predict` needs an exposure of 0 or more.", "Write `predict(10)`, say.")

    def updated(self, prior: Distribution) -> tuple[Continuous, Numbers] | None:
        events, exposure = self.totals["events"], self.totals["exposure"]
        if isinstance(prior, Improper) and prior.low == 0:
            if np.any(exposure == 0):
                raise refusal(
                    f"The posterior is improper{self.which(exposure == 0)}: there is no "
                    "exposure, and "
                    f"the prior `{prior.text}` is improper.",
                    "Give data, or a proper `prior` such as `gamma(1, 1)`.",
                )
            return Gamma(prior.power + 1 + events, exposure), 0.0
        if not isinstance(prior, Gamma | Exponential):
            return None
        shape, rate = prior.arguments if isinstance(prior, Gamma) else (1.0, *prior.arguments)
        evidence = NegativeBinomial(exposure * shape / rate, shape).log_mass(events)
        return Gamma(shape + events, rate + exposure), evidence


class UnitRate(UnitCount):
    """A total of events over a total of exposure, from rows that are not independent."""

    plain, quantities, layouts = Rate, Rate.quantities, Rate.layouts
    parameters = ("rate",)
    meaning = "`rate` is the total number of events divided by the total exposure"
