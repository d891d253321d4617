"""Sines and cosines in an expression, which may turn between the points of a scan for roots."""

from collections.abc import Sequence

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.distributions import Distribution
from runner.language import Call, Expr, names_in, walk

# With this sd, a wave's argument moves by half a turn over the widest step of a scan in the bulk.
MAX_PHASE_SD = 1.0
# A wave is not followed into a tail with less probability than this, which no answer would show.
_NEGLIGIBLE = 1e-13
# With more points added than this, draws are quicker than a search for every root.
_MAX_ADDED = 2_000


def phases_in(tree: Expr) -> list[Expr]:
    """Return the uncertain argument of each sine and cosine."""
    calls = (node for node in walk(tree) if isinstance(node, Call) and names_in(node))
    return [each.arguments[0] for each in calls if each.function in ("sin", "cos")]


@np.errstate(all="ignore")
def followed(scan: Array, phases: Sequence[Numbers], distribution: Distribution) -> Array | None:
    """Add points to a scan so that no wave moves by over a radian from one to the next.

    `scan` is shaped (point, 1), and each of `phases` (point,). Return None if too many are needed.
    """
    x = scan[:, 0]
    moves = sum(np.abs(np.diff(np.broadcast_to(each, x.shape))) for each in phases)
    matters = np.minimum(distribution.cdf(x[1:]), distribution.sf(x[:-1])) > _NEGLIGIBLE
    counts = np.where(matters, np.floor(moves), 0)
    if not counts.sum() <= _MAX_ADDED:
        return None
    added = [np.linspace(x[at], x[at + 1], int(counts[at]) + 2) for at in np.flatnonzero(counts)]
    return np.unique(np.concatenate([x, *added]))[:, None]
