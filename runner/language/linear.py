"""An expression as a sum of terms with constant coefficients, found by algebra."""

from collections.abc import Mapping

from runner.language.evaluate import FUNCTIONS, evaluate
from runner.language.syntax import Binary, Call, Expr, Name, Number, Unary, walk

ONE = Number(1.0)


def fixed_value(tree: Expr) -> float | None:
    """Return the value of a tree that has nothing uncertain in it, or else None."""
    for node in walk(tree):
        if isinstance(node, Name) or (isinstance(node, Call) and node.function not in FUNCTIONS):
            return None
    return float(evaluate(tree, {}, decimals=True))


def linear_terms(tree: Expr) -> dict[Expr, float]:
    """Return the coefficient of each term of a tree as a sum. `ONE` is the constant's term."""
    if (value := fixed_value(tree)) is not None:
        return {ONE: value}
    match tree:
        case Unary("-" | "+" as sign, operand):
            return summed((-1 if sign == "-" else 1, linear_terms(operand)))
        case Binary("+" | "-" as sign, left, right):
            return summed((1, linear_terms(left)), (-1 if sign == "-" else 1, linear_terms(right)))
        case Binary("*", left, right):
            for factor, rest in ((left, right), (right, left)):
                if (value := fixed_value(factor)) is not None:
                    return summed((value, linear_terms(rest)))
        case Binary("/", left, right):
            if value := fixed_value(right):
                return summed((1 / value, linear_terms(left)))
            # A relative lift, (b - a) / a, is b / a - 1.
            if right in (terms := linear_terms(left)):
                return {ONE if t == right else Binary("/", t, right): c for t, c in terms.items()}
        case Call("log" | "log10" as log, (Binary("/", Name() as top, Name() as bottom),)):
            return summed((1, {Call(log, (top,)): 1.0}), (-1, {Call(log, (bottom,)): 1.0}))
    return {tree: 1.0}


def summed(*scaled: tuple[float, Mapping[Expr, float]]) -> dict[Expr, float]:
    """Return the terms of a sum of sums, each of which is given with its factor."""
    total: dict[Expr, float] = {}
    for factor, terms in scaled:
        for term, coefficient in terms.items():
            total[term] = total.get(term, 0.0) + factor * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}
