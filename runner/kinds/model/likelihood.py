"""A custom model's log likelihood and its gradient, with any discrete parameters summed over.

Parameters' values are shaped (element, point) throughout.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.parameter import Element
from runner.distributions import log_sum
from runner.kinds.model.discrete import summed_labels
from runner.kinds.model.forms import Form
from runner.kinds.model.parts import Parts
from runner.kinds.model.program import name_slots
from runner.kinds.model.scores import Term, cost_of
from runner.language.gradient import Tape, summing_matrix

# A piece has so many rows, so that its arrays stay in the processor's cache. It has more where it
# would otherwise spend longer on the elements of the parameters than on its rows.
_ROWS, _ROWS_PER_ELEMENT = 8192, 4
# A step of a tape costs about this share of a row of a logistic regression.
_STEP_COST = 0.5
# A sum over states takes the density as well as its slope, and weighs each row.
_SUM_COST = 3
# This stands for the log of zero.
_IMPOSSIBLE = -1e30


class _Piece:
    """Some rows of a line, or the prior of one parameter, on a tape of their own."""

    def __init__(self, parts: Parts, form: Form, y: Array | str, data: Values) -> None:
        """`y` is the observed values, or else the name of the parameter whose prior this is."""
        self.form, self.data, self.tape = form, data, Tape()
        used = [key.parameter if isinstance(key, Element) else key for key in form.names()]
        used += [y] if isinstance(y, str) else []
        self.inputs = {k: self.tape.input(k not in parts.summed) for k in used if k in parts.priors}
        names = name_slots(self.tape, form, data, self.inputs, parts)
        slot, rows = (
            (self.inputs[y], parts.size(y))
            if isinstance(y, str)
            else (self.tape.constant(y), y.size)
        )
        self.term = Term(self.tape, form, slot, names, rows)
        self.cost = rows * (_STEP_COST * len(self.tape.steps) + cost_of(form))

    def forward(self, values: Mapping[str, Array], dtype: type) -> list[Numbers]:
        return self.tape.forward(((at, values[name]) for name, at in self.inputs.items()), dtype)


class Likelihood:
    """The log likelihood of a model whose parameters are all continuous."""

    # The values of the discrete parameters at which each point is evaluated.
    states = 1

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        step = max(_ROWS, _ROWS_PER_ELEMENT * max(map(parts.size, parts.priors)))
        self._pieces = [
            _Piece(parts, line.form, line.y[rows], line.at(rows))
            for line in parts.lines
            for count in [math.ceil(line.rows / step)]
            for rows in (
                slice(at * line.rows // count, (at + 1) * line.rows // count) for at in range(count)
            )
        ]

    @property
    def cost(self) -> int:
        """What a gradient costs at one point, in rows of a logistic regression."""
        repeats = _SUM_COST * self.states if self.states > 1 else 1
        return int(repeats * sum(piece.cost for piece in self._pieces))

    @property
    def cells(self) -> int:
        """The most entries that an array has for each point."""
        return self.states * max((piece.term.size for piece in self._pieces), default=1)

    def log_density(self, values: Mapping[str, Array], points: int, dtype: type) -> Numbers:
        """Return the log likelihood at each point, with each row's in the precision of `dtype`."""
        each = (p.term.log_densities(p.forward(values, dtype), points) for p in self._pieces)
        return sum((logs.sum(axis=0, dtype=float) for logs in each), np.zeros(points))

    def slopes(
        self, values: Mapping[str, Array], points: int, dtype: type, guarded: bool
    ) -> Iterator[tuple[str, Array]]:
        """Yield parameters, each with a part of the log likelihood's derivative by it."""
        for piece in self._pieces:
            slots = piece.forward(values, dtype)
            found = piece.tape.backward(slots, piece.term.seeds(slots, points), guarded)
            yield from ((name, found[at]) for name, at in piece.inputs.items() if at in found)


class MarginalLikelihood(Likelihood):
    """The log likelihood, summed over discrete parameters under their priors.

    Every combination of the discrete scalars' values is tried. Given those, the labels of an index
    are independent, so each label's discrete elements are summed over alone. The rows that use no
    such element count as one more label.
    """

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._indexed = [name for name in parts.summed if name in parts.indices]
        self._scalars = [name for name in parts.summed if name not in parts.indices]
        self._labels = max(map(parts.size, self._indexed), default=0)
        codes = [summed_labels(parts, p.form, p.data) for p in self._pieces]
        for name in parts.summed:
            form, data = parts.form(name), parts.prior_data(name)
            self._pieces.append(_Piece(parts, form, name, data))
            codes.append(summed_labels(parts, form, data, name))
        self._codes = [
            np.broadcast_to(self._labels if each is None else each, piece.term.size)
            for each, piece in zip(codes, self._pieces, strict=True)
        ]
        self._sums = [summing_matrix(each, self._labels + 1) for each in self._codes]
        self._shape = tuple(
            math.prod(parts.summed[name].size for name in names)
            for names in (self._scalars, self._indexed)
        )
        self.states = math.prod(self._shape)

    @cached_property
    def _combinations(self) -> dict[str, Array]:
        """Each discrete parameter's value in each state, shaped (scalars', elements')."""
        names = [*self._scalars, *self._indexed]
        grids = np.meshgrid(*(self._parts.summed[name] for name in names), indexing="ij")
        return {name: x.reshape(self._shape) for name, x in zip(names, grids, strict=True)}

    def _forward(self, values: Mapping[str, Array], points: int, dtype: type) -> list[Numbers]:
        """Run each piece's tape, with a column for each state of each point."""
        whole = {name: x.repeat(self.states, axis=1) for name, x in values.items()} | {
            name: np.tile(x.ravel(), (self._parts.size(name), points))
            for name, x in self._combinations.items()
        }
        return [piece.forward(whole, dtype) for piece in self._pieces]

    def _joint(self, slots: list[Numbers], points: int) -> tuple[Array, Array]:
        """Return the log density of each label's states, and then of the scalars' states.

        They are shaped (label, point, scalars' state, elements' state) and (point, scalars' state).
        """
        logs = np.zeros((self._labels + 1, points * self.states))
        logs[-1] = -math.log(self._shape[1])
        for piece, own, matrix in zip(self._pieces, slots, self._sums, strict=True):
            rows = piece.term.log_densities(own, points * self.states)
            # An impossible state must stay finite, since a dense sum multiplies it by zeros.
            logs += matrix @ np.fmax(rows, _IMPOSSIBLE, dtype=float)
        by_label = logs.reshape(-1, points, *self._shape)
        return by_label, log_sum(by_label, axis=3).sum(axis=0)

    def log_density(self, values: Mapping[str, Array], points: int, dtype: type) -> Numbers:
        logs = log_sum(self._joint(self._forward(values, points, dtype), points)[1], axis=1)
        return np.where(logs > _IMPOSSIBLE / 2, logs, -np.inf)

    def slopes(
        self, values: Mapping[str, Array], points: int, dtype: type, guarded: bool
    ) -> Iterator[tuple[str, Array]]:
        """Each state's derivative counts by the probability of that state (Fisher's identity)."""
        every = self._forward(values, points, dtype)
        by_label, by_scalars = self._joint(every, points)
        shares = special.softmax(by_label, axis=3) * special.softmax(by_scalars, axis=1)[..., None]
        shares = shares.reshape(len(shares), -1).astype(dtype)
        for piece, slots, codes in zip(self._pieces, every, self._codes, strict=True):
            seeds, weights = piece.term.seeds(slots, points * self.states), shares[codes]
            weighted = ((at, np.where(weights > 0, weights * seed, 0)) for at, seed in seeds)
            found = piece.tape.backward(slots, weighted, guarded)
            for name, at in piece.inputs.items():
                if at in found:
                    yield name, found[at].reshape(-1, points, self.states).sum(axis=2)

    def discrete_draws(
        self, values: Mapping[str, Array], dtype: type, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw each discrete parameter, given the continuous ones at each point."""
        points = next(iter(values.values())).shape[1]
        by_label, by_scalars = self._joint(self._forward(values, points, dtype), points)
        # The greatest of logs plus Gumbel noise is a draw with those log probabilities.
        first = (by_scalars + rng.gumbel(size=by_scalars.shape)).argmax(axis=1)
        given = by_label[:-1, np.arange(points), first]
        second = (given + rng.gumbel(size=given.shape)).argmax(axis=2)
        return {
            name: x[0, second] if name in self._indexed else x[None, first, 0]
            for name, x in self._combinations.items()
        }
