"""What is wrong with a line's data whatever the parameters are, said in terms of its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import clip, refusal
from runner.core.parameter import Element
from runner.distributions.base import draw_valid, number_text
from runner.kinds.model.forms import Censoring, Form, Mixed, Named
from runner.kinds.model.lines import Line
from runner.kinds.model.parts import Parts
from runner.language import Call, Expr, children, evaluate, names_in
from runner.numerics.transform import Transform

# Families whose density at an end of their range is zero or infinite, but for one shape.
_OPEN_ENDED = ("lognormal", "gamma", "inverse_gamma", "weibull", "beta")
# Enough draws to show what is typical of a prior, and few enough to cost nothing.
_PILOT = 256


@np.errstate(all="ignore")
def typical_draws(parts: Parts) -> dict[str, Array]:
    """Return draws of the prior shaped (draw, 1), with NaN where it is not defined.

    An indexed parameter is drawn for its first label, and stands under each way that it is used.
    """
    draws: dict[str, Array] = {}
    rng = np.random.default_rng(0)
    forms = [each.value for each in parts.priors.values() if isinstance(each.value, Form)]
    forms += [line.form for line in parts.lines]
    keys = [key for form in forms for key in form.names()]
    for name, prior in parts.priors.items():
        given = prior.value
        if isinstance(given, Form):
            given = given.given(draws | first_label(parts, name))
        if given.proper:
            draws[name] = draw_valid(given, rng, (_PILOT, 1))
        else:
            t = rng.standard_normal((_PILOT, 1)) * 10 ** rng.uniform(-2, 2, (_PILOT, 1))
            draws[name] = Transform(given.low, given.high).constrain(t)
        uses = (key for key in keys if isinstance(key, Element) and key.parameter == name)
        draws |= {key: rng.permutation(draws[name]) for key in uses}
    return draws


def first_label(parts: Parts, name: str) -> dict[str, Array]:
    """Return the data that a parameter's prior uses for its first label."""
    return {key: x.flat[0] for key, x in parts.prior_data(name).items()}


def without_gaps(line: Line) -> Line:
    """Return a line without the rows of inline lists that lack a value."""
    gaps = np.zeros(line.rows, bool)
    for x in line.data.values():
        gaps |= np.isnan(x)
    if gaps.all():
        raise refusal(
            "Every row has a missing value, so no rows are left.", "Fill in the missing values."
        )
    return replace(line, data=line.at(~gaps)) if gaps.any() else line


@np.errstate(all="ignore")
def check_line(line: Line, draws: Values) -> None:
    """Refuse data that a line can't give. `draws` are from the prior, shaped (draw, 1)."""
    for tree in line.form.expressions():
        for part in _known_parts(tree, line.data):
            bad = ~np.isfinite(np.asarray(evaluate(part, line.data), dtype=float))
            if bad.any():
                raise refusal(
                    f"`{clip(part.source)}` is not a finite number{_in_row(line, bad)}.",
                    "Keep `log`, `sqrt` and division within their ranges, or leave out such rows.",
                )
    right, left = line.censoring()
    if (right & left).any():
        cause = f"The value is censored on both sides{_in_row(line, right & left)}."
        raise refusal(cause, "Make at most one of `right` and `left` true in each row.")
    some = {**line.at(slice(None, None, 1 + line.rows // 200)), **draws}
    for form in line.form.forms():
        check_arguments(form, some)
    form = line.form.inner[0] if isinstance(line.form, Censoring) else line.form
    if isinstance(form, Named):
        _check_range(line, form, ~(right | left))


@np.errstate(all="ignore")
def check_arguments(form: Form, values: Values) -> None:
    """Refuse a distribution whose arguments are invalid at every one of these `values`."""
    numbers = form.numbers(values)
    if isinstance(form, Mixed) and not np.any(abs(sum(numbers) - 1) < 1e-9):
        raise refusal(
            "This mixture's weights do not sum to 1.",
            "Write the last weight as 1 minus the others: `q * normal(0, 1) + (1 - q) * normal(m, "
            "1)`.",
        )
    if isinstance(form, Named):
        for rule in form.family(*numbers).rules():
            if not np.any(rule.holds):
                usage = f"{form.family.name}({', '.join(form.family.argument_names)})"
                raise refusal(
                    f"In `{form.family.name}`, {rule.words}. That almost never holds under these "
                    "priors.",
                    f"Check the arguments against `{usage}`. A count needs a prior such as "
                    "`integers`; `logistic` makes a probability, and `exp` a positive number.",
                )


def _known_parts(tree: Expr, data: Values) -> Iterator[Expr]:
    """The largest parts that are free of parameters. A branch of `where` need not always hold."""
    names = names_in(tree)
    if names and all(name in data for name in names):
        yield tree
    elif not (isinstance(tree, Call) and tree.function in ("where", "exp", "logistic", "phi")):
        for child in children(tree):
            yield from _known_parts(child, data)


def _in_row(line: Line, bad: Array) -> str:
    return f" in row {np.argmax(bad) + 1:,} of the data" if line.rows > 1 else ""


def _check_range(line: Line, form: Named, seen: Array) -> None:
    known = [set(names_in(tree)) <= set(line.data) for tree in form.arguments]
    made = form.family(
        *(
            evaluate(t, line.data) if k else np.nan
            for t, k in zip(form.arguments, known, strict=True)
        )
    )
    y, name = line.y, form.family.name
    bad = (y < made.low) | (y > made.high) | (form.discrete & (y != np.floor(y)))
    at_end = (y == made.low) | (y == made.high)
    at_end &= name in _OPEN_ENDED and not (known[0] and name in ("gamma", "weibull"))
    if not (bad := (bad | at_end) & seen).any():
        return
    value = number_text(y[bad.argmax()])
    raise refusal(
        f"`{clip(line.observed)}` is {value}{_in_row(line, bad)}, which is impossible under "
        f"`{name}`, whatever the parameters.",
        f"Give that value its own probability, as in a hurdle model: `(1 - q) * point({value}) + "
        f"q * {name}(...)`."
        if at_end[bad.argmax()]
        else "Check the data, or choose a distribution that allows it.",
    )
