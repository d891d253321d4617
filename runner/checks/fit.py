"""The observed rows against those that the fitted model predicts."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from runner.checks.context import CheckContext
from runner.checks.dispersion import dispersion
from runner.checks.finding import Check, cell, code, figure, rarity
from runner.checks.sampling import draws, sampled_quantiles
from runner.core.arrays import Array
from runner.core.errors import clip
from runner.core.posterior import BATCHES
from runner.core.protocols import Replicable, RowSimulator, Totalling, count_of
from runner.data import Totals
from runner.results.checks import CheckTable
from runner.results.summaries import AnswerResult

# Enough simulated data sets to place one in 1,000, and no more cells than take a few milliseconds.
_MAX_DRAWS, _CELLS = 3000, 200_000
# The rows that are simulated, and the fewest of which a spread or an extreme means anything.
_MAX_ROWS, _MIN_ROWS = 400, 4
# A statistic fails when it is this many times as far out as one simulation in 1,000. The margin
# allows for testing several, and for the noise in so extreme a quantile.
_MISFIT = 1.25
# Below this share, the reader is told why fitted rows have small residuals.
_NOTABLE_SHRINKAGE = 0.9
# The central 90% is shown.
_SHARES = np.array([0.05, 0.95])
# An outlier must be this unlikely, and this many times as far out as the farthest value usually is.
_UNLIKELY, _FAR = 0.001, 1.4


class TestQuantity(NamedTuple):
    """A statistic of the observed data, and of each simulated set (Gelman et al., 2013, ch. 6)."""

    name: str
    seen: float
    simulated: Array
    # Of `seen`, where that rests on the simulations too.
    error: float = 0.0
    # `seen` may be as little as this share of what is simulated, by having been fitted.
    shrinkage: float = 1.0


def fit(context: CheckContext) -> Check | None:
    """Check the model against its data: for overdispersion, for outliers, or by replication."""
    if not context.model.has_data:
        return None
    if not context.model.summarised:
        return _unchecked("the hypotheses are only compared with each other")
    totals = context.model.row_totals() if isinstance(context.model, Totalling) else None
    check = None
    if totals and "squares_per_size" in totals.sums:
        check = dispersion(context, totals)
    elif totals and "far" in totals.sums:
        # The kind has found them, and its note gives the values.
        count = int(totals.sums["far"].sum())
        return Check(
            False,
            f"The values do not look normal: a wide gap separates {count:,} of them from the rest.",
        )
    elif totals and "variance" in totals.sums:
        return _unchecked(
            "the interval comes from the variation between units, and assumes no distribution for "
            "the rows"
        )
    elif totals and "least" in totals.sums:
        why = (
            f"the check needs {_MIN_ROWS} or more raw values that are not all equal, rather than "
            "summary statistics"
        )
        return _outliers(totals) or _unchecked(why)
    return check or _replicated(context)


def _unchecked(why: str) -> Check:
    return Check(None, f"The fit was not checked: {why}.")


def influence(context: CheckContext) -> Check | None:
    """Say whether any row is too influential for its leave-one-out density to be estimated."""
    if not (loo := context.result.loo):
        return None
    if loo.notes:
        return Check(False, "Some rows are very influential.", loo.notes, notes=loo.notes)
    return Check(
        True, "No row is too influential for `elpd_loo` to be estimated by importance sampling."
    )


def _outliers(totals: Totals) -> Check | None:
    """Test the value farthest from its sample's mean, as in Grubbs's test."""
    sums = totals.sums
    # Only where every row is one value, as opposed to a summary.
    (usable,) = np.nonzero(
        (sums["n"] == totals.rows) & (sums["n"] >= _MIN_ROWS) & (sums["squares"] > 0)
    )
    if not usable.size:
        return None
    n, mean, squares, least, greatest = (
        sums[key][usable] for key in ("n", "mean", "squares", "least", "greatest")
    )
    sd = np.sqrt(squares / (n - 1))
    out = np.maximum(greatest - mean, mean - least) / sd
    t = np.sqrt(n * (n - 2) * out**2 / np.maximum((n - 1) ** 2 - n * out**2, 1e-12))
    tails = 2 * n * special.stdtr(n - 2, -t)
    at = int(tails.argmin())
    t_at = -special.stdtrit(n[at] - 2, np.array([0.5, 0.05]) / (2 * n[at]))
    usual, bound = (n[at] - 1) / np.sqrt(n[at] * (1 + (n[at] - 2) / t_at**2))
    value = greatest[at] if greatest[at] - mean[at] >= mean[at] - least[at] else least[at]
    where = f" of {clip(totals.labels[usable[at]])}" if totals.labels else ""
    error = 1e-15 * abs(mean[at]) / sd[at] + 1e-9 * out[at]
    table = CheckTable(
        "Standard deviations from the sample's mean",
        ["", "Observed", "Predicted 95th percentile"],
        [[f"The farthest value{where}", cell("number", out[at], error), cell("number", bound)]],
    )
    tail = float(tails[at]) * usable.size
    if not (tail < _UNLIKELY and out[at] > _FAR * usual):
        return Check(True, "No value is an outlier under a normal distribution.", tables=[table])
    summary = (
        f"The values{where} do not look normal: {figure(value, 6)} lies {figure(out[at])} standard "
        f"deviations from their mean, which normal data would give {rarity(tail)}."
    )
    mend = (
        "Check that value. If it is right, as for skewed amounts, `mu` is still the mean, and its "
        "interval becomes more reliable as the sample grows. Do not rely on `sigma`."
    )
    return Check(False, summary, [mend], tables=[table], notes=[f"{summary} {mend}"])


def _simulator(
    context: CheckContext, model: Replicable | RowSimulator
) -> Callable[[int], Mapping[str, tuple[Array, Array]]]:
    """Return a function that simulates about so many data sets from the posterior."""
    posterior, rng = context.evaluator.expressions.posterior, context.rng("fit")
    if isinstance(model, RowSimulator):
        return lambda size: model.simulated_rows(posterior, rng, size, _MAX_ROWS)
    values = draws(posterior, context.with_priors, rng, _MAX_DRAWS).items()
    return lambda size: model.replicate({name: x[:size] for name, x in values}, rng, _MAX_ROWS)


def _replicated(context: CheckContext) -> Check:
    model = context.model
    if count_of(model, 0 if context.group_by_group else None):
        return _unchecked("overdispersion can't be detected from one total or from binary outcomes")
    if context.group_by_group or not isinstance(model, Replicable | RowSimulator):
        return _unchecked("there is no posterior predictive check for this model")
    simulate = _simulator(context, model)
    if (most := max((seen.size for seen, _ in simulate(BATCHES).values()), default=0)) < _MIN_ROWS:
        return _unchecked(f"a posterior predictive check needs at least {_MIN_ROWS} observations")
    found: list[TestQuantity] = []
    # A row's mean leverage is at most the parameters for each row.
    rows_fitted = context.result.data and context.result.data.rows
    leverage = min(1, len(model.names) / rows_fitted) if rows_fitted else 0.0
    for name, (seen, simulated) in simulate(min(_MAX_DRAWS, _CELLS // most)).items():
        size = len(simulated)
        simulated = simulated[np.isfinite(simulated).all(axis=1)]
        if seen.size >= _MIN_ROWS and len(simulated) >= size // 2:
            found += _statistics(name, seen, simulated, leverage)
    if not found:
        return _unchecked("most of the data that the model simulated were not finite")
    rows: list[list[str | AnswerResult | None]] = []
    for each in found:
        ends, errors = sampled_quantiles(each.simulated, _SHARES)
        interval = cell("interval", ends.tolist(), errors.max() + each.error)
        rows.append([each.name, cell("number", each.seen, each.error), interval])
    table = CheckTable(
        "Posterior predictive check: the observed statistics, and their range in simulated data",
        ["", "Observed", "Central 90%"],
        rows,
    )
    detail = [f"The model simulated {size:,} data sets, each from one draw of the posterior."]
    if most > _MAX_ROWS // 2:
        detail.append(
            f"Each has {most} rows. If the data have more, these rows are evenly spaced among them."
        )
    if any(each.shrinkage < _NOTABLE_SHRINKAGE for each in found):
        detail.append(
            "The observed residuals are expected to be smaller than the simulated ones, because "
            "many parameters were fitted to these same rows."
        )
    worst = max(found, key=_beyond)
    if _beyond(worst) <= _MISFIT:
        return Check(
            True, "The posterior predictive check found no misfit.", detail, tables=[table]
        )
    low, high = np.quantile(worst.simulated, _SHARES)
    summary = (
        f"The model does not fit: {code(worst.name)} is {figure(worst.seen, 3)}, where data "
        f"simulated from it mostly give {figure(low, 3)} to {figure(high, 3)}."
    )
    mend = (
        "Its intervals may be too narrow. Check the data, add a missing predictor, or use a more "
        "dispersed distribution such as `student_t`, `negative_binomial` or `beta_binomial`."
    )
    if context.result.regression and context.result.regression.family == "normal":
        mend += (
            " A binary response needs `family: bernoulli`, and a rating scale `family: ordinal`."
        )
    return Check(False, summary, [mend, *detail], tables=[table], notes=[f"{summary} {mend}"])


def _statistics(
    name: str, seen: Array, simulated: Array, leverage: float
) -> Iterator[TestQuantity]:
    every = np.vstack([seen, simulated])
    found = {"mean": every.mean(axis=1)}
    if not np.isin(every[:2], (0, 1)).all():
        found |= {
            "sd": every.std(axis=1),
            "minimum": every.min(axis=1),
            "maximum": every.max(axis=1),
        }
        if (seen == 0).sum() > 1:
            found["share of zeros"] = (every == 0).mean(axis=1)
    for what, x in found.items():
        yield TestQuantity(f"{name}, {what}", float(x[0]), x[1:], 1e-14 * np.abs(seen).max())
    # The observed rows count among the rest here, so that all the data sets are treated alike.
    squares = (every - every.mean(axis=0)) ** 2
    scatter = (squares / np.maximum(squares.mean(axis=0), 1e-300)).mean(axis=1)
    error = (
        4 * scatter[0] * math.sqrt(max(scatter[1:].var(), 2 / seen.size + 0.01) / len(simulated))
    )
    error += 4 * float(
        np.sqrt(np.mean(squares[0] / np.maximum(squares.mean(axis=0), 1e-300)) / len(simulated))
    )
    # With leverage h, a fitted row's residual has the variance 1 - h, and a new row's 1 + h.
    shrinkage = (1 - leverage) / (1 + leverage)
    yield TestQuantity(
        f"{name}, mean squared standardised residual",
        float(scatter[0]),
        scatter[1:],
        error,
        shrinkage,
    )


def _beyond(statistic: TestQuantity) -> float:
    """Return how far out the observed value lies, where 1 is as far as one simulation in 1,000."""
    x = statistic.simulated
    low, centre, high = np.quantile(x, [0.001, 0.5, 0.999]).tolist()
    reach = high - centre if statistic.seen > centre else centre - low
    # A statistic that the simulations never vary gives no scale to judge by.
    reach = max(reach, 0.25 * (high - low)) or (math.inf if "zeros" not in statistic.name else 0.02)
    if statistic.seen < centre and statistic.shrinkage < 1:
        return float(max(centre * statistic.shrinkage - statistic.seen, 0) / reach)
    return float(abs(statistic.seen - centre) / reach)
