"""Model formulas in the notation of Wilkinson and Rogers (1973), with lme4's group terms.

A formula is parsed into sets of terms, and is never run. A call in it, such as `log(x)`, is an
expression of the one language.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from runner.core.errors import clip, refusal
from runner.language.formula_calls import WORD, end_of_call, parse_call
from runner.language.parser import MAX_NESTING
from runner.language.syntax import Call, Expr, Name, names_in
from runner.language.tokens import Token, TokenCursor

# Each `*` doubles the terms, so a short formula could otherwise ask for more than memory holds.
MAX_TERMS = 1_000
# Terms formed on the way, with repeats. A sum of MAX_TERMS columns forms a quarter of this.
_MAX_FORMED = 2 * MAX_TERMS**2

_TOKEN = re.compile(
    rf"""\s*(?:(?P<call>{WORD})\s*\(|(?P<name>`\s*+[^`]+`|{WORD})|(?P<number>[0-9][\w.]*)"""
    r"|(?P<symbol>\|\||\*\*|\S))"
)
# How tightly each operator binds, as in R. Higher is tighter.
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, ":": 3, "^": 4, "**": 4}
_TERM_MEND = "Join terms with `+`, and put backticks round a column whose name is not one word."
_MENDS = {
    ".": "Name each column: a formula has no `.` for all the others.",
    "|": "Put a random-effects term in brackets, as in `y ~ x + (1 | subject)`. Give `trials`, "
    "`se` or `event` in `data`.",
    "`": "Close the backtick, with a column's name inside.",
    '"': "Put backticks, not quotes, round a column's name.",
    "~": "Write one `~`, with the response before it: `y ~ x`.",
    "=": "Write `~` between the response and the terms: `y ~ x`.",
    ")": "Match each `)` with a `(`.",
    "%": "Write `a/b` for `b` nested in `a`.",
}


@dataclass(frozen=True)
class Variable:
    """A column, or an expression in columns, that a formula uses."""

    # The expression, without any `factor()` or `offset()` round it.
    tree: Expr
    # Its name in parameters: as written, without backticks and without `factor()`.
    name: str = field(compare=False)
    # Whether the formula makes it a factor. A column of text is one in any case.
    as_factor: bool = False


# The product of some variables, in the order that the formula first names them.
type Term = tuple[Variable, ...]


def term_name(term: Term) -> str:
    """Return a term's name, such as `supp:dose`."""
    return ":".join(variable.name for variable in term)


@dataclass(frozen=True)
class GroupTerm:
    """`(terms | group)`: coefficients that vary between the levels of a factor."""

    # The factors whose combinations are the levels. `(1 | a/b)` gives two group terms.
    group: Term
    intercept: bool
    terms: tuple[Term, ...]
    # False for `||`.
    correlated: bool


@dataclass(frozen=True)
class ModelFormula:
    """A parsed formula. Its terms are in R's order: by degree, and then as written."""

    response: Variable
    intercept: bool
    terms: tuple[Term, ...]
    groups: tuple[GroupTerm, ...]
    offsets: tuple[Variable, ...]

    @property
    def predictors(self) -> list[Variable]:
        """Each variable on the right of the `~` once, groups and offsets among them."""
        terms = [*self.terms, *(t for each in self.groups for t in (*each.terms, each.group))]
        return list(dict.fromkeys(v for term in (*terms, self.offsets) for v in term))


def columns_of(variables: Iterable[Variable]) -> list[str]:
    """Return the name of each column that these variables use, once."""
    return list(dict.fromkeys(name for each in variables for name in names_in(each.tree)))


def parse_formula(source: str) -> ModelFormula:
    """Parse `response ~ terms`."""
    parser = _FormulaParser(source)
    if parser.next.kind not in ("name", "call"):
        raise parser.unexpected("Begin with the response, as in `y ~ x`.")
    response = parser.variable()
    parser.expect(
        "~",
        "Write one response and then `~`, as in `y ~ x`. Arithmetic goes inside `I(...)`, and "
        "backticks go round a column whose name is not one word.",
    )
    whole = parser.whole()
    terms = parser.in_order(whole.terms)
    formula = ModelFormula(
        response, whole.intercept is not False, terms, whole.groups, whole.offsets
    )
    if any(each.tree == response.tree for each in formula.predictors):
        raise refusal(
            f"`{clip(response.name)}` is both the response and a predictor.",
            "Remove it from the right of the `~`.",
        )
    return formula


def parse_terms(source: str) -> tuple[Term, ...]:
    """Parse terms alone, such as `a * b`. Each term's variables are in this text's order."""
    parser = _FormulaParser(source)
    return parser.in_order(parser.plain(parser.whole()))


type _Products = tuple[frozenset[Variable], ...]


@dataclass(frozen=True)
class _Sum:
    """What part of a formula comes to. `intercept` is None where that part does not say."""

    terms: _Products = ()
    intercept: bool | None = None
    groups: tuple[GroupTerm, ...] = ()
    offsets: tuple[Variable, ...] = ()


def _tokens(source: str) -> Iterator[Token]:
    """Split a formula, keeping each call whole."""
    at = 0
    while match := _TOKEN.match(source, at):
        kind, at = str(match.lastgroup), match.end()
        if kind == "call":
            at = end_of_call(match[kind], source, at)
        yield Token(kind, source[match.start(kind) : at], match.start(kind))


class _FormulaParser(TokenCursor):
    noun, mends = "formula", _MENDS

    def __init__(self, source: str) -> None:
        super().__init__(source, _tokens(source))
        # The first spelling of each variable, with its place among them.
        self.seen: dict[Variable, tuple[int, Variable]] = {}
        self.formed = 0

    def distinct[T](self, terms: Iterable[T]) -> tuple[T, ...]:
        """Return each term once, and refuse too many."""
        found: dict[T, None] = {}
        for term in terms:
            found[term] = None
            self.formed += 1
            if len(found) > MAX_TERMS or self.formed > _MAX_FORMED:
                raise refusal(
                    f"Multiplied out, this formula is past the limit of {MAX_TERMS:,} terms.",
                    "Keep the interactions of low order, as `(a + b + c)^2` does.",
                )
        return tuple(found)

    def products(self, left: _Products, right: _Products) -> _Products:
        return self.distinct(one | other for one in left for other in right)

    def in_order(self, terms: _Products) -> tuple[Term, ...]:
        return tuple(
            tuple(first for _, first in sorted(self.seen[each] for each in term))
            for term in sorted(terms, key=len)
        )

    def variable(self) -> Variable:
        token = self.take()
        name = " ".join(token.text.replace("`", "").split())
        if token.kind == "name":
            found = Variable(Name(token.text.strip("`"), source=name), name)
        elif isinstance(tree := parse_call(token.text), Call) and tree.function == "factor":
            found = Variable(tree.arguments[0], name[name.index("(") + 1 : -1].strip(), True)
        else:
            found = Variable(tree, name)
        return self.seen.setdefault(found, (len(self.seen), found))[1]

    def whole(self) -> _Sum:
        found = self.sum(0)
        if self.next.kind != "end":
            raise self.unexpected(_TERM_MEND)
        return found

    def sum(self, binding: int) -> _Sum:
        """Parse while operators bind tighter than `binding`."""
        with self.nested(MAX_NESTING):
            left = _Sum() if not binding and self.next.text in ("+", "-") else self.operand()
            while self.next.kind == "symbol" and _BINDING.get(self.next.text, 0) > binding:
                operator = self.take().text
                if operator in ("^", "**"):
                    left = self.power(left)
                else:
                    left = self.combined(operator, left, self.sum(_BINDING[operator]))
        return left

    def operand(self) -> _Sum:
        if self.next.kind in ("name", "call"):
            variable = self.variable()
            if isinstance(variable.tree, Call) and variable.tree.function == "offset":
                return _Sum(offsets=(replace(variable, tree=variable.tree.arguments[0]),))
            return _Sum((frozenset([variable]),))
        if self.next.text in ("0", "1"):
            return _Sum(intercept=self.take().text == "1")
        self.expect(
            "(",
            "Write a column, a call, `0` or `1` there. Arithmetic goes inside `I(...)`, and "
            "backticks go round a column whose name is not one word.",
        )
        inner = self.sum(0)
        if self.next.text in ("|", "||"):
            inner = self.grouped(inner, correlated=self.take().text == "|")
        self.expect(")", f"Close the bracket with `)`. {_TERM_MEND}")
        return inner

    def grouped(self, varying: _Sum, *, correlated: bool) -> _Sum:
        terms = self.in_order(self.plain(replace(varying, intercept=None)))
        intercept, start = varying.intercept is not False, self.index
        groups = self.in_order(self.plain(self.sum(0)))
        if not groups or not (terms or intercept):
            raise refusal(
                "A random-effects term of this formula is empty.", "Write it as `(1 | group)`."
            )
        # A group is named in the order that it is written, whatever came before it.
        written = [each.text.replace("`", "") for each in self.tokens[start : self.index]]
        places = {name: place for place, name in reversed(list(enumerate(written)))}
        factors = (
            tuple(
                replace(each, as_factor=True)
                for each in sorted(group, key=lambda each: places.get(each.name, len(written)))
            )
            for group in groups
        )
        return _Sum(groups=tuple(GroupTerm(each, intercept, terms, correlated) for each in factors))

    def plain(self, part: _Sum) -> _Products:
        """Return the terms of a part in which nothing else may stand."""
        if part.groups or part.offsets or part.intercept is not None:
            what = "A group term" if part.groups else "An offset" if part.offsets else "`0` or `1`"
            raise refusal(
                f"{what} can only be added to the formula `{clip(self.source.strip())}`: it can't "
                "be part of an interaction or of a random-effects term.",
                "Join it to the other terms with `+`, as in `y ~ a * b + (1 + a | group)`.",
            )
        return part.terms

    def power(self, base: _Sum) -> _Sum:
        terms = single = self.plain(base)
        if len(single) == 1:
            name = clip(term_name(self.in_order(single)[0]))
            raise refusal(
                f"In a formula `^` crosses terms, so it would leave `{name}` as it is.",
                f"For a power, write `I({name}^2)`.",
            )
        if not re.fullmatch("[1-9][0-9]?", self.next.text):
            raise self.unexpected("Write the highest order of interaction, as in `(a + b + c)^2`.")
        for _ in range(min(int(self.take().text), len(single)) - 1):
            terms = self.products(single, terms)
        return _Sum(terms)

    def combined(self, operator: str, left: _Sum, right: _Sum) -> _Sum:
        if operator == "+":
            return _Sum(
                self.distinct(left.terms + right.terms),
                left.intercept if right.intercept is None else right.intercept,
                self.distinct(left.groups + right.groups),
                self.distinct(left.offsets + right.offsets),
            )
        if operator == "-":
            removed, present = set(self.plain(replace(right, intercept=None))), set(left.terms)
            if absent := self.in_order(tuple(t for t in right.terms if t not in present)):
                raise refusal(
                    f"`- {clip(term_name(absent[0]))}` removes a term that the formula does not "
                    "have before it.",
                    "Remove it. For a difference of columns, write `I(a - b)`.",
                )
            intercept = left.intercept if right.intercept is None else not right.intercept
            kept = tuple(term for term in left.terms if term not in removed)
            return replace(left, terms=kept, intercept=intercept)
        one, other = self.plain(left), self.plain(right)
        if operator == "/":
            return _Sum(self.distinct(one + self.products((frozenset().union(*one),), other)))
        crossed = self.products(one, other)
        return _Sum(crossed if operator == ":" else self.distinct(one + other + crossed))
