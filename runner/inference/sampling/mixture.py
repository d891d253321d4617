"""The adaptive mixture of small models, as a proposal for a regression's hyperparameters."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.targets import CollapsedTarget
from runner.inference.adaptation import BUDGET, Sampler, adapt
from runner.inference.modes import Modes
from runner.inference.proposals import Proposal

# The first component is this much wider than the Laplace approximation, so that it meets the tails.
_WIDER = 3.0


class MixtureProposal(NamedTuple):
    """A mixture of t distributions, whose points are shaped (coordinate, point)."""

    mixture: Proposal

    @classmethod
    def adapted(
        cls, target: CollapsedTarget, mode: Array, root: Array, rng: np.random.Generator
    ) -> Self:
        """Fit the mixture to a target, starting from its Laplace approximation."""

        def log_joint(t: Sequence[Numbers], stratum: Numbers) -> Array:
            return target.log_density(np.array(t))

        one, roots = np.ones(1), _WIDER * root[None]
        first = Sampler(0, Proposal(one, mode[None], roots), log_joint, target.cost, 0.0, 1.0, 0.0)
        return cls(adapt(first, Modes(one, mode[None], one, roots, one), BUDGET, rng).proposal)

    def heavier(self) -> Self:
        """Its tails are heavy already."""
        return self

    def points(self, per_batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return points, batch after batch, and the proposal's log density at each."""
        points = self.mixture.draw(per_batch, rng)
        return points.T, self.mixture.log_density(points)
