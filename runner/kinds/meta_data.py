"""Each study's estimate and standard error: as given, or from the numbers that papers print.

The formulas, and the treatment of empty cells, are the defaults of `escalc` in the R package
metafor (Viechtbauer, 2010).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from runner.core.arrays import Numbers, Values
from runner.core.errors import listing
from runner.data import Cell, Layout, RowRule, Totalled, read_totals
from runner.data.layouts import tables_of
from runner.data.ledger import Ledger
from runner.data.reading import role_batches
from runner.data.spelling import composed
from runner.data.table import DataTable
from runner.kinds.context import Context
from runner.results.meta import MAX_IN_FOREST
from runner.spec import Node

_ARMS = ("treated", "control")
_ESTIMATES = Layout(
    {"estimate": Cell.NUMBER, "se": Cell.POSITIVE},
    lambda row: {**row, "corrected": np.zeros(np.shape(row["se"]))},
    rules=(
        RowRule(
            lambda row: (np.abs(row["estimate"]) + row["se"] < 1e50) & (row["se"] > 1e-50),
            "The estimate {estimate} or its standard error {se} is past the limits of 1e-50 and "
            "1e50.",
            "Use other units.",
        ),
        RowRule(
            lambda row: np.abs(row["estimate"]) < 1e11 * row["se"],
            "The standard error {se} is smaller than the rounding error of its estimate, "
            "{estimate}.",
            "Subtract a round number from every estimate.",
        ),
    ),
)


def _from_counts(measure: str, row: Values) -> Values:
    a, c = (row[f"{arm}_events"] for arm in _ARMS)
    b, d = row["treated_n"] - a, row["control_n"] - c
    # An empty cell would make a log or a weight infinite, so that study's cells each gain a half.
    corrected = 1.0 * (a * b * c * d == 0)
    a, b, c, d = (cell + corrected / 2 for cell in (a, b, c, d))
    n, m = a + b, c + d
    if measure == "risk_ratio":
        estimate, variance = np.log(a / n * m / c), b / a / n + d / c / m
    elif measure == "odds_ratio":
        estimate, variance = np.log(a / b * d / c), 1 / a + 1 / b + 1 / c + 1 / d
    else:
        estimate, variance = a / n - c / m, a * b / n**3 + c * d / m**3
    return {"estimate": estimate, "se": np.sqrt(variance), "corrected": corrected}


def _from_means(measure: str, row: Values) -> Values:
    n, m, s, t = (row[f"{arm}_{what}"] for what in ("n", "sd") for arm in _ARMS)
    estimate = row["treated_mean"] - row["control_mean"]
    se = np.hypot(s / np.sqrt(n), t / np.sqrt(m))
    if measure == "hedges_g":
        df = n + m - 2
        pooled_sd = np.hypot(s * np.sqrt((n - 1) / df), t * np.sqrt((m - 1) / df))
        # This is Hedges's (1981) exact correction for the bias of a small sample.
        correction = special.poch((df - 1) / 2, 0.5) / np.sqrt(df / 2)
        estimate = correction * estimate / pooled_sd
        se = np.sqrt(1 / n + 1 / m + estimate**2 / (2 * (n + m)))
    return {"estimate": estimate, "se": se, "corrected": np.zeros(np.shape(se))}


def _has_at_least(arm: str, least: int) -> RowRule:
    return RowRule(
        lambda row: row[f"{arm}_n"] >= least,
        f"`{arm}_n` is {{{arm}_n}}, and an arm needs at least {least}.",
        "Check that number, or leave the study out.",
    )


def _has_possible_events(arm: str) -> RowRule:
    return RowRule(
        lambda row: row[f"{arm}_events"] <= row[f"{arm}_n"],
        f"`{arm}_events` is {{{arm}_events}}, which is more than `{arm}_n`, {{{arm}_n}}.",
        f"Give the size of the whole arm as `{arm}_n`, with the events counted in it.",
    )


def _of_counts(measure: str) -> Layout:
    roles = {f"{arm}_{what}": Cell.COUNT for arm in _ARMS for what in ("events", "n")}
    rules = [rule for arm in _ARMS for rule in (_has_at_least(arm, 1), _has_possible_events(arm))]
    return Layout(roles, partial(_from_counts, measure), rules=tuple(rules))


def _of_means(measure: str) -> Layout:
    cells = {"mean": Cell.NUMBER, "sd": Cell.POSITIVE, "n": Cell.COUNT}
    roles = {f"{arm}_{what}": cell for arm in _ARMS for what, cell in cells.items()}

    def in_range(row: Values) -> Numbers:
        found = _from_means(measure, row)
        return np.logical_and(*(rule.holds(found) for rule in _ESTIMATES.rules))

    cause = "This study's estimate or its standard error is too extreme to compute with."
    rules = *(_has_at_least(arm, 2) for arm in _ARMS), RowRule(in_range, cause, "Use other units.")
    return Layout(roles, partial(_from_means, measure), rules=rules)


def _from_correlations(row: Values) -> Values:
    """Return Fisher's z, whose variance depends on the sample's size alone."""
    se = 1 / np.sqrt(row["n"] - 3)
    return {"estimate": np.arctanh(row["r"]), "se": se, "corrected": np.zeros(np.shape(se))}


_CORRELATIONS = Layout(
    {"r": Cell.NUMBER, "n": Cell.COUNT},
    _from_correlations,
    rules=(
        RowRule(
            lambda row: np.abs(row["r"]) < 1,
            "`r` is {r}, and must lie between -1 and 1.",
            "Give the correlation itself, and not its Fisher's z or a percentage.",
        ),
        RowRule(
            lambda row: row["n"] > 3,
            "`n` is {n}, and a correlation needs at least 4.",
            "Check that number, or leave the study out.",
        ),
    ),
)
_BY_MEASURE = {
    **{each: _of_counts(each) for each in ("risk_ratio", "odds_ratio", "risk_difference")},
    **{each: _of_means(each) for each in ("mean_difference", "hedges_g")},
    "correlation": _CORRELATIONS,
}


def _check_measure(settings: Node) -> None:
    """Refuse the studies' own numbers unless `measure` is one of those that they can give."""
    roles = {role for layout in _BY_MEASURE.values() for role in layout.roles}
    for _, table in tables_of(settings["data"]):
        given = table.value.keys() & roles
        fitting = [name for name, layout in _BY_MEASURE.items() if given <= layout.roles.keys()]
        if given and not fitting:
            raise table.refusal(
                "These data mix counts of events with means, or either with correlations.",
                "Give the same one of these for all the studies.",
            )
        if given and settings.text_of("measure") not in fitting:
            raise (settings.get("measure") or table).refusal(
                "These data need a `measure` that can be computed from them.",
                f"Beside `data`, set `measure` to one of: {listing(fitting)}.",
            )


def _layouts(settings: Node) -> list[Layout]:
    own = _BY_MEASURE.get(settings.text_of("measure"))
    return [_ESTIMATES, own] if own else [_ESTIMATES]


def read_studies(settings: Node, context: Context) -> Totalled:
    """Return totals that hold each study's `estimate` and `se`, with a ratio as its log."""
    _check_measure(settings)
    data = settings["data"]
    totalled = read_totals(data, _layouts(settings), context.files)
    labels, rows = totalled.totals.labels, totalled.totals.rows
    if labels is None:
        raise data.refusal(
            "These data don't name their studies.",
            "Add `by`, with a column or a list of labels; or give each study under `groups`.",
        )
    if repeated := [labels[index] for index in np.flatnonzero(rows > 1)]:
        raise (data.get("by") or data).refusal(
            f"A study's label is repeated: more than one row has {listing(repeated, 5)}.",
            "If they are separate studies, tell them apart with a second column, as in `by: "
            "[author, year]`. If they are estimates from one sample, combine them into one.",
        )
    if corrected := [labels[at] for at in np.flatnonzero(totalled.totals.sums["corrected"])]:
        note = (
            f"In {listing(corrected, 5)}, an arm has no events or only events, so a continuity "
            "correction of 0.5 was added to each of the study's four cells. If events are rare in "
            "most studies, this correction and the normal approximation bias the result: use a "
            "binomial `regression` instead."
        )
        reading = replace(totalled.reading, notes=(*totalled.reading.notes, note))
        return replace(totalled, reading=reading)
    return totalled


def file_order(settings: Node, labels: Sequence[str], context: Context) -> list[str]:
    """Return the studies as their file lists them, where a forest plot would differ for it."""
    data = settings["data"]
    if not ("file" in data and "by" in data) or len(labels) > MAX_IN_FOREST:
        return []
    batches = role_batches(Ledger(data), _layouts(settings), ["by"], context.files, in_order=True)
    studies = DataTable.joined(batch for _, batch in batches).labels["by"]
    rows = dict.fromkeys(composed(studies.levels[code]) for code in studies.codes.tolist())
    places = {label: place for place, label in enumerate(rows)}
    order = sorted(labels, key=lambda label: places.get(composed(label), len(places)))
    return order if order != list(labels) else []
