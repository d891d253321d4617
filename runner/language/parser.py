"""Parsing text into a syntax tree by precedence climbing, with Python's precedence."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from runner.core.errors import clip, refusal
from runner.core.parameter import Element
from runner.language.evaluate import check_power
from runner.language.syntax import KEYWORDS, Binary, Call, Compare, Expr, Name, Number, Text, Unary
from runner.language.tokens import MAX_TOKENS, Token, TokenCursor

# A parser recurses at each bracket, and must stay well within Python's limit on recursion.
MAX_NESTING = 50
# Trees are walked by recursion, and a long sum is as tall as it has terms.
MAX_HEIGHT = 200

_STRING = r"""(?:"[^"]*"|'[^']*')"""
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?:\s*%)?)
    | (?P<name>`[^`]+`(?=\s*=[^=])|[^\W\d]\w*+(?:(?:\.++\w++)++(?!\s*\())?)
    | (?P<text>{_STRING})
    | (?P<label>\[\s*{_STRING}\s*\]|\[[^\[\]"]*\])
    | (?P<symbol>\*\*|[<>=!]=|[-+*/^<>=(),~])
    | (?P<other>\S)
    )""",
    re.VERBOSE,
)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# How tightly `not`, a comparison and a sign bind, on the scale of `_BINDING`. Higher is tighter.
_NOT, _COMPARISON, _SIGN = 3, 4, 7
_BINDING = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6, "^": 8, "**": 8}
_BINDING |= dict.fromkeys(_COMPARISONS, _COMPARISON)
_MENDS = {
    ".": "There are no attributes or methods. Write a call, such as `mean(p)`.",
    "=": "Write `==` to compare.",
    "&": "Write `and`.",
    "|": "Write `or`. For the probability of A given B, write `P(A and B) / P(B)`.",
    "!": "Write `not`.",
    "%": "`%` may only follow a number, as in `2.5%`.",
    '"': "Close the quote.",
    "'": "Close the quote.",
    ",": "Write numbers with a decimal point and no thousands marks, as in `1500.5`.",
    ")": "Match each `)` with a `(`.",
    "[": "Write a label in closed brackets after a name, as in `p[A]`.",
    "−": "Write the plain minus sign `-`.",
    "×": "Write `*`.",
    "≤": "Write `<=`.",
    "≥": "Write `>=`.",
    "“": 'Write plain quotes: `"`.',
    "‘": "Write plain quotes: `'`.",
}


# Variants and aliases repeat the same text.
@lru_cache(maxsize=256)
def parse(source: str, *, relation: bool = False) -> Expr:
    """Parse an expression or, with `relation`, a likelihood line `data ~ distribution`."""
    parser = _Parser(source)
    tree = parser.expression(0)
    if relation:
        parser.expect("~", "Write a likelihood as `data ~ distribution(...)`.")
        tree = Binary("~", tree, parser.expression(0), source=source.strip())
    if parser.next.kind != "end":
        raise parser.unexpected(
            "Put an operator such as `*` between two values, and quote a name of several words."
        )
    return tree


def _tokens(source: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(source.rstrip()):
        kind = str(match.lastgroup)
        yield Token("symbol" if match[kind] in KEYWORDS else kind, match[kind], match.start(kind))


def _number(text: str) -> float:
    if not text.endswith("%"):
        return float(text)
    # Moving the decimal point in the text keeps 7% equal to 0.07, which dividing might not.
    digits, _, exponent = text[:-1].strip().lower().partition("e")
    return float(f"{digits}e{float(exponent or 0) - 2:.0f}") if len(exponent) < 9 else float("nan")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_STRING, text) else text


class _Parser(TokenCursor):
    noun, mends = "expression", _MENDS

    def __init__(self, source: str) -> None:
        super().__init__(source, _tokens(source))
        self.height = 0
        # `a < b < c` holds `b` twice, so nesting such comparisons doubles a tree at each level.
        self.repeated = 0

    def expression(self, binding: int) -> Expr:
        """Parse while operators bind tighter than `binding`. Leaves the height in `self.height`."""
        with self.nested(MAX_NESTING):
            return self.operations(binding)

    def operations(self, binding: int) -> Expr:
        start = self.next.start
        tree = self.operand()
        height = self.height
        chained: Expr | None = None
        size = 0
        while self.next.kind == "symbol" and _BINDING.get(self.next.text, 0) > binding:
            operator = self.take().text.replace("**", "^")
            if chained is not None and operator in _COMPARISONS:
                self.repeated += size
                if len(self.tokens) + self.repeated > MAX_TOKENS:
                    raise self.too_long()
            before = self.index + self.repeated
            right = self.expression(_SIGN - 1 if operator == "^" else _BINDING[operator])
            size = self.index + self.repeated - before
            source = self.since(start)
            if operator not in _COMPARISONS:
                tree, chained = Binary(operator, tree, right, source=source), None
            elif chained is None:
                tree, chained = Compare(operator, tree, right, source=source), right
            else:
                further = Compare(operator, chained, right, source=source)
                tree, chained = Binary("and", tree, further, source=source), right
            if operator == "^":
                check_power(tree)
            height = max(height, self.height) + 1
            if height > MAX_HEIGHT:
                raise refusal(
                    f"This expression is past the limit of {MAX_HEIGHT} operations in a row.",
                    "Group its terms with brackets, or name its parts.",
                )
        self.height = height + 1
        return tree

    def operand(self) -> Expr:
        self.height = 0
        start = self.next.start
        for operator, binding in (("not", _NOT), ("-", _SIGN), ("+", _SIGN)):
            if self.accept(operator):
                return Unary(operator, self.expression(binding), source=self.since(start))
        if self.accept("("):
            inner = self.expression(0)
            self.expect(")", "Close the bracket with `)`.")
            return inner
        if self.next.kind not in ("number", "text", "name"):
            raise self.unexpected("Write a number, a name or a call there.")
        token = self.take()
        if token.kind == "number":
            return Number(_number(token.text), source=token.text)
        if token.kind == "text":
            return Text(token.text[1:-1], source=token.text)
        if self.accept("("):
            return replace(self.call(token.text), source=self.since(start))
        if self.next.kind == "label":
            label = _unquoted(self.take().text[1:-1].strip())
            return Name(Element(token.text, label), source=self.since(start))
        return Name(token.text, source=token.text)

    def call(self, function: str) -> Call:
        arguments: list[Expr] = []
        keywords: dict[str, Expr] = {}
        height = 0
        while not self.accept(")"):
            if arguments or keywords:
                self.expect(
                    ",",
                    f"Close `{clip(function)}(` with `)`, put commas between its arguments, "
                    'and quote a name of several words, as in "lung cancer".',
                )
            if self.next.kind != "end" and self.tokens[self.index + 1].text == "=":
                name = _unquoted(self.take().text)
                self.take()
                if name in keywords:
                    raise refusal(f"`{name}` is given twice to `{function}`.", "Remove one.")
                keywords[name] = self.expression(0)
            elif keywords:
                raise self.unexpected("Put arguments without a name before those with one.")
            else:
                arguments.append(self.expression(0))
            height = max(height, self.height)
        self.height = height
        return Call(function, tuple(arguments), tuple(keywords.items()))
