"""Reverse-mode differentiation of syntax trees (Griewank and Walther, 2008).

Trees are recorded once on a `Tape`, which then evaluates and differentiates them at many points.
A value is shaped (entry, point), or (1, point) if it is a scalar. A constant has one column.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from runner.core.arrays import Array, Numbers, Values
from runner.language.evaluate import FUNCTIONS, OPERATORS
from runner.language.syntax import Binary, Call, Compare, Expr, Name, Number, Unary, children

# Takes the derivative by an operation's result `v`, then `v` and the operands, and gives the
# derivative by one operand.
type Pullback = Callable[..., Numbers]

# Up to so many labels times rows, a dense matrix is as quick as a sparse one for a sum by label.
_MAX_DENSE_CELLS = 1 << 12

_PULLBACKS: dict[str, Sequence[Pullback | None]] = {
    "+": (lambda g, v, a, b: g, lambda g, v, a, b: g),
    "-": (lambda g, v, a, b: g, lambda g, v, a, b: -g),
    "*": (lambda g, v, a, b: g * b, lambda g, v, a, b: g * a),
    "/": (lambda g, v, a, b: g / b, lambda g, v, a, b: g * v / -b),
    "^": (lambda g, v, a, b: g * b * a ** (b - 1), lambda g, v, a, b: g * v * np.log(a)),
    "exp": (lambda g, v, a: g * v,),
    "expm1": (lambda g, v, a: g * (v + 1),),
    "log": (lambda g, v, a: g / a,),
    "log1p": (lambda g, v, a: g / (1 + a),),
    "log10": (lambda g, v, a: g / (a * math.log(10)),),
    "sqrt": (lambda g, v, a: g / (2 * v),),
    "abs": (lambda g, v, a: g * np.sign(a),),
    "pi": (),
    "sin": (lambda g, v, a: g * np.cos(a),),
    "cos": (lambda g, v, a: -g * np.sin(a),),
    "tanh": (lambda g, v, a: g * (1 - v * v),),
    "atanh": (lambda g, v, a: g / (1 - a * a),),
    "logistic": (lambda g, v, a: g * v * (1 - v),),
    "logit": (lambda g, v, a: g / (a * (1 - a)),),
    "phi": (lambda g, v, a: g * np.exp(-a * a / 2) / math.sqrt(math.tau),),
    "min": (lambda g, v, a, b: g * (a <= b), lambda g, v, a, b: g * (a > b)),
    "max": (lambda g, v, a, b: g * (a >= b), lambda g, v, a, b: g * (a < b)),
    "where": (None, lambda g, v, c, a, b: g * (c != 0), lambda g, v, c, a, b: g * (c == 0)),
}


def summing_matrix(codes: Array, size: int) -> Numbers:
    """Return the matrix, shaped (label, row), whose product with rows adds them up by label."""
    if size * codes.size <= _MAX_DENSE_CELLS:
        return (np.arange(size)[:, None] == codes).astype(np.float32)
    places = codes, np.arange(codes.size)
    return sparse.csr_array((np.ones(codes.size, np.float32), places), (size, codes.size))


class _Step(NamedTuple):
    slot: int
    apply: Callable[..., Numbers]
    operands: tuple[int, ...]
    # Each operand that varies, with the way back to it.
    pullbacks: list[tuple[int, Pullback]]


class Tape:
    """A record of operations, each of which fills a numbered slot.

    Equal subtrees share a slot, and whatever is free of the inputs is computed as it is recorded.
    """

    def __init__(self) -> None:
        self.steps: list[_Step] = []
        # The slots whose values change smoothly with some continuous input.
        self.differentiable: set[int] = set()
        # By slot, each constant's value, and None for what varies.
        self._constants: list[Numbers] = []
        self._rounded: dict[type, list[Numbers]] = {}
        self._slots: dict[Hashable, int] = {}

    def constant(self, value: Numbers) -> int:
        """Return a new slot that holds a constant."""
        self._constants.append(np.reshape(value, (-1, 1) if np.ndim(value) else ()).astype(float))
        return len(self._constants) - 1

    def input(self, continuous: bool = True) -> int:
        """Return a new slot that `forward` must be given a value for."""
        self._constants.append(None)
        if continuous:
            self.differentiable.add(len(self._constants) - 1)
        return len(self._constants) - 1

    def record(self, tree: Expr, names: Values) -> int:
        """Return the slot of a tree's value. `names` gives the slot of each name in it."""
        if isinstance(tree, Name):
            return int(names[tree.key])
        if isinstance(tree, Number):
            return self._step(tree, lambda: np.float64(tree.value), (), ())
        operands = tuple(self.record(child, names) for child in children(tree))
        match tree:
            case Unary("not"):
                return self._operation("==", (self.record(Number(0), names), *operands))
            case Unary(sign):
                return self._operation(sign, (self.record(Number(0), names), *operands))
            case Call("min" | "max" as function):
                slot = operands[0]
                for other in operands[1:]:
                    slot = self._operation(function, (slot, other))
                return slot
            case Binary(symbol) | Compare(symbol) | Call(symbol):
                return self._operation(symbol, operands)
        raise TypeError(tree)

    def gather(self, slot: int, codes: Array, size: int) -> int:
        """Return a slot with the entries at `codes` of another, which has `size` entries."""
        matrix, key = summing_matrix(codes, size), ("gather", codes.tobytes())
        return self._step(key, lambda a: a.take(codes, 0), (slot,), (lambda g, *_: matrix @ g,))

    def stack(self, slots: Sequence[int]) -> int:
        """Return a slot with an entry for each of these scalars."""
        pullbacks = [lambda g, *_, at=at: g[at : at + 1] for at in range(len(slots))]
        return self._step("stack", lambda *each: np.concatenate(each), tuple(slots), pullbacks)

    def product(self, matrix: Array, slot: int) -> int:
        """Return a slot with the product of a constant matrix and another slot."""
        key = "product", matrix.tobytes()
        return self._step(key, lambda a: matrix @ a, (slot,), (lambda g, *_: matrix.T @ g,))

    def _operation(self, symbol: str, operands: tuple[int, ...]) -> int:
        apply = OPERATORS.get(symbol) or FUNCTIONS[symbol].apply
        if symbol in _PULLBACKS:
            return self._step(symbol, apply, operands, _PULLBACKS[symbol])
        # A condition is 1 or 0, and has no slope.
        return self._step(symbol, lambda a, b: apply(a, b).astype(a.dtype), operands, ())

    @np.errstate(all="ignore")
    def _step(
        self,
        key: Hashable,
        apply: Callable[..., Numbers],
        operands: tuple[int, ...],
        pullbacks: Sequence[Pullback | None],
    ) -> int:
        if (key, operands) not in self._slots:
            if any(self._constants[each] is None for each in operands):
                pairs = zip(operands, pullbacks, strict=False)
                ways = [(at, back) for at, back in pairs if back and at in self.differentiable]
                slot = self.input(bool(ways))
                self.steps.append(_Step(slot, apply, operands, ways))
            else:
                slot = self.constant(apply(*(self._constants[each] for each in operands)))
            self._slots[key, operands] = slot
        return self._slots[key, operands]

    def forward(self, inputs: Iterable[tuple[int, Array]], dtype: type = float) -> list[Numbers]:
        """Return the value in each slot, computed in the precision of `dtype`."""
        if dtype not in self._rounded:
            self._rounded[dtype] = [
                x if x is None else x.astype(dtype, copy=False) for x in self._constants
            ]
        values = self._rounded[dtype].copy()
        for slot, value in inputs:
            values[slot] = value.astype(dtype, copy=False)
        for slot, apply, operands, _ in self.steps:
            values[slot] = apply(*[values[each] for each in operands])
        return values

    def backward(
        self, values: list[Numbers], seeds: Iterable[tuple[int, Numbers]], guarded: bool = False
    ) -> dict[int, Array]:
        """Return a sum's derivative by each input, from `seeds`: its direct derivatives by slots.

        If `guarded`, an undefined product counts as 0. That is slower, and is right for a branch of
        `where` that is not taken, or for a limit such as that of `0^b`.
        """
        slopes: dict[int, Array] = {}

        def add(slot: int, slope: Numbers) -> None:
            if guarded:
                slope = np.where(np.isnan(slope), 0.0, slope)
            if len(slope) != len(values[slot]):
                # A product with ones is several times as quick as a sum down the columns.
                slope = np.ones((1, len(slope)), slope.dtype) @ slope
            slopes[slot] = slopes[slot] + slope if slot in slopes else slope

        for slot, seed in seeds:
            add(slot, seed)
        for slot, _, operands, pullbacks in reversed(self.steps):
            if (slope := slopes.pop(slot, None)) is not None:
                arguments = [values[each] for each in operands]
                for operand, pullback in pullbacks:
                    add(operand, pullback(slope, values[slot], *arguments))
        return slopes
