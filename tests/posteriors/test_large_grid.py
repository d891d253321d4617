"""A grid that is never held whole gives what one that is held does. The limits are made small."""

import numpy as np
import pytest

from runner.inference import grid
from runner.posteriors import large_grid
from tests.studies import analyse, counts, refused

COIN = {"grid": {"p": {"from": 0, "to": 1, "points": 20_001}}}
COIN["ask"] = {"a": "P(p <= 0.3)", "b": "log_bf(p == 0.5)", "c": "eti(p * p)", "d": "mean(p * p)"}
MODEL = {
    "kind": "model",
    "parameters": {"s": "gamma(2, 2)", "x": "normal(0, s)"},
    "likelihood": "y ~ normal(x, 1)",
    "data": {"y": [0.8]},
    "grid": {"s": [0.5, 1, 1.5, 3], "x": {"from": -4, "to": 4, "points": 3001}},
    "ask": {"a": "P(x > s)", "b": "median(x / s)", "c": "mean(s^2)"},
}


@pytest.mark.parametrize(
    "settings",
    [
        {**COIN, "data": counts(7, 20), "prior": "0.5 * point(0.5) + 0.5 * beta(0.5, 0.5)"},
        {**COIN, "data": counts(7, 20)},
        {**COIN, "data": counts(3e6, 1e7)},
        MODEL,
    ],
    ids=["spike", "wide", "narrow", "two axes"],
)
def test_the_same_numbers_within_their_errors(settings, monkeypatch):
    whole = analyse(**settings)
    for name, size in {"MAX_KEPT": 5000, "_BOX": 700, "_MAX_CELLS": 2000, "_DRAWS": 4096}.items():
        monkeypatch.setattr(large_grid, name, size)
    monkeypatch.setattr(grid, "MAX_KEPT", 5000)
    monkeypatch.setattr(grid, "_MAX_KEPT_AXIS", 1000)
    boxed = analyse(**settings)
    assert boxed["log_evidence"] == pytest.approx(whole["log_evidence"], rel=1e-12)
    assert boxed["answers"]["a"]["error"] == 0
    for name, want in whole["answers"].items():
        found = boxed["answers"][name]
        assert found["value"] == pytest.approx(want["value"], rel=1e-9, abs=found["error"])
    for name, want in whole["parameters"].items():
        found = boxed["parameters"][name]
        assert found["error"] < 0.2 * want["sd"]
        for key in ("mean", "sd", "median", "eti", "hdi"):
            close = pytest.approx(np.array(want[key]), rel=1e-9, abs=found["error"])
            assert np.array(found[key]) == close, key


def test_a_comparison_that_is_not_a_number_is_refused_where_it_has_mass(monkeypatch):
    monkeypatch.setattr(grid, "MAX_KEPT", 5000)
    asked = MODEL | {"ask": {"q": "P(log(x) > 0)"}}
    assert "`log(x)` is not a number" in refused(**asked)
    asked["parameters"] = {"s": "gamma(2, 2)", "x": "uniform(0.5, 0.5 + s)"}
    asked["ask"] = {"q": "P(log(x - 0.4) > 0)", "same": "P(x > 1.4)"}
    asked["grid"] = {"s": [0.5, 1, 1.5, 3], "x": {"from": 0.0005, "to": 4.0005, "step": 0.001}}
    found = analyse(**asked)["answers"]
    assert found["q"]["value"] == pytest.approx(found["same"]["value"], rel=1e-12)
