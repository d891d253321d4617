"""A model's priors on a tape: from unbounded coordinates to its parameters and their density.

A bounded parameter is unconstrained by a log or a logit. One that has an index, or whose prior has
parents, is then standardised by the normal that it would have given the other parameters, were its
prior and its likelihood both normal. That is partial non-centring (Papaspiliopoulos, Roberts and
Sköld, 2007): with no data it is the non-centred form, and with much data the centred one.
"""

import math
from collections.abc import Container, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.parameter import Element
from runner.distributions import Distribution
from runner.kinds.model.forms import Form, Mixed, Named, Truncation, bounds
from runner.kinds.model.indices import codes_key
from runner.kinds.model.parts import Parts
from runner.kinds.model.scores import Term
from runner.language import Number, parse
from runner.language.gradient import Tape
from runner.numerics.transform import Transform

# Roughly the mean and the sd of a family's unconstrained value, in its arguments `a`, `b` and `c`.
_MOMENTS = {
    "normal": ("a", "b"),
    "lognormal": ("a", "b"),
    "cauchy": ("a", "b"),
    "student_t": ("b", "c"),
    "halfnormal": ("log(a)", "1"),
    "halfcauchy": ("log(a)", "1"),
    "exponential": ("-log(a)", "1"),
    "gamma": ("log(a / b)", "a^-0.5"),
    "inverse_gamma": ("log(b / a)", "a^-0.5"),
    "weibull": ("log(b)", "1 / a"),
    "beta": ("log(a / b)", "sqrt(1 / a + 1 / b)"),
}
# By which bounds are finite: the parameter at the unconstrained value t, and the log of its slope.
_CONSTRAINTS = {
    (False, False): ("t", "0"),
    (True, False): ("low + exp(t)", "t"),
    (False, True): ("high - exp(-t)", "-t"),
    (True, True): (
        "low + (high - low) * logistic(t)",
        "log((high - low) * logistic(t) * logistic(-t))",
    ),
}
# A bounded prior whose sd is above this in logs or logits says nothing of where to start.
_VAGUE = 10.0

_parsed = cache(parse)


class Centring(NamedTuple):
    """A parameter's likelihood as a normal in its unconstrained value, with a row for each element.

    Its mean times its `precision` is its `pull`, which is linear in other parameters' unconstrained
    values: the leading scalars, and the parameters above it that have the same index.
    """

    precision: Numbers = 0.0
    pull: Numbers = 0.0
    # Shaped (element, leading scalar).
    by_leading: Numbers = 0.0
    by_earlier: Mapping[str, Array] = frozendict()


class Block(NamedTuple):
    """One parameter's slots on the tape."""

    # The coordinate that the sampler moves, and the unconstrained value.
    standard: int
    unconstrained: int
    # The prior as a normal in the unconstrained value.
    mean: int
    sd: int


class Program:
    """The tape from a model's coordinates to its continuous parameters and their log prior.

    The input of a parameter that is `centred` is its unconstrained value, from which the tape gives
    the coordinate. Such a parameter's prior is left out.
    """

    def __init__(
        self, parts: Parts, centrings: Mapping[str, Centring], centred: Container[str] = ()
    ) -> None:
        self.tape, self._parts, self._centred = Tape(), parts, centred
        self.blocks: dict[str, Block] = {}
        # The slots of each parameter's input and of its value.
        self.inputs: dict[str, int] = {}
        self.slots: dict[str, int] = {}
        self._priors: list[Term] = []
        # Each log Jacobian's slot, with the number of elements that it stands for.
        self._jacobians: list[tuple[int, int]] = []
        for name, x in parts.fixed().items():
            self.slots[name] = self.tape.constant(x)
        for name in (leading := parts.leading()):
            self._add_parameter(name, None)
        self._leading = [self.blocks[name].unconstrained for name in leading]
        for name in chain.from_iterable(parts.levels()):
            self._add_parameter(name, centrings.get(name, Centring()))

    def _pull(self, centring: Centring) -> int:
        tape, slot = self.tape, self.tape.constant(centring.pull)
        if np.any(centring.by_leading):
            moved = tape.product(centring.by_leading, tape.stack(self._leading))
            slot = tape.record(_parsed("a + b"), {"a": slot, "b": moved})
        for name, slope in centring.by_earlier.items():
            own = {"a": slot, "b": tape.constant(slope), "t": self.blocks[name].unconstrained}
            slot = tape.record(_parsed("a + b * t"), own)
        return slot

    def _add_parameter(self, name: str, centring: Centring | None) -> None:
        tape, prior, form = self.tape, self._parts.priors[name], self._parts.form(name)
        names = name_slots(tape, form, self._parts.prior_data(name), self.slots, self._parts)
        self.inputs[name] = tape.input()
        own = {"t" if name in self._centred else "z": self.inputs[name]}

        def define(key: str, formula: str) -> int:
            own[key] = tape.record(_parsed(formula), own)
            return own[key]

        low, high = bounds(form)
        own |= {"low": tape.record(low, names), "high": tape.record(high, names)}
        finite = low != Number(-math.inf), high != Number(math.inf)
        if isinstance(prior.value, Distribution):
            own["mean"], own["sd"] = map(tape.constant, _unconstrained_moments(prior.value))
        else:
            whole = form.inner[0] if isinstance(form, Truncation) else form
            own |= zip("abc", (tape.record(tree, names) for tree in whole.arguments), strict=False)
            for key, formula in zip(("mean", "sd"), _moments(form, finite), strict=True):
                define(key, formula)
        own |= {"location": own["mean"], "scale": own["sd"]}
        if centring:
            own |= {"precision": tape.constant(centring.precision), "pull": self._pull(centring)}
            define("scale", "1 / sqrt(1 / (sd * sd) + precision)")
            define("location", "(mean / (sd * sd) + pull) * (scale * scale)")
        if name in self._centred:
            define("z", "(t - location) / scale")
        else:
            define("t", "location + scale * z")
        value, jacobian = _CONSTRAINTS[finite]
        self.slots[name] = define("x", value)
        if name not in self._centred:
            size = self._parts.size(name)
            self._priors.append(Term(tape, form, own["x"], names, size))
            for formula in ("log(scale)", jacobian)[: 1 + any(finite)]:
                self._jacobians.append((define("jacobian", formula), size))
        self.blocks[name] = Block(*(own[key] for key in ("z", "t", "mean", "sd")))

    def log_prior(self, values: list[Numbers], points: int) -> Array:
        """Return the log prior per unit of the coordinates, at each point."""
        logs = [term.log_densities(values, points).sum(axis=0) for term in self._priors]
        logs += [size * np.atleast_2d(values[slot]).mean(axis=0) for slot, size in self._jacobians]
        return np.asarray(sum(logs))

    def prior_seeds(self, values: list[Numbers], points: int) -> Iterator[tuple[int, Array]]:
        """Yield slots, each with the derivative of the log prior by it."""
        for term in self._priors:
            yield from term.seeds(values, points)
        for slot, size in self._jacobians:
            if slot in self.tape.differentiable:
                yield slot, np.full_like(values[slot], size / len(values[slot]))


def name_slots(
    tape: Tape, form: Form, data: Values, parameters: Mapping[str, int], parts: Parts
) -> dict[str, int]:
    """Return the slot of each name in a form, given the slot of each of its `parameters`."""
    names = {}
    for key in form.names():
        if key in data:
            names[key] = tape.constant(data[key])
        elif isinstance(key, Element):
            codes, size = np.atleast_1d(data[codes_key(key)]), parts.size(key.parameter)
            names[key] = tape.gather(parameters[key.parameter], codes, size)
        else:
            names[key] = parameters[key]
    return names


def _moments(form: Form, finite: tuple[bool, bool]) -> tuple[str, str]:
    """Return formulas for the rough mean and sd of a form's unconstrained value."""
    if isinstance(form, Truncation) and finite == (True, False):
        whole = form.inner[0]
        if isinstance(whole, Named) and whole.family.name == "normal":
            return "log((a - low)^2 + b^2) / 2", "b / sqrt((a - low)^2 + b^2)"
    if isinstance(form, Mixed | Truncation):
        return "0", "1"
    assert isinstance(form, Named)
    return _MOMENTS.get(form.family.name, ("0", "1"))


@np.errstate(all="ignore")
def _unconstrained_moments(prior: Distribution) -> tuple[Numbers, Numbers]:
    if prior.proper:
        transform = Transform(prior.low, prior.high)
        low, middle, high = transform.unconstrain(prior.at_score(np.array([-1.0, 0.0, 1.0])))
        if 0 < (sd := (high - low) / 2) < (_VAGUE if transform.bounded else math.inf):
            return middle, sd
    return np.float64(0), np.float64(1)
