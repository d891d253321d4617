"""The model that methods fit and questions ask of."""

import hashlib
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import (
    ImpossibleData,
    clip,
    improper_posterior,
    refusal,
)
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.parameter import Parameter
from runner.core.posterior import BATCHES, Fit, Posterior, WeightedPoints
from runner.core.protocols import (
    Refit,
)
from runner.core.targets import Differentiable
from runner.distributions import Atoms, Distribution
from runner.distributions.base import draw_valid
from runner.kinds.model.derived import WithDerived
from runner.kinds.model.faults import typical_draws
from runner.kinds.model.fitted import fitted_curves
from runner.kinds.model.forms import Censoring, Form, Named, Truncation, substituted
from runner.kinds.model.inputs import STEP
from runner.kinds.model.parts import Parts, Prior
from runner.kinds.priors import describe_prior
from runner.kinds.samples import describe_data
from runner.language import (
    Binary,
    Compare,
    Expr,
    Name,
    evaluate,
    names_in,
    pinned_value,
    tied_names,
    walk,
)
from runner.numerics.lattice import even_scores
from runner.posteriors import FactorisedPosterior, PointsPosterior
from runner.posteriors.prior_draws import at_scores, typical_values
from runner.results.analysis import Description
from runner.results.inputs import MAX_ROWS_SHOWN, PriorResult, RawData
from runner.results.model import FittedResult, LikelihoodLine
lazy from runner.kinds.model import sampled

# With more discontinuities than this, each is too small to be worth splitting an integral at.
_MAX_JUMPS = 2000


class CustomModel(Density):
    """A model whose priors and likelihood are written in the spec."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.priors, self.lines = parts, parts.priors, parts.lines
        self.parameters = tuple(self.priors)
        self.proper = all(isinstance(p.value, Form) or p.value.proper for p in self.priors.values())
        self.has_data = bool(self.lines)
        self.data_names = tuple(name for line in self.lines for name in line.data if name != STEP)
        self.discrete_data = all(line.form.discrete for line in self.lines)
        self.notes, self.files = parts.reading.notes, parts.reading.files
        self._supports: dict[tuple[Expr, str], Estimate] = {}

    @property
    def quantities(self) -> Sequence[Parameter]:
        return [Parameter(name) for name in (*self.parameters, *self.parts.reported)]

    @cached_property
    def cost(self) -> int:  # type: ignore[override]
        """About how many rows one value of the log likelihood sums over."""
        return max(1, sum(part.cost for line in self.lines for part in line.parts))

    def prior(self, name: str, given: Values) -> Distribution:
        prior = self.priors[name].value
        return prior.given(given) if isinstance(prior, Form) else prior

    def parents(self, name: str) -> tuple[str, ...]:
        return self.priors[name].parents

    def log_likelihood(self, values: Values) -> Numbers:
        arrays = np.broadcast_arrays(*(np.asarray(values[k], float) for k in self.parameters))
        flat = {name: x.ravel() for name, x in zip(self.parameters, arrays, strict=True)}
        total = np.zeros(arrays[0].size)
        with np.errstate(invalid="ignore"):
            for part in (part for line in self.lines for part in line.parts):
                total += part.log_likelihood(flat, total.size)
        return np.where(np.isnan(total), -np.inf, total).reshape(arrays[0].shape)

    def thinned(self, cost: int) -> CustomModel:
        """The same model with a sample of its rows, which costs about this much."""
        rng, lines = np.random.default_rng(0), []
        for line in self.lines:
            size = min(line.rows, max(30, line.rows * cost // self.cost))
            lines.append(replace(line, data=line.at(rng.choice(line.rows, size, replace=False))))
        return CustomModel(self.parts._replace(lines=lines))

    def differentiable(self) -> Differentiable:
        """Return the same model for the Hamiltonian sampler, or refuse if that can't serve."""
        return sampled.SampledModel(self.parts)

    def hints(self, name: str) -> Sequence[float]:
        """A location's peaks lie among the observations."""
        spread = [np.unique(line.y[:: 1 + line.rows // 5000]) for line in self.lines]
        return [x for each in spread for x in each[:: 1 + each.size // 100].tolist()]

    def jumps(self, name: str) -> Sequence[float]:
        own, found = Name(name), [np.empty(0)]
        for line in self.lines:
            forms = line.form.forms()
            for form in forms:
                if isinstance(form, Truncation) or (
                    isinstance(form, Named) and form.family.name == "uniform"
                ):
                    # In a mixture another part may take the rows that this one leaves.
                    ends = (line.y.min(), line.y.max()) if form is line.form else (line.y, line.y)
                    found += [
                        np.ravel(x)
                        for x, end in zip(ends, form.arguments, strict=True)
                        if end == own
                    ]
            for node in (node for tree in line.form.expressions() for node in walk(tree)):
                if isinstance(node, Compare) and own in (node.left, node.right):
                    other = node.right if node.left == own else node.left
                    if set(names_in(other)) <= set(line.data):
                        found.append(np.ravel(evaluate(other, line.data)))
        places = np.unique(np.concatenate(found))
        return places.tolist() if places.size <= _MAX_JUMPS else []

    def conjugate(self) -> Fit | None:
        if self.has_data:
            return None
        if not self.proper:
            raise improper_posterior()
        if any(prior.parents for prior in self.priors.values()):
            return None
        prior = self.complete(FactorisedPosterior(self.parameters, self.factorised_prior(), {}))
        return Fit("exact", prior, Estimate(0.0))

    def complete(self, posterior: Posterior) -> Posterior:
        return WithDerived(posterior, self.parts.reported) if self.parts.reported else posterior

    @np.errstate(all="ignore")
    def before_data(self) -> Posterior | None:
        """Return draws of the prior, where it is at times invalid or is partly point masses."""
        if not self.proper:
            return None
        typical = typical_values(self)
        mixed = [self.prior(name, typical) for name in self.parameters if self.parents(name)]
        if not any(each.has_atoms and each.has_density for each in mixed) and not any(
            np.isnan(x).any() for x in typical.values()
        ):
            return None
        scores = even_scores(len(self.parameters), 1 << 13, np.random.default_rng(0))
        values: dict[str, Array] = {}
        for name, z in zip(self.parameters, scores, strict=True):
            values[name] = at_scores(self.prior(name, values), z)
        valid = np.isfinite(sum(values.values()))
        batches = np.repeat(np.arange(BATCHES), 1 << 13)[valid]
        kept = {name: x[valid] for name, x in values.items()}
        return self.complete(PointsPosterior(WeightedPoints(kept, np.zeros(batches.size), batches)))

    @np.errstate(all="ignore")
    def matches(self, values: Values, rng: np.random.Generator) -> Array:
        size = np.size(values[self.parameters[0]])
        alive = np.arange(size)
        for line in self.lines:
            right, left = line.censoring()
            for row, y in enumerate(line.y):
                given = {**line.at(row), **{name: x[alive] for name, x in values.items()}}
                drawn = draw_valid(line.form.given(given), rng, alive.size)
                alive = alive[drawn > y if right[row] else drawn <= y if left[row] else drawn == y]
        return np.bincount(alive, minlength=size) > 0

    @np.errstate(all="ignore")
    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        size = max(np.size(values[name]) for name in self.parameters)
        draws = {name: np.reshape(values[name], (-1, 1)) for name in self.parameters}
        found = {}
        for line in (line for line in self.lines if not isinstance(line.form, Censoring)):
            rows = slice(None, None, math.ceil(line.rows / most_rows))
            given = line.form.given({**line.at(rows), **draws})
            found[line.observed] = line.y[rows], draw_valid(given, rng, (size, line.y[rows].size))
        return found

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        """The evidence with parameters pinned or tied, and the others' priors as they are."""
        key, plain = (hypothesis, fit.method), substituted(hypothesis, self.parts.reported)
        if key not in self._supports:
            if fit.log_evidence is None or (parts := self._under(plain, self.parts)) is None:
                return None
            try:
                own = refit(type(self)(parts)).log_evidence
            except ImpossibleData:
                own = Estimate(-math.inf)
            assert own is not None
            whole = fit.log_evidence
            self._supports[key] = Estimate(own.value - whole.value, own.error + whole.error)
        return self._supports[key]

    def _under(self, hypothesis: Expr, parts: Parts) -> Parts | None:
        if tied := [name for name in self.parameters if name in tied_names(hypothesis)]:
            return (
                self._tied(hypothesis, tied, parts)
                if len(tied) == len(tied_names(hypothesis))
                else None
            )
        if isinstance(hypothesis, Binary) and hypothesis.operator == "and":
            first = self._under(hypothesis.left, parts)
            return first and self._under(hypothesis.right, first)
        if not (pinned := pinned_value(hypothesis)) or pinned[0] not in self.parameters:
            return None
        name, value = pinned
        pinned_parts = parts._replace(priors=parts.priors | {name: Prior("", Atoms(value))})
        for other, x in typical_draws(pinned_parts).items():
            if np.isnan(x).all():
                raise refusal(
                    f"With `{clip(hypothesis.source)}`, the prior of `{other}` is not defined.",
                    f"Write `{other}` as a derived quantity such as `mu + tau * z`, or compare "
                    "two models with `kind: hypotheses`.",
                )
        return pinned_parts

    def _tied(self, hypothesis: Expr, names: list[str], parts: Parts) -> Parts:
        first, *others = names
        if len({"".join(parts.priors[name].written.split()) for name in names}) > 1:
            raise refusal(
                f"`{clip(hypothesis.source)}` means one shared parameter, but their priors differ.",
                "Give them the same prior, or make their difference a parameter and test whether "
                "it is 0.",
            )

        def shared(tree: Expr) -> Expr:
            return substituted(tree, dict.fromkeys(others, Name(first)))

        priors = parts.priors | dict.fromkeys(others, Prior("", Atoms(0.0)))
        for name, prior in priors.items():
            if isinstance(prior.value, Form):
                parents = tuple(first if each in others else each for each in prior.parents)
                priors[name] = Prior(prior.written, prior.value.changed(shared), parents)
        lines = [replace(line, form=line.form.changed(shared)) for line in parts.lines]
        return parts._replace(priors=priors, lines=lines)

    def history(self) -> Sequence[tuple[str | float, Model]]:
        def through(step: int) -> CustomModel:
            lines = []
            for line in self.lines:
                rows = np.broadcast_to(line.data.get(STEP, 0) <= step, line.rows)
                lines += [replace(line, data=line.at(rows))] * bool(rows.any())
            return type(self)(self.parts._replace(lines=lines, steps=()))

        return [(at, through(step)) for step, at in enumerate(self.parts.steps)]

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        curves = fitted_curves(self.lines, draws(), level)
        fitted = FittedResult(curves=curves) if curves else None
        return Description(fitted=fitted, raw=self._few_rows())

    def _few_rows(self) -> RawData | None:
        """Return the columns of a small data set, if every line reads the same rows."""
        sizes = {line.rows for line in self.lines}
        columns = {name: x for line in self.lines for name, x in line.data.items() if np.ndim(x)}
        # A comparison of labels is a column too, under a name that would tell a reader nothing.
        if len(sizes) != 1 or not all(name.isidentifier() for name in columns.keys() - {STEP}):
            return None
        if not 1 < sizes.pop() <= MAX_ROWS_SHOWN:
            return None
        return RawData(rows={name: x.tolist() for name, x in columns.items() if name != STEP})

    def observations(self) -> Hashable:
        """The observed values and their censoring, however the lines name or order them."""
        sides = [np.empty(0)] * 3
        for line in self.lines:
            right, left = line.censoring()
            picks = (~(right | left), right, left)
            sides = [np.append(x, line.y[rows]) for x, rows in zip(sides, picks, strict=True)]
        return tuple(hashlib.sha256(np.sort(x + 0.0).tobytes()).digest() for x in sides)

    def statement(self) -> tuple[str, Sequence[str]]:
        lines = [f"{name} = {text}" for name, text in self.parts.derived.items()]
        words = "Given the model's parameters, the observations are independent."
        return words, [*lines, *(line.written for line in self.lines)]

    def describe(self, fit: Fit) -> Description:
        priors = {
            self.parts.declaration(name): PriorResult(
                written=prior.written, default=False, proper=True
            )
            if isinstance(prior.value, Form)
            else describe_prior(prior.value, prior.written, False)
            for name, prior in self.priors.items()
        }
        lines = [
            LikelihoodLine(written=each.written, observed=each.observed, rows=each.rows)
            for each in self.lines
        ]
        found = Description(prior=priors, derived=self.parts.derived, likelihood=lines)
        if self.has_data:
            constants = {
                k: float(x)
                for line in self.lines
                for k, x in line.data.items()
                if not np.ndim(x) and x.dtype.kind == "f"
            }
            rows = max(line.rows for line in self.lines)
            found.data = describe_data(constants, rows, self.parts.reading)
        return found
