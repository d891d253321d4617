"""From a formula and its frame to design matrices, with the columns of R's `model.matrix`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, listing, refusal, suggest
from runner.data import Categorical
from runner.kinds.regression.frame import Column, Frame, in_stated_order, level_code
from runner.kinds.regression.variables import factor_of, numbers_of_rows
from runner.language import (
    Binary,
    Call,
    Expr,
    Name,
    Number,
    rewrite,
)
from runner.language.formula import GroupTerm, ModelFormula, Term, Variable, term_name
from runner.spec import Node

INTERCEPT = "Intercept"
# The stated limits, which lie well above real use and within a large machine's memory.
MAX_COLUMNS = 1_000
MAX_CELLS = 500_000_000
MAX_GROUP_COLUMNS = 40
MAX_GROUP_EFFECTS = 500_000


@dataclass(frozen=True)
class Coding:
    """How one variable enters a term: a number as itself, and a factor as a column a level."""

    variable: Variable
    # For a factor, the code of the level that each column marks.
    marked: Sequence[int] | None = None
    # Under sum coding, the level that is -1 in every column.
    negative: int | None = None


@dataclass(frozen=True)
class DesignColumn:
    """One column of a design matrix: a product of numbers and of factors' indicators."""

    # Such as `Intercept`, `log(x)` or `supp=VC:dose`.
    label: str
    # The intercept's is empty.
    term: Term
    # For each variable of the term, its coding and the level marked, which is None for a number.
    parts: tuple[tuple[Coding, int | None], ...] = ()


@dataclass(frozen=True)
class GroupFactor:
    """A grouping factor, with the columns whose coefficients vary between its levels."""

    term: Term
    # Such as `308`, or `A:x` for a combination. Only those that occur are levels.
    levels: Sequence[str]
    # Each level's codes in the term's factors, shaped (level, factor), in sorted order.
    combinations: Array
    columns: tuple[DesignColumn, ...]
    # The runs of `columns` whose effects are correlated. Each column is in one.
    blocks: tuple[range, ...]

    @property
    def name(self) -> str:
        """Its name in parameters, such as `Subject` or `batch:cask`."""
        return term_name(self.term)


class Design:
    """A formula's columns, with the levels and centring constants of the rows in use.

    Methods that take a `Frame` apply those to other rows, such as `frame.setting({"dose": 2})`.
    `levels` and `coding` are the spec's. With `absorbed`, as in an ordinal model, factors are coded
    as if there were an intercept, and it has no column.
    """

    def __init__(
        self,
        formula: ModelFormula,
        frame: Frame,
        levels: Node | None = None,
        coding: Node | None = None,
        *,
        absorbed: bool = False,
    ) -> None:
        self.formula, self.frame, self._coding, self._absorbed = formula, frame, coding, absorbed
        # The levels of each variable that is a factor, in order.
        self.levels: dict[Variable, Sequence[str]] = {}
        # Each variable's expression, with the constants of `center` and `scale` written in.
        self._trees: dict[Variable, Expr] = {}
        for variable in (formula.response, *formula.predictors):
            self._learn(variable, levels.get(variable.name) if levels else None)
        factors = [each.name for each in formula.predictors if each in self.levels]
        for name, _ in coding.items() if coding else ():
            if coding and name not in factors:
                cause = f"`coding` names `{clip(name)}`, which is not a factor of the formula."
                raise coding.key(name).refusal(cause, suggest(name, factors))

    def _learn(self, variable: Variable, stated: Node | None) -> None:
        tree = self._trees[variable] = rewrite(variable.tree, self._frozen)
        column = self.frame.columns[variable.tree.key] if isinstance(variable.tree, Name) else None
        if isinstance(column, Categorical):
            self.levels[variable] = column.levels
        elif variable.as_factor or (stated and variable not in self.formula.offsets):
            factor = factor_of(numbers_of_rows(tree, self.frame, variable.name))
            self.levels[variable] = in_stated_order(variable.name, factor, stated).levels

    def _frozen(self, node: Expr) -> Expr | None:
        if not isinstance(node, Call) or node.function not in ("I", "center", "scale"):
            return None
        inner = rewrite(node.arguments[0], self._frozen)
        if node.function == "I":
            return inner
        x = numbers_of_rows(inner, self.frame, node.source)
        centred = Binary("-", inner, Number(float(x.mean())), source=node.source)
        if node.function == "center":
            return centred
        if x.min() == x.max():
            raise refusal(
                f"`{clip(node.source)}` would divide by 0: every row in use has the same value.",
                "Remove it from the formula.",
            )
        return Binary("/", centred, Number(float(x.std(ddof=1))), source=node.source)

    def values(self, variable: Variable, frame: Frame | None = None) -> Column:
        """Return a variable in each row: floats, or a factor with the levels in `levels`."""
        frame, tree = frame or self.frame, self._trees[variable]
        if variable not in self.levels:
            return numbers_of_rows(tree, frame, variable.name)
        if isinstance(tree, Name) and isinstance(column := frame.columns[tree.key], Categorical):
            return column
        levels, held = self.levels[variable], factor_of(numbers_of_rows(tree, frame, variable.name))
        places = {label: place for place, label in enumerate(levels)}
        codes = [
            places[each] if each in places else level_code(variable.name, levels, each)
            for each in held.levels
        ]
        return Categorical(levels, np.array(codes)[held.codes])

    @cached_property
    def columns(self) -> tuple[DesignColumn, ...]:
        """The columns of the coefficients `b`, beginning with the intercept if there is one."""
        found = self._columns(self.formula.terms, self.formula.intercept or self._absorbed)
        return found[1:] if self._absorbed else found

    def matrix(
        self, frame: Frame | None = None, columns: Sequence[DesignColumn] | None = None
    ) -> Array:
        """Return `columns`, or those of a group factor, shaped (row, column) and not centred."""
        frame, columns = frame or self.frame, self.columns if columns is None else columns
        used = dict.fromkeys(variable for each in columns for variable in each.term)
        values = {variable: self.values(variable, frame) for variable in used}
        matrix = np.ones((len(columns), frame.size))
        for row, column in zip(matrix, columns, strict=True):
            for coding, level in column.parts:
                if not isinstance(x := values[coding.variable], Categorical):
                    row *= x
                elif coding.negative is None:
                    row *= x.codes == level
                else:
                    row *= np.subtract(x.codes == level, x.codes == coding.negative, dtype=float)
        return matrix.T

    def offset(self, frame: Frame | None = None) -> Array:
        """Return the sum of the offsets in each row, which is 0 if there are none."""
        frame = frame or self.frame
        each = (numbers_of_rows(self._trees[v], frame, v.name) for v in self.formula.offsets)
        return sum(each, np.zeros(frame.size))

    @cached_property
    def groups(self) -> tuple[GroupFactor, ...]:
        """One for each grouping factor, however many terms of the formula name it."""
        by_factor: dict[frozenset[Variable], list[GroupTerm]] = {}
        for each in self.formula.groups:
            by_factor.setdefault(frozenset(each.group), []).append(each)
        groups = tuple(map(self._group, by_factor.values()))
        if (count := sum(len(g.levels) * len(g.columns) for g in groups)) > MAX_GROUP_EFFECTS:
            raise refusal(
                f"The model has {count:,} random effects, past the limit of {MAX_GROUP_EFFECTS:,}.",
                "Let fewer terms vary, or keep a sample of the groups with `where`.",
            )
        return groups

    def _group(self, terms: Sequence[GroupTerm]) -> GroupFactor:
        term, name = terms[0].group, clip(term_name(terms[0].group))
        codes = self._codes(term, self.frame)
        combinations = codes[np.unique(_row_ranks(codes), return_index=True)[1]]
        labels = [self.levels[variable] for variable in term]
        levels = [
            ":".join(own[code] for own, code in zip(labels, row, strict=True))
            for row in combinations.tolist()
        ]
        if len(levels) == 1:
            raise refusal(
                f"The grouping factor `{name}` has only one level, `{clip(levels[0])}`, in the "
                "rows in use.",
                "Remove its term from the formula, or loosen `where`.",
            )
        columns: list[DesignColumn] = []
        blocks: list[range] = []
        for each in terms:
            start = len(columns)
            columns += self._columns(each.terms, each.intercept)
            run = range(start, len(columns))
            blocks += [run] if each.correlated else [range(at, at + 1) for at in run]
        if twice := _repeated(columns):
            raise refusal(
                f"`{clip(twice)}` varies by `{name}` in two terms of the formula.",
                f"Keep one. A term has an intercept unless it has `0 +`: `(0 + x | {name})`.",
            )
        if len(columns) > MAX_GROUP_COLUMNS:
            raise refusal(
                f"{len(columns):,} coefficients vary by `{name}`, past the limit of "
                f"{MAX_GROUP_COLUMNS}.",
                f"For a factor `f` with many levels, write `(1 | {name}) + (1 | {name}:f)`.",
            )
        return GroupFactor(term, levels, combinations, tuple(columns), tuple(blocks))

    def group_codes(self, group: GroupFactor, frame: Frame | None = None) -> Array:
        """Return each row's place among a group's levels. Refuses a combination that is new."""
        codes = self._codes(group.term, frame or self.frame)
        if len(group.term) == 1:
            return codes[:, 0]
        known = len(group.levels)
        ranks = _row_ranks(np.concatenate([group.combinations, codes]))
        if ranks.max() >= known:
            raise refusal(
                f"This would give some rows a level of `{clip(group.name)}` that the data lack.",
                f"Set all of {listing(each.name for each in group.term)} to a combination that "
                "occurs, or ask about `u` itself.",
            )
        return ranks[known:]

    def _codes(self, term: Term, frame: Frame) -> Array:
        factors = (self.values(variable, frame) for variable in term)
        return np.column_stack([each.codes for each in factors if isinstance(each, Categorical)])

    def _columns(self, terms: Sequence[Term], intercept: bool) -> tuple[DesignColumn, ...]:
        coded = list(self._codings(terms, intercept))
        widths = [math.prod(len(each.marked or [0]) for each in own) for own in coded]
        count = sum(widths) + intercept
        if count > MAX_COLUMNS or count * self.frame.size > MAX_CELLS:
            widest = clip(term_name(terms[widths.index(max(widths))]))
            raise refusal(
                f"The formula gives {count:,} columns for {self.frame.size:,} rows, past the limit "
                f"of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. `{widest}` gives "
                f"{max(widths):,}.",
                "Use fewer terms. Model a factor with many levels as a random effect: `(1 | "
                f"{widest})`.",
            )
        columns = [DesignColumn(INTERCEPT, ())] * intercept
        for term, codings in zip(terms, coded, strict=True):
            choices: list[list[tuple[Coding, int | None]]] = [
                [(each, level) for level in each.marked] if each.marked else [(each, None)]
                for each in codings
            ]
            # The first variable's levels change fastest, as in R.
            for backwards in product(*reversed(choices)):
                parts = backwards[::-1]
                label = ":".join(self._label(each.variable, level) for each, level in parts)
                columns.append(DesignColumn(label, term, parts))
        if twice := _repeated(columns):
            raise refusal(
                f"Two coefficients would both be named `{clip(twice)}`.",
                "Remove one of their terms, or rename the column.",
            )
        return tuple(columns)

    def _label(self, variable: Variable, level: int | None) -> str:
        return variable.name if level is None else f"{variable.name}={self.levels[variable][level]}"

    def _codings(self, terms: Sequence[Term], intercept: bool) -> Iterator[list[Coding]]:
        """Code each term by the rule of Chambers and Hastie (1992, section 2.4.1), as R does.

        A factor has contrasts if an earlier term holds the rest of its term, and otherwise a
        column for every level. Without an intercept, the first factor has every level too.
        """
        for place, term in enumerate(terms):
            codings = []
            for variable in term:
                if variable not in self.levels:
                    codings.append(Coding(variable))
                    continue
                rest = set(term) - {variable}
                has_margin = not rest or any(rest.issubset(each) for each in terms[:place])
                codings.append(self._factor_coding(variable, contrasts=has_margin and intercept))
                intercept = True
            yield codings

    def _factor_coding(self, variable: Variable, *, contrasts: bool) -> Coding:
        levels = self.levels[variable]
        if len(levels) == 1:
            raise refusal(
                f"The factor `{clip(variable.name)}` has only one level, `{clip(levels[0])}`, in "
                "the rows in use, so it has no effect to estimate.",
                "Remove it from the formula, or loosen `where`.",
            )
        every = Coding(variable, range(len(levels)))
        if not contrasts:
            return every
        stated = self._coding
        if stated and (stated.text or stated.text_of(variable.name)) == "sum":
            return Coding(variable, range(len(levels) - 1), len(levels) - 1)
        return replace(every, marked=range(1, len(levels)))


def _repeated(columns: Sequence[DesignColumn]) -> str | None:
    seen: set[str] = set()
    for column in columns:
        if column.label in seen:
            return column.label
        seen.add(column.label)
    return None


def _row_ranks(codes: Array) -> Array:
    """Number the distinct rows of whole numbers shaped (row, factor), in sorted order."""
    ranks = np.zeros(len(codes), np.intp)
    for column in codes.T:
        ranks = np.unique(ranks * (column.max() + 1) + column, return_inverse=True)[1]
    return ranks
