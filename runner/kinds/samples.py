"""Kinds whose data come down to a few totals, and the model of one sample of them."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import SpecError, clip, listing, refusal, suggest
from runner.core.model import Density, Model
from runner.core.parameter import Parameter
from runner.core.posterior import Fit
from runner.core.protocols import (
    Alternative,
)
from runner.data import Layout, Reading, Totalled, Totals
from runner.distributions import Distribution
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec
from runner.language import Expr, quoted
from runner.results.analysis import Description
from runner.results.inputs import DataReading, DataResult, RawData, UnitsResult
from runner.spec import Node

# Each parameter's marginal and the log evidence, for every group at once.
Batch = tuple[Mapping[str, Distribution], Array | None]
# Each group's prior by its label, or one for all under None.
type Priors = Mapping[str | None, PriorSpec[Any]]


class FromData(Model):
    """A model that remembers how its data were read, and can be made again from earlier totals."""

    totalled: Totalled | None = None
    units: UnitsResult | None = None
    remake: Callable[[Totals], Model]

    def read_from(self, totalled: Totalled, remake: Callable[[Totals], Model]) -> None:
        """Remember the data, and how to make this model from the totals at an earlier step."""
        self.totalled, self.remake = totalled, remake
        self.notes, self.files = totalled.reading.notes, totalled.reading.files

    def history(self) -> Sequence[tuple[str | float, Model]]:
        steps = self.totalled.history if self.totalled else ()
        return [(at, self.remake(totals)) for at, totals in steps]

    def row_totals(self) -> Totals | None:
        return self.totalled.totals if self.totalled else None

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        values = dict(self.totalled.values) if self.totalled else {}
        return Description(raw=RawData(values=values) if values else None)

    def data_with(self, totals: Mapping[str, float]) -> DataResult | None:
        """Return the data as the results give them: these totals, and how the rows were read."""
        if self.totalled is None:
            return None
        data = describe_data(totals, int(self.totalled.totals.rows.sum()), self.totalled.reading)
        data.units = self.units
        return data


def describe_data(totals: Mapping[str, float], rows: int, reading: Reading) -> DataResult:
    """Return the record of what some rows came to, and of how they were read."""
    account = DataReading(**reading.account) if reading.account else None
    return DataResult(totals={k: float(x) for k, x in totals.items()}, rows=rows, reading=account)


class Sample(FromData, Density):
    """One group's totals under one prior."""

    layouts: ClassVar[tuple[Layout, ...]]
    # The totals that the likelihood needs.
    sufficient: ClassVar[tuple[str, ...]]
    quantities: tuple[Parameter, ...] = ()

    # The group or groups that the totals are of.
    labels: Sequence[str] = ()

    def __init__(self, stated: PriorSpec[Any], totals: Mapping[str, Numbers]) -> None:
        self.stated, self.totals = stated, totals

    @classmethod
    def read_prior(cls, node: Node | None, context: Context) -> PriorSpec[Any]:
        """Read the prior of one sample, or give the kind's default if `node` is None."""
        raise NotImplementedError

    @classmethod
    def shown(cls, totals: Mapping[str, Numbers]) -> dict[str, Numbers]:
        """Return the totals in the form that a reader knows, such as n, mean and sd."""
        return {name: totals[name] for name in cls.sufficient}

    def batch(self) -> Batch | None:
        """Return the conjugate update of many groups at once, from arrays of totals."""
        raise NotImplementedError

    @abstractmethod
    def conjugate(self) -> Fit | None:
        """Return the fit in closed form, if the prior has one."""

    @abstractmethod
    def information(self) -> Array:
        """Return how much the data say: a number for each group, where the totals are arrays."""

    def other_priors(self) -> Mapping[str, PriorSpec[Any]] | None:
        """A weaker and a stronger prior by name, for these totals: one group's, or arrays."""
        return None

    def alternatives(self) -> Sequence[Alternative] | None:
        if (others := self.other_priors()) is None:
            return None
        return [
            Alternative(name, stated.written, type(self)(stated, self.totals))
            for name, stated in others.items()
        ]

    def which(self, at_fault: Numbers) -> str:
        """Return words that name the groups at fault, if there are groups."""
        labels = [label for label, bad in zip(self.labels, np.ravel(at_fault), strict=False) if bad]
        return f" for {listing(labels, 5)}" if labels else ""

    def observations(self) -> Hashable:
        return tuple(float(self.totals[name]) for name in self.sufficient)

    def describe(self, fit: Fit) -> Description:
        prior = {", ".join(self.names): self.stated.described()}
        return Description(prior=prior, data=self.data_with(self.shown(self.totals)))


def needs_label(size: float, label: str | None, labels: Sequence[str], word: str) -> SpecError:
    """Return the refusal of a `predict` whose label is missing or unknown."""
    if label is None:
        return refusal(
            f"`predict` needs a {word} here.", f"Write `predict({size:g}, {quoted(labels[0])})`."
        )
    return refusal(f"There is no {word} `{clip(label)}`.", suggest(label, labels[:2000]))


def no_tie(hypothesis: Expr) -> SpecError:
    """Return the refusal of a Bayes factor for equal groups, whose rows are not independent."""
    return refusal(
        f"`{clip(hypothesis.source)}` has no Bayes factor when the data have a `unit`, because "
        "the groups' rows can't be pooled into one sample.",
        "Ask which is greater with `P(...)`, or test a range such as `abs(a - b) < 0.01`.",
    )
