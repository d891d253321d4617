"""How often a rule would be met, at each size and under each truth."""

import math
from collections.abc import Iterator, Mapping, Sequence

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Heading, Paragraph
from runner.report.claims import Headline
from runner.report.figures import MAX_DOTTED, SMALL_DOT, TALL_HEIGHT, thinned
from runner.report.inline import Inline, code, concatenated, listed, rich
from runner.report.markup import capital
from runner.report.numbers import FormattedNumber, format_count, format_level, format_probability
from runner.report.plots import Layer, PlotAxis, XYPlot
from runner.report.tables import (
    TableColumns,
    folded_if_long,
    priors_unlabelled,
    table_of,
    thinned_rows,
)
from runner.report.view import AnalysisView
from runner.results.plan import PlanResult

# A power curve is a sawtooth, which needs more points than a smooth curve does.
_MAX_POINTS = 500
# From this many points on, its teeth are so close that they need a thinner line.
_MANY_POINTS, _THIN_LINE = 60, 1.2
# The palette has this many distinct lines.
_MAX_CURVES = 8
# A figure of more plots than this would not fit on a page.
_MAX_PLOTS = 6
# A sentence with more truths than these can't be taken in.
_MAX_TRUTHS = 4


def trials_in_words(plan: PlanResult) -> str:
    """Say what a plan's sizes count, such as `further trials in each group`."""
    trials = "further trials" if plan.further else "trials"
    return f"{trials} in each group" if plan.groups else trials


def _needed(plan: PlanResult, truth: str) -> str:
    """Write the least size that is enough, or a bound on it if smaller sizes were not tried."""
    if (enough := plan.enough[truth]) is None:
        return FormattedNumber.of("not reached", math.nan)
    least = plan.least.get(truth)
    if least is None or least == plan.trials[0]:
        return FormattedNumber.of(f"at most {enough:,}", enough)
    return format_count(least)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Give the least size that is enough, or else the chances at the largest size."""
    return _headline(analysis.result.plan) if analysis.result.plan else None


def _headline(plan: PlanResult) -> Headline:
    aim, largest, unit = format_level(plan.power), plan.trials[-1], trials_in_words(plan)
    needed = {
        truth: _needed(plan, truth) for truth, size in plan.enough.items() if size is not None
    }
    last = {truth: chances[-1] for truth, chances in plan.probability.items()}
    chances = {truth: format_probability(each, plan.error) for truth, each in last.items()}
    short = [f"{each} under “{name}”" for name, each in chances.items() if name not in needed]
    at_largest = f"With {largest:,} {unit}, the rule is met with probability "
    if needed and len(plan.trials) > 1:
        truth = next(iter(needed))
        sizes = [f"{n}{f' {unit}' * (name == truth)} under “{name}”" for name, n in needed.items()]
        sentence = f"Meeting the rule with at least {aim} probability takes "
        sentence += f"{joined(sizes, _MAX_TRUTHS)}."
        if short:
            sentence += f" At {largest:,}, the probability is {joined(short, _MAX_TRUTHS)}."
        return Headline(sentence, f"{capital(unit)} for {aim} power under “{truth}”", needed[truth])
    truth = max(last, key=last.__getitem__)
    listed = joined([f"{chance} under “{name}”" for name, chance in chances.items()], _MAX_TRUTHS)
    none = f"None of the listed sample sizes reaches {aim} power. " if len(plan.trials) > 1 else ""
    quantity = f"Power at {largest:,} under “{truth}”"
    return Headline(f"{none}{at_largest}{listed}.", quantity, chances[truth])


def rule_in_words(plan: PlanResult) -> Inline:
    """Write a plan's rule, with the meaning of each name in it."""
    named = [rich(t"{code(name)} is {code(text)}") for name, text in plan.definitions.items()]
    return rich(t"{code(plan.rule)}, where {listed(named)}") if named else code(plan.rule)


def _sizes(plan: PlanResult) -> str:
    return trials_in_words(plan).capitalize()


def _power_plot(plan: PlanResult, curves: Mapping[str, tuple[PlanResult, str]], alt: str) -> XYPlot:
    """Plot a curve for each label, which maps to a plan and one of its truths."""
    layers, marks = [], []
    for style, (label, (own, truth)) in enumerate(list(curves.items())[:_MAX_CURVES]):
        x, y = thinned(own.trials, _MAX_POINTS), thinned(own.probability[truth], _MAX_POINTS)
        width = None if len(x) < _MANY_POINTS else _THIN_LINE
        layers.append(Layer("line", style, label, x=x, y=y, size=width))
        layers += [Layer("dots", style, x=x, y=y, size=SMALL_DOT)] if len(x) <= MAX_DOTTED else []
        if (least := own.least.get(truth)) and least > own.trials[0]:
            marks.append(
                Layer("stems", style, f"Needed: {least:,}", x=[least], y=[own.power], size=7)
            )
    layers.append(
        Layer("horizontal", "guide", f"Target: {format_level(plan.power)}", y=[plan.power])
    )
    sizes = PlotAxis(_sizes(plan), whole=True, limits=(0, math.inf))
    chance = PlotAxis("Probability of meeting the rule", 100, "%", range=[0, 1])
    return XYPlot(sizes, chance, [*layers, *marks], alt, height=TALL_HEIGHT)


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the chance of meeting the rule against the size, for each truth."""
    if not (plan := analysis.result.plan) or len(plan.trials) < 2:
        return
    curves = {truth: (plan, truth) for truth in plan.probability}
    caption = (
        "The probability that the data will meet the rule (the power), under each scenario. "
        "Counts are discrete, so power can fall as the sample size rises. A size counts as "
        "sufficient only if every larger size tried is too."
    )
    yield FigureBlock("plan", caption, [_power_plot(plan, curves, _headline(plan).sentence)])


def _truth(written: str | Mapping[str, str]) -> Inline:
    if isinstance(written, str):
        return code(written)
    parts = [part for label, text in written.items() for part in (", ", f"{label}: ", code(text))]
    return concatenated(parts[1:])


def tables(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the size that is enough under each truth, and the chance at every size."""
    if not (plan := analysis.result.plan):
        return
    truths, trials = list(plan.truths), plan.trials
    enough = f"Needed for {format_level(plan.power)}"
    columns: TableColumns = {
        "Scenario": truths,
        "True proportion": [_truth(plan.truths[name]) for name in truths],
        enough: [_needed(plan, name) for name in truths],
        f"Power at {trials[-1]:,}": [
            format_probability(plan.probability[name][-1], plan.error) for name in truths
        ],
    }
    caption = f"The number of {trials_in_words(plan)} needed to reach the target power."
    if len(trials) == 1:
        del columns[enough]
        caption = "The probability of meeting the rule under each scenario."
    yield table_of("enough", caption, columns)
    if plan.boundary:
        needed = next((size for size in plan.enough.values() if size is not None), trials[-1])
        runs = _runs(plan.boundary[trials.index(needed)])
        yield Paragraph(
            f"Successes that meet the rule in {needed:,} {trials_in_words(plan)}: {runs}."
        )
    if len(trials) > 1:
        yield _every_size(plan)


def _every_size(plan: PlanResult) -> Block:
    kept, part = thinned_rows(range(len(plan.trials)), "sizes")
    sizes: TableColumns = {_sizes(plan): [format_count(plan.trials[index]) for index in kept]}
    caption = "The probability of meeting the rule at each sample size."
    if plan.boundary:
        sizes["Successes that meet the rule"] = [_runs(plan.boundary[index]) for index in kept]
        caption = (
            "The decision boundary, and the probability of meeting the rule, at each sample size."
        )
    for name, chances in plan.probability.items():
        sizes[f"Power: {name}"] = [
            format_probability(chances[index], plan.error, tiny=False) for index in kept
        ]
    title = "Decision boundary" if plan.boundary else "Every sample size"
    return folded_if_long(table_of("sizes", caption + part, sizes), title)


def _runs(runs: Sequence[tuple[int, int]]) -> str:
    written = [f"{low:,}" if low == high else f"{low:,} to {high:,}" for low, high in runs]
    return FormattedNumber.of(", ".join(written) or "none", *(runs[0] if len(runs) == 1 else ()))


def variants(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each variant's curve and the size that is enough for it, under each truth."""
    if not ((stated := analysis.result.plan) and analysis.result.variants):
        return
    fits, plots = analysis.with_variants(), []
    plans = {label: fit.plan for label, fit in fits.items() if fit.plan}
    rules = [code(plan.rule) for plan in plans.values()]
    columns: TableColumns = {
        "Variant": list(plans),
        "Rule": rules if len(set(rules)) > 1 else [],
        "Prior": priors_unlabelled(fits),
    }
    for truth in dict.fromkeys(name for plan in plans.values() for name in plan.enough):
        having = {label: plan for label, plan in plans.items() if truth in plan.enough}
        enough = {label: _needed(plan, truth) for label, plan in having.items()}
        columns[f"Needed: {truth}"] = [enough.get(label, "") for label in plans]
        alt = f"Under “{truth}”, the sample size needed is "
        alt += joined([f"{size} for {label}" for label, size in enough.items()]) + "."
        curves = {label: (plan, truth) for label, plan in having.items()}
        plots.append(_power_plot(stated, curves, alt)._replace(title=f"Scenario: {truth}"))
    yield Heading("Variants")
    part = f" The first {_MAX_CURVES} are drawn." if len(plans) > _MAX_CURVES else ""
    caption = f"The probability of meeting the rule in each variant.{part}"
    yield FigureBlock("variants", caption, plots[:_MAX_PLOTS])
    caption = f"The number of {trials_in_words(stated)} needed under each scenario."
    yield folded_if_long(table_of("variants", caption, columns), "Variants")
