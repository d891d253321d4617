"""From a question as written to one that is known to be well formed. No fit is needed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.core.errors import clip, refusal
from runner.core.model import Model
from runner.core.protocols import (
    Prediction,
    Predictive,
    RestrictedQuestions,
    Rivals,
    is_sharp,
    nothing_to_predict,
)
from runner.distributions.base import number_text
from runner.language import Call, Expr, Name, constant, quoted, rewrite
from runner.questions.negation import negation
from runner.questions.vocabulary import ON_EVENTS, QUESTIONS, Scope, predicted, predictions_in
from runner.results.summaries import AnswerType

# A level or a quantile must be at least this far from 0 and 1, where tails can still be trusted.
_MIN_SHARE = 1e-12


class FutureCount(NamedTuple):
    """One `predict(size, label)`, under the name that stands for it in a compiled question."""

    name: str
    size: float
    label: str | None


@dataclass(frozen=True)
class Question:
    """A question that is ready to be put to a posterior."""

    # Such as `P`, `eti` or `bf`.
    function: str
    source: str
    # One expression in the parameters or, for odds and Bayes factors, the two hypotheses.
    subjects: tuple[Expr, ...]
    # The level of an interval, or the share below a quantile.
    share: float
    counts: tuple[FutureCount, ...]

    @property
    def type(self) -> AnswerType:
        """The type of its answer, such as `probability` or `interval`."""
        return QUESTIONS[self.function][0]

    @property
    def about(self) -> dict[str, Any]:
        """What its answer says of it: the hypotheses of a ratio, or the level of an interval."""
        if self.function in ON_EVENTS and self.function != "P":
            return {"of": self.subjects[0].source, "against": self.subjects[1].source}
        return {"level": self.share} if self.type in ("interval", "region") else {}


def compile_question(call: Call, arguments: list[Expr], words: Scope, level: float) -> Question:
    """Check a question whose `arguments` have had earlier answers put in, and normalise it."""
    function, model = call.function, words.model
    assert model is not None
    on_events, weighs = function in ON_EVENTS, function in ("bf", "log_bf")
    subjects = list(arguments) if on_events else arguments[:1]
    if function != "P" and on_events and len(subjects) == 1:
        rival = model.rival(subjects[0]) if isinstance(model, Rivals) else None
        subjects.append(rival or negation(subjects[0]))
    for tree in subjects:
        if not weighs and isinstance(model, Rivals) and is_sharp(model, tree):
            raise refusal(
                f"`{clip(tree.source)}` is a hypothesis, which can only be used in a Bayes factor.",
                f"Ask for `bf({clip(tree.source)})`.",
            )
        if not (weighs and is_sharp(model, tree)):
            words.check_quantity(tree)
            if on_events:
                words.check_event(tree)
    if isinstance(model, RestrictedQuestions):
        model.check_events(function, subjects)
    if weighs and not model.proper:
        raise refusal(
            f"`{clip(call.source)}` has no value: under an improper prior (`flat` or `jeffreys`) "
            "the marginal likelihood is arbitrary, and so is a Bayes factor.",
            "Give a proper `prior`, or ask for `P(...)` or `odds(...)`.",
        )
    counts = tuple(dict.fromkeys(_count(c) for tree in subjects for c in predictions_in(tree)))
    share = level if on_events or len(arguments) == 1 else _share(arguments[1], function)
    predictions_of(model, counts)
    named = tuple(rewrite(tree, _count_named) for tree in subjects)
    return Question(function, call.source, named, share, counts)


def predictions_of(model: Model, counts: tuple[FutureCount, ...]) -> dict[str, Prediction]:
    """Return the model's prediction of each count, which may compete with those before it."""
    if not counts:
        return {}
    if not isinstance(model, Predictive):
        raise nothing_to_predict()
    return {
        name: model.prediction(size, label, {each.name: each[1:] for each in counts[:index]})
        for index, (name, size, label) in enumerate(counts)
    }


def _count(call: Call) -> FutureCount:
    tree, label = predicted(call)
    size = constant(tree)
    name = f"predict({number_text(size)}{'' if label is None else f', {quoted(label)}'})"
    return FutureCount(name, size, label)


def _count_named(node: Expr) -> Expr | None:
    if isinstance(node, Call) and node.function == "predict":
        return Name(_count(node).name, source=node.source)
    return None


def _share(tree: Expr, function: str) -> float:
    share = constant(tree)
    if not _MIN_SHARE <= share <= 1 - _MIN_SHARE:
        raise refusal(
            f"The second argument of `{function}` must be between 0 and 1, not "
            f"{clip(tree.source)}.",
            "Write a share such as `0.9` or `90%`.",
        )
    return share
