"""`posterity run`, once or on every save."""

import gc
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from runner.cli.batch import conclude, open_executor, report_search, run_each
from runner.cli.console import Console
from runner.cli.libraries import load_special_functions
from runner.core.digests import Stamp, stamp_of
from runner.core.errors import SpecError
from runner.execution.build import Builder, prepare_to_draw
from runner.execution.cache import Cache, cache_folder
from runner.execution.discovery import SpecSearch, find_specs, without_clashes
from runner.execution.executor import Executor
from runner.execution.folder import confined, publish, study_folder
from runner.execution.installation import folder_digest
from runner.execution.outcome import StudyOutcome
lazy from runner.execution.index import index_files

# A save is noticed with no delay that one feels, and the processor stays almost idle.
_POLL_SECONDS = 0.2


def run_studies(
    console: Console,
    paths: Sequence[Path],
    allow: tuple[Path, ...],
    out: Path,
    formats: tuple[str, ...],
    figures: tuple[str, ...],
    appendix: bool,
    templates: Path | None,
    jobs: int | None,
    cluster: str | None,
    no_cache: bool,
    watch: bool,
    junit: Path | None,
) -> int:
    """Run each study and write its reports, and give the exit status.

    With `watch`, never return.
    """
    cache = None if no_cache else Cache(cache_folder())
    indexed = any(map(os.path.isdir, paths))
    builder = Builder(formats, figures, templates, cache, allow, appendix, indexed)
    with open_executor(jobs, cluster) as executor:
        run = _Run(console, executor, builder, paths, out, junit)
        return run.watch() if watch else run.once(run.search(), {})


@dataclass
class _Run:
    console: Console
    executor: Executor
    builder: Builder
    paths: Sequence[Path]
    out: Path
    junit: Path | None

    def search(self) -> SpecSearch:
        return without_clashes(find_specs(self.paths))

    def once(self, found: SpecSearch, outcomes: dict[Path, StudyOutcome]) -> int:
        """Build the specs that have no outcome yet, and add theirs."""
        report_search(self.console, found)
        for spec in found.specs:
            if spec not in outcomes and (known := self.builder.recall(spec)):
                outcomes[spec] = self._deliver(known)
        rest = [spec for spec in found.specs if spec not in outcomes]
        if rest:
            load_special_functions()
        beside = prepare_to_draw if self.builder.draws else None
        for outcome in run_each(self.console, self.executor, self.builder.build, rest, beside):
            outcomes[outcome.spec] = self._deliver(outcome)
        every = [outcomes[spec] for spec in found.specs]
        try:
            if every and self.builder.indexed:
                self._write_index(every)
        except SpecError as error:
            self.console.complain(f"{error}\n")
            found = replace(found, problems=[*found.problems, *error.problems])
        return conclude(self.console, found, every, self.junit)

    def watch(self) -> NoReturn:
        outcomes: dict[Path, StudyOutcome] = {}
        stamps: dict[Path, Stamp | None] = {}
        last: tuple[SpecSearch, str | None] | None = None
        while True:
            found = self.search()
            digest = folder_digest(self.builder.templates) if self.builder.templates else None
            if last and digest != last[1]:
                self.builder, outcomes = replace(self.builder), {}
            before, stamps = stamps, {spec: stamp_of(spec) for spec in found.specs}
            outcomes = {
                spec: outcome
                for spec, outcome in outcomes.items()
                if spec in stamps and stamps[spec] == before[spec]
                if not outcome.inputs or outcome.inputs.untouched()
            }
            if len(outcomes) < len(found.specs) or (found, digest) != last:
                self.once(found, outcomes)
                self.console.say("Watching for changes. Press Ctrl+C to stop.")
            last = found, digest
            gc.enable()
            time.sleep(_POLL_SECONDS)

    def _deliver(self, outcome: StudyOutcome) -> StudyOutcome:
        folder = self.out / outcome.spec.stem
        if outcome.files:
            with outcome.recording():
                publish(study_folder(self.out, outcome.spec.stem), outcome.files)
        if outcome.error:
            self.console.complain(f"{outcome.error}\n")
        elif outcome.summary:
            names = [*(f"report.{ending}" for ending in self.builder.formats), "results.json"]
            first = next(name for name in names if name in outcome.files)
            summary = outcome.summary["text"].rstrip()
            self.console.say(f"{summary}\nWrote {folder / first} ({outcome.effort}).\n")
        return replace(outcome, files={})

    def _write_index(self, outcomes: Sequence[StudyOutcome]) -> None:
        if files := index_files(outcomes, self.builder):
            publish(confined(self.out), files)
            self.console.say(f"Wrote {self.out / next(iter(files))}.")
