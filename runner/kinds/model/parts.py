"""A custom model as it was read from the spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.parameter import Element
from runner.data import Reading
from runner.distributions import FAMILIES, Distribution
from runner.distributions.family import Family
from runner.kinds.model.forms import Form, Named, Stated
from runner.kinds.model.indices import Index
from runner.kinds.model.lines import Line
from runner.language import Expr, Number


@dataclass(frozen=True)
class Prior:
    """One parameter's prior, as it was written and as it was read."""

    written: str
    # A form, where it depends on `parents`.
    value: Distribution | Form
    parents: tuple[str, ...] = ()


class Parts(NamedTuple):
    """A model as it was read from the spec, with its data."""

    priors: dict[str, Prior]
    # In the parameters alone.
    reported: dict[str, Expr]
    # Every derived quantity as it was written.
    derived: dict[str, str]
    lines: list[Line]
    reading: Reading
    # With `over`: its values in order. Lines have each row's place among them as `STEP`.
    steps: Sequence[str | float] = ()
    # The parameters that have an index.
    indices: Mapping[str, Index] = frozendict()
    # The discrete parameters that the Hamiltonian sampler sums over, with the values of each.
    summed: Mapping[str, Array] = frozendict()

    def size(self, name: str) -> int:
        """Return the number of a parameter's elements, which is 1 for a scalar."""
        return self.indices[name].size if name in self.indices else 1

    def declaration(self, name: str) -> str:
        """Return a parameter's name with any index, as in `height[tree]`."""
        return Element(name, self.indices[name].dimension.name) if name in self.indices else name

    def form(self, name: str) -> Form:
        """Return a parameter's prior as a form, whether or not it has parents."""
        prior = self.priors[name].value
        if isinstance(prior, Form):
            return prior
        if isinstance(prior, Family) and FAMILIES.get(prior.name) is type(prior):
            arguments = tuple(Number(float(each)) for each in prior.arguments)
            if len(arguments) == len(prior.argument_names):
                return Named(arguments, (), type(prior))
        return Stated((), (), prior)

    def prior_data(self, name: str) -> Values:
        """Return the data that an indexed parameter's prior uses, with an entry for each label."""
        return self.indices[name].data if name in self.indices else {}

    def fixed(self) -> dict[str, Array]:
        """Return the parameters whose prior is a single point, with each element's value."""
        return {
            name: np.full(self.size(name), prior.value.low)
            for name, prior in self.priors.items()
            if isinstance(prior.value, Distribution) and prior.value.low == prior.value.high
        }

    def leading(self) -> list[str]:
        """List the continuous scalars whose priors have no parents."""
        others = {*self.indices, *self.summed, *self.fixed()}
        return [name for name, each in self.priors.items() if not (name in others or each.parents)]

    def levels(self) -> list[list[str]]:
        """List the other continuous parameters by level, with each above all of its children."""
        others = {*self.leading(), *self.summed, *self.fixed()}
        heights = {name: 0 for name in self.priors if name not in others}
        for name in reversed(heights):
            for parent in heights.keys() & self.priors[name].parents:
                heights[parent] = max(heights[parent], heights[name] + 1)
        return [
            [name for name, height in heights.items() if height == level]
            for level in sorted(set(heights.values()), reverse=True)
        ]
