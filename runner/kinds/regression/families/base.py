"""What each family of responses provides, given the linear predictor eta.

Throughout, `eta` is shaped (row, draw) and `aux`, the family's own parameters, (parameter, draw).
`rows` picks the rows of the data that `eta` is for.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from runner.core.arrays import Array, Numbers

type Rows = slice | Array
# The derivatives of the log likelihood by each row's eta, and of its sum by each of `aux`.
type Scores = tuple[Numbers, list[Numbers]]

ALL = slice(None)
# Past this, a Student t is normal and a negative binomial is Poisson to all the digits that their
# formulas keep, so `nu` and `shape` count as no larger.
LARGEST_SHAPE = 1e8


class ResponseFamily(ABC):
    """A likelihood and its link, with the observed response."""

    name: ClassVar[str]
    auxiliary: tuple[str, ...] = ()
    # Whether its formulas are safe in single precision, which is about twice as fast.
    single_precision: ClassVar = False
    # What a row costs, in rows of a logistic regression.
    cost: ClassVar = 2
    # Whether the response is a choice among outcomes, which predictors can separate perfectly.
    separable: ClassVar = False

    def __init__(
        self,
        y: Array,
        trials: Array | None = None,
        se: Array | None = None,
        event: Array | None = None,
    ) -> None:
        """`event` is 1 where `y` was observed, and 0 where the true value is above it."""
        self.y: Numbers = np.asarray(y, float)
        self.trials, self.se = trials, se
        self.event = None if event is None or np.all(event) else np.asarray(event, float)

    @abstractmethod
    def log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        """Return each row's log likelihood, less its `constant`."""

    def total_log_kernel(self, eta: Numbers, aux: Numbers, rows: Rows) -> Numbers:
        """Return the sum of `log_kernel` over the rows."""
        return self.log_kernel(eta, aux, rows).sum(axis=0, dtype=float)

    @cached_property
    def constant(self) -> Numbers:
        """The part of each row's log likelihood that no parameter changes."""
        return np.zeros(self.y.size)

    def log_likelihood(self, eta: Numbers, aux: Numbers, rows: Rows = ALL) -> Numbers:
        """Return each row's log likelihood, with all its constants."""
        return self.log_kernel(eta, aux, rows) + self.constant[rows, None]

    @abstractmethod
    def scores(self, eta: Numbers, aux: Numbers, rows: Rows) -> Scores:
        """Return the derivatives of the log likelihood."""

    @abstractmethod
    def mean(self, eta: Numbers, aux: Numbers) -> Numbers:
        """Return the mean response, as `expected()` defines it."""

    @abstractmethod
    def simulate(
        self, eta: Numbers, aux: Numbers, rng: np.random.Generator, rows: Rows = ALL
    ) -> Numbers:
        """Draw a response for each row and draw, with no censoring."""

    @abstractmethod
    def rough_eta(self) -> Numbers:
        """Return each row's response on the scale of eta, from which a search can start."""

    def rough_auxiliary(self, spread: float) -> list[float]:
        """Return starting values for `aux`, given the sd of the residuals of `rough_eta`."""
        return [{"sigma": spread, "nu": 10.0, "shape": 1.0}[name] for name in self.auxiliary]
