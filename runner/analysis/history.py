"""`over`: the estimates and the answers after each step in which the data came."""

import math
from collections.abc import Sequence
from contextlib import suppress

from runner.analysis.answering import evaluator_for
from runner.analysis.parameters import ParameterSummaries
from runner.core.errors import Problems, SpecError, refusal
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.core.progress import report_progress
from runner.core.protocols import Sequential
from runner.data.totals import COARSER_STEPS
from runner.inference import Request, fit
from runner.questions.formulas import answer_asked
from runner.results.summaries import HistoryStep
from runner.spec import Analysis
lazy from runner.kinds.grouped import conjugate_fits
lazy from runner.questions.stacked import Stack

# Each value of `over` is a fit of its own. This many take minutes and fill megabytes.
MAX_HISTORY = 10_000
# A value of `over` counts once against that limit for each so many parameters.
_PARAMETERS_PER_STEP = 20


def history_steps(analysis: Analysis, model: Model) -> Sequence[tuple[str | float, Model]]:
    """Return each value of `over` with the model of the data so far, or refuse too many."""
    steps = model.history() if isinstance(model, Sequential) else ()
    if len(steps) * max(1, math.ceil(len(model.names) / _PARAMETERS_PER_STEP)) > MAX_HISTORY:
        raise refusal(
            f"`over` has {len(steps):,} values for {len(model.names):,} parameters, past the "
            f"limit of {MAX_HISTORY:,} values (fewer with over {_PARAMETERS_PER_STEP} parameters).",
            COARSER_STEPS,
            analysis.settings["data"]["over"].position,
        )
    return steps


def _exact_fits(models: Sequence[Model], request: Request) -> dict[int, Fit]:
    """Return each fit in closed form, by its model's index. Early data may be too few for one."""
    fits = dict(enumerate(conjugate_fits(models) or ()))
    for index, model in enumerate(() if fits else models):
        with suppress(SpecError):
            if (found := fit(model, request)).method == "exact":
                fits[index] = found
    return fits


def history_of(
    analysis: Analysis, model: Model, request: Request, last: Fit, notes: list[str]
) -> list[HistoryStep]:
    """Return the results at each value of `over`. `last` is the fit of all the data."""
    steps = history_steps(analysis, model)
    # Only closed forms are small enough for all to be held at once.
    fits = (
        _exact_fits([each for _, each in steps], request)
        if steps and last.method == "exact"
        else {}
    )
    layers = {index: layer for layer, index in enumerate(fits)}
    stack = Stack.of([steps[index][1] for index in fits], [*fits.values()]) if fits else None
    history, early = [], []
    for index, (at, earlier) in enumerate(steps):
        report_progress("Computing the sequential analysis", index / len(steps))
        step = HistoryStep(at=at, parameters={}, answers={})
        try:
            own, layer = stack if index in fits else None, layers.get(index, 0)
            found = fits.get(index) or fit(earlier, request)
            evaluator = evaluator_for(analysis, earlier, request, found, own, layer)
            known = own.summaries(layer, analysis.level) if own else {}
            step.parameters = ParameterSummaries(analysis, evaluator, known).by_name()
            step.answers = answer_asked(analysis.ask, evaluator, Problems())
        except SpecError as error:
            early.append(f"There is no posterior at {at}. {error.problems[0].cause}")
        history.append(step)
    notes += early[-1:]
    return history
