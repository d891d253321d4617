"""Many bracketed roots at once, by Chandrupatla's method."""

from collections.abc import Callable

import numpy as np

from runner.core.arrays import Array, Numbers

EPSILON = float(np.finfo(float).eps)
# Searches stay within these magnitudes, so that a sum of two neither overflows nor vanishes.
LARGEST = 1e307
SMALLEST = 1e-307


@np.errstate(all="ignore")
def solve(
    f: Callable[[Array, Array], Array],
    low: Numbers,
    high: Numbers,
    at_ends: tuple[Array, Array] | None = None,
    *,
    width: Numbers = 0.0,
    residual: float = 0.0,
    max_steps: int = 300,
) -> Array:
    """Where `f(x, which)` changes sign in each bracket; `which` indexes the brackets still open.

    A search ends when its bracket is within rounding or `width`, or `f` is within `residual`.
    `f` may jump or be infinite. Where it has one sign throughout, the end nearer zero is given.
    """
    a, b = (np.array(end, dtype=float).ravel() for end in np.broadcast_arrays(low, high))
    which = np.arange(a.size)
    fa, fb = at_ends or (f(a, which), f(b, which))
    slack = np.broadcast_to(width, a.shape) + SMALLEST
    roots = np.empty(a.size)
    c, fc = b, fb
    for step in range(max_steps + 1):
        nearer = (np.abs(fa) < np.abs(fb)) | np.isnan(fb)
        best = np.where(nearer, a, b)
        least = (2 * EPSILON * np.abs(best) + slack[which]) / np.abs(b - a)
        roots[which] = best
        open_ = (
            (least < 0.5) & (np.fmin(np.abs(fa), np.abs(fb)) > residual) & ((fa > 0) != (fb > 0))
        )
        if not open_.all():
            which, a, b, c, fa, fb, fc, least = (
                each[open_] for each in (which, a, b, c, fa, fb, fc, least)
            )
        if not which.size or step == max_steps:
            break
        if step == 0:
            share = fa / (fa - fb)
            smooth = np.isfinite(fa - fb)
        else:
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            smooth = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
            share = fa / (fb - fa) * fc / (fb - fc)
            share += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        share = np.clip(np.where(smooth & np.isfinite(share), share, 0.5), least, 1 - least)
        x = a + share * (b - a)
        if step >= 6 and step % 2:
            x = np.where(smooth & (step < 40), x, _halfway_in_order(a, b))
        fx = f(x, which)
        same = (fx > 0) == (fa > 0)
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        b, fb = np.where(same, b, a), np.where(same, fb, fa)
        a, fa = x, fx
    return roots


def _halfway_in_order(a: Array, b: Array) -> Array:
    """The middle double between two, which crosses 300 orders of magnitude in ten steps."""
    ranks = [np.sign(end).astype(np.int64) * np.abs(end).view(np.int64) for end in (a, b)]
    middle = ranks[0] // 2 + ranks[1] // 2
    halfway: Array = np.sign(middle) * np.abs(middle).view(np.float64)
    return halfway
