"""Shorthand for tests that run one analysis, or read an example."""

from functools import cache
from pathlib import Path

import pytest

import runner
from runner.core.errors import SpecError
from runner.spec import read_study
from runner.study import run_study

EXAMPLES = sorted((Path(__file__).parents[1] / "specs").glob("*.yaml"))


@cache
def example(path):
    """An example's results, which every test shares and none may change."""
    return runner.run(path)


def analyses(**by_id):
    return run_study(read_study({"analyses": by_id}))["analyses"]


def analyse(kind="proportion", **settings):
    return analyses(only={"kind": kind, **settings})["only"]


def answer(question, kind="proportion", **settings):
    return analyse(kind, ask={"q": question}, **settings)["answers"]["q"]


def refused(kind="proportion", **settings):
    with pytest.raises(SpecError) as refusal:
        analyse(kind, **settings)
    return str(refusal.value)


def counts(successes, trials):
    return {"successes": successes, "trials": trials}


def arms(**by_label):
    return {"groups": {label: counts(*each) for label, each in by_label.items()}}
