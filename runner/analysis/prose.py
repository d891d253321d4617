"""The `{{ }}` marks in a study's own text, which show the answers of its analyses."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from runner.core.errors import Problems, refusal
from runner.core.parameter import Element
from runner.language import walk
from runner.questions.answers import Answer
from runner.questions.evaluator import AnswerEvaluator
from runner.questions.vocabulary import is_question
from runner.results.record import filled_fields, from_stored, to_stored
from runner.results.summaries import AnswerResult
from runner.spec import Study


def fill_study_prose(study: Study, analyses: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the stored value of each mark, from the stored `analyses`. With None, only check them.

    An answer is `id[name]`, or just `name` if only one analysis has it.
    """
    # With `for_each`, a question has no one answer.
    single = {id: each for id, each in study.analyses.items() if "for_each" not in each.settings}
    asked = [(id, name) for id, analysis in single.items() for name in analysis.ask]
    uses = Counter(name for _, name in asked)
    evaluator, problems = AnswerEvaluator(()), Problems()
    for id, name in asked:
        # A plan's `ask` may name parts of its rule, which have no one answer.
        if analyses and name not in analyses[id]["answers"]:
            continue
        answer = _answer(analyses[id]["answers"][name]) if analyses else Answer("number", 0.5)
        evaluator.answers |= {Element(id, name): answer} | (
            {name: answer} if uses[name] == 1 else {}
        )
        if not analyses:
            evaluator.answers |= {Element(name, end): answer for end in ("low", "high")}
    filled = {}
    # While an analysis can't be read, its answers' names are unknown.
    for formula in () if study.problems else study.placeholders:
        with problems.collecting(formula.position):
            if any(map(is_question, walk(formula.tree))):
                raise refusal(
                    "The study's top-level `text` can't ask a question, because it does not "
                    "belong to an analysis.",
                    "Name the question under an analysis's `ask`, and write `{{ id[name] }}`.",
                )
            filled[formula.source] = to_stored(evaluator.answer(formula.tree).result())
    problems.raise_any()
    return filled


def _answer(stored: Mapping[str, Any]) -> Answer:
    answer = from_stored(stored, AnswerResult)
    fields = filled_fields(answer)
    about: dict[str, Any] = {
        key: x for key, x in fields.items() if key in {"level", "of", "against"}
    }
    return Answer(answer.type, answer.value, answer.error, about)
