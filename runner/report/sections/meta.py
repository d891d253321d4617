"""A meta-analysis: its headline, and its forest plot on the measure's own scale."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from runner.report.blocks import FigureBlock
from runner.report.claims import Headline, between, estimate_in_words, headline
from runner.report.digits import Digits, Scale
from runner.report.figures import interval_layer, ranked_plot
from runner.report.markup import capital
from runner.report.numbers import MAX_LOG, counted
from runner.report.plots import IntervalPlot
from runner.report.quantities import DisplayQuantity
from runner.report.view import AnalysisView, ArrayView
from runner.results.meta import MAX_IN_FOREST, MEASURE_NAMES, RATIOS
from runner.results.summaries import Summary

# What is higher or lower in the treated arm, by measure.
_COMPARED = {"risk_ratio": "risk is", "risk_difference": "risk is", "odds_ratio": "odds are"}


def has_own_estimates(groups: ArrayView) -> bool:
    """Say whether each group's data are an estimate with its standard error."""
    return groups.has_totals("estimate", "se")


class _Measure:
    """The scale on which effects are read. Ratios are fitted as logs, and correlations as z."""

    def __init__(self, analysis: AnalysisView) -> None:
        about = analysis.result.meta
        self.key = (about and about.measure) or ""
        self.is_ratio, self.quantity = self.key in RATIOS, analysis.quantity("theta")
        if self.key:
            name, scale = MEASURE_NAMES[self.key], self.quantity.scale
            if self.key == "risk_difference":
                scale = Scale(100, words="percentage points")
            scale = Scale() if self.is_ratio or self.key == "correlation" else scale
            self.quantity = DisplayQuantity(f"the {name}", capital(name), scale)

    def of(self, low: float, centre: float, high: float, error: float = 0.0) -> Summary:
        """Carry an estimate and its interval to this scale, as quantiles allow."""
        if self.is_ratio:
            low, centre, high = (math.exp(min(x, MAX_LOG)) for x in (low, centre, high))
            error *= centre
        elif self.key == "correlation":
            low, centre, high = map(math.tanh, (low, centre, high))
        return Summary(mean=math.nan, sd=math.nan, median=centre, eti=(low, high), error=error)

    def of_summary(self, summary: Summary) -> Summary:
        error = summary.error if summary.eti_error is None else summary.eti_error
        return self.of(summary.eti[0], summary.median, summary.eti[1], error)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give the pooled effect with its direction, and the range to expect in a new study."""
    if not (analysis.groups and has_own_estimates(analysis.groups)):
        return None
    measure, (low, high) = _Measure(analysis), analysis.parameters["mu"].eti
    pooled, new = (measure.of_summary(analysis.parameters[name]) for name in ("mu", "theta_new"))
    compared = _COMPARED.get(measure.key, "mean is")
    if low <= 0 <= high:
        direction = "the direction of the effect is not settled"
    elif measure.key not in ("", "correlation"):
        direction = (
            f"the {compared} {'higher' if low > 0 else 'lower'} with treatment than with control"
        )
    else:
        direction = f"the effect is {'positive' if low > 0 else 'negative'}"
    quantity = measure.quantity if measure.key else analysis.quantity("mu")
    sentence = (
        f"Across {counted(analysis.totals['studies'], 'study')}, {direction}: {quantity.phrase} "
        f"is {estimate_in_words(analysis, quantity, pooled)}. The true effect in a new study "
        f"would be {between(quantity, new)} with {analysis.level} probability."
    )
    return headline(analysis, sentence, quantity, pooled)


def _i_squared(analysis: AnalysisView, errors: Sequence[float]) -> str:
    """State I² with its interval, by the typical variance of Higgins and Thompson (2002)."""
    tau = analysis.parameters["tau"]
    if len(errors) < 2 or not tau.eti[1]:
        return ""
    weights = sorted((min(errors) / se) ** 2 for se in errors)
    # This is the square of the sum less the sum of the squares, with nothing to cancel.
    products = 2 * sum(weight * sum(weights[:at]) for at, weight in enumerate(weights))
    typical = min(errors) * math.sqrt((len(errors) - 1) * sum(weights) / products)
    low, median, high = (
        f"{(x / math.hypot(x, typical)) ** 2:.0%}" for x in (tau.eti[0], tau.median, tau.eti[1])
    )
    return (
        f" I², the share of the variance that is due to real differences between studies, is "
        f"{median} ({analysis.level} interval {low} to {high})."
    )


def _in_numbers(measure: _Measure, rows: Sequence[Summary]) -> list[str]:
    """Write each row as `0.41 (0.13 to 1.26)`. A ratio's digits follow its lower end."""
    scale = measure.quantity.scale
    shared = Digits.of_intervals(scale, [each.eti for each in rows], brief=True)
    texts = []
    for each in rows:
        digits = Digits(scale, -2, each.error, True) if measure.is_ratio else shared
        if digits.number(each.eti[0]) == digits.number(each.eti[1]):
            digits = measure.quantity.digits(each, brief=True)
        texts.append(f"{digits.number(each.median)} ({digits.interval(each.eti)})")
    return texts


def forest(analysis: AnalysisView, studies: ArrayView) -> FigureBlock:
    """Draw each study's own estimate and its shrunken one, above the pooled effect."""
    measure, level, about = _Measure(analysis), analysis.level, analysis.result.meta
    pooled, new = (measure.of_summary(analysis.parameters[name]) for name in ("mu", "theta_new"))
    size = estimate_in_words(analysis, measure.quantity, pooled)
    alt = f"Pooled over the studies, {measure.quantity.phrase} is {size}."
    if studies.count > MAX_IN_FOREST:
        caption = f"The studies' shrunken effects, in order, with {level} intervals."
        ranked = ranked_plot(studies.quantity, studies.summaries.values(), "Study", alt)
        return FigureBlock("forest", caption, [ranked])
    labels = (about and about.order) or analysis.result.elements[studies.name]
    estimates, errors = (
        [studies.totals[each][key] for each in labels] for key in ("estimate", "se")
    )
    z = NormalDist().inv_cdf((1 + analysis.result.level) / 2)
    own = [measure.of(x - z * se, x, x + z * se) for x, se in zip(estimates, errors, strict=True)]
    shrunken = [measure.of_summary(studies.summaries[label]) for label in labels]
    sds = [math.hypot(se, analysis.parameters["tau"].median) for se in errors]
    weights = [(min(sds) / sd) ** 2 for sd in sds]
    layers = [
        interval_layer([*own, None, None], "raw", "Study alone"),
        interval_layer([*shrunken, None, None], "posterior", "Shrunken")._replace(lane=1),
        interval_layer([*[None] * len(own), pooled, new], "data")._replace(lane=0.5),
    ]
    columns = [
        (f"Estimate ({level})", _in_numbers(measure, [*own, pooled, new])),
        ("Weight", [*(f"{each / sum(weights):.1%}" for each in weights), "", ""]),
    ]
    caption = (
        f"Forest plot. Each study's observed estimate is drawn and listed with its {level} "
        "confidence interval, and its shrinkage estimate is drawn beneath. The shrinkage "
        f"estimates and the last two rows have {level} equal-tailed credible intervals. The "
        f"weights are computed at the posterior median of tau.{_i_squared(analysis, errors)}"
    )
    axis = measure.quantity.axis()._replace(log=measure.is_ratio)
    rows = [*labels, "Pooled", "A new study"]
    plot = IntervalPlot(rows, axis, layers, alt, reference=int(measure.is_ratio), columns=columns)
    return FigureBlock("forest", caption, [plot])
