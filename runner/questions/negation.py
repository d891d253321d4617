"""The opposite of a condition."""

from dataclasses import replace

from runner.language import Call, Compare, Expr, Name, Unary

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def negation(event: Expr) -> Expr:
    """Return the opposite of a condition, with source text that reads naturally."""
    if isinstance(event, Unary) and event.operator == "not":
        return event.operand
    if isinstance(event, Compare):
        operator = _OPPOSITE[event.operator]
        return replace(
            event, operator=operator, source=f"{event.left.source} {operator} {event.right.source}"
        )
    inner = event.source if isinstance(event, Name | Call) else f"({event.source})"
    return Unary("not", event, source=f"not {inner}")
