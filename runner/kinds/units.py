"""Rows that are not independent: `unit`, `reduce`, `per`, `adjust_for`, and items with repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import clip, listing, located
from runner.data import Cell, Files, Layout, Totalled, Totals, read_totals
from runner.data.layouts import first_table, layout_of, tables_of
from runner.data.ordering import steps_in_order
from runner.data.table import ones
from runner.data.tally import ROWS
from runner.data.totals import COARSER_STEPS, once_for
from runner.data.units import UnitTable, in_each_table, read_units, without
from runner.kinds.context import Context
from runner.kinds.forgotten_unit import refuse_alike_rows
from runner.kinds.grouped import build_samples, independent
from runner.kinds.samples import FromData, Priors, Sample
from runner.kinds.unit_estimates import COVARIATE, SIZE, TOTAL, count_units, unit_estimates
from runner.kinds.unit_samples import UnitSample, unit_model
from runner.results.inputs import UnitsResult
from runner.spec import Analysis, Node
lazy from runner.data.pairs import read_items

# The keys of `data`, beside `unit`, that need the spread between units.
OPTIONS = frozenset({"reduce", "per", "adjust_for"})
# Each value of `over` takes a pass over the units, and so many entries take about a minute.
_MAX_HISTORY = 1_000_000_000


@dataclass(frozen=True)
class ByUnit:
    """Data that were read by unit."""

    totalled: Totalled
    about: UnitsResult
    # Whether each unit came to one case, so that the kind's plain model is the right one.
    is_plain: bool


def build_with_units(
    plain: type[Sample],
    kind: type[UnitSample],
    analysis: Analysis,
    context: Context,
    contrast: Sequence[str] | None = None,
) -> FromData:
    """Build a kind's `plain` model if its rows are independent, and else its model of units.

    With `contrast`, the data are each item's difference between those two groups.
    """
    data, files = analysis.settings.get("data"), context.files
    if data is None or not asks_for_units(data, plain.layouts):
        read = partial(read_totals, layouts=plain.layouts, files=files)
        model = build_samples(plain, analysis, context, read)
        if data and model.totalled:
            rows = int(model.totalled.totals.rows.sum())
            if first_table(data).text_of("unit") == "row":
                model.units = UnitsResult(column=None, count=rows)
            refuse_forgotten_unit(kind, data, files, rows)
        return model

    units = cache(lambda: read_by_unit(kind, data, files, contrast))

    def model_of(totals: Totals, priors: Priors) -> FromData:
        if units().is_plain:
            return independent(plain, totals, priors)
        return unit_model(kind, totals, priors)

    model = build_samples(plain, analysis, context, lambda _: units().totalled, model_of)
    model.units, totals = units().about, units().totalled.totals
    if not units().is_plain:
        whole = kind(plain.read_prior(None, context), totals.sums)
        whole.labels = totals.labels or ()
        with located((first_table(data).get("unit") or data).position):
            whole.check()
    refuse_forgotten_unit(kind, data, files, int(totals.rows.sum()))
    return model


def asks_for_units(data: Node, layouts: Sequence[Layout]) -> bool:
    """Say whether the data need more than their totals. Single cases are units as they stand."""
    tables = [table for _, table in tables_of(data)]
    if any((OPTIONS | {"paired_by"}) & table.value.keys() for table in tables):
        return True
    return any(
        "unit" in table and not (table.text_of("unit") == "row" and _is_cases(table, layouts))
        for table in tables
    )


def _is_cases(table: Node, layouts: Sequence[Layout]) -> bool:
    return list(layout_of(table, layouts).roles) in (["outcome"], ["value"])


def refuse_forgotten_unit(kind: type[UnitSample], data: Node, files: Files, rows: int) -> None:
    """Refuse so many `rows` of data that name no unit, if those that share an id are alike."""
    if not any(key in table for _, table in tables_of(data) for key in ("unit", "paired_by")):
        data, layouts = _with_roles(kind, without(data, "adjust_for"))
        refuse_alike_rows(data, layouts, kind.ratio, files, rows)


def _with_roles(kind: type[UnitSample], data: Node) -> tuple[Node, list[Layout]]:
    """Return the data and the layouts with a role for `per`, and for each covariate."""
    table = first_table(data)
    for key in OPTIONS | {"unit"}:
        for _, other in tables_of(data):
            is_list = "file" not in other and key != "reduce"
            if (key in other) != (key in table) or (
                key in ("reduce", "adjust_for") and key in table and not is_list
                and other[key].written() != table[key].written()
            ):  # fmt: skip
                cause = f"The groups differ in `{key}`."
                raise other.refusal(cause, f"Write `{key}` once, beside `groups`.")
    roles = {"per": Cell.AMOUNT} if "per" in table else {}
    if roles and "value" not in table:
        raise table.key("per").refusal("`per` goes with `value`.", "Give `value` for each row.")
    for index in range(len(_covariates(table))):
        roles[f"{COVARIATE}{index + 1}"] = Cell.OPERAND

    def spelt_out(own: Node) -> Node:
        if "adjust_for" not in own:
            return own
        nodes = _covariates(own.changed({"file": table.get("file")}))
        return own.changed({f"{COVARIATE}{i + 1}": node for i, node in enumerate(nodes)})

    data = in_each_table(data, spelt_out)
    if table.text_of("unit") == "row":
        data = without(data, "unit")
    return data, [replace(each, roles={**each.roles, **roles}) for each in kind.layouts]


def _covariates(table: Node) -> list[Node]:
    """Without a file, a list of numbers is one covariate, and a list of lists is several."""
    if (node := table.get("adjust_for")) is None:
        return []
    return list(node.each()) if "file" in table or node.each()[0].is_list else [node]


def _terms(kind: type[UnitSample], how: str, row: Values) -> Values:
    total, size = kind.ratio(row)
    own = {name: x for name, x in row.items() if name.startswith(COVARIATE)}
    if how in ("max", "any"):
        own["greatest"] = (total != 0) * 1.0 if how == "any" else total
    return {TOTAL: total, SIZE: size, **own}


def read_by_unit(
    kind: type[UnitSample], data: Node, files: Files, contrast: Sequence[str] | None = None
) -> ByUnit:
    """Return each group's estimate and variance from its units, at each step of `over`."""
    return once_for(data, (kind, str(contrast)), lambda: _read(kind, data, files, contrast), files)


def _read(
    kind: type[UnitSample], stated: Node, files: Files, contrast: Sequence[str] | None
) -> ByUnit:
    table, (data, layouts) = first_table(stated), _with_roles(kind, stated)
    how, is_paired = table.text_of("reduce"), "paired_by" in table
    if how:
        check_reduction(table, _reductions(table))
    if is_paired:
        rows, entries = _of_items(kind, data, layouts, files, contrast)
    else:
        rows, entries = read_units(data, layouts, partial(_terms, kind, how), files)
    named = table.get("unit") if "unit" in first_table(data) else table.get("paired_by")
    groups, steps = len(rows.totals.rows), [each for _, each in rows.history] or [rows.totals]
    if len(steps) * len(entries.unit) > _MAX_HISTORY:
        raise table["over"].refusal(
            f"`over` has {len(steps):,} values, which is too many steps for so many units.",
            COARSER_STEPS,
        )
    sized = bool({"per", "exposure", "trials", "failures"} & table.value.keys())
    history, merge = [], is_paired or bool(named and len(steps) > 1)
    for totals, so_far in zip(steps, _as_they_came(entries, len(steps), merge), strict=True):
        units = reduced(so_far, how, sized) if how else so_far
        sums = unit_estimates(units, groups, kind.counts, kind.bounded)
        if is_paired and kind.counts:
            names = kind.plain.sufficient
            sums |= {name: np.bincount(units.group, units.sums[name], groups) for name in names}
        elif how or is_paired or "per" in table:
            sums |= _own_totals(kind, sums, totals.rows if "per" in table else None)
        else:
            # The check for overdispersion goes by that term, and units have allowed for it.
            sums |= {k: x for k, x in totals.sums.items() if k != "squares_per_size"}
        history.append(replace(totals, sums=sums))
    count, shared = count_units(units)
    about = UnitsResult(
        column=named.text if named else None,
        count=count,
        shared=shared,
        reduce=how,
        items=len(entries.unit) // groups if is_paired else None,
        per=table.text_of("per"),
        adjusted_for=[each.text for each in _covariates(table)],
    )
    total, size = units.sums[TOTAL], units.sums[SIZE]
    are_cases = np.isin(total, (0, 1)).all() if kind.bounded else not kind.counts
    is_plain = are_cases and (size == 1).all() and not (shared or about.adjusted_for or about.per)
    if is_plain:
        history = [replace(each, sums=_without_variance(each.sums)) for each in history]
    dated = tuple(zip((at for at, _ in rows.history), history, strict=False))
    # The rows are drawn as raw data only where the estimate is their mean.
    found = Totalled(history[-1], rows.reading, dated, {} if how or about.per else rows.values)
    return ByUnit(found, about, bool(is_plain))


def _without_variance(sums: Values) -> dict[str, Array]:
    return {name: np.asarray(x) for name, x in sums.items() if name != "variance"}


def _own_totals(kind: type[UnitSample], sums: Values, rows: Array | None) -> dict[str, Array]:
    """Return the plain kind's totals, where they are not those of the rows."""
    if kind.counts:
        return dict(zip(kind.plain.sufficient, (sums[TOTAL], sums[SIZE]), strict=True))
    size = np.asarray(sums[SIZE])
    totals = {"n": size if rows is None else rows, "mean": sums[TOTAL] / np.where(size, size, 1)}
    # Squares about the mean give a standard deviation only where each unit is one value.
    return totals | {
        "squares": np.where((rows is None) & (size == sums["units"]), sums["squares"], np.nan)
    }


def _as_they_came(entries: UnitTable, steps: int, merge: bool) -> Iterator[UnitTable]:
    """Yield the units as they stood after each step."""
    for step in range(steps):
        so_far = entries.only(entries.step <= step) if steps > 1 else entries
        yield so_far.merged() if merge and len(so_far.unit) else so_far


def _reductions(table: Node) -> Sequence[str]:
    if "outcome" in table:
        return ("mean", "max", "any")
    return (
        ("sum", "mean", "max", "any")
        if "value" in table and "per" not in table
        else ("sum", "mean")
    )


def check_reduction(table: Node, allowed: Sequence[str]) -> None:
    """Refuse a `reduce` that has no unit to work on, or that these roles can't take."""
    if "paired_by" in table:
        raise table.key("reduce").refusal(
            "`paired_by` averages each item's rows, so it can't go with `reduce`.",
            "Write `unit` in place of `paired_by`: groups that share units are then compared as "
            "paired data.",
        )
    if "unit" not in table or table.text_of("unit") == "row":
        raise table.key("reduce").refusal(
            "`reduce` combines each unit's rows into one, but no column identifies the unit.",
            "Add `unit` with that column, as in `unit: user_id`.",
        )
    if table.text_of("reduce") not in allowed:
        raise table["reduce"].refusal(
            f"`reduce: {clip(table.text_of('reduce'))}` can't be used with this kind of data.",
            f"Choose from {listing(allowed)}; or remove `reduce`, for a ratio of totals. To count "
            "each unit's successes, use `kind: mean` with `reduce: sum`, and name the column as "
            "`value`.",
        )


def reduced(table: UnitTable, how: str, sized: bool = False) -> UnitTable:
    """Make one row of each unit's rows. `sized` says that the denominator is a column too."""
    sums, rows = table.sums, table.sums[ROWS]
    divisor = rows if how == "mean" else 1
    own = {name: x / rows for name, x in sums.items() if name.startswith(COVARIATE)}
    own[TOTAL] = sums["greatest"] if how in ("max", "any") else sums[TOTAL] / divisor
    own[SIZE] = sums[SIZE] / divisor if sized else ones(len(rows))
    return replace(table, sums={**own, ROWS: ones(len(rows))})


def _of_items(
    kind: type[UnitSample],
    data: Node,
    layouts: Sequence[Layout],
    files: Files,
    contrast: Sequence[str] | None,
) -> tuple[Totalled, UnitTable]:
    """Return an entry for each item in each group, in which every item has the same weight."""
    items = read_items(data, layouts, files)
    sums = {name: np.asarray(x) for name, x in _terms(kind, "", items.means).items()}
    if "per" not in items.means:
        if (sums[SIZE] == 0).any():
            raise data.refusal("An item has no trials in one group.", "Leave that item out.")
        sums |= {TOTAL: sums[TOTAL] / sums[SIZE], SIZE: np.ones_like(sums[SIZE])}
    if kind.counts:
        # The report gives the counts as they were observed.
        sums |= {name: items.means[name] * items.counts for name in kind.plain.sufficient}
    labels: list[str] | None = items.labels
    if contrast:
        first, second = items.sides(contrast)
        labels, differences = None, sums[TOTAL][first] - sums[TOTAL][second]
        sums = {TOTAL: differences[None], SIZE: sums[SIZE][:1]}
    groups, size = sums[TOTAL].shape
    step = np.zeros(size, np.intp)
    if over := items.steps.get("over"):
        step = steps_in_order(over.levels, first_table(data))[1][over.codes]
    entries = UnitTable(
        np.tile(items.clusters, groups),
        np.repeat(np.arange(groups), size),
        np.tile(step, groups),
        {ROWS: ones(groups * size), **{name: x.ravel() for name, x in sums.items()}},
        ones(groups * size),
    )

    def in_each_group(totals: Totals) -> Totals:
        return Totals(labels, np.repeat(totals.rows, groups), {})

    found = items.total({}, files)
    history = tuple((at, in_each_group(totals)) for at, totals in found.history)
    return Totalled(in_each_group(found.totals), found.reading, history), entries
