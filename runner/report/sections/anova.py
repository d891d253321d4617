"""An ANOVA's headline, its table of models, and the evidence for each term."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.core.lists import joined
from runner.report.blocks import Block
from runner.report.claims import UNDECIDED_LOG_FACTOR, Headline
from runner.report.inline import code, listed, rich
from runner.report.numbers import counted, format_error, format_log, format_probability
from runner.report.sections import regression_words
from runner.report.tables import TableColumns, table_of
from runner.report.view import AnalysisView
from runner.results.anova import AnovaModel, AnovaResult, AnovaTerm

# A sentence names this many terms on each side, and the table has this many of the best models.
_MAX_NAMED, _MAX_MODELS = 4, 19


def _named(term: AnovaTerm) -> str:
    return f"the interaction {term.name}" if ":" in term.name else term.name


def _by_odds(terms: Sequence[AnovaTerm]) -> str:
    ordered = sorted(terms, key=lambda each: -abs(each.log_bf))
    odds = [f"{_named(x)} by {format_log(abs(x.log_bf), x.error)} to 1" for x in ordered]
    return joined(odds, _MAX_NAMED)


def headline_of(analysis: AnalysisView) -> Headline | None:
    """Say which terms the data favour, and then which way and how large the effects are."""
    if not (anova := analysis.result.anova):
        return None
    sentences = []
    if kept := [each for each in anova.terms if each.log_bf >= UNDECIDED_LOG_FACTOR]:
        sentences.append(f"The data favour including {_by_odds(kept)}.")
    if dropped := [each for each in anova.terms if each.log_bf <= -UNDECIDED_LOG_FACTOR]:
        sentences.append(
            f"{'They' if kept else 'The data'} favour leaving out {_by_odds(dropped)}."
        )
    if unsure := [each for each in anova.terms if abs(each.log_bf) < UNDECIDED_LOG_FACTOR]:
        odds = [
            f"{_named(x)} (inclusion Bayes factor {format_log(x.log_bf, x.error)})" for x in unsure
        ]
        subject = "They" if sentences else "The data"
        sentences.append(f"{subject} are inconclusive about {joined(odds, _MAX_NAMED)}.")
    effects = regression_words.headline_of(analysis, most=1) or Headline("")
    if effects.sentence:
        sentences.append(f"In the full model, {effects.sentence[0].lower()}{effects.sentence[1:]}")
    return replace(effects, sentence=" ".join(sentences))


def _probabilities(anova: AnovaResult) -> list[float]:
    top = max(each.log_bf for each in anova.models)
    weights = [math.exp(each.log_bf - top) for each in anova.models]
    return [weight / sum(weights) for weight in weights]


def _chance(p: float, error: float) -> str:
    """Write a probability whose log odds have this error."""
    return format_probability(p, p * (1 - p) * error, tiny=False)


def _model_name(model: AnovaModel) -> str:
    return " + ".join(model.terms) or "Null model"


def tables(analysis: AnalysisView) -> Iterator[Block]:
    """Yield each term's inclusion Bayes factor, and the models from best to worst."""
    if not (anova := analysis.result.anova):
        return
    terms, count = anova.terms, len(anova.models)
    priors = [sum(each.name in model.terms for model in anova.models) / count for each in terms]
    chances = _probabilities(anova)
    after = [
        sum(p for p, model in zip(chances, anova.models, strict=True) if each.name in model.terms)
        for each in terms
    ]
    columns: TableColumns = {
        "Term": [each.name for each in terms],
        "Prior probability": [format_probability(p) for p in priors],
        "Posterior probability": [
            _chance(min(p, 1 - 1e-16), each.error) for p, each in zip(after, terms, strict=True)
        ],
        "Inclusion Bayes factor": [format_log(each.log_bf, each.error) for each in terms],
    }
    # With one term, the table of models says the same.
    if len(terms) > 1:
        words = (
            "Analysis of effects. An inclusion Bayes factor compares the models that include a "
            "term with all those that do not."
        )
        yield table_of("terms", words, columns)
    ranked = sorted(zip(anova.models, chances, strict=True), key=lambda each: -each[0].log_bf)
    models, shown = zip(*ranked[:_MAX_MODELS], strict=True)
    worst = max(each.error for each in anova.models)
    columns = {
        "Model": [_model_name(each) for each in models],
        "Posterior probability": [_chance(min(p, 1 - 1e-16), worst) for p in shown],
        "Bayes factor against the null": [format_log(each.log_bf, each.error) for each in models],
        "Against the best": [
            format_log(each.log_bf - models[0].log_bf, worst * (each is not models[0]))
            for each in models
        ],
    }
    some = f"The best {len(models)} of the" if len(models) < count else "The"
    shared = listed(["the grand mean", *map(code, anova.random)])
    caption = rich(
        t"{some} {counted(count, 'model')}, with equal prior probabilities. Every model includes "
        t"{shared}, and the null model includes nothing else. The numerical error of a Bayes "
        t"factor is at most {format_error(100 * math.expm1(worst))}%."
    )
    yield table_of("models", caption, columns)
