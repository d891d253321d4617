"""A posterior held on a mesh, in the forms that questions take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.estimate import Estimate
from runner.core.posterior import Factorised, Posterior, unconditional
from runner.distributions import Atoms, Distribution, mix
from runner.distributions.continuous import Normal
from runner.inference.levels import level_distribution, rough_quantiles
from runner.inference.mesh import Mesh
from runner.inference.space import Space
from runner.inference.splines import Splines
from runner.inference.tails import remainder
from runner.language import Binary, Call, Compare, Expr, Name, evaluate, names_in, walk
from runner.numerics.transform import Transform

# Less than 1e-13 of the mass lies beyond this normal score, and a mesh covers no more.
_FURTHEST_SCORE = 7.5


class Meshed(Posterior):
    """A posterior from quadrature. Its errors come from comparing it with a coarser mesh."""

    def __init__(self, space: Space, mesh: Mesh, outline: Factorised, gap: float) -> None:
        """`gap` is the error that comparing meshes showed, in sds."""
        self.space, self.mesh, self.outline, self.gap = space, mesh, outline, gap
        self.names = space.model.parameters
        self.derive: Callable[[Values], Values] = lambda _: {}
        self.strata = mesh.patches.modes.strata
        self.shares: Array = mesh.masses.reshape(self.strata.size, -1).sum(axis=1)
        self.scores = np.linspace(-1, 1, 3 * mesh.size // 2) * _FURTHEST_SCORE
        # The twin that this one is the `coarser` of.
        self.finer: Meshed | None = None
        self._last: tuple[list[Array], Values] | None = None
        self._distribution, self._moments = cache(self._find), cache(self._sum_moments)

    def extended(self, names: Sequence[str], derive: Callable[[Values], Values]) -> Meshed:
        """Return the posterior with further parameters that are smooth functions of its own."""
        assert self.outline is not None
        whole = Meshed(self.space, self.mesh, replace(self.outline, derive=derive), self.gap)
        whole.names, whole.derive = names, derive
        if isinstance(self.coarser, Meshed):
            whole.judged_by(self.coarser.extended(names, derive))
        return whole

    def judged_by(self, coarser: Meshed) -> None:
        """Take the posterior on a coarser mesh as the measure of this one's errors."""
        self.coarser, coarser.finer = coarser, self

    def _named(self, coordinates: Sequence[Numbers], patch: Numbers) -> Values:
        values = self.space.values(coordinates, self.strata[patch])
        return {**values, **self.derive(values)}

    @cached_property
    def _values(self) -> Values:
        return self._named(self.mesh.coordinates, self.mesh.patch)

    def _table(self, tree: Expr) -> tuple[Array, Array]:
        """An expression's values and their masses, with the axes that it ignores summed out."""
        x = np.asarray(evaluate(tree, self._values), dtype=float) + 0.0 * self.mesh.patch
        idle = tuple(axis for axis in range(1, x.ndim) if x.shape[axis] == 1)
        return x, self.mesh.masses.sum(idle, keepdims=True)

    def marginal(self, name: str) -> Distribution | None:
        return self.distribution(Name(name))

    def distribution(self, tree: Expr) -> Distribution | None:
        return self._distribution(tree)

    @np.errstate(all="ignore")
    def _find(self, tree: Expr) -> Distribution | None:
        if self._is_rough(tree) or (self.finer and not self.finer.distribution(tree)):
            return None
        x, masses = self._table(tree)
        if not np.isfinite(x[masses > 1e-30]).all():
            return None
        flat = x.reshape(len(x), -1)
        held = (flat == flat[:, :1]).all(axis=1)
        parts: list[tuple[float, Distribution]] = []
        if held.any():
            atoms = Atoms(flat[held, 0], np.log(self.shares[held]))
            atoms.error = self.gap * (atoms.values.size > 1)
            parts.append((math.log(self.shares[held].sum()), atoms))
        bounds = self._bounds(tree, x)
        for ends in np.unique(bounds[~held], axis=0):
            own = ~held & (bounds == ends).all(axis=1)
            if self.shares[own].sum() > 1e-10:
                moments = (
                    self._moments(tree) if own.all() else self._moments_of(x[own], masses[own])
                )
                t = self._unbounded(tree, x, ends)[own]
                if (part := self._density(tree, t, masses[own], tuple(ends), moments)) is None:
                    return None
                parts.append((math.log(self.shares[own].sum()), part))
        return mix(parts)

    def _unbounded(self, tree: Expr, x: Array, ends: Array) -> Array:
        """A parameter's own coordinate keeps the digits that its values lose beside a bound."""
        name = tree.key if isinstance(tree, Name) else ""
        if name in self.space.free and not self.space.model.parents(name):
            return np.broadcast_to(self.mesh.coordinates[self.space.free.index(name)], x.shape)
        transform = Transform(*ends)
        return np.asarray(np.clip(transform.unconstrain(np.clip(x, *ends)), *transform.reach()))

    def _density(
        self,
        tree: Expr,
        x: Array,
        masses: Array,
        bounds: tuple[float, float],
        moments: tuple[Estimate, Estimate],
    ) -> Distribution | None:
        # Sampling the chain is the way out, and is no better than the mesh is. The coarser twin
        # only measures an error, so it may be rougher still.
        tolerance = min(max(1e-3, 5 * self.gap), 1e-2) * (10 if self.finer else 1)
        for inner_only in (True, False) if self.mesh.edges else (False,):
            found = level_distribution(
                x,
                masses,
                bounds,
                moments,
                has_pole=self._has_pole(tree),
                inner_only=inner_only,
                tolerance=tolerance,
            )
            if found:
                found.error += self.gap / 4
                return found
        return None

    def _is_rough(self, tree: Expr) -> bool:
        """Whether it may jump or kink between nodes."""
        held = set(self.space.model.parameters) - set(self.space.free)
        for node in walk(tree):
            kinks = isinstance(node, Call) and node.function in ("abs", "min", "max")
            if (kinks or isinstance(node, Compare)) and set(names_in(node)) - held:
                return True
        return False

    def _has_pole(self, tree: Expr) -> bool:
        """Whether it divides by something that passes through zero where there is mass."""
        for node in walk(tree):
            if isinstance(node, Binary) and node.operator == "/":
                x, masses = self._table(node.right)
                if min(masses[x < 0].sum(), masses[x > 0].sum()) > 1e-11:
                    return True
        return False

    def _bounds(self, tree: Expr, x: Array) -> Array:
        """For each patch: a parameter's own, or else 0 and 1 where the values keep within them."""
        low, high = np.full((2, len(x)), [[-np.inf], [np.inf]])
        model = self.space.model
        if isinstance(tree, Name) and tree.key in model.parameters:
            column, prior = model.parameters.index(tree.key), model.prior(tree.key, self._values)
            low, high = self.space.low[self.strata, column], self.space.high[self.strata, column]
            # A bound that moves with other parameters is no bound on the marginal.
            low = low if np.ndim(prior.low) else np.maximum(low, prior.low)
            high = high if np.ndim(prior.high) else np.minimum(high, prior.high)
        else:
            least, most = np.nanmin(x), np.nanmax(x)
            low[:] = 0 if least >= 0 else -np.inf
            high[:] = 0 if most <= 0 else 1 if least >= 0 and most <= 1 else np.inf
        return np.stack([low, high], axis=1)

    def _sum_moments(self, tree: Expr) -> tuple[Estimate, Estimate]:
        own = self._moments_of(*self._table(tree))
        if not isinstance(self.coarser, Meshed) or self._is_rough(tree):
            return own
        # A sum that still grows with the mesh may never stop.
        x, masses = self._table(tree)
        spread = float(np.nansum(masses * np.abs(x - own[0].value)))
        pairs = zip(own, self.coarser._moments(tree), (spread, own[1].value), strict=True)
        mean, sd = (
            Estimate(a.value, math.inf) if abs(a.value - b.value) > 0.005 * size else a
            for a, b, size in pairs
        )
        return mean, sd

    @np.errstate(all="ignore")
    def _moments_of(self, x: Array, masses: Array) -> tuple[Estimate, Estimate]:
        masses = np.where(np.isfinite(x), masses / masses.sum(), 0)
        centre = float(rough_quantiles(x, masses, np.array(0.5)))
        offsets = np.where(masses > 0, x - centre, 0)
        sizes = np.abs(offsets)
        if not (spread := float(np.sum(masses * sizes))):
            return Estimate(centre), Estimate(0.0)
        up, down = (remainder(np.maximum(s * offsets, 0), masses, 1, spread) for s in (1, -1))
        if beyond := up.value - down.value:
            return Estimate(beyond), Estimate(abs(beyond))
        shift = float(np.sum(masses * offsets))
        sd = math.sqrt(np.sum(masses * (offsets - shift) ** 2))
        rest = remainder(sizes, masses, 2, sd * sd)
        errors = [
            up.error + down.error + self.gap * spread,
            rest.error / (sd or math.inf) + self.gap * sd,
        ]
        errors = [
            e if e < 0.01 * size else math.inf for e, size in zip(errors, (spread, sd), strict=True)
        ]
        return Estimate(centre + shift, errors[0]), Estimate(sd + rest.value, errors[1])

    def divergence(self, tree: Expr) -> tuple[float, bool]:
        mean, sd = self._moments(tree)
        return 0.0 if math.isfinite(mean.value) else mean.value, not math.isfinite(sd.value)

    @cached_property
    def _quantiles(self) -> list[Splines]:
        """For each axis, the index at each normal score along each of its lines."""
        order = 5 if self.mesh.depth < 3 else 3
        found = []
        for axis in range(self.mesh.depth):
            masses = self.mesh.along(axis).reshape(-1, self.mesh.size)
            table = _indices_at_scores(masses, self.scores).reshape(
                -1, *[self.mesh.size] * axis, self.scores.size
            )
            found.append(Splines(table, order))
        return found

    def _at_scores(self, patch: Numbers, scores: Sequence[Numbers]) -> Values:
        indices: list[Numbers] = []
        for table, z in zip(self._quantiles, scores, strict=True):
            place = (np.nan_to_num(z) - self.scores[0]) / (self.scores[1] - self.scores[0])
            indices.append(table(patch, [*indices, place]))
        return self._named(self.mesh.at(patch, indices), patch)

    def joint(self, names: Sequence[str]) -> Factorised:
        if len(names) == 1 and (marginal := self.marginal(names[0])):
            return Factorised((unconditional(names[0], marginal),), precision=1e-7)
        # The mark has questions sample these links, which are too costly to solve along.
        scores = [f"#score {axis}" for axis in range(self.mesh.depth)]
        conditionals = [unconditional(name, Normal(0, 1)) for name in scores]
        if self.strata.size > 1:
            patches = Atoms(np.arange(self.strata.size), np.log(self.shares + 1e-300))
            conditionals.insert(0, unconditional("patch", patches))

        def derive(values: Values) -> Values:
            patch = np.asarray(values.get("patch", 0), dtype=float)
            patch = np.nan_to_num(patch).clip(0, self.strata.size - 1).astype(int)
            given = [patch, *(np.asarray(values[name]) for name in scores)]
            # Questions on other parameters come back with the same large sample.
            if self._last is None or not all(
                map(np.array_equal, given, self._last[0], strict=False)
            ):
                found = self._at_scores(patch, given[1:])
                if given[1].size < 1 << 17:
                    return found
                self._last = given, found
            return self._last[1]

        return Factorised(tuple(conditionals), derive, precision=1e-6)

    def rule(self, size: int) -> tuple[Values, Array]:
        """Flat arrays of values, and weights that sum to 1: Gauss-Hermite in the normal scores."""
        z, own = hermegauss(size)
        patch, *picks = np.indices((self.strata.size, *[size] * self.mesh.depth))
        weights = self.shares[patch] * np.prod([own[pick] / own.sum() for pick in picks], axis=0)
        kept = weights > 1e-12
        values = self._at_scores(patch[kept], [z[pick[kept]] for pick in picks])
        weights = weights[kept] / weights[kept].sum()
        return {name: np.broadcast_to(x, weights.shape) for name, x in values.items()}, weights


@lru_cache(4)
def _refinement(size: int, finer: int) -> Array:
    """Return the matrix that interpolates a row of nodes at `finer` times as many."""
    places = np.arange((size - 1) * finer + 1) / finer
    return Splines(np.eye(size), 5)(np.arange(size)[:, None], [places])


@np.errstate(all="ignore")
def _indices_at_scores(masses: Array, at: Array) -> Array:
    """Each row's quantiles at the normal scores `at`, as fractional indices."""
    count, size = masses.shape
    finer = int(np.clip(5e5 / masses.size, 3, 12))
    places = np.arange((size - 1) * finer + 1) / finer
    spline = _refinement(size, finer)
    heights = np.square(np.square((masses / masses.max(axis=1, keepdims=True)) ** 0.25 @ spline))
    heights = np.where(np.isfinite(heights), heights, np.exp(-0.5 * (16 * places / size - 8) ** 2))
    # A parabola through each step's ends and their neighbours, which must not turn negative.
    bends = np.gradient(np.gradient(heights, axis=1), axis=1)
    steps = heights[:, 1:] + heights[:, :-1]
    steps = np.maximum(steps - (bends[:, 1:] + bends[:, :-1]) / 12, steps / 2) + 1e-40
    below = np.cumsum(steps, axis=1)
    above = np.cumsum(steps[:, ::-1], axis=1)[:, ::-1] / below[:, -1:]
    below, above = below[:, :-1] / below[:, -1:], above[:, 1:]
    scores = special.ndtri(np.minimum(below, above)) * np.where(below < above, 1, -1)
    # Rows side by side on one line, so that one interpolation serves them all.
    offsets = 100.0 * np.arange(count)[:, None]
    wanted = np.clip(at, scores[:, :1], scores[:, -1:]) + offsets
    found = np.interp(wanted.ravel(), (scores + offsets).ravel(), np.tile(places[1:-1], count))
    return np.asarray(found.reshape(count, -1))
