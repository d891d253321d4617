"""Results fit their schema, which leaves none of their keys undescribed."""

import json

import pytest
from jsonschema import Draft7Validator

import runner
from runner.results.record import to_stored
from runner.results.schema import results_schema
from tests.studies import EXAMPLES, arms, counts, example

COIN = {"kind": "proportion", "data": counts(4, 10), "ask": {"next": "P(predict(5) > 2)"}}
LINE = {"kind": "model", "parameters": {"k": "gamma(2, 1)"}}
DOSES = {"x": [1, 2, 3, 4], "y": [1.2, 1.9, 3.3, 3.8], "on": [0, 0, 0, 1]}
# Analyses, each under a key that it adds to the results.
FEATURES = {
    "variants": COIN | {"vary": {"prior": ["beta(2, 2)", "point(0.5)"]}},
    "cross_checks": COIN | {"method": ["exact", "quadrature", "importance", "rejection"]},
    "grid": COIN | {"grid": {"p": {"from": 0, "to": 1, "step": 0.1}}},
    "history": COIN | {"data": counts([1, 3], [5, 5]) | {"over": ["2026-01-01", "2026-01-02"]}},
    "contrast": {
        "kind": "proportion",
        "data": arms(a=(1, 9), b=(4, 9), c=(7, 9)),
        "contrast": ["a", "c"],
    },
    "plan": {"kind": "plan", "decide": "P(p > 0.2) > 0.9", "trials": [10], "truths": {"t": 0.4}},
    "fitted": LINE | {"likelihood": "y ~ censored(weibull(k, x), right=on)", "data": DOSES},
    "widths": {
        "kind": "effect",
        "contrast": ["a", "b"],
        "data": {"by": ["a", "b"], "mean": [1, 2], "sd": [1, 1], "n": [9, 9]},
    },
    "data": {
        "kind": "effect",
        "contrast": ["a", "b"],
        "data": {"by": list("aaabbb"), "paired_by": [1, 2, 3] * 2, "value": [1, 2, 4, 2, 5, 5]},
    },
    "total_error": {
        "kind": "hypotheses",
        "hypotheses": {"h": {"model": "variants"}, "g": {"model": "grid"}},
    },
}


def closed(part):
    """The schema, with no room for a key that it does not describe."""
    if isinstance(part, list):
        return [closed(each) for each in part]
    if not isinstance(part, dict):
        return part
    shut = "properties" in part or part.get("type") == "object"
    inner = {key: closed(each) for key, each in part.items()}
    return {"additionalProperties": False} | inner if shut else inner


def misfits(results):
    errors = Draft7Validator(closed(results_schema())).iter_errors(json.loads(results.to_json()))
    return [f"{error.json_path}: {error.message}" for error in errors]


@pytest.mark.parametrize("spec", EXAMPLES, ids=lambda path: path.stem)
def test_an_example(spec):
    results = example(spec)
    assert misfits(results) == []
    assert to_stored(results.typed) == results.document


def test_every_feature():
    results = runner.run({"analyses": FEATURES})
    assert [key for key in FEATURES if key not in results["analyses"][key]] == []
    assert misfits(results) == []
    assert to_stored(results.typed) == results.document
    results["analyses"]["grid"]["parameters"]["p"]["skew"] = 0
    assert len(misfits(results)) == 1
