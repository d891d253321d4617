"""`predict(n)`: a posterior with future counts added to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.posterior import (
    Conditional,
    Factorised,
    Joint,
    Posterior,
    WeightedPoints,
    unconditional,
)
from runner.core.protocols import Prediction
from runner.distributions import Atoms, Distribution
from runner.posteriors.independent import as_factorised
from runner.questions.averages import Expectation

# Each possible count costs an integral, so a prediction with more than this many is not listed.
_MAX_LISTED = 1_000
# Under a discrete posterior, listing takes a term for each count and atom. More would be slow.
_MAX_TERMS = 1e7
# Counts in a tail this improbable change no sum of doubles that comes to 1.
_TAIL = 1e-17


class Predicting(Posterior):
    """A posterior extended by future counts, whose marginals are posterior predictive."""

    def __init__(
        self,
        base: Posterior,
        predictions: Mapping[str, Prediction],
        rng: Callable[[], np.random.Generator],
    ) -> None:
        self.base, self.predictions, self.rng = base, predictions, rng
        self.names = [*predictions]
        self._count = cache(self._marginal_count)
        if base.coarser:
            self.coarser = Predicting(base.coarser, predictions, rng)

    def marginal(self, name: str) -> Distribution | None:
        return self._count(name) if name in self.predictions else self.base.marginal(name)

    def _marginal_count(self, name: str) -> Distribution | None:
        prediction = self.predictions[name]
        parameter = None if prediction.earlier else self.base.marginal(prediction.parameters[0])
        if parameter is None:
            return None
        return prediction.averaged(parameter) or _listed(prediction, parameter)

    def joint(self, names: Sequence[str]) -> Joint:
        counts = {name: each for name, each in self.predictions.items() if name in names}
        plain = [name for name in names if name not in counts]
        behind = [parameter for each in counts.values() for parameter in each.parameters]
        form = self.base.joint(list(dict.fromkeys(plain + behind)))
        if isinstance(form, WeightedPoints) and form.batches is not None:
            values, rng = dict(form.values), self.rng()
            for name, each in counts.items():
                values[name] = each.given(values).draw(rng, form.batches.size)
            return replace(form, values=values)
        factorised = as_factorised(form)
        return self._averaged(factorised, counts, plain + behind) or _extended(factorised, counts)

    def _averaged(
        self, factorised: Factorised, counts: Mapping[str, Prediction], uses: list[str]
    ) -> Factorised | None:
        """Put each count in its parameter's place, if that is independent and has no other use."""
        conditionals = {conditional.name: conditional for conditional in factorised.conditionals}
        if (
            set(conditionals) != set(uses)
            or len(set(uses)) < len(uses)
            or any(k.parents for k in factorised.conditionals)
        ):
            return None
        for name, each in counts.items():
            if (marginal := self.marginal(name)) is None:
                return None
            conditionals[each.parameters[0]] = unconditional(name, marginal)
        return Factorised(tuple(conditionals.values()))


def _listed(prediction: Prediction, parameter: Distribution) -> Distribution | None:
    """Return each count's probability by quadrature, or None if there are too many."""
    (name,) = prediction.parameters
    first, last = (
        float(prediction.given({name: parameter.quantile(_TAIL, upper)}).quantile(_TAIL, upper))
        for upper in (False, True)
    )
    if not last - first < _MAX_LISTED or parameter.atoms()[0].size * (last - first) > _MAX_TERMS:
        return None
    counts = np.arange(first, last + 1)

    def mass(values: Values, size: int) -> tuple[Array, Array]:
        return np.exp(prediction.given(values).log_mass(values["#count"])), np.zeros(size)

    conditional = unconditional(name, parameter)
    expectation = Expectation(mass, relative=1e-10)
    masses, errors = expectation.over([conditional], {"#count": counts}, counts.size, 1e-20)
    with np.errstate(divide="ignore"):
        listed = Atoms(counts, np.log(np.maximum(masses, 0)))
    listed.error = float(errors.sum()) + parameter.error + 1e-15
    return listed


def _extended(factorised: Factorised, counts: Mapping[str, Prediction]) -> Factorised:
    parents = tuple(conditional.name for conditional in factorised.conditionals)

    def conditional(name: str, each: Prediction) -> Conditional:
        return Conditional(
            name, lambda values: each.given(factorised.complete(values)), parents + each.earlier
        )

    return Factorised(
        factorised.conditionals + tuple(conditional(*item) for item in counts.items()),
        factorised.derive,
        precision=factorised.precision,
    )
