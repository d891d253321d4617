"""The data that a model names: numbers and lists in the spec, and the columns of a file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, refusal, suggest
from runner.data import DATA_OPTIONS, Categorical, Cell, Files, Reading, preview, read_table
from runner.data.comparisons import ColumnComparison, comparison_in
from runner.data.inline import cells_of, gaps_in, refuse_gaps
from runner.data.layouts import FILE_OPTIONS
from runner.data.ordering import steps_in_order
from runner.data.spelling import TRUTHS, Spelling
from runner.kinds.model.forms import Censoring, Form, Named
from runner.language import Expr, Name, Unary, rewrite
from runner.spec import Node

# Past this, squares and sums of the data overflow.
_MAX_SIZE = 1e100
# The key of each row's place among the values of `over`.
STEP = "#over"
_NO_GROUPS = ("by", "groups", "paired_by")


def inline_names(data: Node | None) -> list[str]:
    """The names that `data` gives to numbers and lists of its own."""
    return [name for name, _ in data.items() if not _is_option(data, name)] if data else []


def _is_option(data: Node, name: str) -> bool:
    """`columns` and `records` are also likely names for numbers, which no option takes."""
    if name in ("columns", "records"):
        return data[name].is_mapping or ("file" in data and isinstance(data[name].value, str))
    return name in DATA_OPTIONS


def check_options(data: Node, problems: Problems) -> None:
    """Add a problem for each option that a model's `data` can't have."""
    for key in _NO_GROUPS:
        if key in data:
            problems.add(
                f"`{key}` is a reserved name in `data`, and a `model` has no groups of its own.",
                'Give each group its own parameters, as in `where(arm == "B", b, a)`, or its own '
                "likelihood line. If this is a name for your numbers, choose another.",
                data.key(key).position,
            )
    for key in FILE_OPTIONS if "file" not in data else ():
        if key in data and _is_option(data, key):
            problems.add(
                f"`{key}` is for data in a file, and there is no `file` here.",
                f"Add `file`, or remove `{key}`.",
                data.key(key).position,
            )


class ModelInputs:
    """Reads the data names in `used` as arrays of floats, in which NaN is a missing entry.

    A comparison of labels or times becomes a name of its own, whose values are 1 and 0.
    """

    def __init__(self, data: Node, used: Collection[str], files: Files) -> None:
        # The columns and lists that index parameters, once they are read.
        self.indices: dict[str, Categorical] = {}
        self.data, self.files, self.spelling = data, files, Spelling(data)
        self.inline = [name for name in inline_names(data) if name in used]
        # `success` and `failure` are options unless the model names them.
        own = [n for n in inline_names(data) if n not in ("success", "failure") or n in used]
        self.options = data.changed(dict.fromkeys(own))
        self.header: list[str] = []
        self.samples: dict[str, list[str]] = {}
        if "file" in data:
            columns = [name for name in used if name not in self.inline]
            self.header, self.samples = preview(self.options, columns, files)
        self.comparisons: dict[str, ColumnComparison] = {}

    def with_comparisons_named(self, tree: Expr) -> Expr:
        """The tree with a name in place of each comparison that floats can't make."""

        def named(node: Expr) -> Expr | None:
            if not (comparison := comparison_in(node, self._sample)):
                return None
            self.comparisons[repr(comparison)] = comparison
            return Name(repr(comparison), source=node.source)

        return rewrite(tree, named)

    def _sample(self, name: str) -> Sequence[str] | None:
        if name not in self.inline:
            return self.samples.get(name)
        levels = cells_of(self.data[name], name).levels
        return [text for text in levels if not self.spelling.lacks_value(text)]

    def read(
        self,
        names: Collection[str],
        flags: Collection[str],
        indices: Collection[str],
        problems: Problems,
    ) -> tuple[dict[str, Array], Sequence[str | float], Reading]:
        """The values of `names` and of the comparisons, the steps of `over`, and the account.

        `flags` are the columns that hold outcomes, and `indices` those that index parameters. The
        file is read once, for all of these.
        """
        data, values = self.data, {}
        # The columns that are compared as text, each under a key that no number has.
        texts = {
            f"#{name}": (name, Cell.LABEL if each.kind == "label" else Cell.TIME)
            for each in self.comparisons.values()
            for name in each.columns
        } | {f"[{name}]": (name, Cell.LABEL) for name in indices}
        labels: dict[str, Categorical] = {}
        for name in (name for name in self.inline if name in names):
            with problems.collecting():
                values[name] = read_inline(name, data[name], self.spelling)
        for key, (name, cell) in texts.items():
            if name in self.inline:
                refuse_gaps(
                    data[name], name, gaps_in(data[name], name, cell, self.spelling), self.spelling
                )
                labels[key] = cells_of(data[name], name)
        wanted = {key: each for key, each in texts.items() if key not in labels} | {
            name: (name, Cell.OUTCOME if name in flags else Cell.OPERAND)
            for name in names
            if name in self.samples
        }
        if (over := data.get("over")) and over.is_list:
            labels[STEP] = cells_of(over, "over")
            if (gaps := gaps_in(over, "over", Cell.TIME, self.spelling)).any():
                item = over.value[int(np.argmax(gaps))]
                raise item.refusal("A value of `over` is missing.", "Fill it in.")
        elif over and "file" not in data:
            mend = "Add `file`, or give `over` a list with an entry for each row."
            raise over.refusal("`over` names a column, and there is no `file` here.", mend)
        elif over and wanted:
            wanted["over"] = over.text, Cell.TIME
        reading = Reading()
        if wanted and not problems.found:
            table, reading = read_table(self.options, wanted, self.files)
            columns = {key if key == "over" else name: name for key, (name, _) in wanted.items()}
            reading = replace(reading, account={**reading.account, "columns": columns})
            table = table.complete()
            values |= table.numbers
            labels |= {STEP if key == "over" else key: x for key, x in table.labels.items()}
        if problems.found:
            return values, (), reading
        self.indices = {name: labels[f"[{name}]"] for name in indices}
        values |= {name: self._compared(each, labels) for name, each in self.comparisons.items()}
        steps: Sequence[str | float] = ()
        if STEP in labels:
            steps, places = steps_in_order(labels[STEP].levels, data)
            values[STEP] = places[labels[STEP].codes]
        return values, steps, reading

    def _compared(self, comparison: ColumnComparison, labels: Mapping[str, Categorical]) -> Array:
        cells = [labels[f"#{name}"] for name in comparison.columns]
        names = " and ".join(f"`{clip(name)}`" for name in comparison.columns)
        if len({len(each.codes) for each in cells} - {1}) > 1:
            raise refusal(f"{names} differ in length.", "Give each list one entry for each row.")
        has_rows = any(n not in self.inline or self.data[n].is_list for n in comparison.columns)
        literal = comparison.literal
        is_label = comparison.kind == "label"
        if (
            literal
            and is_label
            and not comparison.finds_literal(cells[0], self.spelling)
            and has_rows
        ):
            mend = suggest(literal, sorted(cells[0].levels[:2000]))
            raise refusal(f"{names} is never `{clip(literal)}`.", mend)
        key = comparison.sort_key([[text for each in cells for text in each.levels]])
        values, missing, unfit = comparison.evaluate(cells, key, self.spelling, ())
        if unfit.any():
            odd = next(text for each in cells for text in each.levels if key(text) is None)
            mend = "Write the column and what it is compared with in the same format."
            raise refusal(f"In {names}, {comparison.misfit(odd)}", mend)
        return np.where(missing, np.nan, values).reshape(-1 if has_rows else ())


def read_inline(name: str, node: Node, spelling: Spelling) -> Array:
    """A number, of shape (), or a list, in which a missing entry is NaN."""
    if node.is_mapping or (node.is_list and not node.value):
        raise node.refusal(
            f"`{clip(name)}` is {'a mapping' if node.is_mapping else 'an empty list'}.",
            "Give it a number, or a list with an entry for each row.",
        )
    gaps = gaps_in(node, name, Cell.OPERAND, spelling)
    if spelling.fill is None:
        refuse_gaps(node, name, gaps, spelling)
    fill = np.nan if spelling.fill is None else spelling.fill
    items = zip(node.each(), gaps.tolist(), strict=True)
    column = np.array([fill if gap else _entry(name, item, item is node) for item, gap in items])
    if (huge := np.flatnonzero(np.abs(column) > _MAX_SIZE)).size:
        raise node.each()[huge[0]].refusal("This is past the limit of 1e100.", "Use larger units.")
    return column if node.is_list else column.reshape(())


def _entry(name: str, item: Node, alone: bool) -> float:
    text = item.text.strip()
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    if text.isidentifier():
        raise item.refusal(
            f"`{clip(text)}` is not a number.",
            f"A file's columns are used by name: write `{clip(text)}` in the likelihood, with "
            "`file` in `data`."
            if alone
            else f'Text can only be compared, as in `({name} == "{clip(text)}")`.',
        )
    return item.number()


def flags_in(relations: list[tuple[str, Form]]) -> Iterator[str]:
    """The columns that hold yes or no."""
    for observed, form in relations:
        if isinstance(form, Named) and form.family.name == "bernoulli":
            yield observed
        for flag in form.arguments if isinstance(form, Censoring) else ():
            match flag:
                case Name(key) | Unary("not", Name(key)):
                    yield key
