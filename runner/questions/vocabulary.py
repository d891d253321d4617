"""Reading `ask`, `expect` and `{{ }}`: what each means, and what is wrong with it."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from runner.core.derived import CallName, DerivedCalls
from runner.core.errors import SpecError, clip, listing, nearest, refusal, suggest
from runner.core.model import Model
from runner.core.parameter import Element, parameter_of
from runner.core.protocols import (
    OtherNames,
    is_sharp,
)
from runner.language import (
    Call,
    Compare,
    Expr,
    Name,
    Text,
    check_calls,
    children,
    is_condition,
    label_of,
    names_in,
    rewrite,
    walk,
)
from runner.results.summaries import AnswerType

# For each question: the type of its answer, how it is written, and its least and most arguments.
QUESTIONS: dict[str, tuple[AnswerType, str, int, int]] = {
    "P": ("probability", "P(condition)", 1, 1),
    "mean": ("number", "mean(X)", 1, 1),
    "sd": ("number", "sd(X)", 1, 1),
    "median": ("number", "median(X)", 1, 1),
    "quantile": ("number", "quantile(X, 0.9)", 2, 2),
    "eti": ("interval", "eti(X)` or `eti(X, 0.9)", 1, 2),
    "hdi": ("region", "hdi(X)` or `hdi(X, 0.9)", 1, 2),
    "odds": ("odds", "odds(condition)` or `odds(condition, other)", 1, 2),
    "bf": ("bayes_factor", "bf(condition)` or `bf(condition, other)", 1, 2),
    "log_bf": ("log_bayes_factor", "log_bf(condition)` or `log_bf(condition, other)", 1, 2),
}
# Looking for a misspelt name among more than this many would be slow.
_MAX_SUGGESTED = 2000
ON_EVENTS = ("P", "odds", "bf", "log_bf")
_NAMED_ARGUMENT = {"quantile": "q", "eti": "level", "hdi": "level"}


def is_question(tree: Expr) -> bool:
    """Say whether a node is a call of a question, such as `P(...)` or `mean(...)`."""
    return isinstance(tree, Call) and tree.function in QUESTIONS


def arguments_of(call: Call) -> list[Expr]:
    """Return a question's arguments in order, or refuse them if they do not fit its usage."""
    _, usage, least, most = QUESTIONS[call.function]
    arguments = [*call.arguments, *(value for _, value in call.keywords)]
    named_well = [name for name, _ in call.keywords] in ([], [_NAMED_ARGUMENT.get(call.function)])
    if not (least <= len(arguments) <= most and named_well and call.arguments):
        raise refusal(f"`{clip(call.source)}` has the wrong arguments.", f"Write `{usage}`.")
    return arguments


def predicted(call: Call) -> tuple[Expr, str | None]:
    """Return the size and the label of `predict(n, label)`."""
    if call.keywords or not 1 <= len(call.arguments) <= 2:
        raise refusal(
            f"`{clip(call.source)}` has the wrong arguments.",
            "Write `predict(n)`, or `predict(n, label)` for a group or a category.",
        )
    return call.arguments[0], label_of(call.arguments[1]) if call.arguments[1:] else None


@dataclass(frozen=True)
class Scope:
    """The names that a question may use, and the checks that it uses no others."""

    # None where there are only answers to name, as in a study's own text.
    model: Model | None
    # The answers so far, which grow as `ask` is read.
    answers: Collection[str]
    # All the names in `ask`.
    asked: Collection[str]

    @property
    def parameters(self) -> Collection[str]:
        """The name of every parameter or hypothesis."""
        return self.model.names if self.model else ()

    @property
    def calls(self) -> tuple[str, ...]:
        """The functions that stand for an uncertain quantity: `predict`, and the model's own."""
        return ("predict", *(self.model.calls if isinstance(self.model, DerivedCalls) else ()))

    def is_uncertain(self, name: str) -> bool:
        """Say whether a name is a parameter's, or stands for one of the model's own calls."""
        return isinstance(name, CallName) or name in self.parameters

    @property
    def _summarised(self) -> bool:
        return self.model is None or self.model.summarised

    def unknown(self, name: Name, inside_question: bool) -> SpecError:
        """Return the refusal of a name that can't be used here, with its likeliest mend."""
        shown = clip(name.source)
        if name.key in self.asked:
            return refusal(f"`{shown}` is used before it is answered.", "Move it higher in `ask`.")
        if not inside_question and name.key in self.parameters:
            example = (
                f"`mean({shown})` or `P({shown} > 0.5)`" if self._summarised else f"`P({shown})`"
            )
            return refusal(
                f"`{shown}` has a distribution, and a single value is needed here.",
                f"Ask for a summary: {example}.",
            )
        if not inside_question:
            known = self.answers
            mend = suggest(name.key, known) if known else "Ask for a summary, such as `mean(p)`."
            return refusal(f"There is no answer called `{shown}`.", mend)
        word = "parameter" if self._summarised else "hypothesis"
        few = islice(self.parameters, _MAX_SUGGESTED)
        match = nearest(name.key, [*few, *self.answers])
        mend = f"Did you mean `{match}`?" if match else f"Use one of: {listing(self.parameters)}."
        if isinstance(self.model, OtherNames):
            mend = self.model.usage_of(name) or mend
        return refusal(f"There is no {word} `{shown}` here.", mend)

    def with_hypotheses_named(self, tree: Expr) -> Expr:
        """Put a name for each of the model's own calls, and for each name that is in quotes."""
        if is_sharp(self.model, tree):
            return tree

        def named(node: Expr) -> Expr | None:
            if isinstance(node, Call) and node.function == "predict":
                return node
            model = self.model
            if (
                isinstance(node, Call)
                and isinstance(model, DerivedCalls)
                and node.function in model.calls
            ):
                # A call that uses earlier answers is named once their values have been put in.
                waits = any(parameter_of(name) in self.answers for name in names_in(node))
                return node if waits else Name(model.quantity(node), source=node.source)
            if isinstance(node, Name) and isinstance(key := node.key, Element):
                # The labels of two dimensions may be spaced in any way round their comma.
                spaced = Element(key.parameter, ", ".join(map(str.strip, key.label.split(","))))
                if key not in self.parameters and spaced in self.parameters:
                    return Name(spaced, source=node.source)
            return Name(node.value, source=node.source) if isinstance(node, Text) else None

        return rewrite(tree, named)

    def check_quantity(self, tree: Expr) -> None:
        """Refuse unknown functions and names in an expression whose answers have been put in."""
        check_calls(tree, also=self.calls)
        waiting = [tree]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Name) and not self.is_uncertain(node.key):
                raise self.unknown(node, inside_question=True)
            if not (isinstance(node, Call) and node.function == "predict"):
                waiting += children(node)

    def check_event(self, tree: Expr) -> None:
        """Refuse an event unless each part that `and`, `or` and `not` join is true or false."""
        if is_condition(tree):
            for part in () if isinstance(tree, Compare) else children(tree):
                self.check_event(part)
        elif self._summarised or not isinstance(tree, Name):
            raise refusal(
                f"`{clip(tree.source)}` is a number, where a condition belongs.",
                f"Compare it with something, as in `{clip(tree.source)} > 0.5`."
                if self._summarised
                else "Join hypotheses with `and`, `or` and `not`.",
            )


def predictions_in(tree: Expr) -> list[Call]:
    """Return every call of `predict` in a tree."""
    return [node for node in walk(tree) if isinstance(node, Call) and node.function == "predict"]
