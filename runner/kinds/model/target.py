"""A custom model's density in the coordinates that the Hamiltonian sampler moves in."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import partial
from itertools import accumulate, chain

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import improper_posterior
from runner.core.targets import MAX_ROUNDING_SD
from runner.kinds.model.centring import Local, centrings
from runner.kinds.model.likelihood import Likelihood, MarginalLikelihood
from runner.kinds.model.parts import Parts
from runner.kinds.model.program import Centring, Program

# Up to so many coordinates, the warm-up has enough draws to estimate all of their correlations.
_MAX_DENSE = 64
# Rows times points that are worked on at once: about what the processor's cache holds.
_CELLS = 1 << 19
# A coordinate costs as much as so many rows of a logistic regression.
_COORDINATE_COST = 15
# A likelihood's curvature, and the effect of rounding, are averaged over so many points.
_PROBES = 16
# Under a flat prior, a density that falls by less than `_FALL` over `_FAR` sds is improper.
_FAR, _FALL = 1e3, 5.0
# Above so many elements, an array's draws are kept in single precision, to halve the memory,
# unless that would round some element by more than this share of its sd.
_MAX_DOUBLE, _MAX_ROUNDING = 500, 1e-3


class CustomTarget:
    """The log posterior and its gradient, at positions shaped (coordinate, point).

    The scalars whose priors have no parents come first. Each other coordinate is standardised by a
    normal approximation of its likelihood, whose mean moves in a line with those first scalars.
    """

    def __init__(self, parts: Parts, proper: bool) -> None:
        self._parts, self._proper, self._fixed = parts, proper, parts.fixed()
        self._likelihood = (MarginalLikelihood if parts.summed else Likelihood)(parts)
        self._standardise({})
        self._information: Array | None = None
        # The precision of each row's likelihood, and what that loses of the log density on average.
        self._dtype: type = float
        self._rounding = 0.0
        order = sorted(self._own.blocks, key=lambda name: name in parts.indices)
        ends = list(accumulate(map(parts.size, order), initial=0))
        self._spans = {name: slice(*ends[at : at + 2]) for at, name in enumerate(order)}
        # So many leading coordinates are scalars whose priors have no parents.
        size, self.leading = ends[-1], len(parts.leading())
        self.start: Array = np.zeros(size)
        scalars = sum(name not in parts.indices for name in order)
        self.dense = size if size <= _MAX_DENSE else max(1, scalars)
        self.cost = self._likelihood.cost + _COORDINATE_COST * size
        self._width = max(1, _CELLS // self._likelihood.cells)

    def _standardise(self, found: Mapping[str, Centring]) -> None:
        self._own = Program(self._parts, found)
        self._centred = Program(self._parts, found, self._parts.priors)

    def _forward(self, program: Program, x: Array) -> tuple[list[Numbers], dict[str, Array]]:
        """Return the value in each slot of a program, and that of each continuous parameter."""
        slots = program.tape.forward((at, x[self._spans[k]]) for k, at in program.inputs.items())
        values = {name: slots[program.slots[name]] for name in self._spans}
        fixed = {name: each[:, None].repeat(x.shape[1], 1) for name, each in self._fixed.items()}
        return slots, values | fixed

    @np.errstate(all="ignore")
    def _in_runs(self, function: Callable[[Array], Array], x: Array) -> Array:
        runs = np.array_split(x, -(-x.shape[1] // self._width), axis=1)
        return np.concatenate([function(np.ascontiguousarray(run)) for run in runs], axis=-1)

    def log_density(self, positions: Array) -> Array:
        """Return the log of prior times likelihood at each position."""

        def of_run(x: Array) -> Array:
            (slots, values), points = self._forward(self._own, x), x.shape[1]
            logs = self._likelihood.log_density(values, points, self._dtype) + self._rounding
            # Single precision may overflow where the density is not zero.
            if self._dtype is not float and not np.isfinite(logs).all():
                logs = self._likelihood.log_density(values, points, float)
            return np.asarray(logs + self._own.log_prior(slots, points))

        return self._in_runs(of_run, positions)

    def gradient(self, positions: Array) -> Array:
        """Return the gradient of the log density at each position."""
        return self._in_runs(partial(self._slopes, self._own, self._dtype), positions)

    def _slopes(self, program: Program, dtype: type, x: Array) -> Array:
        """Differentiate the log likelihood, and the log priors that a program has."""
        (slots, values), points, found = self._forward(program, x), x.shape[1], np.empty_like(x)
        for guarded in (False, True):
            by_values = self._likelihood.slopes(values, points, dtype, guarded)
            seeds = [(program.slots[k], slope) for k, slope in by_values if k in self._spans]
            seeds += program.prior_seeds(slots, points)
            slopes = program.tape.backward(slots, seeds, guarded)
            for name, slot in program.inputs.items():
                found[self._spans[name]] = slopes.get(slot, 0.0)
            if not np.isnan(found).any():
                break
        return found

    @np.errstate(all="ignore")
    def _read(self, program: Program, field: str, x: Array) -> Array:
        """Return one slot of every block, shaped like `x`."""
        slots, found = self._forward(program, x)[0], np.empty_like(x)
        for name, block in program.blocks.items():
            found[self._spans[name]] = slots[getattr(block, field)]
        return found

    def unconstrained(self, positions: Array) -> Array:
        """Return the parameters' unconstrained values, which no standardisation changes."""
        return self._read(self._own, "unconstrained", positions)

    def positions(self, t: Array) -> Array:
        """Return the positions at which the parameters have these unconstrained values."""
        return self._read(self._centred, "standard", t)

    @np.errstate(all="ignore")
    def recentred(self, positions: Array) -> tuple[CustomTarget, Array]:
        """Return the target standardised about these positions, and the same points in it."""
        whole, other = self.unconstrained(positions), copy(self)
        picks = np.unique(np.arange(_PROBES) * positions.shape[1] // _PROBES)
        if self.leading < len(whole):
            found, other._information = self._centrings(whole[:, np.resize(picks, _PROBES)])
            other._standardise(found)
        other._dtype, other._rounding = float, 0.0
        positions = other.positions(whole)
        # A few positions are a mode in the making, whose search needs every digit.
        return other.rounded(positions[:, picks]) if picks.size == _PROBES else other, positions

    def _centrings(self, t: Array) -> tuple[dict[str, Centring], Array]:
        """Approximate the likelihood of each level, from the lowest up, about these values.

        Once a level is standardised, holding its coordinates fixed all but integrates it out, and
        so gives the level above a likelihood, even if that has no data of its own.
        """
        parts, found, information = self._parts, dict[str, Centring](), np.zeros(len(t))
        levels, x = parts.levels(), t.copy()
        mean, sd = (partial(self._read, self._centred, field) for field in ("mean", "sd"))
        while levels:
            groups: dict[object, dict[str, slice]] = {}
            for name in chain.from_iterable(levels):
                index = parts.indices.get(name)
                key = (index.dimension.name,) if index else name
                groups.setdefault(key, {})[name] = self._spans[name]
            level = levels.pop()
            program = Program(parts, found, parts.priors.keys() - found.keys())
            gradient = partial(self._in_runs, partial(self._slopes, program, float))
            wanted = [group for group in groups.values() if group.keys() & level]
            own, diagonal = centrings(
                Local(x, gradient, mean, sd), wanted, level, self.leading, self._information
            )
            found |= own
            standard = self._read(Program(parts, found, parts.priors), "standard", t)
            for span in map(self._spans.get, level):
                information[span], x[span] = diagonal[span], standard[span]
        return found, information

    def rounded(self, positions: Array) -> CustomTarget:
        """Return the target in single precision, if that changes little at these positions."""
        other = copy(self)
        other._dtype = np.float32
        lost = self.log_density(positions) - other.log_density(positions)
        slopes = (self.gradient(positions) - other.gradient(positions))[self.leading :]
        other._rounding = float(lost.mean())
        # In standard coordinates, the same bound suits the slopes.
        close = lost.std() < MAX_ROUNDING_SD and np.all(np.abs(slopes) < MAX_ROUNDING_SD)
        return other if close else self

    def check_bounded(self, mode: Array, root: Array) -> None:
        """Refuse a posterior that stays level far along some axis, as flat priors allow."""
        if not self._proper:
            stencil = np.tile(mode[:, None], 2 * len(root) + 1)
            stencil[: len(root), 1:] += _FAR * np.hstack([root, -root])
            logs = self.log_density(stencil)
            if (np.abs(logs[1:] - logs[0]) < _FALL).any():
                raise improper_posterior()

    def owners(self) -> Iterator[tuple[str, slice]]:
        """Yield each parameter's name, with the coordinates that are its own."""
        yield from self._spans.items()

    def names(self, array: str) -> list[str]:
        """Each array is one parameter."""
        return [array]

    def scattered(self, count: int, rng: np.random.Generator) -> Array:
        """Return unconstrained values from about the prior and, for every other point, near 0."""
        z, fresh = rng.standard_normal((self.start.size, count)), copy(self)
        fresh._standardise({})
        t = fresh.unconstrained(z)
        # Under a vague prior, a draw is seldom anywhere that a search could start from.
        middle = fresh.unconstrained(0 * z[:, :1])
        t[:, ::2] = middle + (t[:, ::2] - middle) / np.maximum(1, t.std(axis=1, keepdims=True))
        return t

    def values(self, positions: Array) -> dict[str, Array]:
        """Return each parameter, shaped (position, element). Discrete ones are drawn afresh."""
        values = self._forward(self._own, positions)[1]
        found = {name: _stored(x).T for name, x in values.items()}
        if isinstance(self._likelihood, MarginalLikelihood):
            # The positions are random already, so they seed the draws, in any order of threads.
            rng = np.random.default_rng(zlib.crc32(positions.tobytes()))
            runs = [
                self._likelihood.discrete_draws(
                    {name: x[:, at : at + self._width] for name, x in values.items()},
                    self._dtype,
                    rng,
                )
                for at in range(0, positions.shape[1], self._width)
            ]
            found |= {name: np.hstack([run[name] for run in runs]).T for name in runs[0]}
        return found


@np.errstate(all="ignore")
def _stored(x: Array) -> Array:
    """Copy draws shaped (element, point), in single precision if that serves as well."""
    if len(x) > _MAX_DOUBLE:
        single = x.astype(np.float32)
        # The sd is taken in single precision too, where its squares may overflow or underflow.
        rounding, sd = np.spacing(np.abs(single).max(axis=1)), single.std(axis=1)
        if np.all((rounding < _MAX_ROUNDING * sd) & np.isfinite(sd)):
            return single
    return x.astype(float)
