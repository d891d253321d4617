"""Which way an expression moves as each arm's successes rise, proved from its structure.

The binomial likelihood ratio is monotone, so under any prior one more success shifts that arm's
posterior up, and with it any count predicted from it. The probability, mean or quantile of what
rises with `p` therefore rises with the successes. What can't be proved so has no direction.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runner.core.parameter import Element, parameter_of
from runner.language import (
    FUNCTIONS,
    Binary,
    Call,
    Compare,
    Expr,
    Name,
    Number,
    Unary,
    children,
    is_condition,
    walk,
)
from runner.language.linear import fixed_value, linear_terms, summed
from runner.questions.vocabulary import arguments_of, is_question, predicted

# Each arm's direction is a set of these. Both together mean that it is not known.
UP, DOWN = 1, 2
EITHER = UP | DOWN
# Rising functions, with the ranges on which they are defined.
_RISING = {
    **dict.fromkeys(("exp", "logistic", "phi"), (-math.inf, math.inf)),
    **dict.fromkeys(("log", "log10", "sqrt"), (0.0, math.inf)),
    "logit": (0.0, 1.0),
}


@dataclass(frozen=True)
class Monotonicity:
    """The direction in which a value moves with each of two arms' successes, and bounds on it.

    Each of `ways` is 0 (constant), `UP`, `DOWN` or `EITHER`. The operators combine directions by
    the rules of signs, and bounds by interval arithmetic.
    """

    ways: tuple[int, int] = (0, 0)
    low: float = -math.inf
    high: float = math.inf

    @property
    def monotone(self) -> bool:
        """Whether the direction is known for both arms."""
        return EITHER not in self.ways

    @property
    def arms(self) -> list[int]:
        """The indices of the arms that the value depends on."""
        return [arm for arm, way in enumerate(self.ways) if way]

    def within(self, low: float, high: float) -> Monotonicity:
        """Return the same directions with other bounds."""
        return Monotonicity(self.ways, low, high)

    def __neg__(self) -> Monotonicity:
        first, second = ((0, DOWN, UP, EITHER)[way] for way in self.ways)
        return Monotonicity((first, second), -self.high, -self.low)

    def __add__(self, other: Monotonicity) -> Monotonicity:
        ways = (self.ways[0] | other.ways[0], self.ways[1] | other.ways[1])
        return Monotonicity(ways, self.low + other.low, self.high + other.high)

    def __mul__(self, other: Monotonicity) -> Monotonicity:
        corners = [a * b if a and b else 0.0 for a in self._ends for b in other._ends]
        moved = self._scaled_by(other) + other._scaled_by(self)
        return moved.within(min(corners), max(corners))

    @property
    def _ends(self) -> tuple[float, float]:
        return self.low, self.high

    def _scaled_by(self, other: Monotonicity) -> Monotonicity:
        return self if other.low >= 0 else -self if other.high <= 0 else self.unknown()

    def unknown(self) -> Monotonicity:
        """Return what is known of any function of this: only the arms that it depends on."""
        return Monotonicity((self + -self).ways)

    @np.errstate(all="ignore")
    def power(self, exponent: float) -> Monotonicity:
        """Return the directions and bounds of this value raised to a constant power."""
        if self.low >= 0:
            ends = np.abs(self._ends) ** exponent
            return (self if exponent > 0 else -self).within(float(ends.min()), float(ends.max()))
        return -(-self).power(-1) if exponent == -1 and self.high <= 0 else self.unknown()


@dataclass(frozen=True)
class MonotonicityRules:
    """Derives the monotonicity of expressions in one plan's parameters and questions."""

    labels: Sequence[str]
    parameters: Sequence[str]
    # The highest-density regions, whose ends stay as names.
    regions: Mapping[str, Call]

    def arm_of(self, variable: Expr) -> int | None:
        """Return the arm of a parameter or a predicted count, or None for any other node."""
        if isinstance(variable, Call) and variable.function == "predict":
            label = predicted(variable)[1]
            return 0 if label is None else self.labels.index(label)
        if isinstance(variable, Name) and variable.key in self.parameters:
            return self.parameters.index(variable.key)
        return None

    def of(self, tree: Expr) -> Monotonicity:
        """Return what a tree's structure proves of its directions and its bounds."""
        terms = linear_terms(tree)
        if not all(map(math.isfinite, terms.values())):
            return Monotonicity((EITHER, EITHER))
        total = Monotonicity(low=0.0, high=0.0)
        for term, coefficient in with_shortfalls(terms).items():
            total += Monotonicity(low=coefficient, high=coefficient) * self._term(term)
        return total

    def _term(self, tree: Expr) -> Monotonicity:
        if (arm := self.arm_of(tree)) is not None:
            most = fixed_value(tree.arguments[0]) if isinstance(tree, Call) else 1.0
            return Monotonicity(
                (0, UP) if arm else (UP, 0), 0.0, math.inf if most is None else most
            )
        match tree:
            case Number(value):
                return Monotonicity(low=value, high=value)
            case Name(key):
                return self.of(self.regions[parameter_of(key)].arguments[0]).unknown()
            case Compare(operator, left, right):
                gap = self.of(Binary("-", left, right))
                moved = gap if ">" in operator else -gap if "<" in operator else gap.unknown()
                return moved.within(0, 1)
            case Unary("not", operand) if is_condition(operand):
                return (-self.of(operand)).within(0, 1)
            case Binary("and" | "or", left, right) if is_condition(left) and is_condition(right):
                return (self.of(left) + self.of(right)).within(0, 1)
            case Binary("*", left, right):
                return self.of(left) * self.of(right)
            case Binary("/", left, right):
                return self.of(left) * self.of(right).power(-1)
            case Binary("^", left, right) if exponent := fixed_value(right):
                return self.of(left).power(exponent)
            case Call() if is_question(tree):
                return self._question(tree)
            case Call(function, arguments):
                return _function(function, [self.of(each) for each in arguments])
        return sum(map(self.of, children(tree)), Monotonicity()).unknown()

    def _question(self, call: Call) -> Monotonicity:
        first, *others = map(self.of, arguments_of(call))
        if call.function in ("odds", "bf", "log_bf"):
            # Prior odds are the same for every outcome, unless an event moves with the data.
            moving = any(map(_holds_answer, arguments_of(call))) or any(
                isinstance(node, Name)
                and isinstance(node.key, Element)
                and node.key.parameter in self.regions
                for node in walk(call)
            )
            ratio = first + -others[0] if others else first
            ratio = ratio.unknown() if moving else self._apart(arguments_of(call)) or ratio
            return ratio.within(-math.inf if call.function == "log_bf" else 0, math.inf)
        if call.function == "sd":
            return first.unknown().within(0, math.inf)
        return (first + others[0].unknown()).within(first.low, first.high) if others else first

    def _apart(self, events: list[Expr]) -> Monotonicity | None:
        """Each success favours a range of one `p`, or a point, over any that lies below it."""
        ranges = [found for event in events if (found := _range_of(event))]
        if len(ranges) < 2 or ranges[0][0] != ranges[1][0] or self.arm_of(ranges[0][0]) is None:
            return None
        (name, low, high), (_, other_low, other_high) = ranges
        return self.of(name) if low >= other_high else -self.of(name) if high <= other_low else None


def _range_of(event: Expr) -> tuple[Name, float, float] | None:
    match event:
        case Compare(operator, Name() as name, right) if operator != "!=":
            if (end := fixed_value(right)) is not None:
                return (
                    name,
                    -math.inf if "<" in operator else end,
                    math.inf if ">" in operator else end,
                )
    return None


def _holds_answer(tree: Expr) -> bool:
    return any(map(is_question, walk(tree)))


def with_shortfalls(terms: dict[Expr, float]) -> dict[Expr, float]:
    """Rewrite a loss `max(a, b) - b` as `max(a - b, 0)`, whose direction in `b` can be proved."""
    for term, coefficient in terms.items():
        if isinstance(term, Call) and term.function in ("min", "max"):
            for own in term.arguments:
                if terms.get(own) == -coefficient:
                    gaps = tuple(Binary("-", each, own) for each in term.arguments)
                    rest = {t: c for t, c in terms.items() if t not in (term, own)}
                    return summed((1, rest), (coefficient, {Call(term.function, gaps): 1.0}))
    return terms


@np.errstate(all="ignore")
def _function(name: str, arguments: list[Monotonicity]) -> Monotonicity:
    first, together = arguments[0], sum(arguments, Monotonicity())
    least, most = _RISING.get(name, (math.inf, -math.inf))
    if name in ("min", "max") or least <= first.low <= first.high <= most:
        ends = FUNCTIONS[name].apply(*(np.array([each.low, each.high]) for each in arguments))
        return together.within(*ends.tolist())
    if name == "abs":
        moved = first if first.low >= 0 else -first if first.high <= 0 else first.unknown()
        return moved.within(0, max(-first.low, first.high))
    return together.unknown()
