"""Whether the two groups of an effect share a variance: the spec is asked if it matters."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from runner.core.arrays import Array
from runner.core.errors import clip

# The F test's level. It is half of the 1 in 1,000 that clean data may be refused.
_CHANCE = 5e-4
# The two forms differ enough to matter when one's interval is this many times as wide.
_WIDER = 1.25
# Ratings and counts tie by chance. A value is taken to repeat the last one this often at most.
_TIE_CHANCE = 0.5


def welch(n: Array, variances: Array) -> tuple[float, float]:
    """Return the standard error of a difference of two means, and Satterthwaite's df for it."""
    parts = variances / n
    return math.sqrt(parts.sum()), 1 / float(np.sum((parts / parts.sum()) ** 2 / (n - 1)))


def contradiction(samples: Sequence[Mapping[str, Any]], level: float) -> str | None:
    """Say how two samples contradict one shared variance, if beyond chance and enough to matter."""
    n, sd = (np.array([each[key] for each in samples], dtype=float) for key in ("n", "sd"))
    if n.size != 2 or n.min() < 2:
        return None
    variances, small = (sd / sd.max()) ** 2, int(sd.argmin())
    chance = 2 * special.fdtr(n[small] - 1, n[1 - small] - 1, variances[small])
    if (chance if sd[small] else _TIE_CHANCE ** (n[small] - 1)) >= _CHANCE:
        return None
    error, df = welch(n, variances)
    pooled = math.sqrt(np.average(variances, weights=n - 1) * np.sum(1 / n))
    quantiles = special.stdtrit([df, n.sum() - 2], (1 + level) / 2)
    ratio = float(error * quantiles[0] / (pooled * quantiles[1]))
    if 1 / _WIDER < ratio < _WIDER:
        return None
    first, second = (
        f"{each['sd']:.3g} in `{clip(each['label'])}` (n = {each['n']:,.0f})" for each in samples
    )
    return (
        f"The standard deviation is {first} and {second}. With a pooled variance, the interval "
        f"for the difference is {max(ratio, 1 / ratio):.1f} times as "
        f"{'narrow' if ratio > 1 else 'wide'} as with separate variances."
    )
