"""What data the prior expects."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from runner.checks.context import CheckContext
from runner.checks.finding import Check, cell, code, figure
from runner.checks.sampling import draws, sampled_quantiles
from runner.core.arrays import Array
from runner.core.errors import clip
from runner.core.model import Density, Model
from runner.core.posterior import Posterior
from runner.core.protocols import Count, Predictive, Replicable, RowSimulator, count_of
from runner.distributions import Atoms
from runner.distributions.family import Continuous
from runner.inference import prior_of
from runner.results.checks import CheckCell, CheckTable

# Enough to place a 5% quantile to about two digits, which is all that the finding gives.
_DRAWS = 4000
# Simulating more rows would cost time and hardly change the spread of their mean.
_MAX_ROWS = 40
# Up to this many trials, the probability of every count is listed, so that quantiles are exact.
_MAX_LISTED_TRIALS = 1000
# A few groups are enough to show what the prior expects.
_MAX_GROUPS = 3
# Without data, the prior is shown at this many trials, so that a count reads as a percentage.
_NOMINAL_TRIALS = 100.0
# Sampling noise below this share of the prior's own spread is stated as an error, not simulated.
_NEGLIGIBLE_NOISE = 0.03
# The median and the ends of the central 90%.
_SHARES = np.array([0.05, 0.5, 0.95])


class PredictiveQuantiles(NamedTuple):
    """What the prior predicts for one statistic of the data, beside the value that was seen."""

    what: str
    seen: float | None
    # The quantiles at `_SHARES`, and their errors.
    quantiles: Array
    errors: Array


def prior_predictive(context: CheckContext) -> Check | None:
    """Give the median and central 90% of the prior predictive, for a count or a mean of rows."""
    model = context.model
    if not model.proper or not (found := list(_expected(context))):
        return None
    rows: list[list[CheckCell]] = [
        [
            each.what.removeprefix("the ").replace("`", ""),
            cell("number", each.quantiles[1], each.errors[1]),
            cell("interval", each.quantiles[::2].tolist(), each.errors[::2].max()),
            None if each.seen is None else cell("number", each.seen),
        ]
        for each in found
    ]
    what, seen, (low, _, high), errors = found[0]
    digits = 2 if errors.any() else 15
    if errors.any() and high > low:
        digits += int(np.log10(max(abs(low), abs(high), high - low) / (high - low)))
    summary = (
        f"With 90% probability, the prior puts {what} between {'about ' * bool(errors.any())}"
        f"{figure(low, digits)} and {figure(high, digits)}"
    )
    if seen is not None:
        summary += f"; the observed value is {figure(seen, 15 if seen % 1 == 0 else digits + 1)}"
    detail = []
    if model.groups and len(model.groups.labels) > _MAX_GROUPS and context.group_by_group:
        detail.append(
            f"The table shows the first {_MAX_GROUPS} of the {len(model.groups.labels):,} groups."
        )
    columns = ["", "Median", "Central 90%", "Observed"]
    return Check(
        None,
        f"{summary}.",
        detail,
        tables=[CheckTable("The prior predictive distribution", columns, rows)],
    )


def _expected(context: CheckContext) -> Iterator[PredictiveQuantiles]:
    model, groups = context.model, context.model.groups
    if groups and context.group_by_group:
        for index, label in enumerate(groups.labels[:_MAX_GROUPS]):
            if groups.member:
                member = groups.member(index)
                own = context.evaluator_of(member).fitted if context.on_grid else None
                found = _of_whole(context, member, own.prior() if own else prior_of(member))
            elif count := count_of(model, index):
                found = [_of_count(context, model, context.fitted.prior(), count, label)]
            yield from (each._replace(what=f"{each.what} for {clip(label)}") for each in found)
    elif isinstance(model, RowSimulator):
        rng = context.rng("prior predictive")
        yield from _of_means(model.simulated_rows(None, rng, _DRAWS // 2, _MAX_ROWS), seen_any=True)
    elif isinstance(model, Density):
        yield from _of_whole(context, model, context.fitted.prior())


def _of_whole(context: CheckContext, model: Density, prior: Posterior) -> list[PredictiveQuantiles]:
    if count := count_of(model, None):
        return [_of_count(context, model, prior, count, None)]
    return list(_of_rows(context, model, prior))


def _of_count(
    context: CheckContext, model: Model, prior: Posterior, count: Count, label: str | None
) -> PredictiveQuantiles:
    seen = count.seen if count.size else None
    count = replace(count, size=count.size or (_NOMINAL_TRIALS if count.bounded else 1.0))
    size = figure(count.size, 15 if count.bounded else 6)
    what = (
        f"the number of {count.things} in "
        f"{f'{size} trials' if count.bounded else f'an exposure of {size}'}"
    )
    assert isinstance(model, Predictive)
    prediction = model.prediction(count.size, label, {})
    (name,) = prediction.parameters
    marginal = prior.marginal(name)
    few = count.bounded and count.size <= _MAX_LISTED_TRIALS
    if few and marginal and (closed := prediction.averaged(marginal)):
        values = np.arange(count.size + 1)
        listed = Atoms(values, closed.log_mass(values))
        return PredictiveQuantiles(what, seen, listed.quantile(_SHARES), np.zeros(3))
    if isinstance(marginal, Continuous):
        # Where chance adds little to the prior's own spread, the count follows the parameter.
        x = marginal.quantile(_SHARES)
        noise = np.sqrt(count.size * x * (1 - x * count.bounded)) + 1
        if noise.max() < _NEGLIGIBLE_NOISE * count.size * np.ptp(x):
            return PredictiveQuantiles(what, seen, np.round(count.size * x), noise)
    rng = context.rng("prior predictive")
    counts = prediction.given(draws(prior, [name], rng, _DRAWS)).draw(rng, _DRAWS)
    return PredictiveQuantiles(what, seen, *sampled_quantiles(counts, _SHARES))


def _of_rows(
    context: CheckContext, model: Density, prior: Posterior
) -> Iterator[PredictiveQuantiles]:
    if not isinstance(model, Replicable):
        return
    rng = context.rng("prior predictive")
    names = context.with_priors if model is context.model else model.parameters
    values = draws(prior, names, rng, _DRAWS // 2)
    yield from _of_means(model.replicate(values, rng, _MAX_ROWS), seen_any=model.has_data)


def _of_means(
    rows: Mapping[str, tuple[Array, Array]], *, seen_any: bool
) -> Iterator[PredictiveQuantiles]:
    for name, (seen, simulated) in rows.items():
        what = code(name) if seen.size == 1 else f"the mean of {code(name)}"
        if seen.size > _MAX_ROWS // 2:
            what += f" over {seen.size} rows"
        means = simulated.mean(axis=1)
        if (means := means[np.isfinite(means)]).size >= _DRAWS // 10:
            mean = float(seen.mean()) if seen_any else None
            yield PredictiveQuantiles(what, mean, *sampled_quantiles(means, _SHARES))
