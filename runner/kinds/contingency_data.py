"""A table of counts by two variables, from a mapping in the spec or from rows of cases."""

from dataclasses import dataclass, replace

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, listing
from runner.data import Cell, Reading, read_table
from runner.data.reading import labels_in_order
from runner.kinds.context import Context
from runner.spec import Node
from runner.spec.nodes import MAX_COUNT

# Every cell is listed in the results. A larger table is mostly a column of measurements or ids.
MAX_CELLS = 10_000
_ROLES = ("row", "column")


@dataclass(frozen=True)
class CountTable:
    """Counts shaped (row, column), with the labels and the variable's name for each axis."""

    counts: Array
    labels: tuple[list[str], ...]
    names: tuple[str, ...]
    rows_used: int
    reading: Reading


def read_counts(data: Node, context: Context) -> CountTable:
    """Read the table. Labels keep the order of the spec, and those of a file are sorted."""
    if "counts" in data:
        data = _as_lists(data)
    elif not all(role in data for role in _ROLES):
        raise data.refusal(
            "These data don't say which row and column each case is in.",
            "Give `counts`, or name the two variables as `row` and `column`. If each line of the "
            "data stands for several cases, add `count` too.",
        )
    elif "count" not in data and "missing" not in data:
        # A case with no label has no cell to be counted in. The reading's note says how many.
        data = data.changed({"missing": replace(data["row"], value="drop", text="drop")})
    in_file = "file" in data
    cells = dict.fromkeys(_ROLES, Cell.LABEL)
    count = data.get("count")
    constant = count is not None and isinstance(count.value, int | float)
    if count and not constant:
        cells["count"] = Cell.COUNT
    wanted = {role: (data[role].text if in_file else role, cell) for role, cell in cells.items()}
    whole, reading = read_table(data, wanted, context.files, case="column")
    table = whole.complete()
    labels, codes = [], []
    for role in _ROLES:
        levels, places = labels_in_order(data, list(table.labels[role].levels))
        if len(levels) < 2:
            cause = f"A table needs two {role}s or more, and this has only {listing(levels)}."
            raise data[role].refusal(cause, "For one variable, use `kind: categories`.")
        labels.append(levels)
        codes.append(places[table.labels[role].codes])
    height, width = map(len, labels)
    if height * width > MAX_CELLS:
        raise data.refusal(
            f"This table has {height:,} rows and {width:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells.",
            "Merge some categories. For two measurements, use `kind: correlation`.",
        )
    weights = table.weights * table.numbers.get("count", 1.0)
    if count and constant:
        weights = weights * count.count("`count`")
    counts = np.bincount(codes[0] * width + codes[1], weights, height * width)
    if counts.sum() > MAX_COUNT:
        raise data.refusal("The counts sum to more than 1e15.", "Check the numbers.")
    names = tuple(data[role].text if in_file else "" for role in _ROLES)
    return CountTable(counts.reshape(height, width), tuple(labels), names, weights.size, reading)


def _as_lists(data: Node) -> Node:
    """Rewrite `counts` as the lists `row`, `column` and `count`, which the reader checks."""
    for key in (key for key in (*_ROLES, "count", "file") if key in data):
        raise data.key(key).refusal(
            f"`counts` and `{key}` can't be given together.",
            "Keep either `counts`, or `row` and `column` with any `count`.",
        )
    counts = data["counts"]
    columns = list(dict.fromkeys(column for _, row in counts.items() for column in row.value))
    for label, row in counts.items():
        if lacking := [column for column in columns if column not in row]:
            raise row.refusal(
                f"The row `{clip(label)}` has no count for {listing(lacking, 5)}.",
                "Give every row the same columns, with 0 for an empty cell.",
            )
    cells = [
        (counts.key(label), row.key(column), row[column])
        for label, row in counts.items()
        for column in columns
    ]
    lists = zip((*_ROLES, "count"), zip(*cells, strict=True), strict=True)
    # A key of `counts` is a label, even if it is `NA`.
    exact = replace(counts, value=True, text="true")
    return data.changed(
        {role: replace(counts, value=list(nodes)) for role, nodes in lists}
        | {"exact_labels": exact}
    )
