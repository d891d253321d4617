"""The columns that a formula names, each read as numbers or as a factor (R's model frame)."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, SpecError, clip, listing, nearest, refusal, suggest
from runner.data import (
    DATA_OPTIONS,
    Categorical,
    Cell,
    DataTable,
    Files,
    Reading,
    preview,
    read_table,
)
from runner.data.inline import cells_of
from runner.data.notation import is_number, plain_number
from runner.data.ordering import natural_order
from runner.data.spelling import Spelling, composed
from runner.language import Name
from runner.language.formula import ModelFormula, columns_of
from runner.results.inputs import MAX_ROWS_SHOWN, RawData
from runner.spec import Node

# The stated limit, which lies well above real use and within a large machine's memory.
MAX_ROWS = 20_000_000
# A column with this share of numbers among its rows holds numbers, and the rest are mistakes.
_MOSTLY_NUMBERS = 0.8
# So does one with this many different numbers, if they outnumber its different words.
_MANY_NUMBERS = 10
# A label that is a plain decimal, in its parts. `007` is a code, and `1,000` may be a thousand.
_DECIMAL = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.([0-9]+)|,([0-9]{1,2}))?")
_HAS_DIGIT = re.compile("[0-9]").search

type Column = Array | Categorical


@dataclass(frozen=True)
class Frame:
    """The rows in use. Each column is floats shaped (row,), or a factor with ordered levels."""

    columns: Mapping[str, Column]
    size: int

    def only(self, rows: Array | slice) -> Frame:
        """Return some of the rows. Factors keep all their levels."""
        columns = {
            name: each._replace(codes=each.codes[rows])
            if isinstance(each, Categorical)
            else each[rows]
            for name, each in self.columns.items()
        }
        return Frame(columns, len(np.empty(self.size, bool)[rows]))

    def shown(self) -> RawData | None:
        """Return the rows for the report to list, if they are few."""
        if self.size > MAX_ROWS_SHOWN:
            return None
        rows = {
            name: [each.levels[code] for code in each.codes]
            if isinstance(each, Categorical)
            else each.tolist()
            for name, each in self.columns.items()
        }
        return RawData(rows=rows)

    def setting(self, values: Mapping[str, float | str]) -> Frame:
        """Return the rows with each of these columns at one value: a number, or a level."""
        columns = dict(self.columns)
        for name, value in values.items():
            if isinstance(column := columns[name], Categorical):
                code = level_code(name, column.levels, value)
                columns[name] = column._replace(codes=np.broadcast_to(code, self.size))
            elif isinstance(value, str):
                raise refusal(
                    f"`{clip(name)}` is a column of numbers, and `{clip(value)}` is not one.",
                    "Give it a number, without quotes.",
                )
            else:
                columns[name] = np.broadcast_to(float(value), self.size)
        return Frame(columns, self.size)


def number_label(value: float) -> str:
    """Return the label of the level that a number stands for: `2` for 2.0."""
    return str(plain_number(value))


def _spellings(label: str) -> list[str]:
    """Return the ways that a file may have saved a label, beginning with the label itself."""
    truths = [label.lower(), label.title(), label.upper()] * (label.lower() in ("true", "false"))
    return [label, _tidy(label), *truths]


def level_code(name: str, levels: Sequence[str], value: float | str) -> int:
    """Return the place of a label or a number among a factor's levels, or refuse it."""
    label = composed(value.strip()) if isinstance(value, str) else number_label(value)
    for each in _spellings(label):
        if each in levels:
            return levels.index(each)
    raise refusal(f"`{clip(name)}` has no level `{clip(label)}`.", suggest(label, levels[:2000]))


def in_stated_order(name: str, factor: Categorical, stated: Node | None) -> Categorical:
    """Order a factor's levels as its entry in `levels` does, or else as groups are sorted.

    A level that is listed, and that no row has, is left out.
    """
    if stated is None:
        order = natural_order(factor.levels)
    else:
        listed = [composed(item.text.strip()) for item in stated.each()]
        places = {label: code for code, label in enumerate(factor.levels)}
        found = ([places[x] for x in _spellings(each) if x in places] for each in listed)
        order = [codes[0] for codes in found if codes]
        if len(set(order)) < len(order) or len(set(listed)) < len(listed):
            raise stated.refusal(f"A level of `{clip(name)}` is listed twice.", "Remove one.")
        if left := sorted(places.keys() - {factor.levels[code] for code in order}):
            near = nearest(left[0], set(listed) - places.keys())
            raise stated.refusal(
                f"`{clip(name)}` holds {listing(left, 8)}, which `levels` does not list.",
                f"Did you mean `{clip(left[0])}` for `{clip(near)}`?"
                if near
                else "List every level, or leave those rows out with `where`.",
            )
    return Categorical([factor.levels[code] for code in order], np.argsort(order)[factor.codes])


def read_frame(
    formula: ModelFormula,
    data: Node,
    files: Files,
    levels: Node | None = None,
    response: Cell = Cell.NUMBER,
    roles: Mapping[str, Cell] = frozendict(),
) -> tuple[Frame, Reading]:
    """Read the columns that a formula names, from a file or from the lists in `data`.

    `response` is the type of a response that is a bare column. Each of `roles` that `data` has,
    such as `trials`, becomes the column `#trials`. The role `count` repeats each row so often.
    """
    variables = [formula.response, *formula.predictors]
    names = columns_of(variables)
    # A list that the formula names is a column, even if a role has that name.
    lists = [] if "file" in data else names
    named = {role: data[role] for role in roles if role in data and role not in lists}
    spelling = Spelling(data)
    header, samples = _samples(data, [*names, *(n.text for n in named.values() if n.text)], files)
    _check_names(formula, data, levels, header, samples)
    bare = [each for each in variables if isinstance(each.tree, Name)]
    ordered = [name for name, _ in levels.items()] if levels else []
    free = columns_of(
        v for v in variables if v not in bare or not (v.as_factor or v.name in ordered)
    )
    wanted = {name: (name, _cell(samples[name], name not in free)) for name in names}
    if isinstance(formula.response.tree, Name) and response is not Cell.LABEL:
        name = formula.response.tree.key
        texts = samples[name]
        if response is not Cell.OUTCOME and texts and not any(map(_HAS_DIGIT, texts)):
            raise refusal(
                f"The response `{clip(name)}` contains text, not numbers: {listing(texts, 4)}.",
                "Use `kind: regression` with `family: bernoulli` for a binary response, or with "
                "`family: ordinal` for ordered categories. Otherwise name a column of numbers.",
            )
        wanted[name] = name, response
    constants = {}
    for role, node in named.items():
        if node.text in samples or ("file" in data and isinstance(node.value, str)):
            wanted[f"#{role}"] = node.text, roles[role]
        elif "file" not in data:
            wanted[f"#{role}"] = role, roles[role]
        else:
            constants[f"#{role}"] = _constant(role, node, roles[role])
    if "over" in data:
        over = data["over"].text
        wanted["#over"] = over if "file" in data or over in samples else "over", Cell.TIME

    case = names[0] if "count" in roles else None
    table, reading = read_table(data, wanted, files, case)
    for name in free:
        if name in table.labels and _is_mostly_numbers(table.labels[name].only(~table.dropped)):
            wanted[name] = name, Cell.NUMBER
            table, reading = _read_as_numbers(name, data, wanted, files)
    table = _cases(table.complete(), constants.pop("#count", 1))
    size = len(table.dropped)
    columns: dict[str, Column] = {k: np.full(size, x) for k, x in constants.items()}
    columns |= table.numbers
    for name, factor in table.labels.items():
        if name in names:
            if not spelling.exact:
                factor = factor.renamed(_tidy if wanted[name][1] is Cell.TIME else composed)
            factor = in_stated_order(name, factor, levels.get(name) if levels else None)
        columns[name] = factor
    shown = {key.lstrip("#"): name for key, name in reading.account.get("columns", {}).items()}
    account = {**reading.account, "columns": shown} if reading.account else {}
    return Frame(columns, size), replace(reading, account=account)


def _cases(table: DataTable, constant: float) -> DataTable:
    """Repeat each row as often as its `count` says, within the limit on rows."""
    counts = np.broadcast_to(table.numbers.get("#count", constant), len(table.dropped))
    if not 0 < (size := counts.sum()) <= MAX_ROWS:
        raise refusal(
            f"These data have {size:,.0f} cases, outside the limits of 1 and {MAX_ROWS:,}.",
            "Check any `count`. Aggregate very large data into counts, with `family: binomial` or "
            "`poisson`, or keep a sample with `where`.",
        )
    if (counts == 1).all():
        return table
    rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    return DataTable(
        {key: x[rows] for key, x in table.numbers.items()},
        {key: x.only(rows) for key, x in table.labels.items()},
        table.weights[rows],
        table.dropped[rows],
    )


def _check_names(
    formula: ModelFormula,
    data: Node,
    levels: Node | None,
    header: Sequence[str],
    held: Collection[str],
) -> None:
    """Refuse each name in the formula that is not `held`, and each in `levels` that is unknown."""
    variables, problems = [formula.response, *formula.predictors], Problems()
    where = f"`{clip(data['file'].written())}`" if "file" in data else "`data`"
    for name in columns_of(variables):
        if name not in held:
            mend = suggest(name, header) if header else "Give `data` a `file`, or a list for it."
            problems.add(f"The formula names `{clip(name)}`, and {where} has no such column.", mend)
    # Variants may share `levels`, and leave some of its columns out of their formulas.
    known = [*(each.name for each in variables), *held, *header]
    for name, _ in levels.items() if levels else ():
        if levels and name not in known:
            cause = f"`levels` names `{clip(name)}`, and {where} has no such column."
            problems.add(cause, suggest(name, dict.fromkeys(known)), levels.key(name).position)
    problems.raise_any()


def _samples(
    data: Node, names: Sequence[str], files: Files
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the names of all the columns, and some distinct texts of each of `names` there is."""
    if "file" in data:
        return preview(data, names, files)
    if "columns" in data:
        cause = "`columns` is for data in a file, and there is no `file` here."
        raise data.key("columns").refusal(cause, "Write the expression in the formula.")
    lists = [name for name, node in data.items() if node.is_list and name not in DATA_OPTIONS]
    lacks = Spelling(data).lacks_value
    return lists, {
        name: [text for text in cells_of(data[name], name).levels if not lacks(text)]
        for name in names
        if name in lists
    }


def _cell(texts: Sequence[str], is_factor: bool) -> Cell:
    """Return the type to read a column as, given some of its distinct texts."""
    if is_factor:
        # Labels that are numbers are read as times are, so that `NA` among them is missing.
        return Cell.TIME if all(map(_DECIMAL.fullmatch, texts)) else Cell.LABEL
    numbers = sum(map(is_number, texts))
    words = len(texts) - numbers
    return Cell.NUMBER if not words or numbers >= max(_MANY_NUMBERS, words) else Cell.LABEL


def _constant(role: str, node: Node, cell: Cell) -> float:
    if node.is_list:
        raise node.refusal(f"With `file`, `{role}` names one column.", "Give the column's name.")
    value = node.number()
    if cell.misfits(np.array(value)) or (cell is Cell.OUTCOME and value not in (0, 1)):
        raise node.refusal(f"`{role}` can't be {clip(node.text)}.", f"Write {cell.value}.")
    return value


def _is_mostly_numbers(column: Categorical) -> bool:
    numbers = int(column.where(is_number).sum())
    words = len(column.codes) - numbers
    return numbers >= _MOSTLY_NUMBERS * len(column.codes) or words == 1 < numbers


def _read_as_numbers(
    name: str, data: Node, wanted: Mapping[str, tuple[str, Cell]], files: Files
) -> tuple[DataTable, Reading]:
    """Read again, refusing a word in this column with the way to call the column a factor."""
    try:
        return read_table(data, wanted, files)
    except SpecError as error:
        more = f" If `{clip(name)}` holds labels, write `factor({clip(name)})` in the formula."
        problems = (replace(each, mend=each.mend + more) for each in error.problems)
        raise SpecError(*problems) from None


def _tidy(label: str) -> str:
    """Spell a number as a formula does, whichever program saved it: `2.0` is `2`."""
    if not (match := _DECIMAL.fullmatch(label)):
        return label
    return f"{match[1]}.{(match[2] or match[3] or '').rstrip('0')}".rstrip(".")
