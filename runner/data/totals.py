"""Totals by group, and as the data accumulate."""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip
from runner.data.files import Files
from runner.data.layouts import Cell, Layout, Totalled, Totals, first_table, tables_of
from runner.data.ledger import Ledger
from runner.data.ordering import steps_in_order
from runner.data.reading import labels_in_order, role_batches
from runner.data.table import DataTable, Vocabulary
from runner.data.tally import ROWS, Tally
from runner.data.value_sample import MAX_GROUPS, ValueSample
from runner.spec.nodes import MAX_COUNT, Node

# A history holds totals for each step and group, and these keep it within memory.
MAX_STEPS = 10_000
MAX_HISTORY = 10_000_000
_LIMITED = (Cell.COUNT, Cell.AMOUNT, Cell.POSITIVE)
_ONLY = np.zeros(1, np.intp)
_CATEGORIES = Layout({"count": Cell.COUNT}, lambda row: {"count": row["count"]}, {"count": 1})
COARSER_STEPS = "Use fewer steps. For a timestamp, write `over: day(COLUMN)` or `week(COLUMN)`."


def read_totals(data: Node, layouts: Sequence[Layout], files: Files) -> Totalled:
    """Each group's totals, under whichever of `layouts` the data use."""
    if paired := first_table(data).get("paired_by"):
        raise paired.refusal("These data can't be paired.", "Remove `paired_by`.")
    return _read(data, layouts, "by", files)


def read_categories(data: Node, files: Files) -> Totalled:
    """The total `count` of each category."""
    if counts := data.get("counts"):
        if beside := [key for key in ("category", "count", "file", "over") if key in data]:
            raise data.key(beside[0]).refusal(
                f"`counts` and `{beside[0]}` can't be given together.",
                "Give `counts` alone, or give `category` with either a `count` or one row for "
                "each observation.",
            )
        labels = replace(counts, value=[counts.key(label) for label in counts.value])
        numbers = replace(counts, value=list(counts.value.values()))
        # A key of `counts` is a label, even if it is `NA`.
        exact = replace(counts, value=True, text="true")
        data = data.changed({"category": labels, "count": numbers, "exact_labels": exact})
    if "category" not in data:
        raise data.refusal(
            "These data don't name their categories.",
            "Give `counts`, or give `category` with either a `count` or one row for each "
            "observation.",
        )
    return _read(data, [_CATEGORIES], "category", files)


def _read(data: Node, layouts: Sequence[Layout], key: str, files: Files) -> Totalled:
    def read() -> Totalled:
        ledger = Ledger(data)
        return totalled(ledger, role_batches(ledger, layouts, (key, "over"), files), key, files)

    ways = [(str((way.roles, way.defaults)), way.terms, way.rules) for way in layouts]
    return once_for(data, tuple(ways), read, files)


def once_for[T](data: Node, purpose: Hashable, read: Callable[[], T], files: Files) -> T:
    """What `read` gives, made only once for the same `data` in a file and the same purpose.

    Variants of an analysis mostly share its data, and may have read millions of rows for it.
    """
    if not any("file" in table for _, table in tables_of(data)):
        return read()
    texts = [node.text for node in data.scalars()]
    return files.remember((json.dumps([data.plain(), texts]), purpose), read)


def totalled(
    ledger: Ledger, batches: Iterable[tuple[Layout, DataTable]], key: str, files: Files
) -> Totalled:
    """Total the terms of each batch's layout, by the labels under `key` and by `over`."""
    data, table = ledger.data, first_table(ledger.data)
    tally, groups, steps = Tally(), Vocabulary(), Vocabulary()
    sample = ValueSample()
    # Roles are totalled beside the terms, to be held to the limits.
    roles: dict[str, Cell] = {}
    with np.errstate(all="ignore"):
        for layout, whole in batches:
            if not len((batch := whole.complete()).weights):
                continue
            limited = {role: cell for role, cell in layout.roles.items() if cell in _LIMITED}
            terms = {**layout.terms(batch.numbers), **{f"`{r}`": batch.numbers[r] for r in limited}}
            roles |= limited
            weights = batch.weights
            if "count" in batch.numbers and "count" not in layout.roles:
                weights = weights * batch.numbers["count"]
                terms["`count`"], roles["count"] = np.float64(1), Cell.COUNT
            codes = codes_of(batch, key, groups)
            tally.add(terms, weights, codes, codes_of(batch, "over", steps))
            # A row with an `n` is a summary, and not one measurement.
            if "mean" in terms and "n" not in layout.roles and len(groups.index) <= MAX_GROUPS:
                sample.add(np.asarray(terms["mean"]), weights, codes)
            if "over" in table:
                _check_history(table["over"], len(steps.index), len(groups.index))
        labels, group_places = labels_in_order(data, list(groups.index))
        ats, step_places = steps_in_order(list(steps.index), table) if steps.index else ([], _ONLY)
        shape = (len(ats) or 1, len(labels) or 1)
        sums = tally.table(group_places if labels else _ONLY, step_places, shape)
    for role, cell in roles.items():
        _check_size(data.get(role) or data, role, cell, sums.pop(f"`{role}`").max())
    if not np.isfinite(sums.get("squares", 0)).all():
        raise data.refusal(
            "These values are too large: their squares are beyond 1e308.",
            "Give them in a larger unit.",
        )
    rows = sums.pop(ROWS)
    history = [
        Totals(labels or None, rows[step], {name: column[step] for name, column in sums.items()})
        for step in range(shape[0])
    ]
    reading = ledger.reading(files.fingerprints(data))
    by_label = zip(labels or [""], np.argsort(group_places) if labels else _ONLY, strict=True)
    shown = by_label if len(labels) <= MAX_GROUPS else ()
    values = {label: own for label, code in shown if (own := sample.of_group(code))}
    return Totalled(history[-1], reading, tuple(zip(ats, history, strict=False)), values)


def codes_of(batch: DataTable, key: str, vocabulary: Vocabulary) -> Array:
    """The number of each row's label under `key`, or zeros if the batch has no such column."""
    if key in batch.labels:
        return vocabulary.codes(batch.labels[key])
    return np.zeros(len(batch.weights), np.intp)


def _check_history(over: Node, steps: int, groups: int) -> None:
    if steps > MAX_STEPS or steps * groups > MAX_HISTORY:
        raise over.refusal(
            f"`over: {clip(over.written())}` is past the limit of {MAX_STEPS:,} values, or "
            f"{MAX_HISTORY:,} across all groups.",
            COARSER_STEPS,
        )


def _check_size(node: Node, role: str, cell: Cell, total: float) -> None:
    if cell is Cell.COUNT and total > MAX_COUNT:
        raise node.refusal(
            f"`{role}` sums to {total:,.0f}, past the limit of 1e15 on a count.",
            "Check the numbers.",
        )
    if total == np.inf:
        raise node.refusal(f"`{role}` sums to more than 1e308.", "Give it in a larger unit.")
