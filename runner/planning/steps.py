"""A condition that only places one quantity among constants, as a step function of that quantity.

The probability of `abs(x) < c` or `a < x < b` is then a sum of values of the CDF of x.
"""

import math
from typing import NamedTuple

import numpy as np

from runner.language import (
    Call,
    Compare,
    Expr,
    Name,
    children,
    evaluate,
    is_condition,
    rewrite,
    walk,
)
from runner.language.linear import fixed_value

_QUANTITY = Name("#quantity")


class Steps(NamedTuple):
    """The condition's truth is `last`, plus each of `falls` whose limit is above the quantity."""

    quantity: Expr
    last: float
    # By limit: 1 where the condition stops holding as the quantity rises, and -1 where it starts.
    falls: dict[float, float]


def as_steps(condition: Expr) -> Steps | None:
    """Restate a condition as steps, except at the limits themselves. Return None if it can't be."""
    quantities, limits = set(), set()
    for node in walk(condition):
        if isinstance(node, Compare):
            side, limit = node.left, fixed_value(node.right)
            if limit is None:
                side, limit = node.right, fixed_value(node.left)
            if limit is None or not math.isfinite(limit):
                return None
            if isinstance(side, Call) and side.function == "abs":
                side = side.arguments[0]
                limits.add(-limit)
            quantities.add(side)
            limits.add(limit)
    if len(quantities) != 1:
        return None
    (quantity,), edges = quantities, sorted(limits)
    tree = rewrite(condition, lambda node: _QUANTITY if node == quantity else None)
    if not _only_compares(tree):
        return None
    between = np.concatenate([[-np.inf], np.add(edges[:-1], edges[1:]) / 2, [np.inf]])
    holds = np.asarray(evaluate(tree, {_QUANTITY.key: between}), float)
    falls = {edge: fall for edge, fall in zip(edges, -np.diff(holds), strict=True) if fall}
    return Steps(quantity, float(holds[-1]), falls)


def _only_compares(tree: Expr) -> bool:
    """Whether it is nothing but comparisons, joined by `and`, `or` and `not`."""
    return isinstance(tree, Compare) or (
        is_condition(tree) and all(map(_only_compares, children(tree)))
    )
