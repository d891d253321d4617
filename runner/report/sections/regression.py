"""A regression's coefficients, its groups, its survival curves and how well it fits."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from runner.core.parameter import Element, parameter_of
from runner.report.blocks import Block, FigureBlock, Heading, Paragraph
from runner.report.claims import estimate_in_words
from runner.report.digits import Digits, Scale
from runner.report.figures import (
    MAX_NAMED_ROWS,
    TALL_HEIGHT,
    interval_layer,
    ranked_plot,
)
from runner.report.inline import code, rich
from runner.report.markup import capital
from runner.report.numbers import MAX_LOG, counted, format_error, format_number
from runner.report.plots import IntervalPlot, Layer, Plot, PlotAxis, XYPlot
from runner.report.quantities import DisplayQuantity
from runner.report.sections.regression_effects import interval_columns
from runner.report.sections.regression_words import (
    INTERCEPT,
    as_summary,
    clarity,
    coefficients_of,
    column_name,
    unit_of,
)
from runner.report.tables import TableColumns, folded_if_long, table_of
from runner.report.view import AnalysisView
from runner.results.regression import (
    CentralSummary,
    GroupTermResult,
    LevelDeviations,
    PredictiveBins,
    RegressionResult,
    SurvivalCurve,
)
from runner.results.summaries import Summary

type ReportPart = Callable[[AnalysisView], Iterable[Block]]

# A coefficient this many times smaller than another would be a dot on its axis, so it gets another.
_SHARED_AXIS, _MAX_AXES = 12, 4
# More plots of a group's levels than this would not fit on a page.
_MAX_DEVIATION_PLOTS = 4


def replacing(part: ReportPart) -> ReportPart:
    """Return a general part that stands aside where these sections show the parameters."""
    return lambda analysis: () if analysis.result.regression else part(analysis)


def _own_digits(summaries: Iterable[Summary]) -> list[Digits]:
    return [Digits.of(Scale(), [each]) for each in summaries]


def _exponential(summary: Summary) -> Summary:
    median, low, high = (math.exp(min(x, MAX_LOG)) for x in (summary.median, *summary.eti))
    error = median * math.expm1(min(summary.error, 1))
    return as_summary(CentralSummary(median=median, eti=(low, high), error=error))


def coefficients(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a plot of the coefficients, and a table of them and the family's own parameters."""
    if not (regression := analysis.result.regression):
        return
    slopes, ratio, level = coefficients_of(analysis), regression.ratio, analysis.level
    shown: dict[str, Summary] = {Element("b", label): each for label, each in slopes.items()}
    shown |= {
        name: as_summary(analysis.parameters[name])
        for name in sorted(analysis.names.values(), key=lambda name: parameter_of(name) != "b")
        if name not in shown and parameter_of(name) not in ("tau", "rho", "u")
    }
    if not shown:
        return
    yield Heading("Coefficients")
    if len(slopes) > 1:
        yield _coefficient_figure(analysis, slopes, ratio)
    summaries = list(shown.values())
    columns: TableColumns = {"Parameter": [code(name) for name in shown]}
    columns |= interval_columns(summaries, _own_digits(summaries), level)
    caption = "Medians and equal-tailed intervals."
    if slopes:
        caption += (
            " A coefficient is the change in the linear predictor for a one-unit increase in its "
            "predictor, with the others held fixed."
        )
    if ratio and slopes:
        ratios, blank = [_exponential(each) for each in slopes.values()], len(shown) - len(slopes)
        cells = interval_columns(ratios, _own_digits(ratios), level).values()
        for head, own in zip((capital(ratio), "Interval of the ratio"), cells, strict=True):
            columns[head] = [*own, *[""] * blank]
        caption += f" Its exponential is the {ratio}"
        caption += " of a higher category" * (regression.family == "ordinal")
        caption += ", conditional on the random effects." if regression.group_terms else "."
    if analysis.result.marginal and analysis.result.marginal.interactions:
        caption += (
            " With an interaction, a lower-order coefficient is a simple effect, where the other "
            "columns of that interaction are 0. The effects above average over the other "
            "predictors."
        )
    yield folded_if_long(table_of("coefficients", caption, columns), "Every coefficient")


def _coefficient_figure(
    analysis: AnalysisView, slopes: dict[str, Summary], ratio: str
) -> FigureBlock:
    clearest = sorted(slopes, key=lambda label: -clarity(slopes[label]))[:MAX_NAMED_ROWS]
    reach = {label: max(map(abs, slopes[label].eti)) for label in clearest}
    panels: list[list[str]] = []
    for label in sorted(reach, key=lambda label: -reach[label]):
        if not panels or (
            reach[label] * _SHARED_AXIS < reach[panels[-1][0]] and len(panels) < _MAX_AXES
        ):
            panels.append([])
        panels[-1].append(label)
    plots = []
    for panel in panels:
        rows = {
            k: _exponential(each) if ratio else each for k, each in slopes.items() if k in panel
        }
        label, first = next(iter(rows.items()))
        size = estimate_in_words(analysis, DisplayQuantity("", "", Scale()), first)
        alt = f"The {ratio or 'coefficient'} of {label} is {size}."
        layers = [interval_layer(rows.values())]
        axis = PlotAxis(capital(ratio or "coefficient"), log=bool(ratio) and reach[panel[0]] > 1)
        plots.append(IntervalPlot(list(rows), axis, layers, alt, reference=float(bool(ratio))))
    caption = (
        f"Each {ratio or 'coefficient'}, with its {analysis.level} equal-tailed interval. The "
        "vertical line marks no effect."
    )
    if len(clearest) < len(slopes):
        caption += (
            f" Of {len(slopes):,}, these {len(clearest)} are the farthest from no effect, "
            "relative to their intervals."
        )
    if len(plots) > 1:
        caption += " Their sizes differ widely, so each plot has its own axis."
    return FigureBlock("coefficients", caption, plots)


def _varying(term: GroupTermResult) -> str:
    return "intercept" if term.column == INTERCEPT else f"slope of {term.column}"


def groups(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the groups' standard deviations and correlations, and a plot of their levels."""
    if not (regression := analysis.result.regression) or not regression.group_terms:
        return
    terms = regression.group_terms
    shown = {f"tau[{term.label}]": f"SD of the {_varying(term)}" for term in terms}
    shown |= {
        name: "Correlation" for name in analysis.names.values() if parameter_of(name) == "rho"
    }
    summaries = [as_summary(analysis.parameters[name]) for name in shown]
    columns: TableColumns = {
        "Parameter": [code(name) for name in shown],
        "Meaning": [*shown.values()],
    }
    columns |= interval_columns(summaries, _own_digits(summaries), analysis.level)
    sizes = {term.group: term.levels for term in terms}
    among = " and ".join(f"the {count:,} levels of {group}" for group, count in sizes.items())
    caption = f"Random effects: the variation among {among}, on the scale of the linear predictor."
    yield Heading("Variation between groups")
    yield folded_if_long(table_of("groups", caption, columns), "Every standard deviation")
    deviations = regression.curves.deviations if regression.curves else {}
    if deviations:
        plots = [_deviation_plot(term, deviations[term.label]) for term in terms]
        file = code(f"tables/{analysis.id}.u.csv")
        thinned = any(len(deviations[term.label].names) < term.levels for term in terms)
        said = rich(
            t"Each level's random effect (its deviation from the population), with its "
            t"{analysis.level} equal-tailed "
            t"interval.{' Of very many levels, an even spread is drawn.' * thinned} {file} lists "
            t"them all."
        )
        yield FigureBlock("levels", said, plots[:_MAX_DEVIATION_PLOTS])


def _deviation_plot(term: GroupTermResult, found: LevelDeviations) -> Plot:
    quantity = DisplayQuantity("", f"Deviation of the {_varying(term)}", Scale())
    low, high = (format_number(found.x[at], digits=2) for at in (0, -1))
    alt = (
        f"For {term.group}, the deviations of the {_varying(term)} run from {low} at "
        f"{found.names[0]} to {high} at {found.names[-1]}."
    )
    if len(found.names) <= MAX_NAMED_ROWS:
        layer = Layer("intervals", 0, x=found.x[::-1], low=found.low[::-1], high=found.high[::-1])
        return IntervalPlot(found.names[::-1], quantity.axis(), [layer], alt, term.group, 0)
    summaries = (
        as_summary(CentralSummary(median=x, eti=(least, most), error=0))
        for x, least, most in zip(found.x, found.low, found.high, strict=True)
    )
    return ranked_plot(quantity, summaries, term.group, alt)


def survival(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the fitted survival curves over the Kaplan-Meier estimates, and count the events."""
    regression, marginal = analysis.result.regression, analysis.result.marginal
    if not (regression and marginal and regression.curves and regression.events is not None):
        return
    name, unit = column_name(analysis, marginal.response), unit_of(analysis, marginal.response)
    time = DisplayQuantity("", name, Scale(words=unit), (0, math.inf))
    plots = [_survival_plot(time, curves) for curves in regression.curves.survival.values()]
    caption = (
        f"Survival curves. The smooth curves are fitted, with {analysis.level} intervals, and "
        "each is averaged over the rows of its group. Steps are Kaplan-Meier estimates from the "
        f"same rows. Of {counted(regression.rows, 'row')}, {regression.events:,} had the event "
        f"and {regression.rows - regression.events:,} were censored."
    )
    yield FigureBlock("survival", caption, plots)


def _survival_plot(time: DisplayQuantity, curves: Sequence[SurvivalCurve]) -> XYPlot:
    layers = []
    for style, each in enumerate(curves):
        x = [at for at in each.step_time for _ in range(2)][1:]
        y = [share for share in each.step_y for _ in range(2)][:-1]
        layers += [
            Layer("line", style, each.label, x=each.time, y=each.y),
            Layer("line", style if each.label else "data", x=x, y=y, size=0.8),
            Layer("band", style, x=each.time, low=each.low, high=each.high),
        ]
    first = curves[0]
    middle = len(first.time) // 2
    alt = (
        f"At {time.title} = {format_number(first.time[middle], digits=3)}, the fitted survival "
        f"probability is {first.y[middle]:.0%}{f' where {first.label}' * bool(first.label)}."
    )
    share = PlotAxis("Survival probability", 100, "%", range=[0, 1])
    span = [0, max(each.time[-1] for each in curves)]
    return XYPlot(time.axis(span), share, layers, alt, height=TALL_HEIGHT)


def fit(analysis: AnalysisView) -> Iterator[Block]:
    """Yield R², the data against simulated data, and any leave-one-out estimate."""
    result = analysis.result
    if not (result.regression and result.marginal):
        return
    regression, plain = result.regression, DisplayQuantity("", "", Scale())
    yield Heading("How well the model fits")
    if regression.r_squared:
        what = "the log of the times" if regression.events is not None else "the response"
        size = estimate_in_words(analysis, plain, as_summary(regression.r_squared))
        words = f"R², the share of the variance in {what} that the model explains, is {size}."
        if fixed := regression.r_squared_fixed:
            size = estimate_in_words(analysis, plain, as_summary(fixed))
            words += f" Without the random effects (marginal R²), it is {size}."
        yield Paragraph(words)
    if result.loo and result.elpd_loo is not None:
        loo, error = result.loo, result.elpd_loo_error or 0
        yield Paragraph(
            rich(
                t"Leave-one-out cross-validation gives an expected log predictive density, "
                t"{code('elpd_loo')}, of {format_number(result.elpd_loo, error, 5)} (numerical "
                t"error {format_error(error)}), with a standard error of "
                t"{format_number(loo.se, digits=2)}. Of two models of the same data, the one with "
                t"the higher value predicts better. The effective number of parameters is "
                t"{format_number(loo.effective_parameters, loo.error, 2)}."
            )
        )
    if regression.curves and (bins := regression.curves.predictive):
        yield _predictive(analysis, result.marginal.response, bins, regression)


def _predictive(
    analysis: AnalysisView, name: str, bins: PredictiveBins, regression: RegressionResult
) -> FigureBlock:
    x = DisplayQuantity(
        "", column_name(analysis, name), Scale(words=unit_of(analysis, name))
    ).axis()
    y = PlotAxis("Share of the rows", 100, "%", limits=(0, 1))
    if bins.of == "calibration":
        x = PlotAxis("Fitted probability", 100, "%", limits=(0, 1))
        y = y._replace(label="Share of successes")
    elif bins.levels:
        x = x._replace(names=bins.levels, range=[-0.5, len(bins.levels) - 0.5])
    inside = sum(
        a <= seen <= b for a, seen, b in zip(bins.low, bins.observed, bins.high, strict=True)
    )
    alt = f"The data lie within the simulations' interval in {inside} of {len(bins.x)} bins."
    layers = [
        Layer("dots", "data", "Data", x=bins.x, y=bins.observed, size=4.5),
        Layer("line", "posterior", "Simulated", x=bins.x, y=bins.y, size=1.2),
        Layer("band", "posterior", f"Central {analysis.level}", bins.x, (), bins.low, bins.high),
    ]
    caption = (
        "Posterior predictive check: the observed data, and data simulated from the fitted model. "
        f"{alt}"
    )
    if regression.events is not None:
        caption += " The simulated times are censored as the real ones were."
    if bins.rows < (rows := regression.rows):
        caption += f" Both use an evenly spaced subset of {bins.rows:,} of the {rows:,} rows."
    plot = XYPlot(x._replace(whole=bins.of == "values"), y, layers, alt)
    return FigureBlock("predictive", caption, [plot])
