"""Random inputs for each parser, and what must hold of them.

Each target makes one input from a random generator and checks it. It returns whether the input was
accepted, so that a parser that refuses everything can't pass. Where an input is sound by
construction, its meaning is checked too.
"""

import ast
import csv
import io
import signal
from contextlib import contextmanager
from itertools import combinations

import pytest

from runner.core.errors import SpecError
from runner.data import Cell, read_table
from runner.language import Binary, Call, Name, Number, Unary, constant, parse, walk
from runner.language.formula import parse_formula
from tests.data.conftest import Desk, cut_small

# An input is at most some tens of kilobytes, so this much CPU time means a hang.
MAX_SECONDS = 3
ODD_TEXT = [*"\0\t\n\r\x1a\x1f\x85\xa0\u2028\ufeff\\é²٣−“%#$?@{}", "İ", "🎉", "e\u0301"]


@contextmanager
def watched(source):
    """Stop a hang, and name the input in any failure."""

    def stop(*_):
        pytest.fail("This input takes too long.")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
    try:
        yield
    except BaseException as error:
        error.add_note(f"The input, of length {len(source)}: {source[:600]!r}")
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def attempt(function, *arguments):
    """The function's result, or None if it refuses with a cause and a mend."""
    try:
        return function(*arguments)
    except SpecError as error:
        assert all(each.cause and each.mend for each in error.problems)
        return None


def mutated(rng, text, pieces):
    """The text with a few spans deleted, replaced or repeated, now and then thousands of times."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 1, 2, 5, 12])
        piece = rng.choice(["", rng.choice(ODD_TEXT), text[start:end] * 2, *rng.sample(pieces, 3)])
        if rng.random() < 0.02:
            piece *= rng.choice([49, 51, 300, 5000])
        text = text[:start] + piece + text[end:]
    return text


EXPRESSION_PIECES = [
    *"+-*/^<>=(),~[]'\"`.%e19_ ",
    *("**", "<=", "==", " and ", " or ", "not ", "p[A]", 'p["a]"]', "f(", "a=", "`a b`=", "a.b"),
    *("1e999", "1e-999%", "9^9", "0^-1", "where(", "max(1,", "1<", "'x'", "pi()"),
]
PYTHON_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
    ast.UAdd: "+",
    ast.USub: "-",
}


def arithmetic(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["x", "y", "1", "2.", ".5", "1e-1", "0"])
    left, right = arithmetic(rng, depth - 1), arithmetic(rng, depth - 1)
    joined = f"{left}{rng.choice(['+', ' - ', '*', ' / ', '**'])}{right}"
    return rng.choice([joined, joined, f"({joined})", f"-{left}", f"max({left}, {right})"])


def from_python(node):
    match node:
        case ast.BinOp(left, sign, right):
            return Binary(PYTHON_OPERATORS[type(sign)], from_python(left), from_python(right))
        case ast.UnaryOp(sign, operand):
            return Unary(PYTHON_OPERATORS[type(sign)], from_python(operand))
        case ast.Call(function, arguments):
            return Call(function.id, tuple(map(from_python, arguments)))
        case ast.Name(name):
            return Name(name)
    return Number(node.value)


def expression(rng, _folder):
    source = arithmetic(rng, 4)
    with watched(source):
        # Only a power that overflows, such as 0**-1, is refused.
        if (tree := attempt(parse, source)) or "**" not in source:
            assert tree == from_python(ast.parse(source, mode="eval").body)
    if rng.random() < 0.3:
        source = source.replace("x", "3").replace("y", "7%").replace("ma3", "max")
    source = mutated(rng, source, EXPRESSION_PIECES)
    with watched(source):
        attempt(lambda: parse(source, relation=True))
        if (tree := attempt(parse, source)) is None:
            return False
        assert all(node.source and node.source in source for node in walk(tree))
        attempt(constant, tree)
    return True


FORMULA_PIECES = [
    *"+-*/:^()|~`'\".,01_a ",
    *("||", "**2", "^9", "log(", "I(", "factor(", "offset(", "scale(x)", "`a b`", "a.b", "a_b"),
    *("+(1|g)", "+(a|g/h)", "+(0+a||g:h)", "+offset(z)", "-1", "*q", "(a+b)", "=", "poly(", "[1]"),
]
COLUMNS = ["a", "b", "c", "x.1", "`d e`", "log(z)", "I(z^2)", "scale(`d e`)"]


def terms(rng, depth):
    """Some terms as text, and the set of products that Wilkinson and Rogers give them."""
    if not depth or rng.random() < 0.2:
        return (name := rng.choice(COLUMNS)), {frozenset([name.replace("`", "")])}
    (left, one), (right, other) = terms(rng, depth - 1), terms(rng, depth - 1)
    crossed = {a | b for a in one for b in other}
    nested = {frozenset().union(*one, b) for b in other}
    choices = [
        (f"({left} + {right})", one | other),
        (f"({left}:{right})", crossed),
        (f"({left} * {right})", one | other | crossed),
        (f"({left}/{right})", one | nested),
    ]
    if len(one) > 1:
        choices.append((f"({left}^2)", one | {a | b for a, b in combinations(one, 2)}))
    return rng.choice(choices)


def formula(rng, _folder):
    text, expected = terms(rng, 3)
    with watched(source := f"y ~ {text}"):
        found = parse_formula(source).terms
        assert {frozenset(each.name for each in term) for term in found} == expected
        assert list(map(len, found)) == sorted(map(len, expected))
    with watched(source := mutated(rng, source, FORMULA_PIECES)):
        if (found := attempt(parse_formula, source)) is None:
            return False
        assert all(found.terms) and all(each.group for each in found.groups)
        assert all(each.name for each in found.predictors)
    return True


FILE_PIECES = [
    *',;\t|"\n\r -.019',
    *(
        '""',
        '"\n"',
        "\r\n",
        "\n\n",
        ",,",
        '","',
        '" "',
        '" ',
        ' "',
        "#",
        '\\"',
        "NA",
        "Total",
        "1e3",
        "1,5",
        "sep=;\n",
        "arm",
        "k",
    ),
]
LABELS = ["A", "B", "new page", "a,b", "c;d", 'say "hi"', "é", "東京", "it's", "#1", "two\nlines"]


def delimited(rng, folder):
    """A file means the same when it is read whole as when it is cut up as a large one is."""
    separator, labels = rng.choice(",,;\t|"), rng.sample(LABELS[: rng.choice([3, 11])], 2)
    rows = [
        {"arm": rng.choice(labels), "k": rng.randrange(9), "n": 30 + at, "note": rng.choice(labels)}
        for at in range(rng.choice([2, 40, 40, 90]))
    ]
    text = io.StringIO()
    writer = csv.DictWriter(
        text,
        rng.sample(list(rows[0]), 4),
        delimiter=separator,
        lineterminator=rng.choice(["\n", "\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writeheader()
    writer.writerows(rows)
    expected = {}
    for row in rows:
        k, n = expected.get(row["arm"], (0, 0))
        expected[row["arm"]] = (k + row["k"], n + row["n"])
    source = rng.choice(["", "", "\ufeff", "A title\n\n"]) + text.getvalue()
    is_sound = rng.random() < 0.1
    content = (source if is_sound else mutated(rng, source, FILE_PIECES)).encode()
    if not is_sound and rng.random() < 0.05:
        content = content[: rng.randrange(len(content) + 1)] + rng.randbytes(rng.randrange(3))

    def read():
        desk = Desk(folder).save(content)
        return attempt(desk.sums, "file: d.csv, successes: k, trials: n, by: arm")

    with watched(content), pytest.MonkeyPatch.context() as patch:
        whole = read()
        assert whole == expected or not is_sound
        if len(content) < 5000:
            cut_small(patch)
            assert read() == whole
    return whole is not None


NUMBER_PIECES = [*"-+.,eE019 '%\"_", "NA", "00", "9" * 8, "inf", "nan", "0x"]


def numbers(rng, folder):
    """A column of numbers gives Python's floats, bit for bit, whether read whole or cut up."""
    mark, quote = rng.choice(".,"), rng.choice(["", "", '"'])
    forms = rng.sample([".0f", ".1f", ".2f", ".7f", ".8f", ".13f", ".17g", ".4e"], 2)
    texts = [format(rng.gauss() * 10 ** rng.randint(-2, 9), rng.choice(forms)) for _ in range(90)]
    cells = [text.replace(".", mark) for text in texts]
    for at in (changed := rng.sample(range(90), rng.choice([0, 1, 1, 3]))):
        cells[at] = mutated(rng, cells[at], NUMBER_PIECES)[:400]
    rows = (f"{quote}{cell}{quote};{rng.choice('ab')}" for cell in cells)
    content = rng.choice(["\n", "\r\n"]).join(["x;other", *rows, ""])

    def read():
        desk = Desk(folder).save(content)
        data = desk.node("file: d.csv, missing: drop")
        found = attempt(read_table, data, {"x": ("x", Cell.NUMBER)}, desk.files)
        return found and repr(found[0].numbers["x"].tolist())

    with watched(content), pytest.MonkeyPatch.context() as patch:
        whole = read()
        assert changed or whole == repr(list(map(float, texts)))
        cut_small(patch)
        assert read() == whole
    return whole is not None


TARGETS = {each.__name__: each for each in (expression, formula, delimited, numbers)}
