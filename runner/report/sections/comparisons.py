"""Groups against each other: the difference and ratio of two, and the ranking of all."""

from collections.abc import Iterator
from dataclasses import replace

from runner.core.lists import joined
from runner.report.blocks import Block, FigureBlock, Heading, Paragraph
from runner.report.claims import (
    UNDECIDED,
    Headline,
    between,
    estimate_in_words,
    headline,
    median_in_words,
    negated,
)
from runner.report.digits import Digits
from runner.report.figures import distribution_plot
from runner.report.markup import capital, plural
from runner.report.numbers import (
    FormattedNumber,
    counted,
    format_error,
    format_number,
    format_probability,
)
from runner.report.plots import Layer
from runner.report.quantities import DisplayQuantity
from runner.report.tables import (
    TableColumns,
    folded_if_long,
    heavy_tails,
    summary_columns,
    table_of,
)
from runner.report.view import AnalysisView, difference_of, ratio_of
from runner.results.summaries import GroupRank

# A loss this many places below the estimates' last digit is too small to matter, so it is bounded.
_LOSS_PLACES = 2
# Chances that agree to the four decimals shown are ordered by their losses.
_CHANCE_DECIMALS = 4
# Exact probabilities are good to nine digits, so those that are closer than this are tied.
_TIED = 1e-9


def headline_of_two(analysis: AnalysisView) -> Headline | None:
    """Say how two groups differ, starting from the one that the data favour."""
    groups, compared = analysis.leading_array, analysis.result.comparison
    if not (groups and compared and compared.difference):
        return None
    own, difference, higher = groups.quantity, difference_of(analysis, compared), compared.higher
    labels, summary, chance = [compared.of, compared.against], compared.difference, higher.number
    word, may_tie = _better_way(analysis), False
    if chance < 0.5:
        curve = analysis.curves.get("difference")
        labels, summary = labels[::-1], negated(summary)
        chance = compared.lower.number if compared.lower else 1 - chance
        may_tie = bool(curve and curve.atoms and not compared.lower)
    first, second = labels if word == "higher" else labels[::-1]
    way = "no lower" if may_tie and word == "higher" else "no higher" if may_tie else word
    clause = (
        f"{own.phrase} is {way} for {analysis.called(first)} than for {analysis.called(second)} "
        f"with probability {format_probability(chance, higher.error)}, by an estimated "
        f"{estimate_in_words(analysis, difference, summary)}"
    )
    if {first, second} <= groups.summaries.keys():
        digits = Digits.of(own.scale, groups.summaries.values(), brief=True)
        one, other = (digits.number(groups.summaries[each].median) for each in (first, second))
        clause += f": {one} against {own.scale.with_words(other)}"
    sentence = f"{capital(clause)}." if analysis.result.data else f"Before any data, {clause}."
    if chance < UNDECIDED and analysis.result.data:
        sentence = f"The data are inconclusive about which is {word}. {sentence}"
    named = replace(difference, title=f"{own.title}: {difference.title}")
    return headline(analysis, sentence, named, compared.difference)


def headline_of_ranking(analysis: AnalysisView) -> Headline | None:
    """Say which group leads and how surely, and by how much it leads the runner-up."""
    result, groups, places = analysis.result, analysis.leading_array, analysis.result.ranking
    if not (groups and places):
        return None
    own, top, leader = groups.quantity, analysis.top, max(places, key=lambda k: places[k].best)
    best, summary = places[leader], groups.summaries[leader]
    chance = format_probability(best.best, best.error)
    tied = sum(each.best >= best.best - _TIED for each in places.values())
    name = analysis.called(leader)
    lead = f"{name} is the most likely to be {top}, with probability {chance}"
    if tied > 1:
        lead = f"{tied} tie as the most likely to be {top}, each at {chance}"
    sentence = f"Of {counted(len(places), groups.noun)}, {lead}."
    if not result.data:
        sentence = f"Before any data, of {sentence.removeprefix('Of ')}"
    elif best.best < UNDECIDED:
        sentence = f"The data do not settle which is {top}. {sentence}"
    if not (result.margin and (margin := result.margin.difference)):
        sentence += f" For {name}, {own.phrase} is {estimate_in_words(analysis, own, summary)}."
        named = replace(own, title=f"{own.title}: {analysis.named(leader)}")
        return headline(analysis, sentence, named, summary)
    difference, word = difference_of(analysis, result.margin), _better_way(analysis)
    ahead = margin if word == "higher" else negated(margin)
    rival = f"the runner-up, {analysis.called(result.margin.against)},"
    size = estimate_in_words(analysis, difference, ahead)
    if ahead.median > 0 and tied == 1:
        sentence += (
            f" At {median_in_words(own, summary)}, {own.phrase} is {word} for {name} than for "
            f"{rival} by an estimated {size}."
        )
    else:
        # A group with few data can be the most likely to lead without having the best estimate.
        sentence += f" The margin of {name} over {rival} is {size}."
    named = replace(difference, title=f"{own.title}: {difference.title}")
    return headline(analysis, sentence, named, margin)


def _better_way(analysis: AnalysisView) -> str:
    return analysis.result.better or "higher"


def comparison(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a figure and a table of the difference between two groups, and of their ratio."""
    compared, groups, level = analysis.result.comparison, analysis.groups, analysis.level
    if not (groups and compared and compared.difference) or len(analysis.result.comparisons) > 1:
        return
    # Each has its quantity, its summary, and its value where the groups do not differ.
    shown = {"difference": (difference_of(analysis, compared), compared.difference, 0)}
    if compared.ratio:
        shown["ratio"] = (ratio_of(analysis, compared), compared.ratio, 1)
    plots, claims = [], []
    for key, (quantity, summary, same) in shown.items():
        claims.append(f"the {key} is {between(quantity, summary)}")
        if curve := analysis.curves.get(key):
            alt = f"{quantity.title}: {claims[-1]} with {level} probability."
            plot = distribution_plot(quantity, curve, summary, level, alt, analysis.belief)
            if curve.range[0] < same < curve.range[1]:
                guide = Layer("vertical", "guide", "No difference", x=[same])
                plot = plot._replace(layers=[guide, *plot.layers])
            plots.append(plot)
    yield Heading(
        f"Comparing {analysis.called(compared.of)} with {analysis.called(compared.against)}"
    )
    if plots:
        yield FigureBlock("comparison", f"With {level} probability, {joined(claims)}.", plots)
    summaries = [summary for _, summary, _ in shown.values()]
    digits = [quantity.digits(summary) for quantity, summary, _ in shown.values()]
    titles: TableColumns = {"Quantity": [quantity.heading for quantity, _, _ in shown.values()]}
    caption = f"{groups.quantity.title}: {joined([f'the {key}' for key in shown])} between the two."
    caption += heavy_tails(summaries)
    yield table_of("comparison", caption, titles | summary_columns(summaries, digits, level))


def ranking(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each group's chance of being best, and its expected loss."""
    places, groups, top = analysis.result.ranking, analysis.groups, analysis.top
    if not (places and groups):
        return
    quantity, noun = groups.quantity, groups.noun
    scale = quantity.scale.difference()
    last_place = Digits.of(quantity.scale, groups.summaries.values()).place or 0
    least = 10.0 ** (last_place - _LOSS_PLACES)

    def loss(place: GroupRank) -> FormattedNumber:
        value, error = place.loss * scale.factor, place.error * scale.factor
        if value < max(error, least):
            bound = format_error(max(value + error, least)).removeprefix("±")
            return FormattedNumber.of(f"< {bound}", place.loss)
        return FormattedNumber.of(format_number(value, error, 2), place.loss)

    order = sorted(places, key=lambda k: (-round(places[k].best, _CHANCE_DECIMALS), places[k].loss))
    safest = min(order, key=lambda label: places[label].loss)
    columns: TableColumns = {
        capital(noun): order,
        f"Probability of being {top}": [
            format_probability(places[k].best, places[k].error, tiny=False) for k in order
        ],
    }
    yield Heading("Ranking")
    # A loss means something only where one of the groups is to be chosen.
    if (direction := analysis.result.better) or analysis.result.control:
        meaning = f"{capital(direction)} is better. " if direction else ""
        yield Paragraph(
            f"{meaning}A {noun}'s expected loss is how far, on average, {quantity.phrase} would "
            f"fall short of the {top} if that {noun} were chosen. It is smallest for "
            f"{analysis.called(safest)}: "
            f"{scale.with_words(loss(places[safest]).replace('<', 'under'))}."
        )
        heading = DisplayQuantity("", "Expected loss", scale).heading
        columns[heading] = [loss(places[k]) for k in order]
    caption = f"The {plural(noun)}, ranked by their probability of being {top}."
    yield folded_if_long(table_of("ranking", caption, columns), "The whole ranking")
