"""The parts of an expression that are not a number at some values, as the log of -1 is not."""

import numpy as np

from runner.core.arrays import Numbers, Values
from runner.core.errors import clip, refusal
from runner.language import Compare, Expr, evaluate, is_condition, walk


def parts_to_check(tree: Expr) -> list[Expr]:
    """Return the numbers to check for NaN, which a comparison would silently take as false."""
    if not is_condition(tree):
        return [tree]
    return [side for n in walk(tree) if isinstance(n, Compare) for side in (n.left, n.right)]


def undefined_part(tree: Expr, values: Values, possible: Numbers = True) -> Expr | None:
    """Return the first part that is NaN at one of the points that are `possible`, if any is."""
    for part in parts_to_check(tree):
        if (np.isnan(np.asarray(evaluate(part, values), dtype=float)) & possible).any():
            return part
    return None


def check_defined(tree: Expr, values: Values, possible: Numbers = True) -> None:
    """Refuse an expression that has an `undefined_part`."""
    if part := undefined_part(tree, values, possible):
        raise refusal(
            f"`{clip(part.source)}` is not a number for some values that the parameters can take.",
            "Keep `log`, `sqrt`, `logit` and division within their ranges, with `where` if need "
            "be.",
        )
