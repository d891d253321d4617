"""Approximating a model's likelihood as a normal for each label, to standardise its parameters by.

Unconstrained values are shaped (coordinate, point), and `spans` gives each parameter's coordinates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.kinds.model.program import Centring

# The normal that stands for a likelihood is trusted for so many of its own sds.
_TRUSTED = 3.0
# The step of a difference of gradients, in sds.
_STEP = 1e-3


class Local(NamedTuple):
    """A model near some points."""

    t: Array
    # Each gives an array shaped like its argument: the log likelihood's gradient, and the mean and
    # the sd of the normal that stands for each prior.
    gradient: Callable[[Array], Array]
    prior_mean: Callable[[Array], Array]
    prior_sd: Callable[[Array], Array]


def centrings(
    local: Local,
    groups: list[dict[str, slice]],
    level: list[str],
    leading: int,
    earlier: Array | None,
) -> tuple[dict[str, Centring], Array]:
    """Return the centring of each parameter in a `level`, and each coordinate's own information.

    Each of `groups` has the coordinates of parameters that share an index, with that level's last.
    `earlier` is the information that the last call returned.
    """
    t, sd = local.t, local.prior_sd(local.t)
    centre, prior = t.mean(axis=1), np.median(sd, axis=1) ** -2
    steps = _STEP * (sd**-2 + (0 if earlier is None else earlier[:, None])) ** -0.5
    slope = _finite(local.gradient(t).mean(axis=1))
    widths = _STEP * np.median(sd[:leading], axis=1)
    moves = np.eye(len(t), leading) * widths
    stencil = centre[:, None] + np.hstack([np.zeros((len(t), 1)), moves, -moves])

    def with_slopes(function: Callable[[Array], Array]) -> Array:
        """Return a function at the centre, and its derivatives by the leading scalars."""
        middle, above, below = np.hsplit(function(stencil), [1, 1 + leading])
        return _finite(np.hstack([middle, (above - below) / (2 * widths)]))

    pulls, prior_pulls = with_slopes(local.gradient), prior[:, None] * with_slopes(local.prior_mean)
    found, diagonal, rng = {}, np.zeros(len(t)), np.random.default_rng(0)
    for spans in groups:
        at = np.array([np.arange(span.start, span.stop) for span in spans.values()])
        information = _information(local, at, steps, rng)
        if earlier is not None:
            # Going only half of the way, in logs, stops a skewed likelihood from making it swing.
            ratios = (prior[at] + earlier[at]) / (prior[at] + np.einsum("iil->il", information))
            information *= np.exp(np.log(ratios).mean(axis=0) / 2)
        diagonal[at] = np.einsum("iil->il", information)
        limit, pull = _TRUSTED * np.sqrt(diagonal[at]), pulls[at] * (diagonal[at] > 0)[..., None]
        pull[..., 0] = slope[at].clip(-limit, limit)
        pull[..., 0] += np.einsum("ijl,jl->il", information, centre[at])
        # A label's parameters are taken last to first, and each is integrated out of those above.
        for j, name in reversed([(j, name) for j, name in enumerate(spans) if name in level]):
            precision, cross = information[j, j].clip(0), information[:j, j]
            found[name] = Centring(
                precision,
                pull[j, :, 0] - pull[j, :, 1:] @ centre[:leading],
                pull[j, :, 1:],
                {other: -x for other, x in zip(spans, cross, strict=False) if x.any()},
            )
            shares = cross / (precision + prior[at[j]])
            pull[:j] -= shares[..., None] * (pull[j] + prior_pulls[at[j]])
            information[:j, :j] -= shares[:, None] * cross
    return found, diagonal


def _finite(x: Numbers) -> Array:
    return np.asarray(np.nan_to_num(x, posinf=0, neginf=0))


def _information(local: Local, at: Array, steps: Array, rng: np.random.Generator) -> Array:
    """Estimate the likelihood's information for each label, by random signs (Bekas, 2007).

    `at` is the coordinates, shaped (parameter, label). The result is (parameter, parameter, label).
    """
    found = np.empty((len(at), *at.shape))
    for j, own in enumerate(at):
        step = np.zeros_like(local.t)
        step[own] = steps[own] * rng.choice([-1.0, 1.0], step[own].shape)
        change = local.gradient(local.t - step) - local.gradient(local.t + step)
        found[j] = _finite((change[at] / (2 * step[own])).mean(axis=2))
    # Away from a peak the curvature may be negative, and such directions count as flat.
    values, vectors = np.linalg.eigh(np.moveaxis(found + found.swapaxes(0, 1), 2, 0) / 2)
    return np.asarray(np.moveaxis(vectors * values.clip(0)[:, None] @ vectors.mT, 0, 2))
