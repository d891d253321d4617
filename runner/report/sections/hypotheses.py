"""Bayes' rule over a list of hypotheses."""

import math
from collections.abc import Iterator, Sequence

from runner.report.answers import favoured
from runner.report.blocks import Block, FigureBlock, Paragraph
from runner.report.figures import MAX_NAMED_ROWS
from runner.report.inline import code
from runner.report.markup import quoted
from runner.report.numbers import format_log, format_number, format_probability
from runner.report.plots import BarColumn, BarPlot, LayerStyle
from runner.report.tables import TableColumns, folded_if_long, table_of
from runner.report.view import AnalysisView
from runner.results.analysis import AnalysisResult
from runner.results.hypotheses import HypothesisResult, OddsResult
lazy from runner.report.findings import finding

# Priors that fall short of 1 by less than this do so by rounding alone.
_ROUNDING = 1e-9


def _prior(row: HypothesisResult) -> str:
    return format_number(row.prior, digits=3)


def _likelihood(row: HypothesisResult) -> str:
    return format_log(row.log_likelihood, row.error)


def _joint(row: HypothesisResult) -> str:
    log_prior = math.log(row.prior) if row.prior else -math.inf
    return format_log(log_prior + row.log_likelihood, row.error)


def _share(row: HypothesisResult) -> str:
    return format_probability(row.share, row.error)


def _bars(title: str, style: LayerStyle, sizes: list[float], texts: list[str]) -> BarColumn:
    return BarColumn(title, style, [size / (max(sizes) or 1) for size in sizes], texts)


def figure(analysis: AnalysisView) -> Iterator[Block]:
    """Yield bars of each hypothesis's prior, likelihood and posterior, side by side."""
    every, exhaustive = analysis.result.hypotheses, analysis.result.exhaustive
    if not every:
        return
    leading = set(sorted(every, key=lambda name: -every[name].share)[:MAX_NAMED_ROWS])
    names = [name for name in every if name in leading]
    rows = [every[name] for name in names]
    greatest = max(row.log_likelihood for row in rows)
    likelihoods = [math.exp(row.log_likelihood - greatest) for row in rows]
    title, last = ("Posterior", _share) if exhaustive else ("Product", _joint)
    columns = [
        _bars("Prior", "prior", [row.prior for row in rows], list(map(_prior, rows))),
        _bars("Likelihood", "likelihood", likelihoods, list(map(_likelihood, rows))),
        _bars(title, "posterior", [row.share for row in rows], list(map(last, rows))),
    ]
    result = "the posterior" if exhaustive else "their product, which is the unnormalised posterior"
    part = f" These are the {len(names)} most probable." if len(names) < len(every) else ""
    caption = (
        f"The prior, the likelihood of the data, and {result}. "
        f"Each column is scaled to its longest bar.{part}"
    )
    yield FigureBlock("hypotheses", caption, [BarPlot(names, columns, finding(analysis).sentence)])


def tables(analysis: AnalysisView) -> Iterator[Block]:
    """Yield Bayes' rule as a table, what it assumes, and the odds between the hypotheses."""
    result = analysis.result
    if not result.hypotheses:
        return
    rows = list(result.hypotheses.values())
    columns: TableColumns = {
        "Hypothesis": list(result.hypotheses),
        "Model": [code(row.model) if row.model else "" for row in rows],
        "Prior": list(map(_prior, rows)),
        "Likelihood": list(map(_likelihood, rows)),
        "Prior × likelihood": list(map(_joint, rows)),
        "Posterior" if result.exhaustive else "Share of the total": list(map(_share, rows)),
    }
    total = f"The products add up to {_total(result)}"
    if result.exhaustive:
        caption = f"Bayes' rule. {total}, the normalising constant."
        assumptions = (
            "Dividing by that total assumes two things: that the hypotheses exclude each other, "
            "and that one of them must be true."
        )
    else:
        caption = f"Bayes' rule, without the final normalisation. {total}."
        assumptions = (
            f"{_why_not_exhaustive(rows)} Something else may be true, so the probability of the "
            "data is unknown and no posterior probability is given. A share of the total would be "
            "a probability only if the hypotheses were mutually exclusive and exhaustive. Odds "
            "between two of them need neither assumption."
        )
    yield folded_if_long(table_of("hypotheses", caption, columns), "Hypotheses")
    yield Paragraph(assumptions)
    if result.odds:
        yield _odds_table(result.odds)


def _total(result: AnalysisResult) -> str:
    if not math.isnan(result.log_evidence):
        return format_log(result.log_evidence, result.log_evidence_error or 0)
    leader = max(result.hypotheses.values(), key=lambda row: row.share)
    log_joint = math.log(leader.prior) + leader.log_likelihood
    return format_log(log_joint - math.log(leader.share), leader.error)


def _why_not_exhaustive(rows: Sequence[HypothesisResult]) -> str:
    total = math.fsum(row.prior for row in rows)
    if total < 1 - _ROUNDING:
        digits = next(n for n in range(3, 12) if round(total, n) < 1)
        added = format_number(total, digits=digits)
        return f"The priors add up to {added}, not 1, so the list is not exhaustive."
    return "The spec says that the list is not exhaustive."


def _odds_table(odds: Sequence[OddsResult]) -> Block:
    columns: TableColumns = {
        "Comparison": [f"{quoted(each.of)} against {quoted(each.against)}" for each in odds],
        "Prior odds": [format_log(each.log_prior_odds) for each in odds],
        "× Bayes factor": [format_log(each.log_bayes_factor, each.error) for each in odds],
        "= Posterior odds": [format_log(each.log_posterior_odds, each.error) for each in odds],
        "Meaning": [
            favoured(quoted(each.of), quoted(each.against), each.log_bayes_factor, each.error)
            for each in odds
        ],
    }
    caption = "Posterior odds are the prior odds times the Bayes factor, the ratio of likelihoods."
    return folded_if_long(table_of("odds", caption, columns), "Odds")
