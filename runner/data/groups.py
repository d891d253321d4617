"""Labels that are made from others: by combining several columns, and by `labels`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from runner.core.errors import clip, listing
from runner.data.layouts import Cell, TableRequest
from runner.data.spelling import Spelling, likeness
from runner.data.table import Categorical, DataTable
from runner.spec.nodes import Node


class GroupLabels:
    """Splits a list such as `by: [supp, dose]` into its columns, and joins them once they are read.

    `request` is what to read. `has_label` says that the data are one of `groups`.
    """

    def __init__(self, request: TableRequest, *, has_label: bool) -> None:
        self.data = data = request.data
        # For each key that is made, the name of each of its columns under that column's own key.
        self.parts: dict[str, dict[str, str]] = {}
        cells, columns = dict(request.cells), dict(request.columns)
        for key, cell in request.cells.items() if "file" in data else ():
            if cell is Cell.LABEL and key not in columns and data[key].is_list:
                names = [each.text for each in data[key].value]
                if not names or not all(names):
                    cause = f"With `file`, `{key}` names a column or lists several."
                    raise data[key].refusal(cause, f"Write `{key}: [arm, site]`.")
                self.parts[key] = {f"{key} {n}": name for n, name in enumerate(names, 1)}
                del cells[key]
                cells |= dict.fromkeys(self.parts[key], cell)
                columns |= self.parts[key]
        self.request = replace(request, cells=cells, columns=columns)
        self.renamings: dict[str, dict[object, tuple[str, str]]] = {}
        if "labels" in data and data["labels"].is_mapping:
            key = "category" if "category" in cells else "by"
            if key not in data and not has_label:
                cause = "`labels` renames groups, and these data have none."
                raise data.key("labels").refusal(cause, "Add `by`, or remove `labels`.")
            own = self.parts.setdefault(key, {key: data.text_of(key)})
            self.renamings = {part: self._renaming(data["labels"], own, part) for part in own}
        self.has_label = has_label
        self._renamed: set[str] = set()
        self._combinations: dict[tuple[str, str], tuple[str, ...]] = {}

    def _renaming(
        self, labels: Node, names: dict[str, str], part: str
    ) -> dict[object, tuple[str, str]]:
        """Each old label with its new one, under the old as it stands and under its likeness."""
        for name, node in labels.items():
            if node.is_mapping and name not in names.values():
                raise labels.key(name).refusal(
                    f"`{clip(name)}` is not a column of `by`.",
                    "Write `labels: {0: No, 1: Yes}`, or put that under a column of `by`.",
                )
        entries = labels.items() + (labels[names[part]].items() if names[part] in labels else [])
        pairs = [(old, node) for old, node in entries if not node.is_mapping]
        for old, node in pairs:
            if not node.text.strip():
                raise node.refusal(
                    f"`{clip(old)}` has no new label.",
                    "Give it a new label, or remove it from `labels`.",
                )
        keys: list[Callable[[str], Any]] = [str] if Spelling(self.data).exact else [likeness, str]
        return {key(old): (old, node.text.strip()) for key in keys for old, node in pairs}

    def _new_label(self, part: str, text: str) -> str:
        renaming = self.renamings[part]
        old, new = renaming.get(text) or renaming.get(likeness(text)) or (text, text)
        self._renamed.add(old)
        return new

    def applied(self, table: DataTable) -> DataTable:
        """A batch of `request`, with each list as one column, labelled as in `OJ, 0.5`."""
        labels = dict(table.labels)
        for part in self.renamings.keys() & labels.keys():
            labels[part] = labels[part].renamed(partial(self._new_label, part))
        for key, parts in self.parts.items():
            if key not in parts:
                labels[key] = self._combined(key, [labels.pop(part) for part in parts])
        return replace(table, labels=labels)

    def _combined(self, key: str, parts: list[Categorical]) -> Categorical:
        codes = firsts = np.zeros(len(parts[0].codes), np.intp)
        for part in parts:
            _, firsts, codes = np.unique(
                codes * len(part.levels) + part.codes, return_index=True, return_inverse=True
            )
        levels = []
        for row in firsts.tolist():
            texts = tuple(part.text(row) for part in parts)
            levels.append(label := ", ".join(texts))
            if self._combinations.setdefault((key, label), texts) != texts:
                raise self.data[key].refusal(
                    f"Two combinations of these columns would both be labelled `{clip(label)}`.",
                    "Rename the values that hold a comma.",
                )
        return Categorical(levels, codes)

    def notes(self) -> list[str]:
        """A note, if `labels` renames a value that no row holds."""
        stated = (old for renaming in self.renamings.values() for old, _ in renaming.values())
        unused = [old for old in dict.fromkeys(stated) if old not in self._renamed]
        if self.has_label or not unused:
            return []
        return [f"`labels` renames {listing(unused)}, which no row contains."]
