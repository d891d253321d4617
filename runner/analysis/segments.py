"""`for_each`: one analysis, repeated on the rows of each value of some columns."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from msgspec import structs

from runner.analysis.fields import SegmentPlace, analysis_fields, heading_fields
from runner.analysis.parameters import TableColumns
from runner.core.errors import Problem, SpecError, clip, listing
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.core.progress import report_progress
from runner.data.segments import SegmentedRows, SegmentFiles, find_segments
from runner.inference import Request, fit
from runner.kinds import Context, build_model
from runner.kinds.grouped import conjugate_fits
from runner.questions.stacked import BRIEF, Stack
from runner.results.analysis import AnalysisResult
from runner.results.inputs import DataReading, DataResult
from runner.results.summaries import ExpectationResult, Summary
from runner.spec import Analysis

# Up to this many segments, as many as a figure names, each gets the checks and the ranking too.
MAX_CHECKED = 30
# The work stops once this many segments are refused, and so many distinct problems are shown.
_MAX_REFUSED, _MAX_PROBLEMS = 20, 3
# The notes of many segments are much alike, so only this many are repeated for the whole.
_MAX_NOTES = 3


@dataclass(frozen=True)
class Segments:
    """The model of each segment of an analysis, by its label."""

    analysis: Analysis
    rows: SegmentedRows
    models: dict[str, Model]

    def map[T](self, work: Callable[[str], T], labels: Iterable[str] | None = None) -> dict[str, T]:
        """Do some work for each segment. A problem that only some have is given their labels."""
        found, refused = {}, 0
        problems: dict[Problem, list[str]] = {}
        every = list(self.models if labels is None else labels)
        for done, label in enumerate(every):
            report_progress("Working through the segments", done / len(every))
            try:
                found[label] = work(label)
            except SpecError as error:
                for problem in error.problems:
                    problems.setdefault(problem, []).append(label)
                if (refused := refused + 1) == _MAX_REFUSED:
                    break
        shared = [each for each, some in problems.items() if len(some) == refused and not found]
        own = [self._placed(each, problems[each], bool(found)) for each in problems]
        if problems:
            raise SpecError(*shared or own[:_MAX_PROBLEMS])
        return found

    def _placed(self, problem: Problem, labels: list[str], others_hold: bool) -> Problem:
        column = clip(self.analysis.settings["for_each"].written())
        mend = f"{problem.mend}\nOr leave those values out with `where`." if others_hold else None
        cause = f"Where `{column}` is {listing(labels, _MAX_REFUSED)}: {problem.cause}"
        return replace(problem, cause=cause, mend=mend or problem.mend)


def build_segments(analysis: Analysis, context: Context) -> Segments:
    """Build the model of each segment, from one pass over the files."""
    for_each = analysis.settings["for_each"]
    for formula in analysis.placeholders:
        cause = (
            f"With `for_each`, `{{{{ {clip(formula.source)} }}}}` has a different value in each "
            "segment."
        )
        raise SpecError(Problem(cause, "Remove it: the table has each answer.", formula.position))
    rows = SegmentedRows(for_each, analysis.settings.get("data"), context.files)
    find_segments(rows, lambda files: build_model(analysis, replace(context, files=files)))

    def build(label: str) -> Model:
        model = build_model(analysis, replace(context, files=SegmentFiles(rows, label)))
        assert isinstance(model, Model)
        return model

    segments = Segments(analysis, rows, {})
    # A later one of `groups` may hold values that the first did not.
    while fresh := [label for label in rows.labels if label not in segments.models]:
        segments.models.update(segments.map(build, fresh))
    return replace(segments, models={label: segments.models[label] for label in rows.labels})


def segment_fields(
    segments: Segments, requests: Sequence[Request]
) -> tuple[AnalysisResult, TableColumns]:
    """Return the results of every segment under `each`, and one table of their parameters."""
    analysis, models = segments.analysis, segments.models
    places = {label: index for index, label in enumerate(models)}

    def requests_of(label: str) -> list[Request]:
        return [request.branch(label) for request in requests]

    def fit_of(label: str, method: int) -> Fit:
        return fit(models[label], requests[method].branch(label))

    is_brief, fits, stack = len(models) > MAX_CHECKED, {}, None
    # Only closed forms are small enough for all to be held at once.
    first = segments.map(partial(fit_of, method=0), list(models)[:1] if is_brief else [])
    if any(each.method == "exact" for each in first.values()):
        together = conjugate_fits([*models.values()])
        fits = (
            dict(zip(models, together, strict=True))
            if together
            else segments.map(partial(fit_of, method=0))
        )
        stack = Stack.of([*models.values()], [*fits.values()], BRIEF)

    def result_of(label: str) -> AnalysisResult:
        own, model = requests_of(label), models[label]
        fit_by = cache(lambda index: (not index and fits.get(label)) or fit_of(label, index))
        place = SegmentPlace(stack, places[label], is_brief)
        return analysis_fields(analysis, model, own, fit_by, 0, place)[0]

    each = segments.map(result_of)
    for label, result in each.items():
        result.title, result.text, result.why, result.label = label, "", "", None
        result.curves = None
    return _whole(segments, each), _table(each)


def _whole(segments: Segments, each: dict[str, AnalysisResult]) -> AnalysisResult:
    analysis, first = segments.analysis, next(iter(each.values()))
    readings = segments.rows.readings()
    # Each of `groups` has a pass of its own, so no one account is that of them all.
    account = None if "groups" in analysis.settings["data"] else DataReading(**readings[0].account)
    notes = [note for reading in readings for note in reading.notes]
    return AnalysisResult(
        **heading_fields(analysis),
        for_each=segments.rows.columns,
        method=first.method,
        log_evidence=math.nan,
        prior=first.prior if all(x.prior == first.prior for x in each.values()) else {},
        data=DataResult(totals={}, reading=account),
        parameters={},
        answers={},
        expectations=_joined_gates({label: x.expectations for label, x in each.items()}),
        would_fail=list(dict.fromkeys(gate for x in each.values() for gate in x.would_fail)),
        advice=_joined_gates({label: x.advice for label, x in each.items()}),
        notes=[*dict.fromkeys(notes), *_joined_notes(each, notes)],
        checks={key: check for key, check in first.checks.items() if key == "model"},
        methods=first.methods,
        each=each,
    )


def _joined_gates(gates: dict[str, list[ExpectationResult]]) -> list[ExpectationResult]:
    """Return one gate for each condition, which passes only if it does in every segment."""
    joined = []
    for verdicts in zip(*gates.values(), strict=True):
        missed = {label: x for label, x in zip(gates, verdicts, strict=True) if not x.passed}
        shown = next(iter(missed.values()), structs.replace(verdicts[0], values={}))
        too_close = bool(missed) and all(each.too_close for each in missed.values())
        joined.append(structs.replace(shown, too_close=too_close, missed_by=list(missed)))
    return joined


def _joined_notes(each: dict[str, AnalysisResult], known: Sequence[str]) -> list[str]:
    labels: dict[str, list[str]] = {}
    for label, result in each.items():
        for note in result.notes:
            if note not in known:
                labels.setdefault(note, []).append(label)
    notes = [
        note if len(some) == len(each) else f"For {listing(some, 4)}: {note}"
        for note, some in labels.items()
    ]
    if (more := len(notes) - _MAX_NOTES) > 0:
        notes[_MAX_NOTES:] = [
            f"`results.json` has {more:,} more notes on individual segments, under `each`."
        ]
    return notes


def _differences(result: AnalysisResult) -> Iterator[tuple[str, Summary]]:
    for each in result.comparisons.values() or filter(None, [result.comparison]):
        if each.difference:
            yield f"{each.of} minus {each.against}", each.difference


def _table(each: dict[str, AnalysisResult]) -> TableColumns:
    rows = [
        (label, name, x.mean, x.sd, x.median, *x.eti, x.error)
        for label, result in each.items()
        for name, x in (*result.parameters.items(), *_differences(result))
    ]
    heads = ("each", "parameter", "mean", "sd", "median", "eti_low", "eti_high", "error")
    return dict(zip(heads, map(list, zip(*rows, strict=True)), strict=True))
