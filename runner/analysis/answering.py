"""The evaluator of an analysis's questions, and the check of the names that its settings use."""

from runner.core.errors import Problems, clip, suggest
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.inference import Request, fitted
from runner.questions.evaluator import QuestionEvaluator
from runner.spec import Analysis
lazy from runner.questions.stacked import Stack, stack_on

# The search for a mistyped label looks at this many, which keeps a refusal quick.
_MAX_SUGGESTED = 2000


def evaluator_for(
    analysis: Analysis,
    model: Model,
    request: Request,
    found: Fit,
    stack: Stack | None = None,
    layer: int = 0,
) -> QuestionEvaluator:
    """Return the evaluator of an analysis's questions under one fit, which a stack may hold."""
    evaluator = QuestionEvaluator(
        model, analysis.level, analysis.ask, fitted(model, request, found)
    )
    if stack or model.groups:
        stack_on(evaluator, stack, layer)
    return evaluator


def check_names(analysis: Analysis, model: Model, problems: Problems) -> None:
    """Add a problem for each unknown group or parameter that `contrast` or `axes` names."""
    settings = analysis.settings
    if "contrast" in settings and model.groups:
        first, second = settings["contrast"].each()
        for label in (first, second):
            if label.text not in model.groups.labels:
                mend = suggest(label.text, model.groups.labels[:_MAX_SUGGESTED])
                problems.add(f"There is no group `{clip(label.text)}`.", mend, label.position)
        if first.text == second.text:
            problems.add("`contrast` names one group twice.", "Name two groups.", second.position)
    for name, _ in settings["axes"].items() if "axes" in settings else []:
        known = [each.name for each in model.quantities]
        known += model.data_names
        if name not in known:
            position = settings["axes"].key(name).position
            what = "parameter or data name" if model.data_names else "parameter"
            problems.add(f"There is no {what} `{clip(name)}`.", suggest(name, known), position)
