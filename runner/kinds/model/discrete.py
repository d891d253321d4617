"""Which priors the Hamiltonian sampler can serve, and which discrete parameters it sums over."""

import math

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import listing, refusal
from runner.core.parameter import Element
from runner.distributions import Distribution, Mixture
from runner.kinds.model.faults import first_label
from runner.kinds.model.forms import Form
from runner.kinds.model.indices import codes_key
from runner.kinds.model.parts import Parts

# Every gradient is computed for each combination of the discrete parameters' values.
MAX_STATES = 256
# One step size serves the parts of a mixture only if their widths are within this ratio.
_MAX_WIDTH_RATIO = 10
_WHEN = "With an index, with more than 20 parameters or with `method: hmc`"


@np.errstate(all="ignore")
def states_of(parts: Parts, name: str, draws: Values) -> Array | None:
    """Return the values of a discrete parameter, or None for one that the sampler moves.

    Refuses a prior that can be neither summed over nor sampled. `draws` are typical of the prior.
    """
    form = parts.form(name)
    prior = form.given({**draws, **first_label(parts, name)})
    if name in parts.fixed():
        return None
    if not prior.has_density:
        return _whole_numbers(parts, name, draws)
    if prior.has_atoms or _has_narrow_part(prior):
        raise refusal(
            f"The prior of `{name}` mixes a point or a narrow part with a wide one. {_WHEN}, the "
            "sampler could miss either.",
            "Write it as a `bernoulli` parameter times a continuous one, or use one heavy-tailed "
            "prior, such as `student_t(3, 0, scale)`.",
        )
    return None


def _has_narrow_part(prior: Distribution) -> bool:
    if not isinstance(prior, Mixture):
        return False
    widths = [np.nanmedian(part.at_score(1.0) - part.at_score(-1.0)) for part in prior.components]
    return bool(max(widths) > _MAX_WIDTH_RATIO * min(widths))


def _whole_numbers(parts: Parts, name: str, draws: Values) -> Array:
    form = parts.form(name)
    prior = form.given({**draws, **parts.prior_data(name)})
    low, high = float(np.nanmin(prior.low)), float(np.nanmax(prior.high))
    if high - low < MAX_STATES:
        states = np.arange(math.ceil(low), math.floor(high) + 1, dtype=np.int32)
        first = form.given({**draws, **first_label(parts, name)})
        if not (np.exp(first.log_mass(states)).sum(axis=-1) < 1 - 1e-9).any():
            return states
    raise refusal(
        f"`{name}` is discrete. {_WHEN}, a discrete parameter must be a whole number in a range of "
        f"at most {MAX_STATES}.",
        "Bound it, as in `truncate(poisson(rate), high=60)` or `integers(1, 50)`, or give it a "
        "continuous prior.",
    )


def check_summable(parts: Parts) -> None:
    """Refuse discrete parameters that can't be summed over one label at a time."""
    if (count := math.prod(each.size for each in parts.summed.values())) > MAX_STATES:
        raise refusal(
            f"The discrete parameters {listing(parts.summed)} have {count:,} combinations of "
            f"values. {_WHEN}, the limit is {MAX_STATES}.",
            "Narrow their ranges, or give some of them continuous priors.",
        )
    indexed = [name for name in parts.summed if name in parts.indices]
    if len({parts.indices[name].dimension.name for name in indexed}) > 1:
        raise refusal(
            f"The discrete parameters {listing(indexed)} have different indices.",
            "Keep those of one index, and give the others continuous priors.",
        )
    for name, prior in parts.priors.items():
        if name not in parts.summed and (parents := sorted(parts.summed.keys() & prior.parents)):
            raise refusal(
                f"The prior of `{name}` depends on the discrete {listing(parents)}. {_WHEN}, a "
                "continuous parameter's prior can't.",
                "Move the discrete parameter to the likelihood. In place of `u[g]: normal(shift * "
                "z[g], s)`, declare `e[g]: normal(0, s)` and use `shift * z[g] + e[g]` for `u[g]`.",
            )
    for line in parts.lines:
        summed_labels(parts, line.form, line.data)
    for name in parts.summed:
        summed_labels(parts, parts.form(name), parts.prior_data(name), name)


def summed_labels(parts: Parts, form: Form, data: Values, prior_of: str = "") -> Array | None:
    """Return the label of the discrete elements that each row uses, or None if it uses none."""
    uses = {
        key: data[codes_key(key)]
        for key in form.names()
        if isinstance(key, Element) and key.parameter in parts.summed
    }
    if prior_of in parts.indices:
        uses[Element(prior_of, parts.indices[prior_of].dimension.name)] = np.arange(
            parts.size(prior_of)
        )
    first, *others = uses.values() or [None]
    if any(np.any(each != first) for each in others):
        raise refusal(
            f"{listing(uses)} are discrete, and one row uses them for different labels, so they "
            "can't be summed over one label at a time.",
            "Use them with one index column only, or give them continuous priors.",
        )
    return first
