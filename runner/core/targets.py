"""What a model with array parameters gives to the samplers: densities on unconstrained space."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from runner.core.arrays import Array
from runner.core.posterior import Posterior

if TYPE_CHECKING:
    from numpy.random import Generator

# Single precision is used where the noise that it adds to the log density has a smaller sd than
# this. That biases the evidence by under 0.0005.
MAX_ROUNDING_SD = 0.03


class Target(Protocol):
    """The log of prior times likelihood, with its gradient, at many positions at once.

    Positions are shaped (coordinate, position). The density includes every constant and Jacobian,
    so that it integrates to the evidence. Where it is undefined it may be NaN.
    """

    # A position to search for the mode from.
    start: Array
    # So many leading coordinates may have any scales and correlations. The rest, such as the
    # effects of many groups, are standardised to be close to independent standard normals.
    dense: int
    # About how many rows of a logistic regression one gradient costs as much as.
    cost: int

    def log_density(self, positions: Array) -> Array:
        """Return the log density at each position."""

    def gradient(self, positions: Array) -> Array:
        """Return the gradient of the log density at each position."""

    def recentred(self, positions: Array) -> tuple[Target, Array]:
        """Return the target standardised about these positions, and the same points in it."""

    def check_bounded(self, mode: Array, root: Array) -> None:
        """Refuse an improper posterior, given the Laplace covariance `root @ root.T` at `mode`."""

    def values(self, positions: Array) -> dict[str, Array]:
        """Return each array of parameters, shaped (position, element)."""

    def names(self, array: str) -> Sequence[str]:
        """Return the names by which users know the parameters in one of those arrays."""


class CollapsedTarget(Protocol):
    """The density of a few hyperparameters, with all other parameters integrated out exactly."""

    start: Array
    # What one point costs, in the units of `Target.cost`.
    cost: int

    def log_density(self, points: Array) -> Array:
        """Return the log density at points shaped (coordinate, point), or a guide to it."""

    def values(self, points: Array) -> dict[str, Array]:
        """Return each array of hyperparameters, shaped (point, element)."""

    def complete(
        self, points: Array, repeats: int, rng: Generator
    ) -> tuple[Array, dict[str, Array]]:
        """Draw the other parameters `repeats` times for each point.

        Returns the log density for each draw, shaped (point, repeat), and each array of those
        parameters, shaped (point * repeat, element). Where a draw came from an approximation, its
        log density has the importance weight that corrects for that.
        """


@runtime_checkable
class Differentiable(Protocol):
    """A model that is fitted by drawing from its posterior."""

    def target(self) -> Target:
        """Return the density of all its parameters."""

    def collapsed(self) -> CollapsedTarget | None:
        """Return the density of its hyperparameters alone, if the rest can be integrated out."""

    def from_draws(self, raw: Mapping[str, Array]) -> Posterior:
        """Return the posterior, from the targets' arrays shaped (chain, draw, element)."""
