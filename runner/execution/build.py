"""One spec to its files, by the shortest way that the cache allows.

Only `recall` runs for an unchanged study, so nothing numerical is imported at the top.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from runner.core.digests import stamp_of
from runner.core.errors import SpecError
from runner.core.project import Project
from runner.execution.cache import Cache, key_of
from runner.execution.executor import FIGURES, Executor, Work
from runner.execution.formats import PRINTED_FORMATS, check_installed
from runner.execution.inputs import Inputs
from runner.execution.installation import folder_digest
from runner.execution.outcome import StudyOutcome
lazy from runner.execution.graph import TaskGraph
lazy from runner.execution.summary import summarise_study
lazy from runner.report import prepare_drawing, render_files
lazy from runner.results.document import Results
lazy from runner.spec import read_study

# About as many figures as can be drawn in the time that importing matplotlib takes.
_FIGURES_WORTH_A_PROCESS = 24
# This is above the limit on a spec's size, so a larger file is not worth hashing.
_MAX_SPEC_BYTES = 1 << 24
# A cached study holds its summary under this name, which no file can have.
_SUMMARY = ""


@dataclass(frozen=True)
class Builder:
    """Turns specs into output files, with the options of one run."""

    formats: tuple[str, ...]
    figures: tuple[str, ...] = ()
    templates: Path | None = None
    cache: Cache | None = None
    # Folders outside a spec's project that it may read.
    allow: tuple[Path, ...] = ()
    # Whether what is printed includes the folded detail.
    appendix: bool = False
    # Whether the run also writes an index, to which each report links.
    indexed: bool = False

    def __post_init__(self) -> None:
        check_installed(self.formats)

    @property
    def draws(self) -> bool:
        """Whether the chosen formats need any figure to be drawn."""
        return bool(self.figures or {"html", "md", *PRINTED_FORMATS}.intersection(self.formats))

    def recall(self, spec: Path) -> StudyOutcome | None:
        """Give the cached outputs of a study whose spec and data are unchanged, or else None."""
        if not (self.cache and (key := self._spec_key(spec))):
            return None
        if (entries := self.cache.get_json(key)) is None:
            return None
        inputs = Inputs(Project.of_spec(spec, self.allow), entries, self.cache)
        if inputs.outside or not (files := self.cache.get(key_of(key, inputs.digests(entries)))):
            return None
        summary = json.loads(files.pop(_SUMMARY))
        return StudyOutcome(spec, summary, inputs=inputs, files=files, effort="unchanged")

    def build(self, spec: Path, executor: Executor) -> StudyOutcome:
        """Compute a study and render its files. Whatever goes wrong is recorded, not raised."""
        outcome = StudyOutcome(spec)
        with outcome.recording():
            stamp, key = stamp_of(spec), self.cache and self._spec_key(spec)
            results = compute(outcome, executor, self.cache, self.allow)
            outcome.files = files = self.files(results, executor)
            # A spec that was saved meanwhile may not be the one that the key stands for.
            if self.cache and key and outcome.inputs and stamp_of(spec) == stamp:
                entries = outcome.inputs.entries
                self.cache.put_json(key, entries)
                whole = {**files, _SUMMARY: json.dumps(outcome.summary).encode()}
                self.cache.put(key_of(key, outcome.inputs.digests(entries)), whole)
        return outcome

    def files(self, results: Results, executor: Executor) -> dict[str, bytes]:
        """Render results as files, keyed by their paths in the study's folder."""
        files = {f"tables/{id}.csv": text.encode() for id, text in results.tables.items()}
        files |= render_files(
            results,
            self.formats,
            templates=self.templates,
            figure_formats=self.figures,
            appendix=self.appendix,
            indexed=self.indexed,
            map=partial(self._draw, executor),
        )
        return files | {"results.json": results.to_json().encode()}

    def _draw(
        self, executor: Executor, function: Callable[[Any], bytes], figures: list[Any]
    ) -> Iterator[bytes]:
        """A `map` that draws only the figures that the cache lacks."""
        cache = self.cache
        keys = [key_of("figure", figure) if cache else "" for figure in figures]
        known = [cache.get(key) if cache else None for key in keys]
        work = Work(
            FIGURES,
            function,
            [figure for figure, found in zip(figures, known, strict=True) if found is None],
            prepare_to_draw,
            min_share=_FIGURES_WORTH_A_PROCESS,
            caller_is_prepared=False,
        )
        drawn = executor.map(work)

        def in_order() -> Iterator[bytes]:
            for key, found in zip(keys, known, strict=True):
                if found is None:
                    found = {"image": next(drawn)}
                    if cache:
                        cache.put(key, found)
                yield found["image"]

        return in_order()

    @cached_property
    def options(self) -> list[Any]:
        """The options that affect the outputs' bytes, as part of a key in the cache."""
        templates = self.templates and folder_digest(self.templates)
        return [self.formats, self.figures, templates, self.appendix, self.indexed]

    def _spec_key(self, spec: Path) -> str | None:
        # A pipe can be read only once, and a huge file is about to be refused.
        if (stamp := stamp_of(spec)) and stamp[0] < _MAX_SPEC_BYTES:
            with suppress(OSError, SpecError):
                # A spec that leads outside its project is not read, and so has no key.
                place = Project.of_spec(spec, self.allow).from_top(spec)
                digest = hashlib.sha256(spec.read_bytes()).hexdigest()
                return key_of("study", spec.stem, place, digest, self.options)
        return None


def compute(
    outcome: StudyOutcome, executor: Executor, cache: Cache | None, allow: tuple[Path, ...]
) -> Results:
    """Compute a spec's results.

    `outcome` learns of the data files even if the spec is refused, so that they can be watched.
    """
    study = read_study(outcome.spec, allow)
    outcome.inputs = Inputs.of(study, cache)
    results, computed = TaskGraph(study, outcome.inputs, cache).compute(executor)
    outcome.summary = summarise_study(study, results)
    count, total = len({id for id, _ in computed}), len(study.analyses)
    outcome.effort = f"computed {count} of {total} {'analysis' if total == 1 else 'analyses'}"
    return results


def prepare_to_compute() -> None:
    """Import what a worker needs to compute a study."""
    import runner.execution.graph  # noqa: F401


def prepare_to_draw() -> None:
    """Import what a worker needs to draw figures."""
    prepare_drawing()
