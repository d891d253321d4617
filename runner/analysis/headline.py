"""The numbers that a report's first sentence needs, beyond what the spec asks for."""

from contextlib import suppress

from runner.analysis.comparisons import compare
from runner.core.errors import SpecError
from runner.core.parameter import Element
from runner.language import Binary, Call, Compare, Expr, Name, Number
from runner.questions.answers import Answer
from runner.questions.evaluator import QuestionEvaluator
from runner.results.analysis import AnalysisResult
from runner.results.summaries import AnswerResult, FindingResult, GroupComparison
from runner.spec import Analysis


def named_finding(analysis: Analysis) -> FindingResult | None:
    """Return the spec's `finding` as it is written, if it has one."""
    if not (node := analysis.settings.get("finding")):
        return None
    if not node.is_mapping:
        return FindingResult(answer=node.text)
    label, unit = node.text_of("label"), node.text_of("unit")
    return FindingResult(answer=node["answer"].text, label=label, unit=unit)


def relative_changes(analysis: Analysis) -> list[str]:
    """List the questions that summarise `a / b - 1`, `1 - a / b` or `(a - b) / b`.

    In a `finding` that is in per cent, anything may stand for the ratio, as in `exp(b) - 1`.
    """
    named = named_finding(analysis)
    lead = analysis.ask.get(named.answer) if named and named.unit == "%" else None
    in_per_cent = _summarised(lead.tree) if lead else None

    def is_relative(subject: Expr | None) -> bool:
        match subject:
            case Binary("-", ratio, Number(1)) | Binary("-", Number(1), ratio):
                return subject == in_per_cent or (
                    isinstance(ratio, Binary) and ratio.operator == "/"
                )
            case Binary("/", Binary("-", first, second), base):
                return base in (first, second)
        return False

    formulas = (*analysis.ask.values(), *analysis.placeholders)
    return [each.source for each in formulas if is_relative(_summarised(each.tree))]


def _summarised(tree: Expr) -> Expr | None:
    """Return the quantity of which a question is a summary, if it is one."""
    match tree:
        case Call("mean" | "sd" | "median" | "quantile" | "eti" | "hdi", (subject, *_)):
            return subject
    return None


def add_headline(result: AnalysisResult, analysis: Analysis, evaluator: QuestionEvaluator) -> None:
    """Add these numbers. Nobody asked for them, so any that can't be trusted is left out."""
    with suppress(SpecError):
        result.margin = _margin(result, evaluator)
    with suppress(SpecError):
        result.direction = _direction(result, evaluator)
    with suppress(SpecError):
        if result.finding:
            _complete(result.finding, analysis, evaluator)


def _margin(result: AnalysisResult, evaluator: QuestionEvaluator) -> GroupComparison | None:
    """Compare the leading group with the runner-up, unless other results lead the report."""
    groups, ranking = evaluator.model.groups, result.ranking
    scalar_leads = any(q.role == "primary" and not q.dims for q in result.quantities.values())
    if not (groups and ranking) or result.comparison or result.control or scalar_leads:
        return None
    leader = max(ranking, key=lambda label: ranking[label].best)
    # Beside a clear leader, the others' chances are lost in their error, but their losses are not.
    rival = min(ranking.keys() - {leader}, key=lambda label: (ranking[label].loss, label))
    first, second = (Element(groups.parameters[0], label) for label in (leader, rival))
    found = compare(result, evaluator, (first, second))
    return found if found.difference else None


def _direction(result: AnalysisResult, evaluator: QuestionEvaluator) -> AnswerResult | None:
    """Where the main parameter is a difference, give the probability of its more probable sign."""
    data = result.data if result.likelihood is None else None
    if result.groups or not (data and (result.contrast or "t" in data.totals)):
        return None
    assert evaluator.fitted is not None
    name, summary = next(iter(result.parameters.items()))
    with suppress(SpecError):
        # A prior of one sign would make it certain whatever the data say.
        prior = evaluator.fitted.prior().marginal(name)
        if prior and not prior.low < 0 < prior.high:
            return None
    sign = "<" if (summary.median or summary.mean) < 0 else ">"
    chance = evaluator.expressions.probability(Compare(sign, Name(name), Number(0.0)))
    return Answer("probability", *chance).result(f"P({name} {sign} 0)")


def _complete(found: FindingResult, analysis: Analysis, evaluator: QuestionEvaluator) -> None:
    """Give the finding an estimate if it is an interval, and an interval if it is an estimate."""
    tree = analysis.ask[found.answer].tree
    if not (isinstance(tree, Call) and tree.arguments):
        return

    def asked(function: str) -> AnswerResult:
        source = f"{function}({tree.arguments[0].source})"
        return evaluator.answer(Call(function, tree.arguments[:1], source=source)).result(source)

    if tree.function in ("eti", "hdi"):
        found.estimate = asked("median")
    elif tree.function in ("mean", "median"):
        found.interval = asked("eti")
