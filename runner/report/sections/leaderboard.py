"""Items in the order of their strengths, with an interval for each rank."""

from collections.abc import Iterator
from dataclasses import replace

from runner.report.blocks import Block, Fold
from runner.report.claims import UNDECIDED, Headline, estimate_in_words, headline
from runner.report.markup import quoted
from runner.report.numbers import FormattedNumber, counted, format_probability
from runner.report.sections.control import estimate_columns
from runner.report.tables import TableColumns, folded_if_long, table_of
from runner.report.view import AnalysisView, ArrayView
from runner.results.summaries import ItemRank

# Of a leaderboard that is folded away for its length, so many rows stay in view.
_TOP = 10


def _strongest_first(items: ArrayView) -> list[str]:
    return sorted(items.summaries, key=lambda label: -items.summaries[label].median)


def _chance_of_first(rank: ItemRank) -> FormattedNumber:
    return format_probability(rank.first, rank.first_error, tiny=False)


def _span(rank: ItemRank) -> FormattedNumber:
    low, high = rank.eti
    return FormattedNumber.of(f"{low} to {high}" if low < high else str(low), low, high)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Say which item leads, how surely, and which is the next most likely to be first."""
    ranks, items = analysis.result.ranks, analysis.groups
    if not (ranks and items):
        return None
    order = sorted(_strongest_first(items), key=lambda label: -ranks[label].first)
    (leader, rival), quantity = order[:2], items.quantity
    chance, summary = _chance_of_first(ranks[leader]), items.summaries[leader]
    opening = "The votes do not settle first place. " * (ranks[leader].first < UNDECIDED)
    sentence = (
        f"{opening}Of {counted(len(ranks), 'item')}, {quoted(leader)} is first with probability "
        f"{chance}, and {quoted(rival)} with {_chance_of_first(ranks[rival])}. For "
        f"{quoted(leader)}, {quantity.phrase} is {estimate_in_words(analysis, quantity, summary)}, "
        "in log odds against an average item."
    )
    title = f"{quantity.title} of {leader}, first with probability {chance}"
    return headline(analysis, sentence, replace(quantity, title=title), summary)


def leaderboard(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the table of items, strongest first."""
    ranks, items = analysis.result.ranks, analysis.groups
    if not (ranks and items):
        return
    order = _strongest_first(items)
    summaries = [items.summaries[label] for label in order]
    columns: TableColumns = {
        "Item": order,
        "Rank": [FormattedNumber.of(str(place), place) for place in range(1, len(order) + 1)],
        f"{analysis.level} interval of the rank": [_span(ranks[label]) for label in order],
        "Probability of being first": [_chance_of_first(ranks[label]) for label in order],
        **estimate_columns(items.quantity, summaries, analysis.level, "interval"),
    }
    caption = (
        "The leaderboard, by median strength. An item whose strength is higher by 1 is expected "
        "to win 73% of votes."
    )
    if doubt := max(each.error for each in ranks.values()):
        caption += f" Monte Carlo error may move a rank's interval by {counted(doubt, 'place')}."
    whole = folded_if_long(table_of("leaderboard", caption, columns), "The whole leaderboard")
    if isinstance(whole, Fold):
        top = {head: cells[:_TOP] for head, cells in columns.items()}
        yield table_of("leaders", f"{caption} These are the top {_TOP}.", top)
    yield whole
