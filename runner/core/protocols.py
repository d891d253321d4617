"""What only some models can do. A model gains a feature by having the methods of its protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from runner.core.arrays import Array, Values
from runner.core.errors import SpecError, refusal
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.posterior import Fit, Posterior

if TYPE_CHECKING:
    from numpy.random import Generator

    from runner.data import Totals
    from runner.distributions import Distribution
    from runner.language import Expr, Name
    from runner.results.analysis import AnalysisResult, Description

type Refit = Callable[[Model], Fit]


@dataclass(frozen=True)
class Fitted:
    """A fit, with what questions need beside its posterior."""

    fit: Fit
    prior: Callable[[], Posterior]
    # Fits another model in the same way, as a Bayes factor needs.
    refit: Refit
    rng: Callable[[], Generator]


@dataclass(frozen=True)
class Prediction:
    """A future count, `given` values of `parameters` and of `earlier` counts it competes with."""

    parameters: tuple[str, ...]
    given: Callable[[Values], Distribution]
    # Its distribution in closed form from that of its one parameter, where there is one.
    averaged: Callable[[Distribution], Distribution | None]
    earlier: tuple[str, ...] = ()


@dataclass(frozen=True)
class Alternative:
    """The same data under another prior, to see what rests on the prior."""

    # Such as "weaker" or "Jeffreys".
    name: str
    # In the spec's language, where it can be written there.
    prior: str
    model: Model


@dataclass(frozen=True)
class Count:
    """So many `things` were `seen` in a `size`: of trials, which bound it, or else of exposure."""

    things: str
    seen: float
    size: float
    bounded: bool


@runtime_checkable
class Conjugate(Protocol):
    """A model that can be fitted directly, with no numerical method, under some priors."""

    def conjugate(self) -> Fit | None:
        """Return the whole fit, or None if this prior has no closed form."""


@runtime_checkable
class JointPrior(Protocol):
    """A model that has a better form of its prior than one parameter after another."""

    def before_data(self) -> Posterior | None:
        """Return the prior of all the model's quantities, or None to factorise it as usual."""


@runtime_checkable
class Simulator(Protocol):
    """A model that can simulate its data, as rejection sampling needs."""

    # Whether simulated data can equal the observed data exactly.
    discrete_data: bool

    def matches(self, values: Values, rng: Generator) -> Array:
        """Simulate data once for each value, and say where they equal what was observed."""


@runtime_checkable
class Subsampled(Protocol):
    """A model with so many rows that a sample of them is worth searching for modes first."""

    def thinned(self, cost: int) -> Density:
        """Return the same model on a sample of its rows, which costs about this much."""


@runtime_checkable
class Predictive(Protocol):
    """A model of counts, which can answer `predict`."""

    def prediction(self, size: float, label: str | None, others: Mapping[str, Any]) -> Prediction:
        """Return `predict(size, label)`. `others` has the size and label of those before it."""


@runtime_checkable
class Replicable(Protocol):
    """A model that can replicate its data, for prior and posterior predictive checks."""

    def replicate(
        self, values: Values, rng: Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """Return, by data name, R observed rows and S by R rows simulated from S `values`.

        Of more than `most_rows` rows, an even spread is taken.
        """


@runtime_checkable
class PointNull(Protocol):
    """A model that can weigh a hypothesis with no prior mass, such as `p == 0.5`."""

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        """Return its log Bayes factor over `fit`, or None to use the Savage-Dickey ratio."""


@runtime_checkable
class OwnHypotheses(Protocol):
    """A model with hypotheses in its own words, such as `p == shares(...)`."""

    def is_sharp(self, hypothesis: Expr) -> bool:
        """Say whether this is such a hypothesis, which only `sharp_evidence` can read."""


@runtime_checkable
class Rivals(Protocol):
    """A model whose own hypotheses are weighed against others that have names."""

    def rival(self, hypothesis: Expr) -> Expr | None:
        """Return what a lone hypothesis is compared with, or None for its negation."""


@runtime_checkable
class OtherNames(Protocol):
    """A model with names, such as a formula's terms, that may be mistaken for parameters."""

    def usage_of(self, name: Name) -> str | None:
        """Say how to ask about this name, or return None if it is not one of them."""


@runtime_checkable
class RestrictedQuestions(Protocol):
    """A model of which some questions make no sense."""

    def check_events(self, question: str, events: Sequence[Expr]) -> None:
        """Refuse a question, such as `P` or `mean`, that has no answer for these arguments."""


@runtime_checkable
class RestrictedComparisons(Protocol):
    """A model whose evidence can't be weighed against that of just any model of the same data."""

    def check_comparison(self, other: Model) -> None:
        """Refuse a Bayes factor between this model and another."""


@runtime_checkable
class Sequential(Protocol):
    """A model whose data came in steps, which `over` names."""

    def history(self) -> Sequence[tuple[str | float, Model]]:
        """Return each step's label, with the model as it stood after that step."""


@runtime_checkable
class Refittable(Protocol):
    """A model that is cheap to fit again under other priors. Others are reweighted instead."""

    def with_priors(self, priors: Mapping[str, Distribution]) -> Model | None:
        """Return the model with these parameters' priors replaced, if it can take them."""


@runtime_checkable
class Reweightable(Protocol):
    """A model that is no `Density`, and whose draws can be reweighted to other priors."""

    def independent_priors(self) -> Mapping[str, Distribution]:
        """Return the priors that depend on no parameter, by the name of what each is for."""

    def unreported_draws(self, posterior: Posterior) -> Values:
        """Return the draws of any of those that are no parameter, on the points of `joint`."""


@runtime_checkable
class RowSimulator(Protocol):
    """A model that is no `Density`, and simulates its rows for the predictive checks."""

    def simulated_rows(
        self, posterior: Posterior | None, rng: Generator, draws: int, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """Return what `Replicable` does, from about so many draws. None stands for the prior."""


@runtime_checkable
class ModelComparison(Protocol):
    """A model whose hypotheses may be other analyses, weighed by their evidences."""

    def compared(self) -> Sequence[tuple[Model, Callable[[], Fit]]]:
        """Return each hypothesis's model, with a function that fits it."""

    def with_shifts(self, shifts: Sequence[Estimate]) -> Model:
        """Return the comparison with each log evidence raised by so much."""


@runtime_checkable
class AlternativePriors(Protocol):
    """A model that names its own weaker and stronger priors, for the sensitivity check."""

    def alternatives(self) -> Sequence[Alternative] | None:
        """Return them, or None to have each parameter's prior scaled by a power."""


@runtime_checkable
class OwnPriorKeys(Protocol):
    """A model whose spec has neither `prior` nor `method`, and sets the prior by other keys."""

    def prior_settings(self) -> Mapping[str, Any]:
        """Return those keys, with the values in use."""


@runtime_checkable
class Separable(Protocol):
    """A model of independent groups, any few of which can be fitted without the rest."""

    def focused(self, indices: Sequence[int]) -> Model:
        """Return a model of these groups alone, with the same posterior for each."""

    def information(self) -> Array | None:
        """Return how much each group's data say, to find those that lean most on the prior."""


@runtime_checkable
class CountData(Protocol):
    """A model whose data come to a count, which it can predict."""

    def count(self, group: int | None) -> Count | None:
        """Return the count of one group or, for None, of the whole analysis."""

    def is_vague(self) -> bool:
        """Say whether the prior is flat, or leans to the extremes, so that nothing surprises it."""


@runtime_checkable
class Totalling(Protocol):
    """A model that pooled its rows into totals."""

    def row_totals(self) -> Totals | None:
        """Return the totals, with those that show how the pooled rows differ."""


@runtime_checkable
class Illustrated(Protocol):
    """A model with figures of its own, which the analysis as stated gets and its variants don't."""

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        """Return their part of the results. `draws` gives even draws of the scalar parameters."""


@runtime_checkable
class Procedure(Protocol):
    """A kind, such as a plan, that has results of its own in place of a posterior."""

    def check(self) -> None:
        """Raise every problem that can be found without computing."""

    def result(self) -> AnalysisResult:
        """Compute its results. Of the spec's heading, they have the kind, title and level."""


def count_of(model: Model, group: int | None) -> Count | None:
    """Return the count of one group or of the whole analysis, if the data come to one."""
    return model.count(group) if isinstance(model, CountData) else None


def with_priors(model: Model, priors: Mapping[str, Distribution]) -> Model | None:
    """Return the model under these priors, if it is cheap to fit again."""
    return model.with_priors(priors) if isinstance(model, Refittable) else None


def is_sharp(model: Model | None, hypothesis: Expr) -> bool:
    """Say whether a hypothesis is in the model's own words."""
    return isinstance(model, OwnHypotheses) and model.is_sharp(hypothesis)


def nothing_to_predict() -> SpecError:
    """Return the refusal of `predict` by a model that is not `Predictive`."""
    return refusal(
        "`predict` needs counts, which this kind does not have.",
        "Use it with `proportion`, `rate` or `categories`.",
    )
