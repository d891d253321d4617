"""Evaluating a syntax tree, given an array of values for each of its names."""

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from runner.core.arrays import Numbers, Values
from runner.core.errors import clip, refusal, suggest
from runner.language.syntax import Binary, Call, Compare, Expr, Name, Number, Text, Unary, walk


class Function(NamedTuple):
    """A function of the language, with the least and the most arguments that it takes."""

    apply: Callable[..., Numbers]
    least: int = 1
    most: float = 1


def _special(name: str) -> Callable[[Numbers], Numbers]:
    def apply(x: Numbers) -> Numbers:
        return getattr(special, name)(x)

    return apply


FUNCTIONS = {
    "exp": Function(np.exp),
    "log": Function(np.log),
    "log10": Function(np.log10),
    "log1p": Function(np.log1p),
    "expm1": Function(np.expm1),
    "sin": Function(np.sin),
    "cos": Function(np.cos),
    "tanh": Function(np.tanh),
    "atanh": Function(np.arctanh),
    "pi": Function(lambda: np.float64(math.pi), 0, 0),
    "sqrt": Function(np.sqrt),
    "abs": Function(np.abs),
    "min": Function(lambda *each: reduce(np.minimum, each), 2, math.inf),
    "max": Function(lambda *each: reduce(np.maximum, each), 2, math.inf),
    "logistic": Function(_special("expit")),
    "logit": Function(_special("logit")),
    "phi": Function(_special("ndtr")),
    "where": Function(lambda test, a, b: np.where(test != 0, a, b), 3, 3),
}
OPERATORS: dict[str, Callable[[Numbers, Numbers], Numbers]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": operator.pow,
    "and": np.logical_and,
    "or": np.logical_or,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
# Decimals this close, relative to their size, count as equal. That forgives thousands of roundings,
# and still tells apart any two numbers written with 11 digits.
_TIE = 1e-12


def evaluate(tree: Expr, values: Values, *, decimals: bool = False) -> Numbers:
    """Evaluate on arrays that broadcast. An invalid operation gives NaN, not an error.

    With `decimals`, the values are decimals that a user wrote, such as the points of a grid, and
    comparisons forgive the rounding of binary arithmetic: `1 - 0.07 == 0.93` holds.
    """
    with np.errstate(all="ignore"):
        return _value(tree, values, decimals)


def constant(tree: Expr) -> float:
    """Return the value of a tree without names, or refuse it if that is not a finite number."""
    check_calls(tree)
    for node in walk(tree):
        if isinstance(node, Name | Text):
            raise refusal(
                f"`{clip(node.source)}` is not a number.",
                "Write a number such as `0.25`, `25%` or `1/4`.",
            )
    value = float(evaluate(tree, {}))
    if not math.isfinite(value):
        raise refusal(
            f"`{clip(tree.source)}` is not a finite number.",
            "Write a number below 1e308, with no division by zero.",
        )
    return value


def check_power(power: Expr) -> None:
    """Refuse a power of plain numbers that overflows, as `9^9^9` does, to infinity."""
    plain = not any(isinstance(node, Name | Text | Call) for node in walk(power))
    if plain and np.isinf(evaluate(power, {})):
        raise refusal(
            f"`{clip(power.source)}` is not a finite number: it is past the limit of 1e308.",
            "Write a smaller number.",
        )


def check_calls(tree: Expr, also: Iterable[str] = ()) -> None:
    """Refuse unknown functions and wrong argument counts. Calls named in `also` are let by."""
    others = list(also)
    for node in walk(tree):
        if not isinstance(node, Call) or node.function in others:
            continue
        if node.function not in FUNCTIONS:
            raise refusal(
                f"There is no function `{clip(node.function)}` to use here.",
                suggest(node.function, [*others, *FUNCTIONS]),
            )
        _, least, most = FUNCTIONS[node.function]
        if node.keywords or not least <= len(node.arguments) <= most:
            count = f"{least} or more" if most > least else least or "no"
            raise refusal(
                f"`{clip(node.source)}` has the wrong arguments.",
                f"Give `{node.function}` {count} argument{'s' * (most != 1)}, without names.",
            )


def _value(tree: Expr, values: Values, decimals: bool) -> Numbers:
    match tree:
        case Number(value):
            return np.float64(value)
        case Text(text):
            return np.str_(text)
        case Name(key):
            return values[key]
        case Unary("not", operand):
            return np.logical_not(_number(operand, values, decimals))
        case Unary(sign, operand):
            value = _number(operand, values, decimals)
            return -value if sign == "-" else value
        case Binary(symbol, left, right):
            return OPERATORS[symbol](
                _number(left, values, decimals), _number(right, values, decimals)
            )
        case Compare():
            return _compare(tree, values, decimals)
        case Call(function, arguments):
            return FUNCTIONS[function].apply(*(_number(a, values, decimals) for a in arguments))
    raise TypeError(tree)


def _is_text(value: Numbers) -> bool:
    return np.asarray(value).dtype.kind in "UOT"


def _number(tree: Expr, values: Values, decimals: bool) -> Numbers:
    value = _value(tree, values, decimals)
    if _is_text(value):
        raise refusal(
            f"`{clip(tree.source)}` is text, where a number or a condition belongs.",
            'Text can only be compared with text, as in `arm == "B"`.',
        )
    return np.asarray(value, dtype=float)


def _compare(tree: Compare, values: Values, decimals: bool) -> Numbers:
    left, right = _value(tree.left, values, decimals), _value(tree.right, values, decimals)
    if _is_text(left) != _is_text(right):
        raise refusal(
            f"`{clip(tree.source)}` compares text with a number.",
            "Quote both sides or neither.",
        )
    if decimals and not _is_text(left):
        gap = np.abs(np.subtract(left, right, dtype=float))
        tied = (gap <= _TIE * np.abs(right)) & (gap < 1e-3)
        left = np.where(tied, right, left)
    return OPERATORS[tree.operator](left, right)
