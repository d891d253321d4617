"""A custom model with indexed parameters, or with too many scalars to integrate over."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from runner.core.arrays import Array, Numbers, Values
from runner.core.parameter import Element, Parameter
from runner.core.posterior import Conditional, Factorised, Fit, Posterior, WeightedPoints
from runner.core.targets import Target
from runner.distributions import Distribution
from runner.distributions.base import draw_valid
from runner.distributions.continuous import Normal
from runner.kinds.model.custom import CustomModel
from runner.kinds.model.discrete import check_summable, states_of
from runner.kinds.model.faults import typical_draws
from runner.kinds.model.forms import Censoring, Form
from runner.kinds.model.indices import codes_key
from runner.kinds.model.parts import Parts, Prior
from runner.kinds.model.target import CustomTarget
from runner.posteriors import FactorisedPosterior
from runner.posteriors.draws import Draws
from runner.results.analysis import Description

# Data sets that are simulated from the prior, where no draws of scalars say how many.
_DRAWS = 2000


class SampledModel(CustomModel):
    """A custom model that is fitted by following its gradient.

    Its `parameters` are the scalars, whose priors the checks vary. `prior` serves elements too.
    """

    def __init__(self, parts: Parts) -> None:
        draws = typical_draws(parts)
        states = {name: states_of(parts, name, draws) for name in parts.priors}
        parts = parts._replace(summed={k: x for k, x in states.items() if x is not None})
        if parts.summed:
            check_summable(parts)
        super().__init__(parts)
        self.parameters = tuple(name for name in parts.priors if name not in parts.indices)
        self._arrays = {
            name: Parameter(name, (parts.indices[name].dimension,) if name in parts.indices else ())
            for name in parts.priors
        }

    @property
    def quantities(self) -> Sequence[Parameter]:
        return [*self._arrays.values(), *map(Parameter, self.parts.reported)]

    def target(self) -> Target:
        """Return the density of all the parameters."""
        parts = self.parts
        # A sampler needs something to move, and an unused standard normal changes no result.
        if not (parts.leading() or parts.levels()):
            parts = parts._replace(priors=parts.priors | {"#": Prior("", Normal(0, 1))})
        return CustomTarget(parts, self.proper)

    def collapsed(self) -> None:
        """Nothing is integrated out."""

    def from_draws(self, raw: Mapping[str, Array]) -> Posterior:
        """Return the posterior, from each parameter's draws shaped (chain, draw, element)."""
        return self.complete(Draws(list(self._arrays.values()), raw))

    def log_likelihood(self, values: Values) -> Numbers:
        """Beside indexed parameters, the scalars have no likelihood of their own."""
        return np.nan if self.parts.indices else super().log_likelihood(values)

    def conjugate(self) -> Fit | None:
        return None if self.parts.indices else super().conjugate()

    def _uses(self, form: Form, data: Values) -> dict[str, list[str]]:
        """Return, for each use of an indexed parameter in a form, every row's element."""
        return {
            key: [*map(self._arrays[key.parameter].element, np.ravel(data[codes_key(key)]))]
            for key in form.names()
            if isinstance(key, Element) and key not in data
        }

    def _own_data(self, name: Element) -> Values:
        at, index = self._arrays[name.parameter].positions[name.label], self.parts.indices
        return {key: x[at] if x.ndim else x for key, x in index[name.parameter].data.items()}

    def prior(self, name: str, given: Values) -> Distribution:
        if not isinstance(name, Element):
            return super().prior(name, given)
        form, data = self.priors[name.parameter].value, self._own_data(name)
        if not isinstance(form, Form):
            return form
        uses = {key: given[element] for key, (element,) in self._uses(form, data).items()}
        return form.given({**{key: given[key] for key in self.parents(name)}, **data, **uses})

    def parents(self, name: str) -> tuple[str, ...]:
        if not isinstance(name, Element):
            return super().parents(name)
        prior = self.priors[name.parameter]
        scalars = [each for each in prior.parents if each not in self.parts.indices]
        if len(scalars) == len(prior.parents) or not isinstance(prior.value, Form):
            return tuple(scalars)
        uses = self._uses(prior.value, self._own_data(name))
        return (*scalars, *(element for (element,) in uses.values()))

    def complete_prior(self, prior: Posterior) -> Posterior:
        """Extend a prior of the scalars to every element."""
        scalars = prior.joint(self.parameters)
        if self.parts.indices and isinstance(scalars, Factorised):
            names = [each for name in self.parts.indices for each in self._arrays[name].elements()]
            factors = (Conditional(n, partial(self.prior, n), self.parents(n)) for n in names)
            every = Factorised((*scalars.conditionals, *factors))
            prior = FactorisedPosterior([*self.parameters, *names], every, {})
        return self.complete(prior)

    def before_data(self) -> Posterior | None:
        return None if self.parts.indices else super().before_data()

    def independent_priors(self) -> Mapping[str, Distribution]:
        """Return the priors of the scalars that have no parents."""
        return {name: self.prior(name, {}) for name in self.parameters if not self.parents(name)}

    def unreported_draws(self, posterior: Posterior) -> Values:
        """Every one of those scalars is reported."""
        return {}

    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """Simulate rows. An element that `values` lack is drawn from its prior."""
        size = max(map(np.size, values.values()), default=_DRAWS)

        @cache
        def drawn(name: str) -> Array:
            if name in values:
                return np.broadcast_to(values[name], size)
            given = {parent: drawn(parent) for parent in self.parents(name)}
            return draw_valid(self.prior(name, given), rng, size)

        return self._simulated(drawn, size, rng, most_rows)

    def simulated_rows(
        self, posterior: Posterior | None, rng: np.random.Generator, draws: int, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """Simulate rows from a posterior, of which only the elements that they use are read."""
        if posterior is None:
            return self.replicate({}, rng, most_rows)
        shares = rng.random(draws)

        @cache
        def drawn(name: str) -> Array:
            points = posterior.joint([name])
            assert isinstance(points, WeightedPoints)
            return np.asarray(points.values[name][(shares * points.log_weights.size).astype(int)])

        return self._simulated(drawn, draws, rng, most_rows)

    @np.errstate(all="ignore")
    def _simulated(
        self, drawn: Callable[[str], Array], size: int, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        found = {}
        for line in (line for line in self.lines if not isinstance(line.form, Censoring)):
            # A regular stride could fall in step with the labels, and meet only some of them.
            rows = np.sort(np.random.default_rng(0).permutation(line.rows)[:most_rows])
            given = {**line.at(rows), **{name: drawn(name)[:, None] for name in self.parameters}}
            for key, names in self._uses(line.form, given).items():
                given[key] = np.stack([drawn(name) for name in names], axis=1)
            simulated = draw_valid(line.form.given(given), rng, (size, rows.size))
            found[line.observed] = line.y[rows], simulated
        return found

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        """A line with an index has a curve for each label, which no one figure could show."""
        return Description() if self.parts.indices else super().figures(draws, level)
