"""The heavy-tailed proposal from which a regression is importance-sampled."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from runner.core.arrays import Array
from runner.core.posterior import BATCHES
from runner.distributions.saddle import log_normal
from runner.inference.sampling.transport import Transport
from runner.numerics.lattice import even_scores

# Tails that prove too light are made heavier by this factor.
_HEAVIER = 2.0
# However small its sd, a coordinate gets this share of the heavy tails.
_MIN_SHARE = 0.15
# A coordinate whose squared normal score is above this widens those that follow it.
_FAR = 3.0


class Tails(NamedTuple):
    """How far a proposal in one dimension exceeds a normal. Many dimensions each get less."""

    # The h of Tukey's distribution on each side, and the share that is added to its width.
    lower: float
    upper: float
    wider: float
    # A coordinate with a smaller sd than this is nearer to normal, and gets less too.
    full_sd: float = 0.0


# The log of an sd that may be near zero has a long lower tail. And since each of its values is
# drawn several times over, the ends of its interval need more than their share of the points.
EVEN_TAILS, TAILS_OF_SDS = Tails(0.12, 0.12, 0), Tails(0.38, 0.2, 0.1, 0.35)


@dataclass(frozen=True)
class TukeyProposal:
    """A proposal whose standard coordinates are each `z exp(h z^2 / 2)` of a normal score z.

    That is Tukey's (1977) h distribution. A lattice spreads each single score far more evenly than
    any mixture of several, which steadies every marginal quantile.
    """

    transport: Transport
    tails: Tails

    @classmethod
    def at_mode(cls, mode: Array, root: Array, tails: Tails) -> Self:
        """Start from a Laplace approximation, whose root is made triangular to mix few scores."""
        return cls(Transport.normal(mode, np.linalg.qr(root.T, mode="r").T), tails)

    def heavier(self) -> Self:
        """Return the proposal with heavier tails, for a posterior whose own it covers poorly."""
        lower, upper, wider, sd = self.tails
        return replace(self, tails=Tails(_HEAVIER * lower, _HEAVIER * upper, wider, sd / _HEAVIER))

    def points(self, per_batch: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return points, batch after batch, and the proposal's log density at each."""
        transport, size = self.transport, len(self.transport.root)
        z = even_scores(size, per_batch, rng) if size else np.empty((0, BATCHES * per_batch))
        sds = np.diag(transport.root)[:, None]
        shares = (
            np.clip((sds / self.tails.full_sd) ** 2, _MIN_SHARE, 1)
            if self.tails.full_sd
            else np.ones_like(sds)
        )
        lower, upper, wider = (x * shares / max(1, np.linalg.norm(shares)) for x in self.tails[:3])
        h = np.where(z * sds < 0, lower, upper)
        # Where an sd is far out, its correlations are less certain, as in a multivariate t.
        far = shares * np.maximum(z * z - _FAR, 0)
        widths = (1 + wider) * np.sqrt(1 + shares * (far.cumsum(axis=0) - far) / (1 + size**2 / 8))
        stretch = widths * np.exp(h * z * z / 2)
        logs = (log_normal(z) - np.log(stretch * (1 + h * z * z))).sum(axis=0)
        points, bend = transport.forward(z * stretch)
        return points, logs - transport.log_jacobian(bend)
