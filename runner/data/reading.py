"""The typed table of a `data` node, wherever its rows are kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.data.files import Files, reading
from runner.data.groups import GroupLabels
from runner.data.inline import inline_table
from runner.data.layouts import Cell, Layout, Reading, TableRequest, layout_of, tables_of
from runner.data.ledger import Ledger
from runner.data.ordering import natural_order
from runner.data.segments import SegmentFiles, segment_batches
from runner.data.spelling import composed
from runner.data.table import Categorical, DataTable
from runner.spec.nodes import Node
lazy from runner.data.computed import ColumnReader
lazy from runner.data.scan import file_batches, open_table


def read_table(
    data: Node, wanted: Mapping[str, tuple[str, Cell]], files: Files, case: str | None = None
) -> tuple[DataTable, Reading]:
    """Read columns in one pass, from `file` or else from the lists in `data`, in their order.

    `wanted` gives each key of the table a column, by its name or as an expression, and its type.
    `case` is the key of the observation, if a table of frequencies should be refused.
    """
    cells = {key: cell for key, (_, cell) in wanted.items()}
    columns = {key: name for key, (name, _) in wanted.items()}
    ledger = Ledger(data)
    request = TableRequest(data, cells, in_order=True, columns=columns, case=case)
    table = DataTable.joined(_batches(request, ledger, files))
    return table, ledger.reading(files.fingerprints(data))


def preview(
    data: Node, names: Sequence[str], files: Files
) -> tuple[list[str], dict[str, list[str]]]:
    """The first file's header; and the first distinct texts of each of `names` that it holds.

    That is enough to tell a column of numbers from one of text, with `comparisons.holds_text`.
    """
    request = TableRequest(data, {}, columns={name: name for name in names})
    name, entry = next(iter(files.named(data["file"]).items()))
    with reading(name, entry):
        reader = ColumnReader(open_table(request, name, files), data, files, {})
        header = [*filter(None, reader.source.header), *reader.definitions]
        return header, {n: reader.sample(reader.place(n)) for n in names if reader.has(n)}


def role_batches(
    ledger: Ledger,
    layouts: Sequence[Layout],
    keys: Sequence[str],
    files: Files,
    *,
    in_order: bool = False,
) -> Iterator[tuple[Layout, DataTable]]:
    """The batches of `ledger.data`, with columns by role, under whichever layout each group uses.

    `keys` are the options that give labels. A label of `groups` comes as one of `by`.
    """
    tables = tables_of(ledger.data)
    for key in keys:
        lacking = [table for _, table in tables if key not in table]
        if 0 < len(lacking) < len(tables):
            raise lacking[0].refusal(
                f"Other groups have `{key}`, and this one has none.",
                f"Give `{key}` to every group.",
            )
    for label, table in tables:
        layout = layout_of(table, layouts)
        cells = {role: cell for role, cell in layout.roles.items() if role in table}
        case = "category" if "category" in keys else _case_role(cells, table)
        if "count" in table:
            if case is None:
                raise table.key("count").refusal(
                    "`count` is a row's frequency, so it can only be used with `outcome` or "
                    "`value`, and not with paired data.",
                    "Remove `count`.",
                )
            cells["count"] = Cell.COUNT
        cells |= {key: Cell.TIME if key == "over" else Cell.LABEL for key in keys if key in table}
        if "unit" in cells and "file" in table and not (in_order or table["unit"].is_list):
            cells["unit"] = Cell.ID
        request = TableRequest(table, cells, layout.rules, layout.defaults, in_order, case=case)
        for batch in _batches(request, ledger, files, label):
            yield layout, batch


def _case_role(cells: Mapping[str, Cell], table: Node) -> str | None:
    """The role that holds the observation, where a row is one case."""
    roles = [role for role in cells if role != "minus"]
    is_case = len(roles) == 1 and cells[roles[0]] in (Cell.OUTCOME, Cell.NUMBER)
    return roles[0] if is_case and "paired_by" not in table else None


def _batches(
    request: TableRequest, ledger: Ledger, files: Files, label: str | None = None
) -> Iterator[DataTable]:
    groups = GroupLabels(request, has_label=label is not None)
    request, is_file = groups.request, "file" in request.data
    scan = segment_batches if isinstance(files, SegmentFiles) else file_batches
    for table in scan(request, ledger, files) if is_file else [inline_table(request, ledger)]:
        if label is not None:
            group = Categorical([label], np.zeros(len(table.weights), np.intp))
            table = replace(table, labels=table.labels | {"by": group})
        ledger.count(table := groups.applied(table))
        yield table
    for key, parts in groups.parts.items():
        if names := [ledger.columns.pop(part) for part in parts if part in ledger.columns]:
            ledger.columns[key] = ", ".join(names)
    ledger.notes += groups.notes()


def labels_in_order(data: Node, labels: list[str]) -> tuple[list[str], Array]:
    """Groups as written in the spec, or sorted if a file holds them; and each one's new place."""
    if "file" not in data or "groups" in data:
        return labels, np.arange(len(labels))
    order = natural_order(labels)
    if "labels" in data:
        stated = {node.text.strip(): n for n, (_, node) in enumerate(data["labels"].items())}
        order.sort(key=lambda index: stated.get(labels[index], len(stated)))
    labels = [labels[index] for index in order]
    # A spec names them as a keyboard types them, unless two would then be one.
    typed = labels if "".join(labels).isascii() else list(map(composed, labels))
    return typed if len(set(typed)) == len(labels) else labels, np.argsort(order)
