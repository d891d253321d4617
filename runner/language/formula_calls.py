"""The calls in a model formula, such as `log(x)`, which are read as expressions."""

import re

from runner.core.errors import clip, refusal
from runner.language.evaluate import check_calls
from runner.language.parser import parse
from runner.language.syntax import KEYWORDS, Call, Expr, Name, names_in, rewrite, walk

# The calls that only formulas have. Each takes one argument.
FORMULA_FUNCTIONS = ("I", "factor", "center", "scale", "offset")

# A name may have dots, as R's often do.
WORD = r"[^\W\d][\w.]*"
_IN_CALL = re.compile(rf""""[^"]*"|'[^']*'|[0-9.][\w.]*|`[^`]+`|{WORD}|[()]""")
# What to write for the functions of R's formulas that have another spelling here.
_FROM_R = {
    "cbind": "Make the successes the response, with `family: binomial` and `trials` in `data`. "
    "For repeated measures, reshape the file to one row per measurement.",
    "Surv": "Make the time the response, with `family: weibull` and `event` in `data`.",
    "Error": "Write the subject as a random factor, as in `y ~ a * b + (1 | subject)`. Also add "
    "`(1 | subject:a)` for each within-subject factor `a`, if a subject has several rows at each "
    "of its levels.",
    "poly": "Write the powers out, as in `x + I(x^2)`.",
    "relevel": "Give the order in `levels`, with the reference level first.",
    **dict.fromkeys(("as.factor", "C", "ordered"), "Write `factor(...)`."),
}


def end_of_call(function: str, source: str, start: int) -> int:
    """Return the index just past the `)` that closes a call whose arguments begin at `start`."""
    depth = 1
    for part in _IN_CALL.finditer(source, start):
        depth += (part[0] == "(") - (part[0] == ")")
        if not depth:
            return part.end()
    raise refusal(f"`{clip(function)}(` is never closed.", "Close it with `)`.")


def parse_call(source: str) -> Expr:
    """Parse a call, whose columns may have backticks or dots, which expressions can't."""
    for function, mend in _FROM_R.items():
        if re.match(rf"{re.escape(function)}\s*\(", source):
            raise refusal(f"A formula has no function `{function}`.", mend)
    hidden: dict[str, str] = {}
    taken = {*re.findall(r"\w+", source), *KEYWORDS}

    def hide(match: re.Match[str]) -> str:
        if match[0][0] != "`" and not ("." in match[0] and re.fullmatch(WORD, match[0])):
            return match[0]
        word = re.sub(r"\W|^(?=\d)", "_", name := match[0].strip("`"))
        while word in taken or hidden.get(word, name) != name:
            word += "_"
        hidden[word] = name
        return word

    def restore(node: Expr) -> Expr | None:
        if isinstance(node, Name) and node.key in hidden:
            return Name(hidden[node.key], source=hidden[node.key])
        return None

    tree = rewrite(parse(_IN_CALL.sub(hide, source)), restore)
    check_calls(tree, FORMULA_FUNCTIONS)
    for node in walk(tree):
        if isinstance(node, Call) and node.function in FORMULA_FUNCTIONS:
            if node.keywords or len(node.arguments) != 1:
                raise refusal(
                    f"`{clip(source)}` has the wrong arguments.",
                    f"Give `{node.function}` one argument, without a name.",
                )
            if node.function in ("factor", "offset") and node is not tree:
                raise refusal(
                    f"`{node.function}` can't stand inside `{clip(source)}`.",
                    f"Make `{node.function}(...)` the outermost call.",
                )
    if not names_in(tree):
        raise refusal(f"`{clip(source)}` uses no column.", "Name a column in it, without quotes.")
    return tree
