"""Every group against the control, the planned split, and the conditions that only advise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from runner.core.lists import joined
from runner.core.parameter import Element
from runner.report.answers import gate_verdict
from runner.report.blocks import Block, FigureBlock, Paragraph
from runner.report.claims import UNDECIDED, Headline, estimate_in_words, headline, median_in_words
from runner.report.digits import Scale
from runner.report.figures import MAX_NAMED_ROWS, interval_plot, ranked_plot
from runner.report.inline import code
from runner.report.markup import capital, quoted
from runner.report.numbers import format_count, format_number, format_probability
from runner.report.plots import Layer, Plot
from runner.report.quantities import DisplayQuantity
from runner.report.tables import TableColumns, folded_if_long, shared_digits, table_of
from runner.report.view import AnalysisView, bare
from runner.results.analysis import AnalysisResult
from runner.results.summaries import AnswerResult, GroupComparison, Summary

# A sentence has room for this many groups. The table has the rest.
_MAX_IN_SENTENCE = 3
_LIFT = DisplayQuantity("the lift", "Lift", Scale(100, "%"))


def lift_of(compared: GroupComparison) -> Summary | None:
    """Return the ratio less 1, where there is a ratio."""
    if (ratio := compared.ratio) is None:
        return None
    eti = (ratio.eti[0] - 1, ratio.eti[1] - 1)
    return Summary(
        mean=ratio.mean - 1,
        sd=ratio.sd,
        median=ratio.median - 1,
        eti=eti,
        error=ratio.error,
        eti_error=ratio.eti_error,
    )


def _likelier_way(compared: GroupComparison) -> tuple[str, AnswerResult]:
    """Return `higher` or `lower` with its probability. A tie counts as neither."""
    higher, lower = compared.higher, compared.lower
    return ("lower", lower) if lower and lower.number > higher.number else ("higher", higher)


def difference_from(own: DisplayQuantity, against: str) -> DisplayQuantity:
    """Describe the difference of any group from one other."""
    title = f"Difference from {against}"
    return DisplayQuantity("the difference", title, own.scale.difference())


def direction(result: AnalysisResult, compared: GroupComparison) -> tuple[str, str]:
    """Return the word for the way that the data favour, and the probability of that way."""
    word, chance = _likelier_way(compared)
    if result.better:
        word = "better" if word == result.better else "worse"
    return word, format_probability(chance.number, chance.error)


def comparison_clause(
    analysis: AnalysisView, own: DisplayQuantity, compared: GroupComparison
) -> str:
    """Say how one group stands against another: which way, how surely, and by how much."""
    word, chance = direction(analysis.result, compared)
    of, against = analysis.called(compared.of), analysis.called(compared.against)
    text = f"{of} is {word} than {against} with probability {chance}"
    if _likelier_way(compared)[1].number < UNDECIDED:
        text = f"the data hardly distinguish {of} from {against} ({word} with probability {chance})"
    if compared.difference:
        size = estimate_in_words(analysis, difference_from(own, against), compared.difference)
        text += f": a difference of {size}"
    if lift := lift_of(compared):
        text += f", or a lift of {median_in_words(_LIFT, lift)}"
    return text


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Say how each group stands against the control: those in a gate first, then the clearest."""
    result, groups = analysis.result, analysis.groups
    if not (groups and result.comparisons):
        return None
    gates = (*result.expectations, *result.advice)
    asked = bare(" ".join(each.condition for each in gates))

    def interest(each: GroupComparison) -> tuple[bool, float]:
        return bare(Element(groups.name, each.of)) in asked, _likelier_way(each)[1].number

    own, compared = groups.quantity, sorted(result.comparisons.values(), key=interest, reverse=True)
    first, *others = (comparison_clause(analysis, own, x) for x in compared[:_MAX_IN_SENTENCE])
    sentence = f"{own.title}: {first}."
    for clause in others:
        sentence += f" {capital(clause)}." if clause.startswith("the data") else f" And {clause}."
    if len(compared) > _MAX_IN_SENTENCE:
        sentence += f" The table has all {len(compared):,} comparisons."
    if (difference := compared[0].difference) is None:
        return Headline(sentence)
    word, chance = direction(result, compared[0])
    title = f"{analysis.named(compared[0].of)} minus {analysis.named(result.control)}"
    title += f": {word} with probability {chance}"
    quantity = replace(difference_from(own, result.control), title=title)
    return headline(analysis, sentence, quantity, difference)


def estimate_columns(
    quantity: DisplayQuantity, summaries: Sequence[Summary | None], level: str, interval: str
) -> TableColumns:
    """Return a column of medians and one of intervals, which is headed by the word `interval`."""
    if not (known := [each for each in summaries if each]):
        return {}
    digits = iter(shared_digits(quantity, known))
    rows = [(each, next(digits).for_interval(each)) if each else None for each in summaries]
    return {
        quantity.heading: [row[1].number(row[0].median) if row else "" for row in rows],
        f"{level} {interval}": [row[1].interval(row[0].eti) if row else "" for row in rows],
    }


def comparison_columns(
    analysis: AnalysisView, own: DisplayQuantity, rows: Sequence[GroupComparison]
) -> TableColumns:
    """Return the difference, the lift and the chance of being better, for each comparison."""
    difference = replace(difference_from(own, ""), title="Difference")
    falls = analysis.result.better == "lower"
    chances = [each.lower if falls and each.lower else each.higher for each in rows]
    level, word = analysis.level, "better" if analysis.result.better else "higher"
    return {
        **estimate_columns(difference, [each.difference for each in rows], level, "interval"),
        **estimate_columns(_LIFT, [lift_of(each) for each in rows], level, "interval of the lift"),
        f"Probability of being {word}": [
            format_probability(each.number, each.error, tiny=False) for each in chances
        ],
    }


def forest_plot(
    quantity: DisplayQuantity,
    summaries: Mapping[str, Summary],
    noun: str,
    alt: str,
    reference: float | None = None,
) -> Plot:
    """Plot an interval for each label: in named rows or, if they are too many, by rank."""
    if len(summaries) > MAX_NAMED_ROWS:
        plot = ranked_plot(quantity, summaries.values(), noun, alt)
        guide = [] if reference is None else [Layer("horizontal", "guide", y=[reference])]
        return plot._replace(layers=[*guide, *plot.layers])
    return interval_plot(quantity, summaries, alt)._replace(reference=reference)


def against_control(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the forest plot and the table of every group against the control."""
    result, groups = analysis.result, analysis.groups
    if not (groups and (found := headline_of(analysis))):
        return
    own, control = groups.quantity, analysis.called(result.control)
    rows = {
        label: result.comparisons[label] for label in groups.summaries if label != result.control
    }
    way = f" {capital(result.better)} is better." if result.better else ""
    if differences := {label: each.difference for label, each in rows.items() if each.difference}:
        plot = forest_plot(
            difference_from(own, analysis.named(result.control)),
            differences,
            "Group",
            found.sentence,
            0,
        )
        caption = (
            f"{own.title}: each group minus {control}, as a median with its {analysis.level} "
            f"equal-tailed interval.{way}"
        )
        yield FigureBlock("control", caption, [plot])
    columns: TableColumns = {"Group": list(rows)}
    columns |= comparison_columns(analysis, own, list(rows.values()))
    caption = f"{own.title}: each group against {control}. Estimates are medians.{way}"
    yield folded_if_long(table_of("control", caption, columns), "Every group against the control")


def split(analysis: AnalysisView) -> Iterator[Block]:
    """Yield the units in each group against the plan, where they do not fit it."""
    found = analysis.result.split
    if not found or analysis.result.expectations[-1].passed:
        return
    total = sum(found.units.values())
    counts = [
        f"{format_count(units)} in {quoted(label)} "
        f"({format_number(total * found.planned[label])} expected)"
        for label, units in found.units.items()
    ]
    yield Paragraph(
        "There is a sample ratio mismatch. The groups' sizes do not fit the planned split: "
        f"{joined(counts)}. Units may have been lost or wrongly assigned, which can bias every "
        "comparison. Find the cause first."
    )


def advice_notes(result: AnalysisResult) -> Iterator[str]:
    """Yield a note for each condition of `advise` that was missed."""
    for gate in map(gate_verdict, result.advice):
        if not gate.passed:
            detail = f" ({gate.detail})" * bool(gate.detail)
            yield (
                f"Advice missed: `{gate.condition}`{detail}. This is only a warning, and does not "
                "fail the run."
            )


def advice(analysis: AnalysisView) -> Iterator[Block]:
    """Yield a table of the conditions of `advise`."""
    if gates := [gate_verdict(each) for each in analysis.result.advice]:
        columns: TableColumns = {
            "Condition": [code(each.condition) for each in gates],
            "Outcome": ["met" if each.passed else "missed" for each in gates],
            "Detail": [each.detail for each in gates],
        }
        yield table_of(
            "advice",
            "Advisory conditions. Missing one gives a warning, and does not fail the run.",
            columns,
        )
