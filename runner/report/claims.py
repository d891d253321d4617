"""The pieces from which every finding is worded: an estimate, its interval and its probability."""

import math
from dataclasses import dataclass

from msgspec import structs

from runner.report.answers import LOG_ROUNDING, favoured
from runner.report.markup import capital
from runner.report.numbers import counted, format_log
from runner.report.quantities import DisplayQuantity
from runner.report.view import AnalysisView, data_in_brief
from runner.results.summaries import Summary

# Where the more probable way has less than this probability, the data hardly decide which it is.
UNDECIDED = 0.8
# A Bayes factor under 3 is "not worth more than a bare mention" (Kass and Raftery, 1995).
UNDECIDED_LOG_FACTOR = math.log(3)


@dataclass(frozen=True)
class Headline:
    """What an analysis found, in plain text: a sentence, and a row of the table of findings.

    The sentence says which way, by how much and how sure. It names what is compared with what and
    reads in the direction that the data favour. Where the data hardly decide, it says that first.
    """

    sentence: str
    quantity: str = ""
    estimate: str = ""
    interval: str = ""
    interval_kind: str = ""


def headline(
    analysis: AnalysisView, sentence: str, quantity: DisplayQuantity, summary: Summary
) -> Headline:
    """Return a headline whose row in the table of findings is this quantity's median."""
    digits = quantity.digits(summary, brief=True)
    return Headline(
        sentence,
        quantity.title,
        median_in_words(quantity, summary),
        digits.interval(summary.eti),
        f"{analysis.level} equal-tailed",
    )


def median_in_words(quantity: DisplayQuantity, summary: Summary) -> str:
    """Write a median with its unit, as in `3.1 percentage points`."""
    digits = quantity.digits(summary, brief=True)
    return quantity.scale.with_words("about " * digits.limited + digits.number(summary.median))


def interval_in_words(analysis: AnalysisView, quantity: DisplayQuantity, summary: Summary) -> str:
    """Write an equal-tailed interval as in `95% interval 0.3 to 5.9`."""
    return f"{analysis.level} interval {quantity.digits(summary, brief=True).interval(summary.eti)}"


def estimate_in_words(analysis: AnalysisView, quantity: DisplayQuantity, summary: Summary) -> str:
    """Write a median with its interval, as in `3.1 percentage points (95% interval 0.3 to 5.9)`."""
    interval = interval_in_words(analysis, quantity, summary)
    return f"{median_in_words(quantity, summary)} ({interval})"


def between(quantity: DisplayQuantity, summary: Summary) -> str:
    """Write an equal-tailed interval for a sentence, as in `between 7.5% and 34%`."""
    digits = quantity.digits(summary, brief=True)
    low, high = map(digits.number, summary.eti)
    about = "about " if digits.limited else ""
    single = summary.eti[0] == summary.eti[1]
    return quantity.scale.with_words(low if single else f"between {about}{low} and {high}")


def claim(analysis: AnalysisView, name: str, quantity: DisplayQuantity, summary: Summary) -> str:
    """Say in a clause where a quantity lies, and with what probability."""
    return f"{quantity.phrase} is {between(quantity, summary)} {with_probability(analysis, name)}"


def with_probability(analysis: AnalysisView, *names: str) -> str:
    """Give the intervals' level, which they may exceed where single values have probability."""
    discrete = any(analysis.curves[name].atoms for name in names if name in analysis.curves)
    return f"with {'at least ' * discrete}{analysis.level} probability"


def negated(summary: Summary) -> Summary:
    """Return the summary of a difference that is taken the other way round."""
    low, high = summary.eti
    return structs.replace(summary, mean=-summary.mean, median=-summary.median, eti=(-high, -low))


def weighed(of: str, against: str, log_factor: float, error: float) -> str:
    """State a log Bayes factor, with no full stop. If it hardly decides, say that first."""
    size = abs(log_factor)
    if not error + LOG_ROUNDING < size < UNDECIDED_LOG_FACTOR:
        return str(favoured(of, against, log_factor, error))
    return (
        f"The data hardly distinguish between {of} and {against}: they favour "
        f"{of if log_factor > 0 else against} by {format_log(size, error)} to 1"
    )


def based_on_data(analysis: AnalysisView, clause: str) -> str:
    """Make a sentence of a clause, starting with the size of the data if that has a short form."""
    result, totals, groups = analysis.result, analysis.totals, analysis.groups
    if not result.data and result.parameters:
        return f"Before any data, the prior says that {clause}."
    if result.data and result.likelihood is not None:
        size = counted(rows, "row") if (rows := result.data.rows or 0) > 1 else ""
    elif analysis.in_pairs:
        size = counted(totals["n"], "pair")
    elif groups and not totals.keys() & {"pairs", "count", "studies"}:
        # Groups are counted, unless the totals count something that tells the reader more.
        size = counted(groups.count, groups.noun)
    else:
        size = data_in_brief(totals)
    if size:
        return f"Based on {size}, {clause}."
    # A sentence should not start with a bare symbol.
    is_symbol = not clause.startswith(("the ", "“"))
    return f"Given the data, {clause}." if is_symbol else f"{capital(clause)}."
