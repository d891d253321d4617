"""A mixture of t distributions to draw from, and fitting one to weighted points."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.distributions import log_sum
from runner.numerics.lattice import even_shares

# Each component is nearly normal, but for a small share with tails heavy enough to find what it
# lacks: that share, and the degrees of freedom of the two.
_HEAVY, _FREEDOMS = 0.08, (40.0, 2.0)
# Points are weighed this many at a time, which keeps the work in the processor's cache.
_CHUNK = 1 << 12
# A term whose log is this far below the greatest adds nothing, and is slow if it underflows.
_NEGLIGIBLE = -40
# A refit spreads this share evenly over the components, so that none dies out by chance.
_EVEN_SHARE = 0.03
# New components start with this share between them: enough draws to fit them in the next round.
_NEW_SHARE = 0.25


class Proposal(NamedTuple):
    """A mixture of multivariate t distributions. Each array's first axis is the component."""

    shares: Array
    centres: Array
    # Each one times its transpose is a component's scale matrix.
    roots: Array

    def draw(self, per_batch: int, rng: np.random.Generator) -> Array:
        """Return randomised quasi-Monte Carlo points shaped (draw, axis), batch after batch."""
        which, width, *rest = even_shares(self.centres.shape[1] + 2, per_batch, rng)
        heavy = width < _HEAVY
        within = np.where(heavy, width / _HEAVY, (1 - width) / (1 - _HEAVY))
        z = special.ndtri(np.array(rest).T) * np.where(heavy, *_widths(within)[::-1])[:, None]
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], which)
        for index, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            own = chosen == index
            z[own] = centre + z[own] @ root.T
        return np.asarray(z)

    def _squares(self, points: Array) -> tuple[Array, Array]:
        """Return each component's squared Mahalanobis distances, and log share over volume."""
        squares = np.empty((self.shares.size, len(points)))
        for index, inverse in enumerate(np.linalg.inv(self.roots)):
            z = (points - self.centres[index]) @ inverse.T
            squares[index] = np.einsum("ij,ij->i", z, z)
        return squares, (np.log(self.shares) - np.linalg.slogdet(self.roots)[1])[:, None]

    def log_density(self, points: Array) -> Array:
        """Return the mixture's log density at points shaped (draw, axis)."""
        size, logs = points.shape[1], np.empty(len(points))
        for start in range(0, len(points), _CHUNK):
            squares, heights = self._squares(points[start : start + _CHUNK])
            # Single precision is three times as quick, and errs by about a millionth.
            squares, highest = squares.astype(np.float32), heights.max()
            heights = (heights - highest).astype(np.float32)
            terms = np.concatenate(
                [
                    heights + math.log(share) + _log_t(squares, size, freedom)
                    for freedom, share in zip(_FREEDOMS, (1 - _HEAVY, _HEAVY), strict=True)
                ]
            )
            top = terms.max(axis=0)
            total = np.exp(np.maximum(terms - top, _NEGLIGIBLE)).sum(axis=0)
            logs[start : start + _CHUNK] = highest + top + np.log(total)
        return logs

    def refitted(self, points: Array, weights: Array, rounds: int) -> Proposal:
        """Refit the mixture to weighted points by expectation-maximisation (Cappé et al., 2008).

        A component with few points is shrunk towards its old shape.
        """
        size, fitted = points.shape[1], self
        for _ in range(rounds):
            squares, heights = fitted._squares(points)
            logs = heights + _log_t(squares, size, _FREEDOMS[0])
            owned = np.exp(logs - log_sum(logs, axis=0)) * weights
            centres, roots = fitted.centres.copy(), fitted.roots.copy()
            for index in np.flatnonzero(owned.sum(axis=1) > 1e-100):
                own = owned[index] / owned[index].sum()
                kept = np.flatnonzero(own > 1e-7)
                pull = own[kept] * (_FREEDOMS[0] + size) / (_FREEDOMS[0] + squares[index, kept])
                trust = 1 / (1 + (size + 2) * np.sum(own**2))
                z = (points[kept] - centres[index]) @ np.linalg.inv(roots[index]).T
                shift = trust * pull @ z / pull.sum()
                spread = trust * (z - shift).T * pull @ (z - shift) + (1 - trust) * np.eye(size)
                centres[index] += roots[index] @ shift
                roots[index] = roots[index] @ np.linalg.cholesky(spread)
            shares = owned.sum(axis=1) + _EVEN_SHARE * weights.sum() / len(owned)
            fitted = Proposal(shares / shares.sum(), centres, roots)
        return fitted

    def grown(
        self, points: Array, weights: Array, count: int, rng: np.random.Generator
    ) -> Proposal:
        """Add components where the weights are greatest, each shaped as the one nearest it."""
        needy = weights**2 / np.sum(weights**2)
        seeds = points[rng.choice(len(points), count, replace=False, p=needy)]
        squares, heights = self._squares(seeds)
        nearest = (heights + _log_t(squares, points.shape[1], _FREEDOMS[0])).argmax(axis=0)
        return Proposal(
            np.append((1 - _NEW_SHARE) * self.shares, np.full(count, _NEW_SHARE / count)),
            np.concatenate([self.centres, seeds]),
            np.concatenate([self.roots, self.roots[nearest]]),
        )


def _log_t(squares: Array, size: int, freedom: float) -> Array:
    constant = math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2)
    constant -= size / 2 * math.log(freedom * math.pi)
    return np.asarray(constant - (freedom + size) / 2 * np.log(1 + squares / freedom))


@cache
def _light_widths() -> tuple[Array, Array]:
    z = np.linspace(-8.3, 8.3, 2001)
    return z, np.sqrt(
        _FREEDOMS[0] / special.chdtri(_FREEDOMS[0], special.ndtr(z).clip(max=1 - 2e-16))
    )


def _widths(shares: Array) -> tuple[Array, Array]:
    """Return quantiles of the scales that turn a normal into each of the two t distributions."""
    return np.interp(special.ndtri(shares), *_light_widths()), (-np.log1p(-shares)) ** -0.5
