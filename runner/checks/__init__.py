"""What a referee asks of any analysis, after Kruschke's (2021) reporting guidelines."""

from collections.abc import Callable

import numpy as np

from runner.checks.bayes_factors import prior_odds
from runner.checks.conflict import conflict
from runner.checks.context import CheckContext
from runner.checks.finding import Check
from runner.checks.fit import fit, influence
from runner.checks.mixture import mixture
from runner.checks.model_priors import model_priors
from runner.checks.predictive import prior_predictive
from runner.checks.sensitivity import sensitivity
from runner.checks.statement import as_run, model
from runner.core.errors import SpecError
from runner.inference import Request
from runner.questions.evaluator import QuestionEvaluator
from runner.results.analysis import AnalysisResult
from runner.results.checks import CheckResult
from runner.spec import Analysis

# By key in the results: a title, and the check, which gives None where it does not apply.
CHECKS: dict[str, tuple[str, Callable[[CheckContext], Check | None]]] = {
    "model": ("The model", model),
    "prior_predictive": ("Prior predictive check", prior_predictive),
    "sensitivity": ("Prior sensitivity", sensitivity),
    "prior_odds": ("Bayes factors and prior odds", prior_odds),
    "model_priors": ("Sensitivity to each model's priors", model_priors),
    "conflict": ("Prior-data conflict", conflict),
    "mixture": ("Mixture weights", mixture),
    "fit": ("Fit", fit),
    "influence": ("Influential rows", influence),
    "reproduce": ("The analysis as run", as_run),
}


@np.errstate(all="ignore")
def run_checks(
    analysis: Analysis, evaluator: QuestionEvaluator, request: Request, result: AnalysisResult
) -> dict[str, CheckResult]:
    """Run each check that applies, and add any warnings to the evaluator's notes.

    A check that needs a number that can't be trusted says so. Any other exception is a fault in
    Posterity, and is left to surface.
    """
    context, found = CheckContext(analysis, evaluator, request.branch("checks"), result), {}
    for key, (title, make) in CHECKS.items():
        try:
            check = make(context)
        except SpecError as error:
            check = Check(None, "This check could not be made.", [error.problems[0].cause])
        if check:
            found[key] = check.result(title)
            evaluator.notes += check.notes
    return found
