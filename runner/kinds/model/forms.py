"""Distributions whose arguments are expressions, as priors and likelihoods write them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from runner.core.arrays import Numbers, Values
from runner.core.errors import clip, refusal
from runner.distributions import (
    FAMILIES,
    Distribution,
    Known,
    Mixture,
    Truncated,
    read_distribution,
)
from runner.distributions.atoms import PointMass
from runner.distributions.discrete import Counting
from runner.distributions.family import Family
from runner.distributions.reading import bind, mixture_terms, unknown_distribution
from runner.kinds.model.kernels import quick_log
from runner.language import (
    Call,
    Expr,
    Name,
    Number,
    check_calls,
    evaluate,
    names_in,
    parse,
    rewrite,
)

# The two ways to state a beta by its mean, as its own two arguments.
_BY_MEAN = {
    "n": ("mean * n", "(1 - mean) * n"),
    "sd": ("mean * (mean * (1 - mean) / sd^2 - 1)", "(1 - mean) * (mean * (1 - mean) / sd^2 - 1)"),
}


@dataclass(frozen=True)
class Form:
    """A distribution in a spec: `arguments` are expressions, and `inner` the forms within it."""

    arguments: tuple[Expr, ...]
    inner: tuple[Form, ...]

    def given(self, values: Values) -> Distribution:
        """Return the batch of distributions at these values, with NaN for invalid arguments."""
        raise NotImplementedError

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        """The log mass of `y` where that is an atom, and else its log density; NaN if invalid."""
        raise NotImplementedError

    def has_atom_at(self, y: Numbers, values: Values) -> Numbers:
        """Tell where `y` is a value with a probability of its own."""
        return reduce(np.logical_or, (each.has_atom_at(y, values) for each in self.inner), False)

    def numbers(self, values: Values) -> list[Numbers]:
        """Evaluate the arguments."""
        return [np.asarray(evaluate(each, values), dtype=float) for each in self.arguments]

    def forms(self) -> list[Form]:
        """List this form and all those within it."""
        return [self, *(form for each in self.inner for form in each.forms())]

    def expressions(self) -> list[Expr]:
        """List the arguments of this form and of all those within it."""
        return [tree for form in self.forms() for tree in form.arguments]

    def names(self) -> list[str]:
        """List the names that those arguments use, each once."""
        return list({key: None for tree in self.expressions() for key in names_in(tree)})

    def changed(self, change: Callable[[Expr], Expr]) -> Form:
        """Return the form with `change` applied to every argument."""
        inner = tuple(each.changed(change) for each in self.inner)
        return replace(self, arguments=tuple(map(change, self.arguments)), inner=inner)

    @property
    def discrete(self) -> bool:
        """Whether all of its mass is on separate values."""
        return all(each.discrete for each in self.inner)


@dataclass(frozen=True)
class Named(Form):
    """A named family, such as `normal(mu, sigma)`."""

    family: type[Family]

    @np.errstate(all="ignore")
    def given(self, values: Values) -> Family:
        made = self.family(*self.numbers(values))
        valid = reduce(np.logical_and, (rule.holds for rule in made.rules()))
        if np.all(valid):
            return made
        return self.family(*(np.where(valid, each, np.nan) for each in made.arguments))

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        if (quick := quick_log(self.family.name, self.arguments, y, values)) is not None:
            return quick
        made = self.given(values)
        return made.log_mass(y) if self.discrete else made.log_density(y)

    def has_atom_at(self, y: Numbers, values: Values) -> Numbers:
        return self.discrete and y == np.floor(y)

    @property
    def discrete(self) -> bool:
        return issubclass(self.family, Counting)


@dataclass(frozen=True)
class Stated(Form):
    """A prior that has no parents and is of no named family."""

    distribution: Distribution

    def given(self, values: Values) -> Distribution:
        return self.distribution

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        prior = self.distribution
        return prior.log_density(y) if prior.has_density else prior.log_mass(y)


class Point(Form):
    """A value that is certain, as in `point(0)`."""

    def given(self, values: Values) -> Distribution:
        return PointMass(*self.numbers(values))

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        return self.given(values).log_mass(y)

    def has_atom_at(self, y: Numbers, values: Values) -> Numbers:
        return y == self.numbers(values)[0]


class Truncation(Form):
    """A distribution kept between its two arguments."""

    def given(self, values: Values) -> Truncated:
        return Truncated(self.inner[0].given(values), *self.numbers(values))

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        return self.given(values).restrict(y, self.inner[0].log_at(y, values))


class Mixed(Form):
    """A mixture, whose arguments are its weights."""

    def log_weights(self, values: Values) -> list[Numbers]:
        """Return the log of each weight, or NaN where they are not shares of 1."""
        weights = self.numbers(values)
        # Rounding may take the last of `1 - a - b` a hair below zero.
        valid = reduce(np.logical_and, (w > -1e-12 for w in weights), abs(sum(weights) - 1) < 1e-9)
        return [np.where(valid, np.log(np.maximum(w, 0)), np.nan) for w in weights]

    @np.errstate(all="ignore")
    def given(self, values: Values) -> Distribution:
        parts = (each.given(values) for each in self.inner)
        return Mixture(list(zip(self.log_weights(values), parts, strict=True)), conditional=True)

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        """Where one part has an atom, the others' densities count for nothing beside it."""
        atom, terms = self.has_atom_at(y, values), []
        for weight, part in zip(self.log_weights(values), self.inner, strict=True):
            log = part.log_at(y, values) + weight
            idle = atom != part.has_atom_at(y, values)
            terms.append(np.where(idle, -np.inf, log) if np.any(idle) else log)
        return reduce(_log_add, terms)


def _log_add(a: Numbers, b: Numbers) -> Numbers:
    """Return log(exp(a) + exp(b)), in a third of the time that `np.logaddexp` takes."""
    # An exponential that underflows is slow, and one below exp(-40) adds nothing to 1.
    return np.maximum(a, b) + np.log(1 + np.exp(np.fmax(-np.abs(a - b), -40)))


class Censoring(Form):
    """A censored observation. Its arguments flag the rows censored on the right and the left."""

    def given(self, values: Values) -> Distribution:
        return self.inner[0].given(values)

    def log_at(self, y: Numbers, values: Values) -> Numbers:
        right, left = (flag != 0 for flag in self.numbers(values))
        logs = 0.0 if (right | left).all() else self.inner[0].log_at(y, values)
        for upper, flag in ((True, right), (False, left)):
            if flag.any():
                logs = np.where(flag, self.given(values).log_tail(y, upper), logs)
        return logs


def bounds(form: Form) -> list[Expr]:
    """Return the two ends of a form's range, each a plain number where it has no names."""
    if isinstance(form, Named) and form.family.name == "uniform":
        return list(form.arguments)
    if isinstance(form, Named | Stated):
        made = form.given({key: np.nan for tree in form.arguments for key in names_in(tree)})
        return [Number(float(made.low)), Number(float(made.high))]
    ranges = [bounds(each) for each in form.inner]
    functions = "min", "max"
    if isinstance(form, Truncation):
        ranges, functions = [*ranges, list(form.arguments)], ("max", "min")

    def extreme(function: str, a: Expr, b: Expr) -> Expr:
        tree = Call(function, (a, b))
        for one, other in ((a, b), (b, a)):
            if isinstance(one, Number) and math.isinf(one.value):
                return one if (one.value > 0) == (function == "max") else other
        return tree if names_in(tree) else Number(float(evaluate(tree, {})))

    return [
        reduce(partial(extreme, function), ends)
        for function, ends in zip(functions, zip(*ranges, strict=True), strict=True)
    ]


def read_form(tree: Expr, in_likelihood: bool) -> Form:
    """Read a prior or the right side of a likelihood line, which alone may be censored."""
    if isinstance(tree, Call) and tree.function == "censored" and in_likelihood:
        given = bind(tree, ["distribution", "right", "left"], optional=["right", "left"])
        if len(given) == 1:
            raise refusal(
                "`censored` does not say which rows are censored.",
                "Add `right=NAME` or `left=NAME`, where NAME is 1 in those rows and 0 in others.",
            )
        flags = tuple(given.get(side, Number(0)) for side in ("right", "left"))
        form: Form = Censoring(flags, (_form(given["distribution"]),))
    else:
        form = _form(tree)
    for each in form.expressions():
        check_calls(each)
    return form


def _form(tree: Expr) -> Form:
    terms = mixture_terms(tree)
    if terms[0][1] is not tree:
        weights, parts = zip(*terms, strict=True)
        if not any(map(names_in, weights)):
            # With a point for each part, the reader of constants checks the weights alone.
            read_distribution(rewrite(tree, _as_point(parts)), Known())
        return Mixed(weights, tuple(map(_form, parts)))
    match tree:
        case Call("point"):
            return Point((bind(tree, ["value"])["value"],), ())
        case Call("truncate"):
            given = bind(tree, ["distribution", "low", "high"], optional=["low", "high"])
            ends = given.get("low", Number(-math.inf)), given.get("high", Number(math.inf))
            return Truncation(ends, (_form(given["distribution"]),))
        case Call(name) if name in FAMILIES:
            return Named(_arguments(tree), (), FAMILIES[name])
        case Call("censored"):
            raise refusal(
                "`censored` can only enclose the whole right side of a likelihood line.",
                "Write `y ~ censored(DISTRIBUTION, right=NAME)`.",
            )
        case Name("flat") | Call("posterior"):
            raise refusal(
                f"`{clip(tree.source)}` can only be used as a prior, and can't depend on other "
                "parameters or on data.",
                "Use a proper distribution here, such as `uniform(low, high)` or `normal(0, 100)`.",
            )
    raise unknown_distribution(tree, ["censored"])


def _as_point(parts: Sequence[Expr]) -> Callable[[Expr], Expr | None]:
    return lambda node: parse("point(0)") if any(node is part for part in parts) else None


def _arguments(call: Call) -> tuple[Expr, ...]:
    if not names_in(call):
        constant = read_distribution(call, Known())
        assert isinstance(constant, Family)
        return tuple(Number(float(each)) for each in constant.arguments)
    named = dict(call.keywords)
    for other, formulas in _BY_MEAN.items():
        if call.function == "beta" and not call.arguments and set(named) == {"mean", other}:
            return tuple(substituted(parse(each), named) for each in formulas)
    names = FAMILIES[call.function].argument_names
    if {"low", "high"} <= set(named) - set(names):
        raise refusal(
            f"In `{clip(call.source)}`, `low` and `high` must be plain numbers.",
            f"Write `{call.function}({', '.join(names)})`.",
        )
    given = bind(call, names)
    return tuple(given[name] for name in names)


def substituted(tree: Expr, trees: Mapping[str, Expr]) -> Expr:
    """Replace names in an expression by other expressions."""
    return rewrite(tree, lambda node: trees.get(node.key) if isinstance(node, Name) else None)
