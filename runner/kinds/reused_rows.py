"""Refusing `posterior(ID)` as a prior for rows that it has already counted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

from runner.core.errors import Position, SpecError, clip, refusal
from runner.core.model import Model
from runner.data import Cell, Files, Layout, read_totals
from runner.data.computed import header_names
from runner.data.layouts import FILE_OPTIONS, tables_of
from runner.kinds.context import Context
from runner.language.references import ForeignId
from runner.spec import Analysis, Node
from runner.spec.references import references

# The roles that hold what was observed. Sizes and labels may serve two sets of observations.
_OBSERVED = ("successes", "failures", "outcome", "events", "value", "mean", "estimate")
# So many earlier filters are joined in one reading, well within the limits on an expression.
_FILTERS_AT_ONCE = 50
_ROW_COUNT = Layout({"rows": Cell.COUNT}, dict, {"rows": 1})


class _ObservedRows(NamedTuple):
    """The observations that one table of an analysis takes from files."""

    table: Node
    # Each file's name by its SHA-256, which is the same however a file is named or copied.
    files: Mapping[str, str]
    columns: frozenset[str]


def refuse_reused_rows(analysis: Analysis, model: Model, context: Context) -> None:
    """Refuse an analysis that reads rows which its prior rests on, at any remove."""
    if analysis.label is None:
        context.built[analysis.id] = analysis, model
    if (data := analysis.settings.get("data")) is None or "hypotheses" in analysis.settings:
        return
    for id, position in references(analysis.settings).items():
        earlier = list(_ancestors(id, context))
        for other, (their_data, *_) in earlier:
            # Equal numbers may be those of a replication, but an alias is the very same data.
            if their_data.position == data.position and not model.files:
                raise _counted_twice(id, other, "the same data", "Give it new data", position)
        theirs = [(other, rows) for other, read in earlier for rows in _rows(*read)]
        for own in _rows(data, model, context):
            _check(own, theirs, id, position, context.files)


def _ancestors(id: str, context: Context) -> Iterator[tuple[str, tuple[Node, Model, Context]]]:
    """Yield an analysis and those that its prior rests on, where they have data."""
    chain, seen = [(id, context)], set()
    for name, own in chain:
        if isinstance(name, ForeignId):
            own = own.upstream(name).context
        local = name.id if isinstance(name, ForeignId) else name
        if local in own.built and (own.upstream, local) not in seen:
            seen.add((own.upstream, local))
            analysis, model = own.built[local]
            chain += [(other, own) for other in references(analysis.settings)]
            if data := analysis.settings.get("data"):
                yield name, (data, model, own)


def _rows(data: Node, model: Model, context: Context) -> Iterator[_ObservedRows]:
    for _, table in tables_of(data) if model.files else ():
        if "file" in table:
            hashes = context.files.fingerprints(table)
            columns = [table[role].text for role in _OBSERVED if role in table]
            columns = columns or [table.text_of(name, name) for name in model.data_names]
            yield _ObservedRows(
                table,
                {digest: name for name, digest in hashes.items()},
                frozenset(_source_of(name, table).casefold() for name in columns),
            )


def _source_of(role: str, table: Node) -> str:
    """The column that a role is computed from, as `x` is for `log(x)`; or else its expression."""
    names = header_names([role], table)
    if len(plain := [name for name in names if name.replace(".", "_").isidentifier()]) == 1:
        return plain[0]
    return table["columns"].text_of(role, role) if "columns" in table else role


def _check(
    own: _ObservedRows,
    theirs: Sequence[tuple[str, _ObservedRows]],
    id: str,
    position: Position,
    files: Files,
) -> None:
    by_files = defaultdict(list)
    for _, rows in theirs:
        # Their `where` may name their computed columns.
        if named := rows.table.get("columns"):
            kept = own.table["columns"].items() if "columns" in own.table else []
            own = own._replace(table=own.table.changed({"columns": named.changed(dict(kept))}))
    for other, rows in theirs:
        shared = tuple(name for digest, name in own.files.items() if digest in rows.files)
        sheets = {each.table.text_of("sheet").casefold() for each in (own, rows)}
        if shared and len(sheets) == 1 and _same_columns(own, rows):
            by_files[shared].append((other, rows.table.text_of("where").strip()))
    for names, readers in by_files.items():
        for some in batched(readers, _FILTERS_AT_ONCE, strict=False):
            if not _overlap(own.table, names, [where for _, where in some], files):
                continue
            for other, where in some:
                if _overlap(own.table, names, [where], files):
                    share = "some of " * (where != own.table.text_of("where").strip())
                    what = f"{share}the same rows of `{clip(names[0])}`"
                    raise _counted_twice(
                        id, other, what, _mend(own, other, where, names, files), position
                    )


def _same_columns(first: _ObservedRows, second: _ObservedRows) -> bool:
    """Compare what two tables observe. Custom models have no roles, and may share predictors."""
    if any(role in first.table for role in _OBSERVED):
        return bool(first.columns & second.columns)
    return first.columns <= second.columns or second.columns <= first.columns


def _both(first: str, second: str) -> str:
    return f"({first}) and ({second})" if first and second else first or second


def _overlap(table: Node, names: Sequence[str], filters: Sequence[str], files: Files) -> bool:
    """Say whether any of the `filters` keeps a row of a table's. An empty one keeps them all."""
    theirs = " or ".join(f"({each})" for each in filters) if all(filters) else ""
    if not (where := _both(table.text_of("where").strip(), theirs)):
        return True

    def written(text: str) -> Node:
        return replace(table["file"], value=text, text=text)

    kept = {key: table[key] for key in FILE_OPTIONS if key in table} | {
        "file": replace(table["file"], value=list(map(written, names))),
        "where": written(where),
        "missing": written("drop"),
    }
    # Each filter has been read alone, so what can be refused here is that they leave no row.
    with suppress(SpecError):
        return bool(read_totals(replace(table, value=kept), [_ROW_COUNT], files).totals.rows.any())
    return False


def _mend(own: _ObservedRows, other: str, where: str, names: Sequence[str], files: Files) -> str:
    if len(names) < len(own.files):
        return f"Name only files that `{other}` did not read"
    if where and _overlap(own.table, names, [f"not ({where})"], files):
        rest = _both(own.table.text_of("where").strip(), f"not ({where})")
        return f"Write `where: {rest}` in its `data`"
    return "Give the two analyses different rows with `where`"


def _counted_twice(id: str, other: str, what: str, mend: str, position: Position) -> SpecError:
    reader = f"`{id}`" if other == id else f"`{other}`, which `{id}` depends on,"
    return refusal(
        f"This analysis and {reader} read {what}, so `posterior({id})` would count them twice.",
        f"{mend}; or, to count them once, give this analysis the prior that `{other}` has.",
        position,
    )
