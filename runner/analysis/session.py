"""Builds, checks and computes the analyses of one study, remembering what they share."""

from functools import cache, partial
from pathlib import Path
from typing import Any, TypedDict

from msgspec import structs

from runner.analysis.answering import check_names
from runner.analysis.comparisons import check_control
from runner.analysis.fields import analysis_fields, heading_fields
from runner.analysis.history import history_steps
from runner.analysis.parameters import GROUPS
from runner.analysis.split import read_split
from runner.core.errors import Problems, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.core.project import name_from
from runner.core.protocols import Procedure
from runner.data import Files
from runner.distributions import Distribution
from runner.inference import Request, check_request, fit, read_requests
from runner.kinds import Context, Upstream, build_model
from runner.language.references import ForeignId
from runner.questions.evaluator import QuestionEvaluator
from runner.questions.formulas import answer_all
from runner.results.record import to_stored
from runner.results.tables import table_name, table_text
from runner.spec import Analysis, Study
from runner.spec.references import references
lazy from runner.analysis.segments import Segments, build_segments, segment_fields


class TaskResult(TypedDict):
    """The results of one analysis or one variant, as JSON values that can be cached."""

    fields: dict[str, Any]
    # The CSV of the groups and of each other array parameter, by its file name less the ending.
    tables: dict[str, str]
    # The SHA-256 of each data file that was read.
    files: dict[str, str]
    # The log evidence and its error before any rounding, for analyses that rest on this one.
    log_evidence: list[float] | None


class Session:
    """Builds, checks and computes the analyses of one study, reading each data file once.

    An analysis that rests on another takes its log evidence or its posterior from `evidences`, by
    id, or `marginals`, by id and parameter. What is missing there is fitted once and added. A
    caller that knows an entry, from the cache or another process, can put it there to save the fit.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.files = study, Files(study.folder)
        self.context = Context(self.files, self._upstream, study.seed)
        self.model, self._unsampled = cache(self._model), cache(self._unsampled_fit)
        self._other = cache(lambda spec: Session(study.others[spec]))
        self.evidences: dict[str, Estimate | None] = {}
        self.marginals: dict[tuple[str, str], Distribution | None] = {}
        # The fits of the analyses that others rest on. No other fit is used twice.
        self.fits: dict[str, Fit] = {}
        self._rested_on = {id for each in study.analyses.values() for id in each.needs}
        self._prepared: set[str] = set()
        for analysis in study.analyses.values():
            for each in (analysis, *analysis.variants):
                if data := each.settings.get("data"):
                    self.files.foresee(data)

    def analysis(self, id: str, variant: int | None = None) -> Analysis:
        """Give an analysis as the spec states it, or one of its variants by index."""
        analysis = self.study.analyses[id]
        return analysis if variant is None else analysis.variants[variant]

    def check(self, id: str, variant: int | None = None) -> None:
        """Raise all that is wrong and can be found without fitting this analysis."""
        analysis, problems = self.analysis(id, variant), Problems()
        requests = []
        with problems.collecting(analysis.position):
            requests = self._requests(id, variant)
        with problems.collecting(analysis.position):
            model = self.model(id, variant)
            if isinstance(model, Model | Procedure):
                _check_model(analysis, model, requests, set())
            else:
                check = partial(_check_model, analysis, requests=requests, compiled=set())
                model.map(lambda label: check(model.models[label]))
        problems.raise_any()

    def compute(self, id: str, variant: int | None = None) -> TaskResult:
        """Fit an analysis, less its variants, or one variant, and answer its questions."""
        analysis = self.analysis(id, variant)
        with located(analysis.position):
            model = self.model(id, variant)
            if isinstance(model, Procedure):
                fields = to_stored(structs.replace(model.result(), **heading_fields(analysis)))
                return TaskResult(fields=fields, tables={}, files={}, log_evidence=None)
            if not isinstance(model, Model):
                whole, table = segment_fields(model, self._requests(id, variant))
                return TaskResult(
                    fields=to_stored(whole),
                    tables={id: table_text(table)} if variant is None else {},
                    files={k: x for each in model.models.values() for k, x in each.files.items()}
                    | self._foreign_files(analysis),
                    log_evidence=None,
                )
            fit_by = cache(partial(self._fit, id, variant))
            fields, tables = analysis_fields(
                analysis,
                model,
                self._requests(id, variant),
                fit_by,
                siblings=len(self.study.analyses[id].variants),
            )
        evidence = fit_by(0).log_evidence
        return TaskResult(
            fields=to_stored(fields),
            tables={
                id if key == GROUPS else table_name(id, key): table_text(table)
                for key, table in tables.items()
                if variant is None
            },
            files={**model.files, **self._foreign_files(analysis)},
            log_evidence=None if evidence is None else [float(each) for each in evidence],
        )

    def _requests(self, id: str, variant: int | None) -> list[Request]:
        analysis = self.analysis(id, variant)
        return read_requests(analysis.settings, f"{self.study.seed}/{id}/{analysis.label or ''}")

    def _model(self, id: str, variant: int | None) -> Model | Procedure | Segments:
        analysis = self.analysis(id, variant)
        build = build_segments if "for_each" in analysis.settings else build_model
        return build(analysis, self.context)

    def _fit(self, id: str, variant: int | None, method: int) -> Fit:
        model, request = self.model(id, variant), self._requests(id, variant)[method]
        assert isinstance(model, Model)
        if variant is not None or method or id not in self._rested_on:
            return fit(model, request)
        if id not in self.fits:
            self.fits[id] = fit(model, request)
        return self.fits[id]

    def _upstream(self, id: str) -> Upstream:
        if isinstance(id, ForeignId):
            return self._other(id.spec)._upstream(id.id)
        self._prepare_ancestors(id)
        model = self.model(id, None)
        if "for_each" in self.study.analyses[id].settings:
            cause = f"`{id}` has `for_each`, so it has no single posterior or marginal likelihood."
            raise refusal(cause, "Name an analysis without `for_each`, such as one with `where`.")
        if not isinstance(model, Model):
            cause = (
                f"`{id}` is a {self.study.analyses[id].kind}, which has no posterior or marginal "
                "likelihood."
            )
            raise refusal(cause, "Name an analysis of data.")

        def log_evidence() -> Estimate | None:
            if id not in self.evidences:
                self.evidences[id] = self._fit(id, None, 0).log_evidence
            return self.evidences[id]

        def marginal(name: str) -> Distribution | None:
            if (id, name) not in self.marginals:
                self.marginals[id, name] = self._unsampled(id).posterior.marginal(name)
            return self.marginals[id, name]

        analysis, own_fit = self.study.analyses[id], partial(self._fit, id, None, 0)
        return Upstream(analysis, model, self.context, log_evidence, marginal, own_fit)

    def _unsampled_fit(self, id: str) -> Fit:
        """Draws have no density to update, so a sampled analysis is fitted in another way."""
        model, request = self.model(id, None), self._requests(id, None)[0]
        assert isinstance(model, Model)
        sampled = request.method in ("rejection", "importance")
        return fit(model, request.automatic()) if sampled else self._fit(id, None, 0)

    def _foreign_files(self, analysis: Analysis) -> dict[str, str]:
        """Give the hash of each other spec that an analysis names, and of the data behind it."""
        hashes = {}
        for id in references(analysis.settings) if self.study.others else ():
            if isinstance(id, ForeignId):
                other = self._other(id.spec)
                theirs = other._files_behind(id.id) | {Path(id.spec).name: other.study.sha256}
                for name, digest in theirs.items():
                    hashes[name_from(self.study.folder, other.study.folder / name)] = digest
        return hashes

    def _files_behind(self, id: str) -> dict[str, str]:
        chain, hashes = [id], dict[str, str]()
        for each in chain:
            analysis = self.study.analyses[each]
            chain += [other for other in analysis.needs if other not in chain]
            hashes |= {**self._upstream(each).model.files, **self._foreign_files(analysis)}
        return hashes

    def _prepare_ancestors(self, id: str) -> None:
        """Build the models that `id` rests on, oldest first, so that no chain recurses."""
        chain, seen = [id], {id}
        for each in chain:
            fresh = [
                other
                for other in self.study.analyses[each].needs
                if other not in seen and other not in self._prepared
            ]
            seen.update(fresh)
            chain += fresh
        self._prepared |= seen
        for each in reversed(chain[1:]):
            self.model(each, None)


def _check_model(
    analysis: Analysis,
    model: Model | Procedure,
    requests: list[Request],
    compiled: set[tuple[str, ...]],
) -> None:
    """`compiled` has the names of the segments whose questions have been found sound so far."""
    problems = Problems()
    if isinstance(model, Procedure):
        for key in filter(analysis.settings.get, ("control", "split")):
            cause = f"`{key}` needs data, which a `{analysis.kind}` does not have."
            problems.add(cause, f"Remove `{key}`.", analysis.settings.key(key).position)
        with problems.collecting():
            model.check()
    else:
        for request in requests:
            with problems.collecting():
                check_request(model, request)
        check_names(analysis, model, problems)
        for check in (check_control, read_split):
            with problems.collecting():
                check(analysis.settings, model)
        if analysis.label is None:
            with problems.collecting():
                history_steps(analysis, model)
        names = tuple(model.names) if "for_each" in analysis.settings else ()
        if names not in compiled:
            answer_all(analysis, QuestionEvaluator(model, analysis.level, analysis.ask), problems)
            problems.raise_any()
            compiled.add(names)
    problems.raise_any()
