"""Data written in the spec, where a role is a number or a list."""

from functools import partial

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip
from runner.data.layouts import FILE_OPTIONS, Cell, TableRequest
from runner.data.ledger import Ledger
from runner.data.outcomes import Outcomes
from runner.data.spelling import TRUTHS, Spelling
from runner.data.table import Categorical, DataTable, ones
from runner.spec.nodes import Node


def inline_table(request: TableRequest, ledger: Ledger) -> DataTable:
    """The table of a request that has no `file`."""
    data, spelling = request.data, Spelling(request.data)
    for option in FILE_OPTIONS:
        if option in data:
            raise data.key(option).refusal(
                f"`{option}` is for data in a file, and there is no `file` here.",
                f"Add `file`, or remove `{option}`.",
            )
    nodes = {key: data[request.columns.get(key, key)] for key in request.cells}
    size = _length(nodes)
    labels, filled, dropped = {}, {}, np.zeros(size, bool)
    for key, cell in request.cells.items():
        node = nodes[key]
        if cell.is_text and not node.is_list:
            raise node.refusal(
                f"`{key}: {clip(node.text)}` names a column, and there is no `file` here.",
                f"Add `file`, or give `{key}` a list with an entry for each row.",
            )
        if cell.is_text or cell is Cell.OUTCOME:
            labels[key] = cells_of(node, key)
        if cell is Cell.OUTCOME:
            gaps = ledger.outcomes(data, key).read(labels[key]).missing & node.is_list
        else:
            gaps = gaps_in(node, key, cell, spelling)
        if gaps.any() and spelling.fill is not None and not cell.is_text:
            check_fill(data, key, cell)
            filled[key] = gaps
            ledger.filled[key] += int(gaps.sum())
        elif gaps.any():
            refuse_gaps(node, key, gaps, spelling)
            dropped |= gaps
            ledger.lacking.add(key)
    if dropped.all():
        raise data.refusal(
            "Every row has a missing value, so no rows are left.", "Fill in the missing values."
        )
    numbers = {role: np.array(float(default)) for role, default in request.defaults.items()}
    for key, cell in request.cells.items():
        used = ~dropped if nodes[key].is_list else np.ones(1, bool)
        used = used & ~filled[key] if key in filled else used
        if cell is Cell.OUTCOME:
            numbers[key] = _outcomes(nodes[key], labels.pop(key), used, ledger.outcomes(data, key))
        elif not cell.is_text:
            numbers[key] = numbers_of(nodes[key], key, cell, used)
        if key in filled:
            numbers[key][filled[key]] = spelling.fill
    table = DataTable(numbers, labels, ones(size), dropped)
    if breach := request.first_breach(table):
        row, cause, mend = breach
        roles = [nodes[key] for key in nodes if key in numbers]
        raise next((n.value[row] for n in roles if n.is_list), roles[0]).refusal(cause, mend)
    ledger.written += size
    return table


def check_fill(data: Node, name: str, cell: Cell) -> None:
    """Refuse a number in `missing` that the column `name` can't hold."""
    fill = (node := data["missing"]).number()
    if fill not in (0, 1) if cell is Cell.OUTCOME else cell.misfits(np.array(fill)):
        raise node.refusal(
            f"`{clip(name)}` has a missing value, which can't be replaced by {node.text}: it must "
            f"be {cell.value}.",
            "Give another number, or write `missing: drop`.",
        )


def cells_of(node: Node, key: str) -> Categorical:
    """The text of each entry of a list, or of a lone value. YAML's `~` is the empty cell."""
    for item in node.each():
        if item.is_list or item.is_mapping:
            cause = f"`{clip(item.written())}` is not a single value."
            raise item.refusal(cause, f"Give `{key}` one flat list.")
    texts = ["" if (item.value, item.text) == (None, "~") else item.text for item in node.each()]
    return Categorical.of(texts).renamed(str.strip)


def gaps_in(node: Node, key: str, cell: Cell, spelling: Spelling) -> Array:
    """The mask of a list's missing entries. Refuses a label such as `NA` that may be one."""
    if not node.is_list:
        return np.zeros(1, bool)
    cells = cells_of(node, key)
    if cell is not Cell.LABEL:
        return cells.where(spelling.lacks_value)
    if (doubtful := cells.where(spelling.is_doubtful)).any():
        row = int(np.argmax(doubtful))
        raise node.value[row].refusal(*spelling.doubt(cells.text(row)))
    return cells.where(spelling.lacks_label)


def refuse_gaps(node: Node, key: str, gaps: Array, spelling: Spelling) -> None:
    """Refuse the first missing entry, unless the spec says to drop such rows."""
    if gaps.any() and not spelling.drops:
        row = int(np.argmax(gaps))
        raise node.value[row].refusal(
            f"Row {row + 1} of `{clip(key)}` is missing.",
            spelling.gap_mend,
        )


def numbers_of(node: Node, role: str, cell: Cell, used: Array | bool = True) -> Array:
    """The numbers of a list, checked in the rows that are `used`; or a lone number, of shape ()."""
    items = node.each()
    plain = [item.value if type(item.value) in (int, float) else np.nan for item in items]
    numbers = np.array(plain, dtype=float)
    for index in np.flatnonzero(cell.misfits(numbers) & used).tolist():
        item = items[index]
        if cell is Cell.OPERAND and item.text.lower() in TRUTHS:
            numbers[index] = TRUTHS[item.text.lower()]
            continue
        if item is node and item.text.isidentifier() and isinstance(item.value, str):
            raise item.refusal(
                f"`{clip(item.text)}` is not a number, and it can't be a column because there is "
                "no `file`.",
                f"Add `file`, or give `{role}` a number or a list.",
            )
        if cell is Cell.COUNT and item.text.endswith("%") and "*" not in item.text:
            cause = f"`{clip(item.text)}` is a percentage, not a count."
            raise item.refusal(cause, f"Give `{role}` as a whole number.")
        numbers[index] = item.count(f"`{role}`") if cell is Cell.COUNT else item.number()
        if cell.misfits(numbers[index]):
            raise item.refusal(f"`{role}` can't be {clip(item.text)}.", f"Write {cell.value}.")
    return numbers if node.is_list else numbers.reshape(())


def _length(nodes: dict[str, Node]) -> int:
    lengths = {key: len(node.value) for key, node in nodes.items() if node.is_list}
    first, size = next(iter(lengths.items()), ("", 1))
    for key, length in lengths.items():
        if not length:
            raise nodes[key].refusal(
                f"The list of `{key}` is empty.", "Fill it, or leave `data` out to see the prior."
            )
        if length != size:
            raise nodes[key].refusal(
                f"The lists differ in length: `{first}` has {size:,} and `{key}` {length:,}.",
                "Give each list one entry for each row, or give one number for all rows.",
            )
    return size


def _outcomes(node: Node, cells: Categorical, used: Array, outcomes: Outcomes) -> Array:
    values = outcomes.read(cells).values
    if (unfit := np.isnan(values) & used).any():
        item = node.each()[int(np.argmax(unfit))]
        mend = outcomes.mend if node.is_list else "Add `file` if it names a column, or give a list."
        raise item.refusal(f"The outcome `{clip(item.text)}` is not {Cell.OUTCOME.value}.", mend)
    outcomes.record(cells.only(used), ones(int(used.sum())), partial(_first_row, cells))
    if not node.is_list and outcomes.node and not outcomes.occurs:
        raise node.refusal(
            f"`outcome: {clip(node.text)}` names a column, and there is no `file` here.",
            "Add `file`, or give `outcome` a list with an entry for each row.",
        )
    return values if node.is_list else values.reshape(())


def _first_row(cells: Categorical, text: str) -> str:
    return f"Row {np.argmax(cells.where(text.__eq__)) + 1}"
