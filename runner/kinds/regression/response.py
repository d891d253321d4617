"""The response of a regression: what each family asks of it, and the roles that go with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, listing, refusal, suggest
from runner.core.yaml_text import yaml_label, yaml_list
from runner.data import DATA_OPTIONS, Categorical, Cell
from runner.data.notation import plain_numbers
from runner.kinds.regression.design import Design
from runner.kinds.regression.far_rows import far_value_notes
from runner.kinds.regression.frame import number_label
from runner.spec import Node

# A rating with more levels than this is better taken for a number.
MAX_ORDINAL_LEVELS = 100
ROLES = {"trials": Cell.COUNT, "se": Cell.POSITIVE, "event": Cell.OUTCOME}


class FamilyRules(NamedTuple):
    """What a spec and its data must be like for one `family`."""

    # The scale of the linear predictor, eta.
    link: Literal["identity", "log", "logit"]
    cell: Cell
    # The response's distribution, in the spec's language.
    likelihood: str
    # What a Methods section calls the model.
    words: str
    role: str | None = None

    @property
    def is_discrete(self) -> bool:
        """Whether its likelihood is a probability, as opposed to a density."""
        return self.cell in (Cell.COUNT, Cell.OUTCOME, Cell.LABEL)


RULES = {
    "normal": FamilyRules("identity", Cell.NUMBER, "normal(eta, sigma)", "linear", "se"),
    "student_t": FamilyRules(
        "identity", Cell.NUMBER, "student_t(nu, eta, sigma)", "robust (Student t) linear"
    ),
    "lognormal": FamilyRules("log", Cell.POSITIVE, "lognormal(eta, sigma)", "log-normal", "event"),
    "gamma": FamilyRules(
        "log", Cell.POSITIVE, "gamma(shape, shape / exp(eta))", "gamma (log link)"
    ),
    "beta": FamilyRules(
        "logit",
        Cell.NUMBER,
        "beta(logistic(eta) * shape, logistic(-eta) * shape)",
        "beta (logit link)",
    ),
    "bernoulli": FamilyRules("logit", Cell.OUTCOME, "bernoulli(logistic(eta))", "logistic"),
    "binomial": FamilyRules(
        "logit", Cell.COUNT, "binomial(trials, logistic(eta))", "binomial logistic", "trials"
    ),
    "poisson": FamilyRules("log", Cell.COUNT, "poisson(exp(eta))", "Poisson"),
    "negative_binomial": FamilyRules(
        "log", Cell.COUNT, "negative_binomial(exp(eta), shape)", "negative binomial"
    ),
    "ordinal": FamilyRules(
        "logit", Cell.LABEL, "ordered_logistic(eta, cut)", "ordinal (cumulative logit)"
    ),
    "weibull": FamilyRules(
        "log",
        Cell.POSITIVE,
        "weibull(shape, exp(eta))",
        "Weibull accelerated failure time",
        "event",
    ),
}


@dataclass(frozen=True)
class Response:
    """What was observed in each row. All the arrays are shaped (row,)."""

    name: str
    family: str
    # For `ordinal`, the place of each row's level among `levels`, from 0.
    y: Array
    # Whichever of `trials`, `se` and `event` the data have.
    roles: Mapping[str, Array]
    levels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def only(self, rows: Array) -> Response:
        """Return some of the rows."""
        return replace(self, y=self.y[rows], roles={k: x[rows] for k, x in self.roles.items()})


def check_roles(data: Node, family: str) -> None:
    """Refuse each key of `data` that this family has no use for, and the lack of `trials`."""
    problems, own = Problems(), RULES[family].role
    for key, node in data.items():
        position = data.key(key).position
        if key in ROLES and key != own and ("file" in data or not node.is_list):
            takers = " or ".join(f"`family: {k}`" for k, each in RULES.items() if each.role == key)
            cause = f"The family `{family}` does not use `{key}`."
            problems.add(cause, f"Write {takers}, or remove `{key}`.", position)
        elif key in ("success", "failure"):
            if family != "bernoulli" and not (own == "event" and own in data) and not node.is_list:
                cause = f"`{key}` names an outcome, and the family `{family}` has none here."
                problems.add(cause, f"Write `family: bernoulli`, or remove `{key}`.", position)
        elif key in ("by", "groups", "paired_by", "unit"):
            mend = (
                "Put the column in the formula: as a term, or as a random effect such as `(1 | "
                "subject)`."
            )
            problems.add(f"A regression has no `{key}`.", mend, position)
        elif key not in (*ROLES, "count", *DATA_OPTIONS) and ("file" in data or not node.is_list):
            known = suggest(key, [*ROLES, "success", "count", *DATA_OPTIONS])
            mend = (
                known if "file" in data else f"Give it a list with an entry for each row. {known}"
            )
            problems.add(f"`data` has no key `{clip(key)}`.", mend, position)
    if own == "trials" and own not in data:
        mend = (
            "Add `trials: COLUMN` to `data`. If each row is one trial, write `family: bernoulli`."
        )
        problems.add("The family `binomial` needs each row's `trials`.", mend, data.position)
    problems.raise_any()


def read_response(design: Design, settings: Node) -> Response:
    """Return the response with its roles, or refuse values outside the family's range."""
    variable, family = design.formula.response, settings.text_of("family", "normal")
    y, name = design.values(variable), clip(variable.name)
    roles = {
        k: np.asarray(x) for k in ROLES if (x := design.frame.columns.get(f"#{k}")) is not None
    }
    if isinstance(y, Categorical):
        if family != "ordinal":
            raise refusal(
                f"The response `{name}` is made a factor, and the family `{family}` needs numbers.",
                "Write `family: ordinal` for ordered levels. For two outcomes, write "
                "`family: bernoulli` with `success` in `data`, and no `factor` or `levels` for it.",
            )
        found = _ordinal(variable.name, y, (settings.get("levels") or settings).get(variable.name))
        return replace(found, notes=(*far_value_notes(design, with_response=False), *found.notes))
    _check_range(name, family, y, roles)
    notes = list(far_value_notes(design, with_response=family == "normal"))
    if "family" not in settings and len(y) > 2 and np.isin(y, (0, 1)).all() and not roles:
        notes.append(
            f"`{name}` is always 0 or 1, but the default family models it as normal. For logistic "
            "regression, write `family: bernoulli`."
        )
    if "event" in roles and not roles["event"].any():
        notes.append("Every time is censored, so only the prior bounds the times from above.")
    return Response(variable.name, family, y, roles, notes=tuple(notes))


def _check_range(name: str, family: str, y: Array, roles: Mapping[str, Array]) -> None:
    cell = RULES[family].cell
    bad, needed = cell.misfits(y), cell.value
    mend = "Correct the data, leave such rows out with `where`, or choose another `family`."
    if family == "beta":
        bad, needed = (y <= 0) | (y >= 1), "a proportion above 0 and below 1"
        mend = (
            f"Write a percentage as `I({name} / 100)`. For successes out of a known number of "
            "trials, including none or all, use `family: binomial`."
        )
    elif family == "bernoulli":
        bad = ~np.isin(y, (0, 1))
    elif family == "binomial" and not bad.any():
        bad = y > roles["trials"]
        needed = f"at most its `trials`, which is {roles['trials'][bad.argmax()]:g} there"
        mend = "Check that the response counts the successes, and `trials` all the trials."
    if count := int(bad.sum()):
        raise refusal(
            f"`{name}` is {number_label(y[bad.argmax()])} in one row, and the family `{family}` "
            f"needs it to be {needed}.{f' {count:,} rows are out of range.' * (count > 1)}",
            mend,
        )


def _ordinal(name: str, y: Categorical, stated: Node | None) -> Response:
    levels, shown, notes = list(y.levels), clip(name), []
    if not 2 <= len(levels) <= MAX_ORDINAL_LEVELS:
        raise refusal(
            f"The response `{shown}` has {len(levels):,} level{'s' * (len(levels) > 1)}, and "
            f"`ordinal` takes 2 to {MAX_ORDINAL_LEVELS}.",
            "Check the column and `where`, or choose another `family`.",
        )
    numbers = plain_numbers(levels)
    if stated is None and numbers is None:
        raise refusal(
            f"The levels of `{shown}` are text, with no known order: {listing(levels, 8)}.",
            f"Add `levels: {{{yaml_label(name)}: {yaml_list(levels)}}}`, and put them from lowest "
            "to highest.",
        )
    skips = numbers is not None and np.ptp(np.diff(numbers)) > 1e-9 * np.ptp(numbers)
    if len(stated.each()) > len(levels) if stated else skips:
        notes.append(
            f"The rows in use have the levels {listing(levels)} of `{shown}`. Only those have "
            f"thresholds, and `expected` scores them from 1 to {len(levels)}."
        )
    return Response(name, "ordinal", y.codes, {}, tuple(levels), tuple(notes))
