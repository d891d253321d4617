"""How errors and plotted points are rounded before they are stored."""

import math
from typing import Any

import numpy as np

from runner.core.arrays import Array

# Values that are good to this relative error count as exact, and state an error of 0.
_EXACT = 1e-9
# Rounding to two digits can lose 5%, so an error is raised by that much first.
_ROUNDING_ALLOWANCE = 1.05
# A point is placed to this many digits of its figure's width, which is finer than a pixel.
_PLACE_DIGITS = 5


def stated_error(error: float, *values: Any) -> float:
    """Return 0 if the values all count as exact, or else the error rounded up to two digits."""
    numbers = (x for each in values for x in np.asarray(each, dtype=float).ravel().tolist())
    sizes = [abs(x) for x in numbers if math.isfinite(x)]
    if not sizes or error <= _EXACT * min(filter(None, sizes), default=0.0):
        return 0.0
    return float(f"{error * _ROUNDING_ALLOWANCE:.1e}")


def rounded_up(errors: Array) -> Array:
    """Round each of many errors up to two digits."""
    return np.array([float(f"{_ROUNDING_ALLOWANCE * error:.1e}") for error in errors.tolist()])


def rounded_places(x: Array, width: float) -> list[float]:
    """Round places along an axis of this width to the digits that a figure can show."""
    digits = _PLACE_DIGITS - math.floor(math.log10(width)) if width > 0 else 17
    return [round(value, digits) for value in x.tolist()]
