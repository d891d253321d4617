"""Quantiles and draws of a beta's logit, which keep their digits beside 0 and 1."""

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers
from runner.distributions.continuous import Beta
from runner.distributions.saddle import log_normal
from runner.numerics.parallel import threaded

# From these shapes on, an expansion about the normal is good to a millionth of an sd.
_LARGE = 3000.0
# For smaller shapes, up to so many steps of Halley's method refine it, at under half the cost of
# scipy's inverse. A step from within `_CLOSE` of the score is as good as the expansion above.
_HALLEY_STEPS, _CLOSE, _MAX_SCORE = 3, 0.02, 4.5


@np.errstate(all="ignore")
def logit_at_score(a: Numbers, b: Numbers, z: Numbers) -> Array:
    """Return the logit of the quantile of beta(a, b) at the standard normal score `z`."""
    a, b, z = np.broadcast_arrays(a * 1.0, b * 1.0, z)
    shape, (a, b, z) = z.shape, map(np.ravel, (a, b, z))
    logits = _nearly_normal(a, b, z)
    left = np.flatnonzero(~(np.minimum(a, b) > _LARGE))
    for _ in range(_HALLEY_STEPS):
        logits[left], misses = _halley_step(a[left], b[left], z[left], logits[left])
        left = left[~(np.abs(misses) < _CLOSE)]
    logits[left] = _inverted(a[left], b[left], z[left])
    return logits.reshape(shape)


def draw_logits(a: Numbers, b: Numbers, rng: np.random.Generator, size: int) -> Array:
    """Draw logits of beta(a, b) as differences of log gammas, which can't underflow."""
    first, second = (
        np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape
        for shape in (a, b)
    )
    return np.asarray(first - second)


def _nearly_normal(a: Array, b: Array, z: Array) -> Array:
    """The Cornish-Fisher expansion, with the leading terms of the cumulants."""
    mean = np.log(a / b) - 0.5 / a + 0.5 / b
    sd = np.sqrt(1 / (a - 0.5) + 1 / (b - 0.5))
    skew, excess = (b**-2 - a**-2) / sd**3, 2 * (a**-3 + b**-3) / sd**4
    bend = skew * (z * z - 1) / 6 + z * (excess * (z * z - 3) / 24 - skew**2 * (2 * z * z - 5) / 36)
    return np.asarray(mean + sd * (z + bend))


def _halley_step(a: Array, b: Array, z: Array, logits: Array) -> tuple[Array, Array]:
    """Step towards the logit whose normal score is `z`. Also return how far the score was off."""
    # The lesser of p and 1 - p has the digits.
    sign, a, b = np.where(logits > 0, -1, 1), *np.where(logits > 0, (b, a), (a, b))
    x = -np.abs(logits)
    odds = np.exp(x)
    p = odds / (1 + odds)
    score = special.ndtri(threaded(special.betainc, a, b, p))
    log_density = a * x - (a + b) * np.log1p(odds) - special.betaln(a, b)
    slope, miss = np.exp(log_density - log_normal(score)), score - sign * z
    step = miss / slope
    x -= step / (1 - step * (a - (a + b) * p + score * slope) / 2)
    # Far into the upper tail, the lower one has too few digits left.
    return sign * x, np.where(score < _MAX_SCORE, miss, np.nan)


def _inverted(a: Array, b: Array, z: Array) -> Array:
    """By the lesser of p and 1 - p."""
    sign = np.where(a > b, -1, 1)
    a, b, z = np.minimum(a, b), np.maximum(a, b), sign * z
    logits = _of_small(a, b, z)
    high = ~(logits < 10)
    logits[high] = -_of_small(b[high], a[high], -z[high])
    return np.asarray(sign * logits)


def _of_small(a: Array, b: Array, z: Array) -> Array:
    # Far enough down, the lower tail is a power of p, which needs no search.
    logits = (special.log_ndtr(z) + np.log(a) + special.betaln(a, b)) / a
    # Past this b, only the scale changes, and scipy's inverse grows slow.
    kept = np.minimum(b, 1e12)
    rest = logits + np.log1p(b) > -30
    logits[rest] = special.logit(Beta(a[rest], kept[rest]).at_score(z[rest]))
    return np.asarray(logits + rest * np.log(kept / b))
