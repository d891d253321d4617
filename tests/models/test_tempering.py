"""Sequential Monte Carlo, on posteriors that have closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from runner.inference import tempering
from tests.studies import analyse, refused


def test_a_narrow_peak_and_a_wide_one_get_their_due_beside_a_discrete_parameter():
    found = analyse(
        "model",
        parameters={"a": "normal(0, 3)", "b": "normal(0, 3)", "k": "bernoulli(0.5)"},
        likelihood=["y ~ 0.3 * normal(a, 1e-4) + 0.7 * normal(-a, 1)", "z ~ normal(b + 2 * k, 1)"],
        data={"y": 4, "z": 5},
        ask={"narrow": "P(abs(a - 4) < 0.1)"},
        method="tempering",
    )
    narrow, wide = 0.3 * stats.norm.pdf(4, 0, 3), 0.7 * stats.norm.pdf(4, 0, 10**0.5)
    each = stats.norm.pdf(5, [0, 2], 10**0.5) / 2
    evidence = (narrow + wide) * each.sum()
    assert found["answers"]["narrow"]["value"] == pytest.approx(narrow / (narrow + wide), abs=0.01)
    assert found["parameters"]["k"]["mean"] == pytest.approx(each[1] / each.sum(), abs=0.01)
    assert found["log_evidence"] == pytest.approx(math.log(evidence), abs=0.01)


def test_a_small_model_can_be_checked_against_the_hamiltonian_sampler():
    settings = {"parameters": {"p": "beta(2, 2)"}, "likelihood": "k ~ binomial(9, p)"}
    found = analyse("model", **settings, data={"k": 7}, method="hmc", ask={"b": "bf(p == 0.5)"})
    ratio = stats.binom.pmf(7, 9, 0.5) / stats.betabinom.pmf(7, 9, 2, 2)
    assert found["answers"]["b"]["value"] == pytest.approx(ratio, rel=0.02)
    assert found["method"] == "hmc"
    assert found["parameters"]["p"]["mean"] == pytest.approx(9 / 13, abs=0.006)
    assert found["log_evidence"] == pytest.approx(stats.betabinom.logpmf(7, 9, 2, 2), abs=0.01)


def test_it_needs_a_proper_prior():
    settings = {"parameters": {"a": "flat"}, "likelihood": "y ~ normal(a, 1)", "data": {"y": 1}}
    assert "improper" in refused("model", method="tempering", **settings)


@pytest.mark.parametrize("others", [1, 4])
def test_a_spike_at_each_observation_is_found_by_default(others):
    y = np.array([-1.0, 0.5, 2.0])
    names = [f"b{k}" for k in range(others)]
    found = analyse(
        "model",
        parameters=dict.fromkeys(["a", *names], "normal(0, 3)"),
        likelihood=[
            "y ~ 0.3 * normal(a, 1e-4) + 0.7 * normal(0, 1)",
            f"z ~ normal({' + '.join(names)}, 1)",
        ],
        data={"y": y.tolist(), "z": 0},
        ask={"last": "P(abs(a - 2) < 1e-3)"},
    )
    odds = 0.3 * stats.norm.pdf(y, 0, 3) / (0.7 * stats.norm.pdf(y))
    assert found["answers"]["last"]["value"] == pytest.approx(odds[2] / (1 + odds.sum()), abs=0.01)


def test_an_evidence_that_was_underrated_on_the_way_is_no_ground_for_refusal(monkeypatch):
    def shifted(by):
        found = tempering._tempered
        return lambda particles: (own := found(particles))._replace(value=own.value + by)

    settings = {"parameters": {"a": "normal(0, 1)"}, "likelihood": "y ~ normal(a, 1)"}
    settings |= {"data": {"y": 1}, "method": "tempering"}
    low, high = shifted(-0.3), shifted(0.3)
    monkeypatch.setattr(tempering, "_tempered", low)
    evidence = stats.norm.logpdf(1, 0, 2**0.5)
    assert analyse("model", **settings)["log_evidence"] == pytest.approx(evidence, abs=0.01)
    monkeypatch.setattr(tempering, "_tempered", high)
    assert "mode may have been missed" in refused("model", **settings)
