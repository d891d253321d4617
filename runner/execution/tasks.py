"""An analysis or a variant as a piece of work: its key in the cache, and its computation."""

import pickle
import time
from contextlib import suppress
from functools import cached_property, lru_cache
from graphlib import TopologicalSorter
from typing import Any

from runner.core.errors import SpecError, listing, refusal
from runner.execution.cache import key_of
from runner.execution.inputs import Inputs, entries_of, foreign_entries
from runner.spec import Analysis, Study
lazy from runner.analysis import Session, TaskResult

# An analysis's id, and the index of one of its variants or None for the analysis itself.
type Task = tuple[str, int | None]

# These keys change no number, so a task's key in the cache leaves them out.
PROSE = ("title", "text", "why")


def tasks_of(study: Study) -> dict[Task, Analysis]:
    """List every analysis and variant of a study, in the order written."""
    return {
        (id, variant): each
        for id, analysis in study.analyses.items()
        for variant, each in ((None, analysis), *enumerate(analysis.variants))
    }


def task_keys(study: Study, inputs: Inputs) -> dict[Task, str]:
    """Give each task's key in the cache.

    It covers the analysis less its prose, its data, and the same of every analysis that it rests
    on.
    """
    models: dict[str, str] = {}

    def model_key(analysis: Analysis) -> str:
        settings = analysis.settings.changed(dict.fromkeys(PROSE))
        return key_of(
            [study.seed, analysis.id, analysis.label, analysis.level],
            # `007` and `7` are one number but two labels.
            [settings.plain(), settings.written()],
            inputs.digests(entry.text for entry in entries_of(analysis)),
            inputs.digests(entry.text for entry in foreign_entries(analysis, study)),
            [models[id] for id in analysis.needs],
        )

    keys: dict[Task, str] = {}
    graph = {id: analysis.needs for id, analysis in study.analyses.items()}
    for id in TopologicalSorter(graph).static_order():
        analysis = study.analyses[id]
        models[id] = model_key(analysis)
        variants = [model_key(each) for each in analysis.variants]
        marks = [formula.source for formula in analysis.placeholders]
        keys[id, None] = key_of("analysis", models[id], marks, variants)
        keys |= {(id, i): key_of("variant", key, len(variants)) for i, key in enumerate(variants)}
    return keys


class TaskRunner:
    """Computes one study's tasks. In each process that it is sent to, it keeps one session."""

    def __init__(self, study: Study, inputs: Inputs) -> None:
        self._study, self._inputs = study, inputs
        # Set on a worker that must not compute the study.
        self.refusal: SpecError | None = None
        self._posteriors: dict[tuple[str, str], bytes] = {}

    @cached_property
    def session(self) -> Session:
        """The session that holds this process's data, models and fits."""
        return Session(self._study)

    def prepare(self) -> None:
        """Import the numerical code and start the session."""
        _ = self.session

    def __call__(self, task: Task) -> TaskResult | SpecError:
        """A refusal is returned, so that the user sees those of all tasks at once."""
        if self.refusal:
            return self.refusal
        try:
            return self.session.compute(*task)
        except SpecError as error:
            return error

    def pack_posteriors(self) -> None:
        """Make the posteriors that analyses rest on ready to send, before other threads run."""
        for id, marginal in self.session.marginals.items():
            # A worker has to fit again one that can't be sent, such as one that holds a function.
            with suppress(pickle.PicklingError, AttributeError, TypeError, RecursionError):
                self._posteriors[id] = pickle.dumps(marginal)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        # The time makes each run's bytes its own, so that no worker reuses an earlier session.
        digests = self._inputs.digests(self._inputs.entries)
        fitted = dict(self.session.evidences), self._posteriors
        return pickle.dumps((self._study, digests, fitted, time.time_ns()))


# A worker keeps the session of the study in hand, and of one more that may overlap with it.
@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> TaskRunner:
    study, expected, (evidences, posteriors), _ = pickle.loads(packed)
    inputs = Inputs.of(study)
    runner = TaskRunner(study, inputs)
    try:
        # On another machine, the same paths may be links to other places.
        inputs.require_inside(study)
        seen = inputs.digests(inputs.entries)
        if unlike := [name for name in expected | seen if expected.get(name) != seen.get(name)]:
            raise refusal(
                f"A worker's copy of {listing(unlike)} is missing or differs from the one here.",
                "Give every worker the same data files at the same paths, and run again.",
            )
        runner.session.evidences |= evidences
        runner.session.marginals |= {id: pickle.loads(each) for id, each in posteriors.items()}
    except SpecError as error:
        runner.refusal = error
    return runner
