"""Probabilities and means under one or two arms' posteriors, for many outcomes at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import permutations, product

import numpy as np
from numpy.polynomial import hermite_e, legendre

from runner.core.arrays import Array, Values
from runner.core.posterior import Factorised
from runner.language import Expr, evaluate, is_condition, names_in
from runner.numerics.integrals import integrate
from runner.planning.posteriors import (
    ALL,
    LEFT_OUT,
    BetaPosteriors,
    ContinuousPosteriors,
    Posteriors,
    Rows,
)
from runner.questions.lines import Slices, margins_in, turning_points

# The relative accuracy of a first attempt, and of two more for what each leaves undecided.
CRUDE, ROUGH, FINE = 1e-2, 1e-4, 1e-11
# At a kink, two quadrature rules can agree more closely than either is right, so the error that
# they show is multiplied by this.
_CAUTION = 10
_NO_VARIABLES = Factorised(())
# Adaptive quadrature starts from three panels: the centre and each tail.
_EDGES = np.linspace(0, 1, 4)
# Points at which to look for roots in (0, 1): evenly spaced, and then halving towards each end.
_WHOLE_RANGE = np.unique(
    np.concatenate([np.linspace(0, 1, 2049), 2.0 ** -np.arange(11, 990), 1 - 2.0 ** -np.arange(53)])
)[:, None]
_hermite, _legendre = cache(hermite_e.hermegauss), cache(legendre.leggauss)

# Takes values of the outer variable and the outcome of each; gives values and their errors.
_Inner = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class PosteriorAverage:
    """The posterior probability of a condition, or the posterior mean of a quantity."""

    tree: Expr
    # Whether the tree is monotone in each variable, so that no narrow feature can hide.
    monotone: bool
    # Further names, with a value for each outcome.
    given: Values
    accuracy: float

    def over(self, arms: Mapping[str, Posteriors]) -> Array:
        """Return the average and its error for each outcome, shaped (2, outcome).

        The last arm is solved along. The first, if there are two, is integrated over.
        """
        *others, (name, inner) = arms.items()
        if others:
            found = self._over_both(*others[0], name, inner)
        else:
            found = self._along(name, inner, self.given, np.arange(inner.count))
        found[1] *= _CAUTION
        size = 1.0 if is_condition(self.tree) else self._size(arms, found[0])
        windowed = others or self.given or not is_condition(self.tree)
        found[1] += size * (sum(each.error for each in arms.values()) + LEFT_OUT * bool(windowed))
        return found

    def _size(self, arms: Mapping[str, Posteriors], mean: Array) -> Array:
        """How large the quantity gets; NaN where the mean may rest on a tail that was cut off."""
        size = np.abs(mean)
        reaches = [
            [
                *each.atoms[:1],
                *each.atoms[-1:],
                *(p for _, own in each.continuous for p in own.span),
            ]
            for each in arms.values()
        ]
        for corner in product(*reaches):
            values = {**self.given, **dict(zip(arms, corner, strict=True))}
            size = np.maximum(size, np.abs(evaluate(self.tree, values)))
        return np.where(LEFT_OUT * size < 1e-3 * np.abs(mean) + 1e-9, size, np.nan)

    def _over_both(self, first: str, outer: Posteriors, second: str, inner: Posteriors) -> Array:
        def along(name: str, arm: Posteriors, other: str, p: Array, rows: Array) -> Array:
            given = {key: each[rows] for key, each in self.given.items()}
            continuous = replace(arm, atoms=np.empty(0), masses=arm.masses[:0])
            return self._along(name, continuous, {**given, other: p}, rows)

        found, rows = np.zeros((2, inner.count)), np.arange(inner.count)
        if outer.atoms.size and inner.atoms.size:
            found[0] = self._over_atoms(first, outer, second, inner)
        # Against an atom, the other arm is solved along, since an integral over it would jump.
        for (other, own), (name, arm) in permutations([(first, outer), (second, inner)]):
            for p, masses in zip(own.atoms, own.masses, strict=True) if arm.continuous else ():
                found += masses * along(name, arm, other, np.full(rows.size, p), rows)
        for weights, part in outer.continuous if inner.continuous else ():
            kept = np.flatnonzero(~(weights < 1e-15))
            through = partial(along, second, inner, first)
            corners = partial(self._corners, second, inner.continuous[0][1], first)
            found[:, kept] += weights[kept] * self._over_density(part, through, corners, kept)
            for _, rival in inner.continuous:
                found[1] += (part.unresolved() * rival.unresolved()).sum(axis=0)
        return found

    def _over_atoms(self, first: str, outer: Posteriors, second: str, inner: Posteriors) -> Array:
        values = {first: outer.atoms[:, None], second: inner.atoms}
        shape = (outer.atoms.size, inner.atoms.size)

        def table(given: Values) -> Array:
            found = evaluate(self.tree, {**given, **values}, decimals=True)
            return np.broadcast_to(found, shape).astype(float)

        if not self.given:
            return np.asarray((outer.masses * (table({}) @ inner.masses)).sum(axis=0))
        own = ({key: each[row] for key, each in self.given.items()} for row in range(inner.count))
        pairs = zip(outer.masses.T, own, inner.masses.T, strict=True)
        return np.array([left @ table(given) @ right for left, given, right in pairs])

    def _over_density(
        self, own: ContinuousPosteriors, inner: _Inner, corners: _Inner, rows: Array
    ) -> Array:
        """Integrate over a density: by Gauss-Hermite if near normal, else adaptively."""
        found = np.full((2, rows.size), np.nan)
        scale = 1e-2 if is_condition(self.tree) else 1e-9
        if self.monotone and self.accuracy >= ROUGH:
            (rough, _), (found, mass) = (_gauss(own, inner, rows, order) for order in (11, 16))
            found[1] += np.abs(found[0] - rough[0]) + np.abs(mass - 1) * np.maximum(
                np.abs(found[0]), is_condition(self.tree)
            )
        left = ~(found[1] <= self.accuracy / _CAUTION * (np.abs(found[0]) + scale))
        if left.any():
            rows = rows[left]

            def at(x: Array, owner: Array) -> tuple[Array, Array]:
                low, high = own.ends[:, rows[owner]]
                p, density = own.at(low + (high - low) * x, rows[owner])
                return p, density * (high - low)

            def weighted(x: Array, owner: Array) -> tuple[Array, Array]:
                p, density = at(x, owner)
                values, errors = inner(p, rows[owner]) * density
                return values, errors

            def margins(x: Array, owner: Array) -> Array:
                return corners(at(x, owner)[0], rows[owner])

            tolerances = self.accuracy, self.accuracy * scale
            kinked = len(margins_in(self.tree)) > 1
            found[:, left] = integrate(
                weighted, _EDGES, rows.size, *tolerances, margins if kinked else None
            )
        return found

    def _corners(
        self, name: str, own: ContinuousPosteriors, other: str, p: Array, rows: Array
    ) -> Array:
        """Return rows that change sign where the average along `name` kinks, as `other` moves."""
        given = {key: each[rows] for key, each in self.given.items()} | {other: p}
        lines = Slices(_NO_VARIABLES, name, given, rows.size)
        return lines.corners(turning_points(self.tree), own.span[:, rows])

    def _along(self, name: str, arm: Posteriors, given: Values, rows: Array) -> Array:
        found = np.zeros((2, rows.size))
        if arm.atoms.size:
            values = evaluate(self.tree, {**given, name: arm.atoms[:, None]}, decimals=True)
            found[0] = (values * arm.masses[:, rows]).sum(axis=0)
        for weights, own in arm.continuous:
            if is_condition(self.tree) and not given:
                found[0] += weights * self._exact_chance(name, own)
                continue
            kept: Rows = (
                ALL if len(arm.continuous) == 1 else np.flatnonzero(~(weights[rows] < 1e-15))
            )
            chosen, values = rows[kept], {key: each[kept] for key, each in given.items()}
            lines = Slices(_NO_VARIABLES, name, values, chosen.size)
            edges = self._edges(lines, own, chosen)
            if is_condition(self.tree):
                found[0, kept] += weights[chosen] * self._chance(lines, own, edges, chosen)
            else:
                found[:, kept] += weights[chosen] * self._mean(lines, own, edges, chosen)
        return found

    def _edges(self, lines: Slices, own: ContinuousPosteriors, rows: Array) -> Array:
        """Return each posterior's ends, and the places between where the tree jumps or kinks."""
        margins = [each for each in turning_points(self.tree) if lines.name in names_in(each)]
        scan = span = own.span[:, rows]
        if not self.monotone:
            low, high = own.ends[:, rows]
            between = own.at(low + (high - low) * np.linspace(0, 1, 15)[:, None], rows)[0]
            scan = np.clip(between, span[0], span[2])
        cuts = lines.cuts(margins, scan, zooms=0 if self.monotone else 4)
        return np.concatenate([span[:1], np.minimum(cuts, span[2]), span[2:]])

    def _chance(self, lines: Slices, own: ContinuousPosteriors, edges: Array, rows: Array) -> Array:
        holds = lines.value(self.tree, (edges[:-1] + edges[1:]) / 2, ALL)
        below = np.ones(edges.shape)
        below[0] = 0
        for at in range(1, len(edges) - 1):
            inside = edges[at] < edges[-1]
            below[at, inside] = own.tail(edges[at, inside], False, rows[inside])
        return np.asarray((holds * np.diff(below, axis=0)).sum(axis=0))

    def _exact_chance(self, name: str, own: ContinuousPosteriors) -> Array:
        """With one variable the pieces are shared, and small tails keep their digits."""
        lines = Slices(_NO_VARIABLES, name, {}, 1)
        cuts = lines.cuts(turning_points(self.tree), _WHOLE_RANGE, zooms=12).ravel()
        edges = np.union1d(cuts[cuts < 1], [0, 1])
        holds = lines.value(self.tree, (edges[:-1] + edges[1:]) / 2, ALL) != 0
        total = np.zeros(own.centre.size)
        for ends in zip(edges[:-1][holds], edges[1:][holds], strict=True):
            p = np.repeat(np.array(ends)[:, None], total.size, axis=1)
            below = own.tail(p, False, ALL)
            mass, upper = below[1] - below[0], np.flatnonzero(below[0] > 0.5)
            mass[upper] = -np.diff(own.tail(p[:, upper], True, upper), axis=0)[0]
            total += mass
        return total

    def _mean(self, lines: Slices, own: ContinuousPosteriors, edges: Array, rows: Array) -> Array:
        places = own.place(edges, rows)
        places[0], places[-1] = own.ends[:, rows]
        sums = np.zeros((2, rows.size))
        orders = (
            (28, 22) if self.accuracy >= ROUGH and isinstance(own, BetaPosteriors) else (80, 60)
        )
        for at in range(len(edges) - 1):
            # A monotone quantity that is 0 at both ends of a piece is 0 throughout.
            ends = lines.value(self.tree, edges[at : at + 2], ALL)
            idle = self.monotone & (np.abs(ends).max(axis=0) < 1e-15)
            busy = np.flatnonzero(~idle & (places[at] < places[at + 1]))
            low, half = places[at, busy], (places[at + 1, busy] - places[at, busy]) / 2
            for total, order in zip(sums, orders, strict=True):
                nodes, weights = _legendre(order)
                p, density = own.at(low + half * (nodes[:, None] + 1), rows[busy])
                total[busy] += half * (weights @ (lines.value(self.tree, p, busy) * density))
        return np.array([sums[0], np.abs(sums[0] - sums[1])])


def _gauss(
    own: ContinuousPosteriors, inner: _Inner, rows: Array, order: int
) -> tuple[Array, Array]:
    """The average with its inherited error, and the mass that the rule found."""
    z, weights = _hermite(order)
    t = own.centre[rows] + own.width[rows] * z[:, None]
    weights = (weights * np.exp(z * z / 2))[:, None] * own.width[rows] * own.height(t, rows)
    values = inner(own.transform.constrain(t).ravel(), np.tile(rows, order)).reshape(
        2, order, rows.size
    )
    mass = weights.sum(axis=0)
    return (values * weights).sum(axis=1) / mass, mass
