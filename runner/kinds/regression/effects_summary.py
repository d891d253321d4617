"""What the results say of a fitted regression beyond its parameters: effects, R² and figures.

Each part has a budget of rows and draws, so that all of them cost much less than the fit.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import SpecError
from runner.core.rounding import stated_error
from runner.data import Categorical
from runner.kinds.regression.design import INTERCEPT, Design
from runner.kinds.regression.effects import PlottedResponse, Predictor, Setting, marginal_effects
from runner.kinds.regression.effects_draws import central_summaries, even_spread, plotted_band
from runner.kinds.regression.effects_fit import (
    LINEAR,
    FittedRegression,
    MarginalMeans,
    over_rows,
)
from runner.kinds.regression.effects_predictive import predictive_bins
from runner.kinds.regression.families.base import ResponseFamily
from runner.kinds.regression.frame import Frame
from runner.kinds.regression.survival import survival_curves
from runner.language import Name
from runner.language.formula import Variable, columns_of
from runner.results.analysis import Description
from runner.results.regression import (
    GroupTermResult,
    LevelDeviations,
    MarginalMean,
    MarginalResult,
    RegressionCurves,
    RegressionResult,
)
lazy from runner.kinds.regression.loo import leave_one_out
lazy from runner.kinds.regression.loo_rows import row_likelihoods

# What the exponential of a coefficient is, by family. A lognormal that is censored models times.
_RATIOS = {
    **dict.fromkeys(("bernoulli", "binomial", "ordinal", "beta"), "odds ratio"),
    **dict.fromkeys(("poisson", "negative_binomial"), "rate ratio"),
    **dict.fromkeys(("gamma", "lognormal"), "ratio of means"),
    "weibull": "time ratio",
}
# Marginal means take about this many evaluations of the mean, unless that leaves too few draws.
_EFFECT_CELLS, _MIN_DRAWS = 6_000_000, 4096
# The rows that each draw is averaged over. Rows differ more where groups have their own deviations.
_ROWS, _ROWS_WITH_GROUPS = 256, 1024
# A figure rests on this many rows at the posterior mean, and on this many draws.
_FIGURE_ROWS, _FIGURE_DRAWS = 2048, 256
# R² is given to two digits and the levels are only drawn, for which this many draws are enough.
_FEW_DRAWS = 1024
# With few rows, R² has more draws, up to about this many fitted means in all.
_R_SQUARED_CELLS = 600_000
# More levels than this, side by side, would merge into a block.
_MAX_DRAWN_LEVELS = 120


def described(fit: FittedRegression, level: float, *, drawn: bool, loo: bool) -> Description:
    """Return `marginal`, `regression` and, if asked, `elpd_loo`. Variants are not `drawn`."""
    family, predictors = fit.glmm.family, _predictors(fit)
    marginal = _marginal(fit, predictors, level, drawn)
    censored = family.event is not None
    terms = list(_group_terms(fit.design))
    regression = RegressionResult(
        family=family.name,
        ratio="time ratio" if censored else _RATIOS.get(family.name, ""),
        known_errors=family.se is not None,
        has_offset=bool(fit.design.formula.offsets),
        group_terms=terms,
        rows=fit.rows,
        events=None if family.event is None else int(family.event.sum()),
    )
    if predictors or terms:
        total, fixed = central_summaries(_r_squared(fit), level)
        regression.r_squared = total
        if predictors and terms and (family.name in LINEAR or censored):
            regression.r_squared_fixed = fixed
    if drawn:
        levels = fit.design.levels.get(fit.design.formula.response, ())
        regression.curves = RegressionCurves(
            deviations=dict(_deviations(fit, terms, level)),
            survival=survival_curves(fit, _clearest(predictors, marginal), level)
            if censored
            else {},
            predictive=predictive_bins(fit, levels if family.name == "ordinal" else (), level),
        )
    description = Description(marginal=marginal, regression=regression)
    if loo:
        (value, error), description.loo = leave_one_out(row_likelihoods(fit))
        description.elpd_loo, description.elpd_loo_error = value, stated_error(error, value)
    return description


def _predictors(fit: FittedRegression) -> list[Predictor]:
    """Return each column of the data that a coefficient's term reads, in the formula's order."""
    design, formula, found = fit.design, fit.design.formula, []
    variables = list(dict.fromkeys(variable for term in formula.terms for variable in term))
    for name in columns_of(variables):
        readers = [each for each in variables if name in columns_of([each])]
        column = design.frame.columns[name]
        if isinstance(column, Categorical):
            found.append(Predictor(name, column.codes, column.levels))
        elif readers[0] in design.levels and isinstance(readers[0].tree, Name):
            # Numbers that the formula makes a factor.
            factor = design.values(readers[0])
            assert isinstance(factor, Categorical)
            found.append(Predictor(name, factor.codes, factor.levels))
        elif column.min() < column.max() and not any(each in design.levels for each in readers):
            bare = readers[0].name in (name, f"center({name})", f"scale({name})")
            alone = len(readers) == 1 and name not in columns_of(formula.offsets)
            # A slope for each unit would be odd for a column that only tells two things apart.
            varied = bool(((column > column.min()) & (column < column.max())).any())
            straight = bare and alone and varied and fit.glmm.family.name in LINEAR
            own = Predictor(name, column, straight=straight)
            found.append(own if bare else replace(own, by_extremes=_is_level(design, own, readers)))
    return found


def _is_level(design: Design, predictor: Predictor, readers: Sequence[Variable]) -> bool:
    """Say whether terms such as `I(age > 90)` are the same at a predictor's two quartiles."""
    if columns_of(readers) != [predictor.name]:
        return False
    frame = Frame({predictor.name: np.array(predictor.compared)}, 2)
    with suppress(SpecError):
        return not any(np.ptp(np.asarray(design.values(each, frame))) for each in readers)
    return False


def _on_scale_of_mean(family: ResponseFamily, rows: Array | slice) -> Array:
    y: Numbers = family.y[rows] + (family.name == "ordinal")
    if family.trials is not None:
        size: Numbers = np.maximum(family.trials[rows], 1)
        y = y / size
    return np.asarray(y)


def _marginal(
    fit: FittedRegression, predictors: Sequence[Predictor], level: float, drawn: bool
) -> MarginalResult:
    family, formula = fit.glmm.family, fit.design.formula
    most = _ROWS_WITH_GROUPS if fit.glmm.groups else _ROWS

    def average(settings: Sequence[Setting]) -> Array:
        draws = max(_MIN_DRAWS, _EFFECT_CELLS // (min(fit.rows, most) * len(settings)))
        used = fit if family.name in LINEAR else fit.thinned(draws)
        return MarginalMeans(used, np.arange(fit.rows), most)(settings)

    binary = family.name in ("bernoulli", "binomial")
    response = PlottedResponse(
        formula.response.name,
        _on_scale_of_mean(family, slice(None)) if family.event is None else None,
        "probability" if binary else "rank" if family.name == "ordinal" else "mean",
        multiplied=_RATIOS.get(family.name, "odds ratio") != "odds ratio",
    )
    order = [each.name for each in predictors]
    shared = ([name for name in order if name in columns_of(term)] for term in formula.terms)
    interactions = list(dict.fromkeys(pair for names in shared for pair in combinations(names, 2)))
    sketch = MarginalMeans(
        fit.thinned(_FIGURE_DRAWS * (8 if family.name in LINEAR else 1)),
        even_spread(fit.rows, _FIGURE_ROWS),
        most // 4,
    )
    try:
        result = marginal_effects(predictors, interactions, response, average, level, sketch, drawn)
    except SpecError:
        # A term such as `log(a - b)` may be undefined once every row has the same `a`.
        computed = columns_of(x for x in formula.predictors if not isinstance(x.tree, Name))
        plain = [each for each in predictors if each.name not in computed]
        result = marginal_effects(plain, interactions, response, average, level, sketch, drawn)
        result.left_out += [name for name in order if name in computed]
    result.populations = [group.name for group in fit.design.groups]
    if not predictors:
        (overall,) = central_summaries(average([()]), level)
        result.means = [MarginalMean(label="overall", summary=overall)]
    return result


def _clearest(predictors: Sequence[Predictor], marginal: MarginalResult) -> list[Predictor]:
    """Order the factors first, and otherwise the predictors whose effects are clearest."""
    clarity = dict.fromkeys((each.name for each in predictors), 0.0)
    for each in marginal.contrasts:
        clarity[each.predictor] = max(clarity[each.predictor], each.difference.clarity)
    return sorted(predictors, key=lambda each: (not each.levels, -clarity[each.name]))


@np.errstate(all="ignore")
def _r_squared(fit: FittedRegression) -> Array:
    """Return draws of R², with and without the groups' part, shaped (2, sample of rows, draw)."""
    family = fit.glmm.family

    def variances(own: FittedRegression, rows: Array) -> Array:
        fixed = own.fixed_part(rows)
        mean = fixed + own.group_part(rows)
        if family.event is None:
            mean = family.mean(mean, own.auxiliary)
            noise = (_on_scale_of_mean(family, rows)[:, None] - mean).var(axis=0)
        else:
            # A censored row has no residual, so the model's own variance of a log time serves.
            spread = own.auxiliary[0]
            noise = (np.pi / spread) ** 2 / 6 if family.name == "weibull" else spread**2
        return np.array([mean.var(axis=0), fixed.var(axis=0), noise])

    most = 2 * (_ROWS_WITH_GROUPS if fit.glmm.groups else _ROWS)
    draws = max(_FEW_DRAWS, _R_SQUARED_CELLS // min(fit.rows, most))
    found = over_rows(fit.thinned(draws), variances, np.arange(fit.rows), most, threads=True)
    return np.asarray(np.clip(found[:2] / (found[0] + found[2]), 0, 1))


def _group_terms(design: Design) -> Iterator[GroupTermResult]:
    for group in design.groups:
        for column in group.columns:
            label = group.name if column.label == INTERCEPT else f"{column.label}|{group.name}"
            yield GroupTermResult(
                label=label, group=group.name, column=column.label, levels=len(group.levels)
            )


def _deviations(
    fit: FittedRegression, terms: Sequence[GroupTermResult], level: float
) -> Iterator[tuple[str, LevelDeviations]]:
    names = {group.name: group.levels for group in fit.design.groups}
    few, start = fit.thinned(_FEW_DRAWS), 0
    for term in terms:
        order = np.argsort(fit.centre.u[start : start + term.levels, 0])
        kept = order[np.linspace(0, order.size - 1, min(order.size, _MAX_DRAWN_LEVELS)).astype(int)]
        draws = few.u[start + kept].astype(float)
        rising = np.argsort(np.median(draws, axis=1))
        x, low, high = plotted_band(draws[rising], level)
        shown = [names[term.group][at] for at in kept[rising].tolist()]
        yield term.label, LevelDeviations(names=shown, x=x, low=low, high=high)
        start += term.levels
