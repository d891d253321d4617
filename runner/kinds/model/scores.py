"""The log density of a form on a tape, with its derivatives by the value and by the arguments.

The usual families and their mixtures have formulas. Tail areas have none in their shapes, so
truncation, censoring and the rarer families take central differences, entry by entry. The density
itself is always exact, so an error in a derivative could slow a sampler but not bias it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.distributions.saddle import log_normal
from runner.kinds.model.forms import Form, Mixed, Named, Point
from runner.language import Call, Expr, Name
from runner.language.gradient import Tape

# A central difference steps by this share of the value: the cube root of a double's precision.
_STEP = 1e-5
# The key of the value at which the density is taken.
_Y = "y"
# A family with one of these round its last argument has a formula in what is inside.
_LINKS = {"bernoulli": ("logistic", "phi"), "binomial": ("logistic", "phi"), "poisson": ("exp",)}
# What a row costs, in rows of a logistic regression: for the simplest families, for the others that
# have formulas, and for those that take differences.
_SIMPLEST = ("normal", "bernoulli", "binomial", "poisson", "exponential")
_SIMPLE_COST, _FORMULA_COST, _DIFFERENCE_COST = 1.5, 8, 40


def _normal(y: Numbers, mean: Numbers, sd: Numbers) -> Sequence[Numbers]:
    z = (y - mean) / sd
    pull = z / sd
    return -pull, pull, z * pull - 1 / sd


def _lognormal(y: Numbers, mu: Numbers, sigma: Numbers) -> Sequence[Numbers]:
    by_log, *others = _normal(np.log(y), mu, sigma)
    return (by_log - 1) / y, *others


def _student_t(y: Numbers, df: Numbers, loc: Numbers, scale: Numbers) -> Sequence[Numbers]:
    z = (y - loc) / scale
    weighted = (df + 1) * z / (df + z * z)
    by_df = special.psi((df + 1) / 2) - special.psi(df / 2) - np.log1p(z * z / df)
    excess = weighted * z - 1
    return -weighted / scale, (by_df + excess / df) / 2, weighted / scale, excess / scale


def _gamma(y: Numbers, shape: Numbers, rate: Numbers) -> Sequence[Numbers]:
    return (shape - 1) / y - rate, np.log(rate * y) - special.psi(shape), shape / rate - y


def _beta(y: Numbers, a: Numbers, b: Numbers) -> Sequence[Numbers]:
    both = special.psi(a + b)
    by_a, by_b = np.log(y) + both - special.psi(a), np.log1p(-y) + both - special.psi(b)
    return (a - 1) / y - (b - 1) / (1 - y), by_a, by_b


def _negative_binomial(k: Numbers, mean: Numbers, shape: Numbers) -> Sequence[Numbers]:
    ratio = (shape + k) / (shape + mean)
    by_shape = special.psi(shape + k) - special.psi(shape) - np.log1p(mean / shape) + 1 - ratio
    return None, k / mean - ratio, by_shape


def _binomial(k: Numbers, n: Numbers, inner: Numbers, link: str = "") -> Sequence[Numbers]:
    if link == "logistic":
        return None, None, k - n / (1 + np.exp(-inner))
    if link == "phi":
        up, down = (np.exp(log_normal(inner) - special.log_ndtr(x)) for x in (inner, -inner))
        return None, None, k * up - (n - k) * down
    return None, None, np.where(k > 0, k / inner, 0) - np.where(k < n, (n - k) / (1 - inner), 0)


# Each gives the derivatives by the value and by each argument, or None for a whole number.
_SCORES: dict[str, Callable[..., Sequence[Numbers]]] = {
    "normal": _normal,
    "lognormal": _lognormal,
    "student_t": _student_t,
    "gamma": _gamma,
    "beta": _beta,
    "negative_binomial": _negative_binomial,
    "binomial": _binomial,
    "bernoulli": lambda k, *rest: _binomial(k, 1.0, *rest)[1:],
    "poisson": lambda k, inner, link="": (None, k - np.exp(inner) if link else k / inner - 1),
    "exponential": lambda y, rate: (-rate, 1 / rate - y),
    "halfnormal": lambda y, sd: _normal(y, 0.0, sd)[::2],
    "halfcauchy": lambda y, scale: _student_t(y, 1.0, 0.0, scale)[::3],
}


def cost_of(form: Form) -> float:
    """Return about what one row's derivatives cost, in rows of a logistic regression."""
    if isinstance(form, Named) and form.family.name in _SCORES:
        return _SIMPLE_COST if form.family.name in _SIMPLEST else _FORMULA_COST
    if isinstance(form, Mixed):
        return sum(_FORMULA_COST + cost_of(each) for each in form.inner)
    return 0 if isinstance(form, Point) else _DIFFERENCE_COST


def _key(tree: Expr) -> str:
    """Return the key of the placeholder that stands for an argument, perhaps within a link."""
    name = tree.arguments[0] if isinstance(tree, Call) else tree
    assert isinstance(name, Name)
    return name.key


class Term:
    """One prior or one line of a likelihood, whose value and arguments are slots of a tape."""

    def __init__(self, tape: Tape, form: Form, y: int, names: Values, size: int) -> None:
        """`names` has the slot of each name in `form`, and `size` is the number of entries."""
        self.size, self._slots = size, {_Y: y}

        def placeholder(tree: Expr) -> Expr:
            key = str(len(self._slots))
            self._slots[key] = tape.record(tree, names)
            return Name(key)

        def recorded(each: Form) -> Form:
            links = _LINKS.get(each.family.name, ()) if isinstance(each, Named) else ()
            arguments = [
                replace(tree, arguments=(placeholder(tree.arguments[0]),))
                if isinstance(tree, Call) and tree.function in links
                else placeholder(tree)
                for tree in each.arguments
            ]
            return replace(each, arguments=tuple(arguments), inner=tuple(map(recorded, each.inner)))

        self._form = recorded(form)
        self._varying = {key for key, slot in self._slots.items() if slot in tape.differentiable}

    def log_densities(self, values: list[Numbers], points: int) -> Array:
        """Return the log density of each entry at each point."""
        own = {key: values[slot] for key, slot in self._slots.items()}
        return np.broadcast_to(self._form.log_at(own[_Y], own), (self.size, points))

    def seeds(self, values: list[Numbers], points: int) -> Iterator[tuple[int, Array]]:
        """Yield slots, each with the derivative by it of each entry's log density."""
        own, shape = {key: values[slot] for key, slot in self._slots.items()}, (self.size, points)
        for key, slope in self._scores(self._form, own):
            yield self._slots[key], slope if slope.shape == shape else np.broadcast_to(slope, shape)

    def _scores(self, form: Form, own: Values) -> Iterator[tuple[str, Numbers]]:
        if isinstance(form, Point):
            return
        keys = [_Y, *map(_key, form.expressions())]
        if isinstance(form, Mixed):
            yield from self._of_mixture(form, own)
        elif isinstance(form, Named) and form.family.name in _SCORES:
            link = [tree.function for tree in form.arguments if isinstance(tree, Call)]
            slopes = _SCORES[form.family.name](*(own[key] for key in keys), *link)
            for key, slope in zip(keys, slopes, strict=True):
                if key in self._varying and slope is not None:
                    yield key, slope
        else:
            for key in (key for key in keys if key in self._varying):
                x = own[key].astype(float)
                step = _STEP * np.abs(x) + (x == 0) * _STEP
                moved = ({**own, key: x + each} for each in (step, -step))
                above, below = (form.log_at(each[_Y], each) for each in moved)
                yield key, np.nan_to_num((above - below) / (2 * step), posinf=0, neginf=0)

    def _of_mixture(self, form: Mixed, own: Values) -> Iterator[tuple[str, Numbers]]:
        y = own[_Y]
        total, atom = form.log_at(y, own), form.has_atom_at(y, own)
        for weight, part in zip(form.arguments, form.inner, strict=True):
            key = _key(weight)
            ratio = np.where(
                atom == part.has_atom_at(y, own), np.exp(part.log_at(y, own) - total), 0
            )
            if key in self._varying:
                yield key, ratio
            for name, slope in self._scores(part, own):
                yield name, np.where(ratio > 0, own[key] * ratio * slope, 0)
